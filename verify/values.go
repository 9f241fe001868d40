package verify

import (
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
)

type valueKind uint8

const (
	inputValue   valueKind = iota // the input of member lo
	garbageValue                  // what buffer b of rank a held before the call
	reducedValue                  // a ⊕ b, with b taken offset elements further on
	dividedValue                  // a / offset
)

// A value is an expression over inputs, at any coordinate. It carries a summary
// of its leaves that nearly always decides whether it is the expected result.
type value struct {
	offset        int
	a, b          int32
	lo, hi, count int32 // the least and the greatest member among its leaves, and how many leaves
	origin        int32 // the part and the call of its leaves
	divisor       int32 // by which each leaf is divided; 0 if they differ
	kind          valueKind
	// pure: all leaves are inputs of one origin at one coordinate. ordered: they
	// ascend. distinct: no member is known to be there twice.
	pure, ordered, distinct bool
}

func isInteger(d coll.DType) bool { return d >= coll.Int8 && d <= coll.Uint128 }

// originOf numbers the inputs of a part: call is 0 for the first call, and 1 for a later one.
func originOf(part, call int) int32 { return int32(2*part + call) }

// values is the arena of expressions. They are not interned: that costs more
// than it saves.
type values struct {
	arena[value]
	// integers is set where a division rounds, so that it may only follow the whole sum.
	integers bool
	shapes   map[int32]int32 // by value; see shape
	interned map[[3]int]int32
	// Room for isDistinct.
	inner []int32
	runs  [][2]int32
}

func (vs *values) reset() {
	vs.arena.reset()
	vs.shapes, vs.interned = nil, nil
}

func (vs *values) put(v value) int32 {
	id, at := vs.add()
	*at = v
	return id
}

func (vs *values) input(origin int32, member int) int32 {
	me := int32(member)
	return vs.put(value{kind: inputValue, lo: me, hi: me, count: 1, origin: origin, divisor: 1, pure: true, ordered: true,
		distinct: true})
}

func (vs *values) garbage(rank int32, b coll.Buffer) int32 {
	return vs.put(value{kind: garbageValue, a: rank, b: int32(b)})
}

// reduce appends left ⊕ right, which are equally long, to out.
func (vs *values) reduce(out, left, right []cell) []cell {
	for len(left) > 0 {
		l, r := &left[0], &right[0]
		a, b := vs.at(l.value), vs.at(r.value)
		v := value{
			kind: reducedValue, a: l.value, b: r.value, offset: r.shift - l.shift,
			lo: min(a.lo, b.lo), hi: max(a.hi, b.hi), count: min(a.count+b.count, math.MaxInt32/2), origin: a.origin,
			pure:     a.pure && b.pure && a.origin == b.origin && l.shift == r.shift,
			ordered:  a.ordered && b.ordered && a.hi < b.lo,
			distinct: a.distinct && b.distinct && (a.hi < b.lo || b.hi < a.lo),
		}
		if a.divisor == b.divisor && (a.divisor == 1 || !vs.integers) {
			v.divisor = a.divisor
		}
		end := min(l.end, r.end)
		out = append(out, cell{end: end, shift: l.shift, value: vs.put(v)})
		if l.end == end {
			left = left[1:]
		}
		if r.end == end {
			right = right[1:]
		}
	}
	return out
}

func (vs *values) divide(data []cell, by int64) {
	for i := range data {
		v := *vs.at(data[i].value)
		v.kind = dividedValue
		v.a = data[i].value
		v.offset = int(by)
		v.divisor = int32(min(int64(v.divisor)*min(by, math.MaxInt32), math.MaxInt32))
		data[i].value = vs.put(v)
	}
}

// isDistinct decides whether a pure value with no more leaves than there are
// members has none twice. It descends only to values that are known to be a
// run of consecutive members, and makes the next question cheaper.
func (vs *values) isDistinct(id int32) bool {
	if vs.at(id).distinct {
		return true
	}
	found, inner := vs.runs[:0], vs.inner[:0]
	inner = append(inner, id)
	for next := 0; next < len(inner); next++ {
		switch v := vs.at(inner[next]); {
		case v.distinct && v.count == v.hi-v.lo+1:
			found = append(found, [2]int32{v.lo, v.hi})
		case v.kind == reducedValue:
			inner = append(inner, v.a, v.b)
		default:
			inner = append(inner, v.a)
		}
	}
	vs.runs, vs.inner = found, inner
	slices.SortFunc(found, func(x, y [2]int32) int { return int(x[0] - y[0]) })
	for i := 1; i < len(found); i++ {
		if found[i][0] <= found[i-1][1] {
			return false
		}
	}
	for _, id := range inner {
		vs.at(id).distinct = true
	}
	return true
}

// shape returns a number that two correct values share if and only if they give
// the same floating-point bits: swapping two operands keeps them, regrouping does not.
func (vs *values) shape(id int32) int32 {
	v := vs.at(id)
	if v.kind == inputValue {
		return -v.lo - 1
	}
	if s, ok := vs.shapes[id]; ok {
		return s
	}
	if vs.shapes == nil {
		vs.shapes, vs.interned = map[int32]int32{}, map[[3]int]int32{}
	}
	key := [3]int{int(vs.shape(v.a)), 0, v.offset}
	if v.kind == reducedValue {
		other := int(vs.shape(v.b))
		key = [3]int{min(key[0], other), max(key[0], other)}
	}
	if _, ok := vs.interned[key]; !ok {
		vs.interned[key] = id
	}
	vs.shapes[id] = vs.interned[key]
	return vs.interned[key]
}
