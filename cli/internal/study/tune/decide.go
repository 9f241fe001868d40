package tune

import (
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
	s.trusts = s.WantsTrials || s.hasReadings() // so that the variables are those that the trials were made under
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
	if s.hasReadings() {
		s.heed()
	}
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
		need: func(size int) float64 { return s.need(point{t, size}) },
		cost: func(option, size int, limit float64) float64 {
			at := point{t, size}
			cost := s.cost(s.option(option, at), at, limit)
			if cost != never && option > 0 && !s.offers[option-1].isSound() {
				return never
			}
			return cost
		},
		suspects: func(option, lo, hi int) (sizes []int) {
			pair := func(at point) [2]*coll.Program { return [2]*coll.Program{s.option(option, at), s.baseline(at)} }
			for _, edge := range s.radixEdges(t) { // a radix may change and change back between two sizes
				if edge > lo && edge <= hi {
					sizes = append(append(sizes, edge-t.unit, edge), s.suspects(t, lo, edge-t.unit, pair)...)
					lo = edge
				}
			}
			return append(sizes, s.suspects(t, lo, hi, pair)...)
		},
	}
	var measured []int
	for i := 0; i < len(t.readings) && s.heeds; i++ {
		measured = append(measured, t.readings[i].size)
	}
	if s.oneRule(t) != "" {
		c.samples = ascending(slices.Concat(t.samples, measured))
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
	c.samples = ascending(append(c.samples, measured...))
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

// borders finds, to the element, every size from which a description changes. It simulates nothing.
func (s *search) borders(t *team, describe func(point) string) (all []int) {
	if !s.kind.HasData() {
		return nil
	}
	probes := append(s.radixEdges(t), t.far)
	for size := t.unit; size < t.far; size *= 2 {
		probes = append(probes, size)
	}
	for _, step := range t.choice {
		probes = append(probes, step.from)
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

// radixEdges returns the sizes at which a radix changes, for whole vectors and for fragments.
func (s *search) radixEdges(t *team) (sizes []int) {
	for _, o := range s.offers {
		for _, step := range s.radixSteps[o.radix] {
			sizes = append(sizes, t.roundUp(step.from))
			for _, k := range o.knobs {
				if fragments := s.decided[k]["nfrags"]; fragments > 0 && o.byFragment {
					sizes = append(sizes, t.roundUp((t.roundUp(step.from)-t.element)*fragments+t.element))
				}
			}
		}
	}
	return ascending(sizes)
}
