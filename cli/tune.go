package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// untunable are the flags for what no rule of a library can tell apart.
var untunable = []string{
	"counts", "displs", "layout", "mem-ranks", "vector", "active-set", "param", "grid", "along", "with",
}

func (a *app) tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune [COLL...]",
		Short: "Find what to set in UCC or Open MPI",
		Long: `Search the algorithms and parameters that UCC or Open MPI has, over sizes and team
sizes, and show what to set, the gain over ucc_default, and cliffs between teams.
Without flags it takes the whole machine or 16 ranks, and sizes from 8 B to 64 MiB,
or to 1 MiB where a size is one rank's block.

--format prints the settings alone: shell assignments for UCC, the rules file for
Open MPI, and with --json that file as Open MPI 6 reads it.`,
		Example: `  collsim tune allreduce --machine infiniband
  collsim tune allreduce bcast -n 127,128 --format ucc -o ucc.env
  collsim tune --machine infiniband -n 64 --format ompi -o rules.conf
  collsim tune bcast --machine mi250x --mem cuda -n 16 --library ompi
  collsim tune allreduce -n 4 --sizes 8:1M --machine laptop --measure`,
	}
	s := a.newSelection(cmd, 0)
	s.model.define(cmd)
	cmd.ValidArgsFunction = cobra.FixedCompletions(tune.UCC.Names(), cobra.ShellCompDirectiveNoFileComp)
	for _, name := range untunable {
		must(cmd.Flags().MarkHidden(name))
	}
	var request tune.Request
	var format *tune.Library
	libraryFlag(cmd, "library", "tune this `LIBRARY`: ucc (default) or ompi", &request.Library)
	libraryFlag(cmd, "format", "print only the settings, for this `LIBRARY`: ucc or ompi", &format)
	cmd.Flags().Func("min-gain", "ignore gains below this `FRACTION`, such as 0.1 or 10% (default 5%)",
		func(text string) (err error) {
			request.MinGain, err = parseGain(text)
			return err
		})
	cmd.Flags().BoolVar(&request.EvenCounts, "even-counts", false,
		"promise that the team size divides every allreduce count, as UCC's ring needs")
	measure := a.newMeasureFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if request.Library = cmp.Or(request.Library, format); format != nil && (format != request.Library || a.csv) {
			return errors.New("--format names both the library and the form of the output: leave out --library and --csv")
		}
		if err := s.fillRequest(cmd, args, &request); err != nil {
			return err
		}
		tunesAllreduce := len(args) == 0 || slices.Contains(request.Collectives, coll.Allreduce)
		if request.EvenCounts && (request.Library == tune.OpenMPI || !tunesAllreduce) {
			a.warnf("--even-counts has no effect, since it is only for UCC's allreduce")
		}
		if err := measure.apply(cmd, &request); err != nil {
			return err
		}
		out := tuning{model: &s.model}
		if err := a.withProgress("tuning", func(progress func(float64)) (err error) {
			request.Progress = progress
			out.Result, err = tune.Run(cmd.Context(), request)
			return err
		}); err != nil || measure.follows {
			return err
		}
		if format == nil {
			return a.print(cmd.Context(), out)
		}
		fmt.Fprint(a.stderr, out.remarks(a.json))
		if out.Settings() == "" {
			fmt.Fprintln(a.stderr, "collsim: there is nothing to set, since the defaults are as good")
		}
		return a.print(cmd.Context(), tunedSettings{out})
	}
	return s.asSweep(cmd)
}

func libraryFlag(cmd *cobra.Command, name, usage string, into **tune.Library) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*into, err = tune.ParseLibrary(text)
		return err
	})
	completeWith(cmd, name, []string{tune.UCC.Name, tune.OpenMPI.Name}, 0)
}

func parseGain(text string) (float64, error) {
	// A bare 5 is more likely a slip for 5% than a gain of 500%.
	if v, ok := units.ParseFraction(text); ok && v > 0 && (v < 1 || strings.HasSuffix(text, "%")) {
		return v, nil
	}
	return 0, errors.New("give a fraction above 0, such as 5% or 0.05")
}

// fillRequest adds the collectives, the calls and the model to a request.
func (s *selection) fillRequest(cmd *cobra.Command, args []string, r *tune.Request) error {
	if i := slices.IndexFunc(untunable, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("tune takes no --%s, since it searches what a library's rules can express: leave it out, "+
			"or use compare", untunable[i])
	}
	for _, name := range args {
		kind, err := coll.ParseCollective(name)
		if err != nil {
			return err
		}
		r.Collectives = append(r.Collectives, kind)
		s.usage.addKind(kind)
	}
	r.Registry = &s.registry
	r.Model = s.model.Model
	r.Place = s.placement
	r.Stage = algos.Staged
	r.Ranks = s.teams(coll.Allreduce)
	r.Call = coll.Call{
		DType: valueOr(s.dtype, coll.Float32), Op: valueOr(s.op, coll.Sum), Root: valueOr(s.root, 0),
		InPlace: valueOr(s.inPlace, false), Memory: valueOr(s.memory, coll.Host),
	}
	counts, err := s.counts()
	for _, count := range counts {
		r.Sizes = append(r.Sizes, min(count, coll.MaxBytes)*r.Call.DType.Size())
	}
	return err
}
