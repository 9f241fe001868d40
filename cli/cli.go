package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/gallery"
	"github.com/collsim/collsim/real"
	"github.com/collsim/collsim/sim"
)

// The exit statuses.
const (
	exitOK    = 0
	exitFault = 1 // a fault was found, or a run failed
	exitUsage = 2 // bad usage, bad input, or a call that the algorithm does not support
)

// errFaults ends a command that has already reported the faults it found.
var errFaults = errors.New("faults were found")

// Run is like Main with the arguments and the streams given.
func Run(ctx context.Context, registry *coll.Registry, args []string, stdout, stderr io.Writer) int {
	return newApp(args, stdout, stderr).execute(ctx, registry)
}

// execute runs the command line, and reports how it ended.
func (a *app) execute(ctx context.Context, registry *coll.Registry) int {
	defer borrowCores()()
	err := a.registry.Add(append(registry.All(), gallery.All()...)...)
	if err == nil {
		err = a.runWatched(ctx)
	}
	return a.report(ctx, err)
}

// report prints the error that a command ended with, and returns the exit status.
func (a *app) report(ctx context.Context, err error) int {
	stderr := a.stderr
	_, stuck := errors.AsType[*sim.FaultError](err)
	_, crashed := errors.AsType[*coll.PanicError](err)
	_, flawed := errors.AsType[*coll.Flaw](err)
	_, failed := errors.AsType[*real.FaultError](err)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errFaults):
		return exitFault
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "collsim: interrupted")
		return exitFault
	case errors.Is(err, syscall.EPIPE):
		fmt.Fprintln(stderr, "collsim: the output is cut short, since its reader closed the pipe; -o FILE saves all of it")
		return exitFault
	case flawed:
		fmt.Fprintln(stderr, "collsim:", strings.ReplaceAll(err.Error(), "\n", "\n  "))
		return exitFault
	case failed:
		fmt.Fprintln(stderr, "collsim:", err)
		return exitFault
	case stuck || crashed:
		fmt.Fprintf(stderr, "collsim: %v\nRun collsim verify on the same call for the steps and source lines.\n", err)
		return exitFault
	}
	fmt.Fprintln(stderr, "collsim:", err)
	return exitUsage
}

// app holds what all commands share.
type app struct {
	registry       coll.Registry
	args           []string
	stdout, stderr textfile.Visible
	json, csv      bool
	output         string
	threads        int
	seed           int64
	// selections has the flags of the commands that choose programs.
	selections map[*cobra.Command]*selection
	// warnings has those that were printed as its keys.
	warnings sync.Map
	// cleansUp is set for a command that may have processes and shared memory to release.
	cleansUp atomic.Bool
	// timesRanks is set for a command that has its own timeout for a rank, and reports it in its result.
	timesRanks atomic.Bool
}

func newApp(args []string, stdout, stderr io.Writer) *app {
	return &app{
		args: args, stdout: textfile.Visible{Raw: stdout}, stderr: textfile.Visible{Raw: stderr},
		selections: map[*cobra.Command]*selection{},
	}
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:   "collsim",
		Short: "Simulate and verify collective algorithms",
		Long: `collsim proves collective algorithms right for any team size, root and count,
and predicts their time on a network model.

A TARGET is a collective and an algorithm, such as "allreduce ring", or a file:
C (.c), a script (.star), a schedule (.json), GOAL (.goal) or MSCCL XML (.xml).`,
		Example: `  collsim list allreduce
  collsim compare allreduce -n 512 --sizes 8:64M --plot allreduce.png
  collsim verify allreduce ring -n 1:64
  collsim verify allreduce broken_remainder`,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			a.cleansUp.Store(cmd.Flags().Lookup("transport") != nil)
			a.timesRanks.Store(cmd.Name() == "verify")
			if !cmd.DisableFlagParsing && cmd.Context().Value(mergedKey{}) == nil {
				a.warnOfValues(givenFlags(cmd.Flags(), a.args))
				a.warnOfCommonFlags(cmd)
			}
			return a.prepare()
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print one JSON document")
	flags.BoolVar(&a.csv, "csv", false, "print CSV, where the result is a table")
	flags.StringVarP(&a.output, "output", "o", "", "write the result to a `FILE`")
	flags.IntVar(&a.threads, "threads", 0, "use at most `N` cores (default all); results do not depend on it")
	flags.Int64Var(&a.seed, "seed", 1,
		"the `N` that random cases and data are drawn from; only if given does it replace a machine's seed")
	for _, cmd := range []*cobra.Command{
		a.listCommand(), a.simCommand(), a.compareCommand(), a.costCommand(), a.scheduleCommand(), a.verifyCommand(),
		a.diffCommand(), a.emitCommand(), a.explainCommand(), a.tuneCommand(), a.probeCommand(),
		a.reportCommand(), a.mergeCommand(), a.fitCommand(), a.runCommand(), a.calibrateCommand(), a.validateCommand(),
		a.newCommand(), a.versionCommand(),
	} {
		if s := a.selections[cmd]; s != nil {
			s.warnAfter(cmd)
			if cmd.Name() != "probe" { // it takes no target
				s.takeCompiledCode(cmd)
			}
		}
		root.AddCommand(a.keepFilesApart(cmd))
	}
	a.addHelpAndCompletion(root)
	return root
}

func (a *app) prepare() error {
	switch {
	case a.json && a.csv:
		return errors.New("--json and --csv exclude each other: give one")
	case a.threads < 0:
		return fmt.Errorf("--threads is %d: give 1 or more", a.threads)
	case a.threads > 0:
		runtime.GOMAXPROCS(min(a.threads, runtime.NumCPU()))
	}
	if a.output == "-" {
		a.output = ""
	}
	if a.output != "" {
		return textfile.CheckWritable(a.output)
	}
	return nil
}

// addHelpAndCompletion adds cobra's own commands. It has them fail on a word that
// they do not know, and has completion write its script as any result.
func (a *app) addHelpAndCompletion(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	var script bytes.Buffer
	root.SetOut(&script) // completion holds on to the writer that it is made with
	root.InitDefaultCompletionCmd()
	root.SetOut(a.stdout)
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			for _, shell := range cmd.Commands() {
				shell.PostRunE = func(cmd *cobra.Command, _ []string) error {
					return a.write(cmd.Context(), func(w io.Writer) error {
						_, err := script.WriteTo(w)
						return err
					})
				}
			}
			cmd.Args = cobra.ArbitraryArgs
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				if len(args) == 0 {
					return cmd.Help()
				}
				return suggest.Unknown("shell", args[0], []string{"bash", "fish", "powershell", "zsh"})
			}
		}
	}
}

// flagError adds a suggestion to a misspelt flag, and a remedy to the errors of strconv.
func flagError(cmd *cobra.Command, err error) error {
	if number, ok := errors.AsType[*strconv.NumError](err); ok {
		remedy := "give a whole number below 2^63"
		if number.Func == "ParseBool" {
			remedy = "give true or false"
		}
		err = errors.New(strings.Replace(err.Error(), number.Error(), remedy, 1))
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
		if near := suggest.Nearest(unknown.GetSpecifiedName(), names); near != "" {
			return fmt.Errorf("%w: did you mean --%s?", err, near)
		}
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}
