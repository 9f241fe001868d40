package verify

import (
	"math"
	"sort"
)

// A cell is a range of elements that hold one value: the element at position x
// holds that value at coordinate x+shift. The range starts where the cell
// before it ends.
type cell struct {
	end, shift int
	value      int32
	// The operations that last wrote it and last read it, each plus 1, and a
	// list of earlier readers that the last does not follow.
	writer, reader, readers int32
}

// memory is the cells of one buffer, in a gap buffer: algorithms mostly work
// next to where they last did.
type memory struct {
	cells       []cell
	gap, gapEnd int
	hint        int
	// likely is the number of cells that it will probably reach, or 0. Growing
	// there in one step saves a large team half of its memory.
	likely int
}

// reset makes all of the buffer one value.
func (b *memory) reset(value int32) {
	if b.cells = b.cells[:cap(b.cells)]; len(b.cells) == 0 {
		b.cells = make([]cell, 4)
	}
	b.cells[0] = cell{end: math.MaxInt, value: value}
	b.gap = 1
	b.gapEnd = len(b.cells)
	b.hint = 0
}

func (b *memory) len() int { return len(b.cells) - (b.gapEnd - b.gap) }

func (b *memory) at(i int) *cell {
	if i >= b.gap {
		i += b.gapEnd - b.gap
	}
	return &b.cells[i]
}

func (b *memory) startOf(i int) int {
	if i == 0 {
		return 0
	}
	return b.at(i - 1).end
}

// find returns the cell that holds position x.
func (b *memory) find(x int) int {
	i := min(b.hint, b.len()-1)
	for range 4 {
		switch {
		case b.at(i).end <= x:
			i++
		case b.startOf(i) > x:
			i--
		default:
			b.hint = i
			return i
		}
	}
	b.hint = sort.Search(b.len(), func(i int) bool { return b.at(i).end > x })
	return b.hint
}

// cut makes a cell start at position x, and returns it.
func (b *memory) cut(x int) int {
	i := b.find(x)
	if b.startOf(i) == x {
		return i
	}
	first := *b.at(i)
	first.end = x
	b.resize(i, i, 1)
	*b.at(i) = first
	return i + 1
}

// resize replaces cells i up to j by n cells with arbitrary contents.
func (b *memory) resize(i, j, n int) {
	if n == j-i {
		return
	}
	width := b.gapEnd - b.gap
	if j < b.gap {
		copy(b.cells[j+width:], b.cells[j:b.gap])
	} else {
		copy(b.cells[b.gap:], b.cells[b.gapEnd:j+width])
	}
	b.gap, b.gapEnd = i, j+width
	if after := len(b.cells) - b.gapEnd; b.gapEnd-b.gap < n {
		need := i + n + after
		size := need*3/2 + 2
		if need <= b.likely && 8*need > b.likely {
			size = b.likely
		}
		grown := make([]cell, size)
		copy(grown, b.cells[:i])
		copy(grown[len(grown)-after:], b.cells[b.gapEnd:])
		b.cells, b.gapEnd = grown, len(grown)-after
	}
	b.gap += n
}
