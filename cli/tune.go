package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/units"
)

// untunable are the flags for what no rule of a library can tell apart.
var untunable = []string{"counts", "displs", "layout", "mem-ranks", "vector", "active-set", "grid", "along", "with"}

// tuneNames gives the tuner's options their flags.
var tuneNames = remark.Names{
	tune.EvenCounts: "--even-counts", tune.Commutative: "--commutative", tune.SameTypes: "--same-types",
	tune.OptionInPlace: "--inplace", tune.OptionJSON: "--json", tune.OptionLibrary: "--library",
	tune.OptionMachine: "--machine", tune.OptionMemory: "--mem", tune.OptionSizes: "--sizes",
}

// tuneError names the flags in an error of the tuner.
func tuneError(err error) error {
	if r, ok := errors.AsType[remark.Remark](err); ok {
		return errors.New(tuneNames.Text(r))
	}
	return err
}

// promises are the flags by which users vouch for their application.
var promises = []struct {
	tune.Promise
	usage string
}{
	{tune.EvenCounts, "promise that the team size divides every allreduce count, as UCC's ring needs"},
	{tune.Commutative, "promise that every operator commutes, as Open MPI's rings and trees need"},
	{tune.SameTypes, "promise that all ranks of a bcast pass the same count and datatype, as Open MPI's\nsegments need"},
}

type tuneFlags struct {
	*selection
	request tune.Request
	format  *tune.Library
	measure *measureFlags
	// emits is set for --format mpi.
	emits bool
	// measured is the path of a measurement table.
	measured string
}

func (a *app) tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune [COLL...] [ALGO...]",
		Short: "Find what to set in UCC, Open MPI or NCCL",
		Long: `Search the algorithms and parameters that a library has, over sizes and team sizes,
and show what to set and the gain over the library's own choice. A rule is written only
where it gains --min-gain, and on a fitted machine also more than the margin of error;
elsewhere, and outside the sizes, the library keeps its choice. With --measured, times of
the real library decide wherever there are any.
Without flags it takes the whole machine or 16 ranks, and sizes from 8 B to 64 MiB,
or to 1 MiB where a size is one rank's block.

With a script or another ALGO, it finds that one's best parameters, and the sizes at
which it beats the library. -p fixes a parameter.

--format prints the settings alone: shell assignments for UCC, Open MPI's rules file, or
the file of NCCL's tuner plugin. The command that uses it goes to standard error.
--format mpi writes a C file, as emit does, with the best for each size out of the whole
catalogue and the ALGOs. It is held against Open MPI, or against --library.`,
		Example: `  collsim tune allreduce --machine infiniband
  collsim tune allreduce bcast -n 127,128 --format ucc -o ucc.env
  collsim tune --machine infiniband -n 64 --format ompi5 -o rules.conf
  collsim tune allreduce my.star --machine infiniband -n 64 --library ompi
  collsim tune allreduce -n 4 --sizes 8:1M --machine laptop --measure`,
	}
	f := &tuneFlags{selection: a.newSelection(cmd, 0)}
	f.model.define(cmd)
	cmd.ValidArgsFunction = cobra.FixedCompletions(tune.UCC.Names(), cobra.ShellCompDirectiveDefault)
	for _, name := range untunable {
		must(cmd.Flags().MarkHidden(name))
	}
	libraryFlag(cmd, "library", "tune this `LIBRARY`: ucc (default), ompi (4.1), ompi5 or nccl", &f.request.Library)
	libraryFlag(cmd, "format", "print only the settings, for this `LIBRARY`", &f.format)
	f.takeMPIFormat(cmd)
	f.defineGains(cmd)
	cmd.Flags().StringVar(&f.measured, "measured", "",
		"let the times in this measurement `TABLE`, such as that of probe --machine, overrule the model")
	f.measure = a.newMeasureFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return tuneError(f.run(cmd, args)) }
	return f.asSweep(cmd)
}

// defineGains adds the flags that say which gains count.
func (f *tuneFlags) defineGains(cmd *cobra.Command) {
	cmd.Flags().Func("min-gain", "ignore gains below this `FRACTION`, such as 0.1 or 10% (default 5%)",
		func(text string) (err error) {
			f.request.MinGain, err = parseGain(text)
			return err
		})
	for _, p := range promises {
		cmd.Flags().Bool(strings.TrimPrefix(tuneNames[p.Promise], "--"), false, p.usage)
	}
}

