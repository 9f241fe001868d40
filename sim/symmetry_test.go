package sim_test

import (
	"cmp"
	"flag"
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

var (
	foldCases = flag.Int("folds", 120, "how many random calls to simulate both folded and in full")
	foldSeed  = flag.Uint64("fold-seed", 0, "the seed of the first")
	foldTeams = flag.Int("fold-teams", 1, "how many team sizes those have, in steps of 64 from 128")
)

func presetWith(t *testing.T, name string, overrides ...string) *model.Machine {
	t.Helper()
	return testkit.Must(testkit.Must(model.Preset(name))(t).With(overrides...))(t)
}

// placed puts a call on a model, in device memory if that has kernels.
func placed(t *testing.T, call coll.Call, m model.Model) coll.Call {
	t.Helper()
	if machine, ok := m.(*model.Machine); ok {
		call.Nodes = testkit.Must(machine.Place(call.Ranks))(t)
		if machine.GPU != nil {
			call.Memory, call.Hardware = coll.CUDA, machine.Hardware()
		}
	}
	return call
}

func within(got, want model.Time, share float64) bool {
	return math.Abs(float64(got-want)) <= share*float64(want)
}

// foldModels returns every preset, and machines with each term of the model.
func foldModels(t *testing.T) []model.Model {
	t.Helper()
	cluster := func(ranksPerNode string, overrides ...string) model.Model {
		return presetWith(t, "infiniband", append(overrides, "ranks_per_node="+ranksPerNode, "nodes=8192")...)
	}
	const byTarget, growth = "topology.routing=deterministic", "tiers.network.growth=0.2"
	return []model.Model{
		parse(t, "loggp"), parse(t, "loggp:L=2500,o=1500,g=1000,G=6,O=1,S=4096"),
		parse(t, "loggp:L=1000,o=500,g=1000,G=1,O=0,S=512"), // in which much coincides
		presetWith(t, "h100"), presetWith(t, "a100"), presetWith(t, "mi250x"), presetWith(t, "ethernet"),
		presetWith(t, "laptop", "nodes=1024", "tiers.network.L=2us", "tiers.network.o=1us", "tiers.network.G=1GB/s"),
		presetWith(t, "h100", "topology.down=4"), presetWith(t, "a100", "topology.down=2", "topology.levels=3"),
		presetWith(t, "h100", "ranks_per_node=4", "topology.down=4", "topology.oversubscription=2"),
		presetWith(t, "h100", "ranks_per_node=1", "topology.down=8", "topology.hop_latency=300ns"),
		presetWith(t, "h100", "ranks_per_node=1", "topology.down=8"), presetWith(t, "h100", growth),
		presetWith(t, "ethernet", "topology.down=2", "ranks_per_node=4"),
		presetWith(t, "ethernet", "topology.down=2", byTarget, "ranks_per_node=8"),
		presetWith(t, "ethernet", "topology.down=8", byTarget, "ranks_per_node=2", "topology.levels=3"),
		presetWith(t, "ethernet", "topology.down=4", byTarget, "ranks_per_node=4", "topology.oversubscription=1"),
		presetWith(t, "ethernet", "topology.down=9", byTarget, "ranks_per_node=3", "topology.oversubscription=3"),
		cluster("32"), cluster("8"), cluster("2", "topology.kind=torus", "topology.dimensions=[8,8,64]"),
		cluster("1", "tiers.socket.growth=0.2"), cluster("1", growth), cluster("4", growth), cluster("16", growth),
		cluster("4", "tiers.socket.growth=0.2",
			"tiers.socket.rendezvous=pull", "tiers.socket.pull.copy=5GB/s", "tiers.socket.pull.group=50GB/s"),
		cluster("4", "page_faults.heap=2GB/s"), cluster("4", "topology.kind=none"),
		cluster("2", "tiers.network.transfers=interleaved"), cluster("1", "tiers.network.transfers=interleaved"),
	}
}

// randomClaim returns a call for which its algorithm claims a symmetry, on a model.
func randomClaim(t *testing.T, random *rand.Rand, m model.Model, alg *coll.Algorithm) (*coll.Program, coll.Symmetry) {
	t.Helper()
	for range 20 {
		call := coll.Call{Collective: alg.Collective, Ranks: 64 * (2 + random.IntN(*foldTeams))}
		if random.IntN(4) == 0 { // for other radices, and long enough to extrapolate
			call.Ranks = []int{64, 81, 96, 125, 160, 243, 288, 576}[random.IntN(8)]
		}
		settings := coll.Settings{}
		for _, p := range alg.Params {
			if random.IntN(2) == 0 && p.Try != nil && (!p.Bytes || p.Name == "thresh") {
				settings[p.Name] = p.Try[random.IntN(len(p.Try))]
			} else if random.IntN(2) == 0 && (p.Max == 1 || p.Choices != nil) {
				settings[p.Name] = random.IntN(max(2, len(p.Choices)))
			}
		}
		if alg.Collective.HasData() {
			call.Count = 4 << random.IntN(17)
		}
		if alg.Collective == coll.Allreduce && random.IntN(4) > 0 {
			call.Count = call.Count*call.Ranks + random.IntN(2)*random.IntN(call.Count*call.Ranks)
		}
		call = placed(t, call, m)
		if random.IntN(2) == 0 && !alg.UsesHardware {
			call.Memory = coll.Host
		}
		p, err := coll.Bind(alg, call, settings)
		if err != nil {
			continue
		}
		claim := testkit.Must(p.Symmetry())(t)
		if claim.Period > 0 && testkit.Must(sim.Estimate(p, m))(t).Messages < 2e5*float64(*foldTeams**foldTeams) {
			return p, claim
		}
	}
	return nil, coll.Symmetry{}
}

func TestAFoldTakesAsLongAsTheWholeTeam(t *testing.T) {
	models := foldModels(t)
	claimants := slices.DeleteFunc(registry.All(), func(alg *coll.Algorithm) bool {
		return alg.Symmetry == nil || alg.Collective.HasCounts() || alg.Collective.Rooted()
	})
	var calls, folded, uneven, skipping, byDigits int
	worst := 0.0
	for seed := *foldSeed; calls < *foldCases; seed++ {
		random := rand.New(rand.NewPCG(seed, 0))
		m, alg := models[random.IntN(len(models))], claimants[random.IntN(len(claimants))]
		p, claim := randomClaim(t, random, m, alg)
		if p == nil {
			continue
		}
		calls++
		o := sim.Options{PerRank: random.IntN(2) == 0}
		fold := testkit.Must(sim.Run(t.Context(), p, m, sim.Eagerly(o)))(t)
		if fold.Folded == 0 {
			continue
		}
		folded++
		if testkit.Must(sim.SkipsSteps(p, m))(t) {
			skipping++
		}
		if claim.Uneven {
			uneven++
		}
		if claim.Radix > 0 {
			byDigits++
		}
		o.Full = true
		full := testkit.Must(sim.Run(t.Context(), p, m, o))(t)
		worst = max(worst, math.Abs(float64(fold.Time)/float64(full.Time)-1))
		near := func(a, b model.Time) bool { return within(a, b, 0.02) } // a single rank may be a step or two off
		if !within(fold.Time, full.Time, 0.01) || !slices.EqualFunc(fold.Finish, full.Finish, near) || full.Folded != 0 ||
			fold.Messages != full.Messages || fold.Bytes != full.Bytes || fold.Scratch != full.Scratch {
			t.Errorf("seed %d, %v on %v: the fold takes %v for %d messages of %d bytes, the team %v for %d of %d",
				seed, p, m, fold.Time, fold.Messages, fold.Bytes, full.Time, full.Messages, full.Bytes)
		}
	}
	t.Logf("%d of %d calls were folded: %d by digits, %d uneven and %d skipping steps; the worst is %.2f%% off",
		folded, calls, byDigits, uneven, skipping, 100*worst)
	if folded < calls/4 || byDigits == 0 || uneven == 0 || skipping == 0 {
		t.Error("too few calls were folded to tell")
	}
}

func TestWhatBreaksASymmetryIsSimulatedInFull(t *testing.T) {
	even := coll.Call{Collective: coll.Allreduce, Ranks: 64, Count: 64 << 10}
	few := []string{"ranks_per_node=2", "topology.down=4"}
	for _, c := range []struct {
		reason    string
		overrides []string
		count     int
	}{
		{reason: "what-if", overrides: []string{"what_if.slow_ranks.40=3"}},
		{reason: "what-if", overrides: []string{"what_if.slow_links.node20=3"}},
		{reason: "what-if", overrides: []string{"what_if.skew=1ms"}},
		{reason: "topology", overrides: []string{"placement=cyclic"}},
		{reason: "topology", overrides: []string{"topology.down=5", "topology.hop_latency=1us"}},
		{reason: "topology", overrides: []string{"topology.down=5", "topology.oversubscription=20"}},
		{reason: "far apart", overrides: []string{"tiers.network.growth=0.2"}},
		{reason: "ties", overrides: []string{"ranks_per_node=4"}, count: 64 * 16},
		// One block is beyond the eager limit.
		{reason: "differ in length", overrides: []string{"ranks_per_node=1", "tiers.network.O=0"}, count: 64*1024 + 1},
	} {
		m := presetWith(t, "ethernet", slices.Concat(few, c.overrides, []string{"tiers.network.S=4096"})...)
		call := even
		call.Count = cmp.Or(c.count, even.Count)
		alg := *testkit.Must(registry.Find(coll.Allreduce, "ring"))(t)
		claim := alg.Symmetry
		alg.Symmetry = func(ranks int, a coll.Args) coll.Symmetry { // whatever the placement
			a.Nodes = coll.EvenPlacement(ranks, 1)
			return claim(ranks, a)
		}
		p := testkit.Must(coll.Bind(&alg, placed(t, call, m), coll.Settings{"bidir": 0}))(t)
		got := testkit.Must(sim.Run(t.Context(), p, m, sim.Eagerly(sim.Options{})))(t)
		full := testkit.Must(sim.Run(t.Context(), p, m, sim.Options{Full: true}))(t)
		if got.Folded != 0 || !strings.Contains(got.Asymmetry, c.reason) || got.Time != full.Time {
			t.Errorf("%v: folded to %d ranks for %v, in full %v; the reason is %q", c, got.Folded, got.Time, full.Time,
				got.Asymmetry)
		}
	}
}

func TestWhichCallsFoldOnWhichNetworks(t *testing.T) {
	const byTarget, growth = "topology.routing=deterministic", "tiers.network.growth=0.2"
	for _, c := range []struct {
		collective coll.Collective
		name       string
		count      int
		overrides  []string
		folded     int
	}{
		// The uplinks are shared, and the first ranks must get their share of each.
		{coll.Allgather, "ompi_recursive_doubling", 1 << 14, []string{byTarget}, 2},
		{coll.Allgather, "ompi_recursive_doubling", 1 << 14, []string{byTarget, growth}, 2},
		{coll.Allgather, "ompi_recursive_doubling", 1 << 14, nil, 0},
		{coll.Allgather, "knomial", 1 << 14, []string{byTarget, growth}, 0},
		{coll.Allreduce, "ompi_recursive_doubling", 1 << 14, []string{byTarget}, 2},
		// Only whole leaves are alike, unless no uplink can limit a message.
		{coll.Barrier, "dissemination", 0, []string{byTarget}, 16},
		{coll.Barrier, "dissemination", 0, []string{byTarget, "topology.oversubscription=1"}, 2},
		{coll.Barrier, "dissemination", 0, []string{byTarget, "topology.oversubscription=1", "topology.down=5"}, 0},
		{coll.Alltoall, "pairwise", 1 << 15, []string{byTarget, "topology.oversubscription=1", "ranks_per_node=1"}, 1},
		{coll.Alltoall, "pairwise", 1 << 15, []string{"topology.oversubscription=1", "ranks_per_node=1"}, 0},
		// The long way from the last rank to the first sets the pace of a rendezvous, and not of eager messages.
		{coll.Allgather, "ring", 1 << 16, []string{growth}, 8},
		{coll.Allgather, "ring", 8, []string{growth}, 0},
	} {
		m := presetWith(t, "ethernet", append([]string{"ranks_per_node=2", "topology.down=8"}, c.overrides...)...)
		alg := testkit.Must(registry.Find(c.collective, c.name))(t)
		call := placed(t, coll.Call{Collective: c.collective, Ranks: 128, Count: c.count}, m)
		p := testkit.Must(coll.Bind(alg, call, nil))(t)
		got := testkit.Must(sim.Run(t.Context(), p, m, sim.Eagerly(sim.Options{})))(t)
		full := testkit.Must(sim.Run(t.Context(), p, m, sim.Options{Full: true}))(t)
		if got.Folded != c.folded || !within(got.Time, full.Time, 0.001) {
			t.Errorf("%v: folded to %d ranks for %v, in full %v; %s", c, got.Folded, got.Time, full.Time, got.Asymmetry)
		}
	}
}

// In step, the first ranks of these calls are 1 to 2% faster than the whole team, whose ties put it out of step.
func TestACallWithTwoPacesIsNotFolded(t *testing.T) {
	for _, c := range []struct {
		call     coll.Call
		name     string
		settings coll.Settings
		on       *model.Machine
	}{
		{
			coll.Call{Collective: coll.Alltoall, Ranks: 128, Count: 1022}, "pairwise", coll.Settings{"posts": 3},
			presetWith(t, "h100", "ranks_per_node=2", "tiers.network.S=64", "tiers.network.g=1us"),
		},
		{
			coll.Call{Collective: coll.Allreduce, Ranks: 128, Count: 7586196}, "ring",
			coll.Settings{"bidir": 1, "reorder": 0, "precopy": 1},
			presetWith(t, "ethernet", "ranks_per_node=4", "topology={kind: fat_tree, levels: 3, down: 4, oversubscription: 2}"),
		},
	} {
		alg := testkit.Must(registry.Find(c.call.Collective, c.name))(t)
		call := placed(t, c.call, c.on)
		call.Memory = coll.Host
		p := testkit.Must(coll.Bind(alg, call, c.settings))(t)
		got := testkit.Must(sim.Run(t.Context(), p, c.on, sim.Eagerly(sim.Options{})))(t)
		full := testkit.Must(sim.Run(t.Context(), p, c.on, sim.Options{Full: true}))(t)
		if !within(got.Time, full.Time, 0.001) {
			t.Errorf("%v: folded to %d ranks for %v, in full %v", p, got.Folded, got.Time, full.Time)
		}
	}
}

func TestAFalseClaimIsNotTrusted(t *testing.T) {
	alg := *testkit.Must(registry.Find(coll.Allreduce, "dbt"))(t)
	alg.Symmetry = func(int, coll.Args) coll.Symmetry { return coll.Symmetry{Period: 1} }
	p := testkit.Must(coll.Bind(&alg, coll.Call{Collective: coll.Allreduce, Ranks: 64, Count: 64}, nil))(t)
	got := testkit.Must(sim.Run(t.Context(), p, model.Default(), sim.Eagerly(sim.Options{})))(t)
	if got.Folded != 0 || !strings.Contains(got.Asymmetry, "claim") {
		t.Errorf("folded to %d ranks, and the reason is %q", got.Folded, got.Asymmetry)
	}
}

// The ranks of this ring send alike, but those near the end fault in more of their scratch at once.
func TestNewPagesCanBreakASymmetry(t *testing.T) {
	const block = 1 << 20
	alg := coll.Algorithm{
		Collective: coll.Barrier, Name: "spread",
		Symmetry: func(int, coll.Args) coll.Symmetry { return coll.Symmetry{Period: 1} },
		Run: func(c coll.Comm, _ coll.Args) {
			me, n := c.Rank(), c.Size()
			blocks := c.Scratch(n * block).Split(n)
			for step := range 2 {
				c.Wait(c.Send((me+1)%n, blocks.At(me-step)), c.Recv((me+n-1)%n, blocks.At(me-step-1)))
			}
		},
	}
	p := testkit.Must(coll.Bind(&alg, coll.Call{Collective: coll.Barrier, Ranks: 64}, nil))(t)
	for faults, folds := range map[string]bool{"0": true, "2GB/s": false} {
		m := presetWith(t, "infiniband", "ranks_per_node=1", "nodes=64", "page_faults.heap="+faults)
		if got := testkit.Must(sim.Run(t.Context(), p, m, sim.Eagerly(sim.Options{})))(t); got.Folded > 0 != folds {
			t.Errorf("with page faults at %s it is folded to %d ranks: %s", faults, got.Folded, got.Asymmetry)
		}
	}
}

func TestCostsAreAccountedOnEveryRank(t *testing.T) {
	alg := testkit.Must(registry.Find(coll.Allgather, "ring"))(t)
	m := presetWith(t, "infiniband", "ranks_per_node=1", "nodes=64")
	p := testkit.Must(coll.Bind(alg, coll.Call{Collective: coll.Allgather, Ranks: 64, Count: 64}, nil))(t)
	weighed := 0
	account := fabric.Account{Weigh: func(finish []model.Time) [][]float64 {
		weighed = len(finish)
		return nil
	}}
	plain := testkit.Must(sim.Run(t.Context(), p, m, sim.Eagerly(sim.Options{})))(t)
	got := testkit.Must(sim.Run(t.Context(), p, m, sim.Eagerly(sim.Options{Account: &account})))(t)
	if plain.Folded == 0 || got.Folded != 0 || weighed != 64 {
		t.Errorf("folded to %d ranks, and with an account to %d, of which %d are weighed", plain.Folded, got.Folded, weighed)
	}
}
