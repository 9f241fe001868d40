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
		left /= n
		open--
	}
	for i := range shape {
		if shape[i] == 0 {
			n := int(math.Pow(float64(left), 1/float64(open)) + 1e-6)
			for left%n != 0 {
				n--
			}
			shape[i] = n
			left /= n
			open--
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

// A share is a part of the vector, with its own numbering of the torus.
type share struct {
	// view returns that numbering. It is nil on a rank that sits out.
	view     func(coll.Comm) coll.Comm
	torus    torus
	dst, src coll.Span
	room     coll.Span // scratch, if the algorithm needs any
}

// sharesOf returns the whole vector, or with all_ports 2D parts of it. Share 2k
// takes dimension k for the first, and share 2k+1 is its mirror image. So where
// one share goes in a step, each other goes over another link.
func sharesOf(c coll.Comm, a coll.Args) (shares []share) {
	t, _ := torusShape(c.Size(), a.Params)
	if !a.Params.Bool("all_ports") {
		return []share{{view: func(c coll.Comm) coll.Comm { return c }, torus: t, dst: a.Dst, src: a.Src}}
	}
	t = slices.DeleteFunc(t, func(n int) bool { return n == 1 })
	ports := 2 * len(t)
	for port := range min(ports, a.Count) {
		first, mirror := port/2, port%2 == 1
		// The dimensions before the first go to the end, so they become the high digits of a rank.
		low := t.stride(first)
		high := c.Size() / low
		me := t.mirrored(c.Rank(), mirror)
		rank := func(i int) int { return t.mirrored(i/high+i%high*low, mirror) }
		view := func(c coll.Comm) coll.Comm {
			if slices.Contains(t, 2) { // both links lead to the same neighbour, and an odd port is the one downward
				c = c.Class(coll.Class{Port: coll.PortAt(port)})
			}
			return c.View(c.Size(), me/low+me%low*high, rank).Channel(port)
		}
		shares = append(shares, share{
			view: view, torus: slices.Concat(t[first:], t[:first]),
			dst: a.Dst.Split(ports).At(port), src: a.Src.Split(ports).At(port),
		})
	}
	return shares
}

// sideBySide takes every share through one phase, each in a lane. They start
// the next together, or else one that is ahead would move on to the links of another.
func sideBySide(c coll.Comm, shares []share, phase func(c coll.Comm, s *share)) {
	run := func(c coll.Comm, i int) {
		if s := &shares[i]; s.view != nil {
			phase(s.view(c), s)
		}
	}
	if len(shares) == 1 {
		run(c, 0)
	} else {
		c.Window(len(shares), len(shares), run)
	}
}

// narrowed returns the shares as a change leaves them for the next phase.
func narrowed(c coll.Comm, shares []share, change func(c coll.Comm, s *share)) []share {
	shares = slices.Clone(shares)
	for i := range shares {
		if s := &shares[i]; s.view != nil {
			change(s.view(c), s)
		}
	}
	return shares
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
