package tune

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/coll"
)

// OpenMPI is the component coll/tuned, under coll/accelerator for device memory.
var OpenMPI = &Library{
	Name: "ompi", Title: "Open MPI",
	leading: func(*Result) []Variable { return []Variable{{"OMPI_MCA_coll_tuned_use_dynamic_rules", "1"}} },
	scale: func(call *coll.Call) int {
		if call.Collective.HasBlocks() {
			return call.Ranks
		}
		return 1
	},
	offers: map[coll.Collective][]offer{
		coll.Allgather: staged(stagingKnob(coll.Allgather), []offer{
			{id: 2, called: "bruck", name: "bruck"},
			{id: 3, called: "recursive_doubling", name: "ompi_recursive_doubling"},
			{id: 4, called: "ring", name: "ring"},
			{id: 5, called: "neighbor", name: "neighbor"},
		}),
		coll.Allreduce: slices.Concat([]offer{
			{id: 3, called: "recursive_doubling", name: "ompi_recursive_doubling"},
			{id: 1, called: "basic_linear", name: "ompi_basic_linear"},
			{id: 4, called: "ring", name: "ompi_ring", runs: needs(func(ranks int) int { return ranks }), caveat: mustCommute},
			{id: 6, called: "rabenseifner", name: "ompi_rabenseifner", runs: needs(func(ranks int) int {
				return 1 << (bits.Len(uint(ranks)) - 1)
			})},
		}, segmented(offer{id: 5, called: "segmented_ring", name: "ompi_segmented_ring", caveat: mustCommute}, 64<<10,
			1<<20)),
		coll.Alltoall: staged(stagingKnob(coll.Alltoall), []offer{
			{id: 1, called: "linear", name: "pairwise", fixed: coll.Settings{"posts": coll.MaxRanks}},
			{id: 2, called: "pairwise", name: "pairwise", fixed: coll.Settings{"posts": 1}},
			{id: 3, called: "modified_bruck", name: "bruck"},
		}),
		coll.Bcast: staged(stagingKnob(coll.Bcast), slices.Concat(
			segmented(offer{id: 6, called: "binomial", name: "ompi_binomial"}, bcastSegments...),
			segmented(offer{id: 5, called: "binary_tree", name: "ompi_binary_tree"}, bcastSegments...),
			segmented(offer{id: 3, called: "pipeline", name: "ompi_pipeline"}, bcastSegments...),
			segmented(offer{id: 2, called: "chain", name: "ompi_chain", fixed: coll.Settings{"fanout": 4}}, bcastSegments...),
		)),
		coll.ReduceScatter: {
			{id: 2, called: "recursive_halving", name: "ompi_recursive_halving", caveat: mustCommute},
			{id: 3, called: "ring", name: "ring", fixed: coll.Settings{"bidir": 0}, caveat: mustCommute},
		},
	},
}

var (
	ompiIDs = map[coll.Collective]int{coll.Allgather: 0, coll.Allreduce: 2, coll.Alltoall: 3, coll.Bcast: 7,
		coll.ReduceScatter: 12}
	bcastSegments = []int{0, 8 << 10, 64 << 10, 512 << 10}
)

const mustCommute = "under these rules Open MPI gives wrong results for a user's operator that does not commute"

// needs is for an algorithm that falls back below some count. A rule is in bytes,
// so it starts where doubles have that count too.
func needs(count func(ranks int) int) func(*Request, *coll.Call) bool {
	return func(_ *Request, call *coll.Call) bool {
		return call.Bytes() >= count(call.Ranks)*max(8, call.DType.Size())
	}
}

func segmented(o offer, sizes ...int) (all []offer) {
	for _, size := range sizes {
		own := o
		own.fixed = merged(o.fixed, coll.Settings{"segsize": size})
		all = append(all, own)
	}
	return all
}

