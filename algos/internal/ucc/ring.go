package ucc

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// reduceScatterRings is reduceScatterRing, with the second half of each block
// going the other way round if bidir is set and there are more elements than ranks.
//
// Cost: with one port for each rank, that doubles α and leaves β as it is.
func reduceScatterRings(c coll.Comm, a coll.Args, dst coll.Span, blocks coll.Blocks) {
	if a.Params.Bool("bidir") && a.Src.Len > c.Size() {
		c.Window(2, 2, func(c coll.Comm, ring int) {
			half := func(s coll.Span) coll.Span { return s.Split(2).At(ring) }
			halves := coll.BlocksOf(c.Size(), func(i int) coll.Span { return half(blocks.At(i)) })
			pattern.ReduceAround(c.Channel(ring), pattern.Direction(1-2*ring), half(dst), halves)
		})
	} else {
		pattern.ReduceScatterRing(c, dst, blocks)
	}
	pattern.Average(c, a, dst)
}

var allreduceRing = coll.Algorithm{
	Collective: coll.Allreduce, Name: "ring",
	Summary: "ring reduce-scatter, then ring allgather; unlike UCC's, for any count",
	Params: []coll.Param{
		bidirParam, pattern.ReorderParam,
		pattern.SwitchParam("precopy", 1, "start by copying the whole input to the output, as UCC does"),
	},
	Identical: true, Symmetry: pattern.AllreduceRingSymmetry,
	Run: func(c coll.Comm, a coll.Args) {
		if a.Params.Bool("precopy") {
			c.Copy(a.Dst, a.Src)
			a.Src = a.Dst
		}
		a = pattern.Padded(c, a)
		blocks := a.Dst.Split(c.Size()) // uneven when ranks do not divide the count
		if a.Params.Bool("reorder") {
			c = c.ByNode(a.Nodes)
		}
		reduceScatterRings(c, a, blocks.At(c.Rank()), blocks.On(a.Src))
		pattern.AllgatherRing(c, blocks)
	},
}

func declareAllgatherRing(kind coll.Collective, loopback int, aliases ...string) coll.Algorithm {
	return coll.Algorithm{
		Collective: kind, Name: "ring", Aliases: aliases,
		Summary:  "each block goes once around the ring",
		Params:   []coll.Param{pattern.LoopbackParam(loopback), pattern.ReorderParam},
		Symmetry: pattern.RingSymmetry,
		Run: func(c coll.Comm, a coll.Args) {
			c, blocks := reordered(c, a, a.DstBlocks(c))
			pattern.PlaceOwn(c, a, blocks.At(c.Rank()))
			pattern.AllgatherRing(c, blocks)
		},
	}
}

func declareReduceScatterRing(kind coll.Collective) coll.Algorithm {
	return coll.Algorithm{
		Collective: kind, Name: "ring",
		Summary:  "partial sums go around the ring, in one direction or both",
		Params:   []coll.Param{bidirParam, pattern.ReorderParam},
		Symmetry: pattern.RingSymmetry,
		Run: func(c coll.Comm, a coll.Args) {
			c, blocks := reordered(c, a, a.SrcBlocks(c))
			reduceScatterRings(c, a, a.Dst, blocks)
		},
	}
}
