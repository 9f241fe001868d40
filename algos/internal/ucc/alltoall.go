package ucc

import (
	"math/bits"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var (
	alltoallPairwise  = declarePairwise(coll.Alltoall, "sends to r-t and receives from r+t, for each t")
	alltoallvPairwise = declarePairwise(coll.Alltoallv, "sends to r-t and receives from r+t, skipping empty blocks")
)

// declarePairwise declares the pairwise exchange, whose first send is to the rank itself.
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func declarePairwise(kind coll.Collective, summary string) coll.Algorithm {
	return coll.Algorithm{
		Collective: kind, Name: "pairwise", Summary: summary,
		Params: []coll.Param{{Name: "posts", Try: []int{1, 3},
			Doc: "most sends, and receives, open at a time; 0 for UCC's rule: all, but one above 32 ranks (alltoall: " +
				"and above 66000 bytes)"}},
		Limits: "not in place", Supports: pattern.NotInPlace, Symmetry: pattern.ShiftSymmetry,
		Run: func(c coll.Comm, a coll.Args) {
			me := c.Rank()
			p := c.Size()
			posts := a.Params.Int("posts")
			if posts == 0 && p > 32 && (kind == coll.Alltoallv || a.Bytes(a.Src) > 66000) {
				posts = 1
			}
			out, in := a.SrcBlocks(c), a.DstBlocks(c)
			pattern.Windowed(c, p, posts, func(t int) (coll.Request, coll.Request) {
				to, from := pattern.Mod(me-t, p), pattern.Mod(me+t, p)
				return pattern.SendAny(c, to, out.At(to)), pattern.RecvAny(c, from, in.At(from))
			})
		},
	}
}

var alltoallBruck = coll.Algorithm{
	Collective: coll.Alltoall, Name: "bruck",
	Summary:  "blocks hop by the bits of their distance; unlike UCC's, in place too",
	Run:      bruckAlltoall,
	Symmetry: pattern.ShiftSymmetry,
}

// bruckAlltoall keeps the block for rank r+i in slot i, and at distance d forwards the slots whose number has
// bit d set. A block stays where it has arrived until it is packed again, or stored at the end.
//
// Cost: ⌈lg p⌉·(α + n/2·β). Scratch: half the vector for each round.
func bruckAlltoall(c coll.Comm, a coll.Args) {
	me := c.Rank()
	p := c.Size()
	src, dst := a.SrcBlocks(c), a.DstBlocks(c)
	out := a.Dst
	if a.InPlace() {
		out = c.Scratch(p / 2 * a.Count)
	}
	var arrivals []coll.Span
	// arrived returns n slots from i on, which have last come at distance 2^round.
	arrived := func(round, i, n int) coll.Span {
		at := i>>(round+1)<<round + i%(1<<round)
		return arrivals[round].Slice(at*a.Count, (at+n)*a.Count)
	}
	for d := 1; d < p; d *= 2 {
		packed := 0
		pack := func(slots coll.Span) {
			c.Copy(out.Slice(packed, packed+slots.Len), slots)
			packed += slots.Len
		}
		for first := d; first < p; first += 2 * d {
			pack(src.At(me + first))
			for round := 0; round < len(arrivals) && first+1<<round < p; round++ {
				i := first + 1<<round
				pack(arrived(round, i, min(1<<round, p-i)))
			}
		}
		in := c.Scratch(packed)
		pattern.Exchange(c, (me+d)%p, out.First(packed), pattern.Mod(me-d, p), in)
		arrivals = append(arrivals, in)
	}
	c.Copy(dst.At(me), src.At(me))
	for i := 1; i < p; i++ {
		c.Copy(dst.At(me-i), arrived(bits.Len(uint(i))-1, i, 1))
	}
}
