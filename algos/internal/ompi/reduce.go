package ompi

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var reduces = declare(
	coll.Algorithm{
		Collective: coll.Reduce, Name: "ompi_linear", RankOrder: true,
		Summary: "the root reduces one vector after the other, last rank first",
		Run:     linearReduce,
	},
	treeReduce("ompi_chain", "segments go up several chains that hang on the root", severalChains, fanoutParam),
	treeReduce("ompi_pipeline", "segments go up one chain", oneChain),
	treeReduce("ompi_binary", "segments go up a binary tree", binaryTree),
	treeReduce("ompi_binomial", "segments go up a binomial tree, nearest child first", lowBitTree),
	coll.Algorithm{
		Collective: coll.Reduce, Name: "ompi_in_order_binary",
		Summary: "segments go up a binary tree to the last rank, which sends the root the result",
		Params:  []coll.Param{SegsizeParam(0)}, RankOrder: true,
		Run: inOrderReduce,
	},
	coll.Algorithm{
		Collective: coll.Reduce, Name: "ompi_rabenseifner",
		Summary: "recursive halving, then a binomial gather",
		Limits:  "a count of at least the largest power of two in the team",
		Supports: func(ranks int, a coll.Args) error {
			return needsCount(a, pattern.PowerUpTo(ranks, 2), "ompi_linear")
		},
		Run: rabenseifnerReduce,
	},
)

// linearReduce receives one vector at a time.
//
// Cost: (p-1)(α + nβ + nγ). Scratch: one vector on the root, and two in place.
func linearReduce(c coll.Comm, a coll.Args) {
	if c.Rank() != a.Root {
		send(c, a.Root, a.Src)
		return
	}
	sum, room := a.Dst, c.Scratch(a.Count)
	if a.InPlace() {
		sum = c.Scratch(a.Count)
	}
	fetch := func(peer int, into coll.Span) coll.Span {
		if peer == a.Root {
			return a.Src
		}
		receive(c, peer, into)
		return into
	}
	c.Copy(sum, fetch(c.Size()-1, sum))
	for peer := c.Size() - 2; peer >= 0; peer-- {
		c.Reduce(sum, fetch(peer, room), sum)
	}
	c.Copy(a.Dst, sum)
	pattern.Average(c, a, a.Dst)
}

// treeReduce declares Open MPI's one segmented reduce on a given tree.
func treeReduce(name, summary string, tree shape, params ...coll.Param) coll.Algorithm {
	return coll.Algorithm{
		Collective: coll.Reduce, Name: name, Summary: summary,
		Params: append([]coll.Param{SegsizeParam(0)}, params...),
		Run: func(c coll.Comm, a coll.Args) {
			passUp(c.Shift(a.Root), a, tree, a.Dst)
			pattern.Average(c, a, a.Dst)
		},
	}
}

// passUp leaves the sum of all inputs in result on rank 0. For each segment a
// rank takes its children in turn, and puts theirs on the left. The next
// receive is posted while it reduces, and the send to the parent blocks.
//
// Scratch: two segments, and a vector on a rank with both parent and children.
func passUp(c coll.Comm, a coll.Args, tree shape, result coll.Span) {
	parent, children := tree(c.Rank(), c.Size(), a.Params)
	length := SegmentLength(a)
	if len(children) == 0 {
		for at := 0; at < a.Count; at += length {
			send(c, parent, segment(a.Src, at, length))
		}
		return
	}
	if c.Rank() > 0 {
		result = c.Scratch(a.Count)
	}
	// Message i is segment i / len(children), from child i % len(children).
	messages := pattern.CeilDiv(a.Count, length) * len(children)
	rooms := c.Scratch(min(2, messages) * length).Split(min(2, messages))
	part := func(vector coll.Span, i int) coll.Span { return segment(vector, i/len(children)*length, length) }
	room := func(i int) coll.Span { return rooms.At(i % 2).First(part(result, i).Len) }
	arriving := c.Recv(children[0], room(0))
	for i := range messages {
		var next coll.Request
		if i+1 < messages {
			next = c.Recv(children[(i+1)%len(children)], room(i+1))
		}
		c.Wait(arriving)
		arriving = next
		sum := part(result, i)
		if i%len(children) == 0 {
			c.Reduce(sum, room(i), part(a.Src, i))
		} else {
			c.Reduce(sum, room(i), sum)
		}
		if c.Rank() > 0 && (i+1)%len(children) == 0 {
			send(c, parent, sum)
		}
	}
}

// inOrderReduce numbers the ranks backwards, so that every child holds lower ranks than those before it.
func inOrderReduce(c coll.Comm, a coll.Args) {
	last := c.Size() - 1
	result := a.Dst
	if c.Rank() == last && a.Root != last {
		result = c.Scratch(a.Count)
	}
	passUp(c.Subset(coll.ActiveSet{Start: last, Stride: -1, Size: c.Size()}), a, inOrderTree, result)
	handOver(c, last, a.Root, result)
	pattern.Average(c, a, a.Dst)
}

// handOver moves a span from one rank to another, unless they are the same. Either passes its own span.
func handOver(c coll.Comm, from, to int, s coll.Span) {
	switch {
	case from == to:
	case c.Rank() == from:
		send(c, to, s)
	case c.Rank() == to:
		receive(c, from, s)
	}
}

// rabenseifnerReduce halves as the allreduce of that name does, and then goes
// through the steps backwards, with messages only towards the root.
//
// Cost: 2·lg p·α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: two vectors, and one on the root.
func rabenseifnerReduce(c coll.Comm, a coll.Args) {
	f := pattern.PowerOfTwo(c.Size(), 0)
	sum, room := a.Dst, c.Scratch(a.Count)
	if c.Rank() != a.Root {
		sum = c.Scratch(a.Count)
	}
	// kept returns what a loop rank keeps of the sum in the steps below distance d.
	kept := func(l, d int) coll.Span {
		vector := sum
		for e := 1; e < d; e *= 2 {
			vector, _ = pattern.Halves(vector, l&e == 0)
		}
		return vector
	}
	me := f.Index(c.Rank())
	c.Copy(sum, a.Src)
	share, gathers := f.ReduceInHalves(c, sum, sum, room)
	if gathers {
		loop, part := f.View(c), sum
		for step := 0; 1<<step < f.Loop; step++ {
			_, part, _ = pattern.Halve(loop, pattern.XorPairing, step, part, share, room)
			share = part
		}
		pattern.Average(c, a, part)
	}

	root := f.Index(a.Root)
	if role, _ := f.Role(a.Root); role == pattern.Extra { // it takes the place of rank 0
		root = 0
		handOver(c, 0, a.Root, kept(0, f.Loop))
		gathers = gathers && c.Rank() > 0
	}
	if c.Rank() == a.Root {
		me, gathers = root, true
	}
	for d := f.Loop / 2; gathers && d > 0; d /= 2 {
		peer := f.Rank(me ^ d)
		if me^d == root {
			peer = a.Root
		}
		if (me^root)&d != 0 {
			send(c, peer, kept(me, 2*d))
			return
		}
		receive(c, peer, kept(me^d, 2*d))
	}
}
