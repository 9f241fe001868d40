package plots

import (
	"errors"
	"image"
	"image/color"
	"io"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Timeline shows what each rank does and when, in charts one above the other.
type Timeline struct {
	Title, Subtitle string
	// Kinds names up to nine kinds of stretch.
	Kinds  []string
	Charts []*Chart
}

// A Stretch is time that a rank spends on one of a timeline's Kinds, in picoseconds.
type Stretch struct {
	Kind, Rank int
	Start, End float64
}

var kindColours = [...]color.RGBA{grey, blue, sky, vermilion, pink, green, orange, yellow, dark}

// Beyond these a chart has no bars but a shade for each pixel, and no line for each message.
const (
	mostBars, mostBarRanks = 5000, 64
	mostMessages           = 300
	shadeRows, shadeTimes  = 256, 1000
)

// A Chart is one run. Its memory does not grow with what is added.
type Chart struct {
	// Path is the critical path, without gaps.
	Path []Stretch

	title    string
	ranks    int
	end      float64
	bars     [2][]Stretch // of CPUs, and of ways out
	added    int
	messages [][2]Stretch
	shades   [][shadeTimes][len(kindColours)]float32 // the share of each pixel that each kind fills
	used     [len(kindColours)]bool
}

// NewChart returns an empty chart of a team, from time 0 to end.
func NewChart(title string, ranks int, end float64) *Chart {
	c, rows := &Chart{title: title, ranks: ranks, end: max(end, 1)}, 2*ranks
	if c.crowded() {
		rows = min(ranks, shadeRows)
	}
	c.shades = make([][shadeTimes][len(kindColours)]float32, rows)
	return c
}

// crowded reports whether rows are too thin to have two halves.
func (c *Chart) crowded() bool { return c.ranks > mostBarRanks }

// Add draws a stretch in the upper half of its rank's row, or if out is set in the lower.
func (c *Chart) Add(s Stretch, out bool) {
	half := 0
	c.used[s.Kind] = true
	if out {
		half = 1
	}
	c.added++
	if c.added <= mostBars {
		c.bars[half] = append(c.bars[half], s)
	}
	row, weight := 2*s.Rank+half, 1.0
	if rows := len(c.shades); c.crowded() {
		first := func(row int) int { return (row*c.ranks + rows - 1) / rows }
		row = s.Rank * rows / c.ranks
		weight /= float64(first(row+1) - first(row))
	}
	from, to := s.Start/c.end*shadeTimes, min(s.End/c.end, 1)*shadeTimes
	for at := int(from); float64(at) < to; at++ {
		c.shades[row][at][s.Kind] += float32(weight * (min(to, float64(at+1)) - max(from, float64(at))))
	}
}

// Connect draws a message from the start of its send to the end of its receive.
// It returns false once there are too many to draw.
func (c *Chart) Connect(send, receive Stretch) bool {
	if len(c.messages) <= mostMessages {
		c.messages = append(c.messages, [2]Stretch{send, receive})
	}
	return len(c.messages) <= mostMessages
}

var (
	pathLine    = draw.LineStyle{Color: color.Black, Width: 1.4}
	messageLine = draw.LineStyle{Color: color.NRGBA{A: 80}, Width: 0.4}
)

// Write draws the timeline in a format that Format returned.
func (t *Timeline) Write(w io.Writer, format string) error {
	if len(t.Charts) == 0 {
		return errors.New("the timeline has no chart: give it a run")
	}
	s := sheet{title: t.Title, subtitle: t.Subtitle, width: 10 * vg.Inch}
	var grid [][]*plot.Plot
	for _, c := range t.Charts {
		s.height += 100 + min(vg.Length(c.ranks)*26, 6*vg.Inch/vg.Length(len(t.Charts)))
		grid = append(grid, []*plot.Plot{c.plot()})
	}
	for kind, name := range t.Kinds {
		if slices.ContainsFunc(t.Charts, func(c *Chart) bool {
			return c.used[kind] || slices.ContainsFunc(c.Path, func(s Stretch) bool { return s.Kind == kind })
		}) {
			s.keys = append(s.keys, key{name: name, samples: []plot.Thumbnailer{swatch{kindColours[kind]}}})
		}
	}
	if slices.ContainsFunc(t.Charts, func(c *Chart) bool {
		return len(c.messages) > 0 && len(c.messages) <= mostMessages
	}) {
		s.keys = append(s.keys, key{name: "message", samples: []plot.Thumbnailer{&plotter.Line{LineStyle: messageLine}}})
	}
	note := "\nA rank's CPU is the upper half of its row, and the bytes that leave it the lower."
	if slices.ContainsFunc(t.Charts, (*Chart).crowded) {
		note = "\nColours mix where ranks or operations share a pixel; white is idle."
	}
	s.keys = append(s.keys, key{"critical path", note, []plot.Thumbnailer{&plotter.Line{LineStyle: pathLine}}})
	return s.write(w, format, func(c draw.Canvas) { drawGrid(c, grid...) })
}

func (c *Chart) plot() *plot.Plot {
	unit := min(max(0, int(math.Log10(c.end/2))/3), 4)
	p := newPlot(c.title, "time ("+timeUnits[unit]+")", "rank")
	p.Add(painter(c.drawRanks), painter(c.drawPath))
	cells(&p.Y, c.ranks, 16, strconv.Itoa)
	downwards(&p.Y)
	p.Y.Min -= max(1.5, float64(c.ranks)/7) // room for the path's own row
	p.X.Min = 0
	p.X.Max = c.end
	p.X.Padding = 0
	p.X.Tick.Marker = linearTicks(c.end, math.Pow10(3*unit))
	return p
}

func (c *Chart) drawRanks(canvas draw.Canvas, x, y func(float64) vg.Length) {
	if c.added > mostBars || c.crowded() {
		canvas.DrawImage(box(x(0), y(-0.5), x(c.end), y(float64(c.ranks)-0.5)), c.image())
	} else {
		for half, bars := range c.bars {
			for _, s := range bars {
				rank := float64(s.Rank)
				fill(canvas, kindColours[s.Kind],
					box(x(s.Start), y(rank), max(x(min(s.End, c.end)), x(s.Start)+0.4), y(rank-0.38+0.76*float64(half))))
			}
		}
	}
	for i := 0; i < len(c.messages) && len(c.messages) <= mostMessages; i++ {
		send, receive := c.messages[i][0], c.messages[i][1]
		canvas.StrokeLine2(messageLine, x(send.Start), y(float64(send.Rank)), x(receive.End), y(float64(receive.Rank)))
	}
}

// image returns the shades, with each row several pixels high so that viewers do not blur it.
func (c *Chart) image() image.Image {
	const height = 3 * shadeRows
	img := image.NewRGBA(image.Rect(0, 0, shadeTimes, height))
	for line := range height {
		row := line * len(c.shades) / height
		for at := range shadeTimes {
			ink, total := color.RGBA{255, 255, 255, 255}, 0.0
			for kind, share := range c.shades[row][at] {
				total += float64(share)
				if share > 0 {
					ink = mix(ink, kindColours[kind], float64(share)/total)
				}
			}
			// sparse work still shows
			img.SetRGBA(at, line, mix(color.RGBA{255, 255, 255, 255}, ink, math.Ceil(math.Sqrt(min(total, 1))*16-0.01)/16))
		}
	}
	return img
}

func (c *Chart) drawPath(canvas draw.Canvas, x, y func(float64) vg.Length) {
	var line []vg.Point
	for i, s := range c.Path {
		if i == 0 {
			line = append(line, vg.Point{X: x(0), Y: y(float64(s.Rank))})
		}
		to := vg.Point{X: x(s.End), Y: y(float64(s.Rank))}
		if to.X-line[len(line)-1].X > 0.25 || i == len(c.Path)-1 {
			line = append(line, to)
		}
	}
	canvas.StrokeLines(pathLine, line)

	stretches, label := c.Path, "the critical path"
	if len(stretches) > 300 {
		stretches, label = summed(c.Path), "the critical path, sorted by cause"
	}
	room := canvas.Max.Y - y(-0.5)
	bottom := y(-0.5) + room*0.15
	top := bottom + min(14, room*0.4)
	canvas.FillText(aligned(8, dark, text.XLeft), vg.Point{X: x(0) + 3, Y: top + 6}, label)
	for _, s := range stretches {
		fill(canvas, kindColours[s.Kind], box(x(s.Start), bottom, x(s.End), top))
	}
}

// summed returns one stretch for each kind, end to end.
func summed(path []Stretch) (sums []Stretch) {
	var lengths [len(kindColours)]float64
	for _, s := range path {
		lengths[s.Kind] += s.End - s.Start
	}
	at := 0.0
	for kind, length := range lengths {
		if length > 0 {
			sums, at = append(sums, Stretch{Kind: kind, Start: at, End: at + length}), at+length
		}
	}
	return sums
}
