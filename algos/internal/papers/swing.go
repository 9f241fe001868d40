package papers

import (
	"slices"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// allreduceSwing pairs ranks at distances 1, 1, 3, 5, 11, ... instead of 1, 2,
// 4, 8, 16, ..., which on a torus cross fewer links. On several dimensions it
// takes one step in each in turn. A dimension of another length is folded to a
// power of two.
//
// Cost: lg p·(α + nβ + nγ) with whole vectors, and with halving
// 2·lg p·α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: one vector.
var allreduceSwing = coll.Algorithm{
	Collective: coll.Allreduce, Name: "swing", Source: "De Sensi et al., NSDI 2024",
	Summary: "pairs swing left and right at short distances, dimension by dimension; lengths fold to a power of two",
	Params: append([]coll.Param{
		pattern.SwitchParam("halving", 1, "halve the data at each step and gather it back; 0 swaps whole vectors"),
	}, torusParams(1)...),
	Limits: shapeFits, Supports: torusFits,
	Run: func(c coll.Comm, a coll.Args) {
		ranks := c.Size()
		onPorts(c, a, func(c coll.Comm, t torus, dst, src coll.Span) {
			room := c.Scratch(dst.Len)
			finish := func(sum coll.Span) {
				if a.Op == coll.Avg {
					c.Divide(sum, ranks)
				}
			}
			onFolded(c, t, dst, src, room, func(c coll.Comm, t torus, share coll.Span) {
				if a.Params.Bool("halving") {
					pattern.HalveAndDouble(c, t.swing, 0, dst, share, room, finish)
				} else {
					pattern.Butterfly(c, t.swing, dst, share, room)
					finish(dst)
				}
			})
		})
	},
}

// onFolded folds each dimension to a power of two, runs an allreduce on the
// torus that is left, and hands out the result. share is where a rank's input then is.
func onFolded(c coll.Comm, t torus, dst, src, room coll.Span, run func(c coll.Comm, t torus, share coll.Span)) {
	dim := slices.IndexFunc(t, func(n int) bool { return n&(n-1) != 0 })
	if dim < 0 {
		run(c, t, src)
		return
	}
	f, line := pattern.PowerOfTwo(t[dim], 0), t.line(c, dim)
	if share, inLoop := f.ReduceIn(line, src, dst, room); inLoop {
		folded := slices.Clone(t)
		folded[dim] = f.Loop
		stride := t.stride(dim)
		// move takes a rank from one torus to the other, where its coordinate in this dimension is at(old one).
		move := func(rank int, from, to torus, at func(int) int) int {
			return rank%stride + (at(rank/stride%from[dim])+rank/stride/from[dim]*to[dim])*stride
		}
		view := c.View(c.Size()/t[dim]*f.Loop, move(c.Rank(), t, folded, f.Index),
			func(i int) int { return move(i, folded, t, f.Rank) })
		onFolded(view, folded, dst, share, room, run)
	}
	f.HandOut(line, dst)
}

// swing is the pairing. The dimensions take turns, and one that has made all its steps drops out.
func (t torus) swing(c coll.Comm, step int) (peer int, keepsFirst bool) {
	for round := 0; ; round++ {
		stride := 1
		for _, n := range t {
			if 1<<round < n {
				if step == 0 {
					at := c.Rank() / stride % n
					to, keepsFirst := swingOnRing(at, n, round)
					return c.Rank() + (to-at)*stride, keepsFirst
				}
				step--
			}
			stride *= n
		}
	}
}

// rho is the sum of (-2)^i for i from 0 to step.
func rho(step int) int {
	sum := 1
	for range step {
		sum = 1 - 2*sum
	}
	return sum
}

// swingOnRing pairs an even rank r with r+ρ, and an odd one with r-ρ.
//
// All ranks that the later steps connect must keep the same half. They are
// those whose even end of the next pair is the same modulo 2^(step+2), and the
// top bit of that tells this set from the peer's. Choosing halves by it keeps
// every message contiguous, where the paper sends scattered blocks.
func swingOnRing(me, ranks, step int) (peer int, keepsFirst bool) {
	odd := me % 2
	peer = pattern.Mod(me+(1-2*odd)*rho(step), ranks)
	if 2<<step == ranks {
		return peer, odd == 0
	}
	return peer, (me-odd*rho(step+1))>>(step+1)&1 == 0
}
