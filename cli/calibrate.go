package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/present/figures"
	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/cli/internal/study/measure"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/real"
)

// What calibrate and validate measure unless told otherwise.
const (
	measuredBudget  = 5 * time.Millisecond
	measuredRuns    = 3
	measuredLargest = 16 << 20
)

func (a *app) calibrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calibrate",
		Short: "Make a machine file from measurement",
		Long: `Measure L, o, g, G, the eager limit, the protocol switches and the rates of reduce
and copy, and make a machine file. It measures between rank 0 and one rank of its
host, and one of another host if a launcher has started any. Without -o it prints the file.`,
		Example: `  collsim calibrate --transport ucx -o here.yaml
  mpirun -n 4 --map-by ppr:2:node collsim calibrate --transport ucx --rendezvous /shared/job -o cluster.yaml`,
		Args: cobra.NoArgs,
	}
	flags, s := cmd.Flags(), measure.Settings{Largest: measuredLargest, Name: "calibrated"}
	flags.SortFlags = false
	ranks := flags.IntP("ranks", "n", 0, "the team size `N` (default 2, or what a launcher has started)")
	flags.Func("size", "the largest message, in `BYTES` (default 16M)", func(text string) (err error) {
		s.Largest, err = units.ParseSize(text)
		return err
	})
	flags.Func("mem", "with cuda as `SPACE`, measure device memory too", func(text string) error {
		memory, err := coll.ParseMemory(text)
		s.Device = memory == coll.CUDA
		return err
	})
	flags.IntVar(&s.Runs, "runs", measuredRuns, "measure everything `N` times, and take the median")
	plot := flags.String("plot", "", "draw the measurements and the fit to a .png, .svg or .pdf `FILE`")
	f := a.newTeamFlags(cmd, measuredBudget)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := errors.Join(s.Validate(), checkPlot(*plot, "")); err != nil {
			return err
		}
		if !flags.Changed("ranks") {
			*ranks = f.teamSize(2)
		}
		if a.output != "" {
			s.Name = cmp.Or(strings.TrimSuffix(filepath.Base(a.output), filepath.Ext(a.output)), s.Name)
		}
		var result *calib.Result
		_, leads, err := f.withTeam(cmd.Context(), *ranks, "measuring", func(team *real.Team, o real.Options) (err error) {
			s.Options = o
			result, err = measure.Calibrate(cmd.Context(), team, s)
			return err
		})
		if err != nil || !leads {
			return err
		}
		if *plot != "" {
			if err := writeDrawing(*plot, figures.OfFit(result)); err != nil {
				return err
			}
		}
		r := &calibrated{fitReport{Result: result, fitted: true, path: a.output}, f.config.Transport}
		if a.output != "" { // the machine goes to the file, and the report to standard output
			if err := a.write(cmd.Context(), result.Machine.Write); err != nil {
				return err
			}
			a.output = ""
		} else {
			for _, note := range result.Notes { // standard output may go to a file
				fmt.Fprintln(a.stderr, "note:", note)
			}
		}
		return a.print(cmd.Context(), r)
	}
	return cmd
}

// calibrated has the JSON and CSV of a fit.
type calibrated struct {
	fitReport
	transport real.Transport
}

func (r *calibrated) text() string {
	if r.path == "" {
		return r.machineFile()
	}
	var out strings.Builder
	rate := func(c model.PerByte) string { return units.Rate(1e12 / float64(c)) }
	fmt.Fprintf(&out, "%v\nreduce %s, copy %s; the fit misses the messages by %.1f%% in the median\n",
		tiersTable(r.Tiers), rate(r.Machine.Reduce), rate(r.Machine.Copy), 100*r.Residuals().MedianError())
	for _, note := range r.Notes {
		fmt.Fprintln(&out, "note:", note)
	}
	fmt.Fprintf(&out, "\nWrote %s; collsim validate --machine %s --transport %v tells how well it predicts.\n", r.path,
		shell.Path(r.path), r.transport)
	return out.String()
}
