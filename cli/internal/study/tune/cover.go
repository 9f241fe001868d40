package tune

import (
	"math"
	"slices"
	"sort"
	"sync"
)

// steps gives a value to every size. They ascend, and the first is from 0.
type steps []step

type step struct{ from, value int }

func (s steps) index(size int) int {
	return sort.Search(len(s), func(i int) bool { return s[i].from > size }) - 1
}

// at returns the value for a size, or 0 if there are no steps.
func (s steps) at(size int) int {
	if len(s) == 0 {
		return 0
	}
	return s[s.index(size)].value
}

func (s steps) compact() steps {
	return slices.CompactFunc(s, func(a, b step) bool { return a.value == b.value })
}

// An axis is the sizes on which something is decided.
type axis struct {
	samples []int
	// unit divides every size that a call can have, and far is the largest that is ever tried.
	unit, far int
	// near is the fraction of a size within which a border is placed.
	near float64
}

// everywhere returns the samples, and sizes that stand for those outside them.
// Above 64 MiB only bandwidth counts, and one size tells as much as many.
func (a axis) everywhere() []int {
	sizes := append(slices.Clone(a.samples), a.far)
	for size := a.unit; size <= 64<<20; size *= 2 {
		if size < a.samples[0] || size > slices.Max(a.samples) {
			sizes = append(sizes, size)
		}
	}
	return ascending(sizes)
}

// between returns a size strictly between two. It is an odd count if it can be, which samples seldom are.
func (a axis) between(lo, hi int) int {
	middle := (lo + hi) / 2
	if hi > 4*lo {
		middle = int(math.Sqrt(float64(lo) * float64(hi)))
	}
	return max(lo+a.unit, min((middle/a.unit|1)*a.unit, hi-a.unit))
}

// A contest decides among options by size. Option 0 leaves it to the library.
//
// An option holds at a size if it gains enough there, and option 0 if it loses
// nothing. A contest gives an option only to sizes between two at which it holds,
// with no suspect between them at which it does not.
type contest struct {
	axis
	*timer
	options int
	minGain float64
	// need returns the least factor that an option has to gain at a size. It is no less than minGain says.
	need func(size int) float64
	// cost is a time over the library's own, or never if that is above limit.
	cost func(option, size int, limit float64) float64
	// suspects returns the sizes between two at which an option may be worse than at either.
	suspects func(option, lo, hi int) []int

	mutex sync.Mutex
	// lost is the least size at which no option holds, or 0. Only a variable can bring that about.
	lost int
}

// cover returns the option for every size. Outside the samples that is 0.
func (c *contest) cover() steps {
	marks := c.winners()
	parts := make([]steps, len(marks))
	c.each(len(marks)-1, func(i int) { parts[i+1] = c.fill(marks[i], marks[i+1]) })
	parts[0] = steps{{0, 0}, marks[0]}
	if marks[0].from <= c.unit {
		parts[0] = steps{{0, marks[0].value}}
	}
	end := step{slices.Max(c.samples) + c.unit, 0}
	return c.tidy(append(slices.Concat(parts...), end).compact())
}

// whole returns one option for all sizes.
func (c *contest) whole() steps {
	sizes := c.everywhere()
	best, least := 0, never
	for option := 1; option < c.options; option++ {
		if !c.stands(option, sizes...) {
			continue
		}
		sum := 0.0
		for _, size := range c.samples {
			sum += math.Log(c.cost(option, size, never))
		}
		if sum < least {
			best, least = option, sum
		}
	}
	return steps{{0, best}}
}

func (c *contest) holds(option, size int) bool {
	if option == 0 {
		return c.cost(0, size, 1) != never
	}
	return c.cost(option, size, 1/c.need(size)) != never
}

// stands reports whether an option holds at some ascending sizes, and between them.
func (c *contest) stands(option int, sizes ...int) bool {
	if slices.ContainsFunc(sizes, func(size int) bool { return !c.holds(option, size) }) {
		return false
	}
	for i := 1; i < len(sizes); i++ {
		if c.lapse(option, sizes[i-1], sizes[i]) != 0 {
			return false
		}
	}
	return true
}

// lapse returns a size between two at which an option does not hold, or 0.
func (c *contest) lapse(option, lo, hi int) int {
	if hi-lo <= c.unit || c.ctx.Err() != nil {
		return 0
	}
	for _, size := range c.suspects(option, lo, hi) {
		if size > lo && size < hi && !c.holds(option, size) {
			return size
		}
	}
	return 0
}

