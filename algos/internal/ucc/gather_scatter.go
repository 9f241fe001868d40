package ucc

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var gatherKnomial = declareKnomial(coll.Gather,
	"the blocks of each subtree go up a k-nomial tree together", knomialGather)

// knomialGather collects a subtree's blocks, nearest children first.
//
// Cost: (k-1)·log_k(p)·α + (p-1)/p·nβ, and α more if a subtree wraps past the
// last rank. Scratch: the subtree's blocks.
func knomialGather(c coll.Comm, a coll.Args) {
	c, t := pattern.NewTree(c, a.Root, a.Params.Int("radix"))
	s := newSubtree(c, t, a, a.Src, a.Dst)
	c.Copy(s.own(), a.Src)
	for d := range t.NearestFirst() {
		var arrivals []coll.Request
		for j := 1; j <= t.Fanout(d); j++ {
			child := t.Me + j*d
			arrivals = s.withChild(arrivals, c.Recv, child, min(d, t.Ranks-child))
		}
		c.Wait(arrivals...)
	}
	c.Wait(s.withParent(c.Send)...)
}

var scatterKnomial = coll.Algorithm{
	Collective: coll.Scatter, Name: "knomial", Source: "UCC's gather, backwards",
	Summary: "the blocks of each subtree go down a k-nomial tree together",
	Params:  []coll.Param{pattern.RadixParam(4)},
	Run:     knomialScatter,
}

// knomialScatter hands on a subtree's blocks, farthest child first.
//
// Cost: (k-1)·log_k(p)·α + (p-1)/p·nβ, and α more if a subtree wraps past the
// last rank. Scratch: the subtree's blocks.
func knomialScatter(c coll.Comm, a coll.Args) {
	c, t := pattern.NewTree(c, a.Root, a.Params.Int("radix"))
	s := newSubtree(c, t, a, a.Dst, a.Src)
	c.Wait(s.withParent(c.Recv)...)
	var sends []coll.Request
	for child, size := range t.FarthestFirst() {
		sends = s.withChild(sends, c.Send, child, size)
	}
	c.Copy(a.Dst, s.own())
	c.Wait(sends...)
}

// subtree is where a rank keeps the blocks of its subtree. The root has them in
// the order of the team, so a child's blocks that wrap past the last rank
// travel between the two as two messages.
type subtree struct {
	pattern.Tree
	blocks coll.Blocks
	root   int
}

func newSubtree(c coll.Comm, t pattern.Tree, a coll.Args, ownBlock, allBlocks coll.Span) subtree {
	if t.Size() == 1 {
		allBlocks = ownBlock
	} else if t.Me > 0 {
		allBlocks = c.Scratch(t.Size() * a.Count)
	}
	return subtree{t, allBlocks.Split(t.Size()), a.Root}
}

// index returns which of the blocks belongs to a rank of the subtree.
func (s subtree) index(rank int) int {
	if s.Me == 0 {
		return (rank + s.root) % s.Ranks
	}
	return rank - s.Me
}

func (s subtree) own() coll.Span { return s.blocks.At(s.index(s.Me)) }

// withChild starts the transfers of a child's blocks, and appends their requests.
func (s subtree) withChild(requests []coll.Request, move pattern.Transfer, child, size int) []coll.Request {
	at := s.index(child)
	requests = append(requests, move(child, s.blocks.Range(at, min(at+size, s.Size()))))
	if wrapped := at + size - s.Size(); wrapped > 0 {
		requests = append(requests, move(child, s.blocks.Range(0, wrapped)))
	}
	return requests
}

// withParent starts the transfers of all blocks, unless this is the root.
func (s subtree) withParent(move pattern.Transfer) []coll.Request {
	if s.Me == 0 {
		return nil
	}
	if before := s.Ranks - (s.Me+s.root)%s.Ranks; s.Parent() == 0 && before < s.Size() {
		return []coll.Request{move(0, s.blocks.Range(0, before)), move(0, s.blocks.Range(before, s.Size()))}
	}
	return []coll.Request{move(s.Parent(), s.blocks.Range(0, s.Size()))}
}

var gathervLinear = coll.Algorithm{
	Collective: coll.Gatherv, Name: "linear",
	Summary: "every rank sends its block straight to the root",
	Run: func(c coll.Comm, a coll.Args) {
		var own coll.Request
		if !a.InPlace() {
			own = pattern.SendAny(c, a.Root, a.Src)
		}
		rootLinear(c, a, a.DstBlocks(c), 0, c.Recv)
		c.Wait(own)
	},
}

var scattervLinear = coll.Algorithm{
	Collective: coll.Scatterv, Name: "linear",
	Summary: "the root sends each block straight to its rank, 16 at a time",
	Run: func(c coll.Comm, a coll.Args) {
		var own coll.Request
		if !a.InPlace() {
			own = pattern.RecvAny(c, a.Root, a.Dst)
		}
		rootLinear(c, a, a.SrcBlocks(c), 16, c.Send)
		c.Wait(own)
	},
}

// rootLinear has the root move every block that is not empty, from its own on
// and with at most width open. In place its own stays where it is.
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func rootLinear(c coll.Comm, a coll.Args, blocks coll.Blocks, width int, move pattern.Transfer) {
	if c.Rank() != a.Root {
		return
	}
	var peers []int
	for i := range c.Size() {
		if peer := (a.Root + i) % c.Size(); blocks.At(peer).Len > 0 && (i > 0 || !a.InPlace()) {
			peers = append(peers, peer)
		}
	}
	pattern.Windowed(c, len(peers), width, func(i int) (coll.Request, coll.Request) {
		return move(peers[i], blocks.At(peers[i])), coll.Request{}
	})
}
