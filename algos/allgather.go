package algos

import (
	"errors"

	"github.com/collsim/collsim/coll"
)

var (
	allgatherKnomial  = declareAllgatherKnomial(coll.Allgather)
	allgathervKnomial = limited(declareAllgatherKnomial(coll.Allgatherv), packedBlocks, func(_ int, a coll.Args) error {
		if a.Displaced {
			return errors.New("it sends neighbouring blocks as one, so they must be packed; use ring, as UCC does")
		}
		return nil
	})
)

const packedBlocks = "blocks that lie one after the other"

func declareAllgatherKnomial(kind coll.Collective) *coll.Algorithm {
	return declare(coll.Algorithm{
		Collective: kind, Name: "knomial", Source: fromUCC,
		Summary: "groups of k ranks swap all they have, at growing distances",
		Params:  []coll.Param{derivedRadixParam(), loopbackParam(0)},
		Run:     func(c coll.Comm, a coll.Args) { knomialAllgather(c, a, a.Params.Int("radix")) },
	})
}

// knomialAllgather multiplies what a rank holds by k at each distance.
//
// Cost: (k-1)·log_k(p)·α + (p-1)/p·nβ. No scratch.
func knomialAllgather(c coll.Comm, a coll.Args, radix int) {
	x, blocks := newKnomial(c.Size(), radix), a.DstBlocks(c)
	placeOwn(c, a, blocks.At(c.Rank()))
	role, partner := x.role(c.Rank())
	if role == proxy {
		c.Wait(c.Recv(partner, blocks.At(partner)))
	}
	if role == extra {
		c.Wait(c.Send(partner, blocks.At(c.Rank())))
	} else {
		loop := x.view(c)
		for d := range x.rising() {
			g := x.group(loop.Rank(), d)
			g.share(loop, func(digit int) coll.Span { return x.blocks(blocks, g.rank(digit), d) })
		}
	}
	x.handOut(c, a.Dst)
}

var allgatherNeighbor = declare(coll.Algorithm{
	Collective: coll.Allgather, Name: "neighbor", Source: fromUCC,
	Summary: "pairs of blocks are swapped with the left and right neighbour in turn",
	Params:  []coll.Param{loopbackParam(0)},
	Limits:  "even team sizes",
	Supports: func(ranks int, _ coll.Args) error {
		if ranks%2 == 1 {
			return errors.New("it needs an even number of ranks; use ring, as UCC does")
		}
		return nil
	},
	Run: neighborAllgather,
})

// neighborAllgather is the neighbour exchange of Chen, Zhang, Zhang and Yuan.
//
// Cost: p/2·α + (p-1)/p·nβ. No scratch.
func neighborAllgather(c coll.Comm, a coll.Args) {
	me, p := c.Rank(), c.Size()
	blocks, pairs := a.Dst.Split(p), a.Dst.Split(p/2)
	placeOwn(c, a, blocks.At(me))
	exchange(c, me^1, blocks.At(me), me^1, blocks.At(me^1))
	newest := pairs.At(me / 2)
	for step := 1; step < p/2; step++ {
		side := 1 - (me+step)%2*2
		peer, arriving := mod(me+side, p), pairs.At(me/2+side*((step+1)/2))
		exchange(c, peer, newest, peer, arriving)
		newest = arriving
	}
}

var allgatherBruck = declare(coll.Algorithm{
	Collective: coll.Allgather, Name: "bruck", Source: fromUCC,
	Summary: "doubles what each rank holds, for any team size, then rotates it into place",
	Params:  []coll.Param{loopbackParam(0)},
	Run:     bruckAllgather,
})

// bruckAllgather gathers the blocks in an order that starts with the rank's own.
//
// Cost: ⌈lg p⌉·α + (p-1)/p·nβ. Scratch: the whole vector.
func bruckAllgather(c coll.Comm, a coll.Args) {
	held := newRotation(c, a.DstBlocks(c))
	placeOwn(c, a, held.span(0, 1))
	for d := 1; d < c.Size(); d *= 2 {
		held.extend(c, d, min(2*d, c.Size()))
	}
	held.store(c, a.DstBlocks(c))
}

var allgatherSparbit = declare(coll.Algorithm{
	Collective: coll.Allgather, Name: "sparbit", Source: fromUCC,
	Summary: "binomial trees at shrinking distances, so that most data goes to near ranks",
	Params:  []coll.Param{loopbackParam(0)},
	Run:     sparbitAllgather,
})

// sparbitAllgather sends each block as a message of its own.
//
// Cost: (p-1)α + (p-1)/p·nβ, in ⌈lg p⌉ rounds. No scratch.
func sparbitAllgather(c coll.Comm, a coll.Args) {
	me := c.Rank()
	p := c.Size()
	blocks := a.DstBlocks(c)
	placeOwn(c, a, blocks.At(me))
	for d := powerUpTo(p-1, 2); d > 0; d /= 2 {
		to, from := (me+d)%p, mod(me-d, p)
		windowed(c, ceilDiv(p-d, 2*d), 0, func(j int) (coll.Request, coll.Request) {
			return c.Send(to, blocks.At(me-2*j*d)), c.Recv(from, blocks.At(from-2*j*d))
		})
	}
}

var allgatherLinear = declare(coll.Algorithm{
	Collective: coll.Allgather, Name: "linear", Source: fromUCC,
	Summary: "each rank sends its block to all others at once",
	Params:  []coll.Param{loopbackParam(0)},
	Run:     func(c coll.Comm, a coll.Args) { directAllgather(c, a, 0) },
})

var allgatherBatched = declare(coll.Algorithm{
	Collective: coll.Allgather, Name: "batched", Source: fromUCC,
	Summary: "linear, with a limit on the messages in flight",
	Params: []coll.Param{{Name: "posts", Try: []int{1, 2, 5}, Doc: "most sends, and receives, open at a time; 0 for all"},
		loopbackParam(0)},
	Run: func(c coll.Comm, a coll.Args) { directAllgather(c, a, a.Params.Int("posts")) },
})

// directAllgather sends the own block to ranks r+1, r+2, ...
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func directAllgather(c coll.Comm, a coll.Args, posts int) {
	me := c.Rank()
	p := c.Size()
	blocks := a.DstBlocks(c)
	placeOwn(c, a, blocks.At(me))
	windowed(c, p-1, posts, func(i int) (coll.Request, coll.Request) {
		from := mod(me-i-1, p)
		return c.Send(mod(me+i+1, p), a.Src), c.Recv(from, blocks.At(from))
	})
}
