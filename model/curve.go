package model

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/collsim/collsim/internal/base/schema"
	"github.com/collsim/collsim/internal/base/units"
)

// A Curve is a factor that changes with a size. Its knots ascend. Between two it is a straight
// line over the logarithm of the size, and beyond them it stays level. Without knots it is 1.
type Curve []Knot

// A Knot is a curve's factor at one size.
type Knot struct {
	Bytes  int64
	Factor float64
}

// At returns the factor for a size.
func (c Curve) At(bytes int64) float64 {
	if len(c) == 0 {
		return 1
	}
	i := sort.Search(len(c), func(i int) bool { return c[i].Bytes > bytes })
	if i == 0 {
		return c[0].Factor
	}
	below := c[i-1]
	if i == len(c) || below.Bytes == bytes {
		return below.Factor
	}
	part := math.Log(float64(bytes)/float64(below.Bytes)) / math.Log(float64(c[i].Bytes)/float64(below.Bytes))
	return below.Factor + float64(part*(c[i].Factor-below.Factor))
}

// Least returns the lowest factor at any size.
func (c Curve) Least() float64 {
	least := c.At(0)
	for _, k := range c {
		least = min(least, k.Factor)
	}
	return least
}

func (c Curve) check() error {
	for i := 1; i < len(c); i++ {
		if c[i].Bytes <= c[i-1].Bytes {
			return errors.New("a curve's knots are out of order: let their sizes ascend")
		}
	}
	return nil
}

// curveValue is a curve in a file: a mapping from sizes to factors, on one line.
type curveValue struct{ *Curve }

func (c curveValue) schema(factors *map[int64]float64) schema.Value {
	size := func(s string) (int64, error) {
		n, err := units.ParseSize(s)
		if err == nil && n < 1 {
			err = errors.New("a curve starts at 1 byte or more: write 1 for the smallest size")
		}
		return int64(n), err
	}
	factor := func(f *float64) schema.Value {
		return schema.Scalar(f, 0, func(s string) (float64, error) {
			v, err := strconv.ParseFloat(s, 64)
			if inRange := v >= 1e-3 && v <= 1e3; err != nil || !inRange {
				return 0, fmt.Errorf("%q is not a factor from 0.001 to 1000: write 1.5 for half as much again", s)
			}
			return v, nil
		}, formatFloat)
	}
	return schema.Map(factors, size, formatSize, factor)
}

func (c curveValue) Read(n *yaml.Node) error {
	var factors map[int64]float64
	err := c.schema(&factors).Read(n)
	*c.Curve = nil
	for _, bytes := range slices.Sorted(maps.Keys(factors)) {
		*c.Curve = append(*c.Curve, Knot{bytes, factors[bytes]})
	}
	return err
}

func (c curveValue) Write() (*yaml.Node, bool) {
	factors := map[int64]float64{}
	for _, k := range *c.Curve {
		factors[k.Bytes] = k.Factor
	}
	n, set := c.schema(&factors).Write()
	n.Style = yaml.FlowStyle
	return n, set
}
