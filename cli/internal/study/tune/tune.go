// Package tune finds what to set in UCC or Open MPI for a machine.
//
// It searches settings that the library can express, and judges each by what the
// library would then run. The variables come first, since they hold for all teams
// and mostly for all sizes; then each team gets its algorithm for each size.
package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/sweep"
	"github.com/collsim/collsim/model"
)

// DefaultMinGain is the least gain that is worth a setting.
const DefaultMinGain = 0.05

// A Request says what to tune. Only Registry and Model are needed.
type Request struct {
	Registry *coll.Registry
	Model    model.Model
	// Library is UCC if nil.
	Library *Library
	// Collectives are the library's usual ones if nil.
	Collectives []coll.Collective
	// Ranks are the team sizes: if nil the whole machine, or 16.
	Ranks []int
	// Sizes are the bytes of a count: if nil 8 to 64 MiB, or to 1 MiB for a block.
	Sizes []int
	// Call gives the dtype, operator, root, memory and in place of all calls.
	Call coll.Call
	// Place returns the nodes of a team. If nil, a machine places it.
	Place func(ranks int) ([]int, error)
	// MinGain is a fraction, DefaultMinGain if 0.
	MinGain float64
	// EvenCounts promises that the team size divides every count of an allreduce.
	EvenCounts bool
	// Stage is algos.Staged. Device memory needs it.
	Stage func(*coll.Algorithm) *coll.Algorithm
	// Measure, if set, confirms the finalists. It is called once for each team
	// size, and returns the real time of each program.
	Measure func(context.Context, []*coll.Program) ([]model.Time, error)
	// Progress, if set, is called now and then with the fraction done.
	Progress func(done float64)
}

// Run tunes a library. The result does not depend on the number of cores. A shard
// simulates its share of the candidates, and returns [sweep.ErrShardSaved].
func Run(ctx context.Context, r Request) (*Result, error) {
	if err := r.complete(); err != nil {
		return nil, err
	}
	t := newTimer(ctx, r.Model)
	defer t.stop(nil)
	decided := map[*knob]coll.Settings{}
	var searches []*search
	for _, kind := range r.Collectives {
		s, err := newSearch(&r, kind, t, decided)
		if err != nil {
			return nil, err
		}
		searches = append(searches, s)
	}
	// Backwards, so that reduce_scatter decides the variable that allreduce borrows.
	for i, s := range slices.Backward(searches) {
		progress := func(done float64) { r.Progress((float64(len(searches)-1-i) + done) / float64(len(searches))) }
		s.survey(i, func(done float64) { progress(done / 2) })
		if !t.job.Sharded() {
			s.decide(func(done float64) { progress((1 + done) / 2) })
		}
	}
	if t.job.Sharded() {
		return nil, cmp.Or(t.err(), sweep.ErrShardSaved)
	}
	result := &Result{Library: r.Library}
	for _, s := range searches {
		if t.err() == nil {
			s.report(result)
		}
	}
	if err := t.err(); err != nil {
		return nil, err
	}
	result.Variables = slices.Concat(r.Library.leading(result), result.Variables)
	for i := 0; i < len(r.Ranks) && r.Measure != nil; i++ {
		if err := confirm(ctx, searches, i, result); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// complete fills in the defaults, and refuses what cannot be tuned.
func (r *Request) complete() error {
	r.Library, r.MinGain = cmp.Or(r.Library, UCC), cmp.Or(r.MinGain, DefaultMinGain)
	machine, _ := r.Model.(*model.Machine)
	if r.Progress == nil {
		r.Progress = func(float64) {}
	}
	if r.Place == nil && machine != nil {
		r.Place = machine.Place
	} else if r.Place == nil {
		r.Place = func(int) ([]int, error) { return nil, nil }
	}
	if r.Ranks == nil && machine != nil && machine.Capacity() > 0 {
		r.Ranks = []int{machine.Capacity()}
	} else if r.Ranks == nil {
		r.Ranks = []int{16}
	}
	if r.Collectives == nil {
		r.Collectives = slices.DeleteFunc(r.Library.Collectives(), func(kind coll.Collective) bool {
			return kind == coll.Fanin || kind == coll.Fanout || kind == coll.Alltoall && r.Call.InPlace
		})
	}
	r.Collectives = ascending(r.Collectives)
	r.Ranks = slices.DeleteFunc(ascending(r.Ranks), func(n int) bool { return n == 1 })
	switch device := r.Call.Memory != coll.Host; {
	case len(r.Ranks) == 0:
		return errors.New("a team of one sends nothing, so there is nothing to tune: give 2 or more ranks")
	case len(r.Ranks)*len(r.Sizes) > maxPoints || len(r.Ranks) > maxPoints/32:
		return fmt.Errorf("the team sizes and sizes make more than %d calls: give fewer", maxPoints)
	case !(r.MinGain > 0 && r.MinGain <= 10):
		return fmt.Errorf("a least gain of %g%% is not possible: give more than 0%%, and at most 1000%%", 100*r.MinGain)
	case device && r.Library == UCC:
		return errors.New(
			"only UCC's choices for host memory are modelled: leave out --mem, or tune Open MPI with --library ompi")
	case device && (machine == nil || machine.GPU == nil || r.Stage == nil):
		return errors.New("device buffers need a machine with GPUs: add one, such as --machine h100")
	}
	return nil
}

const maxPoints = 1 << 16

func ascending[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
