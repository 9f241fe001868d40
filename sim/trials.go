package sim

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// A claim of symmetry is about operations, and this file finds out by trials whether their times follow it.

const (
	// stepsApart is the least difference in steps between two trials.
	stepsApart = 64
	// leastSkipped is the number of messages in a fold from which it skips steps, if its time need not be exact.
	leastSkipped = 3e4
	// Two extrapolations must agree within the first of these, and a result with its bounds within the second.
	settled, bounded = 0.002, 0.001
)

// lap returns the steps in one lap of a steady loop.
func (f *folding) lap() int { return f.program.Ranks() - 1 }

// stepsOf returns the steps of a lap in trial i, counted from 0, or 0 for all. They about double, and
// leave out whole rounds of the fold's ring, so that every trial ends at the same point of it.
func (f *folding) stepsOf(i int) int {
	apart, skips := stepsApart, f.mayBound && f.perRank.Messages*float64(f.ranks) >= leastSkipped
	if f.eager {
		apart, skips = stepsApart/4, true
	}
	apart = (apart + f.ranks - 1) / f.ranks * f.ranks
	if !f.Steady || !skips || apart<<max(i, 2) > f.lap()/2 {
		return 0
	}
	return apart<<i + f.lap()%apart
}

// doubled returns the first trial on twice the ranks.
func (f *folding) doubled() coll.Fold {
	return coll.Fold{Ranks: 2 * f.ranks, Steps: f.stepsOf(0), Padded: f.Uneven}
}

// expected returns the messages of all trials, if those settle as soon as they can.
func (f *folding) expected() float64 {
	first, _, _ := f.measure(coll.Fold{Ranks: f.ranks, Steps: f.stepsOf(0)})
	all, last := 3.0, 1.0
	if f.stepsOf(0) > 0 {
		all, last = 9, 4
	}
	if f.Uneven {
		all += 4 * last
	}
	return all * first.Messages
}

// trials runs folds, and keeps count of them.
type trials struct {
	*folding
	ctx     context.Context
	options Options
	done    float64 // messages
	known   map[trial]Result
}

// A trial is a fold, and how its ranks break ties.
type trial struct {
	coll.Fold
	ties ties
}

// ties says how the ranks of a fold order what happens in one instant.
type ties uint8

const (
	byRank   ties = iota // as in a whole team
	seamless             // as a rank in the middle of the team does
	nudged               // by chance, since they start up to a nanosecond apart
)

func (t *trials) try(fold coll.Fold, order ties) (Result, error) {
	if result, ok := t.known[trial{fold, order}]; ok {
		return result, nil
	}
	size, _, err := t.measure(fold)
	if err != nil {
		return Result{}, err
	}
	o, before := t.options, t.done
	o.PerRank, o.uneven = true, t.Uneven && !fold.Padded
	o.ties = order
	t.done += size.Messages
	if o.Progress != nil {
		all := max(t.done, t.expected())
		o.Progress = func(done float64) { t.options.Progress((before + done*size.Messages) / all) }
	}
	result, err := simulate(t.ctx, t.program.Fold(fold), t.model, size, o)
	if _, faulty := errors.AsType[*FaultError](err); faulty {
		err = asymmetry("the call has a fault") // which the whole team can put in its own terms
	}
	t.known[trial{fold, order}] = result
	return result, err
}

// run returns the result of the whole team.
func (f *folding) run(ctx context.Context, o Options) (Result, error) {
	t := trials{folding: f, ctx: ctx, options: o, known: map[trial]Result{}}
	fold := coll.Fold{Ranks: f.ranks, Steps: f.stepsOf(0), Padded: f.Uneven}
	last, err := t.try(fold, byRank)
	if err != nil {
		return Result{}, err
	}
	tied, err := t.tiesMatter(last)
	if err != nil {
		return Result{}, err
	}
	result, last, err := t.lengthen(&fold, last)
	factor := model.PerByte(1)
	if err == nil && tied {
		factor, err = t.boundTies(fold, last)
	}
	if err == nil && (tied || f.Uneven) {
		err = t.checkCalm(fold, last)
	}
	if err != nil {
		return Result{}, err
	}
	copies := int64(f.program.Ranks() / f.ranks)
	if result.Bytes > math.MaxInt64/copies {
		return Result{}, errOverflow
	}
	result.Messages *= copies
	result.Bytes *= copies
	result.Folded = f.ranks
	if f.Uneven {
		result.Bytes = int64(f.Sent) * int64(f.program.DType().Size())
		result.Scratch, err = t.checkLengths(fold, last)
	}
	result.Finish = slices.Repeat(result.Finish, int(copies))
	for rank := 0; tied && rank < len(result.Finish); rank++ {
		result.Finish[rank] = factor.For(int64(result.Finish[rank]))
	}
	result.Time = slices.Max(result.Finish)
	if !o.PerRank {
		result.Finish = nil
	}
	return result, err
}

