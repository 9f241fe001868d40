package algos_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// The recordings end at 12 ranks, so these are mostly larger teams.
func TestOpenMPIDefaultChoices(t *testing.T) {
	bytes := func(ranks, count int) coll.Call { return coll.Call{Ranks: ranks, Count: count, DType: coll.Uint8} }
	inPlace := bytes(32, 1<<20)
	inPlace.InPlace = true
	for _, c := range []struct {
		text      string
		call      coll.Call
		want, why string
	}{
		{"allreduce ompi_default", bytes(64, 256<<10-1), "recursive_doubling", "below 262144"},
		{"allreduce ompi_default", bytes(64, 256<<10), "rabenseifner", "at least 262144"},
		{"allreduce ompi_default", bytes(128, 8), "nonoverlapping", "below 131072"},
		{"allreduce ompi_default", bytes(16, 63), "ring", "below 64"},
		{"allreduce ompi_default", bytes(16, 15), "recursive_doubling", "ompi_ring needs at least 16 elements"},
		{"allreduce ompi_default", coll.Call{Ranks: 32, Count: 16, DType: coll.Float64}, "basic_linear", "32 elements"},
		{"allgather ompi_default", bytes(31, 1<<20), "bruck", "a power of two"},
		{"allgather ompi_default", bytes(34, 1024), "neighbor", "one block is at least 1024 and below 65536"},
		{"allgather ompi_default", bytes(33, 1024), "ring", "an even number"},
		{"allgather ompi_default", inPlace, "recursive_doubling", "0 in place"},
		{"alltoall ompi_default", bytes(32, 511), "modified_bruck", "below 512"},
		{"alltoall ompi_default", inPlace, "in_place", "two buffers"},
		{"barrier ompi_default", bytes(64, 0), "bruck", "one rule"},
		{"bcast ompi_default", bytes(16, 1<<20), "scatter_allgather", "at least 1048576"},
		{"bcast ompi_default", bytes(256, 16<<10), "split_binary_tree", "below 32768"},
		{"bcast ompi_default", bytes(4, 1<<20), "pipeline", "at least 1048576"},
		{"reduce ompi_default", bytes(256, 8<<10), "in_order_binary", "below 16384"},
		{"reduce_scatter ompi_default", bytes(32, 64), "butterfly", "the whole vector is at least 2048"},
		{"reduce_scatter ompi_block_default", bytes(32, 3), "block_recursive_halving", "one block is below 4"},
	} {
		p := bind(t, c.text, c.call)
		name, reason := p.Parts()[0].Choice()
		if name != "ompi_"+c.want || !strings.Contains(reason, c.why) {
			t.Errorf("%v picks %s because %s, want %s with %q", p, name, reason, c.want, c.why)
		}
		if chosen := bind(t, strings.Fields(c.text)[0]+" "+name, c.call); !slices.Equal(pairs(t, p), pairs(t, chosen)) {
			t.Errorf("%v does not send what %v does", p, chosen)
		}
	}
}

// Open MPI runs whatever its decision takes, so every choice must be in the catalogue and take the call.
func TestOpenMPIDefaultTakesEveryCall(t *testing.T) {
	for _, alg := range registry.All() {
		if alg.Choose == nil || !strings.HasPrefix(alg.Name, "ompi_") {
			continue
		}
		for power := 1; power <= 8192; power *= 2 {
			for _, ranks := range []int{power, power + 1} {
				for count := 1; count <= 8<<20; count *= 2 {
					call := coll.Call{Ranks: ranks, DType: coll.Uint8}
					if alg.Collective.HasData() {
						call.Count = count
					}
					name, _ := bind(t, alg.String(), call).Parts()[0].Choice()
					bind(t, alg.Collective.String()+" "+name, call)
				}
			}
		}
	}
}

// A blocking send shows in no recording, but in the time: each waits for the receiver's answer.
func TestBlockingSendsStayBlocking(t *testing.T) {
	const ranks = 9
	time := func(text string) model.Time {
		p := bind(t, text, coll.Call{Ranks: ranks, Count: 100})
		return testkit.Must(sim.Run(t.Context(), p, model.LogGP{Latency: 1000, EagerLimit: 8}, sim.Options{}))(t).Time
	}
	together, inTurn := time("scatter ompi_linear_nb"), time("scatter ompi_basic_linear")
	if inTurn < together+(ranks-2)*2000 {
		t.Errorf("blocking sends take %v, and sends posted together %v", inTurn, together)
	}
}

func TestRingCanCountUCCsFirstCopy(t *testing.T) {
	for text, want := range map[string]int{"allreduce ring": 64, "allreduce ring precopy=0": 0} {
		copied := 0
		for _, op := range opsOf(t, bind(t, text, coll.Call{Ranks: 4, Count: 64}), 1, coll.OpCopy) {
			copied += op.Dst.Len
		}
		if copied != want {
			t.Errorf("%s copies %d elements, want %d", text, copied, want)
		}
	}
}
