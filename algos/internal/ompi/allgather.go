package ompi

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var allgathers = declare(
	allgatherDoubling,
	coll.Algorithm{
		Collective: coll.Allgather, Name: "ompi_bruck",
		Summary: "doubles what each rank holds, for any team size, then copies it into place",
		Params:  allgatherDoubling.Params, Run: pattern.BruckAllgather,
	},
	coll.Algorithm{
		Collective: coll.Allgather, Name: "ompi_linear",
		Summary: "Open MPI's own choice of gather to rank 0, then of bcast",
		Run: func(c coll.Comm, a coll.Args) {
			step(c, gatherDefault, a, onRoot(c, a.Dst), a.Src, a.Count)
			step(c, bcastDefault, a, a.Dst, a.Dst, a.Dst.Len)
		},
	},
	coll.Algorithm{
		Collective: coll.Allgather, Name: "ompi_two_proc",
		Summary: "two ranks swap their blocks",
		Limits:  "two ranks", Supports: twoRanks,
		Run: func(c coll.Comm, a coll.Args) {
			blocks, peer := a.DstBlocks(c), 1-c.Rank()
			pattern.Exchange(c, peer, a.Src, peer, blocks.At(peer))
			c.Copy(blocks.At(c.Rank()), a.Src)
		},
	},
)

// allgatherAliases are for the decision alone. In the catalogue their names stand for UCC's, which send the same.
var allgatherAliases = declare(
	coll.Algorithm{
		Collective: coll.Allgather, Name: "ompi_ring", Symmetry: pattern.RingSymmetry,
		Run: func(c coll.Comm, a coll.Args) {
			c.Copy(a.DstBlocks(c).At(c.Rank()), a.Src)
			pattern.AllgatherRing(c, a.DstBlocks(c))
		},
	},
	coll.Algorithm{
		Collective: coll.Allgather, Name: "ompi_neighbor", Params: allgatherDoubling.Params,
		Supports: func(ranks int, _ coll.Args) error {
			if ranks%2 == 1 {
				return fallback{"an even number of ranks", "ompi_ring"}
			}
			return nil
		},
		Run:      pattern.NeighborAllgather,
		Symmetry: pattern.PairSymmetry,
	},
)

// allgatherDoubling is the k-nomial allgather at radix 2, without folding.
var allgatherDoubling = coll.Algorithm{
	Collective: coll.Allgather, Name: "ompi_recursive_doubling",
	Summary: "pairs swap all they have, at doubling distances",
	Params:  []coll.Param{pattern.LoopbackParam(0)},
	Limits:  "team sizes that are a power of two",
	Supports: func(ranks int, _ coll.Args) error {
		if ranks != pattern.PowerUpTo(ranks, 2) {
			return fallback{"a power of two of ranks", "ompi_bruck"}
		}
		return nil
	},
	Run:      func(c coll.Comm, a coll.Args) { pattern.KnomialAllgather(c, a, 2) },
	Symmetry: pattern.DoublingSymmetry,
}
