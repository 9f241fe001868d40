package packed

import (
	"slices"

	"github.com/collsim/collsim/internal/stream/coro"
)

const (
	// chunkOps is the length from which a chunk ends at its next wait.
	chunkOps = 256
	// burstOps ends a chunk even without a wait.
	burstOps = 1 << 14
)

// ForkedMessage is the panic of a lane that is used while its children run.
const ForkedMessage = "a lane used the Comm of its parent; use the Comm that the lane's function receives"

// A Writer receives the operations of one lane, inside that lane's coroutine.
// Writers are reused from lane to lane.
type Writer struct {
	// Owner is the producer's to use. It outlives the lane.
	Owner any
	// Requests are the lane's sends and receives.
	Requests Requests

	source  *Source
	ops     []Op
	last    int // where the latest operation begins
	limit   int // the length at which the next operation ends the chunk; -1 while forked
	tag     int64
	channel uint32
	stream  *Stream
	task    *coro.Task
	body    Body
	index   int
	job     func(*coro.Task)
}

func newWriter(s *Source) *Writer {
	w := &Writer{source: s, ops: make([]Op, 0, chunkOps+8)}
	w.job = func(t *coro.Task) {
		w.task = t
		w.body(w, w.index)
	}
	return w
}

func (w *Writer) reset(body Body, i int) {
	w.body = body
	w.index = i
	w.stream = nil
	w.ops = w.ops[:0]
	w.limit = burstOps
	w.Requests = Requests{waited: w.Requests.waited[:0]}
}

// fill runs the lane for one chunk.
func (w *Writer) fill() []Op {
	w.ops, w.limit = w.ops[:0], burstOps
	if w.task.Resume() {
		if w.stream != nil {
			w.stream.writer = nil
		}
		w.body = nil
		w.source.writers = append(w.source.writers, w)
	} else {
		w.needStream().writer = w
		w.stream.Tracked = w.stream.Tracked || w.Requests.Open() > 0
	}
	return w.ops
}

func (w *Writer) needStream() *Stream {
	if w.stream == nil {
		w.stream = &Stream{}
	}
	return w.stream
}

// room ends the chunk if it is full.
func (w *Writer) room() {
	if len(w.ops) >= w.limit {
		w.flush()
	}
}

func (w *Writer) flush() {
	if w.limit < 0 {
		panic(ForkedMessage)
	}
	w.task.Yield()
}

func (w *Writer) add(op Op, size int64) {
	w.last = len(w.ops)
	if (uint64(op)|uint64(size))>>sizeShift == 0 {
		w.ops = append(w.ops, op|Op(size)<<sizeShift)
	} else {
		w.ops = append(w.ops, op|longFlag, Op(size))
	}
}

// Post adds a Send or a Recv and returns its request number.
func (w *Writer) Post(kind Kind, flags Flags, peer int, tag, bytes int64) int64 {
	w.room()
	if tag != w.tag {
		w.tag, w.channel = tag, w.source.Channel(tag)
	}
	w.add(Op(kind)|Op(peer)<<peerShift|Op(flags)<<flagShift|Op(w.channel)<<tagShift, bytes)
	return w.Requests.Add()
}

// Classify gives a class to the operation that Post or Work has just added.
func (w *Writer) Classify(class uint64) {
	op, size, _ := Next(w.ops[w.last:])
	w.ops = append(w.ops[:w.last], op|longFlag|1<<classShift, Op(size), Op(class))
}

// Drops reports whether a kind of work costs nothing, so that the caller should leave it out.
func (w *Writer) Drops(kind Kind) bool {
	return kind == Reduce && w.source.DropReduce || kind == Copy && w.source.DropCopy
}

// WantsOrigins reports whether sends should have the flags Input and SentBefore.
func (w *Writer) WantsOrigins() bool { return w.source.Origins }

// WantsTouches reports whether writing to new [Pages] should be an operation.
func (w *Writer) WantsTouches() bool { return w.source.Touches }

// Work adds an operation that has no peer and refers to nothing.
func (w *Writer) Work(kind Kind, flags Flags, bytes int64) {
	w.room()
	w.add(Op(kind)|Op(flags)<<flagShift, bytes)
}

// WaitAll waits for every open request.
func (w *Writer) WaitAll() {
	if w.limit < 0 {
		panic(ForkedMessage)
	}
	if len(w.ops) == 0 {
		w.add(Op(Nop), 0)
	}
	w.ops[w.last] |= waitFlag
	w.Requests.CloseAll()
	w.endSoon()
}

// WaitSome waits for the requests with the given numbers, which it overwrites.
func (w *Writer) WaitSome(requests []int64) {
	w.room()
	requests = slices.DeleteFunc(requests, func(n int64) bool { return !w.Requests.Close(n) })
	if len(requests) > 0 && w.Requests.Open() == 0 {
		w.WaitAll()
		return
	}
	for _, n := range requests {
		w.needStream().Tracked = true
		w.add(Op(WaitOne), n)
		w.endSoon()
	}
}

// endSoon ends a long enough chunk before the next operation, not at once, so
// that a lane with nothing more to say gives its coroutine back.
func (w *Writer) endSoon() {
	if len(w.ops) >= chunkOps {
		w.limit = 0
	}
}

// Event adds a Signal or an Await of event i.
func (w *Writer) Event(kind Kind, e *Events, i int) { w.refer(kind, e, i) }

func (w *Writer) refer(kind Kind, ref any, i int) {
	w.room()
	st := w.needStream()
	w.add(Op(kind), int64(len(st.Refs))<<32|int64(i))
	st.Refs = append(st.Refs, ref)
}

// Fork runs n lanes, at most depth at a time, and returns once the Go code of
// all has run. Short lanes are recorded on the spot, so that a rank with little
// to do holds no stack; otherwise this lane sleeps until the consumer joins them.
func (w *Writer) Fork(n, depth int, body Body) {
	f := &Fork{N: n, Depth: depth, body: body}
	w.refer(Split, f, 0)
	w.limit = -1
	finished, ops := 0, 0
	for finished < n && ops < chunkOps {
		t := w.source.openKept(body, finished)
		f.recorded = append(f.recorded, t)
		if t.Stream.Live() {
			break
		}
		finished++
		ops += len(t.Ops) + 1
	}
	if finished < n {
		w.task.Yield()
		return
	}
	w.limit = burstOps
	if len(w.ops)+ops >= chunkOps {
		w.limit = 0
	}
}

// NewBuffer adds scratch to a rank's tally, and returns a number that differs
// from those of the buffers in use.
func (w *Writer) NewBuffer(rank *Tally, memory int, bytes int64) int {
	rank.Add(memory, bytes)
	w.source.Scratch.Raise(rank)
	w.source.buffers = (w.source.buffers + 1) % (1 << 27)
	return w.source.buffers
}
