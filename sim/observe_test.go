package sim_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

func split(path []sim.Step) map[sim.Cause]model.Time {
	parts := map[sim.Cause]model.Time{}
	for _, step := range path {
		parts[step.Cause] += (step.End - step.Start) / model.Nanosecond
	}
	return parts
}

func TestPathsWorkedByHand(t *testing.T) {
	type parts = map[sim.Cause]model.Time
	lone, across := messages(t, 2, [3]int{0, 1, 1001}), messages(t, 4, [3]int{0, 2, 1001}, [3]int{1, 3, 1001})
	ring := bind(t, "ring", coll.Call{Collective: coll.Allreduce, Ranks: 4, Count: 400, DType: coll.Uint8},
		coll.Settings{"bidir": 0})
	for name, c := range map[string]struct {
		p    *coll.Program
		m    model.Model
		want parts
	}{
		"eager": {lone, machine(t), parts{sim.Latency: 100, sim.Overhead: 20, sim.Bandwidth: 1000}},
		"rendezvous": {lone, machine(t, "tiers.network.S=8"),
			parts{sim.Latency: 100, sim.Overhead: 20, sim.Bandwidth: 1000, sim.Rendezvous: 240}},
		"late": {lone, machine(t, "what_if.late_ranks.1=5us"), parts{sim.Lateness: 5000, sim.Overhead: 10}},
		"shared NIC": {across, machine(t, "ranks_per_node=2", "topology.kind=switch"),
			parts{sim.Latency: 100, sim.Overhead: 20, sim.Bandwidth: 1000, sim.Contention: 1000}},
		"one by one": {custom(t, 4, 1001, flatBcast), machine(t, "tiers.network.g=5ns"),
			parts{sim.Latency: 100, sim.Overhead: 30, sim.Bandwidth: 3000}},
		"textbook": {ring, parse(t, "hockney:alpha=7,beta=2,gamma=3"),
			parts{sim.Latency: 6 * 7, sim.Bandwidth: 600 * 2, sim.Reduction: 300 * 3}},
	} {
		got := testkit.Must(sim.Run(t.Context(), c.p, c.m, sim.Options{Explain: true}))(t)
		if !reflect.DeepEqual(split(got.Path), c.want) {
			t.Errorf("%s: got %v, want %v", name, split(got.Path), c.want)
		}
		want := []sim.LinkLoad{{"node0/up", 2000, 1e9, "nic-up"}, {"node1/down", 2000, 1e9, "nic-down"}}
		if name == "shared NIC" &&
			!reflect.DeepEqual(got.Links, want) {
			t.Errorf("the links carry %v, want %v", got.Links, want)
		}
	}
}

// randomJob returns a schedule or an algorithm, on a uniform model or a machine.
func randomJob(t *testing.T, seed uint64) (*coll.Program, model.Model) {
	random := rand.New(rand.NewPCG(seed, 7))
	if seed%10 == 9 {
		s, _, m := randomKernelJob(t, random)
		slower := testkit.Must(m.With("nic.bandwidth=2ps", "what_if={skew: 30ps, noise: 30%}"))(t)
		return testkit.Must(s.Program())(t), slower
	}
	p, m := randomCall(t, random, pick(random, registry.All()...), 1+random.IntN(6)), randomModel(random)
	if p == nil || seed%2 == 0 {
		p = testkit.Must(randomSchedule(random).Program())(t)
	}
	if seed%6 == 0 { // the program is a random schedule
		_, machine := randomMachine(t, random, false)
		slower := []string{"nic.bandwidth=2ps", "tiers.domain.shared=3ps"}
		if machine.Ports.Network != model.PortPerLink {
			slower = append(slower, pick(random, "topology.kind=none", "topology.kind=switch"))
		}
		p = testkit.Must(withPorts(random, p.Stored()).Program())(t)
		return p, testkit.Must(machine.With(slower...))(t)
	}
	if uniform, ok := m.(model.LogGP); ok && random.IntN(2) == 0 {
		m = testkit.Must(uniform.Machine().With("ranks_per_node=2", "tiers.socket.from.12.L=40ps",
			"what_if={skew: 30ps, noise: 30%}",
			pick(random, "topology.kind=none", pick(random, topologies...)), "topology.hop_latency=3ps"))(t)
	}
	return p, m
}

func TestWatchingAccountsForAllTime(t *testing.T) {
	for seed := range uint64(3000) {
		p, m := randomJob(t, seed)
		ends, open := map[[2]int]int64{}, map[int64]coll.Activity{}
		got := testkit.Must(sim.Run(t.Context(), p, m,
			sim.Options{PerRank: true, Explain: true, Observe: func(a *coll.Activity) {
				track := [2]int{a.Rank, a.Track}
				if a.Start < ends[track] || a.End < a.Start {
					t.Fatalf("seed %d: %+v overlaps on its track", seed, a)
				}
				send := open[a.Message]
				ends[track] = a.End
				if a.Kind == coll.OpSend && a.Message != 0 {
					open[a.Message] = *a
				} else if a.Kind == coll.OpRecv {
					delete(open, a.Message)
					if send.Rank != a.Peer || send.Peer != a.Rank || send.Bytes != a.Bytes || send.Start > a.Start ||
						send.Message == 0 {
						t.Fatalf("seed %d: %+v does not belong to %+v", seed, a, send)
					}
				}
			}}))(t)
		at := model.Time(0)
		for _, step := range got.Path {
			if step.Start != at || step.End <= at {
				t.Fatalf("seed %d: %+v does not follow time %d", seed, step, at)
			}
			at = step.End
		}
		// An unwatched engine also takes shortcuts.
		if want := finish(t, p, m); !slices.Equal(got.Finish, want) || at != got.Time || len(open) > 0 {
			t.Fatalf("seed %d on %v: the path ends at %d and the run at %d, unwatched at %d; never received: %v", seed, m, at,
				got.Finish, want, open)
		}
		// No step may be longer than its cause can be, which would hide a wait.
		if uniform, ok := m.(model.LogGP); ok {
			for _, step := range got.Path {
				if d := step.End - step.Start; step.Cause == sim.Latency && d != uniform.Latency ||
					step.Cause == sim.Bandwidth && d > uniform.ByteGap.For(step.Bytes) ||
					step.Cause == sim.Overhead && d > max(uniform.Gap, uniform.Overhead+uniform.ByteOverhead.For(step.Bytes)) {
					t.Fatalf("seed %d on %v: %+v is too long", seed, m, step)
				}
			}
		}
	}
}

func TestThreadsChangeNothing(t *testing.T) {
	same := func(p *coll.Program, m model.Model, threads int) {
		t.Helper()
		one := testkit.Must(sim.Run(t.Context(), p, m, sim.Options{PerRank: true, Threads: 1}))(t)
		if many := testkit.Must(sim.Run(t.Context(), p, m,
			sim.Options{PerRank: true, Threads: threads}))(t); !reflect.DeepEqual(one, many) {
			t.Fatalf("%v on %v: %d threads give %v, one gives %v", p, m, threads, many, one)
		}
	}
	for seed := range uint64(600) {
		p, m := randomJob(t, seed)
		same(p, m, 2+int(seed%3))
	}
	for i, alg := range registry.All() {
		random := rand.New(rand.NewPCG(uint64(i), 8))
		if p := randomCall(t, random, alg, 70+random.IntN(30)); p != nil {
			same(p, parse(t, "loggp:L=100,o=10,g=20,G=1,S=8,gamma=1"), 3)
		}
	}
}
