package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
)

// returned checks a rank's results, and hands it the inputs of the next call.
func (m *machine) returned(r *rankState, n *node) {
	for i := range r.roles {
		if ro := &r.roles[i]; m.program.Parts()[ro.part].Call.Collective.HasData() {
			m.checkResult(r, ro)
		} else {
			m.checkHeard(r, ro, n)
		}
	}
	r.runningFrom = n.index + 1
	r.runningCall++
	if r.runningCall < m.calls() {
		m.fillInputs(r)
	}
}

// An expectation is a piece of a result in the terms of a value.
type expectation struct {
	part        *coll.Part
	origin      int32
	first, last int32
	shift       int
	divisor     int32
}

func (m *machine) checkResult(r *rankState, ro *role) {
	if m.found.has(WrongResult) || m.found.has(Uninitialized) {
		return
	}
	part, b := &m.program.Parts()[ro.part], &ro.dst
	var wrong []wrongRange
	disordered := m.found.has(RankOrder)
	for piece := range part.Layout.Expected(ro.member) {
		if piece.At.Len == 0 {
			continue
		}
		want := expectation{part, originOf(ro.part, r.runningCall), int32(piece.First), int32(piece.Last),
			piece.From - piece.At.Off, 1}
		if part.Call.Op == coll.Avg {
			want.divisor = want.last - want.first + 1
		}
		for i := b.find(piece.At.Off); b.startOf(i) < piece.At.End(); i++ {
			c := b.at(i)
			v := m.values.at(c.value)
			right := v.is(pure) && v.origin == want.origin && v.divisor == want.divisor &&
				m.shifts.unpack(c.shift) == want.shift &&
				v.lo == want.first && v.hi == want.last && v.count == v.hi-v.lo+1 &&
				(v.is(distinct) || m.values.isDistinct(c.value))
			if right && (v.is(ordered) || disordered) {
				continue
			}
			off := max(b.startOf(i), piece.At.Off)
			where := coll.Span{Buf: piece.At.Buf, Off: off, Len: min(c.end, piece.At.End()) - off}
			if !right {
				wrong = append(wrong, wrongRange{where, m.shifts.cell(c), c.writer, want})
				continue
			}
			rank, id := r.id, c.value
			disordered = true
			m.found.add(RankOrder, func(t *teller) string {
				return fmt.Sprintf("%s, %v is %s: not in rank order, so it is wrong for an operator that does not commute",
					t.about(int(rank)), where, m.values.formula(id, part))
			})
		}
	}
	if wrong != nil {
		m.wrong(r, wrong)
	}
	if part.Call.Displs != nil {
		m.checkGaps(r, ro)
	}
	if part.Call.Collective == coll.Allreduce && !m.found.hasFault() && !m.found.has(Identical) {
		m.checkIdentical(r, ro)
	}
}

// checkGaps finds a write between the blocks of an output with displacements.
func (m *machine) checkGaps(r *rankState, ro *role) {
	var blocks []coll.Span
	for piece := range m.program.Parts()[ro.part].Layout.Expected(ro.member) {
		blocks = append(blocks, piece.At)
	}
	slices.SortFunc(blocks, func(a, b coll.Span) int { return cmp.Compare(a.Off, b.Off) })
	b, from := &ro.dst, 0
	for _, block := range append(blocks, coll.Span{Off: r.spans.Length(coll.DstBuffer.At(ro.part), nil)}) {
		for i := b.find(from); from < block.Off && b.startOf(i) < block.Off; i++ {
			if writer := b.at(i).writer; writer != 0 {
				gap := coll.Span{Buf: ro.args.Dst.Buf, Off: from, Len: block.Off - from}
				m.stopAt(OutOfBounds, r, writer-1, fmt.Sprintf("writes into %v, a gap between blocks, which is the caller's", gap))
				return
			}
		}
		from = max(from, block.End())
	}
}

// reference is the result of the first rank to return from a call.
type reference struct {
	rank  int32
	cells []entry
}

func (m *machine) checkIdentical(r *rankState, ro *role) {
	origin, n := originOf(ro.part, r.runningCall), ro.args.Dst.Len
	first, ok := m.references[origin]
	if !ok {
		first.rank = r.id
		for i := range ro.dst.len() {
			first.cells = append(first.cells, *ro.dst.at(i))
		}
		if m.references == nil {
			m.references = map[int32]reference{}
		}
		m.references[origin] = first
		return
	}
	i, j := 0, 0
	for at := 0; at < n; {
		ours, theirs := ro.dst.at(i), &first.cells[j]
		end := min(ours.end, theirs.end, n)
		if a, b := theirs.value, ours.value; a != b && m.values.shape(a) != m.values.shape(b) {
			where := ro.args.Dst.Slice(at, end)
			part := &m.program.Parts()[ro.part]
			rank := r.id
			m.found.add(Identical, func(t *teller) string {
				return fmt.Sprintf("%v is %s on rank %d but %s on rank %d, so floating-point results can differ between ranks",
					where, m.values.formula(a, part), first.rank, m.values.formula(b, part), rank)
			})
			return
		}
		at = end
		if ours.end == end {
			i++
		}
		if theirs.end == end {
			j++
		}
	}
}

// formula writes a correct value with ranks for its leaves, cut off if it is long.
func (vs *values) formula(id int32, part *coll.Part) string {
	const most = 12
	leaves := 0
	var write func(id int32, depth int) string
	write = func(id int32, depth int) string {
		switch v := vs.at(id); {
		case v.kind == inputValue:
			leaves++
			return fmt.Sprint("r", part.Call.Members().Rank(int(v.lo)))
		case leaves >= most || depth > most/2:
			return fmt.Sprintf("<%d ranks>", v.count)
		case v.kind == dividedValue:
			return fmt.Sprintf("%s/%d", write(v.a, depth+1), v.offset)
		case depth == 0:
			return write(v.a, 1) + "+" + write(v.b, 1)
		default:
			return "(" + write(v.a, depth+1) + "+" + write(v.b, depth+1) + ")"
		}
	}
	return write(id, 0)
}
