package sim

import (
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// The request and the reply of a rendezvous are single packets, which a link
// carries between those of other messages. So they use no port's queue.

// outgoing counts a rank's rendezvous sends that have no reply yet. If there is one, peers is its receiver.
type outgoing struct{ count, peers int32 }

func (e *engine) countOutgoing(peer, change int32) {
	if e.outgoing != nil {
		e.outgoing[e.me].count += change
		e.outgoing[e.me].peers ^= peer
	}
}

// opposed returns the cost of data that meets a message the other way. whole is the length of all its parts.
func (c *cost) opposed(whole int64) *cost {
	slower := *c
	delay := model.PerByte(c.path.BySize.Opposed.At(whole) - 1).For(int64(c.Wire))
	slower.busy += delay
	slower.lead += delay
	return &slower
}

// interleaves reports whether the data of a send needs no turn, since links share the NIC out. Among many
// transfers that changes little, and sharing links out among all of an alltoall would take minutes.
func (e *engine) interleaves(j *job) bool {
	if e.outgoing == nil || e.outgoing[e.me].count > strands {
		return false
	}
	path := e.path(j.peer, j.flags)
	return path.Interleaved && path.Shared
}

func (e *engine) sendAsk(j *job) {
	switch {
	case e.isPulled(j.peer, j.amount, j.flags):
	case e.interleaves(j):
		e.requests.all[j.request].interleaved = true
	default:
		e.takeTurn(j)
	}
	e.sendControl(j, sendRequest, j.request)
}

func (e *engine) takeAsk(j *job) {
	if e.isPulled(j.peer, j.amount, j.flags) {
		e.takePull(j)
		return
	}
	path, q := e.path(j.peer, 0), &e.requests.all[j.request]
	_, end := e.occupy(j, path.TakeControl(), 0)
	q.stage = sendGrant
	q.opposed = e.outgoing != nil && e.outgoing[e.me] == outgoing{1, j.peer}
	if e.observer != nil && path.Setup > 0 {
		e.observer.setUp(e.me, j, end+path.Setup)
	}
	e.setTimer(end+path.Setup, cpuReady, j.request)
}

func (e *engine) sendGrant(j *job) {
	pulled := e.isPulled(j.peer, j.amount, j.flags)
	j.amount = int64(j.request)
	e.sendControl(j, sendReply, e.requests.all[j.request].other)
	if pulled {
		e.endPull(j, e.departure.earliest)
	}
}

func (e *engine) takeGrant(j *job) {
	_, end := e.occupy(j, e.path(j.peer, 0).TakeControl(), 0)
	e.countOutgoing(j.peer, -1)
	if e.isPulled(j.peer, j.amount, j.flags) {
		e.requests.remove(j.request)
		e.complete(e.me, j.opID, end)
		return
	}
	if e.isPulled(j.peer, j.amount, j.flags&packed.Device) { // it would have been, but for the receiver's memory
		e.takeTurn(j)
	}
	e.requests.all[j.request].stage = sendBulk
	e.setTimer(end, cpuReady, j.request)
}

// sendControl serves a request or a reply, which costs as an empty message in
// host memory. send is the request of the send that it is about.
func (e *engine) sendControl(j *job, kind eventKind, send int32) {
	d := &e.departure
	d.stage, d.source = j.stage, e.me
	d.peer, d.channel = j.peer, j.channel
	d.amount, d.flags = j.amount, j.flags&packed.Device
	d.kind, d.ref = kind, send
	d.cost.path = e.path(j.peer, 0)
	if kind == sendRequest && e.furtherPorts != nil {
		d.out, _ = d.ports(e.fabric, d.cost.path, false)
	}
	d.port = e.portID(e.me, d.out)
	_, d.earliest = e.occupy(j, d.cost.path.Pieces[0].Overhead, 0)
	if e.observer != nil {
		e.observer.handOver(d)
	}
	if tr := e.traffic; tr != nil && kind == sendRequest && tr.lines[d.port].lastEager != 0 {
		ahead := &tr.transits[tr.lines[d.port].lastEager]
		ahead.followers = append(ahead.followers, *d)
		return
	}
	e.departControl(d)
}

// departControl puts a request or a reply on the wire. Messages must match in
// order, so a request overtakes no eager message of its port. That costs it
// little, since its data could not pass those either.
func (e *engine) departControl(d *departure) {
	leaves := d.earliest
	if d.kind == sendRequest {
		leaves = e.port(d.port).inOrder(leaves)
	}
	at := leaves + e.farther(d) + d.cost.path.MatchDelay
	if tr := e.traffic; tr != nil && e.fabric.Delays() {
		var delay model.Time
		tr.route, delay = e.fabric.Route(tr.route[:0], d.message(d.cost.path, false))
		at += delay
	}
	if e.observer != nil {
		e.observer.departControl(e, d, leaves)
	}
	code := uint32(d.kind) | uint32(d.flags)*deviceBit | d.channel<<channelShift
	from, to := e.ends(d.source, d.peer)
	e.post(to, at).set(at, d.amount, to, from, d.ref, code)
}

// arriveControl queues a request or a reply for the current rank's CPU. Each
// tells in which memory the buffer at the other end is.
func (e *engine) arriveControl(ev *event) {
	path := e.path(ev.from, 0)
	landed := ev.time + path.Pieces[0].Latency - path.MatchDelay
	id := ev.ref
	if ev.kind() == sendRequest {
		id = e.match(ev, takeAsk, ev.ref, landed)
	} else {
		q := &e.requests.all[id]
		q.stage, q.other = takeGrant, int32(ev.bytes)
		q.flags = bulkFlags(q.flags, ev.flags())
		e.rank.handshakes--
		e.setTimer(landed, cpuReady, id)
	}
	if e.observer != nil {
		e.observer.arriveControl(e.me, ev, id, landed)
	}
}
