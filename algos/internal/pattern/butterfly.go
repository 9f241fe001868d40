package pattern

import (
	"math/bits"

	"github.com/collsim/collsim/coll"
)

// A Pairing says with whom a rank exchanges in a step of a team whose size is a
// power of two, and whether it keeps the first half where the data is halved.
type Pairing func(c coll.Comm, step int) (peer int, keepsFirst bool)

// XorPairing is recursive doubling: the distance grows from 1.
func XorPairing(c coll.Comm, step int) (int, bool) {
	peer := c.Rank() ^ 1<<step
	return peer, c.Rank() < peer
}

// PowerOfTwo returns the folding to the largest power of two.
func PowerOfTwo(ranks, stays int) Folding {
	loop := PowerUpTo(ranks, 2)
	return Folding{Loop: loop, Extras: ranks - loop, Stays: stays}
}

// Butterfly leaves the reduction of every rank's share in sum on all of them,
// swapping whole vectors.
func Butterfly(c coll.Comm, pair Pairing, sum, share, room coll.Span) {
	for step := range bits.Len(uint(c.Size())) - 1 {
		peer, _ := pair(c, step)
		Exchange(c, peer, share, peer, room)
		ReduceOrdered(c, sum, share, room, peer)
		share = sum
	}
}

// HalveAndDouble does the same with halves, from the given step on: a rank
// gives one half away and reduces the other, and in the end swaps them back.
// finish is called on the rank's own part once that is reduced.
func HalveAndDouble(c coll.Comm, pair Pairing, step int, sum, share, room coll.Span, finish func(coll.Span)) {
	if 1<<step == c.Size() {
		finish(sum)
		return
	}
	peer, keep, give := Halve(c, pair, step, sum, share, room)
	HalveAndDouble(c, pair, step+1, keep, keep, room, finish)
	Exchange(c, peer, keep, peer, give)
}

// Halve is the first half of one such step. It returns the peer, and the halves of sum.
func Halve(c coll.Comm, pair Pairing, step int, sum, share, room coll.Span) (peer int, keep, give coll.Span) {
	peer, keepsFirst := pair(c, step)
	keep, give = Halves(sum, keepsFirst)
	own, theirs := Halves(share, keepsFirst)
	Exchange(c, peer, theirs, peer, room.First(own.Len))
	ReduceOrdered(c, keep, own, room.First(own.Len), peer)
	return peer, keep, give
}

// Halves cuts as Open MPI does: the second half gets the odd element.
func Halves(s coll.Span, keepsFirst bool) (keep, give coll.Span) {
	keep, give = s.First(s.Len/2), s.Slice(s.Len/2, s.Len)
	if keepsFirst {
		return keep, give
	}
	return give, keep
}
