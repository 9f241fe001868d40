package algos

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var (
	nodeGather       = newStage("node_gather", coll.Gatherv, true, "the gatherv within a node")
	leadersAllgather = newStage("leaders", coll.Allgatherv, false, "the allgatherv among the leaders")
)

func declareGAB(kind coll.Collective) coll.Algorithm {
	alg := coll.Algorithm{
		Collective: kind, Name: "gab", UsesPlacement: true,
		Summary: "gather in each node, allgather among the leaders, bcast in each node",
		Params:  []coll.Param{nodeGather.Param, leadersAllgather.Param, nodeBcast.Param},
		Run:     gabAllgather,
	}
	if kind == coll.Allgather {
		alg.Source = "UCC's gab, for equal blocks"
	}
	return alg
}

// gabAllgather needs the blocks of a node side by side. Where its ranks are not
// consecutive, or the blocks not packed, it works in scratch and sorts the blocks out at the end.
func gabAllgather(c coll.Comm, a coll.Args) {
	blocks, all := a.DstBlocks(c), a.Dst
	if !a.Nodes.Grouped() || a.Displaced {
		all = c.Scratch(all.Len)
	}
	byRank, byNode := make([]int, c.Size()), make([]int, a.Nodes.Nodes())
	for rank := range c.Size() {
		node, _ := a.Nodes.Node(rank)
		byRank[a.Nodes.Position(rank)] = blocks.At(rank).Len
		byNode[node] += blocks.At(rank).Len
	}
	home, local := a.Nodes.Node(c.Rank())
	node, nodeBlocks := c.Node(a.Nodes), all.SplitBy(byNode)
	ours := nodeBlocks.At(home)
	ourBlocks := ours.SplitBy(byRank[a.Nodes.Position(c.Rank())-local:][:node.Size()])

	nodeGather.run(node, a, coll.Args{Src: a.Src, Dst: rootOnly(node, 0, ours)}.WithBlocks(coll.Blocks{}, ourBlocks))
	if local == 0 {
		leadersAllgather.run(c.Rail(a.Nodes), a,
			coll.Args{Src: ours, Dst: nodeBlocks.Range(0, nodeBlocks.Len())}.WithBlocks(coll.Blocks{}, nodeBlocks))
	}
	all = nodeBlocks.Range(0, nodeBlocks.Len())
	nodeBcast.run(node, a, vectorArgs(all, all, 0))
	sorted := all.SplitBy(byRank)
	for rank := range c.Size() {
		c.Copy(blocks.At(rank), sorted.At(a.Nodes.Position(rank)))
	}
}

// byNode returns room for all blocks, node after node. That is the buffer itself if its blocks lie so.
func byNode(c coll.Comm, a coll.Args, buffer coll.Span) coll.Span {
	if a.Nodes.Grouped() {
		return buffer
	}
	return c.Scratch(buffer.Len)
}

// sortBlocks copies each block i of src to block place(i) of dst, unless they are one buffer.
func sortBlocks(c coll.Comm, a coll.Args, dst, src coll.Span, place func(int) int) {
	for i := 0; dst != src && i*a.Count < src.Len; i++ {
		to := place(i) * a.Count
		c.Copy(dst.Slice(to, to+a.Count), src.Slice(i*a.Count, (i+1)*a.Count))
	}
}

// forEachNode runs a collective within this node for the blocks of each node,
// several at a time. Those blocks are neighbours, and the blocks of a rail are
// not, so one call for all of them would need a copy for every rank.
func forEachNode(c coll.Comm, a coll.Args, run func(node coll.Comm, n int)) {
	const depth = 8
	c.Window(a.Nodes.Nodes(), depth, func(c coll.Comm, n int) { run(c.Node(a.Nodes).Channel(n%depth), n) })
}

const likeSplitRail = "half of UCC's split_rail"

var (
	railAllgather = newStage("rails", coll.Allgather, false,
		"the allgather among the ranks with one index on their node")
	nodeAllgathers = newStage("node_allgather", coll.Allgather, true, "the allgathers within a node")
)

