package sim

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// observer follows a simulation for its timeline and its critical path. It
// changes nothing, and an engine that nobody watches has none.
type observer struct {
	chains
	report   func(*coll.Activity)
	activity coll.Activity
	ranks    []watchedRank
	cpus     []watchedCPU
	ports    []watchedPort // by portID
	messages int64
	// onWire lists the data from a rank to a port, which arrives in order.
	onWire map[way][]sighting
	// asking has the request or the reply that is on its way, by the send that it is about.
	asking map[int32]sighting
	landed map[int32]sighting // by request
	load   []int64            // by link
	// parts are stretches of the next slot that have causes of their own.
	parts []part
}

type way struct {
	from, to, port int32
	kind           eventKind
}

type part struct {
	cause  Cause
	term   fabric.Term
	level  uint8
	length model.Time
}

type watchedRank struct {
	slotStart, slotEnd mark
	tracks             []bool // in use, from track 1
	marks              []mark // for an account
}

// A watchedPort has the reason for each time of a port.
type watchedPort struct {
	out, in, ordered mark
	shown            model.Time // the end of what its track has
}

type watchedCPU struct {
	free, prompt mark // why it is busy, for all work and for handshakes
	// The tracks of a rank's further CPU, and of handshakes that pass other work; 0 until needed.
	track, passing int32
}

// A sighting is a message at some point of its way.
type sighting struct {
	message int64
	mark    mark
	time    model.Time
}

func newObserver(e *engine) *observer {
	n := len(e.ranks)
	o := &observer{
		chains: chains{
			off:   !e.options.Explain && e.options.Account == nil,
			links: newLinks(e.options.Account != nil), completions: make([][]completion, n),
		},
		report: e.options.Observe, ranks: make([]watchedRank, n), onWire: map[way][]sighting{},
		landed: map[int32]sighting{},
	}
	o.ports = make([]watchedPort, n*e.fabric.Ports)
	o.asking = map[int32]sighting{}
	if e.cpus != nil {
		n = len(e.cpus.prompt)
	}
	o.cpus = make([]watchedCPU, n)
	o.load = make([]int64, len(e.fabric.Capacities))
	return o
}

func (o *observer) show(kind coll.OpKind, rank, track int32, s subject, message int64, start, end model.Time) {
	if o.report != nil {
		o.activity = coll.Activity{
			Kind: kind, Control: s.control, Rank: int(rank), Track: int(track), Peer: int(s.from + s.to - rank),
			Bytes: s.bytes, Message: message, Start: int64(start), End: int64(end),
		}
		o.report(&o.activity)
	}
}

func (o *observer) openTrack(rank int32) int32 {
	tracks := &o.ranks[rank].tracks
	i := slices.Index(*tracks, false)
	if i < 0 {
		i, *tracks = len(*tracks), append(*tracks, false)
	}
	(*tracks)[i] = true
	return int32(i + 1)
}

func (o *observer) closeTrack(rank, track int32) { o.ranks[rank].tracks[track-1] = false }

func (o *observer) enter(rank int32, t model.Time) {
	o.completes(rank, o.then(0, Lateness, subject{from: rank, to: rank}, rank, t))
}

// about returns the subject of a job of a rank.
func about(j *job, rank int32) subject {
	switch j.stage {
	case computing, faulting:
		return subject{from: rank, to: rank}
	case sendEager, sendBulk, onBlock:
		return subject{bytes: j.amount, from: rank, to: j.peer, term: fabric.Sending}
	case takeData:
		return subject{bytes: j.amount, from: j.peer, to: rank, term: fabric.Taking}
	case pullData:
		s := subject{bytes: j.amount, from: j.peer, to: rank, term: fabric.Pulling}
		if j.fresh {
			s.term = fabric.PullingFresh
		}
		return s
	case sendAsk, sendGrant:
		return subject{from: rank, to: j.peer, control: true, term: fabric.SendingControl}
	default:
		return subject{from: j.peer, to: rank, control: true, term: fabric.TakingControl}
	}
}

