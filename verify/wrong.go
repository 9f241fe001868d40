package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/heap"
	"github.com/collsim/collsim/internal/base/units"
)

// This file puts a wrong result into words.

// A term is a leaf of a value, with how far along it is taken and what it is divided by.
type term struct {
	leaf            int32
	offset, divisor int
}

// terms returns how often each term is in a value. Values share their parts,
// so it passes counts down from the newest to the oldest instead of recursing.
func (vs *values) terms(id int32) map[term]int {
	const most = 1 << 20 // a count, a divisor or a number of terms that needs no more precision
	newer := func(a, b *term) bool { return a.leaf > b.leaf }
	counts, queue := map[term]int{{id, 0, 1}: 1}, []term{{id, 0, 1}}
	for len(queue) > 0 {
		var t term
		queue, t = heap.Pop(queue, newer)
		v, n := vs.at(t.leaf), counts[t]
		var parts []term
		switch v.kind {
		case reducedValue:
			parts = []term{{v.a, t.offset, t.divisor}, {v.b, t.offset + v.offset, t.divisor}}
		case dividedValue:
			parts = []term{{v.a, t.offset, min(t.divisor*min(v.offset, 1<<31), 1<<31)}}
		default:
			continue
		}
		delete(counts, t)
		for _, part := range parts {
			if _, ok := counts[part]; !ok && len(counts) >= most {
				continue
			} else if !ok {
				queue = heap.Push(queue, part, newer)
			}
			counts[part] = min(counts[part]+n, most)
		}
	}
	return counts
}

// diagnosis is how a range of a result differs from what it should hold.
type diagnosis struct {
	lacking   []int // members
	doubled   []term
	times     []int
	misplaced []string
	stray     term // the first of those
	garbage   []term
	divisors  []int // those that are wrong
}

func (m *machine) diagnose(w wrongRange) diagnosis {
	var d diagnosis
	where := w.where
	c := w.cell
	want := w.want
	counts, present := m.values.terms(c.value), map[int32]int{}
	for _, t := range slices.SortedFunc(maps.Keys(counts), func(a, b term) int {
		return cmp.Or(cmp.Compare(a.leaf, b.leaf), cmp.Compare(a.offset, b.offset), cmp.Compare(a.divisor, b.divisor))
	}) {
		switch v := m.values.at(t.leaf); {
		case v.kind == garbageValue:
			d.garbage = append(d.garbage, t)
		case v.origin != want.origin || c.shift+t.offset != want.shift || v.lo < want.first || v.lo > want.last:
			if d.misplaced == nil {
				d.stray = t
			}
			d.misplaced = append(d.misplaced, m.inputText(v.origin, want.origin, v.lo, where.Off+c.shift+t.offset, where.Len))
		default:
			present[t.leaf] += counts[t]
			if t.divisor != int(want.divisor) && !slices.Contains(d.divisors, t.divisor) {
				d.divisors = append(d.divisors, t.divisor)
			}
		}
	}
	held := map[int32]bool{}
	for _, leaf := range slices.Sorted(maps.Keys(present)) {
		held[m.values.at(leaf).lo] = true
		if present[leaf] > 1 {
			d.doubled, d.times = append(d.doubled, term{leaf: leaf}), append(d.times, present[leaf])
		}
	}
	for member := want.first; member <= want.last; member++ {
		if !held[member] {
			d.lacking = append(d.lacking, int(member))
		}
	}
	return d
}

func (m *machine) inputText(origin, expected, member int32, from, n int) string {
	text := fmt.Sprintf("rank %d's input[%d:%d]", m.program.Parts()[origin/2].Call.Members().Rank(int(member)), from,
		from+n)
	switch {
	case origin/2 != expected/2:
		text += " of another call"
	case origin != expected:
		text += " of the call before"
	}
	return text
}

// A wrongRange is a range of a result that does not hold what it should.
type wrongRange struct {
	where  coll.Span
	cell   cell
	writer int32 // plus 1
	want   expectation
}

