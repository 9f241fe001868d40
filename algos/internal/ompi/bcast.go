package ompi

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var bcasts = declare(
	treeBcast("ompi_binomial", "segments go down a binomial tree, nearest child first", highBitTree),
	treeBcast("ompi_binary_tree", "segments go down a binary tree", binaryTree),
	treeBcast("ompi_chain", "segments go down several chains that hang on the root", severalChains, fanoutParam),
	treeBcast("ompi_pipeline", "segments go down one chain", oneChain),
	treeBcast("ompi_knomial", "segments go down a k-nomial tree", knomialTree, pattern.RadixParam(4)),
	coll.Algorithm{
		Collective: coll.Bcast, Name: "ompi_basic_linear",
		Summary: "the root sends the whole vector to every rank at once",
		Run:     func(c coll.Comm, a coll.Args) { linearBcast(c, a.Dst, a.Root) },
	},
	coll.Algorithm{
		Collective: coll.Bcast, Name: "ompi_split_binary_tree",
		Summary: "each half goes down one side of a binary tree, and the sides then swap",
		Params:  []coll.Param{SegsizeParam(0)},
		Limits:  "two elements or more, and a segment of at most half the vector",
		Supports: func(_ int, a coll.Args) error {
			if a.Count < 2 || a.Params.Int("segsize") > a.Count/2*a.DType.Size() {
				return fallback{"two elements or more, and a segsize of at most half the vector", "ompi_pipeline"}
			}
			return nil
		},
		Run: splitBcast,
	},
	scatterAllgather("ompi_scatter_allgather", "a binomial scatter, then recursive doubling", doublingAllgather),
	scatterAllgather("ompi_scatter_allgather_ring", "a binomial scatter, then a ring allgather",
		func(c coll.Comm, blocks blockRange) {
			pattern.AllgatherRing(c, coll.BlocksOf(c.Size(), func(i int) coll.Span { return blocks(i, 1) }))
		}),
)

// treeBcast declares Open MPI's one segmented broadcast on a given tree. A rank
// starts the sends of a segment to all its children, and then waits for them.
func treeBcast(name, summary string, tree shape, params ...coll.Param) coll.Algorithm {
	return coll.Algorithm{
		Collective: coll.Bcast, Name: name, Summary: summary,
		Params: append([]coll.Param{SegsizeParam(0)}, params...),
		Run: func(c coll.Comm, a coll.Args) {
			c = c.Shift(a.Root)
			parent, children := tree(c.Rank(), c.Size(), a.Params)
			sends := make([]coll.Request, len(children))
			passDown(c, a.Dst, SegmentLength(a), parent, func(s coll.Span) {
				for i, child := range children {
					sends[i] = c.Send(child, s)
				}
				c.Wait(sends...)
			})
		},
	}
}

// passDown passes on each segment while the next arrives from the parent. Rank 0 has them all.
func passDown(c coll.Comm, vector coll.Span, length, parent int, pass func(coll.Span)) {
	post := func(at int) coll.Request {
		if c.Rank() == 0 || at >= vector.Len {
			return coll.Request{}
		}
		return c.Recv(parent, segment(vector, at, length))
	}
	arriving := post(0)
	for at := 0; at < vector.Len; at += length {
		next := post(at + length)
		c.Wait(arriving)
		pass(segment(vector, at, length))
		arriving = next
	}
}

// linearBcast sends in rank order.
//
// Cost: (p-1)(α + nβ). No scratch.
func linearBcast(c coll.Comm, vector coll.Span, root int) {
	if c.Rank() != root {
		receive(c, root, vector)
		return
	}
	var sends []coll.Request
	for peer := range others(c) {
		sends = append(sends, c.Send(peer, vector))
	}
	c.Wait(sends...)
}

// splitBcast sends the first half to the odd ranks, which are the binary tree's
// left side, and the second to the even ones. All its sends block.
//
// Cost: about (2·lg p + 1)(α + n/2·β) in one segment. No scratch.
func splitBcast(c coll.Comm, a coll.Args) {
	c = c.Shift(a.Root)
	me, last := c.Rank(), c.Size()-1
	halves := a.Dst.Split(2)
	length := halves.Longest()
	if size := a.Params.Int("segsize"); size > 0 {
		length = max(1, size/a.DType.Size())
	}
	parent, children := binaryTree(me, c.Size(), a.Params)
	if me == 0 {
		for at := 0; at < halves.Longest(); at += length {
			for i, child := range children {
				c.Wait(pattern.SendAny(c, child, segment(halves.At(i), at, length)))
			}
		}
		if last%2 == 1 { // it has no partner on the other side
			send(c, last, halves.At(1))
		}
		return
	}
	own, other := halves.At(me+1), halves.At(me)
	if len(children) == 0 {
		for at := 0; at < own.Len; at += length {
			receive(c, parent, segment(own, at, length))
		}
	} else {
		passDown(c, own, length, parent, func(s coll.Span) {
			for _, child := range children {
				send(c, child, s)
			}
		})
	}
	if partner := me - 1 + 2*(me%2); partner <= last {
		pattern.Exchange(c, partner, own, partner, other)
	} else {
		receive(c, 0, other)
	}
}

// A blockRange returns n blocks of a vector from the given one on, as far as there are any.
type blockRange func(first, n int) coll.Span

// scatterAllgather declares van de Geijn's broadcast. All blocks are as long as
// the first, so the last ones may be short or empty. The allgather also sends
// ranks what they have from the scatter.
//
// Cost: lg p·α + (p-1)/p·nβ, and that of the allgather. No scratch.
func scatterAllgather(name, summary string, allgather func(coll.Comm, blockRange)) coll.Algorithm {
	return coll.Algorithm{
		Collective: coll.Bcast, Name: name, Summary: summary,
		Limits:   "a count of at least the team size",
		Supports: func(ranks int, a coll.Args) error { return needsCount(a, ranks, "ompi_basic_linear") },
		Run: func(c coll.Comm, a coll.Args) {
			c, tree := pattern.NewTree(c, a.Root, 2)
			length := pattern.CeilDiv(a.Count, c.Size())
			blocks := func(first, n int) coll.Span { return segment(a.Dst, first*length, n*length) }
			if tree.Me > 0 {
				c.Wait(pattern.RecvAny(c, tree.Parent(), blocks(tree.Me, tree.Size())))
			}
			for child, size := range tree.FarthestFirst() {
				c.Wait(pattern.SendAny(c, child, blocks(child, size)))
			}
			allgather(c, blocks)
		},
	}
}

// doublingAllgather swaps aligned groups of blocks, on a team of any size.
func doublingAllgather(c coll.Comm, blocks blockRange) {
	for d := 1; d < c.Size(); d *= 2 {
		peer := c.Rank() ^ d
		theirs := blocks(peer/d*d, d)
		if peer < c.Size() {
			pattern.Exchange(c, peer, blocks(c.Rank()/d*d, d), peer, theirs)
		}
		relay(c, d, theirs)
	}
}
