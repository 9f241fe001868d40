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
	all []halfPort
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

func (e *engine) releasePort(id int32) {
	ps := e.hockney
	if id == loopback {
		for i := range ps.loops {
			e.completeTransfer(&ps.loops[i], e.now)
		}
		ps.loops = ps.loops[:0]
		return
	}
	ps.all[id].armed = false
	ps.released = append(ps.released, id)
}

// offer posts a send, which its receiver sees at once.
func (e *engine) offer(t opID, peer int32, channel uint32, bytes int64) {
	to := &e.ranks[peer]
	send, q := e.requests.add(t, e.me, channel, bytes)
	q.stage = takeAsk
	recv := e.requests.take(&to.posted, peer, true, e.me, channel)
	if recv == 0 {
		e.requests.put(&to.unexpected, peer, false, send)
		return
	}
	e.checkSize(peer, e.me, bytes, e.requests.all[recv].bytes)
	e.pair(send, peer, e.requests.all[recv].opID)
	e.requests.remove(recv)
}

// pair makes a transfer of a posted send and a receive of rank to.
func (e *engine) pair(send, to int32, recv opID) {
	q := &e.requests.all[send]
	t := transfer{ready: e.now, bytes: q.bytes, from: q.peer, to: to, send: q.opID, recv: recv}
	e.requests.remove(send)
	if t.from == t.to {
		e.hockney.loops = append(e.hockney.loops, t)
		e.setTimer(e.now, portFree, loopback)
		return
	}
	if len(e.hockney.all[2*t.from].waiting) == 0 {
		e.hockney.released = append(e.hockney.released, 2*t.from)
	}
	e.park(2*t.from, t)
}

func (e *engine) park(id int32, t transfer) {
	p := &e.hockney.all[id]
	p.waiting = heap.Push(p.waiting, t, e.precedes)
}

func (e *engine) precedes(a, b *transfer) bool {
	if order := cmp.Or(cmp.Compare(a.ready, b.ready), cmp.Compare(a.from, b.from)); order != 0 {
		return order < 0
	}
	return e.compare(a.send, b.send) < 0
}

// startTransfers goes through the waiting transfers in the order of service,
// and starts each whose ports are both free.
func (e *engine) startTransfers() {
	ps := e.hockney
	sooner := func(a, b *turn) bool { return e.precedes(&a.transfer, &b.transfer) }
	// consider gives a free port a turn, and has a busy one woken.
	consider := func(id int32) {
		switch p := &ps.all[id]; {
		case len(p.waiting) == 0:
		case p.free <= e.now:
			ps.turns = heap.Push(ps.turns, turn{p.waiting[0], id}, sooner)
		case !p.armed:
			p.armed = true
			e.file(id/2, p.free, portFree, id)
		}
	}
	for _, id := range ps.released {
		consider(id)
	}
	ps.released = ps.released[:0]
	for len(ps.turns) > 0 {
		var next turn
		ps.turns, next = heap.Pop(ps.turns, sooner)
		if p := &ps.all[next.port]; p.free <= e.now {
			var t transfer
			p.waiting, t = heap.Pop(p.waiting, e.precedes)
			if other := 2*t.from + 2*t.to + 1 - next.port; ps.all[other].free > e.now {
				e.park(other, t)
				consider(other)
			} else {
				end := e.now + ps.Alpha + ps.Beta.For(t.bytes)
				checkTime(end)
				p.free, ps.all[other].free = end, end
				if e.observer != nil {
					e.observer.transfer(&t, e.now, e.now+ps.Alpha, end)
				}
				e.completeTransfer(&t, end)
			}
		}
		consider(next.port)
	}
}

func (e *engine) completeTransfer(t *transfer, at model.Time) {
	e.complete(t.from, t.send, at)
	e.complete(t.to, t.recv, at)
}
