package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// A parcel is an operation of a block. That of a send lasts until its receiver has taken it.
type parcel struct {
	opID
	class coll.Class
	work  coll.OpKind
	step  parcelStep
	// matched is set once receive is known.
	matched    bool
	receive    opID
	from, to   int32
	bytes      int64
	order      uint64
	connection *connection // nil through the switch, which has no slots
	path       *fabric.Path
	landed     model.Time // unknown at first
	seen       sighting
}

// A parcelStep is what a parcel's timer is for.
type parcelStep uint8

const (
	alarming parcelStep = iota // it only stands for its connection
	leaving
	taken // only an observer needs that timer
)

// parcelLabel marks the event of a parcel, in the place of a channel.
const parcelLabel = 1 << 26

type connectionKey struct {
	from, to int32
	channel  uint32
}

// A connection has the slots between a sender and a receiver on one channel.
type connection struct {
	used    int32
	returns []model.Time // when the sender learns of the free ones among those; ascending
	waiting []int32      // parcels that have no slot yet
	// alarm is when the first of those tries again, or unknown.
	alarm   model.Time
	byBlock bool
}

const defaultSlots = 8

// newParcel may move the others, so pointers to them do not outlive a call.
func (k *kernels) newParcel(t opID, bytes int64, class coll.Class) (int32, *parcel) {
	if len(k.free) == 0 {
		checkRoom(k.parcels)
		k.free = append(k.free, int32(len(k.parcels)))
		k.parcels = append(k.parcels, parcel{})
	}
	id := k.free[len(k.free)-1]
	k.free = k.free[:len(k.free)-1]
	p := &k.parcels[id]
	*p = parcel{opID: t, class: class, bytes: bytes, landed: unknown}
	return id, p
}

func (p *parcel) subject() subject {
	return subject{bytes: p.bytes, from: p.from, to: p.to, protocol: p.class.Protocol}
}

func (p *parcel) wireBytes() int64 { return fabric.WireBytes(p.class.Protocol, p.bytes) }

// others returns how many messages stand for one operation of a switch.
func (p *parcel) others() model.PerByte { return model.PerByte(max(2, p.class.Group) - 1) }

// portTimes returns how long a parcel holds its sender's port and its receiver's. A sum in the switch
// draws on every port of the group, the reader's own too, and returns one result. A multicast is the reverse.
func (p *parcel) portTimes(f *fabric.Fabric, rate model.PerByte) (out, in model.Time) {
	if !fabric.BySwitch(p.class.Protocol) {
		d := rate.For(p.wireBytes())
		return d, d
	}
	leaving, entering := rate+rate/p.others(), rate/p.others()
	if p.class.Protocol == coll.SwitchCopy {
		leaving, entering = entering, leaving
	}
	slowOut, slowIn := f.GPUSlowness(p.from, p.to)
	return (leaving * model.PerByte(slowOut)).For(p.bytes), (entering * model.PerByte(slowIn)).For(p.bytes)
}

// connect returns a connection of the current rank. A block's message is matched as it starts and a CPU's
// as it arrives, so one connection cannot keep both in order.
func (k *kernels) connect(peer int32, channel uint32, byBlock bool) *connection {
	key := connectionKey{k.engine.me, peer, channel}
	c := k.connections[key]
	if c == nil {
		c = &connection{byBlock: byBlock, alarm: unknown}
		k.connections[key] = c
	}
	if c.byBlock != byBlock {
		fail(fmt.Errorf("rank %d sends to rank %d on one channel from both its CPU and a block of a kernel: "+
			"give the block a channel of its own, and only spans in device memory", key.from, peer))
	}
	return c
}

// send starts a send of the current rank.
func (k *kernels) send(t opID, peer int32, channel uint32, bytes int64, class coll.Class) {
	e := k.engine
	e.path(peer, packed.Device) // fails if the machine cannot price device memory
	k.launched(class)
	id, p := k.newParcel(t, bytes, class)
	p.work = coll.OpSend
	p.from, p.to = e.me, peer
	if !fabric.BySwitch(class.Protocol) {
		p.connection = k.connect(peer, channel, true)
	}
	p.path = &k.paths[e.fabric.Distance(e.me, peer)][class.Protocol]
	if p.path.Pieces == nil {
		fail(fmt.Errorf("no switch that can sum joins ranks %d and %d, so their protocol cannot be %v: "+
			"keep it inside a node, on a machine with gpu.kernel.switch", e.me, peer, class.Protocol))
	}
	e.claim(t, onBlock, bytes).request = id
	from, to := e.ends(e.me, peer)
	receiver := &e.ranks[to]
	posted := e.requests.take(&receiver.posted, to, true, from, channel)
	if posted == 0 {
		waiting, q := e.requests.add(opID{}, from, channel, bytes)
		q.stage, q.other = onBlock, id
		e.requests.put(&receiver.unexpected, to, false, waiting)
		return
	}
	q := &e.requests.all[posted]
	e.checkSize(to, from, bytes, q.bytes)
	if q.bytes > e.surelyEager {
		receiver.handshakes--
	}
	p.matched, p.receive = true, q.opID
	e.requests.remove(posted)
}

// fillSlots starts the passes of a connection's waiting parcels, as far as it has free slots.
func (k *kernels) fillSlots(c *connection) {
	e := k.engine
	for len(c.returns) > 0 && c.returns[0] <= e.now {
		c.returns = slices.Delete(c.returns, 0, 1)
		c.used--
		c.alarm = unknown
	}
	for len(c.waiting) > 0 {
		id := c.waiting[0]
		if c.used >= int32(cmp.Or(k.parcels[id].class.Slots, defaultSlots)) {
			k.setAlarm(c)
			return
		}
		c.used++
		if len(c.waiting) == 1 {
			c.waiting = c.waiting[:0] // keeps its room
		} else {
			c.waiting = c.waiting[1:]
		}
		k.pass(id)
	}
}

