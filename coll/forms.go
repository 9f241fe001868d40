package coll

import (
	"fmt"

	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/internal/stream/probe"
)

// The stream has two forms, and only this file chooses between them. It does so
// by a test and not through an interface, which would slow the simulator.

// lane is where a Comm's operations go: to the simulator's writer if there is
// one, and otherwise to a Recorder.
type lane struct {
	writer *packed.Writer
	graph  graphLane
	buffers
	awaited []int64 // room for wait
	// scratch is the tally of a rank's main lane.
	scratch packed.Tally
}

// buffers is what a lane passes on to its children.
type buffers struct {
	elem   int64  // bytes in an element
	memory Memory // of src and dst
	call   uint16 // its number in the program, which may wrap around
	vector Vector
	tally  *packed.Tally
	sent   Span          // last, if the simulator asks for origins
	pages  *packed.Pages // of the call, if it asks for touches
}

// packedLane returns the lane that belongs to w, and is reused with it.
func packedLane(w *packed.Writer) *lane {
	l, ok := w.Owner.(*lane)
	if !ok {
		l = &lane{writer: w}
		w.Owner = l
	}
	return l
}

// PackedClass returns the class of the first of some operations that [Program.Pack] has issued.
func PackedClass(ops []packed.Op) Class { return UnpackClass(packed.ClassOf(ops)) }

// UnpackClass returns the class that has a code in the simulator's private form.
func UnpackClass(code uint64) Class {
	return Class{
		Protocol: Protocol(code), Port: Port(code >> 8), Worker: Worker(code >> 16),
		Slots: uint8(code >> 24), Group: uint8(code >> 32), Kernel: uint16(code >> 40),
	}
}

// classify gives the latest packed operation the class of a view.
func (l *lane) classify(v *view) {
	if v != nil && v.class != (Class{}) {
		c := &v.class
		l.writer.Classify(uint64(c.Protocol) | uint64(c.Port)<<8 | uint64(c.Worker)<<16 |
			uint64(c.Slots)<<24 | uint64(c.Group)<<32 | uint64(c.Kernel)<<40)
	}
}

// flags tells the simulator in which memory a span lies.
func (l *lane) flags(s Span) packed.Flags {
	switch s.Buf.Kind() {
	case ScratchBuffer:
		return packed.Flags(s.Buf.Index() & 1)
	case NoBuffer:
		return 0
	default:
		return packed.Flags(l.memory)
	}
}

func (l *lane) bytes(s Span) int64 {
	checkLength(s)
	return int64(s.Len) * l.elem
}

func checkLength(s Span) {
	if uint(s.Len) > MaxBytes {
		panic(badSpan(s))
	}
}

// badSpan is a panic whose text costs nothing until it is raised.
type badSpan Span

func (s badSpan) String() string {
	return fmt.Sprintf("the span %v has a negative or impossibly large length", Span(s))
}

func (l *lane) post(v *view, kind packed.Kind, peer int, tag int64, s Span) int64 {
	if l.writer == nil {
		return l.graph.post(v, kind, peer, tag, s)
	}
	flags := l.flags(s)
	if l.writer.WantsOrigins() && kind == packed.Send {
		flags |= l.origin(s)
	}
	if l.pages != nil && kind == packed.Recv {
		l.touch(s)
	}
	request := l.writer.Post(kind, flags, peer, tag, l.bytes(s))
	l.classify(v)
	return request
}

// startCall gives the lane's next call scratch of its own.
func (l *lane) startCall() {
	if l.writer != nil && l.writer.WantsTouches() {
		l.pages = &packed.Pages{}
	}
}

// touch tells the simulator of the new pages in a span that is about to be written.
func (l *lane) touch(s Span) {
	if l.pages == nil || s.Buf.Kind() != ScratchBuffer {
		return
	}
	if flags, bytes := l.pages.Touch(s.Buf.Index()>>1, int64(s.Off)*l.elem, int64(s.End())*l.elem); bytes > 0 {
		l.writer.Work(packed.Touch, flags, bytes)
	}
}

// origin tells the simulator where the data of a send comes from.
func (l *lane) origin(s Span) (flags packed.Flags) {
	if s.Buf.Kind() == SrcBuffer {
		flags = packed.Input
	}
	if s == l.sent {
		flags |= packed.SentBefore
	}
	l.sent = s
	return flags
}

// postSpans posts a message of n elements in all. It lies in device memory if any of its spans does.
func (l *lane) postSpans(v *view, kind packed.Kind, peer int, tag int64, spans []Span, n int) int64 {
	var flags packed.Flags
	for _, s := range spans {
		if s.Len > 0 {
			flags |= l.memoryOf(s)
		}
	}
	if l.writer == nil {
		return l.graph.postSpans(v.classOf(), kind, peer, tag, spans, Scratch{n, Memory(flags)})
	}
	request := l.writer.Post(kind, flags, peer, tag, int64(n)*l.elem)
	l.classify(v)
	return request
}

// memoryOf is like flags for either form.
func (l *lane) memoryOf(s Span) packed.Flags {
	if l.writer == nil && s.Buf.Kind() == ScratchBuffer {
		if all := l.graph.recorder.Scratch; uint(s.Buf.Index()) < uint(len(all)) {
			return packed.Flags(all[s.Buf.Index()].Memory)
		}
	}
	return l.flags(s)
}

