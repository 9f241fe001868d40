// Package capture makes an algorithm of compiled code: a user's C function, or
// an installed UCC. A recorder runs that code in another process, notes what each
// rank sends, receives, copies and reduces, and the algorithm replays those steps.
package capture

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/stream/probe"
)

// A Source is code that can be recorded. It may be used concurrently.
type Source struct {
	Algorithm *coll.Algorithm
	Bounds    Bounds

	code   code
	traces cache
	// stalls is set once the code has hung without working. Each further glance would then take the whole timeout.
	stalls atomic.Bool

	mu      sync.Mutex
	traits  trait
	refusal *failure // of the smallest call
	refused [2]int   // its ranks and count
}

// Bounds say how far a sweep should go, since each of its cases has to be recorded first. What is zero sets no bound.
type Bounds struct {
	// DType and Memory are the only ones that the code takes.
	DType  *coll.DType
	Memory *coll.Memory
	// Room, MostRanks and Search are as in the verifier's Space.
	Room, MostRanks, Search int
}

// code is one kind of compiled code.
type code interface {
	// supports returns why a call need not be tried.
	supports(ranks int, a coll.Args) error
	// job returns what is to be recorded for a rank's call.
	job(ranks, rank int, a coll.Args) job
	record(j job, work int) *trace
	// run issues a rank's steps. get records a job within what the run may cost.
	run(c coll.Comm, a coll.Args, get func(job) *trace)
	// check returns why the trace of a call cannot stand for it.
	check(j job, get func(job) *trace) error
	caveats(seen trait) []string
	close()
}

// A job is a call on a whole team, without what the code cannot see.
type job struct {
	call   coll.Call
	params string
	// partial is set if the call has only what one rank knows of it, and warm if a smaller one comes first.
	partial, warm bool
	rank          int // that one
}

func (j job) key() string {
	c := &j.call
	return fmt.Sprint(c.Ranks, c.Count, c.Counts, c.Displs, c.DType, c.Op, c.Root, c.InPlace, c.Nodes, j.params, j.warm,
		j.rank)
}

const (
	// workPerOp is how much of a recorder's work takes as long as verifying an operation.
	workPerOp = 100
	// startOps is what it costs to start a recording, in operations.
	startOps = 200
	// unlimited work ends only by the clock.
	unlimited = 1 << 60
)

// glance is the work that is spent on learning whether a call is supported.
func glance(ranks int) int { return min(50_000+2_000*ranks*ranks, 10_000_000) }

func newSource(alg *coll.Algorithm, c code) *Source {
	s := &Source{Algorithm: alg, code: c}
	alg.Hidden = true
	alg.Supports = s.supports
	alg.Run = s.run
	return s
}

// Close ends the recorders.
func (s *Source) Close() { s.code.close() }

// Caveats returns what the recordings so far do not prove. The error says that the code cannot be proved at all.
func (s *Source) Caveats() ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal != nil {
		return s.code.caveats(s.traits), fmt.Errorf("cannot prove %v: %w", s.Algorithm, s.refusal)
	}
	return s.code.caveats(s.traits), nil
}

// Doubts completes sentences about the code that say why real runs may depart from the recordings so far.
func (s *Source) Doubts() (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.traits&sampled != 0 {
		lines = append(lines, "makes choices by timing, and this result is for one of its paths")
	}
	if s.traits&nested != 0 {
		lines = append(lines, "calls collectives, for which plain trees and rings stand in here")
	}
	return lines
}

func (s *Source) get(j job, work int) *trace {
	t := s.traces.get(j.key(), work, func() *trace { return s.code.record(j, work) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.traits |= t.traits
	if f := t.failure; f != nil && f.outcome == refused {
		size := [2]int{j.call.Ranks, j.call.Bytes()}
		if s.refusal == nil || cmp.Or(slices.Compare(size[:], s.refused[:]), cmp.Compare(f.site, s.refusal.site)) < 0 {
			s.refusal, s.refused = f, size
		}
	}
	return t
}

func (s *Source) supports(ranks int, a coll.Args) error {
	if a.Vector.HasGaps(coll.MaxBytes) {
		return errors.New("compiled code is recorded only with a datatype that has no gaps")
	}
	if err := s.code.supports(ranks, a); err != nil {
		return err
	}
	if s.stalls.Load() {
		return nil
	}
	get := func(j job) *trace { return s.get(j, glance(ranks)) }
	j := s.code.job(ranks, a.Root, a)
	switch f := get(j).failure; {
	case f == nil:
		return s.code.check(j, get)
	case f.outcome == declined || f.outcome == refused:
		return f
	case f.outcome == endless:
		s.stalls.Store(true)
	}
	return nil // a run will tell
}

func (s *Source) run(c coll.Comm, a coll.Args) {
	log := c.Probe()
	s.code.run(c, a, func(j job) *trace {
		if log == nil {
			return s.get(j, unlimited)
		}
		t := s.get(j, workPerOp*min(log.Limit, unlimited/workPerOp))
		if (c.Rank() == 0 || j.partial) && !log.Spend(startOps+t.work/workPerOp) {
			panic(probe.ErrCostly)
		}
		return t
	})
}

// raise ends a rank's run with what has ended the recording.
func (f *failure) raise(alg *coll.Algorithm, call *coll.Call) {
	crash := &coll.PanicError{Rank: f.rank, Site: f.site}
	isSmall := call.Ranks <= 64 && call.Ranks*call.Bytes() <= 1<<18
	switch {
	case f.outcome == declined || f.outcome == refused:
		crash.Value = &coll.UnsupportedError{Algorithm: alg, Reason: f}
	case f.outcome == costly:
		crash.Value = probe.ErrCostly
	case f.outcome == endless || f.outcome == lengthy && isSmall:
		crash.Value = fmt.Errorf("it %s; %w", f.text, coll.ErrEndless)
	case f.outcome == lengthy || f.outcome == tooLarge:
		crash.Value = &estimate.TooLargeError{
			Reason: fmt.Sprintf("the call is too large to record: %v; give fewer ranks or a smaller count", f),
		}
	default:
		crash.Value = &coll.Flaw{Kind: string(faultKinds[f.outcome]), Message: f.text}
	}
	panic(crash)
}

// A cache keeps the latest traces, since every rank of a call needs the same one, and many calls share one.
type cache struct {
	sync.Mutex
	young, old map[string]*entry
	steps      int // in young
}

type entry struct {
	sync.Mutex
	trace *trace
	work  int // that was allowed
}

// cacheSteps is the size at which the young traces become the old ones.
const cacheSteps = 300_000

// get returns the trace as it would be if it were recorded anew within some work.
func (c *cache) get(key string, work int, record func() *trace) *trace {
	c.Lock()
	e := cmp.Or(c.young[key], c.old[key], &entry{})
	if c.young == nil {
		c.young = map[string]*entry{}
	}
	c.young[key] = e
	c.Unlock()

	e.Lock()
	defer e.Unlock()
	if e.trace == nil || e.trace.failure != nil && e.trace.failure.outcome == costly && work > e.work {
		e.trace, e.work = record(), work
		c.grow(e.trace.steps)
	}
	if e.trace.work > work {
		return &trace{work: work + 1, failure: &failure{outcome: costly}}
	}
	return e.trace
}

func (c *cache) grow(steps int) {
	c.Lock()
	defer c.Unlock()
	c.steps += steps + 10
	if c.steps > cacheSteps {
		c.old, c.young = c.young, nil
		c.steps = 0
	}
}
