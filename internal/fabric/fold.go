package fabric

import (
	"iter"

	"github.com/collsim/collsim/internal/base/orbit"
	"github.com/collsim/collsim/model"
)

// A Quotient is a fabric on which the ranks below a period stand for all. They keep their own
// peers, paths, ports and routes, and each link stands for all to which the group shifts it.
type Quotient struct {
	orbit.Group
	Whole *Fabric
	// Capacities has the rates of its links.
	Capacities []float64
	// Loose is set if it only resembles the fabric: some links are crossed by a
	// message but not by all of its shifts, and may limit it.
	Loose bool

	images []int32 // by link of the fabric; -1 for one that is left out
}

// InBlocks reports whether each node has the same number of ranks, one after the other.
func (f *Fabric) InBlocks() bool {
	for rank, node := range f.Nodes {
		if node != rank/f.fullest {
			return false
		}
	}
	return len(f.Nodes)%f.fullest == 0
}

// Fold returns the quotient of a fabric that is InBlocks, or nil if that tells the shifts apart.
// roomy leaves the topology's links out, and needs what [Fabric.Roomy] reports.
func (f *Fabric) Fold(g orbit.Group, roomy bool) *Quotient {
	if int(g.Period)%f.fullest != 0 || f.direct != nil || !f.keepsHops(g) {
		return nil
	}
	q := &Quotient{Group: g, Whole: f}
	var levels []levelOrbits
	if f.perRail > f.nicLinks && !roomy {
		if levels = q.foldTree(); levels == nil {
			return nil
		}
	}
	q.images = make([]int32, 0, len(f.Capacities))
	for _, b := range f.blocks {
		switch {
		case b.count == 0:
		case !f.isBetweenNICs(int32(b.first)): // it has the same links for each node
			own := b.count / f.nodes * (int(g.Period) / f.fullest)
			q.add(b.count, own, f.Capacities[b.first:], 1, func(i int) int { return i % own })
		case roomy:
			for range b.count {
				q.images = append(q.images, -1)
			}
		default:
			for _, l := range levels {
				q.add(l.end-l.first, 2*l.groups*l.choices, f.Capacities[b.first+l.first:], l.copies, l.image)
			}
		}
	}
	return q
}

// add makes some links of the next count in the fabric. Each carries so many copies of every flow.
func (q *Quotient) add(count, own int, capacities []float64, copies int, image func(i int) int) {
	first := len(q.Capacities)
	for _, rate := range capacities[:own] {
		q.Capacities = append(q.Capacities, rate/float64(copies))
	}
	for i := range count {
		q.images = append(q.images, int32(first+image(i)))
	}
}

// keepsHops reports whether the shifts of a message have routes of equal latency.
func (f *Fabric) keepsHops(g orbit.Group) bool {
	if f.topology == nil || f.Machine.Topology.HopLatency == 0 {
		return true
	}
	tree, isTree := f.topology.(fatTree)
	for _, level := range tree {
		if !g.Keeps(int32(level.span * f.fullest)) {
			return false
		}
	}
	return isTree
}

// levelOrbits says which links of a level of a fat tree differ in a quotient: those of
// so many groups, and so many of each group's uplinks.
type levelOrbits struct {
	treeLevel
	groups, choices int
	copies          int // of one flow on one link
}

func (l levelOrbits) image(link int) int {
	group, choice := link/2/l.uplinks, link/2%l.uplinks
	return 2*(group%l.groups*l.choices+choice%l.choices) + link%2
}

// foldTree returns nil unless the topology is a fat tree whose routes spread the shifts of a message evenly.
//
// Where a shift can take two nodes of a group into different ones, a link carries at most what it would if
// all messages left their groups. That is a few times the load of a receiver's NIC, so a link with room for that
// limits nothing. But [Fabric.Contended] may leave that NIC out. With one node, the sender's has the same load.
func (q *Quotient) foldTree() (levels []levelOrbits) {
	f := q.Whole
	tree, isTree := f.topology.(fatTree)
	if !isTree || f.Machine.Topology.Hashed {
		return nil
	}
	nodes := int(q.Period) / f.fullest
	isPeriod := func(nodes int) bool { return nodes <= f.nodes && q.With(int32(nodes*f.fullest)).Valid() }
	for _, level := range tree {
		l := levelOrbits{level, max(1, nodes/level.span), min(nodes, level.uplinks), 1}
		if nodes%l.span == 0 && nodes%l.uplinks == 0 {
			levels = append(levels, l)
			continue
		}
		spread := max(nodes, l.uplinks)
		if spread%l.choices != 0 || l.span%spread != 0 || !isPeriod(spread) || q.Radix != 0 && !isPeriod(l.span) {
			return nil
		}
		l.copies = l.span / spread
		if !q.Keeps(int32(l.span * f.fullest)) {
			if l.choices < nodes || !hasRoom(f.Capacities[f.nicLinks+l.first], float64(l.copies)*f.Capacities[0]) {
				return nil
			}
			q.Loose = q.Loose || nodes > 1 && f.fullest <= f.rails
		}
		levels = append(levels, l)
	}
	return levels
}

func hasRoom(capacity, load float64) bool {
	const rounding = 1e-9
	return load <= capacity*(1+rounding)
}

// isBetweenNICs reports whether a link is one of the topology's.
func (f *Fabric) isBetweenNICs(link int32) bool {
	return int(link) < f.rails*f.perRail && int(link)%f.perRail >= f.nicLinks
}

// Roomy reports whether each link of the topology has room for all the NICs that feed it with some
// messages, which come in the order of their senders' nodes. It stops at the first that has not.
func (f *Fabric) Roomy(messages iter.Seq[Message]) bool {
	if f.direct != nil {
		return false
	}
	fed, feeder := make([]float64, len(f.Capacities)), make([]int32, len(f.Capacities))
	var route []int32
	for m := range messages {
		route, _ = f.Route(route[:0], m)
		nic := int32(0)
		for _, link := range route {
			if !f.isBetweenNICs(link) {
				nic = link
			} else if feeder[link] != nic+1 {
				feeder[link] = nic + 1
				fed[link] += f.Capacities[nic]
				if !hasRoom(f.Capacities[link], fed[link]) {
					return false
				}
			}
		}
	}
	return true
}

// Links turns a route of the fabric into one of the quotient, in place.
func (q *Quotient) Links(route []int32) []int32 {
	links := route[:0]
	for _, link := range route {
		if image := q.images[link]; image >= 0 {
			links = append(links, image)
		}
	}
	return links
}

// Reach returns the least and the most of [Fabric.Reach] over the shifts of a message from a rank below the period.
func (q *Quotient) Reach(p *Path, from, to int32) (least, most model.Time) {
	if p.Growth == 0 || !q.Whole.LeavesNode(p) {
		return 0, 0
	}
	nearest, farthest := q.Gaps(from, to, int32(q.Whole.fullest))
	return p.reach(int(nearest)), p.reach(int(farthest))
}
