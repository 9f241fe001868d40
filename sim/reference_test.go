package sim_test

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// This file is docs/models.md as plain, slow code: one global clock, and a scan
// of everything at every instant. It shares nothing with the engine.

const notYet = model.Time(1) << 62

type slowOp struct {
	*coll.Op
	rank, index int
	bytes       int64
	previous    int
	mate        *slowOp
	started     model.Time
	done        model.Time
	transferred bool
}

// A slowClaim asks for a rank's CPU from a time on, once its operation has started.
type slowClaim struct {
	op     *slowOp
	from   model.Time
	source int
	length model.Time
	then   func(start, end model.Time)
}

type slowMessage struct {
	from, to int
	arrives  model.Time
	bytes    int64
	then     func(landed model.Time)
}

type slowSim struct {
	net         model.LogGP
	hockney     *model.Hockney
	ops         [][]*slowOp
	cpu, tx, rx []model.Time
	claims      []slowClaim
	messages    []slowMessage
	now         model.Time
}

// slowFinish returns when each rank of a schedule that cannot get stuck returns.
func slowFinish(s *coll.Schedule, elem int, m model.Model) []model.Time {
	n := len(s.Programs)
	r := &slowSim{ops: make([][]*slowOp, n), cpu: make([]model.Time, n), tx: make([]model.Time, n), rx: make([]model.Time, n)}
	if h, ok := m.(model.Hockney); ok {
		r.hockney, r.net.Gamma = &h, h.Gamma
	} else {
		r.net = m.(model.LogGP)
	}
	r.load(s, elem)
	for r.now < notYet {
		for more := true; more; {
			r.deliver()
			for rank := range r.ops {
				for r.round(rank) {
				}
			}
			more = r.transfer() || slices.ContainsFunc(r.messages, func(m slowMessage) bool { return m.arrives == r.now })
		}
		r.tick()
	}
	finish := make([]model.Time, n)
	for rank, ops := range r.ops {
		for _, op := range ops {
			finish[rank] = max(finish[rank], op.done)
		}
	}
	return finish
}

func (r *slowSim) load(s *coll.Schedule, elem int) {
	type link struct {
		kind     coll.OpKind
		from, to int
		tag      int64
	}
	links := map[link][]*slowOp{}
	for rank, program := range s.Programs {
		for i := range program.Ops {
			op := &slowOp{Op: &program.Ops[i], rank: rank, index: i, previous: -1, started: notYet, done: notYet}
			op.bytes, r.ops[rank] = int64(op.Len()*elem), append(r.ops[rank], op)
			key := link{op.Kind, rank, op.Peer, op.Tag}
			if op.Kind == coll.OpRecv {
				key.from, key.to = op.Peer, rank
			}
			if before := links[key]; op.IsMessage() {
				if links[key] = append(before, op); len(before) > 0 {
					op.previous = before[len(before)-1].index
				}
			}
		}
	}
	for key, sends := range links {
		for i := 0; key.kind == coll.OpSend && i < len(sends); i++ {
			recv := links[link{coll.OpRecv, key.from, key.to, key.tag}][i]
			sends[i].mate, recv.mate = recv, sends[i]
		}
	}
}

func (r *slowSim) tick() {
	next := notYet
	consider := func(t model.Time) {
		if t > r.now {
			next = min(next, t)
		}
	}
	for rank, ops := range r.ops {
		consider(r.tx[rank])
		for _, op := range ops {
			consider(op.done)
		}
	}
	for _, c := range r.claims {
		consider(c.from)
	}
	for _, m := range r.messages {
		consider(m.arrives)
	}
	r.now = next
}

// round starts all that can start on a rank, and then serves the claims on its CPU.
func (r *slowSim) round(rank int) (changed bool) {
	ops := r.ops[rank]
	for _, op := range ops { // dependencies point backwards, so one pass is enough
		if op.started == notYet && (op.previous < 0 || ops[op.previous].started <= r.now) &&
			!slices.ContainsFunc(op.After, func(i int) bool { return ops[i].done > r.now }) &&
			!slices.ContainsFunc(op.AfterStart, func(i int) bool { return ops[i].started > r.now }) {
			op.started, changed = r.now, true
			r.start(op)
		}
	}
	for _, op := range ops {
		if r.hockney != nil && r.isPaired(op) && op.Peer == rank {
			r.endTransfer(op, r.now)
			changed = true
		}
	}
	var due []slowClaim
	r.claims = slices.DeleteFunc(r.claims, func(c slowClaim) bool {
		isDue := c.op.rank == rank && c.from <= r.now && c.op.started <= r.now
		if isDue {
			due = append(due, c)
		}
		return isDue
	})
	slices.SortFunc(due, func(a, b slowClaim) int { return cmp.Or(a.source-b.source, a.op.index-b.op.index) })
	for _, c := range due {
		start := max(r.now, r.cpu[rank])
		r.cpu[rank] = start + c.length
		c.then(start, r.cpu[rank])
	}
	return changed || len(due) > 0
}

