package sim

import (
	"context"
	"math"
	"runtime"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/hugepage"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim/internal/crew"
)

// common is what all engines of a simulation have alike. Each changes only the entries of its own ranks.
type common struct {
	ctx         context.Context
	program     *coll.Program
	body        packed.Body
	options     Options
	size        estimate.Size
	checksSizes bool

	fabric   *fabric.Fabric
	onlyPath *fabric.Path // of a uniform model
	whatIf   whatIf
	// knownFlags are those of an operation that the model tells apart.
	knownFlags packed.Flags
	// lookahead is the least time in which one rank can affect another.
	lookahead model.Time
	runsAhead bool // nothing reaches a rank's CPU before its one port is free
	plain     bool // the shortcuts apply
	simpleCPU bool // a slot only has to be queued
	// surelyEager is the longest receive that no rendezvous can match.
	surelyEager int64

	ranks        []rank
	furtherPorts []port     // nil if a rank has one
	cpus         *cpus      // nil if each rank has one CPU with one queue
	outgoing     []outgoing // by rank; nil unless a path has a use for it
	// These four couple all ranks at once, and so allow only one engine.
	pulls   *pulls
	traffic *traffic
	hockney *hockney
	kernels *kernels

	graph   *graph
	share   int32 // the ranks of each engine
	engines []*engine
}

func newCommon(ctx context.Context, p *coll.Program, m model.Model, size estimate.Size, o Options) (*common, error) {
	c := &common{ctx: ctx, program: p, body: p.Pack, options: o, size: size, checksSizes: len(p.Parts()) > 0}
	var err error
	if o.fold != nil {
		c.fabric = o.fold.on.Whole
	} else if c.fabric, err = fabric.For(p, m); err != nil {
		return nil, err
	}
	f, n := c.fabric, p.Ranks()
	given, capacities := &f.Machine.WhatIf, f.Capacities
	if q := o.fold; q != nil {
		n, capacities = int(q.on.Period), q.on.Capacities
		c.checksSizes = !q.unpadded
		given = &model.WhatIf{Skew: q.skew}
	}
	if c.whatIf, err = newWhatIf(given, n); err != nil {
		return nil, err
	}
	c.ranks = hugepage.Make[rank](n)
	if f.Uniform {
		c.onlyPath = f.Path(0, 0, fabric.Host)
	} else {
		c.knownFlags = ^c.knownFlags
	}
	if f.Ports > 1 {
		c.furtherPorts = make([]port, n*(f.Ports-1))
	}
	if capacities != nil {
		c.traffic = newTraffic(capacities, n, f.Ports)
	}
	if h, ok := m.(model.Hockney); ok {
		c.hockney = newHockney(h, n)
	}
	if p.Stored() != nil {
		c.graph = newGraph(p)
		if f.Machine.PageFaults != (model.PageFaults{}) {
			c.graph.pages = make([]*packed.Pages, n)
		}
	}
	c.survey()
	return c, nil
}

// survey finds out from the fabric's paths what the engine may take for granted.
func (c *common) survey() {
	c.lookahead = model.MaxTime
	overhead, limit := model.MaxTime, int64(model.Unlimited)
	bulkNeedsCPU := false
	for distance, path := range c.fabric.Priced {
		least := fabric.Cheapest(path).Overhead
		overhead = min(overhead, least)
		if !path.Shared && path.Rendezvous != model.Pulled { // a flow or a copy slows others at once
			least += path.MatchDelay
		}
		if c.fabric.MayOccur(distance) {
			c.lookahead = min(c.lookahead, least)
		}
		limit = min(limit, path.EagerLimit)
		bulkNeedsCPU = bulkNeedsCPU || path.BulkNeedsCPU()
		if path.Rendezvous == model.Pulled && c.pulls == nil && c.fabric.MayOccur(distance) {
			c.pulls = newPulls(len(c.ranks))
		}
		if (path.BySize.Opposed != nil || path.Interleaved) && c.outgoing == nil {
			c.outgoing = make([]outgoing, len(c.ranks))
		}
	}
	c.surelyEager = min(limit, math.MaxInt32)
	if limit != model.Unlimited && !c.checksSizes {
		c.surelyEager = -1
	}
	c.cpus = newCPUs(c.program, bulkNeedsCPU)
	undisturbed := c.whatIf.slowness == nil && !c.options.watches()
	c.simpleCPU = undisturbed && c.cpus == nil
	if costs := c.fabric.Kernel(c.program); costs != nil {
		c.kernels = newKernels(c, costs)
	}
	c.runsAhead = c.lookahead > 0 && c.traffic == nil && c.furtherPorts == nil && c.kernels == nil && c.pulls == nil
	c.plain = undisturbed && c.runsAhead && !c.fabric.Reaches && overhead > 0 &&
		c.graph == nil && !c.program.LongerReceives()
}

// Below these, a further thread costs more than it gains: ranks and operations
// for each thread, and visits in an epoch.
const (
	threadRanks  = 128
	threadOps    = 40000
	threadVisits = 64
)

func (c *common) threads() int {
	switch {
	case c.lookahead == 0 || c.traffic != nil || c.kernels != nil || c.pulls != nil || c.options.watches():
		return 1
	case c.options.fold != nil:
		return 1
	case c.options.Threads > 0:
		return min(c.options.Threads, len(c.ranks), 256)
	}
	return max(1, min(runtime.GOMAXPROCS(0), len(c.ranks)/threadRanks, int(c.size.Ops/threadOps)))
}

