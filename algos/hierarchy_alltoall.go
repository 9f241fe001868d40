package algos

import (
	"cmp"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var (
	nodeAlltoall = newStage("node", coll.Alltoallv, true, "the alltoallv within a node")
	teamAlltoall = newStage("team", coll.Alltoallv, false, "the alltoallv on the whole team")
)

func declareNodeSplit(kind coll.Collective) coll.Algorithm {
	return coll.Algorithm{
		Collective: kind, Name: "node_split", UsesPlacement: true,
		Summary: "an alltoallv within each node and one on the team for the rest, at once",
		Params: []coll.Param{
			{Name: "thresh", Bytes: true, Try: []int{8},
				Doc: "blocks above this many bytes go by the node's alltoallv if they stay on the node"},
			nodeAlltoall.Param, teamAlltoall.Param,
		},
		Limits: "not in place",
		Supports: func(ranks int, a coll.Args) error {
			a = a.WithBlocks(coll.Blocks{}, coll.Blocks{}) // a stage gets its own blocks alone
			err := cmp.Or(pattern.NotInPlace(ranks, a), teamAlltoall.supports(ranks, a))
			for n := 0; err == nil && n < a.Nodes.Nodes(); n++ {
				err = nodeAlltoall.supports(a.Nodes.Size(n), a)
			}
			return err
		},
		Run: nodeSplitAlltoall,
	}
}

func nodeSplitAlltoall(c coll.Comm, a coll.Args) {
	home, _ := a.Nodes.Node(c.Rank())
	thresh := a.Params.Int("thresh")
	// carried returns the blocks that one of the two calls carries, by rank of the team.
	carried := func(blocks coll.Blocks, byNode bool) coll.Blocks {
		return coll.BlocksOf(c.Size(), func(rank int) coll.Span {
			node, _ := a.Nodes.Node(rank)
			if block := blocks.At(rank); byNode == (node == home && a.Bytes(block) > thresh) {
				return block
			}
			return coll.Span{}
		})
	}
	local := func(blocks coll.Blocks) coll.Blocks {
		blocks = carried(blocks, true)
		return coll.BlocksOf(a.Nodes.Size(home), func(i int) coll.Span { return blocks.At(a.Nodes.Rank(home, i)) })
	}
	out, in := a.SrcBlocks(c), a.DstBlocks(c)
	c.Lanes(
		func(c coll.Comm) {
			// Src and Dst are what a node of one rank copies.
			own := coll.Args{Src: carried(out, true).At(c.Rank()), Dst: carried(in, true).At(c.Rank())}
			nodeAlltoall.run(c.Node(a.Nodes).Channel(0), a, own.WithBlocks(local(out), local(in)))
		},
		func(c coll.Comm) {
			teamAlltoall.run(c.Channel(1), a, coll.Args{}.WithBlocks(carried(out, false), carried(in, false)))
		},
	)
}