// wrong records the wrong ranges of a rank's result. It explains the first in
// full, and names the next few, since together they show a swap or a rotation.
func (m *machine) wrong(r *rankState, ranges []wrongRange) {
	const shown = 4
	first, kind := ranges[0], WrongResult
	d, written := m.diagnose(first), first.writer != 0
	if written && len(d.garbage) > 0 {
		kind = Uninitialized
	}
	writer, plan := r.step(first.writer-1), m.plan
	m.found.add(kind, func(t *teller) string {
		text := fmt.Sprintf("%s, %v %s", t.about(writer.rank), first.where, m.sentence(&d, first))
		if written {
			text += "\nlast written by " + t.step(writer)
		}
		text += m.blame(t, plan, &d, writer, first)
		for _, w := range ranges[1:min(len(ranges), shown)] {
			text += fmt.Sprintf("\nalso, %v %s", w.where, m.sentence(new(m.diagnose(w)), w))
		}
		if len(ranges) > shown {
			text += "\nand " + units.Plural(len(ranges)-shown, "more wrong range") + " on this rank"
		}
		return text + m.layoutHint(plan)
	})
}

// layoutHint says so if a reduce-scatter is right by MPI's layout, and only wrong by UCC's.
func (m *machine) layoutHint(p plan) string {
	part := p.program.Parts()[0]
	call := part.Call
	if len(p.program.Parts()) > 1 || call.MPILayout || !call.InPlace || !call.Collective.Reduces() ||
		!call.Collective.HasBlocks() {
		return ""
	}
	call.MPILayout = true
	var err error
	if stored := p.program.Stored(); stored != nil {
		other := *stored
		other.Calls = []coll.Call{call}
		p.program, err = other.Program()
	} else {
		p.program, err = coll.Bind(part.Algorithm, call, part.Settings)
	}
	if err != nil {
		return ""
	}
	if found, err := m.settleApart(p); err != nil || found.hasFault() {
		return ""
	}
	return "\nin place, UCC leaves the result at the rank's own block, and MPI at the front; " +
		"this call is right under --layout mpi"
}

func (m *machine) sentence(d *diagnosis, w wrongRange) string {
	where := w.where
	written := w.writer != 0
	want := w.want
	members := want.part.Call.Members()
	ranks := make([]int, len(d.lacking))
	for i, member := range d.lacking {
		ranks[i] = members.Rank(member)
	}
	slices.Sort(ranks)
	var lacks string
	switch {
	case len(ranks) == 1 && (len(d.misplaced) > 0 || want.shift != 0):
		lacks = m.inputText(want.origin, want.origin, int32(d.lacking[0]), where.Off+want.shift, where.Len)
	case len(ranks) == 1:
		lacks = fmt.Sprintf("rank %d's input", ranks[0])
	case len(ranks) > 1:
		lacks = "the input of " + ranksThat(ranks, "", "")
	}
	if !written && lacks != "" {
		return "is never written, and lacks " + lacks
	}
	var clauses, holds []string
	if lacks != "" {
		clauses = append(clauses, "lacks "+lacks)
	}
	for i, t := range d.doubled {
		times := fmt.Sprintf("%d times", d.times[i])
		if d.times[i] == 2 {
			times = "twice"
		}
		holds = append(holds, fmt.Sprintf("rank %d's input %s", members.Rank(int(m.values.at(t.leaf).lo)), times))
	}
	holds = append(holds, d.misplaced...)
	for _, t := range d.garbage {
		v := m.values.at(t.leaf)
		holds = append(holds, fmt.Sprintf("uninitialised data from rank %d's %v", v.a, coll.Buffer(v.b)))
	}
	if holds = slices.Compact(holds); len(holds) > 4 {
		holds = append(holds[:3], fmt.Sprintf("%d more that do not belong", len(holds)-3))
	}
	if len(holds) > 0 {
		clauses = append(clauses, "holds "+strings.Join(holds, ", "))
	}
	if len(d.divisors) > 0 {
		clauses = append(clauses, divisionText(d.divisors[0], int(want.divisor)))
	}
	if clauses == nil {
		return "is a sum of terms that were divided before: integers round, so that 1/2 + 1/2 is 0; divide the whole sum"
	}
	return strings.Join(clauses, " and ")
}

func divisionText(got, want int) string {
	switch {
	case got == 1:
		return fmt.Sprintf("has terms that are not divided, where avg divides each by %d, once", want)
	case want == 1:
		return fmt.Sprintf("has terms divided by %d, where none should be", got)
	}
	return fmt.Sprintf("has terms divided by %d in all, where avg divides each by %d, once", got, want)
}
