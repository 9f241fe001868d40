package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/format/goal"
	"github.com/collsim/collsim/internal/stream/order"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim/internal/loggopsim"
)

// Options adjust a simulation. The zero value is fine.
type Options struct {
	// PerRank asks for Result.Finish.
	PerRank bool
	// Progress, if set, is called now and then with the estimated fraction done.
	Progress func(done float64)
	// Threads is how many threads share the ranks; if 0, as many cores as pay.
	// The result does not depend on it. Hockney, shared links, a network without
	// latency or overhead, Observe and Explain all take one.
	Threads int
	// Observe, if set, is given each activity as it is simulated, valid until it
	// returns. Those of one track come in the order of time.
	Observe func(*coll.Activity)
	// Explain asks for Result.Path and Result.Links.
	Explain bool
	// Marks is private to collsim's workloads, and otherwise nil.
	Marks order.Log
	// Account is private to collsim's fit, and otherwise nil. The fit answers for
	// the machine and the size of the job, which are then not checked again.
	Account *fabric.Account
	// Full simulates every rank, even where the algorithm's [coll.Symmetry] lets a few stand for all.
	Full bool
	// OnlyFolded refuses a call as too large if its fold fails a trial. It is for callers
	// who have room for the [Demand] of the fold, and not for that of the whole team.
	OnlyFolded bool

	fold *quotient // nil if all ranks run
	// eager has tests fold a call of any size.
	eager bool
}

func (o *Options) watches() bool { return o.Explain || o.Observe != nil || o.Account != nil }

// A Result is the outcome of a simulation in which all ranks start at time 0,
// unless the machine has them arrive late.
type Result struct {
	// Time is when the last rank returns.
	Time model.Time
	// Messages and Bytes count the program's sends, those to oneself too. The
	// control messages of a rendezvous are not among them.
	Messages, Bytes int64
	// Scratch is the most bytes that any rank allocates, by [coll.Memory]. The
	// loggopsim model does not tell.
	Scratch [2]int64
	// Finish is when each rank returns.
	Finish []model.Time
	// Path is the critical path: steps without a gap from 0 to Time.
	Path []Step
	// Links lists the shared links that carried any bytes.
	Links []LinkLoad
	// Folded is how many ranks were simulated in the place of all, by the algorithm's
	// [coll.Symmetry]. It is 0 if all were. Time is within 1% of theirs.
	Folded int
	// Asymmetry says why a large call was simulated in full, though its algorithm declares a symmetry.
	Asymmetry string
}

// A LinkLoad is the traffic on one direction of a link: all but the first byte of each message.
type LinkLoad struct {
	Name  string
	Bytes int64
	// Rate is the link's capacity in bytes a second.
	Rate float64
	// Class is alike for links that do the same job, such as the "global" ones of a dragonfly.
	Class string
}

// A FaultError says that the program cannot run to its end: it is stuck, or its
// messages do not pair up. Package verify tells more.
type FaultError struct {
	// Reason says who waits for whom.
	Reason string
}

func (e *FaultError) Error() string { return e.Reason }

