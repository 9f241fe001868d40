package plan

import (
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/spans"
	"github.com/collsim/collsim/real/internal/transport"
)

// Guard is the number of bytes on each side of a buffer that nothing may touch.
const Guard = 64

// aligned rounds up to a cache line.
func aligned(n int) int { return (n + 63) &^ 63 }

// Arenas holds a rank's memory in each space.
type Arenas [coll.CUDA + 1]transport.Region

// Sizes is a number of bytes in each memory space.
type Sizes [len(Arenas{})]int

// Memory is where the buffers of a survey lie.
type Memory struct {
	*Survey
	// Need is how much of the arenas they take.
	Need Sizes
	// Arenas must be set before regions are asked for.
	Arenas Arenas

	offsets               []int
	source, sink, staging int
	stages                bool
}

// Place lays out the buffers. If stages is set, messages in device memory pass through host memory.
func (s *Survey) Place(stages bool) *Memory {
	m := &Memory{Survey: s, stages: stages}
	take := func(space coll.Memory, bytes int) int {
		at := m.Need[space] + Guard
		m.Need[space] = Add(at, aligned(bytes)+Guard)
		return at
	}
	for _, b := range s.Buffers {
		m.offsets = append(m.offsets, take(b.Memory, b.Len*s.DType.Size()))
	}
	m.source, m.sink = take(coll.Host, s.Anonymous*s.DType.Size()), take(coll.Host, s.Anonymous*s.DType.Size())
	m.staging = take(coll.Host, s.Buffered)
	if stages {
		take(coll.Host, s.OnDevice)
	}
	return m
}

// Wide returns the survey of the same operations on int64 in host memory, with another operator.
func (s *Survey) Wide(op coll.Operator) *Survey {
	wide := *s
	wide.DType, wide.Op = coll.Int64, op
	wide.Buffers = slices.Clone(s.Buffers)
	for i := range wide.Buffers {
		wide.Buffers[i].Memory = coll.Host
	}
	wide.Buffered = min(s.Buffered, 1<<58) * max(wide.DType.Size()/s.DType.Size(), 1)
	return &wide
}

// Region returns the memory of a span that is within its buffer.
func (m *Memory) Region(span coll.Span) transport.Region { return m.region(span, false) }

func (m *Memory) region(span coll.Span, written bool) transport.Region {
	size := m.DType.Size()
	switch {
	case span.Len == 0:
		return transport.Region{}
	case spans.Anonymous(m.program, span) && written:
		return m.Arenas[coll.Host].Slice(m.sink, span.Len*size)
	case spans.Anonymous(m.program, span):
		return m.Arenas[coll.Host].Slice(m.source, span.Len*size)
	}
	i := m.index[span.Buf]
	return m.Arenas[m.Buffers[i].Memory].Slice(m.offsets[i]+span.Off*size, span.Len*size)
}

// Guards returns the bytes before and after the i-th buffer.
func (m *Memory) Guards(i int) (before, after transport.Region) {
	arena, at := m.Arenas[m.Buffers[i].Memory], m.offsets[i]
	return arena.Slice(at-Guard, Guard), arena.Slice(at+m.Buffers[i].Len*m.DType.Size(), Guard)
}

// Source returns what the spans that are in no buffer read.
func (m *Memory) Source() transport.Region {
	return m.Arenas[coll.Host].Slice(m.source, m.Anonymous*m.DType.Size())
}
