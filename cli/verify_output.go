package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/verify"
)

// verdict is the result of the verify command.
type verdict struct {
	entries []entry
	// covered and missed say in a few lines what was checked, and what was not.
	covered, missed []string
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
		all.Cases += e.Cases
		all.Random += e.Random
		all.Failed += e.Failed
		all.Unsupported, all.Skipped = all.Unsupported+e.Unsupported, all.Skipped+e.Skipped
		all.Faults = append(all.Faults, e.Faults...)
		all.Warnings = append(all.Warnings, e.Warnings...)
		all.Ranks = append(all.Ranks, e.Ranks...)
	}
	return all
}

// properties are the warnings that tell what an algorithm is like, and ask for no change in it.
// In text they are at most a line on what is not covered, unless they are required.
var properties = map[verify.Kind]string{
	verify.RankOrder: "operators that do not commute, since it does not reduce in the order of the ranks",
	verify.Identical: "equal floating-point bits on all ranks, since they group their sums differently",
	verify.Int32:     "",
}

func actionable(warnings []verify.Finding) []verify.Finding {
	return slices.DeleteFunc(slices.Clone(warnings), func(f verify.Finding) bool {
		_, property := properties[f.Kind]
		return property
	})
}

// abridged cuts off a line that lists a large team's counts.
func abridged(line string) string {
	const most = 400
	if len(line) <= most {
		return line
	}
	return line[:most] + "..."
}

// scope returns the lines that follow the verdict.
func (v *verdict) scope() []string {
	lines, missed := slices.Clone(v.covered), v.missed
	if e := v.entries[0]; len(v.entries) == 1 && e.OK() {
		for _, f := range e.Warnings {
			if text := properties[f.Kind]; text != "" {
				missed = slices.Concat([]string{text}, missed)
			}
		}
	}
	for _, line := range missed {
		lines = append(lines, "not covered: "+line)
	}
	return lines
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

// table has a row for each entry, with those of its warnings that shown keeps.
func (v *verdict) table(shown func([]verify.Finding) []verify.Finding) *table.Table {
	t := table.New("algorithm", "verdict", ">cases", ">failed", ">unsupported", ">skipped", "faults", "warnings")
	for _, e := range v.entries {
		t.Add(e.name, e.word(), e.Cases, e.Failed, e.Unsupported, e.Skipped, kindsOf(e.Faults), kindsOf(shown(e.Warnings)))
	}
	return t
}

// text starts with the faults if there are any, and otherwise with the verdict.
func (v *verdict) text() string {
	var out strings.Builder
	for _, e := range v.entries {
		for _, f := range e.Faults {
			fmt.Fprintf(&out, "FAULT in %s, %v\n\n", e.name, f)
		}
	}
	out.WriteString(v.summary())
	warnings := actionable(v.total().Warnings)
	if len(v.entries) > 1 {
		fmt.Fprintf(&out, "\n%v", v.table(actionable))
		if len(warnings) > 0 {
			out.WriteString("\ncollsim verify COLL ALGO explains an algorithm's warnings.\n")
		}
	} else if v.ok() { // next to a fault, warnings are noise
		for _, f := range warnings {
			fmt.Fprintf(&out, "\nwarning, %v\n", f)
		}
	}
	return out.String()
}

func (v *verdict) summary() string {
	total, subject := v.total(), v.entries[0].name
	if len(v.entries) > 1 {
		subject = units.Plural(len(v.entries), "algorithm")
	}
	head := fmt.Sprintf("ok: %s, %s proved", subject, units.Plural(total.Cases, "case"))
	if !total.OK() {
		head = fmt.Sprintf("FAILED: %s, %d of %s", subject, total.Failed, units.Plural(total.Cases, "case"))
	}
	notes := v.scope()
	if total.Unsupported > 0 {
		head += fmt.Sprintf("; %d more are unsupported", total.Unsupported)
		if len(v.entries) == 1 {
			notes = append(notes, "unsupported, for one: "+v.entries[0].Refusal)
		}
	}
	if total.Skipped > 0 {
		head += fmt.Sprintf("; %d more were skipped, as too costly or after a timeout", total.Skipped)
	}
	return strings.Join(append([]string{head}, notes...), "\n  ") + "\n"
}

// unreadable is the verdict on a file that cannot be read, so that a CI job can point to the line.
func unreadable(wrong *textfile.PositionError) *verdict {
	fault := verify.Finding{
		Kind: "bad-input", Message: wrong.Error(), Reproduce: "collsim verify " + shell.Path(wrong.File),
		File: wrong.File, Line: wrong.Line,
	}
	v := &verdict{missed: []string{"anything, since the file cannot be read"}}
	v.add(wrong.File, verify.Coverage{Report: verify.Report{Faults: []verify.Finding{fault}}})
	return v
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
	}{count(total), total.Faults, total.Warnings, v.scope(), targets}
}

func (v *verdict) csv() *table.Table { return v.table(slices.Clip) }
