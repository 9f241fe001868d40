package sim_test

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// An instant has rounds. In each, everything that can start starts, and then the CPU takes
// the claims that have arisen. What completes in no time lets its successors start in the
// next round; local work that costs nothing needs no CPU and no round. If o + L is 0, all
// ranks finish their rounds before the messages of that instant arrive.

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
	// Of a rendezvous send: whether its reply is in, and the bytes handed to the NIC.
	granted  bool
	handed   int64
	inKernel slowParcel
}

// A slowClaim asks for a rank's CPU from a time on, once its operation has started.
type slowClaim struct {
	op     *slowOp
	from   model.Time
	source int
	serve  func()
}

type slowMessage struct {
	from, to int
	arrives  model.Time
	bytes    int64
	control  bool
	port     int // of the receiver
	net      model.LogGP
	then     func(landed model.Time)
}

type slowPort struct {
	tx, rx  model.Time
	ordered model.Time // when its latest eager message or request left
	asked   []*slowOp  // the rendezvous sends with data left, in the order of their requests
	bulkEnd model.Time // when its rendezvous data has left
}

// slowPorts is more than any rank of these tests has.
const slowPorts = 12

type slowSim struct {
	machine     *slowMachine
	hockney     *model.Hockney
	ops         [][]*slowOp
	ports       [][slowPorts]slowPort // by rank
	cpu, prompt map[[2]int]model.Time // by rank and number: when it is free, and free for a handshake
	claims      []slowClaim
	messages    []slowMessage
	now         model.Time
	kernels     slowKernels
}

// slowFinish returns when each rank of a schedule that cannot get stuck returns.
func slowFinish(s *coll.Schedule, elem int, m model.Model) []model.Time {
	if h, ok := m.(model.Hockney); ok {
		return (&slowSim{hockney: &h, machine: uniformly(model.LogGP{Gamma: h.Gamma})}).finish(s, elem)
	}
	return (&slowSim{machine: uniformly(m.(model.LogGP))}).finish(s, elem)
}

func (r *slowSim) finish(s *coll.Schedule, elem int) []model.Time {
	n := len(s.Programs)
	r.ops, r.ports = make([][]*slowOp, n), make([][slowPorts]slowPort, n)
	r.cpu, r.prompt = map[[2]int]model.Time{}, map[[2]int]model.Time{}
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
				links[key] = append(before, op)
				if len(before) > 0 {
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
		for i := range r.machine.ports() {
			consider(r.ports[rank][i].tx)
			consider(r.ports[rank][i].bulkEnd)
		}
		for _, op := range ops {
			consider(op.done)
		}
	}
	for _, t := range r.kernels.times {
		consider(t)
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
	changed = r.moveParcels(rank) || changed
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
		c.serve()
	}
	for i := range r.machine.ports() {
		changed = r.fill(&r.ports[rank][i]) || changed
	}
	return changed || len(due) > 0
}

// occupy gives an operation its CPU. Handshakes wait as if each slot were shorter by its bulk.
func (r *slowSim) occupy(op *slowOp, length, bulk model.Time, handshake bool) (start, end model.Time) {
	cpu := [2]int{op.rank, int(op.CPU)}
	start = max(r.now, r.cpu[cpu])
	if handshake {
		start = max(r.now, r.prompt[cpu])
	}
	r.cpu[cpu] = max(r.now, r.cpu[cpu]) + length
	r.prompt[cpu] = max(r.now, r.prompt[cpu]) + length - bulk
	return start, start + length
}

func (r *slowSim) claim(op *slowOp, from model.Time, source int, serve func()) {
	r.claims = append(r.claims, slowClaim{op, from, source, serve})
}

func (r *slowSim) start(op *slowOp) {
	if r.machine.kernel != nil {
		r.startOnBlock(op)
		return
	}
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
		length = r.machine.gamma.For(op.bytes)
	case coll.OpCopy:
		if !op.InMessage {
			length = r.machine.copy.For(op.bytes)
		}
	case coll.OpCalc:
		length = model.Time(op.N)
	}
	if length == 0 {
		op.done = r.now
		return
	}
	r.claim(op, r.now, op.rank, func() { _, op.done = r.occupy(op, length, 0, false) })
}

func (r *slowSim) send(send *slowOp) {
	if send.bytes <= r.machine.way(send, false).net.EagerLimit {
		r.claim(send, r.now, send.rank, func() { r.data(send, send.bytes) })
		return
	}
	r.control(send, r.now, func(t model.Time) {
		r.control(send.mate, t, func(t model.Time) {
			r.claim(send, t, send.rank, func() {
				send.granted = true
				for port := r.bulkPort(send); len(port.asked) > 0 && port.asked[0].granted; {
					r.data(port.asked[0], port.asked[0].bytes-port.asked[0].handed)
				}
			})
		})
	})
}

