package algos

import (
	"math/bits"

	"github.com/collsim/collsim/coll"
)

// A pairing says with whom a rank exchanges in a step of a team whose size is a
// power of two, and whether it keeps the first half where the data is halved.
type pairing func(c coll.Comm, step int) (peer int, keepsFirst bool)

// xorPairing is recursive doubling: the distance grows from 1.
func xorPairing(c coll.Comm, step int) (int, bool) {
	peer := c.Rank() ^ 1<<step
	return peer, c.Rank() < peer
}

// powerOfTwo returns the folding to the largest power of two.
func powerOfTwo(ranks, stays int) folding {
	loop := powerUpTo(ranks, 2)
	return folding{loop: loop, extras: ranks - loop, stays: stays}
}

// butterfly leaves the reduction of every rank's share in sum on all of them,
// swapping whole vectors.
func butterfly(c coll.Comm, pair pairing, sum, share, room coll.Span) {
	for step := range bits.Len(uint(c.Size())) - 1 {
		peer, _ := pair(c, step)
		exchange(c, peer, share, peer, room)
		reduceOrdered(c, sum, share, room, peer)
		share = sum
	}
}

// halveAndDouble does the same with halves, from the given step on: a rank
// gives one half away and reduces the other, and in the end swaps them back.
// finish is called on the rank's own part once that is reduced.
func halveAndDouble(c coll.Comm, pair pairing, step int, sum, share, room coll.Span, finish func(coll.Span)) {
	if 1<<step == c.Size() {
		finish(sum)
		return
	}
	peer, keepsFirst := pair(c, step)
	keep, give := halves(sum, keepsFirst)
	own, theirs := halves(share, keepsFirst)
	exchange(c, peer, theirs, peer, room.First(own.Len))
	reduceOrdered(c, keep, own, room.First(own.Len), peer)
	halveAndDouble(c, pair, step+1, keep, keep, room, finish)
	exchange(c, peer, keep, peer, give)
}

// halves cuts as Open MPI does: the second half gets the odd element.
func halves(s coll.Span, keepsFirst bool) (keep, give coll.Span) {
	keep, give = s.First(s.Len/2), s.Slice(s.Len/2, s.Len)
	if keepsFirst {
		return keep, give
	}
	return give, keep
}

// butterflyAllreduce folds the team, runs either form of the exchange on what
// is left, and unfolds it.
func butterflyAllreduce(c coll.Comm, a coll.Args, f folding, pair pairing, halving bool) {
	room := c.Scratch(a.Dst.Len)
	finish := func(sum coll.Span) { average(c, a, sum) }
	switch share, inLoop := f.reduceIn(c, a.Src, a.Dst, room); {
	case !inLoop:
	case halving:
		halveAndDouble(f.view(c), pair, 0, a.Dst, share, room, finish)
	default:
		butterfly(f.view(c), pair, a.Dst, share, room)
		finish(a.Dst)
	}
	f.handOut(c, a.Dst)
}
