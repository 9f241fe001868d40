package algos

import "github.com/collsim/collsim/coll"

// rotation holds all blocks in scratch, numbered from the rank's own, so that
// any run of blocks that starts there is one message.
type rotation struct {
	blocks coll.Blocks // gives the lengths
	me     int
	room   coll.Span
}

func newRotation(c coll.Comm, blocks coll.Blocks) rotation {
	return rotation{blocks, c.Rank(), c.Scratch(blocks.Range(0, c.Size()).Len)}
}

// span returns the blocks of ranks me+lo up to me+hi.
func (r rotation) span(lo, hi int) coll.Span { return r.room.Slice(r.offset(lo), r.offset(hi)) }

func (r rotation) offset(i int) int {
	p := r.blocks.Len()
	return r.blocks.Range(r.me, min(r.me+i, p)).Len + r.blocks.Range(0, max(r.me+i-p, 0)).Len
}

// load copies blocks in, and store copies them out.
func (r rotation) load(c coll.Comm, from coll.Blocks) {
	p := from.Len()
	c.Copy(r.span(0, p-r.me), from.Range(r.me, p))
	c.Copy(r.span(p-r.me, p), from.Range(0, r.me))
}

func (r rotation) store(c coll.Comm, to coll.Blocks) {
	p := to.Len()
	c.Copy(to.Range(r.me, p), r.span(0, p-r.me))
	c.Copy(to.Range(0, r.me), r.span(p-r.me, p))
}

// extend takes a rank from holding its first have blocks to holding want, at
// most twice as many.
func (r rotation) extend(c coll.Comm, have, want int) {
	p := c.Size()
	exchange(c, mod(r.me-have, p), r.span(0, want-have), (r.me+have)%p, r.span(have, want))
}
