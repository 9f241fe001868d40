package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/workload"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// label names a step that makes calls, with its algorithm.
func (t *training) label(s *workload.Step) string {
	return textfile.Printable(fmt.Sprintf("%s: %s %s", s.Name, action(s), t.variants[s].Label))
}

// action returns the collective of a step, or else its kind.
func action(s *workload.Step) string {
	if s.Kind == workload.Collective {
		return s.Call.Collective.String()
	}
	return string(s.Kind)
}

func (t *training) algorithm(s *workload.Step) string {
	if v := t.variants[s]; v != nil {
		return v.Label
	}
	return ""
}

func (t *training) size(s *workload.Step) string {
	if s.Kind == workload.Compute || !s.Call.Collective.HasData() {
		return ""
	}
	return cmp.Or(s.CountsFile, units.Volume(float64(s.Call.Count*t.DType.Size())))
}

// text returns the split of the time, and a row for each step.
func (t *training) text() string {
	r := t.report
	total := r.Computation + r.Communication + r.Late
	share := func(d model.Time) string { return fmt.Sprintf("%.1f%%", 100*float64(d)/float64(max(1, total))) }
	var out strings.Builder
	fmt.Fprintf(&out, "Communication that nothing hides takes %v, or %s of the time.\n",
		r.Communication, share(r.Communication))
	fmt.Fprintf(&out, "Computation takes %v", r.Computation)
	if r.Computation > r.Busiest {
		fmt.Fprintf(&out, ", though no rank computes for more than %v: ranks wait for each other", r.Busiest)
	}
	out.WriteString(".\n")
	if r.Late > 0 {
		fmt.Fprintf(&out, "Ranks that enter late take %v.\n", r.Late)
	}
	rows := table.New("step", "does", "over", ">size", "algorithm", ">runs", ">own", ">exposed", ">share")
	for _, row := range r.Rows {
		algorithm := cmp.Or(t.choices[row.Step].name, t.algorithm(row.Step))
		rows.Add(row.Name, action(row.Step), t.Along(row.Step), t.size(row.Step), algorithm,
			row.Runs, row.Own, row.Exposed, share(row.Exposed))
	}
	return fmt.Sprintf("%s\n%v", &out, rows)
}

// reasons says why each library's default has picked what it has.
func (t *training) reasons() string {
	var out strings.Builder
	for _, s := range t.Steps {
		if c := t.choices[s]; c.name != "" {
			fmt.Fprintf(&out, "  %s picks %s, because %s\n", t.label(s), c.name, c.reason)
		}
	}
	if out.Len() == 0 {
		return ""
	}
	return "\nChoices:\n" + out.String()
}

// json returns nil without a training.
func (t *training) json() any {
	if t == nil {
		return nil
	}
	type step struct {
		Name       string  `json:"name"`
		Line       int     `json:"line"`
		Does       string  `json:"does"`
		Over       string  `json:"over,omitempty"`
		Bytes      int     `json:"bytes,omitempty"`
		CountsFile string  `json:"counts_file,omitempty"`
		Algorithm  string  `json:"algorithm,omitempty"`
		Picked     string  `json:"picked,omitempty"`
		Reason     string  `json:"reason,omitempty"`
		Background bool    `json:"background"`
		Runs       int     `json:"runs"`
		Own        float64 `json:"own_ns"`
		Exposed    float64 `json:"exposed_ns"`
	}
	r := t.report
	var steps []step
	for _, row := range r.Rows {
		steps = append(steps, step{
			Name: row.Name, Line: row.Line, Does: action(row.Step), Over: t.Along(row.Step),
			Bytes: row.Call.Count * t.DType.Size(), CountsFile: row.CountsFile, Algorithm: t.algorithm(row.Step),
			Picked: t.choices[row.Step].name, Reason: t.choices[row.Step].reason, Background: row.Background,
			Runs: row.Runs, Own: row.Own.Nanoseconds(), Exposed: row.Exposed.Nanoseconds(),
		})
	}
	return map[string]any{
		"ranks": t.Mesh.Ranks(), "memory": t.Team.Memory.String(), "steps": steps,
		"exposed_communication_ns": r.Communication.Nanoseconds(), "computation_ns": r.Computation.Nanoseconds(),
		"late_ns": r.Late.Nanoseconds(), "busiest_rank_computation_ns": r.Busiest.Nanoseconds(),
	}
}

func (t *training) csv() *table.Table {
	rows := table.New("step", "does", "over", "algorithm", "runs", "own_ns", "exposed_ns")
	for _, row := range t.report.Rows {
		rows.Add(row.Name, action(row.Step), t.Along(row.Step), t.algorithm(row.Step), row.Runs,
			number(row.Own.Nanoseconds()), number(row.Exposed.Nanoseconds()))
	}
	return rows
}
