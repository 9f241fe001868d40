package ucc

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var allreduceKnomial = coll.Algorithm{
	Collective: coll.Allreduce, Name: "knomial",
	Summary: "groups of k ranks swap and reduce whole vectors; k is at most 9",
	Params:  []coll.Param{pattern.RadixParam(4)}, RankOrder: true, Identical: true,
	Run: func(c coll.Comm, a coll.Args) { knomialAllreduce(c, a, min(a.Params.Int("radix"), 9)) },
	Symmetry: func(ranks int, a coll.Args) coll.Symmetry {
		return pattern.NewKnomial(ranks, min(a.Params.Int("radix"), 9)).Symmetry()
	},
}

// knomialAllreduce generalises recursive doubling to groups of k.
//
// Cost: (k-1)·log_k(p)·(α + nβ + nγ). Scratch: k-1 vectors.
func knomialAllreduce(c coll.Comm, a coll.Args, radix int) {
	x := pattern.NewKnomial(c.Size(), radix)
	room := c.Scratch((x.Radix - 1) * a.Src.Len)
	if share, inLoop := x.ReduceIn(c, a.Src, a.Dst, room); inLoop {
		loop := x.View(c)
		for d := range x.Rising() {
			x.Group(loop.Rank(), d).Reduce(loop, pattern.Upward, func(int) coll.Span { return share }, a.Dst, share, room)
			share = a.Dst
		}
		pattern.Average(c, a, a.Dst)
	}
	x.HandOut(c, a.Dst)
}

var allreduceSRA = coll.Algorithm{
	Collective: coll.Allreduce, Name: "sra_knomial",
	Summary: "k-nomial scatter-reduce, then k-nomial allgather, in pipelined fragments",
	Params:  pattern.WithPipeline(derivedRadixParam()), RankOrder: true, Identical: true,
	Supports: pattern.PipelineFits,
	Run:      sraAllreduce,
	Symmetry: func(ranks int, a coll.Args) coll.Symmetry {
		pipe := pattern.NewPipeline(a)
		if !pipe.IsEven(ranks) {
			return coll.Symmetry{}
		}
		return pattern.NewSafeKnomial(ranks, a.Params.Int("radix"), pipe.Longest()).Symmetry()
	},
}

// sraAllreduce generalises Rabenseifner's algorithm to groups of k.
//
// Cost: 2(k-1)·log_k(p)·α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: a fragment for each in flight.
func sraAllreduce(c coll.Comm, a coll.Args) {
	pipe := pattern.NewPipeline(a)
	x := pattern.NewSafeKnomial(c.Size(), a.Params.Int("radix"), pipe.Longest())
	pipe.Run(c, x.ScatterRoom(pipe.Longest()),
		func(c coll.Comm, f coll.Args, room coll.Span) { x.ScatterReduce(c, f, f.Dst, room) },
		func(c coll.Comm, f coll.Args, _ coll.Span) {
			if role, _ := x.Role(c.Rank()); role != pattern.Extra {
				loop := x.View(c)
				for d := range x.Falling() {
					x.Group(loop.Rank(), d).Share(loop, x.Segments(f.Dst, loop.Rank(), d).At)
				}
			}
			x.HandOut(c, f.Dst)
		},
	)
}

var allreduceDBT = coll.Algorithm{
	Collective: coll.Allreduce, Name: "dbt",
	Summary:   "reduce to rank 0 and bcast from it, half the vector on each of two binary trees",
	Identical: true,
	Run: func(c coll.Comm, a coll.Args) {
		dbtReduce(c, a, 0)
		dbtBcast(c, a.Dst, 0)
	},
}
