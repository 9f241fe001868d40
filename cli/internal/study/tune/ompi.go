package tune

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
)

// The catalogue's names for the choice of coll/tuned, and for coll/han.
const (
	ompiDefault = "ompi_default"
	ompiHan     = "ompi_han"
)

// OpenMPI and OpenMPI5 are the components coll/tuned and coll/han, under coll/accelerator
// for device memory. From version 5, han takes over by itself on several nodes.
var (
	OpenMPI  = newOpenMPI("ompi", "Open MPI 4.1", false)
	OpenMPI5 = newOpenMPI("ompi5", "Open MPI 5.0", true)
)

func newOpenMPI(name, title string, hanLeads bool) *Library {
	v := ompiVersion{hanLeads}
	l := &Library{
		Name: name, Title: title, Format: "ompi", Default: ompiDefault, offers: v.offers(),
		admit: ompiAdmit, scale: allBlocks, oneRule: ompiOneRule, own: v.own, program: ompiProgram,
		force: ompiForce, samples: ompiSamples, largestSample: 8 << 20,
		conclude: v.conclude, settings: v.settings, usage: v.usage, json: ompiJSON,
	}
	if hanLeads {
		l.json = nil
		l.noJSON = "Open MPI 5.0 ignores a rules file in JSON without a word"
	}
	return l
}

// An ompiVersion is what tells the versions apart.
type ompiVersion struct{ hanLeads bool }

var ompiIDs = map[coll.Collective]int{
	coll.Allgather: 0, coll.Allreduce: 2, coll.Alltoall: 3, coll.Barrier: 6, coll.Bcast: 7, coll.Gather: 9,
	coll.Reduce: 11, coll.ReduceScatter: 12, coll.Scatter: 15,
}

// forced returns the algorithm of coll/tuned with an id and a name.
func forced(id int, called string) offer {
	return offer{id: id, called: called, name: "ompi_" + strings.ReplaceAll(called, "-", "_")}
}

func (o offer) given(p Promise) offer {
	o.needs = p
	return o
}

func (o offer) with(settings coll.Settings) offer {
	o.fixed = merged(o.fixed, settings)
	return o
}

// from is for an algorithm that falls back below some count. A rule is in bytes,
// so it starts where doubles have that count too.
func (o offer) from(count func(ranks int) int) offer {
	o.runs = func(_ *search, call *coll.Call) bool {
		return call.Bytes() >= count(call.Ranks)*max(8, call.DType.Size())
	}
	return o
}

func onePerRank(ranks int) int { return ranks }

func powerOfTwo(ranks int) int { return 1 << (bits.Len(uint(ranks)) - 1) }

// maxSegments is the most that a rank's data is cut into. More take long to
// simulate, and a larger segment does as well.
const maxSegments = 256

// segmented returns each offer in segments of several sizes.
func segmented(needs Promise, offers ...offer) (all []offer) {
	for _, size := range []int{512 << 10, 64 << 10, 8 << 10} {
		for _, o := range offers {
			o.runs = func(_ *search, call *coll.Call) bool {
				if call.Collective == coll.Allreduce { // a segment of each block goes all around the ring
					return bytesOf(call)/size/call.Ranks <= maxSegments/32
				}
				return bytesOf(call) > size && bytesOf(call)/size <= maxSegments
			}
			all = append(all, o.with(coll.Settings{"segsize": size}).given(needs))
		}
	}
	return all
}

// offers lists likely winners first, which spares the others their simulation.
//
// Some need a promise. Open MPI cuts a bcast by each rank's own datatype, so ranks that
// describe the data differently would disagree. And of the forced reductions that do
// not keep rank order, only rabenseifner looks whether the operator commutes.
func (v ompiVersion) offers() map[coll.Collective][]offer {
	four := coll.Settings{"fanout": 4}
	bcastTrees := []offer{forced(7, "knomial"), forced(6, "binomial"), forced(5, "binary_tree"),
		forced(2, "chain").with(four), forced(3, "pipeline")}
	reduceTrees := []offer{forced(5, "binomial"), forced(4, "binary"), forced(2, "chain").with(four),
		forced(3, "pipeline")}
	for i := range reduceTrees {
		reduceTrees[i].needs = Commutative
	}
	all := map[coll.Collective][]offer{
		coll.Allgather: {forced(3, "recursive_doubling"), forced(2, "bruck"), forced(5, "neighbor"), forced(4, "ring")},
		coll.Allreduce: slices.Concat([]offer{
			forced(6, "rabenseifner").from(powerOfTwo), forced(3, "recursive_doubling"), v.nonoverlapping(),
			forced(1, "basic_linear"), forced(4, "ring").from(onePerRank).given(Commutative),
		}, segmented(Commutative, forced(5, "segmented_ring"))),
		coll.Alltoall: {forced(3, "modified_bruck"), forced(1, "linear"), forced(2, "pairwise")},
		coll.Barrier: {forced(3, "recursive_doubling"), forced(4, "bruck"), forced(6, "tree"), forced(1, "linear"),
			forced(2, "double_ring")},
		coll.Bcast: slices.Concat(bcastTrees, []offer{
			forced(1, "basic_linear"), forced(4, "split_binary_tree").given(SameTypes),
			forced(8, "scatter_allgather").from(onePerRank).given(SameTypes),
			forced(9, "scatter_allgather_ring").from(onePerRank).given(SameTypes),
		}, segmented(SameTypes, bcastTrees...)),
		coll.Gather: {forced(2, "binomial"), forced(1, "basic_linear")},
		coll.Reduce: slices.Concat(
			[]offer{forced(7, "rabenseifner").from(powerOfTwo), forced(6, "in-order_binary"), forced(1, "linear")},
			reduceTrees, segmented("", forced(6, "in-order_binary")), segmented(Commutative, reduceTrees...)),
		coll.ReduceScatter: {forced(4, "butterfly"), forced(2, "recursive_halving").given(Commutative),
			forced(3, "ring").given(Commutative)},
		coll.Scatter: {forced(2, "binomial"), forced(3, "linear_nb"), forced(1, "basic_linear")},
	}
	// In 4.1.4, han crashes if it is switched on and has to hand calls to tuned, so it is left off there.
	for kind := range all {
		if v.hanLeads && (kind == coll.Allreduce || kind == coll.Bcast || kind == coll.Reduce) {
			all[kind] = slices.Insert(all[kind], 1, simpleHan)
		}
		if v.hanLeads && slices.Contains(hanCollectives, kind.String()) {
			all[kind] = slices.Insert(all[kind], 0, withoutHan)
		}
	}
	for kind, k := range stagingKnobs {
		for i := range all[kind] {
			all[kind][i].knobs = []*knob{k}
		}
	}
	return all
}

