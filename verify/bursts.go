package verify

import (
	"slices"

	"github.com/collsim/collsim/coll"
)

// A long program is first tried in bursts, which is quicker than a graph of nodes. Each rank carries
// out its operations as it lists them, with every send buffered, until it needs a message that is not there. So it
// keeps to its own memory for hundreds of operations. A replay of its sends and waits alone shows that they
// need no buffering.
//
// Bursts can only say yes. They take a rank's operations in the order of their listing and know little of
// its dependencies, so they may stall, or suspect a race, where there is no fault. The graph then decides.

const (
	// burstOps is the most operations in a burst, and about as many may await the replay.
	burstOps = 1 << 8
	// leastBurst is the mean length below which the graph is quicker, as where pairs of ranks swap data.
	leastBurst = 12
	// mostMailed is the most cells in messages on their way.
	mostMailed = 1 << 20
)

// bursts is what a machine keeps for such a run.
type bursts struct {
	mail    []mail // by link
	parcels arena[parcel]
	cells   int // in those
	replay  replay
	// The ranks that may be able to go on: those that have been sent something, and in turn the others.
	mailed, paused []*rankState
}

// mail is the messages on a link that have not been received.
type mail struct{ head, tail int32 }

type parcel struct {
	cells []cell
	next  int32
}

// burster is what a rank keeps for such a run.
type burster struct {
	chain
	awaits             int32 // the link whose next message it needs, plus 1
	isMailed, isPaused bool
	ended              bool
}

// suitsBursts reports whether a plan is worth trying in bursts.
func (p *plan) suitsBursts() bool {
	if p.history || p.dataless || p.later > 0 || p.trace != nil || p.log != nil {
		return false
	}
	ranks := float64(p.program.Ranks())
	return p.size.Ops >= 4*window*ranks && p.size.Open <= mostOpen*(ranks+p.size.Lanes)
}

// runBursts reports whether it has proved the plan, or has failed with an error.
func (m *machine) runBursts(p plan) (decided bool) {
	p.inBursts = true
	m.reset(p)
	b, running := &m.bursts, len(m.ranks)
	*b = bursts{replay: newReplay(running)}
	for _, r := range m.ranks {
		b.pause(r)
	}
	for r, pulls := b.next(), 0; r != nil && !m.stopped; r = b.next() {
		if r.ended || r.awaits > 0 && b.mail[r.awaits-1].head == 0 || b.replay.backlog(r.id) > burstOps {
			continue
		}
		pulls++
		if pulls > 2*len(m.ranks)+window && m.listed < leastBurst*pulls {
			m.stopped = true
			break
		}
		r.burst = 0
		b.replay.prepare(r.id)
		before := len(b.mailed)
		if r.ended = m.pull(r); r.ended {
			running--
		}
		slices.Reverse(b.mailed[before:]) // an earlier lane's peer goes first
		b.replay.run(r.id, func(rank int32) { b.pause(m.ranks[rank]) })
	}
	decided = m.err != nil || !m.stopped && running == 0 && b.replay.isOver()
	*b = bursts{}
	if running > 0 {
		m.pool.Close()
	}
	return decided
}

// next returns a rank to try, or nil. It follows the messages, so that those of one burst make the next.
func (b *bursts) next() (r *rankState) {
	if n := len(b.mailed); n > 0 {
		r, b.mailed = b.mailed[n-1], b.mailed[:n-1]
		r.isMailed = false
	} else if len(b.paused) > 0 {
		r, b.paused = b.paused[0], b.paused[1:]
		r.isPaused = false
	}
	return r
}

func (b *bursts) pause(r *rankState) {
	if !r.isPaused {
		r.isPaused = true
		b.paused = append(b.paused, r)
	}
}

// giveUp ends the run, and never returns to the rank's code.
func (m *machine) giveUp(r *rankState) {
	m.stopped = true
	r.task.Yield()
}

// perform carries out an operation as its rank lists it.
func (m *machine) perform(r *rankState, op *coll.Op) {
	if m.stopped || op.InMessage {
		m.giveUp(r)
	}
	index := r.listed
	r.link(op, index)
	for _, d := range op.After {
		for i := range r.open {
			if int(r.open[i].index) == d && !r.open[i].closed {
				m.close(r, i)
				break
			}
		}
	}
	if len(op.After) > 0 {
		r.sweep()
	}
	if !r.admits(op, index) {
		m.giveUp(r)
	}
	if op.IsMessage() {
		m.open(r, op)
		return
	}
	var by actor
	r.cast(&by)
	m.compute(r, &by, op.Kind, &op.Dst, &op.A, &op.B, op.N)
}

// cast makes the operation that a rank is listing an actor. A literal would be copied, which stalls the processor.
func (r *rankState) cast(a *actor) {
	a.rank = r.id
	a.index, a.owner = r.listed, r.listed
	a.floor, a.from = r.floor, r.from
}

// open starts a send or a receive.
func (m *machine) open(r *rankState, op *coll.Op) {
	b, id := &m.bursts, m.linkOf(r, op)
	if int(id) == len(b.mail) {
		b.mail = append(b.mail, mail{})
		b.replay.addLink()
	}
	r.open = slices.Grow(r.open, 1)[:len(r.open)+1]
	q, end := &r.open[len(r.open)-1], m.links[id].end(op.Kind)
	r.cast(&q.actor)
	if !q.follows(end.latest) || len(r.open) > 4*mostOpen {
		m.giveUp(r)
	}
	end.latest = q.index + 1
	q.side, q.closed = sideOf(id, op.Kind), false
	b.replay.add(r.id, q.side, false)
	if op.Kind == coll.OpRecv {
		q.hold(&op.Dst)
		return
	}
	q.hold(&op.A)
	at, p := b.parcels.add()
	p.cells, p.next = m.read(p.cells, r, &q.actor, op.A), 0
	b.cells += len(p.cells)
	if b.cells > mostMailed {
		m.giveUp(r)
	}
	if box := &b.mail[id]; box.head == 0 {
		box.head, box.tail = at, at
		if to := m.ranks[op.Peer]; !to.isMailed {
			to.isMailed = true
			b.mailed = append(b.mailed, to)
		}
	} else {
		b.parcels.at(box.tail).next, box.tail = at, at
	}
}

// close waits for one of a rank's open requests.
func (m *machine) close(r *rankState, i int) {
	b, q := &m.bursts, &r.open[i]
	for j := range i {
		if r.open[j].side == q.side && !r.open[j].closed {
			m.giveUp(r) // the messages of a link are taken in turn
		}
	}
	b.replay.add(r.id, q.side, true)
	if q.side.receives() {
		m.receive(r, q)
	}
	q.closed = true
}

func (m *machine) receive(r *rankState, q *request) {
	b, id := &m.bursts, q.side.link()
	if b.mail[id].head == 0 {
		r.awaits = id + 1
		r.task.Yield()
		r.awaits = 0
	}
	at := b.mail[id].head
	p, length := b.parcels.at(at), 0
	if len(p.cells) > 0 {
		length = p.cells[len(p.cells)-1].end
	}
	if length != q.span.Len {
		m.giveUp(r)
	}
	m.write(r, &q.actor, q.span, p.cells)
	b.mail[id].head = p.next
	b.cells -= len(p.cells)
	b.parcels.remove(at)
}

// leave ends a rank's call.
func (m *machine) leave(r *rankState) {
	for i := range r.open {
		m.close(r, i)
	}
	for i := range r.roles {
		m.checkResult(r, &r.roles[i])
	}
	m.stopped = m.stopped || m.found.hasFault()
}
