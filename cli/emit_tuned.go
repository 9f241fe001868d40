package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/emit"
	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/format/mpi"
)

// This file is tune --format mpi, which writes the best algorithm for each size as a C file.

// orMPI is a flag for a library that also takes the format mpi.
type orMPI struct {
	pflag.Value
	chosen *bool
}

func (v orMPI) Set(text string) error {
	if *v.chosen = strings.EqualFold(text, mpiFormat); *v.chosen {
		return nil
	}
	return v.Value.Set(text)
}

func (f *tuneFlags) takeMPIFormat(cmd *cobra.Command) {
	flag := cmd.Flag("format")
	flag.Value = orMPI{flag.Value, &f.emits}
	flag.Usage += "; mpi writes a C file with the best of all algorithms"
}

// A finalist is a variant that may get into the file. It has plans once it has been about to win.
type finalist struct {
	target target.Target
	// plans are by team size. lack says why there are none.
	plans map[int]*emit.Plan
	lack  error
}

// A tunedFile gathers the winners of each collective.
type tunedFile struct {
	*tuneFlags
	plans []*emit.Plan
	notes []string
}

func (f *tuneFlags) emitTuned(cmd *cobra.Command, args []string) error {
	for _, name := range []string{"shard", "results", "measure", "measured", "even-counts", "commutative", "same-types"} {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for a library's own settings, and does not apply to --format mpi: leave it out", name)
		}
	}
	f.request.Library = cmp.Or(f.request.Library, tune.OpenMPI)
	if f.request.Library.Memory != coll.Host {
		return errors.New("the C file is for MPI in host memory: give --library ompi, ompi5 or ucc")
	}
	if err := cmp.Or(refuseUntunable(cmd), f.checkEmitFlags(mpiFormat)); err != nil {
		return err
	}
	if len(args) == 0 {
		args = slices.DeleteFunc(coll.CollectiveNames(), func(name string) bool {
			kind, _ := coll.ParseCollective(name) // it is one of the names
			return mpi.Function(kind) == ""
		})
	}
	subjects, err := f.subjects(args)
	if err != nil {
		return err
	}
	file, ctx := &tunedFile{tuneFlags: f}, cmd.Context()
	var kinds []coll.Collective
	for _, subject := range subjects {
		kinds = append(kinds, subject.kind)
		if err := checkEmittable(subject.kind); err != nil {
			return err
		}
	}
	for _, subject := range subjects {
		if err := file.add(ctx, subject); err != nil {
			return f.refuseToEmit("the tuned "+subject.kind.String(), err)
		}
	}
	title := fmt.Sprintf("The best algorithms against %s, on the model %s", f.request.Library.Title, f.model.String())
	out, err := emit.C(ctx, title, kinds, file.plans, compileEmitted(ctx))
	if err != nil {
		return f.refuseToEmit("the tuning", err)
	}
	if out.Serves == nil {
		out.Serves = []string{"it runs nothing itself, since the library's defaults are as good"}
	}
	out.Notes = append(out.Notes, file.notes...)
	return f.saveCode(ctx, mpiFormat, "the tuning against "+f.request.Library.Title, out)
}

// add tunes one collective, and keeps the plans of its winners.
func (f *tunedFile) add(ctx context.Context, subject subject) error {
	r := f.request
	r.Collectives = []coll.Collective{subject.kind}
	if err := f.fillRequest(&r); err != nil {
		return err
	}
	if r.Ranks == nil {
		r.Ranks = []int{16}
		if f.machine != nil && f.machine.Capacity() > 0 {
			r.Ranks = []int{f.machine.Capacity()}
		}
	}
	if err := checkEmitTeams(r.Ranks); err != nil {
		return err
	}
	variants, err := f.variants(ctx, subject, r.Ranks)
	if err != nil {
		return err
	}
	finalists := map[string]*finalist{}
	for _, v := range variants {
		label := v.About().Label
		if finalists[label] != nil {
			continue
		}
		c := &finalist{target: v}
		finalists[label] = c
		infer := sync.OnceFunc(func() { c.plans, c.lack = f.inferAll(ctx, v, r.Ranks) })
		r.Own = append(r.Own, tune.Candidate{Label: label, Bind: v.Bind, Sound: func([]*coll.Program) bool {
			infer()
			return c.lack == nil
		}})
	}
	var result *tune.Result
	if err := f.withProgress("tuning", func(progress func(float64)) (err error) {
		r.Progress = progress
		result, err = tune.Run(ctx, r)
		return err
	}); err != nil {
		return err
	}
	for _, label := range slices.Sorted(maps.Keys(finalists)) {
		c := finalists[label]
		if _, wrong := errors.AsType[*emit.FaultError](c.lack); wrong {
			return c.lack
		} else if c.lack != nil && !c.target.About().Proved {
			f.notes = append(f.notes, fmt.Sprintf("%s is left out: %v", label, c.lack))
		}
	}
	for i := range result.Tables {
		f.keep(&result.Tables[i], finalists)
	}
	return nil
}

