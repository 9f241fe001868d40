package papers

import (
	"math/bits"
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
	Run: swingAllreduce,
}

func swingAllreduce(c coll.Comm, a coll.Args) {
	shares := sharesOf(c, a)
	for i := range shares {
		shares[i].room = c.Scratch(shares[i].dst.Len)
	}
	ranks, op := c.Size(), a.Op
	finish := func(c coll.Comm, sum coll.Span) {
		if op == coll.Avg {
			c.Divide(sum, ranks)
		}
	}
	halving := a.Params.Bool("halving")
	onFolded(c, shares, 0, func(shares []share) {
		if halving {
			swingHalves(c, shares, 0, finish)
			return
		}
		sideBySide(c, shares, func(c coll.Comm, s *share) {
			pattern.Butterfly(c, s.torus.swing, s.dst, s.src, s.room)
			finish(c, s.dst)
		})
	})
}

// onFolded folds the dimensions from dim on to powers of two, runs an allreduce
// on the torus that is left, and hands out the result.
func onFolded(c coll.Comm, shares []share, dim int, run func([]share)) {
	if dim == len(shares[0].torus) {
		run(shares)
		return
	}
	if !slices.ContainsFunc(shares, func(s share) bool { return bits.OnesCount(uint(s.torus[dim])) > 1 }) {
		onFolded(c, shares, dim+1, run)
		return
	}
	folding := func(s *share) pattern.Folding { return pattern.PowerOfTwo(s.torus[dim], 0) }
	sideBySide(c, shares, func(c coll.Comm, s *share) {
		folding(s).ReduceIn(s.torus.line(c, dim), s.src, s.dst, s.room)
	})
	onFolded(c, narrowed(c, shares, func(c coll.Comm, s *share) { s.fold(c, dim, folding(s)) }), dim+1, run)
	sideBySide(c, shares, func(c coll.Comm, s *share) { folding(s).HandOut(s.torus.line(c, dim), s.dst) })
}

// fold leaves a share the torus without the extras of one dimension. c is its view so far.
func (s *share) fold(c coll.Comm, dim int, f pattern.Folding) {
	stride, length := s.torus.stride(dim), s.torus[dim]
	switch role, _ := f.Role(c.Rank() / stride % length); {
	case f.Extras == 0:
		return
	case role == pattern.Extra:
		s.view = nil
		return
	case role == pattern.Proxy:
		s.src = s.dst
	}
	// move renumbers a rank where this dimension changes its length, and at(i) is the new place of i.
	move := func(rank, from, to int, at func(int) int) int {
		return rank%stride + (at(rank/stride%from)+rank/stride/from*to)*stride
	}
	size, me := c.Size()/length*f.Loop, move(c.Rank(), length, f.Loop, f.Index)
	outer := s.view
	s.view = func(c coll.Comm) coll.Comm {
		if size == f.Loop { // the torus is one ring
			return f.View(outer(c))
		}
		return outer(c).View(size, me, func(i int) int { return move(i, f.Loop, length, f.Rank) })
	}
	s.torus = slices.Clone(s.torus)
	s.torus[dim] = f.Loop
}

// swingHalves is [pattern.HalveAndDouble] from a step on. Several shares make each step together.
func swingHalves(c coll.Comm, shares []share, step int, finish func(coll.Comm, coll.Span)) {
	goesOn := func(s share) bool { return s.view != nil && 1<<step < s.torus.stride(len(s.torus)) }
	if len(shares) == 1 || !slices.ContainsFunc(shares, goesOn) {
		sideBySide(c, shares, func(c coll.Comm, s *share) {
			pattern.HalveAndDouble(c, s.torus.swing, step, s.dst, s.src, s.room, func(sum coll.Span) { finish(c, sum) })
		})
		return
	}
	sideBySide(c, shares, func(c coll.Comm, s *share) { pattern.Halve(c, s.torus.swing, step, s.dst, s.src, s.room) })
	swingHalves(c, narrowed(c, shares, func(c coll.Comm, s *share) {
		_, keepsFirst := s.torus.swing(c, step)
		s.dst, _ = pattern.Halves(s.dst, keepsFirst)
		s.src = s.dst
	}), step+1, finish)
	sideBySide(c, shares, func(c coll.Comm, s *share) {
		peer, keepsFirst := s.torus.swing(c, step)
		keep, give := pattern.Halves(s.dst, keepsFirst)
		pattern.Exchange(c, peer, keep, peer, give)
	})
}

// swing is the pairing. The dimensions take turns, and one that has made all its steps drops out.
func (t torus) swing(c coll.Comm, step int) (peer int, keepsFirst bool) {
	if len(t) == 1 { // it saves the divisions
		return swingOnRing(c.Rank(), t[0], step)
	}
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
