package tune

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
)

const ncclDefault = "nccl_default"

// NCCL is NCCL 2.28 under the tuner plugin that comes with it as an example.
var NCCL = &Library{
	Name: "nccl", Title: "NCCL", Format: "nccl", Default: ncclDefault, Memory: coll.CUDA,
	offers: map[coll.Collective][]offer{
		coll.Allgather:     ncclOffers("ring", "nvls", "pat"),
		coll.Allreduce:     ncclOffers("tree", "nvls", "nvls_tree", "ring"),
		coll.Bcast:         ncclOffers("ring"),
		coll.Reduce:        ncclOffers("ring"),
		coll.ReduceScatter: ncclOffers("ring", "nvls", "pat"),
	},
	admit: ncclAdmit, scale: allBlocks, own: ncclOwn, program: ncclProgram, conclude: ncclConclude,
	force: ncclForce, samples: ncclSamples, largestSample: 32 << 20,
	settings: func(r *Result) string { return r.file }, usage: ncclUsage,
	noJSON: "NCCL's tuner plugin reads no JSON",
}

// ncclNames has the plugin's name for each collective.
var ncclNames = map[coll.Collective]string{
	coll.Allgather: "allgather", coll.Allreduce: "allreduce", coll.Bcast: "broadcast", coll.Reduce: "reduce",
	coll.ReduceScatter: "reducescatter",
}

// ncclOffers returns each algorithm with each of its protocols, which stands in called.
func ncclOffers(algorithms ...string) (all []offer) {
	for _, name := range algorithms {
		for _, protocol := range []string{"ll", "ll128", "simple"} {
			if protocol != "simple" && name != "ring" && name != "tree" {
				continue
			}
			all = append(all, offer{name: "nccl_" + name, called: protocol, runs: func(_ *search, call *coll.Call) bool {
				// LL128 corrupts data on hardware that NCCL does not enable it for.
				return protocol != "ll128" || call.Hardware.OrDefault().GPU != coll.OtherGPU
			}})
		}
	}
	return all
}

func ncclAdmit(r *Request, call *coll.Call) error {
	switch {
	case !r.hasGPUs():
		return remark.New("NCCL needs a machine with GPUs: add one, such as %s h100", OptionMachine)
	case call.Memory == coll.Host:
		return remark.New("NCCL takes only device buffers: leave out %s", OptionMemory)
	}
	return nil
}

func ncclOwn(s *search, call *coll.Call) *offer {
	name, protocol, _ := strings.Cut(pick(s.bind(s.find(ncclDefault), call, nil)), ":proto=")
	return &offer{name: cmp.Or(name, ncclDefault), called: protocol}
}

func ncclProgram(s *search, o *offer, call *coll.Call, settings coll.Settings, _ bool) *coll.Program {
	alg := s.find(o.name)
	if alg != nil && o.called != "" {
		param, err := alg.Param("proto")
		if err == nil {
			settings["proto"], err = param.Parse(o.called)
		}
		if err != nil {
			s.stop(err)
		}
	}
	return s.bind(alg, call, settings)
}

var ncclSamples = []sample{
	{kind: coll.Allreduce, name: "nccl_ring", called: "ll"}, {kind: coll.Allreduce, name: "nccl_ring", called: "simple"},
	{kind: coll.Allreduce, name: "nccl_tree", called: "ll"}, {kind: coll.Allreduce, name: "nccl_tree", called: "simple"},
	{kind: coll.Allgather, name: "nccl_ring", called: "simple"}, {kind: coll.Bcast, name: "nccl_ring", called: "simple"},
}

func ncclForce(o *offer, _ coll.Collective, _ coll.Settings, _ []Variable) []Variable {
	algorithm := strings.NewReplacer("nccl_", "", "_", "").Replace(o.name) // NCCL ignores the letter case
	return []Variable{{"NCCL_ALGO", algorithm}, {"NCCL_PROTO", o.called}, {"NCCL_TUNER_PLUGIN", "none"}}
}

func ncclUsage(_ *Result, file string) string {
	return "mpirun -x NCCL_TUNER_PLUGIN=libnccl-tuner-example.so -x NCCL_TUNER_CONFIG_FILE=" + file + " ./app\n"
}

