package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/stream/probe"
	jobs "github.com/collsim/collsim/internal/sweep"
)

// Repeat says which later calls of a row are checked besides the first. They
// follow it with no barrier between, and on the same scratch.
type Repeat uint8

// The choices of Repeat. [Options.LaterCalls] gives the numbers.
const (
	RepeatSmall Repeat = iota // on teams above RepeatRanks only the second
	RepeatAlways
	RepeatNever
)

// RepeatRanks is the largest team on which calls after the second are checked by default.
const RepeatRanks = 256

// Options adjust a check. The zero value is fine.
type Options struct {
	// Require turns these kinds of warning into faults.
	Require []Kind
	Repeat  Repeat
	// Call, if not 0, is the number of a further call of the row to check.
	Call int
	// LongerReceives lets a receive be longer than its message, as an algorithm can declare too.
	LongerReceives bool
	// NoDeviceCopies checks for a place where copies from or to device memory
	// cannot make progress, as in a network plugin under a running NCCL kernel.
	NoDeviceCopies bool
	// Timeout is how long an algorithm may compute without issuing an
	// operation; 5 s if 0. Go cannot stop such a loop, so it keeps its
	// goroutine until the process ends.
	Timeout time.Duration
	// SelfTimed says that the algorithms end their own endless loops, so none is given up after Timeout.
	SelfTimed bool
	// Command is the start of Finding.Reproduce; "collsim verify" if empty.
	Command string
	// Target follows it. If empty, it is the program's algorithm and call.
	Target string
	// Progress, if set, is called now and then with the fraction done. A sweep
	// calls it from several goroutines.
	Progress func(done float64)
}

// Check verifies one program. The error is for bad options, a job beyond the
// limits, or from ctx; what is wrong with the program is in the report.
//
// It looks for [Displacements] and [MixedTypes], which concern other calls, only if they are required.
func Check(ctx context.Context, p *coll.Program, o Options) (Report, error) {
	if p == nil {
		return Report{}, errors.New("there is no program to check: make one with coll.Bind")
	}
	if err := o.validate(); err != nil {
		return Report{}, err
	}
	c := checker{options: o}
	defer c.close()
	later := o.LaterCalls(p.Ranks())
	if stored := p.Stored(); stored != nil {
		later = later[:min(len(later), stored.Starts()-1)]
	}
	report, err := c.check(ctx, p, attempt{later: later, explain: true})
	for _, k := range variationKinds {
		if err == nil && report.OK() && slices.Contains(o.Require, k) {
			var found []Finding
			found, _, err = c.checkVariations(ctx, p, k, 0)
			report.Faults = append(report.Faults, found...)
		}
	}
	return report, err
}

func (o *Options) validate() error {
	for _, k := range o.Require {
		if _, err := ParseWarning(string(k)); err != nil {
			return err
		}
	}
	if o.Repeat > RepeatNever || o.Call < 0 {
		return errors.New("the options have an unknown Repeat or a negative Call: use the constants, and a number from 0")
	}
	return nil
}

// An attempt says how to check one program.
type attempt struct {
	// later has the numbers of the calls after the first.
	later []int
	// explain asks for the messages of findings, which are otherwise left empty.
	explain bool
	// log, if set, ends the check with [probe.ErrCostly] at its limit.
	log *probe.Log
}

// checker checks one program after another, and reuses its memory.
type checker struct {
	options Options
	machine *machine
}

func (c *checker) close() {
	if c.machine != nil {
		c.machine.pool.Close()
	}
}

// pulse lets a watchdog see whether an algorithm's own code still advances.
type pulse struct {
	beats atomic.Int64
	at    atomic.Int64 // the rank in the upper half and its operations so far; idle outside its code
	large atomic.Bool  // the machine holds the lock of that name
	// coarse is set for a large program, where a beat for each operation would show in its time.
	coarse bool
	_      [64]byte // keeps a skim's off the cache line of the machine's
}

const idle = -1

func (p *pulse) beat(rank, ops int) {
	p.beats.Add(1)
	if p.coarse {
		ops = 0
	}
	p.at.Store(int64(rank)<<32 | int64(ops))
}

// step is a cheaper beat, for the next operation of the same rank.
func (p *pulse) step(rank, ops int) {
	if !p.coarse {
		p.at.Store(int64(rank)<<32 | int64(ops))
	} else if ops%32 == 0 {
		p.beats.Add(1)
	}
}

