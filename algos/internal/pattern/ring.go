package pattern

import "github.com/collsim/collsim/coll"

// AllgatherRing passes each block once around the ring. Every rank starts with
// its own block in place.
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func AllgatherRing(c coll.Comm, blocks coll.Blocks) {
	me, p := c.Rank(), c.Size()
	next, prev := (me+1)%p, (me+p-1)%p
	for step := 0; step < p-1; step = c.NextStep(step) {
		c.Wait(
			c.Send(next, blocks.At(me-step)),
			c.Recv(prev, blocks.At(me-step-1)),
		)
	}
}

// ReduceScatterRing leaves the sum of every rank's block r in dst on rank r. A
// partial sum travels around the ring, and each rank adds its share.
//
// Cost: (p-1)α + (p-1)/p·n(β+γ). Scratch: two blocks.
func ReduceScatterRing(c coll.Comm, dst coll.Span, blocks coll.Blocks) {
	ReduceAround(c, Upward, dst, blocks)
}

// ReduceAround is [ReduceScatterRing] in either direction.
func ReduceAround(c coll.Comm, dir Direction, dst coll.Span, blocks coll.Blocks) {
	me := c.Rank()
	p := c.Size()
	hop := int(dir)
	next, prev := Mod(me+hop, p), Mod(me-hop, p)
	room, spare := c.Scratch(blocks.Longest()), c.Scratch(blocks.Longest())
	sum := blocks.At(me - hop)
	for step := 0; step < p-1; step = c.NextStep(step) {
		own := blocks.At(me - (step+2)*hop)
		arriving := room.First(own.Len)
		c.Wait(
			c.Send(next, sum),
			c.Recv(prev, arriving),
		)
		sum = arriving
		if step == p-2 {
			sum = dst
		}
		c.Reduce(sum, arriving, own)
		room, spare = spare, room
	}
	c.Copy(dst, sum)
}

// RingSymmetry is that of a ring in rank order whose blocks are equally long.
func RingSymmetry(_ int, a coll.Args) coll.Symmetry {
	if !a.Nodes.Grouped() { // it may then be reordered
		return coll.Symmetry{}
	}
	return coll.Symmetry{Period: 1, Steady: true}
}

// AllreduceRingSymmetry is that of a ring which cuts the vector into blocks, after [Padded].
func AllreduceRingSymmetry(ranks int, a coll.Args) coll.Symmetry {
	s := RingSymmetry(ranks, a)
	if s.Period > 0 && a.Count%ranks != 0 {
		s.Uneven = true
		s.Sent = 2 * (ranks - 1) * a.Count
	}
	return s
}

// Padded lengthens the vectors of an allreduce until the ranks divide them, if c asks for that.
func Padded(c coll.Comm, a coll.Args) coll.Args {
	if c.Padded() {
		a.Src.Len = CeilDiv(a.Src.Len, c.Size()) * c.Size()
		a.Dst.Len = a.Src.Len
	}
	return a
}
