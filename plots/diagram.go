package plots

import (
	"errors"
	"fmt"
	"image/color"
	"io"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Diagram shows a schedule: a column for each rank, its steps from the top
// down, and an arrow from each send to its receive.
type Diagram struct {
	Title, Subtitle string
	Ranks           int
	Steps           []Step
	// Marked says in the legend what is special about the marked steps.
	Marked string
}

// A Step is an operation in a diagram. No two of a rank may share a Row.
type Step struct {
	Rank, Row int
	Text      string
	// Message is set for a send or a receive. From is the index of a receive's send, and otherwise -1.
	Message bool
	From    int
	Marked  bool
	// Alone marks a send or a receive that has no other end.
	Alone bool
}

const (
	rowHeight = vg.Length(15)
	stepType  = vg.Length(8)
)

func (s *Step) glyph() draw.GlyphStyle {
	g := draw.GlyphStyle{Color: blue, Radius: 2.4, Shape: draw.CircleGlyph{}}
	if s.Alone {
		g.Color = vermilion
		g.Radius = 4
		g.Shape = draw.CrossGlyph{}
	} else if !s.Message {
		g.Color, g.Shape = green, draw.BoxGlyph{}
	}
	return g
}

type glyphSample draw.GlyphStyle

func (g glyphSample) Thumbnail(c *draw.Canvas) { c.DrawGlyph(draw.GlyphStyle(g), c.Center()) }

// Write draws the diagram in a format that Format returned.
func (d *Diagram) Write(w io.Writer, format string) error {
	if d.Ranks < 1 {
		return errors.New("the diagram has no rank: give it a schedule")
	}
	column := vg.Length(70)
	rows := 1
	alone := false
	for _, s := range d.Steps {
		column = max(column, sans(stepType).Width(s.Text)+28)
		rows = max(rows, s.Row+1)
		alone = alone || s.Alone
	}
	sample := func(s Step) []plot.Thumbnailer { return []plot.Thumbnailer{glyphSample(s.glyph())} }
	s := sheet{
		title: d.Title, subtitle: d.Subtitle, width: column*vg.Length(d.Ranks) + 2*margin,
		height: rowHeight*vg.Length(rows+2) + 2*margin,
		keys: []key{{name: "send or receive", samples: sample(Step{Message: true})},
			{name: "local work", samples: sample(Step{})}},
	}
	if alone {
		s.keys = append(s.keys, key{name: "has no other end", samples: sample(Step{Alone: true})})
	}
	if d.Marked != "" {
		s.keys = append(s.keys, key{name: d.Marked, samples: []plot.Thumbnailer{swatch{yellow}}})
	}
	return s.write(w, format, func(c draw.Canvas) { d.draw(c, column) })
}

func (d *Diagram) draw(c draw.Canvas, column vg.Length) {
	at := func(s Step) vg.Point {
		return vg.Point{X: c.Min.X + 6 + column*vg.Length(s.Rank), Y: c.Max.Y - rowHeight*vg.Length(s.Row+2)}
	}
	for rank := range d.Ranks {
		top := at(Step{Rank: rank, Row: -1})
		c.FillText(sans(10), top.Add(vg.Point{X: -4, Y: 2}), fmt.Sprint("rank ", rank))
		c.StrokeLine2(draw.LineStyle{Color: pale, Width: 2}, top.X, top.Y, top.X, c.Min.Y)
	}
	for _, s := range d.Steps {
		if s.From < 0 {
			continue
		}
		line := draw.LineStyle{Color: sky, Width: 0.8}
		if send := d.Steps[s.From]; s.Marked || send.Marked {
			line = draw.LineStyle{Color: vermilion, Width: 1.5}
		}
		arrow(c, line, at(d.Steps[s.From]), at(s))
	}
	for _, s := range d.Steps {
		left, ground := at(s).Add(vg.Point{X: 12}), color.Color(color.NRGBA{255, 255, 255, 170})
		if s.Marked {
			ground = yellow
		}
		fill(c, ground, box(left.X-1, left.Y-5, left.X+sans(stepType).Width(s.Text)+1, left.Y+5))
		c.FillText(aligned(stepType, color.Black, text.XLeft), left, s.Text)
		c.DrawGlyphNoClip(s.glyph(), at(s))
	}
}

func arrow(c draw.Canvas, line draw.LineStyle, from, to vg.Point) {
	angle := math.Atan2(float64(from.Y-to.Y), float64(from.X-to.X))
	back := func(turn, length float64) vg.Point {
		return to.Add(vg.Point{X: vg.Length(length * math.Cos(angle+turn)), Y: vg.Length(length * math.Sin(angle+turn))})
	}
	c.StrokeLines(line, []vg.Point{from, back(0, 6)})
	c.FillPolygon(line.Color, []vg.Point{back(0, 2), back(0.28, 9), back(-0.28, 9)})
}
