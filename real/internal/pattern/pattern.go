// Package pattern makes the input of a checked call, and the result that it must give.
//
// Every result is exact whatever the order of the operands, and costs the same
// to compute on any team. There are two schemes.
//
// In the dense one, for sums and exclusive or, member m contributes the step from
// a random level m to level m+1, so that any range of members telescopes. Every
// contribution shows in every element.
//
// In the sparse one, for the other operators and for types too narrow for the
// team, all members give one background value but for a single one, which decides
// the result. That role moves on by one member from each element to the next,
// and from each round to the next.
//
// A narrow type or a sparse scheme can hide a fault. [Pattern.Telling] says so, and
// [Wide] then gives data on which the same operations show it.
package pattern

import (
	"math/bits"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/mix"
	"github.com/collsim/collsim/real/internal/kernel"
)

// A Pattern is the data of one call. It is for one goroutine.
type Pattern struct {
	dtype   coll.DType
	op      coll.Operator
	reduces bool
	members int
	seed    uint64

	// Whole numbers of up to digits bits are exact. If wraps is set, sums may overflow.
	digits int
	wraps  bool
	// unit divides every contribution, so that an avg of floats may divide early or late.
	unit int64
	// truncates is set for an avg of integers. Its contributions get remainders, which an early division loses.
	truncates bool
	// step is the mean contribution to a dense sum that does not wrap, in units.
	step  int64
	dense bool
	// sets is for [Sets].
	sets bool

	values []int64
}

// New returns the pattern of a call, or why no data can check it.
func New(call *coll.Call, seed int64) (*Pattern, error) {
	d := call.DType
	p := &Pattern{dtype: d, op: call.Op, reduces: call.Collective.Reduces(), members: call.Members().Size,
		seed: scramble(uint64(seed)), unit: 1}
	if !p.reduces {
		return p, nil
	}
	if err := kernel.Supports(d, p.op); err != nil {
		return nil, err
	}
	class := kernel.ClassOf(d)
	p.digits = min(8*d.Size()-1, 52)
	if class == kernel.Float {
		p.digits = map[coll.DType]int{coll.BFloat16: 8, coll.Float16: 11, coll.Float32: 24, coll.Float64: 52,
			coll.Float128: 52}[d]
	}
	p.wraps = class != kernel.Float && d.Size() <= 8 && p.op != coll.Avg
	if p.op == coll.Avg && p.members < 1<<p.digits {
		p.unit = int64(p.members)
	}
	p.truncates = p.op == coll.Avg && class != kernel.Float
	room := (1<<p.digits - 1) / p.unit / int64(p.members+1)
	p.step = 1 << bits.Len64(uint64(room)) / 2
	p.dense = p.op == coll.BXor || (p.op == coll.Sum || p.op == coll.Avg) && (p.wraps || p.step >= 8)
	return p, nil
}

// Rounds returns after how many rounds every member has shown in every element.
func (p *Pattern) Rounds() int {
	switch {
	case p.sets:
		return 2 * ((p.members + setSize - 1) / setSize)
	case p.reduces && !p.dense:
		return 2 * p.members
	case p.dtype.Size() < 4: // two values agree by chance too often
		return 6
	case p.truncates: // a pair for each kind of remainders
		return 4
	}
	return 2
}

// Telling reports whether two rounds are enough to show any contribution that is
// missing, doubled or misplaced, any memory that was never written, and any wrong divisor.
func (p *Pattern) Telling() bool {
	switch {
	case p.dtype.Size() < 4:
		return false
	case !p.reduces:
		return true
	}
	return p.op == coll.Sum && (p.wraps || p.step >= 1<<16)
}

// Input fills dst with the elements of a member's input from an offset on.
func (p *Pattern) Input(dst []byte, round, member, from int) {
	p.Result(dst, round, member, member, from)
}

