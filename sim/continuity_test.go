package sim_test

import (
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// A disturbance changes a machine by about d in all, for a call with so many ranks and sends for each.
type disturbance func(m *model.Machine, ranks, sends int, d model.Time)

var disturbances = []struct {
	name  string
	apply disturbance
}{
	{"skew", func(m *model.Machine, _, _ int, d model.Time) { m.WhatIf.Skew = d }},
	{"a late rank", func(m *model.Machine, ranks, _ int, d model.Time) {
		m.WhatIf.Late = map[int]model.Time{int(m.WhatIf.Seed) % ranks: d}
	}},
	// A path has a handshake of two empty messages for each rank and each of its sends, at most.
	{"slower handshakes", func(m *model.Machine, ranks, sends int, d model.Time) {
		editTiers(&m.Tiers, func(t *model.Tier) {
			t.Pieces = slices.Insert(t.Pieces, 0, t.Pieces[0])
			t.Pieces[0].Latency += d / model.Time(2*(ranks+sends))
			t.Pieces[1].From = 1
		})
	}},
}

// editTiers replaces each tier by an edited copy.
func editTiers(tiers *model.Tiers, edit func(*model.Tier)) {
	for i, t := range tiers {
		if t != nil {
			tiers[i] = &model.Tier{Pieces: slices.Clone(t.Pieces), EagerLimit: t.EagerLimit, Shared: t.Shared}
			edit(tiers[i])
		}
	}
}

// withOnlyNICs returns a machine with no shared link, and with CPUs that no byte keeps busy.
func withOnlyNICs(m model.Machine) model.Machine {
	edit := func(t *model.Tier) {
		t.Shared = 0
		for i := range t.Pieces {
			t.Pieces[i].ByteOverhead = 0
		}
	}
	m.Reduce = 0
	m.Copy = 0
	m.Topology = model.Topology{Shape: model.Unshared}
	editTiers(&m.Tiers, edit)
	if m.GPU != nil {
		m.GPU = &model.GPU{Tiers: m.GPU.Tiers}
		editTiers(&m.GPU.Tiers, edit)
	}
	return m
}

// gain returns by how many thousandths a call's time changes under a disturbance of one thousandth.
func gain(t *testing.T, p *coll.Program, m model.Machine, disturb disturbance) float64 {
	t.Helper()
	before := run(t, p, &m)
	calm := before.Time
	disturb(&m, p.Ranks(), 1+int(before.Messages)/p.Ranks(), calm/1000)
	return 1000 * math.Abs(float64(run(t, p, &m).Time-calm)) / float64(calm)
}

// largeCall draws a team on a machine, and a call whose messages take many times
// as long as a handshake. It returns nil if the algorithm has no such call there.
func largeCall(t *testing.T, random *rand.Rand, alg *coll.Algorithm, m *model.Machine) *coll.Program {
	call := coll.Call{Collective: alg.Collective, Ranks: 2 + random.IntN(15), Count: 1 << (24 + random.IntN(4))}
	if m.Nodes == 1 {
		call.Ranks = min(call.Ranks, m.RanksPerNode)
	} else {
		m.RanksPerNode = pick(random, 1, min(4, m.RanksPerNode), m.RanksPerNode)
	}
	call.Nodes = testkit.Must(m.Place(call.Ranks))(t)
	least := int64(64 << 10)
	if m.GPU != nil {
		call.Memory, call.Count = coll.CUDA, 8*call.Count
		least = 2 << 20
	}
	p, err := coll.Bind(alg, call, nil)
	if err != nil || testkit.Must(sim.Estimate(p, m))(t).Messages > 10000 {
		return nil
	}
	if r := run(t, p, m); r.Bytes <= least*r.Messages {
		return nil
	}
	return p
}

// With large messages, a disturbance of a thousandth changes a call's time by about as much.
//
// The exceptions are true anomalies of scheduling, in rings that run both ways over
// nodes of several ranks, and in trees that reduce while they receive. There are two causes:
//
//   - A CPU finishes what it has begun. A reply that comes just after a reduction
//     has started waits for all of it, and one that comes just before does not.
//   - Two messages that took turns on a shared link now overlap there. Both end
//     later, so in the next step they overlap more.
//
// So an exception must vanish on the same machine without those two.
func TestSmallDisturbancesHaveSmallEffects(t *testing.T) {
	const most = 4
	for _, name := range []string{"loggp", "laptop", "infiniband", "ethernet", "h100", "mi250x"} {
		preset, isMachine := parse(t, name).(*model.Machine)
		if !isMachine {
			preset = model.Default().Machine()
		}
		cases, anomalies := 0, 0
		for _, alg := range registry.All() {
			if alg.UsesHardware && preset.GPU == nil { // its channels would all queue for one CPU
				continue
			}
			random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(alg.String()))), 11))
			for _, d := range disturbances {
				m := *preset
				m.WhatIf.Seed = random.Int64N(1000)
				p := largeCall(t, random, alg, &m)
				if p == nil {
					continue
				}
				cases++
				got := gain(t, p, m, d.apply)
				if got <= most {
					continue
				}
				anomalies++
				if gain(t, p, withOnlyNICs(m), d.apply) > most {
					t.Errorf("%v on %s: %s of 0.1%% changes the time by %.1f%%", p, name, d.name, got/10)
				}
			}
		}
		t.Logf("%s: %d anomalies in %d cases", name, anomalies, cases)
		if cases < 100 || anomalies > cases/15 {
			t.Errorf("%s has %d anomalies in %d cases", name, anomalies, cases)
		}
	}
}
