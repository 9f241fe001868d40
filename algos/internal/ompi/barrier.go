package ompi

import (
	"slices"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var barriers = declare(
	barrier("ompi_linear", "all ranks signal rank 0, which then releases each in turn", linearBarrier),
	barrier("ompi_double_ring", "a token goes around the ring twice", ringBarrier),
	coll.Algorithm{
		Collective: coll.Barrier, Name: "ompi_recursive_doubling",
		Summary: "pairs signal each other, at doubling distances",
		Run:     doublingBarrier, Symmetry: pattern.DoublingSymmetry,
	},
	coll.Algorithm{
		Collective: coll.Barrier, Name: "ompi_two_proc",
		Summary: "two ranks signal each other",
		Limits:  "two ranks", Supports: twoRanks,
		Run: doublingBarrier,
	},
	barrier("ompi_tree", "signals go up a binomial tree to rank 0, and down again", treeBarrier),
)

// barrierAliases are for the decision alone. In the catalogue the name stands for dissemination.
var barrierAliases = declare(shifted(barrier("ompi_bruck", "", pattern.DisseminationBarrier)))

// signal is the empty message.
var signal coll.Span

func barrier(name, summary string, run func(coll.Comm, coll.Args)) coll.Algorithm {
	return coll.Algorithm{Collective: coll.Barrier, Name: name, Summary: summary, Run: run}
}

// linearBarrier has rank 0 post all its receives at once. Its sends block.
//
// Cost: 2(p-1)α.
func linearBarrier(c coll.Comm, _ coll.Args) {
	if c.Rank() > 0 {
		send(c, 0, signal)
		receive(c, 0, signal)
		return
	}
	var arrivals []coll.Request
	for peer := range others(c) {
		arrivals = append(arrivals, c.Recv(peer, signal))
	}
	c.Wait(arrivals...)
	for peer := range others(c) {
		send(c, peer, signal)
	}
}

// ringBarrier starts and ends each lap at rank 0.
//
// Cost: 2p·α.
func ringBarrier(c coll.Comm, _ coll.Args) {
	me, p := c.Rank(), c.Size()
	for range 2 {
		if me > 0 {
			receive(c, me-1, signal)
		}
		send(c, (me+1)%p, signal)
		if me == 0 {
			receive(c, p-1, signal)
		}
	}
}

// doublingBarrier does not fold neighbours: the ranks beyond the largest power of two report to the first ones.
//
// Cost: lg p·α.
func doublingBarrier(c coll.Comm, _ coll.Args) {
	me, power := c.Rank(), pattern.PowerUpTo(c.Size(), 2)
	if me >= power {
		pattern.Exchange(c, me-power, signal, me-power, signal)
		return
	}
	hasExtra := me+power < c.Size()
	if hasExtra {
		receive(c, me+power, signal)
	}
	for d := 1; d < power; d *= 2 {
		pattern.Exchange(c, me^d, signal, me^d, signal)
	}
	if hasExtra {
		send(c, me+power, signal)
	}
}

// treeBarrier hears the nearest child first, and releases it last.
//
// Cost: 2·lg p·α.
func treeBarrier(c coll.Comm, a coll.Args) {
	parent, children := lowBitTree(c.Rank(), c.Size(), a.Params)
	for _, child := range children {
		receive(c, child, signal)
	}
	if c.Rank() > 0 {
		send(c, parent, signal)
		receive(c, parent, signal)
	}
	for _, child := range slices.Backward(children) {
		send(c, child, signal)
	}
}
