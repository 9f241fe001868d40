// Package spans holds the rules for the spans of an operation, which can be
// checked without running anything.
package spans

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
	"github.com/collsim/collsim/internal/base/units"
)

// A Fault is a broken rule.
type Fault struct {
	Kind fault.Kind
	// Deed completes a sentence that starts with the rank or the operation.
	Deed string
}

func faultf(kind fault.Kind, format string, args ...any) *Fault {
	return &Fault{kind, fmt.Sprintf(format, args...)}
}

// Fits reports whether a span lies within a buffer of n elements. An empty one may lie past the end.
func Fits(s coll.Span, n int) bool {
	return s.Off >= 0 && (s.Len == 0 || s.Len > 0 && s.Len <= n-s.Off)
}

// A Rank checks the operations of one rank, in the order of their listing. Its
// methods take the scratch buffers that the rank has allocated so far.
type Rank struct {
	program *coll.Program
	given   []given
	// scattered has the spans so far of a receive into several.
	scattered []coll.Span
}

// given is a src or dst buffer.
type given struct {
	buffer coll.Buffer
	length int
}

// Reset prepares r for a rank of a program.
func (r *Rank) Reset(p *coll.Program, rank int) {
	*r = Rank{program: p, given: r.given[:0]}
	for i := range p.Parts() {
		part := &p.Parts()[i]
		member := part.Call.Members().Member(rank)
		if member < 0 {
			continue
		}
		a := part.Layout.Args(member)
		src, dst := a.Src.Len, a.Dst.End()
		if a.InPlace() {
			src, dst = 0, max(a.Src.End(), dst)
		}
		r.given = append(r.given, given{coll.DstBuffer.At(i), dst}, given{coll.SrcBuffer.At(i), src})
	}
}

// Length returns the elements of a buffer, or -1 if the rank has no such buffer.
func (r *Rank) Length(b coll.Buffer, scratch []coll.Scratch) int {
	if b.Kind() == coll.ScratchBuffer && uint(b.Index()) < uint(len(scratch)) {
		return scratch[b.Index()].Len
	}
	for _, g := range r.given {
		if g.buffer == b {
			return g.length
		}
	}
	return -1
}

// Anonymous reports whether a span only stands for a length, as in a schedule that computes nothing.
func Anonymous(p *coll.Program, s coll.Span) bool {
	return len(p.Parts()) == 0 && s.Buf.Kind() != coll.ScratchBuffer
}

// Bounds returns the first span that leaves its buffer, with its gaps if those are copied too.
func (r *Rank) Bounds(op *coll.Op, scratch []coll.Scratch) *Fault {
	all, n := op.Spans()
	for _, s := range all[:n] {
		if f := r.bounds(s, scratch); f != nil {
			return f
		}
	}
	return r.Gaps(op, scratch)
}

// Gaps returns a fault if a copy takes gaps along, and scratch has no room for them.
func (r *Rank) Gaps(op *coll.Op, scratch []coll.Scratch) *Fault {
	if !op.Gaps || op.Dst.Len <= 0 {
		return nil
	}
	extent, _ := op.Moved(r.program.Vector())
	for _, s := range [...]coll.Span{op.Dst, op.A} {
		if s.Buf.Kind() != coll.ScratchBuffer {
			continue
		}
		if f := r.bounds(s.First(extent), scratch); f != nil {
			return f
		}
	}
	return nil
}

