package packed

import (
	"math/bits"
	"slices"

	"github.com/collsim/collsim/internal/base/orbit"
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

// A Contact is what some sends of a rank have in common.
type Contact struct {
	Flags Flags
	// Offset is the peer, counted from the rank.
	Offset int32
	Class  uint64
}

// Outline runs a rank of a team to its end. If sends is not nil, it is told of each.
// Only outlines from one Source can be compared.
func (s *Source) Outline(body Body, rank int, team orbit.Group, sends func(Contact, int64)) Outline {
	o := outliner{source: s, rank: int32(rank), team: team, sends: sends}
	o.walk(s.Open(body, rank))
	return o.Outline
}

type outliner struct {
	Outline
	source *Source
	rank   int32
	team   orbit.Group
	sends  func(c Contact, bytes int64)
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
			offset := o.team.Sub(op.Peer(), o.rank)
			if o.sends != nil && op.Kind() == Send {
				o.sends(Contact{op.Flags(), offset, class}, size)
			}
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
