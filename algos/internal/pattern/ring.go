package pattern

import "github.com/collsim/collsim/coll"

// AllgatherRing passes each block once around the ring. Every rank starts with
// its own block in place.
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func AllgatherRing(c coll.Comm, blocks coll.Blocks) {
	me, p := c.Rank(), c.Size()
	next, prev := (me+1)%p, (me+p-1)%p
	for step := range p - 1 {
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
	for step := range p - 1 {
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
