// Package plots draws results, with gonum/plot.
package plots

import (
	"errors"
	"fmt"
	"image/color"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// A Quantity decides an axis's label, scale and ticks.
type Quantity uint8

// The quantities. All but Bandwidth are on a logarithmic scale.
const (
	Bytes Quantity = iota
	Ranks
	Picoseconds
	Bandwidth // bytes a second, on the bus
)

// A Figure is rows of panels with one legend beside them.
type Figure struct {
	Title, Subtitle string
	// Series names the curves. Each panel has one for each, which may be empty.
	Series []string
	// Baseline is the name of the series that the others are judged by, if any.
	Baseline string
	Rows     [][]Panel
}

// A Panel is one pair of axes.
type Panel struct {
	Title  string
	X, Y   Quantity
	Curves [][]Point
}

// A Point is in the units of its panel's quantities.
type Point struct{ X, Y float64 }

// Format returns the image format that a file name asks for: png, svg or pdf.
func Format(path string) (string, error) {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if !slices.Contains([]string{"png", "svg", "pdf"}, format) {
		return "", fmt.Errorf("cannot tell the image format of %q: end it in .png, .svg or .pdf", path)
	}
	return format, nil
}

const (
	panelWidth  = 5.6 * vg.Inch
	panelHeight = 4.4 * vg.Inch
	titleHeight = 0.7 * vg.Inch
	margin      = 0.15 * vg.Inch
)

func sans(size vg.Length) text.Style {
	return text.Style{Color: color.Black, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Handler: plot.DefaultTextHandler}
}

// Write draws the figure in a format that Format returned.
func (f *Figure) Write(w io.Writer, format string) error {
	if len(f.Rows) == 0 || len(f.Rows[0]) == 0 {
		return errors.New("the figure has no panel: give it some results")
	}
	legend, legendWidth := f.legend()
	width := max(vg.Length(len(f.Rows[0]))*panelWidth+legendWidth, sans(9).Width(f.Subtitle)+2*margin)
	height := titleHeight + max(vg.Length(len(f.Rows))*panelHeight, vg.Length(len(f.Series))*15+2*margin)
	canvas, err := draw.NewFormattedCanvas(width, height, format)
	if err != nil {
		return err
	}
	if format == "png" {
		canvas = vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(120))}
	}
	page := draw.New(canvas)
	page.SetColor(color.White)
	page.Fill(page.Path())
	page.FillText(sans(14), vg.Point{X: margin, Y: height - 24}, f.Title)
	page.FillText(sans(9), vg.Point{X: margin, Y: height - 40}, f.Subtitle)
	legend.Draw(draw.Crop(page, width-legendWidth, 0, 0, -titleHeight-margin))

	grid := make([][]*plot.Plot, len(f.Rows))
	for i, row := range f.Rows {
		for _, panel := range row {
			grid[i] = append(grid[i], f.plot(panel))
		}
	}
	tiles := draw.Tiles{Rows: len(grid), Cols: len(grid[0]), PadX: 2 * margin, PadY: 2 * margin, PadLeft: margin, PadRight: margin, PadBottom: margin}
	for i, row := range plot.Align(grid, tiles, draw.Crop(page, 0, -legendWidth, 0, -titleHeight)) {
		for j, cell := range row {
			grid[i][j].Draw(cell)
		}
	}
	_, err = canvas.WriteTo(w)
	return err
}

func (f *Figure) legend() (plot.Legend, vg.Length) {
	legend, widest := plot.NewLegend(), vg.Length(0)
	legend.TextStyle, legend.Top, legend.Left, legend.ThumbnailWidth, legend.Padding = sans(10), true, true, 30, 4
	for i, name := range f.Series {
		line, points := f.style(i, nil)
		legend.Add(name, line, points)
		widest = max(widest, legend.TextStyle.Width(name))
	}
	return legend, widest + legend.ThumbnailWidth + 2*margin
}

// palette is Okabe and Ito's, less yellow and black. Its colours stay apart for
// colour-blind readers, and markers and dashes tell apart series that share one.
var palette = []color.RGBA{{0, 114, 178, 255}, {230, 159, 0, 255}, {0, 158, 115, 255}, {213, 94, 0, 255}, {204, 121, 167, 255}, {86, 180, 233, 255}}

func (f *Figure) style(series int, xys plotter.XYs) (*plotter.Line, *plotter.Scatter) {
	line, points := &plotter.Line{XYs: xys}, &plotter.Scatter{XYs: xys}
	if f.Series[series] == f.Baseline {
		line.Color, line.Width = color.NRGBA{A: 70}, 5
		points.Color, points.Radius, points.Shape = line.Color, 2.5, draw.CircleGlyph{}
		return line, points
	}
	if slices.Contains(f.Series[:series], f.Baseline) {
		series--
	}
	shapes := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.SquareGlyph{}, draw.PyramidGlyph{}, draw.CrossGlyph{}, draw.RingGlyph{}, draw.BoxGlyph{}, draw.PlusGlyph{}}
	dashes := [][]vg.Length{nil, {5, 3}, {1.5, 2}, {7, 2, 1.5, 2}}
	line.Color, line.Width, line.Dashes = palette[series%len(palette)], 1.3, dashes[series/len(palette)%len(dashes)]
	points.Color, points.Radius, points.Shape = line.Color, 2.3, shapes[series%len(shapes)]
	return line, points
}

func (f *Figure) plot(panel Panel) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.Title.TextStyle.Font = panel.Title, sans(11).Font
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{225}, color.Gray{225}
	p.Add(grid)
	for i, curve := range panel.Curves {
		var xys plotter.XYs
		for _, at := range curve {
			if at.X > 0 && (at.Y > 0 || panel.Y == Bandwidth) { // a logarithmic axis has no place for 0
				xys = append(xys, plotter.XY(at))
			}
		}
		if len(xys) > 0 {
			p.Add(f.style(i, xys))
		}
	}
	panel.X.dress(&p.X)
	panel.Y.dress(&p.Y)
	return p
}
