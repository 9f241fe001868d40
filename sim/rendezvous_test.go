package sim_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/traces"
)

const millisecond = float64(1000 * model.Microsecond)

func TestHandshakesDoNotWaitForBulkData(t *testing.T) {
	uniform, h100 := model.Default().Machine(), testkit.Must(model.Preset("h100"))(t)
	gather := coll.Call{Collective: coll.Allgather, Ranks: 16, Count: 4 << 20, InPlace: true}
	onGPUs := func(c coll.Collective, ranks, bytes int) coll.Call {
		return coll.Call{Collective: c, Ranks: ranks, Count: bytes / 2, DType: coll.BFloat16, Memory: coll.CUDA}
	}
	for _, c := range []struct {
		name      string
		call      coll.Call
		m         *model.Machine
		overrides []string
		want      float64 // ms
	}{
		{"ring", gather, uniform, []string{"what_if.skew=10us"}, 20.70},
		{"ring", gather, uniform, []string{"what_if.late_ranks.5=2us"}, 20.69},
		{"ring", onGPUs(coll.Allgather, 8, 128<<20), h100, nil, 2.765},
		{"ring", onGPUs(coll.Allreduce, 10, 1<<30), h100, []string{"ranks_per_node=1"}, 39.62},
		{"ring", onGPUs(coll.Allreduce, 10, 1<<30), h100, []string{"ranks_per_node=1", "what_if.skew=20us"}, 39.65},
		// 22.22 ms for the data, and 127 handshakes one after the other, most of them across rails.
		{"pairwise", onGPUs(coll.Alltoall, 128, 8<<20), h100, nil, 22.89},
	} {
		var settings coll.Settings
		if c.call.Collective == coll.Allreduce {
			settings = coll.Settings{"precopy": 0} // the figures are of messages and sums alone
		}
		p := bind(t, c.name, c.call, settings)
		got := run(t, p, testkit.Must(c.m.With(c.overrides...))(t)).Time
		if math.Abs(float64(got)/millisecond/c.want-1) > 0.002 {
			t.Errorf("%v with %v takes %v, want %v ms", p, c.overrides, got, c.want)
		}
	}
}

// fromGOAL returns the program with one block for each rank, whose statements are parted by semicolons.
func fromGOAL(t *testing.T, blocks ...string) *coll.Program {
	t.Helper()
	text := fmt.Sprintln("num_ranks", len(blocks))
	for rank, block := range blocks {
		text += fmt.Sprintf("rank %d {\n%s\n}\n", rank, strings.ReplaceAll(block, ";", "\n"))
	}
	return testkit.Must(testkit.Must(traces.ReadGOAL(strings.NewReader(text), "test.goal"))(t).Program())(t)
}

// A handshake takes 240 ns here, and data of n+1 bytes 120 + n ns.
func TestRendezvousWorkedByHand(t *testing.T) {
	const late = "a: calc 1000; b: send 1001b to 0; b requires a"
	for _, c := range []struct {
		name, overheads string
		blocks          []string
		rank            int
		want            model.Time // ns
	}{
		{"a request passes data going out", "0ns",
			[]string{
				"send 10001b to 1; a: calc 1000 cpu 1; b: send 101b to 2; b requires a",
				"recv 10001b from 0", "recv 101b from 0",
			},
			2, 250 + 10000 + 210},
		{"a request passes data coming in, and a reply data going out", "0ns",
			[]string{
				"recv 10001b from 2; send 10001b to 2; recv 1001b from 1", late, "send 10001b to 0; recv 10001b from 0",
			},
			1, 1000 + 240 + 10 + 1000},
		{"a reply passes the CPU's work for data", "1ns",
			[]string{"send 10001b to 2; recv 1001b from 1", late, "recv 10001b from 0"},
			1, 1000 + 240 + 10 + 1000},
		{"a reply waits for a computation", "0ns",
			[]string{"calc 5000; recv 1001b from 1", "send 1001b to 0"},
			1, 5000 + 10 + 120 + 10 + 1000},
		{"but not for one on another CPU", "0ns",
			[]string{"calc 5000 cpu 1; recv 1001b from 1", "send 1001b to 0"},
			1, 240 + 10 + 1000},
		// The first part, of 242 bytes, has left at 501. The earlier send's reply is in at 430.
		{"data out of turn makes way", "0ns",
			[]string{"send 1001b to 1; send 100001b to 2", "calc 300; recv 1001b from 0", "recv 100001b from 0"},
			1, 501 + 1000 + 110},
		{"a request does not overtake an eager message", "0ns",
			[]string{
				"send 10001b to 2; a: calc 1000 cpu 1; b: send 1b to 1; c: send 101b to 1; b requires a; c requires b",
				"a: recv 1b from 0; b: recv 101b from 0; b irequires a; c: calc 5000 cpu 1; c requires a",
				"recv 10001b from 0",
			},
			1, 250 + 10000 + 110 + 5000},
	} {
		for _, topology := range []string{"topology.kind=none", "topology={kind: fat_tree, down: 2}"} {
			m := machine(t, "tiers.network.S=8", "tiers.network.O="+c.overheads, topology)
			if got := finish(t, fromGOAL(t, c.blocks...), m)[c.rank]; got != c.want*model.Nanosecond {
				t.Errorf("%s, with %s: got %v, want %d ns", c.name, topology, got, c.want)
			}
		}
	}
}

