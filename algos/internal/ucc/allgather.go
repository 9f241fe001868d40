package ucc

import (
	"errors"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var (
	allgatherKnomial  = declareAllgatherKnomial(coll.Allgather)
	allgathervKnomial = limited(declareAllgatherKnomial(coll.Allgatherv), "blocks that lie one after the other",
		func(_ int, a coll.Args) error {
			if a.Displaced {
				return errors.New("it sends neighbouring blocks as one, so they must be packed; use ring, as UCC does")
			}
			return nil
		})
)

func declareAllgatherKnomial(kind coll.Collective) coll.Algorithm {
	return coll.Algorithm{
		Collective: kind, Name: "knomial",
		Summary:  "groups of k ranks swap all they have, at growing distances",
		Params:   []coll.Param{derivedRadixParam(), pattern.LoopbackParam(0)},
		Run:      func(c coll.Comm, a coll.Args) { pattern.KnomialAllgather(c, a, a.Params.Int("radix")) },
		Symmetry: knomialSymmetry,
	}
}

var allgatherNeighbor = coll.Algorithm{
	Collective: coll.Allgather, Name: "neighbor", Aliases: []string{"ompi_neighbor"},
	Summary: "pairs of blocks are swapped with the left and right neighbour in turn",
	Params:  []coll.Param{pattern.LoopbackParam(0)},
	Limits:  "even team sizes",
	Supports: func(ranks int, _ coll.Args) error {
		if ranks%2 == 1 {
			return errors.New("it needs an even number of ranks; use ring, as UCC and Open MPI do")
		}
		return nil
	},
	Run:      pattern.NeighborAllgather,
	Symmetry: pattern.PairSymmetry,
}

var allgatherBruck = coll.Algorithm{
	Collective: coll.Allgather, Name: "bruck",
	Summary: "doubles what each rank holds, for any team size, then rotates it into place",
	Params:  []coll.Param{pattern.LoopbackParam(0)},
	Run:     bruckAllgather,
}

// bruckAllgather gathers the blocks in the output, starting with the rank's own, and rotates them there.
//
// Cost: ⌈lg p⌉·α + (p-1)/p·nβ. Rank r > 0 then copies 2p-r blocks. Scratch: p-r blocks.
func bruckAllgather(c coll.Comm, a coll.Args) {
	me := c.Rank()
	p := c.Size()
	held := a.DstBlocks(c)
	pattern.PlaceOwn(c, a, held.At(0))
	for d := 1; d < p; d *= 2 {
		n := min(d, p-d)
		pattern.Exchange(c, pattern.Mod(me-d, p), held.Range(0, n), (me+d)%p, held.Range(d, d+n))
	}
	if me == 0 {
		return
	}
	shift := p - me
	room := c.Scratch(shift * a.Count)
	c.Copy(room, held.Range(0, shift))
	for at := 0; at < me; at += shift { // a memmove, in pieces that do not overlap
		end := min(at+shift, me)
		c.Copy(held.Range(at, end), held.Range(at+shift, end+shift))
	}
	c.Copy(held.Range(me, p), room)
}

var allgatherSparbit = coll.Algorithm{
	Collective: coll.Allgather, Name: "sparbit", Aliases: []string{"ompi_sparbit"},
	Summary:  "binomial trees at shrinking distances, so that most data goes to near ranks",
	Params:   []coll.Param{pattern.LoopbackParam(0)},
	Run:      sparbitAllgather,
	Symmetry: pattern.ShiftSymmetry,
}

// sparbitAllgather sends each block as a message of its own.
//
// Cost: (p-1)α + (p-1)/p·nβ, in ⌈lg p⌉ rounds. No scratch.
func sparbitAllgather(c coll.Comm, a coll.Args) {
	me := c.Rank()
	p := c.Size()
	blocks := a.DstBlocks(c)
	pattern.PlaceOwn(c, a, blocks.At(me))
	for d := pattern.PowerUpTo(p-1, 2); d > 0; d /= 2 {
		to, from := (me+d)%p, pattern.Mod(me-d, p)
		pattern.Windowed(c, pattern.CeilDiv(p-d, 2*d), 0, func(j int) (coll.Request, coll.Request) {
			return c.Send(to, blocks.At(me-2*j*d)), c.Recv(from, blocks.At(from-2*j*d))
		})
	}
}

var allgatherLinear = coll.Algorithm{
	Collective: coll.Allgather, Name: "linear",
	Summary:  "each rank sends its block to all others at once",
	Params:   []coll.Param{pattern.LoopbackParam(0)},
	Run:      func(c coll.Comm, a coll.Args) { directAllgather(c, a, 0) },
	Symmetry: pattern.ShiftSymmetry,
}

var allgatherBatched = coll.Algorithm{
	Collective: coll.Allgather, Name: "batched",
	Summary:  "linear, with a limit on the messages in flight",
	Params:   []coll.Param{pattern.PostsParam, pattern.LoopbackParam(0)},
	Run:      func(c coll.Comm, a coll.Args) { directAllgather(c, a, a.Params.Int("posts")) },
	Symmetry: pattern.ShiftSymmetry,
}

// directAllgather sends the own block to ranks r+1, r+2, ...
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func directAllgather(c coll.Comm, a coll.Args, posts int) {
	me := c.Rank()
	p := c.Size()
	blocks := a.DstBlocks(c)
	pattern.PlaceOwn(c, a, blocks.At(me))
	pattern.Windowed(c, p-1, posts, func(i int) (coll.Request, coll.Request) {
		from := pattern.Mod(me-i-1, p)
		return c.Send(pattern.Mod(me+i+1, p), a.Src), c.Recv(from, blocks.At(from))
	})
}
