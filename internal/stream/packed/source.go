package packed

import (
	"github.com/collsim/collsim/internal/base/hugepage"
	"github.com/collsim/collsim/internal/stream/coro"
)

// The blocks that hold the operations of finished lanes grow between these sizes.
const leastSlab, mostSlab = 1 << 10, 1 << 19

// A Source runs the bodies of some ranks of a simulation. It is not safe for concurrent
// use, and must be closed.
type Source struct {
	// DropReduce and DropCopy leave out operations that cost nothing.
	DropReduce, DropCopy bool
	// Origins asks for the flags Input and SentBefore, and Touches for operations of the kind Touch.
	Origins, Touches bool
	Channels         *Channels
	// Scratch is the most that any rank has allocated.
	Scratch Tally

	pool      coro.Pool
	writers   []*Writer
	slab      []Op
	known     map[int64]uint32 // a cache of Channels
	slabLimit int
	buffers   int
	short     int // lanes in a row that took one chunk
}

// Close stops the bodies that have not returned.
func (s *Source) Close() { s.pool.Close() }

// Open runs body up to its first chunk. Unless the tape has a live stream, its
// operations are only borrowed: pass what is left of them to Keep before the
// next call of Open, Fork.Lane or Stream.Next.
func (s *Source) Open(body Body, i int) Tape {
	var w *Writer
	if n := len(s.writers); n > 0 {
		w, s.writers = s.writers[n-1], s.writers[:n-1]
	} else {
		w = newWriter(s)
	}
	// After a run of short lanes, the next is tried without a coroutine, and started over if it is long.
	if s.short >= 16 {
		w.reset(body, i)
		if coro.Try(w.job) {
			s.writers = append(s.writers, w)
			return Tape{Ops: w.ops, Stream: w.stream}
		}
	}
	w.reset(body, i)
	w.task = s.pool.Go(w.job)
	ops := w.fill()
	s.short++
	if w.stream.Live() {
		s.short = 0
	}
	return Tape{Ops: ops, Stream: w.stream}
}

// Starting says whether ranks are being started. What is kept then lasts about
// equally long, and may share large blocks; later, one lane could hold on to each.
func (s *Source) Starting(on bool) {
	s.slabLimit = 0
	if on {
		s.slabLimit = mostSlab
	}
}

// Keep returns a copy of borrowed operations that stays valid.
func (s *Source) Keep(ops []Op) []Op {
	if len(ops) == 0 {
		return nil
	}
	if len(ops) > cap(s.slab)-len(s.slab) {
		s.slab = hugepage.Make[Op](max(leastSlab, min(4*cap(s.slab), s.slabLimit), len(ops)))[:0]
	}
	at := len(s.slab)
	s.slab = append(s.slab, ops...)
	return s.slab[at:]
}

func (s *Source) openKept(body Body, i int) Tape {
	t := s.Open(body, i)
	if !t.Stream.Live() {
		t.Ops = s.Keep(t.Ops)
	}
	return t
}

// A Stream is what a lane needs beyond its operations.
type Stream struct {
	// Refs holds the forks and events that the current chunk refers to.
	Refs []any
	// Tracked is set from the first chunk that waits for single requests, or
	// ends with some still open. Until then the consumer may just count them.
	Tracked bool
	// Oldest is the number of the oldest request that the current chunk can wait for.
	Oldest int64

	writer *Writer
}

// Live reports whether the lane has further chunks. It is false for a nil Stream.
func (st *Stream) Live() bool { return st != nil && st.writer != nil }

// Next returns the next chunk of a live stream, and invalidates the one before.
func (st *Stream) Next() []Op {
	w := st.writer
	clear(st.Refs)
	st.Refs, st.Oldest = st.Refs[:0], w.Requests.Oldest()
	ops := w.fill()
	if !st.Live() {
		ops = w.source.Keep(ops)
	}
	return ops
}
