// Package kernel computes on elements in host memory.
package kernel

import (
	"fmt"
	"unsafe"

	"github.com/collsim/collsim/coll"
)

// A Func sets dst to a ⊕ b. All three have one length, and dst may be a or b.
type Func func(dst, a, b []byte)

// A Class is a family of element types.
type Class uint8

// The classes.
const (
	Signed Class = iota
	Unsigned
	Float
	Complex
)

// ClassOf returns the family of a type.
func ClassOf(d coll.DType) Class {
	switch d {
	case coll.Int8, coll.Int16, coll.Int32, coll.Int64, coll.Int128:
		return Signed
	case coll.Uint8, coll.Uint16, coll.Uint32, coll.Uint64, coll.Uint128:
		return Unsigned
	case coll.Float16, coll.BFloat16, coll.Float32, coll.Float64, coll.Float128:
		return Float
	default:
		return Complex
	}
}

// Supports returns why elements of a type cannot be reduced with an operator.
func Supports(d coll.DType, op coll.Operator) error {
	switch class := ClassOf(d); {
	case class == Complex:
		return fmt.Errorf("%v can be moved but not reduced in a real run: give a real-valued Call.DType", d)
	case op == coll.MaxLoc || op == coll.MinLoc:
		return fmt.Errorf("%v needs pairs of a value and an index, which a real run does not have: use max or min", op)
	case class == Float && op != coll.Sum && op != coll.Avg && op != coll.Prod && op != coll.Min && op != coll.Max:
		return fmt.Errorf("%v is not defined on %v: give an integer Call.DType, such as int32", op, d)
	}
	return nil
}

// Reduce returns the fastest kernel that this processor has for a supported
// type and operator. That of avg is the sum.
func Reduce(d coll.DType, op coll.Operator) Func {
	if op == coll.Avg {
		op = coll.Sum
	}
	return vectorised(widest(), d, op, types[d].reduce(op))
}

// Divide divides each element by n. Integers are rounded towards zero.
func Divide(d coll.DType, s []byte, n int64) {
	types[d].divide(s[divideVectors(widest(), d, s, n):], n)
}

// Encode stores whole numbers as elements. Integer types keep the low bits.
func Encode(d coll.DType, dst []byte, values []int64) { types[d].encode(dst, values) }

// Format prints one element.
func Format(d coll.DType, element []byte) string {
	if ClassOf(d) == Complex {
		return fmt.Sprintf("%#x", element)
	}
	return types[d].format(element)
}

// arithmetic is the portable code for one type.
type arithmetic interface {
	reduce(op coll.Operator) Func
	divide(s []byte, n int64)
	encode(dst []byte, values []int64)
	format(element []byte) string
}

var types = [...]arithmetic{
	coll.Int8: integers[int8]{}, coll.Int16: integers[int16]{}, coll.Int32: integers[int32]{},
	coll.Int64: integers[int64]{},
	coll.Uint8: integers[uint8]{}, coll.Uint16: integers[uint16]{}, coll.Uint32: integers[uint32]{},
	coll.Uint64: integers[uint64]{},
	coll.Int128: wideIntegers{signed: true}, coll.Uint128: wideIntegers{},
	coll.Float16: halves{widenHalf, narrowHalf}, coll.BFloat16: halves{widenBrain, narrowBrain},
	coll.Float32: numbers[float32]{}, coll.Float64: numbers[float64]{}, coll.Float128: quads{},
}

// view returns bytes as elements.
func view[T any](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(*new(T))))
}

// elementwise returns the kernel that applies f.
func elementwise[T any](f func(a, b T) T) Func {
	return func(dst, a, b []byte) {
		z := view[T](dst)
		x := view[T](a)
		y := view[T](b)
		for i := range z {
			z[i] = f(x[i], y[i])
		}
	}
}
