package plots

import (
	"errors"
	"fmt"
	"image/color"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/collsim/collsim/internal/base/units"
)

// A Matrix shows who sends how much to whom, for runs side by side.
type Matrix struct {
	Title, Subtitle string
	Runs            []*Traffic
}

// Traffic sums messages by sender and receiver, on a large team in blocks of ranks.
type Traffic struct {
	title        string
	ranks, block int
	bytes        map[[2]int]float64
}

// The most rows of a matrix, and the most shades in its legend.
const mostBlocks, mostLevels = 64, 8

// NewTraffic returns that of a team without any messages.
func NewTraffic(title string, ranks int) *Traffic {
	t := &Traffic{title: title, ranks: ranks, block: 1, bytes: map[[2]int]float64{}}
	for ranks > mostBlocks*t.block {
		t.block *= 2
	}
	return t
}

// Add counts a message.
func (t *Traffic) Add(from, to int, bytes int64) {
	t.bytes[[2]int{from / t.block, to / t.block}] += float64(bytes)
}

// shade runs from light to dark, so that it reads without colour too. Empty messages are grey.
func shade(bytes, least, most float64) color.RGBA {
	if bytes == 0 {
		return grey
	}
	share := 1.0
	if most > least {
		share = math.Log(bytes/least) / math.Log(most/least)
	}
	if share < 0.5 {
		return mix(yellow, green, 2*share)
	}
	return mix(green, color.RGBA{20, 30, 100, 255}, 2*share-1)
}

// Write draws the matrix in a format that Format returned.
func (m *Matrix) Write(w io.Writer, format string) error {
	var levels []float64
	for _, t := range m.Runs {
		levels = slices.AppendSeq(levels, maps.Values(t.bytes))
	}
	if len(levels) == 0 {
		return errors.New("the call sends no message, so there is no traffic to draw: give more ranks or a larger size")
	}
	slices.Sort(levels)
	s := sheet{title: m.Title, subtitle: m.Subtitle, width: 6 * vg.Inch * vg.Length(len(m.Runs)), height: 5.9 * vg.Inch}
	levels = slices.Compact(levels)
	least, most := levels[min(len(levels)-1, max(0, slices.IndexFunc(levels, func(v float64) bool {
		return v > 0
	})))], levels[len(levels)-1]
	if len(levels) > mostLevels {
		levels = levels[:slices.Index(levels, least)]
		for i := range mostLevels {
			levels = append(levels, math.Round(least*math.Pow(most/least, float64(i)/float64(mostLevels-1))))
		}
	}
	for _, bytes := range slices.Backward(levels) {
		s.keys = append(s.keys,
			key{name: units.Volume(bytes), samples: []plot.Thumbnailer{swatch{shade(bytes, least, most)}}})
	}
	s.keys[len(s.keys)-1].note = "\nWhite: no message."
	if block := m.Runs[0].block; block > 1 {
		s.keys[len(s.keys)-1].note += fmt.Sprintf("\nA cell sums %d × %d ranks.", block, block)
	}
	var row []*plot.Plot
	for _, t := range m.Runs {
		row = append(row, t.plot(least, most))
	}
	return s.write(w, format, func(c draw.Canvas) { drawGrid(c, row) })
}

func (t *Traffic) plot(least, most float64) *plot.Plot {
	n := (t.ranks-1)/t.block + 1
	p := newPlot(t.title, "receiver", "sender")
	p.Add(painter(func(c draw.Canvas, x, y func(float64) vg.Length) {
		for i := range n * n {
			if bytes, ok := t.bytes[[2]int{i / n, i % n}]; ok {
				from, to := float64(i/n), float64(i%n)
				fill(c, shade(bytes, least, most), box(x(to-0.47), y(from-0.47), x(to+0.47), y(from+0.47)))
			}
		}
		c.SetLineStyle(draw.LineStyle{Color: pale, Width: 0.5})
		c.Stroke(c.Path())
	}))
	label := func(i int) string { return strconv.Itoa(i * t.block) }
	cells(&p.X, n, min(16, 48/len(label(n-1))), label)
	cells(&p.Y, n, 16, label)
	downwards(&p.Y)
	return p
}
