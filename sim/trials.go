package sim

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/model"
)

// A claim of symmetry is about operations, and this file finds out by trials whether their times follow it.

// These are the shares within which a time must agree with its bounds, and that of a single rank.
const bounded, boundedRank = 0.001, 0.005

// expected returns the messages of all trials, if those settle as soon as they can, with or without doubts.
func (f *folding) expected(doubts bool) float64 {
	messages := func(q *fabric.Quotient, i int) float64 {
		size, _, _ := f.measure(q.Period, f.stepsOf(i))
		return size.Messages
	}
	all := 0.0
	if f.takesAllSteps() || f.stepsOf(0) == 0 {
		all = f.perRank.Messages * float64(f.fold.Period)
	}
	if f.stepsOf(0) > 0 && (!f.takesAllSteps() || doubts || f.Uneven) {
		all += messages(f.fold, 0) + messages(f.fold, 1) + messages(f.fold, 2)
	}
	if doubts {
		all += 2*messages(f.fold, 2) + messages(f.probe, 2)
	}
	if doubts || f.Uneven {
		all += 2 * messages(f.probe, 2)
	}
	if f.Uneven {
		all += messages(f.probe, 2)
	}
	return all
}

// trials runs a fold in several ways, and keeps count of them.
type trials struct {
	*folding
	ctx     context.Context
	options Options
	done    float64 // messages
	steps   int     // of a lap, or 0 for all
	doubts  doubts
}

// A trial is a run of the fold or of its probe.
type trial struct {
	on   *fabric.Quotient
	ties ties
	// skew is how far apart the ranks start at most.
	skew model.Time
	// nearest gives each message the least latency of all its shifts, and not the most.
	nearest bool
	// unpadded gives an uneven call its own blocks.
	unpadded bool
}

func (t *trials) try(run trial) (Result, error) {
	size, _, err := t.measure(run.on.Period, t.steps)
	if err != nil {
		return Result{}, err
	}
	o, before := t.options, t.done
	o.PerRank, o.fold = true, &quotient{run, t}
	t.done += size.Messages
	if o.Progress != nil {
		all := max(t.done, t.expected(t.probe != nil))
		o.Progress = func(done float64) { t.options.Progress((before + done*size.Messages) / all) }
	}
	p := t.program.Fold(coll.Fold{Steps: t.steps, Padded: t.Uneven && !run.unpadded})
	result, err := simulate(t.ctx, p, t.model, size, o)
	if _, faulty := errors.AsType[*FaultError](err); faulty {
		err = asymmetry("the call has a fault") // which the whole team can put in its own terms
	}
	return result, err
}

// run returns the result of the whole team.
func (f *folding) run(ctx context.Context, o Options) (Result, error) {
	t := trials{folding: f, ctx: ctx, options: o}
	result, last, err := t.measureSteps()
	if err != nil {
		return Result{}, err
	}
	probed, doubtful := last, t.doubts != 0
	if doubtful {
		var factor model.PerByte
		if probed, factor, err = t.bound(last); err != nil {
			return Result{}, err
		}
		result.Finish = slices.Clone(result.Finish)
		for rank, at := range result.Finish {
			result.Finish[rank] = factor.For(int64(at))
		}
	}
	if f.Uneven {
		result.Scratch, err = t.checkLengths(probed)
	}
	if err == nil && (doubtful || f.Uneven) {
		if err = t.checkCalm(probed); err == nil {
			err = t.checkPace(probed)
		}
	}
	if err != nil {
		return Result{}, err
	}
	return f.unfold(result, o.PerRank)
}

// unfold turns the result of the fold's ranks into that of all.
func (f *folding) unfold(result Result, perRank bool) (Result, error) {
	copies, finish := int64(f.fold.Size/f.fold.Period), result.Finish
	if result.Bytes > math.MaxInt64/copies {
		return Result{}, errOverflow
	}
	result.Messages *= copies
	result.Bytes *= copies
	if f.Uneven {
		result.Bytes = int64(f.Sent) * int64(f.program.DType().Size())
	}
	result.Folded = len(finish)
	result.Time, result.Finish = slices.Max(finish), nil
	if perRank {
		result.Finish = slices.Repeat(finish, int(copies))
	}
	return result, nil
}

// isRing reports whether the fold's ranks talk only to each other, and to the next and the last that they stand for.
func (f *folding) isRing() bool { return f.Radix == 0 && f.farthest <= f.fold.Period }

// leeway returns by which share of the time its trials may differ.
func (f *folding) leeway() float64 {
	if f.isRing() {
		return bounded
	}
	return bounded / 4 // between far peers the shifts can differ in more ways than the probe tries
}

