package loggopsim

import (
	"github.com/collsim/collsim/internal/base/heap"
	"github.com/collsim/collsim/internal/format/goal"
	"github.com/collsim/collsim/model"
)

// LogGOPSim puts an event that finds its CPU or NIC busy back into the queue, at
// the time when they are free and in its old place among ties. Where n events
// wait for one CPU, each is put back up to n times. Here they wait in a line, and
// only its first is in the queue. The order is the same, since a clock that is
// ahead does not change before its time has come.

// A gate names the clocks that an event waits for. nic is nil for a computation.
type gate struct{ cpu, nic *model.Time }

func (g gate) opens() model.Time {
	if g.nic == nil {
		return *g.cpu
	}
	return max(*g.cpu, *g.nic)
}

// A line is the events that wait at one gate until one time.
type line struct {
	until  model.Time
	events []event // a heap by seq
}

func older(a, b *event) bool { return a.seq < b.seq }

// gateOf returns the gate of an event. The posting of a receive has none.
func (s *simulation) gateOf(ev event) (g gate, found bool) {
	h := &s.hosts[ev.rank]
	switch op := &h.Ops[ev.op]; {
	case ev.arrival:
		receiver := &s.hosts[op.Peer]
		return gate{&receiver.cpu[op.CPU], &receiver.rx[op.NIC]}, true
	case op.Kind == goal.Send:
		return gate{&h.cpu[op.CPU], &h.tx[op.NIC]}, true
	default:
		return gate{cpu: &h.cpu[op.CPU]}, op.Kind == goal.Calc
	}
}

// admit reports whether an event from the queue may run now. If not, it makes it wait.
func (s *simulation) admit(ev event) bool {
	g, found := s.gateOf(ev)
	if !found {
		return true
	}
	if ev.leads {
		return s.admitFirst(ev, g)
	}
	if g.opens() <= ev.time {
		return true
	}
	s.wait(ev, g)
	return false
}

// admitFirst is admit for an event that was the first of its line when it was queued.
func (s *simulation) admitFirst(ev event, g gate) bool {
	l := s.lines[g]
	if l == nil || l.until != ev.time || l.events[0].seq != ev.seq {
		return false // the line has changed since, and was queued again then
	}
	open := g.opens() <= ev.time
	if open {
		l.events, _ = heap.Pop(l.events, older)
	} else {
		l.until = g.opens()
	}
	if len(l.events) == 0 {
		delete(s.lines, g)
	} else {
		s.queueFirst(l)
	}
	return open
}

// wait defers an event until its gate opens. Most wait only once, and need no line.
func (s *simulation) wait(ev event, g gate) {
	ev.time = g.opens()
	var l *line
	if ev.deferred {
		l = s.lines[g]
		if l == nil {
			l = &line{}
			s.lines[g] = l
		}
	}
	if l == nil || l.until > ev.time { // an empty message can set a clock back
		ev.deferred = true
		s.queue = heap.Push(s.queue, ev, sooner)
		return
	}
	l.events = heap.Push(l.events, ev, older)
	if l.until < ev.time || l.events[0].seq == ev.seq {
		l.until = ev.time
		s.queueFirst(l)
	}
}

func (s *simulation) queueFirst(l *line) {
	first := l.events[0]
	first.time = l.until
	first.leads = true
	s.queue = heap.Push(s.queue, first, sooner)
}
