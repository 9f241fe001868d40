package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// checkStuck explains the operations that are left when all have been listed
// and none can run.
func (m *machine) checkStuck() {
	left := m.leftovers()
	if len(left) == 0 {
		return
	}
	m.checkMatched(left)
	cycle := m.findCycle(left)
	if cycle == nil {
		return
	}
	// Let every send complete on its own, and see whether that is enough.
	m.eager = true
	for _, id := range left {
		if n := m.nodes.at(id); n.kind == coll.OpSend && n.state == started {
			m.buffer(n)
		}
	}
	m.drain()
	verdict := "; eager sends would hide it, so it shows only with large messages"
	if m.stopped {
		verdict = " unless sends are eager"
	} else if worse := m.findCycle(m.leftovers()); worse != nil {
		cycle, verdict = worse, ", even if every send is eager"
	}
	m.found.add(Deadlock, func(t *teller) string { return cycleText(t, cycle, verdict) })
}

// leftovers returns the nodes that remain, by rank and index.
func (m *machine) leftovers() []int32 {
	if m.nodes.size() == len(m.nodes.free) {
		return nil
	}
	var left []int32
	for id := int32(1); id <= m.nodes.used; id++ {
		if m.nodes.at(id).state != gone {
			left = append(left, id)
		}
	}
	slices.SortFunc(left, func(a, b int32) int {
		x, y := m.nodes.at(a), m.nodes.at(b)
		return cmp.Or(cmp.Compare(x.rank, y.rank), cmp.Compare(x.index, y.index))
	})
	return left
}

func (n *node) isMessage() bool { return n.kind == coll.OpSend || n.kind == coll.OpRecv }

// checkMatched reports the first receive that has no send, and the first send that has no receive.
func (m *machine) checkMatched(left []int32) {
	type lonely struct {
		first   step
		link    link
		count   int
		started bool
	}
	var sends, receives lonely
	for _, id := range left {
		n := m.nodes.at(id)
		if !n.isMessage() {
			continue
		}
		l, list := &m.links[n.link], &sends
		if n.kind == coll.OpRecv {
			list = &receives
		}
		if n.ordinal < min(l.sends.listed, l.receives.listed) {
			continue
		}
		// One that has started is what a rank really hangs on.
		list.count++
		if list.count == 1 || n.state != unstarted && !list.started {
			list.first = m.ranks[n.rank].step(n.index)
			list.link = *l
			list.started = n.state != unstarted
		}
	}
	if sends.count+receives.count == 0 {
		return
	}
	m.found.add(Unmatched, func(t *teller) string {
		var heads, lines []string
		counts := func(l link) string {
			return fmt.Sprintf("\nfrom rank %d to rank %d with tag %d there are %s and %s", l.from, l.to, l.tag,
				units.Plural(int(l.sends.listed), "send"), units.Plural(int(l.receives.listed), "receive"))
		}
		if l := receives.link; receives.count > 0 {
			head := fmt.Sprintf("rank %d hangs on a message that rank %d never sends", l.to, l.from)
			if l.to == l.from {
				head = fmt.Sprintf("rank %d hangs on a message from itself, which it never sends", l.to)
			}
			heads = append(heads, head)
			lines = append(lines, t.step(receives.first)+counts(l))
		}
		if l := sends.link; sends.count > 0 {
			heads = append(heads, fmt.Sprintf("rank %d sends a message that rank %d never receives", l.from, l.to))
			lines = append(lines, t.step(sends.first)+counts(l))
		}
		return fmt.Sprintf("%s (%d unmatched in all)\n%s", strings.Join(heads, ", and "), sends.count+receives.count,
			strings.Join(lines, "\n"))
	})
}

// A wait is a step in a cycle, which waits for the next.
type wait struct {
	step
	started bool
}

// findCycle returns the sends and receives of a cycle of waits, or nil. A node
// that has not started waits for its dependencies, and a message that has, for
// its other end to start.
func (m *machine) findCycle(left []int32) []wait {
	type slot struct {
		link, ordinal int32
		kind          coll.OpKind
	}
	waitsFor, bySlot := map[int32][]int32{}, map[slot]int32{}
	for _, id := range left {
		n := m.nodes.at(id)
		for _, list := range []int32{n.onStart, n.onDone} {
			for at := list; at != 0; at = m.edges.at(at).next {
				to := m.edges.at(at).to
				waitsFor[to] = append(waitsFor[to], id)
			}
		}
		if n.isMessage() {
			bySlot[slot{n.link, n.ordinal, n.kind}] = id
		}
	}
	for _, id := range left {
		if n := m.nodes.at(id); n.state == started {
			if mate, ok := bySlot[slot{n.link, n.ordinal, coll.OpSend + coll.OpRecv - n.kind}]; ok {
				waitsFor[id] = []int32{mate}
			}
		}
	}
	// A depth-first search that uses up the edges, so that it passes each once.
	onPath := map[int32]int{}
	for _, first := range left {
		for path := []int32{first}; len(path) > 0; {
			id := path[len(path)-1]
			onPath[id] = len(path)
			next := waitsFor[id]
			if len(next) == 0 {
				path = path[:len(path)-1]
				delete(onPath, id)
				continue
			}
			if at := onPath[next[0]]; at > 0 {
				return m.waits(path[at-1:])
			}
			path, waitsFor[id] = append(path, next[0]), next[1:]
		}
	}
	return nil
}

// waits keeps the places where a cycle passes from one end of a message to the other.
func (m *machine) waits(cycle []int32) []wait {
	var all []wait
	first := slices.IndexFunc(cycle, func(id int32) bool { return m.nodes.at(id).state == started })
	cycle = slices.Concat(cycle[first:], cycle[:first])
	for i, id := range cycle {
		if n := m.nodes.at(id); n.state == started || m.nodes.at(cycle[i-1]).state == started {
			all = append(all, wait{m.ranks[n.rank].step(n.index), n.state == started})
		}
	}
	return all
}

func cycleText(t *teller, cycle []wait, verdict string) string {
	const shown = 8
	var ranks []int
	lines := []string{t.step(cycle[0].step)}
	for i, w := range cycle {
		ranks = append(ranks, w.rank)
		switch {
		case i == 0 || i >= shown:
		case w.started:
			lines = append(lines, "which comes after "+t.step(w.step))
		default:
			lines = append(lines, "needs its match, "+t.step(w.step))
		}
	}
	last := fmt.Sprintf("which comes after rank %d step %d, above", cycle[0].rank, cycle[0].index)
	if len(cycle) > shown {
		last = fmt.Sprintf("and so on through %d more steps, back to the first", len(cycle)-shown)
	}
	slices.Sort(ranks)
	return ranksThat(slices.Compact(ranks), " waits for itself", " wait for each other") + verdict + "\n" +
		strings.Join(append(lines, last), "\n")
}
