package verify

import (
	"errors"
	"fmt"
	"math"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/stream/probe"
)

// This file takes operations in as a rank lists them, and finds the faults
// that show without running them.

// opReturn is the node that ends a call on a rank, after all of its operations.
const opReturn coll.OpKind = 255

// list runs in the rank's coroutine.
func (m *machine) list(r *rankState) {
	for r.listingCall = 0; r.listingCall < m.calls(); r.listingCall++ {
		r.recorder.Repeat, r.listingFrom = r.listingCall*m.later, int32(len(r.ops))
		if r.listingCall == 1 {
			r.laterFrom = r.listingFrom
		}
		if err := r.recorder.Record(m.program, int(r.id)); err != nil {
			m.crashed(err)
			return
		}
		r.fingerprint.addEnd(&r.recorder)
		if left := r.recorder.Unwaited; len(left) > 0 {
			s, n := r.step(r.listingFrom+int32(left[0])), len(left)
			m.found.add(Race, func(t *teller) string {
				return fmt.Sprintf("rank %d returns, or ends a lane, with %s still in flight, "+
					"while the caller is free to reuse the buffers\nnever waited for: %s",
					s.rank, units.Plural(n, "request"), t.step(s))
			})
		}
		deps := m.clocks.deps[:0]
		for i := r.listingFrom; int(i) < len(r.ops); i++ {
			if m.observer(r, i) == 0 {
				deps = append(deps, doneOf(i))
			}
		}
		m.add(r, &coll.Op{Kind: opReturn}, deps, 0)
	}
}

// crashed ends the run after a panic. Where the cost is bounded, one that does not end is only too costly.
func (m *machine) crashed(err error) {
	crash, _ := errors.AsType[*coll.PanicError](err)
	if m.log != nil && (errors.Is(err, probe.ErrCostly) || errors.Is(err, coll.ErrEndless)) {
		m.fail(probe.ErrCostly)
		return
	}
	f := crashFinding(crash)
	m.stop(f.kind, f.text)
}

// visit receives each operation of a rank.
func (m *machine) visit(r *rankState, op *coll.Op) {
	index := int32(len(r.ops))
	m.checkSpans(r, index, op)
	r.fingerprint.addOp(op)
	if m.log != nil {
		m.shape.add(r.id, index, op)
		if !m.log.Spend(1) && !m.stopped {
			m.fail(probe.ErrCostly)
		}
	}
	deps := m.clocks.deps[:0]
	for _, d := range op.After {
		deps = append(deps, doneOf(r.listingFrom+int32(d)))
	}
	for _, d := range op.AfterStart {
		deps = append(deps, startOf(r.listingFrom+int32(d)))
	}
	linkID, previous := int32(0), int32(-1)
	if op.IsMessage() {
		linkID = m.linkOf(r, op)
		end := m.links[linkID].end(op.Kind)
		previous, end.latest = end.latest-1, index+1
		if previous >= r.listingFrom && m.program.Stored() != nil {
			deps = append(deps, startOf(previous))
		}
	}
	m.add(r, op, deps, linkID)
	if previous >= r.listingFrom && m.program.Stored() == nil && !r.startsBefore(previous, index) {
		a := r.step(previous)
		b := r.step(index)
		kind := op.Kind
		peer := op.Peer
		m.stop(Race, func(t *teller) string {
			return fmt.Sprintf("two unordered lanes of rank %d both %v on one channel with rank %d, "+
				"so the messages may swap; give each lane a Channel\n%s\n%s",
				a.rank, kind, peer, t.step(a), t.step(b))
		})
	}
	if len(r.ops) == suspicious {
		m.checkEnds(r)
	}
	r.burst++
	if r.burst >= window || m.stopped {
		r.burst = 0
		r.task.Yield()
	}
	m.pulse.beat(int(r.id), len(r.ops)-int(r.listingFrom))
}

// suspicious is the number of operations at which a rank is first run to its
// end without keeping any, in case it has none.
const suspicious = 1 << 19

func (m *machine) checkEnds(r *rankState) {
	var size estimate.Size
	if err := size.Add(m.program, int(r.id), r.recorder.Repeat, 1, m.pulse.beat); err != nil || !size.Endless {
		return // a panic will show in due course
	}
	if isSmall(m.program) {
		m.stop(Timeout, endless(int(r.id)).text)
	} else {
		m.fail(size.Check("verify", 0, 0))
	}
}

