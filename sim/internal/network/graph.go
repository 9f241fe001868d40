package network

import (
	"cmp"
	"fmt"

	"github.com/collsim/collsim/model"
)

// A graph is an explicit topology, routed by the fewest hops. Vertex i is node i
// for the nodes of the job. Link 2i is cable i as written, and 2i+1 its reverse.
type graph struct {
	cables []model.Link
	gap    model.PerByte
	head   []int32   // by link: the vertex that it leads to
	out    [][]int32 // by vertex: its links
	hops   [][]int32 // by destination, once needed: each vertex's distance plus 1
	known  int       // the entries of hops
}

func newGraph(cables []model.Link, nodes int, gap model.PerByte) (*graph, error) {
	if nodes > 2*len(cables) {
		return nil, fmt.Errorf("the job needs %d nodes, more than the graph can have: add to topology.links", nodes)
	}
	g, vertices := &graph{cables: cables, gap: gap, out: make([][]int32, nodes), hops: make([][]int32, nodes)}, map[string]int32{}
	for node := range nodes {
		vertices[fmt.Sprint("node", node)] = int32(node)
	}
	for i, c := range cables {
		if c.ByteGap > 0 && gap == 0 {
			return nil, fmt.Errorf("the link from %s to %s has a rate, but the others have none: give topology.bandwidth", c.A, c.B)
		}
		for side, name := range []string{c.A, c.B} {
			if _, ok := vertices[name]; !ok {
				vertices[name], g.out = int32(len(g.out)), append(g.out, nil)
			}
			g.out[vertices[name]] = append(g.out[vertices[name]], int32(2*i+side))
		}
		g.head = append(g.head, vertices[c.B], vertices[c.A])
	}
	for node, hops := range g.distances(0)[:nodes] {
		if hops == 0 {
			return nil, fmt.Errorf("the graph has no path from node0 to node%d: add to topology.links", node)
		}
	}
	return g, nil
}

func (g *graph) distances(to int) []int32 {
	if g.hops[to] == nil {
		if g.known += len(g.out); g.known > 1<<28 {
			clear(g.hops)
			g.known = 0
		}
		hops := make([]int32, len(g.out))
		hops[to] = 1
		for queue := []int32{int32(to)}; len(queue) > 0; queue = queue[1:] {
			for _, link := range g.out[queue[0]] {
				if next := g.head[link]; hops[next] == 0 {
					hops[next], queue = hops[queue[0]]+1, append(queue, next)
				}
			}
		}
		g.hops[to] = hops
	}
	return g.hops[to]
}

func (g *graph) links() int { return len(g.head) }

func (g *graph) describe(link int) (name func() string, share float64) {
	c := g.cables[link/2]
	if link%2 == 1 {
		c.A, c.B = c.B, c.A
	}
	return func() string { return c.A + "/" + c.B }, float64(cmp.Or(g.gap, 1) / cmp.Or(c.ByteGap, g.gap, 1))
}

func (g *graph) route(route []int32, base int32, from, to, choice int) []int32 {
	var room [32]int32
	for at, hops := int32(from), g.distances(to); hops[at] > 1; {
		nearer := room[:0]
		for _, link := range g.out[at] {
			if hops[g.head[link]] < hops[at] {
				nearer = append(nearer, link)
			}
		}
		link := nearer[choice%len(nearer)]
		route, at, choice = append(route, base+link), g.head[link], choice/len(nearer)
	}
	return route
}
