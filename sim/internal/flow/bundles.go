package flow

import (
	"math"
	"slices"

	"github.com/collsim/collsim/internal/base/heap"
)

// An ID names a bundle until its last flow ends, and is then used again.
type ID int32

// A bundle is the flows that have one route and one limit.
type bundle struct {
	rate        float64 // of each flow
	left, since float64 // the bytes that the first has left at a time
	position    int32   // in Solver.ends, or -1
	slowings    uint32  // how often it was found below its limit
	first       flow    // the next to end
	others      []flow  // a heap
	route       []hop
}

type flow struct {
	// mark is higher than that of the first flow by the bytes that this one has more left.
	mark     float64
	number   int32
	slowings uint32 // of its bundle, before it started
}

func endsSooner(a, b *flow) bool { return a.mark < b.mark }

// A brief is what correcting a link reads of each bundle. It is apart from the rest, to stay in the cache.
type brief struct {
	links   [briefLinks]int32 // the first of its route, filled up with Solver.nowhere
	limit   float64
	ceiling float32 // its rate is no higher, see reserve
	flows   uint16
	long    bool // its route has more links
	touched bool
}

const briefLinks = 4

// A hop is a link of a route, with the bundle's place among that link's users.
type hop struct{ link, place int32 }

// find looks for a bundle on the emptiest link of its route.
func (s *Solver) find(route []int32, limit float64) (_ ID, found bool) {
	users := s.links[route[0]].users
	for i := 1; i < len(route) && len(users) > 1; i++ {
		if others := s.links[route[i]].users; len(others) < len(users) {
			users = others
		}
	}
	for _, u := range users {
		b := &s.briefs[u.bundle]
		if b.links[0] == route[0] && b.limit == limit && b.flows < math.MaxUint16 &&
			slices.EqualFunc(s.bundles[u.bundle].route, route, func(h hop, link int32) bool { return h.link == link }) {
			return u.bundle, true
		}
	}
	return 0, false
}

// open returns a new bundle without flows.
func (s *Solver) open(route []int32, limit float64) ID {
	id := ID(len(s.bundles))
	if n := len(s.free); n > 0 {
		id, s.free = s.free[n-1], s.free[:n-1]
	} else {
		s.bundles, s.briefs = append(s.bundles, bundle{}), append(s.briefs, brief{})
	}
	f, b := &s.bundles[id], &s.briefs[id]
	f.route = slices.Grow(f.route[:0], len(route))[:len(route)]
	f.rate, f.position = 0, -1
	for i := range b.links {
		b.links[i] = s.nowhere
		if i < len(route) {
			b.links[i] = route[i]
		}
	}
	b.limit, b.long = limit, len(route) > briefLinks
	b.ceiling = ceilingOf(b.allowed(s.levels).rate(), limit)
	for i, at := range route {
		l := &s.links[at]
		f.route[i], l.users = hop{at, int32(len(l.users))}, append(l.users, user{id, int32(i)})
	}
	return id
}

// close takes a bundle off the lists of its links.
func (s *Solver) close(id ID) {
	for _, h := range s.bundles[id].route {
		l := &s.links[h.link]
		last := len(l.users) - 1
		if int(h.place) != last {
			moved := l.users[last]
			l.users[h.place], s.bundles[moved.bundle].route[moved.hop].place = moved, h.place
		}
		l.users = l.users[:last]
	}
	s.free = append(s.free, id)
}

// catchUp counts the bytes that have flowed until now.
func (f *bundle) catchUp(now float64) {
	f.left -= f.rate * (now - f.since)
	if f.left < 0 {
		f.left = 0
	}
	f.since = now
}

func (f *bundle) join(number int32, bytes, now float64) {
	f.catchUp(now)
	joined := flow{f.first.mark + (bytes - f.left), number, f.slowings}
	if bytes < f.left {
		f.first, joined = joined, f.first
		f.left, f.rate = bytes, 0 // which has its end set anew
	}
	f.others = heap.Push(f.others, joined, endsSooner)
}

// promote drops the first flow.
func (f *bundle) promote() {
	ended := f.first.mark
	f.others, f.first = heap.Pop(f.others, endsSooner)
	f.left += f.first.mark - ended
}
