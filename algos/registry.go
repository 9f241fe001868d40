package algos

import (
	"slices"

	"github.com/collsim/collsim/algos/internal/nccl"
	"github.com/collsim/collsim/algos/internal/ompi"
	"github.com/collsim/collsim/algos/internal/papers"
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/algos/internal/ucc"
	"github.com/collsim/collsim/coll"
)

// flat holds the algorithms that are not chains of stages.
var flat = slices.Concat(ucc.Algorithms, papers.Algorithms, ompi.Algorithms)

// Registry returns a new registry with the whole catalogue. The caller may add to it.
func Registry() *coll.Registry {
	var r coll.Registry
	for _, alg := range slices.Concat(flat, hierarchical, han, nccl.Algorithms) {
		own := *alg
		if err := r.Add(&own); err != nil {
			panic(err)
		}
	}
	return &r
}

// AllgatherRing passes each block once around the ring. Every rank starts with
// its own block in place.
func AllgatherRing(c coll.Comm, blocks coll.Blocks) { pattern.AllgatherRing(c, blocks) }

// ReduceScatterRing leaves the sum of every rank's block r in dst on rank r. A
// partial sum travels around the ring, and each rank adds its share.
func ReduceScatterRing(c coll.Comm, dst coll.Span, blocks coll.Blocks) {
	pattern.ReduceScatterRing(c, dst, blocks)
}
