// Package calib fits machines to measurements, and compares the two.
//
// [Curves] turns benchmark logs into curves, [Fit] makes a machine of curves,
// and [Check] sets a machine's predictions beside them. docs/fitting.md gives the method.
package calib

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// A Point is a measurement: a size, and a time in picoseconds above 0.
type Point struct {
	Bytes int
	Time  float64
	// Line is that of its row in a file, or 0.
	Line int
}

// A Curve is one experiment over a range of sizes. With an Algorithm it times a
// collective. Without, it times messages between two
// ranks: one alone, or if Stream is set the time for each of many.
type Curve struct {
	Name   string
	Points []Point
	Device bool
	// Distance is between the two ranks. Self leaves it open: they are then on different nodes.
	// Level, if set, takes its place, and names the innermost level that they share.
	Distance model.Distance
	Level    string

	Stream bool
	// Window is the messages between acknowledgements, or 0 if there are none.
	Window int

	Algorithm *Target
	InPlace   bool
	Ranks     int
	// Nodes is the node of each rank. If nil, the machine places them.
	Nodes []int
	// PerNode, unless 0, is how many ranks a node has room for, and DealOver the level that they are dealt over.
	PerNode  int
	DealOver string
	// Whole says that a size is that of all blocks together, and Elem, unless 0, gives the bytes of an element.
	Whole bool
	Elem  int
	Loop  Loop
}

// level names the distance of a curve between two ranks.
func (c *Curve) level() string { return cmp.Or(c.Level, cmp.Or(c.Distance, model.Network).String()) }

// family names the curve's algorithm. One between two ranks is a family by itself.
func (c *Curve) family() string {
	if c.Algorithm == nil {
		return c.Name
	}
	return c.Algorithm.Collective.String() + " " + c.Algorithm.Name
}

// where names the curve for a message, with its first line.
func (c *Curve) where() string {
	if len(c.Points) == 0 || c.Points[0].Line == 0 {
		return c.Name
	}
	return fmt.Sprintf("%s (line %d)", c.Name, c.Points[0].Line)
}

// A Target is what ran in a collective's benchmark: an algorithm, a script or a file.
type Target struct {
	Collective coll.Collective
	// Name tells it from other targets of its collective.
	Name string
	// Bind returns a call's program, or a *coll.UnsupportedError.
	Bind func(coll.Call) (*coll.Program, error)
	// Stored is the call that a file was written for. It is nil for an algorithm.
	Stored *coll.Call
}

// TargetOf returns an algorithm as a target.
func TargetOf(alg *coll.Algorithm, settings coll.Settings) *Target {
	bind := func(call coll.Call) (*coll.Program, error) { return coll.Bind(alg, call, settings) }
	return &Target{Collective: alg.Collective, Name: alg.Name, Bind: bind}
}

// A Residual is a point, and what a machine predicts for it.
type Residual struct {
	Point
	Predicted float64
	// Spread is the factor of the prediction's 80% interval. It is 1 on a machine that was not fitted.
	Spread float64
	// Aside is set for a row that a fit only compares, whatever its time.
	Aside bool
}

// distrusted is the ratio of two times from which a fit gives a row less than a tenth of its weight.
const distrusted = 1.57

// IsDistrusted reports whether a fit takes the row for an outlier.
func (r Residual) IsDistrusted() bool { return !r.Aside && r.factor() > distrusted }

// factor returns the longer of the two times over the shorter.
func (r Residual) factor() float64 { return max(r.Predicted/r.Time, r.Time/r.Predicted) }

// Miss returns the prediction's error as a fraction of the measurement; above 0 is too slow.
func (r Residual) Miss() float64 { return r.Predicted/r.Time - 1 }

// Residuals are of one curve or of several.
type Residuals []Residual

// MedianError returns the median of the absolute misses, or 0 if there are none.
func (rs Residuals) MedianError() float64 {
	return rs.median(func(r Residual) float64 { return math.Abs(r.Miss()) })
}

// MedianMiss returns the median of the misses with their signs.
func (rs Residuals) MedianMiss() float64 { return rs.median(Residual.Miss) }

func (rs Residuals) median(of func(Residual) float64) float64 {
	values := make([]float64, len(rs))
	for i, r := range rs {
		values[i] = of(r)
	}
	return median(values)
}

// Worst returns the residual with the largest absolute miss. There must be one.
func (rs Residuals) Worst() Residual {
	return slices.MaxFunc(rs, func(a, b Residual) int { return cmp.Compare(math.Abs(a.Miss()), math.Abs(b.Miss())) })
}

// A Comparison sets a machine's predictions beside a curve.
type Comparison struct {
	Name string
	// Family is shared by the curves of one algorithm, and Ranks is the team.
	Family    string
	Ranks     int
	Residuals Residuals
	// HeldOut has the rows of a fit as predicted without them: for a collective without
	// any row of its algorithm, and for two ranks without every sixth size.
	HeldOut Residuals
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// pooled returns the points by size, with the median of those that share one.
func pooled(points []Point) []Point {
	times, lines := map[int][]float64{}, map[int]int{}
	for _, p := range points {
		lines[p.Bytes] = cmp.Or(lines[p.Bytes], p.Line)
		times[p.Bytes] = append(times[p.Bytes], p.Time)
	}
	pool := make([]Point, 0, len(times))
	for bytes, all := range times {
		pool = append(pool, Point{bytes, median(all), lines[bytes]})
	}
	slices.SortFunc(pool, func(a, b Point) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return pool
}
