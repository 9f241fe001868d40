package pattern

import "github.com/collsim/collsim/coll"

// Rotation holds all blocks in scratch, numbered from the rank's own, so that
// any run of blocks that starts there is one message.
type Rotation struct {
	blocks coll.Blocks // gives the lengths
	me     int
	room   coll.Span
}

// NewRotation allocates the scratch, and leaves it empty.
func NewRotation(c coll.Comm, blocks coll.Blocks) Rotation {
	return Rotation{blocks, c.Rank(), c.Scratch(blocks.Range(0, c.Size()).Len)}
}

// Span returns the blocks of ranks me+lo up to me+hi.
func (r Rotation) Span(lo, hi int) coll.Span { return r.room.Slice(r.offset(lo), r.offset(hi)) }

func (r Rotation) offset(i int) int {
	p := r.blocks.Len()
	return r.blocks.Range(r.me, min(r.me+i, p)).Len + r.blocks.Range(0, max(r.me+i-p, 0)).Len
}

// Load copies blocks in.
func (r Rotation) Load(c coll.Comm, from coll.Blocks) {
	p := from.Len()
	c.Copy(r.Span(0, p-r.me), from.Range(r.me, p))
	c.Copy(r.Span(p-r.me, p), from.Range(0, r.me))
}

// Store copies the blocks out.
func (r Rotation) Store(c coll.Comm, to coll.Blocks) {
	p := to.Len()
	c.Copy(to.Range(r.me, p), r.Span(0, p-r.me))
	c.Copy(to.Range(0, r.me), r.Span(p-r.me, p))
}

// Extend takes a rank from holding its first have blocks to holding want, at
// most twice as many.
func (r Rotation) Extend(c coll.Comm, have, want int) {
	p := c.Size()
	Exchange(c, Mod(r.me-have, p), r.Span(0, want-have), (r.me+have)%p, r.Span(have, want))
}
