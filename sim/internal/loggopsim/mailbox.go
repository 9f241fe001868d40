package loggopsim

import (
	"slices"

	"github.com/collsim/collsim/internal/format/goal"
)

// An address is the source and the tag of a message or a receive. Either may be goal.Any.
type address struct{ source, tag int64 }

func (a address) matches(b address) bool {
	agree := func(x, y int64) bool { return x == y || x == goal.Any || y == goal.Any }
	return agree(a.source, b.source) && agree(a.tag, b.tag)
}

// An entry is a posted receive, or a message that has none yet.
type entry struct {
	address
	op    int32
	taken bool
}

// A mailbox holds a rank's entries of one kind, and finds the oldest that matches an address.
type mailbox struct {
	entries []entry
	first   int // all before it are taken
	indexes map[wildcards]*index
}

// wildcards says which parts of an address a search leaves open.
type wildcards struct{ source, tag bool }

// blank returns an address without the parts that do not matter to such a search.
func (w wildcards) blank(a address) address {
	if w.source {
		a.source = goal.Any
	}
	if w.tag {
		a.tag = goal.Any
	}
	return a
}

// An index lists by address the positions of the first entries of a mailbox.
type index struct {
	covered   int
	positions map[address][]int32
}

// scanned is how many entries are tried in turn before an index is worth its memory.
const scanned = 64

func (m *mailbox) put(e entry) { m.entries = append(m.entries, e) }

// take removes the oldest entry that matches.
func (m *mailbox) take(a address) (e entry, found bool) {
	i := m.find(a)
	if i == len(m.entries) {
		return entry{}, false
	}
	m.entries[i].taken = true
	e = m.entries[i]
	for m.first < len(m.entries) && m.entries[m.first].taken {
		m.first++
	}
	if m.first == len(m.entries) {
		*m = mailbox{entries: m.entries[:0]}
	}
	return e, true
}

// find returns the position of the oldest match, or the number of entries.
func (m *mailbox) find(a address) int {
	end := min(m.first+scanned, len(m.entries))
	for i := m.first; i < end; i++ {
		if e := &m.entries[i]; !e.taken && e.matches(a) {
			return i
		}
	}
	oldest := len(m.entries)
	if end == oldest {
		return oldest
	}
	positions := m.index(wildcards{a.source == goal.Any, a.tag == goal.Any})
	for _, key := range [...]address{a, {goal.Any, a.tag}, {a.source, goal.Any}, {goal.Any, goal.Any}} {
		list := positions[key]
		for len(list) > 0 && m.entries[list[0]].taken {
			list = list[1:]
			positions[key] = list
		}
		if len(list) > 0 {
			oldest = min(oldest, int(list[0]))
		}
	}
	return oldest
}

// index brings the index for one kind of search up to date.
func (m *mailbox) index(w wildcards) map[address][]int32 {
	if m.indexes == nil {
		m.indexes = map[wildcards]*index{}
	}
	x := m.indexes[w]
	if x == nil {
		x = &index{positions: map[address][]int32{}}
		m.indexes[w] = x
	}
	for i := max(x.covered, m.first); i < len(m.entries); i++ {
		key := w.blank(m.entries[i].address)
		x.positions[key] = append(x.positions[key], int32(i))
	}
	x.covered = len(m.entries)
	return x.positions
}

// waiting returns the entries that nothing has matched, the oldest first.
func (m *mailbox) waiting() []entry {
	return slices.DeleteFunc(slices.Clone(m.entries), func(e entry) bool { return e.taken })
}
