package ompi

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// reduceScatterHalving is the k-nomial reduce-scatter at radix 2, except
// that the odd rank of a folded pair stays.
var reduceScatterHalving = coll.Algorithm{
	Collective: coll.ReduceScatter, Name: "ompi_recursive_halving",
	Summary: "pairs split and reduce the blocks, at halving distances",
	Run: func(c coll.Comm, a coll.Args) {
		if a.Count > 0 {
			x := pattern.NewKnomial(c.Size(), 2)
			x.Stays = 1
			pattern.KnomialReduceScatter(c, a, x)
		}
	},
}
