package sim

import (
	"math"

	"github.com/collsim/collsim/model"
)

// This file spares a fold most steps of a steady loop, and extrapolates over them.

const (
	// stepsApart is the least difference in steps between two trials.
	stepsApart = 64
	// leastSkipped is the number of messages in a probe from which trials skip steps, if the time need not be exact.
	leastSkipped = 3e4
	// mostUnskipped is the number up to which one trial takes all steps even so.
	mostUnskipped = 3e5
	// settled is the share within which two extrapolations must agree.
	settled = 0.002
)

// lap returns the steps in one lap of a steady loop.
func (f *folding) lap() int { return f.program.Ranks() - 1 }

// stepsOf returns the steps of a lap in trial i, counted from 0, or 0 for all. They about double, and
// leave out whole rounds of the fold's ranks, so that every trial ends at the same point of those.
func (f *folding) stepsOf(i int) int {
	round := int(f.fold.Period)
	probed := f.perRank.Messages * float64(max(leastCopies*round, leastProbe))
	apart, skips := stepsApart, f.mayBound && probed >= leastSkipped
	if f.eager {
		skips = true
		if f.takesAllSteps() {
			apart /= 4
		}
	}
	apart = (apart + round - 1) / round * round
	if !f.Steady || !skips || apart<<max(i, 2) > f.lap()/2 {
		return 0
	}
	return apart<<i + f.lap()%apart
}

// takesAllSteps reports whether the fold can afford to do without an extrapolation, which may miss a slow drift.
func (f *folding) takesAllSteps() bool {
	if f.eager {
		return f.lap() < 8*stepsApart
	}
	return f.perRank.Messages*float64(f.fold.Period) <= mostUnskipped
}

// measureSteps returns the fold's result for all steps, and that for the steps which it leaves to further trials.
func (t *trials) measureSteps() (whole, last Result, err error) {
	if !t.takesAllSteps() {
		return t.lengthen()
	}
	whole, err = t.try(trial{on: t.fold})
	if err != nil || t.doubts == 0 && !t.Uneven || t.stepsOf(0) == 0 {
		return whole, whole, err
	}
	guess, last, err := t.lengthen()
	if err == nil && !agree(guess.Finish, whole.Finish, settled) {
		t.steps, last = 0, whole
	}
	return whole, last, err
}

// lengthen adds steps to the fold until its extrapolations settle, and returns the result for all steps, and the last.
func (t *trials) lengthen() (whole, last Result, err error) {
	for i := 0; ; i++ {
		before, earlier := last, whole
		fewer := t.steps
		t.steps = t.stepsOf(i)
		last, err = t.try(trial{on: t.fold})
		if err != nil || t.steps == 0 {
			return last, last, err
		}
		if i > 0 {
			whole, err = extrapolate(before, last, int64(t.lap()-t.steps), int64(t.steps-fewer))
		}
		if err != nil || i > 1 && agree(earlier.Finish, whole.Finish, settled) {
			return whole, last, err
		}
	}
}

// extrapolate returns the result with so many steps more than b, which has some steps more than a.
func extrapolate(a, b Result, more, some int64) (_ Result, err error) {
	further := func(a, b, limit int64) int64 {
		if float64(b)+float64(b-a)*float64(more)/float64(some) >= float64(limit) {
			err = errOverflow
		}
		return b + (b-a)/some*more + (b-a)%some*more/some
	}
	whole := Result{Scratch: b.Scratch}
	whole.Messages = further(a.Messages, b.Messages, math.MaxInt64)
	whole.Bytes = further(a.Bytes, b.Bytes, math.MaxInt64)
	for rank, at := range b.Finish {
		whole.Finish = append(whole.Finish, model.Time(further(int64(a.Finish[rank]), int64(at), int64(model.MaxTime))))
	}
	return whole, err
}
