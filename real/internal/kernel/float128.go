package kernel

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/collsim/collsim/coll"
)

// quads is IEEE 754 binary128, in software: math/big would allocate for each element.
type quads struct{}

const (
	quadSign     = 1 << 63
	quadBias     = 16383
	quadTop      = 0x7fff // the exponent of infinities and NaNs
	quadFraction = 112
)

// unpacked is a finite number other than 0: ±digits·2^exponent, with bit 126 of digits leading.
type unpacked struct {
	negative bool
	exponent int
	digits   wide
}

// unpack also returns ±1, or the number itself if it is a zero, an infinity or a NaN.
func unpack(q wide) (u unpacked, class float64) {
	biased := int(q.hi >> 48 & quadTop)
	u = unpacked{q.hi&quadSign != 0, max(biased, 1) - quadBias - quadFraction, wide{q.lo, q.hi & (1<<48 - 1)}}
	class = pick(u.negative, -1.0, 1.0)
	switch empty := u.digits == (wide{}); {
	case biased == quadTop:
		return u, class * pick(empty, math.Inf(1), math.NaN())
	case biased == 0 && empty:
		return u, class * 0
	case biased > 0:
		u.digits.hi |= 1 << 48
	}
	shift := u.digits.leadingZeros() - 1
	return unpacked{u.negative, u.exponent - shift, u.digits.left(shift)}, class
}

func ordinary(class float64) bool { return math.Abs(class) == 1 }

// special returns a zero, an infinity or a NaN.
func special(class float64) wide {
	if math.IsNaN(class) {
		return wide{hi: quadTop<<48 | 1<<47}
	}
	return wide{hi: math.Float64bits(class)&quadSign | pick[uint64](class == 0, 0, quadTop<<48)}
}

// sticky shifts right, and sets the lowest bit if anything was lost.
func sticky(a wide, n int) wide {
	kept := a.right(n)
	kept.lo |= pick[uint64](kept.left(n) != a, 1, 0)
	return kept
}

// pack rounds to the nearest, ties to even. The digits may lie anywhere.
func pack(negative bool, exponent int, digits wide) wide {
	if digits == (wide{}) {
		return wide{}
	}
	shift := digits.leadingZeros()
	biased := exponent - shift + 127 + quadBias
	if biased >= quadTop {
		return special(math.Inf(pick(negative, -1, 1)))
	}
	digits = sticky(digits.left(shift), 127-quadFraction-2+max(1-biased, 0))
	digits = digits.add(wide{lo: 1 + digits.lo>>2&1}).right(2)
	digits.hi += uint64(max(biased-1, 0))<<48 | pick[uint64](negative, quadSign, 0)
	return digits
}

func addQuads(a, b wide) wide {
	if (wide{a.lo, a.hi &^ quadSign}).less(wide{b.lo, b.hi &^ quadSign}) {
		a, b = b, a
	}
	x, large := unpack(a)
	y, small := unpack(b)
	switch {
	case !ordinary(large):
		return special(large + small)
	case small == 0:
		return a
	}
	aligned := sticky(y.digits, x.exponent-y.exponent)
	return pack(x.negative, x.exponent, x.digits.add(pick(x.negative == y.negative, aligned, aligned.negated())))
}

func multiplyQuads(a, b wide) wide {
	x, first := unpack(a)
	y, second := unpack(b)
	if !ordinary(first * second) {
		return special(first * second)
	}
	low := product(x.digits.lo, y.digits.lo)
	middle := product(x.digits.lo, y.digits.hi).add(product(x.digits.hi, y.digits.lo)).add(wide{lo: low.hi})
	high := product(x.digits.hi, y.digits.hi).add(wide{lo: middle.hi})
	high.lo |= pick[uint64](low.lo|middle.lo != 0, 1, 0)
	return pack(x.negative != y.negative, x.exponent+y.exponent+128, high)
}

func lessQuads(a, b wide) bool {
	_, x := unpack(a)
	_, y := unpack(b)
	if x != y || !ordinary(x) {
		return x < y
	}
	return pick(x > 0, a.less(b), b.less(a))
}

func (quads) reduce(op coll.Operator) Func {
	switch op {
	case coll.Sum:
		return elementwise(addQuads)
	case coll.Prod:
		return elementwise(multiplyQuads)
	case coll.Min:
		return elementwise(func(a, b wide) wide { return pick(lessQuads(a, b), a, b) })
	default:
		return elementwise(func(a, b wide) wide { return pick(lessQuads(b, a), a, b) })
	}
}

func (quads) divide(s []byte, n int64) {
	z, shift := view[wide](s), bits.LeadingZeros64(uint64(n))
	for i := range z {
		if x, class := unpack(z[i]); ordinary(class) {
			hi, rest := bits.Div64(x.digits.hi, x.digits.lo, uint64(n)<<shift)
			lo, rest := bits.Div64(rest, 0, uint64(n)<<shift)
			z[i] = pack(x.negative, x.exponent-64+shift, wide{lo | min(rest, 1), hi})
		}
	}
}

func (quads) encode(dst []byte, values []int64) {
	z := view[wide](dst)
	for i, v := range values {
		z[i] = pack(v < 0, 0, wide{lo: uint64(pick(v < 0, -v, v))})
	}
}

func (quads) format(element []byte) string {
	x, class := unpack(view[wide](element)[0])
	if ordinary(class) {
		class *= math.Ldexp(float64(x.digits.hi), x.exponent+64)
	}
	return fmt.Sprint(class)
}
