package goal

import (
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/heap"
)

// Schedule converts the file for the back ends other than the loggopsim model.
// Messages then match in listed order, and all of a rank's work shares one CPU
// and one NIC. Operations keep their order unless they wait for later ones.
func (f *File) Schedule() (*coll.Schedule, error) {
	s := &coll.Schedule{Programs: make([]coll.RankProgram, len(f.Blocks))}
	for rank, b := range f.Blocks {
		listed := coll.RankProgram{Ops: make([]coll.Op, len(b.Ops))}
		for i, op := range b.Ops {
			if op.Peer == Any || op.Tag == Any {
				return nil, fmt.Errorf("%s:%d: a wildcard source or tag (-1) works only with --model loggopsim; elsewhere name both", f.Name, op.Line)
			}
			data := coll.Span{Len: int(op.Size)}
			switch op.Kind {
			case Send:
				listed.Ops[i] = coll.Op{Kind: coll.OpSend, Peer: int(op.Peer), Tag: op.Tag, A: data}
			case Recv:
				listed.Ops[i] = coll.Op{Kind: coll.OpRecv, Peer: int(op.Peer), Tag: op.Tag, Dst: data}
			case Calc:
				listed.Ops[i] = coll.Op{Kind: coll.OpCalc, N: 1000 * op.Size}
			}
		}
		place, stuck := order(b, listed.Previous())
		if stuck >= 0 {
			return nil, fmt.Errorf("%s:%d: this operation can never start: dependencies form a cycle, or go against the listed order of messages to one peer; remove or reorder them", f.Name, b.Ops[stuck].Line)
		}
		ops := make([]coll.Op, len(b.Ops))
		for i, op := range listed.Ops {
			ops[place[i]] = op
		}
		for _, d := range b.Deps {
			if op := &ops[place[d.Op]]; d.Start {
				op.AfterStart = append(op.AfterStart, place[d.On])
			} else {
				op.After = append(op.After, place[d.On])
			}
		}
		s.Programs[rank].Ops = ops
	}
	return s, nil
}

// order gives each operation a place after all that it waits for. If there is
// no such order, stuck is an operation without a place, and otherwise -1.
func order(b Block, previous []int) (place []int, stuck int) {
	unmet, next := make([]int, len(b.Ops)), make([][]int, len(b.Ops))
	link := func(on, op int) { unmet[op], next[on] = unmet[op]+1, append(next[on], op) }
	for _, d := range b.Deps {
		link(int(d.On), int(d.Op))
	}
	var ready []int
	for i, p := range previous {
		if p >= 0 {
			link(p, i)
		}
		if unmet[i] == 0 {
			ready = append(ready, i)
		}
	}
	place = make([]int, len(b.Ops))
	less := func(x, y *int) bool { return *x < *y }
	for n := 0; len(ready) > 0; n++ {
		var i int
		ready, i = heap.Pop(ready, less)
		place[i] = n
		for _, j := range next[i] {
			if unmet[j]--; unmet[j] == 0 {
				ready = heap.Push(ready, j, less)
			}
		}
	}
	for i, n := range unmet {
		if n > 0 {
			return nil, i
		}
	}
	return place, -1
}
