package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// pattern says which of a sweep's cases have a kind of finding: on which team
// sizes, and what else they all have in common, also with more that have it.
func (s *sweeper) pattern(all []outcome, more []*outcome, k Kind) string {
	var failing, passing []*outcome
	for i := range all {
		if o := &all[i]; o.has(k) {
			failing = append(failing, o)
		} else if o.checked() {
			passing = append(passing, o)
		}
	}
	text := fmt.Sprintf("%d of %d cases", len(failing), len(failing)+len(passing))
	if k == Timeout {
		return text + ", after which the sweep stopped"
	}
	sizes := teamSizes(failing, passing)
	if !slices.ContainsFunc(failing, func(o *outcome) bool { return o.call.Set == coll.ActiveSet{} }) {
		sizes = strings.Replace(sizes, "team size", "subset size", 1)
	}
	text += ": " + sizes
	if common := s.common(failing, more, passing); len(common) > 0 {
		text += "; only " + strings.Join(common, ", ")
	}
	if k.isWarning() {
		return text
	}
	for _, p := range s.open {
		text += byValue(p, failing)
	}
	return text
}

// sizes returns the numbers of members in some cases. A few random or searched cases say
// little about a team size, so they count only if there are no others.
func sizes(cases []*outcome) []int {
	var systematic, random []int
	for _, o := range cases {
		if o.source != everyTeam {
			random = append(random, o.call.Members().Size)
		} else {
			systematic = append(systematic, o.call.Members().Size)
		}
	}
	if systematic == nil {
		systematic = random
	}
	slices.Sort(systematic)
	return slices.Compact(systematic)
}

func teamSizes(failing, passing []*outcome) string {
	bad := sizes(failing)
	if !slices.ContainsFunc(failing, func(o *outcome) bool { return o.source == everyTeam }) {
		return "random and searched cases alone, with " + units.Runs(bad, 12) + " members"
	}
	// Sizes that only an active set reached were not covered in full.
	var tried []int
	for _, o := range slices.Concat(failing, passing) {
		if o.source == everyTeam && (o.call.Set == coll.ActiveSet{} || slices.Contains(bad, o.call.Set.Size)) {
			tried = append(tried, o.call.Members().Size)
		}
	}
	slices.Sort(tried)
	tried = slices.Compact(tried)
	for _, class := range []struct {
		name string
		has  func(n int) bool
	}{
		{"every team size", func(int) bool { return true }},
		{"every odd team size", func(n int) bool { return n%2 == 1 }},
		{"every even team size", func(n int) bool { return n%2 == 0 }},
		{"every team size that is not a power of two,", func(n int) bool { return n&(n-1) != 0 }},
		{"every power of two", func(n int) bool { return n&(n-1) == 0 }},
	} {
		want := slices.DeleteFunc(slices.Clone(tried), func(n int) bool { return n < bad[0] || !class.has(n) })
		if len(bad) >= 3 && slices.Equal(want, bad) {
			return fmt.Sprintf("%s from %d (of %s)", class.name, bad[0], units.Runs(tried, 6))
		}
	}
	return fmt.Sprintf("%s (of %s)", listSizes(bad), units.Runs(tried, 6))
}

func listSizes(sizes []int) string {
	if len(sizes) == 1 {
		return fmt.Sprint("team size ", sizes[0])
	}
	return "team sizes " + units.Runs(sizes, 12)
}

// neighbours returns the cases of the space that differ from c in one way. A
// sweep takes its axes in pairs only, so its failures can share a trait by
// chance; these put each trait to the test.
func (s *sweeper) neighbours(c testCase) []testCase {
	var all []testCase
	offer := func(open bool, change func(call *coll.Call)) {
		next := c
		change(&next.call)
		if open && next.call.Validate() == nil {
			all = append(all, next)
		}
	}
	kind, members := c.call.Collective, c.call.Members()
	offer(s.InPlace == nil && kind.HasInPlace(), func(call *coll.Call) { call.InPlace = !call.InPlace })
	offer(s.Op == nil && c.call.Op != coll.Sum, func(call *coll.Call) { call.Op = coll.Sum })
	offer(s.Memory == nil, func(call *coll.Call) { call.Memory, call.MemoryRanks = coll.CUDA-call.Memory, nil })
	offer(s.Nodes == nil, func(call *coll.Call) { call.Nodes = nil })
	offer(s.Root == nil && kind.Rooted(), func(call *coll.Call) { call.Root = members.Start })
	for _, count := range []int{1, members.Size, members.Size + 1} {
		offer(s.Counts == nil && kind.HasData() && c.call.Counts == nil, func(call *coll.Call) { call.Count = count })
	}
	for _, p := range s.open {
		for _, v := range p.values {
			if !p.Bytes { // another size of fragment may make millions of them
				all = append(all, testCase{call: c.call, settings: without(c.settings, p.Param, v), later: c.later})
			}
		}
	}
	return all
}

