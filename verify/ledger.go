package verify

import (
	"math"
	"slices"
)

// A ledger is all that is kept of every operation of a rank: a byte for most.
//
// An operation's slot is its node while it is not complete, and then minus its observer. Its
// strand is, for a copy that counts as a receive, the complement of that receive's index.
type ledger struct {
	// settled has the first operations, which are complete: how much later each one's observer is.
	settled []uint8
	slots   []int32 // of the others
	strands []int32 // of all, or empty while all are 0
}

// emptied returns the ledger without operations, and with room for about n.
func (l *ledger) emptied(n int) ledger {
	return ledger{slices.Grow(l.settled[:0], n), slices.Grow(l.slots[:0], min(n, 4*window)), l.strands[:0]}
}

func (l *ledger) len() int { return len(l.settled) + len(l.slots) }

func (l *ledger) add(slot, strand int32) {
	if strand != 0 && len(l.strands) == 0 {
		l.strands = slices.Grow(l.strands, max(l.len(), cap(l.settled)))[:l.len()]
		clear(l.strands)
	}
	if strand != 0 || len(l.strands) > 0 {
		l.strands = append(l.strands, strand)
	}
	if len(l.slots) == cap(l.slots) {
		l.settle()
	}
	l.slots = append(l.slots, slot)
}

// settle makes room among the slots, for as many more as remain.
func (l *ledger) settle() {
	n := 0
	for _, slot := range l.slots {
		later := -slot - int32(len(l.settled))
		if later <= 0 || later > math.MaxUint8 {
			break
		}
		l.settled = append(l.settled, uint8(later))
		n++
	}
	l.slots = slices.Delete(l.slots, 0, n)
	l.slots = slices.Grow(l.slots, len(l.slots))
}

func (l *ledger) slot(index int32) int32 {
	if i := int(index) - len(l.settled); i >= 0 {
		return l.slots[i]
	}
	return -index - int32(l.settled[index])
}

// setObserver is for a complete operation that has had none.
func (l *ledger) setObserver(index, observer int32) { l.slots[int(index)-len(l.settled)] = -observer }

func (l *ledger) strand(index int32) int32 {
	if len(l.strands) == 0 {
		return 0
	}
	return l.strands[index]
}

// isLongSettled is a quick way to know that the observer of operation a comes before b, in one strand.
func (l *ledger) isLongSettled(a, b int32) bool {
	return int(a) < len(l.settled) && b-a >= math.MaxUint8 && len(l.strands) == 0
}
