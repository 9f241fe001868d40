package fabric

import (
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// Protocols is how many values a [coll.Protocol] has.
const Protocols = coll.SwitchCopy + 1

// Kernel returns the machine's costs of a fused kernel, or nil if it has none or the program no device memory.
func (f *Fabric) Kernel(p *coll.Program) *model.Kernel {
	onDevice := func(part coll.Part) bool { return part.Call.Memory != coll.Host }
	if f.Machine.GPU == nil || len(p.Parts()) > 0 && !slices.ContainsFunc(p.Parts(), onDevice) {
		return nil
	}
	return f.Machine.GPU.Kernel
}

// BySwitch reports whether a protocol stands for the work of a switch.
func BySwitch(p coll.Protocol) bool { return p == coll.SwitchSum || p == coll.SwitchCopy }

// KernelPath returns a new path for the messages of a kernel. It has the rates of the path from device
// memory, the protocol's latency, and no cost for a CPU. It has no pieces if the machine has no such way.
func (f *Fabric) KernelPath(distance int, protocol coll.Protocol) Path {
	kernel, path := f.Machine.GPU.Kernel, f.Paths[distance][Device]
	path.MatchDelay = 0
	latency := kernel.Of(protocol).Over(distance == f.outermost).Latency
	path.Pieces = slices.Clone(path.Pieces)
	for i, p := range path.Pieces {
		path.Pieces[i] = model.Piece{From: p.From, Latency: latency, Gap: p.Gap, ByteGap: p.ByteGap}
		if BySwitch(protocol) {
			path.Pieces[i].Latency = kernel.Switch.Latency
			path.Pieces[i].ByteGap = max(p.ByteGap, kernel.Switch.ByteGap)
		}
	}
	path.Shared = path.Shared && !BySwitch(protocol) // its messages are no flows of their own
	if BySwitch(protocol) && (distance == f.outermost || kernel.Switch == model.Transfer{}) {
		path.Pieces = nil
	}
	return path
}

// Distance returns the level that a path is for.
func (p *Path) Distance() int { return p.distance }

// LeavesNode reports whether a path is between two nodes.
func (f *Fabric) LeavesNode(p *Path) bool { return p.distance == f.outermost }

// EndsAtOwnNIC reports whether a message between nodes enters by a NIC that serves its receiver alone.
func (f *Fabric) EndsAtOwnNIC(m Message) bool {
	return f.LeavesNode(m.Path) && f.fullest <= f.rails && f.railOf(m) == int(f.seats[m.To].rail)
}

// GPUSlowness returns how many times slower a what-if makes one rank's link out to the other GPUs,
// and another's link in.
func (f *Fabric) GPUSlowness(from, to int32) (out, in float64) {
	if f.gpuRate == 0 {
		return 1, 1
	}
	link := func(rank int32) int { return f.firstGPULink + 2*(f.Nodes[rank]*f.fullest+int(f.seats[rank].index)) }
	return f.gpuRate / f.Capacities[link(from)], f.gpuRate / f.Capacities[link(to)+1]
}

// WireBytes returns the length of a message with the flags of its protocol.
func WireBytes(protocol coll.Protocol, bytes int64) int64 {
	switch protocol {
	case coll.LL:
		return (bytes + 7) / 8 * 16
	case coll.LL128:
		return (bytes + 1919) / 1920 * 2048
	default:
		return bytes
	}
}
