package real

import (
	"slices"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real/internal/plan"
)

// A loop repeats a plan at least least times, and then until its budget is spent, but at most most times.
type loop struct {
	least, most int
	budget      time.Duration
	// fresh is written before each start.
	fresh []byte
}

func newLoop(given, least, most int, budget time.Duration) loop {
	if given != 0 {
		return loop{least: max(given, 0), most: max(given, 0)}
	}
	return loop{least: least, most: most, budget: budget}
}

// repeat appends the time of each start to times, unless that is nil. It does not allocate if they have room.
func (r *rank) repeat(p *plan.Plan, l loop, times []int64) ([]int64, error) {
	var mine ballot
	deadline := r.Clock.Now() + int64(l.budget)
	for n, end := 0, int64(0); ; n++ {
		if n >= l.most || n >= l.least && end >= deadline {
			mine.stop = 1
		}
		rewrite(l.fresh, l.fresh)
		all, start, err := r.lineUp(mine)
		if n > 0 && times != nil {
			times = append(times, all.took)
		}
		if all.stop != 0 || err != nil {
			return times, err
		}
		if end, err = r.start(p, nil); err != nil {
			return nil, err
		}
		mine.took = end - start
	}
}

// rewrite copies a byte of each cache line, which takes the line out of other
// cores' caches. With the same memory twice it changes nothing, which the compiler must not know.
//
//go:noinline
func rewrite(dst, src []byte) {
	for i := 0; i < len(dst); i += 64 {
		dst[i] = src[i]
	}
}

// measure times a plan. Only rank 0 keeps the times.
func (r *rank) measure(p *plan.Plan, memory *plan.Memory, o *Options, result *Result) (err error) {
	warmup, timed := newLoop(o.Warmup, 1, 200, o.Budget/5), newLoop(o.Repeats, 5, 1000, o.Budget)
	if o.Fresh {
		timed.fresh = memory.Arenas[coll.Host].Host[:memory.Need[coll.Host]]
		warmup.fresh = timed.fresh
	}
	var times []int64
	if r.id == 0 {
		times = make([]int64, 0, timed.most)
	}
	if _, err = r.repeat(p, warmup, nil); err != nil {
		return err
	}
	if times, err = r.repeat(p, timed, times); err != nil || times == nil {
		return err
	}
	slices.Sort(times)
	n := len(times)
	result.Repeats = n
	result.Min = time.Duration(times[0])
	result.Max = time.Duration(times[n-1])
	result.Median = time.Duration(times[(n-1)/2]+times[n/2]) / 2
	return nil
}

// trace starts a plan once more, and returns the times of its operations on rank 0's clock.
func (r *rank) trace(p *plan.Plan) ([]plan.Interval, error) {
	times := make([]plan.Interval, p.Len())
	for i := range times { // so that no page fault falls into the start
		times[i].End = -1
	}
	offset, err := r.clockOffset()
	if err == nil {
		_, _, err = r.lineUp(ballot{})
	}
	if err == nil {
		_, err = r.start(p, times)
	}
	if err == nil {
		_, err = r.vote(ballot{})
	}
	for i := range times {
		times[i].Start -= offset
		times[i].End -= offset
	}
	return times, err
}
