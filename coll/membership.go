package coll

import "slices"

// A membership finds the parts that a rank is in without trying each, since a
// grid has thousands. It takes memory for each part, and none for a rank.
type membership struct {
	shapes []shape
	parts  map[place][]int
}

// A shape is an active set apart from its lowest rank: the distance between members, and their number.
type shape struct{ step, size int }

// A place is the sets of one shape whose lowest ranks lie in the same stretch
// of step × size ranks, and leave the same remainder by step.
type place struct{ shape, stretch, remainder int }

func (m *membership) placeOf(shape, rank int) place {
	s := m.shapes[shape]
	return place{shape, rank / (s.step * s.size), rank % s.step}
}

func newMembership(parts []Part) *membership {
	m := &membership{parts: map[place][]int{}}
	for i := range parts {
		set := parts[i].Layout.members
		s := shape{1, set.Size}
		if set.Size > 1 {
			s.step = max(set.Stride, -set.Stride)
		}
		if !slices.Contains(m.shapes, s) {
			m.shapes = append(m.shapes, s)
		}
		at := m.placeOf(slices.Index(m.shapes, s), min(set.Start, set.Rank(set.Size-1)))
		m.parts[at] = append(m.parts[at], i)
	}
	return m
}

// of returns the indices of a rank's parts, in order.
func (m *membership) of(parts []Part, rank int) (mine []int) {
	for shape := range m.shapes {
		at := m.placeOf(shape, rank)
		for range 2 { // its set starts in the rank's own stretch, or in the one before
			for _, i := range m.parts[at] {
				if parts[i].Layout.members.Member(rank) >= 0 {
					mine = append(mine, i)
				}
			}
			at.stretch--
		}
	}
	slices.Sort(mine)
	return mine
}
