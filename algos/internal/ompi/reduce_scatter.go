package ompi

import (
	"math/bits"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// Those whose names start with ompi_block serve MPI_Reduce_scatter_block, and the others MPI_Reduce_scatter.
var reduceScatters = declare(skipEmpty(
	coll.Algorithm{
		Name: "ompi_recursive_halving", Aliases: []string{"ompi_block_recursive_halving"},
		Summary:  "pairs split and reduce the blocks, at halving distances",
		Run:      halvingReduceScatter,
		Symmetry: pattern.DoublingSymmetry,
	},
	coll.Algorithm{
		Name:    "ompi_non_overlapping",
		Summary: "Open MPI's own choice of reduce to rank 0, which then sends each rank its block",
		Run:     func(c coll.Comm, a coll.Args) { linearScatter(c, a.Dst, reduceToFirst(c, a), 0, 1) },
	},
	coll.Algorithm{
		Name:     "ompi_ring",
		Summary:  "partial sums go around the ring, in one direction",
		Symmetry: pattern.RingSymmetry,
		Run: func(c coll.Comm, a coll.Args) {
			sums := c.Scratch(a.Src.Len)
			c.Copy(sums, a.Src)
			blocks := a.SrcBlocks(c).On(sums)
			pattern.ReduceScatterRing(c, blocks.At(c.Rank()), blocks)
			c.Copy(a.Dst, blocks.At(c.Rank()))
			pattern.Average(c, a, a.Dst)
		},
	},
	coll.Algorithm{
		Name: "ompi_butterfly", RankOrder: true,
		Summary: "pairs split and reduce the blocks at doubling distances, and then swap them into place",
		Run:     butterflyReduceScatter,
	},
	coll.Algorithm{
		Name:    "ompi_block_basic_linear",
		Summary: "Open MPI's own choice of reduce to rank 0, then of scatter",
		Run:     func(c coll.Comm, a coll.Args) { step(c, scatterDefault, a, a.Dst, reduceToFirst(c, a), a.Count) },
	},
	coll.Algorithm{
		Name: "ompi_block_recursive_doubling", RankOrder: true,
		Summary: "pairs swap and reduce all blocks but their own group's, at doubling distances",
		Run:     doublingReduceScatter,
	},
	coll.Algorithm{
		Name: "ompi_block_butterfly", RankOrder: true,
		Summary:  "ompi_butterfly; on a power of two it sorts its input, and needs no last swap",
		Run:      sortedButterfly,
		Symmetry: pattern.DoublingSymmetry,
	},
)...)

// skipEmpty makes reduce-scatters of the algorithms. Unlike UCC's, they send nothing for a count of 0.
func skipEmpty(algorithms ...coll.Algorithm) []coll.Algorithm {
	for i, alg := range algorithms {
		algorithms[i].Collective = coll.ReduceScatter
		algorithms[i].Run = func(c coll.Comm, a coll.Args) {
			if a.Count > 0 {
				alg.Run(c, a)
			}
		}
	}
	return algorithms
}

// halvingReduceScatter works on a copy of the input. In a folded pair the odd rank stays.
//
// Cost: lg p·α + (p-1)/p·n(β+γ). Scratch: two vectors.
func halvingReduceScatter(c coll.Comm, a coll.Args) {
	f := pattern.PowerOfTwo(c.Size(), 1)
	sums, room := c.Scratch(a.Src.Len), c.Scratch(a.Src.Len)
	c.Copy(sums, a.Src)
	if _, inLoop := f.ReduceIn(c, sums, sums, room); !inLoop {
		f.HandOut(c, a.Dst)
		return
	}
	loop, blocks := f.View(c), a.SrcBlocks(c).On(sums)
	for d := f.Loop / 2; d > 0; d /= 2 {
		half := func(rank int) coll.Span { return blocks.Range(f.First(rank/d*d), f.First(rank/d*d+d)) }
		peer, own := loop.Rank()^d, half(loop.Rank())
		pattern.Exchange(loop, peer, half(peer), peer, room.First(own.Len))
		c.Reduce(own, room.First(own.Len), own)
	}
	l := loop.Rank()
	pattern.Average(c, a, blocks.Range(f.First(l), f.First(l+1)))
	c.Copy(a.Dst, blocks.At(c.Rank()))
	f.HandOut(c, blocks.At(f.First(l)))
}

// reduceToFirst returns the sums of all blocks on rank 0.
func reduceToFirst(c coll.Comm, a coll.Args) coll.Span {
	sums := c.Scratch(onRoot(c, a.Src).Len)
	step(c, reduceDefault, a, sums, a.Src, a.Src.Len)
	return sums
}

// mirrored returns the number whose bits, as many as a team of a power of two needs, are those of l backwards.
func mirrored(l, ranks int) int {
	return int(bits.Reverse(uint(l)) >> bits.LeadingZeros(uint(ranks-1)))
}

// halveBlocks leaves loop rank l with the sums of the blocks of its mirrored
// rank, and returns them. blocks(vector, lo, hi) are those of loop ranks lo up to hi.
func halveBlocks(loop coll.Comm, sums, share, room coll.Span, blocks func(coll.Span, int, int) coll.Span) coll.Span {
	me, first := loop.Rank(), 0
	for d := 1; d < loop.Size(); d *= 2 {
		half := loop.Size() / (2 * d)
		given := first + half
		if me&d != 0 {
			first, given = given, first
		}
		own := blocks(share, first, first+half)
		pattern.Exchange(loop, me^d, blocks(share, given, given+half), me^d, room.First(own.Len))
		pattern.ReduceOrdered(loop, blocks(sums, first, first+half), own, room.First(own.Len), me^d)
		share = sums
	}
	return blocks(sums, first, first+1)
}

// butterflyReduceScatter keeps rank order, since near ranks reduce first.
//
// Cost: (lg p + 1)α + nβ + (p-1)/p·nγ. Scratch: two vectors.
func butterflyReduceScatter(c coll.Comm, a coll.Args) {
	f := pattern.PowerOfTwo(c.Size(), 1)
	me := f.Index(c.Rank())
	twin := mirrored(me, f.Loop)
	if role, partner := f.Role(c.Rank()); role == pattern.Extra {
		send(c, partner, a.Src)
		receive(c, f.Rank(twin), a.Dst)
		return
	}
	sums, room := c.Scratch(a.Src.Len), c.Scratch(a.Src.Len)
	c.Copy(sums, a.Src)
	share, _ := f.ReduceIn(c, sums, sums, room)
	held := halveBlocks(f.View(c), sums, share, room, func(vector coll.Span, lo, hi int) coll.Span {
		return vector.Slice(f.First(lo)*a.Count, f.First(hi)*a.Count)
	})
	pattern.Average(c, a, held)
	if twin < f.Extras {
		send(c, 2*twin, held.First(a.Count))
		held = held.Slice(a.Count, held.Len)
	}
	if twin == me {
		c.Copy(a.Dst, held)
	} else {
		pattern.Exchange(c, f.Rank(twin), held, f.Rank(twin), a.Dst)
	}
}

// sortedButterfly puts each block where the halving will leave it with its own rank.
//
// Cost: lg p·α + (p-1)/p·n(β+γ). Scratch: a vector and a half.
func sortedButterfly(c coll.Comm, a coll.Args) {
	p := c.Size()
	if p != pattern.PowerUpTo(p, 2) {
		butterflyReduceScatter(c, a)
		return
	}
	blocks := func(vector coll.Span, lo, hi int) coll.Span { return vector.Slice(lo*a.Count, hi*a.Count) }
	sums := c.Scratch(a.Src.Len)
	for i := range p {
		to := mirrored(i, p)
		c.Copy(blocks(sums, to, to+1), blocks(a.Src, i, i+1))
	}
	c.Copy(a.Dst, halveBlocks(c, sums, sums, c.Scratch(a.Src.Len/2), blocks))
	pattern.Average(c, a, a.Dst)
}

// doublingReduceScatter packs the blocks on both sides of its group into one message.
//
// Cost: lg p·α + (lg p - (p-1)/p)·n(β+γ). Scratch: three vectors.
func doublingReduceScatter(c coll.Comm, a coll.Args) {
	me, n := c.Rank(), a.Src.Len
	sums, out := c.Scratch(n), c.Scratch(n)
	room := c.Scratch(n)
	c.Copy(sums, a.Src)
	for d := 1; d < c.Size(); d *= 2 {
		peer := me ^ d
		if peer/d*d >= c.Size() {
			continue
		}
		outside := func(rank int) (before, after coll.Span) {
			group := segment(sums, rank/d*d*a.Count, d*a.Count)
			return sums.First(group.Off), sums.Slice(group.End(), n)
		}
		before, after := outside(peer)
		got := room.First(before.Len + after.Len)
		if peer < c.Size() {
			first, second := outside(me)
			c.Copy(out.First(first.Len), first)
			c.Copy(out.Slice(first.Len, first.Len+second.Len), second)
			pattern.Exchange(c, peer, out.First(first.Len+second.Len), peer, got)
		}
		relay(c, d, got)
		pattern.ReduceOrdered(c, before, before, got.First(before.Len), peer)
		pattern.ReduceOrdered(c, after, after, got.Slice(before.Len, got.Len), peer)
	}
	c.Copy(a.Dst, sums.Split(c.Size()).At(me))
	pattern.Average(c, a, a.Dst)
}
