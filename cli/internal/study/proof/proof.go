// Package proof checks an algorithm before its time is believed. It is quick,
// and no substitute for a sweep.
package proof

import (
	"context"
	"errors"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/sweep"
	"github.com/collsim/collsim/verify"
)

const (
	// budget is the operations that the calls of one algorithm may take to check: a few seconds.
	budget = 3e6
	// contestBudget is the same where it may be called the winner. Beyond the first,
	// it goes to one call of each team size and number of messages.
	contestBudget = 5e7
	// few is the most operations of a call that is checked under all its later numbers too.
	few = 2e4
)

// A Result is what a quick check has found.
type Result struct {
	// Fault is the first, or nil.
	Fault *verify.Finding
	// Unchecked counts the calls that were too large.
	Unchecked int
	// Unproved is set if not even a call like one of them was checked.
	Unproved bool
}

// Calls checks the very programs that are timed, as many as the budget allows.
func Calls(ctx context.Context, programs []*coll.Program, contest bool) (Result, error) {
	var r Result
	spent, checked := 0.0, map[[2]float64]bool{}
	for _, p := range spreadOut(programs) {
		if len(p.Parts()) == 0 { // it has no result to be wrong
			continue
		}
		size, _ := estimate.Of(p, nil) // the check will report a panic
		cost := size.Ops + 20*float64(p.Ranks())
		like := [2]float64{float64(p.Ranks()), size.Messages}
		if spent+cost > budget && (!contest || checked[like] || spent+cost > contestBudget) {
			r.Unchecked++
			r.Unproved = r.Unproved || !checked[like]
			continue
		}
		spent += cost
		checked[like] = true
		o := verify.Options{Repeat: verify.RepeatNever, Call: 1}
		if cost <= few {
			o = verify.Options{}
		}
		report, err := verify.Check(ctx, p, o)
		if _, tooLarge := errors.AsType[*estimate.TooLargeError](err); tooLarge {
			r.Unchecked++
			r.Unproved = true
		} else if err != nil {
			return r, err
		} else if !report.OK() {
			return Result{Fault: &report.Faults[0]}, nil
		}
	}
	return r, nil
}

// spreadOut puts the first and the last in front, and then halves the gaps, so that any start covers the range.
func spreadOut(programs []*coll.Program) (order []*coll.Program) {
	for step := max(1, len(programs)-1); len(order) < len(programs); step = (step + 1) / 2 {
		for i := 0; i < len(programs); i += step {
			if !slices.Contains(order, programs[i]) {
				order = append(order, programs[i])
			}
		}
		if step == 1 {
			break
		}
	}
	return order
}

// Around checks the next counts after those that are timed, and sweeps a few small teams with their counts,
// roots and placements. It holds the rest as in the timed calls, since that is how its user means to run them.
func Around(ctx context.Context, programs []*coll.Program) (*verify.Finding, error) {
	var next []*coll.Program
	for _, p := range programs {
		part := p.Parts()[0]
		part.Call.Count++
		if p, err := coll.Bind(part.Algorithm, part.Call, part.Settings); err == nil && part.Call.Counts == nil {
			next = append(next, p)
		}
	}
	if r, err := Calls(ctx, next, false); err != nil || r.Fault != nil {
		return r.Fault, err
	}
	timed := &programs[0].Parts()[0]
	call := &timed.Call
	space := verify.Space{
		Ranks: []int{2, 3, 4, 5, 8}, InPlace: &call.InPlace, Op: &call.Op, DType: &call.DType, Memory: &call.Memory,
		Set: &coll.ActiveSet{}, Vector: call.Vector, MPILayout: call.MPILayout, Settings: coll.Settings{},
		Hardware: &call.Hardware, Random: -1, Search: -1,
	}
	if call.Vector == (coll.Vector{}) {
		space.Vector = coll.Vector{Block: 1, Stride: 1}
	}
	for _, p := range timed.Algorithm.Params {
		space.Settings[p.Name] = timed.Params.Int(p.Name)
	}
	whole := sweep.With(ctx, sweep.NewJob(sweep.Shard{}, nil, sweep.DefaultMemory)) // it is no part of a shard's results
	coverages, err := verify.Sweep(whole, []*coll.Algorithm{timed.Algorithm}, space, verify.Options{})
	if err != nil || coverages[0].OK() {
		return nil, err
	}
	return &coverages[0].Faults[0], nil
}
