package tune

import (
	"context"
	"fmt"
	"slices"

	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
)

// A Check is the real runs for one range, at its middle sample.
type Check struct {
	Collective string `json:"collective"`
	Ranks      int    `json:"ranks"`
	Bytes      int    `json:"bytes"`
	// Finalists are the chosen one, the runner-up and the library's default, without repeats.
	Finalists []Finalist `json:"finalists"`
	// Confirmed is set if none beat the first by a gain that matters.
	Confirmed bool `json:"confirmed"`
}

// A Finalist is a candidate that was run.
type Finalist struct {
	Label     string  `json:"label"`
	Predicted float64 `json:"predicted_ns"`
	Measured  float64 `json:"measured_ns"`
	// Interval is that of Predicted.
	compare.Interval

	program *coll.Program
}

// confirm runs the finalists of the team with a given index. It leaves the settings
// as they are: the machine that measures need not be the one that was tuned.
func confirm(ctx context.Context, all *session, team int, r *Result) error {
	var programs []*coll.Program
	first := len(r.Checks)
	for i, s := range all.searches {
		t, table := s.teams[team], &r.Tables[i*len(s.teams)+team]
		for j := range table.Ranges {
			points := table.PointsIn(j)
			if len(points) == 0 {
				continue
			}
			check := Check{Collective: table.Collective, Ranks: table.Ranks, Bytes: points[(len(points)-1)/2].Bytes}
			check.Finalists = s.finalists(point{t, check.Bytes / t.base.DType.Size() * t.element})
			for _, f := range check.Finalists {
				programs = append(programs, f.program)
			}
			r.Checks = append(r.Checks, check)
		}
	}
	if err := all.err(); err != nil {
		return err
	}
	times, err := all.Measure(ctx, programs)
	if err != nil {
		return fmt.Errorf("cannot measure on %d ranks: %w", all.Ranks[team], err)
	}
	for i := first; i < len(r.Checks); i++ {
		check := &r.Checks[i]
		for j := range check.Finalists {
			check.Finalists[j].Measured = times[j].Nanoseconds()
		}
		times = times[len(check.Finalists):]
		check.Confirmed = !slices.ContainsFunc(check.Finalists, func(f Finalist) bool {
			return f.Measured*(1+all.MinGain) < check.Finalists[0].Measured
		})
		if !check.Confirmed {
			r.note("%s: real runs do not confirm every choice on %d ranks; make a machine file with collsim calibrate, "+
				"and tune for that", check.Collective, check.Ranks)
		}
	}
	return nil
}

func (s *search) finalists(at point) (all []Finalist) {
	add := func(p *coll.Program, name string) {
		again := slices.ContainsFunc(all, func(f Finalist) bool { return s.variant(f.program) == s.variant(p) })
		if !again && s.time(p) != never {
			ns := s.time(p) / 1000
			likely := compare.DoubtOf(s.Model, at.call()).Around(ns)
			all = append(all, Finalist{Label: name, Predicted: ns, Interval: likely, program: p})
		}
	}
	_, winner, name := s.chosen(at)
	add(winner, name)
	var second *coll.Program
	least := never
	for i := range s.offers {
		o := &s.offers[i]
		if p := s.offered(o, at, nil); s.variant(p) != s.variant(winner) && s.within(p, least) < least && o.isSound() {
			second, name = p, o.label(p)
			least = s.time(p)
		}
	}
	add(second, name)
	add(s.baseline(at), label(s.baseline(at)))
	return all
}