// Result fills dst with the inputs of members first to last, reduced.
func (p *Pattern) Result(dst []byte, round, first, last, from int) {
	d, n := p.dtype, len(dst)/p.dtype.Size()
	if !p.reduces { // any bits will do
		d = [...]coll.DType{1: coll.Uint8, 2: coll.Uint16, 4: coll.Uint32, 8: coll.Uint64}[min(d.Size(), 8)]
		n, from = len(dst)/d.Size(), from*(p.dtype.Size()/d.Size())
	}
	if cap(p.values) < n {
		p.values = make([]int64, n)
	}
	values := p.values[:n]
	switch {
	case !p.reduces:
		for i, key := 0, p.key(round, first); i < n; i++ {
			values[i] = random(key, from+i)
		}
	case p.sets:
		p.union(values, round, first, last, from)
	case p.dense:
		p.telescope(values, round, first, last, from)
	default:
		p.sparse(values, round, first, last, from)
	}
	kernel.Encode(d, dst, values)
	if p.reduces && p.op == coll.Avg && last > first {
		kernel.Divide(d, dst, int64(last-first+1))
	}
}

func (p *Pattern) telescope(values []int64, round, first, last, from int) {
	low, high := p.key(round, first), p.key(round, last+1)
	remainder := p.remainders(round, last+1) - p.remainders(round, first)
	for i := range values {
		switch a, b := random(low, from+i), random(high, from+i); {
		case p.op == coll.BXor:
			values[i] = a ^ b
		case p.wraps:
			values[i] = b - a
		default:
			values[i] = (int64(last-first+1)*p.step+b&(p.step-1)-a&(p.step-1))*p.unit + remainder
		}
	}
}

// remainders returns the sum of those of the first n members. Together they make one unit,
// so that losing any lowers the result. In turn, all members have one, or only the first and the last.
func (p *Pattern) remainders(round, n int) int64 {
	switch {
	case !p.truncates:
		return 0
	case round/2%2 == 0 || n == p.members:
		return int64(n)
	}
	return int64(min(n, 1))
}

func (p *Pattern) sparse(values []int64, round, first, last, from int) {
	key, steady := p.key(round, 0), p.key(-1, 0)
	for i := range values {
		// Each member decides an element twice, once for true and once for false.
		truth := (random(steady, from+i)+int64(round/p.members))&1 == 0
		background, deciding := p.pair(random(key, from+i), truth)
		value, others := background, last-first
		if decider := (from + i + round) % p.members; first <= decider && decider <= last {
			value = deciding
		}
		switch {
		case others == 0:
		case p.op == coll.Prod && others%2 == 1:
			value = -value
		case value != 0 && (p.op == coll.LAnd || p.op == coll.LOr || p.op == coll.LXor):
			value = 1
		}
		values[i] = value
	}
}

// pair returns the background value and the deciding one, from random bits.
func (p *Pattern) pair(noise int64, truth bool) (background, deciding int64) {
	limit := int64(1) << p.digits
	a, b := noise&(limit-1), int64(scramble(uint64(noise)))
	switch p.op {
	case coll.Prod: // a factor of -1 shows too, if it is missing or doubled
		return -1, a | 3
	case coll.Min, coll.Max:
		// Half of the values have their top bit set, which tells signed from unsigned.
		low := a/2 + noise>>63*limit
		high := low + 1 + b&(limit/4-1)
		if p.op == coll.Min {
			return high, low
		}
		return low, high
	case coll.BAnd:
		return noise | 1, noise & b &^ 1
	case coll.BOr:
		return noise &^ 1, noise | b | 1
	case coll.LAnd, coll.LOr, coll.LXor:
		if p.op == coll.LAnd {
			background = a | 2
		}
		if truth {
			deciding = b | 4
		}
		return background, deciding
	default:
		return 0, (a%((limit-1)/p.unit) + 1) * p.unit
	}
}

func (p *Pattern) key(round, level int) uint64 {
	return scramble(scramble(p.seed+uint64(round)) + uint64(level))
}

func random(key uint64, i int) int64 { return int64(scramble(key + uint64(i))) }

func scramble(x uint64) uint64 { return mix.Bits((x + 1) * mix.Golden) }
