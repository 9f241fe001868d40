package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/real"
)

// teamFlags are the flags of the commands that run on real ranks.
type teamFlags struct {
	*app
	cmd *cobra.Command
	// fixedSize is set if the team's size comes from a file.
	fixedSize bool
	config    real.Config
	options   real.Options
}

func (a *app) newTeamFlags(cmd *cobra.Command, budget time.Duration) *teamFlags {
	f, flags := &teamFlags{app: a, cmd: cmd}, cmd.Flags()
	flags.Func("transport", "`HOW` messages travel: inproc, between goroutines (default), or ucx, between processes",
		func(s string) (err error) {
			f.config.Transport, err = real.ParseTransport(s)
			return err
		})
	completeWith(cmd, "transport", []string{"inproc", "ucx"}, cobra.ShellCompDirectiveNoFileComp)
	flags.StringVar(&f.config.Rendezvous, "rendezvous", "",
		"`WHERE` a launcher's ranks meet: a shared folder, HOST:PORT of rank 0, or :PORT on loopback")
	flags.BoolVar(&f.config.Stage, "stage", false,
		"send device buffers through pinned host memory, even if the transport could take them")
	f.config.Timeout, f.options.Budget = real.DefaultTimeout, budget
	flags.Func("timeout", fmt.Sprintf("end a job that makes no progress for this `TIME` (default %v)", f.config.Timeout),
		positiveTime(&f.config.Timeout))
	flags.Func("budget", fmt.Sprintf("repeat each call for this `TIME`, 5 to 1000 times (default %v)", budget),
		positiveTime(&f.options.Budget))
	return f
}

func positiveTime(into *time.Duration) func(string) error {
	return func(s string) (err error) {
		if *into, err = time.ParseDuration(s); err != nil || *into <= 0 {
			return errors.New("give a time above 0 with its unit, such as 500ms or 30s")
		}
		return nil
	}
}

// teamSize returns the number of ranks that a launcher has started, or else preset.
func (f *teamFlags) teamSize(preset int) int {
	if launch, _ := real.Launched(); f.config.Transport == real.UCX { // Start reports a bad environment
		return cmp.Or(launch.Ranks, preset)
	}
	return preset
}

// flagNames turns the fields that package real names in its errors into the flags that set them.
var flagNames = strings.NewReplacer(
	"Config.Transport InProc", "--transport inproc", "Config.Transport UCX", "--transport ucx",
	"Config.Rendezvous", "--rendezvous", "Config.Timeout", "--timeout", "Config.Ranks", "-n",
	"Call.Memory Host", "--mem host", "Call.DType", "--dtype", "Call.Op", "--op", "Call.Vector", "--vector",
)

// inFlags words an error of a real run for the command line.
func inFlags(err error) error {
	if fault, ok := errors.AsType[*real.FaultError](err); ok {
		return &real.FaultError{Program: fault.Program, Message: flagNames.Replace(fault.Message)}
	}
	if err != nil && flagNames.Replace(err.Error()) != err.Error() {
		return errors.New(flagNames.Replace(err.Error()))
	}
	return err
}

// checkLaunch warns, in one process of a launch, of what will not go as its user may expect.
func (f *teamFlags) checkLaunch(launch real.Launch) error {
	several := launch.Launcher != "" && launch.Ranks != 1
	if f.config.Transport == real.InProc {
		if several && launch.Rank == 1 {
			fmt.Fprintf(f.stderr, "collsim: warning: each process from %s runs a whole team of its own: "+
				"add --transport ucx\n", launch.Launcher)
		}
		return nil
	}
	if launch.Ignored != "" && (!several || launch.Rank == 1) {
		fmt.Fprintln(f.stderr, "collsim: warning:", launch.Ignored)
	}
	if several && launch.Ranks == 0 && !f.fixedSize && !f.cmd.Flags().Changed("ranks") {
		return fmt.Errorf("%s does not tell its processes how many they are: give collsim that number as -n",
			launch.Launcher)
	}
	return nil
}

// withTeam has every process of a team do some work, and tells whether this one is to report it.
func (f *teamFlags) withTeam(ctx context.Context, ranks int, title string, work func(*real.Team, real.Options) error) (
	info real.Info, leads bool, err error,
) {
	launch, _ := real.Launched() // Start reports a bad environment
	if err := f.checkLaunch(launch); err != nil {
		return info, false, err
	}
	f.config.Ranks, f.config.Stderr = ranks, f.stderr
	f.options.Seed = f.seed
	team, err := real.Start(ctx, f.config)
	if err == nil {
		if leads = team.Leads(); leads {
			err = f.withProgress(title, func(progress func(float64)) error {
				f.options.Progress = progress
				return work(team, f.options)
			})
		} else {
			err = work(team, f.options)
		}
		info, err = team.Info(), cmp.Or(err, team.Close())
	}
	if err != nil && launch.Child {
		err = errFaults
	}
	if err == nil && leads {
		f.warnOfTeam(info)
	}
	return info, leads, inFlags(err)
}

// warnOfTeam warns of times that tell of a scheduler, and of a flag that had no effect.
func (f *teamFlags) warnOfTeam(info real.Info) {
	if info.Crowded > 0 {
		fmt.Fprintf(f.stderr, "collsim: warning: ranks outnumber cores (%d ranks on %s): "+
			"results are checked, but the times mean nothing\n", info.Crowded, units.Plural(info.Cores, "core"))
	}
	if f.config.Stage && info.GPU == "" {
		fmt.Fprintln(f.stderr, "collsim: warning: --stage does nothing without buffers on a GPU: add --mem cuda")
	}
	if info.SharesGPU() {
		fmt.Fprintln(f.stderr, "collsim: warning: ranks share a GPU, and take turns on it: "+
			"the times of their messages and calls in device memory cannot be trusted; give each rank a GPU")
	}
}
