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

import "math"

// tolerance is the relative difference below which rates, and times, count as equal.
const tolerance = 1e-13

var unlimited = math.Inf(1)

// An ID names a flow until it ends, and is then used again.
type ID int32

type flow struct {
	route       []hop
	limit, rate float64
	left, since float64 // bytes left at a time
	position    int32   // in Solver.ends, or -1
	touched     bool
	slowed      bool
}

// A hop is a link of a route, with the flow's place among that link's users.
type hop struct{ link, place int32 }

type link struct {
	capacity float64
	wanted   float64 // the sum of its flows' limits, where those are finite
	greedy   int32   // flows without a limit
	wrong    bool
	users    []user
}

// A user is a flow, with the index of a link in its route.
type user struct {
	flow ID
	hop  int32
}

// A Solver moves flows through links.
type Solver struct {
	work    int // the flows that it has looked at
	now     float64
	links   []link
	levels  []float64 // by link; apart from the rest, since they are read the most
	flows   []flow
	free    []ID
	ends    ends
	wrong   []int32 // links, in the order to put them right
	touched []ID
	demands []float64
}

// New returns a solver at time 0 for links with the given capacities.
func New(capacities []float64) *Solver {
	s := &Solver{links: make([]link, len(capacities)), levels: make([]float64, len(capacities))}
	for i, c := range capacities {
		s.links[i].capacity, s.levels[i] = c, unlimited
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
		s.flows = append(s.flows, flow{})
	}
	f := &s.flows[id]
	f.route = f.route[:0]
	f.limit = limit
	f.rate = 0
	f.left = bytes
	f.since = s.now
	f.position = -1
	f.slowed = false
	for i, at := range route {
		l := &s.links[at]
		f.route, l.users = append(f.route, hop{at, int32(len(l.users))}), append(l.users, user{id, int32(i)})
		if limit == unlimited {
			l.greedy++
		} else {
			l.wanted += limit
		}
		s.doubt(at)
	}
	s.touch(id)
	return id
}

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
	f := &s.flows[id]
	for _, h := range f.route {
		l := &s.links[h.link]
		last := l.users[len(l.users)-1]
		l.users[h.place], s.flows[last.flow].route[last.hop].place = last, h.place
		if f.limit == unlimited {
			l.greedy--
		} else {
			l.wanted -= f.limit
		}
		if l.users = l.users[:len(l.users)-1]; len(l.users) == 0 {
			l.wanted, s.levels[h.link] = 0, unlimited
		} else if s.levels[h.link] != unlimited {
			s.doubt(h.link)
		}
	}
	s.free = append(s.free, id)
}

// doubt queues a link, unless it has room for all that its flows could want.
func (s *Solver) doubt(at int32) {
	if l := &s.links[at]; !l.wrong && (s.levels[at] != unlimited || l.greedy > 0 || l.wanted > l.capacity*(1+tolerance)) {
		l.wrong, s.wrong = true, append(s.wrong, at)
	}
}

func (s *Solver) touch(id ID) {
	if f := &s.flows[id]; !f.touched {
		f.touched, s.touched = true, append(s.touched, id)
	}
}

func (s *Solver) settle() {
	for i := 0; i < len(s.wrong); i++ {
		s.correct(s.wrong[i])
	}
	for _, id := range s.touched {
		f := &s.flows[id]
		rate := s.allowed(f, -1)
		f.touched = false
		if rate != f.rate {
			f.left = max(0, f.left-f.rate*(s.now-f.since))
			f.since = s.now
			f.rate = rate
			f.slowed = f.slowed || rate < f.limit
			s.setEnd(id, s.now+f.left/rate)
		}
	}
	s.wrong, s.touched = s.wrong[:0], s.touched[:0]
}

// allowed returns the rate that a flow's limit and all its links but one allow it.
func (s *Solver) allowed(f *flow, but int32) float64 {
	rate := f.limit
	for _, h := range f.route {
		if level := s.levels[h.link]; level < rate && h.link != but {
			rate = level
		}
	}
	return rate
}

// correct puts a link's level right, and queues the links that this may put wrong.
func (s *Solver) correct(at int32) {
	l := &s.links[at]
	demands := s.demands[:0]
	for _, u := range l.users {
		demands = append(demands, s.allowed(&s.flows[u.flow], at))
	}
	s.demands = demands
	l.wrong = false
	s.work += len(demands)
	level := fill(l.capacity, demands)
	lower := min(level, s.levels[at])
	if max(level, s.levels[at]) <= lower*(1+tolerance) {
		return
	}
	s.levels[at] = level
	for i, u := range l.users {
		if demands[i] <= lower {
			continue // it is held back elsewhere, before and after
		}
		s.touch(u.flow)
		for _, h := range s.flows[u.flow].route {
			// A link that had room still has it when a flow slows down.
			if h.link != at && (level != lower || s.levels[h.link] != unlimited) {
				s.doubt(h.link)
			}
		}
	}
}

// fill returns the level at which demands, each cut off there, add up to capacity.
func fill(capacity float64, demands []float64) float64 {
	for level, met := capacity/float64(len(demands)), 0; ; {
		left, below := capacity, 0
		for _, d := range demands {
			if d <= level*(1+tolerance) {
				left, below = left-d, below+1
			}
		}
		if below == len(demands) {
			return unlimited
		}
		if below <= met {
			return level
		}
		level, met = left/float64(len(demands)-below), below
	}
}
