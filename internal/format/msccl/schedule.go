package msccl

import (
	"cmp"
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
)

// creditTag plus a channel is the tag of the empty messages that hand slots back.
const creditTag = 1 << 16

// Schedule returns the schedule for a call that [File.Fit] has returned, with links of so many slots, or
// unbounded ones for 0. If the error is a [*coll.Flaw] that only MSCCL's own rules cause, there is a schedule too.
func (m *File) Schedule(call coll.Call, slots int) (*coll.Schedule, error) {
	fitted, err := m.Fit(call)
	if err != nil {
		return nil, err
	}
	if fitted.Count != call.Count || slots < 0 {
		return nil, fmt.Errorf("%s needs a count that is a multiple of %d, and 0 or more slots: use Fit",
			m.name, m.call.Count)
	}
	w, flaw := m.walkThrough(slots)
	if flaw != nil {
		return nil, flaw
	}
	s := &coll.Schedule{
		Programs: make([]coll.RankProgram, call.Ranks),
		Kinds:    map[string]string{string(fault.Uninitialized): string(fault.WrongResult)},
		Notes:    m.notes,
	}
	if refusal := m.firstRefusal(); refusal != nil {
		s.Warnings = append(s.Warnings, *refusal)
	}
	l := lowering{File: m, Schedule: s, slots: slots, chunk: call.Count / m.call.Count}
	if l.class.Protocol, err = coll.ParseProtocol(m.proto); err != nil {
		return nil, err
	}
	l.class.Slots = uint8(protocolSlots[m.proto])
	if err := l.run(call, w); err != nil {
		return nil, err
	}
	flaw = m.firstMisrun()
	if flaw == nil && slots == 0 {
		slots = protocolSlots[m.proto]
		flaw = m.checkSlots(asKernel, slots, fault.LinkSlots,
			fmt.Sprintf("the protocol %s has %d, so it hangs at sizes where each chunk is a message", m.proto, slots))
	}
	if flaw != nil {
		return s, flaw
	}
	return s, nil
}

// walkThrough returns a walk of the file to its end, or why there is none.
func (m *File) walkThrough(slots int) (*walk, *coll.Flaw) {
	if flaw := cmp.Or(m.checkBounds(), m.checkLinks()); flaw != nil {
		return nil, flaw
	}
	w, flaw := m.newWalk(asWritten)
	if flaw != nil {
		return nil, flaw
	}
	w.run()
	if w.stuck() != nil {
		return nil, w.flaw(fault.Deadlock, "thread blocks wait for each other, however many slots the links have")
	}
	if slots > 0 {
		flaw = m.checkSlots(asWritten, slots, fault.Deadlock, fmt.Sprint("have ", slots))
	}
	return w, flaw
}

// A lowering turns steps into operations.
type lowering struct {
	*File
	*coll.Schedule
	slots, chunk int // chunk is in elements
	class        coll.Class
	homes        []homes
	source       source
	ops          int
}

// homes says where the buffers of a GPU lie.
type homes struct {
	in, out coll.Span
	// ready is the operation that fills a stand-in for the input, or -1.
	ready int
}

// The scratch buffers: the file's own, the registers of its thread blocks, and stand-ins for i and o.
var scratchS, scratchRegisters = coll.ScratchBuffer.At(0), coll.ScratchBuffer.At(1)

// A lane is a thread block's share of the lowering.
type lane struct {
	*cursor
	last     int   // the operation that the next follows, or -1
	ends     []int // the last operation of each step
	register int   // its offset in scratchRegisters
	// The messages so far, and those that it will receive in all.
	sends, receives, toReceive int
}

// source has the step of each operation.
type source struct {
	file   *File
	places [][]place
	// secondMode is set out of place, if the file declares both modes.
	secondMode bool
}

func (s *source) Where(rank, op int) string {
	return s.file.at(s.places[rank][op])
}

func (l *lowering) run(call coll.Call, w *walk) error {
	l.source = source{file: l.File, places: make([][]place, call.Ranks)}
	inPlace := call.InPlace || l.inPlace && !call.Collective.HasInPlace()
	l.source.secondMode = l.alsoApart && !inPlace
	l.Source = &l.source
	if l.custom { // it only moves bytes
		l.chunk *= call.DType.Size()
	} else if err := l.placeBuffers(call); err != nil {
		return err
	}
	lanes := map[*threadBlock]*lane{}
	for _, c := range w.cursors {
		own, widest := &lane{cursor: c, last: -1}, 0
		for _, s := range c.steps {
			if s.receives {
				own.toReceive += max(s.count, 1)
			}
			if s.receives && s.readsSrc {
				widest = max(widest, s.count)
			}
		}
		lanes[c.threadBlock] = own
		if !l.custom {
			registers := &l.Programs[c.gpu].Scratch[scratchRegisters.Index()]
			own.last = l.homes[c.gpu].ready
			own.register = registers.Len
			registers.Len += widest * l.chunk
		}
	}
	for _, at := range w.order {
		own, awaited := lanes[at.block], -1
		if on := own.awaited[at.index]; on.from != nil {
			awaited = lanes[on.from.threadBlock].ends[on.step]
		}
		if l.slots > 0 && l.ops+5*at.count > maxOps {
			return fmt.Errorf("with bounded links %s has more than %d operations: leave the slots unbounded",
				l.name, maxOps)
		}
		l.step(own, at, awaited)
		own.ends = append(own.ends, own.last)
	}
	if l.custom {
		l.PlaceData(call.MemoryOf)
	}
	return nil
}

