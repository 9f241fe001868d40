package tune

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/units"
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

// confirm runs the finalists one at a time, and leaves the settings as they are:
// the machine that measures need not be the one that was tuned.
func (s *search) confirm(ctx context.Context, r *Result) error {
	for _, table := range r.Tables {
		for i := 0; i < len(table.Ranges) && table.kind == s.kind; i++ {
			points := table.PointsIn(i)
			if len(points) == 0 {
				continue
			}
			t, bytes := s.teams[slices.Index(s.Ranks, table.Ranks)], points[(len(points)-1)/2].Bytes
			check, err := s.check(ctx, point{t, bytes / t.base.DType.Size() * t.element})
			if err != nil {
				return err
			}
			if r.Checks = append(r.Checks, check); !check.Confirmed {
				r.note("%v: real runs do not confirm %s at %s on %d ranks; fit the model with collsim calibrate, and tune again",
					s.kind, check.Finalists[0].Label, units.Size(bytes), table.Ranks)
			}
		}
	}
	return s.err()
}

func (s *search) check(ctx context.Context, at point) (Check, error) {
	check := Check{Collective: s.kind.String(), Ranks: at.base.Ranks, Bytes: at.bytes(at.size), Confirmed: true}
	for _, p := range s.finalists(at) {
		if s.time(p) == never || slices.ContainsFunc(check.Finalists, func(f Finalist) bool { return f.Label == label(p) }) {
			continue
		}
		time, err := s.Measure(ctx, p)
		if err != nil {
			return check, fmt.Errorf("cannot measure %v %s at %s on %d ranks: %w", s.kind, label(p), units.Size(check.Bytes), check.Ranks, err)
		}
		check.Finalists = append(check.Finalists, Finalist{label(p), s.time(p) / 1000, time.Nanoseconds()})
		check.Confirmed = check.Confirmed && check.Finalists[0].Measured <= time.Nanoseconds()*(1+s.MinGain)
	}
	return check, nil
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
