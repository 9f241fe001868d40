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

// isControl reports whether the stage is one of a request or a reply.
func (s stage) isControl() bool { return s >= sendAsk && s <= takeGrant }

// claimFor queues a request of the current rank for the CPU.
func (e *engine) claimFor(id int32) {
	q := &e.requests.all[id]
	source := e.me
	if q.stage == takeAsk || q.stage == takeGrant || q.stage == takeData {
		source = q.peer
	}
	j := e.claim(q.ticket, q.stage, q.bytes)
	j.flags = q.flags
	j.source = source
	j.peer = q.peer
	j.channel = q.channel
	j.request = id
	j.partial = q.partial
}

// claim queues a job of the current rank, for the caller to fill in further.
func (e *engine) claim(t ticket, s stage, amount int64) *job {
	e.jobs = append(e.jobs, job{})
	j := &e.jobs[len(e.jobs)-1]
	j.ticket = t
	j.stage = s
	j.source = e.me
	j.amount = amount
	return j
}

// piece returns the costs of a message between the current rank and a peer.
// Its flags are Device for the sender's buffer, and crossing.
func (e *engine) piece(peer int32, bytes int64, flags packed.Flags) *model.Piece {
	if e.machine == nil {
		return &e.uniform
	}
	return e.machine.tier(e.me, peer, flags).At(bytes)
}

// envelope returns how long after it leaves a message is matched.
func (e *engine) envelope(from, to int32) model.Time {
	if e.machine == nil {
		return e.uniform.Latency
	}
	return e.machine.envelope[e.machine.network.Distance(from, to)]
}

// eagerLimit returns the largest eager message between the current rank and a peer.
func (e *engine) eagerLimit(peer int32, flags packed.Flags) int64 {
	if e.machine == nil {
		return e.net.EagerLimit
	}
	return e.machine.tier(e.me, peer, flags).EagerLimit
}

func (e *engine) serve(j *job) {
	switch j.stage {
	case computing:
		_, end := e.occupy(j, model.Time(j.amount), 0)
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
		e.takeTurn(j.request)
		e.sendControl(j, sendRequest, j.request)
	case takeAsk, takeGrant:
		_, end := e.occupy(j, e.piece(j.peer, 0, 0).Overhead, 0)
		e.requests.all[j.request].stage++
		e.setTimer(end, cpuReady, j.request)
	case sendGrant:
		j.amount = int64(j.request)
		e.sendControl(j, sendReply, e.requests.all[j.request].other)
	case sendBulk:
		e.sendInTurn(j)
	}
}

// takeData serves a receive. Its flags are those of a copy from the sender's buffer.
func (e *engine) takeData(j *job) {
	p := e.piece(j.peer, j.amount, j.flags>>1)
	_, perByte := e.durations(p, j.amount)
	d, bulk := p.Overhead+perByte, model.Time(0)
	if e.cpus != nil && j.amount > e.eagerLimit(j.peer, j.flags>>1) {
		bulk = perByte
	}
	if e.machine != nil && j.flags&packed.Device != j.flags>>1 {
		d = e.machine.takeAcross(j.peer, e.me, j.flags>>1, j.amount, d)
	}
	_, end := e.occupy(j, d, bulk)
	trip := e.requests.all[j.request].other
	e.requests.remove(j.request)
	if trip != 0 {
		e.take(trip, j.ticket, end)
	} else if !j.partial {
		e.complete(e.me, j.ticket, end)
	}
}

// transmit has the CPU hand bytes for the job's peer to the NIC, and returns when that slot ends.
func (e *engine) transmit(j *job, kind eventKind, bytes int64, ref int32) model.Time {
	p, extra := e.piece(j.peer, bytes, j.flags), max(bytes-1, 0)
	wire, perByte := e.durations(p, bytes)
	bulk := model.Time(0)
	if kind == bulkData {
		bulk = perByte
	}
	start, slotEnd := e.occupy(j, p.Overhead+perByte, bulk)
	d := &e.departure
	d.ticket = j.ticket
	d.stage = j.stage
	d.flags = j.flags
	d.source = j.source
	d.peer = j.peer
	d.channel = j.channel
	d.amount = j.amount
	d.kind = kind
	d.ref = ref
	d.piece = p
	d.extra = extra
	d.wire = wire
	d.earliest = start + p.Overhead
	d.slotEnd = slotEnd
	d.partial = j.partial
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
	if d.kind == eagerData {
		firstByte = max(firstByte, rk.lastEnvelope)
		rk.lastEnvelope = firstByte
	}
	lastByte = firstByte + d.wire
	if rk.tx = lastByte + d.piece.Gap; rk.tx > model.MaxTime {
		fail(errOverflow)
	}
	at := firstByte + d.piece.Latency
	ref := d.ref
	code := uint32(d.kind) | d.channel<<channelShift
	if d.partial {
		code |= partialBit
	}
	if m := e.machine; m != nil {
		at = firstByte + delay + m.envelope[m.network.Distance(d.source, d.peer)]
		code |= uint32(d.flags&packed.Device) * deviceBit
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
		e.bulkLeft(d, max(d.slotEnd, lastByte))
	}
}

// arrive passes a message through the current rank's NIC, and queues it for the
// CPU, or among the unexpected if its receive has not been posted.
func (e *engine) arrive(ev *event) {
	rk, kind := e.rank, ev.kind()
	if kind == sendRequest || kind == sendReply {
		e.arriveControl(ev)
		return
	}
	ref, trip := ev.ref, int32(0)
	if ev.code&tripBit != 0 {
		ref, trip = e.traffic.trips[ref].ref, ref
	}
	bytes, flags := ev.bytes, ev.flags()
	if kind == bulkData {
		flags = bulkFlags(flags, e.requests.all[ref].flags)
	}
	p, firstByte := e.piece(ev.from, bytes, flags), max(ev.time, rk.rx)
	wire, perByte := e.durations(p, bytes)
	if rk.rx = firstByte + p.Gap + wire; rk.rx > model.MaxTime {
		fail(errOverflow)
	}
	// The CPU's work for each byte overlaps the NIC's.
	forCPU := firstByte + max(0, wire-perByte)
	landed := forCPU + p.Latency - e.envelope(ev.from, e.me)
	id := ref
	if kind == bulkData {
		if ev.code&partialBit != 0 {
			id = e.receivePart(id)
		}
		e.deliver(id, ev, takeData, trip, landed)
	} else {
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
		if e.requests.all[id].bytes > e.surelyEager {
			e.rank.handshakes--
		}
		e.deliver(id, ev, next, other, landed)
		return id
	}
	id, q := e.requests.add(ticket{}, ev.from, ev.channel(), ev.bytes)
	q.time = landed
	q.other = other
	q.stage = next
	q.flags = ev.flags() << 1
	e.requests.put(&e.rank.unexpected, e.me, false, id)
	return id
}

func (e *engine) deliver(id int32, ev *event, next stage, other int32, landed model.Time) {
	q := &e.requests.all[id]
	q.bytes = ev.bytes
	q.other = other
	q.stage = next
	q.flags = q.flags | ev.flags()<<1
	if next != takeData || !e.takeInTurn(id, q, landed) {
		e.setTimer(landed, cpuReady, id)
	}
}
