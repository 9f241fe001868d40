package sim_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// A slowMachine is docs/machines.md for the reference engine, with links too fast to be contended.
// Its nodes have 8 cores, in 4 domains and 2 sockets.
type slowMachine struct {
	// The tiers are self, domain, socket, node and network. device is nil if the buffers are in host memory.
	host, device  []*model.LogGP
	gamma, copy   model.PerByte
	perNode       int
	turns         int // the groups that ranks are dealt over
	gpuPort       bool
	network       model.NetworkPorts
	rails         int
	crossing, hop model.Time
	kernel        *model.Kernel // if set, all operations are on blocks
}

// slowTorus is the dimensions of a slowMachine with a port for each link.
var slowTorus = []int{3, 2}

func uniformly(m model.LogGP) *slowMachine {
	return &slowMachine{host: []*model.LogGP{4: &m}, gamma: m.Gamma, copy: m.Copy, perNode: 1, turns: 1, rails: 1}
}

func (m *slowMachine) ports() int {
	if !m.gpuPort && m.network == model.SharedPort {
		return 1
	}
	return slowPorts
}

type slowWay struct {
	net, control model.LogGP
	out, in      int
	delay        model.Time
}

// way returns what a message from an operation's rank to its peer uses.
func (m *slowMachine) way(op *slowOp, bulk bool) slowWay {
	core := func(rank int) int { return rank%m.perNode%m.turns*(8/m.turns) + rank%m.perNode/m.turns }
	a, b := core(op.rank), core(op.Peer)
	from, to := op.rank/m.perNode, op.Peer/m.perNode
	level := 4
	if from == to {
		level = slices.IndexFunc([]int{1, 2, 4, 8}, func(cores int) bool { return a/cores == b/cores })
	}
	w := slowWay{control: *cmp.Or(m.host[level:]...)}
	w.net = w.control
	if m.device != nil {
		w.net = *cmp.Or(m.device[level:]...)
	}
	if from == to {
		if bulk && m.gpuPort && m.device != nil {
			w.out, w.in = 1, 1
		}
		return w
	}
	links, named := 1, -1
	if bulk {
		named = op.Class.Port.Index()
	}
	if m.network == model.PortPerLink {
		links = 4
		hops := torusHops(from, to, named%2 == 1)
		w.out, w.in = hops[0], hops[len(hops)-1]
		w.delay = m.hop * model.Time(len(hops))
	}
	own, theirs := a*m.rails/8, b*m.rails/8
	rail := own
	switch {
	case named >= 0:
		rail = named / links % m.rails
	case m.crossing > 0:
		rail = theirs
	}
	for _, end := range []int{own, theirs} {
		if end != rail {
			w.delay += m.crossing
		}
	}
	if m.network != model.SharedPort {
		w.out += 2 + rail*links
		w.in += 2 + rail*links
	}
	return w
}

// torusHops lists the link of each hop: twice its dimension, plus 1 if it goes down.
func torusHops(from, to int, downOnTie bool) (hops []int) {
	for dimension, n := range slowTorus {
		up := (to%n - from%n + n) % n
		if down := n - up; up > 0 && (down < up || down == up && downOnTie) {
			hops = append(hops, slices.Repeat([]int{2*dimension + 1}, down)...)
		} else {
			hops = append(hops, slices.Repeat([]int{2 * dimension}, up)...)
		}
		from /= n
		to /= n
	}
	return hops
}

func randomTiers(random *rand.Rand) []*model.LogGP {
	tiers := make([]*model.LogGP, 5)
	for i := range tiers {
		for wanted := i == 4 || random.IntN(4) > 0; wanted && tiers[i] == nil; {
			if m, ok := randomModel(random).(model.LogGP); ok {
				m.Overhead++ // without any, a flow's end and a rank's next step share an instant
				tiers[i] = &m
			}
		}
	}
	return tiers
}

