package plots

import (
	"errors"
	"image/color"
	"io"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
)

// A Quantity decides an axis's label, scale and ticks.
type Quantity uint8

// The quantities. All but Bandwidth and Miss are on a logarithmic scale.
const (
	Bytes Quantity = iota
	Ranks
	Picoseconds
	Bandwidth // bytes a second, on the bus
	Miss      // a prediction's error, as a fraction of the measurement
)

// A Figure is rows of panels with one legend beside them.
type Figure struct {
	Title, Subtitle string
	// Series names the curves. Each panel has one for each, which may be empty.
	Series []string
	// Baseline is the name of the series that the others are judged by, if any.
	Baseline string
	Rows     [][]Panel
	// Notes go under the names of series in the legend.
	Notes map[string]string
	// Faint series are drawn in grey behind the others, and share one entry of the legend.
	Faint []string

	shared []string // the names that have the first styles
}

// ShareStyles has the figure draw series as others have, which gave their styles
// to the names in that order. It returns the names for the next figure.
func (f *Figure) ShareStyles(names []string) []string {
	f.shared = names
	return f.styled(len(f.Series))
}

// styled returns the names whose styles are taken after the first n series.
func (f *Figure) styled(n int) []string {
	names := slices.Clone(f.shared)
	for _, name := range f.Series[:n] {
		if name != f.Baseline && !slices.Contains(f.Faint, name) && !slices.Contains(f.shared, name) {
			names = append(names, name)
		}
	}
	return names
}

// A Panel is one pair of axes.
type Panel struct {
	Title  string
	X, Y   Quantity
	Curves [][]Point
	// Like has curves that are not drawn but widen the axes, so that two panels can share a scale.
	Like [][]Point
}

// A Point is in the units of its panel's quantities.
type Point struct{ X, Y float64 }

const (
	panelWidth  = 5.6 * vg.Inch
	panelHeight = 4.4 * vg.Inch
)

// Write draws the figure in a format that Format returned.
func (f *Figure) Write(w io.Writer, format string) error {
	if len(f.Rows) == 0 || len(f.Rows[0]) == 0 {
		return errors.New("the figure has no panel: give it some results")
	}
	return f.sheet().write(w, format, func(c draw.Canvas) { drawGrid(c, f.grid()...) })
}

func (f *Figure) sheet() *sheet {
	s := &sheet{title: f.Title, subtitle: f.Subtitle, width: vg.Length(len(f.Rows[0])) * panelWidth,
		height: vg.Length(len(f.Rows)) * panelHeight}
	for i, name := range f.Series {
		if line, points := f.style(i, nil); !slices.Contains(f.Faint, name) {
			s.keys = append(s.keys, key{name, f.Notes[name], []plot.Thumbnailer{line, points}})
		}
	}
	if len(f.Faint) > 0 {
		s.keys = append(s.keys,
			key{"others", strings.Join(f.Faint, ", "), []plot.Thumbnailer{&plotter.Line{LineStyle: faintLine}}})
	}
	return s
}

func (f *Figure) grid() [][]*plot.Plot {
	grid := make([][]*plot.Plot, len(f.Rows))
	for i, row := range f.Rows {
		for _, panel := range row {
			grid[i] = append(grid[i], f.plot(panel))
		}
	}
	return grid
}

// A Strip is the part of a panel that is nearest to one value of X. Its edges
// are fractions of the figure's size, from the top left.
type Strip struct {
	Row, Column              int
	X                        float64
	Left, Top, Width, Height float64
}

// Strips returns one for each X of each panel, for a page that reacts to a pointer.
func (f *Figure) Strips() (strips []Strip) {
	if len(f.Rows) == 0 || len(f.Rows[0]) == 0 {
		return nil
	}
	grid := f.grid()
	page, data := f.sheet().layout()
	for i, row := range tile(draw.Canvas{Canvas: &recorder.Canvas{}, Rectangle: data}, grid) {
		for j, cell := range row {
			var xs []float64
			for _, at := range slices.Concat(f.Rows[i][j].Curves...) {
				if at.X > 0 {
					xs = append(xs, at.X)
				}
			}
			slices.Sort(xs)
			area := grid[i][j].DataCanvas(cell)
			x, _ := grid[i][j].Transforms(&area)
			xs, left := slices.Compact(xs), area.Min.X-margin/2
			for k, value := range xs {
				right := area.Max.X + margin/2
				if k+1 < len(xs) {
					right = (x(value) + x(xs[k+1])) / 2
				}
				strips = append(strips, Strip{
					i, j, value, float64(left / page.X), float64(1 - area.Max.Y/page.Y), float64((right - left) / page.X),
					float64(area.Size().Y / page.Y),
				})
				left = right
			}
		}
	}
	return strips
}

// palette is for curves. Markers and dashes tell apart series that share a colour.
var palette = []color.RGBA{blue, orange, green, vermilion, pink, sky}

var faintLine = draw.LineStyle{Color: grey, Width: 0.6}

func (f *Figure) style(series int, xys plotter.XYs) (*plotter.Line, *plotter.Scatter) {
	line, points := &plotter.Line{XYs: xys}, &plotter.Scatter{XYs: xys}
	switch name := f.Series[series]; {
	case name == f.Baseline:
		line.Color, line.Width = color.NRGBA{A: 70}, 5
		points.Color = line.Color
		points.Radius = 2.5
		points.Shape = draw.CircleGlyph{}
		return line, points
	case slices.Contains(f.Faint, name):
		line.LineStyle = faintLine
		if len(xys) == 1 { // or nothing would show
			points.Color = grey
			points.Radius = 1.5
			points.Shape = draw.CircleGlyph{}
		}
		return line, points
	}
	if shared := slices.Index(f.shared, f.Series[series]); shared >= 0 {
		series = shared
	} else {
		series = len(f.styled(series))
	}
	shapes := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.SquareGlyph{}, draw.PyramidGlyph{}, draw.CrossGlyph{},
		draw.RingGlyph{}, draw.BoxGlyph{}, draw.PlusGlyph{}}
	dashes := [][]vg.Length{nil, {5, 3}, {1.5, 2}, {7, 2, 1.5, 2}}
	line.Color = palette[series%len(palette)]
	line.Width = 1.3
	line.Dashes = dashes[series/len(palette)%len(dashes)]
	points.Color = line.Color
	points.Radius = 2.3
	points.Shape = shapes[series%len(shapes)]
	return line, points
}

func (f *Figure) plot(panel Panel) *plot.Plot {
	p := newPlot(panel.Title, "", "")
	var front []plot.Plotter
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{225}, color.Gray{225}
	p.Add(grid)
	for i, curve := range panel.Curves {
		var xys plotter.XYs
		for _, at := range curve {
			if at.X > 0 && (at.Y > 0 || panel.Y == Bandwidth || panel.Y == Miss) { // a logarithmic axis has no place for 0
				xys = append(xys, plotter.XY(at))
			}
		}
		if line, points := f.style(i, xys); len(xys) > 0 && slices.Contains(f.Faint, f.Series[i]) {
			p.Add(line, points)
		} else if len(xys) > 0 {
			front = append(front, line, points)
		}
	}
	p.Add(front...)
	for _, at := range slices.Concat(panel.Like...) {
		if at.X > 0 && at.Y > 0 {
			p.X.Min = min(p.X.Min, at.X)
			p.X.Max = max(p.X.Max, at.X)
			p.Y.Min = min(p.Y.Min, at.Y)
			p.Y.Max = max(p.Y.Max, at.Y)
		}
	}
	panel.X.dress(&p.X)
	panel.Y.dress(&p.Y)
	return p
}
