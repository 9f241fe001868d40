package pattern_test

import (
	"fmt"
	"log"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// show runs a pattern on a team, and prints what each rank sends, in order.
// "dst[0:2]>3" is elements 0 and 1 of the output, sent to rank 3.
func show(kind coll.Collective, ranks, count int, run func(coll.Comm, coll.Args)) {
	showWith(coll.Algorithm{Collective: kind, Run: run}, ranks, count, nil)
}

func showWith(alg coll.Algorithm, ranks, count int, settings coll.Settings) {
	alg.Name = "example"
	program, err := coll.Bind(&alg, coll.Call{Collective: alg.Collective, Ranks: ranks, Count: count}, settings)
	if err != nil {
		log.Fatal(err)
	}
	for rank := range ranks {
		steps, err := program.Rank(rank)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("rank %d:", rank)
		for _, op := range steps.Ops {
			if op.Kind == coll.OpSend {
				fmt.Printf(" %v>%d", op.A, op.Peer)
			}
		}
		fmt.Println()
	}
}

// Each rank passes on the block that it got last, starting with its own.
//
//	0 → 1 → 2 → 0
func ExampleAllgatherRing() {
	show(coll.Allgather, 3, 1, func(c coll.Comm, a coll.Args) { pattern.AllgatherRing(c, a.DstBlocks(c)) })
	// Output:
	// rank 0: dst[0:1]>1 dst[2:3]>1
	// rank 1: dst[1:2]>2 dst[0:1]>2
	// rank 2: dst[2:3]>0 dst[1:2]>0
}

// The sum of block r starts at rank r+1, and every rank on the way to r adds its share.
//
//	block 0: 1 → 2 → 0
//	block 1: 2 → 0 → 1
//	block 2: 0 → 1 → 2
func ExampleReduceScatterRing() {
	show(coll.ReduceScatter, 3, 1, func(c coll.Comm, a coll.Args) {
		pattern.ReduceScatterRing(c, a.Dst, a.SrcBlocks(c))
	})
	// Output:
	// rank 0: src[2:3]>1 scratch[0:1]>1
	// rank 1: src[0:1]>2 scratch[0:1]>2
	// rank 2: src[1:2]>0 scratch[0:1]>0
}

// Six ranks are two too many for a power of two, so the first four form pairs.
// The extra of a pair hands in its vector, sits out, and is sent the result.
//
//	rank       0 ⇄ 1    2 ⇄ 3    4    5
//	loop rank  0        1        2    3
func ExampleFolding() {
	show(coll.Allreduce, 6, 4, func(c coll.Comm, a coll.Args) {
		f := pattern.PowerOfTwo(c.Size(), 0)
		f.ReduceIn(c, a.Src, a.Dst, c.Scratch(a.Count))
		f.HandOut(c, a.Dst)
	})
	// Output:
	// rank 0: dst[0:4]>1
	// rank 1: src[0:4]>0
	// rank 2: dst[0:4]>3
	// rank 3: src[0:4]>2
	// rank 4:
	// rank 5:
}

// In Rabenseifner's folding the two ranks of a pair reduce a half each. On
// three ranks, 0 and 1 are the pair, and their vectors have the halves a and b.
//
//	           rank 0         rank 1
//	at first   a0     b0      a1  b1
//	swapped    a0+a1              b0+b1
//	handed in  a0+a1  b0+b1
func ExampleFolding_ReduceInHalves() {
	show(coll.Allreduce, 3, 4, func(c coll.Comm, a coll.Args) {
		pattern.PowerOfTwo(c.Size(), 0).ReduceInHalves(c, a.Src, a.Dst, c.Scratch(2))
	})
	// Output:
	// rank 0: src[2:4]>1
	// rank 1: src[0:2]>0 dst[2:4]>0
	// rank 2:
}

// Pairs swap and reduce whole vectors, and the distance doubles in each step.
//
//	step 0: 0 ⇄ 1   2 ⇄ 3
//	step 1: 0 ⇄ 2   1 ⇄ 3
func ExampleButterfly() {
	show(coll.Allreduce, 4, 4, func(c coll.Comm, a coll.Args) {
		pattern.Butterfly(c, pattern.XorPairing, a.Dst, a.Src, c.Scratch(4))
	})
	// Output:
	// rank 0: src[0:4]>1 dst[0:4]>2
	// rank 1: src[0:4]>0 dst[0:4]>3
	// rank 2: src[0:4]>3 dst[0:4]>0
	// rank 3: src[0:4]>2 dst[0:4]>1
}

// The same pairs now give half away in each step, until every rank has the sum
// of one quarter. Then they go through the steps backwards, and swap what they have.
//
//	elements kept  rank 0  rank 1  rank 2  rank 3
//	after step 0   0 1     2 3     0 1     2 3
//	after step 1   0       2       1       3
func ExampleHalveAndDouble() {
	show(coll.Allreduce, 4, 4, func(c coll.Comm, a coll.Args) {
		pattern.HalveAndDouble(c, pattern.XorPairing, 0, a.Dst, a.Src, c.Scratch(2), func(coll.Span) {})
	})
	// Output:
	// rank 0: src[2:4]>1 dst[1:2]>2 dst[0:1]>2 dst[0:2]>1
	// rank 1: src[0:2]>0 dst[3:4]>3 dst[2:3]>3 dst[2:4]>0
	// rank 2: src[2:4]>3 dst[0:1]>0 dst[1:2]>0 dst[0:2]>3
	// rank 3: src[0:2]>2 dst[2:3]>1 dst[3:4]>1 dst[2:4]>2
}

// At radix 3, seven ranks fold to six, which is twice a power of 3. Rank 0
// stands in for rank 1. The members of a group swap all the blocks that they have.
//
//	distance 1: {0 2 3} {4 5 6}
//	distance 3: {0 4} {2 5} {3 6}
func ExampleKnomial() {
	alg := coll.Algorithm{
		Collective: coll.Allgather, Params: []coll.Param{pattern.LoopbackParam(0)},
		Run: func(c coll.Comm, a coll.Args) { pattern.KnomialAllgather(c, a, 3) },
	}
	showWith(alg, 7, 1, nil)
	// Output:
	// rank 0: dst[0:2]>3 dst[0:2]>2 dst[0:4]>4 dst[0:7]>1
	// rank 1: dst[1:2]>0
	// rank 2: dst[2:3]>0 dst[2:3]>3 dst[0:4]>5
	// rank 3: dst[3:4]>2 dst[3:4]>0 dst[0:4]>6
	// rank 4: dst[4:5]>6 dst[4:5]>5 dst[4:7]>0
	// rank 5: dst[5:6]>4 dst[5:6]>6 dst[4:7]>2
	// rank 6: dst[6:7]>5 dst[6:7]>4 dst[4:7]>3
}

// A subtree is a run of consecutive ranks that starts at its head. This is radix 3 on seven ranks.
//
//	0 ─┬─ 6
//	   ├─ 3 ─┬─ 5
//	   │     └─ 4
//	   ├─ 2
//	   └─ 1
func ExampleTree() {
	show(coll.Scatter, 7, 1, func(c coll.Comm, a coll.Args) {
		c, tree := pattern.NewTree(c, a.Root, 3)
		for child, size := range tree.FarthestFirst() {
			c.Wait(c.Send(child, coll.Span{Off: child, Len: size}))
		}
	})
	// Output:
	// rank 0: data[6:7]>6 data[3:6]>3 data[2:3]>2 data[1:2]>1
	// rank 1:
	// rank 2:
	// rank 3: data[5:6]>5 data[4:5]>4
	// rank 4:
	// rank 5:
	// rank 6:
}

// On six ranks the second tree mirrors the first, so a rank with children in one is a leaf in the other.
//
//	   3            2
//	 1   5        0   4
//	0 2 4          1 3 5
func ExampleDoubleTree() {
	for rank := range 6 {
		trees := pattern.DoubleTree(rank, 6)
		fmt.Println(rank, "hangs on", trees[0].Parent, "and on", trees[1].Parent)
	}
	// Output:
	// 0 hangs on 1 and on 2
	// 1 hangs on 3 and on 0
	// 2 hangs on 1 and on -1
	// 3 hangs on -1 and on 4
	// 4 hangs on 5 and on 2
	// 5 hangs on 3 and on 4
}

// Every rank numbers the blocks from its own. So the blocks that it holds are
// always the first ones, and one message takes them to the rank that many places back.
//
//	rank 1 of 3 holds  1  →  1 2  →  1 2 0
func ExampleRotation() {
	show(coll.Allgather, 3, 1, func(c coll.Comm, a coll.Args) {
		held := pattern.NewRotation(c, a.DstBlocks(c))
		c.Copy(held.Span(0, 1), a.Src)
		held.Extend(c, 1, 2)
		held.Extend(c, 2, 3)
		held.Store(c, a.DstBlocks(c))
	})
	// Output:
	// rank 0: scratch[0:1]>2 scratch[0:1]>1
	// rank 1: scratch[0:1]>0 scratch[0:1]>2
	// rank 2: scratch[0:1]>1 scratch[0:1]>0
}

// Three fragments go through two phases, two fragments at a time. In the
// sequential order a phase waits for the same phase of the fragment before.
//
//	fragment 0  first  second
//	fragment 1         first   second
//	fragment 2                 first   second
func ExamplePipeline() {
	first := func(c coll.Comm, f coll.Args, room coll.Span) {
		pattern.Exchange(c, 1-c.Rank(), f.Src, 1-c.Rank(), room)
	}
	second := func(c coll.Comm, f coll.Args, room coll.Span) { c.Reduce(f.Dst, f.Src, room) }
	alg := coll.Algorithm{
		Collective: coll.Allreduce, Params: pattern.WithPipeline(),
		Run: func(c coll.Comm, a coll.Args) {
			pipe := pattern.NewPipeline(a)
			pipe.Run(c, pipe.Longest(), first, second)
		},
	}
	showWith(alg, 2, 6, coll.Settings{"thresh": 0, "nfrags": 3})
	// Output:
	// rank 0: src[0:2]>1 src[2:4]>1 src[4:6]>1
	// rank 1: src[0:2]>0 src[2:4]>0 src[4:6]>0
}
