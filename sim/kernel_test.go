package sim_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// randomKernelJob returns a schedule that runs on blocks alone, and a machine in both forms.
func randomKernelJob(t *testing.T, random *rand.Rand) (*coll.Schedule, *slowMachine, *model.Machine) {
	s := withPorts(random, randomSchedule(random))
	putOnDevice(s)
	slow, m := randomMachine(t, random, true)
	signal := func() model.Signal {
		return model.Signal{
			Overhead: pick[model.Time](random, 0, 5, 31), Latency: pick[model.Time](random, 2, 17, 400),
			ByteGap: pick[model.PerByte](random, 0, 3),
		}
	}
	slow.kernel = &model.Kernel{
		Launch: pick[model.Time](random, 0, 100), Memory: pick[model.PerByte](random, 1, 2.5),
		Link: pick[model.PerByte](random, 1, 4), Switch: model.Transfer{Latency: 23, ByteGap: 1.5},
	}
	for protocol := coll.LL; protocol <= coll.Simple; protocol++ {
		*slow.kernel.Of(protocol) = model.Signalling{Node: signal(), Network: signal()}
	}
	m.GPU.Kernel = slow.kernel
	m.NIC.ByteGap = 1e-9
	scale, slots := pick(random, 1, 1, 500), pick[uint8](random, 0, 1, 2)
	for rank, program := range s.Programs {
		program.Scratch[0].Len *= scale
		for i := range program.Ops {
			op := &program.Ops[i]
			if op.Kind == coll.OpCalc {
				op.Kind = coll.OpNop
			}
			op.Dst.Len *= scale
			op.A.Len *= scale
			op.B.Len *= scale
			protocols := 6
			if op.Peer/slow.perNode != rank/slow.perNode {
				protocols = 4
			}
			op.Class = coll.Class{
				Protocol: coll.Protocol(random.IntN(protocols)), Port: op.Class.Port, Worker: coll.OnBlock(random.IntN(3)),
				Slots: slots, Group: pick[uint8](random, 0, 3, 8), Kernel: pick[uint16](random, 0, 0, 0, 1),
			}
		}
	}
	return s, slow, m
}

func TestKernelsEqualReference(t *testing.T) {
	for seed := range uint64(1000) {
		s, slow, m := randomKernelJob(t, rand.New(rand.NewPCG(seed, 13)))
		got, want := finish(t, testkit.Must(s.Program())(t), m), (&slowSim{machine: slow}).finish(s, 1)
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d on %+v: the engine gives %d, the reference %d", seed, slow, got, want)
		}
	}
}

func TestKernelLanesEqualReference(t *testing.T) {
	for i, alg := range registry.All() {
		for seed := 0; alg.UsesHardware && seed < 4; seed++ {
			random := rand.New(rand.NewPCG(uint64(i), uint64(seed)))
			_, slow, m := randomKernelJob(t, random)
			call := coll.Call{Collective: alg.Collective, Ranks: 6, Count: pick(random, 5, 3000), Memory: coll.CUDA}
			call.Nodes = testkit.Must(m.Place(call.Ranks))(t)
			p, err := coll.Bind(alg, call, coll.Settings{"channels": 2})
			if err != nil {
				continue
			}
			got, want := finish(t, p, m), (&slowSim{machine: slow}).finish(testkit.Must(p.Schedule())(t), 4)
			if !slices.Equal(got, want) {
				t.Fatalf("%v on %+v: the engine gives %d, the reference %d", p, slow, got, want)
			}
		}
	}
}

// onGPUs returns a program of bytes in device memory, and a node whose link takes 1 ns for each.
func onGPUs(t *testing.T, ranks int, run func(coll.Comm, coll.Args)) (*coll.Program, *model.Machine) {
	alg := &coll.Algorithm{Collective: coll.Allreduce, Name: "custom", Run: run}
	call := coll.Call{Collective: coll.Allreduce, Ranks: ranks, Count: 1000, DType: coll.Uint8, Memory: coll.CUDA}
	m := machine(t, "ranks_per_node=4", "gpu={tiers: {node: {G: 1ns}}, kernel: {launch: 7us, "+
		"block: {memory: 2ns, link: 4ns}, ll: {node: {L: 50ns}}, simple: {node: {o: 300ns, L: 100ns}}}}")
	return testkit.Must(coll.Bind(alg, call, nil))(t), m
}

func TestKernelsWorkedByHand(t *testing.T) {
	// Rank 0 sends on each of some blocks.
	sends := func(class coll.Class, blocks, each int, reduces bool) func(coll.Comm, coll.Args) {
		return func(c coll.Comm, a coll.Args) {
			c.Window(blocks, blocks, func(c coll.Comm, i int) {
				own := class
				own.Worker = coll.OnBlock(i)
				c = c.Channel(i).Class(own)
				for range each {
					if c.Rank() == 1 {
						c.Wait(c.Recv(0, a.Dst))
						continue
					}
					if reduces {
						c.Reduce(a.Dst, a.Dst, a.Src)
					}
					c.Wait(c.Send(1, a.Dst))
				}
			})
		}
	}
	simple := coll.Class{Protocol: coll.Simple}
	const launch, one = 7000, 4000 + 300 + 1000 + 100
	for name, c := range map[string]struct {
		run  func(coll.Comm, coll.Args)
		want model.Time // ns
	}{
		"one message":                    {sends(simple, 1, 1, false), launch + one},
		"a reduction is part of a pass":  {sends(simple, 1, 1, true), launch + one},
		"blocks share only their port":   {sends(simple, 3, 1, false), launch + one + 2*1000},
		"a block does one pass at once":  {sends(simple, 1, 2, false), launch + 4300 + one},
		"a send waits for its slot":      {sends(coll.Class{Slots: 1}, 1, 2, false), launch + one + 100 + one},
		"LL has twice the bytes to move": {sends(coll.Class{Protocol: coll.LL}, 1, 1, false), launch + 8000 + 2000 + 50},
	} {
		p, m := onGPUs(t, 2, c.run)
		if got := slices.Max(finish(t, p, m)); got != c.want*model.Nanosecond {
			t.Errorf("%s: got %v, want %d ns", name, got, c.want)
		}
	}
}

func TestKernelsRefuseWhatTheyCannotPrice(t *testing.T) {
	for want, classes := range map[string][]coll.Class{
		"no switch that can sum":           {{Protocol: coll.SwitchSum, Worker: coll.OnBlock(0)}},
		"from both its CPU and a block of": {{}, {Worker: coll.OnBlock(0)}},
	} {
		p, m := onGPUs(t, 2, func(c coll.Comm, a coll.Args) {
			for _, class := range classes {
				c := c.Class(class)
				c.Wait(c.Send(1-c.Rank(), a.Src), c.Recv(1-c.Rank(), a.Dst))
			}
		})
		if _, err := sim.Run(t.Context(), p, m, sim.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
