package flow

import (
	"math"
	"slices"
)

// This file puts levels right. Its loops avoid branches, since no processor can guess which
// link holds a flow back. They are functions of their own, since inlined they run out of registers.

// bits are those of a rate. Rates are not negative, so these have the same order, and are quicker to compare.
type bits uint64

func bitsOf(rate float64) bits { return bits(math.Float64bits(rate)) }
func (r bits) rate() float64   { return math.Float64frombits(uint64(r)) }

func (s *Solver) settle() {
	for i := 0; i < len(s.wrong); i++ {
		at := s.wrong[i]
		if s.states[at]&tight != 0 || s.links[at].spare < 0 {
			s.correct(at)
		}
		s.states[at] &^= wrong
	}
	for _, id := range s.touched {
		f, b := &s.bundles[id], &s.briefs[id]
		allowed := b.allowed(s.levels)
		if b.long {
			allowed = s.allowedFurther(id, allowed)
		}
		rate := allowed.rate()
		b.touched = false
		f.slowings += uint32(one(rate < b.limit))
		if rate == f.rate {
			continue
		}
		if float64(b.ceiling) > rate*headroom*headroom {
			s.reserve(id, rate)
		}
		f.catchUp(s.now)
		f.rate = rate
		s.setEnd(id, s.now+f.left/rate)
	}
	s.wrong, s.touched = s.wrong[:0], s.touched[:0]
}

// allowed returns the rate that a flow's limit and its first links allow it.
func (b *brief) allowed(levels []bits) bits {
	return min(bitsOf(b.limit), levels[b.links[0]], levels[b.links[1]], levels[b.links[2]], levels[b.links[3]])
}

// allowedFurther lowers a rate to what the other links of a long route allow.
func (s *Solver) allowedFurther(id ID, least bits) bits {
	for _, h := range s.bundles[id].route[briefLinks:] {
		least = min(least, s.levels[h.link])
	}
	return least
}

// A demand is the rate that a bundle's other links allow each of its flows, and all of them together.
type demand struct {
	rate, total bits
	flows       int32
}

func (d *demand) set(rate bits, flows uint16) {
	d.rate, d.flows = rate, int32(flows)
	d.total = bitsOf(rate.rate() * float64(flows))
}

// ask fills in what the first links of some users allow them, and reports whether any has more.
//
//go:noinline
func ask(demands []demand, users []user, briefs []brief, levels []bits) (long bool) {
	demands = demands[:len(users)]
	for i, u := range users {
		b := &briefs[u.bundle]
		demands[i].set(b.allowed(levels), b.flows)
		if b.long {
			long = true
		}
	}
	return long
}

// correct puts a link's level right, and queues the links that this may put wrong.
func (s *Solver) correct(at int32) {
	users, before := s.links[at].users, s.levels[at].rate()
	s.work += len(users)
	s.demands = slices.Grow(s.demands[:0], len(users))
	demands := s.demands[:len(users)]
	levels, briefs := s.levels, s.briefs
	levels[at] = bitsOf(unlimited)
	if ask(demands, users, briefs, levels) {
		for i, u := range users {
			if briefs[u.bundle].long {
				demands[i].set(s.allowedFurther(u.bundle, demands[i].rate), briefs[u.bundle].flows)
			}
		}
	}
	level := fill(&s.links[at], demands)
	lower := min(level, before)
	if max(level, before) <= lower*(1+tolerance) {
		levels[at] = bitsOf(before)
		return
	}
	levels[at] = bitsOf(level)
	s.states[at] |= tight
	if level == unlimited {
		s.states[at] &^= tight
	}
	// The others are held back elsewhere, before and after.
	s.affected = slices.Grow(s.affected[:0], len(users))[:len(users)]
	affected, n := s.affected, 0
	for i := range demands {
		affected[n] = int32(i)
		n += one(demands[i].rate > bitsOf(lower))
	}
	touched, count := slices.Grow(s.touched, n)[:len(s.touched)+n], len(s.touched)
	for _, i := range affected[:n] {
		id := users[i].bundle
		b := &briefs[id]
		touched[count] = id
		count += one(!b.touched)
		b.touched = true
		if ceiling, rate := float64(b.ceiling), demands[i].rate.rate(); level > ceiling && rate > ceiling {
			s.reserve(id, min(level, rate))
		}
	}
	s.touched = touched[:count]
	s.doubtRoutes(users, affected[:n], level == lower)
}

// doubtRoutes queues the links of some users. A link that had room still has it when they slow down.
//
//go:noinline
func (s *Solver) doubtRoutes(users []user, some []int32, slower bool) {
	doubted := uint(1<<tight | 1<<(tight|crowded)) // a bit for each state
	if !slower {
		doubted |= 1 << crowded
	}
	n, states := len(s.wrong), s.states
	queue := slices.Grow(s.wrong, len(states))
	queue = queue[:cap(queue)]
	doubt := func(at int32) {
		yes := doubted >> (states[at] % 8) & 1
		queue[n] = at
		n += int(yes)
		states[at] |= state(yes) * wrong
	}
	for _, i := range some {
		b := &s.briefs[users[i].bundle]
		doubt(b.links[0])
		doubt(b.links[1])
		doubt(b.links[2])
		doubt(b.links[3])
		if b.long {
			for _, h := range s.bundles[users[i].bundle].route[briefLinks:] {
				doubt(h.link)
			}
		}
	}
	s.wrong = queue[:n]
}

func one(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// fill returns the level at which the demands of a link's flows, each cut off there, add up to its capacity.
func fill(l *link, demands []demand) float64 {
	for level, met := l.capacity/float64(l.flows), int32(0); ; {
		left, below := serve(l.capacity, demands, bitsOf(level*(1+tolerance)))
		if below == l.flows {
			return unlimited
		}
		if below <= met {
			return level
		}
		level, met = left/float64(l.flows-below), below
	}
}

// serve meets the demands up to most, and returns what that leaves of a capacity, and how many flows they are.
//
//go:noinline
func serve(capacity float64, demands []demand, most bits) (left float64, flows int32) {
	for i := range demands {
		d := &demands[i]
		met := -bits(one(d.rate <= most))
		capacity -= (d.total & met).rate()
		flows += d.flows & int32(met)
	}
	return capacity, flows
}

// Each flow has a ceiling some way above its rate, which seldom has to move. A link that has room for all
// ceilings needs no level, and so no look at its flows. Their sum is kept in whole quanta, so that it cannot drift.
const (
	headroom = 1.5
	// The slowest link has the first of these, and no link or flow has more than the second.
	leastQuanta, mostQuanta = 1 << 20, 1 << 36
)

// ceilingOf returns the ceiling for a rate, rounded up.
func ceilingOf(rate, limit float64) float32 {
	if rate*headroom < limit {
		limit = rate * headroom
	}
	return math.Float32frombits(min(math.Float32bits(float32(limit))+1, math.Float32bits(float32(unlimited))))
}

func (s *Solver) inQuanta(ceiling float32) int64 {
	if quanta := float64(ceiling) * s.quanta; quanta < mostQuanta {
		return int64(quanta) + 1
	}
	return mostQuanta
}

// reserve sets a bundle's ceiling for a rate.
func (s *Solver) reserve(id ID, rate float64) {
	b := &s.briefs[id]
	freed := s.inQuanta(b.ceiling)
	b.ceiling = ceilingOf(rate, b.limit)
	freed -= s.inQuanta(b.ceiling)
	for _, h := range s.bundles[id].route {
		s.links[h.link].spare += freed * int64(b.flows)
	}
}
