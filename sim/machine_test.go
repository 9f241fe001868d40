package sim_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// machine has a network on which a message of n+1 bytes takes 120 + n ns.
func machine(t testing.TB, overrides ...string) *model.Machine {
	t.Helper()
	return testkit.Must(parse(t, "loggp:L=100,o=10,G=1").(model.LogGP).Machine().With(overrides...))(t)
}

// messages returns a program in which all of {from, to, bytes} are posted at once.
func messages(t *testing.T, ranks int, all ...[3]int) *coll.Program {
	t.Helper()
	s := coll.Schedule{Programs: make([]coll.RankProgram, ranks)}
	for _, m := range all {
		from := &s.Programs[m[0]]
		to := &s.Programs[m[1]]
		span := coll.Span{Len: m[2]}
		from.Ops = append(from.Ops, coll.Op{Kind: coll.OpSend, Peer: m[1], A: span})
		to.Ops = append(to.Ops, coll.Op{Kind: coll.OpRecv, Peer: m[0], Dst: span})
	}
	return testkit.Must(s.Program())(t)
}

func run(t *testing.T, p *coll.Program, m model.Model) sim.Result {
	t.Helper()
	return testkit.Must(sim.Run(t.Context(), p, m, sim.Options{}))(t)
}

var topologies = []string{
	"topology={kind: switch}",
	"topology={kind: fat_tree, levels: 3, down: 2}",
	"topology={kind: fat_tree, down: 2, routing: hashed}",
	"topology={kind: dragonfly, nodes_per_router: 1, routers_per_group: 2, global_links: 2}",
	"topology={kind: torus, dimensions: [3, 2]}",
	"topology={kind: graph, links: [[node0, a], [node1, a], [node2, b], [node3, b], [node4, b], [node5, node4], [a, " +
		"b], [a, b]]}",
}

// With links too fast to matter, all of the machinery must leave the times of loggp as they are.
func TestMachineWithoutContentionEqualsLogGP(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 4))
		s, m := randomSchedule(random), randomModel(random)
		uniform, ok := m.(model.LogGP)
		if !ok {
			continue
		}
		// Without overhead, a flow's end and a rank's next step share an instant, and rounds may differ.
		uniform.Overhead++
		overrides := []string{fmt.Sprint("ranks_per_node=", 1+random.IntN(3)), "nic.bandwidth=1000TB/s",
			pick(random, topologies...)}
		p := testkit.Must(s.Program())(t)
		got, want := finish(t, p, testkit.Must(uniform.Machine().With(overrides[:pick(random, 0, 3, 3, 3)]...))(t)),
			finish(t, p, uniform)
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d on %v with %v: got %d, want %d", seed, uniform, overrides, got, want)
		}
	}
}

func TestLoneMessageCostsWhatLogGPSays(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 5))
		if uniform, ok := randomModel(random).(model.LogGP); ok {
			m := testkit.Must(uniform.Machine().With(pick(random, topologies...),
				fmt.Sprint("ranks_per_node=", 1+random.IntN(2))))(t)
			p := messages(t, 6, [3]int{random.IntN(6), random.IntN(6), random.IntN(pick(random, 3, 20, 1<<30))})
			if got, want := finish(t, p, m), finish(t, p, uniform); !slices.Equal(got, want) {
				t.Fatalf("seed %d on %v: got %d, want %d", seed, uniform, got, want)
			}
		}
	}
}

