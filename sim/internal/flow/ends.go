package flow

// ends is a heap of flows by the time they end, in which each knows its position.
type ends []end

type end struct {
	time float64
	flow ID
}

func (s *Solver) setEnd(id ID, t float64) {
	i := int(s.flows[id].position)
	if i < 0 {
		i, s.ends = len(s.ends), append(s.ends, end{})
	}
	s.place(i, end{t, id})
}

func (s *Solver) pop() ID {
	first, n := s.ends[0].flow, len(s.ends)-1
	last := s.ends[n]
	s.ends = s.ends[:n]
	if n > 0 {
		s.place(0, last)
	}
	return first
}

// place puts e at position i, or as far above or below it as the order demands.
func (s *Solver) place(i int, e end) {
	h := s.ends
	move := func(from int) {
		h[i] = h[from]
		s.flows[h[i].flow].position, i = int32(i), from
	}
	for i > 0 && e.time < h[(i-1)/2].time {
		move((i - 1) / 2)
	}
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) {
			child += one(h[child+1].time < h[child].time)
		}
		if e.time <= h[child].time {
			break
		}
		move(child)
	}
	h[i], s.flows[e.flow].position = e, int32(i)
}
