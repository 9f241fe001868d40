// Package emit turns an algorithm into code that runs in a library, and proves that code by reading it back.
package emit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/format/mpi"
	"github.com/collsim/collsim/verify"
)

// A Source is an algorithm on one team.
type Source struct {
	Name string
	Bind func(coll.Call) (*coll.Program, error)
	// Call has all but the count, the root and the mode.
	Call coll.Call
	// Root and InPlace, if set, are the only ones that the algorithm is asked for.
	Root    *int
	InPlace *bool
	// Largest, if not 0, is the largest count that it can be run on in good time. Multiple divides all that it takes.
	Largest, Multiple int
}

// A FaultError says that an algorithm is wrong.
type FaultError struct {
	Name string
	verify.Finding
}

func (e *FaultError) Error() string { return fmt.Sprintf("FAULT in %s, %v", e.Name, e.Finding) }

// A Plan is an algorithm on one team as tables, for all counts at which its shape is known.
type Plan struct {
	*Source
	// Rules are for a C file. Those for one width come before those for any.
	Rules []mpi.Rule
	// Sampled counts were compared with the algorithm, and Proved calls went through the verifier.
	Sampled, Proved int
	// Unequal is set if ranks may get different floating-point bits.
	Unequal bool
	// Remark follows the line that describes it.
	Remark string
}

// A stretch is the counts for which a fit holds.
type stretch struct {
	*fit
	from, to int
}

const (
	// mostStretches bounds how many shapes of an algorithm are kept. Shorter calls go to the library.
	mostStretches = 6
	// proofBudget is the operations that the proofs of a stretch may take, beyond its first and last count.
	proofBudget = 1_000_000
)

// widths has a type for each size of element that gets tables of its own, if the algorithm tells it apart.
var widths = []coll.DType{coll.Uint8, coll.Int16, coll.Float32, coll.Float64, coll.Complex64}

// Infer finds the plan of an algorithm. The error is a [*FaultError] if that is wrong, or says why it has no plan.
func Infer(ctx context.Context, source *Source) (*Plan, error) {
	p := &Plan{Source: source}
	main := p.sampler(ctx, source.Call)
	stretches, err := main.stretches()
	if err != nil {
		return nil, err
	}
	anyWidth, err := p.rulesOf(main, stretches)
	if err != nil {
		return nil, err
	}
	for _, dtype := range widths {
		if dtype.Size() == source.Call.DType.Size() || dtype.Size() > 1 && !source.Call.Collective.Reduces() {
			continue
		}
		if err := p.addWidth(ctx, dtype, stretches); err != nil {
			return nil, err
		}
	}
	p.Rules = append(p.Rules, anyWidth...)
	if source.Call.Nodes != nil {
		unplaced := source.Call
		unplaced.Nodes = nil
		if !p.sampler(ctx, unplaced).follows(stretches) {
			for i := range p.Rules {
				p.Rules[i].Nodes = source.Call.Nodes
			}
		}
	}
	return p, ctx.Err()
}

func (p *Plan) sampler(ctx context.Context, call coll.Call) *sampler {
	return &sampler{Source: p.Source, ctx: ctx, call: call, counts: map[int]bool{}}
}

// addWidth adds rules for a type on which the algorithm departs from some stretches. Where it has no fixed shape
// on that type it adds none: an algorithm never looks into its elements, so the others are right for it too.
func (p *Plan) addWidth(ctx context.Context, dtype coll.DType, usual []stretch) error {
	call := p.Call
	call.DType = dtype
	s := p.sampler(ctx, call)
	if s.follows(usual) {
		return nil
	}
	own, err := s.stretches()
	if err != nil {
		return ctx.Err()
	}
	rules, err := p.rulesOf(s, own)
	for _, r := range rules {
		r.Width = dtype.Size()
		p.Rules = append(p.Rules, r)
	}
	return err
}

// follows reports whether the algorithm does what some stretches say, at their ends and in between.
func (s *sampler) follows(stretches []stretch) bool {
	for _, st := range stretches {
		for _, count := range []int{st.from, st.from + (st.to-st.from)/1021, st.to - st.to%st.period, st.to} {
			if same, _ := s.agrees(st.fit, max(count, st.from)); !same { // an error is a departure too
				return false
			}
		}
	}
	return true
}

// largestCount returns the last that a table serves. Without an operator it counts words, which may pass MPI's counts.
func largestCount(kind coll.Collective) int {
	if kind.Reduces() {
		return math.MaxInt32
	}
	return 1<<38 - 1
}

// top returns the largest count to sample.
func (s *sampler) top() int { return cmp.Or(s.Largest, largestCount(s.call.Collective)) }

// stretches returns those of the algorithm, from the longest counts down. The first must reach the top.
func (s *sampler) stretches() (all []stretch, err error) {
	if err := s.checkGrowth(); err != nil {
		return nil, err
	}
	most := mostPeriod
	for to := s.top(); to >= 16+4*s.call.Ranks && len(all) < mostStretches; {
		f, err := s.fitBelow(to, most)
		from := to
		if f != nil {
			from, err = s.lowest(f, to)
		}
		switch {
		case err != nil && (all == nil || !errors.Is(err, errWide)):
			return nil, err
		case all == nil && (f == nil || from > to/4):
			return nil, errors.New("its steps or offsets follow no fixed pattern from any count on: " +
				"cut the vector into a fixed number of parts, with split or by division")
		case f == nil || from > to:
			to /= 2
			continue
		}
		most = max(256, 8*s.call.Ranks, 4*f.period)
		all = append(all, stretch{f, from, to})
		to = from - 1
	}
	return all, nil
}

