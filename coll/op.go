package coll

import "fmt"

// OpKind is what an [Op] does.
type OpKind uint8

// The kinds of operation.
const (
	OpNop    OpKind = iota // joins dependencies
	OpSend                 // sends A to Peer
	OpRecv                 // receives Dst from Peer
	OpReduce               // Dst = A ⊕ B
	OpCopy                 // Dst = A
	OpDivide               // Dst = Dst / N
	OpCalc                 // keeps the CPU busy for N picoseconds
)

var opNames = []string{"nop", "send", "recv", "reduce", "copy", "divide", "calc"}

func (k OpKind) String() string { return opNames[k] }

// ParseOpKind returns the kind with the given name.
func ParseOpKind(name string) (OpKind, error) { return parseName[OpKind]("op", name, opNames) }

// An Op is one operation of a rank.
//
// It starts once all in After have completed and all in AfterStart have
// started; both hold indices of earlier operations of its rank. Nothing else
// orders operations, except that the sends, and likewise the receives, of one
// peer and tag start and match in the order listed.
type Op struct {
	Kind OpKind
	// Buffered marks a send that copies its data and completes without its receive.
	Buffered bool
	// Gaps marks a copy that takes along what lies between its elements, see [Comm.CopyWithGaps].
	Gaps bool
	// InMessage marks the operations that stand for one message of several spans:
	// copies into a scratch buffer of its own and then a send, or a receive and
	// then copies out of that buffer. Such a copy takes no simulated time.
	InMessage bool
	// CPU and NIC say which of its rank's it uses, as a GOAL file may. The loggp
	// model and machines have any number of CPUs, and only loggopsim several NICs.
	CPU, NIC uint8
	// Class says how it is carried out, see [Comm.Class].
	Class Class
	// Peer is a rank of the whole team.
	Peer      int
	Tag       int64
	Dst, A, B Span
	N         int64

	After, AfterStart []int
}

// IsMessage reports whether the operation is a send or a receive.
func (o *Op) IsMessage() bool { return o.Kind == OpSend || o.Kind == OpRecv }

// Len returns the number of elements that the operation moves or computes.
func (o *Op) Len() int {
	if o.Kind == OpSend {
		return o.A.Len
	}
	return o.Dst.Len
}

// Spans returns the spans that the operation uses, the one it writes first,
// and how many they are.
func (o *Op) Spans() (spans [3]Span, n int) {
	switch o.Kind {
	case OpSend:
		return [3]Span{o.A}, 1
	case OpRecv, OpDivide:
		return [3]Span{o.Dst}, 1
	case OpCopy:
		return [3]Span{o.Dst, o.A}, 2
	case OpReduce:
		return [3]Span{o.Dst, o.A, o.B}, 3
	default:
		return spans, 0
	}
}

// String describes the operation without its dependencies.
func (o *Op) String() string {
	switch o.Kind {
	case OpSend:
		return o.message(o.A, "to")
	case OpRecv:
		return o.message(o.Dst, "from")
	case OpReduce:
		return fmt.Sprintf("reduce %v = %v + %v", o.Dst, o.A, o.B)
	case OpCopy:
		if o.Gaps {
			return fmt.Sprintf("copy %v = %v with gaps", o.Dst, o.A)
		}
		if o.InMessage {
			return fmt.Sprintf("copy %v = %v for a message of several spans", o.Dst, o.A)
		}
		return fmt.Sprintf("copy %v = %v", o.Dst, o.A)
	case OpDivide:
		return fmt.Sprintf("divide %v by %d", o.Dst, o.N)
	case OpCalc:
		return fmt.Sprintf("calc %g ns", float64(o.N)/1e3)
	default:
		return "nop"
	}
}

func (o *Op) message(s Span, direction string) string {
	what := s.String()
	switch {
	case s == Span{}:
		what = "nothing"
	case s.Buf.Kind() == NoBuffer:
		what = fmt.Sprintf("%d bytes", s.Len)
	}
	text := fmt.Sprintf("%v %s %s rank %d", o.Kind, what, direction, o.Peer)
	if o.InMessage {
		text += " in several spans"
	}
	if o.Tag != 0 {
		text += fmt.Sprintf(" tag %d", o.Tag)
	}
	if o.Buffered {
		text += " buffered"
	}
	return text
}

// Scratch describes one scratch buffer of a rank.
type Scratch struct {
	Len    int
	Memory Memory
}
