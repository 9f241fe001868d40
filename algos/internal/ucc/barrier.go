package ucc

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// UCC's collectives without data are those with data, on empty vectors.

var barrierKnomial = coll.Algorithm{
	Collective: coll.Barrier, Name: "knomial",
	Summary:  "groups of k ranks swap empty messages, at growing distances",
	Params:   []coll.Param{pattern.RadixParam(8)},
	Run:      func(c coll.Comm, a coll.Args) { knomialAllreduce(c, a, a.Params.Int("radix")) },
	Symmetry: knomialSymmetry,
}

var faninKnomial = declareKnomial(coll.Fanin,
	"empty messages go up a k-nomial tree", knomialReduce)

var fanoutKnomial = declareKnomial(coll.Fanout,
	"empty messages go down a k-nomial tree", knomialBcast)
