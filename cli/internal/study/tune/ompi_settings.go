package tune

import (
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
)

const (
	ompiPrefix = "OMPI_MCA_"
	ownChoice  = "tuned's own choice"
)

// hanCollectives are those that han can take over.
var hanCollectives = []string{"allgather", "allreduce", "barrier", "bcast", "gather", "reduce", "scatter"}

func (v ompiVersion) conclude(r *Result, searches []*search) {
	r.set(ompiPrefix+"coll_tuned_use_dynamic_rules", "1")
	for _, s := range searches {
		if k := stagingKnobs[s.kind]; k != nil && s.Call.Memory != coll.Host {
			r.note("device buffers are taken to be staged as by coll/accelerator of the 6.0 line; " +
				"4.1 and 5.0 have no thresholds for that, and stage only reductions")
			if value := s.decided[k]; value != nil {
				r.set(k.variable, k.format(value))
			}
		}
	}
	if v.hanRules(r) != "" {
		r.set(ompiPrefix+"coll_han_use_dynamic_file_rules", "1")
	}
	for _, t := range r.Tables {
		hanRuns := v.hanLeads && slices.Contains(hanCollectives, t.Collective) && hasTwoLevels(&t.call)
		if hanRuns && searches[0].tunesALevel(&t.call) {
			r.note("on %d ranks, the steps of han follow the rules for the smaller teams, which its times here leave out",
				t.Ranks)
		}
		isChain := func(p Point) bool { return strings.HasPrefix(p.Label, "ompi_nonoverlapping") }
		isStep := func(step Table) bool {
			return step.Ranks == t.Ranks && (step.Collective == "reduce" || step.Collective == "bcast") && step.hasRules()
		}
		if slices.ContainsFunc(t.Points, isChain) && slices.ContainsFunc(r.Tables, isStep) {
			r.note("allreduce: nonoverlapping calls reduce and bcast, so it also gains from their rules, " +
				"which its times here leave out")
		}
	}
}

// usage sets the variables on the command line, since that reaches all nodes.
func (v ompiVersion) usage(r *Result, file string) string {
	command := "mpirun --mca coll_tuned_dynamic_rules_filename " + file
	if v.hanRules(r) != "" {
		command = fmt.Sprintf("sed -n 's/^%s//p' %s > %[2]s.han\n%s \\\n  --mca coll_han_dynamic_rules_filename %[2]s.han",
			hanPrefix, file, command)
	}
	for _, variable := range r.Variables {
		command += " \\\n  --mca " + strings.TrimPrefix(variable.Name, ompiPrefix) + " " + variable.Value
	}
	return command + " ./app\n"
}

// hanPrefix hides han's rules, which need a file of their own, in the comments of tuned's.
const hanPrefix = "#han "

// A tunedRule is one line of the rules of coll/tuned. Its id is 0 where Open MPI decides.
type tunedRule struct {
	from, id, fanout, segment int
	called                    string
}

func tunedRules(t *Table) (all []tunedRule) {
	for _, x := range t.rules() {
		rule := tunedRule{from: x.From, called: ownChoice}
		if o := x.offer; o != nil && !o.hierarchical {
			rule = tunedRule{x.From, o.id, o.fixed["fanout"], o.fixed["segsize"], o.called}
		}
		if t.call.Collective == coll.Allgather && rule.called == "bruck" {
			rule.fanout = 2 // Open MPI 6 takes it for the radix, and earlier ones ignore it
		}
		all = append(all, rule)
	}
	// An allgather in place finds the first rule at every size, so only it may have that.
	if own := (tunedRule{called: ownChoice}); t.call.Collective == coll.Allgather && all[0].id != 0 {
		if t.call.InPlace {
			own.from = 1
			all = append(all, own)
		} else {
			all[0].from = 1
			all = slices.Insert(all, 0, own)
		}
	}
	return slices.CompactFunc(all, func(a, b tunedRule) bool { return a.id == 0 && b.id == 0 })
}

// blocks writes a block for each table. A block serves all teams up to the next, and the
// first also the smaller ones, so further blocks with the rule other leave those alone.
func blocks(tables []Table, other string, rules func(*Table) []string) string {
	untuned := func(ranks int) string { return fmt.Sprintf("%d 1 # not tuned\n%s\n", ranks, other) }
	all := []string{untuned(1)}
	for i, t := range tables {
		lines := rules(&t)
		all = append(all, fmt.Sprintf("%d %d # ranks, rules\n%s\n", t.Ranks, len(lines), strings.Join(lines, "\n")))
		if i+1 == len(tables) || tables[i+1].Ranks > t.Ranks+1 {
			all = append(all, untuned(t.Ranks+1))
		}
	}
	return fmt.Sprintf("%d # %s, blocks\n%s", len(all), tables[0].Collective, strings.Join(all, ""))
}

