package ompi

import (
	"fmt"
	"math/bits"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var allreduces = declare(
	allreduceLinear, allreduceDoubling, allreduceRing, allreduceSegmented, allreduceRabenseifner,
	allreduceNonoverlapping,
)

var allreduceNonoverlapping = coll.Algorithm{
	Collective: coll.Allreduce, Name: "ompi_nonoverlapping",
	Summary:   "Open MPI's own choice of reduce to rank 0, then of bcast",
	Identical: true,
	Run: func(c coll.Comm, a coll.Args) {
		step(c, reduceDefault, a, onRoot(c, a.Dst), a.Src, a.Count)
		step(c, bcastDefault, a, a.Dst, a.Dst, a.Count)
	},
}

// allreduceDoubling swaps whole vectors. In a folded pair the odd rank stays.
//
// Cost: lg p·(α + nβ + nγ). Scratch: one vector.
var allreduceDoubling = coll.Algorithm{
	Collective: coll.Allreduce, Name: "ompi_recursive_doubling",
	Summary:   "pairs swap and reduce whole vectors, at doubling distances",
	RankOrder: true, Identical: true,
	Run: func(c coll.Comm, a coll.Args) {
		f, room := pattern.PowerOfTwo(c.Size(), 1), c.Scratch(a.Count)
		c.Copy(room, a.Src)
		if _, inLoop := f.ReduceIn(c, room, room, a.Dst); inLoop {
			if sum := doubleInTurns(f.View(c), room, a.Dst); sum != a.Dst || c.Padded() {
				c.Copy(a.Dst, room)
			}
			pattern.Average(c, a, a.Dst)
		}
		f.HandOut(c, a.Dst)
	},
	Symmetry: func(ranks int, a coll.Args) coll.Symmetry {
		s := pattern.DoublingSymmetry(ranks, a)
		s.Uneven = true // only half of the ranks copy the sum in the end
		s.Sent = ranks * bits.Len(uint(ranks-1)) * a.Count
		return s
	},
}

// doubleInTurns reduces into the higher rank's operand, so its two buffers take turns. It returns the one with the sum.
func doubleInTurns(c coll.Comm, sum, room coll.Span) coll.Span {
	for d := 1; d < c.Size(); d *= 2 {
		peer := c.Rank() ^ d
		pattern.Exchange(c, peer, sum, peer, room)
		if peer < c.Rank() {
			c.Reduce(sum, room, sum)
			continue
		}
		c.Reduce(room, sum, room)
		sum, room = room, sum
	}
	return sum
}

var allreduceRabenseifner = coll.Algorithm{
	Collective: coll.Allreduce, Name: "ompi_rabenseifner",
	Summary:   "recursive halving, then recursive doubling",
	Identical: true,
	Limits:    "a count of at least the largest power of two in the team",
	Supports: func(ranks int, a coll.Args) error {
		return needsCount(a, pattern.PowerUpTo(ranks, 2), "ompi_basic_linear")
	},
	Run: rabenseifnerAllreduce,
	Symmetry: func(ranks int, a coll.Args) coll.Symmetry {
		if a.Count%ranks != 0 {
			return coll.Symmetry{}
		}
		return pattern.DoublingSymmetry(ranks, a)
	},
}

// rabenseifnerAllreduce is a reduce-scatter by recursive halving, and the same steps backwards.
//
// Cost: 2·lg p·α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: one vector.
func rabenseifnerAllreduce(c coll.Comm, a coll.Args) {
	f := pattern.PowerOfTwo(c.Size(), 0)
	room := c.Scratch(a.Count)
	c.Copy(a.Dst, a.Src)
	if share, inLoop := f.ReduceInHalves(c, a.Dst, a.Dst, room); inLoop {
		pattern.HalveAndDouble(f.View(c), pattern.XorPairing, 0, a.Dst, share, room,
			func(sum coll.Span) { pattern.Average(c, a, sum) })
	}
	f.HandOut(c, a.Dst)
}

var allreduceRing = coll.Algorithm{
	Collective: coll.Allreduce, Name: "ompi_ring",
	Summary: "the one-way ring, in which rank r ends up owning block r+1",
	Params:  []coll.Param{pattern.ReorderParam}, Identical: true,
	Limits:   "a count of at least the team size",
	Supports: func(ranks int, a coll.Args) error { return needsCount(a, ranks, "ompi_recursive_doubling") },
	Run:      func(c coll.Comm, a coll.Args) { phasedRing(c, a, 1) },
	Symmetry: pattern.AllreduceRingSymmetry,
}

var allreduceSegmented = coll.Algorithm{
	Collective: coll.Allreduce, Name: "ompi_segmented_ring",
	Summary: "ompi_ring that reduces one segment of every block at a time",
	Params:  []coll.Param{SegsizeParam(1 << 20), pattern.ReorderParam}, Identical: true,
	Limits: "at least one segment for each rank",
	Supports: func(ranks int, a coll.Args) error {
		if segment := SegmentLength(a); a.Count/ranks < segment {
			needs := fmt.Sprintf("a segsize that leaves each rank a segment, here of %d elements", segment)
			return fallback{needs, "ompi_ring"}
		}
		return nil
	},
	Run: func(c coll.Comm, a coll.Args) {
		round := c.Size() * SegmentLength(a)
		phases := a.Count / round
		if rest := a.Count % round; rest >= c.Size() && rest > round/2 {
			phases++
		}
		phasedRing(c, a, phases)
	},
	Symmetry: pattern.AllreduceRingSymmetry,
}

// phasedRing runs the reducing half of the ring on one part of every block at a
// time, and the gathering half once, on whole blocks.
//
// Cost: (phases+1)(p-1)α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: two parts a phase.
func phasedRing(c coll.Comm, a coll.Args, phases int) {
	a = pattern.Padded(c, a)
	if a.Params.Bool("reorder") {
		c = c.ByNode(a.Nodes)
	}
	next := func(i int) int { return i + 1 }
	c.Copy(a.Dst, a.Src)
	sums := pattern.Renumbered(a.DstBlocks(c), next)
	own := sums.At(c.Rank())
	for phase := range phases {
		parts := coll.BlocksOf(c.Size(), func(i int) coll.Span { return sums.At(i).Split(phases).At(phase) })
		pattern.ReduceScatterRing(c, own.Split(phases).At(phase), parts)
	}
	pattern.Average(c, a, own)
	pattern.AllgatherRing(c, sums)
}

var allreduceLinear = coll.Algorithm{
	Collective: coll.Allreduce, Name: "ompi_basic_linear",
	Summary:   "rank 0 reduces every vector, last rank first, and sends each rank the result",
	RankOrder: true, Identical: true,
	Run: linearAllreduce,
}

// linearAllreduce receives one vector at a time.
//
// Cost: (p-1)(2α + 2nβ + nγ). Scratch: two vectors on rank 0.
func linearAllreduce(c coll.Comm, a coll.Args) {
	last := c.Size() - 1
	if c.Rank() > 0 {
		send(c, 0, a.Src)
	} else {
		sum, room := c.Scratch(a.Count), c.Scratch(a.Count)
		receive(c, last, sum)
		for peer := last - 1; peer > 0; peer-- {
			receive(c, peer, room)
			c.Reduce(sum, room, sum)
		}
		c.Reduce(a.Dst, a.Src, sum)
		pattern.Average(c, a, a.Dst)
	}
	linearBcast(c, a.Dst, 0)
}
