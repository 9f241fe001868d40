// Package flow shares links among flows max-min fairly, in continuous time and
// in any consistent units.
//
// Each link has a level, the most that it grants any flow, and a flow runs at
// the lowest level on its route or at its own limit. A link's level is right if
// it just fills the link, given what the other levels allow each of its flows.
// A change makes some links wrong, and putting them right one after the other
// ends at the max-min allocation: the tightest link settles first, then the
// next. So the work follows the flows whose rate changes, not the network.
// Flows with the same route and limit always have the same rate, and count as one bundle.
package flow

import (
	"math"
	"slices"
)

// tolerance is the relative difference below which rates, and times, count as equal.
const tolerance = 1e-13

var unlimited = math.Inf(1)

type link struct {
	capacity float64
	wanted   float64 // the sum of its flows' limits, where those are finite
	spare    int64   // its capacity less its flows' ceilings, in quanta
	flows    int32
	greedy   int32 // flows without a limit
	users    []user
	room     [1]user // for the first of them, in the same cache line
}

// A user is a bundle, with the index of a link in its route.
type user struct {
	bundle ID
	hop    int32
}

// A state has some of these bits for a link.
type state uint8

const (
	tight   state = 1 << iota // it has a level
	crowded                   // it has no room for all that its flows could want
	wrong                     // it is queued to be put right
)

// A Solver moves flows through links.
type Solver struct {
	work    int // the bundles that it has looked at
	now     float64
	links   []link
	levels  []bits // by link; these two are apart from the rest, since they are read the most
	states  []state
	nowhere int32   // a link after all others, which limits nothing
	quanta  float64 // in a unit of rate
	bundles []bundle
	briefs  []brief
	free    []ID
	ends    ends
	wrong   []int32 // links, in the order to put them right
	touched []ID
	// Room for correct.
	demands  []demand
	affected []int32
}

// New returns a solver at time 0 for links with the given capacities.
func New(capacities []float64) *Solver {
	n := len(capacities)
	s := &Solver{links: make([]link, n), states: make([]state, n+1), nowhere: int32(n)}
	s.levels = slices.Repeat([]bits{bitsOf(unlimited)}, n+1)
	s.states[n] = wrong
	for _, c := range capacities {
		s.quanta = max(s.quanta, leastQuanta/c)
	}
	for i, c := range capacities {
		l := &s.links[i]
		l.capacity, l.spare = c, int64(min(c*s.quanta, mostQuanta))-1
		l.users = l.room[:0]
	}
	return s
}

// Start adds a flow that never runs faster than limit, which may be infinite, under a number of the caller's.
// Its route has one link at least, and none twice.
func (s *Solver) Start(number int32, route []int32, bytes, limit float64) ID {
	id, found := s.find(route, limit)
	if found {
		s.bundles[id].join(number, bytes, s.now)
	} else {
		id = s.open(route, limit)
		f := &s.bundles[id]
		f.left, f.since = bytes, s.now
		f.first = flow{number: number, slowings: f.slowings}
	}
	b := &s.briefs[id]
	b.flows++
	reserved := s.inQuanta(b.ceiling)
	for _, at := range route {
		l := &s.links[at]
		l.flows++
		l.spare -= reserved
		if limit == unlimited {
			l.greedy++
		} else {
			l.wanted += limit
		}
		if l.isCrowded() {
			s.states[at] |= crowded
		}
		s.doubt(at)
	}
	if !b.touched {
		b.touched, s.touched = true, append(s.touched, id)
	}
	return id
}

func (l *link) isCrowded() bool { return l.greedy > 0 || l.wanted > l.capacity*(1+tolerance) }

// Next returns when the next flow ends unless others start before; +Inf if there is none.
func (s *Solver) Next() float64 {
	if len(s.wrong)+len(s.touched) > 0 {
		s.settle()
	}
	if len(s.ends) == 0 {
		return unlimited
	}
	return s.ends[0].time
}

// Advance moves the clock to t, which is not after Next, and calls ended for
// each flow that ends there. slowed tells whether that ever ran below its limit.
func (s *Solver) Advance(t float64, ended func(number int32, slowed bool)) {
	s.now = max(s.now, t)
	for len(s.ends) > 0 && s.ends[0].time <= s.now*(1+tolerance) {
		id := s.ends[0].bundle
		f := &s.bundles[id]
		number, slowed := f.first.number, f.first.slowings != f.slowings
		if len(f.others) == 0 {
			s.pop()
			s.close(id)
		} else {
			f.promote()
			s.setEnd(id, f.since+f.left/f.rate)
		}
		s.leave(id)
		ended(number, slowed)
	}
}

// Rate returns that of each flow of a bundle, as of the last call of Next.
func (s *Solver) Rate(id ID) float64 { return s.bundles[id].rate }

// leave takes one flow of a bundle off its links.
func (s *Solver) leave(id ID) {
	b := &s.briefs[id]
	b.flows--
	reserved := s.inQuanta(b.ceiling)
	for _, h := range s.bundles[id].route {
		l := &s.links[h.link]
		l.spare += reserved
		l.flows--
		if l.flows == 0 {
			l.wanted, l.greedy = 0, 0
			s.levels[h.link] = bitsOf(unlimited)
			s.states[h.link] &= wrong
			continue
		}
		if b.limit == unlimited {
			l.greedy--
		} else {
			l.wanted -= b.limit
		}
		if !l.isCrowded() {
			s.states[h.link] &^= crowded
		}
		if s.states[h.link]&tight != 0 {
			s.doubt(h.link)
		}
	}
}

// doubt queues a link, unless it has room for all that its flows could want.
func (s *Solver) doubt(at int32) {
	if state := s.states[at]; state != 0 && state < wrong {
		s.states[at], s.wrong = state|wrong, append(s.wrong, at)
	}
}
