package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
)

// Repeat says whether a call is also checked twice in a row, with no barrier
// between and on the same scratch.
type Repeat uint8

// The choices of Repeat.
const (
	RepeatSmall Repeat = iota // on teams of up to RepeatRanks
	RepeatAlways
	RepeatNever
)

// RepeatRanks is the largest team on which calls are repeated by default.
const RepeatRanks = 256

// Options adjust a check. The zero value is fine.
type Options struct {
	// Require turns these kinds of warning into faults.
	Require []Kind
	Repeat  Repeat
	// NoDeviceCopies checks for a place where copies from or to device memory
	// cannot make progress, as in a network plugin under a running NCCL kernel.
	NoDeviceCopies bool
	// Timeout is how long an algorithm may compute without issuing an
	// operation; 5 s if 0. Go cannot stop such a loop, so it keeps its
	// goroutine until the process ends.
	Timeout time.Duration
	// Command is the start of Finding.Reproduce; "collsim verify" if empty.
	Command string
	// Target follows it. If empty, it is the program's algorithm and call.
	Target string
	// Progress, if set, is called now and then with the fraction done. A sweep
	// calls it from several goroutines.
	Progress func(done float64)
}

// Check verifies one program. The error is for a job beyond the limits, or from
// ctx; what is wrong with the program is in the report.
func Check(ctx context.Context, p *coll.Program, o Options) (Report, error) {
	c := checker{options: o}
	defer c.close()
	return c.check(ctx, p, true)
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
}

const idle = -1

func (p *pulse) beat(rank, ops int) {
	p.beats.Add(1)
	p.at.Store(int64(rank)<<32 | int64(ops))
}

// check verifies a program. Messages are left empty unless explain is set.
func (c *checker) check(ctx context.Context, p *coll.Program, explain bool) (Report, error) {
	var report Report
	var err error
	at, finished := c.guard(ctx, func(m *machine) {
		found, failure := m.analyse(ctx, p, &c.options)
		m.pulse.at.Store(idle)
		report, err = c.options.report(p, found, explain), failure
	})
	switch {
	case finished:
		return report, err
	case ctx.Err() != nil:
		return Report{}, ctx.Err()
	}
	return c.options.report(p, findings{spinning(p, int(at>>32), int(int32(at)), c.options.timeout())}, explain), nil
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
	for last, still := int64(-1), 0; ; {
		select {
		case <-done:
			return idle, true
		case <-ticker.C:
		}
		at, beats := m.pulse.at.Load(), m.pulse.beats.Load()
		if still++; at == idle || beats != last {
			last, still = beats, 0
		}
		if still >= patience || still > 0 && ctx.Err() != nil {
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

func spinning(p *coll.Program, rank, ops int, timeout time.Duration) finding {
	return finding{Timeout, func() string {
		text := fmt.Sprintf("rank %d computes for %v without issuing an operation or returning: an endless loop?", rank, timeout)
		if ops > 0 {
			text += "\nthe last was " + describe(p, step{rank: rank, index: ops - 1})
		}
		return text
	}}
}

func (o *Options) report(p *coll.Program, found findings, explain bool) Report {
	var r Report
	for _, f := range found.inTermsOf(p.Stored()) {
		out, claimed := Finding{Kind: f.kind}, claims(p, f.kind)
		if explain || f.kind == Timeout { // too costly to find again
			out.program = p
			if out.Message, out.Reproduce = f.text(), o.reproduce(p, f.kind); claimed {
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

// claims reports whether every algorithm of a program declares itself free of a kind of warning.
func claims(p *coll.Program, k Kind) bool {
	return p.Stored() == nil && !slices.ContainsFunc(p.Parts(), func(part coll.Part) bool {
		claimed := k == RankOrder && part.Algorithm.RankOrder || k == Identical && part.Algorithm.Identical
		return !claimed
	})
}

func (o *Options) reproduce(p *coll.Program, k Kind) string {
	words := []string{o.Command, o.Target}
	if o.Command == "" {
		words[0] = "collsim verify"
	}
	if o.Target == "" {
		if words[1] = "FILE"; p.Stored() == nil {
			words[1] = p.String()
		}
	}
	if slices.Contains(o.Require, k) {
		words = append(words, "--require", string(k))
	}
	if k == Timeout && o.timeout() != defaultTimeout {
		words = append(words, "--timeout", o.Timeout.String())
	}
	if o.NoDeviceCopies {
		words = append(words, "--no-device-copies")
	}
	if o.Repeat == RepeatAlways {
		words = append(words, "--repeat")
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

// analyse runs a program as often as its findings need: two calls in a row
// first, since that is all that a correct program takes.
func (m *machine) analyse(ctx context.Context, p *coll.Program, o *Options) (findings, error) {
	size, err := estimate.Of(p, m.pulse.beat)
	m.pulse.at.Store(idle)
	if crash, ok := errors.AsType[*coll.PanicError](err); ok {
		return findings{{crashKind(crash), crash.Error}}, nil
	}
	if size.Endless && isSmall(p) {
		return findings{endless(p, size.Longest)}, nil
	}
	memory := memoryFor(p, size)
	if err := size.Check("verify", estimate.VerifyOps, memory); err != nil {
		return nil, err
	}
	if memory > estimate.Memory/16 {
		large.Lock()
		m.pulse.large.Store(true)
		defer m.pulse.leaveLarge()
	}
	plan := plan{ctx: ctx, program: p, size: size, calls: 1, progress: o.Progress, noDeviceCopies: o.NoDeviceCopies}
	if len(p.Parts()) > 0 && (o.Repeat == RepeatAlways || o.Repeat == RepeatSmall && p.Ranks() <= RepeatRanks) {
		plan.calls = 2
	}
	found, err := m.settle(plan)
	if err != nil || plan.calls == 1 || !found.hasFault() {
		return found, err
	}
	// A fault of a single call is plainer without the second.
	plan.calls = 1
	if single, err := m.settleApart(plan); err != nil || single.hasFault() {
		return single, err
	}
	for i, f := range found {
		if !f.kind.isWarning() {
			found[i].text = func() string { return "in the second of two calls in a row, " + f.text() }
		}
	}
	return found, nil
}

// crashKind tells a script that was stopped from an algorithm that failed.
func crashKind(crash error) Kind {
	if errors.Is(crash, coll.ErrEndless) {
		return Timeout
	}
	return Panic
}

// memoryFor returns the bytes that checking a program is expected to take.
func memoryFor(p *coll.Program, size estimate.Size) float64 {
	memory := 1500*float64(p.Ranks()) + 30*size.Ops + 200*size.Open + 12000*size.Long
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

func endless(p *coll.Program, rank int) finding {
	return finding{Timeout, func() string {
		return fmt.Sprintf("rank %d issues more than %s operations: an endless loop?\namong them is %s",
			rank, units.Count(estimate.RankOps), describe(p, step{rank: rank, index: 1 << 14}))
	}}
}
