package coll_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

func TestInvalidCalls(t *testing.T) {
	set := func(start, stride, size int) coll.ActiveSet {
		return coll.ActiveSet{Start: start, Stride: stride, Size: size}
	}
	for _, c := range []struct {
		call coll.Call
		part string
	}{
		{coll.Call{}, "a team of 0 ranks"},
		{coll.Call{Ranks: coll.MaxRanks + 1}, "give 1 to"},
		{coll.Call{Ranks: 2, DType: 99}, "unknown collective, dtype"},
		{coll.Call{Ranks: 2, Count: -1}, "the count -1 is negative"},
		{coll.Call{Collective: coll.Allreduce, Ranks: 2, Count: coll.MaxBytes/4 + 1}, "exceed 2^56"},
		{coll.Call{Collective: coll.Allgather, Ranks: 1 << 20, Count: 1 << 44}, "exceed 2^56"},
		{coll.Call{Collective: coll.Gatherv, Ranks: 2, Counts: []int{1, 1<<63 - 1}}, "exceed 2^56"},
		{coll.Call{Collective: coll.Gatherv, Ranks: 2, Counts: []int{1, -2}}, "the count -2 is negative"},
		{coll.Call{Collective: coll.Gatherv, Ranks: 3, Counts: []int{1, 2}}, "needs one count for each, but got 2"},
		{coll.Call{Collective: coll.Alltoallv, Ranks: 2, Counts: []int{1, 2}}, "needs 4 counts"},
		{coll.Call{Collective: coll.Gather, Ranks: 2, Counts: []int{1, 2}}, "only the v-collectives"},
		{coll.Call{Collective: coll.Bcast, Ranks: 2, Root: 2}, "root 2 is not in a team of 2"},
		{coll.Call{Collective: coll.Bcast, Ranks: 8, Root: 2, Set: set(1, 2, 3)}, "root 2 is not in the active set 1:2:3"},
		{coll.Call{Ranks: 4, Set: set(0, 1, 5)}, "has 5 members in a team of 4"},
		{coll.Call{Ranks: 4, Set: set(1, 0, 2)}, "a stride other than 0"},
		{coll.Call{Ranks: 4, Set: set(2, 2, 2)}, "runs from rank 2 to 4"},
		{coll.Call{Ranks: 4, Set: set(1, -2, 2)}, "runs from rank 1 to -1"},
		{coll.Call{Ranks: 4, Nodes: []int{0, 1}}, "one node for each rank"},
	} {
		wantError(t, c.call.Validate(), c.part)
	}
}

func TestActiveSet(t *testing.T) {
	for text, members := range map[string][]int{"1:2:3": {1, 3, 5}, "7:-3:3": {7, 4, 1}, "2:0:1": {2}, "3:1:2": {3, 4},
		"2:-1:3": {2, 1, 0}} {
		set := testkit.Must(coll.ParseActiveSet(text))(t)
		wantText(t, set, text)
		for rank := range 12 {
			if got, want := set.Member(rank), slices.Index(members, rank); got != want || want >= 0 && set.Rank(want) != rank {
				t.Errorf("%s: rank %d is member %d, want %d", text, rank, got, want)
			}
		}
	}
	for _, text := range []string{"", "1:2", "1:2:0", "1:2:3:4", "a:1:1"} {
		_, err := coll.ParseActiveSet(text)
		wantError(t, err, "START:STRIDE:SIZE")
	}
}

func TestBytesAndFlags(t *testing.T) {
	for want, call := range map[string]coll.Call{
		"20: -n 3 --count 5 --op avg --inplace": {Collective: coll.Allreduce, Ranks: 3, Count: 5,
			Op: coll.Avg, InPlace: true, Root: 1},
		"80: -n 4 --count 5 --dtype int64 --root 3 --active-set 3:-2:2": {Collective: coll.Gather, Ranks: 4, Count: 5,
			DType: coll.Int64, Root: 3, Set: coll.ActiveSet{Start: 3, Stride: -2, Size: 2}},
		"20: -n 2 --counts 1,2,3,4 --mem cuda": {Collective: coll.Alltoallv, Ranks: 2,
			Counts: []int{1, 2, 3, 4}, Memory: coll.CUDA},
		"0: -n 5 --count 1 --ppn 2": {Collective: coll.Barrier, Ranks: 5, Count: 1,
			Nodes: coll.BlockNodes(5, 2)},
		"0: -n 6 --count 0 --ppn 3 --placement cyclic": {Ranks: 6, Nodes: coll.CyclicNodes(6, 3)},
		"0: -n 3 --count 0 --placement 0,1,1":          {Ranks: 3, Nodes: []int{0, 1, 1}},
	} {
		wantText(t, fmt.Sprint(call.Bytes(), ": ", call.Flags()), want)
	}
}

func checkNames[T fmt.Stringer](t *testing.T, names []string, parse func(string) (T, error)) {
	t.Helper()
	for _, name := range names {
		wantText(t, testkit.Must(parse(name))(t), name)
	}
	_, err := parse(names[0] + "z")
	wantError(t, err, fmt.Sprintf("did you mean %q", names[0]))
}

func TestNames(t *testing.T) {
	checkNames(t, coll.CollectiveNames(), coll.ParseCollective)
	checkNames(t, coll.DTypeNames(), coll.ParseDType)
	checkNames(t, coll.OperatorNames(), coll.ParseOperator)
	checkNames(t, []string{"host", "cuda"}, coll.ParseMemory)
	for name, size := range map[string]int{"UINT8": 1, "bfloat16": 2, "int32": 4, "float64": 8, "int128": 16,
		"float32_complex": 8, "float128_complex": 32} {
		if got := testkit.Must(coll.ParseDType(name))(t).Size(); got != size {
			t.Errorf("%s has %d bytes, want %d", name, got, size)
		}
	}
}

func TestPlacementOfTheMembers(t *testing.T) {
	for want, call := range map[string]coll.Call{
		"[[0 1 2]] known=false grouped=true":         {Ranks: 3},
		"[[0 1] [2 3] [4]] known=true grouped=true":  {Ranks: 5, Nodes: coll.BlockNodes(5, 2)},
		"[[0 3] [1 4] [2]] known=true grouped=false": {Ranks: 5, Nodes: coll.CyclicNodes(5, 2)},
		"[[0 2 3] [1]] known=true grouped=false":     {Ranks: 4, Nodes: []int{9, 4, 9, 9}},
		"[[0] [1 2]] known=true grouped=true": {Ranks: 6, Nodes: coll.BlockNodes(6, 4),
			Set: coll.ActiveSet{Start: 5, Stride: -2, Size: 3}},
	} {
		wantText(t, describe(t, bind(t, call, idle).Parts()[0].Layout.Args(0).Nodes), want)
	}
	wantText(t, describe(t, coll.EvenPlacement(5, 3)), "[[0 1 2] [3 4]] known=true grouped=true")
}

func describe(t *testing.T, p *coll.Placement) string {
	t.Helper()
	nodes, position := make([][]int, p.Nodes()), 0
	for node := range nodes {
		for local := range p.Size(node) {
			rank := p.Rank(node, local)
			if n, l := p.Node(rank); n != node || l != local || p.Position(rank) != position || p.RankAt(position) != rank {
				t.Errorf("rank %d is number %d on node %d, but Node, Position or RankAt disagrees", rank, local, node)
			}
			nodes[node], position = append(nodes[node], rank), position+1
		}
	}
	return fmt.Sprintf("%v known=%v grouped=%v", nodes, p.Known(), p.Grouped())
}
