package algos

import (
	"errors"
	"fmt"

	"github.com/collsim/collsim/coll"
)

// A chooser names the algorithm that UCC takes for a call on host memory, and
// says why. The reason is a function because only reports need its text.
type chooser func(ranks int, a coll.Args) (name string, reason func() string)

// uccDefaults has UCC's own choice for each collective that its TL/UCP implements.
var uccDefaults = []*coll.Algorithm{
	declareDefault(coll.Allgather, chooseAllgather, reorderParam),
	declareDefault(coll.Allgatherv, func(_ int, a coll.Args) (string, func() string) {
		if a.Displaced {
			return "ring", because("the blocks are not packed")
		}
		return bySize(a.Bytes(a.Dst), 4096, "knomial", "ring")
	}, reorderParam),
	declareDefault(coll.Allreduce, func(_ int, a coll.Args) (string, func() string) {
		return bySize(a.Bytes(a.Src), 4096, "knomial", "sra_knomial")
	}),
	limited(declareDefault(coll.Alltoall, func(ranks int, a coll.Args) (string, func() string) {
		return bySize(a.Bytes(a.Src), 129*ranks, "bruck", "pairwise")
	}), "not in place", notInPlace),
	limited(declareDefault(coll.Alltoallv, func(int, coll.Args) (string, func() string) {
		return "pairwise", because("the team has fewer than 64 ranks")
	}), "not in place; fewer than 64 ranks", func(ranks int, a coll.Args) error {
		if ranks >= 64 {
			return errors.New(
				"from 64 ranks UCC takes its hybrid algorithm, which is not in the catalogue; name pairwise instead")
		}
		return notInPlace(ranks, a)
	}),
	declareDefault(coll.Barrier, only("knomial")),
	declareDefault(coll.Bcast, chooseBcast),
	declareDefault(coll.Fanin, only("knomial")),
	declareDefault(coll.Fanout, only("knomial")),
	declareDefault(coll.Gather, only("knomial")),
	declareDefault(coll.Gatherv, only("linear")),
	declareDefault(coll.Reduce, func(_ int, a coll.Args) (string, func() string) {
		return bySize(a.Bytes(a.Src), 32768, "knomial", "srg")
	}, reorderParam),
	declareDefault(coll.ReduceScatter, only("ring"), reorderParam),
	declareDefault(coll.ReduceScatterv, only("ring"), reorderParam),
	declareDefault(coll.Scatterv, only("linear")),
}

func chooseAllgather(ranks int, a coll.Args) (string, func() string) {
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
	return name, func() string { return size() + also }
}

func chooseBcast(ranks int, a coll.Args) (string, func() string) {
	switch {
	case ranks == 2:
		return "knomial", because("the team has two ranks")
	case a.Subset:
		return "knomial", because("UCC's sag_knomial takes no active set")
	}
	return bySize(a.Bytes(a.Dst), 32768, "knomial", "sag_knomial")
}

func bySize(bytes, limit int, small, large string) (string, func() string) {
	name, relation := small, "is below"
	if bytes >= limit {
		name, relation = large, "is at least"
	}
	return name, func() string { return fmt.Sprintf("the whole vector %s %d bytes", relation, limit) }
}

func because(reason string) func() string { return func() string { return reason } }

func only(name string) chooser {
	return func(int, coll.Args) (string, func() string) { return name, because("UCC takes it at every size") }
}

func limited(alg *coll.Algorithm, limits string, supports func(int, coll.Args) error) *coll.Algorithm {
	own := *alg
	own.Limits, own.Supports = limits, supports
	return declare(own)
}

// declareDefault declares a choice. Its parameters pass on to a chosen algorithm that has them.
func declareDefault(kind coll.Collective, choose chooser, params ...coll.Param) *coll.Algorithm {
	return &coll.Algorithm{
		Collective: kind, Name: "ucc_default", Source: fromUCC, Params: params,
		Summary: "what UCC chooses by itself, by size and team",
		Choose: func(ranks int, a coll.Args) (string, string) {
			name, reason := choose(ranks, a)
			return name, reason()
		},
		Run: func(c coll.Comm, a coll.Args) {
			name, _ := choose(c.Size(), a)
			chosen := named(flat, kind, name)
			var settings coll.Settings
			if len(params) > 0 && a.Params.Bool("reorder") {
				if _, err := chosen.Param("reorder"); err == nil {
					settings = coll.Settings{"reorder": 1}
				}
			}
			call(c, chosen, a, settings)
		},
	}
}
