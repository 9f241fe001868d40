package algos_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/verify"
	"github.com/collsim/collsim/verify/verifytest"
)

// The systematic cases on small teams, then fewer on larger ones, with gopter's random cases.
func TestEveryAlgorithmIsRight(t *testing.T) {
	for _, alg := range registry.All() {
		t.Run(alg.String(), func(t *testing.T) {
			t.Parallel()
			if alg.UsesHardware { // each of its many channels is a whole collective
				verifytest.CheckSpace(t, alg, verify.Space{Ranks: []int{1, 2, 5, 6}, Random: -1, Search: 50}, verify.Options{})
				return
			}
			verifytest.CheckSpace(t, alg,
				verify.Space{Ranks: []int{1, 2, 3, 4, 6, 7, 8, 14}, Random: -1, Search: 100}, verify.Options{})
			verifytest.CheckSpace(t, alg,
				verify.Space{Ranks: []int{18, 27, 32}, Counts: []int{3, 67}, Random: 12, Seed: 7, Search: -1}, verify.Options{})
		})
	}
}

func TestRingTakesEveryCount(t *testing.T) {
	few := []int{0, 1, 3, 17}
	for ranks, counts := range map[int][]int{15: {8, 65536, 123567}, 3: few, 7: few, 13: few} {
		for _, count := range counts {
			for _, text := range []string{"allreduce ring bidir=0", "allreduce ring bidir=1"} {
				for _, op := range []coll.Operator{coll.Sum, coll.Avg} {
					mustVerify(t, bind(t, text, coll.Call{Ranks: ranks, Count: count, Op: op}))
					mustVerify(t, bind(t, text, coll.Call{Ranks: ranks, Count: count, Op: op, InPlace: true}))
				}
			}
		}
	}
}

// UCC 1.8.0 overruns a buffer, sums wrongly or hangs on these calls.
func TestCallsThatBreakUCC(t *testing.T) {
	for text, call := range map[string]coll.Call{
		"reduce srg radix=2 thresh=0 nfrags=2":                                    {Ranks: 4, Count: 3},
		"allreduce sra_knomial radix=2 thresh=0 nfrags=3 pdepth=3 order=parallel": {Ranks: 8, Count: 4},
		"bcast knomial": {Ranks: 4, Count: 5, Root: 2, Set: coll.ActiveSet{Start: 2, Stride: 1, Size: 1}},
	} {
		mustVerify(t, bind(t, text, call))
		call.InPlace = !strings.HasPrefix(text, "bcast")
		mustVerify(t, bind(t, text, call))
	}
}

func TestRadixBelowTwoIsRefused(t *testing.T) {
	for _, alg := range registry.All() {
		if _, err := alg.Param("radix"); err != nil {
			continue
		}
		for _, radix := range []int{0, 1} {
			_, err := coll.Bind(alg, coll.Call{Collective: alg.Collective, Ranks: 4, Count: 8}, coll.Settings{"radix": radix})
			if err == nil || !strings.Contains(err.Error(), "2 or more") {
				t.Errorf("%v with radix %d: got %v, want a refusal that gives the range", alg, radix, err)
			}
		}
	}
}

