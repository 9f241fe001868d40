package explain_test

import (
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli/internal/study/explain"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

func bind(t *testing.T, name string, call coll.Call) *coll.Program {
	t.Helper()
	return testkit.Must(coll.Bind(testkit.Must(algos.Registry().Find(call.Collective, name))(t), call, nil))(t)
}

func parse(t *testing.T, text string) model.Model { return testkit.Must(model.Parse(text))(t) }

func preset(t *testing.T, name string, overrides ...string) *model.Machine {
	return testkit.Must(testkit.Must(model.Preset(name))(t).With(overrides...))(t)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomModel favours zeros and fractions of a picosecond, where a bound is easiest to undercut.
func randomModel(t *testing.T, random *rand.Rand, presets []*model.Machine) model.Model {
	time := func() model.Time { return pick[model.Time](random, 0, 1, 7, 1000, 150000) }
	rate := func() model.PerByte { return pick[model.PerByte](random, 0, 0.3, 1.4, 82, 5000) }
	uniform := model.LogGP{
		Latency: time(), Overhead: time(), Gap: time(), ByteGap: rate(), ByteOverhead: rate(), Gamma: rate(),
		EagerLimit: pick[int64](random, 0, 64, model.Unlimited),
	}
	switch random.IntN(8) {
	case 3, 4:
		return testkit.Must(uniform.Machine().With("topology={kind: torus, dimensions: [4, 3, 3]}", "cores=8",
			pick(random, "ranks_per_node=1", "ranks_per_node=1", "ranks_per_node=4"), "levels.numa=4",
			pick(random, "deal_over=numa", "deal_over=socket"), pick(random, "tiers.numa.G=0.2ps", "tiers.numa.g=0ps"),
			pick(random, "ports.network=per_link", "ports.network=per_nic"),
			pick(random, "nic.rails=1", "nic.rails=2", "nic={rails: 2, crossing: {latency: 1ps}}"),
			pick(random, "topology.bandwidth=1GB/s", "topology.hop_latency=0ps")))(t)
	case 0:
		return model.Hockney{Alpha: time(), Beta: rate(), Gamma: rate()}
	case 1:
		return uniform
	case 2:
		return testkit.Must(uniform.Machine().With("ranks_per_node=3",
			pick(random, "topology.kind=none", "topology.kind=switch"),
			pick(random, "nic.rails=1", "nic.rails=2", "nic={rails: 2, bandwidth: 1GB/s}")))(t)
	}
	return pick(random, presets...)
}

func randomProgram(t *testing.T, random *rand.Rand, alg *coll.Algorithm, m model.Model) *coll.Program {
	call := coll.Call{Collective: alg.Collective, Ranks: pick(random, 1, 2, 2, 3, 4, 5, 8, 13, 16, 36),
		DType: pick(random, coll.Uint8, coll.Float32)}
	if machine, ok := m.(*model.Machine); ok {
		if machine.Capacity() > 0 {
			call.Ranks = min(call.Ranks, machine.Capacity())
		}
		call.Nodes = testkit.Must(machine.Place(call.Ranks))(t)
		if machine.GPU != nil && random.IntN(2) == 0 {
			call.Memory = coll.CUDA
		}
	}
	if call.Ranks > 4 && random.IntN(5) == 0 {
		call.Set = coll.ActiveSet{Start: 1, Stride: 2, Size: call.Ranks / 2}
	}
	p := call.Members().Size
	call.Root, call.InPlace = call.Members().Rank(random.IntN(p)), alg.Collective.HasInPlace() && random.IntN(3) == 0
	call.Count = pick(random, 0, 1, 3, 100, 1<<18)
	if alg.Collective.HasCounts() && random.IntN(3) > 0 {
		call.Counts = make([]int, p)
		if alg.Collective == coll.Alltoallv {
			call.Counts = make([]int, p*p)
		}
		for i := range call.Counts {
			call.Counts[i] = pick(random, 0, 1, call.Count, call.Count)
		}
	}
	settings := coll.Settings{}
	if staged := algos.Staged(alg); staged != nil && call.Memory == coll.CUDA {
		alg = staged
	}
	for _, param := range alg.Params {
		if len(param.Try) > 0 && call.Count <= 100 { // they cut a large vector into too many fragments
			settings[param.Name] = pick(random, param.Try...)
		} else if param.Max == 1 {
			settings[param.Name] = random.IntN(2)
		}
	}
	program, err := coll.Bind(alg, call, settings)
	if _, unsupported := errors.AsType[*coll.UnsupportedError](err); unsupported {
		return nil
	}
	return testkit.Must(program, err)(t)
}

// withTransports has the terms that a fit writes.
func withTransports(t *testing.T) *model.Machine {
	return testkit.Must(model.ReadMachine(strings.NewReader(`
format: collsim-machine
version: 1
ranks_per_node: 4
reduce: 6GB/s
work_by_size: {16KiB: 0.5, 64MiB: 1}
tiers:
  node: {L: 50ns, o: 110ns, O: 9GB/s, S: 8KiB, receive: {o: 30ns, O: 16GB/s}, fragment: 8KiB, growth: 0.1,
    rendezvous: pull, pull: {copy: 18GB/s, fresh: 40GB/s}, by_size: {O: {16: 1.2, 4KiB: 0.5}}}
  network: {L: 900ns, o: 130ns, G: 12GB/s, O: 10GB/s, S: 32767, receive: {o: 80ns, O: 18GB/s}, fragment: 8KiB,
    rendezvous: rdma, transfers: interleaved, growth: 0.1, by_size: {L: {16: 1, 8KiB: 5}, G: {128KiB: 0.5, 4MiB: 1}}}
`), "fitted"))(t)
}

func TestPulledDataCountsAsSentAndReceived(t *testing.T) {
	const bytes = 1<<20 + 3
	call := coll.Call{Collective: coll.Bcast, Ranks: 4, Nodes: make([]int, 4), Count: bytes, DType: coll.Uint8}
	a := testkit.Must(explain.Run(t.Context(), "", bind(t, "knomial", call), withTransports(t), sim.Options{}))(t)
	for _, r := range a.Ranks {
		sent, received := int64(0), int64(bytes)
		if r.Rank == 0 {
			sent, received = 3*bytes, 0
		}
		if r.Sent != sent || r.Received != received {
			t.Errorf("rank %d sends %d bytes and receives %d, want %d and %d", r.Rank, r.Sent, r.Received, sent, received)
		}
	}
}

func TestPulledDataIsInTheBound(t *testing.T) {
	call := coll.Call{Collective: coll.Bcast, Ranks: 4, Nodes: make([]int, 4), Count: 32e6, DType: coll.Uint8}
	bound := testkit.Must(explain.LowerBound(bind(t, "knomial", call), withTransports(t), 0))(t)
	if bound[0].Name != "copies" || bound.Time() != 800*model.Microsecond { // fresh data is the cheapest
		t.Errorf("the bound is %v", bound)
	}
}

func TestNoAlgorithmBeatsTheBound(t *testing.T) {
	presets := []*model.Machine{withTransports(t)}
	for _, name := range model.PresetNames() {
		presets = append(presets, preset(t, name))
		if name != "laptop" {
			presets = append(presets, preset(t, name, "ranks_per_node=1"),
				preset(t, name, "ranks_per_node=3", "placement=cyclic"))
		}
	}
	tight := map[string]int{}
	for i, alg := range algos.Registry().All() {
		random := rand.New(rand.NewPCG(uint64(i), 1))
		for round := 0; round < 150 && (round < 20 || !alg.UsesHardware); round++ { // those have many more messages
			m := randomModel(t, random, presets)
			p := randomProgram(t, random, alg, m)
			if p == nil {
				continue
			}
			took := testkit.Must(sim.Run(t.Context(), p, m, sim.Options{}))(t).Time
			bound := testkit.Must(explain.LowerBound(p, m, 0))(t)
			if took < bound.Time() {
				t.Fatalf("%v on %v takes %d ps, below the %d of %v", p, m, took, bound.Time(), bound)
			}
			if len(bound) > 0 && float64(took) < 1.05*float64(bound.Time()) {
				tight[bound[0].Name]++
			}
		}
	}
	for _, name := range []string{"latency", "bandwidth", "network", "reduction"} {
		if tight[name] < 5 {
			t.Errorf("the %s term comes within 5%% only %d times: it is too weak to mean anything", name, tight[name])
		}
	}
}

// With costs next to nothing, only the ports and the links hold a kernel up.
func TestNoKernelBeatsTheBound(t *testing.T) {
	free := []string{"gpu.kernel={generation: hopper, switch: {latency: 1ps}}"}
	for _, alg := range algos.Registry().All() {
		for _, ranks := range []int{2, 8, 16} {
			for _, m := range []*model.Machine{preset(t, "h100"), preset(t, "h100", free...)} {
				call := coll.Call{Collective: alg.Collective, Ranks: ranks, Count: 1 << 16, Memory: coll.CUDA}
				call.Nodes = testkit.Must(m.Place(ranks))(t)
				p, err := coll.Bind(alg, call, nil)
				if err != nil || !alg.UsesHardware {
					continue
				}
				took := testkit.Must(sim.Run(t.Context(), p, m, sim.Options{}))(t).Time
				if bound := testkit.Must(explain.LowerBound(p, m, 0))(t); took < bound.Time() {
					t.Fatalf("%v takes %v, below %v", p, took, bound)
				}
			}
		}
	}
}

func TestBoundsWorkedByHand(t *testing.T) {
	call := func(kind coll.Collective, ranks, bytes int) coll.Call {
		return coll.Call{Collective: kind, Ranks: ranks, Count: bytes, DType: coll.Uint8}
	}
	nodes := testkit.Must(parse(t, "loggp:L=10,o=2,g=2,G=1").(model.LogGP).Machine().With("ranks_per_node=4",
		"tiers.socket={L: 1ns}", "topology.kind=switch"))(t)
	for _, c := range []struct {
		call coll.Call
		m    model.Model
		term string
		ns   model.Time
	}{
		{call(coll.Bcast, 9, 1), parse(t, "hockney:alpha=5,beta=1"), "latency", 4 * 5},
		{call(coll.Bcast, 8, 1), parse(t, "loggp:L=6,o=2,g=4,G=0"), "latency", 24}, // the example of the LogP paper
		{call(coll.Allreduce, 4, 400), parse(t, "hockney:alpha=5,beta=2"), "bandwidth", 5 + 600*2},
		{call(coll.Gather, 5, 100), parse(t, "loggp:L=6,o=2,g=4,G=1"), "bandwidth", 10 + 399},
		{call(coll.Reduce, 4, 400), parse(t, "hockney:alpha=0,beta=0,gamma=3"), "reduction", 300 * 3},
		{call(coll.Barrier, 8, 0), nodes, "network", 14},
		{call(coll.Alltoall, 8, 100), nodes, "network", 14 + (16*100-4)/3}, // a link of 1 B/ns, and 4 first bytes every 2 ns
	} {
		got := testkit.Must(explain.LowerBound(bind(t, "ucc_default", c.call), c.m, 0))(t)
		if len(got) == 0 || got[0].Name != c.term || (got.Time()+1)/model.Nanosecond != c.ns {
			t.Errorf("%v %s on %v: got %v, want %d ns of %s", c.call.Collective, c.call.Flags(), c.m, got, int64(c.ns), c.term)
		}
	}
}

func TestTheBoundIsTightWhereMessagesAreFree(t *testing.T) {
	free := parse(t, "loggp:L=1us,G=100Gb/s").(model.LogGP)
	models := []model.Model{
		free, parse(t, "loggp:L=1us,o=0.1ns,G=100Gb/s"), parse(t, "loggp:G=100Gb/s,S=8K"),
		parse(t, "loggp:L=1us,g=0.01ns,G=1ns"),
		testkit.Must(free.Machine().With("topology.kind=switch", "nic.bandwidth=10Gb/s"))(t),
	}
	for _, m := range models {
		for _, dtype := range []coll.DType{coll.Uint8, coll.Float32} {
			p := bind(t, "ring", coll.Call{Collective: coll.Allreduce, Ranks: 8, Count: 1 << 26, DType: dtype})
			a := testkit.Must(explain.Run(t.Context(), "ring", p, m, sim.Options{}))(t)
			if ratio := float64(a.Time) / float64(a.Bound.Time()); ratio < 1 || ratio > 1.02 {
				t.Errorf("a ring of %v on %v takes %.3f times the bound %v", dtype, m, ratio, a.Bound)
			}
		}
	}
}

func TestTheBoundAllowsForAFloodOfTinyMessages(t *testing.T) {
	const count = 20000
	for _, piece := range []int{1, 2} {
		for _, dtype := range []coll.DType{coll.Uint8, coll.Float32} {
			flood := &coll.Algorithm{Collective: coll.Bcast, Name: "flood", Run: func(c coll.Comm, a coll.Args) {
				for i := 0; i < count; i += piece {
					if c.Rank() == 0 {
						c.Send(1, a.Dst.Slice(i, i+piece))
					} else {
						c.Recv(0, a.Dst.Slice(i, i+piece))
					}
				}
			}}
			call := coll.Call{Collective: coll.Bcast, Ranks: 2, Count: count, DType: dtype}
			p := testkit.Must(coll.Bind(flood, call, nil))(t)
			a := testkit.Must(explain.Run(t.Context(), "flood", p, parse(t, "loggp:L=1us,G=1ns"), sim.Options{}))(t)
			if a.Time < a.Bound.Time() || float64(a.Time) > 1.02*float64(a.Bound.Time()) {
				t.Errorf("messages of %d %v take %v, and the bound is %v", piece, dtype, a.Time, a.Bound)
			}
		}
	}
}

// A rendezvous may cut a message into parts that are shorter than an element, each with a free first byte.
func TestNoAlgorithmBeatsTheBoundByRendezvous(t *testing.T) {
	for i, alg := range algos.Registry().All() {
		random := rand.New(rand.NewPCG(uint64(i), 9))
		for range 40 {
			uniform := model.LogGP{
				Latency: pick[model.Time](random, 0, 1, 100, 5000), Overhead: pick[model.Time](random, 0, 0, 1, 100),
				ByteGap: pick[model.PerByte](random, 1.4, 82, 5000), EagerLimit: pick[int64](random, 0, 0, 2, 64),
			}
			m := testkit.Must(uniform.Machine().With("ranks_per_node=3",
				pick(random, "topology.kind=switch", "topology.kind=none"),
				pick(random, "nic.rails=2", "nic.bandwidth=0.1GB/s"),
				pick(random, "what_if.skew=0ns", "what_if.skew=1ns")))(t)
			p := randomProgram(t, random, alg, m)
			if p == nil {
				continue
			}
			if a := testkit.Must(explain.Run(t.Context(), "", p, m, sim.Options{}))(t); a.Time < a.Bound.Time() {
				t.Fatalf("%v on %+v takes %d ps, below %v", p, m, a.Time, a.Bound)
			}
		}
	}
}

func TestTheDocumentHasEveryLinkAndSumsEachClass(t *testing.T) {
	m := preset(t, "infiniband", "ranks_per_node=1",
		"topology={kind: dragonfly, nodes_per_router: 2, routers_per_group: 2, global_links: 2}")
	p := bind(t, "pairwise", coll.Call{Collective: coll.Alltoall, Ranks: 12, Count: 101, DType: coll.Uint8})
	a := testkit.Must(explain.Run(t.Context(), "", p, m, sim.Options{}))(t)
	text := testkit.Must(json.Marshal(a.Document(false)))(t)
	var got struct {
		Links []struct {
			Class string
			Bytes int
		}
		Classes []struct {
			Class string
			Bytes int
		} `json:"link_classes"`
	}
	if err := json.Unmarshal(text, &got); err != nil {
		t.Fatal(err)
	}
	ofLinks, ofClasses := map[string]int{}, map[string]int{}
	for _, l := range got.Links {
		ofLinks[l.Class] += l.Bytes
	}
	for _, c := range got.Classes {
		ofClasses[c.Class] = c.Bytes
	}
	// Each rank sends to 11 others, of which 8 are in other groups.
	if !maps.Equal(ofLinks, ofClasses) || ofClasses["global"] != 12*8*100 || ofClasses["nic-up"] != 12*11*100 {
		t.Errorf("the links carry %v, and the classes %v", ofLinks, ofClasses)
	}
}
