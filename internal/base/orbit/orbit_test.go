package orbit

import (
	"slices"
	"testing"
)

func TestWhichGroupsAreValid(t *testing.T) {
	for g, want := range map[Group]bool{
		{12, 3, 0}: true, {12, 5, 0}: false, {12, 0, 0}: false, {16, 4, 2}: true, {12, 1, 2}: false, {12, 1, 1}: false,
		{48, 2, 4}: true, {48, 16, 4}: true, {48, 3, 4}: false, {48, 24, 4}: false, {20, 1, 4}: false, {6, 2, 8}: true,
	} {
		if g.Valid() != want {
			t.Errorf("%+v is valid: %v", g, !want)
		}
	}
}

// Each answer is held to a walk over all shifts.
func TestGroupsAgainstTheirShifts(t *testing.T) {
	const unit = 2
	for _, g := range []Group{{24, 4, 0}, {32, 4, 2}, {48, 2, 4}, {128, 8, 4}, {72, 2, 6}, {8, 2, 9}} {
		for home := range g.Period {
			for other := range g.Size {
				var gaps []int32
				for shift := int32(0); shift < g.Size; shift += g.Period {
					from, to := g.Add(home, shift), g.Add(other, shift)
					gaps = append(gaps, max(from/unit-to/unit, to/unit-from/unit))
					source, at := g.Deliver(from, to)
					if from != home+shift || at != g.Home(other) || g.Sub(at, source) != g.Sub(other, home) {
						t.Fatalf("%+v takes %d and %d to %d and %d, and those to %d and %d", g, home, other, from, to, source, at)
					}
				}
				if least, most := g.Gaps(home, other, unit); least != slices.Min(gaps) || most != slices.Max(gaps) {
					t.Fatalf("%+v has %d and %d from %d to %d apart, and not by %v", g, home, other, least, most, gaps)
				}
			}
		}
		for run := int32(1); run < g.Size; run++ {
			keeps := true
			for shift := int32(0); shift < g.Size; shift += g.Period {
				for rank := range g.Size {
					keeps = keeps && g.Add(rank, shift)/run == g.Add(rank-rank%run, shift)/run
				}
			}
			if g.Keeps(run) && !keeps {
				t.Errorf("%+v does not keep runs of %d", g, run)
			}
		}
	}
}