// placeBuffers maps i and o to the call's buffers. Where a GPU uses one that the
// call does not give it, or writes its input, scratch stands in.
func (l *lowering) placeBuffers(call coll.Call) error {
	l.Calls = []coll.Call{call}
	empty, err := l.Program()
	if err != nil {
		return err
	}
	separate := call.Collective == coll.Bcast && !l.inPlace // its input and output are two buffers
	for _, g := range l.gpus {
		a := empty.Parts()[0].Layout.Args(g.id)
		program, h := &l.Programs[g.id], homes{in: a.Src, out: a.Dst, ready: -1}
		program.Scratch = []coll.Scratch{{Len: g.declared['s'] * l.chunk, Memory: a.Memory}, {Memory: a.Memory}}
		standIn := func(buffer byte) coll.Span {
			n := l.length(g.id, buffer) * l.chunk
			program.Scratch = append(program.Scratch, coll.Scratch{Len: n, Memory: a.Memory})
			return coll.Span{Buf: coll.ScratchBuffer.At(len(program.Scratch) - 1), Len: n}
		}
		reads, writes := g.firstUse('i')
		switch {
		case reads.step == nil && writes.step == nil:
		case a.Src.Len == 0 || separate && g.id != a.Root:
			h.in = standIn('i')
		case separate && writes.step == nil:
		case writes.step != nil && (separate || !a.InPlace()):
			h.in = standIn('i')
			h.ready = l.add(writes, coll.Op{Kind: coll.OpCopy, Dst: h.in, A: a.Src})
			if n := len(l.Warnings); !call.InPlace && (n == 0 || l.Warnings[n-1].Kind != string(fault.InputReused)) {
				flaw := l.stepFlaw(writes, fault.InputReused,
					"gpu %d overwrites the caller's input, though the call is not in place", g.id)
				l.Warnings = append(l.Warnings, *flaw)
			}
		}
		if reads, writes := g.firstUse('o'); a.Dst.Len == 0 && (reads.step != nil || writes.step != nil) {
			h.out = standIn('o')
		}
		l.homes = append(l.homes, h)
	}
	return nil
}

// firstUse returns the first step that reads a buffer, and the first that writes it.
func (g *gpu) firstUse(buffer byte) (reads, writes place) {
	for p := range g.places {
		if reads.step == nil && p.src.buffer == buffer {
			reads = p
		}
		if writes.step == nil && p.dst.buffer == buffer {
			writes = p
		}
	}
	return reads, writes
}

func (l *lowering) add(at place, op coll.Op) int {
	rank := at.block.gpu
	l.ops++
	op.Class = l.class
	op.Class.Worker = coll.OnBlock(at.block.id % (coll.MaxClassIndex + 1))
	l.Programs[rank].Ops = append(l.Programs[rank].Ops, op)
	l.source.places[rank] = append(l.source.places[rank], at)
	return len(l.Programs[rank].Ops) - 1
}

// span returns n chunks, from skip chunks after ref.
func (l *lowering) span(gpu int, ref chunkRef, skip, n int) coll.Span {
	whole := coll.Span{Buf: scratchS}
	switch {
	case l.custom:
		return coll.Span{Len: n * l.chunk}
	case ref.buffer == 'i':
		whole = l.homes[gpu].in
	case ref.buffer == 'o':
		whole = l.homes[gpu].out
	}
	return whole.Slice((ref.off+skip)*l.chunk, (ref.off+skip+n)*l.chunk)
}

// step adds the operations of a step, each after the one before; the first also after awaited.
func (l *lowering) step(own *lane, at place, awaited int) {
	s, b := at.step, at.block
	then := func(op coll.Op) {
		for _, d := range [...]int{own.last, awaited} {
			if d >= 0 && (op.After == nil || op.After[0] != d) {
				op.After = append(op.After, d)
			}
		}
		own.last, awaited = l.add(at, op), -1
	}
	if s.isNop() {
		then(coll.Op{Kind: coll.OpNop})
		return
	}
	n, pieces := s.count, 1
	tag := int64(b.channel)
	if l.slots > 0 && n > 1 && (s.sends || s.receives) {
		n, pieces = 1, n
	}
	for i := range pieces {
		src, dst := l.span(b.gpu, s.src, i, n), l.span(b.gpu, s.dst, i, n)
		arriving := dst
		if s.receives && s.readsSrc && !l.custom {
			arriving = coll.Span{Buf: scratchRegisters, Off: own.register, Len: src.Len}
		}
		if s.receives {
			then(coll.Op{Kind: coll.OpRecv, Peer: b.recv, Tag: tag, Dst: arriving})
			own.receives++
			if l.slots > 0 && own.receives <= own.toReceive-l.slots {
				then(coll.Op{Kind: coll.OpSend, Peer: b.recv, Tag: creditTag + tag, Buffered: true})
			}
		}
		result := dst
		switch {
		case s.receives && s.readsSrc:
			if !s.writesDst {
				result = arriving
			}
			then(coll.Op{Kind: coll.OpReduce, Dst: result, A: arriving, B: src})
		case s.readsDst:
			then(coll.Op{Kind: coll.OpReduce, Dst: dst, A: dst, B: src})
		case s.readsSrc && s.writesDst:
			then(coll.Op{Kind: coll.OpCopy, Dst: dst, A: src})
		case s.readsSrc:
			result = src
		}
		if s.sends {
			own.sends++
			if l.slots > 0 && own.sends > l.slots {
				then(coll.Op{Kind: coll.OpRecv, Peer: b.send, Tag: creditTag + tag})
			}
			then(coll.Op{Kind: coll.OpSend, Peer: b.send, Tag: tag, A: result, Buffered: true})
		}
	}
}
