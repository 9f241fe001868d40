package tune

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/collsim/collsim/coll"
)

// survey races all trials on the samples, or on a shard's share of them.
// turn rotates the shares, so that the largest call is not always one shard's.
func (s *search) survey(turn int, progress func(float64)) {
	var mine []point
	for i, at := range slices.Backward(s.points()) { // the largest first
		if s.job.Mine(turn + i) {
			mine = append(mine, at)
		}
	}
	var done atomic.Int64
	s.each(len(mine), func(i int) {
		s.fastest(mine[i])
		progress(float64(done.Add(1)) / float64(len(mine)))
	})
}

// fastest returns the least time at a point, over the library's own choice and all trials of all offers.
func (s *search) fastest(at point) float64 {
	least := s.time(s.baseline(at))
	for i := range s.offers {
		least = min(least, s.fastestOf(&s.offers[i], at, least))
	}
	return least
}

// fastestOf returns the least time of an offer over its trials, or never if that is above limit.
func (s *search) fastestOf(o *offer, at point, limit float64) float64 {
	least := never
	for _, trial := range s.trials(o) {
		least = min(least, s.within(s.offered(o, at, trial), min(least, limit)))
	}
	return least
}

// decide settles the variables, and under them the rules. It keeps a variable only if
// the rules then leave no size slower than without any tuning.
func (s *search) decide(progress func(float64)) {
	for i := range s.offers {
		s.decideRadix(&s.offers[i])
	}
	progress(0.3)
	for _, o := range s.offers {
		for _, k := range o.knobs {
			if _, ok := s.decided[k]; !ok {
				s.turn(k)
			}
		}
	}
	progress(0.7)
	s.rule()
	s.dropIdleVariables()
}

// addHierarchies decides the rules again, now that the steps of a hierarchy are known.
func (s *search) addHierarchies() {
	s.hierarchies = true
	if !slices.ContainsFunc(s.offers, func(o offer) bool { return o.hierarchical }) {
		return
	}
	if _, safe := s.rule(); !safe { // they have moved a border away from where a variable needs it
		s.hierarchies = false
		s.rule()
	}
}

// rule gives each team its rules, under the variables as they are. If those leave
// a point slower than without tuning, it returns that.
func (s *search) rule() (lost point, safe bool) {
	losses := make([]int, len(s.teams))
	s.each(len(s.teams), func(i int) { losses[i] = s.ruleTeam(s.teams[i]) })
	if i := slices.IndexFunc(losses, func(size int) bool { return size != 0 }); i >= 0 {
		return point{s.teams[i], losses[i]}, false
	}
	return point{}, true
}

func (s *search) ruleTeam(t *team) (lost int) {
	c := &contest{
		axis: t.axis, timer: s.timer, options: 1 + len(s.offers), minGain: s.MinGain,
		cost: func(option, size int, limit float64) float64 {
			at := point{t, size}
			cost := s.ratio(s.option(option, at), s.baseline(at), limit)
			if cost != never && option > 0 && !s.offers[option-1].isSound() {
				return never
			}
			return cost
		},
		suspects: func(option, lo, hi int) []int {
			return s.suspects(t, lo, hi, func(at point) [2]*coll.Program {
				return [2]*coll.Program{s.option(option, at), s.baseline(at)}
			})
		},
	}
	if s.oneRule(t) != "" {
		t.choice = c.whole()
		return s.lossOutside(c, t)
	}
	// Where the library changes its own choice, so does every gain.
	first, last := t.samples[0], slices.Max(t.samples)
	if s.sizes[0] <= 8 {
		first = t.unit
	}
	c.samples = append(slices.Clone(t.samples), first)
	for _, size := range s.borders(t, func(at point) string { return s.variant(s.baseline(at)) }) {
		if size > first && size <= last {
			c.samples = append(c.samples, size-t.unit, size)
		}
	}
	c.samples = ascending(c.samples)
	t.choice = c.cover()
	if c.lost != 0 {
		return c.lost
	}
	return s.lossOutside(c, t)
}

// lossOutside returns a size without a rule, outside the samples, at which a variable does harm, or 0.
func (s *search) lossOutside(c *contest, t *team) int {
	if !s.hasVariables() {
		return 0
	}
	sizes := t.everywhere()
	for _, size := range s.borders(t, func(at point) string { return s.variant(s.option(0, at)) }) {
		sizes = append(sizes, size-t.unit, size)
	}
	sizes = ascending(append(sizes, max(t.unit, t.samples[0]-t.unit), slices.Max(t.samples)+t.unit))
	outside := func(size int) bool {
		return t.choice.at(size) == 0 && (size < t.samples[0] || size > slices.Max(t.samples) || len(t.choice) == 1)
	}
	for i, size := range sizes {
		if outside(size) && (!c.holds(0, size) || i > 0 && outside(sizes[i-1]) && !c.stands(0, sizes[i-1], size)) {
			return size
		}
	}
	return 0
}

func (s *search) oneRule(t *team) string {
	if s.Library.oneRule == nil || s.Own != nil {
		return ""
	}
	return s.Library.oneRule(&t.base)
}

// ratio returns the time of a program over that of another, or never if that is above limit.
func (s *search) ratio(p, other *coll.Program, limit float64) float64 {
	if p == nil || s.variant(p) == s.variant(other) && limit < 1 {
		return never
	} else if s.variant(p) == s.variant(other) {
		return 1
	}
	const rounding = 1 + 1e-12
	base := s.time(other)
	if base == never {
		return never
	}
	return s.within(p, base*limit*rounding) / base
}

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
		if steady && most*(1+s.MinGain) <= min(s.time(below[1]), s.time(above[1])/growth) {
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
	const thin = 1.15
	if s.ratio(below[0], below[1], 1/thin) == never || s.ratio(above[0], above[1], 1/thin) == never {
		sizes = append(sizes, t.grid(lo, min(hi, 16<<20))...)
	}
	if hi-lo > lo/4 {
		sizes = append(sizes, t.between(lo, hi))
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

// borders finds, to the element, every size from which a description changes. It simulates nothing.
func (s *search) borders(t *team, describe func(point) string) (all []int) {
	if !s.kind.HasData() {
		return nil
	}
	probes := []int{t.far}
	for size := t.unit; size < t.far; size *= 2 {
		probes = append(probes, size)
	}
	for _, step := range t.choice {
		probes = append(probes, step.from)
	}
	for _, o := range s.offers {
		for _, step := range s.radixSteps[o.radix] {
			probes = append(probes, step.from)
			for _, k := range o.knobs {
				probes = append(probes, step.from*s.decided[k]["nfrags"])
			}
		}
	}
	for i, size := range probes {
		probes[i] = t.roundUp(size)
	}
	probes = ascending(probes)
	at := func(size int) string { return describe(point{t, size}) }
	for i := 1; i < len(probes); i++ {
		sides := changes(t.axis, probes[i-1], probes[i], 0, at)
		for j := 1; j < len(sides); j++ {
			if at(sides[j]) != at(sides[j-1]) {
				all = append(all, sides[j])
			}
		}
	}
	return all
}
