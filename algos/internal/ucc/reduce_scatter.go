package ucc

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var reduceScatterKnomial = declareKnomial(coll.ReduceScatter, 4,
	"groups of k ranks split and reduce the blocks, at shrinking distances",
	func(c coll.Comm, a coll.Args) {
		n := a.Count
		if a.InPlace() {
			n = a.Src.Len
		}
		pattern.KnomialReduceScatter(c, a, pattern.NewSafeKnomial(c.Size(), a.Params.Int("radix"), n), true)
	})
