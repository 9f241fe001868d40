package goal

import (
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
	"github.com/collsim/collsim/internal/base/heap"
)

// Schedule converts the file for the back ends other than the loggopsim model.
// Messages then match in listed order, and all of a rank's messages share one
// NIC, which draws a warning if the file has others. Operations keep their order unless they wait for later ones.
// The error is a [*coll.Flaw] if dependencies form a cycle.
func (f *File) Schedule() (*coll.Schedule, error) {
	source := &source{f.Name, make([][]int32, len(f.Blocks))}
	s := &coll.Schedule{Programs: make([]coll.RankProgram, len(f.Blocks)), Source: source}
	var unchecked []coll.Flaw
	for rank, b := range f.Blocks {
		if i := slices.IndexFunc(b.Ops, func(op Op) bool { return op.Peer == Any || op.Tag == Any }); i >= 0 {
			what := map[bool]string{true: "source (from -1)", false: "tag (tag -1)"}[b.Ops[i].Peer == Any]
			return nil, fmt.Errorf("%s:%d: a wildcard %s works only with the model loggopsim; "+
				"elsewhere name both the source and the tag", f.Name, b.Ops[i].Line, what)
		}
		previous := b.previous()
		place, stuck := order(b, previous)
		if stuck >= 0 {
			return nil, f.unordered(rank, stuck)
		}
		ops, lines := b.convert(place)
		s.Programs[rank].Ops, source.lines[rank] = ops, lines
		if s.Warnings != nil {
			continue
		}
		first, second, gaveUp := unforced(ops, place, previous)
		if gaveUp {
			unchecked = []coll.Flaw{{Kind: string(fault.OrderUnchecked), Message: fmt.Sprintf(
				"%s: rank %d has too many dependencies to check that they order its messages "+
					"with the same peer and tag; those match as listed, and other tags would leave no doubt", f.Name, rank)}}
		} else if second >= 0 {
			s.Warnings = []coll.Flaw{{Kind: string(fault.MessageOrder), Message: fmt.Sprintf(
				"no dependency orders two messages of rank %d with the same peer and tag, so they match as listed; "+
					"add an irequires, or give them different tags\n%v, at %s\n%v, at %s",
				rank, &ops[first], source.Where(rank, first), &ops[second], source.Where(rank, second))}}
		}
	}
	s.Warnings = slices.Concat(s.Warnings, unchecked, f.furtherNICs())
	return s, nil
}

// furtherNICs warns of the first message that names another NIC than a rank's first.
func (f *File) furtherNICs() []coll.Flaw {
	for _, b := range f.Blocks {
		if i := slices.IndexFunc(b.Ops, func(op Op) bool { return op.NIC != 0 }); i >= 0 {
			return []coll.Flaw{{Kind: string(fault.OneNIC), Message: fmt.Sprintf(
				"%s:%d: nic %d is timed as nic 0, since only the loggopsim model gives a rank several NICs; "+
					"use that model if they matter", f.Name, b.Ops[i].Line, b.Ops[i].NIC)}}
		}
	}
	return nil
}

// source has the line of each operation, by rank.
type source struct {
	name  string
	lines [][]int32
}

func (s *source) Where(rank, op int) string { return fmt.Sprintf("%s:%d", s.name, s.lines[rank][op]) }

// previous is like [coll.RankProgram.Previous].
func (b Block) previous() []int {
	type link struct {
		peer int64 // and the kind, in its lowest bit
		tag  int64
	}
	previous, latest := make([]int, len(b.Ops)), map[link]int{}
	for i, op := range b.Ops {
		previous[i] = -1
		if op.Kind != Calc {
			key := link{int64(op.Peer)<<1 | int64(op.Kind), op.Tag}
			previous[i], latest[key] = latest[key]-1, i+1
		}
	}
	return previous
}

