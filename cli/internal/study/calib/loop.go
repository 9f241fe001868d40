package calib

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/order"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// A Loop is how a benchmark repeats a collective, and what it prints. The zero value
// is the mean over ranks of one call that all start together.
type Loop struct {
	// Barrier, if set, runs before each call, and each rank times itself from when it leaves that.
	Barrier *Target
	// BackToBack has each rank start a call as soon as it has left the one before.
	BackToBack bool
	// Slowest takes the longest of the ranks' times.
	Slowest bool
}

// rounds is a call in its loop.
type rounds struct {
	program *coll.Program
	// The last timed of so many calls count. If there are 0, the program is one call, and leaves no marks.
	calls, timed int
	// leadIn is 1 if a call without a barrier comes before those, to set which rank reaches the barrier last.
	leadIn int
	// messages is about how many the program sends.
	messages float64
}

// lateStart is how late one rank enters a loop with barriers. Ranks never arrive
// together, and a barrier that they did would release them more evenly than a real one.
const lateStart = 100 * model.Microsecond

// around puts a call into the loop. A small one is repeated until the ranks' skew has settled. With
// more messages skew matters less, and costs more to simulate, so there are fewer rounds. The calls of a
// GPU follow each other in its stream, and a stored schedule cannot be composed, so both run once.
func (l Loop) around(p *coll.Program, call coll.Call) (rounds, error) {
	size, err := estimate.Of(p, nil)
	r := rounds{program: p, messages: size.Messages}
	if err != nil || call.Memory != coll.Host || p.Stored() != nil || l.Barrier == nil && !l.BackToBack {
		return r, err
	}
	programs, each := []*coll.Program{p}, size.Messages
	if l.Barrier != nil {
		barrier, err := l.Barrier.Bind(coll.Call{
			Collective: coll.Barrier, Ranks: call.Ranks, Nodes: call.Nodes, DType: p.DType(), Hardware: call.Hardware,
		})
		if err != nil {
			return r, err
		}
		if size, err = estimate.Of(barrier, nil); err != nil {
			return r, err
		}
		programs, each = []*coll.Program{barrier, p}, each+size.Messages
	}
	const few, many, swamping = 2500, 8000, 20 // messages in a round, and times as many as the barrier has
	switch {
	case l.BackToBack && each <= few:
		r.calls, r.timed = 12, 8
	case l.BackToBack && each <= many:
		r.calls, r.timed = 5, 2
	case each <= few:
		r.calls, r.timed = 3, 2
	case each <= many:
		r.calls, r.timed = 2, 1
	case l.BackToBack || r.messages > swamping*size.Messages:
		return r, nil
	case r.messages < size.Messages:
		r.leadIn = 1
		fallthrough
	default:
		r.calls, r.timed = 1, 1
	}
	plan := &order.Plan{Timed: true}
	for i := range r.leadIn + r.calls*len(programs) {
		first := (i + r.leadIn) % len(programs)
		plan.Tasks = append(plan.Tasks, &order.Task{First: first, End: first + 1})
	}
	r.messages = each*float64(r.calls) + r.messages*float64(r.leadIn)
	r.program, err = coll.Compose(call.Ranks, plan, len(programs), func(i int) (*coll.Program, error) {
		return programs[i], nil
	})
	return r, err
}

// predict returns the time that the benchmark would print on a machine. It fills in the account, if there is one.
func (t *trial) predict(ctx context.Context, m *model.Machine, account *fabric.Account) (float64, error) {
	m = t.curve.seated(m)
	o := sim.Options{PerRank: true, Account: account}
	if t.calls > 0 {
		o.Marks = make(order.Log, t.call.Ranks)
	}
	if t.calls > 0 && t.curve.Loop.Barrier != nil {
		late := map[int]model.Time{t.call.Ranks - 1: lateStart}
		maps.Copy(late, m.WhatIf.Late)
		m.WhatIf.Late = late
	}
	if account != nil {
		account.Weigh = func(finish []model.Time) [][]float64 { return t.weights(moments(o.Marks, finish)) }
	}
	result, err := sim.Run(ctx, t.program, m, o)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", t.curve.where(), err)
	}
	if account == nil {
		t.folded = result.Folded > 0
	}
	sum, times := 0.0, moments(o.Marks, result.Finish)
	for rank, weights := range t.weights(times) {
		for i, weight := range weights {
			sum += weight * times[rank][i]
		}
	}
	return max(sum, 1), nil
}

// moments returns for each rank the times of its marks, and then that of its return.
func moments(marks order.Log, finish []model.Time) [][]float64 {
	all := make([][]float64, len(finish))
	for rank := range all {
		if marks != nil {
			all[rank] = make([]float64, 0, len(marks[rank])+1)
			for _, mark := range marks[rank] {
				all[rank] = append(all[rank], float64(mark.At))
			}
		}
		all[rank] = append(all[rank], float64(finish[rank]))
	}
	return all
}

// A stopwatch runs between two of a rank's moments. A start of -1 is that of the simulation.
type stopwatch struct{ start, stop int }

func (s stopwatch) read(moments []float64) float64 {
	if s.start < 0 {
		return moments[s.stop]
	}
	return moments[s.stop] - moments[s.start]
}

// stopwatches returns what each rank times, and how many calls or messages that is in all.
func (t *trial) stopwatches() (all []stopwatch, count int) {
	switch {
	case t.calls == 0:
		return []stopwatch{{-1, 0}}, t.curve.window()
	case t.curve.Loop.BackToBack:
		return []stopwatch{{2 * (t.calls - t.timed), 2*t.calls - 1}}, t.timed
	}
	for round := t.calls - t.timed; round < t.calls; round++ { // the barrier has the first two marks of each
		all = append(all, stopwatch{2*t.leadIn + 4*round + 2, 2*t.leadIn + 4*round + 3})
	}
	return all, t.timed
}

// weights returns how much each moment counts in the benchmark's result.
func (t *trial) weights(moments [][]float64) [][]float64 {
	weights := make([][]float64, len(moments))
	for rank := range weights {
		weights[rank] = make([]float64, len(moments[rank]))
	}
	watches, count := t.stopwatches()
	for _, watch := range watches {
		first, end := 0, len(moments)
		if pair := t.curve.Algorithm == nil; pair && !t.curve.Stream {
			first = 1
		} else if pair || t.curve.Loop.Slowest {
			slowest := slices.MaxFunc(moments, func(a, b []float64) int { return int(watch.read(a) - watch.read(b)) })
			first = slices.IndexFunc(moments, func(own []float64) bool { return watch.read(own) == watch.read(slowest) })
			end = first + 1
		}
		share := 1 / float64(count*(end-first))
		for _, own := range weights[first:end] {
			own[watch.stop] += share
			if watch.start >= 0 {
				own[watch.start] -= share
			}
		}
	}
	return weights
}
