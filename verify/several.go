package verify

import "github.com/collsim/collsim/coll"

// A message of several spans is run as it is listed: as copies and one message.
// But a transport may use those spans for as long as the message is in flight,
// so any other use meanwhile is a race. Therefore a send reads them once more
// when it is carried out, and the copies of a receive count as that receive.

// several follows the messages of several spans that a rank lists.
type several struct {
	gathered []coll.Span // for the send that is to come
	receive  int32       // the index of the latest receive
	buffer   coll.Buffer // what it receives into, or none in a new call
	scatters bool        // the rank has listed such a receive
	deps     []dep       // room for owners
}

// note fills in the node of an operation that belongs to a message of several spans.
func (s *several) note(n *node, op *coll.Op) {
	switch {
	case op.Kind == coll.OpSend:
		n.gathered = new(s.gathered)
		s.gathered = nil
	case op.Kind == coll.OpRecv:
		n.scattered, s.scatters = true, true
		s.receive, s.buffer = n.index, op.Dst.Buf
	case op.A.Buf == s.buffer && s.buffer.Kind() == coll.ScratchBuffer:
		n.owner = s.receive
	default:
		s.gathered = append(s.gathered, op.A)
	}
}

// owners returns deps with each copy of a receive replaced by that receive.
func (r *rankState) owners(deps []dep) []dep {
	owners := r.several.deps[:0]
	for _, d := range deps {
		if strand := r.ops.strand(d.index()); strand < 0 {
			d = doneOf(^strand)
		}
		owners = append(owners, d)
	}
	r.several.deps = owners
	return owners
}

// holdGathered checks and notes that a send reads the spans that it has gathered.
func (m *machine) holdGathered(send *node) {
	if send.gathered == nil {
		return
	}
	trace := m.trace
	m.trace = nil // the data goes by way of the copies
	for _, s := range *send.gathered {
		m.work[0] = m.read(m.work[0], m.ranks[send.rank], &send.actor, s)
	}
	m.trace = trace
}