// checkGrowth refuses an algorithm whose operations keep growing with the count, before they take long to list.
func (s *sampler) checkGrowth() error {
	var counts, ops []int
	for count := s.top(); count > 16*s.call.Ranks; count /= 4 {
		counts = slices.Insert(counts, 0, count)
	}
	grew := func() bool {
		n := len(ops)
		return n >= 2 && ops[n-2] > 0 && ops[n-1] >= ops[n-2]+ops[n-2]/2
	}
	for _, count := range counts {
		taken, err := s.take(count, false)
		switch {
		case grew() && (err != nil || count == s.top() && 2*taken.ops >= 3*ops[len(ops)-1]):
			n := len(ops)
			return notFixed(ops[n-2:], counts[n-2:])
		case errors.Is(err, errLong):
			return fmt.Errorf("it takes more than %s operations at the count %d: give fewer ranks or segments",
				units.Count(mostInCall), count)
		case err != nil:
			return err
		}
		ops = append(ops, taken.ops)
	}
	return s.checkLateGrowth()
}

// checkLateGrowth refuses an algorithm whose segments stop growing so late that only the longest counts have more.
func (s *sampler) checkLateGrowth() error {
	const steps = 4
	unit := 60 * s.call.Ranks
	for 2*unit*steps <= s.top() {
		unit *= 2
	}
	var counts, ops []int
	for count := unit; count <= min(steps*unit, s.top()); count += unit {
		taken, err := s.take(count, false)
		if err != nil || ops != nil && taken.ops <= ops[len(ops)-1] {
			return err
		}
		counts, ops = append(counts, count), append(ops, taken.ops)
	}
	if len(ops) < steps {
		return nil
	}
	return notFixed(ops[steps-2:], counts[steps-2:])
}

func notFixed(ops, counts []int) error {
	return fmt.Errorf("its shape is not fixed: it has %d operations at the count %d, and %d at %d; "+
		"give it a fixed number of segments, not a fixed size", ops[0], counts[0], ops[1], counts[1])
}

// rulesOf proves some stretches, and returns their rules.
func (p *Plan) rulesOf(s *sampler, stretches []stretch) (rules []mpi.Rule, err error) {
	var refusal error
	for _, st := range slices.Backward(stretches) {
		refusal = cmp.Or(refusal, st.classes[0].refusal)
		if err := p.prove(s, st); err != nil {
			return nil, err
		}
		if s.Largest != 0 && st.to == s.Largest { // reading it back will try the larger counts
			st.to = largestCount(s.call.Collective)
		}
		tables, err := s.tables(st)
		if err != nil {
			return nil, err
		}
		for _, t := range tables {
			rules = append(rules, mpi.Rule{Table: t, Name: p.Name, From: st.from, To: st.to})
		}
	}
	p.Sampled += len(s.counts)
	if rules == nil && s.call.DType == p.Call.DType {
		return nil, cmp.Or(refusal, errors.New("it takes no call"))
	}
	return rules, nil
}

// prove checks the algorithm at the end of a stretch, and at its first count with each remainder, within a budget.
func (p *Plan) prove(s *sampler, st stretch) error {
	counts := []int{st.to}
	for _, c := range st.classes {
		stride := 1 + c.ops*st.period/proofBudget
		for i := 0; i < len(c.remainders); i += stride {
			counts = append(counts, firstWith(st.from, st.period, c.remainders[i]))
		}
	}
	slices.Sort(counts)
	for _, count := range counts {
		err := s.calls(min(count, st.to), func(_, _ int, program *coll.Program, err error) error {
			if isRefusal(err) {
				return nil
			} else if err != nil {
				return err
			}
			report, err := verify.Check(s.ctx, program, verify.Options{Repeat: verify.RepeatNever, SelfTimed: s.Largest != 0})
			if err == nil && !report.OK() {
				return &FaultError{p.Name, report.Faults[0]}
			}
			p.Proved++
			p.Unequal = p.Unequal ||
				slices.ContainsFunc(report.Warnings, func(f verify.Finding) bool { return f.Kind == verify.Identical })
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// firstWith returns the first count from one on that has a remainder.
func firstWith(from, period, remainder int) int {
	return from + ((remainder-from)%period+period)%period
}

// Within returns a plan that serves only the counts of least to most bytes, where most is 0 for no bound.
func (p *Plan) Within(least, most int) *Plan {
	narrow := *p
	narrow.Rules = nil
	for _, r := range p.Rules {
		r.Least, r.Most = least, most
		if from, to := narrow.countsOf(r); from <= to {
			narrow.Rules = append(narrow.Rules, r)
		}
	}
	return &narrow
}

// countsOf returns the counts that a rule serves, in its own width or else in the plan's.
func (p *Plan) countsOf(r mpi.Rule) (from, to int) {
	width := cmp.Or(r.Width, p.Call.DType.Size())
	return max(r.From, (r.Least+width-1)/width), min(r.To, cmp.Or(r.Most, math.MaxInt)/width)
}