// meet notes a doubt, and ends the trial if no others could dispel it.
func (t *trials) meet(doubt doubts) {
	if t.doubts&doubt != 0 {
		return
	}
	t.doubts |= doubt
	// In a butterfly, any two peers may differ in their ties. On most routes, a distance does too.
	if t.probe == nil || t.Radix != 0 || doubt == overReaches && !t.isRing() || !t.affords(true) {
		fail(doubt.reason())
	}
}

// bound runs the trials that the whole team lies among, each of which settles the doubts in another way.
// It returns the result of the probe, and the factor that takes the fold's time to the middle of them.
func (t *trials) bound(own Result) (probed Result, factor model.PerByte, err error) {
	rivals := []trial{{on: t.probe, ties: asBoth}}
	if t.doubts&overTies != 0 {
		rivals = append(rivals, trial{on: t.fold, ties: asMiddle}, trial{on: t.fold, ties: asLast})
	}
	// A ring has one long way, where it closes. The fold has it more often than the probe, and if that makes no
	// difference, it sets the pace of the whole team too. Only the ranks far from it may return sooner.
	if t.doubts&overReaches != 0 && t.options.PerRank {
		rivals = append(rivals, trial{on: t.fold, nearest: true})
	}
	eachRank := math.Inf(1) // may differ by this share
	if !t.mayBound {
		eachRank = 0
	} else if t.options.PerRank {
		eachRank = boundedRank
	}
	least, most := own.Time, own.Time
	for i, rival := range rivals {
		other, err := t.try(rival)
		if i == 0 {
			probed = other
		}
		least, most = min(least, other.Time), max(most, other.Time)
		if err != nil || float64(most-least) > 2*t.leeway()*float64(least) || !agree(other.Finish, own.Finish, eachRank) {
			return Result{}, 0, cmp.Or[error](err, t.doubts.reason())
		}
	}
	return probed, model.PerByte(least+most) / model.PerByte(max(1, 2*own.Time)), nil
}

// checkLengths holds a padded trial to one with the call's own blocks, and returns the scratch of that.
// The longest blocks set the pace. So the whole team is no slower than the padded fold, and no
// faster than the other, each of whose ranks meets short blocks too.
func (t *trials) checkLengths(padded Result) (scratch [2]int64, err error) {
	own, err := t.try(trial{on: t.probe, ties: asBoth, unpadded: true})
	share := bounded
	if !t.mayBound {
		share = 0
	}
	if !t.options.PerRank {
		own.Finish, padded.Finish = []model.Time{own.Time}, []model.Time{padded.Time}
	}
	// If a short block holds a rank up, it may do so on every rank that it passes.
	delay := float64(own.Time-padded.Time) * float64(t.probe.Size/t.probe.Period)
	if err == nil && (!agree(own.Finish, padded.Finish, share) || delay > 2*share*float64(padded.Time)) {
		err = errLengths
	}
	return own.Scratch, err
}

const errLengths = asymmetry("its ranks' blocks or copies differ in length, and that may change its time")

// checkCalm holds a trial to one whose ranks start a moment apart. Where that changes the time, so
// may a tie or a shorter block in a way that only the whole team shows.
func (t *trials) checkCalm(even Result) error {
	other, err := t.try(trial{on: t.probe, skew: model.Nanosecond})
	change := math.Abs(float64(other.Time - even.Time))
	if t.Uneven && t.Steady { // a short block may do on every rank what chance has done on one of the probe
		change = (change - float64(model.Nanosecond)) * float64(t.probe.Size/t.probe.Period)
	}
	if err == nil && change > t.leeway()*float64(even.Time) {
		err = asymmetry("its time depends on the order of events that all but coincide")
	}
	return err
}

// checkPace holds a trial to one whose ranks start up to a step apart, which should cost no more than that step.
// Otherwise ranks that are out of step keep another pace, and what differs between the shifts may put them there.
func (t *trials) checkPace(even Result) error {
	step := even.Time / model.Time(max(1, even.Messages/int64(t.probe.Period)))
	other, err := t.try(trial{on: t.probe, skew: step})
	change := max(even.Time-other.Time, other.Time-even.Time-step)
	if err == nil && float64(change) > bounded*float64(even.Time) {
		err = asymmetry("its pace changes once the ranks are out of step")
	}
	return err
}

// agree reports whether some times are within a share of others, which are repeated as often as needed.
func agree(times, others []model.Time, share float64) bool {
	for i, at := range times {
		if other := others[i%len(others)]; math.Abs(float64(at-other)) > share*float64(other) {
			return false
		}
	}
	return true
}
