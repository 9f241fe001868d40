package sim

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// rank is the state of one rank. It is flat and small: there may be millions.
type rank struct {
	resources
	posted, unexpected mailbox
	queued             int32 // its own events that are in the calendar
	handshakes         int32 // the requests and replies that it may be waiting for
	sole               sole
	main               lane
}

// An opID names an operation: a lane and its number for a request, or an
// operation of a graph.
type opID struct {
	owner  int32
	number uint32
}

// A job is a claim on the CPU of the current rank.
type job struct {
	opID
	stage   stage
	flags   packed.Flags
	work    coll.OpKind // of a computation
	partial bool        // it is a part of a rendezvous's data, and not the last
	fresh   bool        // as its request is
	beside  bool        // its data shares the NIC with other data of its rank, in place of its turn in the port
	source  int32       // of the message, or else the rank itself
	peer    int32
	channel uint32
	request int32
	named   coll.Port // by the class of a rendezvous send
	amount  int64     // bytes, or the duration of a computation
	worked  int64     // the bytes of a reduction or a copy
}

// An engine simulates a block of ranks. It visits one at a time, and takes it
// through all of its instants in the current epoch.
type engine struct {
	common
	index        int
	first, count int32 // its ranks
	calendar     calendar
	requests     requests
	source       packed.Source
	lanes        lanes
	senders      []sender // for each of its ranks, from the first rendezvous on
	observer     *observer
	result       Result
	running      int // ranks that have not returned
	untilPoll    int
	costs        [32]cost // by path
	recent       *cost
	pricedForAll int64    // the bytes for which recent holds whatever the peer, or -1
	pair         [2]int32 // the ranks whose path was found last
	pairPaths    *[4]fabric.Path
	warmth       int

	mail   [2]outbox
	parity int        // the outbox being filled
	next   model.Time // the first epoch in which it, or its mail, makes work
	err    error

	// The visit in progress.
	me        int32
	rank      *rank
	now       model.Time
	timers    timers
	ready     []int32 // lanes or operations that can go on now
	jobs      []job
	arrivals  []event
	departure departure
	mayFill   bool     // the rank may have data to send out of turn
	_         [64]byte // keeps engines off each other's cache lines
}

// failure carries an error out of the engine's inner loops.
type failure struct{ err error }

func fail(err error) { panic(failure{err}) }

// startRanks runs time 0 on every rank. No message arrives that early, unless
// there is no lookahead, and then arrivals come in a later round anyway.
func (e *engine) startRanks(model.Time) {
	inFlight := int(e.size.Open*1.25)/len(e.engines) + 64
	e.calendar.events = reserve[event](chunkEvents, chunkEvents+2*inFlight) // chunk 0 is unused, so that 0 can mean none
	e.requests.all = reserve[request](1, inFlight)
	e.source.Starting(true)
	defer e.source.Starting(false)
	for r := e.first; r < e.first+e.count; r++ {
		e.me = r
		e.rank = &e.ranks[r]
		e.now = 0
		if e.whatIf.isLate && e.whatIf.arrival(e.me) > 0 {
			e.setTimer(e.whatIf.arrival(e.me), enter, 0)
		} else {
			e.enter()
			e.instant()
		}
		e.advance(e.calendar.width, e.calendar.width)
	}
}

// enter starts the current rank.
func (e *engine) enter() {
	if e.observer != nil {
		e.observer.enter(e.me, e.now)
	}
	if e.graph != nil {
		e.startGraph()
	} else {
		e.startMain()
	}
}

// visit takes a rank through the epoch that ends at end.
func (e *engine) visit(r int32, end model.Time) {
	c, rk := &e.calendar, &e.ranks[r]
	e.me, e.rank = r, rk
	if ev := &c.events[c.heads[r]]; rk.sole.peer != 0 && ev.rank == 0 && e.takeAtOnce(ev, end) {
		c.heads[r] = 0
		e.advance(end, max(end, rk.in))
		return
	}
	arrivals := e.arrivals[:0]
	for at := c.heads[r]; at != 0; at = c.events[at].rank {
		if ev := &c.events[at]; ev.kind() >= eagerData {
			arrivals = append(arrivals, *ev)
		} else {
			rk.queued--
			e.setTimer(ev.time, ev.kind(), ev.ref)
		}
	}
	c.heads[r], e.arrivals = 0, arrivals
	// The ports depend on nothing that the rank does, so they can go first.
	for i := 1; i < len(arrivals); i++ {
		if a, b := &arrivals[i-1], &arrivals[i]; a.time > b.time || a.time == b.time && e.compareSources(a.from, b.from) > 0 {
			slices.SortStableFunc(arrivals, func(a, b event) int {
				if a.time != b.time {
					return int(a.time - b.time)
				}
				return e.compareSources(a.from, b.from)
			})
			break
		}
	}
	for i := range arrivals {
		e.arrive(&arrivals[i])
	}
	// Later data queues behind those, so the rank may run ahead until its
	// port is free, provided that none of its own events is out of sight.
	quiet := end
	if rk.queued == 0 && e.runsAhead {
		quiet = max(end, rk.in)
	}
	e.advance(end, quiet)
}

