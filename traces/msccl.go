package traces

import (
	"fmt"

	"github.com/collsim/collsim/coll"
)

// An MSCCL is an algorithm read from MSCCL's XML. It moves chunks, whose size
// comes with the call.
type MSCCL struct {
	name  string
	line  int // of <algo>
	proto string
	// call has one element in each chunk. A custom file has only its Ranks.
	call       coll.Call
	custom     bool
	bothPlaces bool // it works in place and out of place
	separate   bool // a broadcast whose input and output are two buffers
	chunks     int  // nchunksperloop
	steps      int  // in all
	gpus       []gpu
}

type gpu struct {
	id, line int
	scratch  int // chunks
	blocks   []*threadBlock
}

type threadBlock struct {
	id, line, gpu       int
	send, recv, channel int // a peer of -1 is none
	steps               []mscclStep
}

type mscclStep struct {
	stepType
	name             string
	index, line      int
	src, dst         chunkRef
	count            int
	depBlock, depsOn int // a block of -1 is none
	signals          bool
}

// A chunkRef is an offset in the buffer 'i', 'o' or 's'.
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
func (m *MSCCL) Call() (call coll.Call, named bool) { return m.call, !m.custom }

// Fit returns the call nearest to a given one that the file can compute: its
// count is rounded up to whole chunks. The error says why there is none.
func (m *MSCCL) Fit(call coll.Call) (coll.Call, error) {
	var cannot string
	switch {
	case call.Collective != m.call.Collective || call.Ranks != m.call.Ranks:
		cannot = fmt.Sprintf("is for %v on %d ranks only", m.call.Collective, m.call.Ranks)
	case call.InPlace && !m.call.InPlace:
		cannot = "does not work in place"
	case !call.InPlace && m.call.InPlace && !m.bothPlaces:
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

// at names a step for people.
func (m *MSCCL) at(b *threadBlock, s *mscclStep) string {
	return fmt.Sprintf("%s:%d (gpu %d tb %d step %d, %s)", m.name, s.line, b.gpu, b.id, s.index, s.name)
}

// eachStep calls visit for every step, by GPU, thread block and index, until it fails.
func (m *MSCCL) eachStep(visit func(b *threadBlock, s *mscclStep) error) error {
	for _, g := range m.gpus {
		for _, b := range g.blocks {
			for i := range b.steps {
				if err := visit(b, &b.steps[i]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// length returns the chunks in a buffer of a GPU. Files declare an unused input
// or output as empty, so those two follow from the collective.
func (m *MSCCL) length(gpu int, buffer byte) int {
	switch kind := m.call.Collective; {
	case buffer == 's':
		return m.gpus[gpu].scratch
	case m.custom:
		return maxChunks
	case buffer == 'i' && (kind == coll.Allgather || kind == coll.Gather),
		buffer == 'o' && (kind == coll.ReduceScatter || kind == coll.Scatter):
		return m.call.Count
	}
	return m.chunks
}