// settings writes version 1 of the classic format.
func (v ompiVersion) settings(r *Result) string {
	var out strings.Builder
	fmt.Fprintf(&out, "# Rules for %s, from collsim tune. Save them as rules.conf where all nodes see it:\n",
		r.Library.Title)
	for line := range strings.Lines(v.usage(r, `"$PWD"/rules.conf`)) {
		out.WriteString("#   " + line)
	}
	out.WriteString("# A rule is: bytes from which it applies, algorithm, fan-out, segment bytes.\n")
	groups := r.byCollective()
	fmt.Fprintf(&out, "%d # collectives\n", len(groups))
	for _, tables := range groups {
		fmt.Fprint(&out, ompiIDs[tables[0].call.Collective], " ", blocks(tables, "0 0 0 0", func(t *Table) (lines []string) {
			for _, x := range tunedRules(t) {
				lines = append(lines, fmt.Sprintf("%d %d %d %d # %s", x.from, x.id, x.fanout, x.segment, x.called))
			}
			return lines
		}))
	}
	if rules := v.hanRules(r); rules != "" {
		out.WriteString("# On several nodes coll/han comes first. These rules say at which sizes it hands a call to\n" +
			"# coll/tuned. Setting coll_han_priority to 0 would do so for all sizes and collectives.\n")
		for line := range strings.Lines(rules) {
			out.WriteString(hanPrefix + line)
		}
	}
	return out.String()
}

// hanRules returns the rules file of coll/han, or "" if none is needed.
func (v ompiVersion) hanRules(r *Result) string {
	var sections []string
	for _, tables := range r.byCollective() {
		tables = slices.DeleteFunc(tables, func(t Table) bool {
			return !v.hanLeads || !slices.Contains(hanCollectives, t.Collective) || !hasTwoLevels(&t.call) || !t.hasRules()
		})
		if len(tables) > 0 {
			const wholeTeam = " 1 2 " // one level, that of the whole communicator
			sections = append(sections, tables[0].Collective+wholeTeam+blocks(tables, "0 han", hanLines))
		}
	}
	if sections == nil {
		return ""
	}
	return fmt.Sprintf("%d # collectives\n%s", len(sections), strings.Join(sections, ""))
}

// hanLines returns the component by size. For han, that is the size of one block.
func hanLines(t *Table) (lines []string) {
	last := ""
	for _, x := range t.rules() {
		component := "tuned"
		if x.offer == nil {
			component = "han"
		} else if x.offer.hierarchical {
			component = "han @simple"
		}
		if component != last {
			lines = append(lines, fmt.Sprint(x.Bytes, " ", component))
		}
		last = component
	}
	return lines
}

// ompiJSON returns the rules file of Open MPI 6.
func ompiJSON(r *Result) (document any, warning string) {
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
		rules := tunedRules(&t)
		for i, x := range rules {
			var last any = "inf"
			if i+1 < len(rules) {
				last = rules[i+1].from - 1
			}
			b.Rules = append(b.Rules, rule{x.from, last, x.id, x.fanout, x.segment})
		}
		collectives[t.Collective] = append(collectives[t.Collective], b)
	}
	warning = "Open MPI 4.1 and 5.0 ignore a rules file in JSON without a word. Only the 6.0 line reads it; there it " +
		"needs coll_tuned_use_dynamic_rules 1 and, on several nodes, coll_han_priority 0"
	for _, v := range r.Variables {
		if strings.Contains(v.Name, "accelerator") {
			warning += "; also set " + v.String()
		}
	}
	return struct {
		Version     int                `json:"rule_file_version"`
		Module      string             `json:"module"`
		Collectives map[string][]block `json:"collectives"`
	}{3, "tuned", collectives}, warning
}

var ompiSamples = []sample{
	{kind: coll.Allreduce, name: "ompi_recursive_doubling"},
	{kind: coll.Allreduce, name: "ompi_rabenseifner", cuts: true},
	{kind: coll.Allgather, name: "ompi_bruck"},
	{kind: coll.Allgather, name: "ompi_ring", quadratic: true},
	{kind: coll.Alltoall, name: "ompi_linear", quadratic: true},
	{kind: coll.Bcast, name: "ompi_binomial"},
	{kind: coll.Bcast, name: "ompi_basic_linear"},
	{kind: coll.Reduce, name: "ompi_binomial"},
	{kind: coll.Barrier, name: "ompi_recursive_doubling"},
}

// ompiForce leaves out the components and the rules that would come before a forced algorithm.
func ompiForce(o *offer, kind coll.Collective, settings coll.Settings, _ []Variable) (all []Variable) {
	set := func(name string, value any) { all = append(all, Variable{ompiPrefix + name, fmt.Sprint(value)}) }
	if o.hierarchical {
		set("coll", "han,tuned,basic,libnbc,self")
		set("coll_han_use_simple_"+kind.String(), 1)
		return all
	}
	set("coll", "tuned,basic,libnbc,self")
	set("coll_tuned_priority", 100)
	set("coll_tuned_use_dynamic_rules", 1)
	set("coll_tuned_dynamic_rules_filename", "")
	algorithm := "coll_tuned_" + kind.String() + "_algorithm"
	set(algorithm, o.id)
	if kind.HasData() {
		set(algorithm+"_segmentsize", settings["segsize"])
	}
	if fanout := o.fixed["fanout"]; fanout != 0 {
		set(algorithm+"_chain_fanout", fanout)
	}
	return all
}