// length returns the elements of one of the rank's buffers, or -1 if it has no such buffer.
func (r *rankState) length(b coll.Buffer) int {
	if b.Kind() == coll.ScratchBuffer {
		if uint(b.Index()) < uint(len(r.recorder.Scratch)) {
			return r.recorder.Scratch[b.Index()].Len
		}
		return -1
	}
	switch ro := r.role(b); {
	case ro == nil || b.Kind() == coll.NoBuffer:
		return -1
	case b.Kind() == coll.SrcBuffer:
		return ro.srcLen
	default:
		return ro.dstLen
	}
}

// role returns the role that a src or dst buffer belongs to, or nil.
func (r *rankState) role(b coll.Buffer) *role {
	for i := range r.roles {
		if r.roles[i].part == b.Index() {
			return &r.roles[i]
		}
	}
	return nil
}

func (m *machine) checkSpans(r *rankState, index int32, op *coll.Op) {
	if m.dataless {
		spans, n := op.Spans()
		for _, s := range spans[:n] {
			if s.Off < 0 || s.Len < 0 || s.Buf.Kind() == coll.ScratchBuffer {
				m.checkSpan(r, index, s)
			}
		}
		return
	}
	if op.Kind == coll.OpSend {
		m.checkSpan(r, index, op.A)
		return
	}
	if op.Kind == coll.OpNop || op.Kind == coll.OpCalc {
		return
	}
	m.checkSpan(r, index, op.Dst)
	if op.Dst.Len > 0 && op.Dst.Buf.Kind() == coll.SrcBuffer {
		m.stopAt(InputModified, r, index, fmt.Sprintf("writes %v, which is the caller's input", op.Dst))
	}
	switch op.Kind {
	case coll.OpCopy:
		m.checkOperand(r, index, op.Dst, op.A)
		m.checkCopy(r, index, op)
	case coll.OpReduce:
		m.checkOperand(r, index, op.Dst, op.A)
		m.checkOperand(r, index, op.Dst, op.B)
	default:
	}
}

func (m *machine) checkSpan(r *rankState, index int32, s coll.Span) {
	switch {
	case s.Off < 0 || s.Len < 0 || s.Len > 0 && s.Len > r.length(s.Buf)-s.Off:
		m.stopAt(OutOfBounds, r, index, r.outside(s, m.program.DType().Size()))
	case s.Len > 0 && max(s.Off, s.Len) > m.most32 && !m.found.has(Int32):
		at, elem := r.step(index), m.program.DType().Size()
		m.found.add(Int32, func(t *teller) string {
			return fmt.Sprintf("rank %d uses %d bytes at byte offset %d of %v, which a signed 32-bit number cannot hold\n%s",
				at.rank, s.Len*elem, s.Off*elem, s.Buf, t.step(at))
		})
	}
}

func (m *machine) checkOperand(r *rankState, index int32, dst, s coll.Span) {
	m.checkSpan(r, index, s)
	switch {
	case s.Len != dst.Len:
		m.stopAt(SizeMismatch, r, index,
			fmt.Sprintf("combines ranges of different lengths, %d and %d elements", dst.Len, s.Len))
	case s.Off != dst.Off && s.Overlaps(dst):
		m.stopAt(Race, r, index, fmt.Sprintf("writes %v while it reads %v, which overlaps it in part", dst, s))
	}
}

// outside says how a span leaves its buffer.
func (r *rankState) outside(s coll.Span, elem int) string {
	switch n := r.length(s.Buf); {
	case s.Len < -(1<<24)/elem && s.Len >= math.MinInt32/elem:
		return fmt.Sprintf("touches %v, which has a negative length, %d bytes: did a 32-bit count overflow?", s, s.Len*elem)
	case s.Len < 0:
		return fmt.Sprintf("touches %v, which has a negative length", s)
	case n < 0 && s.Buf.Kind() != coll.ScratchBuffer && s.Buf.Kind() != coll.NoBuffer:
		return fmt.Sprintf("touches %v, but is outside the active set and takes no part in that call", s)
	case n <= 0:
		return fmt.Sprintf("touches %v, but has no such buffer in this call", s)
	default:
		return fmt.Sprintf("touches %v, but %v has %s", s, s.Buf, units.Plural(n, "element"))
	}
}

func (m *machine) stopAt(k Kind, r *rankState, index int32, what string) {
	at := r.step(index)
	m.stop(k, func(t *teller) string { return fmt.Sprintf("rank %d %s\n%s", at.rank, what, t.step(at)) })
}
