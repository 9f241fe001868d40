package ompi

import (
	"cmp"
	"errors"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var alltoalls = declare(
	shifted(twoBuffers("ompi_linear", "all receives and sends are posted at once",
		func(c coll.Comm, a coll.Args) { linearAlltoall(c, a, 0) })),
	shifted(twoBuffers("ompi_pairwise", "in step j, a rank sends to r+j and receives from r-j", pairwiseAlltoall)),
	twoBuffers("ompi_modified_bruck", "blocks hop by the bits of their distance", pattern.BruckAlltoall),
	shifted(twoBuffers("ompi_linear_sync", "ompi_linear, with a limit on the messages in flight",
		func(c coll.Comm, a coll.Args) { linearAlltoall(c, a, a.Params.Int("posts")) }, pattern.PostsParam)),
	coll.Algorithm{
		Collective: coll.Alltoall, Name: "ompi_two_proc",
		Summary: "two ranks swap a block",
		Limits:  "two ranks; not in place",
		Supports: func(ranks int, a coll.Args) error {
			return cmp.Or(notInPlace(ranks, a), twoRanks(ranks, a))
		},
		Run: pairwiseAlltoall,
	},
	coll.Algorithm{
		Collective: coll.Alltoall, Name: "ompi_in_place",
		Summary: "swaps blocks with r-j and r+j through one saved block; Open MPI takes it for every call in place",
		Limits:  "in place",
		Supports: func(_ int, a coll.Args) error {
			if !a.InPlace() {
				return errors.New("it is what Open MPI runs in place, and only there; use ompi_default")
			}
			return nil
		},
		Run:      inPlaceAlltoall,
		Symmetry: pattern.ShiftSymmetry,
	},
)

func notInPlace(_ int, a coll.Args) error {
	if a.InPlace() {
		return fallback{"two buffers", "ompi_in_place"}
	}
	return nil
}

// twoBuffers declares an alltoall that is not in place.
func twoBuffers(name, summary string, run func(coll.Comm, coll.Args), params ...coll.Param) coll.Algorithm {
	return coll.Algorithm{
		Collective: coll.Alltoall, Name: name, Summary: summary, Params: params,
		Limits: "not in place", Supports: notInPlace, Run: run,
	}
}

// shifted declares that an algorithm is the same on every rank, round the team.
func shifted(alg coll.Algorithm) coll.Algorithm {
	alg.Symmetry = pattern.ShiftSymmetry
	return alg
}

// linearAlltoall receives from r+1, r+2, ... and sends to r-1, r-2, ... Under a
// limit, the end of the oldest send or receive posts the next of its kind.
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func linearAlltoall(c coll.Comm, a coll.Args, posts int) {
	me, p := c.Rank(), c.Size()
	out, in := a.SrcBlocks(c), a.DstBlocks(c)
	c.Copy(in.At(me), out.At(me))
	transfers := [2]func(c coll.Comm, j int) coll.Request{
		func(c coll.Comm, j int) coll.Request { return c.Recv(pattern.Mod(me+j-p, p), in.At(me+j-p)) },
		func(c coll.Comm, j int) coll.Request { return c.Send(pattern.Mod(me-j, p), out.At(me-j)) },
	}
	if posts > 0 && posts < p-1 {
		c.Window(2, 2, func(c coll.Comm, lane int) {
			pattern.Windowed(c, p-1, posts, func(i int) (coll.Request, coll.Request) {
				return transfers[lane](c, i+1), coll.Request{}
			})
		})
		return
	}
	requests := make([]coll.Request, 0, 2*p)
	for _, start := range transfers {
		for j := 1; j < p; j++ {
			requests = append(requests, start(c, j))
		}
	}
	c.Wait(requests...)
}

// pairwiseAlltoall copies the own block last.
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func pairwiseAlltoall(c coll.Comm, a coll.Args) {
	me, p := c.Rank(), c.Size()
	out, in := a.SrcBlocks(c), a.DstBlocks(c)
	for j := 1; j < p; j++ {
		to, from := pattern.Mod(me+j-p, p), pattern.Mod(me-j, p)
		pattern.Exchange(c, to, out.At(to), from, in.At(from))
	}
	c.Copy(in.At(me), out.At(me))
}

// inPlaceAlltoall saves the block for r+j, so that the one from there can take its place.
//
// Cost: (p-1)α + (p-1)/p·nβ. Scratch: one block.
func inPlaceAlltoall(c coll.Comm, a coll.Args) {
	me, p := c.Rank(), c.Size()
	blocks, saved := a.DstBlocks(c), c.Scratch(a.Count)
	for j := 1; j <= p/2; j++ {
		left, right := pattern.Mod(me-j, p), (me+j)%p
		c.Copy(saved, blocks.At(right))
		if left != right {
			pattern.Exchange(c, left, blocks.At(left), right, blocks.At(right))
		}
		pattern.Exchange(c, right, saved, left, blocks.At(left))
	}
}
