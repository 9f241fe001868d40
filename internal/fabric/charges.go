package fabric

import (
	"cmp"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// A Term is one of the costs that a simulation adds up.
type Term uint8

// The terms. Those from Sending to Stream are the [Times] of a message.
const (
	NoTerm Term = iota
	Sending
	Handover
	Taking
	Wire
	Stream
	Rest // what is left of Wire after Stream
	Gap
	Latency
	Reach
	Opposed
	Links // Wire, for a message that shared links hold back
	OpposedLinks

	SendingControl
	TakingControl
	ControlLatency
	Setup

	Pulling
	PullingFresh
	Readers
	Group
	Uplink

	Reducing
	Copying
	Faulting
	FaultingHeap

	Launch
	BlockWork
	BlockPass
	Signal
	SignalLatency
)

// A Charge is a term for one size, at one distance.
type Charge struct {
	Term     Term
	Distance uint8
	Memory   Memory
	Protocol coll.Protocol
	Bytes    int64
}

// An Account tells which costs a result of a simulation is made of. Each time is a sum along
// the chain of events that leads to it. So if a cost grows by a small fraction, the result
// grows by that fraction of what was spent on it, and one run gives all derivatives.
type Account struct {
	// Weigh is given the time at which each rank returns. It says how much each of a rank's marks
	// counts in the result, and last how much its return does.
	Weigh func(finish []model.Time) [][]float64
	// Spent has picoseconds, and Job is what prices depend on besides the machine.
	Spent map[Charge]float64
	Job   Job
}

// A Job has the most ranks on one node.
type Job struct{ Fullest int }

// Job returns the size of the fabric's job.
func (f *Fabric) Job() Job { return Job{f.fullest} }

// Prices are a machine's costs for a job of some size.
type Prices struct{ f Fabric }

// NewPrices is far cheaper than [New], since it lays out neither ranks nor links.
func NewPrices(m *model.Machine, job Job) *Prices {
	p := &Prices{Fabric{Machine: m, fullest: job.Fullest, Levels: m.AllLevels()}}
	p.f.outermost = len(p.f.Levels) - 1
	p.f.addPaths()
	return p
}

// Of returns a number that a charge is proportional to. The machine must have the tier that was charged.
func (p *Prices) Of(c Charge) float64 {
	m, host := p.f.Machine, &p.f.Paths[c.Distance][Host]
	switch c.Term {
	case SendingControl:
		return float64(host.Pieces[0].Overhead)
	case TakingControl:
		return float64(host.TakeControl())
	case ControlLatency:
		return float64(host.Pieces[0].Latency)
	case Setup:
		return float64(host.Setup)
	case Pulling, PullingFresh:
		return float64(host.PullRate(c.Bytes, c.Term == PullingFresh))
	case Readers:
		return float64(host.Pull.Readers)
	case Group:
		return float64(host.Pull.Group)
	case Uplink:
		return float64(host.Pull.Uplink)
	case Faulting:
		return float64(m.PageFaults.Mapped)
	case FaultingHeap:
		return float64(m.PageFaults.Heap)
	case Reducing, Copying:
		return p.ofWork(c)
	case Launch, BlockWork, BlockPass, Signal, SignalLatency:
		return p.ofKernel(m.GPU.Kernel, c)
	default:
		return p.ofMessage(&p.f.Paths[c.Distance][c.Memory], c)
	}
}

func (p *Prices) ofWork(c Charge) float64 {
	m := p.f.Machine
	switch {
	case c.Memory == Host && c.Term == Reducing:
		return float64(m.Reduce) * m.WorkBySize.At(c.Bytes)
	case c.Memory == Host:
		return float64(m.Copy) * m.WorkBySize.At(c.Bytes)
	case c.Term == Reducing:
		return float64(m.GPU.Launch + m.GPU.Reduce.For(c.Bytes))
	}
	return float64(m.GPU.DeviceToDevice.Latency + m.GPU.DeviceToDevice.ByteGap.For(c.Bytes))
}

func (p *Prices) ofKernel(k *model.Kernel, c Charge) float64 {
	network := int(c.Distance) == p.f.outermost
	signal := k.Of(c.Protocol).Over(network)
	switch {
	case c.Term == Launch:
		return float64(k.Launch)
	case c.Term == BlockWork:
		return float64(k.Memory)
	case c.Term == Signal:
		return float64(signal.Overhead)
	case c.Term == SignalLatency && BySwitch(c.Protocol):
		return float64(k.Switch.Latency)
	case c.Term == SignalLatency:
		return float64(signal.Latency)
	case network:
		return float64(max(k.Memory, signal.ByteGap))
	}
	return float64(max(k.Link, signal.ByteGap))
}

func (p *Prices) ofMessage(path *Path, c Charge) float64 {
	var t Times
	piece := path.At(c.Bytes)
	path.Price(&t, piece, c.Bytes)
	switch c.Term {
	case Sending:
		return float64(t.Send)
	case Handover:
		return float64(t.Handover)
	case Taking:
		return float64(t.Take)
	case Wire:
		return float64(t.Rate)
	case Stream:
		return float64(t.Stream)
	case Rest:
		return float64(t.Wire - t.Stream)
	case Gap:
		return float64(piece.Gap)
	case Latency:
		return float64(piece.Latency)
	case Reach:
		return float64(path.Pieces[0].Latency) * path.Growth
	case OpposedLinks:
		c.Term = Links
		return p.ofMessage(path, c) * path.BySize.Opposed.At(c.Bytes)
	case Opposed:
		return float64(t.Rate) * (path.BySize.Opposed.At(c.Bytes) - 1)
	case Links:
		if path.distance != p.f.outermost {
			return float64(path.Tier.Shared)
		}
		return float64(cmp.Or(p.f.Machine.NIC.ByteGap, Cheapest(p.f.BetweenNodes()...).ByteGap))
	default:
		return 0
	}
}
