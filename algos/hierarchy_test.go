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

// Three nodes each. A node's name says nothing about its place among them.
var (
	blockNodes    = coll.BlockNodes(12, 4)
	cyclicNodes   = coll.CyclicNodes(12, 4)
	permutedNodes = []int{2, 0, 0, 1, 2, 1, 1, 0, 2, 2, 0, 1}
	unevenNodes   = []int{7, 7, 3, 7, 5, 3, 7, 7, 3, 7, 3, 7}
)

// ranksByNode returns the ranks of each node, nodes in the order of their first ranks.
func ranksByNode(nodes []int) [][]int {
	var groups [][]int
	for rank, node := range nodes {
		i := slices.IndexFunc(groups, func(g []int) bool { return nodes[g[0]] == node })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], rank)
	}
	return groups
}

// crossing returns the pairs whose ranks are on different nodes.
func crossing(t *testing.T, p *coll.Program, nodes []int) [][4]int {
	t.Helper()
	return slices.DeleteFunc(pairs(t, p), func(pair [4]int) bool { return nodes[pair[0]] == nodes[pair[1]] })
}

func TestOnlyLeadersCrossNodes(t *testing.T) {
	const count, root = 30, 10
	for _, nodes := range [][]int{blockNodes, cyclicNodes, permutedNodes, unevenNodes} {
		groups, rootNode := ranksByNode(nodes), 0
		var gathered []int
		for i, g := range groups {
			gathered = append(gathered, count*len(g))
			if slices.Contains(g, root) {
				rootNode = i
			}
		}
		vector := coll.Call{Ranks: len(groups), Count: count, Root: rootNode}
		for _, c := range []struct {
			text, inner string
			leaders     coll.Call
		}{
			{"allreduce rab", "allreduce knomial", vector},
			{"allreduce rab leaders=ring", "allreduce ring", vector},
			{"bcast 2step", "bcast knomial", vector},
			{"bcast 2step leaders=ompi_pipeline", "bcast ompi_pipeline", vector},
			{"reduce 2step", "reduce knomial", vector},
			{"reduce 2step leaders=dbt", "reduce dbt", vector},
			{"allgatherv gab leaders=ring", "allgatherv ring loopback=0", coll.Call{Ranks: len(groups), Counts: gathered}},
		} {
			p := bind(t, c.text, coll.Call{Ranks: len(nodes), Count: count, Root: root, Nodes: nodes})
			mustVerify(t, p)
			want := renamed(pairs(t, bind(t, c.inner, c.leaders)), func(node int) int { return groups[node][0] })
			if got := crossing(t, p, nodes); !slices.Equal(got, want) {
				t.Errorf("%v: %v cross nodes, want %v", p, got, want)
			}
		}
	}
}

func TestSplitRailCrossesOnEveryRail(t *testing.T) {
	for _, nodes := range [][]int{blockNodes, cyclicNodes, permutedNodes} {
		groups := ranksByNode(nodes)
		var want [][4]int
		for rail, part := range []int{8, 8, 7, 7} {
			inner := bind(t, "allreduce ring", coll.Call{Ranks: len(groups), Count: part})
			want = append(want, renamed(pairs(t, inner), func(node int) int { return groups[node][rail] })...)
		}
		p := bind(t, "allreduce split_rail rails=ring", coll.Call{Ranks: len(nodes), Count: 30, Nodes: nodes})
		mustVerify(t, p)
		if got := crossing(t, p, nodes); !slices.Equal(got, sortPairs(want)) {
			t.Errorf("%v: %v cross nodes, want %v", p, got, want)
		}
	}
}

func TestStagesWithinANodeAreParameters(t *testing.T) {
	p := bind(t, "bcast 2step node_bcast=ompi_pipeline",
		coll.Call{Ranks: 6, Count: 1, Root: 2, Nodes: coll.CyclicNodes(6, 3)})
	// The chain in the root's node is 2, 4, 0; its leader then feeds the chain 1, 3, 5.
	want := [][4]int{{0, 1, 1, 4}, {1, 3, 1, 4}, {2, 4, 1, 4}, {3, 5, 1, 4}, {4, 0, 1, 4}}
	if got := pairs(t, p); !slices.Equal(got, want) {
		t.Errorf("%v: sends %v, want %v", p, got, want)
	}
}

func TestNodeSplitSeparatesByNodeAndSize(t *testing.T) {
	// Rank 1 shares a node with 0 and 3, and its block for rank r has r+1 elements.
	call := coll.Call{Ranks: 5, Nodes: []int{0, 0, 1, 0, 1}, Counts: slices.Repeat([]int{1, 2, 3, 4, 5}, 5)}
	for text, want := range map[string][][]int{
		"alltoallv node_split":           {{1, 0, 3}, {4, 2}},
		"alltoallv node_split thresh=8":  {{3}, {1, 0, 4, 2}},
		"alltoallv node_split thresh=16": {{1, 0, 4, 3, 2}},
	} {
		var got [][]int // the peers on each channel
		tag := int64(-1)
		for _, op := range opsOf(t, bind(t, text, call), 1, coll.OpSend) {
			if op.Tag != tag {
				got, tag = append(got, nil), op.Tag
			}
			got[len(got)-1] = append(got[len(got)-1], op.Peer)
		}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s: rank 1 sends to %v, want %v", text, got, want)
		}
	}
}

