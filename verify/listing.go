package verify

import (
	"errors"
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/spans"
	"github.com/collsim/collsim/internal/stream/probe"
)

// This file takes operations in as a rank lists them, and finds the faults
// that show without running them.

// opReturn is the node that ends a call on a rank, after all of its operations.
const opReturn coll.OpKind = 255

// list runs in the rank's coroutine.
func (m *machine) list(r *rankState) {
	r.spans.Reset(m.program, int(r.id))
	for r.listingCall = 0; r.listingCall < m.calls(); r.listingCall++ {
		r.recorder.Repeat, r.listingFrom = r.listingCall*m.later, r.listed
		r.several.buffer = 0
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
		if m.inBursts {
			m.leave(r)
		} else {
			m.addReturn(r)
		}
		r.listed++
	}
}

func (m *machine) addReturn(r *rankState) {
	deps := m.clocks.deps[:0]
	for i := r.listingFrom; i < r.listed; i++ {
		if m.observer(r, i) == 0 {
			deps = append(deps, doneOf(i))
		}
	}
	m.add(r, &coll.Op{Kind: opReturn}, deps, 0)
}

// crashed ends the run after a panic. Where the cost is bounded, one that does not end is only too costly.
func (m *machine) crashed(err error) {
	crash, _ := errors.AsType[*coll.PanicError](err)
	if m.log != nil && (errors.Is(err, probe.ErrCostly) || errors.Is(err, coll.ErrEndless)) {
		m.fail(probe.ErrCostly)
		return
	}
	if refusal := refusalIn(err); refusal != nil {
		m.fail(refusal)
		return
	}
	f := crashFinding(crash)
	m.stop(f.kind, f.text)
}

// visit receives each operation of a rank.
func (m *machine) visit(r *rankState, op *coll.Op) {
	m.checkSpans(r, r.listed, op)
	r.fingerprint.addOp(op)
	if m.log != nil {
		m.shape.add(r.id, r.listed, op)
		if !m.log.Spend(1) && !m.stopped {
			m.fail(probe.ErrCostly)
		}
	}
	most := window
	if m.inBursts {
		most = burstOps
		m.perform(r, op)
	} else {
		m.addOp(r, op)
	}
	r.listed++
	if r.listed == suspicious {
		m.checkEnds(r)
	}
	m.listed++
	if m.listed%(1<<14) == 0 {
		m.watch()
	}
	r.burst++
	if r.burst >= most || m.stopped {
		r.burst = 0
		r.task.Yield()
	}
	m.pulse.step(int(r.id), int(r.listed-r.listingFrom))
}

// addOp adds an operation to the graph.
func (m *machine) addOp(r *rankState, op *coll.Op) {
	index, deps := r.listed, m.clocks.deps[:0]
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
		m.stopFor(r.spans.Bounds(op, r.recorder.Scratch), r, index)
	} else {
		m.stopFor(r.spans.Check(op, r.recorder.Scratch), r, index)
	}
	if op.Dst.Off|op.Dst.Len|op.A.Off|op.A.Len|op.B.Off|op.B.Len > m.most32 {
		all, n := op.Spans()
		for _, s := range all[:n] {
			m.checkInt32(r, index, s)
		}
	}
	if op.Kind == coll.OpCopy && !m.dataless && !op.InMessage {
		m.checkCopy(r, index, op)
	}
}

func (m *machine) checkInt32(r *rankState, index int32, s coll.Span) {
	inside := spans.Fits(s, r.spans.Length(s.Buf, r.recorder.Scratch))
	if !inside || s.Len == 0 || max(s.Off, s.Len) <= m.most32 || m.found.has(Int32) {
		return
	}
	at, elem := r.step(index), m.program.DType().Size()
	m.found.add(Int32, func(t *teller) string {
		return fmt.Sprintf("rank %d uses %d bytes at byte offset %d of %v, which a signed 32-bit number cannot hold\n%s",
			at.rank, s.Len*elem, s.Off*elem, s.Buf, t.step(at))
	})
}

// stopFor stops at a fault, unless that is nil.
func (m *machine) stopFor(f *spans.Fault, r *rankState, index int32) {
	if f != nil {
		m.stopAt(Kind(f.Kind), r, index, f.Deed)
	}
}

func (m *machine) stopAt(k Kind, r *rankState, index int32, what string) {
	at := r.step(index)
	m.stop(k, func(t *teller) string { return fmt.Sprintf("rank %d %s\n%s", at.rank, what, t.step(at)) })
}