func (r *slowSim) bulkPort(send *slowOp) *slowPort {
	return &r.ports[send.rank][r.machine.way(send, true).out]
}

// fill sends a part of the first data that is out of turn, if the port's other data has left.
func (r *slowSim) fill(port *slowPort) bool {
	i := slices.IndexFunc(port.asked, func(op *slowOp) bool { return op.granted })
	if i < 0 || port.bulkEnd > r.now {
		return false
	}
	send := port.asked[i]
	way, part := r.machine.way(send, true), send.bytes-send.handed
	if way.net.ByteGap > 0 {
		inHandshake := int64(float64(4*way.control.Overhead+2*way.control.Latency+1)/float64(way.net.ByteGap)) + 2
		if least := max(send.handed, send.bytes/1024, way.net.EagerLimit+1, inHandshake); part >= 2*least {
			part = least
		}
	}
	r.data(send, part)
	return true
}

// control takes a request or a reply from an operation to its mate.
func (r *slowSim) control(from *slowOp, at model.Time, taken func(model.Time)) {
	to, way := from.mate, r.machine.way(from, false)
	net := way.control
	landed := func(t model.Time) {
		r.claim(to, t, from.rank, func() {
			_, end := r.occupy(to, net.Overhead, 0, true)
			taken(end)
		})
	}
	r.claim(from, at, from.rank, func() {
		_, leaves := r.occupy(from, net.Overhead, 0, true)
		if from.Kind == coll.OpSend {
			port := &r.ports[from.rank][way.out]
			leaves = max(leaves, port.ordered)
			port.ordered = leaves
			r.bulkPort(from).asked = append(r.bulkPort(from).asked, from)
		}
		arrives := leaves + way.delay + net.Latency
		r.messages = append(r.messages, slowMessage{from: from.rank, arrives: arrives, control: true, then: landed})
	})
}

// data has the CPU hand the next bytes of a send to a port.
func (r *slowSim) data(send *slowOp, bytes int64) {
	eager := send.bytes <= r.machine.way(send, false).net.EagerLimit
	way, extra := r.machine.way(send, !eager), max(bytes-1, 0)
	net, port := way.net, &r.ports[send.rank][way.out]
	send.handed += bytes
	last := send.handed == send.bytes
	slot, bulk := net.Overhead+net.ByteOverhead.For(extra), model.Time(0)
	if !eager {
		bulk = net.ByteOverhead.For(extra)
	}
	start, end := r.occupy(send, slot, bulk, false)
	firstByte := max(start+net.Overhead, port.tx)
	if eager {
		firstByte = max(firstByte, port.ordered)
		port.ordered = firstByte
	} else {
		end = max(end, firstByte+net.ByteGap.For(extra))
		port.bulkEnd = max(port.bulkEnd, end)
	}
	port.tx = firstByte + net.Gap + net.ByteGap.For(extra)
	if last {
		send.done = min(send.done, end)
		port.asked = slices.DeleteFunc(port.asked, func(op *slowOp) bool { return op == send })
	}
	least := min(net.Latency, way.control.Latency)
	landed := func(t model.Time) {
		r.claim(send.mate, t+net.Latency-least, send.rank, func() {
			if _, end := r.occupy(send.mate, slot, bulk, false); last {
				send.mate.done = end
			}
		})
	}
	r.messages = append(r.messages, slowMessage{
		from: send.rank, to: send.Peer, arrives: firstByte + way.delay + least,
		bytes: extra, port: way.in, net: net, then: landed,
	})
}

func (r *slowSim) deliver() {
	slices.SortStableFunc(r.messages, func(a, b slowMessage) int {
		return cmp.Or(cmp.Compare(a.arrives, b.arrives), a.from-b.from)
	})
	for len(r.messages) > 0 && r.messages[0].arrives == r.now {
		m := r.messages[0]
		r.messages = r.messages[1:]
		if m.control {
			m.then(r.now)
			continue
		}
		port := &r.ports[m.to][m.port]
		firstByte, wire := max(r.now, port.rx), m.net.ByteGap.For(m.bytes)
		port.rx = firstByte + m.net.Gap + wire
		m.then(firstByte + max(0, wire-m.net.ByteOverhead.For(m.bytes)))
	}
}

func (r *slowSim) isPaired(op *slowOp) bool {
	return op.Kind == coll.OpSend && !op.transferred && max(op.started, op.mate.started) <= r.now
}

func (r *slowSim) endTransfer(send *slowOp, at model.Time) {
	send.transferred = true
	send.done = min(send.done, at)
	send.mate.done = at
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
		from, to := &r.ports[send.rank][0], &r.ports[send.Peer][0]
		if max(from.tx, to.rx) <= r.now {
			end := r.now + r.hockney.Alpha + r.hockney.Beta.For(send.bytes)
			from.tx = end
			to.rx = end
			started = true
			r.endTransfer(send, end)
		}
	}
	return started
}
