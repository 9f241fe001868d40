package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
)

// tuning is the result of the tune command.
type tuning struct {
	*tune.Result
	model *modelFlag
}

func (t tuning) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "tuning for %s\nmodel: %s\n", t.Library.Title, t.model.describe())
	for i := range t.Tables {
		fmt.Fprintf(&out, "\n%s on %d ranks\n%v", t.Tables[i].Collective, t.Tables[i].Ranks, tunedRanges(&t.Tables[i]))
	}
	if t.Cliffs != nil {
		out.WriteString("\nCliffs:\n")
	}
	for _, c := range t.Cliffs {
		fmt.Fprintf(&out, "  %s at %s: %d ranks take %.2fx the time of %d with ucc_default, and %.2fx when tuned\n",
			c.Collective, units.Size(c.Bytes), c.Ranks, c.Default, c.Against, c.Tuned)
	}
	if t.Checks != nil {
		fmt.Fprintf(&out, "\nReal runs on this machine:\n%v", t.checks())
	}
	if t.Notes != nil {
		fmt.Fprintf(&out, "\nNotes:\n  %s\n", strings.Join(t.Notes, "\n  "))
	}
	fmt.Fprintf(&out, "\nSettings (--format %s prints them alone):\n%s", t.Library.Name,
		cmp.Or(t.Settings(), "none: the defaults are as good\n"))
	return out.String()
}

func tunedRanges(t *tune.Table) *table.Table {
	out := table.New(">from size", "runs", ">vs "+baselineName, "which picks")
	for i, r := range t.Ranges {
		var gains []float64
		var picks []string
		for _, p := range t.PointsIn(i) {
			if p.Gain > 0 {
				gains, picks = append(gains, p.Gain), append(picks, p.Default)
			}
		}
		gain := ""
		if gains != nil {
			gain = strings.Join(slices.Compact([]string{fmt.Sprintf("%.2fx", slices.Min(gains)),
				fmt.Sprintf("%.2fx", slices.Max(gains))}), " to ")
		}
		out.Add(units.Size(r.Bytes), cmp.Or(r.Label, "(the library's own choice)"), gain,
			strings.Join(slices.Compact(picks), ", "))
	}
	return out
}

func (t tuning) checks() *table.Table {
	out := table.New("collective", ">ranks", ">size", "finalist", ">predicted", ">measured", "verdict")
	for _, c := range t.Checks {
		for i, f := range c.Finalists {
			line := []any{nil, nil, nil, f.Label, units.Time(1000 * f.Predicted), units.Time(1000 * f.Measured), nil}
			if i == 0 {
				line[0] = c.Collective
				line[1] = c.Ranks
				line[2] = units.Size(c.Bytes)
				line[6] = map[bool]string{true: "confirmed", false: "NOT confirmed"}[c.Confirmed]
			}
			out.Add(line...)
		}
	}
	return out
}

// remarks returns what the settings alone do not say.
func (t tuning) remarks(asJSON bool) (text string) {
	if t.Checks != nil {
		text = t.checks().String()
	}
	for _, note := range t.Notes {
		text += "note: " + note + "\n"
	}
	for i := 0; i < len(t.Variables) && asJSON && t.Library == tune.OpenMPI; i++ {
		text += fmt.Sprintf("also set %v\n", t.Variables[i])
	}
	return text
}

func (t tuning) json() any {
	return struct {
		Library string   `json:"library"`
		Model   string   `json:"model"`
		Changes []string `json:"model_changes"`
		*tune.Result
	}{t.Library.Name, t.model.String(), t.model.changes(), t.Result}
}

func (t tuning) csv() *table.Table {
	out := table.New("collective", "ranks", "bytes", "algorithm", "time_ns", "ucc_default", "ucc_default_ns",
		"vs_ucc_default")
	for _, tuned := range t.Tables {
		for _, p := range tuned.Points {
			out.Add(tuned.Collective, tuned.Ranks, p.Bytes, p.Label, number(p.Time), p.Default, number(p.DefaultTime),
				number(p.Gain))
		}
	}
	return out
}

// tunedSettings is a tuning as the library reads it.
type tunedSettings struct{ tuning }

func (s tunedSettings) text() string { return s.Settings() }

func (s tunedSettings) json() any {
	if s.Library == tune.OpenMPI {
		return s.JSONRules()
	}
	environment := map[string]string{}
	for _, v := range s.Variables {
		environment[v.Name] = v.Value
	}
	return environment
}
