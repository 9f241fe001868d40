package tune

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

const uccPrefix = "UCC_TL_UCP_"

// UCC is TL/UCP of UCC 1.8, on host memory.
var UCC = &Library{
	Name: "ucc", Title: "UCC", leading: uccTune,
	scale: func(call *coll.Call) int {
		if call.Collective.HasBlocks() && (call.Collective != coll.ReduceScatter || call.InPlace) {
			return call.Ranks
		}
		return 1
	},
	offers: map[coll.Collective][]offer{
		coll.Allgather: {
			{name: "knomial", radix: uccPrefix + "ALLGATHER_KN_RADIX"},
			{name: "ring"}, {name: "neighbor"}, {name: "bruck"}, {name: "sparbit"}, {name: "linear"},
			{name: "batched", knobs: []*knob{postsKnob("ALLGATHER_BATCHED", 4)}},
		},
		coll.Allreduce: {
			{name: "knomial", radix: uccPrefix + "ALLREDUCE_KN_RADIX", maxRadix: 9},
			{name: "sra_knomial", radix: uccPrefix + "ALLREDUCE_SRA_KN_RADIX", byFragment: true,
				knobs: []*knob{pipelineKnob("ALLREDUCE_SRA_KN")}},
			{
				name: "dbt", runs: func(_ *Request, call *coll.Call) bool { return !call.InPlace },
				caveat: "in place UCC runs knomial instead of dbt; tune with --inplace if the application calls it so",
			},
			{
				name: "ring", knobs: []*knob{bidirKnob}, runs: func(r *Request, _ *coll.Call) bool { return r.EvenCounts },
				caveat: "UCC runs knomial instead of ring, far slower, if the team size does not divide a count",
			},
		},
		coll.Alltoall: {{name: "pairwise", knobs: []*knob{postsKnob("ALLTOALL_PAIRWISE", 1, 4, 16)}}, {name: "bruck"}},
		coll.Barrier:  {{name: "knomial", knobs: radixKnob("BARRIER")}},
		coll.Bcast: {
			{name: "knomial", knobs: radixKnob("BCAST")}, {name: "sag_knomial", radix: uccPrefix + "BCAST_SAG_KN_RADIX"},
			{name: "dbt"},
		},
		coll.Fanin:  {{name: "knomial", knobs: radixKnob("FANIN")}},
		coll.Fanout: {{name: "knomial", knobs: radixKnob("FANOUT")}},
		coll.Gather: {{name: "knomial", knobs: radixKnob("GATHER")}},
		coll.Reduce: {
			{name: "knomial", knobs: radixKnob("REDUCE")}, {name: "dbt"},
			{name: "srg", radix: uccPrefix + "REDUCE_SRG_KN_RADIX", knobs: []*knob{pipelineKnob("REDUCE_SRG_KN")}},
		},
		coll.ReduceScatter: {{name: "ring", knobs: []*knob{bidirKnob}},
			{name: "knomial", knobs: radixKnob("REDUCE_SCATTER")}},
	},
}

// bidirKnob governs the ring of allreduce too.
var bidirKnob = numberKnob(uccPrefix+"REDUCE_SCATTER_RING_BIDIRECTIONAL", "bidir",
	func(*search) []int { return []int{0} }, func(int) string { return "n" })

func postsKnob(owner string, values ...int) *knob {
	return numberKnob(uccPrefix+owner+"_NUM_POSTS", "posts", func(s *search) []int {
		return slices.DeleteFunc(slices.Clone(values), func(v int) bool { return v >= slices.Max(s.Ranks) })
	}, strconv.Itoa)
}

func radixKnob(owner string) []*knob {
	return []*knob{numberKnob(uccPrefix+owner+"_KN_RADIX", "radix", func(s *search) []int {
		return s.radices(0)
	}, strconv.Itoa)}
}

const (
	largestRadix = 32
	// UCC 1.8 takes a fragment's part of the output for scratch that is sized for the
	// longest fragment. That overruns unless each has radix² elements, of up to 32 bytes.
	leastFragment = 32 * largestRadix * largestRadix
)

// The values of the parameter order.
const (
	sequential = iota
	ordered
	parallel
)

var orderNames = [...]string{sequential: "sequential", ordered: "ordered", parallel: "parallel"}

// pipelineKnob tries numbers of fragments. A fixed fragment size would gain from
// caches, which no model has, and make large vectors slow to simulate.
func pipelineKnob(owner string) *knob {
	return &knob{
		variable: uccPrefix + owner + "_PIPELINE", threshold: "thresh",
		format: func(v coll.Settings) string {
			return fmt.Sprintf("thresh=%s:nfrags=%d:pdepth=%d:%s", uccSize(v["thresh"]), v["nfrags"], v["pdepth"],
				orderNames[v["order"]])
		},
		values: func(s *search) (all []coll.Settings) {
			for i := range s.offers {
				// A radix that UCC derives can be as large as the team, and then no fragment is safe.
				if k := s.presetRadix(&s.offers[i]); s.offers[i].radix != "" && (k == 0 || k > largestRadix) {
					return nil
				}
			}
			sizes := s.jointSizes()
			for _, shape := range [][3]int{{2, 2, parallel}, {4, 2, ordered}, {4, 4, sequential}, {8, 4, parallel}} {
				for _, size := range sizes[:len(sizes)-1] {
					if size/shape[0] >= leastFragment {
						all = append(all, coll.Settings{"thresh": size, "nfrags": shape[0], "pdepth": shape[1], "order": shape[2]})
					}
				}
			}
			return all
		},
	}
}

func uccSize(bytes int) string {
	if bytes == coll.Inf {
		return "inf"
	}
	unit := 0
	for ; bytes > 0 && bytes%1024 == 0 && unit < 3; unit++ {
		bytes /= 1024
	}
	return strconv.Itoa(bytes) + []string{"", "k", "m", "g"}[unit]
}

// uccTune writes the rules. They meet without overlap: UCC gives a border to the
// upper range, and drops the whole string for an overlap or a collective that has
// only one algorithm.
func uccTune(r *Result) []Variable {
	type key struct {
		kind coll.Collective
		rule string
	}
	var order []key
	teams := map[key][]int{}
	for _, t := range r.Tables {
		if !t.ruled {
			continue
		}
		for _, rule := range t.rules() {
			k := key{t.kind, fmt.Sprintf("%s-%s:host:@%s", uccSize(rule.From), uccSize(rule.end), rule.Algorithm)}
			if teams[k] == nil {
				order = append(order, k)
			}
			teams[k] = append(teams[k], t.Ranks)
		}
	}
	var rules []string
	for _, k := range order {
		rules = append(rules, fmt.Sprintf("%v:[%s]:%s", k.kind, strings.ReplaceAll(units.Runs(teams[k], maxPoints), " ", ""),
			k.rule))
	}
	if rules == nil {
		return nil
	}
	return []Variable{{uccPrefix + "TUNE", strings.Join(rules, "#")}}
}

// uccRadices writes a radix by size, or returns "" if it is the default throughout.
// These ranges include their ends.
func uccRadices(table steps, preset int) string {
	var items []string
	for i, step := range table {
		last := coll.Inf
		if i+1 < len(table) {
			last = table[i+1].from - 1
		}
		if step.value != 0 && step.value != preset {
			items = append(items, fmt.Sprintf("%s-%s:host:%d", uccSize(step.from), uccSize(last), step.value))
		}
	}
	switch {
	case items == nil:
		return ""
	case preset == 0:
		return strings.Join(items, ",") + ",auto"
	}
	return fmt.Sprintf("%s,%d", strings.Join(items, ","), preset)
}
