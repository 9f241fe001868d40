package coll_test

import (
	"fmt"
	"testing"

	"github.com/collsim/collsim/coll"
)

// Algorithms and the verifier both take a collective's meaning from its layout,
// so a mistake there would pass every other test. This table is MPI's meaning,
// on three ranks with root 1 and a count of 2.
func TestLayouts(t *testing.T) {
	const inPlace, apart = true, false
	uneven, matrix := []int{1, 3, 2}, []int{1, 2, 3, 4, 5, 6, 7, 8, 9}
	for _, c := range []struct {
		kind    coll.Collective
		inPlace bool
		counts  []int
		member  int
		// The input, the output, and each piece of the result as ranks@offset in their inputs.
		want string
	}{
		{coll.Allreduce, apart, nil, 2, "src[0:2] dst[0:2]: dst[0:2]=0-2@0"},
		{coll.Allreduce, inPlace, nil, 2, "dst[0:2] dst[0:2]: dst[0:2]=0-2@0"},
		{coll.Reduce, inPlace, nil, 1, "dst[0:2] dst[0:2]: dst[0:2]=0-2@0"},
		{coll.Reduce, inPlace, nil, 0, "src[0:2] dst[0:0]:"},
		{coll.Bcast, apart, nil, 0, "dst[0:2] dst[0:2]: dst[0:2]=1-1@0"},
		{coll.Scan, apart, nil, 1, "src[0:2] dst[0:2]: dst[0:2]=0-1@0"},
		{coll.Exscan, apart, nil, 2, "src[0:2] dst[0:2]: dst[0:2]=0-1@0"},
		{coll.Exscan, apart, nil, 0, "src[0:2] dst[0:2]:"},
		{coll.Allgather, apart, nil, 2, "src[0:2] dst[0:6]: dst[0:2]=0-0@0 dst[2:4]=1-1@0 dst[4:6]=2-2@0"},
		{coll.Allgatherv, inPlace, uneven, 2, "dst[4:6] dst[0:6]: dst[0:1]=0-0@0 dst[1:4]=1-1@0 dst[4:6]=2-2@0"},
		{coll.Gather, inPlace, nil, 1, "dst[2:4] dst[0:6]: dst[0:2]=0-0@0 dst[2:4]=1-1@0 dst[4:6]=2-2@0"},
		{coll.Gatherv, inPlace, uneven, 0, "src[0:1] dst[0:0]:"},
		{coll.Scatter, apart, nil, 2, "src[0:0] dst[0:2]: dst[0:2]=1-1@4"},
		{coll.Scatter, inPlace, nil, 1, "dst[0:6] dst[2:4]: dst[0:6]=1-1@0"},
		{coll.Scatterv, apart, uneven, 1, "src[0:6] dst[0:3]: dst[0:3]=1-1@1"},
		{coll.ReduceScatter, apart, nil, 2, "src[0:6] dst[0:2]: dst[0:2]=0-2@4"},
		{coll.ReduceScatterv, inPlace, uneven, 1, "dst[0:6] dst[1:4]: dst[1:4]=0-2@1"},
		{coll.Alltoall, apart, nil, 1, "src[0:6] dst[0:6]: dst[0:2]=0-0@2 dst[2:4]=1-1@2 dst[4:6]=2-2@2"},
		{coll.Alltoallv, apart, matrix, 2, "src[0:24] dst[0:18]: dst[0:3]=0-0@3 dst[3:9]=1-1@9 dst[9:18]=2-2@15"},
		{coll.Barrier, apart, nil, 0, "src[0:0] dst[0:0]:"},
	} {
		whole := coll.Call{Collective: c.kind, Ranks: 3, Count: 2, Counts: c.counts, Root: 1, InPlace: c.inPlace}
		part := whole
		part.Ranks = 9
		part.Root = 5
		part.Set = coll.ActiveSet{Start: 8, Stride: -3, Size: 3}
		for _, call := range []coll.Call{whole, part} {
			layout := bind(t, call, idle).Parts()[0].Layout
			a := layout.Args(c.member)
			got := fmt.Sprintf("%v %v:", a.Src, a.Dst)
			for piece := range layout.Expected(c.member) {
				if piece.At.Len > 0 {
					got += fmt.Sprintf(" %v=%d-%d@%d", piece.At, piece.First, piece.Last, piece.From)
				}
			}
			if got != c.want {
				t.Errorf("%v %s, member %d:\n got %s\nwant %s", c.kind, call.Flags(), c.member, got, c.want)
			}
		}
	}
}

func TestWhoIsAwaitedAndWhoHasInput(t *testing.T) {
	for kind, want := range map[coll.Collective]string{
		coll.Barrier: "[0-2 true 0-2 true 0-2 true]",
		coll.Fanin:   "[0-0 true 0-2 true 2-2 true]",
		coll.Fanout:  "[1-1 false 1-1 true 1-1 false]",
		coll.Bcast:   "[0-0 false 1-1 true 2-2 false]",
	} {
		layout := bind(t, coll.Call{Collective: kind, Ranks: 3, Root: 1}, idle).Parts()[0].Layout
		var got []string
		for member := range 3 {
			first, last := layout.Awaited(member)
			got = append(got, fmt.Sprintf("%d-%d %v", first, last, layout.HasInput(member)))
		}
		wantText(t, got, want)
	}
}

func TestBlocksOfAnAlltoallv(t *testing.T) {
	var got [][]coll.Span
	record(t, coll.Call{Collective: coll.Alltoallv, Ranks: 2, Counts: []int{1, 2, 3, 4}}, 1,
		func(c coll.Comm, a coll.Args) {
			got = [][]coll.Span{spans(a.SrcBlocks(c)), spans(a.DstBlocks(c))}
		})
	wantText(t, got, "[[src[0:3] src[3:7]] [dst[0:2] dst[2:6]]]")
}
