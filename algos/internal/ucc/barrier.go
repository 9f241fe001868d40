package ucc

import "github.com/collsim/collsim/coll"

// UCC's collectives without data are those with data, on empty vectors.

var barrierKnomial = declareKnomial(coll.Barrier, 8,
	"groups of k ranks swap empty messages, at growing distances",
	func(c coll.Comm, a coll.Args) { knomialAllreduce(c, a, a.Params.Int("radix")) })

var faninKnomial = declareKnomial(coll.Fanin, 4,
	"empty messages go up a k-nomial tree", knomialReduce)

var fanoutKnomial = declareKnomial(coll.Fanout, 4,
	"empty messages go down a k-nomial tree", knomialBcast)
