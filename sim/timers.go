package sim

import "github.com/collsim/collsim/model"

// timer is an own event of the rank being visited, or the start of a bucket.
type timer struct {
	time model.Time
	kind eventKind
	ref  int32
}

// timers is a heap by time. It is spelled out because it sits in the innermost
// loop, nearly always with one item, where the generic heap's calls would show.
type timers []timer

func (h *timers) push(t timer) {
	*h = append(*h, t)
	for s, i := *h, len(*h)-1; i > 0 && t.time < s[(i-1)/2].time; i = (i - 1) / 2 {
		s[i], s[(i-1)/2] = s[(i-1)/2], t
	}
}

func (h *timers) pop() timer {
	s := *h
	first, n := s[0], len(s)-1
	*h = s[:n]
	if n > 0 {
		s[:n].sink(s[n])
	}
	return first
}

// sink puts t in the place of the first item.
func (h timers) sink(t timer) {
	i := 0
	for child := 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].time < h[child].time {
			child++
		}
		if t.time <= h[child].time {
			break
		}
		h[i] = h[child]
	}
	h[i] = t
}

// firstAreAll reports whether the earliest timers, from place i down, are all of one kind.
func (h timers) firstAreAll(kind eventKind, i int) bool {
	if i >= len(h) || h[i].time > h[0].time {
		return true
	}
	return h[i].kind == kind && h.firstAreAll(kind, 2*i+1) && h.firstAreAll(kind, 2*i+2)
}
