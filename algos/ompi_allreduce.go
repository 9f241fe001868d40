package algos

import (
	"fmt"

	"github.com/collsim/collsim/coll"
)

// allreduceOMPIDoubling swaps whole vectors. In a folded pair the odd rank stays.
//
// Cost: lg p·(α + nβ + nγ). Scratch: one vector.
var allreduceOMPIDoubling = declare(coll.Algorithm{
	Collective: coll.Allreduce, Name: "ompi_recursive_doubling", Source: fromOMPI,
	Summary:   "pairs swap and reduce whole vectors, at doubling distances",
	RankOrder: true, Identical: true,
	Run: func(c coll.Comm, a coll.Args) { butterflyAllreduce(c, a, powerOfTwo(c.Size(), 1), xorPairing, false) },
})

var allreduceOMPIRabenseifner = declare(coll.Algorithm{
	Collective: coll.Allreduce, Name: "ompi_rabenseifner", Source: fromOMPI,
	Summary:   "recursive halving, then recursive doubling",
	Identical: true,
	Limits:    "a count of at least the largest power of two in the team",
	Supports: func(ranks int, a coll.Args) error {
		return needsCount(a, powerUpTo(ranks, 2), "ompi_basic_linear")
	},
	Run: rabenseifnerAllreduce,
})

// rabenseifnerAllreduce folds by halves too: each rank of a pair reduces one,
// and the even rank, which stays, gets both.
//
// Cost: 2·lg p·α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: half a vector.
func rabenseifnerAllreduce(c coll.Comm, a coll.Args) {
	f := powerOfTwo(c.Size(), 0)
	share := a.Src
	room := c.Scratch(ceilDiv(a.Count, 2))
	role, partner := f.role(c.Rank())
	if role != plain {
		sum, rest := halves(a.Dst, role == proxy)
		own, theirs := halves(a.Src, role == proxy)
		exchange(c, partner, theirs, partner, room.First(own.Len))
		reduceOrdered(c, sum, own, room.First(own.Len), partner)
		share = a.Dst
		if role == proxy {
			c.Wait(c.Recv(partner, rest))
		} else {
			c.Wait(c.Send(partner, sum))
		}
	}
	if role != extra {
		halveAndDouble(f.view(c), xorPairing, 0, a.Dst, share, room, func(sum coll.Span) { average(c, a, sum) })
	}
	f.handOut(c, a.Dst)
}

var allreduceOMPIRing = declare(coll.Algorithm{
	Collective: coll.Allreduce, Name: "ompi_ring", Source: fromOMPI,
	Summary: "the one-way ring, in which rank r ends up owning block r+1",
	Params:  []coll.Param{reorderParam}, Identical: true,
	Limits:   "a count of at least the team size",
	Supports: func(ranks int, a coll.Args) error { return needsCount(a, ranks, "ompi_recursive_doubling") },
	Run:      func(c coll.Comm, a coll.Args) { phasedRing(c, a, 1) },
})

var allreduceOMPISegmented = declare(coll.Algorithm{
	Collective: coll.Allreduce, Name: "ompi_segmented_ring", Source: fromOMPI,
	Summary: "ompi_ring that reduces one segment of every block at a time",
	Params:  []coll.Param{segsizeParam(1 << 20), reorderParam}, Identical: true,
	Limits: "at least one segment for each rank",
	Supports: func(ranks int, a coll.Args) error {
		if segment := segmentLength(a); a.Count/ranks < segment {
			return fmt.Errorf("%d elements are less than a segment of %d for each of %d ranks; lower segsize, "+
				"or use ompi_ring, as Open MPI does", a.Count, segment, ranks)
		}
		return nil
	},
	Run: func(c coll.Comm, a coll.Args) {
		round := c.Size() * segmentLength(a)
		phases := a.Count / round
		if rest := a.Count % round; rest >= c.Size() && rest > round/2 {
			phases++
		}
		phasedRing(c, a, phases)
	},
})

// phasedRing runs the reducing half of the ring on one part of every block at a
// time, and the gathering half once, on whole blocks.
//
// Cost: (phases+1)(p-1)α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: two parts a phase.
func phasedRing(c coll.Comm, a coll.Args, phases int) {
	if a.Params.Bool("reorder") {
		c = c.ByNode(a.Nodes)
	}
	next := func(i int) int { return i + 1 }
	shares, sums := renumbered(a.SrcBlocks(c), next), renumbered(a.DstBlocks(c), next)
	own := sums.At(c.Rank())
	for phase := range phases {
		parts := coll.BlocksOf(c.Size(), func(i int) coll.Span { return shares.At(i).Split(phases).At(phase) })
		ReduceScatterRing(c, own.Split(phases).At(phase), parts)
	}
	average(c, a, own)
	AllgatherRing(c, sums)
}

var allreduceOMPILinear = declare(coll.Algorithm{
	Collective: coll.Allreduce, Name: "ompi_basic_linear", Source: fromOMPI,
	Summary:   "rank 0 reduces every vector, last rank first, and sends each rank the result",
	RankOrder: true, Identical: true,
	Run: linearAllreduce,
})

// linearAllreduce receives one vector at a time.
//
// Cost: (p-1)(2α + 2nβ + nγ). Scratch: two vectors on rank 0.
func linearAllreduce(c coll.Comm, a coll.Args) {
	last := c.Size() - 1
	if c.Rank() > 0 {
		c.Wait(c.Send(0, a.Src))
		c.Wait(c.Recv(0, a.Dst))
		return
	}
	sum, room := c.Scratch(a.Count), c.Scratch(a.Count)
	c.Wait(c.Recv(last, sum))
	for peer := last - 1; peer > 0; peer-- {
		c.Wait(c.Recv(peer, room))
		c.Reduce(sum, room, sum)
	}
	c.Reduce(a.Dst, a.Src, sum)
	average(c, a, a.Dst)
	windowed(c, last, 0, func(i int) (coll.Request, coll.Request) { return c.Send(i+1, a.Dst), coll.Request{} })
}

func needsCount(a coll.Args, least int, instead string) error {
	if a.Count < least {
		return fmt.Errorf("it needs at least %d elements on this team; use %s, as Open MPI does", least, instead)
	}
	return nil
}
