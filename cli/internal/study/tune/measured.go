package tune

import (
	"math"
	"slices"

	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
)

// This file lets times from the real library overrule the model.

// repeats are the picoseconds of one variant at one size, in ascending order.
type repeats []float64

func (r repeats) median() float64 { return (r[len(r)/2] + r[(len(r)-1)/2]) / 2 }

// A reading is all that was measured of one team at one size.
type reading struct {
	size int
	// own has the times of the library's default, and base the variant that the model takes it to run.
	own    repeats
	base   string
	others map[string]repeats
}

// A timing is a variant's median time beside the default's. cost is the first over the default's fastest
// repeat, so that a gain has to stand out from the noise, and cannot rest on a disturbed run.
type timing struct{ time, own, cost float64 }

func (r *reading) timing(variant string) (timing, bool) {
	if variant == r.base {
		return timing{r.own.median(), r.own.median(), 1}, true
	}
	times := r.others[variant]
	if times == nil {
		return timing{}, false
	}
	return timing{times.median(), r.own.median(), times.median() / r.own[0]}, true
}

// widestGap is the greatest factor between two measured sizes that speak for all between them.
const widestGap = 8

// neighbours returns the readings next to a size, and whether they decide it.
func (t *team) neighbours(size int) (near []*reading, decide bool) {
	i, exact := slices.BinarySearchFunc(t.readings, size, func(r *reading, size int) int { return r.size - size })
	if exact {
		return t.readings[i : i+1], true
	}
	near = t.readings[max(0, i-1):min(i+1, len(t.readings))]
	return near, len(near) == 2 && near[1].size <= widestGap*near[0].size
}

// measured returns the timing of a program where measurements decide, or false if that program has none.
// Between two sizes it is interpolated, but not across a change of the library's own choice.
func (s *search) measured(p *coll.Program, at point) (timing, bool) {
	near, decide := at.neighbours(at.roundUp(at.size))
	if !decide || p == nil {
		return timing{}, false
	}
	base := s.variant(s.baseline(at))
	if len(near) == 2 && near[0].base != near[1].base {
		near = slices.DeleteFunc(slices.Clone(near), func(r *reading) bool { return r.base != base })
	}
	if len(near) == 0 || near[0].base != base {
		return timing{}, false
	}
	lo, hasLo := near[0].timing(s.variant(p))
	if len(near) == 1 {
		return lo, hasLo
	}
	hi, hasHi := near[1].timing(s.variant(p))
	part := math.Log(float64(at.size)/float64(near[0].size)) / math.Log(float64(near[1].size)/float64(near[0].size))
	between := func(a, b float64) float64 { return a * math.Pow(b/a, part) }
	m := timing{between(lo.time, hi.time), between(lo.own, hi.own), between(lo.cost, hi.cost)}
	if lo.cost > 1 { // protocols change just below round sizes, so a loss may last until the next of those
		m.cost = max(m.cost, lo.cost)
	}
	return m, hasLo && hasHi
}

// cost returns the time of a program over the library's own, or never if that is above limit. Where
// measurements decide, it is never unless they show a gain. Elsewhere it is the model's, unless the
// nearest measurement has refuted the model on this program.
func (s *search) cost(p *coll.Program, at point, limit float64) float64 {
	base := s.baseline(at)
	if !s.heeds || p == nil || s.variant(p) == s.variant(base) {
		return s.ratio(p, base, limit)
	}
	enough := 1 / (1 + s.MinGain)
	near, decide := at.neighbours(at.size)
	if decide {
		if m, ok := s.measured(p, at); ok && m.cost <= min(limit*(1+1e-12), enough) {
			return m.cost
		}
		return never
	}
	for _, r := range near {
		if m, ok := r.timing(s.variant(p)); ok && m.cost > enough && r.base != s.variant(p) {
			there, part := point{at.team, r.size}, &p.Parts()[0]
			if s.ratio(s.bind(part.Algorithm, there.call(), part.Settings), s.baseline(there), enough) != never {
				return never
			}
		}
	}
	return s.ratio(p, base, limit)
}

// margin returns the factor that a gain has to pass for the model's error. It is 1 where measurements decide, or will.
func (s *search) margin(at point) float64 {
	if _, decide := at.neighbours(at.size); s.trusts || s.heeds && decide {
		return 1
	}
	return max(1, compare.DoubtOf(s.Model, at.call()).Margin)
}

// need returns the least gain at a point that is worth a setting, as a factor.
func (s *search) need(at point) float64 { return max(1+s.MinGain, s.margin(at)) }

func (s *search) hasReadings() bool {
	return slices.ContainsFunc(s.teams, func(t *team) bool { return t.readings != nil })
}

// heed decides the rules again by the measurements, and takes back each variable that they do not bear out.
func (s *search) heed() {
	s.trusts, s.heeds = false, true
	for {
		lost, safe := s.rule()
		if safe || s.err() != nil || !s.retract(lost) {
			break
		}
	}
	for i := range s.offers {
		o := &s.offers[i]
		runs := func(t *team) bool {
			return slices.ContainsFunc(s.ranges(t), func(x Range) bool { return x.Tuned && x.Algorithm == o.name })
		}
		for _, k := range o.knobs {
			if k.values(s) != nil && !slices.ContainsFunc(s.teams, runs) { // else another collective owns it
				s.decided[k] = nil
			}
		}
	}
	s.dropIdleVariables()
}

// retract takes back a variable that changes the library's own choice at a point, and reports whether there was one.
func (s *search) retract(at point) bool {
	o := s.Library.own(s, at.call())
	for _, k := range o.knobs {
		value := s.decided[k]
		if value == nil {
			continue
		}
		before := s.variant(s.unruled(at.call()))
		s.decided[k] = nil
		if s.variant(s.unruled(at.call())) != before {
			return true
		}
		s.decided[k] = value
	}
	table := s.radixSteps[o.radix]
	if table.at(at.size) == 0 { // a fragment looks up its own size
		delete(s.radixSteps, o.radix)
		return table != nil
	}
	from, to := 0, 4*at.far
	for _, r := range at.readings {
		if r.size < at.size {
			from = r.size + 1
		} else if r.size > at.size {
			to = min(to, r.size-1)
		}
	}
	s.radixSteps[o.radix] = table.without(from, to)
	return true
}

// noteDoubt says what decided the rules, if not the least gain alone.
func (all *session) noteDoubt(r *Result) {
	var margins []float64
	for _, t := range r.Tables {
		for _, p := range t.Points {
			if p.Margin > 1+all.MinGain {
				margins = append(margins, p.Margin)
			}
		}
	}
	where := "a rule"
	if slices.ContainsFunc(all.searches, (*search).hasReadings) {
		where = "elsewhere the model decides, and a rule"
		r.note("at and between the measured sizes, times and gains are the measured ones, and a rule's " +
			"median has to gain on the fastest repeat of the default")
	}
	if margins != nil {
		r.note("%s has to gain %s, since a smaller gain is within the fitted machine's margin of error",
			where, Factors(margins))
	}
	if margins != nil && all.Own == nil && all.Measured == nil {
		r.note("to settle the close calls, time the finalists with collsim probe %v", OptionMachine)
	}
}
