package packed

import "slices"

// Events is the consumer's state of one numbered family of events. Events that
// fire in order take no room.
type Events struct {
	next    int32   // all below have fired
	ahead   []int32 // those above that have too
	waiting []waiter
}

type waiter struct{ event, lane int32 }

// Await reports whether event i has fired, and otherwise notes that lane waits for it.
func (e *Events) Await(i, lane int32) (fired bool) {
	if i < e.next || slices.Contains(e.ahead, i) {
		return true
	}
	e.waiting = append(e.waiting, waiter{i, lane})
	return false
}

// Fire fires event i, and appends the lanes that waited for it to ready.
func (e *Events) Fire(i int32, ready []int32) []int32 {
	e.ahead = append(e.ahead, i)
	for at := slices.Index(e.ahead, e.next); at >= 0; at = slices.Index(e.ahead, e.next) {
		e.ahead = slices.Delete(e.ahead, at, at+1)
		e.next++
	}
	e.waiting = slices.DeleteFunc(e.waiting, func(w waiter) bool {
		if w.event == i {
			ready = append(ready, w.lane)
		}
		return w.event == i
	})
	return ready
}
