package verify

import (
	"fmt"
	"sort"

	"github.com/collsim/collsim/coll"
)

// A trace follows a second run of a program with a wrong result, to find the
// steps that cause it. The run is the same, so values have the same numbers.
type trace struct {
	// missing is one element of a contribution that the result lacks, and stray
	// one that it holds instead. Where there is none, its member is -1.
	missing, stray *way
	// The element of the result that lacks it.
	target coll.Span
	// The step that last wrote that element and, if it is a receive, its send.
	writer step
	sender *step

	copies    int // of the missing element, in all buffers
	destroyed *step
	replaced  *step
	arrived   *step // its last copy on the rank that lacks it, or else anywhere

	// writers lists each step that made new values, with the newest of them.
	writers []step
	newest  []int32
}

// blame returns further lines that name the cause of a wrong result, where it can be told.
func (m *machine) blame(t *teller, p plan, d *diagnosis, writer step, w wrongRange) string {
	c, want := w.cell, w.want
	tr := &trace{
		missing: newWay(want.origin, -1, w.where.Off+want.shift), stray: newWay(0, -1, 0),
		target: w.where.First(1), writer: writer, copies: 1,
	}
	share := ""
	if len(d.lacking) > 0 {
		tr.missing.member = int32(d.lacking[0])
		share = fmt.Sprintf("rank %d's share", want.part.Call.Members().Rank(d.lacking[0]))
	}
	if len(d.misplaced) > 0 {
		v := m.values.at(d.stray.leaf)
		tr.stray = newWay(v.origin, v.lo, w.where.Off+c.shift+d.stray.offset)
	}
	p.trace, p.progress = tr, nil
	if _, err := m.settleApart(p); err != nil {
		return ""
	}
	text := ""
	if tr.sender != nil {
		text += "\nwhich matches " + t.step(*tr.sender)
	}
	if tr.destroyed != nil {
		text += "\nthe last copy of " + share + " is destroyed by " + t.step(*tr.destroyed)
	} else if tr.replaced != nil {
		text += "\n" + share + " was there until " + t.step(*tr.replaced)
	}
	moved := w.writer != 0 && (len(d.misplaced) > 0 || !want.part.Call.Collective.Reduces())
	if moved {
		text += tr.ways(t, d, share)
	} else if tr.arrived != nil &&
		(w.writer == 0 || p.program.Stored() != nil && tr.replaced == nil && tr.destroyed == nil) {
		text += "\n" + share + " gets as far as " + t.step(*tr.arrived)
	}
	if len(d.doubled) > 0 {
		text += "\nfirst added twice by " + t.step(tr.maker(m.values.descend(c.value, d.doubled[0].leaf, 2)))
	}
	if len(d.garbage) > 0 && c.value != d.garbage[0].leaf {
		text += "\nthe uninitialised data enters at " + t.step(tr.maker(m.values.descend(c.value, d.garbage[0].leaf, 1)))
	}
	return text
}

// ways tells, hop by hop, how the wrong data has come and how far the right data has.
func (tr *trace) ways(t *teller, d *diagnosis, share string) (text string) {
	if len(d.misplaced) > 0 {
		text = "\nthe way of " + d.misplaced[0] + ", which does not belong here:" + tr.stray.tell(t, tr.writer)
	}
	switch {
	case tr.arrived != nil:
		text += "\nthe way of " + share + ", which ends elsewhere:" + tr.missing.tell(t, *tr.arrived)
	case share != "":
		text += "\n" + share + " never leaves its input"
	}
	return text
}

// read is told of each cell that an operation reads, with where it starts and its writer.
func (tr *trace) read(m *machine, n *actor, start int, c *cell, writer int32) {
	tr.missing.read(&m.values, m.ranks[n.rank], n.index, start, c, writer)
	tr.stray.read(&m.values, m.ranks[n.rank], n.index, start, c, writer)
}

func (tr *trace) transfer(send, recv step) {
	tr.missing.transfer(send, recv)
	tr.stray.transfer(send, recv)
	if recv == tr.writer {
		tr.sender = &send
	}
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

func (tr *trace) maker(id int32) step {
	return tr.writers[sort.Search(len(tr.newest)-1, func(i int) bool { return tr.newest[i] >= id })]
}

// overwrite is told of each write of data over cells i up to j, before it happens.
func (tr *trace) overwrite(m *machine, at step, s coll.Span, b *memory, i, j int, data []cell) {
	if n, newest := len(tr.newest), data[len(data)-1].value; m.values.at(newest).kind >= reducedValue &&
		(n == 0 || newest > tr.newest[n-1]) {
		tr.writers, tr.newest = append(tr.writers, at), append(tr.newest, newest)
	}
	lost := 0
	gained := 0
	start := 0
	for ; i < j; i++ {
		lost += tr.copiesIn(&m.values, b.startOf(i), new(m.shifts.cell(b.at(i))))
	}
	for k := range data {
		gained, start = gained+tr.copiesIn(&m.values, start, &data[k]), data[k].end
	}
	tr.copies += gained - lost
	switch {
	case gained > 0:
		tr.destroyed = nil
		if tr.arrived == nil || tr.arrived.rank != tr.writer.rank || at.rank == tr.writer.rank {
			tr.arrived = &at
		}
	case lost > 0 && tr.copies == 0:
		tr.destroyed = &at
	case lost > 0 && at.rank == tr.writer.rank && s.Overlaps(tr.target):
		tr.replaced = &at
	}
}

// copiesIn returns 1 if a cell that begins at start holds the contribution, and otherwise 0.
func (tr *trace) copiesIn(vs *values, start int, c *cell) int {
	if tr.missing.isIn(vs, start, c) {
		return 1
	}
	return 0
}
