package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/compare"
	"github.com/collsim/collsim/internal/textfile"
	"github.com/collsim/collsim/internal/units"
	"github.com/collsim/collsim/plots"
)

const mostPanelRows = 6

// plotAxis returns what a figure of the calls has along x: whichever of size
// and team size has more values. The other gets a row of panels for each of its own.
func plotAxis(calls []coll.Call) (x plots.Quantity, rows int) {
	sizes := slices.IndexFunc(calls, func(c coll.Call) bool { return c.Ranks != calls[0].Ranks })
	if sizes < 0 {
		sizes = len(calls)
	}
	if teams := len(calls) / sizes; teams > sizes || !calls[0].Collective.HasData() {
		return plots.Ranks, sizes
	}
	return plots.Bytes, len(calls) / sizes
}

// checkPlot refuses before the work what could not be drawn after it.
func checkPlot(path string, calls []coll.Call) error {
	if _, err := plots.Format(path); err != nil {
		return err
	}
	if _, rows := plotAxis(calls); rows > mostPanelRows {
		return fmt.Errorf("the figure would have %d rows of panels: give at most %d team sizes, or at most %d sizes", rows, mostPanelRows, mostPanelRows)
	}
	return textfile.CheckWritable(path)
}

func (c *comparison) plot(path string) error {
	calls := make([]coll.Call, len(c.rows))
	for i, row := range c.rows {
		calls[i] = row.Call
	}
	x, n := plotAxis(calls)
	figure := plots.Figure{Title: c.heading(), Subtitle: "model: " + c.model.describe(), Baseline: baselineName, Rows: make([][]plots.Panel, n)}
	var columns []int // the contenders with any result
	for j, cell := range c.rows[0].Cells {
		if slices.ContainsFunc(c.rows, func(row compare.Row) bool { return row.Cells[j].Program != nil }) {
			figure.Series, columns = append(figure.Series, cell.Label), append(columns, j)
		}
	}
	for i, row := range c.rows {
		size := compare.Size(&row.Call)
		at, panels, title := size, &figure.Rows[i/(len(c.rows)/n)], units.Plural(row.Call.Ranks, "rank")
		if x == plots.Ranks {
			at, panels, title = row.Call.Ranks, &figure.Rows[i%n], units.Size(size)
		}
		if *panels == nil {
			for _, y := range []plots.Quantity{plots.Picoseconds, plots.Bandwidth} {
				*panels = append(*panels, plots.Panel{Title: title, X: x, Y: y, Curves: make([][]plots.Point, len(columns))})
			}
		}
		for series, j := range columns {
			if cell := &row.Cells[j]; cell.Program != nil {
				_, bus := compare.Bandwidths(&row.Call, cell.Result.Time)
				for k, y := range []float64{float64(cell.Result.Time), bus} {
					curve := &(*panels)[k].Curves[series]
					*curve = append(*curve, plots.Point{X: float64(at), Y: y})
				}
			}
		}
	}
	if !calls[0].Collective.HasData() {
		figure.Rows[0] = figure.Rows[0][:1]
		figure.Rows[0][0].Title = ""
	}
	format, _ := plots.Format(path) // checkPlot has seen to it
	return textfile.Write(path, func(w io.Writer) error { return figure.Write(w, format) })
}
