package coll

import "github.com/collsim/collsim/internal/stream/packed"

// SendSpans is like [Comm.Send] for one message that gathers several spans, in
// the order given. The peer may receive it into spans of any other lengths
// with the same sum. The simulator prices it as one message, with no copy.
func (c Comm) SendSpans(peer int, spans ...Span) Request {
	return c.postSpans(packed.Send, peer, spans)
}

// RecvSpans is like [Comm.Recv] for one message that is scattered over several
// spans, which must not overlap. The message must fill them all, even in an
// algorithm that allows longer receives.
func (c Comm) RecvSpans(peer int, spans ...Span) Request {
	return c.postSpans(packed.Recv, peer, spans)
}

func (c Comm) postSpans(kind packed.Kind, peer int, spans []Span) Request {
	var whole Span // the one span that is not empty, if there is only one
	used := 0
	for _, s := range spans {
		if c.lane.bytes(s) == 0 {
			continue
		}
		s.Len += whole.Len
		whole = s
		checkLength(whole)
		used++
	}
	if used <= 1 {
		return Request{c.lane, c.lane.post(c.view, kind, c.teamRank(peer), c.tag, whole)}
	}
	return Request{c.lane, c.lane.postSpans(c.view, kind, c.teamRank(peer), c.tag, spans, whole.Len)}
}

// postSpans issues a message of several spans as copies and one message of a new
// scratch buffer. Each of these operations follows the one before.
func (g *graphLane) postSpans(class Class, kind packed.Kind, peer int, tag int64, spans []Span, room Scratch) int64 {
	message := Op{Kind: OpSend, InMessage: true, Class: class, Peer: peer, Tag: tag}
	whole := g.recorder.allocate(room)
	if kind == packed.Send {
		message.A = whole
		g.copySpans(whole, spans, kind)
		g.recorder.op = message
		g.started = g.emit()
		return g.request(g.started)
	}
	message.Kind, message.Dst = OpRecv, whole
	g.work(&message)
	receive := g.after[0]
	g.copySpans(whole, spans, kind)
	last := g.after[0]
	// The lane goes on once the receive has started, and its request ends with the last copy.
	g.after, g.started = g.after[:0], receive
	return g.request(last)
}

func (g *graphLane) copySpans(whole Span, spans []Span, kind packed.Kind) {
	at := 0
	for _, s := range spans {
		if s.Len == 0 {
			continue
		}
		op := Op{Kind: OpCopy, InMessage: true, Dst: whole.Slice(at, at+s.Len), A: s}
		if kind == packed.Recv {
			op.Dst, op.A = op.A, op.Dst
		}
		g.work(&op)
		at += s.Len
	}
}
