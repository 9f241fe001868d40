package plan_test

import (
	"bytes"
	"errors"
	"runtime"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/real/internal/cuda"
	"github.com/collsim/collsim/real/internal/plan"
	"github.com/collsim/collsim/real/internal/rig"
	"github.com/collsim/collsim/real/internal/transport"
)

// ownStream takes device pointers as UCX does: it copies in a stream of its own, and knows nothing of the rank's.
type ownStream struct {
	transport.Endpoint
	gpu  *cuda.Device
	held transport.Region
}

func (*ownStream) Prepare(*transport.Message) error { return nil }

func (e *ownStream) Start(m *transport.Message) (bool, error) {
	if m.Send {
		return true, e.gpu.Copy(e.held, m.Data)
	}
	return true, e.gpu.Copy(m.Data, e.held)
}

func TestATransportGetsDeviceMemoryAfterTheStream(t *testing.T) {
	t.Setenv(cuda.LibraryVariable, rig.StandIn(t))
	runtime.LockOSThread()
	gpu, other := testkit.Must(cuda.Open(0))(t), testkit.Must(cuda.Open(0))(t)
	add := func(to, from int, after ...int) coll.Op {
		return coll.Op{Kind: coll.OpReduce, Dst: dst(to, 1), A: dst(to, 1), B: dst(from, 1), After: after}
	}
	schedule := alone(t, false, add(0, 1), send(dst(0, 1), 0, 0), add(2, 1, 1), recv(dst(1, 1), 0, 2)).Stored()
	schedule.Calls[0].Memory = coll.CUDA
	p := testkit.Must(schedule.Program())(t)
	memory := testkit.Must(plan.Take(p, 0))(t).Place(false)
	for space, n := range memory.Need {
		memory.Arenas[space] = testkit.Must(gpu.Alloc(coll.Memory(space), n))(t)
	}
	driver := &plan.Driver{Device: gpu, Endpoint: &ownStream{gpu: other, held: transport.OnHost(make([]byte, 1))}}
	compiled := testkit.Must(driver.Compile(testkit.Must(p.RankAfter(0, 0))(t), memory, 0))(t)
	data, onGPU := transport.OnHost([]byte{1, 2, 3}), memory.Region(dst(0, 3))
	err := errors.Join(gpu.Copy(onGPU, data), compiled.Run(nil), gpu.Copy(data, onGPU))
	if want := []byte{3, 3, 5}; err != nil || !bytes.Equal(data.Host, want) {
		t.Errorf("the result is %v and should be %v: %v", data.Host, want, err)
	}
}
