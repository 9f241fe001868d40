package sim

import (
	"github.com/collsim/collsim/internal/packed"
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
	e.jobs = append(e.jobs, job{ticket: q.ticket, stage: q.stage, flags: q.flags, source: source, peer: q.peer, channel: q.channel, request: id, amount: q.bytes})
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
	d := p.Overhead + p.ByteOverhead.For(max(j.amount-1, 0))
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
	start, slotEnd := e.occupy(j, p.Overhead+p.ByteOverhead.For(extra))
	d := departure{job: *j, kind: kind, ref: ref, piece: p, extra: extra, earliest: start + p.Overhead, slotEnd: slotEnd}
	if e.stretches {
		d.earliest = start + e.machine.stretch(e.me, start, p.Overhead)
	}
	if e.observer != nil {
		e.observer.handOver(&d)
	}
	if e.traffic != nil {
		e.enqueue(&d)
	} else {
		_, lastByte := e.depart(&d, 0, 0)
		e.sent(&d, lastByte)
	}
	return slotEnd
}

// depart passes a message through its sender's NIC, and returns when its first
// and last byte leave. delay is latency beyond that of its tier, and trip is 0 unless it is a flow.
func (e *engine) depart(d *departure, delay model.Time, trip int32) (firstByte, lastByte model.Time) {
	rk := &e.ranks[d.source]
	firstByte = max(d.earliest, rk.tx)
	lastByte = firstByte + d.piece.ByteGap.For(d.extra)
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
	*e.post(d.peer, at) = event{time: at, bytes: d.amount, rank: d.peer, from: d.source, ref: ref, code: code}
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
	p, extra := e.piece(ev.from, bytes, ev.flags()), max(bytes-1, 0)
	firstByte, wire := max(ev.time, rk.rx), p.ByteGap.For(extra)
	if rk.rx = firstByte + p.Gap + wire; rk.rx > model.MaxTime {
		fail(errOverflow)
	}
	// The CPU's work for each byte overlaps the NIC's.
	forCPU := firstByte + max(0, wire-p.ByteOverhead.For(extra))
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
	id = e.requests.add(request{bytes: ev.bytes, time: landed, peer: ev.from, channel: ev.channel(), other: other, stage: next, flags: ev.flags() << 1})
	e.requests.put(&e.rank.unexpected, e.me, false, id)
	return id
}

func (e *engine) deliver(id int32, ev *event, next stage, other int32, landed model.Time) {
	q := &e.requests.all[id]
	q.bytes, q.other, q.stage, q.flags = ev.bytes, other, next, q.flags|ev.flags()<<1
	e.setTimer(landed, cpuReady, id)
}