// variants returns the user's targets with all their parameters, once they are proved. The catalogue
// follows, with one parameter changed at a time.
func (f *tunedFile) variants(ctx context.Context, subject subject, teams []int) (all []target.Target, err error) {
	for _, t := range subject.targets {
		v, ok := t.(*target.Variant)
		if !ok {
			return nil, fmt.Errorf("%s is made for one call: give algorithms, scripts or C files", t.About().Name)
		}
		if err := f.sweepFirst(ctx, t, teams); err != nil {
			return nil, err
		}
		combinations, err := tune.Variants(v.Params, v.Settings)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", v.Name, err)
		}
		for _, settings := range combinations {
			maps.Copy(settings, v.Settings)
			all = append(all, v.With(settings))
		}
	}
	plain := target.Loader{Registry: &f.registry}
	for _, alg := range f.registry.Of(subject.kind) {
		if alg.Choose != nil || alg.UsesHardware {
			continue
		}
		t, err := plain.Find(subject.kind, alg.Name)
		v, ok := t.(*target.Variant)
		if err != nil || !ok {
			return nil, err
		}
		all = append(all, v)
		for _, p := range v.Params {
			if p.Bytes { // a size for segments gives no fixed shape
				continue
			}
			values, _ := tune.Variants([]coll.Param{p}, nil) // one parameter has few
			for _, settings := range values[1:] {
				all = append(all, v.With(settings))
			}
		}
	}
	return all, nil
}

// inferAll returns the plans of a target for the teams that it supports.
func (f *tunedFile) inferAll(ctx context.Context, t target.Target, teams []int) (map[int]*emit.Plan, error) {
	plans := map[int]*emit.Plan{}
	for _, ranks := range slices.Backward(teams) {
		source, err := f.source(t, ranks)
		if err != nil {
			return nil, err
		}
		source.Root, source.InPlace = nil, nil // the flags say what is timed, and the file serves all
		plan, err := emit.Infer(ctx, source)
		if _, unsupported := errors.AsType[*coll.UnsupportedError](err); unsupported {
			continue
		} else if err != nil {
			return nil, err
		} else if plan.Steps() > emit.MostSteps/4 {
			return nil, fmt.Errorf("its %d steps on %d ranks would leave no room for others", plan.Steps(), ranks)
		}
		plans[ranks] = plan
	}
	return plans, nil
}

// keep adds the winners of a table, each for its sizes.
func (f *tunedFile) keep(t *tune.Table, finalists map[string]*finalist) {
	for i, r := range t.Ranges {
		if !r.Tuned || finalists[r.Label].plans[t.Ranks] == nil {
			continue
		}
		most := 0
		if i+1 < len(t.Ranges) {
			most = t.Ranges[i+1].Bytes - 1
		}
		plan := finalists[r.Label].plans[t.Ranks].Within(r.Bytes, most)
		var gains []float64
		for _, p := range t.PointsIn(i) {
			gains = append(gains, p.Gain)
		}
		if gains != nil {
			plan.Remark = fmt.Sprintf("predicted up to %.2fx as fast", slices.Max(gains))
		}
		if plan.Rules == nil {
			f.notes = append(f.notes, fmt.Sprintf("%s on %d ranks from %s stays with the library: %s would win, "+
				"but has no fixed shape there", t.Collective, t.Ranks, units.Size(r.Bytes), r.Label))
		}
		f.plans = append(f.plans, plan)
	}
}
