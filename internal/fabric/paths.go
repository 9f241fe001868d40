package fabric

import (
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/model"
)

// Memory says where the buffers of a message lie.
type Memory uint8

// The sender's buffer is in Host or Device memory. Crossing is added for
// rendezvous data whose receiver has the other.
const (
	Host     Memory = 0
	Device   Memory = 1
	Crossing Memory = 2

	memories = 4
)

// A Path is what all messages over one distance and from one memory have in common.
type Path struct {
	// Tier has no pieces if the machine cannot price such a message.
	model.Tier
	// MatchDelay is how long after it leaves a message is matched with its receive. It is
	// the least latency at the distance, so that none overtakes a slower one before it.
	MatchDelay model.Time
	// Shared tells whether the messages cross any link.
	Shared bool
	// Number counts the paths of a fabric from 0.
	Number int

	distance int
	memory   Memory
	limit    groupLimit // of a shared path inside a node
}

// ErrNoGPU is the error for device memory on a machine without any.
var ErrNoGPU = errors.New(
	"the machine has no gpu section, so it cannot price device memory: add one, or use a machine such as h100")

// Missing explains why the path between two ranks has no pieces.
func (f *Fabric) Missing(a, b int32, memory Memory) error {
	section := "tiers"
	if memory != Host {
		section = "gpu.tiers"
		if f.Machine.GPU == nil {
			return ErrNoGPU
		}
	}
	return fmt.Errorf("a message between ranks %d and %d needs %s.%s, which the machine lacks: "+
		"add that tier, or place the ranks closer together", a, b, section, f.Levels[f.Distance(a, b)].Name)
}

func (f *Fabric) addPaths() {
	f.Paths = make([][memories]Path, len(f.Levels))
	for d := range f.Paths {
		paths := &f.Paths[d]
		for memory := range Crossing {
			if t := model.TierOf(f.Levels[d:], memory == Device); t != nil {
				paths[memory].Tier = f.grown(*t, d)
				f.Reaches = f.Reaches || d == f.outermost && t.Growth != 0
			}
		}
		delay := model.MaxTime
		for _, p := range slices.Concat(paths[Host].Pieces, paths[Device].Pieces) {
			delay = min(delay, p.Latency)
		}
		for memory := range Memory(memories) {
			p := &paths[memory]
			p.MatchDelay = delay
			p.distance, p.Number = d, d*memories+int(memory)
			p.memory = memory & Device
			if memory >= Crossing && f.Machine.GPU != nil {
				p.Tier = f.crossingTier(&paths[p.memory])
			}
		}
	}
}

// hostLink returns the cost of a byte between a GPU and its host, for a message
// to the other memory. Between nodes a NIC reaches the GPU, and it is 0.
func (f *Fabric) hostLink(sender *Path) model.PerByte {
	switch {
	case sender.distance == f.outermost:
		return 0
	case sender.memory == Device:
		return f.Machine.GPU.DeviceToHost.ByteGap
	}
	return f.Machine.GPU.HostToDevice.ByteGap
}

// receiving returns the path of the other memory if that limits a message into it, or
// else nil. Within a node, a GPU writes to host memory by the host link alone.
func (f *Fabric) receiving(sender *Path) *Path {
	other := &f.Paths[sender.distance][sender.memory^Device]
	if other.Pieces == nil || sender.memory == Device && sender.distance != f.outermost {
		return nil
	}
	return other
}

// crossingTier returns the sender's tier, slowed to what the host link and the receiver's tier allow.
func (f *Fabric) crossingTier(sender *Path) model.Tier {
	if sender.Pieces == nil {
		return model.Tier{}
	}
	other := f.receiving(sender)
	if other == nil {
		other = sender
	}
	var sizes []int64
	for _, p := range slices.Concat(sender.Pieces, other.Pieces) {
		sizes = append(sizes, p.From)
	}
	slices.Sort(sizes)
	t := model.Tier{EagerLimit: sender.EagerLimit, Transport: sender.Transport}
	for _, size := range slices.Compact(sizes) {
		p := *sender.At(size)
		p.From = size
		p.ByteGap = max(p.ByteGap, other.At(size).ByteGap, f.hostLink(sender))
		t.Pieces = append(t.Pieces, p)
	}
	return t
}

// TakeAcross lengthens the receiver's CPU slot for a message from the other memory,
// by what its sender has not paid for. The machine must price device memory at that distance.
func (f *Fabric) TakeAcross(sender *Path, bytes int64, slot model.Time) model.Time {
	paid, least := sender, f.hostLink(sender).For(bytes)
	if bytes > sender.EagerLimit {
		paid = &f.Paths[sender.distance][sender.memory|Crossing]
		least = 0
	}
	if other := f.receiving(sender); other != nil {
		slot += max(0, other.At(bytes).Lone(bytes)-paid.At(bytes).Lone(bytes))
	}
	return max(slot, least)
}

// Priced visits the paths from host and from device memory that the machine can price.
func (f *Fabric) Priced(visit func(distance int, p *Path) bool) {
	for d := range f.Paths {
		for memory := range Crossing {
			if p := &f.Paths[d][memory]; p.Pieces != nil && !visit(d, p) {
				return
			}
		}
	}
}

// Cheapest returns the least of each cost over some paths, at any size. It is zero if there are none.
func Cheapest(paths ...*Path) model.Piece {
	var all []model.Piece
	for _, path := range paths {
		for _, piece := range path.Pieces {
			all = append(all, path.cheapest(piece))
		}
	}
	if all == nil {
		return model.Piece{}
	}
	least := all[0]
	for _, p := range all {
		least.Latency = min(least.Latency, p.Latency)
		least.Overhead = min(least.Overhead, p.Overhead)
		least.Gap = min(least.Gap, p.Gap)
		least.ByteGap = min(least.ByteGap, p.ByteGap)
		least.ByteOverhead = min(least.ByteOverhead, p.ByteOverhead)
	}
	return least
}

// BetweenNodes returns the paths of the outermost level.
func (f *Fabric) BetweenNodes() []*Path {
	paths := &f.Paths[f.outermost]
	return []*Path{&paths[Host], &paths[Device]}
}
