package sim

import (
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// stage is what an operation next needs the CPU for. A rendezvous goes through
// the last six in turn.
type stage uint8

const (
	computing stage = iota
	sendEager
	sendAsk
	takeAsk
	sendGrant
	takeGrant
	sendBulk
	takeData // eager or bulk
)

// claimFor queues a request of the current rank for the CPU.
func (e *engine) claimFor(id int32) {
	q := &e.requests.all[id]
	source := e.me
	if q.stage == takeAsk || q.stage == takeGrant || q.stage == takeData {
		source = q.peer
	}
	j := e.claim(q.ticket, q.stage, q.bytes)
	j.flags, j.source, j.peer, j.channel, j.request = q.flags, source, q.peer, q.channel, id
}

// claim queues a job of the current rank, for the caller to fill in further.
func (e *engine) claim(t ticket, s stage, amount int64) *job {
	e.jobs = append(e.jobs, job{})
	j := &e.jobs[len(e.jobs)-1]
	j.ticket, j.stage, j.source, j.amount = t, s, e.me, amount
	return j
}

// piece returns the costs of a message between the current rank and a peer.
func (e *engine) piece(peer int32, bytes int64, flags packed.Flags) *model.Piece {
	if e.machine == nil {
		return &e.uniform
	}
	return e.machine.tier(e.me, peer, flags).At(bytes)
}

// occupy reserves the current rank's CPU, and returns when the slot starts and ends.
// Claims come in the order of service, so none ever has to be retried.
func (e *engine) occupy(j *job, d model.Time) (start, end model.Time) {
	if start = max(e.now, e.rank.cpu); e.stretches {
		d = e.machine.stretch(e.me, start, d)
	}
	if e.rank.cpu = start + d; e.rank.cpu > model.MaxTime {
		fail(errOverflow)
	}
	if e.observer != nil {
		e.observer.slot(e, j, start, e.rank.cpu)
	}
	return start, e.rank.cpu
}

func (e *engine) serve(j *job) {
	switch j.stage {
	case computing:
		_, end := e.occupy(j, model.Time(j.amount))
		if e.graph != nil {
			e.completeOp(e.me, j.owner, end)
		} else {
			e.setTimer(end, wake, j.owner)
		}
	case sendEager:
		e.complete(e.me, j.ticket, e.transmit(j, eagerData, j.amount, 0))
	case takeData:
		e.takeData(j)
	case sendAsk:
		j.flags = 0 // control messages are in host memory
		e.transmit(j, sendRequest, 0, j.request)
	case takeAsk, takeGrant:
		_, end := e.occupy(j, e.piece(j.peer, 0, 0).Overhead)
		e.requests.all[j.request].stage++
		e.setTimer(end, cpuReady, j.request)
	case sendGrant:
		j.amount, j.flags = int64(j.request), 0
		e.transmit(j, sendReply, 0, e.requests.all[j.request].other)
	case sendBulk:
		e.transmit(j, bulkData, j.amount, e.requests.all[j.request].other)
		e.requests.remove(j.request)
	}
}

// takeData serves a receive. Its flags are those of a copy from the sender's buffer.
func (e *engine) takeData(j *job) {
	p := e.piece(j.peer, j.amount, j.flags>>1)
	_, d := e.durations(p, j.amount)
	d += p.Overhead
	if j.flags == packed.Device { // the sender paid only for host memory
		d += max(0, e.piece(j.peer, j.amount, packed.Device).Lone(j.amount)-p.Lone(j.amount))
	}
	_, end := e.occupy(j, d)
	trip := e.requests.all[j.request].other
	if e.requests.remove(j.request); trip != 0 {
		e.take(trip, j.ticket, end)
	} else {
		e.complete(e.me, j.ticket, end)
	}
}

// transmit has the CPU hand bytes for the job's peer to the NIC, and returns when that slot ends.
func (e *engine) transmit(j *job, kind eventKind, bytes int64, ref int32) model.Time {
	p, extra := e.piece(j.peer, bytes, j.flags), max(bytes-1, 0)
	wire, perByte := e.durations(p, bytes)
	start, slotEnd := e.occupy(j, p.Overhead+perByte)
	d := &e.departure
	d.ticket, d.stage, d.flags, d.source, d.peer, d.channel, d.amount = j.ticket, j.stage, j.flags, j.source, j.peer, j.channel, j.amount
	d.kind, d.ref, d.piece, d.extra, d.wire, d.earliest, d.slotEnd = kind, ref, p, extra, wire, start+p.Overhead, slotEnd
	if e.stretches {
		d.earliest = start + e.machine.stretch(e.me, start, p.Overhead)
	}
	if e.observer != nil {
		e.observer.handOver(d)
	}
	if e.traffic != nil {
		e.enqueue(d)
	} else {
		_, lastByte := e.depart(d, 0, 0)
		e.sent(d, lastByte)
	}
	return slotEnd
}

// depart passes a message through its sender's NIC, and returns when its first
// and last byte leave. delay is latency beyond that of its tier, and trip is 0 unless it is a flow.
func (e *engine) depart(d *departure, delay model.Time, trip int32) (firstByte, lastByte model.Time) {
	rk := &e.ranks[d.source]
	firstByte = max(d.earliest, rk.tx)
	lastByte = firstByte + d.wire
	if rk.tx = lastByte + d.piece.Gap; rk.tx > model.MaxTime {
		fail(errOverflow)
	}
	at, ref, code := firstByte+d.piece.Latency, d.ref, uint32(d.kind)|d.channel<<channelShift
	if m := e.machine; m != nil {
		at, code = firstByte+delay+m.envelope[m.network.Distance(d.source, d.peer)], code|uint32(d.flags)*deviceBit
		if trip != 0 {
			ref, code = trip, code|tripBit
		}
	}
	if e.observer != nil {
		e.observer.depart(d, firstByte, lastByte)
	}
	e.post(d.peer, at).set(at, d.amount, d.peer, d.source, ref, code)
	return firstByte, lastByte
}

// sent completes a rendezvous send.
func (e *engine) sent(d *departure, lastByte model.Time) {
	if e.observer != nil {
		e.observer.sent(d, lastByte)
	}
	if d.kind == bulkData {
		e.complete(d.source, d.ticket, max(d.slotEnd, lastByte))
	}
}

// arrive passes a message through the current rank's NIC, and queues it for the
// CPU, or among the unexpected if its receive has not been posted.
func (e *engine) arrive(ev *event) {
	rk, kind, bytes := e.rank, ev.kind(), ev.bytes
	if kind == sendRequest || kind == sendReply {
		bytes = 0
	}
	p, firstByte := e.piece(ev.from, bytes, ev.flags()), max(ev.time, rk.rx)
	wire, perByte := e.durations(p, bytes)
	if rk.rx = firstByte + p.Gap + wire; rk.rx > model.MaxTime {
		fail(errOverflow)
	}
	// The CPU's work for each byte overlaps the NIC's.
	forCPU := firstByte + max(0, wire-perByte)
	landed, ref, trip := forCPU, ev.ref, int32(0)
	if m := e.machine; m != nil {
		if landed += p.Latency - m.envelope[m.network.Distance(ev.from, e.me)]; ev.code&tripBit != 0 {
			ref, trip = e.traffic.trips[ref].ref, ref
		}
	}
	id := ref
	switch kind {
	case sendReply:
		e.requests.all[id].stage, e.requests.all[id].other = takeGrant, int32(ev.bytes)
		e.setTimer(landed, cpuReady, id)
	case bulkData:
		e.deliver(id, ev, takeData, trip, landed)
	case sendRequest:
		id = e.match(ev, takeAsk, ref, landed)
	default:
		id = e.match(ev, takeData, trip, landed)
	}
	if e.observer != nil {
		e.observer.arrive(e.me, ev, id, passage{firstByte, firstByte + wire, rk.rx, forCPU, landed})
	}
}

// match gives a message to its receive, or files it as unexpected, and returns the request.
func (e *engine) match(ev *event, next stage, other int32, landed model.Time) int32 {
	if e.rank.lone.peer != 0 {
		e.spill()
	}
	id := e.requests.take(&e.rank.posted, e.me, true, ev.from, ev.channel())
	if id != 0 {
		e.checkSize(e.me, ev.from, ev.bytes, e.requests.all[id].bytes)
		e.deliver(id, ev, next, other, landed)
		return id
	}
	id, q := e.requests.add(ticket{}, ev.from, ev.channel(), ev.bytes)
	q.time, q.other, q.stage, q.flags = landed, other, next, ev.flags()<<1
	e.requests.put(&e.rank.unexpected, e.me, false, id)
	return id
}

func (e *engine) deliver(id int32, ev *event, next stage, other int32, landed model.Time) {
	q := &e.requests.all[id]
	q.bytes, q.other, q.stage, q.flags = ev.bytes, other, next, q.flags|ev.flags()<<1
	if next != takeData || !e.takeInTurn(id, q, landed) {
		e.setTimer(landed, cpuReady, id)
	}
}
