package fabric

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collsim/collsim/model"
)

// plainRoute searches the whole graph from the destination.
func plainRoute(g *graph, from, to, choice int) (route []int32) {
	hops := map[int32]int{int32(to): 1}
	for queue := []int32{int32(to)}; len(queue) > 0; queue = queue[1:] {
		for _, link := range g.out[queue[0]] {
			if next := g.head[link]; hops[next] == 0 {
				hops[next] = hops[queue[0]] + 1
				queue = append(queue, next)
			}
		}
	}
	for at := int32(from); at != int32(to); {
		astray := func(link int32) bool { return hops[g.head[link]] >= hops[at] }
		nearer := slices.DeleteFunc(slices.Clone(g.out[at]), astray)
		link := nearer[choice%len(nearer)]
		choice /= len(nearer)
		route = append(route, link)
		at = g.head[link]
	}
	return route
}

func TestGraphRoutesEqualThoseOfAPlainSearch(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 1))
		nodes := 2 + random.IntN(20)
		var names []string
		for i := range random.IntN(12) {
			names = append(names, fmt.Sprint("switch", i))
		}
		for i := range nodes {
			names = append(names, fmt.Sprint("node", i))
		}
		var cables []model.Link
		hubs := 1 + random.IntN(len(names))
		for i := 1; i < len(names); i++ {
			cables = append(cables, model.Link{A: names[i], B: names[random.IntN(min(i, hubs))]})
		}
		for range random.IntN(3) * random.IntN(15) {
			if a, b := names[random.IntN(hubs)], names[random.IntN(len(names))]; a != b {
				cables = append(cables, model.Link{A: a, B: b})
			}
		}
		random.Shuffle(len(cables), func(i, j int) { cables[i], cables[j] = cables[j], cables[i] })
		g, err := newGraph(cables, nodes, 1)
		if err != nil {
			t.Fatal(err)
		}
		for i := range 100 {
			if i == 50 {
				g.tableBytes = maxTableBytes // the next new table drops all others
			}
			from, to := random.IntN(nodes), random.IntN(nodes)
			choice := random.IntN(1000)
			got, want := g.route(nil, 0, from, to, choice), plainRoute(g, from, to, choice)
			if !slices.Equal(got, want) {
				t.Fatalf("from %d to %d in %v: got the links %v, want %v", from, to, cables, got, want)
			}
		}
	}
}

func TestTablesGrowWithTheSwitchesAlone(t *testing.T) {
	const leaves, nodes = 100, 10000
	var cables []model.Link
	for node := range nodes {
		cables = append(cables, model.Link{A: fmt.Sprint("node", node), B: fmt.Sprint("leaf", node%leaves)})
	}
	for leaf := range leaves {
		cables = append(cables, model.Link{A: fmt.Sprint("leaf", leaf), B: "spine"})
	}
	g, err := newGraph(cables, nodes, 1)
	if err != nil {
		t.Fatal(err)
	}
	for to := 1; to < nodes; to++ {
		g.route(nil, 0, 0, to, to)
	}
	if g.tableBytes > leaves*leaves {
		t.Errorf("the tables take %d bytes", g.tableBytes)
	}
}
