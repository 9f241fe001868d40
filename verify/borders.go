package verify

import (
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
)

// This file locates the values of a number at which an algorithm starts to do
// something else. It climbs a ladder of values, and bisects where two rungs differ.

// A scan goes along one number of a draft.
type scan struct {
	*hunt
	at  func(value int) draft
	see func(draft) *sight
	// byShape is set if a change of shape is a border, and not only a script's condition.
	byShape bool
	changes map[[2]fingerprint]bool
	borders []border
}

// A rung is a value with what it has shown.
type rung struct {
	value int
	*sight
}

// A border lies between two neighbouring values.
type border struct{ below, above rung }

// isCliff reports whether the cost leaps between two rungs, where a growing number of segments would climb.
func (b border) isCliff() bool {
	return b.below.cheap && b.above.costly || b.below.costly && b.above.cheap
}

// mostBorders bounds a scan of an algorithm whose shape follows every remainder.
const mostBorders = 24

// climb returns the borders among ascending values.
func (s *scan) climb(values []int) []border {
	s.changes = map[[2]fingerprint]bool{}
	var below rung
	for i, value := range values {
		if s.over() {
			break
		}
		above := rung{value, s.see(s.at(value))}
		if i == 0 {
			s.note(s.at(value), above.sight)
		} else {
			s.bisect(below, above)
		}
		below = above
	}
	return s.borders
}

func (s *scan) bisect(below, above rung) {
	b, change := border{below, above}, [2]fingerprint{below.shape, above.shape}
	reshapes := s.byShape && below.shape != above.shape && !s.changes[change] && len(s.borders) < mostBorders
	if below.costly || above.costly {
		reshapes = reshapes && b.isCliff()
	}
	switch {
	case s.failed != nil || s.err != nil || s.spent > s.effort*3/2 || !reshapes && !s.isNew(above.sight):
	case above.value-below.value > 1:
		value := below.value + (above.value-below.value)/2
		middle := rung{value, s.see(s.at(value))}
		s.bisect(below, middle)
		s.bisect(middle, above)
	default:
		s.changes[change] = true
		s.borders = append(s.borders, b)
		s.note(s.at(above.value), above.sight)
	}
}

// ladder returns values from lo to hi: the first few, so many in each doubling,
// and those near the numbers that a script names.
func (h *hunt) ladder(lo, hi, perDoubling int, near func(n int) []int) []int {
	values := []int{hi}
	for i := range 4 * perDoubling {
		values = append(values, lo+i)
	}
	for octave := 1; octave <= hi && octave < math.MaxInt/4; octave *= 2 {
		values = append(values, octave)
		jitter := h.random.Float64()
		for i := range perDoubling {
			values = append(values, int(float64(octave)*math.Exp2((float64(i)+jitter)/float64(perDoubling))))
		}
	}
	if h.source != nil {
		const most = 64 // a table of numbers says little
		for _, n := range h.source.Numbers[max(0, len(h.source.Numbers)-most):] {
			values = append(values, near(n)...)
		}
	}
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(v int) bool { return v < lo || v > hi })
}

func around(n int) []int { return []int{n - 1, n, n + 1} }

// scanSizes looks for thresholds under one set of circumstances after another, the first of them finely.
func (h *hunt) scanSizes() {
	if !h.countIsOpen() || len(h.supported) == 0 {
		return
	}
	h.scanCount(h.supported[0], min(32, max(4, h.effort/125_000)))
	h.reachFar(h.supported[slices.Index(h.small, slices.Min(h.small))])
	for i := 1; i < 200 && !h.over(); i++ {
		d := h.supported[i%len(h.supported)]
		if i >= 3 {
			other := h.draw(h.random, d.ranks)
			other.set = 0
			if h.supports(other) {
				d = other
			}
		}
		h.scanCount(d, 4)
	}
}

// scanCount finds the thresholds in a draft's count, and crosses each.
func (h *hunt) scanCount(d draft, perDoubling int) {
	tc, ok := h.build(d)
	if !ok || !h.countIsOpen() {
		return
	}
	p, elem := tc.call.Members().Size, tc.call.DType.Size()
	at := func(count int) draft {
		next := d
		next.count = count
		return next
	}
	s := scan{hunt: h, at: at, see: h.look, byShape: true}
	borders := s.climb(h.countLadder(&tc, perDoubling))
	for _, b := range slices.Backward(borders) {
		for _, side := range []rung{b.below, b.above} {
			if side.costly {
				h.insist(at(side.value), b.isCliff())
			}
		}
		// Below that, the shape follows which blocks are empty, as every team size tries.
		bytes := b.above.value * elem
		if b.above.value <= 2*p+1 || h.crossed[[2]int{d.ranks, bytes}] {
			continue
		}
		h.crossed[[2]int{d.ranks, bytes}] = true
		if h.source == nil && !slices.Contains(h.thresholds, bytes) {
			h.leads = append(h.leads, at(b.above.value))
		}
		h.thresholds = append(h.thresholds, bytes)
		h.cross(at(b.above.value))
		h.cross(at(b.below.value))
	}
}

