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

// A value is an expression over inputs, at any coordinate.
type value struct {
	*summary
	*traits
}

// A summary is what is kept of each value. It nearly always decides whether that is the expected result.
type summary struct {
	a, b          int32
	lo, hi, count int32  // the least and the greatest member among its leaves, and how many leaves
	bits          uint32 // what is known of the leaves, and above that the number of its traits
}

// What may be known of a value's leaves.
const (
	pure     = 1 << iota // all are inputs of one origin at one coordinate
	ordered              // they ascend
	distinct             // no member is there twice
	traitsUnit
)

func (s *summary) is(known uint32) bool { return s.bits&known != 0 }

// traits are the rest of a value. Few values differ in them, so they are shared.
type traits struct {
	offset  int
	origin  int32 // the part and the call of its leaves
	divisor int32 // by which each leaf is divided; 0 if they differ
	kind    valueKind
}

func isInteger(d coll.DType) bool { return d >= coll.Int8 && d <= coll.Uint128 }

// originOf numbers the inputs of a part: call is 0 for the first call, and 1 for a later one.
func originOf(part, call int) int32 { return int32(2*part + call) }

// values is the arena of expressions. They are not interned: that costs more
// than it saves.
type values struct {
	summaries arena[summary]
	traits    []traits
	numbers   map[traits]uint32
	latest    [dividedValue + 1]uint32 // the number of the traits that each kind had last
	// integers is set where a division rounds, so that it may only follow the whole sum.
	integers bool
	shapes   map[int32]int32 // by value; see shape
	interned map[[3]int]int32
	// Room for isDistinct.
	inner []int32
	runs  [][2]int32
}

func (vs *values) reset() {
	vs.summaries.reset()
	vs.shapes, vs.interned = nil, nil
	if vs.numbers == nil || len(vs.traits) > 1<<8 {
		vs.traits, vs.numbers = []traits{{}}, map[traits]uint32{{}: 0}
		clear(vs.latest[:])
	}
}

func (vs *values) size() int { return vs.summaries.size() + 4*len(vs.traits) }

func (vs *values) at(id int32) value {
	s := vs.summaries.at(id)
	return value{s, &vs.traits[s.bits/traitsUnit]}
}

// put returns a new value, whose summary the caller fills in apart from its bits.
func (vs *values) put(t traits, known uint32) (int32, *summary) {
	number := &vs.latest[t.kind]
	if vs.traits[*number] != t {
		var ok bool
		if *number, ok = vs.numbers[t]; !ok {
			*number, vs.traits = uint32(len(vs.traits)), append(vs.traits, t)
			vs.numbers[t] = *number
		}
	}
	id, s := vs.summaries.add()
	*s = summary{bits: *number*traitsUnit | known}
	return id, s
}

func (vs *values) input(origin int32, member int) int32 {
	id, s := vs.put(traits{kind: inputValue, origin: origin, divisor: 1}, pure|ordered|distinct)
	s.lo, s.hi = int32(member), int32(member)
	s.count = 1
	return id
}

func (vs *values) garbage(rank int32, b coll.Buffer) int32 {
	id, s := vs.put(traits{kind: garbageValue}, 0)
	s.a, s.b = rank, int32(b)
	return id
}

// reduce appends left ⊕ right, which are equally long, to out.
func (vs *values) reduce(out, left, right []cell) []cell {
	for len(left) > 0 {
		l, r := &left[0], &right[0]
		a, b := vs.at(l.value), vs.at(r.value)
		t := traits{kind: reducedValue, offset: r.shift - l.shift, origin: a.origin}
		if a.divisor == b.divisor && (a.divisor == 1 || !vs.integers) {
			t.divisor = a.divisor
		}
		var known uint32
		if a.origin == b.origin && t.offset == 0 {
			known = pure
		}
		if a.hi < b.lo {
			known |= ordered | distinct
		} else if b.hi < a.lo {
			known |= distinct
		}
		id, s := vs.put(t, known&a.bits&b.bits)
		s.a, s.b = l.value, r.value
		s.lo, s.hi = min(a.lo, b.lo), max(a.hi, b.hi)
		s.count = min(a.count+b.count, math.MaxInt32/2)
		end := min(l.end, r.end)
		out = appendNew(out, end, l.shift, id)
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
		v := vs.at(data[i].value)
		divisor := int32(min(int64(v.divisor)*min(by, math.MaxInt32), math.MaxInt32))
		id, s := vs.put(traits{kind: dividedValue, offset: int(by), origin: v.origin, divisor: divisor}, v.bits%traitsUnit)
		s.a, s.count = data[i].value, v.count
		s.lo, s.hi = v.lo, v.hi
		data[i].value = id
	}
}

// isDistinct decides whether a pure value with no more leaves than there are
// members has none twice. It descends only to values that are known to be a
// run of consecutive members, and makes the next question cheaper.
func (vs *values) isDistinct(id int32) bool {
	if vs.at(id).is(distinct) {
		return true
	}
	found, inner := vs.runs[:0], vs.inner[:0]
	inner = append(inner, id)
	for next := 0; next < len(inner); next++ {
		switch v := vs.at(inner[next]); {
		case v.is(distinct) && v.count == v.hi-v.lo+1:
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
		vs.at(id).bits |= distinct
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
