package fabric

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/model"
)

// maxTableBytes is the most memory that a graph keeps in tables of distances.
const maxTableBytes = 64 << 20

// A graph is an explicit topology, routed by the fewest hops. Vertex i is node i
// for the nodes of the job. Link 2i is cable i as written, and 2i+1 its reverse.
//
// A vertex with only one neighbour is a stub. No route passes through a stub, so
// the search for routes leaves them out, and its cost grows with the switches alone.
type graph struct {
	cables []model.Link
	gap    model.PerByte
	head   []int32   // by link: the vertex that it leads to
	out    [][]int32 // by vertex: its links
	onward [][]int32 // by vertex: those of its links that lead to no stub
	slot   []int32   // by vertex: its place in a table, or -1 for a stub
	beside [][]int32 // by slot: the slots of its neighbours

	targets    []*target // by node
	tableBytes int
	queue      []int32
}

// A target is the neighbours of a destination. All nodes on the same switches share one.
type target struct {
	neighbours []int32 // ascending, without stubs
	links      int     // how many lead onward from them
	distances  table   // from the nearest of them; nil until a route needs it
}

// A table has two bits for each slot: 0 if the search has not come that far, and
// otherwise 1 plus the distance modulo 3. That is enough to tell which of two neighbours is nearer.
type table []byte

func (t table) get(slot int32) byte       { return t[slot>>2] >> (slot & 3 * 2) & 3 }
func (t table) set(slot int32, mark byte) { t[slot>>2] |= mark << (slot & 3 * 2) }

func newGraph(cables []model.Link, nodes int, gap model.PerByte) (*graph, error) {
	if nodes > 2*len(cables) {
		return nil, fmt.Errorf("the job needs %d nodes, more than the graph can have: add to topology.links", nodes)
	}
	g := &graph{cables: cables, gap: gap, out: make([][]int32, nodes)}
	vertices := map[string]int32{}
	for node := range nodes {
		vertices[fmt.Sprint("node", node)] = int32(node)
	}
	for i, c := range cables {
		if c.ByteGap > 0 && gap == 0 {
			return nil, fmt.Errorf(
				"the link from %q to %q has a rate, but the others have none: give topology.bandwidth", c.A, c.B)
		}
		for side, name := range []string{c.A, c.B} {
			if _, ok := vertices[name]; !ok {
				vertices[name] = int32(len(g.out))
				g.out = append(g.out, nil)
			}
			g.out[vertices[name]] = append(g.out[vertices[name]], int32(2*i+side))
		}
		g.head = append(g.head, vertices[c.B], vertices[c.A])
	}
	if node := slices.Index(g.reachable()[:nodes], false); node >= 0 {
		return nil, fmt.Errorf("the graph has no path from node0 to node%d: add to topology.links", node)
	}
	g.findStubs()
	g.findTargets(nodes)
	return g, nil
}

// reachable tells for each vertex whether a path leads to it from node 0.
func (g *graph) reachable() []bool {
	seen := make([]bool, len(g.out))
	seen[0] = true
	for queue := []int32{0}; len(queue) > 0; queue = queue[1:] {
		for _, link := range g.out[queue[0]] {
			if next := g.head[link]; !seen[next] {
				seen[next] = true
				queue = append(queue, next)
			}
		}
	}
	return seen
}

func (g *graph) findStubs() {
	g.slot = slices.Repeat([]int32{-1}, len(g.out))
	for vertex, links := range g.out {
		if slices.ContainsFunc(links, func(link int32) bool { return g.head[link] != g.head[links[0]] }) {
			g.slot[vertex] = int32(len(g.beside))
			g.beside = append(g.beside, nil)
		}
	}
	g.onward = make([][]int32, len(g.out))
	for link, next := range g.head {
		if from := g.head[link^1]; g.slot[next] >= 0 {
			g.onward[from] = append(g.onward[from], int32(link))
		}
	}
	for vertex, slot := range g.slot {
		if slot < 0 {
			continue
		}
		for _, link := range g.onward[vertex] {
			g.beside[slot] = append(g.beside[slot], g.slot[g.head[link]])
		}
	}
}

