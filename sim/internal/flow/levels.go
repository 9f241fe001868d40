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
		f, b := &s.flows[id], &s.briefs[id]
		allowed := b.allowed(s.levels)
		if b.long {
			allowed = s.allowedFurther(id, allowed)
		}
		rate := allowed.rate()
		b.touched = false
		if rate == f.rate {
			continue
		}
		if float64(b.ceiling) > rate*headroom*headroom {
			s.reserve(id, rate)
		}
		f.left -= f.rate * (s.now - f.since)
		if f.left < 0 {
			f.left = 0
		}
		f.since = s.now
		f.rate = rate
		f.slowed = f.slowed || rate < b.limit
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
	for _, h := range s.flows[id].route[briefLinks:] {
		least = min(least, s.levels[h.link])
	}
	return least
}

// ask fills in what the first links of some users allow them, and reports whether any has more.
//
//go:noinline
func ask(demands []bits, users []user, briefs []brief, levels []bits) (long bool) {
	demands = demands[:len(users)]
	for i, u := range users {
		b := &briefs[u.flow]
		demands[i] = b.allowed(levels)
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
	s.demands = slices.Grow(s.demands[:0], 2*len(users))
	demands, room := s.demands[:len(users)], s.demands[len(users):2*len(users)]
	levels, briefs := s.levels, s.briefs
	levels[at] = bitsOf(unlimited)
	if ask(demands, users, briefs, levels) {
		for i, u := range users {
			if briefs[u.flow].long {
				demands[i] = s.allowedFurther(u.flow, demands[i])
			}
		}
	}
	level := fill(s.links[at].capacity, demands, room)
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
	for i, d := range demands {
		affected[n] = int32(i)
		n += one(d > bitsOf(lower))
	}
	touched, count := slices.Grow(s.touched, n)[:len(s.touched)+n], len(s.touched)
	for _, i := range affected[:n] {
		id := users[i].flow
		b := &briefs[id]
		touched[count] = id
		count += one(!b.touched)
		b.touched = true
		if ceiling := float64(b.ceiling); level > ceiling && demands[i].rate() > ceiling {
			s.reserve(id, min(level, demands[i].rate()))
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
		b := &s.briefs[users[i].flow]
		doubt(b.links[0])
		doubt(b.links[1])
		doubt(b.links[2])
		doubt(b.links[3])
		if b.long {
			for _, h := range s.flows[users[i].flow].route[briefLinks:] {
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

// fill returns the level at which demands, each cut off there, add up to capacity. room is as long as they are.
func fill(capacity float64, demands, room []bits) float64 {
	for level, met := capacity/float64(len(demands)), 0; ; {
		below := gather(room, demands, bitsOf(level*(1+tolerance)))
		if below == len(demands) {
			return unlimited
		}
		if below <= met {
			return level
		}
		left := capacity
		for _, d := range room[:below] {
			left -= d.rate()
		}
		level, met = left/float64(len(demands)-below), below
	}
}

// gather copies the demands up to most into room, and returns how many they are.
//
//go:noinline
func gather(room, demands []bits, most bits) (n int) {
	for _, d := range demands {
		room[n] = d
		n += one(d <= most)
	}
	return n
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

// reserve sets a flow's ceiling for a rate.
func (s *Solver) reserve(id ID, rate float64) {
	b := &s.briefs[id]
	freed := s.inQuanta(b.ceiling)
	b.ceiling = ceilingOf(rate, b.limit)
	freed -= s.inQuanta(b.ceiling)
	for _, h := range s.flows[id].route {
		s.links[h.link].spare += freed
	}
}
