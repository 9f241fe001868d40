package algos

import "github.com/collsim/collsim/coll"

// AllgatherRing passes each block once around the ring. Every rank starts with
// its own block in place.
//
// Cost: (p-1)α + (p-1)/p·nβ. No scratch.
func AllgatherRing(c coll.Comm, blocks coll.Blocks) {
	me, p := c.Rank(), c.Size()
	next, prev := (me+1)%p, (me+p-1)%p
	for step := range p - 1 {
		c.Wait(
			c.Send(next, blocks.At(me-step)),
			c.Recv(prev, blocks.At(me-step-1)),
		)
	}
}

// ReduceScatterRing leaves the sum of every rank's block r in dst on rank r. A
// partial sum travels around the ring, and each rank adds its share.
//
// Cost: (p-1)α + (p-1)/p·n(β+γ). Scratch: two blocks.
func ReduceScatterRing(c coll.Comm, dst coll.Span, blocks coll.Blocks) {
	reduceAround(c, upward, dst, blocks)
}

func reduceAround(c coll.Comm, dir direction, dst coll.Span, blocks coll.Blocks) {
	me := c.Rank()
	p := c.Size()
	hop := int(dir)
	next, prev := mod(me+hop, p), mod(me-hop, p)
	room, spare := c.Scratch(blocks.Longest()), c.Scratch(blocks.Longest())
	sum := blocks.At(me - hop)
	for step := range p - 1 {
		own := blocks.At(me - (step+2)*hop)
		arriving := room.First(own.Len)
		c.Wait(
			c.Send(next, sum),
			c.Recv(prev, arriving),
		)
		sum = arriving
		if step == p-2 {
			sum = dst
		}
		c.Reduce(sum, arriving, own)
		room, spare = spare, room
	}
	c.Copy(dst, sum)
}

// reduceScatterRings is ReduceScatterRing, with the second half of each block
// going the other way round if bidir is set and there are more elements than ranks.
//
// Cost: with one port for each rank, that doubles α and leaves β as it is.
func reduceScatterRings(c coll.Comm, a coll.Args, dst coll.Span, blocks coll.Blocks) {
	if a.Params.Bool("bidir") && a.Src.Len > c.Size() {
		c.Window(2, 2, func(c coll.Comm, ring int) {
			half := func(s coll.Span) coll.Span { return s.Split(2).At(ring) }
			halves := coll.BlocksOf(c.Size(), func(i int) coll.Span { return half(blocks.At(i)) })
			reduceAround(c.Channel(ring), [2]direction{upward, downward}[ring], half(dst), halves)
		})
	} else {
		ReduceScatterRing(c, dst, blocks)
	}
	average(c, a, dst)
}

var allreduceRing = declare(coll.Algorithm{
	Collective: coll.Allreduce, Name: "ring", Source: fromUCC,
	Summary: "ring reduce-scatter, then ring allgather; unlike UCC's, for any count",
	Params:  []coll.Param{bidirParam, reorderParam}, Identical: true,
	Run: func(c coll.Comm, a coll.Args) {
		blocks := a.Dst.Split(c.Size()) // uneven when ranks do not divide the count
		if a.Params.Bool("reorder") {
			c = c.ByNode(a.Nodes)
		}
		reduceScatterRings(c, a, blocks.At(c.Rank()), blocks.On(a.Src))
		AllgatherRing(c, blocks)
	},
})

var (
	allgatherRing  = declareAllgatherRing(coll.Allgather, 0)
	allgathervRing = declareAllgatherRing(coll.Allgatherv, 1)
)

func declareAllgatherRing(kind coll.Collective, loopback int) *coll.Algorithm {
	return declare(coll.Algorithm{
		Collective: kind, Name: "ring", Source: fromUCC,
		Summary: "each block goes once around the ring",
		Params:  []coll.Param{loopbackParam(loopback), reorderParam},
		Run: func(c coll.Comm, a coll.Args) {
			c, blocks := reordered(c, a, a.DstBlocks(c))
			placeOwn(c, a, blocks.At(c.Rank()))
			AllgatherRing(c, blocks)
		},
	})
}

var (
	reduceScatterRing  = declareReduceScatterRing(coll.ReduceScatter)
	reduceScattervRing = declareReduceScatterRing(coll.ReduceScatterv)
)

func declareReduceScatterRing(kind coll.Collective) *coll.Algorithm {
	return declare(coll.Algorithm{
		Collective: kind, Name: "ring", Source: fromUCC,
		Summary: "partial sums go around the ring, in one direction or both",
		Params:  []coll.Param{bidirParam, reorderParam},
		Run: func(c coll.Comm, a coll.Args) {
			c, blocks := reordered(c, a, a.SrcBlocks(c))
			reduceScatterRings(c, a, a.Dst, blocks)
		},
	})
}
