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
	Run: func(c coll.Comm, a coll.Args) { bucketAllreduce(c, a, sharesOf(c, a), 0) },
}

// bucketAllreduce works along one dimension, and leaves the later ones the rank's own block.
//
// Cost: 2·Σ(length-1)·α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: two blocks a dimension.
func bucketAllreduce(c coll.Comm, a coll.Args, shares []share, dim int) {
	if dim == len(shares[0].torus) {
		for _, s := range shares {
			pattern.Average(c, a, s.dst)
		}
		return
	}
	own := func(c coll.Comm, s *share) coll.Span {
		return s.dst.Split(s.torus[dim]).At(c.Rank() / s.torus.stride(dim))
	}
	sideBySide(c, shares, func(c coll.Comm, s *share) {
		pattern.ReduceScatterRing(s.torus.line(c, dim), own(c, s), s.src.Split(s.torus[dim]))
	})
	bucketAllreduce(c, a, narrowed(c, shares, func(c coll.Comm, s *share) {
		s.dst = own(c, s)
		s.src = s.dst
	}), dim+1)
	sideBySide(c, shares, func(c coll.Comm, s *share) {
		pattern.AllgatherRing(s.torus.line(c, dim), s.dst.Split(s.torus[dim]))
	})
}
