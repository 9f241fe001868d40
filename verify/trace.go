package verify

import (
	"fmt"
	"sort"

	"github.com/collsim/collsim/coll"
)

// A trace follows a second run of a program with a wrong result, to find the
// steps that cause it. The run is the same, so values have the same numbers.
type trace struct {
	// The contribution that is missing: one element of a member's input.
	origin, member int32
	coordinate     int
	// The element of the result that lacks it.
	target coll.Span
	// The step that last wrote that element and, if it is a receive, its send.
	writer step
	sender *step

	holding   map[int32]bool // by value
	copies    int            // of the contribution, in all buffers
	destroyed *step
	replaced  *step
	arrived   *step // its last copy on the rank that lacks it, or else anywhere

	// writers lists each step that made new values, with the newest of them.
	writers []step
	newest  []int32
}

// blame returns further lines that name the cause of a wrong result, where it can be told.
func (m *machine) blame(p plan, d *diagnosis, writer step, w wrongRange) string {
	c, want := w.cell, w.want
	t := &trace{
		origin: want.origin, member: -1, coordinate: w.where.Off + want.shift,
		target: w.where.First(1), writer: writer, holding: map[int32]bool{}, copies: 1,
	}
	if len(d.lacking) > 0 {
		t.member = int32(d.lacking[0])
	}
	p.trace, p.progress = t, nil
	if _, err := m.settleApart(p); err != nil {
		return ""
	}
	text := ""
	if t.sender != nil {
		text += "\nwhich matches " + describe(p.program, *t.sender)
	}
	if t.destroyed != nil {
		text += fmt.Sprintf("\nthe last copy of rank %d's share is destroyed by %s", want.part.Call.Members().Rank(int(t.member)), describe(p.program, *t.destroyed))
	} else if t.replaced != nil {
		text += fmt.Sprintf("\nrank %d's share was there until %s", want.part.Call.Members().Rank(int(t.member)), describe(p.program, *t.replaced))
	}
	if t.arrived != nil && (c.writer == 0 || p.program.Stored() != nil && t.replaced == nil && t.destroyed == nil) {
		text += fmt.Sprintf("\nrank %d's share gets as far as %s", want.part.Call.Members().Rank(int(t.member)), describe(p.program, *t.arrived))
	}
	if len(d.doubled) > 0 {
		text += "\nfirst added twice by " + describe(p.program, t.maker(m.values.descend(c.value, d.doubled[0].leaf, 2)))
	}
	if len(d.garbage) > 0 && c.value != d.garbage[0].leaf {
		text += "\nthe uninitialised data enters at " + describe(p.program, t.maker(m.values.descend(c.value, d.garbage[0].leaf, 1)))
	}
	return text
}

// descend returns the first value made, on a path down from id, that holds a leaf n times or more.
func (vs *values) descend(id, leaf int32, n int) int32 {
	counts := map[int32]int{leaf: 1}
	var count func(id int32) int
	count = func(id int32) int {
		if _, ok := counts[id]; !ok {
			switch v := vs.at(id); v.kind {
			case reducedValue:
				counts[id] = min(n, count(v.a)+count(v.b))
			case dividedValue:
				counts[id] = count(v.a)
			default:
			}
		}
		return counts[id]
	}
	for {
		switch v := vs.at(id); {
		case v.a != leaf && count(v.a) >= n:
			id = v.a
		case v.kind == reducedValue && v.b != leaf && count(v.b) >= n:
			id = v.b
		default:
			return id
		}
	}
}

func (t *trace) maker(id int32) step {
	return t.writers[sort.Search(len(t.newest)-1, func(i int) bool { return t.newest[i] >= id })]
}

// overwrite is told of each write of data over cells i up to j, before it happens.
func (t *trace) overwrite(m *machine, at step, s coll.Span, b *memory, i, j int, data []cell) {
	if n, newest := len(t.newest), data[len(data)-1].value; m.values.at(newest).kind >= reducedValue && (n == 0 || newest > t.newest[n-1]) {
		t.writers, t.newest = append(t.writers, at), append(t.newest, newest)
	}
	lost, gained, start := 0, 0, 0
	for ; i < j; i++ {
		lost += t.copiesIn(&m.values, b.startOf(i), b.at(i))
	}
	for k := range data {
		gained, start = gained+t.copiesIn(&m.values, start, &data[k]), data[k].end
	}
	switch t.copies += gained - lost; {
	case gained > 0:
		if t.destroyed = nil; t.arrived == nil || t.arrived.rank != t.writer.rank || at.rank == t.writer.rank {
			t.arrived = &at
		}
	case lost > 0 && t.copies == 0:
		t.destroyed = &at
	case lost > 0 && at.rank == t.writer.rank && s.Overlaps(t.target):
		t.replaced = &at
	}
}

// copiesIn returns 1 if a cell that begins at start holds the contribution, and otherwise 0.
func (t *trace) copiesIn(vs *values, start int, c *cell) int {
	if x := t.coordinate - c.shift; x >= start && x < c.end && t.holds(vs, c.value) {
		return 1
	}
	return 0
}

func (t *trace) holds(vs *values, id int32) bool {
	holds, ok := t.holding[id]
	if !ok {
		switch v := vs.at(id); v.kind {
		case inputValue:
			holds = v.lo == t.member && v.origin == t.origin
		case reducedValue:
			holds = t.holds(vs, v.a) || v.offset == 0 && t.holds(vs, v.b)
		case dividedValue:
			holds = t.holds(vs, v.a)
		case garbageValue:
		}
		t.holding[id] = holds
	}
	return holds
}