func (c *checker) check(ctx context.Context, p *coll.Program, a attempt) (Report, error) {
	var report Report
	var err error
	at, finished := c.guard(ctx, func(m *machine) {
		found, failure := m.analyse(ctx, p, &c.options, a)
		m.pulse.at.Store(idle)
		report, err = c.options.report(p, found, a.explain), failure
	})
	switch {
	case finished:
		return report, err
	case ctx.Err() != nil:
		return Report{}, ctx.Err()
	}
	return c.options.report(p, findings{spinning(int(at>>32), int(int32(at)), c.options.timeout())}, a.explain), nil
}

// guard runs work in a goroutine. If the algorithm spins, it abandons that and
// the machine, and returns where the pulse stopped.
func (c *checker) guard(ctx context.Context, work func(*machine)) (at int64, finished bool) {
	if c.machine == nil {
		c.machine = &machine{pulse: &pulse{}}
	}
	m, done := c.machine, make(chan struct{})
	m.pulse.at.Store(idle)
	go func() {
		work(m)
		close(done)
	}()
	// Counting ticks, not time, spares an algorithm whose process was suspended.
	const patience = 10
	ticker := time.NewTicker(max(c.options.timeout()/patience, time.Millisecond))
	defer ticker.Stop()
	for last, still := [2]int64{}, 0; ; {
		select {
		case <-done:
			return idle, true
		case <-ticker.C:
		}
		at, beats := m.pulse.at.Load(), m.pulse.beats.Load()
		still++
		if at == idle || last != [2]int64{at, beats} {
			last, still = [2]int64{at, beats}, 0
		}
		if still >= patience && !c.options.SelfTimed || still > 0 && ctx.Err() != nil {
			c.machine = nil
			m.pulse.leaveLarge()
			return at, false
		}
	}
}

const defaultTimeout = 5 * time.Second

func (o *Options) timeout() time.Duration {
	if o.Timeout <= 0 {
		return defaultTimeout
	}
	return o.Timeout
}

func spinning(rank, ops int, timeout time.Duration) finding {
	return finding{kind: Timeout, text: func(t *teller) string {
		text := fmt.Sprintf("%s computes for %v without issuing an operation or returning: an endless loop?", t.about(rank),
			timeout)
		if ops > 0 {
			text += "\nthe last was " + t.step(step{rank: rank, index: ops - 1})
		}
		return text
	}}
}

func (o *Options) report(p *coll.Program, found findings, explain bool) Report {
	var r Report
	for _, f := range found.inTermsOf(p.Stored()) {
		out, claimed := Finding{Kind: f.kind}, claims(p, f.kind)
		if explain || f.kind == Timeout { // too costly to find again
			out = f.tell(p)
			out.Reproduce = o.reproduce(p, f)
			if claimed {
				out.Message += "\nthe algorithm's declaration claims otherwise"
			}
		}
		if !f.kind.isWarning() || claimed || slices.Contains(o.Require, f.kind) {
			r.Faults = append(r.Faults, out)
		} else {
			r.Warnings = append(r.Warnings, out)
		}
	}
	return r
}

// tell puts a finding of a program into words.
func (f finding) tell(p *coll.Program) Finding {
	t, script := &teller{program: p}, ""
	if p.Stored() == nil {
		script = p.Parts()[0].Algorithm.File
	}
	out := t.finding(f.kind, f.text(t), script)
	if f.flaw != nil {
		out.File, out.Line = f.flaw.File, f.flaw.Line
		out.Rank, out.Step = f.flaw.Rank, f.flaw.Step
	}
	return out
}

// claims reports whether every algorithm of a program declares itself free of a kind of warning.
func claims(p *coll.Program, k Kind) bool {
	return p.Stored() == nil && !slices.ContainsFunc(p.Parts(), func(part coll.Part) bool {
		claimed := k == RankOrder && part.Algorithm.RankOrder || k == Identical && part.Algorithm.Identical
		return !claimed
	})
}

func (o *Options) reproduce(p *coll.Program, f finding) string {
	k := f.kind
	words := []string{o.Command, o.Target}
	if o.Command == "" {
		words[0] = "collsim verify"
	}
	if o.Target == "" {
		words[1] = "FILE"
		if p.Stored() == nil {
			words[1] = p.String()
		}
	}
	if slices.Contains(o.Require, k) || slices.Contains(variationKinds, k) {
		words = append(words, "--require", string(k))
	}
	if k == Timeout && o.timeout() != defaultTimeout {
		words = append(words, "--timeout", o.Timeout.String())
	}
	if o.NoDeviceCopies {
		words = append(words, "--no-device-copies")
	}
	if o.LongerReceives {
		words = append(words, "--allow", "longer-receive")
	}
	if f.call > 0 && p != nil && !slices.Contains(new(Options).LaterCalls(p.Ranks()), f.call) {
		words = append(words, "--call", strconv.Itoa(f.call))
	}
	return strings.Join(words, " ")
}

