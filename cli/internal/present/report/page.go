package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/present/figures"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/verify"
)

// page is a report as plain values, for the HTML template and for JSON.
type page struct {
	Command     string       `json:"command"`
	Model       string       `json:"model"`
	Changes     []string     `json:"model_changes"`
	Description string       `json:"description"`
	Source      string       `json:"source,omitempty"`
	MachineFile string       `json:"-"`
	Fitted      bool         `json:"-"`
	OK          bool         `json:"ok"`
	SweptRanks  int          `json:"swept_ranks"`
	Collectives []collective `json:"collectives"`
	Tunings     []settings   `json:"tuning"`
}

type collective struct {
	Name     string   `json:"collective"`
	Baseline string   `json:"baseline,omitempty"`
	Teams    []team   `json:"teams"`
	Proofs   []proof  `json:"verification"`
	Figure   *picture `json:"-"`
}

type team struct {
	Ranks   int      `json:"ranks"`
	Winners []winner `json:"winners"`
	Points  []point  `json:"points"`
	Costs   []cost   `json:"costs"`
	Figure  *picture `json:"-"`
}

// A winner is fastest from one sampled size to another, by a least and a most gain over the baseline.
type winner struct {
	Algorithm string  `json:"algorithm"`
	From      int     `json:"from_bytes"`
	To        int     `json:"to_bytes"`
	Least     float64 `json:"least_vs_baseline,omitempty"`
	Most      float64 `json:"most_vs_baseline,omitempty"`
	LeastUCC  float64 `json:"least_vs_ucc_default,omitempty"`
	MostUCC   float64 `json:"most_vs_ucc_default,omitempty"`
	// Ties come within a fitted machine's margin of it at all those sizes.
	Ties []string `json:"ties,omitempty"`
}

// A point is one call, with its results from the fastest down.
type point struct {
	Ranks   int      `json:"-"`
	Bytes   int      `json:"bytes"`
	Results []result `json:"results"`
}

type result struct {
	Algorithm string  `json:"algorithm"`
	Time      float64 `json:"time_ns"`
	Bus       float64 `json:"busbw_bytes_per_s"`
	Tie       bool    `json:"tie,omitempty"`
	compare.Interval
}

type cost struct {
	Algorithm string  `json:"algorithm"`
	Alpha     float64 `json:"alpha"`
	Beta      float64 `json:"beta"`
	Gamma     float64 `json:"gamma"`
}

type proof struct {
	Algorithm string           `json:"algorithm"`
	Cases     int              `json:"cases"`
	Faults    []verify.Finding `json:"faults,omitempty"`
	Warnings  []verify.Kind    `json:"warnings,omitempty"`
}