func TestReorderGroupsRanksByNode(t *testing.T) {
	crossed := func(p *coll.Program, nodes []int) (bytes int) {
		for _, pair := range crossing(t, p, nodes) {
			bytes += pair[3]
		}
		return bytes
	}
	for _, text := range []string{
		"allgather ring", "allgatherv ring", "allreduce ring", "reduce_scatter ring", "reduce_scatterv ring", "reduce srg",
		"allreduce ompi_ring", "allreduce ompi_segmented_ring segsize=16",
	} {
		for _, nodes := range [][]int{cyclicNodes, permutedNodes} {
			call, order := coll.Call{Ranks: 12, Count: 96, Nodes: nodes}, slices.Concat(ranksByNode(nodes)...)
			plain, grouped := bind(t, text, call), bind(t, text+" reorder=1", call)
			mustVerify(t, grouped)
			want := renamed(pairs(t, plain), func(i int) int { return order[i] })
			if got := pairs(t, grouped); !slices.Equal(got, want) {
				t.Errorf("%v: sends %v, want %v", grouped, got, want)
			}
			if before, after := crossed(plain, nodes), crossed(grouped, nodes); 2*after > before {
				t.Errorf("%v: %d bytes cross nodes, and %d without reordering", grouped, after, before)
			}
		}
	}
}

func TestTwoLevelBlocksCrossOnEveryRail(t *testing.T) {
	for _, nodes := range [][]int{blockNodes, cyclicNodes, permutedNodes} {
		groups := ranksByNode(nodes)
		for _, kind := range []string{"allgather", "reduce_scatter"} {
			var want [][4]int
			for rail := range 4 {
				inner := bind(t, kind+" circulant", coll.Call{Ranks: len(groups), Count: 5})
				want = append(want, renamed(pairs(t, inner), func(node int) int { return groups[node][rail] })...)
			}
			p := bind(t, kind+" split_rail rails=circulant", coll.Call{Ranks: len(nodes), Count: 5, Nodes: nodes})
			mustVerify(t, p)
			if got := crossing(t, p, nodes); !slices.Equal(got, sortPairs(want)) {
				t.Errorf("%v: %v cross nodes, want %v", p, got, want)
			}
		}
	}
}

// The ranks that talk across nodes are those with the root's index on their node.
func TestHanCrossesOnTheRootsRail(t *testing.T) {
	const count, root = 30, 10
	for _, nodes := range [][]int{blockNodes, cyclicNodes, permutedNodes} {
		groups := ranksByNode(nodes)
		rootNode := slices.IndexFunc(groups, func(g []int) bool { return slices.Contains(g, root) })
		for _, c := range []struct {
			text, inner string
			count       int
		}{
			{"bcast ompi_han", "bcast ompi_basic_linear", count},
			{"bcast ompi_han simple=1", "bcast ompi_default", count},
			{"reduce ompi_han", "reduce ompi_rabenseifner", count},
			{"reduce ompi_han simple=1", "reduce ompi_default", count},
			{"gather ompi_han", "gather ompi_default", 4 * count},
			{"scatter ompi_han", "scatter ompi_default", 4 * count},
		} {
			p := bind(t, c.text, coll.Call{Ranks: len(nodes), Count: count, Root: root, Nodes: nodes})
			mustVerify(t, p)
			inner := bind(t, c.inner, coll.Call{Ranks: len(groups), Count: c.count, Root: rootNode})
			rail := slices.Index(groups[rootNode], root)
			want := renamed(pairs(t, inner), func(node int) int { return groups[node][rail] })
			if got := crossing(t, p, nodes); !slices.Equal(got, want) {
				t.Errorf("%v: %v cross nodes, want %v", p, got, want)
			}
		}
	}
}

// On two nodes of two ranks each step is one message.
func TestHanOverlapsSegments(t *testing.T) {
	for segments := 1; segments <= 4; segments++ {
		p := bind(t, "bcast ompi_han", coll.Call{Ranks: 4, Count: segments << 14, Nodes: coll.BlockNodes(4, 2)})
		got := testkit.Must(sim.Run(t.Context(), p, model.Hockney{Alpha: 1}, sim.Options{}))(t).Messages
		if int(got) != 3*segments {
			t.Errorf("%v: %d messages, want three for each segment of 64 KiB", p, got)
		}
		// The second leader receives a segment while it passes on the one before.
		ops := testkit.Must(p.Rank(2))(t).Ops
		for i, op := range ops {
			later := func(j int) bool { return ops[j].Dst.Off > op.A.Off }
			if op.Kind == coll.OpSend && slices.ContainsFunc(op.After, later) {
				t.Errorf("%v: step %d of rank 2 waits for a later segment", p, i)
			}
		}
	}
}

// Programs give a choice by its number, so those of the first release keep theirs.
func TestStageChoicesKeepTheirNumbers(t *testing.T) {
	for text, released := range map[string]string{
		"allreduce rab leaders": "ucc_default, knomial, sra_knomial, dbt, ring, swing, circulant, " +
			"ompi_basic_linear, ompi_recursive_doubling",
		"bcast 2step leaders": "ucc_default, knomial, sag_knomial, dbt, ompi_binomial, ompi_binary_tree, " +
			"ompi_chain, ompi_pipeline",
		"reduce 2step leaders":                     "ucc_default, knomial, dbt, srg",
		"allgatherv gab leaders":                   "ucc_default, ring, knomial",
		"allgatherv gab node_gather":               "ucc_default, linear",
		"allreduce split_rail node_reduce_scatter": "ucc_default, ring",
		"alltoall node_split team":                 "pairwise, ucc_default",
	} {
		words := strings.Fields(text)
		alg, _ := variant(t, words[0]+" "+words[1])
		if got := testkit.Must(alg.Param(words[2]))(t).Range(); !strings.HasPrefix(got, released) {
			t.Errorf("%s takes %s, want %s first", text, got, released)
		}
	}
}