// best returns the best option at a size. If some are given, it takes another only where none of them holds.
func (c *contest) best(size int, among ...int) step {
	own := c.cost(0, size, 1)
	best, least := 0, min(min(1, own)/(1+c.minGain), 1/c.need(size))
	for option := 1; option < c.options; option++ {
		if among != nil && !slices.Contains(among, option) {
			continue
		}
		if cost := c.cost(option, size, least); cost != never && (best == 0 || cost < least) {
			best, least = option, cost
		}
	}
	switch {
	case best != 0 || own != never:
	case among != nil:
		return c.best(size)
	default:
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.lost == 0 || size < c.lost {
			c.lost = size
		}
	}
	return step{size, best}
}

// winners returns an option for each sample. It changes only for a gain that
// matters, and then from the sample on at which the new one is ahead.
func (c *contest) winners() steps {
	marks := make(steps, len(c.samples))
	c.each(len(marks), func(i int) {
		i = len(marks) - 1 - i // the largest first
		marks[i] = c.best(c.samples[i])
	})
	// adopt gives a mark its neighbour's rule, if that costs at most a factor more than its own.
	adopt := func(mark *step, option int, factor float64) {
		if option != 0 && mark.value != 0 && c.holds(option, mark.from) &&
			c.cost(option, mark.from, factor*c.cost(mark.value, mark.from, never)) != never {
			mark.value = option
		}
	}
	for i := 1; i < len(marks); i++ {
		adopt(&marks[i], marks[i-1].value, 1+c.minGain)
	}
	for i := len(marks) - 2; i >= 0; i-- {
		adopt(&marks[i], marks[i+1].value, 1)
	}
	return marks
}

// fill returns the steps after one size, up to another. Each has an option that holds there.
func (c *contest) fill(lo, hi step) steps {
	through := func(middle step) steps { return append(c.fill(lo, middle), c.fill(middle, hi)...) }
	switch {
	case hi.from-lo.from <= c.unit || c.lostBelow(hi.from) || c.ctx.Err() != nil:
		return steps{hi}
	case lo.value == hi.value:
		if size := c.lapse(lo.value, lo.from, hi.from); size != 0 {
			return through(c.best(size, 0))
		}
		return steps{hi}
	case float64(hi.from-lo.from) > c.near*float64(lo.from):
	case c.holds(lo.value, hi.from-c.unit):
		return through(step{hi.from - c.unit, lo.value})
	case c.holds(hi.value, lo.from+c.unit):
		return through(step{lo.from + c.unit, hi.value})
	}
	return through(c.best(c.between(lo.from, hi.from), lo.value, hi.value))
}

// lostBelow reports whether the contest is lost already, so that a range need not be looked at.
func (c *contest) lostBelow(size int) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.lost != 0 && c.lost <= size
}

// tidy drops the rules for slivers, which nobody wants to read, unless a sample in one gains much.
func (c *contest) tidy(all steps) steps {
	for i := 1; i+1 < len(all); i++ {
		from, last := all[i].from, all[i+1].from-c.unit
		matters := func(size int) bool {
			return size >= from && size <= last &&
				(len(c.samples) == 1 || c.cost(all[i].value, size, c.cost(0, size, never)/(1+2*c.minGain)) != never)
		}
		if all[i].value != 0 && last-from < from/8 && !slices.ContainsFunc(c.samples, matters) && c.stands(0, from, last) {
			all[i].value = 0
		}
	}
	return all.compact()
}

// changes returns the sizes on both sides of each change of something between two
// sizes. It takes for granted that nothing changes between sizes that have it alike,
// and stops where two are within the fraction near of each other.
func changes[T comparable](a axis, lo, hi int, near float64, of func(size int) T) (sizes []int) {
	var split func(lo, hi int, below, above T)
	split = func(lo, hi int, below, above T) {
		switch {
		case below == above:
		case hi-lo <= max(a.unit, int(near*float64(lo))):
			sizes = append(sizes, lo, hi)
		default:
			// Most changes lie next to a round size, such as a sample.
			middle := a.between(lo, hi)
			if hi-lo > lo/2 && hi&(hi-1) == 0 {
				middle = hi - a.unit
			}
			there := of(middle)
			split(lo, middle, below, there)
			split(middle, hi, there, above)
		}
	}
	split(lo, hi, of(lo), of(hi))
	return slices.Compact(sizes)
}
