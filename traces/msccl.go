package traces

import (
	"io"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/format/msccl"
)

// An MSCCL is an algorithm read from MSCCL's XML. It moves chunks, whose size
// comes with the call.
type MSCCL struct{ file msccl.File }

// ReadMSCCL reads MSCCL's XML; name is for error messages. It ignores attributes
// and elements that it does not know, since MSCCL's forks add their own.
func ReadMSCCL(r io.Reader, name string) (*MSCCL, error) {
	file, err := msccl.Read(r, name)
	if err != nil {
		return nil, err
	}
	return &MSCCL{*file}, nil
}

// Call returns the file's call with one element in each chunk. For coll="custom"
// named is false, and the call stands for an allreduce's count of the whole vector.
func (m *MSCCL) Call() (call coll.Call, named bool) { return m.file.Call() }

// Fit returns the call nearest to a given one that the file can compute: its
// count is rounded up to whole chunks. The error says why there is none.
func (m *MSCCL) Fit(call coll.Call) (coll.Call, error) { return m.file.Fit(call) }

// Schedule returns the schedule for a call that [MSCCL.Fit] has returned. Sends
// are buffered. If slots is not 0, a link holds that many messages: each chunk
// then travels alone, and an empty message returns its slot.
//
// The error is a [*coll.Flaw] if a step leaves its buffer, messages do not pair
// up, or thread blocks wait for each other. It is one too if MSCCL itself would
// hang or compute something else than the file says. In that case alone the
// schedule is returned as well, for a caller that only wants its time.
func (m *MSCCL) Schedule(call coll.Call, slots int) (*coll.Schedule, error) {
	return m.file.Schedule(call, slots)
}
