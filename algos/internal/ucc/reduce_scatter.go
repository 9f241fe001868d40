package ucc

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var reduceScatterKnomial = coll.Algorithm{
	Collective: coll.ReduceScatter, Name: "knomial",
	Summary:  "groups of k ranks split and reduce the blocks, at shrinking distances",
	Params:   []coll.Param{pattern.RadixParam(4)},
	Run:      func(c coll.Comm, a coll.Args) { pattern.KnomialReduceScatter(c, a, scatterExchange(c.Size(), a), true) },
	Symmetry: func(ranks int, a coll.Args) coll.Symmetry { return scatterExchange(ranks, a).Symmetry() },
}

func scatterExchange(ranks int, a coll.Args) pattern.Knomial {
	n := a.Count
	if a.InPlace() {
		n = a.Src.Len
	}
	return pattern.NewSafeKnomial(ranks, a.Params.Int("radix"), n)
}
