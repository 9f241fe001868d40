package tune

import (
	"math"
	"slices"
	"sort"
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

// An axis is the sizes on which something is decided.
type axis struct {
	samples []int
	// unit divides every size that a call can have, and far is the largest that is ever tried.
	unit, far int
}

// below and above return the sizes that stand for those outside the samples.
// Above 64 MiB only bandwidth counts, and one size tells as much as many.
func (a axis) below() (sizes []int) {
	for size := a.unit; size < a.samples[0]; size *= 2 {
		sizes = append(sizes, size)
	}
	return sizes
}

func (a axis) above() (sizes []int) {
	for size := 2 * slices.Max(a.samples); size <= 64<<20; size *= 2 {
		sizes = append(sizes, size)
	}
	return append(sizes, a.far)
}

// A contest decides among options by size. Option 0 leaves it to the library.
type contest struct {
	axis
	*timer
	options int
	minGain float64
	// cost is a time over the library's own, or never. If the library's own is not
	// known, option 0 costs never and the others are plain times.
	cost func(option, size int) float64
}

// cover returns the option for every size.
func (c contest) cover() steps {
	for round := 0; ; round++ {
		result := c.connect(c.winners())
		losses := c.losses(result)
		if len(losses) == 0 || round == 2 {
			return result
		}
		c.samples = ascending(slices.Concat(c.samples, losses))
	}
}

// score is the cost, with a head start for leaving things alone.
func (c contest) score(option, size int) float64 {
	cost := c.cost(option, size)
	if option == 0 && cost <= 1 {
		return cost / (1 + c.minGain)
	}
	return cost
}

func (c contest) best(size int) (option int) {
	scores := make([]float64, c.options)
	c.each(c.options, func(i int) { scores[i] = c.score(i, size) })
	return slices.Index(scores, slices.Min(scores))
}

// winners returns an option for each sample. It changes only for a gain that
// matters, and then from the sample on at which the new one is ahead.
func (c contest) winners() []int {
	winners := make([]int, len(c.samples))
	c.each(len(winners), func(i int) { winners[i] = c.best(c.samples[i]) })
	for i := 1; i < len(winners); i++ {
		size, before := c.samples[i], winners[i-1]
		cost := c.cost(before, size)
		if before != 0 && cost <= c.cost(winners[i], size)*(1+c.minGain) && (cost < 1 || c.cost(0, size) == never) {
			winners[i] = before
		}
	}
	for i := len(winners) - 2; i >= 0; i-- {
		if size := c.samples[i]; c.score(winners[i+1], size) <= c.score(winners[i], size) {
			winners[i] = winners[i+1]
		}
	}
	return winners
}

// connect finds the crossovers between samples, and decides what lies beyond them.
func (c contest) connect(winners []int) steps {
	n := len(winners)
	result := make(steps, n+2)
	c.each(n+2, func(i int) {
		switch {
		case i == 0:
			result[i] = step{0, c.beyond(winners[0], c.below())}
		case i == n+1:
			result[i] = step{c.samples[n-1] + c.unit, c.beyond(winners[n-1], c.above())}
		case i == 1 || winners[i-2] == winners[i-1]:
			result[i] = step{c.samples[i-1], winners[i-1]}
		default:
			result[i] = step{bisect(c.samples[i-2], c.samples[i-1], c.unit, func(size int) bool {
				var scores [2]float64
				c.each(2, func(j int) { scores[j] = c.score(winners[i-2+j], size) })
				return scores[1] < scores[0] || scores[1] == scores[0] && winners[i-1] == 0
			}), winners[i-1]}
		}
	})
	return slices.CompactFunc(result, func(a, b step) bool { return a.value == b.value })
}

// beyond returns the option if it holds up at sizes outside the samples, and else 0.
func (c contest) beyond(option int, sizes []int) int {
	for i := len(sizes) - 1; i >= 0 && option != 0; i-- {
		size := sizes[i]
		cost, limit := c.cost(option, size), c.cost(0, size)*(1+c.minGain)
		if cost != never && limit == never {
			limit = c.cost(c.best(size), size) * contending
		}
		if cost == never || cost > limit {
			return 0
		}
	}
	return option
}

// contending is how much slower than the best an algorithm still counts as a rival.
const contending = 1.25

// losses returns sizes between the samples at which the result loses to the
// library's own choice. They are odd counts, which samples seldom are.
func (c contest) losses(result steps) []int {
	sizes := make([]int, len(c.samples)-1)
	c.each(len(sizes), func(i int) {
		size := ((c.samples[i]+c.samples[i+1])/2/c.unit | 1) * c.unit
		if option := result.at(size); option != 0 && size < c.samples[i+1] && c.cost(0, c.samples[i]) != never &&
			c.cost(option, size) > c.cost(0, size)*(1+c.minGain) {
			sizes[i] = size
		}
	})
	return slices.DeleteFunc(sizes, func(size int) bool { return size == 0 })
}

// bisect returns a size above lo at which past holds, within 1/32 of one at which
// it does not. It takes for granted that it holds at hi and not at lo.
func bisect(lo, hi, unit int, past func(size int) bool) int {
	start := lo
	for hi-lo >= 2*unit && hi-lo > lo/32 {
		middle := lo + (hi-lo)/2/unit*unit
		if hi > 4*lo {
			middle = max(lo+unit, int(math.Sqrt(float64(lo)*float64(hi)))/unit*unit)
		}
		if past(middle) {
			hi = middle
		} else {
			lo = middle
		}
	}
	// Protocols change just above round sizes, and samples are round.
	if lo == start && lo+unit < hi && past(lo+unit) {
		return lo + unit
	}
	return hi
}
