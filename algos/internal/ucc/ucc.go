// Package ucc has the algorithms of UCC's TL/UCP, message for message, and its choice among them.
package ucc

import (
	"slices"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

const source = "UCC 1.8"

// Algorithms has UCC's own choices, and then the algorithms that it chooses from.
var Algorithms = slices.Concat(defaults, forced)

var forced = pattern.Declare(source,
	allgatherKnomial, declareAllgatherRing(coll.Allgather, 0, "ompi_ring"),
	allgatherNeighbor, allgatherBruck, allgatherSparbit,
	allgatherLinear, allgatherBatched, declareAllgatherRing(coll.Allgatherv, 1), allgathervKnomial,
	allreduceKnomial, allreduceSRA, allreduceDBT, allreduceRing, alltoallPairwise, alltoallBruck, alltoallvPairwise,
	alltoallvHybrid,
	barrierKnomial, faninKnomial, fanoutKnomial, bcastKnomial, bcastSAG, bcastDBT, gatherKnomial, gathervLinear,
	scatterKnomial, scattervLinear, reduceKnomial, reduceDBT, reduceSRG,
	declareReduceScatterRing(coll.ReduceScatter), reduceScatterKnomial,
	declareReduceScatterRing(coll.ReduceScatterv),
)

// derivedRadixParam is a radix that UCC takes from the placement where it can:
// with one rank on each node, the smallest from 3 that leaves no extra ranks.
func derivedRadixParam() coll.Param {
	p := pattern.RadixParam(4)
	p.Doc += "; with one rank a node, by default the smallest from 3 that folds no rank"
	p.Derive = func(ranks int, nodes *coll.Placement) int {
		if nodes.Nodes() < ranks {
			return 4
		}
		k := max(2, min(3, ranks))
		for k < ranks && pattern.NewKnomial(ranks, k).Extras > 0 {
			k++
		}
		return k
	}
	return p
}

var bidirParam = pattern.SwitchParam("bidir", 1, "send half of each block the other way round the ring")

// reordered returns the view and the blocks in which ranks are grouped by
// node, if the parameter reorder asks for that.
func reordered(c coll.Comm, a coll.Args, blocks coll.Blocks) (coll.Comm, coll.Blocks) {
	if !a.Params.Bool("reorder") {
		return c, blocks
	}
	return c.ByNode(a.Nodes), pattern.Renumbered(blocks, a.Nodes.RankAt)
}

// knomialSymmetry is that of an exchange in the radix that the parameter gives.
func knomialSymmetry(ranks int, a coll.Args) coll.Symmetry {
	return pattern.NewKnomial(ranks, a.Params.Int("radix")).Symmetry()
}

func declareKnomial(kind coll.Collective, summary string, run func(coll.Comm, coll.Args)) coll.Algorithm {
	params := []coll.Param{pattern.RadixParam(4)}
	return coll.Algorithm{Collective: kind, Name: "knomial", Summary: summary, Params: params, Run: run}
}
