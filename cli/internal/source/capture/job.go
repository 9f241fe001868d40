package capture

import (
	"slices"

	"github.com/collsim/collsim/coll"
)

// This file works out the call of a whole team from the arguments of one rank.

// blocksOf returns the blocks of a rank's src or dst.
func blocksOf(a coll.Args, ranks int, ofSrc bool) (lengths, offsets []int) {
	whole, blocks := a.Dst, a.DstBlocksAmong(ranks)
	if ofSrc {
		whole, blocks = a.Src, a.SrcBlocksAmong(ranks)
	}
	for i := range ranks {
		lengths = append(lengths, blocks.At(i).Len)
		offsets = append(offsets, blocks.At(i).Off-whole.Off)
	}
	return lengths, offsets
}

// jobOf returns the call as far as a rank knows it. Only the root knows whether a
// rooted call is in place, and a rank of an alltoallv knows only its own counts.
func jobOf(kind coll.Collective, ranks, rank int, a coll.Args) job {
	j := job{call: coll.Call{
		Collective: kind, Ranks: ranks, Count: a.Count, DType: a.DType, Op: a.Op, Root: a.Root,
		InPlace: a.InPlace() && kind.HasInPlace(),
	}}
	if !kind.HasCounts() {
		return j
	}
	lengths, offsets := blocksOf(a, ranks, kind != coll.Allgatherv && kind != coll.Gatherv)
	if kind == coll.Alltoallv {
		j.setRowAndColumn(rank, a)
	} else if slices.Max(lengths) > 0 || a.Displaced {
		j.call.Count, j.call.Counts = 0, lengths
		if a.Displaced {
			j.call.Displs = offsets
		}
	}
	return j
}

// setRowAndColumn makes the job an alltoallv in which only one rank sends and receives anything.
func (j *job) setRowAndColumn(rank int, a coll.Args) {
	p := j.call.Ranks
	row, rowOffsets := blocksOf(a, p, true)
	column, columnOffsets := blocksOf(a, p, false)
	if a.Count > 0 && !a.Displaced {
		return
	}
	j.partial, j.rank = true, rank
	j.call.Count, j.call.Counts = 0, make([]int, p*p)
	for peer := range p {
		j.call.Counts[rank*p+peer] = row[peer]
		j.call.Counts[peer*p+rank] = column[peer]
	}
	if a.Displaced {
		j.call.Displs = make([]int, 2*p*p)
		copy(j.call.Displs[rank*p:], rowOffsets)
		copy(j.call.Displs[(p+rank)*p:], columnOffsets)
	}
}