// simulate runs a program on as many engines as pay.
func simulate(ctx context.Context, p *coll.Program, m model.Model, size estimate.Size, o Options) (Result, error) {
	c, err := newCommon(ctx, p, m, size, o)
	if err != nil {
		return Result{}, err
	}
	c.hire(c.threads())
	result, err := c.run()
	if err != nil && len(c.engines) > 1 && ctx.Err() == nil {
		// Which of several faults shows first must not depend on the threads.
		o.Threads = 1
		return simulate(ctx, p, m, size, o)
	}
	return result, err
}

// hire divides the ranks among n engines, in blocks.
func (c *common) hire(n int) {
	ranks := len(c.ranks)
	share := (ranks-1)/n + 1
	c.share, c.engines = int32(share), make([]*engine, (ranks-1)/share+1)
	heads, channels := hugepage.Make[int32](ranks), &packed.Channels{}
	for i := range c.engines {
		e := &engine{common: *c, index: i, first: int32(i * share), count: int32(min(share, ranks-i*share)), me: -1}
		e.running, e.source.Channels = int(e.count), channels
		if c.traffic != nil {
			c.traffic.engine = e
		} else if c.hockney != nil {
			c.hockney.engine = e
		}
		if c.kernels != nil {
			c.kernels.engine = e
		}
		e.pricedForAll, e.pairPaths = -1, &c.fabric.Paths[0]
		e.source.Origins, e.source.Touches = c.pulls != nil, c.fabric.Machine.PageFaults != model.PageFaults{}
		e.calendar = newCalendar(max(c.lookahead, 1), heads)
		e.mail = [2]outbox{newOutbox(len(c.engines)), newOutbox(len(c.engines))}
		if m := c.fabric.Machine; m.GPU == nil {
			e.source.DropReduce, e.source.DropCopy = m.Reduce == 0, m.Copy == 0
		}
		if c.options.watches() {
			e.observer = newObserver(e)
		}
		c.engines[i] = e
	}
}

func (c *common) run() (Result, error) {
	var epoch model.Time
	phase := (*engine).startRanks
	team := crew.Start(len(c.engines), func(i int) { c.engines[i].guard(phase, epoch) })
	defer func() {
		team.Stop()
		for _, e := range c.engines {
			e.source.Close()
			hugepage.Free(e.calendar.events)
			hugepage.Free(e.requests.all)
		}
	}()
	for visits := len(c.ranks); epoch != never; phase = (*engine).runEpoch {
		team.Run(visits >= threadVisits || c.options.Threads > 1 && len(c.ranks) < threadVisits)
		epoch, visits = never, 0
		for _, e := range c.engines {
			if e.err != nil {
				return Result{}, e.err
			}
			epoch, visits = min(epoch, e.next), visits+len(e.calendar.active)
		}
	}
	return c.conclude()
}

func (c *common) conclude() (result Result, err error) {
	scratch := packed.Tally{}
	for _, e := range c.engines {
		if e.running > 0 || e.requests.waiting > 0 {
			return Result{}, c.stuck()
		}
		result.Time, result.Messages = max(result.Time, e.result.Time), result.Messages+e.result.Messages
		result.Bytes += e.result.Bytes
		if result.Bytes < 0 {
			return Result{}, errOverflow
		}
		scratch.Raise(&e.source.Scratch)
	}
	result.Scratch = scratch
	if c.graph != nil {
		result.Scratch = storedScratch(c.program)
	}
	if c.options.PerRank {
		result.Finish = make([]model.Time, len(c.ranks))
		for r := range c.ranks {
			result.Finish[r] = c.ranks[r].main.until
		}
	}
	if e := c.engines[0]; e.observer != nil {
		e.observer.conclude(e, &result)
	}
	return result, nil
}

const never = 4 * model.MaxTime

// An outbox holds the messages of one epoch for the ranks of other engines.
// An engine fills one while the others empty that of the epoch before.
type outbox struct {
	to       [][]event
	earliest model.Time
}

func newOutbox(engines int) outbox { return outbox{make([][]event, engines), never} }

// guard runs one phase of an engine, and then notes when it next has work.
func (e *engine) guard(phase func(*engine, model.Time), epoch model.Time) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			e.err = r.err
		case *coll.PanicError:
			e.err = r
		default:
			panic(r)
		}
	}()
	phase(e, epoch)
	e.me = -1
	if e.hockney != nil {
		e.hockney.startTransfers()
	} else if e.traffic != nil {
		e.traffic.moveFlows()
	}
	if e.next = e.mail[e.parity].earliest; e.next != never {
		e.next -= e.next % e.calendar.width
	}
	if len(e.calendar.starts) > 0 {
		e.next = min(e.next, e.calendar.starts[0].time)
	}
}

// runEpoch collects the engine's mail, and visits its ranks that have an event in an epoch.
func (e *engine) runEpoch(start model.Time) {
	for _, other := range e.engines {
		if other != e {
			for _, ev := range other.mail[e.parity].to[e.index] {
				*e.calendar.add(ev.time) = ev
			}
		}
	}
	e.parity ^= 1
	out := &e.mail[e.parity]
	for i := 0; i < len(out.to) && out.earliest != never; i++ {
		out.to[i] = out.to[i][:0]
	}
	out.earliest = never
	e.calendar.take(start, e.first, e.count)
	const batch = 32
	for ranks := range slices.Chunk(e.calendar.active, batch) {
		e.warm(ranks)
		for _, r := range ranks {
			e.visit(r, start+e.calendar.width)
		}
		e.spend(batch)
	}
}

// post returns the place for a message that reaches a rank at time t.
func (e *engine) post(to int32, t model.Time) *event {
	if uint32(to-e.first) < uint32(e.count) {
		return e.calendar.add(t)
	}
	checkTime(t)
	out := &e.mail[e.parity]
	list := &out.to[to/e.share]
	out.earliest, *list = min(out.earliest, t), append(*list, event{})
	return &(*list)[len(*list)-1]
}
