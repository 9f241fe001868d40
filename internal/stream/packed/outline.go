package packed

import (
	"math/bits"
	"slices"
)

// An Outline sums up what a rank does, with its peers counted from the rank itself. So two ranks have the
// same one if they do the same, shifted. Different operations give equal hashes by a chance of 2^-64.
type Outline struct {
	// Operations is a hash of them all, and Messages one of the sends and receives without their lengths.
	Operations, Messages uint64
	// Work is the sum of the hashes of all that take time, in whatever order.
	Work uint64
	// Sent is in bytes.
	Sent int64
}

// Continues reports whether a rank's work is that with few steps in each lap, and so many more like the next one.
func (o Outline) Continues(few, next Outline, more int) bool {
	return o.Work == few.Work+uint64(more)*(next.Work-few.Work)
}

// A Contact is what the messages of a rank to one peer, or from it, have in common.
type Contact struct {
	Kind    Kind
	Flags   Flags
	Peer    int32
	Channel uint32
	Class   uint64
}

// Outline runs a rank of a team to its end. If contacts is not nil, it also notes the rank's there.
// Only outlines from one Source can be compared.
func (s *Source) Outline(body Body, rank, ranks int, contacts map[Contact]bool) Outline {
	o := outliner{source: s, rank: int32(rank), ranks: int32(ranks), contacts: contacts}
	o.walk(s.Open(body, rank))
	return o.Outline
}

type outliner struct {
	Outline
	source      *Source
	rank, ranks int32
	contacts    map[Contact]bool
	latest      [Recv + 1]Contact // spare most look-ups; their peers are plus 1
}

func mix(hash, a, b uint64) uint64 {
	hi, lo := bits.Mul64(hash^a^0x9e3779b97f4a7c15, b^0xd6e8feb86659fd93)
	return hi ^ lo
}

// walk takes in a lane, and its children one after the other.
func (o *outliner) walk(t Tape) {
	ops := t.Ops
	if t.Stream != nil && !t.Stream.Live() { // a child would take the room of borrowed ones
		ops = slices.Clone(ops)
	}
	for o.add(ops, t.Stream); t.Stream.Live(); {
		o.add(t.Stream.Next(), t.Stream)
	}
	o.Operations = mix(o.Operations, 0, 0)
}

func (o *outliner) add(ops []Op, stream *Stream) {
	const peerMask = 1<<sizeShift - 1<<peerShift
	for len(ops) > 0 {
		op, size, rest := Next(ops)
		class := ClassOf(ops)
		ops = rest
		if op.Kind() <= Recv {
			offset := op.Peer() - o.rank
			if offset < 0 {
				offset += o.ranks
			}
			o.note(op, class)
			op = op&^peerMask | Op(offset)<<peerShift
			o.Messages = mix(o.Messages, uint64(op&^(waitFlag|longFlag)), class)
		}
		o.Operations = mix(o.Operations, uint64(op), uint64(size)^bits.RotateLeft64(class, 16))
		if op.Kind() <= Copy {
			o.Work += mix(class, uint64(op&^waitFlag), uint64(size))
		}
		switch op.Kind() {
		case Send:
			o.Sent += size
		case Split:
			fork := stream.Refs[size>>32].(*Fork)
			o.Operations = mix(o.Operations, uint64(fork.N), uint64(fork.Depth))
			for i := range fork.N {
				o.walk(fork.Lane(o.source, i))
			}
		default:
		}
	}
}

func (o *outliner) note(op Op, class uint64) {
	if o.contacts == nil {
		return
	}
	c := Contact{op.Kind(), op.Flags(), op.Peer() + 1, op.Channel(), class}
	if latest := &o.latest[c.Kind]; c != *latest {
		*latest = c
		c.Peer--
		o.contacts[c] = true
	}
}