// advance runs the current rank's instants before end, and files its later events.
// No more data comes in before quiet, so it goes on until then if no handshake can interfere.
func (e *engine) advance(end, quiet model.Time) {
	if e.plain {
		e.runAhead(quiet)
	}
	for len(e.timers) > 0 && (e.timers[0].time < end || e.timers[0].time < quiet && e.isSafeFromHandshakes()) {
		for e.now = e.timers[0].time; len(e.timers) > 0 && e.timers[0].time == e.now; {
			switch t := e.timers.pop(); t.kind {
			case wake:
				e.ready = append(e.ready, t.ref)
			case cpuReady:
				if t.ref == 0 {
					e.mayFill = true
				} else {
					e.claimFor(t.ref)
				}
			case enter:
				e.enter()
			default:
				if e.hockney != nil {
					e.hockney.releasePort(t.ref)
				} else {
					e.kernels.due = append(e.kernels.due, t.ref)
				}
			}
		}
		e.instant()
		if e.plain {
			e.runAhead(quiet)
		}
	}
	for i := range e.timers {
		t := &e.timers[i]
		e.file(e.me, t.time, t.kind, t.ref)
	}
	e.timers = e.timers[:0]
}

// instant is one round: all that can start starts, and then the CPU takes the
// claims that have arisen, by source rank and then by operation.
func (e *engine) instant() {
	for n := len(e.ready); n > 0; n = len(e.ready) {
		next := e.ready[n-1]
		e.ready = e.ready[:n-1]
		if e.graph != nil {
			e.step(next)
		} else {
			e.resume(next, e.lane(next))
		}
	}
	if e.kernels != nil {
		e.kernels.serveDue()
	}
	if len(e.jobs) > 1 {
		slices.SortFunc(e.jobs, func(a, b job) int {
			if a.source != b.source {
				return e.compareSources(a.source, b.source)
			}
			return e.compare(a.opID, b.opID)
		})
	}
	for i := range e.jobs {
		e.serve(&e.jobs[i])
	}
	if e.mayFill {
		e.mayFill = false
		for port := range e.fabric.Ports {
			e.fillIdlePort(e.sender(e.me, port))
		}
	}
	e.spend(1 + len(e.jobs))
	e.jobs = e.jobs[:0]
}

// spend counts work, and polls when enough has been done.
func (e *engine) spend(work int) {
	e.untilPoll -= work
	if e.untilPoll < 0 {
		e.poll()
	}
}

// poll looks at the world outside the simulation.
func (e *engine) poll() {
	e.untilPoll = 1 << 17
	if err := e.ctx.Err(); err != nil {
		fail(err)
	}
	if float64(e.result.Messages) > estimate.SimOps {
		fail(estimate.TooLarge("simulate", "more messages than a sample of its ranks showed", units.Count(estimate.SimOps)))
	}
	if e.options.Progress != nil && e.index == 0 {
		e.options.Progress(min(1, float64(e.result.Messages)*float64(len(e.engines))/max(1, e.size.Messages)))
	}
}

// schedule makes an own event for rank r.
func (e *engine) schedule(r int32, t model.Time, kind eventKind, ref int32) {
	if r == e.me {
		e.setTimer(t, kind, ref)
	} else {
		e.file(r, t, kind, ref)
	}
}

func (e *engine) setTimer(t model.Time, kind eventKind, ref int32) {
	e.timers.push(timer{t, kind, ref})
}

func (e *engine) file(r int32, t model.Time, kind eventKind, ref int32) {
	e.ranks[r].queued++
	e.calendar.add(t).set(t, 0, r, 0, ref, uint32(kind))
}

// complete tells the owner of an operation of rank r when that completes.
func (e *engine) complete(r int32, t opID, at model.Time) {
	if e.graph != nil {
		e.completeOp(r, t.owner, at)
	} else {
		e.completeRequest(r, t, at)
	}
}

// compare orders two operations of one rank as its schedule lists them.
func (e *engine) compare(a, b opID) int {
	switch {
	case a.owner == b.owner:
		return cmp.Compare(a.number, b.number)
	case e.graph != nil:
		return cmp.Compare(a.owner, b.owner)
	}
	return e.compareLanes(a, b)
}

// finish notes that a rank returns at time t.
func (e *engine) finish(t model.Time) {
	e.running--
	e.result.Time = max(e.result.Time, t)
}
