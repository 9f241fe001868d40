package tune

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/collsim/collsim/coll"
)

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
		} else if k.threshold == stageThreshold && s.Call.Memory != coll.Host {
			all = append(all, coll.Settings{stageThreshold: 0}, coll.Settings{stageThreshold: coll.Inf})
		}
	}
	return all
}

// survey simulates every trial on the samples, or a shard's share of them.
// turn rotates the shares, so that the largest call is not always one shard's.
func (s *search) survey(turn int, progress func(float64)) {
	var work []func()
	points := s.points()
	for i, at := range slices.Backward(points) { // the largest first
		for j := range s.offers {
			if s.job.Mine(turn + i + j) {
				for _, trial := range s.trials(&s.offers[j]) {
					work = append(work, func() { s.timeOf(&s.offers[j], at, trial) })
				}
			}
		}
	}
	var done atomic.Int64
	s.each(len(work), func(i int) {
		work[i]()
		progress(float64(done.Add(1)) / float64(len(work)))
	})
}

// decide settles the variables, and under them the rules.
func (s *search) decide(progress func(float64)) {
	tables := make([]steps, len(s.offers))
	s.each(len(s.offers), func(i int) { tables[i] = s.radixBySize(&s.offers[i]) })
	for i, o := range s.offers {
		s.radixSteps[o.radix] = tables[i]
	}
	progress(0.3)
	for _, o := range s.offers {
		for _, k := range o.knobs {
			if _, ok := s.decided[k]; !ok {
				s.decided[k] = s.turn(k)
			}
		}
	}
	progress(0.7)
	s.each(len(s.teams), func(i int) {
		t := s.teams[i]
		t.choice = contest{t.axis, s.timer, 1 + len(s.offers), s.MinGain, func(option, size int) float64 {
			at := point{t, size}
			if o := s.offerOf(option, at); o != builtIn && s.Library.isUCC() {
				return ratio(s.timeOf(o, at, nil), s.time(s.baseline(at)))
			} else if o != builtIn {
				return s.timeOf(o, at, nil)
			}
			return never
		}}.cover()
	})
}

func ratio(a, b float64) float64 {
	if a == never || b == never {
		return never
	}
	return a / b
}

// fastest returns the least time of an offer over its trials.
func (s *search) fastest(o *offer, at point) float64 {
	least := never
	for _, trial := range s.trials(o) {
		least = min(least, s.timeOf(o, at, trial))
	}
	return least
}

// radixBySize decides a variable that takes a radix by size. All teams share it,
// so it goes by their mean gain, and on none may it lose what matters to an untuned UCC.
func (s *search) radixBySize(o *offer) steps {
	if o.radix == "" {
		return nil
	}
	var rivals []point // where the offer can win
	for _, at := range s.points() {
		best := never
		for i := range s.offers {
			best = min(best, s.fastest(&s.offers[i], at))
		}
		if s.fastest(o, at) <= best*contending {
			rivals = append(rivals, at)
		}
	}
	joint := axis{unit: s.teams[0].unit, far: s.teams[len(s.teams)-1].far}
	for _, size := range s.jointSizes() {
		if slices.ContainsFunc(rivals, func(at point) bool { return at.size > size/2 && at.size < 2*size }) {
			joint.samples = append(joint.samples, size)
		}
	}
	if joint.samples == nil {
		return nil
	}
	radices := append([]int{0}, s.radices(o.maxRadix)...)
	relative := func(radix int, at point) float64 {
		if radix == 0 {
			return 1
		}
		r := ratio(s.timeOf(o, at, coll.Settings{"radix": radix}), s.timeOf(o, at, nil))
		if r > 1+s.MinGain && s.uccChoice(at) == o.name {
			return never
		}
		return r
	}
	table := contest{joint, s.timer, len(radices), s.MinGain, func(option, size int) float64 {
		return s.mean(func(t *team) float64 { return relative(radices[option], point{t, size}) })
	}}.cover()
	for i := range table {
		table[i].value = radices[table[i].value]
	}
	for _, at := range s.points() { // a team's samples need not be among the joint ones
		if relative(table.at(at.size), at) == never {
			table = table.without(at.size, at.team)
		}
	}
	return table
}