// Wait blocks until the requests are complete. A lane waits for its own
// requests, and for all of them before it ends.
func (c Comm) Wait(requests ...Request) {
	l := c.lane
	if l.writer != nil && l.areAllOpen(requests) {
		l.writer.WaitAll()
		return
	}
	l.awaited = l.awaited[:0]
	for _, r := range requests {
		switch {
		case r.lane == nil:
		case r.lane != l:
			panic("Wait got a request of another lane: wait in the lane that started it, and use Events to tell others")
		case l.writer != nil:
			l.awaited = append(l.awaited, r.n)
		default:
			l.graph.wait(r.n)
		}
	}
	if len(l.awaited) > 0 {
		l.writer.WaitSome(l.awaited)
	}
}

// areAllOpen reports whether requests are all the open ones, in the order of their start.
func (l *lane) areAllOpen(requests []Request) bool {
	first := l.writer.Requests.Oldest()
	for i, r := range requests {
		if r.lane != l || r.n != first+int64(i) {
			return false
		}
	}
	return len(requests) > 0 && l.writer.Requests.Are(first, len(requests))
}

// drops reports whether a kind of work costs nothing, and so may be left out.
func (l *lane) drops(kind packed.Kind) bool { return l.writer != nil && l.writer.Drops(kind) }

// compute issues a reduction, or a division by n.
func (l *lane) compute(v *view, kind OpKind, dst, a, b Span, n int) {
	if l.writer == nil {
		op := &l.graph.recorder.op
		*op = Op{}
		if v != nil {
			op.Class = v.class
		}
		op.Kind = kind
		op.A, op.B = a, b
		op.Dst, op.N = dst, int64(n)
		l.graph.follow(l.graph.emit())
		return
	}
	l.touch(dst)
	l.writer.Work(packed.Reduce, l.flags(dst)|l.flags(a)|l.flags(b), l.bytes(dst))
	l.classify(v)
}

func (l *lane) copy(v *view, dst, src Span, gaps bool) {
	op := Op{Kind: OpCopy, Class: v.classOf(), Gaps: gaps, Dst: dst, A: src}
	if l.writer == nil {
		l.graph.work(&op)
		return
	}
	length, packs := op.Moved(l.vector)
	l.touch(dst)
	l.writer.Work(packed.Copy, packed.CopyFlags(l.flags(dst), l.flags(src), packs), l.bytes(dst.First(length)))
	l.classify(v)
}

func (l *lane) allocate(s Scratch) Span {
	if l.writer == nil {
		return l.graph.recorder.allocate(s)
	}
	// The lowest bit of the buffer's index holds its memory space.
	number := l.writer.NewBuffer(l.tally, int(s.Memory), l.bytes(Span{Len: s.Len}))
	if l.pages != nil && s.Memory == Host {
		l.pages.Allocate(number, l.bytes(Span{Len: s.Len}))
	}
	return Span{Buf: ScratchBuffer.At(number<<1 | int(s.Memory)), Len: s.Len}
}

func (l *lane) fork(n, depth int, run func(l *lane, i int)) {
	if l.writer == nil {
		l.graph.fork(n, depth, run)
		return
	}
	l.writer.Fork(n, depth, func(w *packed.Writer, i int) {
		defer rethrow(-1)
		run(packedLane(w), i)
	})
}

// interleave runs lanes of turns side by side.
func (l *lane) interleave(lanes [][]turn, take func(l *lane, number, i int)) {
	if l.writer == nil {
		l.graph.interleave(lanes, take)
	} else if len(lanes) > 0 {
		l.fork(len(lanes), len(lanes), func(l *lane, number int) {
			for i := range lanes[number] {
				take(l, number, i)
			}
		})
	}
}

// calc issues a computation of some picoseconds, on the rank's CPU or beside it.
func (l *lane) calc(duration int64, beside bool) {
	op, flags := Op{Kind: OpCalc, N: duration}, packed.Flags(0)
	if beside {
		op.CPU, flags = 1, packed.Device
	}
	if l.writer == nil {
		l.graph.work(&op)
		return
	}
	l.writer.Work(packed.Calc, flags, duration)
}

// markTime has the simulator note when the lane gets here, and that some calls have returned.
func (l *lane) markTime(place int, returned []int) {
	if l.writer == nil {
		return
	}
	l.writer.Work(packed.Mark, 0, int64(place))
	for _, call := range returned {
		l.writer.Work(packed.Return, 0, int64(uint16(call)))
	}
}

func (l *lane) event(kind packed.Kind, e *Events, i int) {
	switch {
	case l.writer != nil:
		l.writer.Event(kind, &e.packed, i)
	case kind == packed.Signal:
		l.graph.signal(e, i)
	default:
		l.graph.await(e, i)
	}
}

// Probe returns the [Recorder.Probe] of the run, for collsim's own scripts.
func (c Comm) Probe() *probe.Log {
	if c.lane.writer != nil {
		return nil
	}
	return c.lane.graph.recorder.Probe
}
