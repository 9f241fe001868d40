package tune

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
)

const uccPrefix = "UCC_TL_UCP_"

// UCC is TL/UCP and CL/HIER of UCC 1.8, on host memory.
var UCC = &Library{
	Name: "ucc", Title: "UCC", Format: "ucc", Default: compare.DefaultBaseline,
	offers: uccOffers, rare: []coll.Collective{coll.Fanin, coll.Fanout},
	admit: uccAdmit, scale: uccScale, own: uccOwn, namesOwn: true, program: uccProgram,
	force: uccForce, samples: uccSamples, largestSample: 8 << 20,
	conclude: uccConclude, settings: uccSettings, usage: uccUsage,
	json: func(r *Result) (any, string) {
		environment := map[string]string{}
		for _, v := range r.Variables {
			environment[v.Name] = v.Value
		}
		return environment, ""
	},
}

var uccOffers = map[coll.Collective][]offer{
	coll.Allgather: {
		{name: "knomial", radix: uccPrefix + "ALLGATHER_KN_RADIX"},
		{name: "bruck"}, {name: "neighbor"}, {name: "ring"}, {name: "sparbit"}, {name: "linear"},
		{name: "batched", knobs: []*knob{postsKnob("ALLGATHER_BATCHED", 4)}},
	},
	coll.Allreduce: {
		{name: "knomial", radix: uccPrefix + "ALLREDUCE_KN_RADIX", maxRadix: 9},
		{name: "sra_knomial", radix: uccPrefix + "ALLREDUCE_SRA_KN_RADIX", byFragment: true,
			knobs: []*knob{pipelineKnob("ALLREDUCE_SRA_KN")}},
		{
			name: "dbt", runs: func(_ *search, call *coll.Call) bool { return !call.InPlace },
			caveat: new(remark.New("in place UCC runs knomial instead of dbt; tune with %s if the application calls it so",
				OptionInPlace)),
		},
		// UCC runs knomial for a count that the team size does not divide.
		{name: "ring", knobs: []*knob{bidirKnob}, needs: EvenCounts},
		uccHier("rab"), uccHier("split_rail"),
	},
	coll.Alltoall: {{name: "pairwise", knobs: []*knob{postsKnob("ALLTOALL_PAIRWISE", 1, 4, 16)}}, {name: "bruck"}},
	coll.Barrier:  {{name: "knomial", knobs: radixKnob("BARRIER")}},
	coll.Bcast: {
		{name: "knomial", knobs: radixKnob("BCAST")}, {name: "sag_knomial", radix: uccPrefix + "BCAST_SAG_KN_RADIX"},
		{name: "dbt"}, uccHier("2step"),
	},
	coll.Fanin:  {{name: "knomial", knobs: radixKnob("FANIN")}},
	coll.Fanout: {{name: "knomial", knobs: radixKnob("FANOUT")}},
	coll.Gather: {{name: "knomial", knobs: radixKnob("GATHER")}},
	coll.Reduce: {
		{name: "knomial", knobs: radixKnob("REDUCE")}, {name: "dbt"},
		{name: "srg", radix: uccPrefix + "REDUCE_SRG_KN_RADIX", knobs: []*knob{pipelineKnob("REDUCE_SRG_KN")}},
	},
	coll.ReduceScatter: {
		{name: "ring", knobs: []*knob{bidirKnob}}, {name: "knomial", knobs: radixKnob("REDUCE_SCATTER")},
	},
}

// uccHier returns an algorithm of CL/HIER. That refuses to average.
func uccHier(name string) offer {
	return offer{name: name, hierarchical: true, runs: func(s *search, call *coll.Call) bool {
		// The allgatherv of split_rail would read the radix of allgather.
		borrows := name == "split_rail" && bytesOf(call) < 4096 && s.searchOf(coll.Allgather) != nil
		return hasTwoLevels(call) && !s.tunesALevel(call) && call.Op != coll.Avg && !borrows
	}}
}

func uccAdmit(_ *Request, call *coll.Call) error {
	switch {
	case call.Memory != coll.Host:
		return remark.New("only UCC's choices for host memory are modelled: leave out %s, or give %s ompi or nccl",
			OptionMemory, OptionLibrary)
	case call.Collective == coll.Alltoall && call.InPlace:
		return remark.New("UCC has no alltoall in place: leave out %s", OptionInPlace)
	}
	return nil
}

func uccScale(call *coll.Call) int {
	if call.Collective == coll.ReduceScatter && !call.InPlace {
		return 1
	}
	return allBlocks(call)
}

func uccOwn(s *search, call *coll.Call) *offer {
	name := pick(uccBind(s, s.find(compare.DefaultBaseline), call, nil))
	offers := uccOffers[s.kind]
	if i := slices.IndexFunc(offers, func(o offer) bool { return o.name == name }); i >= 0 {
		return &offers[i]
	}
	return &offer{name: cmp.Or(name, compare.DefaultBaseline)}
}

