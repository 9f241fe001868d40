package model

import (
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
)

// A Machine extends [LogGP] to nodes, sockets, GPUs and a network whose links
// are shared. docs/machines.md describes its file.
type Machine struct {
	// Source says where the numbers come from.
	Name, Description, Source string

	// Nodes is 0 for as many as a team needs. Sockets and RanksPerNode are 1 if 0.
	Nodes, Sockets, RanksPerNode int
	// Cyclic deals ranks to nodes in turn, and Map gives the node of each. With
	// neither they fill one node after the other.
	Cyclic bool
	Map    []int

	// Levels divide a node further than Sockets does. The counts of all must divide each other.
	Levels []Level
	// Cores is how many ranks a node has room for; as many as it holds if 0. Ranks fill
	// the cores in order, or are dealt in turn to the groups of the level named by DealOver.
	Cores    int
	DealOver string

	// Tiers, Reduce and Copy are the costs in host memory.
	Tiers        Tiers
	Reduce, Copy PerByte
	// WorkBySize multiplies Reduce and Copy.
	WorkBySize Curve
	PageFaults PageFaults
	GPU        *GPU

	Ports    Ports
	NIC      NIC
	Topology Topology
	WhatIf   WhatIf
	// Uncertainty is nil unless the machine was fitted.
	Uncertainty *Uncertainty
}

// A Distance is how far apart two ranks are.
type Distance uint8

// The distances, named by the nearest thing that the ranks share.
const (
	Self Distance = iota
	Socket
	Node
	Network
)

var distanceNames = [...]string{"self", "socket", "node", "network"}

func (d Distance) String() string { return distanceNames[d] }

// Tiers holds the costs of a message by distance. One that is nil is the same
// as the next further out.
type Tiers [len(distanceNames)]*Tier

// At returns the tier that applies at a distance, or nil if there is none.
func (ts *Tiers) At(d Distance) *Tier {
	for _, t := range ts[d:] {
		if t != nil {
			return t
		}
	}
	return nil
}

// A Tier is the cost of a message over one distance.
type Tier struct {
	// Pieces ascend by size, and the first is from 0.
	Pieces     []Piece
	EagerLimit int64
	// Shared, unless 0, limits all of the tier's messages that start in one group
	// of its level. For the node tier that group is a socket.
	Shared PerByte
	Transport
}

// A Piece holds the parameters of [LogGP] for messages of From bytes or more.
type Piece struct {
	From                   int64
	Latency, Overhead, Gap Time
	ByteGap, ByteOverhead  PerByte
}

// At returns the piece for a message size.
func (t *Tier) At(bytes int64) *Piece {
	i := len(t.Pieces) - 1
	for t.Pieces[i].From > bytes {
		i--
	}
	return &t.Pieces[i]
}

// Lone returns the time of an eager message that meets no other.
func (p *Piece) Lone(bytes int64) Time {
	return 2*p.Overhead + p.Latency + max(p.ByteGap, p.ByteOverhead).For(max(bytes-1, 0))
}

// A GPU holds the costs of buffers in device memory. Each rank has its own.
type GPU struct {
	Tiers Tiers
	// Launch is the fixed cost of a kernel: a reduction, or packing a datatype with gaps.
	Launch Time
	Reduce PerByte

	HostToDevice, DeviceToHost, DeviceToDevice Transfer

	// Kernel, if set, prices the operations whose class names a block.
	Kernel *Kernel
}

// A Transfer is the cost of a copy, or of a way through a node.
type Transfer struct {
	Latency Time
	ByteGap PerByte
}

// NIC describes how a node is attached to the network.
type NIC struct {
	// Rails is the number of NICs, each with a network of its own; 1 if 0.
	Rails int
	// ByteGap is the rate of each; if 0, that of the network tier's fastest piece.
	ByteGap PerByte
	// Striped spreads each message over all rails. Otherwise a rank keeps to one.
	Striped bool
	// Crossing is the way through a node between a rank and the NIC of another rail. With
	// it a message takes its receiver's rail. If it is zero, a message stays on its sender's.
	Crossing Transfer
}