// nonoverlapping calls the communicator's own reduce and bcast, which are not tuned's once han is on.
func (v ompiVersion) nonoverlapping() offer {
	o := forced(2, "nonoverlapping")
	o.runs = func(_ *search, call *coll.Call) bool { return !v.hanLeads || !hasTwoLevels(call) }
	return o
}

// withoutHan has han hand a call to tuned's own choice.
var withoutHan = offer{name: ompiDefault, called: ownChoice, runs: func(s *search, call *coll.Call) bool {
	return hasTwoLevels(call) && pick(s.bind(s.find(ompiDefault), call, nil)) != "ompi_nonoverlapping"
}}

// simpleHan runs each step of han once, on the whole vector. It is no less safe than han's own segments.
var simpleHan = offer{
	name: ompiHan, fixed: coll.Settings{"simple": 1}, hierarchical: true,
	runs: func(s *search, call *coll.Call) bool { return hasTwoLevels(call) && !s.tunesALevel(call) },
}

func ompiAdmit(r *Request, call *coll.Call) error {
	switch {
	case call.Memory != coll.Host && (!r.hasGPUs() || r.Stage == nil):
		return remark.New("device buffers need a machine with GPUs: add one, such as %s h100", OptionMachine)
	case call.Collective == coll.Alltoall && call.InPlace && r.Own == nil:
		return remark.New("Open MPI has no choice of algorithm for alltoall in place: leave out %s", OptionInPlace)
	}
	return nil
}

func ompiOneRule(call *coll.Call) string {
	switch {
	case call.Collective == coll.Allgather && call.InPlace:
		return "in place Open MPI looks up the send count, which is usually 0"
	case call.Collective == coll.Gather || call.Collective == coll.Scatter:
		return "each rank looks up its own arguments, even those that MPI ignores on it"
	}
	return ""
}

// usesHan reports whether han takes a call without being told to.
func (v ompiVersion) usesHan(s *search, call *coll.Call) bool {
	return v.hanLeads && hasTwoLevels(call) && s.refusal(ompiHan, call) == nil
}

func (v ompiVersion) own(s *search, call *coll.Call) *offer {
	o := &offer{name: ompiDefault}
	if v.usesHan(s, call) {
		o.name = ompiHan
	}
	if k := stagingKnobs[s.kind]; k != nil {
		o.knobs = []*knob{k}
	}
	return o
}

// ompiProgram stages a call on device memory up to its threshold.
func ompiProgram(s *search, o *offer, call *coll.Call, settings coll.Settings, _ bool) *coll.Program {
	alg := s.find(o.name)
	if o.name == ompiDefault {
		alg = s.find(pick(s.bind(alg, call, nil)))
	}
	threshold, given := settings[stageThreshold]
	delete(settings, stageThreshold)
	if call.Memory == coll.Host || alg == nil || s.Stage(alg) == nil {
		return s.bind(alg, call, settings)
	}
	staged := s.Stage(alg)
	if !given {
		param, _ := staged.Param(stageThreshold) // every staged algorithm has it
		threshold = param.Default
	}
	if bytesOf(call) > threshold {
		return s.bind(alg, call, settings)
	}
	return s.bind(staged, call, merged(settings, coll.Settings{"staged": 1, stageThreshold: coll.Inf}))
}

const stageThreshold = "stage_thresh"

var stagingKnobs = map[coll.Collective]*knob{
	coll.Allgather: stagingKnob(coll.Allgather), coll.Alltoall: stagingKnob(coll.Alltoall),
	coll.Bcast: stagingKnob(coll.Bcast),
}

// stagingKnob is compared with the bytes of one rank's count, unlike a rule.
func stagingKnob(kind coll.Collective) *knob {
	k := numberKnob(ompiPrefix+"coll_accelerator_"+kind.String()+"_thresh", stageThreshold, func(s *search) []int {
		if s.Call.Memory == coll.Host {
			return nil
		}
		return slices.DeleteFunc(append([]int{0}, s.sizes...), func(size int) bool { return size > math.MaxInt32 })
	}, strconv.Itoa)
	k.threshold = stageThreshold
	return k
}
