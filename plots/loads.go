package plots

import (
	"errors"
	"fmt"
	"io"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/collsim/collsim/internal/base/units"
)

// Loads shows how much of their capacity links use, in lists side by side.
type Loads struct {
	Title, Subtitle string
	Lists           []LinkList
}

// A LinkList has the busiest link first.
type LinkList struct {
	Title string
	Links []Link
}

// A Link carries Bytes, which is a Share of what it could in the same time.
type Link struct {
	Name         string
	Bytes, Share float64
}

// namedLinks is how many links of a list get a bar with a name.
const namedLinks = 16

// Write draws the loads in a format that Format returned.
func (l *Loads) Write(w io.Writer, format string) error {
	var named, all []*plot.Plot
	longest := 0
	for _, list := range l.Lists {
		named = append(named, list.bars())
		all = append(all, list.profile())
		longest = max(longest, len(list.Links))
	}
	if longest == 0 {
		return errors.New("no message crosses a shared link, so there is no load to draw: use a machine and " +
			"a team whose ranks share NICs, links between switches, or a socket's bandwidth")
	}
	s := sheet{title: l.Title, subtitle: l.Subtitle, width: 7 * vg.Inch * vg.Length(len(named)),
		height: 70 + 15*vg.Length(min(longest, namedLinks))}
	below := vg.Length(0)
	if longest > namedLinks {
		below = 2.4 * vg.Inch
	}
	s.height += below
	return s.write(w, format, func(c draw.Canvas) {
		drawGrid(draw.Crop(c, 0, 0, below, 0), named)
		if below > 0 {
			drawGrid(draw.Crop(c, 0, 0, 0, below-margin-c.Size().Y), all)
		}
	})
}

const loadLabel = "load (% of capacity)"

func (l LinkList) bars() *plot.Plot {
	links := l.Links[:min(len(l.Links), namedLinks)]
	p := newPlot(l.Title, loadLabel+", over the whole call", "")
	p.Add(painter(func(c draw.Canvas, x, y func(float64) vg.Length) {
		for i, link := range links {
			fill(c, blue, box(x(0), y(float64(i)-0.38), x(link.Share), y(float64(i)+0.38)))
			c.FillText(aligned(8, dark, text.XLeft), vg.Point{X: x(link.Share) + 4, Y: y(float64(i))}, units.Volume(link.Bytes))
		}
	}))
	cells(&p.Y, len(links), namedLinks, func(i int) string { return shorten(links[i].Name, 40) })
	downwards(&p.Y)
	p.X.Min = 0
	p.X.Max = 1.13
	p.X.Padding = 0
	p.X.Tick.Marker = linearTicks(1, 0.01)
	return p
}

// profile shows every link, which tells one hot link from a network that is full.
func (l LinkList) profile() *plot.Plot {
	n := len(l.Links)
	p := newPlot("", fmt.Sprintf("all %d links in use, the busiest first", n), loadLabel)
	p.Add(painter(func(c draw.Canvas, x, y func(float64) vg.Length) {
		outline, step := []vg.Point{{X: x(float64(n)), Y: y(0)}, {X: x(0), Y: y(0)}}, n/1000+1
		for i := 0; i < n; i += step {
			level := y(l.Links[i].Share)
			outline = append(outline, vg.Point{X: x(float64(i)), Y: level}, vg.Point{X: x(float64(min(i+step, n))), Y: level})
		}
		c.FillPolygon(blue, outline)
	}))
	p.X.Min = 0
	p.X.Max = float64(max(n, 8))
	p.X.Padding = 0
	p.X.Tick.Marker = linearTicks(float64(max(n, 8)), 1)
	p.Y.Min = 0
	p.Y.Max = 1
	p.Y.Padding = 0
	p.Y.Tick.Marker = linearTicks(1, 0.01)
	return p
}
