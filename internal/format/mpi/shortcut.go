package mpi

import (
	"slices"

	"github.com/collsim/collsim/coll"
)

// MPI reduces into one of its operands, so a sum in a third place takes a copy first. If an operand
// has just arrived in scratch, it can arrive in the sum's place instead. This file finds where.

// horizon bounds the steps and the spans that one search looks at.
const horizon = 128

// spared stands for a copy that is left out.
var spared = step{kind: copyStep}

// A span has no buffer if a step does not use it.
type span struct {
	place
	length Amount
}

func (s *step) written() span { return span{s.to, s.length} }
func (s *step) read() span    { return span{s.from, s.length} }

// mayOverlap reports whether two spans share an element for any count of the family.
func (l *lowering) mayOverlap(a, b span) bool {
	if a.buffer != b.buffer || a.buffer == coll.NoBuffer {
		return false
	}
	return !l.precedes(a, b) && !l.precedes(b, a)
}

func (l *lowering) precedes(a, b span) bool {
	perQ := b.at.PerQ - a.at.PerQ - a.length.PerQ
	gap := min(perQ*(l.family.From/l.period), perQ*(l.family.To/l.period))
	for row := range l.remainders {
		if gap+l.extras[b.at.Column][row] < l.extras[a.at.Column][row]+l.extras[a.length.Column][row] {
			return false
		}
	}
	return true
}

func (l *lowering) touches(s *step, what span) bool {
	return l.mayOverlap(s.read(), what) || l.mayOverlap(s.written(), what)
}

// shortened returns the steps of a rank without the copies that a receive can spare.
func (l *lowering) shortened(steps []step) []step {
	ends, oldest := lifetimes(steps)
	var live []span // the scratch that later steps read
	for i := len(steps) - 1; i >= 0 && len(live) < horizon; i-- {
		s := &steps[i]
		if i > 0 && s.kind == reduceStep && steps[i-1].kind == copyStep && steps[i-1].written() == s.written() {
			first := &steps[i-1]
			for _, operands := range [][2]span{{first.read(), s.read()}, {s.read(), first.read()}} {
				arrived, own := operands[0], operands[1]
				isNeeded := func(other span) bool { return l.mayOverlap(other, arrived) }
				if arrived.buffer != coll.ScratchBuffer || isNeeded(own) || slices.ContainsFunc(live, isNeeded) ||
					l.mayOverlap(own, s.written()) {
					continue
				}
				if receive := l.receiveOf(steps[:i-1], ends, oldest, arrived, s.written()); receive != nil {
					receive.to, s.from = s.to, own.place
					*first = spared
					break
				}
			}
		}
		live = slices.DeleteFunc(live, func(other span) bool { return other == s.written() })
		reads := []span{s.read()}
		if s.kind == reduceStep {
			reads = append(reads, s.written())
		}
		for _, read := range reads {
			if read.buffer == coll.ScratchBuffer && !slices.Contains(live, read) {
				live = append(live, read)
			}
		}
	}
	return slices.DeleteFunc(steps, func(s step) bool { return s == spared })
}

// lifetimes returns for each step the one with which it is complete, and the oldest that is not when it starts.
func lifetimes(steps []step) (ends, oldest []int) {
	ends, oldest = make([]int, len(steps)), make([]int, len(steps))
	started := map[int]int{} // by request
	for i, s := range steps {
		ends[i] = i
		if s.kind <= irecv {
			started[s.request] = i
		} else if s.kind == wait {
			ends[started[s.request]] = i
		}
	}
	first := 0
	for i := range steps {
		for ends[first] < i {
			first++
		}
		oldest[i] = first
	}
	return ends, oldest
}

// receiveOf returns the step that has last filled a span, if it is a receive that could fill the sum's place instead.
func (l *lowering) receiveOf(before []step, ends, oldest []int, arrived, sum span) *step {
	at := len(before) - 1
	for at >= 0 && len(before)-at < horizon && !l.touches(&before[at], arrived) {
		at--
	}
	if at < 0 || before[at].kind != irecv && before[at].kind != recv || before[at].written() != arrived ||
		ends[at] >= len(before) || at-oldest[at] > horizon {
		return nil
	}
	for i := oldest[at]; i < len(before); i++ {
		if i != at && ends[i] > at && l.touches(&before[i], sum) {
			return nil
		}
	}
	return &before[at]
}
