package verify

import (
	"slices"
	"sort"
)

// This file answers from a rank's own dependencies whether one operation
// completes before another starts. A no is not final: see history.go.
//
// The operations are dealt into strands, in each of which they start in order;
// a lane is one strand. A clock says how far each other strand is known to be.

type strand struct {
	tail  int32
	marks []mark // where its clock changes
}

type mark struct {
	from  int32
	clock []tick // by strand
}

// A tick says that a strand's operations up to index have started.
type tick struct{ strand, index int32 }

// widest bounds a clock. Forgetting ticks only sends more questions to the history.
const widest = 1 << 10

// clockWork is scratch for place.
type clockWork struct {
	deps    []dep
	known   []int32 // by strand: the highest index, plus 1
	touched []int32
}

func (w *clockWork) learn(t tick) {
	if w.known[t.strand] == 0 {
		w.touched = append(w.touched, t.strand)
	}
	w.known[t.strand] = max(w.known[t.strand], t.index+1)
}

// place returns the strand of a new operation: one whose tail it follows, or else a new one.
func (w *clockWork) place(r *rankState, index int32, deps []dep) int32 {
	if len(deps) > 0 {
		s := r.ops.strand(deps[0].index())
		last := int32(0)
		same := true
		for _, d := range deps {
			last, same = max(last, d.index()), same && r.ops.strand(d.index()) == s
		}
		if same && r.strands[s].tail == last {
			r.strands[s].tail = index
			return s
		}
	}
	clock := w.merge(r, deps)
	s := int32(len(r.strands))
	if i := slices.IndexFunc(clock, func(t tick) bool { return r.strands[t.strand].tail == t.index }); i >= 0 {
		s = clock[i].strand
	} else {
		r.strands = append(r.strands, strand{})
	}
	r.strands[s].tail = index
	if len(clock) > 0 {
		r.strands[s].marks = append(r.strands[s].marks, mark{index, clock})
	}
	return s
}

// merge returns all that is known once deps are met.
func (w *clockWork) merge(r *rankState, deps []dep) []tick {
	if len(deps) == 0 {
		return nil
	}
	w.known, w.touched = append(w.known, make([]int32, max(0, len(r.strands)-len(w.known)))...), w.touched[:0]
	for _, d := range deps {
		w.learn(tick{r.ops.strand(d.index()), d.index()})
	}
	for _, s := range w.touched { // the range is over those touched so far
		for _, t := range r.clockOf(w.known[s] - 1) {
			w.learn(t)
		}
	}
	kept := w.touched
	if len(kept) > widest && r.stored {
		slices.SortFunc(kept, func(a, b int32) int { return int(w.known[b] - w.known[a]) })
		kept = kept[:widest/8]
	}
	slices.Sort(kept)
	clock := make([]tick, len(kept))
	for i, s := range kept {
		clock[i] = tick{s, w.known[s] - 1}
	}
	for _, s := range w.touched {
		w.known[s] = 0
	}
	return clock
}

func (r *rankState) clockOf(index int32) []tick {
	marks := r.strands[r.ops.strand(index)].marks
	if i := sort.Search(len(marks), func(i int) bool { return marks[i].from > index }); i > 0 {
		return marks[i-1].clock
	}
	return nil
}

// startsBefore reports whether operation a has started when b starts.
func (r *rankState) startsBefore(a, b int32) bool {
	s := r.ops.strand(a)
	if a > b || s == r.ops.strand(b) {
		return a <= b
	}
	clock := r.clockOf(b)
	i, ok := slices.BinarySearchFunc(clock, s, func(t tick, s int32) int { return int(t.strand - s) })
	return ok && clock[i].index >= a
}

// observer returns the first operation that waits for the completion of a, or 0.
func (m *machine) observer(r *rankState, a int32) int32 {
	if slot := r.ops.slot(a); slot > 0 {
		return m.nodes.at(slot).observer
	}
	return -r.ops.slot(a)
}

// observe notes that operation by waits for the completion of a.
func (m *machine) observe(r *rankState, a, by int32) {
	switch first, slot := m.observer(r, a), r.ops.slot(a); {
	case first == 0 && slot > 0:
		m.nodes.at(slot).observer = by
	case first == 0:
		r.ops.setObserver(a, by)
	case !r.startsBefore(first, by):
		if r.observers == nil {
			r.observers = map[int32][]int32{}
		}
		r.observers[a] = append(r.observers[a], by)
	}
}

// completesBefore reports whether the rank's own dependencies have a complete before b starts.
func (m *machine) completesBefore(r *rankState, a, b int32) bool {
	if m.inBursts { // which keep no dependencies
		return false
	}
	if a < r.runningFrom || r.ops.isLongSettled(a, b) {
		return true
	}
	if first := m.observer(r, a); first == 0 || r.startsBefore(first, b) {
		return first != 0
	}
	others := r.observers[a]
	_, direct := slices.BinarySearch(others, b)
	return direct || slices.ContainsFunc(others, func(by int32) bool { return r.startsBefore(by, b) })
}
