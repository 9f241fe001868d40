package sim_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

func TestTransportTimesWorkedByHand(t *testing.T) {
	const pull = "ranks_per_node=4|tiers.node={L: 100ns, o: 10ns, S: 0, rendezvous: pull, setup: 500ns, pull: {copy: 1ns}}"
	const uplink = "|sockets=2|tiers.socket={L: 100ns, o: 10ns, S: 0, rendezvous: pull, setup: 500ns, " +
		"pull: {copy: 1ns, uplink: 2ns}}"
	one, both := [][3]int{{0, 1, 1001}}, [][3]int{{0, 1, 1001}, {1, 0, 1001}}
	fan, pairs := [][3]int{{0, 1, 1000}, {0, 2, 1000}}, [][3]int{{0, 2, 1000}, {1, 3, 1000}}
	for _, c := range []struct {
		keys     string
		messages [][3]int
		want     model.Time
	}{
		{"~receive={o: 30ns, O: 2ns}", one, 10 + 100 + 30 + 2000},
		{"~G=0ns|~O=1ns|~receive={o: 10ns, O: 2ns}|~fragment=100", one, 110 + 100 + 2010},
		{"~G=0ns|~O=2ns|~receive={o: 10ns, O: 1ns}|~fragment=100", one, 2010 + 100 + 110},
		{"~O=5ns|~S=0|~rendezvous=rdma|~setup=500ns", one, 240 + 500 + 1120},
		{"~by_size.G={1: 1, 1002001: 3}", one, 2120},
		{"~O=1ns|~by_size.O={1: 3}", one, 3120},
		{"~S=0|~by_size.opposed={1: 2}", both, 240 + 2120},
		{"~S=0|~by_size.opposed={1: 2}", [][3]int{{0, 1, 1001}, {1, 2, 1001}}, 240 + 1120},
		{"~growth=50%", one, 1120},
		{"~growth=50%", [][3]int{{0, 2, 1001}}, 1170},
		{"~growth=50%|~S=0", [][3]int{{0, 2, 1001}}, 340 + 1170},
		{"~by_size.L={1: 3}", one, 1320},
		{"~by_size.L={1: 3}", [][3]int{{0, 1, 1001}, {0, 1, 1001}}, 2320},
		{"topology.kind=switch|ranks_per_node=2|tiers.node={}|~S=0|~by_size.opposed={1: 2}",
			[][3]int{{0, 2, 1001}, {2, 0, 1001}, {1, 3, 1001}, {3, 1, 1001}}, 240 + 4120},
		{pull, fan[:1], 120 + 500 + 1000 + 120},
		{pull, fan, 10 + 1740},
		{pull + "|tiers.node.growth=100%", fan[:1], 240 + 500 + 1000 + 240},
		{pull + "|tiers.node.by_size.copy={1: 2}", fan[:1], 2740},
		{pull + "|tiers.node.pull.readers=1ns", fan, 10 + 2740},
		{pull + "|tiers.node.pull.readers=1ns", pairs, 1740},
		{pull + "|tiers.node.pull.group=1ns", pairs, 2740},
		{pull + uplink, pairs, 3740},
		{pull + uplink, [][3]int{{0, 1, 1000}, {1, 0, 1000}}, 1740},
	} {
		m := machine(t, strings.Split(strings.ReplaceAll(c.keys, "~", "tiers.network."), "|")...)
		if got := run(t, messages(t, 4, c.messages...), m).Time; got != c.want*model.Nanosecond {
			t.Errorf("%s: %v take %v, want %d ns", c.keys, c.messages, got, c.want)
		}
	}
}

func TestOnlyDataThatWasReceivedIsFresh(t *testing.T) {
	m := machine(t, "ranks_per_node=3", "copy=1ns", "work_by_size={1: 7}",
		"tiers.node={S: 0, L: 0ns, o: 1ps, rendezvous: pull, pull: {copy: 1ns, fresh: 3ns}, by_size: {fresh: {1: 2}}}")
	for want, onward := range map[model.Time]func(a coll.Args) coll.Span{
		7000 + 1000 + 6000: func(a coll.Args) coll.Span { return a.Dst },
		7000 + 1000 + 1000: func(a coll.Args) coll.Span { return a.Src },
	} {
		chain := &coll.Algorithm{Collective: coll.Allreduce, Name: "chain", Run: func(c coll.Comm, a coll.Args) {
			if c.Rank() == 0 {
				c.Copy(a.Dst, a.Src)
			} else {
				c.Wait(c.Recv(c.Rank()-1, a.Dst))
			}
			if c.Rank() < 2 {
				c.Wait(c.Send(c.Rank()+1, onward(a)))
			}
		}}
		call := coll.Call{Collective: coll.Allreduce, Ranks: 3, Count: 1000, DType: coll.Uint8}
		if got := run(t, testkit.Must(coll.Bind(chain, call, nil))(t), m).Time; got/model.Nanosecond != want {
			t.Errorf("the chain takes %v, want %d ns", got, want)
		}
	}
}

func TestInterleavedTransfersEndTogether(t *testing.T) {
	for transfers, first := range map[string]model.Time{"in_turn": 1360, "interleaved": 2340} {
		m := machine(t, "topology.kind=switch", "tiers.network.S=0", "tiers.network.transfers="+transfers)
		got := finish(t, messages(t, 3, [3]int{0, 1, 1001}, [3]int{0, 2, 1001}), m)
		if got[1] != first*model.Nanosecond || got[2] != 2360*model.Nanosecond {
			t.Errorf("%s: the ranks end at %v, want %d and 2360 ns", transfers, got, first)
		}
	}
}