// uccDefault returns what an untuned UCC runs, or nil if it has no such call.
func (s *search) uccDefault(at point) *coll.Program {
	call := at.call()
	if s.Library.Memory != coll.Host || s.refusal(compare.DefaultBaseline, call) != nil {
		return nil
	}
	return uccBind(s, s.find(uccOwn(s, call).name), call, nil)
}

// uccBind groups the ranks by node, as UCC does unless it is told not to.
func uccBind(s *search, alg *coll.Algorithm, call *coll.Call, settings coll.Settings) *coll.Program {
	reorders := alg != nil && slices.ContainsFunc(alg.Params, func(p coll.Param) bool { return p.Name == "reorder" })
	if reorders && !slices.IsSorted(call.Nodes) {
		settings = merged(settings, coll.Settings{"reorder": 1})
	}
	return s.bind(alg, call, settings)
}

// uccProgram resolves thresholds and clamps, so that equal programs are simulated once.
func uccProgram(s *search, o *offer, call *coll.Call, settings coll.Settings, untuned bool) *coll.Program {
	if o.hierarchical {
		return uccHierProgram(s, o, call)
	}
	size := uccScale(call) * bytesOf(call)
	if threshold, ok := settings["thresh"]; ok && bytesOf(call) <= threshold {
		maps.DeleteFunc(settings, func(name string, _ int) bool { return name != "radix" })
	} else if ok {
		settings["thresh"] = 0
		if o.byFragment {
			size = ((call.Count-1)/settings["nfrags"] + 1) * call.DType.Size()
		}
	}
	if radix := s.radixSteps[o.radix].at(size); radix != 0 && settings["radix"] == 0 && !untuned {
		settings["radix"] = radix
	}
	if radix, ok := settings["radix"]; ok {
		settings["radix"] = max(2, min(radix, call.Ranks))
	}
	if settings["posts"] >= call.Ranks {
		settings["posts"] = call.Ranks
	}
	return uccBind(s, s.find(o.name), call, settings)
}

// uccHierProgram gives each step of a hierarchy the variables of its own collective.
func uccHierProgram(s *search, o *offer, call *coll.Call) *coll.Program {
	alg, settings := s.find(o.name), coll.Settings{}
	if alg == nil {
		return nil
	}
	nodes, onNode := levels(call)
	for _, param := range alg.Params {
		kind, isStep := param.StepOf()
		other := s.searchOf(kind)
		if !isStep || other == nil || !other.hasVariables() {
			continue
		}
		step := coll.Call{Collective: kind, Ranks: nodes, Count: call.Count, DType: call.DType, Op: call.Op}
		step.Nodes = coll.BlockNodes(nodes, 1)
		if param.Name == "rails" {
			step.Count = (call.Count-1)/onNode[0] + 1
		} else if strings.HasPrefix(param.Name, "node") {
			step.Ranks = slices.Max(onNode)
			step.Nodes = make([]int, step.Ranks)
		}
		p := other.unruled(&step)
		if p == nil || s.variant(p) == s.variant(other.untuned(&step)) {
			continue
		}
		inner := &p.Parts()[0]
		var err error
		if alg, err = alg.WithStep(param.Name, inner.Algorithm.Name, inner.Algorithm); err != nil {
			s.stop(err)
			return nil
		}
		settings[param.Name] = 0
		for name, value := range inner.Settings {
			settings[param.Name+"."+name] = value
		}
	}
	return s.bind(alg, call, settings)
}

// presetRadix returns the default radix if all teams have the same, and else 0.
func (s *search) presetRadix(o *offer) int {
	var all []int
	for _, t := range s.teams {
		if p := s.bind(s.find(o.name), point{t, 0}.call(), nil); p != nil && o.radix != "" {
			all = append(all, p.Parts()[0].Params.Int("radix"))
		}
	}
	if all = ascending(all); len(all) != 1 {
		return 0
	}
	return all[0]
}

// bidirKnob governs the ring of allreduce too, which only borrows it.
var bidirKnob = numberKnob(uccPrefix+"REDUCE_SCATTER_RING_BIDIRECTIONAL", "bidir",
	func(s *search) []int {
		if s.kind != coll.ReduceScatter {
			return nil
		}
		return []int{0}
	}, func(int) string { return "n" })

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

// UCC 1.8 takes a fragment's part of the output for scratch that is sized for the
// longest fragment. That overruns unless each has radix² elements, of up to 32 bytes.
const leastFragment = 32 * largestRadix * largestRadix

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
		variable: uccPrefix + owner + "_PIPELINE", param: "nfrags", threshold: "thresh",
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
