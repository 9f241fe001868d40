package msccl

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
)

// A walk runs the thread blocks of a file without their data. Whether
// they finish does not depend on who goes first, so one walk decides it.
type walk struct {
	file    *File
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
	flags          []flag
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

// A reading is a way to tell which signal ends a wait.
type reading bool

const (
	// asWritten goes by the steps' indices.
	asWritten reading = false
	// asKernel goes by MSCCL's own count, in which a nop never signals, and has no number unless it has a dependency.
	asKernel reading = true
)

// A flag is a signal's number, with the step that raises it.
type flag struct{ number, step int }

func (b *threadBlock) flags(how reading) []flag {
	var all []flag
	number := 0
	for _, s := range b.steps {
		dropped := how == asKernel && s.isNop()
		if s.signals && !dropped {
			all = append(all, flag{number, s.index})
		}
		if !dropped || s.depBlock >= 0 {
			number++
		}
	}
	return all
}

// newWalk needs links that pair up. The flaw is a wait that no step signals.
func (m *File) newWalk(how reading) (*walk, *coll.Flaw) {
	w := &walk{file: m, slots: math.MaxInt}
	fifos := map[linkKey]*fifo{}
	end := func(key linkKey) *fifo {
		if fifos[key] == nil {
			fifos[key] = &fifo{}
		}
		return fifos[key]
	}
	for _, g := range m.gpus {
		first := len(w.cursors)
		for _, b := range g.blocks {
			c := &cursor{
				threadBlock: b, in: end(b.in()), out: end(b.out()), flags: b.flags(how),
				awaited: make([]signal, len(b.steps)), waiters: map[int][]*cursor{},
			}
			for _, s := range b.steps {
				if s.sends {
					c.out.sender = c
				}
				if s.receives {
					c.in.receiver = c
				}
			}
			w.cursors = append(w.cursors, c)
			w.wake(c)
		}
		for _, c := range w.cursors[first:] {
			if flaw := m.findSignals(c, w.cursors[first:], how); flaw != nil {
				return nil, flaw
			}
		}
	}
	return w, nil
}

// findSignals fills in what the steps of a cursor wait for, among the cursors of its GPU.
func (m *File) findSignals(c *cursor, onGPU []*cursor, how reading) *coll.Flaw {
	steps := c.steps
	for how == asKernel && len(steps) > 0 && steps[len(steps)-1].isNop() { // they wait for no step's sake
		steps = steps[:len(steps)-1]
	}
	for i := range steps {
		p := place{c.threadBlock, &steps[i]}
		if p.depBlock < 0 {
			continue
		}
		index, exists := slices.BinarySearchFunc(onGPU, p.depBlock,
			func(c *cursor, id int) int { return cmp.Compare(c.id, id) })
		if !exists {
			return m.stepFlaw(p, fault.Deadlock, "a step waits for tb %d, which gpu %d does not have", p.depBlock, c.gpu)
		}
		other := onGPU[index]
		at, _ := slices.BinarySearchFunc(other.flags, p.depsOn,
			func(f flag, n int) int { return cmp.Compare(f.number, n) })
		switch {
		case at < len(other.flags):
			c.awaited[i] = signal{other, other.flags[at].step}
		case how == asKernel:
			return m.stepFlaw(p, fault.LoaderLimit,
				"a step would wait for ever for tb %d step %d, since in MSCCL a nop never signals, "+
					"and has no number unless it has a dependency: remove such nops, and put hasdep on another step",
				p.depBlock, p.depsOn)
		default:
			return m.stepFlaw(p, fault.Deadlock,
				"a step waits for tb %d step %d, but neither that nor a later one has hasdep=\"1\"",
				p.depBlock, p.depsOn)
		}
	}
	return nil
}

func (w *walk) wake(c *cursor) {
	if !c.queued {
		c.queued = true
		w.queue = append(w.queue, c)
	}
}

// run goes as far as it can. Thread blocks take turns a step at a time, as they roughly do on a GPU.
func (w *walk) run() {
	for len(w.queue) > 0 {
		c := w.queue[0]
		w.queue = w.queue[1:]
		c.queued = false
		if c.next < len(c.steps) {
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
			c.in.held -= n
			c.received += n
			w.wake(c.in.sender)
		}
		toSend = c.received - c.sent
	}
	if s.sends {
		n := min(toSend, w.slots-c.out.held)
		if n > 0 {
			c.out.held += n
			c.sent += n
			w.wake(c.out.receiver)
		}
		if n < toSend && !c.isFull {
			c.isFull = true
			w.full = append(w.full, c)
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
	c.next++
	c.received, c.sent = 0, 0
	w.wake(c)
}

// stuck returns the first thread block that has not ended, or nil.
func (w *walk) stuck() *cursor {
	if i := slices.IndexFunc(w.cursors, func(c *cursor) bool { return c.next < len(c.steps) }); i >= 0 {
		return w.cursors[i]
	}
	return nil
}

// flaw adds to a text the thread blocks that wait for each other, once the walk is stuck.
func (w *walk) flaw(kind fault.Kind, text string) *coll.Flaw {
	var lines []string
	seen := map[*cursor]int{} // the number of its line, from 1
	c := w.stuck()
	for seen[c] == 0 {
		what, next := w.waitOf(c)
		lines = append(lines, w.file.at(c.place())+" waits for "+what)
		seen[c] = len(lines)
		c = next
	}
	const shown = 8
	lines = lines[seen[c]-1:]
	if len(lines) > shown {
		lines = append(lines[:shown], "and so on, back to the first")
	}
	return w.file.flawAt(c.place(), kind, "%s\n%s", text, strings.Join(lines, "\n"))
}

func (c *cursor) place() place { return place{c.threadBlock, &c.steps[c.next]} }

// waitOf returns what a stuck cursor waits for, and who should provide it.
func (w *walk) waitOf(c *cursor) (string, *cursor) {
	switch s, on := c.place(), c.awaited[c.next]; {
	case c.waitsForSignal():
		return w.file.at(place{on.from.threadBlock, &on.from.steps[on.step]}), on.from
	case s.sends && (!s.receives || c.received > c.sent):
		return "a slot on " + c.threadBlock.out().String(), c.out.receiver
	}
	return "a message on " + c.threadBlock.in().String(), c.in.sender
}

// checkSlots returns a flaw if links need more than the given slots, for a file that has no other deadlock.
// has ends the message's first line.
func (m *File) checkSlots(how reading, given int, kind fault.Kind, has string) *coll.Flaw {
	w, _ := m.newWalk(how) // a first walk has passed
	w.slots, w.bounded = given, true
	w.run()
	if w.stuck() == nil {
		return nil
	}
	flaw := w.flaw(kind, "")
	for len(w.full) > 0 && len(w.order) < m.steps {
		for _, c := range w.full {
			c.isFull = false
			w.wake(c)
		}
		w.full = w.full[:0]
		w.slots++
		w.run()
	}
	flaw.Message = fmt.Sprintf("links need %d slots, and %s%s", w.slots, has, flaw.Message)
	return flaw
}
