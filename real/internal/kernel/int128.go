package kernel

import (
	"math/big"
	"math/bits"

	"github.com/collsim/collsim/coll"
)

// wide is 128 bits.
type wide struct{ lo, hi uint64 }

func (a wide) add(b wide) wide {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return wide{lo, a.hi + b.hi + carry}
}

func (a wide) negated() wide { return wide{^a.lo, ^a.hi}.add(wide{lo: 1}) }

func (a wide) less(b wide) bool { return a.hi < b.hi || a.hi == b.hi && a.lo < b.lo }

func (a wide) left(n int) wide {
	if n >= 64 {
		return wide{hi: a.lo << (n - 64)}
	}
	return wide{a.lo << n, a.hi<<n | a.lo>>(64-n)}
}

func (a wide) right(n int) wide {
	if n >= 64 {
		return wide{lo: a.hi >> (n - 64)}
	}
	return wide{a.lo>>n | a.hi<<(64-n), a.hi >> n}
}

func (a wide) leadingZeros() int {
	if a.hi == 0 {
		return 64 + bits.LeadingZeros64(a.lo)
	}
	return bits.LeadingZeros64(a.hi)
}

func product(a, b uint64) wide {
	hi, lo := bits.Mul64(a, b)
	return wide{lo, hi}
}

func (a wide) big() *big.Int {
	n := new(big.Int).SetUint64(a.hi)
	return n.Lsh(n, 64).Or(n, new(big.Int).SetUint64(a.lo))
}

// wideIntegers is int128 or uint128.
type wideIntegers struct{ signed bool }

func (t wideIntegers) negative(a wide) bool { return t.signed && int64(a.hi) < 0 }

func (t wideIntegers) less(a, b wide) bool { return a.less(b) != (t.negative(a) != t.negative(b)) }

func (t wideIntegers) reduce(op coll.Operator) Func {
	switch op {
	case coll.Sum:
		return elementwise(wide.add)
	case coll.Prod:
		return elementwise(func(a, b wide) wide { return product(a.lo, b.lo).add(wide{hi: a.lo*b.hi + a.hi*b.lo}) })
	case coll.Min:
		return elementwise(func(a, b wide) wide { return pick(t.less(a, b), a, b) })
	case coll.Max:
		return elementwise(func(a, b wide) wide { return pick(t.less(b, a), a, b) })
	case coll.LAnd, coll.LOr, coll.LXor:
		return elementwise(func(a, b wide) wide { return pick(logical(op, a != wide{}, b != wide{}), wide{lo: 1}, wide{}) })
	default:
		return integers[uint64]{}.reduce(op)
	}
}

func (t wideIntegers) divide(s []byte, n int64) {
	z := view[wide](s)
	for i, v := range z {
		size := pick(t.negative(v), v.negated(), v)
		lo, _ := bits.Div64(size.hi%uint64(n), size.lo, uint64(n))
		size = wide{lo, size.hi / uint64(n)}
		z[i] = pick(t.negative(v), size.negated(), size)
	}
}

func (wideIntegers) encode(dst []byte, values []int64) {
	z := view[wide](dst)
	for i, v := range values {
		z[i] = wide{uint64(v), uint64(v >> 63)}
	}
}

func (t wideIntegers) format(element []byte) string {
	v := view[wide](element)[0]
	if t.negative(v) {
		return "-" + v.negated().big().String()
	}
	return v.big().String()
}
