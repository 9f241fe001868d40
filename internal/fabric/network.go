package fabric

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// A topology is the links between the NICs of one rail, numbered from 0.
type topology interface {
	links() int
	// share returns a link's rate as a multiple of the topology's.
	share(link int) float64
	describe(link int) (name, class string)
	// route appends the links from one node to another, each plus base. Among
	// equal routes it goes by choice, which is not negative.
	route(route []int32, base int32, from, to, choice int) []int32
}

// network is the part of a fabric between its nodes. Its links come first: for each
// rail, two for each node's NIC and then those of the topology.
type network struct {
	topology       topology // nil if no link is shared
	rails, perRail int
	nicLinks       int // on a rail
	// direct is the topology if the ranks' ports are its links, with no NIC in between.
	direct    *torus
	firstPort int // of a rank's ports for the network; 0 if it has none
	// firstCrossing is the first of the links between ranks and the NICs of other rails, or 0.
	firstCrossing int
	nodeGap       model.PerByte
	// SharesOnlyBeside says that no message needs the links, but one that is interleaved with others of its rank.
	SharesOnlyBeside bool
}

func (f *Fabric) addNetwork() (err error) {
	m := f.Machine
	f.rails = 1
	if m.Topology.Shape == model.Unshared || !f.MayOccur(f.outermost) || f.Paths[f.outermost][Host].Pieces == nil {
		return nil
	}
	stripes := float64(max(1, m.NIC.Rails))
	if !m.NIC.Striped {
		f.rails = max(1, m.NIC.Rails)
		stripes = 1
	}
	fastest := Cheapest(f.BetweenNodes()...).ByteGap
	nic := cmp.Or(m.NIC.ByteGap, fastest)
	cable := cmp.Or(m.Topology.ByteGap, nic)
	f.nodeGap = nic / model.PerByte(max(1, m.NIC.Rails))
	crosses := f.rails > 1 && m.NIC.Crossing != model.Transfer{}
	// A NIC that serves one rank at its full rate is already in that rank's costs.
	if m.Topology.Shape == model.Switch && f.fullest == 1 && nic/model.PerByte(stripes) <= fastest &&
		len(m.WhatIf.SlowLinks) == 0 && !crosses {
		if !slices.ContainsFunc(f.BetweenNodes(), func(p *Path) bool { return p.Interleaved }) {
			return nil
		}
		f.SharesOnlyBeside = true
	}
	if f.topology, err = newTopology(m, f.nodes, cable); err != nil {
		return err
	}
	f.nicLinks = 2 * f.nodes
	if m.Ports.Network == model.PortPerLink {
		f.direct, _ = f.topology.(*torus)
		f.nicLinks = 0
		f.nodeGap = cable / model.PerByte(max(1, m.NIC.Rails)*f.portsPerRail())
	}
	f.perRail = f.nicLinks + f.topology.links()
	for rail := range f.rails {
		f.addRail(rail, stripes, nic, cable)
	}
	if crosses {
		f.firstCrossing = f.addLinks(2*f.nodes*f.rails, constant(1/float64(m.NIC.Crossing.ByteGap)), f.describeCrossing)
	}
	for memory := range memories {
		f.Paths[f.outermost][memory].Shared = true
	}
	return nil
}

func (f *Fabric) addRail(rail int, stripes float64, nic, cable model.PerByte) {
	suffix := ""
	if f.rails > 1 {
		suffix = fmt.Sprint("/rail", rail)
	}
	f.addLinks(f.nicLinks, constant(stripes/float64(nic)), func(i int) (name, class string) {
		way := [...]string{"up", "down"}[i%2]
		return fmt.Sprintf("node%d/%s%s", i/2, way, suffix), "nic-" + way
	})
	rate := func(i int) float64 { return f.topology.share(i) * stripes / float64(cable) }
	f.addLinks(f.topology.links(), rate, func(i int) (name, class string) {
		name, class = f.topology.describe(i)
		return name + suffix, class
	})
}

