package algos

import "github.com/collsim/collsim/coll"

var (
	alltoallPairwise  = declarePairwise(coll.Alltoall, "sends to r-t and receives from r+t, for each t")
	alltoallvPairwise = declarePairwise(coll.Alltoallv, "sends to r-t and receives from r+t, skipping empty blocks")
)

// declarePairwise declares the pairwise exchange, whose first send is to the rank itself.
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func declarePairwise(kind coll.Collective, summary string) *coll.Algorithm {
	return declare(coll.Algorithm{
		Collective: kind, Name: "pairwise", Source: fromUCC, Summary: summary,
		Params: []coll.Param{{Name: "posts", Try: []int{1, 3},
			Doc: "most sends, and receives, open at a time; 0 for UCC's rule: all, but one above 32 ranks (alltoall: " +
				"and above 66000 bytes)"}},
		Limits: "not in place", Supports: notInPlace,
		Run: func(c coll.Comm, a coll.Args) {
			me := c.Rank()
			p := c.Size()
			posts := a.Params.Int("posts")
			if posts == 0 && p > 32 && (kind == coll.Alltoallv || a.Bytes(a.Src) > 66000) {
				posts = 1
			}
			out, in := a.SrcBlocks(c), a.DstBlocks(c)
			windowed(c, p, posts, func(t int) (coll.Request, coll.Request) {
				to, from := mod(me-t, p), mod(me+t, p)
				return sendAny(c, to, out.At(to)), recvAny(c, from, in.At(from))
			})
		},
	})
}

var alltoallBruck = declare(coll.Algorithm{
	Collective: coll.Alltoall, Name: "bruck", Source: fromUCC,
	Summary: "blocks hop by the bits of their distance; unlike UCC's, in place too",
	Run:     bruckAlltoall,
})

// bruckAlltoall keeps the block for rank r+i in slot i, and at distance d
// forwards the slots whose number has bit d set.
//
// Cost: ⌈lg p⌉·(α + n/2·β). Scratch: twice the vector.
func bruckAlltoall(c coll.Comm, a coll.Args) {
	me, p := c.Rank(), c.Size()
	slots := newRotation(c, a.SrcBlocks(c))
	slots.load(c, a.SrcBlocks(c))
	out, in := c.Scratch(p/2*a.Count), c.Scratch(p/2*a.Count)
	for d := 1; d < p; d *= 2 {
		// eachRun pairs every run of such slots with its place in a message.
		eachRun := func(message coll.Span, do func(run, packed coll.Span)) coll.Span {
			n := 0
			for i := d; i < p; i += 2 * d {
				run := slots.span(i, min(i+d, p))
				do(run, message.Slice(n, n+run.Len))
				n += run.Len
			}
			return message.First(n)
		}
		message := eachRun(out, func(run, packed coll.Span) { c.Copy(packed, run) })
		exchange(c, (me+d)%p, message, mod(me-d, p), in.First(message.Len))
		eachRun(in, c.Copy)
	}
	blocks := a.DstBlocks(c)
	for i := range p {
		c.Copy(blocks.At(me-i), slots.span(i, i+1))
	}
}
