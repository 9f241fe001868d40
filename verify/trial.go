package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/stream/probe"
)

// An outcome is what became of one case.
type outcome struct {
	testCase
	faults, warnings []Kind
	unsupported      error
	// skipped is set if it was not checked, and costly if that is why.
	skipped, costly bool
	// dropped is set for a case that was left out to keep within a budget.
	dropped bool
	source  caseSource
	// drawn is the case that was too costly, if this one has been cut down from it.
	drawn   *testCase
	timeout *Finding // if that is among the faults
	cost    int
}

// caseSource says which part of a sweep has made a case.
type caseSource uint8

const (
	everyTeam caseSource = iota
	atRandom
	bySearch
)

func (o *outcome) checked() bool { return o.unsupported == nil && !o.skipped }
func (o *outcome) has(k Kind) bool {
	return slices.Contains(o.faults, k) || slices.Contains(o.warnings, k)
}

// A trial checks the cases of one task in turn. It learns what they usually
// cost, so that a count which multiplies the operations is soon noticed.
type trial struct {
	*sweeper
	ctx     context.Context
	checker *checker
	// err is the first error. After it, cases are skipped.
	err error
	// spent is the cost of all cases so far.
	spent int
	// baseline is the highest cost of a case with a small count, and ceiling the
	// count to which one was last cut down. Both are by team size.
	baseline, ceiling map[int]int
}

func (s *sweeper) newTrial(ctx context.Context, c *checker) *trial {
	return &trial{sweeper: s, ctx: ctx, checker: c, baseline: map[int]int{}, ceiling: map[int]int{}}
}

// generous is a cost that few algorithms reach on a team unless the count drives it.
func generous(ranks int) int { return 20_000 + 400*ranks*ranks }

// modest is the cost that a case with a large count may have.
func (t *trial) modest(ranks int) int {
	if t.Room > 0 {
		return 200*ranks + 20*ranks*ranks + t.baseline[ranks]
	}
	return 400*ranks + 4*t.baseline[ranks]
}

// smallCount is the largest count that is checked whatever it costs.
func (t *trial) smallCount(ranks int) int {
	if t.Room > 0 {
		return 3
	}
	return 11*ranks + 7
}

// try checks a case. If that is too costly and the count is open, it checks a smaller one instead.
func (t *trial) try(tc testCase) outcome {
	p, small := tc.call.Ranks, t.smallCount(tc.call.Ranks)
	if !t.countIsOpen() || tc.largest() <= small {
		out, _ := t.within(tc, generous(p))
		if out.costly {
			return t.fully(tc)
		}
		t.baseline[p] = max(t.baseline[p], out.cost)
		return out
	}
	limit := t.modest(p)
	if t.fragment(&tc) > 0 { // the count has been fitted to that
		limit = max(limit, min(generous(p), 2*p*t.baseline[p]+10_000))
	}
	out, _ := t.within(tc, limit)
	if !out.costly {
		return out
	}
	least := t.try(tc.withCount(small))
	if len(least.faults) > 0 || least.skipped {
		least.drawn = &tc
		return least
	}
	if t.modest(p) > limit {
		limit = t.modest(p)
		out, _ = t.within(tc, limit)
	}
	count := tc.largest() / 16
	if ceiling, ok := t.ceiling[p]; ok {
		count = min(count, ceiling)
	}
	for ; out.costly && count > small; count /= 16 {
		t.ceiling[p] = count
		out, _ = t.within(tc.withCount(count+tc.largest()%7), limit)
		out.drawn = &tc
	}
	if out.costly {
		out, out.drawn = least, &tc
	}
	return out
}

// tryDrawn is try for a random case on a team that nobody has asked for. All of them share a budget.
func (t *trial) tryDrawn(tc testCase, budget int) outcome {
	out := outcome{costly: true}
	for _, count := range unique([]int{tc.largest(), min(tc.largest(), 2*tc.call.Ranks+1)}) {
		if out.costly && t.spent < budget && (count == tc.largest() || t.countIsOpen()) {
			out, _ = t.within(tc.withCount(count), min(budget/2, 600_000))
			if count < tc.largest() {
				out.drawn = &tc
			}
		}
	}
	if out.costly {
		return outcome{testCase: tc, skipped: true, dropped: true}
	}
	return out
}

// within checks a case unless it costs more than limit.
func (t *trial) within(tc testCase, limit int) (outcome, *probe.Log) {
	log := &probe.Log{Limit: limit}
	out := t.outcomeOf(tc, attempt{log: log})
	if out.timeout == nil { // or the algorithm may still be running
		out.cost = log.Spent
		t.spent += log.Spent
		return out, log
	}
	return out, &probe.Log{}
}

// fully checks a case as far as the verifier's own limits allow.
func (t *trial) fully(tc testCase) outcome { return t.outcomeOf(tc, attempt{}) }

func (t *trial) outcomeOf(tc testCase, a attempt) outcome {
	out := outcome{testCase: tc}
	report, err := t.check(tc, a)
	_, tooLarge := errors.AsType[*estimate.TooLargeError](err)
	if refusal, ok := errors.AsType[*coll.UnsupportedError](err); ok {
		out.unsupported = refusal.Reason
	} else if tooLarge || errors.Is(err, probe.ErrCostly) {
		out.skipped, out.costly = true, true
	} else if err != nil {
		out.skipped, t.err = true, err
	}
	for _, f := range report.Faults {
		out.faults = append(out.faults, f.Kind)
		if f.Kind == Timeout {
			out.timeout = &f
		}
	}
	for _, f := range report.Warnings {
		out.warnings = append(out.warnings, f.Kind)
	}
	return out
}

func (t *trial) check(tc testCase, a attempt) (Report, error) {
	if err := errors.Join(t.err, t.ctx.Err()); err != nil {
		return Report{}, err
	}
	program, err := coll.Bind(t.alg, tc.call, tc.settings)
	if crash, ok := errors.AsType[*coll.PanicError](err); ok { // in Supports
		return Report{Faults: []Finding{t.checker.options.crashOf(t.part(tc), crash)}}, nil
	}
	if err != nil {
		return Report{}, err
	}
	if tc.later > 0 {
		a.later = append(a.later, tc.later)
	}
	if call := t.checker.options.Call; call > 0 {
		a.later = append(a.later, call)
	}
	report, err := t.checker.check(t.ctx, program, a)
	if err != nil {
		return Report{}, err
	}
	return report, nil
}

func (s *sweeper) part(tc testCase) *coll.Part {
	return &coll.Part{Algorithm: s.alg, Call: tc.call, Settings: tc.settings}
}

// crashOf returns the finding for a call on which the algorithm's Supports has panicked.
func (o Options) crashOf(part *coll.Part, crash *coll.PanicError) Finding {
	f, t := crashFinding(crash), &teller{}
	out := t.finding(f.kind, f.text(t), part.Algorithm.File)
	o.Target = part.String()
	out.Reproduce = o.reproduce(nil, f)
	return out
}
