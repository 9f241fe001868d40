package algos

import (
	"errors"

	"github.com/collsim/collsim/coll"
)

// allgatherOMPIDoubling is the k-nomial allgather at radix 2, without folding.
var allgatherOMPIDoubling = declare(coll.Algorithm{
	Collective: coll.Allgather, Name: "ompi_recursive_doubling", Source: fromOMPI,
	Summary: "pairs swap all they have, at doubling distances",
	Params:  []coll.Param{loopbackParam(0)},
	Limits:  "team sizes that are a power of two",
	Supports: func(ranks int, _ coll.Args) error {
		if ranks != powerUpTo(ranks, 2) {
			return errors.New("it needs a power of two of ranks; use bruck, as Open MPI does")
		}
		return nil
	},
	Run: func(c coll.Comm, a coll.Args) { knomialAllgather(c, a, 2) },
})

// reduceScatterOMPIHalving is the k-nomial reduce-scatter at radix 2, except
// that the odd rank of a folded pair stays.
var reduceScatterOMPIHalving = declare(coll.Algorithm{
	Collective: coll.ReduceScatter, Name: "ompi_recursive_halving", Source: fromOMPI,
	Summary: "pairs split and reduce the blocks, at halving distances",
	Run: func(c coll.Comm, a coll.Args) {
		if a.Count > 0 {
			x := newKnomial(c.Size(), 2)
			x.stays = 1
			knomialReduceScatter(c, a, x)
		}
	},
})
