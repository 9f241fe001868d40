package papers

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

const fromTraeff = "Träff"

// circulantReduce halves the blocks that a rank is in charge of, rounding up,
// until its own is left. They are numbered from that one.
//
// Cost: ⌈lg p⌉·α + (p-1)/p·n(β+γ) for any p. Scratch: two vectors.
func circulantReduce(c coll.Comm, a coll.Args, blocks coll.Blocks) pattern.Rotation {
	me, p := c.Rank(), c.Size()
	sums := pattern.NewRotation(c, blocks)
	sums.Load(c, blocks)
	room := c.Scratch(sums.Span(0, p/2).Len)
	for s := p; s > 1; s = pattern.CeilDiv(s, 2) {
		h := pattern.CeilDiv(s, 2)
		own := sums.Span(0, s-h)
		pattern.Exchange(c, (me+h)%p, sums.Span(h, s), pattern.Mod(me-h, p), room.First(own.Len))
		c.Reduce(own, own, room.First(own.Len))
	}
	pattern.Average(c, a, sums.Span(0, 1))
	return sums
}

// circulantGather runs those rounds backwards, until the rank holds s blocks.
//
// Cost: ⌈lg p⌉·α + (p-1)/p·nβ for any p.
func circulantGather(c coll.Comm, held pattern.Rotation, s int) {
	if s > 1 {
		circulantGather(c, held, pattern.CeilDiv(s, 2))
		held.Extend(c, pattern.CeilDiv(s, 2), s)
	}
}

var reduceScatterCirculant = coll.Algorithm{
	Collective: coll.ReduceScatter, Name: "circulant", Source: fromTraeff,
	Summary: "⌈lg p⌉ rounds and the least volume, for any team size",
	Run: func(c coll.Comm, a coll.Args) {
		c.Copy(a.Dst, circulantReduce(c, a, a.SrcBlocks(c)).Span(0, 1))
	},
}

var allgatherCirculant = coll.Algorithm{
	Collective: coll.Allgather, Name: "circulant", Source: fromTraeff,
	Summary: "the circulant reduce-scatter, backwards",
	Params:  []coll.Param{pattern.LoopbackParam(0)},
	Run: func(c coll.Comm, a coll.Args) {
		held := pattern.NewRotation(c, a.DstBlocks(c))
		pattern.PlaceOwn(c, a, held.Span(0, 1))
		circulantGather(c, held, c.Size())
		held.Store(c, a.DstBlocks(c))
	},
}

var allreduceCirculant = coll.Algorithm{
	Collective: coll.Allreduce, Name: "circulant", Source: fromTraeff,
	Summary:   "circulant reduce-scatter and allgather: 2⌈lg p⌉ rounds and the least volume, for any team size",
	Identical: true,
	Run: func(c coll.Comm, a coll.Args) {
		held := circulantReduce(c, a, a.SrcBlocks(c))
		circulantGather(c, held, c.Size())
		held.Store(c, a.DstBlocks(c))
	},
}
