// Package packed is the op stream as the simulator reads it: 16 bytes an
// operation, lengths without addresses, one stream a lane, produced a chunk at
// a time. It says the same as the coll.Op stream, which a test in sim holds it to.
package packed

// Kind is what an Op does.
type Kind uint8

// The kinds, with the meaning of Op.Size in each.
const (
	Send    Kind = iota // bytes
	Recv                // bytes
	Reduce              // bytes
	Copy                // bytes
	WaitOne             // the lane's number for the request, counted from 0
	Nop                 // unused; carries a wait for all
	Split               // index of a *Fork in Stream.Refs
	Signal              // index of an *Events in Stream.Refs; Peer is the event
	Await               // as for Signal
)

const (
	kindMask   = 1<<4 - 1
	waitFlag   = 1 << 4
	flagShift  = 5
	tagShift   = 8
	maxChannel = 1<<(32-tagShift) - 1
)

// Flags say where an operation's data lies.
type Flags uint8

// The flags. Device has the value of coll.CUDA.
const (
	Device     Flags = 1 << iota // a buffer is in device memory; for a copy, the one written
	FromDevice                   // a copy reads device memory
	Packs                        // a copy gathers or scatters elements that have gaps
)

// CopyFlags returns the flags of a copy, from those of its two buffers.
func CopyFlags(dst, src Flags, packs bool) Flags {
	if packs {
		dst |= Packs
	}
	return dst | src<<1
}

// A Tally is the bytes of scratch in host and in device memory.
type Tally [2]int64

// Add counts a buffer. It saturates.
func (t *Tally) Add(memory int, bytes int64) { t[memory] = min(t[memory]+bytes, 1<<62-1) }

// Raise sets each count to that of other where that is higher.
func (t *Tally) Raise(other *Tally) { t[0], t[1] = max(t[0], other[0]), max(t[1], other[1]) }

// An Op is one step of a lane.
type Op struct {
	Size int64
	Peer int32
	code uint32
}

// Kind returns what the operation does.
func (o Op) Kind() Kind { return Kind(o.code & kindMask) }

// ThenWait reports whether the lane next waits for all of its requests.
func (o Op) ThenWait() bool { return o.code&waitFlag != 0 }

// Flags returns where the operation's data lies.
func (o Op) Flags() Flags { return Flags(o.code) >> flagShift }

// Channel returns the message's tag, as numbered by Source.Channel.
func (o Op) Channel() uint32 { return o.code >> tagShift }

// A Tape is the start of a lane: its first chunk and, unless that is all there
// is to know, the Stream that goes with it.
type Tape struct {
	Ops    []Op
	Stream *Stream
}

// A Body issues the operations of lane or rank i.
type Body func(w *Writer, i int)

// A Fork runs N lanes, lane i starting when lane i-Depth has ended. The lane
// that forks goes on when all have ended.
type Fork struct {
	N, Depth int
	body     Body
	recorded []Tape
}

// Lane returns the start of lane i. It may be called once for each lane.
func (f *Fork) Lane(s *Source, i int) Tape {
	if i < len(f.recorded) {
		t := f.recorded[i]
		f.recorded[i] = Tape{}
		return t
	}
	return s.openKept(f.body, i)
}
