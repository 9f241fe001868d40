package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// reach is what the cases of a sweep really were. The verdict is made from it,
// and not from what the sweep set out to do.
type reach struct {
	names []string       // of the open axes
	seen  []map[int]bool // their values in checked cases
	see   []func(*testCase) int
	// params has the values of each open parameter that is a number.
	params map[string]map[int]bool
	// full has the team sizes that have taken their fixed cases.
	// tried has the numbers of members in all checked cases.
	full, tried                  map[int]bool
	hasCount                     bool
	least, most, later, cut, far int
	// costly are the cases that were given up.
	costly []string

	brief, searched bool
	thresholds      []int
	variations      []Kind // those that passed
	applies         []Kind
	unreached       []string
}

func newReach(s *sweeper) *reach {
	r := &reach{params: map[string]map[int]bool{}, full: map[int]bool{}, tried: map[int]bool{}, least: coll.MaxBytes}
	r.hasCount = s.alg.Collective.HasData()
	for _, a := range s.axes {
		r.names = append(r.names, a.name)
		r.seen = append(r.seen, map[int]bool{})
		r.see = append(r.see, a.seen)
	}
	for _, p := range s.open {
		r.params[p.Name] = map[int]bool{p.Default: true}
	}
	for _, k := range variationKinds {
		if k.appliesTo(&coll.Call{Collective: s.alg.Collective, Ranks: 2, Displs: s.Displs}) {
			r.applies = append(r.applies, k)
		}
	}
	return r
}

func (r *reach) add(o *outcome) {
	if o.costly {
		r.costly = append(r.costly, o.call.Flags())
	}
	if !o.checked() {
		return
	}
	for i, see := range r.see {
		r.seen[i][see(&o.testCase)] = true
	}
	for name, values := range r.params {
		if v, ok := o.settings[name]; ok {
			values[v] = true
		}
	}
	if o.source == everyTeam && o.call.Members().Size == o.call.Ranks {
		r.full[o.call.Ranks] = true
	}
	r.tried[o.call.Members().Size] = true
	r.least, r.most = min(r.least, o.largest()), max(r.most, o.largest())
	r.later = max(r.later, o.later)
	if o.drawn != nil {
		r.cut++
		r.far = max(r.far, o.drawn.largest())
	}
}

// Scope says in a few lines what the cases of some sweeps have covered, and what
// they have not. Of several algorithms it tells what any has reached.
func Scope(coverages ...Coverage) (covered, missed []string) {
	coverages = slices.DeleteFunc(slices.Clone(coverages), func(c Coverage) bool { return c.reach == nil || c.Cases == 0 })
	if len(coverages) == 0 {
		return nil, nil
	}
	varied, constant := axesOf(coverages)
	covered = []string{teamsOf(coverages)}
	if line := countsOf(coverages); line != "" {
		covered = append(covered, line)
	}
	if varied != nil {
		covered = append(covered, "varied in pairs and at random: "+strings.Join(varied, ", "))
	}
	if coverages[0].reach.brief {
		missed = append(missed, "the costlier pairs, and a deep search: name a collective or an algorithm for those")
	}
	if constant != nil {
		missed = append(missed, "more than one of these, since no other case was supported: "+strings.Join(constant, ", "))
	}
	for _, c := range coverages {
		for _, line := range c.reach.missed(len(coverages) == 1, c.Report) {
			if len(coverages) > 1 {
				line = fmt.Sprintf("in %v, %s", c.Algorithm, line)
			}
			missed = append(missed, line)
		}
	}
	return covered, missed
}

