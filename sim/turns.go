package sim

import (
	"github.com/collsim/collsim/internal/base/heap"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/model"
)

// A rank's rendezvous data joins its port's queue in the order of the requests.
// If the replies set the order, one that is a microsecond late would put its
// data behind whole messages. Data whose reply comes out of turn only fills the
// time in which the port would be idle, in parts that grow, so that it is soon
// out of the way when an earlier reply does come.

// A sender is what a rank knows of the rendezvous sends on one of its ports.
type sender struct {
	asked, turn uint32     // the turn of the next request, and of the next data to join the queue
	leaving     int32      // messages of data that are with the port, and whose end is not known
	until       model.Time // when the others have left
	alarm       model.Time // when it was last set to look for an idle port
	backlog     *backlog   // nil until a reply comes out of turn
}

// A backlog has two heaps by turn.
type backlog struct {
	waiting []early
	gone    []early // all of their data has left out of turn
}

// early is a send whose reply came out of turn.
type early struct {
	turn    uint32
	request int32
	handed  int64 // bytes
}

func turnsFirst(a, b *early) bool { return int32(a.turn-b.turn) < 0 }

// sender returns that of a port of one of the engine's ranks.
func (e *engine) sender(r int32, port int) *sender {
	return &e.senders[int(r-e.first)*e.fabric.Ports+port]
}

// senderOf returns that of the port which the data of a send leaves by.
func (e *engine) senderOf(j *job) *sender {
	if e.senders == nil {
		e.senders = make([]sender, int(e.count)*e.fabric.Ports)
	}
	port := 0
	if e.furtherPorts != nil {
		port, _ = j.ports(e.fabric, e.fabric.Path(e.me, j.peer, fabric.Memory(j.flags)), true)
	}
	return e.sender(e.me, port)
}

// takeTurn gives a rendezvous send of the current rank its place.
func (e *engine) takeTurn(j *job) {
	s := e.senderOf(j)
	e.requests.all[j.request].turn = s.asked
	s.asked++
}

// sendInTurn serves a send whose reply is in, and those that waited only for it.
func (e *engine) sendInTurn(j *job) {
	s, turn := e.senderOf(j), e.requests.all[j.request].turn
	if e.requests.all[j.request].interleaved {
		j.beside = e.outgoing[e.me].count+s.leaving > 0
		e.sendData(s, j)
		return
	}
	if turn != s.turn {
		if s.backlog == nil {
			s.backlog = &backlog{}
		}
		s.backlog.waiting = heap.Push(s.backlog.waiting, early{turn: turn, request: j.request}, turnsFirst)
		e.mayFill = true
		return
	}
	e.sendData(s, j)
	s.turn++
	for b := s.backlog; b != nil; s.turn++ {
		switch {
		case len(b.gone) > 0 && b.gone[0].turn == s.turn:
			b.gone, _ = heap.Pop(b.gone, turnsFirst)
		case len(b.waiting) > 0 && b.waiting[0].turn == s.turn:
			var next early
			b.waiting, next = heap.Pop(b.waiting, turnsFirst)
			rest := e.restOf(next)
			e.sendData(s, &rest)
		default:
			return
		}
	}
}

// restOf returns the job that sends what is left of a send.
func (e *engine) restOf(send early) job {
	q := &e.requests.all[send.request]
	return job{
		opID: q.opID, stage: sendBulk, flags: q.flags, named: q.named,
		source: e.me, peer: q.peer, channel: q.channel, request: send.request, amount: q.bytes - send.handed,
	}
}

// sendData hands the data of a rendezvous to the port, or a part of it.
func (e *engine) sendData(s *sender, j *job) {
	s.leaving++
	e.transmit(j, bulkData, e.requests.all[j.request].other)
	if !j.partial {
		e.requests.remove(j.request)
	}
}

// bulkLeft notes when the data of a rendezvous, or a part of it, has left.
func (e *engine) bulkLeft(d *departure, at model.Time) {
	if !d.partial {
		e.complete(d.source, d.opID, at)
	}
	s := e.sender(d.source, d.out)
	s.leaving--
	s.until = max(s.until, at)
	if s.isHolding() {
		s.alarm = s.until
		e.schedule(d.source, s.until, cpuReady, 0)
	}
}

// isHolding reports whether data waits for its turn, and it is known when all other data has left.
func (s *sender) isHolding() bool {
	return s.backlog != nil && len(s.backlog.waiting) > 0 && s.leaving == 0
}

// fillIdlePort sends a part of the first data that waits for its turn, if all other data has left.
func (e *engine) fillIdlePort(s *sender) {
	if !s.isHolding() {
		return
	}
	if s.until > e.now {
		if s.alarm != s.until {
			s.alarm = s.until
			e.setTimer(s.until, cpuReady, 0)
		}
		return
	}
	b := s.backlog
	first := &b.waiting[0]
	j := e.restOf(*first)
	if part := e.partSize(&j, first.handed); j.amount/2 >= part {
		j.amount, j.partial = part, true
		first.handed += part
	} else {
		b.gone = heap.Push(b.gone, *first, turnsFirst)
		b.waiting, _ = heap.Pop(b.waiting, turnsFirst)
	}
	e.sendData(s, &j)
}

// A part is at least one in so many of its message's bytes.
const finest = 1024

// partSize returns the bytes of a send's next part: as many as all before it.
// A part outlasts a handshake, and is long enough to be priced as its whole message is.
func (e *engine) partSize(rest *job, handed int64) int64 {
	whole := handed + rest.amount
	path := e.path(rest.peer, rest.flags)
	p := path.At(whole)
	if p.ByteGap == 0 {
		return whole
	}
	handshake := 2 * float64(e.path(rest.peer, 0).Handshake())
	inHandshake := int64(min((handshake+1)/float64(p.ByteGap), float64(whole))) + 2
	return max(handed, whole/finest, inHandshake, p.From, path.EagerLimit+1)
}

// receivePart returns a request that stands for one part of a receive's data.
func (e *engine) receivePart(receive int32) int32 {
	whole := e.requests.all[receive]
	id, q := e.requests.add(whole.opID, whole.peer, whole.channel, 0)
	q.flags, q.partial = whole.flags, true
	return id
}
