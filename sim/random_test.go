package sim_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

func pick[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

// randomModel draws from few, small values, so that ties and zeros are common.
func randomModel(random *rand.Rand) model.Model {
	time := func() model.Time { return pick[model.Time](random, 0, 0, 1, 2, 3, 10, 10, 57) }
	rate := func() model.PerByte { return pick[model.PerByte](random, 0, 0, 0.3, 1, 1, 2.5) }
	if random.IntN(4) == 0 {
		return model.Hockney{Alpha: time(), Beta: rate(), Gamma: rate()}
	}
	return model.LogGP{
		Latency: time(), Overhead: time(), Gap: time(), ByteGap: rate(), ByteOverhead: rate(), Gamma: rate(), Copy: rate(),
		EagerLimit: pick[int64](random, 0, 8, 11, model.Unlimited),
	}
}

// randomSchedule adds both ends of each message at once, so it cannot get stuck.
func randomSchedule(random *rand.Rand) *coll.Schedule {
	s := &coll.Schedule{Programs: make([]coll.RankProgram, 1+random.IntN(6))}
	density := random.IntN(4)
	cpus := pick(random, 1, 1, 1, 3)
	add := func(rank int, op coll.Op) {
		op.CPU = uint8(random.IntN(cpus))
		ops := &s.Programs[rank].Ops
		for range min(len(*ops), random.IntN(1+density)) {
			deps := pick(random, &op.After, &op.After, &op.AfterStart)
			*deps = append(*deps, len(*ops)-1-random.IntN(min(len(*ops), 5)))
		}
		*ops = append(*ops, op)
	}
	for range random.IntN(pick(random, 10, 40, 150)) {
		rank, span := random.IntN(len(s.Programs)), coll.Span{Len: pick(random, 0, 1, 2, 11, 11, 12, 101)}
		if random.IntN(4) == 0 {
			add(rank, coll.Op{Kind: pick(random, coll.OpNop, coll.OpCalc, coll.OpReduce, coll.OpCopy), Dst: span, A: span,
				B: span, N: random.Int64N(20)})
			continue
		}
		peer, tag := random.IntN(len(s.Programs)), random.Int64N(3)
		add(rank, coll.Op{Kind: coll.OpSend, Peer: peer, Tag: tag, A: span, Buffered: random.IntN(10) == 0})
		if recv := (coll.Op{Kind: coll.OpRecv, Peer: rank, Tag: tag, Dst: span}); peer == rank {
			s.Programs[rank].Ops = append(s.Programs[rank].Ops, recv)
		} else {
			add(peer, recv)
		}
	}
	return s
}

func finish(t *testing.T, p *coll.Program, m model.Model) []model.Time {
	t.Helper()
	return testkit.Must(sim.Run(t.Context(), p, m, sim.Options{PerRank: true}))(t).Finish
}

func TestEngineEqualsReferenceOnRandomSchedules(t *testing.T) {
	for seed := range uint64(4000) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, m := randomSchedule(random), randomModel(random)
		got, want := finish(t, testkit.Must(s.Program())(t), m), slowFinish(s, 1, m)
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d on %v: the engine gives %d, the reference %d", seed, m, got, want)
		}
	}
}

// randomCall binds an algorithm with random parameters. It returns nil if that is unsupported.
func randomCall(t *testing.T, random *rand.Rand, alg *coll.Algorithm, ranks int) *coll.Program {
	call := coll.Call{Collective: alg.Collective, Ranks: ranks, Root: random.IntN(ranks),
		Nodes: coll.BlockNodes(ranks, 1+random.IntN(4))}
	if alg.Collective.HasData() {
		call.Count = pick(random, 1, 3, 2*ranks+1, 100)
	}
	settings := coll.Settings{}
	for _, p := range alg.Params {
		if len(p.Try) > 0 {
			settings[p.Name] = pick(random, p.Try...)
		} else if p.Max == 1 {
			settings[p.Name] = random.IntN(2)
		}
	}
	p, err := coll.Bind(alg, call, settings)
	if _, unsupported := errors.AsType[*coll.UnsupportedError](err); unsupported {
		return nil
	}
	return testkit.Must(p, err)(t)
}

