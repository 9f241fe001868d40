package papers

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var allreduceTorus = coll.Algorithm{
	Collective: coll.Allreduce, Name: "torus_ring", Aliases: []string{"multidim_ring"}, Source: "the bucket algorithm",
	Summary: "ring reduce-scatter along each dimension of a torus in turn, then the allgathers in reverse",
	Params:  torusParams(2), Identical: true,
	Limits: shapeFits, Supports: torusFits,
	Run: bucketAllreduce,
}

// bucketAllreduce works along one dimension at a time, and leaves the later ones
// the rank's own block. On all ports, the copies start each phase together:
// else one that has a short dimension would move on to the links of another.
//
// Cost: 2·Σ(length-1)·α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: two blocks a dimension.
func bucketAllreduce(c coll.Comm, a coll.Args) {
	phase := func(dim int, run func(c coll.Comm, t torus, sums, shares coll.Blocks)) {
		onPorts(c, a, func(c coll.Comm, t torus, dst, src coll.Span) {
			if dim >= len(t) {
				return
			}
			for earlier := range dim {
				dst = dst.Split(t[earlier]).At(t.line(c, earlier).Rank())
				src = dst
			}
			run(t.line(c, dim), t, dst.Split(t[dim]), src.Split(t[dim]))
		})
	}
	dims := a.Params.Int("dims")
	for dim := range dims {
		phase(dim, func(ring coll.Comm, t torus, sums, shares coll.Blocks) {
			pattern.ReduceScatterRing(ring, sums.At(ring.Rank()), shares)
			if dim == len(t)-1 && a.Op == coll.Avg {
				ring.Divide(sums.At(ring.Rank()), c.Size())
			}
		})
	}
	for dim := dims - 1; dim >= 0; dim-- {
		phase(dim, func(ring coll.Comm, _ torus, sums, _ coll.Blocks) { pattern.AllgatherRing(ring, sums) })
	}
}