var allgatherSplitRail = coll.Algorithm{
	Collective: coll.Allgather, Name: "split_rail", Source: likeSplitRail, UsesPlacement: true,
	Summary: "allgather across nodes on every rail, then in each node",
	Params:  []coll.Param{railAllgather.Param, nodeAllgathers.Param},
	Limits:  evenNodes, Supports: needsEvenNodes("gab"),
	Run: func(c coll.Comm, a coll.Args) {
		nodes := a.Nodes.Nodes()
		rail, all := c.Scratch(nodes*a.Count), byNode(c, a, a.Dst)
		railAllgather.run(c.Rail(a.Nodes), a, coll.Args{Src: a.Src, Dst: rail, Count: a.Count})
		forEachNode(c, a, func(node coll.Comm, n int) {
			inner := coll.Args{Src: rail.Split(nodes).At(n), Dst: all.Split(nodes).At(n), Count: a.Count}
			nodeAllgathers.run(node, a, inner)
		})
		sortBlocks(c, a, a.Dst, all, a.Nodes.RankAt)
	},
}

var (
	nodeReduceScatters = newStage("node_reduce_scatter", coll.ReduceScatter, true, "the reduce_scatters within a node")
	railReduceScatter  = newStage("rails", coll.ReduceScatter, false,
		"the reduce_scatter among the ranks with one index on their node")
)

var reduceScatterSplitRail = coll.Algorithm{
	Collective: coll.ReduceScatter, Name: "split_rail", Source: likeSplitRail, UsesPlacement: true,
	Summary: "reduce-scatter in each node, then across nodes on every rail",
	Params:  []coll.Param{nodeReduceScatters.Param, railReduceScatter.Param},
	Limits:  evenNodes, Supports: needsEvenNodes("rrs"),
	Run: func(c coll.Comm, a coll.Args) {
		nodes := a.Nodes.Nodes()
		rail, all := c.Scratch(nodes*a.Count), byNode(c, a, a.Src)
		sortBlocks(c, a, all, a.Src, a.Nodes.Position)
		forEachNode(c, a, func(node coll.Comm, n int) {
			inner := coll.Args{Src: all.Split(nodes).At(n), Dst: rail.Split(nodes).At(n), Count: a.Count}
			nodeReduceScatters.run(node, a, inner)
		})
		railReduceScatter.run(c.Rail(a.Nodes), a, coll.Args{Src: rail, Dst: a.Dst, Count: a.Count})
		pattern.Average(c, a, a.Dst)
	},
}

var (
	leadersReduceScatter = newStage("leaders", coll.ReduceScatterv, false, "the reduce_scatterv among the leaders")
	nodeScatter          = newStage("node_scatter", coll.Scatterv, true, "the scatterv within a node")
)

var reduceScatterRRS = coll.Algorithm{
	Collective: coll.ReduceScatter, Name: "rrs", Source: "UCC's gab, backwards", UsesPlacement: true,
	Summary: "reduce in each node, reduce-scatter among the leaders, scatter in each node",
	Params:  []coll.Param{nodeReduce.Param, leadersReduceScatter.Param, nodeScatter.Param},
	Run:     rrsReduceScatter,
}

func rrsReduceScatter(c coll.Comm, a coll.Args) {
	node := c.Node(a.Nodes)
	sums := c.Scratch(rootOnly(node, 0, a.Src).Len)
	nodeReduce.run(node, a, vectorArgs(sums, a.Src, 0))
	var ours coll.Span
	if isLeader(c, a) {
		lengths := make([]int, a.Nodes.Nodes())
		for n := range lengths {
			lengths[n] = a.Nodes.Size(n) * a.Count
		}
		all := byNode(c, a, sums)
		sortBlocks(c, a, all, sums, a.Nodes.Position)
		ours = c.Scratch(node.Size() * a.Count)
		inner := coll.Args{Src: all, Dst: ours}.WithBlocks(all.SplitBy(lengths), coll.Blocks{})
		leadersReduceScatter.run(c.Rail(a.Nodes), a, inner)
	}
	nodeScatter.run(node, a, coll.Args{Src: ours, Dst: a.Dst})
	pattern.Average(c, a, a.Dst)
}