func TestManyTransfersTakeTurns(t *testing.T) {
	var fan [][3]int
	for peer := 1; peer <= 12; peer++ {
		fan = append(fan, [3]int{0, peer, 1001})
	}
	m := machine(t, "topology.kind=switch", "tiers.network.S=0")
	interleaved := testkit.Must(m.With("tiers.network.transfers=interleaved"))(t)
	for n, alike := range map[int]bool{11: false, 12: true} {
		p := messages(t, 13, fan[:n]...)
		if got := finish(t, p, interleaved); slices.Equal(got, finish(t, p, m)) != alike {
			t.Errorf("%d transfers end at %v", n, got)
		}
	}
}

func TestScratchPaysForNewPages(t *testing.T) {
	const mib = 1 << 20
	m := machine(t, "copy=1ps", "page_faults={mapped: 100ps, heap: 10ps}")
	for _, c := range []struct {
		buffers []int
		want    model.Time // beyond the copies
	}{
		{[]int{31 * mib}, 0}, // malloc keeps it for the next call
		{[]int{32 * mib}, 3200 * mib},
		{[]int{mib, mib}, 20 * mib},
		{[]int{2 * mib, mib}, 0},
		{[]int{128 << 10, 128 << 10}, 0},
	} {
		copied := 0
		twice := &coll.Algorithm{Collective: coll.Allreduce, Name: "twice", Run: func(comm coll.Comm, a coll.Args) {
			var all []coll.Span
			for _, n := range c.buffers {
				all = append(all, comm.Scratch(n))
			}
			copied = 0
			for _, s := range slices.Repeat(all, 2) {
				comm.Copy(s, a.Src.First(s.Len))
				copied += s.Len
			}
		}}
		call := coll.Call{Collective: coll.Allreduce, Ranks: 1, Count: 32 * mib, DType: coll.Uint8}
		p := testkit.Must(coll.Bind(twice, call, nil))(t)
		for _, p := range []*coll.Program{p, testkit.Must(testkit.Must(p.Schedule())(t).Program())(t)} {
			if got := run(t, p, m).Time - model.Time(copied); got != c.want {
				t.Errorf("buffers of %v pay %v, want %v", c.buffers, got, c.want)
			}
		}
	}
}

// randomTransport has all terms, with values that seldom tie.
func randomTransport(t *testing.T, random *rand.Rand) *model.Machine {
	time := func() string { return fmt.Sprint(1000+random.IntN(40000), "ps") }
	rate := func() string { return fmt.Sprint(50+random.IntN(900), "ps") }
	tier := func(rest string) string {
		return fmt.Sprintf("{L: %s, o: %s, g: %s, G: %s, O: %s, S: %d, receive: {o: %s, O: %s}, fragment: %d, setup: %s, "+
			"growth: 10%%, by_size: {L: {4: 1, 64: 3}, G: {4: 2, 64: 0.5}, O: {8: 0.5, 256: 2}, opposed: {8: 1.1, 256: 2}}, %s}",
			time(), time(), time(), rate(), rate(), pick(random, 0, 16, 1000), time(), rate(), pick(random, 0, 16), time(), rest)
	}
	pull := fmt.Sprintf("rendezvous: pull, pull: {copy: %s, fresh: %s, readers: %s, group: %s, uplink: %s}",
		rate(), rate(), rate(), rate(), rate())
	inside := pick(random, pull, pull, "rendezvous: push")
	return machine(t, "sockets=2", "reduce="+rate(), "copy="+rate(), "work_by_size={4: 2, 128: 1}",
		"tiers.socket="+tier(inside), "tiers.node="+tier(inside),
		"tiers.network="+tier(pick(random, "rendezvous: rdma", "rendezvous: push",
			"rendezvous: rdma, transfers: interleaved")),
		pick(random, "topology.kind=none", "topology.kind=switch"))
}

// An account must hold all of the time, and keeping it, which turns the shortcuts off, must change none.
func TestAccountsHoldAllTime(t *testing.T) {
	for i, alg := range registry.All() {
		random := rand.New(rand.NewPCG(uint64(i), 16))
		m, p := randomTransport(t, random), randomCall(t, random, alg, 2+random.IntN(9))
		if p == nil {
			continue
		}
		account := fabric.Account{Weigh: func(finish []model.Time) [][]float64 {
			return slices.Repeat([][]float64{{1}}, len(finish))
		}}
		got := testkit.Must(sim.Run(t.Context(), p, m, sim.Options{PerRank: true, Account: &account}))(t).Finish
		if want := finish(t, p, m); !slices.Equal(got, want) {
			t.Fatalf("%v: with an account the ranks end at %v, and without at %v", p, got, want)
		}
		left, prices := 0.0, fabric.NewPrices(m, account.Job)
		for _, end := range got {
			left += float64(end)
		}
		for charge, spent := range account.Spent {
			left -= spent
			if prices.Of(charge) <= 0 {
				t.Errorf("%v: %g ps were spent on %+v, which is free", p, spent, charge)
			}
		}
		if math.Abs(left) > 1e-3 {
			t.Errorf("%v: %g ps are in no account", p, left)
		}
		stored := testkit.Must(testkit.Must(p.Schedule())(t).Program())(t)
		placement := strings.ReplaceAll(fmt.Sprint(p.Parts()[0].Call.Nodes), " ", ",")
		placed := testkit.Must(m.With("placement=" + placement))(t)
		if strings.HasPrefix(alg.Name, "ompi") && !slices.Equal(finish(t, stored, placed), finish(t, p, placed)) {
			t.Errorf("%v: lanes and stored schedule differ", p)
		}
	}
}
