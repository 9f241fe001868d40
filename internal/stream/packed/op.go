// Package packed is the op stream as the simulator reads it: 8 bytes for most
// operations, lengths without addresses, one stream a lane, produced a chunk at
// a time. It says the same as the coll.Op stream, which a test in sim holds it to.
package packed

// Kind is what an Op does.
type Kind uint8

// The kinds, with the meaning of the size in each.
const (
	Send    Kind = iota // bytes
	Recv                // bytes
	Reduce              // bytes
	Copy                // bytes
	WaitOne             // the lane's number for the request, counted from 0
	Nop                 // unused; carries a wait for all
	Split               // above 32 bits, the index of a *Fork in Stream.Refs
	Signal              // the event, and above 32 bits the index of an *Events in Stream.Refs
	Await               // as for Signal
	Calc                // picoseconds
	Mark                // the place of a task in its plan
	Return              // the number of the kernel whose call has returned
	Touch               // bytes of new pages, which the next operation writes
)

// The fields of an Op, from its lowest bit.
const (
	kindMask   = 1<<4 - 1
	waitFlag   = 1 << 4
	longFlag   = 1 << 5
	peerShift  = 6 // 26 bits
	sizeShift  = 32
	flagShift  = 32 // in place of the size, in a long one
	tagShift   = 35
	maxChannel = 1<<24 - 1
	classShift = 63 // set in a long one that has a class
)

// Flags say where an operation's data lies.
type Flags uint8

// The flags. Device has the value of coll.CUDA.
const (
	Device     Flags = 1 << iota // a buffer is in device memory; for a copy, the one written
	FromDevice                   // a copy reads device memory
	Packs                        // a copy gathers or scatters elements that have gaps
)

// A send has these in place of the flags of a copy, if its [Source] asks for them.
const (
	Input      = FromDevice // it reads the call's input
	SentBefore = Packs      // it has the span of its lane's last send
)

// OnHeap is the flag of a Touch whose buffer is too short for a mapping of its own.
const OnHeap = Packs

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

// An Op is one step of a lane. A long one has flags and a channel in place of
// its size, which follows it. If it has a class, that comes third.
type Op uint64

// Next returns the first operation with its size, and the rest.
func Next(ops []Op) (op Op, size int64, rest []Op) {
	if op = ops[0]; op&longFlag != 0 {
		return op, int64(ops[1]), ops[2+op>>classShift:]
	}
	return op & (1<<sizeShift - 1), int64(op >> sizeShift), ops[1:]
}

// ClassOf returns the class of the first operation, or 0. coll.PackedClass decodes it.
func ClassOf(ops []Op) uint64 {
	if ops[0]&longFlag == 0 || !ops[0].HasClass() {
		return 0
	}
	return uint64(ops[2])
}

// HasClass reports whether an operation that Next returned has a class other than 0.
func (o Op) HasClass() bool { return o>>classShift != 0 }

// Kind returns what the operation does.
func (o Op) Kind() Kind { return Kind(o & kindMask) }

// ThenWait reports whether the lane next waits for all of its requests.
func (o Op) ThenWait() bool { return o&waitFlag != 0 }

// Peer returns the rank at the other end of a message.
func (o Op) Peer() int32 { return int32(uint32(o) >> peerShift) }

// Flags returns where the data lies, for an operation that Next returned.
func (o Op) Flags() Flags { return Flags(o>>flagShift) & (1<<(tagShift-flagShift) - 1) }

// Channel likewise returns the message's tag, as numbered by Source.Channel.
func (o Op) Channel() uint32 { return uint32(o>>tagShift) & maxChannel }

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
