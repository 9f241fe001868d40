package algos

import "github.com/collsim/collsim/coll"

// UCC's collectives without data are those with data, on empty vectors.

var barrierKnomial = declare(coll.Algorithm{
	Collective: coll.Barrier, Name: "knomial", Source: fromUCC,
	Summary: "groups of k ranks swap empty messages, at growing distances",
	Params:  []coll.Param{radixParam(8)},
	Run:     func(c coll.Comm, a coll.Args) { knomialAllreduce(c, a, a.Params.Int("radix")) },
})

var faninKnomial = declare(coll.Algorithm{
	Collective: coll.Fanin, Name: "knomial", Source: fromUCC,
	Summary: "empty messages go up a k-nomial tree",
	Params:  []coll.Param{radixParam(4)},
	Run:     knomialReduce,
})

var fanoutKnomial = declare(coll.Algorithm{
	Collective: coll.Fanout, Name: "knomial", Source: fromUCC,
	Summary: "empty messages go down a k-nomial tree",
	Params:  []coll.Param{radixParam(4)},
	Run:     knomialBcast,
})

var barrierDissemination = declare(coll.Algorithm{
	Collective: coll.Barrier, Name: "dissemination", Source: "Hensgen, Finkel and Manber",
	Summary: "in round s, rank r signals rank r+2^s; no folding at any team size",
	Run:     disseminationBarrier,
})

// disseminationBarrier doubles the ranks that each has heard of in every round.
//
// Cost: ⌈lg p⌉·α.
func disseminationBarrier(c coll.Comm, _ coll.Args) {
	me, p := c.Rank(), c.Size()
	for d := 1; d < p; d *= 2 {
		exchange(c, (me+d)%p, coll.Span{}, mod(me-d, p), coll.Span{})
	}
}
