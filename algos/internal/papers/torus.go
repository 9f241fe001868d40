package papers

import (
	"fmt"
	"math"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var allreduceTorus = coll.Algorithm{
	Collective: coll.Allreduce, Name: "torus_ring", Aliases: []string{"multidim_ring"}, Source: "the bucket algorithm",
	Summary: "ring reduce-scatter along each dimension of a torus in turn, then the allgathers in reverse",
	Params: []coll.Param{
		{Name: "dims", Default: 2, Min: 1, Max: 8, Try: []int{1, 3}, Doc: "dimensions of the torus"},
		{Name: "x", Try: []int{2},
			Doc: "length of the first dimension, along which ranks are consecutive; 0 for as even a shape as possible"},
		{Name: "y", Try: []int{3}, Doc: "length of the second dimension; 0 likewise"},
	},
	Identical: true,
	Limits:    "x and y must fit the team",
	Supports: func(ranks int, a coll.Args) error {
		_, err := torusShape(ranks, a.Params)
		return err
	},
	Run: func(c coll.Comm, a coll.Args) {
		shape, _ := torusShape(c.Size(), a.Params)
		torusAllreduce(c, a, shape, 1, a.Dst, a.Src)
	},
}

// torusAllreduce works along the dimension in which ranks are stride apart, and
// leaves the later dimensions the rank's own block.
//
// Cost: 2·Σ(length-1)·α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: two blocks a dimension.
func torusAllreduce(c coll.Comm, a coll.Args, shape []int, stride int, dst, src coll.Span) {
	if len(shape) == 0 {
		pattern.Average(c, a, dst)
		return
	}
	at := c.Rank() / stride % shape[0]
	ring := c.Subset(coll.ActiveSet{Start: c.Rank() - at*stride, Stride: stride, Size: shape[0]})
	blocks := dst.Split(shape[0])
	pattern.ReduceScatterRing(ring, blocks.At(at), blocks.On(src))
	torusAllreduce(c, a, shape[1:], stride*shape[0], blocks.At(at), blocks.At(at))
	pattern.AllgatherRing(ring, blocks)
}

// torusShape returns the length of each dimension. One that is not given takes
// the largest divisor of the remaining ranks up to their even share.
func torusShape(ranks int, params coll.Params) ([]int, error) {
	shape := make([]int, params.Int("dims"))
	left, open := ranks, len(shape)
	for i, name := range []string{"x", "y"} {
		n := params.Int(name)
		if n == 0 {
			continue
		}
		if i >= len(shape) || left%n != 0 || open == 1 && n != left {
			return nil, fmt.Errorf("%s=%d does not fit %d ranks in %d dimensions; "+
				"give lengths whose product divides the team, or 0", name, n, ranks, len(shape))
		}
		shape[i] = n
		left = left / n
		open = open - 1
	}
	for i := range shape {
		if shape[i] == 0 {
			n := int(math.Pow(float64(left), 1/float64(open)) + 1e-6)
			for left%n != 0 {
				n--
			}
			shape[i] = n
			left = left / n
			open = open - 1
		}
	}
	return shape, nil
}