func staged(k *knob, offers []offer) []offer {
	for i := range offers {
		offers[i].knobs = []*knob{k}
	}
	return offers
}

// stagingKnob is compared with the bytes of one rank's count, unlike a rule.
func stagingKnob(kind coll.Collective) *knob {
	k := numberKnob(fmt.Sprintf("OMPI_MCA_coll_accelerator_%v_thresh", kind), stageThreshold, func(s *search) []int {
		if s.Call.Memory == coll.Host {
			return nil
		}
		return slices.DeleteFunc(append([]int{0}, s.sizes...), func(size int) bool { return size > math.MaxInt32 })
	}, strconv.Itoa)
	k.threshold = stageThreshold
	return k
}

const stageThreshold = "stage_thresh"

// byCollective groups the tables, whose teams ascend.
func (r *Result) byCollective() (groups [][]Table) {
	for i, t := range r.Tables {
		if i == 0 || t.kind != r.Tables[i-1].kind {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], t)
	}
	return groups
}

// classicRules writes version 1 of the format. A block serves all teams up to the
// next, and the first also the smaller ones, so further blocks leave those alone.
func (r *Result) classicRules() string {
	var out strings.Builder
	out.WriteString("# Rules for Open MPI's coll/tuned, from collsim tune. Use them with:\n")
	out.WriteString("#   OMPI_MCA_coll_tuned_dynamic_rules_filename=<this file>\n")
	for _, v := range r.Variables {
		fmt.Fprintf(&out, "#   %v\n", v)
	}
	out.WriteString("# A rule is: bytes from which it applies, algorithm, fan-out, segment bytes.\n")
	groups := r.byCollective()
	fmt.Fprintf(&out, "%d # collectives\n", len(groups))
	for _, tables := range groups {
		untuned := func(ranks int) string { return fmt.Sprintf("%d 1 # not tuned\n0 0 0 0\n", ranks) }
		blocks := []string{untuned(1)}
		for i, t := range tables {
			block := fmt.Sprintf("%d %d # ranks, rules\n", t.Ranks, len(t.rules()))
			for _, rule := range t.rules() {
				o := rule.offer
				block += fmt.Sprintf("%d %d %d %d # %s\n", rule.From, o.id, o.fixed["fanout"], o.fixed["segsize"], o.called)
			}
			blocks = append(blocks, block)
			if i+1 == len(tables) || tables[i+1].Ranks > t.Ranks+1 {
				blocks = append(blocks, untuned(t.Ranks+1))
			}
		}
		fmt.Fprintf(&out, "%d %d # %v, blocks\n%s", ompiIDs[tables[0].kind], len(blocks), tables[0].kind,
			strings.Join(blocks, ""))
	}
	return out.String()
}

// JSONRules returns the rules file of Open MPI 6, for encoding/json.
func (r *Result) JSONRules() any {
	type rule struct {
		From    int `json:"msg_size_min"`
		Last    any `json:"msg_size_max"`
		ID      int `json:"alg"`
		Fanout  int `json:"faninout,omitempty"`
		Segment int `json:"seg_size,omitempty"`
	}
	type block struct {
		Least int    `json:"comm_size_min"`
		Most  int    `json:"comm_size_max"`
		Rules []rule `json:"rules"`
	}
	collectives := map[string][]block{}
	for _, t := range r.Tables {
		b := block{Least: t.Ranks, Most: t.Ranks}
		for _, x := range t.rules() {
			var last any = x.end - 1
			if x.end == coll.Inf {
				last = "inf"
			}
			b.Rules = append(b.Rules, rule{x.From, last, x.offer.id, x.offer.fixed["fanout"], x.offer.fixed["segsize"]})
		}
		collectives[t.Collective] = append(collectives[t.Collective], b)
	}
	return struct {
		Version     int                `json:"rule_file_version"`
		Module      string             `json:"module"`
		Collectives map[string][]block `json:"collectives"`
	}{3, "tuned", collectives}
}