// slot sees the current rank's CPU serve a job.
func (o *observer) slot(e *engine, j *job, t slot) {
	cpu := &o.cpus[t.cpu]
	rk := &o.ranks[e.me]
	s := about(j, e.me)
	why := o.at(e.me, e.now)
	kind := coll.OpSend
	cause := Overhead
	message := o.messages + 1
	switch j.stage {
	case computing:
		kind, message = j.work, 0
		cause, s.term = causeOfWork(kind)
		s.bytes = j.worked
	case faulting:
		kind, message = j.work, 0
		cause, s.term = Copying, fabric.Faulting
		if j.flags == packed.OnHeap {
			s.term = fabric.FaultingHeap
		}
	case pullData:
		kind, message = coll.OpRecv, 0
		cause = Bandwidth
	case takeAsk, takeGrant, takeData:
		seen := o.landed[j.request]
		kind, message = coll.OpRecv, seen.message
		if seen.time == e.now {
			why = seen.mark
		}
	default:
		o.messages++
	}
	// waited returns why the job begins at start, in a queue that was busy until a mark.
	waited := func(start model.Time, busy mark) mark {
		if start > e.now {
			return busy
		}
		return why
	}
	early := waited(t.early, cpu.prompt)
	rk.slotStart = early
	if t.start > t.early {
		rk.slotStart = waited(t.start, cpu.free)
	}
	done := o.then(o.passParts(rk.slotStart, s, e.me, t), cause, s, e.me, t.end)
	o.completes(e.me, done)
	rk.slotEnd, cpu.prompt = done, done
	if t.prompt != t.end {
		cpu.prompt = o.then(early, cause, s, e.me, t.prompt)
	}
	if t.free == t.end {
		cpu.free = done
	} else {
		cpu.free = o.then(cpu.free, cause, s, e.me, t.free)
	}
	switch j.stage {
	case computing:
		s.bytes = 0
	case pullData:
		s.bytes = e.pulls.ranks[e.me].stretch(j.amount)
	}
	o.show(kind, e.me, o.trackOf(e, j, t), s, message, t.start, t.end)
}

func causeOfWork(kind coll.OpKind) (Cause, fabric.Term) {
	switch kind {
	case coll.OpReduce:
		return Reduction, fabric.Reducing
	case coll.OpCopy:
		return Copying, fabric.Copying
	default:
		return Computation, fabric.NoTerm
	}
}

// passParts returns the mark after the parts of a slot that were announced.
func (o *observer) passParts(at mark, s subject, rank int32, t slot) mark {
	end := t.start
	for _, p := range o.parts {
		end += p.length
		s.term, s.level = p.term, p.level
		at = o.then(at, p.cause, s, rank, end)
	}
	o.parts = o.parts[:0]
	return at
}

// setUp sees a receiver prepare for a rendezvous, after the slot just served.
func (o *observer) setUp(rank int32, j *job, end model.Time) {
	o.completes(rank, o.then(o.ranks[rank].slotEnd, Rendezvous, about(j, rank).as(fabric.Setup), rank, end))
}

// trackOf returns the track on which a slot shows.
func (o *observer) trackOf(e *engine, j *job, t slot) int32 {
	var own *int32
	switch {
	case t.free != t.end:
		own = &o.cpus[t.cpu].passing
	case t.cpu != e.me:
		own = &o.cpus[t.cpu].track
	case e.graph == nil && int(j.owner) >= len(e.ranks):
		return e.lane(j.owner).more.track
	default:
		return 0
	}
	if *own == 0 {
		tracks := &o.ranks[e.me].tracks
		*tracks = append(*tracks, true)
		*own = int32(len(*tracks))
	}
	return *own
}

// handOver sees a message of the slot just served become ready to leave.
func (o *observer) handOver(d *departure) {
	s := about(&d.job, d.source)
	if !s.control {
		s.term = fabric.Handover
	}
	d.seen = sighting{message: o.messages, mark: o.then(o.ranks[d.source].slotStart, Overhead, s, d.source, d.earliest)}
}

func (o *observer) depart(e *engine, d *departure, firstByte model.Time) {
	port := &o.ports[d.port]
	switch firstByte {
	case d.earliest:
	case o.links[port.out].end:
		d.seen.mark = port.out
	default:
		d.seen.mark = port.ordered
	}
	if d.kind == eagerData {
		port.ordered = d.seen.mark
	}
	if seen := o.farther(e, d, firstByte); d.stage == onBlock {
		e.kernels.parcels[d.request].seen = seen
	} else {
		way := way{d.source, d.peer, int32(d.entry), d.kind}
		o.onWire[way] = append(o.onWire[way], seen)
	}
	d.seen.mark = o.then(d.seen.mark, Bandwidth, about(&d.job, d.source).as(fabric.Wire), d.source, firstByte+d.cost.Wire)
	d.seen.time = firstByte
}

// farther returns the sighting of a message that leaves at a time, after what its distance adds to L.
func (o *observer) farther(e *engine, d *departure, leaves model.Time) sighting {
	seen := d.seen
	if delay := e.farther(d); delay > 0 {
		seen.mark = o.then(seen.mark, Latency, about(&d.job, d.source).as(fabric.Reach), d.peer, leaves+delay)
	}
	return seen
}

