// Package gallery holds deliberately broken algorithms. Each has one small slip
// of a kind that real libraries have shipped, marked SLIP in its source.
package gallery

import "github.com/collsim/collsim/coll"

// All returns the broken algorithms. They are hidden, so they take part in a
// command only when named.
func All() []*coll.Algorithm {
	var all []*coll.Algorithm
	for _, alg := range []coll.Algorithm{
		remainder, totalCount, inPlaceAlias, inPlaceSecondCall, staleSetup, avgLastRound, bcube, borrowedScratch,
		sourceAsScratch,
		commutes, foldOrder, emptyExtra,
		loopbackStep, subsetRoot, skippedEmpty, segments, sendFirst, oneTag, earlyReturn, sharedFragments, sharedChannel,
		int32Gather, placementIndex, shortBarrier, radixOne, oddNeighbor, stagedCopyBack, stagedDecision,
	} {
		alg.Hidden, alg.Name = true, "broken_"+alg.Name
		all = append(all, &alg)
	}
	return all
}

// average finishes avg on a sum over all ranks.
func average(c coll.Comm, a coll.Args, sum coll.Span) {
	if a.Op == coll.Avg {
		c.Divide(sum, c.Size())
	}
}

// binomialBcast is a correct broadcast from rank 0.
func binomialBcast(c coll.Comm, data coll.Span) {
	me := c.Rank()
	for d := 1; d < c.Size(); d *= 2 {
		if me < d && me+d < c.Size() {
			c.Wait(c.Send(me+d, data))
		} else if me >= d && me < 2*d {
			c.Wait(c.Recv(me-d, data))
		}
	}
}

// linearReduce adds the input of the other ranks to sum on rank 0, in rank order.
func linearReduce(c coll.Comm, sum, input, room coll.Span) {
	if c.Rank() > 0 {
		c.Wait(c.Send(0, input))
		return
	}
	for peer := 1; peer < c.Size(); peer++ {
		c.Wait(c.Recv(peer, room))
		c.Reduce(sum, sum, room)
	}
}