// Run simulates a program. The error is a [*FaultError] or a [*coll.PanicError]
// if the program is at fault. A job beyond the limits is refused before it starts.
// A pointer to a uniform model stands for that model.
func Run(ctx context.Context, p *coll.Program, m model.Model, o Options) (Result, error) {
	if o.Account != nil {
		return simulate(ctx, p, m, estimate.Size{Open: float64(p.Ranks())}, o)
	}
	m, err := checkInput(p, m)
	if err == nil {
		err = o.check(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	var result Result
	f, err := newFolding(ctx, p, m, o)
	if f != nil {
		result, err = f.run(ctx, o)
	}
	reason, broken := errors.AsType[asymmetry](err)
	if !broken && (f != nil || err != nil) {
		return result, err
	}
	if f != nil && o.OnlyFolded {
		err = &estimate.TooLargeError{Reason: "the job is too large to simulate on every rank: " +
			"allow it more memory, or use fewer ranks"}
	} else {
		result, err = runInFull(ctx, p, m, o)
	}
	if _, refused := errors.AsType[*estimate.TooLargeError](err); refused && broken {
		return result, fmt.Errorf("%w\nits symmetry cannot be used, because %w", err, reason)
	}
	if !broken && !o.Full && result.Messages >= leastOnMachine {
		reason = whyUntried(p, m)
	}
	result.Asymmetry = string(reason)
	return result, err
}

func runInFull(ctx context.Context, p *coll.Program, m model.Model, o Options) (Result, error) {
	size, memory, err := measure(p, m)
	if err == nil && o.Explain { // 40 bytes a step, in an arena that doubles
		err = size.Check("explain", estimate.SimOps, memory+1000*size.Messages)
	}
	if err != nil {
		return Result{}, err
	}
	if m, ok := m.(model.LogGOPSim); ok {
		file, err := goal.FromProgram(p)
		if err != nil {
			return Result{}, err
		}
		return runLogGOPSim(ctx, file, m, o)
	}
	return simulate(ctx, p, m, size, o)
}

// Demand is what a simulation is expected to take.
type Demand struct {
	Messages, Bytes float64 // the bytes are of memory
	// Simulated is how many messages are taken in turn: fewer than Messages where symmetry is used.
	Simulated float64
	// FullBytes is the memory if every rank is taken, as happens when a fold fails a trial.
	FullBytes float64
}

// Estimate returns the demand of a simulation from a sample of its ranks, or
// the error with which Run would refuse it.
func Estimate(p *coll.Program, m model.Model) (Demand, error) {
	m, err := checkInput(p, m)
	if err != nil {
		return Demand{}, err
	}
	if f, _ := newFolding(context.Background(), p, m, Options{}); f != nil {
		_, memory, err := f.measure(cmp.Or(f.probe, f.fold).Period, f.stepsOf(0))
		_, full, _ := f.measure(int32(p.Ranks()), 0)
		return Demand{f.perRank.Messages * float64(p.Ranks()), memory, f.expected(false), full}, err
	}
	size, memory, err := measure(p, m)
	return Demand{size.Messages, memory, size.Messages, memory}, err
}

func measure(p *coll.Program, m model.Model) (size estimate.Size, memory float64, err error) {
	if size, err = estimate.Of(p, nil); err != nil {
		return size, 0, err
	}
	memory, err = checkSize(p, m, size, p.Ranks())
	return size, memory, err
}

// checkSize returns the bytes of memory that a simulation of so many ranks needs, and refuses one that is too large.
func checkSize(p *coll.Program, m model.Model, size estimate.Size, running int) (memory float64, err error) {
	// Bytes for each rank, open request, recorded operation, lane and coroutine.
	ranks, limit := float64(running), estimate.SimOps
	memory = 140*ranks + 80*size.Open + 12*min(size.Ops, 256*ranks) + 450*size.Lanes + 12000*size.Long
	switch m := m.(type) {
	case *model.Machine:
		memory += 500*ranks + 100*size.Open + 70*ranks*float64(fabric.MostPorts(m)-1) + fabric.GraphBytes(m, p.Ranks())
		if shape := m.Topology.Shape; shape != model.Unshared && (shape != model.Switch || m.RanksPerNode > 1) {
			memory += 450 * size.Open // a transit over shared links for each send
		}
		if size.Blocks && m.GPU != nil && m.GPU.Kernel != nil { // for each connection
			memory += 200 * min(size.Messages, ranks*max(2*float64(p.Ranks()), 500))
		}
	case model.Hockney:
		memory += 80*ranks + 40*size.Open
	case model.LogGOPSim:
		memory, limit = 300*ranks+120*size.Ops, estimate.StoredOps
	}
	return memory, size.Check("simulate", limit, memory)
}

// RunGOAL simulates a GOAL file as it was written, on the loggopsim model. Unlike
// a program, such a file may have wildcards, several CPUs and NICs, and an
// order of lines that matters. name is for error messages.
func RunGOAL(ctx context.Context, r io.Reader, name string, m model.LogGOPSim, o Options) (Result, error) {
	if r == nil {
		return Result{}, errors.New("there is no GOAL file to read: pass a reader")
	}
	if err := cmp.Or(m.Validate(), o.check(ctx)); err != nil {
		return Result{}, err
	}
	file, err := goal.Read(r, name)
	if err != nil {
		return Result{}, err
	}
	return runLogGOPSim(ctx, file, m, o)
}

func runLogGOPSim(ctx context.Context, file *goal.File, m model.LogGOPSim, o Options) (Result, error) {
	if o.watches() {
		return Result{}, errors.New(
			"the loggopsim model gives only finish times: use loggp with the same parameters for a timeline or a critical path")
	}
	out, err := loggopsim.Run(ctx, file, m)
	switch {
	case errors.Is(err, loggopsim.ErrOverflow):
		return Result{}, errOverflow
	case err != nil:
		return Result{}, err
	case out.Stuck != "":
		return Result{}, &FaultError{out.Stuck}
	}
	result := Result{Time: slices.Max(out.Finish), Messages: out.Messages, Bytes: out.Bytes}
	if o.PerRank {
		result.Finish = out.Finish
	}
	return result, nil
}

var errOverflow = fmt.Errorf(
	"the simulation exceeds %v of time or 2^63 bytes sent: check the model's units, or use a smaller size", model.MaxTime)
