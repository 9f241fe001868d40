package pattern_test

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// showAllgather is show for a pattern that places the rank's own block, and so needs that parameter.
func showAllgather(ranks int, run func(coll.Comm, coll.Args)) {
	params := []coll.Param{pattern.LoopbackParam(0)}
	showWith(coll.Algorithm{Collective: coll.Allgather, Params: params, Run: run}, ranks, 1, nil)
}

// With a radix of 2, a rank swaps all that it holds at the distances 1 and 2.
//
//	one block   0 ⇄ 1    2 ⇄ 3
//	two blocks  0 ⇄ 2    1 ⇄ 3
func ExampleKnomialAllgather() {
	showAllgather(4, func(c coll.Comm, a coll.Args) { pattern.KnomialAllgather(c, a, 2) })
	// Output:
	// rank 0: dst[0:1]>1 dst[0:2]>2
	// rank 1: dst[1:2]>0 dst[0:2]>3
	// rank 2: dst[2:3]>3 dst[2:4]>0
	// rank 3: dst[3:4]>2 dst[2:4]>1
}

// Pairs swap their own blocks. Then each rank turns to its two neighbours
// in turn, and passes on the two blocks that it got last.
//
//	step 0  0 ⇄ 1    2 ⇄ 3    4 ⇄ 5
//	step 1  1 ⇄ 2    3 ⇄ 4    5 ⇄ 0
//	step 2  0 ⇄ 1    2 ⇄ 3    4 ⇄ 5
func ExampleNeighborAllgather() {
	showAllgather(6, pattern.NeighborAllgather)
	// Output:
	// rank 0: dst[0:1]>1 dst[0:2]>5 dst[4:6]>1
	// rank 1: dst[1:2]>0 dst[0:2]>2 dst[2:4]>0
	// rank 2: dst[2:3]>3 dst[2:4]>1 dst[0:2]>3
	// rank 3: dst[3:4]>2 dst[2:4]>4 dst[4:6]>2
	// rank 4: dst[4:5]>5 dst[4:6]>3 dst[2:4]>5
	// rank 5: dst[5:6]>4 dst[4:6]>0 dst[0:2]>4
}

// A block reaches the rank i places on by the hops that add up to i. On five
// ranks, each message packs the slots that have a hop of its distance to make.
//
//	distance 1  slots 1 and 3
//	distance 2  slots 2 and 3
//	distance 4  slot 4
func ExampleBruckAlltoall() {
	show(coll.Alltoall, 5, 1, pattern.BruckAlltoall)
	// Output:
	// rank 0: scratch1[0:2]>1 scratch1[0:2]>2 scratch1[0:1]>4
	// rank 1: scratch1[0:2]>2 scratch1[0:2]>3 scratch1[0:1]>0
	// rank 2: scratch1[0:2]>3 scratch1[0:2]>4 scratch1[0:1]>1
	// rank 3: scratch1[0:2]>4 scratch1[0:2]>0 scratch1[0:1]>2
	// rank 4: scratch1[0:2]>0 scratch1[0:2]>1 scratch1[0:1]>3
}

// After the second round, rank 0 knows that all have arrived: rank 3 told it
// so of itself, and rank 2 of itself and of rank 1. The messages are empty.
//
//	round 1  0 → 1 → 2 → 3 → 0
//	round 2  0 ⇄ 2    1 ⇄ 3
func ExampleDisseminationBarrier() {
	show(coll.Barrier, 4, 0, pattern.DisseminationBarrier)
	// Output:
	// rank 0: data[0:0]>1 data[0:0]>2
	// rank 1: data[0:0]>2 data[0:0]>3
	// rank 2: data[0:0]>3 data[0:0]>0
	// rank 3: data[0:0]>0 data[0:0]>1
}
