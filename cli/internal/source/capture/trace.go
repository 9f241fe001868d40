package capture

import (
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
)

// This file reads a recorder's reply. The constants are those of native/wire.h.

type outcome int

const (
	recorded outcome = iota
	declined         // the code does not take this call
	refused          // the code does what cannot be proved
	costly
	tooLarge
	lengthy // it was still at work, which is an endless loop only in a small call
	endless
	crashed
	outOfBounds
	race
	sizeMismatch
	unmatched
	deadlock
	wrongResult
)

var faultKinds = map[outcome]fault.Kind{
	crashed: "panic", outOfBounds: fault.OutOfBounds, race: fault.Race, sizeMismatch: fault.SizeMismatch,
	unmatched: fault.Unmatched, deadlock: fault.Deadlock, wrongResult: fault.WrongResult,
}

type trait int

const (
	stuck    trait = 1 << iota // some ranks never return
	sampled                    // it has made a choice that depends on timing
	handSum                    // it adds in a loop of its own
	stateful                   // it leaves something for the next call
	nested                     // it calls collectives
	informed                   // ranks learn more from each other than data
)

type stepKind int

const (
	sendStep stepKind = iota
	recvStep
	waitStep
	copyStep
	reduceStep
	divideStep
)

// The buffers of a rank. Its allocations follow.
const (
	noData coll.Buffer = iota - 1
	srcBuffer
	dstBuffer
	_ // the stack
	_ // static variables
	_ // registers
	firstAllocation
)

// A position has the addresses of a line of the user's code, and of the line in the collective's function above it.
type position [2]int

// A step is an operation of a rank. Its spans are in bytes of the recorder's buffers, until they are laid out.
type step struct {
	kind stepKind
	at   position
	// peer is also the message that a wait is for, and a divisor.
	peer    int
	channel int
	spans   []coll.Span
	// after has 2i if step i must have started, and 2i+1 if it must have ended.
	after []int
}

// A rankTrace has a rank's steps in each call of a row, or on each path that timing can take.
type rankTrace struct {
	calls [][]step
	// scratch has the lengths of its scratch buffers, and used how many exist by the end of each call.
	scratch, used []int
	// args are those that the spans in src and dst refer to.
	args coll.Args
}

// A trace is the recording of one call.
type trace struct {
	ranks       []rankTrace
	traits      trait
	work, steps int
	failure     *failure
}

// A failure is what has ended a recording.
type failure struct {
	outcome outcome
	rank    int
	// text completes a sentence that starts with the rank.
	text, site string
}

func (f *failure) Error() string {
	if f.site == "" {
		return "it " + f.text
	}
	return fmt.Sprintf("it %s, at %s", f.text, f.site)
}

func failed(o outcome, format string, args ...any) *trace {
	return &trace{failure: &failure{outcome: o, text: fmt.Sprintf(format, args...)}}
}

// words is the rest of a reply. Past its end it reads as zeros.
type words []int64

func (w *words) next() int {
	if len(*w) == 0 {
		return 0
	}
	n := (*w)[0]
	*w = (*w)[1:]
	return int(n)
}

// length reads the number of things that follow.
func (w *words) length() int { return max(0, min(w.next(), len(*w))) }

func (w *words) position() position { return position{w.next(), w.next()} }

// readTrace reads a reply. lines puts a position into words.
func readTrace(w words, lines func(position) string) *trace {
	f := &failure{outcome: outcome(w.next())}
	t := &trace{traits: trait(w.next()), work: w.next()}
	f.rank = w.next()
	at, other := w.position(), w.position()
	text := make([]byte, w.length())
	for i := range text {
		text[i] = byte(w.next())
	}
	if f.outcome != recorded {
		f.text, f.site = string(text), lines(at)
		if where := lines(other); where != "" {
			f.text += " (" + where + ")"
		}
		t.failure = f
		return t
	}
	t.ranks = make([]rankTrace, w.length())
	for i := range t.ranks {
		for range w.length() {
			steps := w.steps()
			t.ranks[i].calls = append(t.ranks[i].calls, steps)
			t.steps += len(steps)
		}
	}
	return t
}

func (w *words) steps() []step {
	steps := make([]step, w.length())
	for i := range steps {
		s := &steps[i]
		*s = step{kind: stepKind(w.next()), at: w.position(), peer: w.next(), channel: channelOf(w.next(), w.next())}
		s.spans = make([]coll.Span, w.length())
		for k := range s.spans {
			s.spans[k] = coll.Span{Buf: coll.Buffer(w.next()), Off: w.next(), Len: w.next()}
		}
		for range w.length() {
			s.after = append(s.after, w.next())
		}
	}
	return steps
}

// channelOf returns the key for a tag within a communicator. Large ones are hashed, since keys are short.
func channelOf(context, tag int) int {
	const plain, hashBits = 1 << 20, 26
	if context == 0 && tag < plain {
		return tag
	}
	return plain + int((uint64(context)<<32|uint64(tag))*0x9e3779b97f4a7c15>>(64-hashBits))
}
