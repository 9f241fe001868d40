package verify

import "github.com/collsim/collsim/coll"

// This file answers exactly whether one access ends before another begins, when
// every send is buffered. Then only a rank's own dependencies order things, and
// that a send starts before its receive completes.

// A point is the start or the completion of an operation.
type point struct {
	rank int32
	dep  dep
}

// past is what the history keeps of an operation.
type past struct {
	deps int32    // where its dependencies begin in pastDeps
	when [2]int32 // the machine's clock at its start and its completion; 0 until then
	seen [2]int32 // the last search that passed those
	mate point    // the start of the operation that matched it; its rank is -1 until then
	kind coll.OpKind
}

type search struct {
	number int32
	stack  []point
}

func (r *rankState) remember(kind coll.OpKind, deps []dep) {
	r.past = append(r.past, past{deps: int32(len(r.pastDeps)), kind: kind, mate: point{rank: -1}})
	r.pastDeps = append(r.pastDeps, deps...)
}

func (r *rankState) depsOf(index int32) []dep {
	if int(index)+1 < len(r.past) {
		return r.pastDeps[r.past[index].deps:r.past[index+1].deps]
	}
	return r.pastDeps[r.past[index].deps:]
}

func (m *machine) noteStart(r *rankState, n *node) {
	m.clock++
	r.past[n.index].when[0] = m.clock
	if m.listens {
		m.hearAtStart(r, n)
	}
}

func (m *machine) noteDone(r *rankState, n *node) {
	m.clock++
	r.past[n.index].when[1] = m.clock
	if m.listens {
		m.hearAtCompletion(r, n)
	}
}

// endsBefore reports whether operation a of rank r is finished with its memory
// before b touches any. A send is finished once it or its receive completes; a
// receive writes nothing until both it and its send have started. Without
// byPeers, only a's own completion and b's own start count, as in MPI's rules.
//
// It searches backwards from b, no further than to when the machine ran a.
func (m *machine) endsBefore(r *rankState, a, b int32, byPeers bool) bool {
	first := &r.past[a]
	since, ends := first.when[1], [2]point{{r.id, doneOf(a)}, {rank: -1}}
	if since == 0 {
		return false
	}
	if byPeers && first.kind == coll.OpSend && first.mate.rank >= 0 {
		ends[1] = point{first.mate.rank, doneOf(first.mate.dep.index())}
	}
	m.search.number++
	stack := m.search.stack[:0]
	stack = append(stack, point{r.id, startOf(b)})
	if byPeers && r.past[b].kind == coll.OpRecv {
		stack = append(stack, r.past[b].mate)
	}
	defer func() { m.search.stack = stack }()
	for steps := 1; len(stack) > 0 && !m.stopped; steps++ {
		at := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if at == ends[0] || at == ends[1] {
			return true
		}
		owner := m.ranks[at.rank]
		op, side := &owner.past[at.dep.index()], at.dep&1
		if op.when[side] < since || op.seen[side] == m.search.number {
			continue
		}
		op.seen[side] = m.search.number
		if !at.dep.isDone() {
			for _, d := range owner.depsOf(at.dep.index()) {
				stack = append(stack, point{at.rank, d})
			}
		} else {
			stack = append(stack, point{at.rank, startOf(at.dep.index())})
			if op.kind == coll.OpRecv {
				stack = append(stack, op.mate)
			}
		}
		if steps%(1<<12) == 0 {
			m.watch()
		}
	}
	return false
}
