package schedule

import (
	"slices"

	"github.com/collsim/collsim/coll"
)

// In a file a message of several spans is one operation. In a program it is
// copies and one message, see [coll.Op.InMessage]. This file converts between the two.

// fold returns a rank's operations with each message of several spans as one, and those spans by its new index.
func fold(ops []coll.Op) (folded []coll.Op, several map[int][]coll.Span) {
	if !slices.ContainsFunc(ops, func(op coll.Op) bool { return op.InMessage }) {
		return ops, nil
	}
	several = map[int][]coll.Span{}
	place := make([]int, len(ops))
	for first := 0; first < len(ops); {
		op, spans := join(ops[first:])
		op.After, op.AfterStart = renumber(ops[first].After, place), renumber(ops[first].AfterStart, place)
		if spans != nil {
			several[len(folded)] = spans
		}
		for range len(spans) + 1 {
			place[first] = len(folded)
			first++
		}
		folded = append(folded, op)
	}
	for i, previous := range (coll.RankProgram{Ops: folded}).Previous() {
		if op := &folded[i]; op.Kind == coll.OpSend && several[i] != nil { // unfold adds this again
			op.AfterStart = slices.DeleteFunc(op.AfterStart, func(d int) bool { return d == previous })
		}
	}
	return folded, several
}

// join returns the message with whose operations ops begin, and its spans. Any other operation has none.
func join(ops []coll.Op) (op coll.Op, spans []coll.Span) {
	isCopy := func(i int) bool { return i < len(ops) && ops[i].InMessage && ops[i].Kind == coll.OpCopy }
	if ops[0].InMessage && ops[0].Kind == coll.OpRecv {
		for i := 1; isCopy(i) && ops[i].A.Buf == ops[0].Dst.Buf; i++ {
			spans = append(spans, ops[i].Dst)
		}
		return ops[0], spans
	}
	for isCopy(len(spans)) {
		spans = append(spans, ops[len(spans)].A)
	}
	if n := len(spans); n < len(ops) && ops[n].Kind == coll.OpSend {
		return ops[n], spans
	}
	return ops[0], nil
}

func renumber(indices, place []int) (renumbered []int) {
	for _, i := range indices {
		renumbered = append(renumbered, place[i])
	}
	return renumbered
}

// unfold turns the messages of several spans into copies, in a schedule that has been made of f and found valid.
func (f *file) unfold(s *coll.Schedule, p *coll.Program) {
	dataless := f.datalessMemory()
	for repeat := range s.Starts() {
		programs, source := s.Start(repeat)
		for rank := range programs {
			list := &f.Programs[rank].start(repeat).Ops
			if list.several == nil {
				continue
			}
			source.(*lineSource).lines[rank] = list.unfold(&programs[rank], func(b coll.Buffer) coll.Memory {
				if s.Calls == nil {
					return dataless.MemoryOf(rank)
				}
				return p.MemoryOf(rank, b, nil)
			})
		}
	}
}

// unfold is the reverse of fold, for a list whose dependencies are valid. It returns the line of each operation.
// given is the memory space of the rank's buffers other than scratch.
func (list *opList) unfold(p *coll.RankProgram, given func(coll.Buffer) coll.Memory) (lines []int32) {
	previous, named := p.Previous(), map[coll.Buffer]bool{}
	list.eachSpan(func(s *coll.Span) { named[s.Buf] = true })
	p.Ops = nil
	starts, ends := make([]int, len(list.ops)), make([]int, len(list.ops))
	for i, op := range list.ops {
		after, afterStart := renumber(op.After, ends), renumber(op.AfterStart, starts)
		chain := []coll.Op{op}
		if spans := list.several[i]; spans != nil {
			for named[coll.ScratchBuffer.At(len(p.Scratch))] { // a buffer that the file lacks must stay a fault
				p.Scratch = append(p.Scratch, coll.Scratch{})
			}
			chain = throughScratch(op, spans, p, given)
			if op.Kind == coll.OpSend && previous[i] >= 0 { // the copies must not run before the send may start
				afterStart = append(afterStart, starts[previous[i]])
			}
		}
		for _, link := range chain {
			link.After, link.AfterStart = after, afterStart
			after, afterStart = []int{len(p.Ops)}, nil
			if link.Kind == op.Kind {
				starts[i] = len(p.Ops)
			}
			p.Ops = append(p.Ops, link)
			lines = append(lines, list.lines[i])
		}
		ends[i] = len(p.Ops) - 1
	}
	return lines
}

// throughScratch returns the operations of a message of several spans, and adds their buffer to p.
func throughScratch(op coll.Op, spans []coll.Span, p *coll.RankProgram,
	given func(coll.Buffer) coll.Memory) (chain []coll.Op) {
	var room coll.Scratch
	buffer := coll.ScratchBuffer.At(len(p.Scratch))
	for _, s := range spans {
		within := coll.Span{Buf: buffer, Off: room.Len, Len: s.Len}
		part := coll.Op{Kind: coll.OpCopy, InMessage: true, Dst: within, A: s}
		if op.Kind == coll.OpRecv {
			part.Dst, part.A = part.A, part.Dst
		}
		chain = append(chain, part)
		room.Len += s.Len
		if s.Buf.Kind() != coll.ScratchBuffer {
			room.Memory = max(room.Memory, given(s.Buf))
		} else if s.Buf.Index() < len(p.Scratch) {
			room.Memory = max(room.Memory, p.Scratch[s.Buf.Index()].Memory)
		}
	}
	p.Scratch = append(p.Scratch, room)
	op.InMessage = true
	if op.Kind == coll.OpRecv {
		op.Dst = coll.Span{Buf: buffer, Len: room.Len}
		return slices.Insert(chain, 0, op)
	}
	op.A = coll.Span{Buf: buffer, Len: room.Len}
	return append(chain, op)
}
