package ompi

import (
	"errors"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// allgatherDoubling is the k-nomial allgather at radix 2, without folding.
var allgatherDoubling = coll.Algorithm{
	Collective: coll.Allgather, Name: "ompi_recursive_doubling",
	Summary: "pairs swap all they have, at doubling distances",
	Params:  []coll.Param{pattern.LoopbackParam(0)},
	Limits:  "team sizes that are a power of two",
	Supports: func(ranks int, _ coll.Args) error {
		if ranks != pattern.PowerUpTo(ranks, 2) {
			return errors.New("it needs a power of two of ranks; use bruck, as Open MPI does")
		}
		return nil
	},
	Run: func(c coll.Comm, a coll.Args) { pattern.KnomialAllgather(c, a, 2) },
}