// Where a library would fall back, ours refuses and says what to take.
func TestRefusalsNameTheRemedy(t *testing.T) {
	for _, c := range []struct {
		text   string
		call   coll.Call
		remedy string
	}{
		{"allgather neighbor", coll.Call{Ranks: 5, Count: 1}, "use ring"},
		{"allgather ompi_recursive_doubling", coll.Call{Ranks: 6, Count: 1}, "use ompi_bruck"},
		{"allreduce ompi_ring", coll.Call{Ranks: 5, Count: 4}, "use ompi_recursive_doubling"},
		{"allreduce ompi_rabenseifner", coll.Call{Ranks: 5, Count: 3}, "use ompi_basic_linear"},
		{"allreduce ompi_segmented_ring segsize=16", coll.Call{Ranks: 5, Count: 19}, "use ompi_ring"},
		{"allreduce ompi_segmented_ring segsize=0", coll.Call{Ranks: 5, Count: 1000}, "use ompi_ring"},
		{"allreduce split_rail", coll.Call{Ranks: 5, Count: 8, Nodes: coll.BlockNodes(5, 2)}, "use rab"},
		{"allreduce split_rail", coll.Call{Ranks: 4, Count: 8, Nodes: coll.BlockNodes(4, 1)}, "use rab"},
		{"allreduce split_rail", coll.Call{Ranks: 4, Count: 8}, "fill the nodes evenly"},
		{"allreduce torus_ring x=4", coll.Call{Ranks: 6, Count: 8}, "divides the team"},
		{"allreduce sra_knomial thresh=0 fragsize=1", coll.Call{Ranks: 4, Count: 1 << 40}, "raise fragsize"},
		{"alltoall pairwise", coll.Call{Ranks: 4, Count: 1, InPlace: true}, "use two buffers"},
		{"alltoall ucc_default", coll.Call{Ranks: 4, Count: 1, InPlace: true}, "use two buffers"},
		{"alltoallv node_split", coll.Call{Ranks: 4, Count: 1, InPlace: true}, "use two buffers"},
		{"alltoallv node_split team=ucc_default", coll.Call{Ranks: 64, Count: 1}, "use pairwise"},
		{"alltoallv ucc_default", coll.Call{Ranks: 64, Count: 1, Memory: coll.CUDA}, "use pairwise"},
		{"alltoallv hybrid buffsize=512", coll.Call{Ranks: 16, Count: 1}, "a larger one"},
		{"alltoall ompi_pairwise", coll.Call{Ranks: 4, Count: 1, InPlace: true}, "use ompi_in_place"},
		{"barrier ompi_two_proc", coll.Call{Ranks: 3}, "use ompi_default"},
		{"bcast ompi_scatter_allgather", coll.Call{Ranks: 5, Count: 4}, "use ompi_basic_linear"},
		{"bcast ompi_split_binary_tree segsize=12", coll.Call{Ranks: 5, Count: 5}, "use ompi_pipeline"},
		{"reduce ompi_rabenseifner", coll.Call{Ranks: 5, Count: 3}, "use ompi_linear"},
		{"allreduce ompi_han", coll.Call{Ranks: 4, Count: 8}, "use ompi_default"},
		{"allreduce ompi_han", coll.Call{Ranks: 4, Count: 8, Nodes: coll.BlockNodes(4, 1)}, "use ompi_default"},
		{"bcast ompi_han", coll.Call{Ranks: 5, Count: 8, Nodes: coll.BlockNodes(5, 2)}, "use ompi_default"},
		{"allgather split_rail", coll.Call{Ranks: 5, Count: 8, Nodes: coll.BlockNodes(5, 2)}, "use gab"},
		{"reduce_scatter split_rail", coll.Call{Ranks: 4, Count: 8}, "use rrs"},
		{"allreduce swing dims=2 x=4", coll.Call{Ranks: 6, Count: 8}, "divides the team"},
	} {
		_, err := tryBind(t, c.text, c.call)
		if _, ok := errors.AsType[*coll.UnsupportedError](err); !ok || !strings.Contains(err.Error(), c.remedy) {
			t.Errorf("%s %s: got %v, want a refusal with %q", c.text, c.call.Flags(), err, c.remedy)
		}
	}
}

// With an operator that does not commute, the real library's results are wrong for just these.
func TestRankOrderOfOpenMPI(t *testing.T) {
	for text, ordered := range map[string]bool{
		"allreduce ompi_ring": false, "allreduce ompi_segmented_ring segsize=8": false,
		"reduce_scatter ompi_recursive_halving": false,
		"allreduce ompi_recursive_doubling":     true, "allreduce ompi_basic_linear": true,
	} {
		for _, ranks := range []int{4, 7} {
			p := bind(t, text, coll.Call{Ranks: ranks, Count: 32})
			report := testkit.Must(verify.Check(t.Context(), p, verify.Options{Require: []verify.Kind{verify.RankOrder}}))(t)
			found := slices.ContainsFunc(report.Faults, func(f verify.Finding) bool { return f.Kind == verify.RankOrder })
			if found == ordered || report.OK() != ordered {
				t.Errorf("%v: in rank order is %v, but the faults are %v", p, ordered, report.Faults)
			}
		}
	}
}
