package packed

import "github.com/collsim/collsim/internal/coro"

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
	w.job = func(*coro.Task) { w.body(w, w.index) }
	return w
}

func (w *Writer) start(body Body, i int) {
	w.body, w.index, w.stream = body, i, nil
	w.Requests = Requests{waited: w.Requests.waited[:0]}
	w.task = w.source.pool.Go(w.job)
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

// Post adds a Send or a Recv and returns its request number.
func (w *Writer) Post(kind Kind, flags Flags, peer int, tag, bytes int64) int64 {
	w.room()
	if tag != w.tag {
		w.tag, w.channel = tag, w.source.Channel(tag)
	}
	w.ops = append(w.ops, Op{Size: bytes, Peer: int32(peer), code: uint32(kind) | uint32(flags)<<flagShift | w.channel<<tagShift})
	return w.Requests.Add()
}

// Work adds a Reduce or a Copy.
func (w *Writer) Work(kind Kind, flags Flags, bytes int64) {
	if kind == Reduce && w.source.DropReduce || kind == Copy && w.source.DropCopy {
		return
	}
	w.room()
	w.ops = append(w.ops, Op{Size: bytes, code: uint32(kind) | uint32(flags)<<flagShift})
}

// WaitAll waits for every open request.
func (w *Writer) WaitAll() {
	if w.limit < 0 {
		panic(ForkedMessage)
	}
	if len(w.ops) == 0 {
		w.ops = append(w.ops, Op{code: uint32(Nop)})
	}
	w.ops[len(w.ops)-1].code |= waitFlag
	w.Requests.CloseAll()
	w.endSoon()
}

// WaitOne waits for request n.
func (w *Writer) WaitOne(n int64) {
	w.room()
	if w.Requests.Close(n) {
		w.needStream().Tracked = true
		w.ops = append(w.ops, Op{Size: n, code: uint32(WaitOne)})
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
	w.ops = append(w.ops, Op{Size: int64(len(st.Refs)), Peer: int32(i), code: uint32(kind)})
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
