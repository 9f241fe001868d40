package sim

import (
	"context"
	"math"
	"runtime"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/hugepage"
	"github.com/collsim/collsim/internal/estimate"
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

	net       model.LogGP // with Hockney ports, only Gamma is set
	uniform   model.Piece // the same
	machine   *machine    // if set, it prices all instead
	stretches bool        // its CPUs are slow or noisy
	lookahead model.Time
	plain     bool // the shortcuts apply
	// surelyEager is the longest receive that no rendezvous can match.
	surelyEager int64
	cpus        *cpus // nil if each rank has one CPU with one queue
	// These two couple all ranks at once, and so allow only one engine.
	traffic *traffic
	ports   *ports

	ranks   []rank
	graph   *graph
	share   int32 // the ranks of each engine
	engines []*engine
}

func newCommon(ctx context.Context, p *coll.Program, m model.Model, size estimate.Size, o Options) (c common,
	err error) {
	n := p.Ranks()
	c = common{ctx: ctx, program: p, body: p.Pack, options: o, size: size, checksSizes: len(p.Parts()) > 0}
	switch m := m.(type) {
	case model.LogGP:
		c.net, c.lookahead = m, min(m.Overhead+m.Latency, model.MaxTime)
		c.uniform = m.Machine().Tiers[model.Network].Pieces[0]
	case *model.Machine:
		if c.machine, err = newMachine(p, m); err != nil {
			return c, err
		}
		c.lookahead, c.stretches = c.machine.lookahead, c.machine.slowness != nil
		if capacities := c.machine.network.Capacities; capacities != nil {
			c.traffic = newTraffic(capacities, n)
		}
	case model.Hockney:
		c.net.Gamma, c.ports = m.Gamma, newPorts(m, n)
	}
	c.plain = c.uniform.Overhead > 0 || c.machine != nil && c.machine.overhead > 0 && c.traffic == nil && !c.stretches
	c.plain = c.plain && p.Stored() == nil && !o.watches()
	c.ranks = hugepage.Make[rank](n)
	if p.Stored() != nil {
		c.graph = newGraph(p)
	}
	limit, passes := c.protocols()
	c.surelyEager = min(limit, math.MaxInt32)
	if limit != model.Unlimited && !c.checksSizes {
		c.surelyEager = -1
	}
	c.cpus = newCPUs(p, passes)
	return c, nil
}

// Below these, a further thread costs more than it gains: ranks and operations
// for each thread, and visits in a window.
const (
	threadRanks  = 128
	threadOps    = 40000
	threadVisits = 64
)

func (c *common) threads() int {
	switch {
	case c.lookahead == 0 || c.traffic != nil || c.options.watches():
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
		e.calendar = newCalendar(max(c.lookahead, 1), heads)
		e.mail = [2]outbox{newOutbox(len(c.engines)), newOutbox(len(c.engines))}
		if m := c.machine; m == nil {
			e.source.DropReduce, e.source.DropCopy = c.net.Gamma == 0, c.net.Copy == 0
		} else if m.GPU == nil {
			e.source.DropReduce, e.source.DropCopy = m.Reduce == 0, m.Copy == 0
		}
		if c.options.watches() {
			e.observer = newObserver(e)
		}
		c.engines[i] = e
	}
}

func (c *common) run() (Result, error) {
	var window model.Time
	phase := (*engine).startRanks
	team := crew.Start(len(c.engines), func(i int) { c.engines[i].guard(phase, window) })
	defer func() {
		team.Stop()
		for _, e := range c.engines {
			e.source.Close()
			hugepage.Free(e.calendar.events)
			hugepage.Free(e.requests.all)
		}
	}()
	for visits := len(c.ranks); window != never; phase = (*engine).runWindow {
		team.Run(visits >= threadVisits || c.options.Threads > 1 && len(c.ranks) < threadVisits)
		window, visits = never, 0
		for _, e := range c.engines {
			if e.err != nil {
				return Result{}, e.err
			}
			window, visits = min(window, e.next), visits+len(e.calendar.active)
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

// An outbox holds the messages of one window for the ranks of other engines.
// An engine fills one while the others empty that of the window before.
type outbox struct {
	to       [][]event
	earliest model.Time
}

func newOutbox(engines int) outbox { return outbox{make([][]event, engines), never} }

// guard runs one phase of an engine, and then notes when it next has work.
func (e *engine) guard(phase func(*engine, model.Time), window model.Time) {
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
	phase(e, window)
	e.me = -1
	if e.ports != nil {
		e.startTransfers()
	} else if e.traffic != nil {
		e.moveFlows()
	}
	if e.next = e.mail[e.parity].earliest; e.next != never {
		e.next -= e.next % e.calendar.width
	}
	if len(e.calendar.starts) > 0 {
		e.next = min(e.next, e.calendar.starts[0])
	}
}

// runWindow collects the engine's mail, and visits its ranks that have an event in a window.
func (e *engine) runWindow(start model.Time) {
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
		e.untilPoll -= batch
		if e.untilPoll < 0 {
			e.poll()
		}
	}
}

// post returns the place for a message that reaches a rank at time t.
func (e *engine) post(to int32, t model.Time) *event {
	if uint32(to-e.first) < uint32(e.count) {
		return e.calendar.add(t)
	}
	if t > model.MaxTime {
		fail(errOverflow)
	}
	out := &e.mail[e.parity]
	list := &out.to[to/e.share]
	out.earliest, *list = min(out.earliest, t), append(*list, event{})
	return &(*list)[len(*list)-1]
}