func (f *Fabric) describeCrossing(i int) (name, class string) {
	class = [...]string{"cross-out", "cross-in"}[i%2]
	return fmt.Sprintf("node%d/%s/rail%d", i/2/f.rails, class, i/2%f.rails), class
}

// NodeByteGap returns the cost of a byte if a node uses all of its links in one direction, or 0 if they have no limit.
func (f *Fabric) NodeByteGap() model.PerByte { return f.nodeGap }

// railOf returns the rail of a message between nodes.
func (f *Fabric) railOf(m Message) int {
	switch {
	case f.rails == 1:
		return 0
	case m.Port != coll.AnyPort:
		return m.Port.Index() / f.portsPerRail() % f.rails
	case f.firstCrossing > 0:
		return int(f.seats[m.To].rail)
	}
	return int(f.seats[m.From].rail)
}

// Delays reports whether any route adds latency.
func (f *Fabric) Delays() bool {
	return f.Machine.Topology.HopLatency > 0 || f.firstCrossing > 0
}

// Route appends the links that a message crosses, and returns the latency that they add to its tier's.
func (f *Fabric) Route(links []int32, m Message) (_ []int32, delay model.Time) {
	switch {
	case !m.Path.Shared:
		return links, 0
	case m.Path.distance != f.outermost:
		if m.Path.memory == Device && m.Path.distance > 0 {
			links = f.throughGPUs(links, f.Nodes[m.From], int(f.seats[m.From].index), int(f.seats[m.To].index))
		}
		if m.Path.limit.groups > 0 {
			links = append(links, f.limitOf(m))
		}
		return links, 0
	}
	from, to := f.Nodes[m.From], f.Nodes[m.To]
	rail := f.railOf(m)
	if own := int(f.seats[m.From].rail); f.firstCrossing > 0 && own != rail {
		links = append(links, int32(f.firstCrossing+2*(from*f.rails+own)))
		if f.gpuRate > 0 && m.Path.memory == Device {
			links = f.throughGPUs(links, from, int(f.seats[m.From].index), f.besideNIC(rail))
		}
		delay += f.Machine.NIC.Crossing.Latency
	}
	base, hops := int32(rail*f.perRail), -len(links)
	if f.direct != nil {
		links = f.direct.routeBy(links, base, from, to, m.Port)
	} else {
		choice := to
		if f.Machine.Topology.Hashed {
			choice = int(Hash(f.Machine.WhatIf.Seed, int64(m.From), int64(m.To)) >> 33)
		}
		links = f.topology.route(append(links, base+int32(2*from)), base+int32(f.nicLinks), from, to, choice)
		links = append(links, base+int32(2*to+1))
		hops -= 2
	}
	hops += len(links)
	if own := int(f.seats[m.To].rail); f.firstCrossing > 0 && own != rail {
		links = append(links, int32(f.firstCrossing+2*(to*f.rails+own)+1))
		if f.gpuRate > 0 && m.Path.memory == Device {
			links = f.throughGPUs(links, to, f.besideNIC(rail), int(f.seats[m.To].index))
		}
		delay += f.Machine.NIC.Crossing.Latency
	}
	if hop := f.Machine.Topology.HopLatency; hop > 0 {
		delay += model.PerByte(hop).For(int64(hops))
	}
	return links, delay
}

// Contended returns a route without its last link, if that is only the receiver's
// queue over again: it leads to a single rank, and is no slower than the message.
// Sharing it as well would slow both senders whenever two messages overlap there,
// and in a ring that delay doubles with every step. ownNIC says that it leads to
// a single rank even if the node has several.
func (f *Fabric) Contended(route []int32, gap model.PerByte, ownNIC bool) []int32 {
	const rounding = 1e-9
	last := route[len(route)-1]
	isNIC := f.direct == nil && int(last) < f.rails*f.perRail
	if (ownNIC || f.fullest == 1) && isNIC && f.Capacities[last]*float64(gap) > 1-rounding {
		return route[:len(route)-1]
	}
	return route
}
