package algos

import (
	"cmp"
	"errors"
	"strings"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// hierarchical holds UCC's CL/HIER algorithms and others in their manner, which
// chain collectives within nodes and between them. A node's leader is its first rank.
var hierarchical = pattern.Declare("UCC's CL/HIER",
	allreduceRAB, allreduceSplitRail, bcastTwoStep, reduceTwoStep, declareGAB(coll.Allgatherv),
	declareNodeSplit(coll.Alltoall), declareNodeSplit(coll.Alltoallv),
	declareGAB(coll.Allgather), allgatherSplitRail, reduceScatterRRS, reduceScatterSplitRail,
)

// A stage is one collective within a hierarchical one. A parameter names its algorithm.
type stage struct {
	coll.Param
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
	s := stage{oneNode: oneNode}
	var options []*coll.Algorithm
	for choice := range strings.FieldsSeq(stageChoices[kind]) {
		options = append(options, pattern.Named(flat, kind, choice))
	}
	s.Param = coll.StepParam(name, doc, options, func(nodes *coll.Placement) (teams []*coll.Placement) {
		switch {
		case name == "team" || nodes.Nodes() == 1 && kind == coll.Allreduce:
			return []*coll.Placement{nodes}
		case !oneNode:
			return []*coll.Placement{coll.EvenPlacement(nodes.Nodes(), 1)}
		}
		for n := range nodes.Nodes() {
			if n == 0 || nodes.Size(n) != nodes.Size(n-1) {
				teams = append(teams, coll.EvenPlacement(nodes.Size(n), nodes.Size(n)))
			}
		}
		return teams
	})
	return s
}

// run runs the stage on the view c.
func (s *stage) run(c coll.Comm, outer, inner coll.Args) {
	ppn := 1
	if s.oneNode {
		ppn = c.Size()
	}
	alg, settings := outer.Params.Step(s.Name)
	pattern.Call(c, alg, within(outer, inner, c.Size(), ppn), settings)
}

// supports returns why the stage's algorithm cannot do a call.
func (s *stage) supports(ranks int, a coll.Args) (err error) {
	alg, settings := a.Params.Step(s.Name)
	if alg.Supports == nil {
		return nil
	}
	if a.Params, err = alg.Resolve(settings, ranks, a.Nodes); err != nil {
		return err
	}
	return alg.Supports(ranks, a)
}

// within completes the arguments of a step from those of the whole call. Inner reductions only sum.
func within(outer, inner coll.Args, ranks, ppn int) coll.Args {
	inner.DType = outer.DType
	inner.Repeat = outer.Repeat
	inner.Nodes = coll.EvenPlacement(ranks, ppn)
	if outer.Op != coll.Avg {
		inner.Op = outer.Op
	}
	return inner
}

const evenNodes = "several nodes with the same number of ranks, more than one"

func hasTwoLevels(ranks int, a coll.Args) bool { return a.Nodes.Nodes() > 1 && a.Nodes.Nodes() < ranks }

func hasEvenNodes(ranks int, a coll.Args) bool {
	for n := range a.Nodes.Nodes() {
		if a.Nodes.Size(n)*a.Nodes.Nodes() != ranks {
			return false
		}
	}
	return hasTwoLevels(ranks, a)
}

// needsEvenNodes returns the limit of an algorithm that has a rail for each rank of a node.
func needsEvenNodes(instead string) func(int, coll.Args) error {
	return func(ranks int, a coll.Args) error {
		if !hasEvenNodes(ranks, a) {
			return errors.New("it needs " + evenNodes + "; fill the nodes evenly, or use " + instead)
		}
		return nil
	}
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
			alg, settings := a.Params.Step(leadersAllreduce.Name)
			pattern.Call(c, alg, a, settings)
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
	Limits:  evenNodes,
	Supports: func(ranks int, a coll.Args) error {
		return cmp.Or(needsEvenNodes("rab")(ranks, a), pattern.PipelineFits(ranks, a))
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
