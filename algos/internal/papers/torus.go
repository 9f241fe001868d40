package papers

import (
	"fmt"
	"math"
	"slices"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// A torus is the length of each dimension. Ranks are consecutive along the first.
type torus []int

const shapeFits = "x, y and z must fit the team"

// torusParams give the shape of the torus, and say whether to use all its links at once.
func torusParams(dims int) []coll.Param {
	return []coll.Param{
		{Name: "dims", Default: dims, Min: 1, Max: 8, Try: []int{3 - dims, 3}, Doc: "dimensions of the torus"},
		{Name: "x", Try: []int{2},
			Doc: "length of the first dimension, along which ranks are consecutive; 0 for as even a shape as possible"},
		{Name: "y", Try: []int{3}, Doc: "length of the second dimension; 0 likewise"},
		{Name: "z", Doc: "length of the third dimension; 0 likewise"},
		pattern.SwitchParam("all_ports", 0,
			"give each direction of each dimension its own share of the vector, and run them side by side"),
	}
}

func torusFits(ranks int, a coll.Args) error {
	_, err := torusShape(ranks, a.Params)
	return err
}

// torusShape returns the length of each dimension. One that is not given takes
// the largest divisor of the remaining ranks up to their even share.
func torusShape(ranks int, params coll.Params) (torus, error) {
	shape := make(torus, params.Int("dims"))
	left, open := ranks, len(shape)
	for i, name := range []string{"x", "y", "z"} {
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

// stride returns how far apart the ranks along a dimension are.
func (t torus) stride(dim int) int {
	stride := 1
	for _, n := range t[:dim] {
		stride *= n
	}
	return stride
}

// line returns the ring of ranks along a dimension that this rank is in.
func (t torus) line(c coll.Comm, dim int) coll.Comm {
	stride := t.stride(dim)
	first := c.Rank() - c.Rank()/stride%t[dim]*stride
	return c.Subset(coll.ActiveSet{Start: first, Stride: stride, Size: t[dim]})
}

// onPorts runs an algorithm on the call's torus. With all_ports it runs 2D
// copies side by side, each on its share of the vector and on its own view of
// the torus. Copy 2k takes dimension k for the first, and copy 2k+1 is its
// mirror image. So where one copy sends, each other sends over another link.
func onPorts(c coll.Comm, a coll.Args, run func(c coll.Comm, t torus, dst, src coll.Span)) {
	t, _ := torusShape(c.Size(), a.Params)
	if !a.Params.Bool("all_ports") {
		run(c, t, a.Dst, a.Src)
		return
	}
	t = slices.DeleteFunc(t, func(n int) bool { return n == 1 })
	ports := 2 * len(t)
	c.Window(min(ports, a.Count), ports, func(c coll.Comm, port int) {
		first, mirror := port/2, port%2 == 1
		turned := slices.Concat(t[first:], t[:first])
		// The dimensions before the first go to the end, so they become the high digits of a rank.
		low := t.stride(first)
		high := c.Size() / low
		me := t.mirrored(c.Rank(), mirror)
		view := c.View(c.Size(), me/low+me%low*high, func(i int) int { return t.mirrored(i/high+i%high*low, mirror) })
		if slices.Contains(t, 2) { // both links lead to the same neighbour, and an odd port is the one downward
			view = view.Class(coll.Class{Port: coll.PortAt(port)})
		}
		run(view.Channel(port), turned, a.Dst.Split(ports).At(port), a.Src.Split(ports).At(port))
	})
}

// mirrored returns the rank whose coordinates are the negatives of the given one's, if mirror is set.
func (t torus) mirrored(rank int, mirror bool) int {
	if !mirror {
		return rank
	}
	image, stride := 0, 1
	for _, n := range t {
		image += pattern.Mod(-(rank/stride%n), n) * stride
		stride *= n
	}
	return image
}
