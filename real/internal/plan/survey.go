// Package plan turns a rank's operations into steps on real memory, and runs them.
package plan

import (
	"errors"
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/spans"
)

const (
	// mostOps is where a rank's stream is taken to be endless.
	mostOps = 1 << 22
	// OpBytes is about the memory that one operation takes, recorded and compiled.
	OpBytes = 1000
	// Starts is the number of streams of a program: that of the first start, and that of all later ones.
	Starts = 2
)

// A Buffer is one of a rank's buffers.
type Buffer struct {
	coll.Buffer
	Len    int
	Memory coll.Memory
}

// A Survey is what a rank needs for a program, found without holding its operations.
type Survey struct {
	Rank    int
	DType   coll.DType
	Op      coll.Operator
	Buffers []Buffer
	Links   map[Link]Traffic
	// Arriving must be set to the links of all ranks if the program lets a receive be longer than its message.
	Arriving map[Link]Traffic
	// Ops is the length of the longer stream.
	Ops int
	// Anonymous is the most elements of a span that is in no buffer.
	Anonymous int
	// Buffered and OnDevice are the bytes of the buffered sends, and of the other messages in device memory.
	Buffered, OnDevice int
	// Computes is set if the rank reduces or divides, ComputesOnDevice if it does in device memory.
	Computes, ComputesOnDevice bool

	program        *coll.Program
	rules          spans.Rank
	index          map[coll.Buffer]int
	longerReceives bool
}

// Take surveys a rank. The error is a fault of the program that would make it
// unsafe or pointless to run.
func Take(p *coll.Program, rank int) (*Survey, error) {
	s := &Survey{Rank: rank, DType: p.DType(), Links: map[Link]Traffic{}, program: p, index: map[coll.Buffer]int{}}
	s.rules.Reset(p, rank)
	s.longerReceives = p.LongerReceives()
	for _, part := range p.Parts() {
		if part.Call.Collective.Reduces() {
			s.Op = part.Call.Op
		}
		if member := part.Call.Members().Member(rank); member >= 0 {
			a := part.Layout.Args(member)
			s.need(a.Src.Buf, a.Src.End(), part.Call.MemoryOf(rank))
			s.need(a.Dst.Buf, a.Dst.End(), part.Call.MemoryOf(rank))
		}
	}
	for start := range Starts {
		if err := s.stream(start); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// need makes sure that a buffer has n elements.
func (s *Survey) need(b coll.Buffer, n int, memory coll.Memory) {
	if i, ok := s.index[b]; ok {
		s.Buffers[i].Len = max(s.Buffers[i].Len, n)
	} else if n > 0 {
		s.index[b] = len(s.Buffers)
		s.Buffers = append(s.Buffers, Buffer{b, n, memory})
	}
}

// escape carries an error out of a recording.
type escape struct{ error }

func (s *Survey) stream(start int) error {
	var ops, buffered, onDevice int
	r := coll.Recorder{Repeat: start}
	r.Visit = func(op *coll.Op) {
		if ops == mostOps {
			panic(escape{fmt.Errorf("rank %d has issued %s operations without coming to an end: %w",
				s.Rank, units.Count(mostOps), coll.ErrEndless)})
		}
		device, err := s.inspect(op, r.Scratch)
		if err != nil {
			panic(escape{fmt.Errorf("rank %d, op %d (%v): %w", s.Rank, ops, op, err)})
		}
		ops++
		switch bytes := op.Len() * s.DType.Size(); op.Kind {
		case coll.OpSend, coll.OpRecv:
			s.count(start, op, bytes)
			if op.Buffered {
				buffered = Add(buffered, aligned(bytes))
			} else if device {
				onDevice = Add(onDevice, aligned(bytes))
			}
		case coll.OpReduce, coll.OpDivide:
			s.Computes, s.ComputesOnDevice = true, s.ComputesOnDevice || device
		default:
		}
	}
	if err := r.Record(s.program, s.Rank); err != nil {
		if f, ok := errors.AsType[escape](err); ok {
			return f.error
		}
		return err
	}
	if len(r.Unwaited) > 0 {
		return fmt.Errorf("rank %d returns, or ends a lane, without waiting for op %d", s.Rank, r.Unwaited[0])
	}
	s.Ops = max(s.Ops, ops)
	s.Buffered = max(s.Buffered, buffered)
	s.OnDevice = max(s.OnDevice, onDevice)
	return nil
}

// inspect checks the spans of an operation, and reports whether any is in device memory.
func (s *Survey) inspect(op *coll.Op, scratch []coll.Scratch) (device bool, err error) {
	if f := s.rules.Check(op, scratch); f != nil && f.Kind == fault.OutOfBounds {
		return false, errors.New("it is out of bounds: it " + f.Deed)
	} else if f != nil {
		return false, errors.New("it " + f.Deed)
	}
	all, n := op.Spans()
	for _, span := range all[:n] {
		if at := span.Buf.Index(); span.Buf.Kind() == coll.ScratchBuffer && uint(at) < uint(len(scratch)) {
			s.need(span.Buf, min(scratch[at].Len, coll.MaxBytes), scratch[at].Memory)
		}
		switch {
		case span.Len > coll.MaxBytes/s.DType.Size():
			return false, fmt.Errorf("%v is out of bounds", span)
		case spans.Anonymous(s.program, span):
			s.Anonymous = max(s.Anonymous, span.Len)
		case span.Len > 0:
			device = device || s.Buffers[s.index[span.Buf]].Memory == coll.CUDA
		}
	}
	return device, nil
}

// UsesDevice reports whether any buffer is in device memory.
func (s *Survey) UsesDevice() bool {
	for _, b := range s.Buffers {
		if b.Memory == coll.CUDA {
			return true
		}
	}
	return false
}

// Add adds sizes, and stops at one that no machine has.
func Add(a, b int) int { return min(a+b, 1<<61) }
