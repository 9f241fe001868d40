package algos

import "github.com/collsim/collsim/coll"

var reduceScatterKnomial = declare(coll.Algorithm{
	Collective: coll.ReduceScatter, Name: "knomial", Source: fromUCC,
	Summary: "groups of k ranks split and reduce the blocks, at shrinking distances",
	Params:  []coll.Param{radixParam(4)},
	Run: func(c coll.Comm, a coll.Args) {
		n := a.Count
		if a.InPlace() {
			n = a.Src.Len
		}
		knomialReduceScatter(c, a, newSafeKnomial(c.Size(), a.Params.Int("radix"), n))
	},
})

// knomialReduceScatter generalises recursive halving to groups of k.
//
// Cost: (k-1)·log_k(p)·α + (p-1)/p·n(β+γ). Scratch: up to three vectors.
func knomialReduceScatter(c coll.Comm, a coll.Args, x knomial) {
	role, partner := x.role(c.Rank())
	if role == extra {
		x.reduceIn(c, a.Src, coll.Span{}, coll.Span{})
		x.handOut(c, a.Dst)
		return
	}
	// A rank's part of a group is twice another's if only it stands for extras.
	sums, room := c.Scratch(a.Src.Len), c.Scratch(2*a.Src.Len)
	share, _ := x.reduceIn(c, a.Src, sums, room)
	loop, blocks := x.view(c), a.SrcBlocks(c)
	for d := range x.falling() {
		g := x.group(loop.Rank(), d)
		part := func(digit int) coll.Span { return x.blocks(blocks.On(share), g.rank(digit), d) }
		g.reduce(loop, downward, part, x.blocks(blocks.On(sums), loop.Rank(), d), part(g.me), room)
		share = sums
	}
	blocks = blocks.On(sums)
	average(c, a, x.blocks(blocks, loop.Rank(), 1))
	c.Copy(a.Dst, blocks.At(c.Rank()))
	if role == proxy {
		x.handOut(c, blocks.At(partner))
	}
}
