package traces

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// A walk runs the thread blocks of an MSCCL file without their data. Whether
// they finish does not depend on who goes first, so one walk decides it.
type walk struct {
	file    *MSCCL
	cursors []*cursor
	queue   []*cursor
	// slots is the capacity of a link. If it is bounded, a step is one message for each chunk.
	slots   int
	bounded bool
	// full lists the cursors that have waited for a slot since slots last grew.
	full []*cursor
	// order lists the steps as they end.
	order []place
}

// A cursor is how far a thread block has come.
type cursor struct {
	*threadBlock
	next           int // the step
	received, sent int // of that step's messages
	in, out        *fifo
	// awaited has the step that each of its own waits for, if any.
	awaited []signal
	// waiters lists, by step, those that wait for it to end.
	waiters        map[int][]*cursor
	queued, isFull bool
}

type signal struct {
	from *cursor
	step int
}

type fifo struct {
	held             int
	sender, receiver *cursor
}

// newWalk needs links that pair up. The error is for a wait that no step signals.
func (m *MSCCL) newWalk() (*walk, error) {
	w, fifos := &walk{file: m, slots: math.MaxInt}, map[linkKey]*fifo{}
	end := func(key linkKey) *fifo {
		if fifos[key] == nil {
			fifos[key] = &fifo{}
		}
		return fifos[key]
	}
	for _, g := range m.gpus {
		first := len(w.cursors)
		signalling := make([][]int, len(g.blocks))
		for i, b := range g.blocks {
			c := &cursor{threadBlock: b, in: end(b.in()), out: end(b.out()), awaited: make([]signal, len(b.steps)), waiters: map[int][]*cursor{}}
			for _, s := range b.steps {
				if s.sends {
					c.out.sender = c
				}
				if s.receives {
					c.in.receiver = c
				}
				if s.signals {
					signalling[i] = append(signalling[i], s.index)
				}
			}
			w.cursors = append(w.cursors, c)
			w.wake(c)
		}
		for _, c := range w.cursors[first:] {
			for i := range c.steps {
				s := &c.steps[i]
				if s.depBlock < 0 {
					continue
				}
				other, exists := slices.BinarySearchFunc(g.blocks, s.depBlock, func(b *threadBlock, id int) int { return cmp.Compare(b.id, id) })
				if !exists {
					return nil, flawf("deadlock", "a step waits for tb %d, which gpu %d does not have\nat %s", s.depBlock, g.id, m.at(c.threadBlock, s))
				}
				at, _ := slices.BinarySearch(signalling[other], s.depsOn)
				if at == len(signalling[other]) {
					return nil, flawf("deadlock", "a step waits for tb %d step %d, but neither that nor a later one has hasdep=\"1\"\nat %s", s.depBlock, s.depsOn, m.at(c.threadBlock, s))
				}
				c.awaited[i] = signal{w.cursors[first+other], signalling[other][at]}
			}
		}
	}
	return w, nil
}

func (w *walk) wake(c *cursor) {
	if !c.queued {
		c.queued, w.queue = true, append(w.queue, c)
	}
}

// run goes as far as it can. Thread blocks take turns a step at a time, as they roughly do on a GPU.
func (w *walk) run() {
	for len(w.queue) > 0 {
		c := w.queue[0]
		if w.queue, c.queued = w.queue[1:], false; c.next < len(c.steps) {
			w.advance(c)
		}
	}
}

func (c *cursor) waitsForSignal() bool {
	on := c.awaited[c.next]
	return on.from != nil && on.from.next <= on.step
}

func (w *walk) advance(c *cursor) {
	if on := c.awaited[c.next]; c.waitsForSignal() {
		on.from.waiters[on.step] = append(on.from.waiters[on.step], c)
		return
	}
	s, messages := &c.steps[c.next], 1
	if w.bounded {
		messages = max(s.count, 1)
	}
	// A step that forwards takes a message from its link before it has a slot to pass it on.
	toSend := messages - c.sent
	if s.receives {
		room := messages
		if s.sends {
			room = min(messages, c.sent+min(w.slots-c.out.held, messages)+1)
		}
		if n := min(c.in.held, room-c.received); n > 0 {
			c.in.held, c.received = c.in.held-n, c.received+n
			w.wake(c.in.sender)
		}
		toSend = c.received - c.sent
	}
	if s.sends {
		n := min(toSend, w.slots-c.out.held)
		if n > 0 {
			c.out.held, c.sent = c.out.held+n, c.sent+n
			w.wake(c.out.receiver)
		}
		if n < toSend && !c.isFull {
			c.isFull, w.full = true, append(w.full, c)
		}
	}
	if s.receives && c.received < messages || s.sends && c.sent < messages {
		return
	}
	for _, waiter := range c.waiters[c.next] {
		w.wake(waiter)
	}
	delete(c.waiters, c.next)
	w.order = append(w.order, place{c.threadBlock, s})
	c.next, c.received, c.sent = c.next+1, 0, 0
	w.wake(c)
}

// stuck returns the first thread block that has not ended, or nil.
func (w *walk) stuck() *cursor {
	if i := slices.IndexFunc(w.cursors, func(c *cursor) bool { return c.next < len(c.steps) }); i >= 0 {
		return w.cursors[i]
	}
	return nil
}

// cycle describes the thread blocks that wait for each other once the walk is stuck.
func (w *walk) cycle() string {
	var lines []string
	seen, c := map[*cursor]int{}, w.stuck()
	for seen[c] == 0 {
		s, on := &c.steps[c.next], c.awaited[c.next]
		line := w.file.at(c.threadBlock, s)
		switch seen[c] = len(lines) + 1; {
		case c.waitsForSignal():
			line, c = line+" waits for "+w.file.at(on.from.threadBlock, &on.from.steps[on.step]), on.from
		case s.sends && (!s.receives || c.received > c.sent):
			line, c = line+" waits for a slot on "+c.threadBlock.out().String(), c.out.receiver
		default:
			line, c = line+" waits for a message on "+c.threadBlock.in().String(), c.in.sender
		}
		lines = append(lines, line)
	}
	const shown = 8
	if lines = lines[seen[c]-1:]; len(lines) > shown {
		lines = append(lines[:shown], "and so on, back to the first")
	}
	return strings.Join(lines, "\n")
}

// fewestSlots returns the smallest capacity of links at which a file that has no
// other deadlock finishes. why describes the deadlock at the capacity given.
func (m *MSCCL) fewestSlots(given int) (slots int, why string) {
	w, _ := m.newWalk() // a first walk has passed
	w.slots, w.bounded = 1, true
	for w.run(); len(w.full) > 0 && len(w.order) < m.steps; w.run() {
		if w.slots == given {
			why = w.cycle()
		}
		for _, c := range w.full {
			c.isFull = false
			w.wake(c)
		}
		w.slots, w.full = w.slots+1, w.full[:0]
	}
	return w.slots, why
}
