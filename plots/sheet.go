package plots

import (
	"bytes"
	"fmt"
	"image/color"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// A Drawing is any of this package's figures.
type Drawing interface {
	// Write draws it in a format that Format returned.
	Write(w io.Writer, format string) error
}

// Format returns the image format that a file name asks for: png, svg or pdf.
func Format(path string) (string, error) {
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if !slices.Contains([]string{"png", "svg", "pdf"}, format) {
		return "", fmt.Errorf("cannot tell the image format of %q: end it in .png, .svg or .pdf", path)
	}
	return format, nil
}

const (
	margin     = 0.15 * vg.Inch
	keyWidth   = vg.Length(30)
	keyHeight  = vg.Length(15)
	noteHeight = vg.Length(11)
)

// Okabe and Ito's colours, which stay apart for colour-blind readers.
var (
	blue      = color.RGBA{0, 114, 178, 255}
	orange    = color.RGBA{230, 159, 0, 255}
	green     = color.RGBA{0, 158, 115, 255}
	vermilion = color.RGBA{213, 94, 0, 255}
	pink      = color.RGBA{204, 121, 167, 255}
	sky       = color.RGBA{86, 180, 233, 255}
	yellow    = color.RGBA{240, 228, 66, 255}
	grey      = color.RGBA{175, 175, 175, 255}
	pale      = color.RGBA{225, 225, 225, 255}
	dark      = color.RGBA{85, 85, 85, 255}
)

func sans(size vg.Length) text.Style {
	return text.Style{Color: color.Black, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		Handler: plot.DefaultTextHandler}
}

func aligned(size vg.Length, ink color.Color, x text.XAlignment) text.Style {
	s := sans(size)
	s.Color = ink
	s.XAlign = x
	s.YAlign = -0.38 // the middle of the letters, not of the line
	return s
}

// A sheet is what all figures have around their data: a heading above, and a legend to the right.
type sheet struct {
	title, subtitle string
	keys            []key
	// width and height are those of the data's area.
	width, height vg.Length
}

// A key is an entry of a legend, with a note in small print below it.
type key struct {
	name, note string
	samples    []plot.Thumbnailer
}

// A swatch is the sample of a filled area.
type swatch struct{ color.Color }

func (s swatch) Thumbnail(c *draw.Canvas) { fill(*c, s.Color, c.Rectangle) }

func fill(c draw.Canvas, ink color.Color, r vg.Rectangle) {
	c.SetColor(ink)
	c.Fill(r.Path())
}

func box(x0, y0, x1, y1 vg.Length) vg.Rectangle {
	return vg.Rectangle{Min: vg.Point{X: min(x0, x1), Y: min(y0, y1)}, Max: vg.Point{X: max(x0, x1), Y: max(y0, y1)}}
}

// shorten cuts the middle out of a text that has more than n characters.
func shorten(s string, n int) string {
	if runes := []rune(s); len(runes) > n {
		return string(runes[:n/2]) + "…" + string(runes[len(runes)-n/2+1:])
	}
	return s
}

// wrap breaks a text into lines of at most a width, and keeps the first few.
func wrap(s string, size, width vg.Length) (lines []string) {
	const most = 16
	for paragraph := range strings.Lines(s) {
		line := ""
		for word := range strings.FieldsSeq(paragraph) {
			if word = shorten(word, int(width/size*1.6)); line != "" && sans(size).Width(line+word) > width {
				lines, line = append(lines, line), ""
			}
			line += word + " "
		}
		lines = append(lines, line)
	}
	if len(lines) > most {
		return append(lines[:most], "…")
	}
	return lines
}

func (k *key) label() string   { return shorten(k.name, 60) }
func (k *key) notes() []string { return wrap(k.note, 8, 150) }

// layout returns the size of the page, and where on it the data lies.
func (s *sheet) layout() (page vg.Point, data vg.Rectangle) {
	var legend vg.Point
	for _, k := range s.keys {
		legend.X, legend.Y = max(legend.X, sans(10).Width(k.label())+keyWidth+2*margin), legend.Y+keyHeight
		for _, line := range k.notes() {
			legend.X, legend.Y = max(legend.X, sans(8).Width(line)+keyWidth+2*margin), legend.Y+noteHeight
		}
	}
	page.X = max(s.width+legend.X, 7*vg.Inch)
	top := max(s.height, legend.Y+3*margin)
	titles, subtitles := s.heading(page.X)
	page.Y = top + 2*margin + 18*vg.Length(len(titles)) + 12*vg.Length(len(subtitles))
	return page, box(margin, top-s.height+margin, s.width-margin, top)
}

func (s *sheet) heading(width vg.Length) (titles, subtitles []string) {
	return wrap(shorten(s.title, 200), 14, width-2*margin), wrap(s.subtitle, 9, width-2*margin)
}

// write draws the sheet, and has body draw the data.
func (s *sheet) write(w io.Writer, format string, body func(draw.Canvas)) (err error) {
	size, data := s.layout()
	var canvas vg.CanvasWriterTo
	if format == "png" {
		canvas = vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(size.X, size.Y), vgimg.UseDPI(120))}
	} else if canvas, err = draw.NewFormattedCanvas(size.X, size.Y, format); err != nil {
		return err
	}
	page := draw.NewCanvas(lettering{canvas, format == "pdf"}, size.X, size.Y)
	fill(page, color.White, page.Rectangle)
	at := vg.Point{X: margin, Y: size.Y - margin/2}
	titles, subtitles := s.heading(size.X)
	for _, line := range titles {
		at.Y -= 18
		page.FillText(sans(14), at, line)
	}
	at.Y -= 3
	for _, line := range subtitles {
		at.Y -= 12
		page.FillText(sans(9), at, line)
	}
	s.drawLegend(page, vg.Point{X: s.width, Y: data.Max.Y - 2*margin})
	body(draw.Canvas{Canvas: page.Canvas, Rectangle: data})

	var out bytes.Buffer
	if _, err := canvas.WriteTo(&out); err != nil {
		return err
	}
	image := out.Bytes()
	if format == "svg" { // few readers have Liberation Sans, and these have the same widths
		image = bytes.ReplaceAll(image, []byte("font-family:Liberation Sans;"),
			[]byte("font-family:Liberation Sans,Arial,Helvetica,sans-serif;"))
	}
	_, err = w.Write(image)
	return err
}

