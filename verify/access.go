package verify

import (
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
)

// This file reads and writes buffers, and checks each access against those
// before it. The machine's order extends the order that holds in every
// interleaving, so it is enough to compare with the last writer and the readers since.
//
// Data in transit is a list of cells whose positions count from 0.

// An actor is an operation that reads or writes.
type actor struct {
	rank, index int32
	owner       int32 // the operation whose accesses these count as; see several.go
	// It need not look at the operations before floor, nor at those from from up to its owner.
	floor, from int32
}

// follows reports whether the actor is known to be in no race with the operation before-1.
func (a *actor) follows(before int32) bool {
	return before <= a.floor || before > a.from && before <= a.owner+1
}

// followsAll reports the same of all that have used an entry.
func (a *actor) followsAll(e *entry) bool {
	return a.follows(e.writer) && e.reader >= 0 && a.follows(e.reader)
}

// A readNote is an item in a list of readers. Lists share their tails.
type readNote struct{ reader, next int32 }

// fillInputs sets up a rank's buffers for the call that is about to run.
func (m *machine) fillInputs(r *rankState) {
	for i := range r.roles {
		ro := &r.roles[i]
		m.cells -= ro.dst.len()
		ro.input = m.values.input(originOf(ro.part, r.runningCall), ro.member)
		ro.dst.reset(m.values.garbage(r.id, ro.args.Dst.Buf))
		ro.dst.likely, ro.dst.slab = ro.args.Set.Size+4, &m.entries // a block for each member
		if in := ro.args.Src; ro.args.InPlace() && in.Len > 0 && m.program.Parts()[ro.part].Layout.HasInput(ro.member) {
			at := ro.dst.cut(in.Off)
			ro.dst.cut(in.End())
			*ro.dst.at(at) = entry{end: in.End(), shift: m.shifts.pack(-in.Off), value: ro.input}
		}
		m.cells += ro.dst.len()
	}
}

// memoryOf returns a dst or scratch buffer.
func (m *machine) memoryOf(r *rankState, b coll.Buffer) *memory {
	if b.Kind() == coll.DstBuffer {
		return &r.role(b).dst
	}
	if b.Index() >= len(r.scratch) {
		m.addScratch(r, b)
	}
	return &r.scratch[b.Index()]
}

func (m *machine) addScratch(r *rankState, b coll.Buffer) {
	for n := len(r.scratch); n <= b.Index(); n++ {
		r.scratch = slices.Grow(r.scratch, 1)[:n+1]
		r.scratch[n].reset(m.values.garbage(r.id, coll.ScratchBuffer.At(n)))
	}
}

// isolate returns the cells that make up a span, from i up to j.
func (m *machine) isolate(b *memory, s coll.Span) (i, j int) {
	m.cells -= b.len()
	i = b.cut(s.Off)
	j = i + 1
	if b.at(i).end != s.End() {
		j = b.cut(s.End())
	}
	m.cells += b.len()
	b.recent, b.off = b.at(i), s.Off
	return i, j
}

// read returns what a span holds, in the room of data.
func (m *machine) read(data []cell, r *rankState, n *actor, s coll.Span) []cell {
	data = data[:0]
	if s.Len == 0 || m.dataless {
		return data
	}
	if s.Buf.Kind() == coll.SrcBuffer { // nothing may write it, so there is nothing to note
		data = appendNew(data, s.Len, s.Off, r.role(s.Buf).input)
		if m.trace != nil {
			m.trace.read(m, n, 0, &data[0], 0)
		}
		return data
	}
	b := m.memoryOf(r, s.Buf)
	if c := b.whole(s); c != nil && n.followsAll(c) && m.trace == nil {
		c.reader = n.owner + 1
		return appendNew(data, s.Len, m.shifts.unpack(c.shift)+s.Off, c.value)
	}
	i, j := m.isolate(b, s)
	for checked := int32(0); i < j; i++ {
		c := b.at(i)
		if !n.follows(c.writer) && c.writer != checked {
			m.checkOrder(r, c.writer, n, b, i, s.Buf, "writes", "reads")
			checked = c.writer
		}
		if c.reader >= 0 && n.follows(c.reader) {
			c.reader = n.owner + 1
		} else {
			m.addReader(r, c, n)
		}
		if m.trace != nil {
			m.trace.read(m, n, b.startOf(i), new(m.shifts.cell(c)), c.writer)
		}
		data = appendCell(data, c.end-s.Off, m.shifts.unpack(c.shift)+s.Off, c.value)
	}
	return data
}

