package traces

import (
	"cmp"
	"fmt"

	"github.com/collsim/collsim/coll"
)

// creditTag plus a channel is the tag of the empty messages that hand slots back.
const creditTag = 1 << 16

// Schedule returns the schedule for a call that [MSCCL.Fit] has returned. Sends
// are buffered. If slots is not 0, a link holds that many messages: each chunk
// then travels alone, and an empty message returns its slot.
//
// The error is a [*coll.Flaw] if a step leaves its buffer, messages do not pair
// up, or thread blocks wait for each other.
func (m *MSCCL) Schedule(call coll.Call, slots int) (*coll.Schedule, error) {
	if fitted, err := m.Fit(call); err != nil {
		return nil, err
	} else if fitted.Count != call.Count || slots < 0 {
		return nil, fmt.Errorf("%s needs a count that is a multiple of %d, and 0 or more slots: use Fit", m.name, m.call.Count)
	}
	if err := cmp.Or(m.checkBounds(), m.checkLinks()); err != nil {
		return nil, err
	}
	w, err := m.newWalk()
	if err != nil {
		return nil, err
	}
	if w.run(); w.stuck() != nil {
		return nil, flawf("deadlock", "thread blocks wait for each other, however many slots the links have\n%s", w.cycle())
	}
	s := &coll.Schedule{Programs: make([]coll.RankProgram, call.Ranks), Kinds: map[string]string{"uninitialized": "wrong-result"}}
	has := cmp.Or(slots, protocolSlots[m.proto])
	if needed, why := m.fewestSlots(has); needed > has && slots > 0 {
		return nil, flawf("deadlock", "links need %d slots, and have %d\n%s", needed, has, why)
	} else if needed > has {
		s.Warnings = append(s.Warnings, *flawf("link-slots", "links need %d slots, and the protocol %s has %d, so it can hang at sizes where each chunk is a message\n%s", needed, m.proto, has, why))
	}
	if flaw := m.checkLoader(); flaw != nil {
		s.Warnings = append(s.Warnings, *flaw)
	}
	return s, (&lowering{MSCCL: m, Schedule: s, slots: slots, chunk: call.Count / m.call.Count}).run(call, w)
}

// A lowering turns steps into operations.
type lowering struct {
	*MSCCL
	*coll.Schedule
	slots, chunk int // chunk is in elements
	homes        []homes
	source       mscclSource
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

// mscclSource has the step of each operation.
type mscclSource struct {
	file   *MSCCL
	places [][]place
}

func (s *mscclSource) Where(rank, op int) string {
	return s.file.at(s.places[rank][op].block, s.places[rank][op].step)
}

func (l *lowering) run(call coll.Call, w *walk) error {
	l.source = mscclSource{l.MSCCL, make([][]place, call.Ranks)}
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
		if lanes[c.threadBlock] = own; !l.custom {
			registers := &l.Programs[c.gpu].Scratch[scratchRegisters.Index()]
			own.last, own.register, registers.Len = l.homes[c.gpu].ready, registers.Len, registers.Len+widest*l.chunk
		}
	}
	for _, at := range w.order {
		own, awaited := lanes[at.block], -1
		if on := own.awaited[at.step.index]; on.from != nil {
			awaited = lanes[on.from.threadBlock].ends[on.step]
		}
		if l.slots > 0 && l.ops+5*at.step.count > maxFileOps {
			return fmt.Errorf("with bounded links %s has more than %d operations: leave the slots unbounded", l.name, int(maxFileOps))
		}
		l.step(own, at, awaited)
		own.ends = append(own.ends, own.last)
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
	for _, g := range l.gpus {
		a := empty.Parts()[0].Layout.Args(g.id)
		program, h := &l.Programs[g.id], homes{in: a.Src, out: a.Dst, ready: -1}
		program.Scratch = []coll.Scratch{{Len: g.scratch * l.chunk, Memory: a.Memory}, {Memory: a.Memory}}
		standIn := func(buffer byte) coll.Span {
			n := l.length(g.id, buffer) * l.chunk
			program.Scratch = append(program.Scratch, coll.Scratch{Len: n, Memory: a.Memory})
			return coll.Span{Buf: coll.ScratchBuffer.At(len(program.Scratch) - 1), Len: n}
		}
		reads, writes := g.firstUse('i')
		switch {
		case reads.step == nil && writes.step == nil:
		case a.Src.Len == 0 || l.separate && g.id != a.Root:
			h.in = standIn('i')
		case l.separate && writes.step == nil:
		case writes.step != nil && (l.separate || !a.InPlace()):
			h.in = standIn('i')
			h.ready = l.add(writes, coll.Op{Kind: coll.OpCopy, Dst: h.in, A: a.Src})
			if n := len(l.Warnings); !call.InPlace && (n == 0 || l.Warnings[n-1].Kind != "input-reused") {
				l.Warnings = append(l.Warnings, *flawf("input-reused", "gpu %d overwrites the caller's input, though the call is not in place\nat %s", g.id, l.at(writes.block, writes.step)))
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
	for _, b := range g.blocks {
		for i := range b.steps {
			if s := &b.steps[i]; reads.step == nil && s.src.buffer == buffer {
				reads = place{b, s}
			}
			if s := &b.steps[i]; writes.step == nil && s.dst.buffer == buffer {
				writes = place{b, s}
			}
		}
	}
	return reads, writes
}

func (l *lowering) add(at place, op coll.Op) int {
	rank := at.block.gpu
	l.ops++
	l.Programs[rank].Ops, l.source.places[rank] = append(l.Programs[rank].Ops, op), append(l.source.places[rank], at)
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
	if s.stepType == (stepType{}) {
		then(coll.Op{Kind: coll.OpNop})
		return
	}
	n, pieces, tag := s.count, 1, int64(b.channel)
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
			if own.receives++; l.slots > 0 && own.receives <= own.toReceive-l.slots {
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
			if own.sends++; l.slots > 0 && own.sends > l.slots {
				then(coll.Op{Kind: coll.OpRecv, Peer: b.send, Tag: creditTag + tag})
			}
			then(coll.Op{Kind: coll.OpSend, Peer: b.send, Tag: tag, A: result, Buffered: true})
		}
	}
}