func (s *sheet) drawLegend(page draw.Canvas, at vg.Point) {
	for _, k := range s.keys {
		for _, sample := range k.samples {
			sample.Thumbnail(&draw.Canvas{Canvas: page.Canvas, Rectangle: box(at.X, at.Y-5, at.X+keyWidth-4, at.Y+5)})
		}
		page.FillText(aligned(10, color.Black, text.XLeft), at.Add(vg.Point{X: keyWidth}), k.label())
		for _, line := range k.notes() {
			at.Y -= noteHeight
			page.FillText(aligned(8, dark, text.XLeft), at.Add(vg.Point{X: keyWidth}), line)
		}
		at.Y -= keyHeight
	}
}

// lettering passes on only text that the format can hold: XML has no control
// characters, and gonum's PDF fonts are in code page 1252.
type lettering struct {
	vg.Canvas
	pdf bool
}

func (l lettering) FillString(face font.Face, at vg.Point, s string) {
	s = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return '?'
	}, s)
	if l.pdf {
		s, _ = encoding.ReplaceUnsupported(charmap.Windows1252.NewEncoder()).String(s) // so it cannot fail
	}
	l.Canvas.FillString(face, at, s)
}

// newPlot returns a pair of axes in this package's type.
func newPlot(title, x, y string) *plot.Plot {
	p := plot.New()
	p.Title.Text = shorten(title, 70)
	p.Title.TextStyle.Font = sans(11).Font
	p.Title.Padding = 4
	p.X.Label.Text = x
	p.Y.Label.Text = y
	p.X.Label.Padding = 3
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans(10).Font, sans(9).Font
	}
	return p
}

// A painter draws inside a pair of axes, given the position of a value on each.
type painter func(c draw.Canvas, x, y func(float64) vg.Length)

func (paint painter) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	paint(c, x, y)
}

// tile returns the area of each plot of a grid, with their axes in line.
func tile(c draw.Canvas, grid [][]*plot.Plot) [][]draw.Canvas {
	return plot.Align(grid, draw.Tiles{Rows: len(grid), Cols: len(grid[0]), PadX: 2 * margin, PadY: 2 * margin}, c)
}

// drawGrid leaves the end of a short row empty.
func drawGrid(c draw.Canvas, grid ...[]*plot.Plot) {
	widest := len(slices.MaxFunc(grid, func(a, b []*plot.Plot) int { return len(a) - len(b) }))
	var padded [][]*plot.Plot
	for _, row := range grid {
		padded = append(padded, slices.Concat(row, make([]*plot.Plot, widest-len(row))))
	}
	for i, cells := range tile(c, padded) {
		for j, p := range grid[i] {
			p.Draw(cells[j])
		}
	}
}

// indexTicks labels at most a number of the cells 0 to n-1, a power of two apart.
func indexTicks(n, most int, label func(int) string) (ticks plot.ConstantTicks) {
	step := 1
	for (n-1)/step >= most {
		step *= 2
	}
	for i := 0; i < n; i += step {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: label(i)})
	}
	return ticks
}

// cells has an axis span the cells 0 to n-1.
func cells(axis *plot.Axis, n, most int, label func(int) string) {
	axis.Min = -0.5
	axis.Max = float64(n) - 0.5
	axis.Padding = 0
	axis.Tick.Marker = indexTicks(n, most, label)
}

func downwards(axis *plot.Axis) { axis.Scale = plot.InvertedScale{Normalizer: plot.LinearScale{}} }