// readersOf returns the head of the list of an entry's readers.
func (m *machine) readersOf(e *entry) readNote {
	if e.reader < 0 {
		return m.reads[-e.reader]
	}
	return readNote{reader: e.reader}
}

// addReader makes an operation the last reader of an entry that has one. That stays unless it is over by then.
func (m *machine) addReader(r *rankState, e *entry, n *actor) {
	last, index := m.readersOf(e), n.owner
	if last.reader == index+1 {
		return
	}
	earlier := last.next
	if !n.follows(last.reader) && !m.completesBefore(r, last.reader-1, index) {
		earlier = -e.reader
		if e.reader > 0 {
			earlier, m.reads = int32(len(m.reads)), append(m.reads, last)
		}
	}
	e.reader = index + 1
	if earlier != 0 {
		e.reader, m.reads = -int32(len(m.reads)), append(m.reads, readNote{index + 1, earlier})
	}
}

func appendCell(data []cell, end, shift int, value int32) []cell {
	if n := len(data); n > 0 && data[n-1].value == value && data[n-1].shift == shift {
		data[n-1].end = end
		return data
	}
	return appendNew(data, end, shift, value)
}

// write stores data in a span.
func (m *machine) write(r *rankState, n *actor, s coll.Span, data []cell) {
	if s.Len == 0 || m.dataless {
		return
	}
	b := m.memoryOf(r, s.Buf)
	if c := b.whole(s); c != nil && len(data) == 1 && n.followsAll(c) && m.trace == nil {
		m.store(c, n, &data[0], s.Off)
		return
	}
	i, j := m.isolate(b, s)
	for k := i; k < j; k++ {
		c := b.at(k)
		if n.followsAll(c) {
			continue
		}
		m.checkOrder(r, c.writer, n, b, k, s.Buf, "writes", "writes")
		for note := m.readersOf(c); note.reader != 0; note = m.reads[note.next] {
			m.checkOrder(r, note.reader, n, b, k, s.Buf, "reads", "writes")
		}
	}
	if m.trace != nil {
		m.trace.overwrite(m, r.step(n.index), s, b, i, j, data)
	}
	b.resize(i, j, len(data))
	m.cells += len(data) - (j - i)
	for k := range data {
		m.store(b.at(i+k), n, &data[k], s.Off)
	}
	if len(data) > 1<<8 {
		m.watch()
	}
}

// store fills an entry from a cell of data that is written at an offset.
func (m *machine) store(e *entry, n *actor, c *cell, off int) {
	e.end, e.shift = c.end+off, m.shifts.pack(c.shift-off)
	e.value = c.value
	e.writer, e.reader = n.owner+1, 0
}

// checkOrder reports a race unless an earlier access to a cell, by the
// operation before-1, ends before the actor begins.
func (m *machine) checkOrder(r *rankState, before int32, n *actor, b *memory, i int, buf coll.Buffer,
	did, does string,
) {
	if n.follows(before) || m.completesBefore(r, before-1, n.owner) || m.stopped || m.found.has(Race) {
		return
	}
	before--
	if !m.history {
		m.wantHistory, m.stopped = true, true
		return
	}
	first, second := r.step(before), r.step(n.owner)
	where := coll.Span{Buf: buf, Off: b.startOf(i), Len: b.at(i).end - b.startOf(i)}
	if m.endsBefore(r, before, n.owner, true) {
		if r.past[before].kind == coll.OpSend && !m.found.has(SendOverlap) && !m.isBuffered(first) &&
			!m.endsBefore(r, before, n.owner, false) {
			m.found.add(SendOverlap, func(t *teller) string {
				return fmt.Sprintf("rank %d overwrites %v before it has waited for the send from there; "+
					"a reply shows that the message has arrived, but MPI forbids it\n%s\n%s",
					first.rank, where, t.step(second), t.step(first))
			})
		}
		return
	}
	if second.index < first.index {
		first, second = second, first
		did, does = does, did
	}
	m.found.add(Race, func(t *teller) string {
		return fmt.Sprintf("on rank %d, step %d %s %v and step %d %s it, and neither has to wait for the other\n%s\n%s",
			first.rank, first.index, did, where, second.index, does, t.step(first), t.step(second))
	})
}

// isBuffered reports whether a step is a buffered send, which has no request to wait for. Only a schedule has those.
func (m *machine) isBuffered(s step) bool {
	if m.program.Stored() == nil {
		return false
	}
	programs, _ := m.program.Stored().Start(s.call)
	return programs[s.rank].Ops[s.index].Buffered
}
