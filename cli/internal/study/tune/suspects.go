package tune

import (
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
)

// suspects returns the sizes between two at which the first of two programs may lose
// to the second, though it does at neither end. Between the sizes at which one changes
// its shape, both times grow evenly, so their ratio is at its worst next to those.
func (s *search) suspects(t *team, lo, hi int, pair func(point) [2]*coll.Program) []int {
	below, above := pair(point{t, lo}), pair(point{t, hi})
	steady := s.variant(below[0]) == s.variant(above[0]) && s.variant(below[1]) == s.variant(above[1])
	if steady && s.variant(below[0]) == s.variant(below[1]) {
		return nil
	}
	near := 0.0
	if t.base.Ranks > 16 {
		near = t.near / 2
		// A lead that no single jump of either time could eat up needs no closer look.
		growth := float64(hi) / float64(lo)
		most := max(s.time(below[0])*growth, s.time(above[0]))
		if steady && most*max(s.need(point{t, lo}), s.need(point{t, hi})) <= min(s.time(below[1]), s.time(above[1])/growth) {
			return nil
		}
	}
	type state struct {
		variant string
		shape   uint64
	}
	sizes := changes(t.axis, t.roundUp(lo), t.roundUp(hi), near, func(size int) (states [2]state) {
		for i, p := range pair(point{t, size}) {
			states[i] = state{s.variant(p), s.shape(p)}
		}
		return states
	})
	// Times also jump a little where messages come to meet in another order, which no shape tells.
	lead := 1 / max(s.ratio(below[0], below[1], never), s.ratio(above[0], above[1], never))
	if lead < 1.15 {
		sizes = append(sizes, t.grid(lo, min(hi, 16<<20))...)
	}
	if lead < 1.4 && !s.kind.HasBlocks() {
		sizes = append(sizes, t.remainders(lo, hi)...)
	}
	if hi-lo > lo/4 {
		sizes = append(sizes, t.between(lo, hi))
	}
	return sizes
}

// remainders returns counts near two sizes that a vector is cut unevenly at. One longer block is often the worst.
func (t *team) remainders(lo, hi int) []int {
	round := t.unit * t.base.Ranks
	sizes := []int{(lo+round-1)/round*round + t.unit, (hi-2*t.unit)/round*round + t.unit}
	if t.base.Ranks <= 16 {
		sizes = append(sizes, lo+t.unit, lo+2*t.unit, hi-2*t.unit, hi-t.unit)
	}
	return sizes
}

// grid returns evenly spread odd counts between two sizes, fewer on larger teams. They are the
// same whatever the ends, so that each is simulated once.
func (t *team) grid(lo, hi int) (sizes []int) {
	each := float64(max(2, min(12, 256/t.base.Ranks))) // in a doubling
	for i := math.Ceil(math.Log2(float64(lo)) * each); math.Exp2(i/each) < float64(hi); i++ {
		sizes = append(sizes, (int(math.Exp2(i/each))/t.unit|1)*t.unit)
	}
	return slices.Compact(sizes)
}
