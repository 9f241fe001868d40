package sim

import (
	"cmp"

	"github.com/collsim/collsim/internal/base/heap"
	"github.com/collsim/collsim/model"
)

// A transfer is a send and its receive, both posted.
type transfer struct {
	ready      model.Time
	bytes      int64
	from, to   int32
	send, recv opID
}

// A halfPort is one direction of a rank: 2r is out of rank r, and 2r+1 into it. A
// transfer waits at only one of its two ports, so that a thousand posted at
// once cost no more each than one alone.
type halfPort struct {
	free    model.Time
	waiting []transfer // heap
	armed   bool       // an event will release it
}

// hockney is the network of the Hockney model.
type hockney struct {
	model.Hockney
	engine *engine
	all    []halfPort
	// released lists the ports that may have a transfer to start at this instant.
	released []int32
	turns    []turn // heap
	loops    []transfer
}

// A turn is a free port with the first transfer that waits there.
type turn struct {
	transfer
	port int32
}

func newHockney(m model.Hockney, ranks int) *hockney {
	return &hockney{Hockney: m, all: make([]halfPort, 2*ranks)}
}

// loopback stands for the port of transfers to oneself, which end in the next round.
const loopback = -1

func (h *hockney) releasePort(id int32) {
	if id == loopback {
		for i := range h.loops {
			h.completeTransfer(&h.loops[i], h.engine.now)
		}
		h.loops = h.loops[:0]
		return
	}
	h.all[id].armed = false
	h.released = append(h.released, id)
}

// offer posts a send, which its receiver sees at once.
func (h *hockney) offer(t opID, peer int32, channel uint32, bytes int64) {
	to := &h.engine.ranks[peer]
	send, q := h.engine.requests.add(t, h.engine.me, channel, bytes)
	q.stage = takeAsk
	recv := h.engine.requests.take(&to.posted, peer, true, h.engine.me, channel)
	if recv == 0 {
		h.engine.requests.put(&to.unexpected, peer, false, send)
		return
	}
	h.engine.checkSize(peer, h.engine.me, bytes, h.engine.requests.all[recv].bytes)
	h.pair(send, peer, h.engine.requests.all[recv].opID)
	h.engine.requests.remove(recv)
}

// pair makes a transfer of a posted send and a receive of rank to.
func (h *hockney) pair(send, to int32, recv opID) {
	q := &h.engine.requests.all[send]
	t := transfer{ready: h.engine.now, bytes: q.bytes, from: q.peer, to: to, send: q.opID, recv: recv}
	h.engine.requests.remove(send)
	if t.from == t.to {
		h.loops = append(h.loops, t)
		h.engine.setTimer(h.engine.now, resourceFree, loopback)
		return
	}
	if len(h.all[2*t.from].waiting) == 0 {
		h.released = append(h.released, 2*t.from)
	}
	h.park(2*t.from, t)
}

func (h *hockney) park(id int32, t transfer) {
	p := &h.all[id]
	p.waiting = heap.Push(p.waiting, t, h.precedes)
}

func (h *hockney) precedes(a, b *transfer) bool {
	if order := cmp.Or(cmp.Compare(a.ready, b.ready), cmp.Compare(a.from, b.from)); order != 0 {
		return order < 0
	}
	return h.engine.compare(a.send, b.send) < 0
}

// startTransfers goes through the waiting transfers in the order of service,
// and starts each whose ports are both free.
func (h *hockney) startTransfers() {
	sooner := func(a, b *turn) bool { return h.precedes(&a.transfer, &b.transfer) }
	// consider gives a free port a turn, and has a busy one woken.
	consider := func(id int32) {
		switch p := &h.all[id]; {
		case len(p.waiting) == 0:
		case p.free <= h.engine.now:
			h.turns = heap.Push(h.turns, turn{p.waiting[0], id}, sooner)
		case !p.armed:
			p.armed = true
			h.engine.file(id/2, p.free, resourceFree, id)
		}
	}
	for _, id := range h.released {
		consider(id)
	}
	h.released = h.released[:0]
	for len(h.turns) > 0 {
		var next turn
		h.turns, next = heap.Pop(h.turns, sooner)
		if p := &h.all[next.port]; p.free <= h.engine.now {
			var t transfer
			p.waiting, t = heap.Pop(p.waiting, h.precedes)
			if other := 2*t.from + 2*t.to + 1 - next.port; h.all[other].free > h.engine.now {
				h.park(other, t)
				consider(other)
			} else {
				end := h.engine.now + h.Alpha + h.Beta.For(t.bytes)
				checkTime(end)
				p.free, h.all[other].free = end, end
				if h.engine.observer != nil {
					h.engine.observer.transfer(&t, h.engine.now, h.engine.now+h.Alpha, end)
				}
				h.completeTransfer(&t, end)
			}
		}
		consider(next.port)
	}
}

func (h *hockney) completeTransfer(t *transfer, at model.Time) {
	h.engine.complete(t.from, t.send, at)
	h.engine.complete(t.to, t.recv, at)
}