// A Shape is a kind of topology.
type Shape uint8

// The shapes.
const (
	Switch    Shape = iota // only the NICs are shared
	FatTree                // Levels, Down and Oversubscription
	Dragonfly              // NodesPerRouter, RoutersPerGroup and GlobalLinks
	Torus                  // Dimensions
	Graph                  // Links
	Unshared               // nothing is shared, not even NICs
)

var shapeNames = []string{"switch", "fat_tree", "dragonfly", "torus", "graph", "none"}

func (s Shape) String() string { return shapeNames[s] }

// A Topology is the network between the NICs of one rail.
type Topology struct {
	Shape Shape
	// ByteGap is the rate of a link in each direction; if 0, that of a NIC.
	ByteGap PerByte
	// HopLatency is added for each link between the two NICs' own.
	HopLatency Time
	// Hashed chooses among equal routes by a hash of both ends, not by the destination.
	Hashed bool

	// Levels counts the levels of switches. Down is the number of children of a
	// switch, and Oversubscription their capacity over that of its uplinks, at
	// each level from the leaves. The last of Down also serves the levels above,
	// which are not oversubscribed; the top one joins whatever is below it.
	Levels           int
	Down             []int
	Oversubscription []float64

	NodesPerRouter, RoutersPerGroup, GlobalLinks int

	Dimensions []int

	Links []Link
}

// A Link of an explicit graph joins two switches or nodes in both directions.
// Nodes are named node0, node1 and so on; any other name is a switch.
type Link struct {
	A, B string
	// ByteGap is that of the topology if 0.
	ByteGap PerByte
}

// WhatIf disturbs a machine.
type WhatIf struct {
	// SlowLinks and SlowRanks say how many times slower those are.
	SlowLinks map[string]float64
	SlowRanks map[int]float64
	// Late delays the start of some ranks, and Skew that of each by a random time up to it.
	Late map[int]Time
	Skew Time
	// Noise lengthens each use of a CPU by a random fraction with this mean.
	Noise float64
	// Seed is for Skew, Noise and hashed routing.
	Seed int64
}

// Machine returns the machine that behaves like the uniform model.
func (m LogGP) Machine() *Machine {
	tier := &Tier{EagerLimit: m.EagerLimit, Pieces: []Piece{{0, m.Latency, m.Overhead, m.Gap, m.ByteGap, m.ByteOverhead}}}
	return &Machine{Name: m.String(), Tiers: Tiers{Network: tier}, Reduce: m.Gamma, Copy: m.Copy,
		Topology: Topology{Shape: Unshared}}
}

// String returns the name, with escapes for characters that do not print.
func (m *Machine) String() string { return textfile.Printable(m.Name) }

// Capacity returns how many ranks fit, or 0 if there is no limit.
func (m *Machine) Capacity() int {
	if m.Map != nil {
		return len(m.Map)
	}
	return m.Nodes * max(1, m.RanksPerNode)
}

// Place returns the node of each rank of a team, for [coll.Call.Nodes].
func (m *Machine) Place(ranks int) ([]int, error) {
	ppn := max(1, m.RanksPerNode)
	switch most := m.Capacity(); {
	case m.Map != nil && ranks > most:
		return nil, fmt.Errorf("the machine's placement lists %s, and the team has %d: list more, or use block or cyclic",
			units.Plural(most, "rank"), ranks)
	case m.Map != nil:
		return slices.Clone(m.Map[:ranks]), nil
	case most > 0 && ranks > most:
		return nil, fmt.Errorf(
			"%d ranks do not fit the machine's %s of %d: use fewer, or set nodes=%d, or raise ranks_per_node",
			ranks, units.Plural(m.Nodes, "node"), ppn, (ranks-1)/ppn+1)
	case m.Cyclic:
		return coll.CyclicNodes(ranks, ppn), nil
	}
	return coll.BlockNodes(ranks, ppn), nil
}
