// Package msccl reads the XML of MSCCL, checks it against the rules of MSCCL's
// loader and kernel, and turns it into a schedule.
package msccl

import (
	"fmt"
	"iter"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
)

// A File is an algorithm read from MSCCL's XML. It moves chunks, whose size comes with the call.
type File struct {
	name  string
	line  int // of <algo>
	proto string
	// call has one element in each chunk. A custom file has only its Ranks.
	call   coll.Call
	custom bool
	// inPlace is the file's mode. A broadcast has one too, though its call does not.
	inPlace bool
	// alsoApart says that a file which works in place declares the other mode as well.
	alsoApart bool
	chunks    int // nchunksperloop
	channels  int // nchannels
	steps     int // in all
	gpus      []gpu

	// refusal is the first thing in the text that MSCCL's loader would refuse,
	// and misreading the first that it would take for something else.
	refusal, misreading *coll.Flaw
	notes               []string
}

type gpu struct {
	id, line int
	// declared has the chunks that the file gives each buffer.
	declared map[byte]int
	blocks   []*threadBlock
}

type threadBlock struct {
	id, line, gpu       int
	send, recv, channel int // a peer of -1 is none
	steps               []step
}

type step struct {
	stepType
	name             string
	index, line      int
	src, dst         chunkRef
	count            int
	depBlock, depsOn int // a block of -1 is none
	signals          bool
}

func (s *step) isNop() bool { return s.stepType == stepType{} }

// A chunkRef is an offset in the buffer 'i', 'o' or 's'. It is zero if the step does not use it.
type chunkRef struct {
	buffer byte
	off    int
}

// stepType says what a step does, in the order of the fields.
type stepType struct{ receives, readsSrc, readsDst, writesDst, sends bool }

var stepTypes = map[string]stepType{
	"s":    {readsSrc: true, sends: true},
	"r":    {receives: true, writesDst: true},
	"rcs":  {receives: true, writesDst: true, sends: true},
	"rrc":  {receives: true, readsSrc: true, writesDst: true},
	"rrs":  {receives: true, readsSrc: true, sends: true},
	"rrcs": {receives: true, readsSrc: true, writesDst: true, sends: true},
	"cpy":  {readsSrc: true, writesDst: true},
	"re":   {readsSrc: true, readsDst: true, writesDst: true},
	"nop":  {},
}

// protocolSlots is how many messages a link holds.
var protocolSlots = map[string]int{"Simple": 2, "LL": 8, "LL128": 8}

// Call returns the file's call with one element in each chunk. For coll="custom"
// named is false, and the call stands for an allreduce's count of the whole vector.
func (m *File) Call() (call coll.Call, named bool) { return m.call, !m.custom }

// OutOfPlace returns a file that declares both modes as it works out of place, and nil for any other.
func (m *File) OutOfPlace() *File {
	if !m.inPlace || !m.alsoApart {
		return nil
	}
	apart := *m
	apart.inPlace = false
	apart.call.InPlace = false
	return &apart
}

// IsSecondMode reports whether a schedule is the one out of place of a file that declares both modes.
func IsSecondMode(s *coll.Schedule) bool {
	from, ok := s.Source.(*source)
	return ok && from.secondMode
}

// Fit returns the call nearest to a given one that the file can compute: its
// count is rounded up to whole chunks. The error says why there is none.
func (m *File) Fit(call coll.Call) (coll.Call, error) {
	var cannot string
	switch {
	case call.Collective != m.call.Collective || call.Ranks != m.call.Ranks:
		cannot = fmt.Sprintf("is for %v on %d ranks only", m.call.Collective, m.call.Ranks)
	case call.InPlace && !m.call.InPlace:
		cannot = "does not work in place"
	case !call.InPlace && m.call.InPlace && !m.alsoApart:
		cannot = "works only in place"
	case call.Op == coll.Avg:
		cannot = "has no step that divides, as avg needs"
	case call.Set != coll.ActiveSet{} || call.Vector != coll.Vector{} || call.Counts != nil:
		cannot = "takes no active set, vector or list of counts"
	default:
		call.Count = max(1, (call.Count+m.call.Count-1)/m.call.Count) * m.call.Count
		return call, call.Validate()
	}
	return call, fmt.Errorf("%s %s", m.name, cannot)
}

// A place is a step with its thread block.
type place struct {
	block *threadBlock
	*step
}

// at names a step for people.
func (m *File) at(p place) string {
	return fmt.Sprintf("%s:%d (gpu %d tb %d step %d, %s)", m.name, p.line, p.block.gpu, p.block.id, p.index, p.name)
}

// flawAt returns a flaw of a step, whose message must name it.
func (m *File) flawAt(p place, kind fault.Kind, format string, args ...any) *coll.Flaw {
	return &coll.Flaw{
		Kind: string(kind), Message: fmt.Sprintf(format, args...),
		File: m.name, Line: p.line, Rank: new(p.block.gpu), Step: new(p.index),
	}
}

// stepFlaw is like flawAt, and names the step on a last line.
func (m *File) stepFlaw(p place, kind fault.Kind, format string, args ...any) *coll.Flaw {
	return m.flawAt(p, kind, "%s\nat %s", fmt.Sprintf(format, args...), m.at(p))
}

// places yields the GPU's steps, by thread block and index.
func (g *gpu) places(yield func(place) bool) {
	for _, b := range g.blocks {
		for i := range b.steps {
			if !yield(place{b, &b.steps[i]}) {
				return
			}
		}
	}
}

// places yields every step, GPU by GPU.
func (m *File) places() iter.Seq[place] {
	return func(yield func(place) bool) {
		for _, g := range m.gpus {
			for p := range g.places {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// length returns the chunks in a buffer of a GPU. Files declare an unused input
// or output as empty, so those two follow from the collective.
func (m *File) length(gpu int, buffer byte) int {
	switch kind := m.call.Collective; {
	case buffer == 's':
		return m.gpus[gpu].declared['s']
	case m.custom:
		return maxChunks
	case buffer == 'i' && (kind == coll.Allgather || kind == coll.Gather),
		buffer == 'o' && (kind == coll.ReduceScatter || kind == coll.Scatter):
		return m.call.Count
	}
	return m.chunks
}
