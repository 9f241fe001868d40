package algos_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// torusTime returns the time of an allreduce of 96 MiB on a torus with a port for each link of 50 GB/s.
func torusTime(t *testing.T, text string, shape []int) float64 {
	t.Helper()
	ranks := 1
	text += fmt.Sprint(" dims=", len(shape))
	for i, n := range shape {
		ranks *= n
		text += fmt.Sprintf(" %c=%d", "xyz"[i], n)
	}
	machine := testkit.Must(model.ReadMachine(strings.NewReader(fmt.Sprintf(`format: collsim-machine
version: 1
name: torus
tiers:
  network: {L: 500ns, o: 100ns, g: 20ns, G: 50GB/s, S: 16K}
ports: {network: per_link}
topology: {kind: torus, dimensions: %s}
`, strings.ReplaceAll(fmt.Sprint(shape), " ", ", "))), "torus.yaml"))(t)
	p := bind(t, text, coll.Call{Ranks: ranks, Count: 24 << 20, Nodes: coll.BlockNodes(ranks, 1)})
	return float64(testkit.Must(sim.Run(t.Context(), p, machine, sim.Options{}))(t).Time)
}

// With 2D links at work in place of one, a large vector takes a 2D-th of the time.
// Where the dimensions differ, the links of the shorter ones are idle for some steps.
// Swing gains less on a ring of 8, where its messages of three hops share links, and where it folds.
func TestAllPortsOfATorusGain(t *testing.T) {
	for _, c := range []struct {
		shape       []int
		ring, swing float64 // the least gains
	}{
		{[]int{8}, 1.8, 1.7}, {[]int{2, 2}, 3.6, 3.6}, {[]int{4, 4}, 3.6, 3.6}, {[]int{8, 8}, 3.6, 3.6},
		{[]int{6, 6}, 3.6, 2.8}, {[]int{4, 8}, 3.2, 3.2}, {[]int{4, 4, 4}, 5.4, 5.4}, {[]int{4, 4, 8}, 4.5, 4.5},
	} {
		for text, least := range map[string]float64{"allreduce torus_ring": c.ring, "allreduce swing": c.swing} {
			gain := torusTime(t, text, c.shape) / torusTime(t, text+" all_ports=1", c.shape)
			t.Logf("%s on %v gains %.2f", text, c.shape, gain)
			if gain < least || gain > float64(2*len(c.shape))*1.01 {
				t.Errorf("%s on %v gains %.2f, want %v up to the number of links", text, c.shape, gain, least)
			}
		}
	}
}

// On a 4 × 4 torus the dimensions take turns, each with its own ρ.
func TestSwingTakesDimensionsInTurn(t *testing.T) {
	p := bind(t, "allreduce swing dims=2 halving=0", coll.Call{Ranks: 16, Count: 1, DType: coll.Uint8})
	for rank, peers := range map[int][]int{0: {1, 4, 3, 12}, 5: {4, 1, 6, 9}, 14: {15, 10, 13, 2}} {
		var got []int
		for _, s := range sends(t, p, rank) {
			got = append(got, s[0])
		}
		if !slices.Equal(got, peers) {
			t.Errorf("rank %d sends to %v, want %v", rank, got, peers)
		}
	}
}

func TestAllPortsOfATorusAreRight(t *testing.T) {
	for shape, ranks := range map[string]int{
		"dims=1": 6, "dims=2": 7, "dims=2 x=8": 32, "dims=2 x=3": 15, "dims=3": 64, "dims=3 x=2 y=6": 48, "dims=4": 16,
	} {
		for _, text := range []string{"allreduce torus_ring", "allreduce swing", "allreduce swing halving=0"} {
			for _, count := range []int{1, 5, 1001} {
				call := coll.Call{Ranks: ranks, Count: count, Op: coll.Avg, InPlace: count == 5}
				mustVerify(t, bind(t, text+" all_ports=1 "+shape, call))
			}
		}
	}
}