// Check returns the first rule that an operation breaks, gaps aside.
func (r *Rank) Check(op *coll.Op, scratch []coll.Scratch) *Fault {
	switch op.Kind {
	case coll.OpSend:
		return r.bounds(op.A, scratch)
	case coll.OpNop, coll.OpCalc:
		return nil
	default:
	}
	f := r.bounds(op.Dst, scratch)
	if f == nil && op.Dst.Len > 0 && op.Dst.Buf.Kind() == coll.SrcBuffer && !Anonymous(r.program, op.Dst) {
		f = faultf(fault.InputModified, "writes %v, which is the caller's input", op.Dst)
	}
	if f == nil && (op.Kind == coll.OpCopy || op.Kind == coll.OpReduce) {
		f = r.operand(op.Dst, op.A, scratch)
	}
	if f == nil && op.Kind == coll.OpReduce {
		f = r.operand(op.Dst, op.B, scratch)
	}
	if f == nil && op.InMessage {
		f = r.scatter(op, scratch)
	}
	return f
}

func (r *Rank) operand(dst, s coll.Span, scratch []coll.Scratch) *Fault {
	f := r.bounds(s, scratch)
	switch {
	case f != nil:
	case s.Len != dst.Len:
		f = faultf(fault.SizeMismatch, "combines ranges of different lengths, %d and %d elements", dst.Len, s.Len)
	case s.Off != dst.Off && s.Overlaps(dst) && !Anonymous(r.program, s):
		f = faultf(fault.Race, "writes %v while it reads %v, which overlaps it in part", dst, s)
	}
	return f
}

// scatter follows a receive into several spans. At the last of them it looks for two that overlap.
func (r *Rank) scatter(op *coll.Op, scratch []coll.Scratch) *Fault {
	if op.Kind == coll.OpRecv {
		r.scattered = append(r.scattered[:0], op.Dst)
	}
	if len(r.scattered) == 0 || op.A.Buf != r.scattered[0].Buf {
		return nil
	}
	r.scattered = append(r.scattered, op.Dst)
	if op.A.End() < r.Length(op.A.Buf, scratch) {
		return nil
	}
	all := r.scattered[1:]
	r.scattered = r.scattered[:0]
	slices.SortFunc(all, func(a, b coll.Span) int { return cmp.Or(cmp.Compare(a.Buf, b.Buf), a.Off-b.Off) })
	for i := 1; i < len(all); i++ {
		if all[i].Overlaps(all[i-1]) && !Anonymous(r.program, all[i]) {
			return faultf(fault.Race, "receives one message into %v and %v, which overlap", all[i-1], all[i])
		}
	}
	return nil
}

func (r *Rank) bounds(s coll.Span, scratch []coll.Scratch) *Fault {
	if Fits(s, r.Length(s.Buf, scratch)) {
		return nil
	}
	return r.outside(s, scratch)
}

// outside says how a span leaves its buffer.
func (r *Rank) outside(s coll.Span, scratch []coll.Scratch) *Fault {
	var how string
	n, elem := r.Length(s.Buf, scratch), r.program.DType().Size()
	switch {
	case s.Len < -(1<<24)/elem && s.Len >= math.MinInt32/elem:
		how = fmt.Sprintf("which has a negative length, %d bytes: did a 32-bit count overflow?", s.Len*elem)
	case s.Len < 0:
		how = "which has a negative length"
	case Anonymous(r.program, s) && s.Off >= 0:
		return nil
	case Anonymous(r.program, s):
		how = "which has a negative offset"
	case n < 0 && s.Buf.Kind() != coll.ScratchBuffer && s.Buf.Kind() != coll.NoBuffer:
		how = "but is outside the active set and takes no part in that call"
	case n <= 0:
		how = "but has no such buffer in this call"
	default:
		how = fmt.Sprintf("but %v has %s", s.Buf, units.Plural(n, "element"))
	}
	return faultf(fault.OutOfBounds, "touches %v, %s", s, how)
}

// FirstOutside returns the first operation of a rank with a span that leaves its buffer. The fault is nil if none has.
func FirstOutside(p *coll.Program, rank int, program coll.RankProgram) (op int, f *Fault) {
	var r Rank
	r.Reset(p, rank)
	for i := range program.Ops {
		if f := r.Bounds(&program.Ops[i], program.Scratch); f != nil {
			return i, f
		}
	}
	return 0, nil
}