// ncclConclude writes the file. The plugin gives a call that no row matches a single channel, so
// the rows repeat NCCL's own choices: for all collectives and sizes, and for the usual parts of a team.
func ncclConclude(r *Result, searches []*search) {
	if !r.Gains() {
		r.file = "# NCCL's own choices are as good: load no tuner plugin.\n"
		return
	}
	r.note("the plugin gives a call that no row matches a single channel. The rows cover these teams, and the parts " +
		"of them with a divisor of their nodes and of the GPUs on each; list any other team that the job makes")
	r.note("the presets are held to no measurement of H100s on several nodes below 32 MiB, where small LL128 rings " +
		"seem too slow: confirm these rules with nccl-tests before a job uses them")
	var out strings.Builder
	out.WriteString("# For the example tuner plugin of NCCL 2.28, from collsim tune. Every rank needs the plugin,\n" +
		"# and this file where it can see it:\n#   " + ncclUsage(r, `"$PWD"/nccl_tuner.conf`) +
		"# A row is: collective, least and greatest bytes, algorithm, protocol, channels, nodes, ranks.\n" +
		"# With 0 channels NCCL chooses their number.\n")
	all := searches[0].session
	for _, shape := range ncclShapes(searches[0]) {
		nodes, _ := levels(&shape)
		fmt.Fprintf(&out, "# ranks: %d, nodes: %d\n", shape.Ranks, nodes)
		for _, kind := range all.Library.Collectives() {
			for _, row := range ncclRows(all, kind, shape) {
				fmt.Fprintf(&out, "%s,%s,0,%d,%d\n", ncclNames[kind], row, nodes, shape.Ranks)
			}
		}
	}
	r.file = out.String()
}

// ncclShapes returns the teams that get rows, the tuned ones first.
func ncclShapes(s *search) (shapes []coll.Call) {
	add := func(call coll.Call) {
		nodes, _ := levels(&call)
		if call.Ranks > 1 && !slices.ContainsFunc(shapes, func(other coll.Call) bool {
			others, _ := levels(&other)
			return other.Ranks == call.Ranks && others == nodes
		}) {
			shapes = append(shapes, call)
		}
	}
	for _, t := range s.teams {
		add(t.base)
	}
	for _, t := range s.teams {
		nodes, onNode := levels(&t.base)
		for _, n := range divisors(nodes) {
			for _, gpus := range divisors(slices.Max(onNode)) {
				part := t.base
				part.Root = 0
				part.Ranks, part.Nodes = n*gpus, coll.BlockNodes(n*gpus, gpus)
				add(part)
			}
		}
	}
	return shapes
}

func divisors(n int) (all []int) {
	for d := n; d > 0; d-- {
		if n%d == 0 {
			all = append(all, d)
		}
	}
	return all
}

// ncclRows returns the sizes, the algorithm and the protocol of each row for one collective and team.
func ncclRows(all *session, kind coll.Collective, shape coll.Call) (rows []string) {
	s := &search{session: all, kind: kind, offers: all.Library.offers[kind]}
	t := &team{base: shape}
	t.base.Collective = kind
	t.base.InPlace = false
	t.element = allBlocks(&t.base) * t.base.DType.Size()
	t.unit = t.element
	if tuned := all.searchOf(kind); tuned != nil {
		if i := slices.IndexFunc(tuned.teams, func(t *team) bool { return slices.Equal(t.base.Nodes, shape.Nodes) }); i >= 0 {
			t.choice = tuned.teams[i].choice
		}
	}
	t.far = t.roundUp(1 << 40)
	text := func(o *offer) string { return strings.TrimPrefix(o.name, "nccl_") + "," + o.called }
	choices := func(at point) []string {
		call := at.call()
		o := ncclOwn(s, call)
		if option := t.choice.at(at.size); option > 0 {
			o = &s.offers[option-1]
		}
		if !strings.HasPrefix(o.name, "nccl_nvls") {
			return []string{text(o)}
		}
		// The plugin passes over a row that an operator or a switch cannot do.
		call.Hardware = call.Hardware.OrDefault()
		call.Hardware.SwitchSums = false
		return []string{text(o), text(ncclOwn(s, call))}
	}
	starts := append([]int{0}, s.borders(t, func(at point) string { return fmt.Sprint(choices(at)) })...)
	for i, from := range starts {
		last := coll.Inf
		if i+1 < len(starts) {
			last = starts[i+1] - 1
		}
		for _, choice := range choices(point{t, from}) {
			rows = append(rows, fmt.Sprintf("%d,%d,%s", from, last, choice))
		}
	}
	return rows
}
