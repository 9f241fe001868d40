package kernel

import (
	"fmt"
	"math"

	"github.com/x448/float16"

	"github.com/collsim/collsim/coll"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// numbers is the arithmetic that Go's integer and floating-point types share.
// As in the vector instructions, min and max give b if either operand is a NaN.
type numbers[T integer | float32 | float64] struct{}

func (numbers[T]) reduce(op coll.Operator) Func {
	return func(dst, a, b []byte) {
		z := view[T](dst)
		x, y := view[T](a)[:len(z)], view[T](b)[:len(z)]
		switch op {
		case coll.Sum:
			for i := range z {
				z[i] = x[i] + y[i]
			}
		case coll.Prod:
			for i := range z {
				z[i] = x[i] * y[i]
			}
		case coll.Min:
			for i := range z {
				z[i] = pick(x[i] < y[i], x[i], y[i])
			}
		default:
			for i := range z {
				z[i] = pick(x[i] > y[i], x[i], y[i])
			}
		}
	}
}

func pick[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func (numbers[T]) divide(s []byte, n int64) {
	for i, z := 0, view[T](s); i < len(z); i++ {
		z[i] /= T(n)
	}
}

func (numbers[T]) encode(dst []byte, values []int64) {
	z := view[T](dst)[:len(values)]
	for i, v := range values {
		z[i] = T(v)
	}
}

func (numbers[T]) format(element []byte) string { return fmt.Sprint(view[T](element)[0]) }

type integers[T integer] struct{ numbers[T] }

func (t integers[T]) reduce(op coll.Operator) Func {
	switch op {
	case coll.BAnd:
		return elementwise(func(a, b T) T { return a & b })
	case coll.BOr:
		return elementwise(func(a, b T) T { return a | b })
	case coll.BXor:
		return elementwise(func(a, b T) T { return a ^ b })
	case coll.LAnd, coll.LOr, coll.LXor:
		return elementwise(func(a, b T) T { return pick[T](logical(op, a != 0, b != 0), 1, 0) })
	default:
		return t.numbers.reduce(op)
	}
}

func logical(op coll.Operator, a, b bool) bool {
	switch op {
	case coll.LAnd:
		return a && b
	case coll.LOr:
		return a || b
	default:
		return a != b
	}
}

// divide works in 64 bits, since n need not fit the type.
func (integers[T]) divide(s []byte, n int64) {
	z := view[T](s)
	for i, v := range z {
		if v < 0 {
			z[i] = T(int64(v) / n)
		} else {
			z[i] = T(uint64(v) / uint64(n))
		}
	}
}

// halves is a 16-bit floating-point type. It computes in float32, which has
// more than twice the digits, so that rounding twice is as good as once.
type halves struct {
	widen  func(uint16) float32
	narrow func(float32) uint16
}

func widenHalf(h uint16) float32  { return float16.Frombits(h).Float32() }
func narrowHalf(f float32) uint16 { return float16.Fromfloat32(f).Bits() }
func widenBrain(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }

func narrowBrain(f float32) uint16 {
	bits := math.Float32bits(f)
	if math.IsNaN(float64(f)) {
		return uint16(bits>>16) | 0x40
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

func (h halves) reduce(op coll.Operator) Func {
	switch op {
	case coll.Sum:
		return elementwise(func(a, b uint16) uint16 { return h.narrow(h.widen(a) + h.widen(b)) })
	case coll.Prod:
		return elementwise(func(a, b uint16) uint16 { return h.narrow(h.widen(a) * h.widen(b)) })
	case coll.Min:
		return elementwise(func(a, b uint16) uint16 { return pick(h.widen(a) < h.widen(b), a, b) })
	default:
		return elementwise(func(a, b uint16) uint16 { return pick(h.widen(a) > h.widen(b), a, b) })
	}
}

func (h halves) divide(s []byte, n int64) {
	z := view[uint16](s)
	for i, v := range z {
		z[i] = h.narrow(h.widen(v) / float32(n))
	}
}

func (h halves) encode(dst []byte, values []int64) {
	z := view[uint16](dst)
	for i, v := range values {
		z[i] = h.narrow(float32(v))
	}
}

func (h halves) format(element []byte) string { return fmt.Sprint(h.widen(view[uint16](element)[0])) }
