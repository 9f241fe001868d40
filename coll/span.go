package coll

import (
	"fmt"
	"strconv"
)

// A Buffer names one of a rank's buffers. The zero Buffer is none at all: a
// span of it has a length but holds no data.
type Buffer int32

// BufferKind says what a buffer is for.
type BufferKind uint8

// The kinds of buffer.
const (
	NoBuffer BufferKind = iota
	SrcBuffer
	DstBuffer
	ScratchBuffer
)

// At returns the i-th buffer of this kind. Src and dst buffers are numbered by
// call, scratch buffers in the order of their allocation.
func (k BufferKind) At(i int) Buffer { return Buffer(i<<2) | Buffer(k) }

// Kind returns what the buffer is for.
func (b Buffer) Kind() BufferKind { return BufferKind(b & 3) }

// Index returns the buffer's number among those of its kind.
func (b Buffer) Index() int { return int(b >> 2) }

// String returns "src", "dst" or "scratch", followed by the index unless it is 0.
func (b Buffer) String() string {
	name := [...]string{"data", "src", "dst", "scratch"}[b.Kind()]
	if b.Index() > 0 {
		name += strconv.Itoa(b.Index())
	}
	return name
}

// A Span is a range of a buffer, in elements. The zero Span is an empty message.
type Span struct {
	Buf      Buffer
	Off, Len int
}

// End returns the offset that follows the span.
func (s Span) End() int { return s.Off + s.Len }

// Slice returns the elements from lo up to hi. Like pointer arithmetic it does
// not check them; the verifier reports a range that leaves its buffer.
func (s Span) Slice(lo, hi int) Span { return Span{s.Buf, s.Off + lo, hi - lo} }

// First returns the first n elements.
func (s Span) First(n int) Span { return Span{s.Buf, s.Off, n} }

// Overlaps reports whether the spans share an element.
func (s Span) Overlaps(t Span) bool {
	return s.Buf == t.Buf && max(s.Off, t.Off) < min(s.End(), t.End())
}

// String returns the span as in "dst[8:10]".
func (s Span) String() string { return fmt.Sprintf("%v[%d:%d]", s.Buf, s.Off, s.End()) }

// Split cuts the span into n consecutive blocks. Where n does not divide it,
// the first blocks are one element longer.
func (s Span) Split(n int) Blocks {
	if n < 1 {
		panic(fmt.Sprintf("Split into %d blocks: there must be at least one", n))
	}
	return Blocks{whole: s, n: n, size: s.Len / n, longer: s.Len % n}
}

// SplitBy cuts the span into consecutive blocks of the given lengths.
func (s Span) SplitBy(counts []int) Blocks { return s.splitAt(packedBounds(counts)) }

func (s Span) splitAt(b *bounds) Blocks { return Blocks{whole: s, n: len(b.ends), bounds: b} }

// bounds says where blocks of any lengths lie. starts has one more entry, the end of them all.
type bounds struct{ starts, ends []int }

func packedBounds(counts []int) *bounds {
	sums := prefixSums(counts)
	return &bounds{starts: sums, ends: sums[1:]}
}

func (b *bounds) extent() int { return b.starts[len(b.ends)] }

func prefixSums(counts []int) []int {
	sums := make([]int, len(counts)+1)
	for i, n := range counts {
		sums[i+1] = sums[i] + n
	}
	return sums
}

// Blocks are numbered spans, usually one for each rank.
type Blocks struct {
	whole        Span
	n            int
	size, longer int
	bounds       *bounds // a pointer keeps Blocks small enough to pass in registers
	at           func(int) Span
}

// BlocksOf returns n blocks that may lie anywhere: block i is at(i).
func BlocksOf(n int, at func(i int) Span) Blocks { return Blocks{n: n, at: at} }

// Len returns the number of blocks.
func (b Blocks) Len() int { return b.n }

// At returns block i. The index wraps around, so At(-1) is the last block.
func (b Blocks) At(i int) Span {
	if i < 0 {
		i += b.n
	}
	if uint(i) >= uint(b.n) {
		i = (i%b.n + b.n) % b.n
	}
	if b.at != nil {
		return b.at(i)
	}
	if b.bounds != nil {
		return b.whole.Slice(b.bounds.starts[i], b.bounds.ends[i])
	}
	return b.whole.Slice(b.start(i), b.start(i+1))
}

// Range returns blocks lo up to hi as one span. It does not wrap around, and
// needs blocks that were cut from one span. It runs from the start of the first
// to the end of the last, whatever [Call.Displs] puts between them.
func (b Blocks) Range(lo, hi int) Span {
	if b.at != nil {
		panic("Range of blocks made by BlocksOf: they need not be consecutive")
	}
	if b.bounds != nil && lo < hi {
		return b.whole.Slice(b.bounds.starts[lo], b.bounds.ends[hi-1])
	}
	return b.whole.Slice(b.start(lo), b.start(hi))
}

// Longest returns the length of the longest block.
func (b Blocks) Longest() int {
	if b.bounds == nil && b.at == nil {
		return b.start(1)
	}
	longest := 0
	for i := range b.n {
		longest = max(longest, b.At(i).Len)
	}
	return longest
}

// On returns the same cut of another span. It needs blocks that were cut from one span.
func (b Blocks) On(s Span) Blocks {
	b.whole = s
	return b
}

func (b *Blocks) start(i int) int {
	if b.bounds != nil {
		return b.bounds.starts[i]
	}
	return i*b.size + min(i, b.longer)
}