// randomMachine returns one machine in both forms.
func randomMachine(t *testing.T, random *rand.Rand, onDevice bool) (*slowMachine, *model.Machine) {
	slow := &slowMachine{
		host: randomTiers(random), gamma: 1, copy: 0.3,
		perNode: pick(random, 1, 2, 3, 6), turns: pick(random, 1, 2, 4),
		gpuPort: random.IntN(2) == 0, network: model.NetworkPorts(random.IntN(3)),
		rails: pick(random, 1, 2), crossing: pick[model.Time](random, 0, 7), hop: pick[model.Time](random, 0, 2),
	}
	m := &model.Machine{
		Sockets: 2, Cores: 8, RanksPerNode: slow.perNode, DealOver: map[int]string{2: "socket", 4: "domain"}[slow.turns],
		Levels: []model.Level{{Name: "domain", Count: 4}}, Reduce: slow.gamma, Copy: slow.copy,
		Ports: model.Ports{GPU: slow.gpuPort, Network: slow.network},
		NIC:   model.NIC{Rails: slow.rails, ByteGap: 1e-5, Crossing: model.Transfer{Latency: slow.crossing}},
	}
	set := func(tiers []*model.LogGP, places ...**model.Tier) {
		for i, tier := range tiers {
			if tier != nil {
				*places[i] = tier.Machine().Tiers[model.Network]
			}
		}
	}
	set(slow.host, &m.Tiers[0], &m.Levels[0].Tier, &m.Tiers[1], &m.Tiers[2], &m.Tiers[3])
	if onDevice {
		slow.device = randomTiers(random)
		g := &model.GPU{Reduce: slow.gamma, DeviceToDevice: model.Transfer{ByteGap: slow.copy}}
		set(slow.device, &g.Tiers[0], &m.Levels[0].GPUTier, &g.Tiers[1], &g.Tiers[2], &g.Tiers[3])
		m.GPU = g
	}
	if slow.network == model.PortPerLink {
		m.Topology = model.Topology{Shape: model.Torus, Dimensions: slowTorus, HopLatency: slow.hop}
	}
	return slow, testkit.Must(m.With())(t)
}

// withPorts names a random port for some sends of a schedule.
func withPorts(random *rand.Rand, s *coll.Schedule) *coll.Schedule {
	for _, program := range s.Programs {
		for i := range program.Ops {
			if program.Ops[i].Kind == coll.OpSend && random.IntN(3) == 0 {
				program.Ops[i].Class.Port = coll.PortAt(random.IntN(9))
			}
		}
	}
	return s
}

func putOnDevice(s *coll.Schedule) {
	scratch := coll.ScratchBuffer.At(0)
	for rank, program := range s.Programs {
		s.Programs[rank].Scratch = []coll.Scratch{{Len: 101, Memory: coll.CUDA}}
		for i := range program.Ops {
			op := &program.Ops[i]
			op.Dst.Buf = scratch
			op.A.Buf = scratch
			op.B.Buf = scratch
		}
	}
}

func TestEngineEqualsReferenceWithLevelsAndPorts(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 11))
		s := withPorts(random, randomSchedule(random))
		if seed%2 == 0 {
			putOnDevice(s)
		}
		slow, m := randomMachine(t, random, seed%2 == 0)
		got, want := finish(t, testkit.Must(s.Program())(t), m), (&slowSim{machine: slow}).finish(s, 1)
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d on %+v: the engine gives %d, the reference %d", seed, slow, got, want)
		}
	}
}

func TestAlgorithmsEqualReferenceWithLevelsAndPorts(t *testing.T) {
	for i, alg := range registry.All() {
		random := rand.New(rand.NewPCG(uint64(i), 12))
		slow, m := randomMachine(t, random, false)
		p := randomCall(t, random, alg, 2+random.IntN(5))
		if p == nil {
			continue
		}
		part := p.Parts()[0]
		part.Call.Nodes = testkit.Must(m.Place(p.Ranks()))(t)
		if p, _ = coll.Bind(alg, part.Call, part.Settings); p == nil {
			continue
		}
		got, want := finish(t, p, m), (&slowSim{machine: slow}).finish(testkit.Must(p.Schedule())(t), 4)
		if !slices.Equal(got, want) {
			t.Fatalf("%v on %+v: the engine gives %d, the reference %d", p, slow, got, want)
		}
	}
}