func TestMachineTimesWorkedByHand(t *testing.T) {
	const n = 1001
	tiers := "tiers={self: {L: 1ns}, socket: {L: 2ns}, node: {L: 3ns}, network: {L: 4ns}}"
	across := [][3]int{{0, 2, n}, {1, 3, n}}
	for _, c := range []struct {
		name      string
		overrides []string
		messages  [][3]int
		want      model.Time // ns
	}{
		{"self", []string{tiers, "sockets=2", "ranks_per_node=4"}, [][3]int{{1, 1, n}}, 1},
		{"socket", []string{tiers, "sockets=2", "ranks_per_node=4"}, [][3]int{{0, 1, n}}, 2},
		{"node", []string{tiers, "sockets=2", "ranks_per_node=4"}, [][3]int{{1, 2, n}}, 3},
		{"network", []string{tiers, "sockets=2", "ranks_per_node=4"}, [][3]int{{3, 4, n}}, 4},
		{"cyclic", []string{tiers, "ranks_per_node=4", "placement=cyclic"}, [][3]int{{0, 1, n}}, 4},
		{"below a piece", []string{"tiers.network.from.1002.L=1us"}, [][3]int{{0, 1, n}}, 1120},
		{"in a piece", []string{"tiers.network.from.1001.L=1us"}, [][3]int{{0, 1, n}}, 2020},
		{"no overtaking", []string{"tiers.network.from.1001.L=5us"}, [][3]int{{0, 1, n}, {0, 1, 1}}, 6020},
		{"a tier's own S", []string{"ranks_per_node=2", "tiers.socket.S=0"}, [][3]int{{0, 1, n}, {2, 4, n}}, 1360},
		{"one NIC for two", []string{"ranks_per_node=2", "topology.kind=switch"}, across, 2120},
		{"the shorter leaves", []string{"ranks_per_node=2", "topology.kind=switch"}, [][3]int{{0, 2, n}, {1, 3, 501}}, 1620},
		{"the next waits", []string{"ranks_per_node=2", "topology.kind=switch"},
			[][3]int{{0, 2, n}, {1, 3, n}, {0, 4, n}}, 3120},
		{"rendezvous on one NIC", []string{"ranks_per_node=2", "topology.kind=switch", "tiers.network.S=0"}, across, 2360},
		{"two rails", []string{"ranks_per_node=2", "topology.kind=switch", "nic.rails=2"}, across, 1120},
		{"a slow rail", []string{"topology.kind=switch", "nic={rails: 2, bandwidth: 4ns}"}, across[:1], 4120},
		{"striped", []string{"topology.kind=switch", "nic={rails: 2, bandwidth: 4ns, use: striped}"}, across[:1], 2120},
		{"shared socket", []string{"ranks_per_node=4", "tiers.socket.shared=1ns"}, across, 2120},
		{"full tree", []string{"topology={kind: fat_tree, down: 2}"}, across, 1120},
		{"oversubscribed", []string{"topology={kind: fat_tree, down: 2, oversubscription: 2}"}, across, 2120},
		{"routes collide", []string{"topology={kind: fat_tree, down: 2}"}, [][3]int{{0, 2, n}, {1, 4, n}}, 2120},
		{"under one leaf", []string{"topology={kind: fat_tree, down: 4, oversubscription: 4}"}, across, 1120},
		{"hops in a tree", []string{"topology={kind: fat_tree, levels: 3, down: 2, hop_latency: 5ns}"},
			[][3]int{{0, 7, n}}, 1140},
		{"ring", []string{"topology={kind: torus, dimensions: 8, hop_latency: 5ns}"}, across, 2130},
		{"round the back", []string{"topology={kind: torus, dimensions: [4, 2], hop_latency: 5ns}"},
			[][3]int{{0, 7, n}}, 1130},
		{"one global link", []string{"topology={kind: dragonfly, nodes_per_router: 1, routers_per_group: 4, global_links: 1}",
			"nodes=20"}, [][3]int{{0, 4, n}, {1, 5, n}}, 2120},
		{"slow link", []string{"topology.kind=switch", "what_if.slow_links.node2/down=3"}, across, 3120},
		{"another slow link", []string{"topology.kind=switch", "what_if.slow_links.node2/up=3"}, across, 1120},
		{"slow rank", []string{"what_if.slow_ranks.0=3"}, across, 1140},
		{"late rank", []string{"what_if.late_ranks.1=7ns"}, across, 1127},
	} {
		if got := run(t, messages(t, 8, c.messages...), machine(t, c.overrides...)).Time; got != c.want*model.Nanosecond {
			t.Errorf("%s: got %v, want %d ns", c.name, got, c.want)
		}
	}
}

func TestAlltoallCannotBeatTheBisection(t *testing.T) {
	const ranks, block = 16, 1 << 16
	for _, name := range []string{"pairwise", "bruck"} {
		p := bind(t, name, coll.Call{Collective: coll.Alltoall, Ranks: ranks, Count: block, DType: coll.Uint8}, nil)
		bound := model.Time(ranks/2*ranks/2*(block-1)) * model.Nanosecond // over the one link between the halves
		if free := run(t, p, machine(t)).Time; free >= bound {
			t.Fatalf("%s takes %v even without contention, so the bound of %v shows nothing", name, free, bound)
		}
		if got := run(t, p, machine(t, "topology={kind: fat_tree, down: 8, oversubscription: 8}")).Time; got < bound ||
			got > 2*bound {
			t.Errorf("%s takes %v, and the bisection %v", name, got, bound)
		}
	}
}

func TestLanesEqualStoredScheduleOnMachines(t *testing.T) {
	for i, alg := range registry.All() {
		random := rand.New(rand.NewPCG(uint64(i), 6))
		m := testkit.Must(testkit.Must(model.Preset(pick(random, "h100", "mi250x")))(t).With("nic.rails=1",
			"what_if={skew: 3us, noise: 10%}"))(t)
		if p := randomCall(t, random, alg, 2+random.IntN(20)); p != nil {
			part := p.Parts()[0]
			part.Call.Memory = coll.CUDA
			part.Call.MemoryRanks = pick(random, nil, []int{1})
			part.Call.Vector = coll.Vector{Block: 2, Stride: 3}
			p, err := coll.Bind(alg, part.Call, part.Settings)
			if _, unsupported := errors.AsType[*coll.UnsupportedError](err); unsupported {
				continue
			}
			testkit.Must(p, err)(t)
			stored := testkit.Must(testkit.Must(p.Schedule())(t).Program())(t)
			if !slices.Equal(finish(t, p, m), finish(t, stored, m)) || run(t, p, m).Scratch != run(t, stored, m).Scratch {
				t.Errorf("%v on %v: lanes and stored schedule differ", p, m)
			}
		}
	}
}

