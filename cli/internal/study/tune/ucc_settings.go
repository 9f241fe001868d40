package tune

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

func uccSettings(r *Result) string {
	var out strings.Builder
	for _, v := range r.Variables {
		out.WriteString(v.String() + "\n")
	}
	return out.String()
}

// uccUsage exports each variable to every rank: mpirun passes on none of UCC's by itself, and a job
// hangs if only some of its ranks are tuned. As UCC_CONFIG_FILE, a long line would keep UCC from starting.
func uccUsage(r *Result, file string) string {
	command := "set -a; . " + file + "; set +a\nmpirun --mca coll_ucc_enable 1 --mca coll_ucc_priority 100"
	for _, v := range r.Variables {
		command += " \\\n  -x " + v.Name
	}
	return command + " ./app\n"
}

func uccConclude(r *Result, searches []*search) {
	if rules := uccRules(r, isFlat); rules != nil {
		r.set(uccPrefix+"TUNE", strings.Join(rules, "#"))
	}
	if rules := uccRules(r, isHierarchical); rules != nil {
		r.set("UCC_CLS", "basic,hier")
		r.set("UCC_CL_HIER_TUNE", strings.Join(append(rules, uccHierRefusals(r)...), "#"))
	}
	rules := len(r.Variables)
	for _, s := range searches {
		for _, o := range s.offers {
			if radices := uccRadices(r, s, &o); radices != "" {
				r.set(o.radix, radices)
			}
			for _, k := range o.knobs {
				if value := s.decided[k]; value != nil {
					r.set(k.variable, k.format(value))
				}
			}
		}
	}
	if len(r.Variables) > rules {
		r.note("only the TUNE variables tell team sizes apart; the others also apply to teams that were not tuned, " +
			"so list every size that the application uses")
	}
	if rules > 0 {
		r.note("a TUNE variable replaces that of a site's ucc.conf, for all collectives and team sizes; " +
			"add those of its rules that you want to keep, unless they overlap these")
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

// uccRules writes the rules for one kind of offer. They never overlap: UCC gives a
// border to the upper range, and drops the whole string for an overlap.
func uccRules(r *Result, kind func(*offer) bool) (rules []string) {
	type key struct{ collective, rule string }
	var order []key
	teams := map[key][]int{}
	for _, t := range r.Tables {
		for _, rule := range t.rules() {
			if rule.offer == nil || !kind(rule.offer) {
				continue
			}
			k := key{t.Collective, fmt.Sprintf("%s-%s:host:@%s", uccSize(rule.From), uccSize(uccEnd(rule)), rule.offer.name)}
			if teams[k] == nil {
				order = append(order, k)
			}
			teams[k] = append(teams[k], t.Ranks)
		}
	}
	for _, k := range order {
		list := strings.ReplaceAll(units.Runs(teams[k], maxPoints), " ", "")
		rules = append(rules, fmt.Sprintf("%s:[%s]:%s", k.collective, list, k.rule))
	}
	return rules
}

// uccEnd returns where a rule's range ends. CL/HIER has the higher score, and so keeps its upper border.
func uccEnd(rule Range) int {
	if rule.offer.hierarchical {
		return max(rule.end-1, rule.From+1)
	}
	return rule.end
}

// uccHierRefusals gives CL/HIER a score of 0 for all that has no rule, some of which it would take by itself.
func uccHierRefusals(r *Result) (rules []string) {
	idle := []string{"allgatherv", "allreduce", "alltoall", "alltoallv", "barrier", "bcast", "reduce"}
	for _, tables := range r.byCollective() {
		var others []string
		name, next := tables[0].Collective, 1
		for _, t := range tables {
			if !t.selects(isHierarchical) {
				continue
			}
			if t.Ranks > next {
				others = append(others, fmt.Sprintf("%d-%d", next, t.Ranks-1))
			}
			next = t.Ranks + 1
			from := 0
			for _, rule := range t.rules() {
				if rule.offer == nil || !rule.offer.hierarchical {
					continue
				}
				if rule.From > from {
					rules = append(rules, fmt.Sprintf("%s:[%d]:%s-%s:host:0", name, t.Ranks, uccSize(from), uccSize(rule.From)))
				}
				from = uccEnd(rule)
			}
			rules = append(rules, fmt.Sprintf("%s:[%d]:%s-inf:host:0", name, t.Ranks, uccSize(from)),
				fmt.Sprintf("%s:[%d]:cuda,cuda_managed,rocm,rocm_managed:0", name, t.Ranks))
		}
		if next > 1 {
			idle = slices.DeleteFunc(idle, func(other string) bool { return other == name })
			rules = append(rules, fmt.Sprintf("%s:[%s]:0", name, strings.Join(append(others, fmt.Sprint(next, "-inf")), ",")))
		}
	}
	return append(rules, strings.Join(idle, ",")+":0")
}

// uccRadices writes a radix by size, or returns "" if UCC is left to choose. These ranges include their ends.
func uccRadices(r *Result, s *search, o *offer) string {
	var items []string
	table := s.radixSteps[o.radix]
	for i, step := range table {
		if step.value != 0 { // the last never is
			items = append(items, fmt.Sprintf("%s-%s:host:%d", uccSize(step.from), uccSize(table[i+1].from-1), step.value))
		}
	}
	// A gain counts on the model's default radix, while UCC derives its own from how ranks are bound to sockets.
	gains := o.radix != "" && slices.ContainsFunc(r.Tables, func(t Table) bool {
		return t.call.Collective == s.kind &&
			slices.ContainsFunc(t.Ranges, func(x Range) bool { return x.Tuned && x.Algorithm == o.name })
	})
	if gains && s.presetRadix(o) != 0 {
		items = append(items, strconv.Itoa(s.presetRadix(o)))
	} else if items != nil {
		items = append(items, "auto")
	}
	return strings.Join(items, ",")
}

var uccSamples = []sample{
	{kind: coll.Allreduce, name: "knomial", settings: coll.Settings{"radix": 2}},
	{kind: coll.Allreduce, name: "sra_knomial", settings: coll.Settings{"radix": 2}, cuts: true},
	{kind: coll.Allgather, name: "bruck"},
	{kind: coll.Allgather, name: "ring", quadratic: true},
	{kind: coll.Alltoall, name: "pairwise", quadratic: true},
	{kind: coll.Bcast, name: "knomial", settings: coll.Settings{"radix": 2}},
	{kind: coll.Bcast, name: "knomial", settings: coll.Settings{"radix": 16}},
	{kind: coll.Reduce, name: "knomial", settings: coll.Settings{"radix": 2}},
	{kind: coll.Barrier, name: "knomial", settings: coll.Settings{"radix": 2}},
}

// uccForce leaves out a site's file, and the layers that would come before the algorithm.
func uccForce(o *offer, kind coll.Collective, settings coll.Settings, tuned []Variable) []Variable {
	all := []Variable{{"UCC_CONFIG_FILE", ""}, {"UCC_TLS", "ucp,self"}}
	rule := fmt.Sprintf("%v:0-inf:host:@%s", kind, o.name)
	if o.hierarchical {
		all = append(all, Variable{"UCC_CLS", "basic,hier"}, Variable{"UCC_CL_HIER_TUNE", rule + "#barrier:0"})
		return append(all, slices.DeleteFunc(slices.Clone(tuned), func(v Variable) bool {
			return !strings.HasPrefix(v.Name, uccPrefix) || strings.HasSuffix(v.Name, "TUNE") ||
				strings.Contains(v.Name, "BARRIER")
		})...)
	}
	if len(uccOffers[kind]) == 1 { // UCC refuses a rule where it has no choice
		rule = ""
	}
	all = append(all, Variable{"UCC_CLS", "basic"}, Variable{uccPrefix + "TUNE", rule})
	if o.radix != "" {
		all = append(all, Variable{o.radix, strconv.Itoa(settings["radix"])})
	}
	for _, k := range o.knobs {
		if _, given := settings[k.param]; given {
			all = append(all, Variable{k.variable, k.format(settings)})
		}
	}
	return all
}
