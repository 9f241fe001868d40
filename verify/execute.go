package verify

import (
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// A node is an operation that has been listed and is not complete, or a
// buffered send whose message is still on its way.
type node struct {
	actor
	dst, a, b       coll.Span
	divisor         int64
	message         []cell       // of a buffered send
	gathered        *[]coll.Span // of a send of several spans
	unmet           int32
	onStart, onDone int32 // the first edges to the nodes that wait for it
	observer        int32
	link, ordinal   int32 // a message's link, and its number among that link's sends or receives
	next            int32 // on the link
	kind            coll.OpKind
	buffered        bool
	scattered       bool
	state           nodeState
}

type nodeState uint8

const (
	unstarted nodeState = iota
	started
	onItsWay
	gone
)

type edge struct{ to, next int32 }

// A dep is the start or the completion of an operation of the same rank.
type dep int32

func startOf(index int32) dep { return dep(index << 1) }
func doneOf(index int32) dep  { return dep(index<<1 | 1) }
func (d dep) index() int32    { return int32(d >> 1) }
func (d dep) isDone() bool    { return d&1 == 1 }

// add makes a node of an operation.
func (m *machine) add(r *rankState, op *coll.Op, deps []dep, linkID int32) {
	index := int32(r.ops.len())
	if len(deps) == 0 && r.listingFrom > 0 {
		deps = append(deps, doneOf(r.listingFrom-1)) // the return from the call before
	}
	m.clocks.deps = deps
	id, n := m.nodes.add()
	// Field by field: a literal is built on the stack and copied, which took 7% of a large run.
	n.dst = op.Dst
	n.a = op.A
	n.b = op.B
	n.divisor = op.N
	n.kind = op.Kind
	n.buffered = op.Buffered
	n.rank = r.id
	n.index = index
	n.link = linkID
	n.state = unstarted
	n.message = nil
	n.gathered = nil
	n.scattered = false
	n.owner = index
	n.unmet = 0
	n.onStart = 0
	n.onDone = 0
	n.observer = 0
	n.ordinal = 0
	n.next = 0
	if op.IsMessage() {
		end := m.links[linkID].end(op.Kind)
		n.ordinal, end.listed = end.listed, end.listed+1
	}
	if op.InMessage {
		r.several.note(n, op)
	}
	n.floor, n.from = 0, n.owner
	if n.owner == index {
		m.order(r, id, deps)
	} else {
		r.ops.add(id, ^n.owner)
	}
	for _, d := range deps {
		if slot := r.ops.slot(d.index()); slot > 0 {
			if on := m.nodes.at(slot); d.isDone() {
				m.wait(n, id, &on.onDone)
			} else if on.state == unstarted {
				m.wait(n, id, &on.onStart)
			}
		}
	}
	if m.history {
		r.remember(op.Kind, deps)
	}
	r.live++
	if n.unmet == 0 {
		m.ready = append(m.ready, id)
	}
}

// order gives the rank's next operation, which is node id, its place in the rank's own order.
func (m *machine) order(r *rankState, id int32, deps []dep) {
	index := int32(r.ops.len())
	if r.several.scatters {
		deps = r.owners(deps)
	}
	r.ops.add(id, m.clocks.place(r, index, deps))
	for _, d := range deps {
		if d.isDone() {
			m.observe(r, d.index(), index)
		}
	}
}

func (m *machine) wait(n *node, id int32, list *int32) {
	at, e := m.edges.add()
	*e, *list = edge{id, *list}, at
	n.unmet++
}

func (m *machine) release(list *int32) {
	for at := *list; at != 0; {
		e := *m.edges.at(at)
		m.edges.remove(at)
		n := m.nodes.at(e.to)
		at, n.unmet = e.next, n.unmet-1
		if n.unmet == 0 {
			m.ready = append(m.ready, e.to)
		}
	}
	*list = 0
}

// drain runs operations until none is ready.
func (m *machine) drain() {
	for len(m.ready) > 0 && !m.stopped {
		id := m.ready[len(m.ready)-1]
		m.ready = m.ready[:len(m.ready)-1]
		m.start(id)
	}
}

func (m *machine) start(id int32) {
	n := m.nodes.at(id)
	r := m.ranks[n.rank]
	n.state = started
	m.release(&n.onStart)
	if m.history {
		m.noteStart(r, n)
	}
	switch n.kind {
	case coll.OpSend, coll.OpRecv:
		m.post(id, n)
		return
	case opReturn:
		m.returned(r, n)
	default:
		m.compute(r, &n.actor, n.kind, &n.dst, &n.a, &n.b, n.divisor)
	}
	m.complete(n)
	m.drop(id, n)
}

// compute carries out an operation that is no message.
func (m *machine) compute(r *rankState, by *actor, kind coll.OpKind, dst, a, b *coll.Span, divisor int64) {
	switch kind {
	case coll.OpCopy:
		m.work[0] = m.read(m.work[0], r, by, *a)
		m.write(r, by, *dst, m.work[0])
	case coll.OpReduce:
		m.work[0], m.work[1] = m.read(m.work[0], r, by, *a), m.read(m.work[1], r, by, *b)
		m.work[2] = m.values.reduce(m.work[2][:0], m.work[0], m.work[1])
		m.write(r, by, *dst, m.work[2])
	case coll.OpDivide:
		m.work[0] = m.read(m.work[0], r, by, *dst)
		m.values.divide(m.work[0], divisor)
		m.write(r, by, *dst, m.work[0])
	default:
	}
}

func (m *machine) complete(n *node) {
	r := m.ranks[n.rank]
	r.live--
	r.ops.setObserver(n.index, n.observer)
	m.release(&n.onDone)
	if m.history {
		m.noteDone(r, n)
	}
}

func (m *machine) drop(id int32, n *node) {
	n.state, n.message = gone, nil
	m.nodes.remove(id)
}

// A link carries the messages of one source, destination and tag, in order.
type link struct {
	linkKey
	sends, receives linkEnd
}

type linkKey struct {
	from, to int32
	tag      int64
}

type linkEnd struct {
	listed     int32
	latest     int32 // the index of the last one listed, plus 1
	head, tail int32 // those started and not matched
}

func (l *link) end(kind coll.OpKind) *linkEnd {
	if kind == coll.OpSend {
		return &l.sends
	}
	return &l.receives
}

// recentLink spares a rank that keeps to one peer the look-up.
type recentLink struct {
	linkKey
	id int32 // plus 1
}

func (m *machine) linkOf(r *rankState, op *coll.Op) int32 {
	key, recent := linkKey{r.id, int32(op.Peer), op.Tag}, &r.recent[0]
	if op.Kind == coll.OpRecv {
		key.from, key.to = key.to, key.from
		recent = &r.recent[1]
	}
	if recent.id == 0 || recent.linkKey != key {
		id, ok := m.byEnds[key]
		if !ok {
			id, m.links = int32(len(m.links)), append(m.links, link{linkKey: key})
			m.byEnds[key] = id
		}
		*recent = recentLink{key, id + 1}
	}
	return recent.id - 1
}

// post matches a send or receive that starts, or leaves it on its link.
func (m *machine) post(id int32, n *node) {
	l := &m.links[n.link]
	own, other := &l.sends, &l.receives
	if n.kind == coll.OpRecv {
		own, other = other, own
	} else if n.buffered || m.eager {
		m.buffer(n)
	}
	mate := other.head
	if mate == 0 {
		if own.head == 0 {
			own.head = id
		} else {
			m.nodes.at(own.tail).next = id
		}
		own.tail = id
		return
	}
	other.head = m.nodes.at(mate).next
	if n.kind == coll.OpRecv {
		id, mate = mate, id
	}
	m.transfer(id, mate)
}

// buffer completes a send without its receive.
func (m *machine) buffer(n *node) {
	m.holdGathered(n)
	n.message, n.state = m.read(nil, m.ranks[n.rank], &n.actor, n.a), onItsWay
	m.complete(n)
}

func (m *machine) transfer(sendID, recvID int32) {
	send, recv := m.nodes.at(sendID), m.nodes.at(recvID)
	from, to := m.ranks[send.rank], m.ranks[recv.rank]
	fits := send.a.Len == recv.dst.Len || m.longerReceives && send.a.Len < recv.dst.Len && !recv.scattered
	if !m.dataless && (!fits || from.step(send.index).call != to.step(recv.index).call) {
		m.mismatch(from.step(send.index), to.step(recv.index), send.a.Len, recv.dst.Len, recv.scattered)
		return
	}
	if m.history {
		from.past[send.index].mate, to.past[recv.index].mate = point{recv.rank, startOf(recv.index)},
			point{send.rank, startOf(send.index)}
	}
	message := send.message
	if send.state != onItsWay {
		m.holdGathered(send)
		m.work[0] = m.read(m.work[0], from, &send.actor, send.a)
		message = m.work[0]
	}
	if m.trace != nil {
		m.trace.transfer(from.step(send.index), to.step(recv.index))
	}
	if send.a.Len < recv.dst.Len {
		message = m.withRest(message, recv, send.a.Len)
	}
	m.write(to, &recv.actor, recv.dst, message)
	if send.state != onItsWay {
		m.complete(send)
	}
	m.complete(recv)
	m.drop(sendID, send)
	m.drop(recvID, recv)
}

// withRest completes a message that is shorter than its receive with what the
// rest of that holds. It stays as it is, but no other operation may use it meanwhile.
func (m *machine) withRest(message []cell, recv *node, length int) []cell {
	m.work[1] = m.read(m.work[1], m.ranks[recv.rank], &recv.actor, recv.dst.Slice(length, recv.dst.Len))
	m.work[2] = append(m.work[2][:0], message...)
	for _, c := range m.work[1] {
		m.work[2] = append(m.work[2], cell{end: c.end + length, shift: c.shift - length, value: c.value})
	}
	return m.work[2]
}

func (m *machine) mismatch(send, recv step, sent, expected int, scattered bool) {
	both := func(t *teller) string { return "\n" + t.step(send) + "\n" + t.step(recv) }
	if send.call != recv.call {
		m.stop(Unmatched, func(t *teller) string { return "a message of one call is received in the other" + both(t) })
		return
	}
	m.stop(SizeMismatch, func(t *teller) string {
		text := fmt.Sprintf("rank %d sends %s, but the matching receive of rank %d is for %d",
			send.rank, units.Plural(sent, "element"), recv.rank, expected) + both(t)
		if scattered {
			text += "\na message must fill all the spans that it is scattered over"
		} else if sent < expected {
			text += "\nMPI lets a receive be longer than its message; if that is meant, allow longer-receive"
		}
		return text
	})
}
