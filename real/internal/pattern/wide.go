package pattern

import (
	"encoding/binary"

	"github.com/collsim/collsim/coll"
)

// Counterpart returns the operator that stands in for another on wide data.
// It counts every contribution, as far as the other one does.
func Counterpart(op coll.Operator) coll.Operator {
	switch op {
	case coll.Avg:
		return coll.Avg
	case coll.BXor, coll.LXor:
		return coll.BXor
	default:
		return coll.Sum
	}
}

// Idempotent reports whether a contribution may count any number of times.
func Idempotent(op coll.Operator) bool {
	switch op {
	case coll.Min, coll.Max, coll.BAnd, coll.BOr, coll.LAnd, coll.LOr:
		return true
	default:
		return false
	}
}

// Wide returns dense data for the operations of a call, on int64 and with the operator's counterpart.
func Wide(call *coll.Call, seed int64) (*Pattern, error) {
	own, err := New(call, seed)
	if err != nil {
		return nil, err
	}
	wide := *call
	wide.DType, wide.Op = coll.Int64, Counterpart(call.Op)
	p, err := New(&wide, seed)
	if err != nil {
		return nil, err
	}
	p.truncates = own.truncates
	return p, nil
}

// Sets returns data for the operations of a call, on int64 and with bor. It shows whose
// contributions an element has, and not how often. Each pair of rounds covers setSize members.
func Sets(call *coll.Call, seed int64) (*Pattern, error) {
	wide := *call
	wide.DType, wide.Op = coll.Int64, coll.BOr
	p, err := New(&wide, seed)
	if err != nil {
		return nil, err
	}
	p.sets = p.reduces
	return p, nil
}

const setSize = 32

// union has a bit for each of the round's members, below random bits that tell the elements apart.
func (p *Pattern) union(values []int64, round, first, last, from int) {
	below := func(member int) int64 { return 1<<min(max(member-round/2*setSize, 0), setSize) - 1 }
	members := below(last+1) &^ below(first)
	key := p.key(round, 0)
	for i := range values {
		values[i] = random(key, from+i)<<setSize | members
	}
}

// Junk fills wide elements of a rank's buffer with bits that are unlike any others, and so cannot cancel.
func Junk(dst []byte, round, rank int, b coll.Buffer, from int) {
	key := scramble(scramble(scramble(^uint64(round))+uint64(rank)) + uint64(b))
	for i := range len(dst) / 8 {
		binary.NativeEndian.PutUint64(dst[8*i:], uint64(random(key, from+i)))
	}
}
