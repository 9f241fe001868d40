package sim

import (
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// This file starts the operations of a rank, whether they come from a lane or from a stored schedule.

func (e *engine) countSend(bytes int64) {
	e.result.Messages++
	e.result.Bytes += bytes
	if e.result.Bytes < 0 {
		panic(overflow)
	}
}

// send starts a send of the current rank.
func (e *engine) send(t opID, peer int32, channel uint32, bytes int64, flags packed.Flags, class coll.Class) {
	e.countSend(bytes)
	origin := flags
	flags &= e.knownFlags & packed.Device
	if e.kernels.takes(coll.OpSend, flags, class) {
		e.kernels.send(t, peer, channel, bytes, class)
		return
	}
	if e.kernels != nil && e.size.Blocks {
		e.kernels.connect(peer, channel, false)
	}
	switch {
	case e.hockney != nil:
		e.hockney.offer(t, peer, channel, bytes)
	case bytes <= e.path(peer, flags).EagerLimit:
		j := e.claim(t, sendEager, bytes)
		j.flags = flags
		j.peer = peer
		j.channel = channel
	default:
		id, q := e.requests.add(t, peer, channel, bytes)
		q.stage, q.flags = sendAsk, flags
		q.named = class.Port
		if e.pulls != nil {
			e.pulls.describe(e.me, q, origin)
		}
		e.countOutgoing(peer, 1)
		e.rank.handshakes++
		e.claimFor(id)
	}
}

// compute starts work of the given length, which is not 0, on the current rank.
func (e *engine) compute(t opID, work coll.OpKind, d model.Time, bytes int64) {
	if e.uncontested() {
		_, end := e.occupy(nil, d, 0)
		e.setTimer(end, wake, t.owner)
	} else {
		j := e.claim(t, computing, int64(d))
		j.work, j.worked = work, bytes
	}
}

// touch has the current rank's CPU bring in new pages.
func (e *engine) touch(t opID, flags packed.Flags, bytes int64) {
	cost := e.fabric.Machine.PageFaults.Mapped
	if flags == packed.OnHeap {
		cost = e.fabric.Machine.PageFaults.Heap
	}
	if d := cost.For(bytes); d > 0 {
		j := e.claim(t, faulting, int64(d))
		j.work, j.flags = coll.OpCopy, flags
	}
}

// receive starts a receive of the current rank.
func (e *engine) receive(t opID, peer int32, channel uint32, bytes int64, flags packed.Flags) {
	flags &= e.knownFlags
	if e.rank.sole.peer != 0 {
		e.spill()
	}
	id := e.requests.take(&e.rank.unexpected, e.me, false, peer, channel)
	if id == 0 {
		id, q := e.requests.add(t, peer, channel, bytes)
		q.flags = flags
		if bytes > e.surelyEager {
			e.rank.handshakes++
		}
		e.requests.put(&e.rank.posted, e.me, true, id)
		return
	}
	// The message's record becomes that of the receive.
	q := &e.requests.all[id]
	e.checkSize(e.me, peer, q.bytes, bytes)
	if e.hockney != nil {
		e.hockney.pair(id, e.me, t)
		return
	}
	if q.stage == onBlock {
		e.kernels.receive(q.other, t)
		e.requests.remove(id)
		return
	}
	q.opID, q.flags = t, q.flags|flags
	if q.time <= e.now {
		e.claimFor(id)
	} else {
		e.setTimer(q.time, cpuReady, id)
	}
}
