package verify

import "github.com/collsim/collsim/coll"

// A message of several spans is run as it is listed: as copies and one message.
// But a transport may use those spans for as long as the message is in flight,
// so the message itself claims them too, and any other use meanwhile is a race.

// A claim says that the message with the given index reads some spans, or writes them.
type claim struct {
	message int32
	spans   []coll.Span
	writes  bool
}

// several follows the messages of several spans that a rank lists.
type several struct {
	gathered []coll.Span // for the send that is to come
	receive  int32       // the index of the latest receive
	buffer   coll.Buffer // and what it receives into
}

// noteSpans gives its claim to an operation that has just been listed, and belongs to a message of several spans.
func (m *machine) noteSpans(r *rankState, index int32, op *coll.Op) {
	n, s := m.nodes.at(r.ops[index].slot), &r.several
	switch {
	case op.Kind == coll.OpSend:
		n.several = &claim{message: index, spans: s.gathered}
		s.gathered = nil
	case op.Kind == coll.OpRecv:
		n.several = &claim{} // its spans are not known yet, so its copies claim them
		s.receive, s.buffer = index, op.Dst.Buf
	case op.A.Buf == s.buffer && s.buffer.Kind() == coll.ScratchBuffer:
		n.several = &claim{message: s.receive, spans: []coll.Span{op.Dst}, writes: true}
	default:
		s.gathered = append(s.gathered, op.A)
	}
}

// claim checks and notes the accesses of a node's claim, if it has one. They leave no trace.
func (m *machine) claim(n *node) {
	if n.several == nil {
		return
	}
	trace := m.trace
	m.trace = nil
	message := &node{rank: n.rank, index: n.several.message}
	for _, s := range n.several.spans {
		if n.several.writes {
			m.write(message, s, []cell{{end: s.Len}}) // the copy is about to write the data
		} else {
			m.work[0] = m.read(m.work[0], message, s)
		}
	}
	m.trace = trace
}
