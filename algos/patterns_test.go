package algos_test

import (
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

func TestLoopbackReplacesTheCopy(t *testing.T) {
	const ranks, count = 8, 3
	readsInput := func(op coll.Op) bool { return op.A.Buf.Kind() == coll.SrcBuffer }
	for _, alg := range slices.Concat(registry.Of(coll.Allgather), registry.Of(coll.Allgatherv)) {
		if _, err := alg.Param("loopback"); err != nil {
			continue
		}
		off, on := alg.String()+" loopback=0", alg.String()+" loopback=1"
		call, inPlace := coll.Call{Ranks: ranks, Count: count}, coll.Call{Ranks: ranks, Count: count, InPlace: true}
		for rank := range ranks {
			plain, looped := bind(t, off, call), bind(t, on, call)
			if !slices.ContainsFunc(opsOf(t, plain, rank, coll.OpCopy), readsInput) ||
				slices.ContainsFunc(opsOf(t, looped, rank, coll.OpCopy), readsInput) {
				t.Errorf("%v: rank %d must copy its input without loopback, and not with it", alg, rank)
			}
			want := append([][2]int{{rank, 4 * count}}, sends(t, plain, rank)...)
			if got := sends(t, looped, rank); !slices.Equal(got, want) {
				t.Errorf("%s: rank %d sends %v, want %v", on, rank, got, want)
			}
			if !reflect.DeepEqual(testkit.Must(bind(t, on, inPlace).Rank(rank))(t),
				testkit.Must(bind(t, off, inPlace).Rank(rank))(t)) {
				t.Errorf("%v: loopback changes what rank %d does in place", alg, rank)
			}
		}
	}
}

func TestActiveSetIsASmallerTeam(t *testing.T) {
	for _, text := range []string{"bcast knomial radix=3", "bcast dbt", "bcast sag_knomial", "reduce srg",
		"allreduce ring", "gather knomial", "alltoall bruck"} {
		for _, set := range []coll.ActiveSet{{Start: 1, Stride: 2, Size: 7}, {Start: 13, Stride: -3, Size: 5},
			{Start: 13, Stride: -1, Size: 14}, {Start: 9, Stride: -9, Size: 2}} {
			for root := range set.Size {
				p := bind(t, text, coll.Call{Ranks: 14, Count: 11, Set: set, Root: set.Rank(root)})
				mustVerify(t, p)
				want := renamed(pairs(t, bind(t, text, coll.Call{Ranks: set.Size, Count: 11, Root: root})), set.Rank)
				if got := pairs(t, p); !slices.Equal(got, want) {
					t.Errorf("%v: sends %v, want %v", p, got, want)
				}
			}
		}
	}
}

func TestRowAndColumnBroadcastsTogether(t *testing.T) {
	const rows, columns = 4, 8
	for _, text := range []string{"bcast dbt", "bcast knomial radix=2"} {
		var calls []*coll.Program
		var want [][4]int
		add := func(set coll.ActiveSet, root int) {
			p := bind(t, text, coll.Call{Ranks: rows * columns, Count: 10, Set: set, Root: set.Rank(root)})
			calls, want = append(calls, p), append(want, pairs(t, p)...)
		}
		for row := range rows {
			add(coll.ActiveSet{Start: row * columns, Stride: 1, Size: columns}, 5)
		}
		for column := range columns {
			add(coll.ActiveSet{Start: column, Stride: columns, Size: rows}, 2)
		}
		all := testkit.Must(coll.Together(calls...))(t)
		mustVerify(t, all)
		if got := pairs(t, all); !slices.Equal(got, sortPairs(want)) {
			t.Errorf("%s: together they send %v, apart %v", text, got, want)
		}
		time := func(programs ...*coll.Program) model.Time {
			return testkit.Must(sim.Run(t.Context(), testkit.Must(coll.Together(programs...))(t), model.Hockney{Alpha: 1},
				sim.Options{}))(t).Time
		}
		// Rows share no rank, but a row and a column share the ports of one.
		if row, column := time(calls[0]), time(calls[rows]); time(calls[:rows]...) != row ||
			time(calls...) <= max(row, column) {
			t.Errorf("%s: a row takes %d, a column %d, all rows %d and everything %d",
				text, row, column, time(calls[:rows]...),
				time(calls...))
		}
	}
}

func TestSRGAllocatesOnce(t *testing.T) {
	const ranks, count = 14, 1200
	// With 12 fragments, two in flight need a third of the vector at most.
	for text, most := range map[string]int{
		"reduce srg": 2 * count, "reduce srg radix=3 thresh=0 fragsize=400": count / 3,
	} {
		for _, inPlace := range []bool{false, true} {
			p := bind(t, text, coll.Call{Ranks: ranks, Count: count, Root: 5, InPlace: inPlace})
			for rank := range ranks {
				if scratch := testkit.Must(p.Rank(rank))(t).Scratch; len(scratch) > 1 ||
					len(scratch) == 1 && scratch[0].Len > most {
					t.Errorf("%v: rank %d allocates %v, want one buffer of at most %d", p, rank, scratch, most)
				}
			}
		}
	}
}

// What waits for what shows in no recording, but in the time.
func TestPipelineDepthAndOrder(t *testing.T) {
	run := func(params string) sim.Result {
		p := bind(t, "allreduce sra_knomial radix=2 "+params, coll.Call{Ranks: 8, Count: 64})
		return testkit.Must(sim.Run(t.Context(), p, model.LogGP{Latency: 1000, EagerLimit: model.Unlimited},
			sim.Options{}))(t)
	}
	whole := run("thresh=256 nfrags=4") // not above the threshold
	phase := whole.Time / 2
	for params, phases := range map[string]model.Time{
		"pdepth=1 order=parallel": 8, "pdepth=2 order=sequential": 5, "pdepth=4 order=sequential": 5,
		"pdepth=2 order=ordered": 4, "pdepth=2 order=parallel": 4, "pdepth=4 order=parallel": 2,
	} {
		if got := run("thresh=255 nfrags=4 " + params); got.Time != phases*phase || got.Messages != 4*whole.Messages {
			t.Errorf("%s: %d messages in %v, want %d in %v", params, got.Messages, got.Time, 4*whole.Messages, phases*phase)
		}
	}
}

func TestPairwiseWindow(t *testing.T) {
	for _, c := range []struct {
		text               string
		ranks, block, open int
	}{
		{"alltoall pairwise", 32, 1 << 20, 32}, {"alltoall pairwise", 33, 2000, 33}, {"alltoall pairwise", 33, 2001, 1},
		{"alltoallv pairwise", 32, 1, 32}, {"alltoallv pairwise", 33, 1, 1}, {"alltoall pairwise posts=3", 8, 1, 3},
		{"allgather batched posts=2", 8, 1, 2}, {"scatterv linear", 20, 1, 16},
	} {
		p := bind(t, c.text, coll.Call{Ranks: c.ranks, Count: c.block, DType: coll.Uint8})
		open, ops := 0, testkit.Must(p.Rank(0))(t).Ops
		for _, op := range ops {
			if slices.ContainsFunc(op.After, func(i int) bool { return ops[i].IsMessage() }) {
				break
			}
			if op.Kind == coll.OpSend {
				open++
			}
		}
		if open != c.open {
			t.Errorf("%v: %d sends start before the first wait, want %d", p, open, c.open)
		}
	}
}

func TestSwingPeers(t *testing.T) {
	const ranks, count = 32, 64
	rho := []int{1, -1, 3, -5, 11}
	call := coll.Call{Ranks: ranks, Count: count, DType: coll.Uint8}
	for rank := range ranks {
		var whole, halving [][2]int
		for step, d := range rho {
			if rank%2 == 1 {
				d = -d
			}
			peer := (rank + d + ranks) % ranks
			whole, halving = append(whole, [2]int{peer, count}), append(halving, [2]int{peer, count >> (step + 1)})
		}
		for _, s := range slices.Backward(halving) {
			halving = append(halving, s)
		}
		for text, want := range map[string][][2]int{"allreduce swing halving=0": whole, "allreduce swing": halving} {
			if got := sends(t, bind(t, text, call), rank); !slices.Equal(got, want) {
				t.Errorf("%s: rank %d sends %v, want %v", text, rank, got, want)
			}
		}
	}
}

func TestCirculantRounds(t *testing.T) {
	for p := 2; p <= 23; p++ {
		for rank := range p {
			var scatter, gather [][2]int
			blocks := 0
			for s := p; s > 1; s = (s + 1) / 2 {
				h := (s + 1) / 2
				scatter, gather = append(scatter, [2]int{(rank + h) % p, s - h}),
					slices.Insert(gather, 0, [2]int{(rank - h + p) % p, s - h})
				blocks += s - h
			}
			for _, c := range []struct {
				kind  coll.Collective
				count int
				want  [][2]int
			}{{coll.ReduceScatter, 1, scatter}, {coll.Allgather, 1, gather},
				{coll.Allreduce, p, slices.Concat(scatter, gather)}} {
				program := bind(t, fmt.Sprint(c.kind, " circulant"), coll.Call{Ranks: p, Count: c.count, DType: coll.Uint8})
				if got := sends(t, program, rank); !slices.Equal(got, c.want) || len(scatter) != bits.Len(uint(p-1)) ||
					blocks != p-1 {
					t.Fatalf("%v: rank %d sends %v, want %v", program, rank, got, c.want)
				}
			}
		}
	}
}

func TestTorusTalksToNeighbours(t *testing.T) {
	for text, shape := range map[string][]int{
		"dims=1": {24}, "dims=2": {4, 6}, "x=8": {8, 3}, "y=2": {12, 2},
		"dims=3": {2, 3, 4}, "dims=3 x=4 y=3": {4, 3, 2},
	} {
		p := bind(t, "allreduce torus_ring "+text, coll.Call{Ranks: 24, Count: 24, DType: coll.Uint8})
		var want [][4]int
		for rank := range 24 {
			stride := 1
			for _, n := range shape {
				at := rank / stride % n
				want = append(want, [4]int{rank, rank + ((at+1)%n-at)*stride, 2 * (n - 1), 2 * (n - 1) * 24 / stride / n})
				stride *= n
			}
		}
		if got := pairs(t, p); !slices.Equal(got, sortPairs(want)) {
			t.Errorf("%v: sends %v, want %v", p, got, want)
		}
	}
}
