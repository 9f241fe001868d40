package figures

import (
	"fmt"
	"maps"
	"slices"

	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/cli/internal/study/measure"
	"github.com/collsim/collsim/plots"
)

// mostFittedCurves is the most curves that get panels of their own.
const mostFittedCurves = 4

// OfFit draws each curve with its prediction, and beside it the misses. Of many
// curves it draws each algorithm's median miss, by size and by team.
func OfFit(r *calib.Result) *plots.Figure {
	f := &plots.Figure{
		Title:    "Predicted against measured",
		Subtitle: fmt.Sprintf("machine: %s; median error %.1f%%", r.Machine.Name, 100*r.Residuals().MedianError()),
	}
	if len(r.Comparisons) > mostFittedCurves {
		drawFamilies(f, r.Comparisons)
		return f
	}
	f.Series, f.Baseline = []string{"measured", "predicted"}, "measured"
	for _, c := range r.Comparisons {
		var measured, predicted, misses []plots.Point
		for _, at := range c.Residuals {
			x := float64(at.Bytes)
			if len(c.Residuals) == 1 { // a barrier has no size, and the axis no place for 0
				x = max(x, 1)
			}
			measured = append(measured, plots.Point{X: x, Y: at.Time})
			predicted = append(predicted, plots.Point{X: x, Y: at.Predicted})
			misses = append(misses, plots.Point{X: x, Y: at.Miss()})
		}
		median := fmt.Sprintf("median error %.1f%%", 100*c.Residuals.MedianError())
		f.Rows = append(f.Rows, []plots.Panel{
			{Title: c.Name, X: plots.Bytes, Y: plots.Picoseconds, Curves: [][]plots.Point{measured, predicted}},
			{Title: median, X: plots.Bytes, Y: plots.Miss, Curves: [][]plots.Point{nil, misses}},
		})
	}
	return f
}

func drawFamilies(f *plots.Figure, comparisons []calib.Comparison) {
	var bySize, byTeam []map[int]calib.Residuals // for each series
	for _, c := range comparisons {
		i := slices.Index(f.Series, c.Family)
		if i < 0 {
			i, f.Series = len(f.Series), append(f.Series, c.Family)
			bySize, byTeam = append(bySize, map[int]calib.Residuals{}), append(byTeam, map[int]calib.Residuals{})
		}
		byTeam[i][c.Ranks] = append(byTeam[i][c.Ranks], c.Residuals...)
		for _, at := range c.Residuals {
			if at.Bytes > 0 {
				bySize[i][at.Bytes] = append(bySize[i][at.Bytes], at)
			}
		}
	}
	panels := []plots.Panel{
		{Title: "median over teams and placements", X: plots.Bytes, Y: plots.Miss, Curves: medianMisses(bySize)},
		{Title: "median over sizes and placements", X: plots.Ranks, Y: plots.Miss, Curves: medianMisses(byTeam)},
	}
	if slices.Concat(panels[0].Curves...) == nil { // barriers have no size
		panels = panels[1:]
	}
	f.Rows = [][]plots.Panel{panels}
}

func medianMisses(series []map[int]calib.Residuals) [][]plots.Point {
	curves := make([][]plots.Point, len(series))
	for i, rows := range series {
		for _, x := range slices.Sorted(maps.Keys(rows)) {
			curves[i] = append(curves[i], plots.Point{X: float64(x), Y: rows[x].MedianMiss()})
		}
	}
	return curves
}

// OfValidation draws the measured times, the predicted ones and the misses side by side.
func OfValidation(v *measure.Validation, title, subtitle string) *plots.Figure {
	miss, spread := v.Medians()
	f := &plots.Figure{Title: title, Subtitle: subtitle}
	panels := []plots.Panel{
		{Title: "measured once", X: plots.Bytes, Y: plots.Picoseconds},
		{Title: "predicted", X: plots.Bytes, Y: plots.Picoseconds},
		{Title: fmt.Sprintf("median error %.1f%%", 100*miss), X: plots.Bytes, Y: plots.Miss},
	}
	if v.HasSpread {
		panels[0].Title = fmt.Sprintf("measured, median spread %.1f%%", 100*spread)
	}
	for _, race := range v.Races {
		for _, t := range race.Trials {
			series := slices.Index(f.Series, t.Label)
			if series < 0 {
				series, f.Series = len(f.Series), append(f.Series, t.Label)
			}
			for i, y := range []float64{t.Measured, t.Predicted, t.Miss()} {
				if series == len(panels[i].Curves) {
					panels[i].Curves = append(panels[i].Curves, nil)
				}
				point := plots.Point{X: float64(max(race.Bytes, 1)), Y: y}
				panels[i].Curves[series] = append(panels[i].Curves[series], point)
			}
		}
	}
	panels[0].Like, panels[1].Like = panels[1].Curves, panels[0].Curves
	f.Rows = [][]plots.Panel{panels}
	return f
}
