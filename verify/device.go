package verify

import (
	"fmt"

	"github.com/collsim/collsim/coll"
)

// checkCopy finds the faults of a copy that depend on memory spaces and gaps.
func (m *machine) checkCopy(r *rankState, index int32, op *coll.Op) {
	onDevice := func(s coll.Span) bool { return m.program.MemoryOf(int(r.id), s.Buf, r.recorder.Scratch) != coll.Host }
	if m.noDeviceCopies && op.Dst.Len > 0 && (onDevice(op.Dst) || onDevice(op.A)) {
		m.stopAt(Deadlock, r, index, "waits for a copy of device memory, which cannot make progress here; "+
			"buffering would not help, but a send to oneself would; loopback=1 uses one for the rank's own block only")
	}
	vector := m.program.Vector()
	if !op.Gaps || !vector.HasGaps(op.Dst.Len) {
		return
	}
	m.stopFor(r.spans.Gaps(op, r.recorder.Scratch), r, index)
	extent, _ := op.Moved(vector)
	for _, s := range []coll.Span{op.Dst, op.A} {
		if s.Buf.Kind() == coll.ScratchBuffer {
			m.checkInt32(r, index, s.First(extent))
		}
	}
	if op.Dst.Buf.Kind() == coll.DstBuffer {
		m.stopAt(OutOfBounds, r, index,
			fmt.Sprintf("rewrites the gaps between the elements of %v, and so undoes what the caller wrote there meanwhile; "+
				"copy the elements alone, as staging does with pack=1", op.Dst))
	}
}
