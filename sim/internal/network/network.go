// Package network puts the ranks of a job on a machine, numbers the links that
// they share, and routes messages over them.
package network

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// maxLinks keeps a network within about 2 GiB.
const maxLinks = 1 << 24

// A topology is the links between the NICs of one rail, numbered from 0.
type topology interface {
	links() int
	// describe returns a link's name, and its rate as a multiple of the topology's.
	describe(link int) (name func() string, share float64)
	// route appends the links from one node to another, each plus base. Among
	// equal routes it goes by choice, which is not negative.
	route(route []int32, base int32, from, to, choice int) []int32
}

type site struct {
	node         int32
	socket, rail int16
}

// A Network is a machine with a job on it. Its links are, for each rail, two for
// each NIC and then those of the topology; and after those, four for each socket.
type Network struct {
	// Capacities are in bytes a picosecond. They are nil if nothing is shared.
	Capacities []float64

	machine        *model.Machine
	sites          []site
	nodes, sockets int
	rails, perRail int
	fullest        int // the most ranks on a node
	topology       topology
	// shares tells by memory and distance whether a message crosses any link.
	shares [2][model.Network + 1]bool
}

// New puts each rank on its node.
func New(m *model.Machine, nodes []int) (*Network, error) {
	n := &Network{machine: m, nodes: slices.Max(nodes) + 1, sockets: max(1, m.Sockets), rails: max(1, m.NIC.Rails)}
	if most := cmp.Or(m.Nodes, maxLinks*4); slices.Min(nodes) < 0 || n.nodes > most {
		return nil, fmt.Errorf("the placement uses nodes %d to %d, and the machine has %s: put more ranks on each, "+
			"or enlarge it with --set nodes=N",
			slices.Min(nodes), n.nodes-1, units.Plural(most, "node"))
	}
	if m.NIC.Striped {
		n.rails = 1
	}
	n.seat(nodes)
	if err := n.wire(); err != nil {
		return nil, err
	}
	return n, n.slowDown()
}

// seat fills a node's sockets one after the other, and its rails likewise.
func (n *Network) seat(nodes []int) {
	held := make([]int32, n.nodes)
	for _, node := range nodes {
		held[node]++
	}
	n.fullest, n.sites = int(slices.Max(held)), make([]site, len(nodes))
	seats := max(n.fullest, n.machine.RanksPerNode)
	clear(held)
	for rank, node := range nodes {
		n.sites[rank].node = int32(node)
		if seats > 1 {
			n.sites[rank].socket, n.sites[rank].rail = int16(int(held[node])*n.sockets/seats),
				int16(int(held[node])*n.rails/seats)
			held[node]++
		}
	}
}

// Distance returns how far apart two ranks are.
func (n *Network) Distance(a, b int32) model.Distance {
	if n.fullest == 1 && a != b {
		return model.Network
	}
	switch x, y := n.sites[a], n.sites[b]; {
	case x.node != y.node:
		return model.Network
	case x.socket != y.socket:
		return model.Node
	case a != b:
		return model.Socket
	}
	return model.Self
}

// Occurs reports whether two ranks of the job may be that far apart.
func (n *Network) Occurs(d model.Distance) bool {
	return d == model.Self || d == model.Network && n.nodes > 1 ||
		n.fullest > 1 && (d == model.Socket || d == model.Node && n.sockets > 1)
}

// Tier returns the costs at a distance in host memory (0) or device memory (1), or nil.
func (n *Network) Tier(memory int, d model.Distance) *model.Tier {
	switch {
	case memory == 0:
		return n.machine.Tiers.At(d)
	case n.machine.GPU == nil:
		return nil
	}
	return n.machine.GPU.Tiers.At(d)
}

// Shares reports whether messages in a memory over a distance cross any link.
func (n *Network) Shares(memory int, d model.Distance) bool { return n.shares[memory][d] }

// fastest returns the least cost of a byte on the network tier, which may be 0.
func (n *Network) fastest() model.PerByte {
	least := model.PerByte(math.Inf(1))
	for memory := range n.shares {
		if t := n.Tier(memory, model.Network); t != nil {
			for _, p := range t.Pieces {
				least = min(least, p.ByteGap)
			}
		}
	}
	return least
}

