package spans_test

import (
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
	"github.com/collsim/collsim/internal/spans"
	"github.com/collsim/collsim/internal/testkit"
)

func TestRules(t *testing.T) {
	in := func(kind coll.BufferKind) func(off, n int) coll.Span {
		return func(off, n int) coll.Span { return coll.Span{Buf: kind.At(0), Off: off, Len: n} }
	}
	src, dst := in(coll.SrcBuffer), in(coll.DstBuffer)
	scratch := in(coll.ScratchBuffer)
	copyOp := func(dst, src coll.Span) coll.Op { return coll.Op{Kind: coll.OpCopy, Dst: dst, A: src} }
	calls := []coll.Call{{Collective: coll.Allreduce, Ranks: 1, Count: 4, Vector: coll.Vector{Block: 1, Stride: 2}}}
	kindOf := func(f *spans.Fault) fault.Kind {
		if f == nil {
			return ""
		}
		return f.Kind
	}
	for _, c := range []struct {
		calls         []coll.Call
		op            coll.Op
		check, bounds fault.Kind
	}{
		{calls, copyOp(dst(0, 4), src(0, 4)), "", ""},
		{calls, copyOp(dst(9, 0), src(9, 0)), "", ""},
		{calls, copyOp(dst(1, 4), src(0, 4)), fault.OutOfBounds, fault.OutOfBounds},
		{calls, copyOp(dst(0, 1), src(-1, 1)), fault.OutOfBounds, fault.OutOfBounds},
		{calls, copyOp(src(0, 1), dst(0, 1)), fault.InputModified, ""},
		{calls, copyOp(dst(0, 1), src(0, 2)), fault.SizeMismatch, ""},
		{calls, copyOp(dst(0, 2), dst(1, 2)), fault.Race, ""},
		{calls, coll.Op{Kind: coll.OpReduce, Dst: dst(0, 2), A: dst(0, 2), B: dst(1, 2)}, fault.Race, ""},
		{calls, coll.Op{Kind: coll.OpCopy, Gaps: true, Dst: scratch(0, 4), A: src(0, 4)}, "", fault.OutOfBounds},
		{nil, copyOp(src(0, 99), src(1, 99)), "", ""},
		{nil, copyOp(scratch(0, 5), src(0, 5)), fault.OutOfBounds, fault.OutOfBounds},
	} {
		room := []coll.Scratch{{Len: 4}}
		s := coll.Schedule{Calls: c.calls, Programs: make([]coll.RankProgram, 1)}
		var r spans.Rank
		r.Reset(testkit.Must(s.Program())(t), 0)
		if check, bounds := r.Check(&c.op, room), r.Bounds(&c.op, room); kindOf(check) != c.check ||
			kindOf(bounds) != c.bounds {
			t.Errorf("%v: got %v and %v, want %q and %q", &c.op, check, bounds, c.check, c.bounds)
		}
	}
}