func (f *tuneFlags) run(cmd *cobra.Command, args []string) error {
	if f.emits {
		return f.emitTuned(cmd, args)
	}
	r := &f.request
	r.Library = cmp.Or(r.Library, f.format, tune.UCC)
	if err := cmp.Or(f.checkFormat(), refuseUntunable(cmd)); err != nil {
		return err
	}
	subjects, err := f.subjects(args)
	if err != nil {
		return err
	}
	var mutex sync.Mutex
	var fault error // of a candidate of the user's
	for _, subject := range subjects {
		r.Collectives = append(r.Collectives, subject.kind)
		for _, t := range subject.targets {
			candidates, err := f.candidates(cmd.Context(), t, func(err error) {
				mutex.Lock()
				defer mutex.Unlock()
				fault = cmp.Or(fault, err)
			})
			if err != nil {
				return err
			}
			r.Own = append(r.Own, candidates...)
		}
	}
	switch {
	case r.Own != nil && len(subjects) > 1:
		return errors.New("algorithms that are named are tuned for one collective at a time: name only that")
	case r.Own != nil && f.format != nil:
		return errors.New("no setting makes a library run an algorithm that is named: give --library instead of --format")
	}
	f.readPromises(cmd)
	if err := cmp.Or(f.fillRequest(r), f.readMeasured(cmd), f.measure.apply(cmd, r)); err != nil {
		return err
	}
	out := tuning{model: &f.model}
	if err := f.withProgress("tuning", func(progress func(float64)) (err error) {
		r.Progress = progress
		out.Result, err = tune.Run(cmd.Context(), *r)
		return err
	}); err != nil || f.measure.follows {
		return err
	}
	if f.format == nil {
		return cmp.Or(f.print(cmd.Context(), out), fault)
	}
	fmt.Fprint(f.stderr, out.remarks(f.json, f.output))
	return f.print(cmd.Context(), tunedSettings{out})
}

func (f *tuneFlags) checkFormat() error {
	library := f.request.Library
	switch {
	case f.format == nil:
		return nil
	case f.csv || f.format != library && f.format.Name != library.Format:
		return errors.New("--format names both the library and the form of the output: leave out --library and --csv")
	case f.json:
		return library.CheckJSON()
	}
	return nil
}

func (f *tuneFlags) readPromises(cmd *cobra.Command) {
	for _, p := range promises {
		flag := tuneNames[p.Promise]
		given, _ := cmd.Flags().GetBool(strings.TrimPrefix(flag, "--")) // it is defined
		if given && f.request.Uses(p.Promise) {
			f.request.Promises = append(f.request.Promises, p.Promise)
		} else if given {
			f.warnf("%s has no effect, since none of these algorithms of %s needs it", flag, f.request.Library.Title)
		}
	}
}

func libraryFlag(cmd *cobra.Command, name, usage string, into **tune.Library) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*into, err = tune.ParseLibrary(text)
		return err
	})
	completeWith(cmd, name, tune.LibraryNames(), 0)
}

func parseGain(text string) (float64, error) {
	// A bare 5 is more likely a slip for 5% than a gain of 500%.
	if v, ok := units.ParseFraction(text); ok && v > 0 && (v < 1 || strings.HasSuffix(text, "%")) {
		return v, nil
	}
	return 0, errors.New("give a fraction above 0, such as 5% or 0.05")
}

func refuseUntunable(cmd *cobra.Command) error {
	if i := slices.IndexFunc(untunable, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("%s takes no --%s, since it searches what a library's rules can express: leave it out, "+
			"or use compare", cmd.Name(), untunable[i])
	}
	return nil
}

// fillRequest adds the calls and the model to a request.
func (s *selection) fillRequest(r *tune.Request) error {
	if s.memory == nil && r.Library != nil && r.Library.Memory != coll.Host {
		s.memory = new(r.Library.Memory)
	}
	r.Registry = &s.registry
	r.Model = s.model.Model
	r.Place = s.placement
	r.Stage = algos.Staged
	r.Ranks = s.teams(coll.Allreduce)
	r.Call = coll.Call{
		DType: valueOr(s.dtype, coll.Float32), Op: valueOr(s.op, coll.Sum), Root: valueOr(s.root, 0),
		InPlace: valueOr(s.inPlace, false), Memory: valueOr(s.memory, coll.Host),
		Hardware: valueOr(s.knownHardware(), coll.Hardware{}),
	}
	if r.Library != nil { // so that flags which only its algorithms read count as used
		if alg, err := s.registry.Find(coll.Allreduce, r.Library.Default); err == nil && alg.UsesHardware {
			s.usage.algorithms = append(s.usage.algorithms, alg)
		}
	}
	counts, err := s.counts()
	for _, count := range counts {
		r.Sizes = append(r.Sizes, min(count, coll.MaxBytes)*r.Call.DType.Size())
	}
	return err
}