func (n *Network) wire() (err error) {
	m, stripes := n.machine, float64(max(1, n.machine.NIC.Rails)/n.rails)
	nic := cmp.Or(m.NIC.ByteGap, n.fastest())
	// A NIC that serves one rank at its full rate is already in that rank's costs.
	private := m.Topology.Shape == model.Switch && n.fullest == 1 && nic/model.PerByte(stripes) <= n.fastest() &&
		len(m.WhatIf.SlowLinks) == 0
	if n.Occurs(model.Network) && n.Tier(0, model.Network) != nil && m.Topology.Shape != model.Unshared && !private {
		if n.topology, err = newTopology(m, n.nodes, cmp.Or(m.Topology.ByteGap, nic)); err != nil {
			return err
		}
		n.perRail = 2*n.nodes + n.topology.links()
		n.shares[0][model.Network] = true
		n.shares[1][model.Network] = true
	}
	total := n.rails * n.perRail
	for memory := range n.shares {
		for d := model.Socket; d <= model.Node; d++ {
			if t := n.Tier(memory, d); t != nil && t.Shared > 0 && n.Occurs(d) {
				n.shares[memory][d], total = true, n.rails*n.perRail+4*n.nodes*n.sockets
			}
		}
	}
	if total > maxLinks {
		return fmt.Errorf("the network has %s links, and the limit is %s: use fewer nodes, or --set topology.kind=none",
			units.Count(float64(total)), units.Count(maxLinks))
	}
	for link := range total {
		gap, share := nic, stripes
		switch at := link - n.rails*n.perRail; {
		case at >= 0:
			gap, share = 0, 1
			if memory, d := at%2, model.Socket+model.Distance(at/2%2); n.shares[memory][d] {
				gap = n.Tier(memory, d).Shared
			}
		case link%n.perRail >= 2*n.nodes:
			_, share = n.topology.describe(link%n.perRail - 2*n.nodes)
			gap, share = cmp.Or(m.Topology.ByteGap, nic), share*stripes
		}
		n.Capacities = append(n.Capacities, min(share/float64(gap), unbounded))
	}
	return nil
}

// unbounded stands for the rate of what costs nothing: a buffer of any size in under a picosecond.
const unbounded = 1e30

// Route appends the links that a message crosses, and also returns how many of
// them lie between the two NICs.
func (n *Network) Route(route []int32, from, to int32, memory int) (links []int32, hops int) {
	a := n.sites[from]
	b := n.sites[to]
	d := n.Distance(from, to)
	if !n.shares[memory][d] {
		return route, 0
	}
	if d != model.Network {
		socket := int(a.node)*n.sockets + int(a.socket)
		return append(route, int32(n.rails*n.perRail+4*socket+2*int(d-model.Socket)+memory)), 0
	}
	choice, base := int(b.node), int32(a.rail)*int32(n.perRail)
	if n.machine.Topology.Hashed {
		choice = int(Hash(n.machine.WhatIf.Seed, int64(from), int64(to)) >> 33)
	}
	before := len(route)
	route = n.topology.route(append(route, base+2*a.node), base+int32(2*n.nodes), int(a.node), int(b.node), choice)
	return append(route, base+2*b.node+1), len(route) - before - 1
}

// Hash mixes three numbers into 64 bits that look random.
func Hash(seed, a, b int64) uint64 {
	h := uint64(0)
	for _, v := range [...]int64{seed, a, b} {
		h += uint64(v) + 0x9e3779b97f4a7c15
		h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
		h = (h ^ h>>27) * 0x94d049bb133111eb
		h ^= h >> 31
	}
	return h
}

// Name returns the name of a link, as docs/machines.md lists them.
func (n *Network) Name(link int) string {
	if at := link - n.rails*n.perRail; at >= 0 {
		return fmt.Sprintf("node%d/socket%d/%s%s", at/4/n.sockets, at/4%n.sockets, [...]string{"", "gpu-"}[at%2],
			[...]string{"within", "out"}[at/2%2])
	}
	at, rail := link%n.perRail, ""
	if n.rails > 1 {
		rail = fmt.Sprintf("/rail%d", link/n.perRail)
	}
	if at < 2*n.nodes {
		return fmt.Sprintf("node%d/%s%s", at/2, [...]string{"up", "down"}[at%2], rail)
	}
	name, _ := n.topology.describe(at - 2*n.nodes)
	return name() + rail
}

// slowDown applies the machine's slow links. A pattern stands for the links
// whose name it matches, up to a slash.
func (n *Network) slowDown() error {
	for _, pattern := range slices.Sorted(maps.Keys(n.machine.WhatIf.SlowLinks)) {
		found, parts := false, strings.Count(pattern, "/")+1
		for link := range n.Capacities {
			name := strings.Split(n.Name(link), "/")
			if ok, _ := path.Match(pattern, strings.Join(name[:min(parts, len(name))], "/")); ok {
				n.Capacities[link], found = n.Capacities[link]/n.machine.WhatIf.SlowLinks[pattern], true
			}
		}
		switch {
		case len(n.Capacities) == 0:
			return errors.New(
				"this job crosses no shared link, so none can be slow: spread it over several nodes, on a topology other than none")
		case !found:
			limiting := slices.IndexFunc(n.Capacities, func(rate float64) bool { return rate < unbounded })
			example := n.Name(max(0, limiting))
			if n.perRail > 0 {
				example += " or " + n.Name(n.perRail-1)
			}
			return fmt.Errorf("no link of this job is named %q: give a name such as %s", pattern, example)
		}
	}
	return nil
}
