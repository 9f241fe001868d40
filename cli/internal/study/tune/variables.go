package tune

import (
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
)

// This file decides the variables, which all teams share.

// contending is how much slower than the best an algorithm still counts as a rival.
const contending = 1.25

// attempts is how many values of a variable are tried before it is left alone.
const attempts = 4

const largestRadix = 32

// radices returns those worth trying, up to most unless that is 0.
func (s *search) radices(most int) []int {
	all := []int{2, 3, 4, 5, 6, 8, 16, largestRadix}
	for _, t := range s.teams {
		if _, onNode := levels(&t.base); onNode != nil { // groups that are exactly the nodes
			all = append(all, slices.Max(onNode))
		}
	}
	if most == 0 {
		most = largestRadix
	}
	for i := range all {
		all[i] = max(2, min(all[i], most, slices.Max(s.Ranks)))
	}
	return ascending(all)
}

// trials returns the parameters to try for an offer that depend on no decision.
func (s *search) trials(o *offer) []coll.Settings {
	all := []coll.Settings{nil}
	if o.radix != "" {
		for _, radix := range s.radices(o.maxRadix) {
			all = append(all, coll.Settings{"radix": radix})
		}
	}
	for _, k := range o.knobs {
		if k.threshold == "" {
			all = append(all, k.values(s)...)
		}
	}
	return all
}

// jointSizes returns the samples for what all teams share.
func (s *search) jointSizes() (sizes []int) {
	first, last := s.teams[0], s.teams[len(s.teams)-1]
	if slices.Equal(first.samples, last.samples) {
		return first.samples
	}
	for size := first.samples[0]; size/2 < slices.Max(last.samples); size *= 2 {
		sizes = append(sizes, size)
	}
	return sizes
}

// decideRadix decides a variable that takes a radix by size.
func (s *search) decideRadix(o *offer) {
	if o.radix == "" {
		return
	}
	table := s.radixBySize(o)
	for i := 0; i < attempts && len(table) > 0; i++ {
		s.radixSteps[o.radix] = table
		lost, safe := s.rule()
		if safe {
			return
		}
		table = table.without(lost.size*2/3, lost.size*3/2)
	}
	delete(s.radixSteps, o.radix)
}

// radixBySize goes by the mean gain of the teams, and on none may it lose to an untuned library.
func (s *search) radixBySize(o *offer) steps {
	rivals := slices.DeleteFunc(s.points(), func(at point) bool { // where the offer can win
		return s.fastestOf(o, at, s.fastest(at)*contending) == never
	})
	joint := axis{unit: s.teams[0].unit, near: 1.0 / 8}
	for _, size := range s.jointSizes() {
		if slices.ContainsFunc(rivals, func(at point) bool { return at.size >= size/2 && at.size <= 2*size }) {
			joint.samples = append(joint.samples, size)
		}
	}
	if joint.samples == nil {
		return nil
	}
	if s.sizes[0] <= 8 && joint.samples[0] == s.teams[0].samples[0] {
		joint.samples = ascending(append(joint.samples, joint.unit))
	}
	radices := append([]int{0}, s.radices(o.maxRadix)...)
	c := &contest{axis: joint, timer: s.timer, options: len(radices), minGain: s.MinGain}
	c.need = func(size int) (most float64) {
		for _, t := range s.teams {
			most = max(most, s.need(point{t, size}))
		}
		return most
	}
	c.suspects = func(_, _, _ int) []int { return nil } // the rules are checked under the finished table
	c.cost = func(option, size int, limit float64) float64 {
		if option == 0 {
			return 1
		}
		cost := s.mean(func(t *team) float64 {
			at, most := point{t, size}, never
			if len(s.teams) == 1 {
				most = limit
			} else if s.Library.own(s, at.call()).name == o.name {
				most = 1
			}
			return s.ratio(s.offered(o, at, coll.Settings{"radix": radices[option]}), s.offered(o, at, nil), most)
		})
		if cost > limit*(1+1e-9) {
			return never
		}
		return cost
	}
	table := c.cover()
	for i := range table {
		table[i].value = radices[table[i].value]
	}
	return table
}

// without returns the steps with the default from one size up to another.
func (s steps) without(from, to int) steps {
	return slices.Concat(s[:s.index(from-1)+1], steps{{from, 0}, {to + 1, s.at(to + 1)}}, s[s.index(to+1)+1:]).compact()
}

