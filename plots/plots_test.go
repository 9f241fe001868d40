package plots_test

import (
	"bytes"
	"encoding/xml"
	"errors"
	"image"
	"image/color"
	"image/png"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/plots"
)

func render(t *testing.T, d plots.Drawing, format string) *bytes.Buffer {
	t.Helper()
	var out bytes.Buffer
	if err := d.Write(&out, format); err != nil {
		t.Fatalf("%T as %s: %v", d, format, err)
	}
	return &out
}

// texts returns the words on a drawing, whose SVG must be well formed.
func texts(t *testing.T, d plots.Drawing) (all []string) {
	t.Helper()
	for decoder := xml.NewDecoder(render(t, d, "svg")); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return all
		}
		if text, ok := testkit.Must(token, err)(t).(xml.CharData); ok && len(bytes.TrimSpace(text)) > 0 {
			all = append(all, string(bytes.TrimSpace(text)))
		}
	}
}

func curves(title string, points ...plots.Point) *plots.Figure {
	return &plots.Figure{Title: title, Series: []string{title},
		Rows: [][]plots.Panel{{{X: plots.Bytes, Y: plots.Picoseconds, Curves: [][]plots.Point{points}}}}}
}

func timeline(title string, ranks int) *plots.Timeline {
	chart := plots.NewChart(title, ranks, 4e6)
	for rank := range (ranks + 1) / 2 { // the first half of the team, in the first half of the time
		chart.Add(plots.Stretch{Kind: 1, Rank: rank, End: 2e6}, false)
	}
	return &plots.Timeline{Title: title, Kinds: []string{"idle", title}, Charts: []*plots.Chart{chart}}
}

func TestAnyTextSurvivesEveryDrawing(t *testing.T) {
	const name, shown = "<b>&\"µ\x01\xff世", "<b>&\"µ?\ufffd世"
	traffic := plots.NewTraffic(name, 1)
	traffic.Add(0, 0, 0)
	for _, d := range []plots.Drawing{
		curves(name, plots.Point{X: 8, Y: 1e6}, plots.Point{}),
		&plots.Map{Ranks: []int{1}, Bytes: []int{0}, Cells: [][]plots.Cell{{{Winner: name}}}},
		timeline(name, 1),
		&plots.Loads{Lists: []plots.LinkList{{Links: []plots.Link{{Name: name, Bytes: 1, Share: 1}}}, {}}},
		&plots.Matrix{Runs: []*plots.Traffic{traffic}},
		&plots.Diagram{Ranks: 1, Steps: []plots.Step{{Text: name, From: -1}}},
	} {
		if got := texts(t, d); !slices.ContainsFunc(got, func(s string) bool { return strings.Contains(s, shown) }) {
			t.Errorf("%T shows only %q", d, got)
		}
		testkit.Must(png.Decode(render(t, d, "png")))(t)
		if !bytes.HasPrefix(render(t, d, "pdf").Bytes(), []byte("%PDF-")) {
			t.Errorf("%T is no PDF", d)
		}
	}
}

func TestEmptyDrawingsAreRefused(t *testing.T) {
	for _, d := range []plots.Drawing{&plots.Figure{}, &plots.Map{}, &plots.Timeline{}, &plots.Loads{}, &plots.Matrix{},
		&plots.Diagram{}} {
		var out bytes.Buffer
		if err := d.Write(&out, "png"); err == nil || out.Len() > 0 {
			t.Errorf("%T wrote %d bytes, with the error %v", d, out.Len(), err)
		}
	}
}

func TestPDFSpellsMicroseconds(t *testing.T) {
	testkit.NeedProgram(t, "pdftotext", "install Debian's poppler-utils")
	read := exec.CommandContext(t.Context(), "pdftotext", "-", "-")
	read.Stdin = render(t, timeline("4×4", 2), "pdf")
	if got := string(testkit.Must(read.Output())(t)); !strings.Contains(got, "time (µs)") ||
		!strings.Contains(got, "4×4") {
		t.Errorf("the PDF reads %q", got)
	}
}

// extent returns the rectangle around all pixels of a colour, in the left part of an image.
func extent(img image.Image, ink color.RGBA, left float64) (r image.Rectangle) {
	for y := range img.Bounds().Dy() {
		for x := range int(left * float64(img.Bounds().Dx())) {
			if color.RGBAModel.Convert(img.At(x, y)) == ink {
				r = r.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	return r
}

var blue = color.RGBA{0, 114, 178, 255}

func TestShadesLieWhereBarsWould(t *testing.T) {
	area := func(ranks int) image.Rectangle {
		return extent(testkit.Must(png.Decode(render(t, timeline("work", ranks), "png")))(t), blue, 0.7)
	}
	bars := area(64)
	for _, ranks := range []int{100, 1000} {
		shades := area(ranks)
		if d := shades.Size().Sub(bars.Size()); bars.Empty() ||
			max(d.X, -d.X, d.Y, -d.Y, shades.Min.Y-bars.Min.Y, bars.Min.Y-shades.Min.Y) > 12 {
			t.Errorf("%d ranks fill %v, and 64 fill %v", ranks, shades, bars)
		}
	}
}

func TestStripsHoldTheirPoints(t *testing.T) {
	f := curves("a", plots.Point{X: 8, Y: 1e6}, plots.Point{X: 64, Y: 1e6}, plots.Point{X: 512, Y: 1e6})
	img, strips := testkit.Must(png.Decode(render(t, f, "png")))(t), f.Strips()
	if len(strips) != 3 || strips[1].X != 64 {
		t.Fatalf("got %+v", strips)
	}
	middle, line := strips[1], extent(img, blue, strips[2].Left+strips[2].Width)
	x, y := (middle.Left+middle.Width/2)*float64(img.Bounds().Dx()),
		(middle.Top+middle.Height/2)*float64(img.Bounds().Dy())
	if centre := line.Min.Add(line.Max).Div(2); !image.Pt(int(x), int(y)).In(image.Rectangle{centre, centre}.Inset(-4)) {
		t.Errorf("the middle strip is around %.0f,%.0f, and the curve around %v", x, y, centre)
	}
}

func TestAPanelTakesTheScaleOfAnother(t *testing.T) {
	small, large := plots.Point{X: 8, Y: 1e3}, plots.Point{X: 1024, Y: 1e9}
	one := curves("a", small)
	one.Rows[0][0].Like = [][]plots.Point{{large, {X: 8}}}
	if got, want := texts(t, one), texts(t, curves("a", small, large)); !slices.Equal(got, want) {
		t.Errorf("the labels are %q, want %q", got, want)
	}
}

func TestFiguresShareStyles(t *testing.T) {
	drawn := func(name string, before ...string) (svg string, after []string) {
		f := curves(name, plots.Point{X: 1, Y: 1}, plots.Point{X: 2, Y: 2})
		after = f.ShareStyles(before)
		return render(t, f, "svg").String(), after
	}
	alone, _ := drawn("ring")
	second, names := drawn("ring", "dbt")
	again, _ := drawn("ring", append(names, "swing")...)
	if !slices.Equal(names, []string{"dbt", "ring"}) || second == alone || again != second {
		t.Errorf("the styles are those of %v; like the first: %v; kept: %v", names, second == alone, again == second)
	}
}
