package sim

import (
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// The request and the reply of a rendezvous are single packets, which a link
// carries between those of other messages. So they use no NIC queue.

// protocols returns the least eager limit of the model, and whether the data
// of some rendezvous costs CPU time for each byte.
func (c *common) protocols() (limit int64, bulkNeedsCPU bool) {
	var tiers []*model.Tier
	if c.machine != nil {
		tiers = append(append(tiers, c.machine.tiers[0][:]...), c.machine.tiers[packed.Device][:]...)
	} else if c.ports == nil {
		tiers = append(tiers, &model.Tier{EagerLimit: c.net.EagerLimit, Pieces: []model.Piece{c.uniform}})
	}
	limit = model.Unlimited
	for _, t := range tiers {
		if t == nil || t.EagerLimit == model.Unlimited {
			continue
		}
		limit = min(limit, t.EagerLimit)
		for _, p := range t.Pieces {
			bulkNeedsCPU = bulkNeedsCPU || p.ByteOverhead > 0
		}
	}
	return limit, bulkNeedsCPU
}

// sendControl serves a request or a reply, which costs as an empty message in
// host memory. send is the request of the send that it is about.
func (e *engine) sendControl(j *job, kind eventKind, send int32) {
	d := &e.departure
	d.stage, d.source = j.stage, e.me
	d.peer, d.channel = j.peer, j.channel
	d.amount, d.flags = j.amount, j.flags&packed.Device
	d.kind, d.ref = kind, send
	_, d.earliest = e.occupy(j, e.piece(j.peer, 0, 0).Overhead, 0)
	if e.observer != nil {
		e.observer.handOver(d)
	}
	if tr := e.traffic; tr != nil && kind == sendRequest && tr.nics[e.me].lastEager != 0 {
		ahead := &tr.trips[tr.nics[e.me].lastEager]
		ahead.followers = append(ahead.followers, *d)
		return
	}
	e.departControl(d)
}

// departControl puts a request or a reply on the wire. Messages must match in
// order, so a request overtakes no eager message of its rank. That costs it
// little, since its data could not pass those either.
func (e *engine) departControl(d *departure) {
	leaves := d.earliest
	if d.kind == sendRequest {
		rk := &e.ranks[d.source]
		leaves = max(leaves, rk.lastEnvelope)
		rk.lastEnvelope = leaves
	}
	at := leaves + e.envelope(d.source, d.peer)
	if tr, m := e.traffic, e.machine; tr != nil && m.Topology.HopLatency > 0 {
		var hops int
		tr.route, hops = m.network.Route(tr.route[:0], d.source, d.peer, 0)
		at += model.PerByte(m.Topology.HopLatency).For(int64(hops))
	}
	if e.observer != nil {
		e.observer.departControl(d, leaves)
	}
	code := uint32(d.kind) | uint32(d.flags)*deviceBit | d.channel<<channelShift
	e.post(d.peer, at).set(at, d.amount, d.peer, d.source, d.ref, code)
}

// arriveControl queues a request or a reply for the current rank's CPU. Each
// tells in which memory the buffer at the other end is.
func (e *engine) arriveControl(ev *event) {
	landed := ev.time + e.piece(ev.from, 0, 0).Latency - e.envelope(ev.from, e.me)
	id := ev.ref
	if ev.kind() == sendRequest {
		id = e.match(ev, takeAsk, ev.ref, landed)
	} else {
		q := &e.requests.all[id]
		q.stage, q.other = takeGrant, int32(ev.bytes)
		if e.machine != nil {
			q.flags = bulkFlags(q.flags, ev.flags())
		}
		e.rank.handshakes--
		e.setTimer(landed, cpuReady, id)
	}
	if e.observer != nil {
		e.observer.arriveControl(e.me, ev, id, landed)
	}
}
