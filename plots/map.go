package plots

import (
	"fmt"
	"image/color"
	"io"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/collsim/collsim/internal/base/units"
)

// A Map shows who wins at each team size and message size.
type Map struct {
	Title, Subtitle string
	Ranks, Bytes    []int
	// Cells has a row for each of Ranks, with a cell for each of Bytes.
	Cells [][]Cell
}

// MostCells is the most rows of a map, and the most columns.
const MostCells = 512

// A Cell of a map has no Winner if nobody can run there. Note is shown where there is room.
type Cell struct{ Winner, Note string }

// Winners returns all who win somewhere, in the order of their colours.
func (m *Map) Winners() (names []string) {
	for _, cell := range slices.Concat(m.Cells...) {
		if cell.Winner != "" && !slices.Contains(names, cell.Winner) {
			names = append(names, cell.Winner)
		}
	}
	return names
}

// winnerStyle returns a colour, and a letter that tells winners apart without it.
func winnerStyle(i int) (color.RGBA, string) {
	colours, letter := append(slices.Clone(palette), yellow, grey), string(rune('A'+i%26))
	ink := colours[i%len(colours)]
	if i/len(colours)%2 == 1 {
		ink = mix(ink, color.RGBA{255, 255, 255, 255}, 0.6)
	}
	if i >= 26 {
		letter += strconv.Itoa(i / 26)
	}
	return ink, letter
}

// mix returns the colour that lies a share of the way from a to b.
func mix(a, b color.RGBA, share float64) color.RGBA {
	channel := func(x, y uint8) uint8 { return uint8(float64(x) + share*(float64(y)-float64(x)) + 0.5) }
	return color.RGBA{channel(a.R, b.R), channel(a.G, b.G), channel(a.B, b.B), 255}
}

// Write draws the map in a format that Format returned.
func (m *Map) Write(w io.Writer, format string) error {
	rows, columns := len(m.Ranks), len(m.Bytes)
	if rows == 0 || columns == 0 || max(rows, columns) > MostCells {
		return fmt.Errorf("the map has %d team sizes and %d sizes: give 1 to %d of each", rows, columns, MostCells)
	}
	s := sheet{
		title: m.Title, subtitle: m.Subtitle,
		width:  80 + min(max(vg.Length(columns)*32, 200), 11*vg.Inch),
		height: 55 + min(max(vg.Length(rows)*26, 60), 9*vg.Inch),
	}
	winners := m.Winners()
	for i, name := range winners {
		ink, letter := winnerStyle(i)
		s.keys = append(s.keys, key{name: letter + "  " + name, samples: []plot.Thumbnailer{swatch{ink}}})
	}
	p := newPlot("", "message size", "ranks")
	p.Add(painter(func(c draw.Canvas, x, y func(float64) vg.Length) {
		for i, row := range m.Cells {
			for j, cell := range row {
				if cell.Winner != "" {
					drawCell(c, box(x(float64(j)-0.5), y(float64(i)-0.5), x(float64(j)+0.5), y(float64(i)+0.5)),
						slices.Index(winners, cell.Winner), cell.Note)
				}
			}
		}
	}))
	cells(&p.X, columns, max(2, int(s.width-80)/40), func(j int) string { return units.Size(m.Bytes[j]) })
	cells(&p.Y, rows, int(s.height-55)/12, func(i int) string { return strconv.Itoa(m.Ranks[i]) })
	return s.write(w, format, p.Draw)
}

func drawCell(c draw.Canvas, r vg.Rectangle, winner int, note string) {
	ink, letter := winnerStyle(winner)
	size := r.Size()
	middle := r.Min.Add(r.Size().Scale(0.5))
	lettered := color.Color(color.Black)
	if ink == blue {
		lettered = color.White
	}
	if min(size.X, size.Y) < 8 {
		fill(c, ink, box(r.Min.X, r.Min.Y, r.Max.X+0.3, r.Max.Y+0.3)) // overlapping, so that no seam shows
		return
	}
	fill(c, ink, box(r.Min.X+0.4, r.Min.Y+0.4, r.Max.X-0.4, r.Max.Y-0.4))
	if note != "" && size.Y >= 20 && sans(7).Width(note) < size.X-1 {
		c.FillText(aligned(7, lettered, text.XCenter), middle.Sub(vg.Point{Y: 5}), note)
		middle.Y += 5
	}
	c.FillText(aligned(min(9, size.Y-1), lettered, text.XCenter), middle, letter)
}
