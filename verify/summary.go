package verify

import (
	"math"
	"slices"

	"github.com/collsim/collsim/internal/stream/probe"
)

// conclude searches, unless the fixed cases have shown a fault already, and
// turns all outcomes into the coverage, with the faults of the smallest teams first.
func (s *sweep) conclude(t *trial, effort int) (Coverage, error) {
	all, coverage := s.settledOutcomes(), Coverage{Algorithm: s.alg}
	coverage.reach = newReach(s.sweeper)
	coverage.reach.brief = s.brief
	var h *hunt
	if effort > 0 && !slices.ContainsFunc(all, func(o outcome) bool { return len(o.faults) > 0 }) {
		h = t.search(effort)
		all = append(all, h.outcomes...)
	}
	for i := range all {
		coverage.count(&all[i])
	}
	slices.Sort(coverage.Ranks)
	coverage.Ranks = slices.Compact(coverage.Ranks)
	if h != nil && h.failed == nil {
		h.concludeWithoutFault(&coverage)
	}
	ranks := map[Kind]int{}
	for _, k := range kinds {
		first := slices.IndexFunc(all, func(o outcome) bool { return o.has(k) })
		if first < 0 {
			continue
		}
		f, smallest := t.smallest(all, &all[first], k)
		ranks[k] = smallest.call.Ranks
		if slices.Contains(all[first].faults, k) {
			coverage.Faults = append(coverage.Faults, f)
		} else {
			coverage.Warnings = append(coverage.Warnings, f)
		}
	}
	slices.SortStableFunc(coverage.Faults, func(a, b Finding) int { return ranks[a.Kind] - ranks[b.Kind] })
	return coverage, t.err
}

// concludeWithoutFault tries the variations, and notes what the search has reached.
func (h *hunt) concludeWithoutFault(c *Coverage) {
	h.spent = 0 // they have a share of their own
	for _, k := range variationKinds {
		if k == MixedTypes && h.DType != nil && h.Vector.Block > 0 && !slices.Contains(h.checker.options.Require, k) {
			continue // the space fixes the datatype
		}
		found, checked := h.vary(k)
		switch {
		case found != nil && slices.Contains(h.checker.options.Require, k):
			c.Faults = append(c.Faults, found...)
			c.Cases++
			c.Failed++
		case found != nil:
			c.Warnings = append(c.Warnings, found...)
		case checked:
			c.reach.variations = append(c.reach.variations, k)
		}
	}
	c.reach.searched, c.reach.thresholds = true, h.thresholds
	if h.source != nil {
		c.reach.unreached = h.unreached()
	}
}

// smallest returns the finding of a kind for the smallest case that has it, starting from the first.
func (t *trial) smallest(all []outcome, first *outcome, k Kind) (Finding, testCase) {
	if k == Timeout {
		f := *first.timeout
		f.Pattern = t.pattern(all, nil, k)
		return f, first.testCase
	}
	var more []*outcome // further cases that have the finding
	fails := func(tc testCase) bool {
		out, _ := t.within(tc, generous(tc.call.Ranks)+4*first.cost)
		if out.has(k) {
			more = append(more, &out)
		}
		return out.has(k)
	}
	smallest := first.testCase
	if slices.Contains(first.faults, k) || k == SendOverlap {
		smallest = t.shrink(smallest, fails)
	}
	for _, tc := range t.neighbours(smallest) {
		if first.cost < generous(DefaultRanks) {
			fails(tc)
		}
	}
	f := t.explain(smallest, k, first.cost)
	f.Pattern = t.pattern(all, more, k)
	return f, smallest
}

// settledOutcomes returns the outcomes as a single thread would have them: after
// a timeout all are skipped, however far other threads had come.
func (s *sweep) settledOutcomes() []outcome {
	all := slices.DeleteFunc(slices.Concat(s.outcomes...), func(o outcome) bool { return o.dropped })
	hung := slices.IndexFunc(all, func(o outcome) bool { return o.has(Timeout) })
	if hung < 0 {
		return all
	}
	for i := hung + 1; i < len(all); i++ {
		all[i] = outcome{skipped: true, source: all[i].source}
	}
	// How many random cases were drawn depends on when the first failed.
	rest := slices.DeleteFunc(all[hung+1:], func(o outcome) bool { return o.source == atRandom })
	return append(all[:hung+1], rest...)
}

// explain checks a case again, for the words of one kind of finding. cost is that of a case like it, or 0.
func (t *trial) explain(tc testCase, k Kind, cost int) Finding {
	a := attempt{explain: true}
	if k.isWarning() && cost > 0 { // which spares it the estimate, and the later calls that it need not list
		a.log = &probe.Log{Limit: math.MaxInt}
	}
	report, err := t.check(tc, a)
	for _, f := range slices.Concat(report.Faults, report.Warnings) {
		if f.Kind == k {
			return f
		}
	}
	if t.err == nil {
		t.err = err
	}
	o := t.checker.options
	o.Target = t.part(tc).String()
	return Finding{
		Kind: k, Message: "found once but not again: the algorithm must depend on its arguments alone",
		Reproduce: o.reproduce(nil, finding{kind: k}),
	}
}

func (c *Coverage) count(o *outcome) {
	c.reach.add(o)
	switch {
	case o.skipped:
		c.Skipped++
	case o.unsupported != nil:
		c.Unsupported++
		if c.Refusal == "" {
			c.Refusal = o.unsupported.Error()
		}
	default:
		c.Cases++
		c.Ranks = append(c.Ranks, o.call.Ranks)
		c.Random += number(o.source == atRandom)
		c.Failed += number(len(o.faults) > 0)
	}
}