type condition struct {
	text  string
	holds func(*outcome) bool
}

// common returns the conditions that all failing cases meet, and that each rule out some more of the others.
func (s *sweeper) common(failing, more, passing []*outcome) []string {
	vector := s.alg.Collective.HasData() && !s.alg.Collective.HasBlocks()
	conditions := []condition{
		{"in place", func(o *outcome) bool { return o.call.InPlace }},
		{"out of place", func(o *outcome) bool { return !o.call.InPlace }},
		{"with avg", func(o *outcome) bool { return o.call.Op == coll.Avg }},
		{"with an operator other than sum", func(o *outcome) bool { return o.call.Op != coll.Sum }},
		{"with integers", func(o *outcome) bool { return isInteger(o.call.DType) }},
		{"with a type other than float32", func(o *outcome) bool { return o.call.DType != coll.Float32 }},
		{"with gaps in the datatype", func(o *outcome) bool { return o.call.Vector.Stride > o.call.Vector.Block }},
		{"after the second call", func(o *outcome) bool { return o.later > 1 }},
		{"with an active set", func(o *outcome) bool { return o.call.Set != coll.ActiveSet{} }},
		{"with a root other than the first rank", func(o *outcome) bool { return o.call.Members().Member(o.call.Root) > 0 }},
		{"where ranks differ in their memory", func(o *outcome) bool { return o.call.MemoryRanks != nil }},
		{"in device memory", func(o *outcome) bool { return o.call.Memory != coll.Host }},
		{"with uneven counts", func(o *outcome) bool { return o.call.Counts != nil }},
		{"where nodes do not hold consecutive ranks", func(o *outcome) bool {
			return o.call.Nodes != nil && (!slices.IsSorted(o.call.Nodes) || o.call.Set.Stride < 0)
		}},
		{"on several nodes", func(o *outcome) bool {
			return o.call.Nodes != nil && slices.Max(o.call.Nodes) > slices.Min(o.call.Nodes)
		}},
		{"with a count of 0", func(o *outcome) bool { return o.call.Bytes() == 0 }},
		{"with fewer elements than ranks", func(o *outcome) bool { return vector && o.call.Count < o.call.Members().Size }},
		{"where the team size does not divide the count", func(o *outcome) bool {
			return vector && o.call.Count%o.call.Members().Size != 0
		}},
		{"with 2 GiB or more", func(o *outcome) bool { return o.call.Bytes() >= 1<<31 }},
	}
	for _, p := range s.open {
		v := p.in(failing[0])
		conditions = append(conditions, condition{fmt.Sprintf("with %s=%s", p.Name, p.Format(v)), func(o *outcome) bool {
			return p.in(o) == v
		}})
	}
	var texts []string
	bad := sizes(failing)
	passing = slices.DeleteFunc(slices.Clone(passing), func(o *outcome) bool {
		return !slices.Contains(bad, o.call.Members().Size)
	})
	for _, c := range conditions {
		lacks := func(o *outcome) bool { return !c.holds(o) }
		if len(failing) >= 3 && !slices.ContainsFunc(failing, lacks) && !slices.ContainsFunc(more, lacks) &&
			slices.ContainsFunc(passing, lacks) {
			texts, passing = append(texts, c.text), slices.DeleteFunc(passing, lacks)
		}
	}
	return texts
}

// in returns the parameter's value in a case.
func (p openParam) in(o *outcome) int {
	if v, ok := o.settings[p.Name]; ok {
		return v
	}
	return p.Default
}

// byValue lists the failing team sizes for each value of a parameter, if they differ.
func byValue(p openParam, failing []*outcome) string {
	groups := map[int][]*outcome{}
	for _, o := range failing {
		if o.source == everyTeam {
			groups[p.in(o)] = append(groups[p.in(o)], o)
		}
	}
	text, lists := "", map[string]bool{}
	for _, v := range slices.Sorted(maps.Keys(groups)) {
		list := listSizes(sizes(groups[v]))
		text, lists[list] = text+fmt.Sprintf("\nwith %s=%s: %s", p.Name, p.Format(v), list), true
	}
	if len(lists) < 2 {
		return ""
	}
	return text
}