func TestSkewAndNoiseFollowTheSeed(t *testing.T) {
	p := bind(t, "knomial", coll.Call{Collective: coll.Barrier, Ranks: 64}, nil)
	calm := run(t, p, machine(t)).Time
	for whatIf, most := range map[string]model.Time{
		"what_if.skew=1us": 2*calm + model.Microsecond, "what_if.noise=20%": 2 * calm,
	} {
		at := func(seed string) model.Time { return run(t, p, machine(t, whatIf, "what_if.seed="+seed)).Time }
		if got := at("1"); got != at("1") || got == at("2") || got <= calm || got > most {
			t.Errorf("%s gives %v and with another seed %v; undisturbed %v", whatIf, got, at("2"), calm)
		}
	}
}

func TestDeviceCosts(t *testing.T) {
	m := machine(t, "reduce=2ns", "copy=3ns", `gpu={launch: 1us, reduce: 5ns, tiers: {network: {L: 300ns, o: 20ns, G: 2ns}},
		host_to_device: {latency: 10ns, bandwidth: 1ns}, device_to_host: {latency: 20ns, bandwidth: 1ns}, device_to_device: {latency: 30ns}}`)
	host := func(c coll.Comm) coll.Span { return c.ScratchIn(coll.Host, 11) }
	for _, c := range []struct {
		name  string
		ranks []int
		gaps  bool
		run   func(c coll.Comm, a coll.Args)
		want  model.Time // ns
	}{
		{"device to device", nil, false, flatBcast, 360},
		{"device to host", []int{0}, false, flatBcast, 360},
		{"host to device", []int{1}, false, flatBcast, 360},
		{"host to host", []int{}, false, flatBcast, 130},
		{"kernel", nil, false, func(c coll.Comm, a coll.Args) { c.Reduce(a.Dst, a.Dst, c.Scratch(11)) }, 1055},
		{"host reduction", nil, false, func(c coll.Comm, _ coll.Args) { c.Reduce(host(c), host(c), host(c)) }, 22},
		{"copy up", nil, false, func(c coll.Comm, a coll.Args) { c.Copy(a.Dst, host(c)) }, 21},
		{"copy down", nil, false, func(c coll.Comm, a coll.Args) { c.Copy(host(c), a.Dst) }, 31},
		{"copy across", nil, false, func(c coll.Comm, a coll.Args) { c.Copy(c.Scratch(11), a.Dst) }, 30},
		{"packing", nil, true, func(c coll.Comm, a coll.Args) { c.Copy(host(c), a.Dst) }, 1031},
		{"gaps and all", nil, true, func(c coll.Comm, a coll.Args) { c.CopyWithGaps(host(c), a.Dst) }, 20 + 41},
	} {
		call := coll.Call{Collective: coll.Bcast, Ranks: 2, Count: 11, DType: coll.Uint8, Memory: coll.CUDA,
			MemoryRanks: c.ranks}
		if c.gaps {
			call.Vector = coll.Vector{Block: 1, Stride: 4}
		}
		p := testkit.Must(coll.Bind(&coll.Algorithm{Collective: coll.Bcast, Name: "custom", Run: c.run}, call, nil))(t)
		if got := run(t, p, m).Time; got != c.want*model.Nanosecond {
			t.Errorf("%s: got %v, want %d ns", c.name, got, c.want)
		}
	}
}

func TestScratchIsThatOfTheHungriestRank(t *testing.T) {
	p := custom(t, 3, 1, func(c coll.Comm, _ coll.Args) {
		c.Window(2, 1, func(c coll.Comm, _ int) { c.Scratch(10 * c.Rank()) })
		c.In(coll.CUDA).Scratch(7 - c.Rank())
	})
	if got := run(t, p, model.Default()).Scratch; got != [2]int64{40, 7} {
		t.Errorf("got %v", got)
	}
}

func TestMachineErrors(t *testing.T) {
	for want, overrides := range map[string][]string{
		"do not fit":             {"nodes=2"},
		"needs tiers.network":    {"tiers={socket: {L: 1ns}}"},
		"the torus has 4 nodes":  {"topology={kind: torus, dimensions: [2, 2]}"},
		"the fat tree holds 4":   {"topology={kind: fat_tree, down: [2, 2]}"},
		"only 1 global link":     {"topology={kind: dragonfly, nodes_per_router: 1, routers_per_group: 1, global_links: 1}"},
		"no path from node0":     {topologies[5]},
		`is named "node9"`:       {"topology.kind=switch", "what_if.slow_links.node9=2"},
		"crosses no shared link": {"what_if.slow_links.node1=2"},
		"rank 8 cannot be slow":  {"what_if.slow_ranks.8=2"},
		"check the model's unit": {"topology.kind=switch", "nic.bandwidth=1000s"},
	} {
		if _, err := sim.Run(t.Context(), messages(t, 8, [3]int{0, 7, 1 << 20}), machine(t, overrides...),
			sim.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", overrides, err, want)
		}
	}
}
