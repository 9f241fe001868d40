package verify

import (
	"context"
	"slices"
)

// summarise turns the outcomes of an algorithm's cases into its coverage, with
// the faults of the smallest teams first.
func (s *sweep) summarise(ctx context.Context, c *checker) (Coverage, error) {
	all, coverage := s.settledOutcomes(), Coverage{Algorithm: s.alg}
	for i := range all {
		coverage.count(&all[i])
	}
	slices.Sort(coverage.Ranks)
	coverage.Ranks = slices.Compact(coverage.Ranks)
	ranks := map[Kind]int{}
	for _, k := range kinds {
		first := slices.IndexFunc(all, func(o outcome) bool { return o.has(k) })
		if first < 0 {
			continue
		}
		f, smallest, isFault := all[first].timeout, all[first].testCase, slices.Contains(all[first].faults, k)
		var more []*outcome // further cases that have the finding
		if k != Timeout {
			fails := func(tc testCase) bool {
				out, _ := s.try(ctx, c, len(s.outcomes), tc) // an error recurs in explain
				if out.has(k) {
					more = append(more, &out)
				}
				return out.has(k)
			}
			if isFault {
				smallest = s.shrink(smallest, fails)
			}
			for _, tc := range s.neighbours(smallest) {
				fails(tc)
			}
			var err error
			if f, err = s.explain(ctx, c, smallest, k); err != nil {
				return coverage, err
			}
		}
		if f.Pattern, ranks[k] = s.pattern(all, more, k), smallest.call.Ranks; isFault {
			coverage.Faults = append(coverage.Faults, f)
		} else {
			coverage.Warnings = append(coverage.Warnings, f)
		}
	}
	slices.SortStableFunc(coverage.Faults, func(a, b Finding) int { return ranks[a.Kind] - ranks[b.Kind] })
	return coverage, nil
}

// settledOutcomes returns the outcomes as a single thread would have them: after
// a timeout all are skipped, however far other threads had come.
func (s *sweep) settledOutcomes() []outcome {
	all := slices.Concat(s.outcomes...)
	hung := slices.IndexFunc(all, func(o outcome) bool { return o.has(Timeout) })
	if hung < 0 {
		return all
	}
	for i := hung + 1; i < len(all); i++ {
		all[i] = outcome{skipped: true, random: all[i].random}
	}
	// How many random cases were drawn depends on when the first failed.
	return append(all[:hung+1], slices.DeleteFunc(all[hung+1:], func(o outcome) bool { return o.random })...)
}

// explain checks a case again, for the words of one kind of finding.
func (s *sweep) explain(ctx context.Context, c *checker, tc testCase, k Kind) (Finding, error) {
	report, err := s.check(ctx, c, tc, true)
	for _, f := range slices.Concat(report.Faults, report.Warnings) {
		if f.Kind == k {
			return f, err
		}
	}
	return Finding{Kind: k, Message: "found once but not again: the algorithm must depend on its arguments alone", Reproduce: s.reproduce(c.options, tc, k)}, err
}

func (c *Coverage) count(o *outcome) {
	switch {
	case o.skipped:
		c.Skipped++
	case o.unsupported != nil:
		if c.Unsupported++; c.Refusal == "" {
			c.Refusal = o.unsupported.Error()
		}
	default:
		c.Cases, c.Ranks = c.Cases+1, append(c.Ranks, o.call.Ranks)
		if o.random {
			c.Random++
		}
		if len(o.faults) > 0 {
			c.Failed++
		}
	}
}
