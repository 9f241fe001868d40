package model

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/collsim/collsim/internal/base/units"
)

// shapeKeys are the keys that only one shape reads.
var shapeKeys = [...][]string{
	FatTree:   {"topology.levels", "topology.down", "topology.oversubscription"},
	Dragonfly: {"topology.nodes_per_router", "topology.routers_per_group", "topology.global_links"},
	Torus:     {"topology.dimensions"},
	Graph:     {"topology.links"},
}

// linkKeys describe the links between switches.
var linkKeys = []string{"topology.bandwidth", "topology.hop_latency", "topology.routing"}

func (a *audit) checkNetwork() {
	t := &a.Topology
	for shape, keys := range shapeKeys {
		if Shape(shape) != t.Shape {
			reason := fmt.Sprintf("it belongs to a %v, and topology.kind is %v", Shape(shape), t.Shape)
			a.add(reason+": change the kind, or leave it out", keys...)
		}
	}
	unreached := a.oneNode()
	if unreached == "" && a.Tiers[Network] == nil {
		unreached = "no message can leave its node: add tiers.network"
	}
	oneNIC := a.NIC.Rails <= 1 || a.NIC.Striped || t.Shape == Unshared
	if a.Ports.Network == PortPerNIC && a.fullest == 1 && oneNIC {
		a.add("a node's one rank sends all through one NIC: raise ranks_per_node or nic.rails", "ports.network")
	}
	switch {
	case unreached != "":
		if t.Shape != Switch && t.Shape != Unshared {
			a.add(unreached, "topology.kind")
		}
		a.add(unreached, slices.Concat([]string{"nic", "ports.network"}, linkKeys, slices.Concat(shapeKeys[:]...))...)
	case t.Shape == Unshared:
		a.add("topology.kind is none, so no NIC or link limits a message: set it to switch, or to another kind",
			append([]string{"nic"}, linkKeys...)...)
	default:
		a.checkNIC()
		a.checkLinks()
	}
}

func (a *audit) checkNIC() {
	switch {
	case a.NIC.Rails <= 1:
		a.add("a node has one NIC: raise nic.rails", "nic.use", "nic.crossing")
	case a.NIC.Striped:
		a.add("striped rails act as one: set nic.use to bound", "nic.crossing")
	case a.fullest > 1:
	case a.Ports.Network == SharedPort:
		a.add("a node's one rank keeps to one rail: raise ranks_per_node, or set nic.use to striped",
			"nic.rails", "nic.crossing")
	case a.subject == "job":
		a.add("a node's one rank keeps to one rail, unless its algorithm names ports: raise ranks_per_node",
			"nic.rails", "nic.crossing")
	}
	if a.bypassesNIC() {
		a.add("each link has its own port, at the rate of topology.bandwidth: change that", "nic.bandwidth")
	}
	if a.NIC.ByteGap == 0 && a.Topology.ByteGap == 0 && a.fastest() == 0 {
		a.add("the links have no limit to their rate: give nic.bandwidth", "topology.oversubscription")
	}
}

// bypassesNIC reports whether the rate of a NIC limits nothing, and is no link's default either.
func (a *audit) bypassesNIC() bool { return a.Ports.Network == PortPerLink && a.Topology.ByteGap > 0 }

func (a *audit) checkLinks() {
	t := &a.Topology
	oneSwitch := fmt.Sprintf("all nodes of the %s are on one switch: use more nodes, or lower ", a.subject)
	switch {
	case t.Shape == Switch:
		a.add("a switch has only the links of the NICs: set nic.bandwidth or tiers.network, or change topology.kind",
			linkKeys...)
	case t.Shape == FatTree && t.TreeLevels() == 1:
		a.add("a fat tree of one level has no links between switches: raise topology.levels", linkKeys...)
	case t.Shape == FatTree && len(t.Down) > 0 && a.nodes <= t.Down[0]:
		a.add(oneSwitch+"topology.down", append([]string{"topology.oversubscription"}, linkKeys...)...)
	case t.Shape == Dragonfly && a.nodes <= t.NodesPerRouter:
		a.add(oneSwitch+"topology.nodes_per_router", append([]string{"topology.global_links"}, linkKeys...)...)
	case t.Shape == Dragonfly && a.nodes <= t.NodesPerRouter*t.RoutersPerGroup:
		a.add(fmt.Sprintf("all nodes of the %s are in one group: use more nodes, or smaller groups", a.subject),
			"topology.global_links", "topology.routing")
	case !a.hasEqualRoutes():
		a.add("there is only one route between two nodes: leave it out", "topology.routing")
	}
	if t.Shape == FatTree && len(t.Down) > 0 {
		a.checkTree()
	}
	unrated := func(l Link) bool { return l.ByteGap == 0 }
	if t.Shape == Graph && !slices.ContainsFunc(t.Links, unrated) && max(a.NIC.ByteGap, a.fastest()) > 0 {
		a.add("every link has a rate of its own: change those", "topology.bandwidth")
	}
}

// checkTree finds the levels of a fat tree that no message climbs to.
func (a *audit) checkTree() {
	t := &a.Topology
	needed := 1
	for span := t.Down[0]; span < a.nodes && needed < t.TreeLevels(); needed++ {
		span *= t.Down[min(needed, len(t.Down)-1)]
	}
	reason := fmt.Sprintf("the %s's nodes need only %s of switches: use more nodes, or lower topology.down",
		a.subject, units.Plural(needed, "level"))
	if t.Levels > max(2, needed) {
		a.add(reason, "topology.levels")
	}
	if below := min(needed-1, len(t.Oversubscription)); !slices.ContainsFunc(t.Oversubscription[:below], aboveOne) &&
		slices.ContainsFunc(t.Oversubscription[below:], aboveOne) {
		a.add(reason, "topology.oversubscription")
	}
}

func aboveOne(ratio float64) bool { return ratio > 1 }

// hasEqualRoutes reports whether a message may have a choice of routes.
func (a *audit) hasEqualRoutes() bool {
	switch t := &a.Topology; t.Shape {
	case Torus:
		return false
	case FatTree: // a leaf with one uplink leaves the choice to the levels above
		return t.TreeLevels() > 2 || len(t.Oversubscription) == 0 || len(t.Down) == 0 ||
			float64(t.Down[0]) > t.Oversubscription[0]
	case Dragonfly: // two groups are joined by an equal share of a group's global links
		groups := (cmp.Or(a.Nodes, a.nodes)-1)/max(1, t.NodesPerRouter*t.RoutersPerGroup) + 1
		return a.nodes == anyNumber || t.RoutersPerGroup*t.GlobalLinks >= 2*(groups-1)
	case Graph:
		vertices := map[string]bool{}
		for _, l := range t.Links {
			vertices[l.A] = true
			vertices[l.B] = true
		}
		return len(t.Links) != len(vertices)-1 // or else it is a tree
	}
	return true
}
