package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/internal/base/shell"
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
	heading := "tuning for "
	if t.Own {
		heading = "tuning against the default of "
	}
	fmt.Fprintf(&out, "%s%s\nmodel: %s\n", heading, t.Library.Title, t.model.describe())
	for i := range t.Tables {
		tuned := &t.Tables[i]
		fmt.Fprintf(&out, "\n%s on %d ranks\n%v", tuned.Collective, tuned.Ranks, tunedRanges(tuned))
		if t.Own {
			fmt.Fprintf(&out, "\nThe best parameters at each size:\n%v", bestOwn(tuned))
		}
	}
	if t.Cliffs != nil {
		out.WriteString("\nCliffs:\n")
	}
	for _, c := range t.Cliffs {
		fmt.Fprintf(&out, "  %s at %s: %d ranks take %.2fx the time of %d by default, and %.2fx when tuned\n",
			c.Collective, units.Size(c.Bytes), c.Ranks, c.Default, c.Against, c.Tuned)
	}
	if t.Checks != nil {
		fmt.Fprintf(&out, "\nReal runs on this machine:\n%v", t.checks())
	}
	if t.Notes != nil {
		fmt.Fprintf(&out, "\nNotes:\n  %s\n", strings.Join(tuneNames.Texts(t.Notes), "\n  "))
	}
	switch {
	case t.Own:
	case t.Gains():
		fmt.Fprintf(&out, "\nSettings (--format %s prints them alone):\n%s", t.Library.Name, t.Settings())
		if !strings.HasPrefix(t.Settings(), "#") { // else its comments say so
			fmt.Fprintf(&out, "\nSave them in a FILE, and run:\n%s", t.Usage(`"$PWD"/FILE`))
		}
	default:
		out.WriteString("\nSettings: none, since the defaults are as good\n")
	}
	return out.String()
}

func tunedRanges(t *tune.Table) *table.Table {
	out := table.New(">from size", "runs", ">vs default", "which is")
	for i, r := range t.Ranges {
		var gains []float64
		var picks []string
		points := t.PointsIn(i)
		if r.First != nil {
			points = append([]tune.Point{*r.First}, points...)
		}
		for _, p := range points {
			gains, picks = append(gains, p.Gain), append(picks, p.Default)
		}
		gain, runs := "", r.Label
		if gains != nil && r.Tuned {
			gain = tune.Factors(gains)
			if slices.ContainsFunc(points, func(p tune.Point) bool { return p.Measured }) {
				gain += " measured"
			}
		}
		if !r.Tuned {
			runs = "(the default)"
		}
		out.Add(units.Size(r.Bytes), runs, gain, cmp.Or(strings.Join(slices.Compact(picks), ", "), untuned(r)))
	}
	return out
}

// untuned returns what runs in a range that is left alone, if the range says.
func untuned(r tune.Range) string {
	if r.Tuned {
		return ""
	}
	return r.Label
}

func bestOwn(t *tune.Table) *table.Table {
	out := table.New(">size", "best", ">time", ">default", ">vs default")
	for _, p := range t.Points {
		if p.Best == "" {
			out.Add(units.Size(p.Bytes), "-", nil, units.Time(1000*p.DefaultTime), nil)
			continue
		}
		gain := fmt.Sprintf("%.2fx", p.DefaultTime/p.BestTime)
		if p.Doubt.Close(p.DefaultTime, p.BestTime) {
			gain = "a tie, " + gain
		}
		out.Add(units.Size(p.Bytes), p.Best, withInterval(units.Time(1000*p.BestTime), p.Doubt.Around(p.BestTime)),
			units.Time(1000*p.DefaultTime), gain)
	}
	return out
}

func (t tuning) checks() *table.Table {
	out := table.New("collective", ">ranks", ">size", "finalist", ">predicted", ">measured", "verdict")
	for _, c := range t.Checks {
		for i, f := range c.Finalists {
			predicted := withInterval(units.Time(1000*f.Predicted), f.Interval)
			line := []any{nil, nil, nil, f.Label, predicted, units.Time(1000 * f.Measured), nil}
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

// remarks returns what the settings alone do not say. They go to the file at path, if there is one.
func (t tuning) remarks(asJSON bool, path string) (text string) {
	if t.Checks != nil {
		text = t.checks().String()
	}
	for _, note := range tuneNames.Texts(t.Notes) {
		text += "note: " + note + "\n"
	}
	if !t.Gains() {
		return text + "collsim: there is nothing to set, since the defaults are as good\n"
	}
	if !asJSON {
		file := `"$PWD"/FILE`
		if whole, err := filepath.Abs(path); err == nil && path != "" {
			file = shell.Word(whole)
		}
		return text + "To use them:\n" + t.Usage(file)
	}
	if _, warning := t.JSONSettings(); warning != "" {
		text += "collsim: warning: " + warning + "\n"
	}
	return text
}

func (t tuning) json() any {
	return struct {
		Library string   `json:"library"`
		Model   string   `json:"model"`
		Changes []string `json:"model_changes"`
		*tune.Result
		Notes    []string `json:"notes,omitempty"`
		Settings string   `json:"settings,omitempty"`
	}{t.Library.Name, t.model.String(), t.model.changes(), t.Result, tuneNames.Texts(t.Notes), t.Settings()}
}

func (t tuning) csv() *table.Table {
	out := table.New("collective", "ranks", "bytes", "algorithm", "time_ns", "ucc_default", "ucc_default_ns",
		"vs_ucc_default", "default", "default_ns", "vs_default", "best_own", "best_own_ns",
		"low_ns", "high_ns", "measured")
	for _, tuned := range t.Tables {
		for _, p := range tuned.Points {
			out.Add(tuned.Collective, tuned.Ranks, p.Bytes, p.Label, number(p.Time), p.UCC, known(p.UCCTime),
				known(p.UCCGain), p.Default, number(p.DefaultTime), number(p.Gain), p.Best, known(p.BestTime),
				known(p.Low), known(p.High), p.Measured)
		}
	}
	return out
}

// tunedSettings is a tuning as the library reads it.
type tunedSettings struct{ tuning }

func (s tunedSettings) text() string { return s.Settings() }

func (s tunedSettings) json() any {
	document, _ := s.JSONSettings()
	return document
}
