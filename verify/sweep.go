package verify

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
	jobs "github.com/collsim/collsim/internal/sweep"
)

// Coverage is the outcome of a sweep for one algorithm. Its report has the
// smallest case of each kind of finding.
type Coverage struct {
	Algorithm *coll.Algorithm
	Report
	// Cases were checked, of which Random were drawn at random and Failed have a fault.
	Cases, Random, Failed int
	// Unsupported cases lie beyond the algorithm's declared limits, and Skipped
	// ones beyond the verifier's, or after a timeout. Neither counts as a pass.
	Unsupported, Skipped int
	// Refusal is the reason for the first unsupported case.
	Refusal string
	// Ranks are the team sizes of the cases that were checked.
	Ranks []int
}

// An outcome is what became of one case.
type outcome struct {
	testCase
	faults, warnings []Kind
	unsupported      error
	skipped, random  bool
	timeout          Finding // if that is among the faults
}

func (o *outcome) checked() bool { return o.unsupported == nil && !o.skipped }
func (o *outcome) has(k Kind) bool {
	return slices.Contains(o.faults, k) || slices.Contains(o.warnings, k)
}

// sweep is the work for one algorithm: a task for each team size, and one for the random cases.
type sweep struct {
	*sweeper
	outcomes [][]outcome // by task
	// A timeout costs seconds and perhaps a core, so it ends its own task and
	// all later ones. Tasks below alive have met none.
	alive atomic.Int64
	// memory is the most bytes that one case is expected to need.
	memory float64
}

func (s *sweep) endFrom(task int) {
	for open := s.alive.Load(); int64(task) < open && !s.alive.CompareAndSwap(open, int64(task)); {
		open = s.alive.Load()
	}
}

// Sweep checks algorithms over a space of calls, on as many cores as Go may use.
// The result does not depend on their number.
func Sweep(ctx context.Context, algorithms []*coll.Algorithm, space Space, o Options) ([]Coverage, error) {
	teams := slices.Compact(slices.Sorted(slices.Values(space.Ranks)))
	if len(teams) == 0 {
		for space.Ranks = nil; len(teams) < DefaultRanks; {
			teams = append(teams, len(teams)+1)
		}
	}
	sweeps, job, cores := make([]*sweep, len(algorithms)), jobs.From(ctx), runtime.GOMAXPROCS(0)
	for i, alg := range algorithms {
		if err := alg.Validate(); err != nil {
			return nil, err
		}
		sweeps[i] = &sweep{sweeper: newSweeper(alg, space), outcomes: make([][]outcome, len(teams)+1)}
		sweeps[i].alive.Store(math.MaxInt64)
		if err := sweeps[i].checkSize(ctx, &checker{options: o}, teams); err != nil {
			return nil, err
		}
		fit, err := job.AtOnce(sweeps[i].memory)
		if cores = min(cores, fit); err != nil {
			return nil, fmt.Errorf("%v on %d ranks: %w", alg, teams[len(teams)-1], err)
		}
	}
	progress, done := o.Progress, atomic.Int64{}
	o.Progress, o.Target = nil, ""
	coverages, checkers := make([]Coverage, len(sweeps)), make(chan *checker, cores)
	for range cap(checkers) {
		c := &checker{options: o}
		defer c.close()
		checkers <- c
	}
	// inParallel runs n tasks, each with a checker to itself.
	inParallel := func(n int, task func(ctx context.Context, c *checker, i int) error) error {
		group, ctx := errgroup.WithContext(ctx)
		for i := 0; i < n && ctx.Err() == nil; i++ {
			c := <-checkers
			group.Go(func() error {
				defer func() { checkers <- c }()
				return task(ctx, c, i)
			})
		}
		return group.Wait()
	}
	tasks := len(teams) + 1
	err := inParallel(len(sweeps)*tasks, func(ctx context.Context, c *checker, i int) (err error) {
		if job.Mine(i/tasks + i%tasks) {
			err = sweeps[i/tasks].resumeTask(ctx, c, i%tasks, teams)
		}
		if progress != nil {
			progress(float64(done.Add(1)) / float64(len(sweeps)*tasks))
		}
		return err
	})
	if err == nil {
		err = inParallel(len(sweeps), func(ctx context.Context, c *checker, i int) (err error) {
			coverages[i], err = sweeps[i].summarise(ctx, c)
			return err
		})
	}
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	return coverages, nil
}

// sweepOps is the most operations of one algorithm's sweep: about an hour.
const sweepOps = 1e10

