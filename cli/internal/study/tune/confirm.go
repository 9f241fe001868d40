package tune

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
)

// A Check is the real runs for one range, at its middle sample.
type Check struct {
	Collective string `json:"collective"`
	Ranks      int    `json:"ranks"`
	Bytes      int    `json:"bytes"`
	// Finalists are the chosen one, the runner-up and what ucc_default picks, without repeats.
	Finalists []Finalist `json:"finalists"`
	// Confirmed is set if none beat the first by a gain that matters.
	Confirmed bool `json:"confirmed"`
}

// A Finalist is a candidate that was run.
type Finalist struct {
	Label     string  `json:"label"`
	Predicted float64 `json:"predicted_ns"`
	Measured  float64 `json:"measured_ns"`
}

// confirm runs the finalists of the team with a given index. It leaves the settings
// as they are: the machine that measures need not be the one that was tuned.
func confirm(ctx context.Context, searches []*search, team int, r *Result) error {
	var programs []*coll.Program
	first, request := len(r.Checks), searches[0].Request
	for i, s := range searches {
		t, table := s.teams[team], &r.Tables[i*len(s.teams)+team]
		for j := range table.Ranges {
			points := table.PointsIn(j)
			if len(points) == 0 {
				continue
			}
			check := Check{Collective: table.Collective, Ranks: table.Ranks, Bytes: points[(len(points)-1)/2].Bytes}
			for _, p := range s.finalists(point{t, check.Bytes / t.base.DType.Size() * t.element}) {
				if s.time(p) != never && !slices.ContainsFunc(check.Finalists, func(f Finalist) bool {
					return f.Label == label(p)
				}) {
					check.Finalists, programs = append(check.Finalists, Finalist{Label: label(p), Predicted: s.time(p) / 1000}),
						append(programs, p)
				}
			}
			r.Checks = append(r.Checks, check)
		}
	}
	if err := searches[0].err(); err != nil {
		return err
	}
	times, err := request.Measure(ctx, programs)
	if err != nil {
		return fmt.Errorf("cannot measure on %d ranks: %w", request.Ranks[team], err)
	}
	for i := first; i < len(r.Checks); i++ {
		check := &r.Checks[i]
		for j := range check.Finalists {
			check.Finalists[j].Measured, times = times[0].Nanoseconds(), times[1:]
		}
		check.Confirmed = !slices.ContainsFunc(check.Finalists, func(f Finalist) bool {
			return f.Measured*(1+request.MinGain) < check.Finalists[0].Measured
		})
		if !check.Confirmed {
			r.note("%s: real runs do not confirm every choice on %d ranks; make a machine file with collsim calibrate, "+
				"and tune for that", check.Collective, check.Ranks)
		}
	}
	return nil
}

func (s *search) finalists(at point) []*coll.Program {
	chosen, winner := s.chosen(at)
	var others []*coll.Program
	for i := range s.offers {
		if o := &s.offers[i]; o != chosen && s.timeOf(o, at, nil) != never {
			others = append(others, s.program(o, at, nil))
		}
	}
	slices.SortStableFunc(others, func(a, b *coll.Program) int { return cmp.Compare(s.time(a), s.time(b)) })
	all := append([]*coll.Program{winner}, others[:min(1, len(others))]...)
	if s.Library.isUCC() {
		all = append(all, s.baseline(at))
	}
	return all
}