// mean returns the geometric mean over the teams.
func (s *search) mean(of func(*team) float64) float64 {
	product := 1.0
	for i := 0; i < len(s.teams) && product != never; i++ {
		product *= math.Pow(of(s.teams[i]), 1/float64(len(s.teams)))
	}
	return product
}

// bestWith returns the least time of the library's own choice and all offers, with a knob at a value.
func (s *search) bestWith(k *knob, value coll.Settings, at point) float64 {
	trial := func(o *offer) coll.Settings {
		if slices.Contains(o.knobs, k) {
			return value
		}
		return nil
	}
	own := s.Library.own(s, at.call())
	best := s.time(s.under(own, at.call(), trial(own)))
	for i := range s.offers {
		best = min(best, s.within(s.offered(&s.offers[i], at, trial(&s.offers[i])), best))
	}
	return best
}

// turn gives a knob the safe value with the best mean gain, or leaves it alone. A value must matter somewhere.
func (s *search) turn(k *knob) {
	s.decided[k] = nil
	values, points := k.values(s), s.points()
	if len(values) == 0 {
		return
	}
	gains := make([][]float64, len(points))
	s.each(len(points), func(i int) {
		before := s.bestWith(k, nil, points[i])
		for _, value := range values {
			gains[i] = append(gains[i], before/s.bestWith(k, value, points[i]))
		}
	})
	if s.err() != nil {
		return
	}
	merits := make([]float64, len(values))
	for j := range values {
		matters := false
		for i, gain := range gains {
			matters = matters || gain[j] >= s.need(points[i])
		}
		if matters {
			for _, gain := range gains {
				merits[j] += math.Log(gain[j])
			}
		}
	}
	for i := 0; i < attempts && slices.Max(merits) > 0; i++ {
		j := slices.Index(merits, slices.Max(merits))
		merits[j] = 0
		for _, value := range []coll.Settings{s.refine(k, values[j]), values[j]} {
			s.decided[k] = value
			if _, safe := s.rule(); safe {
				return
			}
		}
		s.decided[k] = nil
	}
}

// refine moves a threshold from a sample to the crossover before the next one.
func (s *search) refine(k *knob, value coll.Settings) coll.Settings {
	lo, elem := value[k.threshold], s.Call.DType.Size()
	next := slices.IndexFunc(s.sizes, func(size int) bool { return size > lo })
	if k.threshold == "" || lo == 0 || next < 0 {
		return value
	}
	with := func(threshold int) coll.Settings { return merged(value, coll.Settings{k.threshold: threshold}) }
	for hi := s.sizes[next]; hi-lo > max(elem, lo/32); {
		middle := axis{unit: elem}.between(lo, hi)
		isPast := s.mean(func(t *team) float64 {
			at := point{t, middle / elem * t.element}
			return s.bestWith(k, with(0), at) / s.bestWith(k, with(coll.Inf), at)
		}) < 1
		if isPast {
			hi = middle
		} else {
			lo = middle
		}
	}
	return with(lo)
}

// hasVariables reports whether any variable that this collective reads is set.
func (s *search) hasVariables() bool {
	return slices.ContainsFunc(s.offers, func(o offer) bool {
		return s.radixSteps[o.radix] != nil || slices.ContainsFunc(o.knobs, func(k *knob) bool { return s.decided[k] != nil })
	})
}

// dropIdleVariables resets a radix for the sizes at which its algorithm never runs.
func (s *search) dropIdleVariables() {
	for i := range s.offers {
		o := &s.offers[i]
		table := s.radixSteps[o.radix]
		if len(table) == 0 || slices.ContainsFunc(o.knobs, func(k *knob) bool { return s.decided[k] != nil }) {
			continue
		}
		var busy [][2]int
		for _, t := range s.teams {
			ranges := s.ranges(t)
			for j, r := range ranges {
				if r.Algorithm == o.name && j+1 < len(ranges) {
					busy = append(busy, [2]int{r.From, ranges[j+1].From})
				} else if r.Algorithm == o.name {
					busy = append(busy, [2]int{r.From, coll.Inf})
				}
			}
		}
		for j := range table[:len(table)-1] {
			if !slices.ContainsFunc(busy, func(b [2]int) bool { return b[0] < table[j+1].from && b[1] > table[j].from }) {
				table[j].value = 0
			}
		}
		s.radixSteps[o.radix] = table.compact()
	}
}
