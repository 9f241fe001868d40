package algos_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
)

func TestUCCDefaultChoices(t *testing.T) {
	bytes := func(ranks, count int) coll.Call { return coll.Call{Ranks: ranks, Count: count, DType: coll.Uint8} }
	scattered, subset := bytes(8, 512), bytes(8, 1<<20)
	scattered.Nodes, subset.Set = coll.CyclicNodes(8, 4), coll.ActiveSet{Stride: 2, Size: 4}
	for _, c := range []struct {
		kind, params string
		call         coll.Call
		want, why    string
	}{
		{"allgather", "", bytes(8, 511), "knomial", "below 4096"},
		{"allgather", "", bytes(8, 512), "neighbor", "even"},
		{"allgather", "", bytes(5, 819), "knomial", "below 4096"},
		{"allgather", "", bytes(5, 820), "ring", "odd"},
		{"allgather", "", scattered, "neighbor", "even"},
		{"allgather", "reorder=1", scattered, "ring", "reordering"},
		{"allgatherv", "", coll.Call{Ranks: 3, Counts: []int{1000, 0, 23}}, "knomial", "below 4096"},
		{"allgatherv", "", coll.Call{Ranks: 3, Counts: []int{1000, 0, 24}}, "ring", "at least 4096"},
		{"allreduce", "", bytes(6, 4095), "knomial", "below 4096"},
		{"allreduce", "", bytes(6, 4096), "sra_knomial", "at least 4096"},
		{"allreduce", "", coll.Call{Ranks: 6, Count: 512, DType: coll.Float64}, "sra_knomial", "at least 4096"},
		{"alltoall", "", bytes(6, 128), "bruck", "below 774"},
		{"alltoall", "", bytes(6, 129), "pairwise", "at least 774"},
		{"alltoallv", "", bytes(63, 1), "pairwise", "fewer than 64"},
		{"alltoallv", "", bytes(64, 1), "hybrid", "at least 64"},
		{"bcast", "", bytes(3, 32767), "knomial", "below 32768"},
		{"bcast", "", bytes(3, 32768), "sag_knomial", "at least 32768"},
		{"bcast", "", bytes(2, 32768), "knomial", "two ranks"},
		{"bcast", "", subset, "knomial", "active set"},
		{"reduce", "", bytes(6, 32767), "knomial", "below 32768"},
		{"reduce", "", bytes(6, 32768), "srg", "at least 32768"},
		{"reduce_scatter", "", bytes(6, 1), "ring", "every size"},
		{"reduce_scatterv", "reorder=1", scattered, "ring", "every size"},
		{"barrier", "", bytes(12, 0), "knomial", "every size"},
		{"fanin", "", bytes(6, 0), "knomial", "every size"},
		{"fanout", "", bytes(6, 0), "knomial", "every size"},
		{"gather", "", bytes(6, 9), "knomial", "every size"},
		{"gatherv", "", bytes(6, 9), "linear", "every size"},
		{"scatterv", "", bytes(6, 9), "linear", "every size"},
	} {
		p := bind(t, c.kind+" ucc_default "+c.params, c.call)
		if name, reason := p.Parts()[0].Choice(); name != c.want || !strings.Contains(reason, c.why) {
			t.Errorf("%v picks %s because %s, want %s with %q", p, name, reason, c.want, c.why)
		}
		if chosen := bind(t, c.kind+" "+c.want+" "+c.params, c.call); !slices.Equal(pairs(t, p), pairs(t, chosen)) {
			t.Errorf("%v does not send what %v does", p, chosen)
		}
	}
}

func TestRadixFromThePlacement(t *testing.T) {
	for _, text := range []string{"allgather knomial", "allgatherv knomial", "allreduce sra_knomial",
		"bcast sag_knomial"} {
		// A ppn of 0 stands for no placement.
		for _, c := range []struct{ ranks, ppn, want int }{
			{9, 0, 4}, {9, 3, 4}, {2, 1, 2}, {9, 1, 3}, {6, 1, 3}, {16, 1, 4}, {10, 1, 5}, {14, 1, 7}, {13, 1, 13},
		} {
			call := coll.Call{Ranks: c.ranks, Count: 100}
			if c.ppn > 0 {
				call.Nodes = coll.BlockNodes(c.ranks, c.ppn)
			}
			p := bind(t, text, call)
			if got := p.Parts()[0].Params.Int("radix"); got != c.want {
				t.Errorf("%v has radix %d, want %d", p, got, c.want)
			}
		}
	}
}

// The recordings give their parameters, so they say nothing about UCC's defaults.
func TestUCCParameterDefaults(t *testing.T) {
	const pipeline = " thresh=inf fragsize=inf nfrags=2 pdepth=2 order=sequential"
	for _, text := range []string{
		"allgather knomial radix=4 loopback=0", "allgather batched posts=0", "allgatherv ring loopback=1",
		"allreduce knomial radix=4", "allreduce sra_knomial" + pipeline, "allreduce ring bidir=1",
		"barrier knomial radix=8",
		"bcast knomial radix=4", "fanin knomial radix=4", "fanout knomial radix=4", "gather knomial radix=4",
		"reduce knomial radix=4",
		"reduce srg_knomial radix=4" + pipeline, "reduce_scatter knomial radix=4", "reduce_scatter ring bidir=1",
		"reduce_scatterv ring bidir=1",
	} {
		alg, want := variant(t, text)
		for _, p := range alg.Params {
			if v, ok := want[p.Name]; ok && p.Default != v {
				t.Errorf("%v: %s is %s by default, want %s", alg, p.Name, p.Format(p.Default), p.Format(v))
			}
		}
	}
}
