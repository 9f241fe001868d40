package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/verify"
)

// verdict is the result of the verify command.
type verdict struct {
	entries []entry
	// scope says in a few lines what was covered.
	scope []string
}

// An entry is the result for one algorithm or file.
type entry struct {
	name string
	verify.Coverage
}

func (v *verdict) add(name string, c verify.Coverage) { v.entries = append(v.entries, entry{name, c}) }

func (v *verdict) ok() bool { return v.total().OK() }

func (v *verdict) total() verify.Coverage {
	all := verify.Coverage{Report: verify.Report{Faults: []verify.Finding{}, Warnings: []verify.Finding{}}}
	for _, e := range v.entries {
		all.Cases, all.Random, all.Failed = all.Cases+e.Cases, all.Random+e.Random, all.Failed+e.Failed
		all.Unsupported, all.Skipped = all.Unsupported+e.Unsupported, all.Skipped+e.Skipped
		all.Faults, all.Warnings, all.Ranks = append(all.Faults, e.Faults...), append(all.Warnings, e.Warnings...), append(all.Ranks, e.Ranks...)
	}
	return all
}

// repeats says whether calls on teams of least to most ranks were also checked twice in a row.
func (v *verifier) repeats(least, most int) string {
	switch mode := v.options.Repeat; {
	case mode == verify.RepeatAlways, mode == verify.RepeatSmall && most <= verify.RepeatRanks:
		return "once, and twice in a row with no barrier between"
	case mode == verify.RepeatSmall && least <= verify.RepeatRanks:
		return fmt.Sprintf("twice in a row only up to %d ranks; --repeat does it for all", verify.RepeatRanks)
	}
	return "a single call only; --repeat also checks two in a row"
}

func (v *verifier) sweepScope(space *verify.Space) []string {
	teams, drawn := space.Ranks, "on those team sizes"
	if teams == nil {
		for drawn = fmt.Sprintf("on up to %d ranks", verify.RandomRanks); len(teams) < verify.DefaultRanks; {
			teams = append(teams, len(teams)+1)
		}
	}
	var varied, fixed []string
	for _, axis := range []struct {
		open       bool
		text, flag string
	}{
		{v.root == nil, "every root", "root"},
		{space.Counts == nil && space.VCounts == nil, "counts at the edges from 0 to 5 billion", "count"},
		{true, "sample values of the open parameters in all pairs", ""},
		{v.inPlace == nil, "in place", "in place"},
		{v.op == nil, "avg", "operator"},
		{v.set == nil && space.VCounts == nil, "active sets", "active set"},
		{space.Nodes == nil, "placements", "placement"},
	} {
		if axis.open {
			varied = append(varied, axis.text)
		} else {
			fixed = append(fixed, axis.flag)
		}
	}
	scope := []string{fmt.Sprintf("team sizes %s, each with %s, where they apply", units.Runs(teams, 8), strings.Join(varied, ", "))}
	if fixed = append(fixed, v.params...); len(fixed) > 0 {
		scope = append(scope, "held as given: "+strings.Join(fixed, ", "))
	}
	if n := v.total().Random; n > 0 {
		scope = append(scope, fmt.Sprintf("%s %s, from seed %d", units.Plural(n, "random case"), drawn, v.seed))
	}
	return append(scope, v.repeats(teams[0], teams[len(teams)-1]), "not covered: other team sizes, counts and combinations")
}

func kindsOf(findings []verify.Finding) string {
	kinds := make([]string, len(findings))
	for i, f := range findings {
		kinds[i] = string(f.Kind)
	}
	return strings.Join(kinds, " ")
}

func (e *entry) word() string {
	switch {
	case !e.OK():
		return "FAILED"
	case e.Cases == 0:
		return "not checked"
	}
	return "ok"
}

func (v *verdict) table() *table.Table {
	t := table.New("algorithm", "verdict", ">cases", ">failed", ">unsupported", ">skipped", "faults", "warnings")
	for _, e := range v.entries {
		t.Add(e.name, e.word(), e.Cases, e.Failed, e.Unsupported, e.Skipped, kindsOf(e.Faults), kindsOf(e.Warnings))
	}
	return t
}

func (v *verdict) text() string {
	var out strings.Builder
	total, alone := v.total(), len(v.entries) == 1
	if !alone {
		fmt.Fprintf(&out, "%v\n", v.table())
	}
	for _, e := range v.entries {
		for _, f := range e.Faults {
			fmt.Fprintf(&out, "FAULT in %s, %v\n\n", e.name, f)
		}
	}
	// Next to a fault, warnings are noise, and for many algorithms the table names them.
	for i := 0; alone && total.OK() && i < len(total.Warnings); i++ {
		fmt.Fprintf(&out, "warning, %v\n\n", total.Warnings[i])
	}
	subject := v.entries[0].name
	if !alone {
		subject = units.Plural(len(v.entries), "algorithm")
	}
	if total.OK() {
		fmt.Fprintf(&out, "ok: %s, %s proved", subject, units.Plural(total.Cases, "case"))
	} else {
		fmt.Fprintf(&out, "FAILED: %s, %d of %s", subject, total.Failed, units.Plural(total.Cases, "case"))
	}
	notes := slices.Clone(v.scope)
	if total.Unsupported > 0 {
		fmt.Fprintf(&out, "; %d more are unsupported", total.Unsupported)
		if alone {
			notes = append(notes, "unsupported, for one: "+v.entries[0].Refusal)
		}
	}
	if total.Skipped > 0 {
		fmt.Fprintf(&out, "; %d more were skipped, as too large or after a timeout", total.Skipped)
	}
	if !alone && len(total.Warnings) > 0 {
		notes = append(notes, "collsim verify COLL ALGO explains an algorithm's warnings")
	}
	return out.String() + "\n  " + strings.Join(notes, "\n  ") + "\n"
}

func (v *verdict) json() any {
	type counts struct {
		OK          bool `json:"ok"`
		Cases       int  `json:"cases"`
		Failed      int  `json:"failed"`
		Unsupported int  `json:"unsupported"`
		Skipped     int  `json:"skipped"`
	}
	count := func(c verify.Coverage) counts {
		return counts{c.OK() && c.Cases > 0, c.Cases, c.Failed, c.Unsupported, c.Skipped}
	}
	type target struct {
		Name string `json:"name"`
		counts
	}
	total, targets := v.total(), []target{}
	for _, e := range v.entries {
		targets = append(targets, target{e.name, count(e.Coverage)})
	}
	return struct {
		counts
		Faults   []verify.Finding `json:"faults"`
		Warnings []verify.Finding `json:"warnings"`
		Covered  []string         `json:"covered"`
		Targets  []target         `json:"targets"`
	}{count(total), total.Faults, total.Warnings, v.scope, targets}
}

func (v *verdict) csv() *table.Table { return v.table() }
