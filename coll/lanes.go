package coll

import (
	"fmt"
	"math"

	"github.com/collsim/collsim/internal/stream/packed"
)

// lane is where a Comm's operations go: to the simulator's writer if there is
// one, and otherwise to a Recorder.
type lane struct {
	writer *packed.Writer
	graph  graphLane
	buffers
	awaited []int64 // room for Wait
	// scratch is the tally of a rank's main lane.
	scratch packed.Tally
}

// buffers is what a lane passes on to its children.
type buffers struct {
	elem   int64  // bytes in an element
	memory Memory // of src and dst
	vector Vector
	tally  *packed.Tally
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

// packedLane returns the lane that belongs to w, and is reused with it.
func packedLane(w *packed.Writer) *lane {
	l, ok := w.Owner.(*lane)
	if !ok {
		l = &lane{writer: w}
		w.Owner = l
	}
	return l
}

func (l *lane) bytes(s Span) int64 {
	if uint(s.Len) > MaxBytes {
		panic(badSpan(s))
	}
	return int64(s.Len) * l.elem
}

// badSpan is a panic whose text costs nothing until it is raised.
type badSpan Span

func (s badSpan) String() string {
	return fmt.Sprintf("the span %v has a negative or impossibly large length", Span(s))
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

// Lanes runs functions side by side within this rank, and returns when all
// have ended. Each must use only the Comm that it receives, and they must not
// share Go variables that one of them changes.
func (c Comm) Lanes(lanes ...func(Comm)) {
	c.Window(len(lanes), len(lanes), func(c Comm, i int) { lanes[i](c) })
}

// Window runs n lanes like [Comm.Lanes], at most depth at a time: lane i
// starts when lane i-depth has ended.
func (c Comm) Window(n, depth int, body func(c Comm, i int)) {
	if n < 0 || n > 0 && depth < 1 {
		panic(fmt.Sprintf("Window of %d lanes at depth %d: both must be positive", n, depth))
	}
	if n == 0 {
		return
	}
	depth = min(depth, n)
	inherited := c.lane.buffers
	run := func(l *lane, i int) {
		child := c
		child.lane, l.buffers = l, inherited
		body(child, i)
	}
	if w := c.lane.writer; w != nil {
		w.Fork(n, depth, func(w *packed.Writer, i int) {
			defer rethrow(-1)
			run(packedLane(w), i)
		})
	} else {
		c.lane.graph.fork(n, depth, run)
	}
}

// Events let lanes of one rank wait for points that earlier lanes reach. Declare
// the variable before the lanes start; it holds any number of events, from 0.
type Events struct {
	packed packed.Events
	marks  map[int]int
}

// Signal fires event i, once. It stands for all that this lane has waited for so far.
func (c Comm) Signal(e *Events, i int) {
	if _, again := e.marks[i]; again || uint(i) > math.MaxInt32 {
		panic(fmt.Sprintf("event %d is signalled twice, or is not between 0 and 2^31-1", i))
	}
	if l := c.lane; l.writer != nil {
		l.writer.Event(packed.Signal, &e.packed, i)
	} else {
		if e.marks == nil {
			e.marks = map[int]int{}
		}
		e.marks[i] = l.graph.mark()
	}
}

// Await blocks until event i has fired, which a lane with a lower index must
// see to. A negative i returns at once, so the first of a chain needs no case of its own.
func (c Comm) Await(e *Events, i int) {
	mark, signalled := e.marks[i]
	switch l := c.lane; {
	case i < 0:
	case l.writer != nil:
		l.writer.Event(packed.Await, &e.packed, i)
	case !signalled:
		panic(fmt.Sprintf("no earlier lane signals event %d: list the lane that signals it before the one that awaits it", i))
	default:
		l.graph.follow(mark)
	}
}
