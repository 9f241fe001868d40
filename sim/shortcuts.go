package sim

import (
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// Most of the time a rank does one thing at a time, and then the queues of
// timers and claims only hand back what was put in. The shortcuts in this file
// skip them where that provably changes nothing. They apply if common.plain is
// set: algorithms, one port, no shared links, no noise, no observer, and an overhead
// above 0, so that nothing a CPU does ends in the instant in which it began.

// A sole receive is an eager one in host memory that a rank's main lane posted
// when no other was. It stays in the rank, and needs no request.
type sole struct {
	bytes   int32
	peer    int32 // plus 1; 0 if there is none
	channel uint32
	number  uint32
}

// spill makes an ordinary posted receive of the current rank's sole one.
func (e *engine) spill() {
	r := &e.rank.sole
	id, _ := e.requests.add(opID{e.me, r.number}, r.peer-1, r.channel, int64(r.bytes))
	e.requests.put(&e.rank.posted, e.me, true, id)
	r.peer = 0
}

// uncontested reports whether a claim that the running lane makes now is the first
// of its round. Other lanes that it may yet wake are listed after it.
func (e *engine) uncontested() bool {
	return e.plain && len(e.jobs)|len(e.ready)|int(e.rank.unexpected.head) == 0
}

// sendAtOnce serves an uncontested send, and returns when it completes, or 0 if it is not eager.
func (e *engine) sendAtOnce(peer int32, channel uint32, bytes int64) model.Time {
	c, rk := e.cost(peer, bytes, 0), e.rank
	if !c.isEager() {
		return 0
	}
	at := rk.send(rk.work(e.now, c.Send)+c.Handover, c, true) + c.path.MatchDelay
	checkTime(max(rk.cpu, rk.out))
	e.delayHandshakes(c.Send)
	e.countSend(bytes)
	from, to := e.ends(e.me, peer)
	e.post(to, at).set(at, bytes, to, from, 0, uint32(eagerData)|channel<<channelShift)
	return rk.cpu
}

// takeAtOnce handles a visit whose only event is the message for the sole
// receive, if no other can get to the CPU first. It reports whether it did.
func (e *engine) takeAtOnce(ev *event, end model.Time) bool {
	rk := e.rank
	if ev.from+1 != rk.sole.peer || ev.code != uint32(eagerData)|rk.sole.channel<<channelShift ||
		ev.bytes != int64(rk.sole.bytes) || rk.queued|rk.handshakes != 0 {
		return false
	}
	c, port := e.cost(ev.from, ev.bytes, 0), rk.port
	landed := port.receive(ev.time, c) + c.lead
	// If the rank awaits nothing else, no other message can claim its CPU.
	alone := rk.main.state == onAll && rk.main.open == 1
	if landed >= max(end, port.in) && !alone {
		return false
	}
	e.now = landed
	rk.sole.peer = 0
	rk.in = port.in
	rk.work(landed, c.Take)
	checkTime(max(rk.cpu, rk.in))
	e.delayHandshakes(c.Take)
	e.completeRequest(e.me, opID{e.me, rk.sole.number}, rk.cpu)
	return true
}

// takeInTurn serves a receive whose message has just passed the port, if the rank
// has no event of its own and awaits no handshake, and reports whether it did. Only
// other data could then claim the CPU, and all of that is behind this in the port.
func (e *engine) takeInTurn(id int32, q *request, landed model.Time) bool {
	if rk := e.rank; !e.plain || len(e.timers)|int(rk.queued|rk.handshakes) != 0 || landed >= rk.in {
		return false
	}
	e.now = landed
	e.takeData(&job{
		opID: q.opID, stage: takeData, flags: q.flags, partial: q.partial,
		peer: q.peer, request: id, amount: q.bytes,
	})
	return true
}

// isSafeFromHandshakes reports whether no request or reply can come before the
// current rank's next instant, or into it: the rank awaits none, and that instant posts no receive.
func (e *engine) isSafeFromHandshakes() bool {
	return e.rank.handshakes == 0 && e.timers.firstAreAll(cpuReady, 0)
}

// runAhead resumes the current rank's main lane beyond the epoch, for as long as
// no message that is still unknown could make a difference. No data arrives before end.
func (e *engine) runAhead(end model.Time) {
	rk := e.rank
	for len(e.timers) == 1 && e.timers[0].kind == wake && e.timers[0].ref == e.me &&
		rk.main.open|rk.queued|rk.unexpected.head == 0 {
		if !e.isSettled(&rk.main, e.timers[0].time-end) {
			return
		}
		e.now, e.timers = e.timers[0].time, e.timers[:0]
		e.resume(e.me, &rk.main)
		if len(e.jobs)|len(e.ready) != 0 {
			e.instant()
		}
	}
}

// isSettled reports whether each receive that a lane posts before it next blocks
// is for a message that takes more than lead to come in.
func (e *engine) isSettled(l *lane, lead model.Time) bool {
	const most = 32
	for ops := l.ops; len(l.ops)-len(ops) < most; {
		if len(ops) == 0 {
			return l.more == nil
		}
		op, size, rest := packed.Next(ops)
		ops = rest
		switch {
		case op.Flags() != 0:
			return false
		case op.Kind() == packed.Recv:
			// With GPUs, the sender's buffer might be on a device.
			if e.fabric.Machine.GPU != nil {
				return false
			}
			if c := e.cost(op.Peer(), size, 0); !c.isEager() || c.Stream <= lead {
				return false
			}
		case op.Kind() == packed.Reduce:
			return e.work(coll.OpReduce, 0, size) > 0
		case op.Kind() == packed.Copy:
			return e.work(coll.OpCopy, 0, size) > 0
		case op.Kind() != packed.Send:
			return false
		}
		if op.ThenWait() {
			return true
		}
	}
	return false
}

// warm loads what the visits of some ranks will need. The processor overlaps
// these cache misses, which it cannot do from within the visits.
func (e *engine) warm(ranks []int32) {
	if len(ranks) < 4 {
		return
	}
	sum := 0
	for _, r := range ranks {
		sum += int(e.ranks[r].cpu) + int(e.calendar.events[e.calendar.heads[r]].rank)
	}
	if !e.plain || len(e.lanes.all) > 0 {
		e.warmth = sum + e.warmEvents(ranks)
		return
	}
	for _, r := range ranks {
		if box, all := e.ranks[r].posted, e.requests.all; box.head > 0 && box.tail > 0 {
			last := int32(len(all) - 1) // those posted together lie in a row
			sum += int(all[box.head].peer + all[min(box.head+1, last)].next + all[min(box.head+2, last)].next +
				all[min(box.head+3, last)].peer)
		}
		if ops := e.ranks[r].main.ops; len(ops) > 0 {
			sum += int(ops[0] + ops[min(len(ops)-1, 3)])
		}
	}
	e.warmth = sum
}

// warmEvents loads what the first event of each rank refers to.
func (e *engine) warmEvents(ranks []int32) (sum int) {
	for i := 0; i < len(ranks) && e.graph == nil; i++ {
		switch ev := &e.calendar.events[e.calendar.heads[ranks[i]]]; ev.kind() {
		case wake:
			if ops := e.lane(ev.ref).ops; len(ops) > 0 {
				sum += int(ops[0] + ops[min(len(ops)-1, 5)])
			}
		case cpuReady, sendReply:
			sum += int(e.requests.all[ev.ref].peer)
		default:
			sum += int(e.requests.all[max(0, min(e.ranks[ranks[i]].posted.head, e.ranks[ranks[i]].posted.tail))].peer)
		}
	}
	return sum
}