// without returns the steps with the default between the samples on either side of one.
func (s steps) without(size int, t *team) steps {
	i := slices.Index(t.samples, size)
	from, to := 0, size+t.unit
	if i > 0 {
		from = t.samples[i-1] + t.unit
	}
	if i+1 < len(t.samples) {
		to = t.samples[i+1]
	}
	all := slices.Concat(s[:s.index(from-1)+1], steps{{from, 0}, {to, s.at(to)}}, s[s.index(to)+1:])
	return slices.CompactFunc(all, func(a, b step) bool { return a.value == b.value })
}

// mean returns the geometric mean over the teams.
func (s *search) mean(of func(*team) float64) float64 {
	product := 1.0
	for _, t := range s.teams {
		product *= math.Pow(of(t), 1/float64(len(s.teams)))
	}
	return product
}

// bestWith returns the least time of any offer, with a knob at a value.
func (s *search) bestWith(k *knob, value coll.Settings, at point) float64 {
	best := never
	for i := range s.offers {
		if o := &s.offers[i]; slices.Contains(o.knobs, k) {
			best = min(best, s.timeOf(o, at, value))
		} else {
			best = min(best, s.timeOf(o, at, nil))
		}
	}
	return best
}

// turn returns the value of a knob with the best mean gain, or nil to leave it alone.
// A value must matter somewhere, and be harmless.
func (s *search) turn(k *knob) coll.Settings {
	values, points := k.values(s), s.points()
	times := make([][]float64, len(points))
	s.each(len(points), func(i int) {
		times[i] = make([]float64, len(values))
		s.each(len(values), func(j int) { times[i][j] = s.bestWith(k, values[j], points[i]) })
	})
	if s.err() != nil {
		return nil
	}
	gains := make([]float64, len(values))
	for j := range values {
		matters := false
		for i, at := range points {
			if gain := ratio(s.bestWith(k, nil, at), times[i][j]); gain != never {
				gains[j], matters = gains[j]+math.Log(gain), matters || gain >= 1+s.MinGain
			}
		}
		if !matters {
			gains[j] = 0
		}
	}
	for len(values) > 0 && slices.Max(gains) > 0 {
		j := slices.Index(gains, slices.Max(gains))
		gains[j] = 0
		if s.harmless(k, values[j]) {
			return s.refine(k, values[j])
		}
	}
	return nil
}

// harmless reports whether a value loses nothing that matters to an untuned UCC.
// On a sample a rule can avoid the algorithm that it slows, but outside them none does.
func (s *search) harmless(k *knob, value coll.Settings) bool {
	for _, t := range s.teams {
		for _, size := range slices.Concat(t.samples, t.below(), t.above()) {
			at := point{t, size}
			own := s.offerOf(0, at)
			if !slices.Contains(own.knobs, k) {
				continue
			}
			limit := s.time(s.baseline(at)) * (1 + s.MinGain)
			if s.timeOf(own, at, value) > limit && (!slices.Contains(t.samples, size) || s.bestWith(k, value, at) > limit) {
				return false
			}
		}
	}
	return true
}

// refine moves a threshold from a sample to the crossover before the next one.
func (s *search) refine(k *knob, value coll.Settings) coll.Settings {
	lo, elem := value[k.threshold], s.Call.DType.Size()
	next := slices.IndexFunc(s.sizes, func(size int) bool { return size > lo })
	if k.threshold == "" || lo == 0 || next < 0 {
		return value
	}
	with := func(threshold int) coll.Settings { return merged(value, coll.Settings{k.threshold: threshold}) }
	refined := with(bisect(lo, s.sizes[next], elem, func(bytes int) bool {
		return s.mean(func(t *team) float64 {
			at := point{t, bytes / elem * t.element}
			return ratio(s.bestWith(k, with(0), at), s.bestWith(k, with(coll.Inf), at))
		}) < 1
	}) - elem)
	if !s.harmless(k, refined) {
		return value
	}
	return refined
}
