package coll_test

import (
	"testing"

	"github.com/collsim/collsim/coll"
)

func spans(b coll.Blocks) []coll.Span {
	var all []coll.Span
	for i := range b.Len() {
		all = append(all, b.At(i))
	}
	return all
}

func TestSpan(t *testing.T) {
	s := dst(10, 20)
	wantText(t, []coll.Span{s.Slice(2, 5), s.First(3), s.Slice(8, 12), {Buf: coll.ScratchBuffer.At(2), Len: 1}},
		"[dst[12:15] dst[10:13] dst[18:22] scratch2[0:1]]")
	for other, want := range map[coll.Span]bool{dst(19, 21): true, dst(0, 30): true, dst(20, 21): false, dst(0, 10): false,
		dst(15, 15): false, src(10, 20): false} {
		if s.Overlaps(other) != want || other.Overlaps(s) != want {
			t.Errorf("%v and %v: overlap is not %v", s, other, want)
		}
	}
}

func TestSplitCoversTheSpanEvenly(t *testing.T) {
	for _, length := range []int{0, 1, 5, 12, 13, 1<<55 + 3} {
		for n := 1; n <= 13; n++ {
			whole := dst(7, 7+length)
			blocks, at := whole.Split(n), whole.Off
			for i, b := range spans(blocks) {
				want := length / n
				if i < length%n {
					want++
				}
				if b != dst(at, at+want) || blocks.At(i-n) != b || blocks.At(i-3*n) != b || blocks.At(i+2*n) != b {
					t.Fatalf("block %d of %d of %v is %v, or does not wrap around", i, n, whole, b)
				}
				at = b.End()
			}
			if blocks.Len() != n || blocks.Range(0, n) != whole || blocks.Longest() != blocks.At(0).Len {
				t.Fatalf("%d blocks of %v: they cover %v, the longest has %d", n, whole, blocks.Range(0, n), blocks.Longest())
			}
		}
	}
}

func TestUnevenBlocks(t *testing.T) {
	blocks := dst(1, 8).SplitBy([]int{2, 0, 5})
	wantText(t, spans(blocks), "[dst[1:3] dst[3:3] dst[3:8]]")
	wantText(t, spans(blocks.On(src(0, 7))), "[src[0:2] src[2:2] src[2:7]]")
	wantText(t, []any{blocks.Range(1, 3), blocks.Longest()}, "[dst[3:8] 5]")
	anywhere := coll.BlocksOf(3, func(i int) coll.Span { return dst(10*i, 11*i) })
	wantText(t, []any{anywhere.At(-1), anywhere.At(4), anywhere.Longest()}, "[dst[20:22] dst[10:11] 2]")
}
