package figures

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/plots"
	"github.com/collsim/collsim/verify"
)

// The most ranks of a step diagram, and the most steps of each.
const mostRanks, mostSteps = 16, 100

var errTooLong = fmt.Errorf("a step diagram has room for %d steps on each rank: use fewer ranks or fragments, "+
	"or draw a timeline with collsim explain", mostSteps)

// Steps returns the step diagram of a small program.
func Steps(h Heading, p *coll.Program) (*plots.Diagram, error) {
	l, err := list(p, false)
	if err != nil {
		return nil, err
	}
	return l.diagram(h), nil
}

// Counterexample returns the step diagram of a finding's program, with the steps marked that it names.
func Counterexample(f verify.Finding) (*plots.Diagram, error) {
	p := f.Program()
	if p == nil || f.Kind == verify.Timeout {
		return nil, fmt.Errorf("this %s leaves no schedule to draw", f.Kind)
	}
	l, err := list(p, true)
	if err != nil {
		return nil, err
	}
	d := l.diagram(Heading{fmt.Sprintf("%s: %s", f.Kind, f.Reproduce), f.Message})
	for rank, index := range f.Steps() {
		if rank >= 0 && rank < d.Ranks && index >= 0 && index < l.first[rank+1]-l.first[rank] { // a rank's return is no step
			d.Steps[l.first[rank]+index].Marked, d.Marked = true, "named above"
		}
	}
	return d, nil
}

// A listing is the operations of all ranks, one rank after the other.
type listing struct {
	ops   []listed
	first []int // by rank, and then the end
}

type listed struct {
	coll.Op
	rank  int
	other int // the other end of a message, or -1
	// The rounds in which it starts and ends, from 1; 0 until they are known.
	start, end int
}

// list records a program. If it may be faulty, a rank that panics is listed up to there.
func list(p *coll.Program, faulty bool) (*listing, error) {
	if p.Ranks() > mostRanks {
		return nil, fmt.Errorf("a step diagram has room for %d ranks, and this call has %d: give a smaller -n, "+
			"or draw a timeline with collsim explain", mostRanks, p.Ranks())
	}
	l := &listing{first: []int{0}}
	for rank := range p.Ranks() {
		r := coll.Recorder{Visit: func(op *coll.Op) {
			if len(l.ops)-l.first[rank] == mostSteps {
				panic(errTooLong) // the only way to stop an algorithm
			}
			kept := listed{Op: *op, rank: rank, other: -1}
			kept.After, kept.AfterStart = slices.Clone(op.After), slices.Clone(op.AfterStart)
			l.ops = append(l.ops, kept)
		}}
		if err := r.Record(p, rank); errors.Is(err, errTooLong) {
			return nil, errTooLong
		} else if err != nil && !faulty {
			return nil, err
		}
		l.first = append(l.first, len(l.ops))
	}
	l.match()
	l.order()
	return l, nil
}

// match pairs the sends and receives of each channel in their order.
func (l *listing) match() {
	sends := map[[3]int64][]int{}
	for i, op := range l.ops {
		if channel := [3]int64{int64(op.rank), int64(op.Peer), op.Tag}; op.Kind == coll.OpSend {
			sends[channel] = append(sends[channel], i)
		}
	}
	for i, op := range l.ops {
		if channel := [3]int64{int64(op.Peer), int64(op.rank), op.Tag}; op.Kind == coll.OpRecv && len(sends[channel]) > 0 {
			send := sends[channel][0]
			l.ops[i].other = send
			l.ops[send].other = i
			sends[channel] = sends[channel][1:]
		}
	}
}

// order gives each operation the earliest round that its dependencies and its send allow.
func (l *listing) order() {
	for {
		moved, waiting := false, -1
		for i := range l.ops {
			op := &l.ops[i]
			if op.start == 0 {
				op.start = l.earliest(op)
				moved = moved || op.start > 0
			}
			switch {
			case op.start == 0 || op.end > 0:
			case op.Kind != coll.OpRecv || op.other < 0:
				op.end, moved = op.start, true
			case l.ops[op.other].end > 0:
				op.end, moved = max(op.start, l.ops[op.other].end+1), true
			case waiting < 0:
				waiting = i
			}
		}
		if !moved && waiting < 0 {
			return
		} else if !moved { // a deadlock: one arrow of the cycle has to point upwards
			l.ops[waiting].end = l.ops[waiting].start
		}
	}
}

// earliest returns the round in which an operation can start, or 0 if that is not known yet.
func (l *listing) earliest(op *listed) int {
	round, own := 1, l.ops[l.first[op.rank]:]
	for _, i := range op.After {
		round = max(round, own[i].end+1)
		if own[i].end == 0 {
			return 0
		}
	}
	for _, i := range op.AfterStart {
		round = max(round, own[i].start)
		if own[i].start == 0 {
			return 0
		}
	}
	return round
}

// diagram gives each round as many rows as its busiest rank needs.
func (l *listing) diagram(h Heading) *plots.Diagram {
	d := &plots.Diagram{Title: h.Title, Subtitle: h.Subtitle, Ranks: len(l.first) - 1,
		Steps: make([]plots.Step, len(l.ops))}
	byRound := make([]int, len(l.ops))
	for i := range byRound {
		byRound[i] = i
	}
	slices.SortStableFunc(byRound, func(a, b int) int { return cmp.Compare(l.ops[a].end, l.ops[b].end) })
	round := 0
	top := 0
	bottom := 0
	next := make([]int, d.Ranks)
	for _, i := range byRound {
		op := &l.ops[i]
		if op.end != round {
			round, top = op.end, bottom
		}
		step := plots.Step{Rank: op.rank, Row: max(top, next[op.rank]), From: -1, Message: op.IsMessage(),
			Alone: op.IsMessage() && op.other < 0}
		if op.Kind == coll.OpRecv {
			step.From = op.other
			if op.other >= 0 && l.ops[op.other].end < round { // leave room for the arrow
				step.Row = max(step.Row, d.Steps[op.other].Row+2)
			}
		}
		step.Text = fmt.Sprintf("%d  %s", i-l.first[op.rank],
			strings.Replace(strings.TrimPrefix(op.String(), "reduce "), " rank ", " ", 1))
		d.Steps[i] = step
		next[op.rank] = step.Row + 1
		bottom = max(bottom, step.Row+1)
	}
	return d
}