// lengthen adds steps to a trial until its extrapolations settle, and returns the result for all steps, and the last.
func (t *trials) lengthen(fold *coll.Fold, first Result) (whole, last Result, err error) {
	whole, last = first, first
	for i := 1; err == nil && fold.Steps > 0; i++ {
		before, steps := last, fold.Steps
		fold.Steps = t.stepsOf(i)
		last, err = t.try(*fold, byRank)
		if err != nil || fold.Steps == 0 {
			return last, last, err
		}
		earlier := whole
		whole, err = extrapolate(before, last, int64(t.lap()-fold.Steps), int64(fold.Steps-steps))
		if i > 1 && agree(earlier.Finish, whole.Finish, settled) {
			break
		}
	}
	return whole, last, err
}

const errTies = asymmetry("ties between ranks, which go by their numbers, change its time")

// tiesMatter finds out whether the place where the ring closes is special, since ties go by rank.
// What starts there goes round a short ring more often, so a ring of twice the length shows it.
func (t *trials) tiesMatter(first Result) (bool, error) {
	twice, err := t.try(t.doubled(), byRank)
	matter := !slices.Equal(twice.Finish, slices.Repeat(first.Finish, 2))
	if err == nil && matter && !t.mayBound {
		err = errTies
	}
	return matter, err
}

// boundTies holds a trial to longer rings with and without such a place. The whole team
// lies among the three, and the factor that it returns takes the trial's time to their middle.
func (t *trials) boundTies(fold coll.Fold, last Result) (factor model.PerByte, err error) {
	fold.Ranks *= 2
	least, most := last.Time, last.Time
	for _, order := range []ties{byRank, seamless} {
		other, err := t.try(fold, order)
		least, most = min(least, other.Time), max(most, other.Time)
		if err != nil || float64(most-least) > 2*bounded*float64(least) {
			return 0, cmp.Or[error](err, errTies)
		}
	}
	return model.PerByte(least+most) / model.PerByte(2*last.Time), nil
}

// checkLengths holds a padded trial to one with the call's own blocks, and returns the scratch of that.
// The longest blocks set the pace. So the whole team is no slower than the padded fold, and no
// faster than the other, each of whose ranks meets short blocks too.
func (t *trials) checkLengths(fold coll.Fold, padded Result) (scratch [2]int64, err error) {
	own, err := t.try(coll.Fold{Ranks: 2 * fold.Ranks, Steps: fold.Steps}, byRank)
	if err == nil && !agree(own.Finish, slices.Repeat(padded.Finish, 2), bounded) {
		err = asymmetry("its blocks differ in length, and that changes its time")
	}
	return own.Scratch, err
}

// checkCalm holds a trial to one whose ranks start a moment apart. Where that changes the time, so
// may a tie or a shorter block in a way that only the whole team shows.
func (t *trials) checkCalm(fold coll.Fold, last Result) error {
	fold.Ranks *= 2
	other, err := t.try(fold, nudged)
	if err == nil && !agree([]model.Time{other.Time}, []model.Time{last.Time}, bounded) {
		err = asymmetry("its time depends on the order of events that all but coincide")
	}
	return err
}

func agree(a, b []model.Time, share float64) bool {
	return slices.EqualFunc(a, b, func(a, b model.Time) bool { return math.Abs(float64(a-b)) <= share*float64(b) })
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

// compareSources breaks a tie between two ranks that the current one hears from.
func (e *engine) compareSources(a, b int32) int {
	if n := int32(len(e.ranks)); e.options.ties == seamless {
		a = (a - e.me + n + n/2) % n
		b = (b - e.me + n + n/2) % n
	}
	return int(a - b)
}
