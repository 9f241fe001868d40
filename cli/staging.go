package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// staging returns alg under host staging if one of the NAME=VALUE items asks for
// that, with the settings that switch it on; and otherwise alg itself.
func staging(alg *coll.Algorithm, items []string) (*coll.Algorithm, coll.Settings) {
	if staged := algos.Staged(alg); staged != nil {
		for _, item := range items {
			name, _, _ := strings.Cut(item, "=")
			if slices.IndexFunc(staged.Params, func(p coll.Param) bool { return p.Name == name }) >= len(alg.Params) {
				return staged, coll.Settings{"staged": 1}
			}
		}
	}
	return alg, coll.Settings{}
}

// addStaged adds a twin that always stages for each algorithm that args name, or
// else for the baseline, where the machine tells device from host memory and no
// parameter speaks of staging.
func (c *comparison) addStaged(s *selection, contenders []compare.Contender, args []string) ([]compare.Contender,
	error) {
	if m := c.model.machine; m == nil || m.GPU == nil || valueOr(s.memory, coll.Host) == coll.Host {
		return contenders, nil
	}
	variants, err := s.variants(args)
	if err != nil || slices.ContainsFunc(variants, func(v variant) bool {
		_, err := v.Param("staged")
		return err == nil
	}) {
		return contenders, err
	}
	for _, v := range variants {
		direct := slices.IndexFunc(contenders, func(c compare.Contender) bool { return c.Label == v.label })
		if v.Algorithm = algos.Staged(v.Algorithm); v.Algorithm != nil && direct >= 0 &&
			(len(args) > 1 || v.label == baselineName) {
			v.settings, v.label = maps.Clone(v.settings), v.label+" staged"
			v.settings["staged"], v.settings["stage_thresh"] = 1, coll.Inf
			c.twins, contenders = append(c.twins, [2]int{len(contenders), direct}), append(contenders, s.contender(v))
		}
	}
	return contenders, nil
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
