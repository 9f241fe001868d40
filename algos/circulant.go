package algos

import "github.com/collsim/collsim/coll"

const fromTraeff = "Träff"

// circulantReduce halves the blocks that a rank is in charge of, rounding up,
// until its own is left. They are numbered from that one.
//
// Cost: ⌈lg p⌉·α + (p-1)/p·n(β+γ) for any p. Scratch: two vectors.
func circulantReduce(c coll.Comm, a coll.Args, blocks coll.Blocks) rotation {
	me, p := c.Rank(), c.Size()
	sums := newRotation(c, blocks)
	sums.load(c, blocks)
	room := c.Scratch(sums.span(0, p/2).Len)
	for s := p; s > 1; s = ceilDiv(s, 2) {
		h := ceilDiv(s, 2)
		own := sums.span(0, s-h)
		exchange(c, (me+h)%p, sums.span(h, s), mod(me-h, p), room.First(own.Len))
		c.Reduce(own, own, room.First(own.Len))
	}
	average(c, a, sums.span(0, 1))
	return sums
}

// circulantGather runs those rounds backwards, until the rank holds s blocks.
//
// Cost: ⌈lg p⌉·α + (p-1)/p·nβ for any p.
func circulantGather(c coll.Comm, held rotation, s int) {
	if s > 1 {
		circulantGather(c, held, ceilDiv(s, 2))
		held.extend(c, ceilDiv(s, 2), s)
	}
}

var reduceScatterCirculant = declare(coll.Algorithm{
	Collective: coll.ReduceScatter, Name: "circulant", Source: fromTraeff,
	Summary: "⌈lg p⌉ rounds and the least volume, for any team size",
	Run: func(c coll.Comm, a coll.Args) {
		c.Copy(a.Dst, circulantReduce(c, a, a.SrcBlocks(c)).span(0, 1))
	},
})

var allgatherCirculant = declare(coll.Algorithm{
	Collective: coll.Allgather, Name: "circulant", Source: fromTraeff,
	Summary: "the circulant reduce-scatter, backwards",
	Params:  []coll.Param{loopbackParam(0)},
	Run: func(c coll.Comm, a coll.Args) {
		held := newRotation(c, a.DstBlocks(c))
		placeOwn(c, a, held.span(0, 1))
		circulantGather(c, held, c.Size())
		held.store(c, a.DstBlocks(c))
	},
})

var allreduceCirculant = declare(coll.Algorithm{
	Collective: coll.Allreduce, Name: "circulant", Source: fromTraeff,
	Summary:   "circulant reduce-scatter and allgather: 2⌈lg p⌉ rounds and the least volume, for any team size",
	Identical: true,
	Run: func(c coll.Comm, a coll.Args) {
		held := circulantReduce(c, a, a.SrcBlocks(c))
		circulantGather(c, held, c.Size())
		held.store(c, a.DstBlocks(c))
	},
})