// The engine reads an algorithm as packed lanes, and the reference as a graph.
func TestEngineEqualsReferenceOnEveryAlgorithm(t *testing.T) {
	for i, alg := range registry.All() {
		random := rand.New(rand.NewPCG(uint64(i), 1))
		for range 10 {
			p, m := randomCall(t, random, alg, 1+random.IntN(9)), randomModel(random)
			if p == nil {
				continue
			}
			got, want := finish(t, p, m), slowFinish(testkit.Must(p.Schedule())(t), 4, m)
			if !slices.Equal(got, want) {
				t.Fatalf("%v on %v: the engine gives %d, the reference %d", p, m, got, want)
			}
		}
	}
}

// Teams this large have lanes that span several chunks, and mailboxes that need their index.
func TestLanesEqualStoredScheduleOnLargeTeams(t *testing.T) {
	for i, alg := range registry.All() {
		random := rand.New(rand.NewPCG(uint64(i), 2))
		ranks, m := 130+random.IntN(30), randomModel(random)
		p := randomCall(t, random, alg, ranks)
		if p == nil || testkit.Must(sim.Estimate(p, m))(t).Messages > 1e5 {
			continue
		}
		stored := testkit.Must(testkit.Must(p.Schedule())(t).Program())(t)
		if !slices.Equal(finish(t, p, m), finish(t, stored, m)) {
			t.Errorf("%v on %v: lanes and stored schedule differ", p, m)
		}
	}
}

// randomLanes returns an algorithm of several rounds, each with random messages,
// reductions and waits. Some rounds run two such in lanes.
func randomLanes(seed uint64) func(c coll.Comm, a coll.Args) {
	var round func(c coll.Comm, shared *rand.Rand, depth int)
	round = func(c coll.Comm, shared *rand.Rand, depth int) {
		own := rand.New(rand.NewPCG(shared.Uint64(), uint64(c.Rank())))
		if fork := shared.Uint64(); depth < 2 && fork%5 == 0 {
			c.Window(3, 2, func(c coll.Comm, i int) { round(c.Channel(i), rand.New(rand.NewPCG(fork, uint64(i))), depth+1) })
			return
		}
		var requests []coll.Request
		for range shared.IntN(2 * c.Size()) {
			from := shared.IntN(c.Size())
			to := shared.IntN(c.Size())
			span := coll.Span{Len: pick(shared, 0, 2, 11, 11, 12, 101)}
			if from == c.Rank() {
				requests = append(requests, c.Send(to, span))
			}
			if to == c.Rank() {
				requests = append(requests, c.Recv(from, span))
			}
			if own.IntN(8) == 0 {
				c.Reduce(span, span, span)
			}
		}
		if len(requests) > 0 && own.IntN(8) == 0 {
			c.Wait(pick(own, requests...))
			c.Copy(c.Scratch(3), c.Scratch(3))
		}
		c.Wait(requests...)
	}
	return func(c coll.Comm, _ coll.Args) {
		shared := rand.New(rand.NewPCG(seed, 9))
		for range pick(shared, 3, 3, 10, 10, 10, 200) {
			round(c, shared, 0)
		}
	}
}

// A stored schedule takes none of the engine's shortcuts.
func TestRandomLanesEqualStoredSchedule(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 10))
		p, m := custom(t, 2+random.IntN(pick(random, 4, 4, 24)), 0, randomLanes(seed)), randomModel(random)
		if uniform, ok := m.(model.LogGP); ok && seed%3 == 0 {
			m = testkit.Must(uniform.Machine().With("ranks_per_node=2",
				"tiers.socket={L: 1ps, o: 2ps, G: 1ps, from: {12: {L: 40ps}}}", "what_if.skew=9ps"))(t)
		}
		stored := testkit.Must(testkit.Must(p.Schedule())(t).Program())(t)
		if got, want := finish(t, p, m), finish(t, stored, m); !slices.Equal(got, want) {
			t.Fatalf("seed %d on %v: lanes give %d, the stored schedule %d", seed, m, got, want)
		}
	}
}
