package ompi

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// A table has a row for each range of team sizes, from the smallest.
type table []struct {
	ranks int // from which the row holds
	rules []rule
}

// A rule gives the id of the algorithm from a size in bytes on.
type rule struct{ bytes, id int }

// A decision is Open MPI's own choice for one of MPI's collectives.
type decision struct {
	table table
	// names lists the algorithms by id, from 1. The decision sets no segment
	// size and no fan-out, so its chain is a pipeline and its segmented ring a ring.
	names string
	// size returns the bytes that the rules are compared with, and says what they are.
	size func(a coll.Args) (bytes int, of string)
}

func wholeVector(a coll.Args) (int, string) { return a.Bytes(a.Src), "the whole vector" }

func oneBlock(a coll.Args) (int, string) { return a.Count * a.DType.Size(), "one block" }

// sendCount is what allgather looks up, even in place, where callers pass 0.
func sendCount(a coll.Args) (int, string) {
	if a.InPlace() {
		return 0, "the send count, which is 0 in place,"
	}
	return oneBlock(a)
}

var (
	allgatherDefault = decision{allgatherTable,
		"linear bruck recursive_doubling ring neighbor two_proc", sendCount,
	}.declare("ompi_default", slices.Concat(allgathers, allgatherAliases))
	allreduceDefault = decision{allreduceTable,
		"basic_linear nonoverlapping recursive_doubling ring ring rabenseifner", wholeVector,
	}.declare("ompi_default", allreduces)
	alltoallDefault = decision{alltoallTable,
		"linear pairwise modified_bruck linear_sync two_proc", oneBlock,
	}.declare("ompi_default", alltoalls)
	barrierDefault = decision{barrierTable,
		"linear double_ring recursive_doubling bruck two_proc tree", oneBlock,
	}.declare("ompi_default", slices.Concat(barriers, barrierAliases))
	bcastDefault = decision{bcastTable,
		"basic_linear pipeline pipeline split_binary_tree binary_tree binomial knomial scatter_allgather", wholeVector,
	}.declare("ompi_default", bcasts)
	gatherDefault = decision{gatherTable,
		"basic_linear binomial linear_sync", oneBlock,
	}.declare("ompi_default", gathers)
	reduceDefault = decision{reduceTable,
		"linear pipeline pipeline binary binomial in_order_binary rabenseifner", wholeVector,
	}.declare("ompi_default", reduces)
	reduceScatterDefault = decision{reduceScatterTable,
		"non_overlapping recursive_halving ring butterfly", wholeVector,
	}.declare("ompi_default", reduceScatters)
	blockDefault = decision{blockTable,
		"block_basic_linear block_recursive_doubling block_recursive_halving block_butterfly", oneBlock,
	}.declare("ompi_block_default", reduceScatters)
	scatterDefault = decision{scatterTable,
		"basic_linear binomial linear_nb", oneBlock,
	}.declare("ompi_default", scatters)
)

// lookUp returns the rules for a team, and which of them holds for a size.
func (t table) lookUp(ranks, bytes int) (rules []rule, i int) {
	rules = t[0].rules
	for _, row := range t {
		if row.ranks <= ranks {
			rules = row.rules
		}
	}
	for i+1 < len(rules) && rules[i+1].bytes <= bytes {
		i++
	}
	return rules, i
}

// declare returns the algorithm that runs the decision's choice among others.
func (d decision) declare(name string, among []*coll.Algorithm) *coll.Algorithm {
	kind := among[0].Collective
	names := strings.Fields(d.names)
	// choose also returns the fallbacks on the way, in words.
	choose := func(ranks int, a coll.Args) (name, detour string) {
		bytes, _ := d.size(a)
		rules, i := d.table.lookUp(ranks, bytes)
		name = "ompi_" + names[rules[i].id-1]
		for {
			alg := pattern.Named(among, kind, name)
			if alg.Supports == nil {
				return name, detour
			}
			a.Params, _ = alg.Resolve(nil, ranks, a.Nodes) // defaults are always valid
			refusal, refused := errors.AsType[fallback](alg.Supports(ranks, a))
			if !refused {
				return name, detour
			}
			detour += ", and " + name + " needs " + refusal.needs
			name = refusal.instead
		}
	}
	summary := "what Open MPI chooses by itself, by size and team"
	if name == "ompi_block_default" {
		summary = "what Open MPI chooses by itself for MPI_Reduce_scatter_block"
	}
	return declare(coll.Algorithm{
		Collective: kind, Name: name,
		Summary: summary,
		Choose: func(ranks int, a coll.Args) (string, string) {
			name, detour := choose(ranks, a)
			return name, d.reason(ranks, a) + detour
		},
		Run: func(c coll.Comm, a coll.Args) {
			name, _ := choose(c.Size(), a)
			pattern.Call(c, pattern.Named(among, kind, name), a, nil)
		},
		Symmetry: func(ranks int, a coll.Args) coll.Symmetry {
			name, _ := choose(ranks, a)
			return pattern.SymmetryOf(pattern.Named(among, kind, name), ranks, a, nil)
		},
	})[0]
}

// reason says which rule holds for a call.
func (d decision) reason(ranks int, a coll.Args) string {
	bytes, of := d.size(a)
	rules, i := d.table.lookUp(ranks, bytes)
	switch {
	case len(rules) == 1:
		return "Open MPI has one rule for a team of this size"
	case i == 0:
		return fmt.Sprintf("%s is below %d bytes on a team of this size", of, rules[1].bytes)
	case i == len(rules)-1:
		return fmt.Sprintf("%s is at least %d bytes on a team of this size", of, rules[i].bytes)
	}
	return fmt.Sprintf("%s is at least %d and below %d bytes on a team of this size",
		of, rules[i].bytes, rules[i+1].bytes)
}
