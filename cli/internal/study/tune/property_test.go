package tune_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// randomRequest returns one collective on a small team of some machine, with few or many samples.
func randomRequest(t *testing.T, random *rand.Rand) tune.Request {
	t.Helper()
	largest, ranks := 4<<(8+random.IntN(11)), 2+random.IntN(19)
	r := request(t, []string{slowCPU, hockney, farAway, "loggp"}[random.IntN(4)], largest, ranks)
	if random.IntN(3) > 0 {
		r = onNodes(t, []string{"infiniband", "ethernet"}[random.IntN(2)], 2+random.IntN(5), largest, ranks)
	}
	if random.IntN(3) == 0 {
		r.Sizes = slices.DeleteFunc(r.Sizes, func(size int) bool { return size != largest && random.IntN(3) > 0 })
	}
	if random.IntN(4) == 0 {
		r.Ranks = append(r.Ranks, 2+random.IntN(11))
	}
	if random.IntN(2) == 0 {
		r.Promises = allPromises
	}
	r.Library = []*tune.Library{tune.UCC, tune.UCC, tune.OpenMPI, tune.OpenMPI5}[random.IntN(4)]
	if random.IntN(8) == 0 {
		r = onNodes(t, "h100", 1+random.IntN(4), min(largest, 256<<10), 2+random.IntN(7))
		r.Library = tune.NCCL
		r.Call.Memory, r.Call.Hardware = coll.CUDA, r.Model.(*model.Machine).Hardware()
	}
	kinds := r.Library.Collectives()
	return only(r, []coll.Collective{coll.Allreduce, coll.Bcast, coll.Reduce,
		kinds[random.IntN(len(kinds))]}[random.IntN(4)])
}

var rounds = flag.Int("rounds", 16, "how many requests TestTuningIsNeverSlower draws")

// At no size is the tuned choice slower than the default: not at a border, between the samples or beyond them.
// On both sides of a border, a rule of Open MPI gains what was asked for.
func TestTuningIsNeverSlower(t *testing.T) {
	changed := 0
	// Under the first, times dip with no change of protocol. Under the second, every third count is a fifth slower.
	seeds := []int{193, 322}
	for seed := range *rounds {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 15))
		r := randomRequest(t, random)
		result := run(t, r)
		for _, ranks := range r.Ranks {
			probes := edges(result, ranks, 4*slices.Max(r.Sizes), anyCount)
			borders := len(probes)
			for table := probes[0].table; len(probes) < borders+40; {
				count := 1 + random.IntN(slices.Max(r.Sizes)>>random.IntN(9))
				probes = append(probes, edge{table: table, label: labelAt(table, 4*count), count: count})
			}
			for i, e := range probes {
				least := 1.0
				if i < borders && e.label != "" && r.Library != tune.UCC {
					least += tune.DefaultMinGain - 1e-9
				}
				gain := timeOf(t, r, e.table, untuned(r, e.table), e.count) / timeOf(t, r, e.table, e.runs(r), e.count)
				if gain < least {
					t.Errorf("seed %d, %s on %v: %s %s gains %.3f on %d ranks at %d elements", seed, r.Library.Name,
						r.Model, e.table.Collective, e.label, gain, ranks, e.count)
				}
				if gain > 1 {
					changed++
				}
			}
		}
	}
	if changed < 5**rounds {
		t.Errorf("only %d calls have gained", changed)
	}
}