func teamsOf(coverages []Coverage) string {
	full, others := map[int]bool{}, map[int]bool{}
	for _, c := range coverages {
		maps.Copy(full, c.reach.full)
		maps.Copy(others, c.reach.tried)
	}
	maps.DeleteFunc(others, func(p int, _ bool) bool { return full[p] })
	switch all, some := slices.Sorted(maps.Keys(full)), slices.Sorted(maps.Keys(others)); {
	case len(some) == 0:
		return "team sizes " + units.Runs(all, 16)
	case len(all) == 0:
		return "some cases on team sizes " + units.Runs(some, 32)
	case len(coverages) > 1:
		return fmt.Sprintf("team sizes %s where supported, and a few cases on others up to %d", units.Runs(all, 16),
			slices.Max(some))
	case len(some) > 12:
		return fmt.Sprintf("team sizes %s, and a few cases on %d others up to %d", units.Runs(all, 16), len(some),
			slices.Max(some))
	default:
		return fmt.Sprintf("team sizes %s, and a few cases on %s", units.Runs(all, 16), units.Runs(some, 32))
	}
}

func countsOf(coverages []Coverage) string {
	least, most := coll.MaxBytes, -1
	var thresholds []int
	for _, c := range coverages {
		if c.reach.hasCount {
			least, most = min(least, c.reach.least), max(most, c.reach.most)
			thresholds = append(thresholds, c.reach.thresholds...)
		}
	}
	if most < 0 {
		return ""
	}
	text := fmt.Sprintf("sample counts from %d to %d", least, most)
	if least == most {
		text = fmt.Sprint("the count ", most)
	}
	slices.Sort(thresholds)
	if thresholds = slices.Compact(thresholds); len(thresholds) == 0 {
		return text
	}
	if len(thresholds) > 6 {
		return fmt.Sprintf("%s, and both sides of %d sizes at which the operations change", text, len(thresholds))
	}
	return fmt.Sprintf("%s, and both sides of where the operations change, at %s bytes",
		text, strings.ReplaceAll(units.Ints(thresholds), ",", ", "))
}

// axesOf returns the names of the open axes that took several values, and of those that did not.
func axesOf(coverages []Coverage) (varied, constant []string) {
	for _, c := range coverages {
		r := c.reach
		for i, name := range r.names {
			switch {
			case name == "later calls" && len(coverages) == 1:
				varied = append(varied, fmt.Sprint("later calls up to number ", r.later))
			case len(r.seen[i]) > 1:
				varied = append(varied, name)
			case len(coverages) == 1 && slices.Max(c.Ranks) > 1:
				constant = append(constant, name)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(r.params)) {
			if n := len(r.params[name]); n > 1 && len(coverages) == 1 {
				varied = append(varied, fmt.Sprintf("%d values of %s", n, name))
			} else if n > 1 {
				varied = append(varied, "parameters")
			}
		}
		for _, k := range r.variations {
			varied = append(varied, variationNames[k])
		}
	}
	return unique(varied), constant
}

var variationNames = map[Kind]string{Displacements: "displacements", MixedTypes: "ranks with different datatypes"}

// missed returns what was left out. Among several algorithms it names only the cases that were given up.
func (r *reach) missed(alone bool, report Report) (lines []string) {
	if r.cut > 0 && alone {
		text := fmt.Sprintf("the large counts of %s, which were too costly and were cut down", units.Plural(r.cut, "case"))
		if r.far > r.most && r.most < hugeCount {
			text += fmt.Sprintf("; no count above %d", r.most)
		}
		lines = append(lines, text)
	} else if r.far > r.most && r.most < hugeCount {
		lines = append(lines, fmt.Sprintf("counts above %d, which are too costly", r.most))
	}
	if costly := unique(slices.Clone(r.costly)); len(costly) > 0 {
		shortest := slices.MinFunc(costly, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
		lines = append(lines, fmt.Sprintf("%s too costly, such as %.200s", units.Plural(len(costly), "case"), shortest))
	}
	if !alone || !report.OK() {
		return lines
	}
	if !r.searched {
		return append(lines, "the algorithm's own thresholds and limits, since there was no search")
	}
	for _, place := range r.unreached {
		lines = append(lines, "the branch at "+place+", which no case takes")
	}
	for _, k := range r.applies {
		if !slices.Contains(r.variations, k) && !slices.ContainsFunc(report.Warnings, func(f Finding) bool {
			return f.Kind == k
		}) {
			lines = append(lines, variationNames[k])
		}
	}
	return lines
}
