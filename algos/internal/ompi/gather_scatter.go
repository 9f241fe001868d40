package ompi

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var gathers = declare(
	coll.Algorithm{
		Collective: coll.Gather, Name: "ompi_basic_linear",
		Summary: "the root receives one block after the other",
		Run:     linearGather,
	},
	coll.Algorithm{
		Collective: coll.Gather, Name: "ompi_binomial",
		Summary: "the blocks of each subtree go up a binomial tree as one message",
		Run:     binomialGather,
	},
	coll.Algorithm{
		Collective: coll.Gather, Name: "ompi_linear_sync",
		Summary: "the root asks each rank in turn for its block, and waits for the first segment",
		Params:  []coll.Param{SegsizeParam(0)},
		Run:     askingGather,
	},
)

var scatters = declare(
	coll.Algorithm{
		Collective: coll.Scatter, Name: "ompi_basic_linear",
		Summary: "the root sends one block after the other",
		Run:     func(c coll.Comm, a coll.Args) { linearScatter(c, a.Dst, a.Src, a.Root, 1) },
	},
	coll.Algorithm{
		Collective: coll.Scatter, Name: "ompi_binomial",
		Summary: "the blocks of each subtree go down a binomial tree as one message",
		Run:     binomialScatter,
	},
	coll.Algorithm{
		Collective: coll.Scatter, Name: "ompi_linear_nb",
		Summary: "the root sends all blocks at once",
		Run:     func(c coll.Comm, a coll.Args) { linearScatter(c, a.Dst, a.Src, a.Root, 0) },
	},
)

// linearGather goes in rank order.
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func linearGather(c coll.Comm, a coll.Args) {
	if c.Rank() != a.Root {
		send(c, a.Root, a.Src)
		return
	}
	blocks := a.DstBlocks(c)
	for peer := range c.Size() {
		if peer == a.Root {
			c.Copy(blocks.At(peer), a.Src)
		} else {
			receive(c, peer, blocks.At(peer))
		}
	}
}

// askingGather gets a block as two messages. The second is empty unless a segment size is set.
//
// Cost: 3(p-1)α + (p-1)/p·nβ at most. No scratch.
func askingGather(c coll.Comm, a coll.Args) {
	first := SegmentLength(a)
	if c.Rank() != a.Root {
		receive(c, a.Root, signal)
		send(c, a.Root, a.Src.First(first))
		send(c, a.Root, a.Src.Slice(first, a.Count))
		return
	}
	blocks := a.DstBlocks(c)
	var rests []coll.Request
	for peer := range others(c) {
		head := c.Recv(peer, blocks.At(peer).First(first))
		send(c, peer, signal)
		rests = append(rests, c.Recv(peer, blocks.At(peer).Slice(first, a.Count)))
		c.Wait(head)
	}
	c.Copy(blocks.At(a.Root), a.Src)
	c.Wait(rests...)
}

// linearScatter goes in rank order, with at most width sends open, or all for 0.
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func linearScatter(c coll.Comm, dst, src coll.Span, root, width int) {
	if c.Rank() != root {
		receive(c, root, dst)
		return
	}
	blocks := src.Split(c.Size())
	pattern.Windowed(c, c.Size(), width, func(peer int) (sent, none coll.Request) {
		if peer == root {
			c.Copy(dst, blocks.At(root))
			return none, none
		}
		return c.Send(peer, blocks.At(peer)), none
	})
}

// subtreeBlocks returns where a rank keeps the blocks of its subtree, from its
// own on. A root other than rank 0 needs scratch, since its buffer has another order.
func subtreeBlocks(c coll.Comm, tree pattern.Tree, a coll.Args, own, all coll.Span) coll.Blocks {
	switch {
	case tree.Size() == 1:
		all = own
	case tree.Me > 0 || a.Root > 0:
		all = c.Scratch(tree.Size() * a.Count)
	}
	return all.Split(tree.Size())
}

// binomialGather takes the nearest child first.
//
// Cost: lg p·α + (p-1)/p·nβ. Scratch: the subtree's blocks.
func binomialGather(c coll.Comm, a coll.Args) {
	c, tree := pattern.NewTree(c, a.Root, 2)
	held := subtreeBlocks(c, tree, a, a.Src, a.Dst)
	c.Copy(held.At(0), a.Src)
	for d := range tree.NearestFirst() {
		receive(c, tree.Me+d, held.Range(d, min(2*d, tree.Size())))
	}
	if tree.Me > 0 {
		send(c, tree.Parent(), held.Range(0, tree.Size()))
		return
	}
	p, blocks := c.Size(), a.DstBlocks(c)
	c.Copy(blocks.Range(a.Root, p), held.Range(0, p-a.Root))
	c.Copy(blocks.Range(0, a.Root), held.Range(p-a.Root, p))
}

// binomialScatter serves the farthest child first.
//
// Cost: lg p·α + (p-1)/p·nβ. Scratch: the subtree's blocks.
func binomialScatter(c coll.Comm, a coll.Args) {
	c, tree := pattern.NewTree(c, a.Root, 2)
	held := subtreeBlocks(c, tree, a, a.Dst, a.Src)
	if tree.Me > 0 {
		receive(c, tree.Parent(), held.Range(0, tree.Size()))
	} else {
		p, blocks := c.Size(), a.SrcBlocks(c)
		c.Copy(held.Range(0, p-a.Root), blocks.Range(a.Root, p))
		c.Copy(held.Range(p-a.Root, p), blocks.Range(0, a.Root))
	}
	if !a.InPlace() {
		c.Copy(a.Dst, held.At(0))
	}
	for child, size := range tree.FarthestFirst() {
		send(c, child, held.Range(child-tree.Me, child-tree.Me+size))
	}
}
