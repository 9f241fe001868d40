package papers

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// allreduceSwing pairs ranks at distances 1, 1, 3, 5, 11, ... instead of 1, 2,
// 4, 8, 16, ..., which on a torus cross fewer links. Other team sizes are
// folded to a power of two.
//
// Cost: lg p·(α + nβ + nγ) with whole vectors, and with halving
// 2·lg p·α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: one vector.
var allreduceSwing = coll.Algorithm{
	Collective: coll.Allreduce, Name: "swing", Source: "De Sensi et al., NSDI 2024",
	Summary: "pairs swing left and right at short distances; other sizes fold to a power of two",
	Params: []coll.Param{pattern.SwitchParam("halving", 1,
		"halve the data at each step and gather it back; 0 swaps whole vectors")},
	Run: func(c coll.Comm, a coll.Args) {
		pattern.ButterflyAllreduce(c, a, pattern.PowerOfTwo(c.Size(), 0), swingPairing, a.Params.Bool("halving"))
	},
}

// rho is the sum of (-2)^i for i from 0 to step.
func rho(step int) int {
	sum := 1
	for range step {
		sum = 1 - 2*sum
	}
	return sum
}

// swingPairing pairs an even rank r with r+ρ, and an odd one with r-ρ.
//
// All ranks that the later steps connect must keep the same half. They are
// those whose even end of the next pair is the same modulo 2^(step+2), and the
// top bit of that tells this set from the peer's. Choosing halves by it keeps
// every message contiguous, where the paper sends scattered blocks.
func swingPairing(c coll.Comm, step int) (peer int, keepsFirst bool) {
	me, odd := c.Rank(), c.Rank()%2
	peer = pattern.Mod(me+(1-2*odd)*rho(step), c.Size())
	if 2<<step == c.Size() {
		return peer, odd == 0
	}
	return peer, (me-odd*rho(step+1))>>(step+1)&1 == 0
}