// setAlarm has the waiting parcels try again when the next slot is free, if that is known.
// The timer gets a parcel of its own, since they may have left by then.
func (k *kernels) setAlarm(c *connection) {
	if len(c.waiting) > 0 && len(c.returns) > 0 && c.alarm != c.returns[0] {
		c.alarm = c.returns[0]
		id, alarm := k.newParcel(opID{}, 0, coll.Class{})
		alarm.connection = c
		k.engine.schedule(k.parcels[c.waiting[0]].from, c.alarm, resourceFree, id)
	}
}

// leave hands a parcel to a port of the current rank.
func (k *kernels) leave(id int32) {
	e, p := k.engine, &k.parcels[id]
	d := &e.departure
	d.job = job{stage: onBlock, source: p.from, peer: p.to, request: id, named: p.class.Port, amount: p.wireBytes()}
	d.cost = cost{Piece: p.path.At(d.amount), path: p.path}
	d.cost.Rate = d.cost.ByteGap
	d.cost.Wire, _ = p.portTimes(e.fabric, d.cost.Rate)
	d.cost.busy = d.cost.Gap + d.cost.Wire
	d.kind, d.ref = bulkData, id
	d.out, d.entry = d.ports(e.fabric, p.path, true)
	d.port = e.portID(e.me, d.out)
	d.earliest = e.now + e.lookahead
	if o := e.observer; o != nil {
		d.seen = sighting{message: p.seen.message, mark: o.then(p.seen.mark, Latency, p.subject(), e.me, d.earliest)}
	}
	if tr := e.traffic; tr != nil && (p.path.Shared || tr.lines[d.port].head != 0) {
		transit, own := tr.add()
		*own = *d
		tr.enqueue(transit)
	} else {
		e.sent(d, e.depart(d, 0, 0)+d.cost.Wire)
	}
}

// arrive passes a parcel through a port of the current rank. transit is 0 unless it is a flow.
func (k *kernels) arrive(ev *event, id, transit int32) {
	e, p := k.engine, &k.parcels[id]
	piece := p.path.At(ev.bytes)
	out, in := p.portTimes(e.fabric, piece.ByteGap)
	at := e.portID(e.me, int(ev.channel()&^parcelLabel>>1))
	port := e.port(at)
	firstByte := port.receive(ev.time, &cost{busy: piece.Gap + in})
	checkTime(port.in)
	lastByte := max(firstByte+in, ev.time+out)
	if o := e.observer; o != nil {
		s, reached := p.subject(), o.then(p.seen.mark, Latency, p.subject(), e.me, ev.time)
		first := reached
		if firstByte > ev.time {
			first = o.ports[at].in
		}
		last := o.then(first, Bandwidth, s, e.me, firstByte+in)
		o.ports[at].in = o.then(last, Overhead, s, e.me, port.in)
		if lastByte > firstByte+in {
			last = o.then(reached, Bandwidth, s, e.me, lastByte)
		}
		p.seen.mark = o.then(last, Latency, s, e.me, lastByte+piece.Latency)
	}
	if transit != 0 {
		e.traffic.take(transit, opID{}, lastByte+piece.Latency)
	} else {
		k.land(id, lastByte+piece.Latency)
	}
}

// landFlow is land for a parcel that shared links may have held back.
func (k *kernels) landFlow(t *transit, at model.Time) {
	if o, p := k.engine.observer, &k.parcels[t.request]; o != nil && at > t.takeEnd {
		p.seen.mark = o.then(t.seen.mark, Latency, p.subject(), p.to, at)
	}
	k.land(t.request, at)
}

// land notes when a parcel is in its slot.
func (k *kernels) land(id int32, at model.Time) {
	p := &k.parcels[id]
	p.landed = at
	if p.matched {
		k.take(id, at)
	}
}

// receive gives a parcel to a receive that the current rank starts after its send.
func (k *kernels) receive(id int32, t opID) {
	e, p := k.engine, &k.parcels[id]
	p.matched, p.receive = true, t
	if p.landed == unknown {
		return
	}
	if e.observer != nil && p.landed < e.now {
		p.seen.mark = e.observer.at(e.me, e.now)
	}
	k.take(id, max(p.landed, e.now))
}

// take completes a parcel's receive.
func (k *kernels) take(id int32, at model.Time) {
	e, p := k.engine, &k.parcels[id]
	e.complete(e.home(p.to), p.receive, at)
	if e.observer != nil {
		e.observer.completes(p.to, p.seen.mark)
		p.step = taken
		e.schedule(p.to, at, resourceFree, id)
	}
	if p.connection != nil {
		k.returnSlot(p, at)
	}
	if e.observer == nil {
		k.free = append(k.free, id)
	}
}

// returnSlot tells a sender of a free slot, which takes the latency of the parcel that had it.
func (k *kernels) returnSlot(p *parcel, at model.Time) {
	e, c := k.engine, p.connection
	returns := at + p.path.Pieces[0].Latency + e.lookahead
	checkTime(returns)
	if o := e.observer; o != nil {
		o.completes(p.from, o.then(p.seen.mark, Latency, p.subject(), p.from, returns))
	}
	i, _ := slices.BinarySearch(c.returns, returns)
	c.returns = slices.Insert(c.returns, i, returns)
	k.setAlarm(c)
}
