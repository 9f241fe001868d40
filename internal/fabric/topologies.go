package fabric

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// newTopology returns the machine's topology for a job on its first nodes. gap is that of an ordinary link.
func newTopology(m *model.Machine, nodes int, gap model.PerByte) (topology, error) {
	switch t := &m.Topology; t.Shape {
	case model.FatTree:
		return newFatTree(t, nodes)
	case model.Dragonfly:
		return newDragonfly(t, cmp.Or(m.Nodes, nodes))
	case model.Torus:
		return newTorus(t.Dimensions, nodes)
	case model.Graph:
		return newGraph(t.Links, nodes, gap)
	default:
		return fatTree{}, nil // one switch
	}
}

// A fatTree lists the levels below its top, from the leaves.
type fatTree []treeLevel

// A treeLevel cuts the nodes into groups, each with its own switches and uplinks.
type treeLevel struct {
	span, uplinks int // of a group: its nodes, and its links to the level above
	first, end    int // the level's links; an uplink is followed by its reverse
	share         float64
}

func newFatTree(t *model.Topology, nodes int) (tree fatTree, err error) {
	level := treeLevel{span: 1, uplinks: 1, share: 1}
	for i := 0; i < t.TreeLevels()-1; i++ {
		down, ratio := t.Down[min(i, len(t.Down)-1)], 1.0
		level.span *= down
		if level.span >= nodes {
			return tree, nil // the job goes no higher
		}
		if i < len(t.Oversubscription) {
			ratio = t.Oversubscription[i]
		}
		// Where the ratio does not divide the ports, slower links make up the difference.
		up := math.Ceil(float64(down) / ratio)
		level.uplinks, level.share = level.uplinks*int(up), level.share*float64(down)/ratio/up
		level.first, level.end = level.end, level.end+2*level.uplinks*((nodes-1)/level.span+1)
		tree = append(tree, level)
	}
	if len(t.Down) == t.TreeLevels() && level.span*t.Down[len(tree)] < nodes {
		return nil, fmt.Errorf("the fat tree holds %s, and the job needs %d: raise topology.down or topology.levels",
			units.Plural(level.span*t.Down[len(tree)], "node"), nodes)
	}
	return tree, nil
}

func (t fatTree) links() int {
	if len(t) == 0 {
		return 0
	}
	return t[len(t)-1].end
}

func (t fatTree) levelOf(link int) int {
	return slices.IndexFunc(t, func(l treeLevel) bool { return link < l.end })
}

func (t fatTree) share(link int) float64 { return t[t.levelOf(link)].share }

func (t fatTree) describe(link int) (name, class string) {
	i := t.levelOf(link)
	at, way := (link-t[i].first)/2, [...]string{"up", "down"}[link%2]
	group, class := "leaf", "leaf-"+way
	if i > 0 {
		group = fmt.Sprintf("level%d-", i+1)
		class = group + way
	}
	return fmt.Sprintf("%s%d/%s%d", group, at/t[i].uplinks, way, at%t[i].uplinks), class
}

func (t fatTree) route(route []int32, base int32, from, to, choice int) []int32 {
	for i := range t {
		level := &t[i]
		a, b := uint32(from)/uint32(level.span), uint32(to)/uint32(level.span)
		if a == b {
			break
		}
		first, each := base+int32(level.first)+2*int32(uint32(choice)%uint32(level.uplinks)), 2*int32(level.uplinks)
		route = append(route, first+int32(a)*each, first+int32(b)*each+1)
	}
	return route
}

// A dragonfly joins all routers of a group to each other, and every two groups
// by the same number of global links. A router's links are one to each router of
// its group, and then its global ones.
type dragonfly struct {
	nodes, routers, globals int // of a router, of a group, of a router
	groups, parallel        int
}

