package verify

import (
	"math"
	"sort"

	"github.com/collsim/collsim/coll"
)

// A cell is a range of elements that hold one value: the element at position x
// holds that value at coordinate x+shift. The range starts where the cell
// before it ends.
type cell struct {
	end, shift int
	value      int32
}

// appendNew adds a cell field by field. Copying one that was just put together would stall the processor.
func appendNew(data []cell, end, shift int, value int32) []cell {
	data = append(data, cell{})
	c := &data[len(data)-1]
	c.end, c.shift = end, shift
	c.value = value
	return data
}

// An entry is a cell of a buffer. Large teams have millions.
type entry struct {
	end   int
	shift int32 // as shifts has packed it
	value int32
	// The operations that last wrote it and last read it, each plus 1. If there are earlier
	// readers that the last does not follow, reader is minus the start of a list of them all.
	writer, reader int32
}

// shifts packs those of entries into 32 bits. The rare ones that do not fit get a number from the lowest on.
type shifts struct {
	far     []int
	numbers map[int]int32
}

const leastShift = math.MinInt32 / 2

func (s *shifts) pack(shift int) int32 {
	if shift >= leastShift && shift <= math.MaxInt32 {
		return int32(shift)
	}
	return s.number(shift)
}

func (s *shifts) number(shift int) int32 {
	number, ok := s.numbers[shift]
	if !ok {
		if s.numbers == nil {
			s.numbers = map[int]int32{}
		}
		number, s.far = math.MinInt32+int32(len(s.far)), append(s.far, shift)
		s.numbers[shift] = number
	}
	return number
}

func (s *shifts) unpack(shift int32) int {
	if shift < leastShift {
		return s.far[shift-math.MinInt32]
	}
	return int(shift)
}

func (s *shifts) cell(e *entry) cell { return cell{e.end, s.unpack(e.shift), e.value} }

// memory is the cells of one buffer, in a gap buffer: algorithms mostly work
// next to where they last did.
type memory struct {
	cells       []entry
	gap, gapEnd int
	hint        int
	// recent is the cell that was last used as a whole, and off where it starts. It is nil once cells have moved.
	recent *entry
	off    int
	// likely is the number of cells that it will probably reach, or 0. Growing
	// there in one step saves a large team half of its memory.
	likely int
	slab   *slab // for that step
}

// A slab hands out room for entries. Allocated one by one, a large team's would be rounded up by a sixth.
type slab struct {
	rest  []entry
	given int
}

func (s *slab) take(n int) []entry {
	if len(s.rest) < n {
		s.rest = make([]entry, n*(1+min(s.given/32, 31)))
	}
	part := s.rest[:n:n]
	s.rest, s.given = s.rest[n:], s.given+1
	return part
}

// reset makes all of the buffer one value.
func (b *memory) reset(value int32) {
	if b.cells = b.cells[:cap(b.cells)]; len(b.cells) == 0 {
		b.cells = make([]entry, 4)
	}
	b.cells[0] = entry{end: math.MaxInt, value: value}
	b.gap = 1
	b.gapEnd = len(b.cells)
	b.hint, b.recent = 0, nil
}

func (b *memory) len() int { return len(b.cells) - (b.gapEnd - b.gap) }

func (b *memory) at(i int) *entry {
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
	b.resize(i, i, 1)
	first := b.at(i)
	*first = *b.at(i + 1)
	first.end = x
	return i + 1
}

// whole returns the recent cell if that is exactly a span, or else nil.
func (b *memory) whole(s coll.Span) *entry {
	if c := b.recent; c != nil && b.off == s.Off && c.end == s.Off+s.Len {
		return c
	}
	return nil
}

// resize replaces cells i up to j by n cells with arbitrary contents.
func (b *memory) resize(i, j, n int) {
	if n == j-i {
		return
	}
	width := b.gapEnd - b.gap
	b.recent = nil
	switch {
	case j == b.gap-1: // the usual move, for which a call would cost the most
		b.cells[j+width] = b.cells[j]
	case j < b.gap:
		copy(b.cells[j+width:], b.cells[j:b.gap])
	case j > b.gap:
		copy(b.cells[b.gap:], b.cells[b.gapEnd:j+width])
	}
	b.gap, b.gapEnd = i, j+width
	if after := len(b.cells) - b.gapEnd; b.gapEnd-b.gap < n {
		need := i + n + after
		var grown []entry
		if need <= b.likely && (8*need > b.likely || need > 32 && 64*need > b.likely) {
			grown = b.slab.take(b.likely)
		} else {
			grown = make([]entry, need*3/2+2)
		}
		copy(grown, b.cells[:i])
		copy(grown[len(grown)-after:], b.cells[b.gapEnd:])
		b.cells, b.gapEnd = grown, len(grown)-after
	}
	b.gap += n
}
