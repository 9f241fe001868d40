package verify

import (
	"cmp"
	"context"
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

	reach *reach // see Scope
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
	// brief is set if it is one of very many. Its tasks then have a budget beyond their plain cases.
	brief bool
}

func (s *sweep) endFrom(task int) {
	for open := s.alive.Load(); int64(task) < open && !s.alive.CompareAndSwap(open, int64(task)); {
		open = s.alive.Load()
	}
}

// Sweep checks algorithms over a space of calls, on as many cores as Go may use.
// The result does not depend on their number. It is an error if no valid call lies in the space.
func Sweep(ctx context.Context, algorithms []*coll.Algorithm, space Space, o Options) ([]Coverage, error) {
	if len(space.Ranks) == 0 {
		space.Ranks = nil
	}
	if err := cmp.Or(o.validate(), space.validate(algorithms)); err != nil {
		return nil, err
	}
	teams, job := space.teams(), jobs.From(ctx)
	sweeps, cores := make([]*sweep, len(algorithms)), runtime.GOMAXPROCS(0)
	for i, alg := range algorithms {
		sweeps[i] = &sweep{sweeper: newSweeper(alg, space, &o), outcomes: make([][]outcome, len(teams)+1)}
		sweeps[i].brief = len(algorithms) > manyAlgorithms
		if err := sweeps[i].checkPossible(); err != nil {
			return nil, err
		}
		sweeps[i].alive.Store(math.MaxInt64)
		if err := sweeps[i].checkSize(ctx, &checker{options: o}, teams); err != nil {
			return nil, err
		}
		fit, err := job.AtOnce(sweeps[i].memory)
		cores = min(cores, fit)
		if err != nil {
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
	advance := func(by int) { // the search takes about as long as the tasks
		if progress != nil {
			progress(float64(done.Add(int64(by))) / float64(2*len(sweeps)*tasks))
		}
	}
	err := inParallel(len(sweeps)*tasks, func(ctx context.Context, c *checker, i int) (err error) {
		if job.Mine(i/tasks + i%tasks) {
			err = sweeps[i/tasks].resumeTask(ctx, c, i%tasks, teams)
		}
		advance(1)
		return err
	})
	if err == nil {
		err = inParallel(len(sweeps), func(ctx context.Context, c *checker, i int) (err error) {
			// What a search tries depends on what it finds, so it is not saved: a merge does it.
			effort := space.effort(len(sweeps))
			if job.ForMerge() || !job.Mine(i) {
				effort = 0
			}
			coverages[i], err = sweeps[i].conclude(sweeps[i].newTrial(ctx, c), effort)
			advance(tasks)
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

// manyAlgorithms is more than any one collective has.
const manyAlgorithms = 48

// sweepOps is the most operations of one algorithm's sweep: about an hour.
const sweepOps = 1e10

// checkSize refuses a sweep that is too large, going by one case on each large team.
func (s *sweep) checkSize(ctx context.Context, guardian *checker, teams []int) error {
	total := 0.0
	for _, p := range slices.Backward(teams) {
		if p <= RepeatRanks && p < teams[len(teams)-1] || p <= DefaultRanks {
			break
		}
		counts := s.counts(p)
		c, ok := s.build(draft{ranks: p, count: min(11*p+7, slices.Max(counts))})
		program, err := coll.Bind(s.alg, c.call, c.settings)
		if !ok || err != nil {
			continue
		}
		// A panic or an endless loop will show in the sweep.
		var size estimate.Size
		if _, finished := guardian.guard(ctx, func(m *machine) {
			size, _ = estimate.Of(program, m.pulse.beat)
		}); !finished || size.Endless && isSmall(program) {
			return ctx.Err()
		}
		if err := size.Check("verify", estimate.VerifyOps, memoryFor(program, size)); err != nil {
			return fmt.Errorf("%v on %d ranks: %w", s.alg, p, err)
		}
		s.memory = max(s.memory, memoryFor(program, size))
		cases := 8*len(counts) + choices(2*p, s.alg.Collective.Rooted() && s.Root == nil)
		total += float64(cases) * (size.Ops + 10*float64(p))
		if total > sweepOps {
			return &estimate.TooLargeError{Reason: fmt.Sprintf(
				"the sweep of %v is too large: it has more than %s operations, the limit; give fewer team sizes, "+
					"or fix the count and the root", s.alg, units.Count(sweepOps))}
		}
	}
	return nil
}

func (s *sweep) runTask(task int, teams []int, try func(testCase) (outcome, error)) (err error) {
	record := func(tc testCase) (passed bool) {
		var out outcome
		if err == nil {
			out, err = try(tc)
			if task == len(teams) {
				out.source = atRandom
			}
			s.outcomes[task] = append(s.outcomes[task], out)
		}
		return len(out.faults) == 0
	}
	if task < len(teams) {
		for tc := range s.cases(teams[task]) {
			record(tc)
			if err != nil {
				break
			}
		}
		return err
	}
	n := s.randomCases()
	if n > 0 {
		name := fnv.New32a()
		_, _ = name.Write([]byte(s.alg.String())) // a hash never fails
		forAll(s.generator(), n, s.Seed<<32+int64(name.Sum32()), record)
	}
	return err
}

// try checks a case of a task, unless a timeout has ended that.
func (s *sweep) try(t *trial, task int, tc testCase) (outcome, error) {
	if int64(task) >= s.alive.Load() {
		return outcome{testCase: tc, skipped: true}, nil
	}
	var out outcome
	switch p := tc.call.Ranks; {
	case task == len(s.outcomes)-1 && s.Ranks == nil:
		each := 150_000
		if s.brief {
			each /= 10
		}
		out = t.tryDrawn(tc, each*s.randomCases())
	case s.brief && !tc.plain && t.spent > 10_000+2500*p:
		out = outcome{testCase: tc, skipped: true, dropped: true}
	default:
		out = t.try(tc)
	}
	if out.timeout != nil {
		s.endFrom(task)
	}
	return out, t.err
}
