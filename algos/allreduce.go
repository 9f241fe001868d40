package algos

import "github.com/collsim/collsim/coll"

var allreduceKnomial = declare(coll.Algorithm{
	Collective: coll.Allreduce, Name: "knomial", Source: fromUCC,
	Summary: "groups of k ranks swap and reduce whole vectors; k is at most 9",
	Params:  []coll.Param{radixParam(4)}, RankOrder: true, Identical: true,
	Run: func(c coll.Comm, a coll.Args) { knomialAllreduce(c, a, min(a.Params.Int("radix"), 9)) },
})

// knomialAllreduce generalises recursive doubling to groups of k.
//
// Cost: (k-1)·log_k(p)·(α + nβ + nγ). Scratch: k-1 vectors.
func knomialAllreduce(c coll.Comm, a coll.Args, radix int) {
	x := newKnomial(c.Size(), radix)
	room := c.Scratch((x.radix - 1) * a.Src.Len)
	if share, inLoop := x.reduceIn(c, a.Src, a.Dst, room); inLoop {
		loop := x.view(c)
		for d := range x.rising() {
			x.group(loop.Rank(), d).reduce(loop, upward, func(int) coll.Span { return share }, a.Dst, share, room)
			share = a.Dst
		}
		average(c, a, a.Dst)
	}
	x.handOut(c, a.Dst)
}

var allreduceSRA = declare(coll.Algorithm{
	Collective: coll.Allreduce, Name: "sra_knomial", Source: fromUCC,
	Summary: "k-nomial scatter-reduce, then k-nomial allgather, in pipelined fragments",
	Params:  withPipeline(derivedRadixParam()), RankOrder: true, Identical: true,
	Supports: pipelineFits,
	Run:      sraAllreduce,
})

// sraAllreduce generalises Rabenseifner's algorithm to groups of k.
//
// Cost: 2(k-1)·log_k(p)·α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: a fragment for each in flight.
func sraAllreduce(c coll.Comm, a coll.Args) {
	pipe := newPipeline(a)
	x := newSafeKnomial(c.Size(), a.Params.Int("radix"), pipe.longest())
	pipe.run(c, x.scatterRoom(pipe.longest()),
		func(c coll.Comm, f coll.Args, room coll.Span) { x.scatterReduce(c, f, f.Dst, room) },
		func(c coll.Comm, f coll.Args, _ coll.Span) {
			if role, _ := x.role(c.Rank()); role != extra {
				loop := x.view(c)
				for d := range x.falling() {
					x.group(loop.Rank(), d).share(loop, x.segments(f.Dst, loop.Rank(), d).At)
				}
			}
			x.handOut(c, f.Dst)
		},
	)
}

var allreduceDBT = declare(coll.Algorithm{
	Collective: coll.Allreduce, Name: "dbt", Source: fromUCC,
	Summary:   "reduce to rank 0 and bcast from it, half the vector on each of two binary trees",
	Identical: true,
	Run: func(c coll.Comm, a coll.Args) {
		dbtReduce(c, a, 0)
		dbtBcast(c, a.Dst, 0)
	},
})