type settings struct {
	Library string   `json:"library"`
	Lines   string   `json:"settings"`
	Gains   []gain   `json:"gains,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Own is how an algorithm of the user's does, where that was tuned instead of the library.
	Own []tune.Table `json:"own,omitempty"`
	// Usage is the command that takes the settings, unless they say that themselves.
	Usage string `json:"-"`
}

// A gain is the most that the settings win for one collective and team size.
type gain struct {
	Collective string `json:"collective"`
	Ranks      int    `json:"ranks"`
	tune.Point
}

func (r *Report) page() *page {
	p := &page{Command: r.Command, Model: r.Model.String(), Description: r.Description, OK: r.OK(), SweptRanks: sweptRanks,
		Changes: r.Changes, Tunings: []settings{}}
	if machine, ok := r.Model.(*model.Machine); ok {
		var file strings.Builder
		p.Source, p.Fitted = machine.Source, machine.Uncertainty != nil
		if machine.Write(&file) == nil {
			p.MachineFile = file.String()
		}
	}
	for _, s := range r.sections {
		c := collective{Name: s.Calls[0].Collective.String(), Baseline: s.Baseline}
		for i, rows := range s.times {
			c.Teams = append(c.Teams, newTeam(rows, s.costs[i], s.Baseline))
		}
		for i, coverage := range s.proofs {
			entry := &s.Entries[i]
			one := proof{Algorithm: entry.Label, Cases: coverage.Cases, Faults: coverage.Faults}
			for _, warning := range coverage.Warnings {
				one.Warnings = append(one.Warnings, warning.Kind)
			}
			c.Proofs = append(c.Proofs, one)
		}
		p.Collectives = append(p.Collectives, c)
	}
	for _, t := range r.tunings {
		p.Tunings = append(p.Tunings, t.settings(r.Names))
	}
	return p
}

// gains returns the least and the most gain of the winners of some rows over a baseline.
func gains(rows []compare.Row, baseline string) (least, most float64) {
	var all []float64
	for _, row := range rows {
		all = append(all, compare.Ranking(row.Cells)[0].Gain(row.Find(baseline)))
	}
	return slices.Min(all), slices.Max(all)
}

// rivals names what ties with the winner. The baseline is among them unless it is just as fast.
func rivals(row *compare.Row, baseline string) (labels []string) {
	best, base := compare.Ranking(row.Cells)[0], row.Find(baseline)
	if row.Doubt.Ties(best, base) && best.Gain(base) != 1 {
		labels = append(labels, baseline)
	}
	for _, cell := range row.Rivals() {
		labels = append(labels, cell.Label)
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

func newTeam(rows []compare.Row, costs compare.Row, baseline string) team {
	t := team{Ranks: rows[0].Call.Ranks}
	for _, run := range figures.Runs(rows) {
		for rest := rows[run.First : run.Last+1]; len(rest) > 0; {
			w := winner{Algorithm: run.Winner, From: compare.Size(&rest[0].Call), Ties: rivals(&rest[0], baseline)}
			n := 1
			for n < len(rest) && slices.Equal(rivals(&rest[n], baseline), w.Ties) {
				n++
			}
			w.To = compare.Size(&rest[n-1].Call)
			w.Least, w.Most = gains(rest[:n], baseline)
			w.LeastUCC, w.MostUCC = gains(rest[:n], compare.DefaultBaseline)
			t.Winners = append(t.Winners, w)
			rest = rest[n:]
		}
	}
	for _, row := range rows {
		at := point{Ranks: t.Ranks, Bytes: compare.Size(&row.Call)}
		tied := row.Tied()
		for _, cell := range compare.Ranking(row.Cells) {
			_, bus := compare.Bandwidths(&row.Call, cell.Result.Time)
			at.Results = append(at.Results,
				result{cell.Label, cell.Result.Time.Nanoseconds(), bus, tied[cell], row.Interval(cell)})
		}
		t.Points = append(t.Points, at)
	}
	for _, cell := range costs.Cells {
		if cell.Program != nil {
			t.Costs = append(t.Costs, cost{cell.Label, cell.Cost.Alpha, cell.Cost.Beta, cell.Cost.Gamma})
		}
	}
	return t
}

func (t *tuning) settings(names remark.Names) settings {
	s := settings{Library: t.title}
	if t.result == nil {
		s.Notes = []string{"Not tuned: " + t.refusal}
		return s
	}
	s.Notes = names.Texts(t.result.Notes)
	switch {
	case t.result.Own:
		s.Own = t.result.Tables
		return s
	case !t.result.Gains():
		s.Lines = "# the defaults are as good\n"
	default:
		s.Lines = t.result.Settings()
		if !strings.HasPrefix(s.Lines, "#") {
			s.Usage = t.result.Usage(`"$PWD"/FILE`)
		}
	}
	for _, tuned := range t.result.Tables {
		if len(tuned.Points) > 0 {
			best := slices.MaxFunc(tuned.Points, func(a, b tune.Point) int { return cmp.Compare(a.Gain, b.Gain) })
			s.Gains = append(s.Gains, gain{tuned.Collective, tuned.Ranks, best})
		}
	}
	for _, c := range t.result.Cliffs {
		s.Notes = append(s.Notes,
			fmt.Sprintf("A cliff: %s of %s on %d ranks takes %.2fx the time of %d by default, and %.2fx when tuned",
				c.Collective, units.Size(c.Bytes), c.Ranks, c.Default, c.Against, c.Tuned))
	}
	return s
}

// Document returns the report for encoding/json.
func (r *Report) Document() any { return r.page() }

// Table returns every time of the report, for CSV.
func (r *Report) Table() *table.Table {
	p, header := r.page(), []string{"collective", "ranks", "bytes", "algorithm", "time_ns", "busbw_bytes_per_s"}
	if p.Fitted {
		header = append(header, "low_ns", "high_ns")
	}
	t := table.New(header...)
	for _, c := range p.Collectives {
		for _, team := range c.Teams {
			for _, at := range team.Points {
				for _, result := range at.Results {
					line := []any{
						c.Name, team.Ranks, at.Bytes, result.Algorithm, fmt.Sprintf("%.3f", result.Time),
						fmt.Sprintf("%.0f", result.Bus), fmt.Sprintf("%.3f", result.Low), fmt.Sprintf("%.3f", result.High),
					}
					t.Add(line[:len(header)]...)
				}
			}
		}
	}
	return t
}