// checkSize refuses a sweep that is too large, going by one case on each large team.
func (s *sweep) checkSize(ctx context.Context, guardian *checker, teams []int) error {
	if _, err := s.alg.Resolve(s.fixed, 1, coll.EvenPlacement(1, 1)); err != nil {
		return err
	}
	if teams[0] < 1 || teams[len(teams)-1] > coll.MaxRanks {
		return fmt.Errorf("teams of %d to %d ranks are not possible: give 1 to %d", teams[0], teams[len(teams)-1], coll.MaxRanks)
	}
	total := 0.0
	for _, p := range slices.Backward(teams) {
		if p <= RepeatRanks && p < teams[len(teams)-1] || p <= DefaultRanks {
			break
		}
		counts := s.counts(p)
		c, ok := s.build(draft{ranks: p, count: counts[len(counts)-1]})
		program, err := coll.Bind(s.alg, c.call, c.settings)
		if !ok || err != nil {
			continue
		}
		// A panic or an endless loop will show in the sweep.
		var size estimate.Size
		if _, finished := guardian.guard(ctx, func(m *machine) { size, _ = estimate.Of(program, m.pulse.beat) }); !finished || size.Endless && isSmall(program) {
			return ctx.Err()
		}
		if err := size.Check("verify", estimate.VerifyOps, memoryFor(program, size)); err != nil {
			return fmt.Errorf("%v on %d ranks: %w", s.alg, p, err)
		}
		s.memory = max(s.memory, memoryFor(program, size))
		cases := 8*len(counts) + choices(2*p, s.alg.Collective.Rooted() && s.Root == nil)
		if total += float64(cases) * (size.Ops + 10*float64(p)); total > sweepOps {
			return &estimate.TooLargeError{Reason: fmt.Sprintf(
				"the sweep of %v is too large: it has more than %s operations, the limit; give fewer team sizes, or one with --count and --root", s.alg, units.Count(sweepOps))}
		}
	}
	return nil
}

func (s *sweep) runTask(task int, teams []int, try func(testCase) (outcome, error)) (err error) {
	record := func(tc testCase) (passed bool) {
		var out outcome
		if err == nil {
			out, err = try(tc)
			out.random = task == len(teams)
			s.outcomes[task] = append(s.outcomes[task], out)
		}
		return len(out.faults) == 0
	}
	if task < len(teams) {
		for tc := range s.cases(teams[task]) {
			if record(tc); err != nil {
				break
			}
		}
		return err
	}
	n := s.Random
	if n == 0 {
		n = 24
	}
	if n > 0 {
		name := fnv.New32a()
		_, _ = name.Write([]byte(s.alg.String())) // a hash never fails
		forAll(s.generator(), n, s.Seed<<32+int64(name.Sum32()), record)
	}
	return err
}

func (s *sweep) try(ctx context.Context, c *checker, task int, tc testCase) (outcome, error) {
	out := outcome{testCase: tc, skipped: int64(task) >= s.alive.Load()}
	if out.skipped {
		return out, nil
	}
	report, err := s.check(ctx, c, tc, false)
	if refusal, ok := errors.AsType[*coll.UnsupportedError](err); ok {
		out.unsupported, err = refusal.Reason, nil
	} else if _, ok := errors.AsType[*estimate.TooLargeError](err); ok {
		out.skipped, err = true, nil
	}
	for _, f := range report.Faults {
		if out.faults = append(out.faults, f.Kind); f.Kind == Timeout {
			out.timeout = f
			s.endFrom(task)
		}
	}
	for _, f := range report.Warnings {
		out.warnings = append(out.warnings, f.Kind)
	}
	return out, err
}

func (s *sweep) check(ctx context.Context, c *checker, tc testCase, explain bool) (Report, error) {
	if err := ctx.Err(); err != nil {
		return Report{}, err
	}
	program, err := coll.Bind(s.alg, tc.call, tc.settings)
	if crash, ok := errors.AsType[*coll.PanicError](err); ok { // in Supports
		return Report{Faults: []Finding{{Kind: crashKind(crash), Message: crash.Error(), Reproduce: s.reproduce(c.options, tc, Panic)}}}, nil
	}
	if err != nil {
		return Report{}, err
	}
	return c.check(ctx, program, explain)
}

// reproduce returns the command line for a case that has no program.
func (s *sweep) reproduce(o Options, tc testCase, k Kind) string {
	o.Target = (&coll.Part{Algorithm: s.alg, Call: tc.call, Settings: tc.settings}).String()
	return o.reproduce(nil, k)
}
