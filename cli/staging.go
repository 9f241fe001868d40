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
		if c.showsStaged {
			s.warnf("--staged has no effect: it needs --mem cuda, a machine with GPUs, and no parameter of staging")
		}
		return
	}
	for direct, t := range race.targets {
		if v, ok := t.(*target.Variant); ok && (named || v.Label == c.baseline) && v.Staged() != nil &&
			(c.showsStaged || !v.Algorithm.UsesHardware) { // the kernels of a GPU take no host memory
			twin := s.contender(v.Staged())
			twin.Fault = race.contenders[direct].Fault
			c.twins = append(c.twins, [2]int{len(race.contenders), direct})
			race.contenders = append(race.contenders, twin)
		}
	}
}

// hideStaged takes the twins out of the table, unless they were asked for.
func (c *comparison) hideStaged() {
	for i := 0; i < len(c.rows) && c.twins != nil && !c.showsStaged; i++ {
		c.rows[i].Cells = c.rows[i].Cells[:c.twins[0][0]]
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
		leads, err := compare.Leads(ctx, c.rows, twin[0], twin[1], c.model.Model)
		if err != nil {
			return err
		}
		for _, lead := range leads {
			c.crossovers = append(c.crossovers, crossover{
				Algorithm: c.rows[0].Cells[twin[1]].Label, Ranks: lead.Ranks, Bytes: lead.To, Open: lead.Open, From: lead.From,
			})
		}
	}
	return nil
}

func (c *comparison) crossoverText() string {
	if !slices.ContainsFunc(c.crossovers, func(x crossover) bool { return x.Bytes >= 0 || c.showsStaged }) {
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
