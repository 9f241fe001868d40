package ucc

import (
	"strconv"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// A chooser names the algorithm that UCC takes for a call on host memory, and
// says why.
type chooser func(ranks int, a coll.Args) (name, reason string)

// defaults has UCC's own choice for each collective that its TL/UCP implements.
var defaults = []*coll.Algorithm{
	declareDefault(coll.Allgather, chooseAllgather, pattern.ReorderParam),
	declareDefault(coll.Allgatherv, func(_ int, a coll.Args) (string, string) {
		if a.Displaced {
			return "ring", "the blocks are not packed"
		}
		return bySize(a.Bytes(a.Dst), 4096, "knomial", "ring")
	}, pattern.ReorderParam),
	declareDefault(coll.Allreduce, func(_ int, a coll.Args) (string, string) {
		return bySize(a.Bytes(a.Src), 4096, "knomial", "sra_knomial")
	}),
	notInPlace(declareDefault(coll.Alltoall, func(ranks int, a coll.Args) (string, string) {
		return bySize(a.Bytes(a.Src), 129*ranks, "bruck", "pairwise")
	}), pattern.NotInPlace),
	notInPlace(declareDefault(coll.Alltoallv, chooseAlltoallv), func(ranks int, a coll.Args) error {
		if name, _ := chooseAlltoallv(ranks, a); name == "hybrid" {
			return hybridFits(ranks, a, hybridBuffer)
		}
		return pattern.NotInPlace(ranks, a)
	}),
	declareDefault(coll.Barrier, only("knomial")),
	declareDefault(coll.Bcast, chooseBcast),
	declareDefault(coll.Fanin, only("knomial")),
	declareDefault(coll.Fanout, only("knomial")),
	declareDefault(coll.Gather, only("knomial")),
	declareDefault(coll.Gatherv, only("linear")),
	declareDefault(coll.Reduce, func(_ int, a coll.Args) (string, string) {
		return bySize(a.Bytes(a.Src), 32768, "knomial", "srg")
	}, pattern.ReorderParam),
	declareDefault(coll.ReduceScatter, only("ring"), pattern.ReorderParam),
	declareDefault(coll.ReduceScatterv, only("ring"), pattern.ReorderParam),
	declareDefault(coll.Scatterv, only("linear")),
}

func chooseAllgather(ranks int, a coll.Args) (string, string) {
	name, size := bySize(a.Bytes(a.Dst), 4096, "knomial", "neighbor")
	also := ", and the team size is even"
	switch {
	case name == "knomial":
		return name, size
	case ranks%2 == 1:
		name, also = "ring", ", and the team size is odd"
	case a.Params.Bool("reorder") && !a.Nodes.Grouped():
		name, also = "ring", ", and reordering moves ranks"
	}
	return name, size + also
}

func chooseAlltoallv(ranks int, _ coll.Args) (string, string) {
	if ranks < 64 {
		return "pairwise", "the team has fewer than 64 ranks"
	}
	return "hybrid", "the team has at least 64 ranks"
}

func chooseBcast(ranks int, a coll.Args) (string, string) {
	switch {
	case ranks == 2:
		return "knomial", "the team has two ranks"
	case a.Subset:
		return "knomial", "UCC's sag_knomial takes no active set"
	}
	return bySize(a.Bytes(a.Dst), 32768, "knomial", "sag_knomial")
}

func bySize(bytes, limit int, small, large string) (string, string) {
	name, relation := small, "is below "
	if bytes >= limit {
		name, relation = large, "is at least "
	}
	return name, "the whole vector " + relation + strconv.Itoa(limit) + " bytes"
}

func only(name string) chooser {
	return func(int, coll.Args) (string, string) { return name, "UCC takes it at every size" }
}

func notInPlace(alg *coll.Algorithm, supports func(int, coll.Args) error) *coll.Algorithm {
	return pattern.WithShortcuts(limited(*alg, "not in place", supports))
}

func limited(alg coll.Algorithm, limits string, supports func(int, coll.Args) error) coll.Algorithm {
	alg.Limits, alg.Supports = limits, supports
	return alg
}

// declareDefault declares a choice. Its parameters pass on to a chosen algorithm that has them.
func declareDefault(kind coll.Collective, choose chooser, params ...coll.Param) *coll.Algorithm {
	chosen := func(ranks int, a coll.Args) (alg *coll.Algorithm, settings coll.Settings) {
		name, _ := choose(ranks, a)
		alg = pattern.Named(forced, kind, name)
		if len(params) > 0 && a.Params.Bool("reorder") {
			if _, err := alg.Param("reorder"); err == nil {
				settings = coll.Settings{"reorder": 1}
			}
		}
		return alg, settings
	}
	return &coll.Algorithm{
		Collective: kind, Name: "ucc_default", Source: source, Params: params,
		Summary: "what UCC chooses by itself, by size and team",
		Choose:  choose,
		Run: func(c coll.Comm, a coll.Args) {
			alg, settings := chosen(c.Size(), a)
			pattern.Call(c, alg, a, settings)
		},
		Symmetry: func(ranks int, a coll.Args) coll.Symmetry {
			alg, settings := chosen(ranks, a)
			return pattern.SymmetryOf(alg, ranks, a, settings)
		},
	}
}
