// Package figures turns the results of the back ends into drawings of package plots.
package figures

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/plots"
)

// A Heading stands above a figure.
type Heading struct{ Title, Subtitle string }

// The figures of a comparison.
const (
	BySize  = "sizes"   // time and bandwidth against size, for each team size
	ByRanks = "scaling" // the same against team size, for each size
	Winners = "winners" // a map over both
)

// The most rows of panels, and the most curves that get a colour unless they win.
const mostPanelRows, mostColours = 6, 6

// sizesOf returns how many sizes each team size has.
func sizesOf(calls []coll.Call) int {
	if n := slices.IndexFunc(calls, func(c coll.Call) bool { return c.Ranks != calls[0].Ranks }); n >= 0 {
		return n
	}
	return len(calls)
}

// Choose returns the figure with the given name, or without one the figure that
// suits the calls. It refuses what could not be drawn.
func Choose(name string, calls []coll.Call) (string, error) {
	sizes := sizesOf(calls)
	teams := len(calls) / sizes
	switch {
	case name != "":
	case min(sizes, teams) > 3:
		name = Winners
	case teams > sizes || !calls[0].Collective.HasData():
		name = ByRanks
	default:
		name = BySize
	}
	switch {
	case name == BySize && !calls[0].Collective.HasData():
		return "", fmt.Errorf("%v has no message size to draw against: choose the figure %s", calls[0].Collective, ByRanks)
	case name == BySize && teams > mostPanelRows:
		return "", fmt.Errorf("the figure would have %d rows of panels: give at most %d team sizes, or choose the figure %s",
			teams, mostPanelRows, Winners)
	case name == ByRanks && sizes > mostPanelRows:
		return "", fmt.Errorf("the figure would have %d rows of panels: give at most %d sizes, or choose the figure %s",
			sizes, mostPanelRows, Winners)
	case name == Winners && max(sizes, teams) > plots.MostCells:
		return "", fmt.Errorf("a map has room for %d team sizes, and as many sizes: give fewer, such as a doubling range",
			plots.MostCells)
	case name != BySize && name != ByRanks && name != Winners:
		return "", suggest.Unknown("figure", name, []string{BySize, ByRanks, Winners})
	}
	return name, nil
}

// A Comparison is results to draw, team size after team size, each with the same sizes.
type Comparison struct {
	Heading
	Rows []compare.Row
	// Baseline is the label of the contender that the others are judged by.
	Baseline string
	// Gain, if set, says how many times faster than that a cell of row i is, or 0.
	Gain func(i int, cell *compare.Cell) float64
}

// Draw returns a figure that Choose has named.
func (c *Comparison) Draw(name string) (plots.Drawing, error) {
	if !slices.ContainsFunc(c.Rows, func(row compare.Row) bool { return len(compare.Ranking(row.Cells)) > 0 }) {
		return nil, errors.New("no algorithm supports these calls, so there is nothing to draw: name others")
	}
	if name == Winners {
		return c.Map(), nil
	}
	return c.Curves(name), nil
}

func (c *Comparison) sizes() int {
	calls := make([]coll.Call, len(c.Rows))
	for i, row := range c.Rows {
		calls[i] = row.Call
	}
	return sizesOf(calls)
}

// Map returns the winner of each call.
func (c *Comparison) Map() *plots.Map {
	m := &plots.Map{Title: c.Title + ": the winner", Subtitle: c.Subtitle}
	sizes := c.sizes()
	noted, tied := false, false
	for i, row := range c.Rows {
		if i < sizes {
			m.Bytes = append(m.Bytes, compare.Size(&row.Call))
		}
		if i%sizes == 0 {
			m.Ranks, m.Cells = append(m.Ranks, row.Call.Ranks), append(m.Cells, make([]plots.Cell, sizes))
		}
		if ranking := compare.Ranking(row.Cells); len(ranking) > 0 {
			cell := &m.Cells[i/sizes][i%sizes]
			cell.Winner = ranking[0].Label
			if c.Gain != nil && c.Gain(i, ranking[0]) > 0 && math.Abs(c.Gain(i, ranking[0])-1) >= 0.005 {
				cell.Note, noted = fmt.Sprintf("%.2f", c.Gain(i, ranking[0])), true
			}
			if cell.Note != "" && row.Doubt.Ties(ranking[0], row.Find(c.Baseline)) {
				cell.Note, tied = "tie", true
			} else if hasRivals(row) {
				cell.Note = "~" + cell.Note
			}
		}
	}
	if noted {
		m.Subtitle += "\nWhere a cell has a number, the winner is that many times faster than " + c.Baseline + "."
	}
	if slices.ContainsFunc(c.Rows, hasRivals) {
		m.Subtitle += "\nA tilde marks a tie with another algorithm, within the fitted machine's margin of error."
	}
	if tied {
		m.Subtitle += "\nThe word tie marks one with " + c.Baseline + "."
	}
	return m
}

func hasRivals(row compare.Row) bool { return row.Rivals() != nil }

