package sim

import (
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// stage is what an operation next needs the CPU for. A rendezvous goes through
// those from sendAsk to takeData in turn. One that is pulled has pullData after takeAsk, and ends with takeGrant.
type stage uint8

const (
	computing stage = iota
	faulting        // it brings in new pages, and nothing waits for it but the CPU
	onBlock         // it needs a block of a kernel instead
	sendEager
	sendAsk
	takeAsk
	sendGrant
	takeGrant
	sendBulk
	takeData // eager or bulk
	pullData
)

// isControl reports whether the stage is one of a request or a reply.
func (s stage) isControl() bool { return s >= sendAsk && s <= takeGrant }

// claimFor queues a request of the current rank for the CPU.
func (e *engine) claimFor(id int32) {
	q := &e.requests.all[id]
	source := e.me
	if q.stage == takeAsk || q.stage == takeGrant || q.stage >= takeData {
		source = q.peer
	}
	j := e.claim(q.opID, q.stage, q.bytes)
	j.flags = q.flags
	j.source = source
	j.peer = q.peer
	j.channel = q.channel
	j.request = id
	j.partial, j.named = q.partial, q.named
	j.fresh = q.fresh
}

// claim queues a job of the current rank, for the caller to fill in further.
func (e *engine) claim(t opID, s stage, amount int64) *job {
	e.jobs = append(e.jobs, job{})
	j := &e.jobs[len(e.jobs)-1]
	j.opID = t
	j.stage = s
	j.source = e.me
	j.amount = amount
	return j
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
	case faulting:
		e.occupy(j, model.Time(j.amount), 0)
	case onBlock:
		e.kernels.serve(j.request)
	case sendEager:
		e.complete(e.me, j.opID, e.transmit(j, eagerData, 0))
	case takeData:
		e.takeData(j)
	case sendAsk:
		e.sendAsk(j)
	case takeAsk:
		e.takeAsk(j)
	case pullData:
		e.pull(j)
	case sendGrant:
		e.sendGrant(j)
	case takeGrant:
		e.takeGrant(j)
	case sendBulk:
		e.sendInTurn(j)
	}
}

// takeData serves a receive. Its flags are those of a copy from the sender's buffer.
func (e *engine) takeData(j *job) {
	sender := j.flags >> 1
	c := e.cost(j.peer, j.amount, sender)
	d := c.Take
	if j.flags&packed.Device != sender {
		e.path(j.peer, packed.Device) // fails if the machine cannot price device memory
		d = e.fabric.TakeAcross(c.path, j.amount, d)
	}
	_, end := e.occupy(j, d, c.bulk(c.TakeBytes))
	if e.pulls != nil && j.amount > 0 {
		e.pulls.ranks[e.me].received = true
	}
	transit := e.requests.all[j.request].other
	e.requests.remove(j.request)
	if transit != 0 {
		e.traffic.take(transit, j.opID, end)
	} else if !j.partial {
		e.complete(e.me, j.opID, end)
	}
}

// A departure is a message that the CPU has handed to a port.
type departure struct {
	job
	cost              cost
	kind              eventKind
	ref               int32
	port              portID
	out, entry        int         // which of the sender's ports that is, and which of the receiver's it enters by
	earliest, slotEnd model.Time  // for its first byte; of its CPU slot
	seen              sighting    // for an observer
	heldBy            fabric.Term // the cost of a flow that ends late, if not that of the links
}

// transmit has the CPU hand a job's bytes to a port, and returns when that slot ends.
// ref is the receive of bulk data.
func (e *engine) transmit(j *job, kind eventKind, ref int32) model.Time {
	c, d := e.cost(j.peer, j.amount, j.flags), &e.departure
	start, slotEnd := e.occupy(j, c.Send, c.bulk(c.SendBytes))
	transit := int32(0)
	if e.traffic != nil && (j.beside || !e.fabric.SharesOnlyBeside) {
		transit, d = e.traffic.add()
	}
	if e.furtherPorts != nil {
		d.out, d.entry = j.ports(e.fabric, c.path, kind == bulkData)
	}
	d.job = *j
	d.cost = *c
	d.kind, d.ref = kind, ref
	d.port = e.portID(e.me, d.out)
	d.earliest, d.slotEnd = start+c.Handover, slotEnd
	if e.whatIf.slowness != nil {
		d.earliest = start + e.whatIf.stretch(e.me, start, c.Handover)
	}
	if e.observer != nil {
		e.observer.handOver(d)
	}
	if transit != 0 {
		e.traffic.enqueue(transit)
	} else {
		e.sent(d, e.depart(d, 0, 0)+c.Wire)
	}
	return slotEnd
}

