package sim

import (
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// Most of the time a rank does one thing at a time, and then the queues of
// timers and claims only hand back what was put in. The shortcuts in this file
// skip them where that provably changes nothing. They apply if common.plain is
// set: algorithms, no shared links, no noise, no observer, and an overhead above
// 0, so that nothing a CPU does ends in the instant in which it began.

// A lone receive is an eager one in host memory that a rank's main lane posted
// when no other was. It stays in the rank, and needs no request.
type lone struct {
	bytes   int32
	peer    int32 // plus 1; 0 if there is none
	channel uint32
	number  uint32
}

// spill makes an ordinary posted receive of the current rank's lone one.
func (e *engine) spill() {
	r := &e.rank.lone
	id, _ := e.requests.add(ticket{e.me, r.number}, r.peer-1, r.channel, int64(r.bytes))
	e.requests.put(&e.rank.posted, e.me, true, id)
	r.peer = 0
}

// uncontested reports whether a claim that the running lane makes now is the first
// of its round. Other lanes that it may yet wake are listed after it.
func (e *engine) uncontested() bool {
	return e.plain && len(e.jobs)|len(e.ready)|int(e.rank.unexpected.head) == 0
}

// costs returns the piece for an eager message in host memory, and the latency
// of its envelope. The piece is nil if the message is not eager.
func (e *engine) costs(peer int32, bytes int64) (*model.Piece, model.Time) {
	if e.machine != nil {
		return e.machine.eager(e.me, peer, bytes)
	}
	if bytes > e.net.EagerLimit {
		return nil, 0
	}
	return &e.uniform, e.uniform.Latency
}

// sendAtOnce serves an uncontested send, and returns when it completes, or 0 if it is not eager.
func (e *engine) sendAtOnce(peer int32, channel uint32, bytes int64) model.Time {
	p, envelope := e.costs(peer, bytes)
	if p == nil {
		return 0
	}
	rk := e.rank
	wire, perByte := e.durations(p, bytes)
	ready := max(e.now, rk.cpu) + p.Overhead
	firstByte := max(ready, rk.tx)
	rk.cpu, rk.tx = ready+perByte, firstByte+wire+p.Gap
	rk.lastEnvelope = firstByte
	e.delayHandshakes(p.Overhead + perByte)
	e.result.Messages++
	e.result.Bytes += bytes
	if e.result.Bytes < 0 || max(rk.cpu, rk.tx) > model.MaxTime {
		fail(errOverflow)
	}
	e.post(peer, firstByte+envelope).set(firstByte+envelope, bytes, peer, e.me, 0, uint32(eagerData)|channel<<channelShift)
	return rk.cpu
}

// recent remembers the durations of the last message, since the next is often like it.
type recent struct {
	piece         *model.Piece
	bytes         int64
	wire, perByte model.Time
}

// durations returns how long the bytes after a message's first keep a NIC busy, and a CPU.
func (e *engine) durations(p *model.Piece, bytes int64) (wire, perByte model.Time) {
	if e.recent.bytes != bytes || e.recent.piece != p {
		e.remember(p, bytes)
	}
	return e.recent.wire, e.recent.perByte
}

//go:noinline
func (e *engine) remember(p *model.Piece, bytes int64) {
	e.recent = recent{p, bytes, p.ByteGap.For(max(bytes-1, 0)), p.ByteOverhead.For(max(bytes-1, 0))}
}

// takeAtOnce handles a visit whose only event is the message for the lone
// receive, if no other can get to the CPU first. It reports whether it did.
func (e *engine) takeAtOnce(ev *event, end model.Time) bool {
	rk := e.rank
	if ev.from+1 != rk.lone.peer || ev.code != uint32(eagerData)|rk.lone.channel<<channelShift ||
		ev.bytes != int64(rk.lone.bytes) || rk.queued|rk.handshakes != 0 {
		return false
	}
	p, envelope := e.costs(ev.from, ev.bytes)
	wire, perByte := e.durations(p, ev.bytes)
	firstByte := max(ev.time, rk.rx)
	free, landed := firstByte+p.Gap+wire, firstByte+max(0, wire-perByte)+p.Latency-envelope
	// If the rank awaits nothing else, no other message can claim its CPU.
	alone := rk.main.state == onAll && rk.main.open == 1
	if landed >= max(end, free) && !alone {
		return false
	}
	e.now, rk.lone.peer = landed, 0
	rk.rx, rk.cpu = free, max(landed, rk.cpu)+p.Overhead+perByte
	if max(rk.cpu, rk.rx) > model.MaxTime {
		fail(errOverflow)
	}
	e.delayHandshakes(p.Overhead + perByte)
	e.completeRequest(e.me, ticket{e.me, rk.lone.number}, rk.cpu)
	return true
}

// takeInTurn serves a receive whose message has just passed the NIC, if the rank
// has no event of its own and awaits no handshake, and reports whether it did. Only
// other data could then claim the CPU, and all of that is behind this in the NIC.
func (e *engine) takeInTurn(id int32, q *request, landed model.Time) bool {
	if rk := e.rank; !e.plain || len(e.timers)|int(rk.queued|rk.handshakes) != 0 || landed >= rk.rx {
		return false
	}
	e.now = landed
	e.takeData(&job{
		ticket: q.ticket, stage: takeData, flags: q.flags, partial: q.partial,
		peer: q.peer, request: id, amount: q.bytes,
	})
	return true
}

// isSafeFromHandshakes reports whether no request or reply can come before the
// current rank's next instant, or into it: the rank awaits none, and that instant posts no receive.
func (e *engine) isSafeFromHandshakes() bool {
	return e.rank.handshakes == 0 && e.timers.firstAreAll(cpuReady, 0)
}

// runAhead resumes the current rank's main lane beyond the window, for as long as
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
			// On a machine, the sender's buffer might be on a device.
			p, _ := e.costs(op.Peer(), size)
			if p == nil || e.machine != nil && e.machine.GPU != nil {
				return false
			}
			if wire, perByte := e.durations(p, size); max(0, wire-perByte) <= lead {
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
	sum := 0
	for _, r := range ranks {
		sum += int(e.ranks[r].cpu) + int(e.calendar.events[e.calendar.heads[r]].rank)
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