// convert returns the operations and their lines, each at its place.
func (b Block) convert(place []int) ([]coll.Op, []int32) {
	ops, lines := make([]coll.Op, len(b.Ops)), make([]int32, len(b.Ops))
	for i, op := range b.Ops {
		out := &ops[place[i]]
		out.CPU, out.NIC = op.CPU, op.NIC
		lines[place[i]] = op.Line
		switch op.Kind {
		case Send:
			out.Kind = coll.OpSend
			out.Peer = int(op.Peer)
			out.Tag = op.Tag
			out.A.Len = int(op.Size)
		case Recv:
			out.Kind = coll.OpRecv
			out.Peer = int(op.Peer)
			out.Tag = op.Tag
			out.Dst.Len = int(op.Size)
		case Calc:
			out.Kind, out.N = coll.OpCalc, 1000*op.Size
		}
	}
	// All lists of dependencies share one allocation.
	list := func(d Dep) int32 {
		if d.Start {
			return 2*d.Op + 1
		}
		return 2 * d.Op
	}
	counts, room := make([]int32, 2*len(ops)), make([]int, len(b.Deps))
	for _, d := range b.Deps {
		counts[list(d)]++
	}
	for _, d := range b.Deps {
		deps := &ops[place[d.Op]].After
		if d.Start {
			deps = &ops[place[d.Op]].AfterStart
		}
		if n := counts[list(d)]; *deps == nil {
			*deps, room = room[:0:n], room[n:]
		}
		*deps = append(*deps, place[d.On])
	}
	return ops, lines
}

// unordered explains why an operation has no place.
func (f *File) unordered(rank, op int) error {
	b := f.Blocks[rank]
	if _, stuck := order(b, slices.Repeat([]int{-1}, len(b.Ops))); stuck >= 0 {
		return &coll.Flaw{Kind: string(fault.Deadlock), Message: fmt.Sprintf(
			"%s:%d: this operation of rank %d can never start: its dependencies lead to a cycle", f.Name,
			b.Ops[stuck].Line, rank)}
	}
	return fmt.Errorf("%s:%d: this operation can never start: dependencies go against the listed order of messages "+
		"with one peer and tag; reorder the lines, or use the model loggopsim", f.Name, b.Ops[op].Line)
}

// unforced returns the places of the first two messages of one peer and tag that
// could start in either order, or -1. To stay linear on any file it limits its
// search, and gives up beyond that.
func unforced(ops []coll.Op, place, previous []int) (first, second int, gaveUp bool) {
	chain := chains(ops)
	seen, budget := make([]int32, len(ops)), 1<<20+64*len(ops)
	var stack []int
	reaches := func(from, to int) bool {
		for stack = append(stack[:0], from); len(stack) > 0 && budget > 0; {
			op := &ops[stack[len(stack)-1]]
			stack = stack[:len(stack)-1]
			for _, deps := range [...][]int{op.After, op.AfterStart} {
				for _, d := range deps {
					budget--
					if d >= to && chain[d] == chain[to] {
						return true
					} else if d > to && seen[d] != int32(from) {
						seen[d], stack = int32(from), append(stack, d)
					}
				}
			}
		}
		return false
	}
	for i, p := range previous {
		if p >= 0 && !reaches(place[i], place[p]) {
			return place[p], place[i], budget <= 0
		}
	}
	return -1, -1, false
}

// chains parts the operations into chains in which each waits for the one
// before, and returns for each operation the first of its chain.
func chains(ops []coll.Op) []int32 {
	chain, continued := make([]int32, len(ops)), make([]bool, len(ops))
	for i := range ops {
		latest := -1
		for _, deps := range [...][]int{ops[i].After, ops[i].AfterStart} {
			for _, d := range deps {
				if !continued[d] {
					latest = max(latest, d)
				}
			}
		}
		chain[i] = int32(i)
		if latest >= 0 {
			chain[i], continued[latest] = chain[latest], true
		}
	}
	return chain
}

// order gives each operation a place after all that it waits for. If there is
// no such order, stuck is an operation without a place, and otherwise -1.
func order(b Block, previous []int) (place []int, stuck int) {
	place = make([]int, len(b.Ops))
	if !slices.ContainsFunc(b.Deps, func(d Dep) bool { return d.On >= d.Op }) {
		for i := range place {
			place[i] = i
		}
		return place, -1
	}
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
	less := func(x, y *int) bool { return *x < *y }
	for n := 0; len(ready) > 0; n++ {
		var i int
		ready, i = heap.Pop(ready, less)
		place[i] = n
		for _, j := range next[i] {
			unmet[j]--
			if unmet[j] == 0 {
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
