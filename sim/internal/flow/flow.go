// Package flow shares links among flows max-min fairly, in continuous time and
// in any consistent units.
//
// Each link has a level, the most that it grants any flow, and a flow runs at
// the lowest level on its route or at its own limit. A link's level is right if
// it just fills the link, given what the other levels allow each of its flows.
// A change makes some links wrong, and putting them right one after the other
// ends at the max-min allocation: the tightest link settles first, then the
// next. So the work follows the flows whose rate changes, not the network.
package flow

import (
	"math"
	"slices"
)

// tolerance is the relative difference below which rates, and times, count as equal.
const tolerance = 1e-13

var unlimited = math.Inf(1)

// An ID names a flow until it ends, and is then used again.
type ID int32

type flow struct {
	route       []hop
	rate        float64
	left, since float64 // bytes left at a time
	position    int32   // in Solver.ends, or -1
	slowed      bool
}

// A brief is what correcting a link reads of each flow. It is apart from the rest, to stay in the cache.
type brief struct {
	links   [briefLinks]int32 // the first of its route, filled up with Solver.nowhere
	limit   float64
	ceiling float32 // its rate is no higher, see reserve
	long    bool    // its route has more links
	touched bool
}

const briefLinks = 4

// A hop is a link of a route, with the flow's place among that link's users.
type hop struct{ link, place int32 }

type link struct {
	capacity float64
	wanted   float64 // the sum of its flows' limits, where those are finite
	spare    int64   // its capacity less its flows' ceilings, in quanta
	greedy   int32   // flows without a limit
	users    []user
	room     [1]user // for the first of them, in the same cache line
}

// A user is a flow, with the index of a link in its route.
type user struct {
	flow ID
	hop  int32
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
	work    int // the flows that it has looked at
	now     float64
	links   []link
	levels  []bits // by link; these two are apart from the rest, since they are read the most
	states  []state
	nowhere int32   // a link after all others, which limits nothing
	quanta  float64 // in a unit of rate
	flows   []flow
	briefs  []brief
	free    []ID
	ends    ends
	wrong   []int32 // links, in the order to put them right
	touched []ID
	// Room for correct.
	demands  []bits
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

// Start adds a flow that never runs faster than limit, which may be infinite.
// Its route has one link at least, and none twice.
func (s *Solver) Start(route []int32, bytes, limit float64) ID {
	id := ID(len(s.flows))
	if n := len(s.free); n > 0 {
		id, s.free = s.free[n-1], s.free[:n-1]
	} else {
		s.flows, s.briefs = append(s.flows, flow{}), append(s.briefs, brief{})
	}
	f, b := &s.flows[id], &s.briefs[id]
	f.route = slices.Grow(f.route[:0], len(route))[:len(route)]
	f.rate = 0
	f.left = bytes
	f.since = s.now
	f.position = -1
	f.slowed = false
	for i := range b.links {
		b.links[i] = s.nowhere
		if i < len(route) {
			b.links[i] = route[i]
		}
	}
	b.limit, b.long = limit, len(route) > briefLinks
	b.ceiling = ceilingOf(b.allowed(s.levels).rate(), limit)
	reserved := s.inQuanta(b.ceiling)
	for i, at := range route {
		l := &s.links[at]
		f.route[i], l.users = hop{at, int32(len(l.users))}, append(l.users, user{id, int32(i)})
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
func (s *Solver) Advance(t float64, ended func(id ID, slowed bool)) {
	s.now = max(s.now, t)
	for len(s.ends) > 0 && s.ends[0].time <= s.now*(1+tolerance) {
		id := s.pop()
		s.leave(id)
		ended(id, s.flows[id].slowed)
	}
}

// Rate returns a flow's rate, as of the last call of Next.
func (s *Solver) Rate(id ID) float64 { return s.flows[id].rate }

func (s *Solver) leave(id ID) {
	b := &s.briefs[id]
	reserved := s.inQuanta(b.ceiling)
	for _, h := range s.flows[id].route {
		l := &s.links[h.link]
		l.spare += reserved
		if len(l.users) == 1 {
			l.users = l.users[:0]
			l.wanted, l.greedy = 0, 0
			s.levels[h.link] = bitsOf(unlimited)
			s.states[h.link] &= wrong
			continue
		}
		last := l.users[len(l.users)-1]
		l.users[h.place], s.flows[last.flow].route[last.hop].place = last, h.place
		l.users = l.users[:len(l.users)-1]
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
	s.free = append(s.free, id)
}

// doubt queues a link, unless it has room for all that its flows could want.
func (s *Solver) doubt(at int32) {
	if state := s.states[at]; state != 0 && state < wrong {
		s.states[at], s.wrong = state|wrong, append(s.wrong, at)
	}
}
