package sim

import (
	"slices"

	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// This file prices messages with host memory at one end and device memory at the other.

// crossing marks the data of a rendezvous whose receiver has the other memory than its sender.
const crossing = packed.FromDevice

// bulkFlags returns the flags of a rendezvous's data, from those of its two buffers.
func bulkFlags(sender, receiver packed.Flags) packed.Flags {
	if (sender^receiver)&packed.Device != 0 {
		return sender | crossing
	}
	return sender
}

// hostLink returns the cost of a byte between a GPU and its host, for a message
// from one memory to the other. Between nodes a NIC reaches the GPU, and it is 0.
func (m *machine) hostLink(sender packed.Flags, d model.Distance) model.PerByte {
	switch {
	case d == model.Network:
		return 0
	case sender == packed.Device:
		return m.GPU.DeviceToHost.ByteGap
	}
	return m.GPU.HostToDevice.ByteGap
}

// receiving returns the tier of the receiver's memory that limits a message from
// the other memory, or nil. Within a node, a GPU writes to host memory by the host link alone.
func (m *machine) receiving(sender packed.Flags, d model.Distance) *model.Tier {
	if sender == packed.Device && d != model.Network {
		return nil
	}
	return m.tiers[sender^packed.Device][d]
}

// crossingTier returns the sender's tier, slowed to what the host link and the receiver's tier allow.
func (m *machine) crossingTier(sender packed.Flags, d model.Distance) *model.Tier {
	own := m.tiers[sender][d]
	if own == nil || m.GPU == nil {
		return nil
	}
	other := m.receiving(sender, d)
	if other == nil {
		other = own
	}
	var sizes []int64
	for _, p := range slices.Concat(own.Pieces, other.Pieces) {
		sizes = append(sizes, p.From)
	}
	slices.Sort(sizes)
	t := &model.Tier{EagerLimit: own.EagerLimit}
	for _, size := range slices.Compact(sizes) {
		p := *own.At(size)
		p.From, p.ByteGap = size, max(p.ByteGap, other.At(size).ByteGap, m.hostLink(sender, d))
		t.Pieces = append(t.Pieces, p)
	}
	return t
}

// takeAcross lengthens the receiver's CPU slot for a message from the other
// memory, by what its sender has not paid for.
func (m *machine) takeAcross(from, to int32, sender packed.Flags, bytes int64, slot model.Time) model.Time {
	m.tier(from, to, packed.Device) // fails if the machine cannot price device memory
	d, paid := m.network.Distance(from, to), m.tier(from, to, sender)
	least := m.hostLink(sender, d).For(bytes)
	if bytes > paid.EagerLimit {
		paid, least = m.tier(from, to, sender|crossing), 0
	}
	if t := m.receiving(sender, d); t != nil {
		slot += max(0, t.At(bytes).Lone(bytes)-paid.At(bytes).Lone(bytes))
	}
	return max(slot, least)
}