func (g *graph) findTargets(nodes int) {
	known := map[string]*target{}
	for node := range nodes {
		t := &target{}
		for _, link := range g.onward[node] {
			t.neighbours = append(t.neighbours, g.head[link])
		}
		slices.Sort(t.neighbours)
		t.neighbours = slices.Compact(t.neighbours)
		for _, vertex := range t.neighbours {
			t.links += len(g.onward[vertex])
		}
		key := fmt.Sprint(t.neighbours)
		known[key] = cmp.Or(known[key], t)
		g.targets = append(g.targets, known[key])
	}
}

// search makes a target's table reach a vertex. The first search for a target stops
// there, since many are only ever approached from nearby. A second one goes everywhere.
func (g *graph) search(t *target, vertex int32) {
	whole := t.distances != nil
	if whole {
		clear(t.distances)
	} else {
		g.newTable(t)
	}
	marks, queue := t.distances, g.queue[:0]
	for _, start := range t.neighbours {
		marks.set(g.slot[start], 1)
		queue = append(queue, g.slot[start])
	}
	mark := byte(1)
	for done := 0; done < len(queue) && (whole || marks.get(g.slot[vertex]) == 0); {
		level := queue[done:]
		done = len(queue)
		mark = mark%3 + 1
		for _, slot := range level {
			for _, next := range g.beside[slot] {
				if marks.get(next) == 0 {
					marks.set(next, mark)
					queue = append(queue, next)
				}
			}
		}
	}
	g.queue = queue
}

// newTable gives a target an empty table, and drops all others if memory is used up.
func (g *graph) newTable(t *target) {
	size := len(g.beside)/4 + 1
	if g.tableBytes+size > maxTableBytes {
		for _, other := range g.targets {
			other.distances = nil
		}
		g.tableBytes = 0
	}
	g.tableBytes += size
	t.distances = make(table, size)
}

func (g *graph) links() int { return len(g.head) }

func (g *graph) share(link int) float64 {
	return float64(cmp.Or(g.gap, 1) / cmp.Or(g.cables[link/2].ByteGap, g.gap, 1))
}

// describe classes a link by the names of its ends without their numbers, as in "leaf-spine".
func (g *graph) describe(link int) (name, class string) {
	from, to := g.cables[link/2].A, g.cables[link/2].B
	if link%2 == 1 {
		from, to = to, from
	}
	kind := func(vertex string) string { return cmp.Or(strings.TrimRight(vertex, "0123456789-_"), "switch") }
	return textfile.Printable(from + "/" + to), textfile.Printable(kind(from) + "-" + kind(to))
}

// route takes, at each vertex, one of the links that lead nearer, counted in the order of the file.
func (g *graph) route(route []int32, base int32, from, to, choice int) []int32 {
	var room [32]int32
	for at := int32(from); at != int32(to); {
		nearer := g.nearer(room[:0], at, int32(to))
		link := nearer[choice%len(nearer)]
		choice /= len(nearer)
		route = append(route, base+link)
		at = g.head[link]
	}
	return route
}

// nearer returns the links that lead from a vertex towards a node, ascending. It may use the room of links.
func (g *graph) nearer(links []int32, at, to int32) []int32 {
	if g.slot[at] < 0 {
		return g.out[at]
	}
	t := g.targets[to]
	if _, adjacent := slices.BinarySearch(t.neighbours, at); adjacent {
		return g.reversed(links, g.out[to], at)
	}
	if len(g.onward[at]) > 2*t.links { // a spine's link to a leaf is found sooner from the leaf
		for _, vertex := range t.neighbours {
			links = g.reversed(links, g.onward[vertex], at)
		}
		if len(links) > 0 {
			slices.Sort(links)
			return links
		}
	}
	if t.distances == nil || t.distances.get(g.slot[at]) == 0 {
		g.search(t, at)
	}
	wanted := (t.distances.get(g.slot[at])+1)%3 + 1
	for _, link := range g.onward[at] {
		if t.distances.get(g.slot[g.head[link]]) == wanted {
			links = append(links, link)
		}
	}
	return links
}

// reversed appends the reverse of each candidate that leads to a vertex.
func (g *graph) reversed(links, candidates []int32, vertex int32) []int32 {
	for _, link := range candidates {
		if g.head[link] == vertex {
			links = append(links, link^1)
		}
	}
	return links
}
