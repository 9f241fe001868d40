package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// addStaged adds a twin that always stages for each algorithm that is named, or
// else for the baseline, where the machine tells device from host memory and no
// parameter speaks of staging.
func (c *comparison) addStaged(s *selection, race *contest, named bool) {
	stages := func(t target.Target) bool {
		return slices.ContainsFunc(t.About().Params, func(p coll.Param) bool { return p.Name == "staged" })
	}
	m := c.model.machine
	if m == nil || m.GPU == nil || valueOr(s.memory, coll.Host) == coll.Host || slices.ContainsFunc(race.targets, stages) {
		return
	}
	for direct, t := range race.targets {
		if v, ok := t.(*target.Variant); ok && (named || v.Label == baselineName) && v.Staged() != nil {
			twin := s.contender(v.Staged())
			twin.Fault = race.contenders[direct].Fault
			c.twins = append(c.twins, [2]int{len(race.contenders), direct})
			race.contenders = append(race.contenders, twin)
		}
	}
}

// A crossover says up to which size staging pays for one algorithm and team size.
type crossover struct {
	Algorithm string `json:"algorithm"`
	Ranks     int    `json:"ranks"`
	// Bytes is the end of the last range in which it wins, or -1. Open is set if that is the largest size compared.
	Bytes int  `json:"staged_wins_up_to_bytes"`
	Open  bool `json:"wins_at_largest_size"`
	// From is the smallest size compared in that range.
	From int `json:"staged_wins_from_bytes"`
}

func (c *comparison) findCrossovers(ctx context.Context) error {
	for _, twin := range c.twins {
		wins := func(i int) bool { return compare.Beats(&c.rows[i].Cells[twin[0]], &c.rows[i].Cells[twin[1]]) }
		for lo, hi := 0, 0; lo < len(c.rows); lo = hi {
			last := -1
			for ; hi < len(c.rows) && c.rows[hi].Call.Ranks == c.rows[lo].Call.Ranks; hi++ {
				if wins(hi) {
					last = hi
				}
			}
			cells := c.rows[lo].Cells
			x := crossover{Algorithm: cells[twin[1]].Label, Ranks: c.rows[lo].Call.Ranks, Bytes: -1, From: -1,
				Open: last == hi-1}
			for i := last; i >= lo && wins(i); i-- {
				x.Bytes, x.From = compare.Size(&c.rows[last].Call), compare.Size(&c.rows[i].Call)
			}
			if last >= 0 && !x.Open {
				pair := [2]compare.Contender{*cells[twin[0]].Contender, *cells[twin[1]].Contender}
				call, err := compare.Crossover(ctx, pair, c.rows[last].Call, c.rows[last+1].Call.Count, c.model.Model)
				x.Bytes = compare.Size(&call)
				if err != nil {
					return err
				}
			}
			c.crossovers = append(c.crossovers, x)
		}
	}
	return nil
}

func (c *comparison) crossoverText() string {
	if c.crossovers == nil {
		return ""
	}
	text := "\nHost staging, by the size on one rank:\n"
	for _, x := range c.crossovers {
		verdict := fmt.Sprintf("wins from %s up to the crossover at %s", units.Size(x.From), units.Volume(float64(x.Bytes)))
		if x.Bytes < 0 {
			verdict = "wins at none of these sizes"
		} else if x.Open {
			verdict = fmt.Sprintf("wins from %s, and still at %s", units.Size(x.From), units.Size(x.Bytes))
		}
		text += fmt.Sprintf("  %s on %s: staged %s\n", x.Algorithm, units.Plural(x.Ranks, "rank"), verdict)
	}
	return text
}
