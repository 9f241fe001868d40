package algos_test

import (
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/verify"
	"github.com/collsim/collsim/verify/verifytest"
)

func TestStagingKeepsEveryAlgorithmRight(t *testing.T) {
	wrapped := 0
	for _, alg := range algos.Registry().All() {
		if staged := algos.Staged(alg); staged != nil {
			wrapped++
			// Without pack, staging rewrites gaps, so the first sweep has none.
			space := verify.Space{Ranks: []int{1, 4, 6}, Counts: []int{0, 2, 25}, Random: -1, Search: -1,
				Vector: coll.Vector{Block: 1, Stride: 1}, Settings: coll.Settings{"staged": 1}}
			if alg.Name == "ompi_segmented_ring" {
				space.Settings["segsize"] = 8
			}
			verifytest.CheckSpace(t, staged, space, verify.Options{})
			space.Ranks = []int{4}
			space.Vector = coll.Vector{Block: 1, Stride: 3}
			space.Settings["pack"] = 1
			verifytest.CheckSpace(t, staged, space, verify.Options{})
		}
	}
	if wrapped < 40 {
		t.Errorf("only %d algorithms can be staged", wrapped)
	}
}

func bindStaged(t *testing.T, call coll.Call) *coll.Program {
	t.Helper()
	call.Memory, call.DType = coll.CUDA, coll.Uint8
	alg := algos.Staged(testkit.Must(algos.Registry().Find(call.Collective, "ucc_default"))(t))
	return testkit.Must(coll.Bind(alg, call, coll.Settings{"staged": 1}))(t)
}

func TestStagingThresholdsArePerProcessAndInclusive(t *testing.T) {
	for _, c := range []struct {
		kind   coll.Collective
		count  int
		vector coll.Vector
		host   int64 // bytes of scratch on 64 ranks
	}{
		{kind: coll.Bcast, count: 256, host: 256}, {kind: coll.Bcast, count: 257},
		{coll.Bcast, 86, coll.Vector{Block: 1, Stride: 3}, 256}, {coll.Bcast, 87, coll.Vector{Block: 1, Stride: 3}, 0},
		{kind: coll.Allgather, count: 65536, host: 65 * 65536}, {kind: coll.Allgather, count: 65537},
		{kind: coll.Alltoall, count: 65536, host: 128 * 65536}, {kind: coll.Alltoall, count: 65537},
		{kind: coll.Allreduce, count: 1 << 30, host: 3 << 30},
	} {
		p := bindStaged(t, coll.Call{Collective: c.kind, Ranks: 64, Count: c.count, Vector: c.vector})
		got := testkit.Must(sim.Run(t.Context(), p, model.Default(), sim.Options{}))(t).Scratch[coll.Host]
		if got != c.host {
			t.Errorf("%v takes %d bytes of host memory, want %d", p, got, c.host)
		}
	}
}

func TestStagingTheSpanRewritesGaps(t *testing.T) {
	for count, faults := range map[int]int{2: 0, 3: 1} {
		p := bindStaged(t, coll.Call{Collective: coll.Bcast, Ranks: 3, Count: count,
			Vector: coll.Vector{Block: 2, Stride: 8}})
		if got := testkit.Must(verify.Check(t.Context(), p, verify.Options{}))(t).Faults; len(got) != faults ||
			faults > 0 && got[0].Kind != verify.OutOfBounds {
			t.Errorf("%v has the faults %v", p, got)
		}
	}
}

func TestOnlyLoopbackWorksWhereDeviceCopiesBlock(t *testing.T) {
	for _, name := range []string{"knomial", "ring", "neighbor", "sparbit"} {
		alg, options := testkit.Must(algos.Registry().Find(coll.Allgather, name))(t), verify.Options{NoDeviceCopies: true}
		space := verify.Space{Ranks: []int{1, 2, 6}, Random: -1, Memory: new(coll.CUDA),
			Settings: coll.Settings{"loopback": 1}}
		verifytest.CheckSpace(t, alg, space, options)
		space.Settings["loopback"] = 0
		if got := testkit.Must(verify.Sweep(t.Context(), []*coll.Algorithm{alg}, space, options))(t)[0]; got.OK() ||
			got.Faults[0].Kind != verify.Deadlock {
			t.Errorf("%v with a local copy has the faults %v", alg, got.Faults)
		}
	}
}
