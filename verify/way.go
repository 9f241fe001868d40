package verify

import (
	"fmt"
	"slices"
	"strings"
)

// A way follows one element of a member's input from step to step.
type way struct {
	origin, member int32
	coordinate     int
	holding        map[int32]bool // by value
	// source has, for each step that takes the element, the step that it has it
	// from, or that step itself if it reads the input.
	source map[step]step
}

func newWay(origin, member int32, coordinate int) *way {
	return &way{origin, member, coordinate, map[int32]bool{}, map[step]step{}}
}

// isIn reports whether a cell that begins at start holds the element.
func (w *way) isIn(vs *values, start int, c *cell) bool {
	x := w.coordinate - c.shift
	return x >= start && x < c.end && w.holds(vs, c.value)
}

func (w *way) holds(vs *values, id int32) bool {
	holds, ok := w.holding[id]
	if !ok {
		switch v := vs.at(id); v.kind {
		case inputValue:
			holds = v.lo == w.member && v.origin == w.origin
		case reducedValue:
			holds = w.holds(vs, v.a) || v.offset == 0 && w.holds(vs, v.b)
		case dividedValue:
			holds = w.holds(vs, v.a)
		case garbageValue:
		}
		w.holding[id] = holds
	}
	return holds
}

// read is told of each cell that an operation reads.
func (w *way) read(vs *values, r *rankState, reader int32, start int, c *cell, writer int32) {
	if !w.isIn(vs, start, c) {
		return
	}
	from := reader
	if writer != 0 {
		from = writer - 1
	}
	w.source[r.step(reader)] = r.step(from)
}

func (w *way) transfer(send, recv step) {
	if _, carries := w.source[send]; carries {
		w.source[recv] = send
	}
}

// tell lists the steps that bring the element to the last one, each on a line.
func (w *way) tell(t *teller, last step) string {
	hops := []step{last}
	for at := last; len(hops) <= len(w.source); {
		from, ok := w.source[at]
		if !ok || from == at {
			break
		}
		hops = append(hops, from)
		at = from
	}
	slices.Reverse(hops)
	const shown = 24
	var text strings.Builder
	for i, hop := range hops {
		switch left := len(hops) - shown; {
		case i < shown/2 || i >= shown/2+left:
			text.WriteString("\n  " + t.step(hop))
		case i == shown/2:
			fmt.Fprintf(&text, "\n  %d more steps", left)
		}
	}
	return text.String()
}
