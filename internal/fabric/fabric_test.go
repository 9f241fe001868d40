package fabric_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

func compile(t *testing.T, ranks int, overrides ...string) *fabric.Fabric {
	t.Helper()
	m := testkit.Must(model.Default().Machine().With(append([]string{"topology.kind=switch"}, overrides...)...))(t)
	return testkit.Must(fabric.New(m, testkit.Must(m.Place(ranks))(t)))(t)
}

func TestDistanceIsTheInnermostSharedLevel(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		counts := map[string]int{"board": 2 + random.IntN(2), "node": 1}
		counts["socket"] = counts["board"] * (2 + random.IntN(2))
		counts["numa"] = counts["socket"] * (2 + random.IntN(4))
		perNode := 1 + random.IntN(50)
		f := compile(t, 2*perNode, fmt.Sprint("ranks_per_node=", perNode), fmt.Sprint("sockets=", counts["socket"]),
			fmt.Sprint("levels.board=", counts["board"]), fmt.Sprint("levels.numa=", counts["numa"]))
		seen := map[string]bool{}
		for pair := range 4 * perNode * perNode {
			a, b := pair/(2*perNode), pair%(2*perNode)
			want := "network"
			for _, level := range []string{"node", "board", "socket", "numa"} {
				if a*counts[level]/perNode == b*counts[level]/perNode {
					want = level
				}
			}
			if a == b {
				want = "self"
			} else {
				seen[want] = true
			}
			d := f.Distance(int32(a), int32(b))
			if got := f.Levels[d].Name; got != want || !f.MayOccur(d) {
				t.Fatalf("%d a node in %v: ranks %d and %d share %s, want %s", perNode, counts, a, b, got, want)
			}
		}
		if got := f.Distances(); !maps.Equal(got, seen) {
			t.Fatalf("%d a node in %v: the distances are %v, want %v", perNode, counts, got, seen)
		}
	}
}

func TestRoutesWorkedByHand(t *testing.T) {
	const (
		rails   = "ranks_per_node=2; nic.rails=2; ports.network=per_nic"
		across  = rails + "; nic.crossing.latency=5ps"
		torus   = "topology={kind: torus, dimensions: [4, 2], hop_latency: 1ps}"
		domains = "ranks_per_node=8; sockets=2; levels.numa=4; "
	)
	for _, c := range []struct {
		machine  string
		from, to int32
		port     coll.Port
		want     string // the ports, the delay, and each link with its class
	}{
		{rails, 0, 1, 0, "0 0 0"},
		{rails, 1, 2, 0, "2 2 0 node0/up/rail1=nic-up node1/down/rail1=nic-down"},
		{across, 1, 2, 0, "1 1 5 node0/cross-out/rail1=cross-out node0/up/rail0=nic-up node1/down/rail0=nic-down"},
		{across, 1, 2, coll.PortAt(3),
			"2 2 5 node0/up/rail1=nic-up node1/down/rail1=nic-down node1/cross-in/rail0=cross-in"},
		{torus, 0, 3, 0, "0 0 1 node0/up=nic-up router0/dim0-=dim0 node3/down=nic-down"},
		{torus + "; ports.network=per_link", 0, 7, 0, "2 3 2 router0/dim0-=dim0 router3/dim1+=dim1"},
		{torus + "; ports.network=per_link", 0, 4, coll.PortAt(3), "4 4 1 router0/dim1-=dim1"},
		{"topology={kind: fat_tree, down: 2}", 0, 3, 0,
			"0 0 0 node0/up=nic-up leaf0/up1=leaf-up leaf1/down1=leaf-down node3/down=nic-down"},
		{"topology={kind: dragonfly, nodes_per_router: 2, routers_per_group: 2, global_links: 1}", 2, 4, 0,
			"0 0 0 node2/up=nic-up router1/router0=local router0/global0=global node4/down=nic-down"},
		{domains + "tiers.numa.shared=1ns", 6, 7, 0, "0 0 0 node0/numa3/within=numa-within"},
		{domains + "tiers.socket.shared=1ns", 6, 7, 0, "0 0 0 node0/socket1/within=socket-within"},
		{domains + "tiers.node.shared=1ns", 6, 0, 0, "0 0 0 node0/socket1/out=socket-out"},
	} {
		f := compile(t, 8, strings.Split(c.machine, "; ")...)
		m := fabric.Message{From: c.from, To: c.to, Path: f.Path(c.from, c.to, fabric.Host), Port: c.port}
		out, in := f.PortsOf(m, true)
		links, delay := f.Route(nil, m)
		got := fmt.Sprint(out, in, int(delay))
		for _, link := range links {
			got += fmt.Sprintf(" %s=%s", f.Link(int(link)).Name, f.Link(int(link)).Class)
		}
		if got != c.want {
			t.Errorf("from %d to %d with %s:\n got %s\nwant %s", c.from, c.to, c.machine, got, c.want)
		}
	}
}

// The lower bounds rest on this.
func TestEveryMessageTakesAPortThatListsItsPath(t *testing.T) {
	for _, name := range model.PresetNames() {
		m := testkit.Must(model.Preset(name))(t)
		ranks := min(2, cmp.Or(m.Nodes, 2)) * m.RanksPerNode
		f := testkit.Must(fabric.New(m, testkit.Must(m.Place(ranks))(t)))(t)
		for to := range int32(ranks) {
			for _, memory := range []fabric.Memory{fabric.Host, fabric.Device} {
				path := f.Path(1, to, memory)
				out, in := f.PortsOf(fabric.Message{From: 1, To: to, Path: path}, true)
				ports := f.ByPort([]*fabric.Path{path})
				if !slices.Contains(ports[out], path) || !slices.Contains(ports[in], path) || f.Ports > fabric.MostPorts(m) {
					t.Errorf("on %s, a message to rank %d takes the ports %d and %d of %v", name, to, out, in, ports)
				}
			}
		}
	}
}