func (o *observer) sent(d *departure, lastByte model.Time) {
	s := about(&d.job, d.source)
	d.seen.mark = o.then(d.seen.mark, Contention, s.as(cmp.Or(d.heldBy, fabric.Links)), d.source, lastByte)
	if !d.beside {
		o.ports[d.port].out = o.then(d.seen.mark, Overhead, s.as(fabric.Gap), d.source, lastByte+d.cost.Gap)
	}
	if d.kind == bulkData {
		o.completes(d.source, d.seen.mark)
	}
	if lastByte > d.seen.time {
		track := int32(coll.OutTrack)
		if d.out > 0 {
			track = int32(coll.InTrack - d.out)
		}
		own := &o.ports[d.port] // of transfers that overlap, the track shows what each adds
		o.show(coll.OpSend, d.source, track, s, 0, min(max(d.seen.time, own.shown), lastByte), lastByte)
		own.shown = max(own.shown, lastByte)
	}
}

// departControl sees a request or a reply leave.
func (o *observer) departControl(e *engine, d *departure, leaves model.Time) {
	port := &o.ports[d.port]
	if leaves > d.earliest {
		d.seen.mark = port.ordered
	}
	if d.kind == sendRequest {
		port.ordered = d.seen.mark
	}
	o.asking[d.ref] = o.farther(e, d, leaves)
}

// arriveControl sees a request or a reply land.
func (o *observer) arriveControl(me int32, ev *event, request int32, landed model.Time) {
	seen, s := o.asking[ev.ref], subject{from: ev.from, to: me, control: true, term: fabric.ControlLatency}
	o.landed[request] = sighting{seen.message, o.then(seen.mark, Latency, s, me, landed), landed}
}

// heldBack sees a receive complete late, because of its flow.
func (o *observer) heldBack(t *transit, at model.Time) {
	s := about(&t.job, t.source)
	landed := o.then(t.seen.mark, Latency, s.as(fabric.Latency), t.peer, at-t.cost.Take+t.cost.TakeBytes)
	o.completes(t.peer, o.then(landed, Overhead, s.as(fabric.TakingControl), t.peer, at))
}

// arrive sees a message pass through a port of its receiver.
func (o *observer) arrive(me int32, at portID, ev *event, request int32, c *cost, firstByte model.Time) {
	way, port := way{ev.from, me, int32(int(at) / len(o.ranks)), ev.kind()}, &o.ports[at]
	seen, s := o.onWire[way][0], subject{bytes: ev.bytes, from: ev.from, to: me}
	if o.onWire[way] = o.onWire[way][1:]; len(o.onWire[way]) == 0 {
		delete(o.onWire, way)
	}
	first := port.in
	if firstByte == ev.time {
		first = o.then(seen.mark, Latency, s.as(fabric.Latency), me, ev.time)
	}
	opposed := firstByte + c.busy - c.Gap - c.Wire
	first = o.then(first, Contention, s.as(fabric.Opposed), me, opposed)
	ready := o.then(first, Bandwidth, s.as(fabric.Stream), me, opposed+c.Stream)
	passed := o.then(ready, Bandwidth, s.as(fabric.Rest), me, opposed+c.Wire)
	if c.Stream > c.Wire {
		passed = o.then(first, Bandwidth, s.as(fabric.Wire), me, opposed+c.Wire)
	}
	port.in = o.then(passed, Overhead, s.as(fabric.Gap), me, firstByte+c.busy)
	landed := firstByte + c.lead
	o.landed[request] = sighting{seen.message, o.then(ready, Latency, s.as(fabric.Latency), me, landed), landed}
}

// transfer sees a Hockney transfer start.
func (o *observer) transfer(t *transfer, start, firstByte, end model.Time) {
	s := subject{bytes: t.bytes, from: t.from, to: t.to}
	why := max(o.at(t.from, start), o.at(t.to, start))
	last := o.then(o.then(why, Latency, s, t.from, firstByte), Bandwidth, s, t.from, end)
	o.completes(t.from, last)
	o.completes(t.to, last)
	o.messages++
	o.show(coll.OpSend, t.from, coll.OutTrack, s, o.messages, start, end)
	o.show(coll.OpRecv, t.to, coll.InTrack, s, o.messages, start, end)
}

func (o *observer) conclude(e *engine, result *Result) {
	if e.options.Account != nil {
		o.settle(e, e.options.Account)
		defer spareLinks.Put(new(o.links))
	}
	if !e.options.Explain {
		return
	}
	last := slices.IndexFunc(e.ranks, func(r rank) bool { return r.main.until == result.Time })
	result.Path = o.path(o.at(int32(last), result.Time))
	for link, bytes := range o.load {
		if bytes > 0 {
			l := e.fabric.Link(link)
			result.Links = append(result.Links, LinkLoad{l.Name, bytes, l.Rate, l.Class})
		}
	}
}
