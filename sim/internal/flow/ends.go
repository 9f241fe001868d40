package flow

// ends is a heap of bundles by the time their first flow ends, in which each knows its position.
type ends []end

type end struct {
	time   float64
	bundle ID
}

func (s *Solver) setEnd(id ID, t float64) {
	i := int(s.bundles[id].position)
	if i < 0 {
		i, s.ends = len(s.ends), append(s.ends, end{})
	}
	s.place(i, end{t, id})
}

func (s *Solver) pop() {
	n := len(s.ends) - 1
	last := s.ends[n]
	s.ends = s.ends[:n]
	if n > 0 {
		s.place(0, last)
	}
}

// place puts e at position i, or as far above or below it as the order demands.
func (s *Solver) place(i int, e end) {
	h := s.ends
	move := func(from int) {
		h[i] = h[from]
		s.bundles[h[i].bundle].position, i = int32(i), from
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
	h[i], s.bundles[e.bundle].position = e, int32(i)
}
