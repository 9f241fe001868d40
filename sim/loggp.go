package sim

import "github.com/collsim/collsim/model"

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
	e.jobs = append(e.jobs, job{ticket: q.ticket, stage: q.stage, source: source, peer: q.peer, channel: q.channel, request: id, amount: q.bytes})
}

// occupy reserves the current rank's CPU, and returns when the slot starts and ends.
// Claims come in the order of service, so none ever has to be retried.
func (e *engine) occupy(d model.Time) (start, end model.Time) {
	start = max(e.now, e.rank.cpu)
	if e.rank.cpu = start + d; e.rank.cpu > model.MaxTime {
		fail(errOverflow)
	}
	return start, e.rank.cpu
}

func (e *engine) serve(j *job) {
	switch j.stage {
	case computing:
		_, end := e.occupy(model.Time(j.amount))
		if e.graph != nil {
			e.completeOp(e.me, j.owner, end)
		} else {
			e.setTimer(end, wake, j.owner)
		}
	case sendEager:
		slotEnd, _ := e.transmit(j, eagerData, j.amount, 0)
		e.complete(e.me, j.ticket, slotEnd)
	case takeData:
		_, end := e.occupy(e.net.Overhead + e.net.ByteOverhead.For(max(j.amount-1, 0)))
		e.requests.remove(j.request)
		e.complete(e.me, j.ticket, end)
	case sendAsk:
		e.transmit(j, sendRequest, 0, j.request)
	case takeAsk, takeGrant:
		_, end := e.occupy(e.net.Overhead)
		e.requests.all[j.request].stage++
		e.setTimer(end, cpuReady, j.request)
	case sendGrant:
		send := e.requests.all[j.request].other
		e.requests.all[send].other = j.request
		e.transmit(j, sendReply, 0, send)
	case sendBulk:
		_, lastByte := e.transmit(j, bulkData, j.amount, e.requests.all[j.request].other)
		e.requests.remove(j.request)
		e.complete(e.me, j.ticket, lastByte)
	}
}

// transmit puts bytes on the wire to the job's peer. It returns when the CPU
// slot ends, and when the last byte has left.
func (e *engine) transmit(j *job, kind eventKind, bytes int64, ref int32) (slotEnd, lastByte model.Time) {
	net, rk, extra := &e.net, e.rank, max(bytes-1, 0)
	start, slotEnd := e.occupy(net.Overhead + net.ByteOverhead.For(extra))
	firstByte, wire := max(start+net.Overhead, rk.tx), net.ByteGap.For(extra)
	if rk.tx = firstByte + net.Gap + wire; rk.tx > model.MaxTime {
		fail(errOverflow)
	}
	at := firstByte + net.Latency
	*e.calendar.add(at) = event{time: at, bytes: j.amount, rank: j.peer, from: e.me, ref: ref, code: uint32(kind) | j.channel<<kindBits}
	return slotEnd, max(slotEnd, firstByte+wire)
}

// arrive passes a message through the current rank's NIC, and queues it for the
// CPU, or among the unexpected if its receive has not been posted.
func (e *engine) arrive(ev *event) {
	net, rk, kind := &e.net, e.rank, ev.kind()
	extra := max(ev.bytes-1, 0)
	if kind == sendRequest || kind == sendReply {
		extra = 0
	}
	firstByte, wire := max(ev.time, rk.rx), net.ByteGap.For(extra)
	if rk.rx = firstByte + net.Gap + wire; rk.rx > model.MaxTime {
		fail(errOverflow)
	}
	// The CPU's work for each byte overlaps the NIC's.
	landed := firstByte + max(0, wire-net.ByteOverhead.For(extra))

	id := ev.ref
	switch kind {
	case sendReply:
		e.requests.all[id].stage = takeGrant
	case bulkData:
		e.requests.all[id].stage = takeData
	default:
		next := takeData
		if kind == sendRequest {
			next = takeAsk
		}
		if id = e.requests.take(&rk.posted, e.me, true, ev.from, ev.channel()); id == 0 {
			id = e.requests.add(request{bytes: ev.bytes, time: landed, peer: ev.from, channel: ev.channel(), other: ev.ref, stage: next})
			e.requests.put(&rk.unexpected, e.me, false, id)
			return
		}
		q := &e.requests.all[id]
		e.checkSize(e.me, ev.from, ev.bytes, q.bytes)
		q.bytes, q.other, q.stage = ev.bytes, ev.ref, next
	}
	e.setTimer(landed, cpuReady, id)
}
