package coll

import (
	"fmt"
	"math/bits"

	"github.com/collsim/collsim/internal/stream/packed"
)

// A Comm is one rank's handle on its team, within one lane. It is a small
// value: views and channels are further Comms derived from it.
//
// Misuse, such as a peer outside the team, panics. The back ends report that
// as a fault of the algorithm, with its source line.
type Comm struct { // four words and four fields at most, so that it stays in registers
	lane *lane
	view *view
	tag  int64
	seat
}

type seat struct{ rank, size int32 }

// A Request is a send or receive in flight. The zero Request is already complete.
type Request struct {
	lane *lane
	n    int64
}

// Rank returns this rank's number, from 0.
func (c Comm) Rank() int { return int(c.rank) }

// Size returns the number of ranks.
func (c Comm) Size() int { return int(c.size) }

// Send starts to send s. It may read s until the request has been waited for,
// and may not complete before the peer has started its receive. Messages match
// in order for each source, destination and channel.
func (c Comm) Send(peer int, s Span) Request {
	return Request{c.lane, c.lane.post(c.view, packed.Send, c.teamRank(peer), c.tag, s)}
}

// Recv starts to receive exactly s.Len elements into s.
func (c Comm) Recv(peer int, s Span) Request {
	return Request{c.lane, c.lane.post(c.view, packed.Recv, c.teamRank(peer), c.tag, s)}
}

func (c Comm) teamRank(peer int) int {
	if c.view == nil && uint(peer) < uint(c.size) {
		return peer
	}
	return c.view.teamRank(peer, c.size)
}

// Reduce sets dst to a ⊕ b, in that order. dst may be the very range of a or b.
func (c Comm) Reduce(dst, a, b Span) {
	if !c.lane.drops(packed.Reduce) && dst.Len|a.Len|b.Len != 0 {
		c.lane.compute(c.view, OpReduce, dst, a, b, 0)
	}
}

// Copy sets dst to src. It does nothing if they are the same range, so that
// most algorithms need not ask whether they work in place.
func (c Comm) Copy(dst, src Span) { c.copy(dst, src, false) }

// CopyWithGaps is like Copy, but moves everything from the first element to the
// last in one piece, as memcpy does. Where the call has a [Vector], that
// includes the gaps, so scratch needs room for [Vector.Extent].
func (c Comm) CopyWithGaps(dst, src Span) { c.copy(dst, src, c.lane.vector.HasGaps(dst.Len)) }

func (c Comm) copy(dst, src Span, gaps bool) {
	if !c.lane.drops(packed.Copy) && dst != src && dst.Len|src.Len != 0 {
		c.lane.copy(c.view, dst, src, gaps)
	}
}

// Divide divides s by n, at the cost of a reduction. It turns a sum into the
// result of [Avg].
func (c Comm) Divide(s Span, n int) {
	if n < 1 {
		panic(fmt.Sprintf("Divide by %d: the divisor must be positive", n))
	}
	if !c.lane.drops(packed.Reduce) && s.Len != 0 && n > 1 {
		c.lane.compute(c.view, OpDivide, s, Span{}, Span{}, n)
	}
}

// Scratch returns a new buffer of n uninitialised elements, in the memory
// space of the call. It lasts until the call returns.
func (c Comm) Scratch(n int) Span {
	if c.view != nil && c.view.scratch != nil {
		return c.ScratchIn(*c.view.scratch, n)
	}
	return c.ScratchIn(c.lane.memory, n)
}

// In returns a Comm whose Scratch is in a given memory space.
func (c Comm) In(m Memory) Comm {
	c.view = c.ownView()
	c.view.scratch = &m
	return c
}

// ScratchIn is like Scratch in a given memory space.
func (c Comm) ScratchIn(m Memory, n int) Span {
	switch {
	case n < 0:
		panic(fmt.Sprintf("Scratch of %d elements: the length is negative", n))
	case int(m) >= len(memoryNames):
		panic("ScratchIn got an unknown memory space: use the constants of package coll")
	case n == 0:
		return Span{}
	}
	return c.lane.allocate(Scratch{n, m})
}

// Channel returns a Comm whose messages match only those of the channel that
// the peer derives with the same keys. Lanes that may talk to one peer at the
// same time each need their own. Keys are small numbers from 0.
func (c Comm) Channel(key int) Comm {
	// The key is appended to the tag in a code that reads back from the low
	// end, so different paths of keys never give the same tag.
	k := uint64(key) + 1
	n := bits.Len64(k) - 1
	if key < 0 || bits.Len64(uint64(c.tag))+2*n+1 > 63 {
		panic(fmt.Sprintf("channel key %d is negative, or too large at this depth of nesting", key))
	}
	c.tag = c.tag<<(2*n+1) | int64(k&^(1<<n))<<(n+1) | 1<<n
	return c
}
