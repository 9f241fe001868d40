package cli

import (
	"fmt"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// fitTables is the result of fit --parse-only.
type fitTables []benchlog.Table

// unless returns nil for a value that stands for none.
func unless[T comparable](v, none T) any {
	if v == none {
		return nil
	}
	return v
}

func (tables fitTables) text() string {
	var out strings.Builder
	for i, t := range tables {
		fmt.Fprintf(&out, "\ntable %d: %s:%d, %v\n", i+1, t.File, t.Line, &t)
		header, labelled := []string{">bytes", ">time (µs)"}, t.Rows[0].Ranks > 0 || t.Rows[0].Algorithm != ""
		if labelled {
			header = append(header, ">ranks", "algorithm")
		}
		rows := table.New(header...)
		for _, row := range t.Rows {
			cells := []any{unless(row.Bytes, benchlog.NoSize), fmt.Sprintf("%.7g", row.Time), unless(row.Ranks, 0),
				row.Algorithm}
			rows.Add(cells[:len(header)]...)
		}
		out.WriteString(rows.String())
		for _, note := range fitNames.Texts(t.Notes) {
			fmt.Fprintln(&out, "note:", note)
		}
	}
	return out.String()[1:]
}

func (tables fitTables) json() any {
	type row struct {
		Bytes     any     `json:"bytes"`
		Time      float64 `json:"time_us"`
		Max       float64 `json:"max_us,omitempty"`
		InPlace   float64 `json:"in_place_us,omitempty"`
		Rate      float64 `json:"mb_per_s,omitempty"`
		Ranks     int     `json:"ranks,omitempty"`
		PerNode   int     `json:"ranks_per_node,omitempty"`
		Algorithm string  `json:"algorithm,omitempty"`
	}
	type series struct {
		File      string   `json:"file"`
		Line      int      `json:"line"`
		Tool      string   `json:"tool"`
		Benchmark any      `json:"benchmark"`
		Title     string   `json:"title,omitempty"`
		Ranks     any      `json:"ranks"`
		Device    bool     `json:"device_memory"`
		InPlace   bool     `json:"in_place,omitempty"`
		Rows      []row    `json:"rows"`
		Notes     []string `json:"notes,omitempty"`
	}
	var all []series
	for _, t := range tables {
		s := series{
			File: t.File, Line: t.Line, Tool: t.Tool, Benchmark: unless(t.Benchmark, ""), Title: t.Title,
			Ranks: unless(t.Ranks, 0), Device: t.Device, InPlace: t.InPlace, Notes: fitNames.Texts(t.Notes),
		}
		for _, r := range t.Rows {
			s.Rows = append(s.Rows, row{
				unless(r.Bytes, benchlog.NoSize), r.Time, r.MaxTime, r.InPlaceTime, r.MBPerSecond,
				r.Ranks, r.PerNode, r.Algorithm,
			})
		}
		all = append(all, s)
	}
	return map[string]any{"series": all}
}

func (tables fitTables) csv() *table.Table {
	out := table.New("table", "tool", "benchmark", "ranks", "algorithm", "bytes", "time_us")
	for i, t := range tables {
		for _, r := range t.Rows {
			ranks := unless(max(r.Ranks, t.Ranks), 0)
			out.Add(i+1, t.Tool, t.Benchmark, ranks, r.Algorithm, unless(r.Bytes, benchlog.NoSize), number(r.Time))
		}
	}
	return out
}

// fitReport is the result of fit and of fit --check. path is where a fitted machine was written.
type fitReport struct {
	*calib.Result
	fitted bool
	path   string
}

func (r *fitReport) machineFile() string {
	if !r.fitted {
		return ""
	}
	return machineText(r.Machine)
}

// mostListedCurves is the most curves whose rows the text of a fit shows one by one.
const mostListedCurves = 4

func (r *fitReport) rowsTable(c calib.Comparison) *table.Table {
	header := []string{">size", ">measured", ">predicted", ">error", "80% interval"}
	if r.fitted || r.Machine.Uncertainty == nil {
		header = header[:4]
	}
	rows := table.New(header...)
	for _, at := range c.Residuals {
		cells := []any{
			units.Size(at.Bytes), units.Time(at.Time), units.Time(at.Predicted), fmt.Sprintf("%+.1f%%", 100*at.Miss()),
			units.Time(at.Predicted/at.Spread) + " to " + units.Time(at.Predicted*at.Spread),
		}
		rows.Add(cells[:len(header)]...)
	}
	return rows
}

func (r *fitReport) text() string {
	var out strings.Builder
	percent := func(fraction float64) string { return fmt.Sprintf("%.1f%%", 100*fraction) }
	summary := table.New("curve", ">rows", ">median error", ">held out", ">worst")
	add := func(name string, all, heldOut calib.Residuals) {
		worst, held := all.Worst(), "-"
		if heldOut != nil {
			held = percent(heldOut.MedianError())
		}
		summary.Add(name, len(all), percent(all.MedianError()), held,
			fmt.Sprintf("%+.0f%% at %s", 100*worst.Miss(), units.Size(worst.Bytes)))
	}
	for _, c := range r.Comparisons {
		if !r.fitted || len(r.Comparisons) <= mostListedCurves {
			fmt.Fprintf(&out, "%s\n%v\n", c.Name, r.rowsTable(c))
		}
		add(c.Name, c.Residuals, c.HeldOut)
	}
	if len(r.Comparisons) > 1 {
		add("all", r.Residuals(), nil)
	}
	if r.Tiers != nil {
		fmt.Fprintln(&out, tiersTable(r.Tiers))
	}
	out.WriteString(summary.String())
	if len(r.Notes) > 0 {
		out.WriteString("\nnote: " + strings.Join(r.Notes, "\nnote: ") + "\n")
	}
	if r.fitted && r.path == "" {
		out.WriteString("\nAdd -o FILE to write the machine.\n")
	} else if r.fitted {
		fmt.Fprintf(&out, "\nWrote %s; use it with --machine.\n", r.path)
	}
	return out.String()
}

// tiersTable has the costs that tell most about some fitted tiers.
func tiersTable(tiers []calib.NamedTier) *table.Table {
	const long = 4 << 20
	out := table.New("tier", ">L", ">o to send", ">o to receive", "rendezvous", ">rate at 4 MiB")
	for _, t := range tiers {
		p, protocol := t.Pieces[0], "none"
		if t.EagerLimit != model.Unlimited {
			protocol = fmt.Sprintf("%v from %s", t.Rendezvous, units.Size(int(t.EagerLimit+1)&^1))
		}
		cost := float64(p.ByteGap) * t.BySize.Wire.At(long)
		if t.Rendezvous == model.Pushed || t.EagerLimit >= long {
			cost = max(cost, float64(max(p.ByteOverhead, t.Receive.ByteOverhead))*t.BySize.CPU.At(long))
		} else if t.Rendezvous == model.Pulled {
			cost = float64(t.Pull.Copy) * t.BySize.Copy.At(long)
		}
		out.Add(t.Name, p.Latency, p.Overhead, t.Receive.Overhead, protocol, units.Rate(1e12/cost))
	}
	return out
}

func (r *fitReport) json() any {
	type row struct {
		Bytes     int     `json:"bytes"`
		Measured  float64 `json:"measured_ns"`
		Predicted float64 `json:"predicted_ns"`
		Error     float64 `json:"error"`
		Line      int     `json:"line,omitempty"`
		Low       float64 `json:"low_ns,omitempty"`
		High      float64 `json:"high_ns,omitempty"`
		Outlier   bool    `json:"distrusted,omitempty"`
	}
	type curve struct {
		Name    string   `json:"name"`
		Median  float64  `json:"median_error"`
		HeldOut *float64 `json:"held_out_median_error,omitempty"`
		Rows    []row    `json:"rows"`
	}
	out := struct {
		Median  float64  `json:"median_error"`
		Curves  []curve  `json:"curves"`
		Notes   []string `json:"notes,omitempty"`
		Open    []string `json:"undetermined,omitempty"`
		Advice  []string `json:"measure_next,omitempty"`
		Machine string   `json:"machine_file,omitempty"`
	}{
		Median: r.Residuals().MedianError(), Notes: r.Notes,
		Open: r.Undetermined, Advice: r.Advice, Machine: r.machineFile(),
	}
	for _, c := range r.Comparisons {
		one := curve{Name: c.Name, Median: c.Residuals.MedianError()}
		if c.HeldOut != nil {
			one.HeldOut = new(c.HeldOut.MedianError())
		}
		for _, at := range c.Residuals {
			next := row{
				Bytes: at.Bytes, Measured: at.Time / 1e3, Predicted: at.Predicted / 1e3, Error: at.Miss(), Line: at.Line,
				Outlier: r.fitted && at.IsDistrusted(),
			}
			if r.Machine.Uncertainty != nil {
				next.Low, next.High = next.Predicted/at.Spread, next.Predicted*at.Spread
			}
			one.Rows = append(one.Rows, next)
		}
		out.Curves = append(out.Curves, one)
	}
	return out
}

// csv has no error column, whose negative numbers would be escaped like formulas.
func (r *fitReport) csv() *table.Table {
	out := table.New("curve", "bytes", "measured_ns", "predicted_ns", "line", "low_ns", "high_ns")
	for _, c := range r.Comparisons {
		for _, at := range c.Residuals {
			var low, high any
			if r.Machine.Uncertainty != nil {
				low, high = number(at.Predicted/at.Spread/1e3), number(at.Predicted*at.Spread/1e3)
			}
			out.Add(c.Name, at.Bytes, number(at.Time/1e3), number(at.Predicted/1e3), unless(at.Line, 0), low, high)
		}
	}
	return out
}
