package algos

import (
	"errors"
	"strings"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// hierarchical holds UCC's CL/HIER algorithms, which chain collectives within
// nodes and between them. A node's leader is its first rank.
var hierarchical = pattern.Declare("UCC's CL/HIER",
	allreduceRAB, allreduceSplitRail, bcastTwoStep, reduceTwoStep, allgathervGAB,
	declareNodeSplit(coll.Alltoall), declareNodeSplit(coll.Alltoallv),
)

// A stage is one collective within a hierarchical one. A parameter names its algorithm.
type stage struct {
	coll.Param
	options []*coll.Algorithm
	// oneNode is set for a stage within a node; any other has one rank on each.
	oneNode bool
}

// stageChoices names the algorithms that a stage offers. Each takes every call
// that a stage makes. A program may give a choice by its number, so new ones go last.
var stageChoices = map[coll.Collective]string{
	coll.Allgather:  "ucc_default knomial ring bruck linear circulant ompi_default",
	coll.Allgatherv: "ucc_default ring knomial",
	coll.Allreduce: "ucc_default knomial sra_knomial dbt ring swing circulant ompi_basic_linear " +
		"ompi_recursive_doubling ompi_default",
	coll.Alltoallv: "pairwise ucc_default",
	coll.Bcast: "ucc_default knomial sag_knomial dbt ompi_binomial ompi_binary_tree ompi_chain ompi_pipeline " +
		"ompi_default",
	coll.Gatherv:        "ucc_default linear",
	coll.Reduce:         "ucc_default knomial dbt srg ompi_default",
	coll.ReduceScatter:  "ucc_default ring knomial circulant ompi_default",
	coll.ReduceScatterv: "ucc_default ring",
	coll.Scatterv:       "ucc_default linear",
}

func newStage(name string, kind coll.Collective, oneNode bool, doc string) stage {
	s := stage{Param: coll.Param{Name: name, Doc: doc, Choices: strings.Fields(stageChoices[kind])}, oneNode: oneNode}
	for _, choice := range s.Choices {
		s.options = append(s.options, pattern.Named(flat, kind, choice))
	}
	return s
}

// run runs the stage on the view c. Inner reductions only sum.
func (s *stage) run(c coll.Comm, outer, inner coll.Args) {
	ppn := 1
	if s.oneNode {
		ppn = c.Size()
	}
	inner.DType = outer.DType
	inner.Repeat = outer.Repeat
	inner.Nodes = coll.EvenPlacement(c.Size(), ppn)
	if outer.Op != coll.Avg {
		inner.Op = outer.Op
	}
	pattern.Call(c, s.options[outer.Params.Int(s.Name)], inner, nil)
}

// vectorArgs returns the arguments of a collective on whole vectors.
func vectorArgs(dst, src coll.Span, root int) coll.Args {
	return coll.Args{Src: src, Dst: dst, Count: src.Len, Root: root}
}

// rootOnly returns s on the root, and nothing on other ranks.
func rootOnly(c coll.Comm, root int, s coll.Span) coll.Span {
	if c.Rank() != root {
		return coll.Span{}
	}
	return s
}

func isLeader(c coll.Comm, a coll.Args) bool {
	_, local := a.Nodes.Node(c.Rank())
	return local == 0
}

var (
	nodeReduce       = newStage("node_reduce", coll.Reduce, true, "the reduce within a node")
	nodeBcast        = newStage("node_bcast", coll.Bcast, true, "the bcast within a node")
	leadersAllreduce = newStage("leaders", coll.Allreduce, false,
		"the allreduce among the leaders, or of a team on one node")
)

var allreduceRAB = coll.Algorithm{
	Collective: coll.Allreduce, Name: "rab", UsesPlacement: true,
	Summary:  "reduce in each node, allreduce among the leaders, bcast in each node",
	Params:   pattern.WithPipeline(nodeReduce.Param, leadersAllreduce.Param, nodeBcast.Param),
	Supports: pattern.PipelineFits,
	Run: func(c coll.Comm, a coll.Args) {
		if a.Nodes.Nodes() == 1 {
			pattern.Call(c, leadersAllreduce.options[a.Params.Int("leaders")], a, nil)
			return
		}
		pattern.NewPipeline(a).Run(c, 0,
			func(c coll.Comm, f coll.Args, _ coll.Span) {
				node := c.Node(a.Nodes)
				nodeReduce.run(node, a, vectorArgs(rootOnly(node, 0, f.Dst), f.Src, 0))
			},
			func(c coll.Comm, f coll.Args, _ coll.Span) {
				if isLeader(c, a) {
					leadersAllreduce.run(c.Rail(a.Nodes), a, vectorArgs(f.Dst, f.Dst, 0))
					pattern.Average(c, a, f.Dst)
				}
			},
			func(c coll.Comm, f coll.Args, _ coll.Span) {
				nodeBcast.run(c.Node(a.Nodes), a, vectorArgs(f.Dst, f.Dst, 0))
			},
		)
	},
}

var (
	nodeReduceScatter = newStage("node_reduce_scatter", coll.ReduceScatterv, true, "the reduce_scatterv within a node")
	railAllreduce     = newStage("rails", coll.Allreduce, false,
		"the allreduce among the ranks with one index on their node")
	nodeAllgather = newStage("node_allgather", coll.Allgatherv, true, "the allgatherv within a node")
)

var allreduceSplitRail = coll.Algorithm{
	Collective: coll.Allreduce, Name: "split_rail", UsesPlacement: true,
	Summary: "reduce-scatter in each node, an allreduce across nodes for each part, allgather in each node",
	Params:  pattern.WithPipeline(nodeReduceScatter.Param, railAllreduce.Param, nodeAllgather.Param),
	Limits:  "several nodes with the same number of ranks, more than one",
	Supports: func(ranks int, a coll.Args) error {
		nodes := a.Nodes.Nodes()
		even := nodes > 1 && nodes < ranks
		for n := 0; even && n < nodes; n++ {
			even = a.Nodes.Size(n)*nodes == ranks
		}
		if !even {
			return errors.New("it needs several nodes with the same number of ranks, more than one; " +
				"fill the nodes evenly, or use rab")
		}
		return pattern.PipelineFits(ranks, a)
	},
	Run: func(c coll.Comm, a coll.Args) {
		_, local := a.Nodes.Node(c.Rank())
		parts := func(s coll.Span) coll.Blocks { return s.Split(a.Nodes.Size(0)) }
		pattern.NewPipeline(a).Run(c, 0,
			func(c coll.Comm, f coll.Args, _ coll.Span) {
				inner := coll.Args{Src: f.Src, Dst: parts(f.Dst).At(local)}
				nodeReduceScatter.run(c.Node(a.Nodes), a, inner.WithBlocks(parts(f.Src), coll.Blocks{}))
			},
			func(c coll.Comm, f coll.Args, _ coll.Span) {
				own := parts(f.Dst).At(local)
				railAllreduce.run(c.Rail(a.Nodes), a, vectorArgs(own, own, 0))
				pattern.Average(c, a, own)
			},
			func(c coll.Comm, f coll.Args, _ coll.Span) {
				inner := coll.Args{Src: parts(f.Dst).At(local), Dst: f.Dst}
				nodeAllgather.run(c.Node(a.Nodes), a, inner.WithBlocks(coll.Blocks{}, parts(f.Dst)))
			},
		)
	},
}

var (
	nodeGather       = newStage("node_gather", coll.Gatherv, true, "the gatherv within a node")
	leadersAllgather = newStage("leaders", coll.Allgatherv, false, "the allgatherv among the leaders")
)

var allgathervGAB = coll.Algorithm{
	Collective: coll.Allgatherv, Name: "gab", UsesPlacement: true,
	Summary: "gather in each node, allgather among the leaders, bcast in each node",
	Params:  []coll.Param{nodeGather.Param, leadersAllgather.Param, nodeBcast.Param},
	Run:     gabAllgather,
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
