package mpi

import (
	"slices"

	"github.com/collsim/collsim/coll"
)

// bothModes returns the steps of each rank out of place and in place. A mode that the algorithm
// lacks is made of the other, with a copy. Both are nil if it has neither.
func (l *lowering) bothModes(root int, listings [2]*Listing) (modes [2][][]step, err error) {
	apart, err := l.sequence(listings[0])
	if err != nil {
		return modes, err
	}
	inPlace, err := l.sequence(listings[1])
	if err != nil {
		return modes, err
	}
	if inPlace != nil && l.kind == coll.ReduceScatter && !listings[1].AtFront {
		for rank := 1; rank < l.ranks; rank++ {
			own := place{coll.DstBuffer, l.blocks(rank)}
			inPlace[rank] = append(inPlace[rank], l.copyOf(1, place{buffer: coll.DstBuffer}, own))
		}
	}
	// derive changes the ranks that know the mode.
	derive := func(from [][]step, change func(rank int, steps []step) []step) [][]step {
		all := slices.Clone(from)
		for rank := range all {
			if l.kind != coll.Reduce || rank == root {
				all[rank] = change(rank, all[rank])
			}
		}
		return all
	}
	switch {
	case l.kind == coll.Bcast:
		inPlace = apart
	case apart == nil:
		apart = derive(inPlace, l.madeApart)
	case inPlace == nil || l.kind == coll.Reduce && !sameBut(root, apart, inPlace):
		inPlace = derive(apart, l.madeInPlace)
	}
	return [2][][]step{apart, inPlace}, nil
}

// sameBut reports whether all ranks but the root do the same in two calls. They must: only the root knows its mode.
func sameBut(root int, a, b [][]step) bool {
	for rank := range a {
		if rank != root && !slices.Equal(a[rank], b[rank]) {
			return false
		}
	}
	return true
}

func (l *lowering) copyOf(blocks int, to, from place) step {
	return step{kind: copyStep, to: to, from: from, length: l.blocks(blocks)}
}

// input returns how many blocks a rank's input has, and where it lies in place.
func (l *lowering) input(rank int) (blocks int, at place) {
	switch l.kind {
	case coll.Allgather:
		return 1, place{coll.DstBuffer, l.blocks(rank)}
	case coll.Alltoall, coll.ReduceScatter:
		return l.ranks, place{buffer: coll.DstBuffer}
	default:
		return 1, place{buffer: coll.DstBuffer}
	}
}

func (l *lowering) madeInPlace(rank int, steps []step) []step {
	blocks, input := l.input(rank)
	spare, moved := l.moveToSpare(steps, coll.SrcBuffer, blocks)
	return slices.Concat([]step{l.copyOf(blocks, spare, input)}, moved)
}

func (l *lowering) madeApart(rank int, steps []step) []step {
	blocks, input := l.input(rank)
	src := place{buffer: coll.SrcBuffer}
	if l.kind != coll.ReduceScatter {
		return slices.Concat([]step{l.copyOf(blocks, input, src)}, steps)
	}
	spare, moved := l.moveToSpare(steps, coll.DstBuffer, blocks) // the output is too short for the input
	return slices.Concat([]step{l.copyOf(blocks, spare, src)}, moved, []step{l.copyOf(1, input, spare)})
}

// moveToSpare returns steps that use scratch instead of a buffer of some blocks, and where that starts.
func (l *lowering) moveToSpare(steps []step, buffer coll.BufferKind, blocks int) (place, []step) {
	l.need(l.plus(l.spare, l.blocks(blocks)))
	steps = slices.Clone(steps)
	for i := range steps {
		for _, p := range []*place{&steps[i].to, &steps[i].from} {
			if p.buffer == buffer {
				*p = place{coll.ScratchBuffer, l.plus(l.spare, p.at)}
			}
		}
	}
	return place{coll.ScratchBuffer, l.spare}, steps
}