func newDragonfly(t *model.Topology, nodes int) (*dragonfly, error) {
	d := &dragonfly{nodes: t.NodesPerRouter, routers: t.RoutersPerGroup, globals: t.GlobalLinks}
	d.groups = (nodes-1)/(d.nodes*d.routers) + 1
	if d.parallel = d.routers * d.globals / max(1, d.groups-1); d.parallel == 0 {
		return nil, fmt.Errorf(
			"%d nodes make %d groups, but a group has only %s: raise topology.global_links or topology.routers_per_group",
			nodes, d.groups, units.Plural(d.routers*d.globals, "global link"))
	}
	return d, nil
}

func (d *dragonfly) links() int { return d.groups * d.routers * (d.routers + d.globals) }

func (*dragonfly) share(int) float64 { return 1 }

func (d *dragonfly) describe(link int) (name, class string) {
	router, port := link/(d.routers+d.globals), link%(d.routers+d.globals)
	if port >= d.routers {
		return fmt.Sprintf("router%d/global%d", router, port-d.routers), "global"
	}
	return fmt.Sprintf("router%d/router%d", router, router/d.routers*d.routers+port), "local"
}

func (d *dragonfly) route(route []int32, base int32, from, to, choice int) []int32 {
	cross := func(router, port int) { route = append(route, base+int32(router*(d.routers+d.globals)+port)) }
	// gate returns the router and the global port by which one group reaches another.
	gate := func(group, other int) (router, port int) {
		at := (other-group-1+d.groups)%d.groups + choice%d.parallel*(d.groups-1)
		return group*d.routers + at/d.globals, d.routers + at%d.globals
	}
	from, to = from/d.nodes, to/d.nodes
	if a, b := from/d.routers, to/d.routers; a != b {
		exit, port := gate(a, b)
		if exit != from {
			cross(from, exit%d.routers)
		}
		cross(exit, port)
		from, _ = gate(b, a)
	}
	if from != to {
		cross(from, to%d.routers)
	}
	return route
}

// A torus has a router at each node, whose first coordinate runs fastest. Each
// has a link upward and one downward in every dimension.
type torus struct {
	dimensions []int
	size       int
}

func newTorus(dimensions []int, nodes int) (*torus, error) {
	t := &torus{dimensions, 1}
	for _, n := range dimensions {
		t.size = min(t.size*n, maxLinks)
	}
	if t.size < nodes {
		return nil, fmt.Errorf("the torus has %s, and the job needs %d: enlarge topology.dimensions",
			units.Plural(t.size, "node"), nodes)
	}
	return t, nil
}

func (t *torus) links() int { return t.size * 2 * len(t.dimensions) }

func (*torus) share(int) float64 { return 1 }

func (t *torus) describe(link int) (name, class string) {
	class = fmt.Sprint("dim", link/2%len(t.dimensions))
	return fmt.Sprintf("router%d/%s%c", link/2/len(t.dimensions), class, "+-"[link%2]), class
}

func (t *torus) route(route []int32, base int32, from, to, _ int) []int32 {
	return t.routeBy(route, base, from, to, coll.AnyPort)
}

// downward is 1 if the way between two places of a ring of n goes down, and else 0. It is
// the shorter way. On a tie it goes up, unless the message names a port with an odd index.
func downward(at, goal, n int, port coll.Port) int {
	if up := 2 * ((goal - at + n) % n); up > n || up == n && port.Index()%2 == 1 {
		return 1
	}
	return 0
}

// routeBy goes through the dimensions in order.
func (t *torus) routeBy(route []int32, base int32, from, to int, port coll.Port) []int32 {
	stride := 1
	for i, n := range t.dimensions {
		at, goal := from/stride%n, to/stride%n
		down := downward(at, goal, n, port)
		for at != goal {
			next := (at + 1 + down*(n-2)) % n
			route = append(route, base+int32((from*len(t.dimensions)+i)*2+down))
			from += (next - at) * stride
			at = next
		}
		stride *= n
	}
	return route
}

// ends returns the dimension and direction of a route's first link and of its last, as a router numbers its links.
func (t *torus) ends(from, to int, port coll.Port) (first, last int) {
	first = -1
	for i, n := range t.dimensions {
		if from%n != to%n {
			last = 2*i + downward(from%n, to%n, n, port)
			if first < 0 {
				first = last
			}
		}
		from /= n
		to /= n
	}
	return first, last
}
