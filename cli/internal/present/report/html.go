package report

import (
	"bytes"
	_ "embed" // for the template
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/collsim/collsim/cli/internal/present/figures"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/plots"
)

//go:embed page.html
var pageTemplate string

// A picture is a figure as an image, in which nothing can run, with the places that react to a pointer.
type picture struct {
	Title string
	Image template.URL
	Spots []spot
}

type spot struct {
	plots.Strip
	Point point
}

// newPicture takes the points that lie along the X axis of a figure with curves.
func newPicture(title string, d plots.Drawing, points []point) (*picture, error) {
	var svg bytes.Buffer
	if err := d.Write(&svg, "svg"); err != nil {
		return nil, err
	}
	p := &picture{Title: title,
		Image: template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg.Bytes()))}
	if f, ok := d.(*plots.Figure); ok {
		for _, strip := range f.Strips() {
			i := slices.IndexFunc(points, func(at point) bool {
				return float64(map[plots.Quantity]int{plots.Bytes: at.Bytes, plots.Ranks: at.Ranks}[f.Rows[0][0].X]) == strip.X
			})
			p.Spots = append(p.Spots, spot{strip, points[i]})
		}
	}
	return p, nil
}

// illustrate adds curves to each team that has several sizes, and a figure over all teams if they are several.
func (s *section) illustrate(c *collective) (err error) {
	comparison := func(title string, rows []compare.Row) *figures.Comparison {
		return &figures.Comparison{Heading: figures.Heading{Title: title}, Rows: rows, Baseline: s.Baseline,
			Gain: func(i int, cell *compare.Cell) float64 {
				return cell.Gain(rows[i].Find(s.Baseline))
			}}
	}
	var firsts []point
	all := comparison(c.Name, slices.Concat(s.times...))
	styles := all.Map().Winners() // which grow, so that an algorithm looks the same in each figure
	for i, rows := range s.times {
		t := &c.Teams[i]
		firsts = append(firsts, t.Points[0])
		if len(rows) > 1 {
			title := fmt.Sprintf("%s on %s", c.Name, units.Plural(t.Ranks, "rank"))
			f := comparison(title, rows).Curves(figures.BySize)
			styles = f.ShareStyles(styles)
			if t.Figure, err = newPicture(title, f, t.Points); err != nil {
				return err
			}
		}
	}
	switch {
	case len(s.times) < 2:
	case len(s.times[0]) == 1:
		c.Figure, err = newPicture(c.Name+" by team size", all.Curves(figures.ByRanks), firsts)
	default:
		c.Figure, err = newPicture("the winners of "+c.Name, all.Map(), nil)
	}
	return err
}

// WriteHTML writes the report as one page that needs no network and no script.
func (r *Report) WriteHTML(w io.Writer) error {
	p := r.page()
	for i := range r.sections {
		if err := r.sections[i].illustrate(&p.Collectives[i]); err != nil {
			return err
		}
	}
	t, err := template.New("page").Funcs(template.FuncMap{
		"size": units.Size, "rate": units.Rate, "plural": units.Plural,
		"time":    func(ns float64) string { return units.Time(1000 * ns) },
		"percent": func(fraction float64) string { return fmt.Sprintf("%.2f%%", 100*fraction) },
		"ratio":   func(a, b float64) float64 { return a / b },
		"times":   func(factor float64) string { return fmt.Sprintf("%.2fx", factor) },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}
