package ucc

import (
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
		Limits: "not in place", Supports: pattern.NotInPlace,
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
	Summary: "blocks hop by the bits of their distance; unlike UCC's, in place too",
	Run:     pattern.BruckAlltoall,
}