// depart passes a message through its sender's port, and returns when its first byte
// leaves. delay is latency beyond that of its tier, and transit is 0 unless it is a flow.
func (e *engine) depart(d *departure, delay model.Time, transit int32) model.Time {
	port := e.port(d.port)
	firstByte := max(d.earliest, port.out)
	if !d.beside {
		firstByte = port.send(d.earliest, &d.cost, d.kind == eagerData)
	}
	checkTime(port.out)
	ref, label := int32(d.entry), d.channel
	if d.kind == bulkData {
		ref, label = d.ref, uint32(d.entry)<<1
		if d.partial {
			label |= 1
		}
		if d.stage == onBlock {
			label |= parcelLabel
		}
	}
	code := uint32(d.kind) | uint32(d.flags&packed.Device)*deviceBit | label<<channelShift
	if transit != 0 {
		d.ref = ref
		ref = transit
		code |= transitBit
	}
	if e.observer != nil {
		e.observer.depart(e, d, firstByte)
	}
	at := firstByte + delay + e.farther(d) + d.cost.path.MatchDelay
	from, to := e.ends(d.source, d.peer)
	e.post(to, at).set(at, d.amount, to, from, ref, code)
	return firstByte
}

// farther returns what the distance between its nodes adds to the latency of a message.
func (e *engine) farther(d *departure) model.Time {
	if !e.fabric.Reaches {
		return 0
	}
	return e.reach(d)
}

func (e *engine) reach(d *departure) model.Time {
	if q := e.options.fold; q != nil {
		return q.reach(d)
	}
	return e.fabric.Reach(d.cost.path, d.source, d.peer)
}

// sent completes a rendezvous send.
func (e *engine) sent(d *departure, lastByte model.Time) {
	if e.observer != nil {
		e.observer.sent(d, lastByte)
	}
	if d.kind == bulkData && d.stage != onBlock {
		e.bulkLeft(d, max(d.slotEnd, lastByte))
	}
}

// bulkFlags returns the flags of a rendezvous's data, from those of its two buffers.
func bulkFlags(sender, receiver packed.Flags) packed.Flags {
	if (sender^receiver)&packed.Device != 0 {
		return sender | packed.Flags(fabric.Crossing)
	}
	return sender
}

// arrive passes a message through a port of the current rank, and queues it for
// the CPU, or among the unexpected if its receive has not been posted.
func (e *engine) arrive(ev *event) {
	kind := ev.kind()
	if kind == sendRequest || kind == sendReply {
		e.arriveControl(ev)
		return
	}
	id, transit := ev.ref, int32(0)
	if ev.code&transitBit != 0 {
		transit = ev.ref
		id = e.traffic.transits[transit].ref
	}
	entry, flags := int(id), ev.flags()
	if kind == bulkData {
		if ev.channel()&parcelLabel != 0 {
			e.kernels.arrive(ev, id, transit)
			return
		}
		entry = int(ev.channel() >> 1)
		flags = bulkFlags(flags, e.requests.all[id].flags)
	}
	c, at := e.cost(ev.from, ev.bytes, flags), e.portID(e.me, entry)
	if kind == bulkData && e.requests.all[id].opposed {
		c = c.opposed(e.requests.all[id].bytes)
	}
	port := e.port(at)
	firstByte := port.receive(ev.time, c)
	checkTime(port.in)
	if kind == bulkData {
		if ev.channel()&1 != 0 {
			id = e.receivePart(id)
		}
		e.deliver(id, ev, takeData, transit, firstByte+c.lead)
	} else {
		id = e.match(ev, takeData, transit, firstByte+c.lead)
	}
	if e.observer != nil {
		e.observer.arrive(e.me, at, ev, id, c, firstByte)
	}
}

// match gives a message to its receive, or files it as unexpected, and returns the request.
func (e *engine) match(ev *event, next stage, other int32, landed model.Time) int32 {
	if e.rank.sole.peer != 0 {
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
	id, q := e.requests.add(opID{}, ev.from, ev.channel(), ev.bytes)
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
	q.flags |= ev.flags() << 1
	if next != takeData || !e.takeInTurn(id, q, landed) {
		e.setTimer(landed, cpuReady, id)
	}
}