// Curves returns time and bus bandwidth, for BySize or ByRanks.
func (c *Comparison) Curves(name string) *plots.Figure {
	sizes := c.sizes()
	x := plots.Bytes
	quantities := []plots.Quantity{plots.Picoseconds, plots.Bandwidth}
	n := len(c.Rows) / sizes
	if name == ByRanks {
		x, n = plots.Ranks, sizes
	}
	if !c.Rows[0].Call.Collective.HasData() {
		quantities = quantities[:1]
	}
	f := &plots.Figure{Title: c.Title, Subtitle: c.Subtitle, Baseline: c.Baseline, Rows: make([][]plots.Panel, n)}
	f.Subtitle = strings.TrimSpace(f.Subtitle + "\n" + compare.Trust(c.Rows))
	var columns []int // the contenders with any result
	for j, cell := range c.Rows[0].Cells {
		if slices.ContainsFunc(c.Rows, func(row compare.Row) bool { return row.Cells[j].Program != nil }) {
			f.Series, columns = append(f.Series, cell.Label), append(columns, j)
		}
	}
	for i, row := range c.Rows {
		size := compare.Size(&row.Call)
		at := size
		panels := &f.Rows[i/sizes%n]
		title := units.Plural(row.Call.Ranks, "rank")
		if name == ByRanks {
			at = row.Call.Ranks
			panels = &f.Rows[i%n]
			title = units.Size(size)
		}
		if n == 1 && name == BySize || len(quantities) == 1 { // the heading says it all
			title = ""
		}
		for k := len(*panels); k < len(quantities); k++ {
			*panels = append(*panels,
				plots.Panel{Title: title, X: x, Y: quantities[k], Curves: make([][]plots.Point, len(columns))})
		}
		for series, j := range columns {
			if cell := &row.Cells[j]; cell.Program != nil {
				_, bus := compare.Bandwidths(&row.Call, cell.Result.Time)
				for k, y := range []float64{float64(cell.Result.Time), bus}[:len(quantities)] {
					curve := &(*panels)[k].Curves[series]
					*curve = append(*curve, plots.Point{X: float64(at), Y: y})
				}
			}
		}
	}
	f.Faint = c.faint(f.Series)
	if n == 1 && len(f.Series) > 1 {
		f.Notes = c.wins(name)
	}
	return f
}

// faint returns the series that would only crowd the figure. Winners keep their colour, and
// after them those that come nearest to winning, unless they hide behind another curve.
func (c *Comparison) faint(series []string) []string {
	others := slices.DeleteFunc(slices.Clone(series), func(name string) bool { return name == c.Baseline })
	if len(others) <= mostColours+2 {
		return nil
	}
	lag, times := map[string]float64{}, map[string]map[int]float64{}
	for _, name := range series {
		lag[name], times[name] = math.Inf(1), map[int]float64{}
	}
	for i, row := range c.Rows {
		ranking := compare.Ranking(row.Cells)
		for place, cell := range ranking {
			times[cell.Label][i] = float64(cell.Result.Time) + 1
			lag[cell.Label] = min(lag[cell.Label], times[cell.Label][i]/times[ranking[0].Label][i])
			if place == 0 {
				lag[cell.Label] = 0
			}
		}
	}
	order, coloured := slices.Clone(others), []string{c.Baseline}
	slices.SortStableFunc(order, func(a, b string) int { return cmp.Compare(lag[a], lag[b]) })
	for _, name := range order {
		if lag[name] == 0 || len(coloured) <= mostColours && !slices.ContainsFunc(coloured, func(other string) bool {
			return alike(times[name], times[other])
		}) {
			coloured = append(coloured, name)
		}
	}
	return slices.DeleteFunc(others, func(name string) bool { return slices.Contains(coloured, name) })
}

// alike reports whether two curves have points in common, and lie within 2% at each.
func alike(a, b map[int]float64) (met bool) {
	for at, x := range a {
		if y, ok := b[at]; ok && math.Abs(x/y-1) > 0.02 {
			return false
		} else if ok {
			met = true
		}
	}
	return met
}

// wins says for each winner where along the one axis it wins.
func (c *Comparison) wins(name string) map[string]string {
	at := func(i int) string {
		if name == ByRanks {
			return strconv.Itoa(c.Rows[i].Call.Ranks)
		}
		return units.Size(compare.Size(&c.Rows[i].Call))
	}
	ranges, notes := map[string][]string{}, map[string]string{}
	verbs := map[string]string{}
	for _, run := range Runs(c.Rows) {
		if slices.ContainsFunc(c.Rows[run.First:run.Last+1], hasRivals) {
			verbs[run.Winner] = " or ties"
		}
		text := at(run.First)
		if run.Last > run.First {
			text += " to " + at(run.Last)
		}
		ranges[run.Winner] = append(ranges[run.Winner], text)
	}
	unit := map[string]string{ByRanks: " ranks"}[name]
	for winner, texts := range ranges {
		notes[winner] = "wins" + verbs[winner] + " at " + strings.Join(texts, ", ") + unit
		if len(texts) > 4 {
			notes[winner] = fmt.Sprintf("wins%s in %d ranges", verbs[winner], len(texts))
		}
	}
	return notes
}

// A Run is consecutive rows with the same winner.
type Run struct {
	Winner      string
	First, Last int
}

// Runs divides the rows that have a winner into runs.
func Runs(rows []compare.Row) (runs []Run) {
	for i, row := range rows {
		switch ranking, last := compare.Ranking(row.Cells), len(runs)-1; {
		case len(ranking) == 0:
		case last >= 0 && runs[last].Last == i-1 && runs[last].Winner == ranking[0].Label:
			runs[last].Last = i
		default:
			runs = append(runs, Run{ranking[0].Label, i, i})
		}
	}
	return runs
}