func TestLevelsAndPortsWorkedByHand(t *testing.T) {
	const n = 1001
	numa := []string{"ranks_per_node=8", "sockets=2", "levels.numa=4",
		"tiers={numa: {L: 1ns}, socket: {L: 2ns}, node: {L: 3ns}, network: {L: 4ns}}"}
	ring := []string{"topology={kind: torus, dimensions: 8}"}
	rails := []string{"topology.kind=switch", "ranks_per_node=2", "nic.rails=2", "ports.network=per_nic"}
	bothWays := [][3]int{{0, 1, n}, {0, 7, n}}
	for _, c := range []struct {
		name      string
		overrides []string
		more      string
		messages  [][3]int
		want      model.Time // ns
	}{
		{"one domain", numa, "", [][3]int{{0, 1, n}}, 1},
		{"two domains", numa, "", [][3]int{{1, 2, n}}, 2},
		{"dealt over domains", numa, "deal_over=numa", [][3]int{{0, 4, n}}, 1},
		{"dealt over sockets", numa, "deal_over=socket", [][3]int{{0, 1, n}}, 3},
		{"on the first cores", numa, "cores=32", [][3]int{{0, 7, n}}, 1},
		{"a domain's rate", numa, "tiers.numa.shared=1ns", [][3]int{{0, 1, n}, {1, 0, n}, {2, 3, n}}, 2001},
		{"one queue", ring, "", bothWays, 2120},
		{"a port for each link", ring, "ports.network=per_link", bothWays, 1130},
		{"in from both sides", ring, "ports.network=per_link", [][3]int{{1, 0, n}, {7, 0, n}}, 1130},
		{"out by one link", ring, "ports.network=per_link", [][3]int{{0, 1, n}, {0, 2, n}}, 2120},
		{"memory beside a NIC", rails, "", [][3]int{{0, 1, n}, {0, 2, n}}, 1130},
		{"along a rail", rails, "nic.crossing={latency: 7ns, bandwidth: 2ns}", [][3]int{{0, 2, n}}, 1120},
		{"across rails", rails, "nic.crossing={latency: 7ns, bandwidth: 2ns}", [][3]int{{0, 3, n}}, 2127},
		{"on both rails", rails, "nic.crossing.latency=7ns", [][3]int{{0, 2, n}, {0, 3, n}}, 1137},
	} {
		m := machine(t, append(c.overrides, cmp.Or(c.more, "nodes=0"))...)
		if got := run(t, messages(t, 8, c.messages...), m).Time; got != c.want*model.Nanosecond {
			t.Errorf("%s: got %v, want %d ns", c.name, got, c.want)
		}
	}
}

func TestNamedPortsUseAllNICs(t *testing.T) {
	for _, ports := range []int{1, 4} {
		p := custom(t, 2, 1<<28, func(c coll.Comm, a coll.Args) {
			for i := range 4 {
				part := a.Dst.Slice(i<<26, (i+1)<<26)
				if c.Rank() == 0 {
					c.Class(coll.Class{Port: coll.PortAt(i % ports)}).Send(1, part)
				} else {
					c.Recv(0, part)
				}
			}
		})
		r := run(t, p, testkit.Must(parse(t, "h100").(*model.Machine).With("ranks_per_node=1"))(t))
		if got, want := float64(r.Bytes)/r.Time.Nanoseconds(), 48.9*float64(ports); got > want || got < 0.98*want {
			t.Errorf("%d ports move %.1f GB/s, want nearly %.1f", ports, got, want)
		}
	}
}

// Each of eight rings passes all GPUs of a node, and leaves it on another rail.
func TestRingsFillAllRails(t *testing.T) {
	const ranks, block = 32, 8 << 20
	rings := func(c coll.Comm, a coll.Args) {
		c.Window(8, 8, func(c coll.Comm, ring int) {
			order := make([]int, ranks)
			for i := range order {
				order[i] = i/8*8 + (ring+[]int{i % 8, 7 - i%8}[i/8%2])%8
			}
			me := slices.Index(order, c.Rank())
			c = c.Channel(ring)
			for range ranks - 1 {
				c.Wait(c.Send(order[(me+1)%ranks], a.Dst), c.Recv(order[(me+ranks-1)%ranks], a.Dst))
			}
		})
	}
	call := coll.Call{Collective: coll.Bcast, Ranks: ranks, Count: block, DType: coll.Uint8, Memory: coll.CUDA}
	p := testkit.Must(coll.Bind(&coll.Algorithm{Collective: coll.Bcast, Name: "rings", Run: rings}, call, nil))(t)
	r := testkit.Must(sim.Run(t.Context(), p, parse(t, "h100"), sim.Options{Explain: true}))(t)
	if got := float64(r.Bytes) / ranks / r.Time.Nanoseconds(); got < 330 || got > 8*48.9 {
		t.Errorf("a GPU sends %.0f GB/s, want between 330 and the 391 of all rails", got)
	}
	classes := map[string]int{}
	for _, link := range r.Links {
		classes[link.Class]++
	}
	if got := fmt.Sprint(classes); got != "map[nic-down:32 nic-up:32]" {
		t.Errorf("the links in use are %s, want every NIC and no way across rails", got)
	}
}
