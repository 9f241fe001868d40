// Package calib fits machines to measurements, and compares the two.
//
// [Curves] turns benchmark logs into curves, [Fit] makes a machine of curves,
// and [Check] sets a machine's predictions beside them. docs/fitting.md gives the method.
package calib

import (
	"cmp"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// A Point is a measurement: a size, and a time in picoseconds above 0.
type Point struct {
	Bytes int
	Time  float64
}

// A Curve is one experiment over a range of sizes. With an Algorithm it times a
// collective, as the mean over ranks. Without, it times messages between two
// ranks: one alone, or if Stream is set the time for each of many.
type Curve struct {
	Name   string
	Points []Point
	Device bool
	// Distance is between the two ranks, or the tier that a collective is to
	// determine. Self leaves it open: two ranks are then on different nodes.
	Distance model.Distance

	Stream bool
	// Window is the messages between acknowledgements, or 0 if there are none.
	Window int

	Algorithm *Target
	InPlace   bool
	Ranks     int
	// Nodes is the node of each rank. If nil, the machine places them.
	Nodes []int
	// Whole says that a size is that of all blocks together.
	Whole bool
}

// A Target is what ran in a collective's benchmark: an algorithm, a script or a file.
type Target struct {
	Collective coll.Collective
	// Bind returns a call's program, or a *coll.UnsupportedError.
	Bind func(coll.Call) (*coll.Program, error)
	// Stored is the call that a file was written for. It is nil for an algorithm.
	Stored *coll.Call
}

// TargetOf returns an algorithm as a target.
func TargetOf(alg *coll.Algorithm, settings coll.Settings) *Target {
	bind := func(call coll.Call) (*coll.Program, error) { return coll.Bind(alg, call, settings) }
	return &Target{Collective: alg.Collective, Bind: bind}
}

// A slot names one tier of a machine.
type slot struct {
	device   bool
	distance model.Distance
}

func (c *Curve) slot() slot { return slot{c.Device, cmp.Or(c.Distance, model.Network)} }

func (s slot) String() string {
	if s.device {
		return "gpu " + s.distance.String()
	}
	return s.distance.String()
}

// tiers returns those of the slot's memory, which may be empty.
func (s slot) tiers(m *model.Machine) *model.Tiers {
	switch {
	case !s.device:
		return &m.Tiers
	case m.GPU == nil:
		return &model.Tiers{}
	}
	return &m.GPU.Tiers
}

// A Residual is a point, and what a machine predicts for it.
type Residual struct {
	Point
	Predicted float64
}

// Miss returns the prediction's error as a fraction of the measurement; above 0 is too slow.
func (r Residual) Miss() float64 { return r.Predicted/r.Time - 1 }

// Residuals are of one curve or of several.
type Residuals []Residual

// MedianError returns the median of the absolute misses, or 0 if there are none.
func (rs Residuals) MedianError() float64 {
	misses := make([]float64, len(rs))
	for i, r := range rs {
		misses[i] = math.Abs(r.Miss())
	}
	return median(misses)
}

// Worst returns the residual with the largest absolute miss. There must be one.
func (rs Residuals) Worst() Residual {
	return slices.MaxFunc(rs, func(a, b Residual) int { return cmp.Compare(math.Abs(a.Miss()), math.Abs(b.Miss())) })
}

// A Comparison sets a machine's predictions beside a curve.
type Comparison struct {
	Name      string
	Residuals Residuals
	// HeldOut has, for a fitted point-to-point curve, each size as predicted by a fit that did not see it.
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
	times := map[int][]float64{}
	for _, p := range points {
		times[p.Bytes] = append(times[p.Bytes], p.Time)
	}
	pool := make([]Point, 0, len(times))
	for bytes, all := range times {
		pool = append(pool, Point{bytes, median(all)})
	}
	slices.SortFunc(pool, func(a, b Point) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return pool
}
