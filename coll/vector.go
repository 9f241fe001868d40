package coll

import (
	"fmt"
	"strconv"
	"strings"
)

// A Vector is a datatype with gaps: the elements of a buffer lie in runs of
// Block, whose starts are Stride elements apart. Spans count elements and skip
// the gaps, which belong to the caller. The zero Vector has none.
type Vector struct {
	Block, Stride int
}

// ParseVector reads BLOCK:STRIDE.
func ParseVector(s string) (Vector, error) {
	block, stride, _ := strings.Cut(s, ":")
	var v Vector
	v.Block, _ = strconv.Atoi(block)
	v.Stride, _ = strconv.Atoi(stride)
	if v == (Vector{}) || v.validate() != nil {
		return v, fmt.Errorf("%q is not a vector: %s", s, vectorRemedy)
	}
	return v, nil
}

const vectorRemedy = "write BLOCK:STRIDE with 1 <= BLOCK <= STRIDE < 2^31, such as 2:8 for 2 elements in every 8"

func (v Vector) validate() error {
	if v != (Vector{}) && (v.Block < 1 || v.Stride < v.Block || v.Stride >= 1<<31) {
		return fmt.Errorf("%v is not a vector: %s", v, vectorRemedy)
	}
	return nil
}

func (v Vector) String() string { return fmt.Sprintf("%d:%d", v.Block, v.Stride) }

// HasGaps reports whether there is a gap among the first n elements.
func (v Vector) HasGaps(n int) bool { return v.Stride > v.Block && n > v.Block }

// Extent returns the distance from the first of n elements to just past the last.
func (v Vector) Extent(n int) int {
	if !v.HasGaps(n) {
		return n
	}
	return (n-1)/v.Block*v.Stride + (n-1)%v.Block + 1
}

// spread bounds how many times longer the gaps make a buffer.
func (v Vector) spread() int { return max(v.Stride-1, 0)/max(v.Block, 1) + 1 }

// Moved returns how many elements' worth a copy moves where src and dst
// buffers have the layout v, and whether it must pick them from between gaps.
func (o *Op) Moved(v Vector) (length int, packs bool) {
	if o.Gaps && o.Dst.Len <= MaxBytes/v.spread() {
		return v.Extent(o.Dst.Len), false
	}
	return o.Dst.Len, v.HasGaps(o.Dst.Len) && (o.Dst.Buf.Kind() != ScratchBuffer || o.A.Buf.Kind() != ScratchBuffer)
}