func TestComputationOnAnotherCPURunsBesideAMessage(t *testing.T) {
	for cpu, want := range map[string]float64{"cpu 0": 11.67, "cpu 1": 6.67} {
		p := fromGOAL(t, "calc 5000000 "+cpu+"; send 100000000b to 1", "calc 5000000 "+cpu+"; recv 100000000b from 0")
		if got := run(t, p, parse(t, "infiniband")).Time; math.Abs(float64(got)/millisecond-want) > 0.005 {
			t.Errorf("with %s it takes %v, want %v ms", cpu, got, want)
		}
	}
}

func TestNoMessageOutrunsTheHostLink(t *testing.T) {
	const bytes = 1 << 30
	toSelf := func(up bool) func(c coll.Comm, a coll.Args) {
		return func(c coll.Comm, a coll.Args) {
			from, to := a.Dst, c.ScratchIn(coll.Host, bytes)
			if up {
				from, to = to, from
			}
			c.Wait(c.Recv(0, to), c.Send(0, from))
		}
	}
	slowUp, slowDown := "gpu.host_to_device.bandwidth=5GB/s", "gpu.device_to_host.bandwidth=5GB/s"
	twoNodes := "ranks_per_node=1"
	for _, c := range []struct {
		name      string
		ranks     int
		onGPU     []int
		run       func(c coll.Comm, a coll.Args)
		overrides []string
		rate      float64 // GB/s, of all messages together
	}{
		{"down", 2, []int{0}, flatBcast, nil, 50},
		{"down to seven", 8, []int{0}, flatBcast, nil, 50},
		{"down, eager", 2, []int{0}, flatBcast, []string{"gpu.tiers.node.S=2GiB", slowDown}, 5},
		{"down to itself", 1, []int{0}, toSelf(false), nil, 50},
		{"up", 2, []int{1}, flatBcast, []string{slowUp}, 5},
		{"up to itself", 1, []int{0}, toSelf(true), []string{slowUp}, 5},
		{"to a host on a slower network", 2, []int{0}, flatBcast, []string{twoNodes, "tiers.network.G=5GB/s"}, 5},
		{"to a GPU on a slower network", 2, []int{1}, flatBcast, []string{twoNodes, "gpu.tiers.network.G=5GB/s"}, 5},
	} {
		call := coll.Call{
			Collective: coll.Bcast, Ranks: c.ranks, Count: bytes, DType: coll.Uint8,
			Memory: coll.CUDA, MemoryRanks: c.onGPU,
		}
		p := testkit.Must(coll.Bind(&coll.Algorithm{Collective: coll.Bcast, Name: "custom", Run: c.run}, call, nil))(t)
		r := run(t, p, testkit.Must(testkit.Must(model.Preset("h100"))(t).With(c.overrides...))(t))
		if got := float64(r.Bytes) / r.Time.Nanoseconds(); got > c.rate || got < 0.85*c.rate {
			t.Errorf("%s: %.1f GB/s, want nearly %v", c.name, got, c.rate)
		}
	}
}