// countLadder has the counts at which a case meets a script's numbers. Those may be
// elements or bytes, of the vector or of one block.
func (h *hunt) countLadder(tc *testCase, perDoubling int) []int {
	p, elem := tc.call.Members().Size, tc.call.DType.Size()
	return h.ladder(1, hugeCount, perDoubling, func(n int) []int {
		return []int{n, n / elem, n * p, n / p, n * p / elem, n / p / elem}
	})
}

// cross tries a draft with every root, placement and in place, all together.
func (h *hunt) cross(d draft) {
	if h.look(d).costly {
		return
	}
	kind := h.alg.Collective
	d.set, d.ppn = 0, 0
	roots := choices(min(d.ranks, DefaultRanks), kind.Rooted() && h.Root == nil)
	inPlaces := choices(2, kind.HasInPlace() && h.InPlace == nil)
	places := placements
	if d.ranks <= 4 {
		places += []int{1, 1, 2, 6, 24}[d.ranks]
	}
	places = choices(places, h.Nodes == nil)
	// With little effort it takes a sample, so that there is some left for the other thresholds.
	until := min(h.until+h.effort/10, h.spent+h.effort/40)
	for _, i := range h.random.Perm(roots * inPlaces * places) {
		if h.spent >= until || h.failed != nil {
			return
		}
		d.root, d.inPlace = i%roots, i/roots%inPlaces
		d.placement = i / roots / inPlaces
		h.visit(d)
	}
}

// reachFar checks ever larger counts of an algorithm whose operations grow with the count.
func (h *hunt) reachFar(d draft) {
	for d.count = 1<<10 + 7; d.count < hugeCount && h.failed == nil; {
		limit := h.effort / 8
		if s := h.lookWithin(d, limit); s.costly || s.cost > limit/4 {
			return
		}
		d.count = min(4*d.count, hugeCount)
	}
}

// scanParams takes each parameter through its range.
func (h *hunt) scanParams(d draft) {
	for _, p := range h.open {
		at := func(value int) draft {
			next := d
			next.settings = with(d.settings, p.Param, value)
			return next
		}
		lo, hi := p.bounds()
		values := h.ladder(lo, hi, 1, around)
		for v := lo; v <= min(hi, lo+2*DefaultRanks) && !p.Bytes; v++ {
			values = append(values, v)
		}
		values = append(values, p.values...)
		slices.Sort(values)
		s := scan{hunt: h, at: at, see: h.look, byShape: true}
		for _, b := range s.climb(slices.Compact(values)) {
			for _, side := range []rung{b.below, b.above} {
				if side.costly && b.isCliff() && side.value <= lo+2*DefaultRanks {
					h.settle(at(side.value))
				}
			}
		}
	}
}

// settle checks a costly draft, with a smaller count if need be.
func (h *hunt) settle(d draft) {
	if tc, ok := h.build(d); ok && !h.over() {
		before := h.trial.spent
		h.record(d, h.try(tc))
		h.spent += h.trial.spent - before + generous(d.ranks)
	}
}

// scanCalls finds the numbers of the call at which a script's conditions change.
func (h *hunt) scanCalls(d draft) {
	if h.source == nil || !h.repeats {
		return
	}
	at := func(number int) draft {
		next := d
		next.later = len(sweptCalls) + number - 1
		return next
	}
	values := slices.DeleteFunc(slices.Clone(h.source.Numbers), func(n int) bool { return n < 1 })
	values = append(values[max(0, len(values)-32):], 1, 1<<32+1)
	slices.Sort(values)
	s := scan{hunt: h, at: at, see: h.look}
	s.climb(slices.Compact(values))
}

// peek sees which way a script's conditions go on a few ranks of a large team. It checks nothing.
func (h *hunt) peek(d draft) *sight {
	h.spent += 300 + d.ranks/2
	s := &sight{shape: noCase}
	tc, ok := h.build(d)
	if !ok {
		return s
	}
	program, err := coll.Bind(h.alg, tc.call, tc.settings)
	if err != nil {
		return s
	}
	s.conditions = peekAt(program, tc.call.Root, d.ranks-1)
	for _, outcome := range s.conditions {
		s.shape.add(int(outcome), 0)
	}
	return s
}