// large lets only one big program be checked at a time, whatever the number of cores.
var large sync.Mutex

func (p *pulse) leaveLarge() {
	if p.large.Swap(false) {
		large.Unlock()
	}
}

// analyse runs a program as often as its findings need.
func (m *machine) analyse(ctx context.Context, p *coll.Program, o *Options, a attempt) (findings, error) {
	plan := plan{
		ctx: ctx, program: p, progress: o.Progress, log: a.log,
		noDeviceCopies: o.NoDeviceCopies, longerReceives: o.LongerReceives || p.LongerReceives(),
	}
	if a.log != nil { // its limit stands in for the estimate
		return m.settleCalls(plan, a.later)
	}
	var err error
	plan.size, err = estimate.Of(p, m.pulse.beat)
	m.pulse.at.Store(idle)
	if refusal := refusalIn(err); refusal != nil {
		return nil, refusal
	}
	if crash, ok := errors.AsType[*coll.PanicError](err); ok {
		return findings{crashFinding(crash)}, nil
	}
	if plan.size.Endless && isSmall(p) {
		return findings{endless(plan.size.Longest)}, nil
	}
	memory := memoryFor(p, plan.size)
	if err := plan.size.Check("verify", estimate.VerifyOps, memory); err != nil {
		return nil, err
	}
	// it doubles that, for a margin that one call does not need
	if _, err := jobs.From(ctx).AtOnce(memory / 2); err != nil {
		return nil, &estimate.TooLargeError{Reason: "the call is too large to verify: " + err.Error(), Err: err}
	}
	if memory > estimate.Memory/16 {
		large.Lock()
		m.pulse.large.Store(true)
		defer m.pulse.leaveLarge()
	}
	return m.settleCalls(plan, a.later)
}

func crashFinding(crash *coll.PanicError) finding {
	return finding{kind: crashKind(crash), text: func(t *teller) string { return t.crash(crash) }}
}

// refusalIn returns the error with which an algorithm has declined a call only as it ran, or nil.
func refusalIn(crash error) error {
	if refusal, ok := errors.AsType[*coll.UnsupportedError](crash); ok {
		return refusal
	}
	if refusal, ok := errors.AsType[*estimate.TooLargeError](crash); ok {
		return refusal
	}
	return nil
}

// crashKind tells a script that was stopped from an algorithm that failed, or has named its own fault.
func crashKind(crash error) Kind {
	if flaw, ok := errors.AsType[*coll.Flaw](crash); ok {
		return Kind(flaw.Kind)
	}
	if errors.Is(crash, coll.ErrEndless) {
		return Timeout
	}
	return Panic
}

// memoryFor returns the bytes that checking a program is expected to take.
func memoryFor(p *coll.Program, size estimate.Size) float64 {
	ranks := float64(p.Ranks())
	memory := 1500*ranks + 30*size.Ops + 200*size.Open + 12000*size.Long
	// Each rank lists operations ahead, and one that has more than it may list keeps a stack.
	memory += 150 * min(size.Ops, window*ranks)
	if size.Ops > window*ranks*3/4 {
		memory += 6000 * ranks
	}
	for _, part := range p.Parts() {
		switch n := float64(part.Call.Members().Size); part.Call.Collective {
		case coll.Allgather, coll.Allgatherv, coll.Alltoall, coll.Alltoallv:
			memory += 40 * n * n // every rank holds a range from every other
		default:
		}
	}
	return memory
}

// isSmall reports whether no sound algorithm would need millions of operations a rank for the program.
func isSmall(p *coll.Program) bool {
	return p.Stored() == nil && p.Ranks() <= 4096 && !slices.ContainsFunc(p.Parts(), func(part coll.Part) bool {
		return part.Call.Bytes() > 4<<20
	})
}

func endless(rank int) finding {
	return finding{kind: Timeout, text: func(t *teller) string {
		return fmt.Sprintf("rank %d issues more than %s operations: an endless loop?\namong them is %s",
			rank, units.Count(estimate.RankOps), t.step(step{rank: rank, index: 1 << 14}))
	}}
}
