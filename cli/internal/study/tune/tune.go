// Package tune finds what to set in UCC, Open MPI or NCCL for a machine, and
// where a user's own algorithm beats the library.
//
// It searches settings that the library can express, and judges each by what the
// library would then run, against what it runs untuned. The variables come first,
// since they hold for all teams and mostly for all sizes; then each team gets its rules.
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
	// Own, if set, are tried instead of the library's algorithms, for the one collective.
	Own []Candidate
	// Ranks are the team sizes: if nil the whole machine, or 16.
	Ranks []int
	// Sizes are the bytes of a count: if nil 8 to 64 MiB, or to 1 MiB for a block.
	Sizes []int
	// Call gives the dtype, operator, root, memory, hardware and in place of all calls.
	Call coll.Call
	// Place returns the nodes of a team. If nil, a machine places it.
	Place func(ranks int) ([]int, error)
	// MinGain is a fraction, DefaultMinGain if 0.
	MinGain  float64
	Promises []Promise
	// Stage is algos.Staged. Device memory needs it.
	Stage func(*coll.Algorithm) *coll.Algorithm
	// Measure, if set, confirms the finalists. It is called once for each team
	// size, and returns the real time of each program.
	Measure func(context.Context, []*coll.Program) ([]model.Time, error)
	// Measured are times of the real library, which overrule the model.
	Measured []Measurement
	// WantsTrials asks for the finalists to time. Measurements will then decide, so a gain need not pass the margin.
	WantsTrials bool
	// Progress, if set, is called now and then with the fraction done.
	Progress func(done float64)
}

// A session is what the searches of one request share.
type session struct {
	*Request
	*timer
	searches []*search
	// decided has the knobs that are set, or with nil left alone.
	decided map[*knob]coll.Settings
}

// Run tunes a library. The result does not depend on the number of cores. A shard
// simulates its share of the candidates, and returns [sweep.ErrShardSaved].
func Run(ctx context.Context, r Request) (*Result, error) {
	if err := r.complete(); err != nil {
		return nil, err
	}
	all := &session{Request: &r, timer: newTimer(ctx, r.Model), decided: map[*knob]coll.Settings{}}
	defer all.stop(nil)
	for _, kind := range r.Collectives {
		s, err := newSearch(all, kind)
		if err != nil {
			return nil, err
		}
		all.searches = append(all.searches, s)
	}
	result := &Result{Library: r.Library, Own: r.Own != nil, Variables: []Variable{}}
	if err := all.readMeasurements(result); err != nil {
		return nil, err
	}
	// Backwards, so that reduce_scatter decides the variable that allreduce borrows.
	for i, s := range slices.Backward(all.searches) {
		before := float64(len(all.searches) - 1 - i)
		progress := func(done float64) { r.Progress((before + done) / float64(len(all.searches)) * 0.9) }
		s.survey(i, func(done float64) { progress(done / 2) })
		if !all.job.Sharded() {
			s.decide(func(done float64) { progress((1 + done) / 2) })
		}
	}
	if all.job.Sharded() {
		return nil, cmp.Or(all.err(), sweep.ErrShardSaved)
	}
	for _, s := range all.searches {
		s.addHierarchies()
		s.report(result)
		s.noteUnselectable(result)
	}
	all.noteDoubt(result)
	if all.err() == nil && r.Own == nil {
		r.Library.conclude(result, all.searches)
	}
	for i := 0; i < len(all.searches) && r.WantsTrials && all.err() == nil; i++ {
		if err := all.searches[i].addTrials(result); err != nil {
			return nil, err
		}
	}
	if err := all.err(); err != nil {
		return nil, err
	}
	for i := 0; i < len(r.Ranks) && r.Measure != nil; i++ {
		if err := confirm(ctx, all, i, result); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// searchOf returns the search of a collective, or nil if that is not being tuned.
func (all *session) searchOf(kind coll.Collective) *search {
	i := slices.IndexFunc(all.searches, func(s *search) bool { return s.kind == kind })
	if i < 0 {
		return nil
	}
	return all.searches[i]
}

// complete fills in the defaults, and refuses what cannot be tuned.
func (r *Request) complete() error {
	r.Library = cmp.Or(r.Library, UCC)
	r.MinGain = cmp.Or(r.MinGain, DefaultMinGain)
	machine, _ := r.Model.(*model.Machine)
	if r.Progress == nil {
		r.Progress = func(float64) {}
	}
	if r.Place == nil && machine != nil {
		r.Place = machine.Place
	} else if r.Place == nil {
		r.Place = func(int) ([]int, error) { return nil, nil }
	}
	r.adoptMeasured()
	if r.Ranks == nil && machine != nil && machine.Capacity() > 0 {
		r.Ranks = []int{machine.Capacity()}
	} else if r.Ranks == nil {
		r.Ranks = []int{16}
	}
	if r.Collectives == nil {
		r.Collectives = slices.DeleteFunc(r.Library.Collectives(), func(kind coll.Collective) bool {
			return slices.Contains(r.Library.rare, kind) || kind == coll.Alltoall && r.Call.InPlace
		})
	}
	r.Collectives = ascending(r.Collectives)
	r.Ranks = slices.DeleteFunc(ascending(r.Ranks), func(n int) bool { return n == 1 })
	switch {
	case len(r.Ranks) == 0:
		return errors.New("a team of one sends nothing, so there is nothing to tune: give 2 or more ranks")
	case len(r.Ranks)*len(r.Sizes) > maxPoints || len(r.Ranks) > maxPoints/32:
		return fmt.Errorf("the team sizes and sizes make more than %d calls: give fewer", maxPoints)
	case !(r.MinGain > 0 && r.MinGain <= 10):
		return fmt.Errorf("a least gain of %g%% is not possible: give more than 0%%, and at most 1000%%", 100*r.MinGain)
	}
	return nil
}

// adoptMeasured takes the collectives and the teams of the measurements, unless others are given.
func (r *Request) adoptMeasured() {
	var kinds []coll.Collective
	var teams []int
	for _, m := range r.Measured {
		if r.Library.offers[m.Collective] != nil && (r.Collectives == nil || slices.Contains(r.Collectives, m.Collective)) {
			kinds = append(kinds, m.Collective)
			teams = append(teams, m.Ranks)
		}
	}
	if r.Collectives == nil {
		r.Collectives = kinds
	}
	if r.Ranks == nil {
		r.Ranks = teams
	}
}

func (r *Request) promises(p Promise) bool { return p == "" || slices.Contains(r.Promises, p) }

// Uses reports whether a promise can make a difference to a request.
func (r *Request) Uses(p Promise) bool {
	for kind, offers := range cmp.Or(r.Library, UCC).offers {
		tuned := r.Collectives == nil || slices.Contains(r.Collectives, kind)
		if tuned && r.Own != nil && p == EvenCounts && kind == coll.Allreduce {
			return true
		}
		if tuned && r.Own == nil && slices.ContainsFunc(offers, func(o offer) bool { return o.needs == p }) {
			return true
		}
	}
	return false
}

func (r *Request) hasGPUs() bool {
	machine, _ := r.Model.(*model.Machine)
	return machine != nil && machine.GPU != nil
}

const maxPoints = 1 << 16

func ascending[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