func (r *slowSim) start(op *slowOp) {
	var length model.Time
	switch op.Kind {
	case coll.OpSend:
		if op.Buffered {
			op.done = r.now
		}
		if r.hockney == nil {
			r.send(op)
		}
		return
	case coll.OpRecv:
		return
	case coll.OpReduce, coll.OpDivide:
		length = r.net.Gamma.For(op.bytes)
	case coll.OpCopy:
		length = r.net.Copy.For(op.bytes)
	case coll.OpCalc:
		length = model.Time(op.N)
	}
	if length == 0 {
		op.done = r.now
		return
	}
	r.claims = append(r.claims, slowClaim{op, r.now, op.rank, length, func(_, end model.Time) { op.done = end }})
}

func (r *slowSim) send(send *slowOp) {
	recv := send.mate
	received := func(t model.Time) { recv.done = t }
	nothing := func(_, _ model.Time) {}
	if send.bytes <= r.net.EagerLimit {
		r.message(send, recv, r.now, send.bytes, func(slotEnd, _ model.Time) { send.done = min(send.done, slotEnd) }, received)
		return
	}
	r.message(send, recv, r.now, 0, nothing, func(t model.Time) {
		r.message(recv, send, t, 0, nothing, func(t model.Time) {
			r.message(send, recv, t, send.bytes, func(slotEnd, lastByte model.Time) { send.done = min(send.done, max(slotEnd, lastByte)) }, received)
		})
	})
}

// message takes bytes from the rank of one operation to that of another.
func (r *slowSim) message(from, to *slowOp, at model.Time, bytes int64, sent func(slotEnd, lastByte model.Time), taken func(model.Time)) {
	net, extra := r.net, max(bytes-1, 0)
	slot := net.Overhead + net.ByteOverhead.For(extra)
	r.claims = append(r.claims, slowClaim{from, at, from.rank, slot, func(start, end model.Time) {
		firstByte := max(start+net.Overhead, r.tx[from.rank])
		r.tx[from.rank] = firstByte + net.Gap + net.ByteGap.For(extra)
		sent(end, firstByte+net.ByteGap.For(extra))
		r.messages = append(r.messages, slowMessage{from.rank, to.rank, firstByte + net.Latency, extra, func(landed model.Time) {
			r.claims = append(r.claims, slowClaim{to, landed, from.rank, slot, func(_, end model.Time) { taken(end) }})
		}})
	}})
}

func (r *slowSim) deliver() {
	slices.SortStableFunc(r.messages, func(a, b slowMessage) int { return cmp.Or(cmp.Compare(a.arrives, b.arrives), a.from-b.from) })
	for len(r.messages) > 0 && r.messages[0].arrives == r.now {
		m := r.messages[0]
		firstByte, wire := max(r.now, r.rx[m.to]), r.net.ByteGap.For(m.bytes)
		r.rx[m.to], r.messages = firstByte+r.net.Gap+wire, r.messages[1:]
		m.then(firstByte + max(0, wire-r.net.ByteOverhead.For(m.bytes)))
	}
}

func (r *slowSim) isPaired(op *slowOp) bool {
	return op.Kind == coll.OpSend && !op.transferred && max(op.started, op.mate.started) <= r.now
}

func (r *slowSim) endTransfer(send *slowOp, at model.Time) {
	send.transferred, send.done, send.mate.done = true, min(send.done, at), at
}

// transfer starts the Hockney transfers whose ports are free, and reports whether there were any.
func (r *slowSim) transfer() (started bool) {
	if r.hockney == nil {
		return false
	}
	waiting := slices.DeleteFunc(slices.Concat(r.ops...), func(op *slowOp) bool { return !r.isPaired(op) })
	slices.SortStableFunc(waiting, func(a, b *slowOp) int {
		return cmp.Compare(max(a.started, a.mate.started), max(b.started, b.mate.started))
	})
	for _, send := range waiting {
		if max(r.tx[send.rank], r.rx[send.Peer]) <= r.now {
			end := r.now + r.hockney.Alpha + r.hockney.Beta.For(send.bytes)
			r.tx[send.rank], r.rx[send.Peer], started = end, end, true
			r.endTransfer(send, end)
		}
	}
	return started
}
