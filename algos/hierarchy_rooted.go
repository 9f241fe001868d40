package algos

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// roots returns the roots of the two steps of a rooted collective, as this rank
// sees them: that among the leaders is the root's node, and that within the node
// is the root itself there, and the leader elsewhere.
func roots(c coll.Comm, a coll.Args) (amongLeaders, inNode int) {
	rootNode, rootLocal := a.Nodes.Node(a.Root)
	if node, _ := a.Nodes.Node(c.Rank()); node != rootNode {
		rootLocal = 0
	}
	return rootNode, rootLocal
}

var leadersBcast = newStage("leaders", coll.Bcast, false, "the bcast among the leaders")

var bcastTwoStep = coll.Algorithm{
	Collective: coll.Bcast, Name: "2step", UsesPlacement: true,
	Summary:  "a bcast among the leaders and one in each node",
	Params:   pattern.WithPipeline(leadersBcast.Param, nodeBcast.Param),
	Supports: pattern.PipelineFits,
	Run: func(c coll.Comm, a coll.Args) {
		leadersRoot, nodeRoot := roots(c, a)
		across := func(c coll.Comm, f coll.Args, _ coll.Span) {
			leadersBcast.run(c.Rail(a.Nodes), a, vectorArgs(f.Dst, f.Dst, leadersRoot))
		}
		within := func(c coll.Comm, f coll.Args, _ coll.Span) {
			nodeBcast.run(c.Node(a.Nodes), a, vectorArgs(f.Dst, f.Dst, nodeRoot))
		}
		// A leader does first the step in which it receives.
		switch pipe := pattern.NewPipeline(a); {
		case !isLeader(c, a) || a.Nodes.Nodes() == 1:
			pipe.Run(c, 0, within)
		case c.Rank() == a.Root:
			c.Lanes(func(c coll.Comm) { pipe.Run(c, 0, across) }, func(c coll.Comm) { pipe.Run(c, 0, within) })
		case nodeRoot != 0:
			pipe.Run(c, 0, within, across)
		default:
			pipe.Run(c, 0, across, within)
		}
	},
}

var leadersReduce = newStage("leaders", coll.Reduce, false, "the reduce among the leaders")

var reduceTwoStep = coll.Algorithm{
	Collective: coll.Reduce, Name: "2step", UsesPlacement: true,
	Summary:  "a reduce in each node and one among the leaders",
	Params:   pattern.WithPipeline(nodeReduce.Param, leadersReduce.Param),
	Supports: pattern.PipelineFits,
	Run:      twoStepReduce,
}

// twoStepReduce has a leader collect in one step and pass the sum on in the
// other. If the root is in its node, it collects from the other leaders first.
func twoStepReduce(c coll.Comm, a coll.Args) {
	leadersRoot, nodeRoot := roots(c, a)
	first := func(c coll.Comm, dst, src coll.Span) {
		node := c.Node(a.Nodes)
		nodeReduce.run(node, a, vectorArgs(rootOnly(node, nodeRoot, dst), src, nodeRoot))
	}
	second := func(c coll.Comm, dst, src coll.Span) {
		leaders := c.Rail(a.Nodes)
		leadersReduce.run(leaders, a, vectorArgs(rootOnly(leaders, leadersRoot, dst), src, leadersRoot))
	}
	if pipe := pattern.NewPipeline(a); isLeader(c, a) {
		if nodeRoot != 0 {
			first, second = second, first
		}
		pipe.Run(c, pipe.Longest(),
			func(c coll.Comm, f coll.Args, room coll.Span) { first(c, room.First(f.Count), f.Src) },
			func(c coll.Comm, f coll.Args, room coll.Span) { second(c, f.Dst, room.First(f.Count)) },
		)
	} else {
		pipe.Run(c, 0, func(c coll.Comm, f coll.Args, _ coll.Span) { first(c, f.Dst, f.Src) })
	}
	pattern.Average(c, a, a.Dst)
}
