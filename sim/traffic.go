package sim

import (
	"math"

	"github.com/collsim/collsim/internal/base/heap"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim/internal/flow"
)

// A departure is a message that the CPU has handed to its NIC.
type departure struct {
	job
	kind              eventKind
	ref               int32
	piece             *model.Piece
	extra             int64      // the bytes after the first
	wire              model.Time // their time at the NIC
	earliest, slotEnd model.Time // for its first byte; of its CPU slot
	seen              sighting   // for an observer
}

// A trip is a message on a machine with shared links, from its CPU slot at one
// end to that at the other. Its flow can only hold it back: all else goes by
// the rules of loggp.
type trip struct {
	departure
	route []int32
	next  int32 // behind it at its NIC, or among the free
	// followers are the requests that leave with this eager message.
	followers []departure
	// lastByte is when that leaves if nothing slows it, and once arrived is set, when it left.
	lastByte model.Time
	// tail is the least time from then until its receive is complete.
	tail    model.Time
	arrived bool
	// Once the receiver's CPU has taken it: the receive, and the end of that slot.
	taken   bool
	receive ticket
	takeEnd model.Time
}

// A nic lists the trip that is leaving a rank, and those that wait behind it.
type nic struct {
	head, tail int32
	lastEager  int32 // among those that wait
}

type takeoff struct {
	time model.Time
	trip int32
}

func sooner(a, b *takeoff) bool { return a.time < b.time }

// traffic is the messages on shared links. Trip 0 stands for none.
type traffic struct {
	solver   *flow.Solver
	trips    []trip
	free     int32
	nics     []nic     // by rank
	route    []int32   // of the latest request or reply
	takeoffs []takeoff // heap
	byFlow   []int32
}

func newTraffic(capacities []float64, ranks int) *traffic {
	return &traffic{solver: flow.New(capacities), trips: make([]trip, 1, 2*ranks), nics: make([]nic, ranks)}
}

func (tr *traffic) remove(id int32) { tr.trips[id].next, tr.free = tr.free, id }

// enqueue gives a departure of the current rank to its NIC.
func (e *engine) enqueue(d *departure) {
	tr, nic := e.traffic, &e.traffic.nics[e.me]
	id := tr.free
	if id == 0 {
		checkRoom(tr.trips)
		id, tr.trips = int32(len(tr.trips)), append(tr.trips, trip{})
	}
	t := &tr.trips[id]
	tr.free = t.next
	t.departure = *d
	t.next = 0
	t.arrived = false
	t.taken = false
	if d.kind == eagerData {
		nic.lastEager = id
	}
	if nic.head != 0 {
		tr.trips[nic.tail].next, nic.tail = id, id
		return
	}
	nic.head, nic.tail = id, id
	e.launch(e.me)
}

// launch sends what waits at a rank's NIC, up to the first message that is a flow.
func (e *engine) launch(r int32) {
	tr := e.traffic
	nic := &e.traffic.nics[r]
	m := e.machine
	for nic.head != 0 {
		id := nic.head
		t := &tr.trips[nic.head]
		hops := 0
		t.route, hops = m.network.Route(t.route[:0], r, t.peer, int(t.flags&packed.Device))
		delay, flowing := model.PerByte(m.Topology.HopLatency).For(int64(hops)), int32(0)
		if t.extra > 0 && len(t.route) > 0 {
			flowing = id
		}
		for i := 0; e.observer != nil && i < len(t.route); i++ {
			e.observer.load[t.route[i]] += t.extra
		}
		if flowing != 0 && m.isOwnQueue(t.route[len(t.route)-1], t.piece) {
			t.route = t.route[:len(t.route)-1]
		}
		firstByte, lastByte := e.depart(&t.departure, delay, flowing)
		t.lastByte = lastByte
		if nic.lastEager == id {
			nic.lastEager = 0
		}
		for i := range t.followers {
			e.departControl(&t.followers[i])
		}
		t.followers = t.followers[:0]
		if flowing != 0 {
			t.tail, tr.takeoffs = delay+t.piece.Latency+t.piece.Overhead, heap.Push(tr.takeoffs, takeoff{firstByte, id}, sooner)
			return
		}
		e.sent(&t.departure, t.lastByte)
		nic.head = t.next
		tr.remove(id)
	}
}

// moveFlows runs the flows to the end of the calendar's first window. No rank
// can start another before then.
func (e *engine) moveFlows() {
	tr := e.traffic
	var now float64
	landed := func(id flow.ID, slowed bool) { e.land(tr.byFlow[id], now, slowed) }
	for {
		now = tr.solver.Next()
		if len(tr.takeoffs) > 0 {
			now = min(now, float64(tr.takeoffs[0].time))
		}
		if math.IsInf(now, 1) || len(e.calendar.starts) > 0 &&
			now+0.5 >= float64(e.calendar.starts[0]+e.calendar.width)*(1+1e-15) {
			return
		}
		if now > float64(model.MaxTime) {
			fail(errOverflow)
		}
		tr.solver.Advance(now, landed)
		for len(tr.takeoffs) > 0 && float64(tr.takeoffs[0].time) <= now {
			var next takeoff
			tr.takeoffs, next = heap.Pop(tr.takeoffs, sooner)
			t := &tr.trips[next.trip]
			id := tr.solver.Start(t.route, t.flowBytes(), 1/float64(t.piece.ByteGap))
			if int(id) == len(tr.byFlow) {
				tr.byFlow = append(tr.byFlow, 0)
			}
			tr.byFlow[id] = next.trip
		}
		e.untilPoll, tr.solver.Work = e.untilPoll-1-tr.solver.Work/8, 0
		if e.untilPoll < 0 {
			e.poll()
		}
	}
}

// flowBytes returns the length of a trip's flow. That of rendezvous data follows a
// time that was rounded down, or its sender would learn too late that its NIC is idle.
func (t *trip) flowBytes() float64 {
	if t.kind != bulkData || t.piece.ByteGap == 0 {
		return float64(t.extra)
	}
	return min(float64(t.extra), float64(t.wire)/float64(t.piece.ByteGap))
}

// land ends a trip's flow.
func (e *engine) land(id int32, at float64, slowed bool) {
	tr := e.traffic
	t := &tr.trips[id]
	t.arrived = true
	if slowed {
		t.lastByte = max(t.lastByte, model.Time(at+0.5))
	}
	sender := t.source
	e.ranks[sender].tx, tr.nics[sender].head = t.lastByte+t.piece.Gap, t.next
	e.sent(&t.departure, t.lastByte)
	e.endTrip(id)
	e.launch(sender)
}

// take notes that the receiver's CPU is done with a trip at slotEnd.
func (e *engine) take(id int32, receive ticket, slotEnd model.Time) {
	t := &e.traffic.trips[id]
	t.taken = true
	t.receive = receive
	t.takeEnd = slotEnd
	e.endTrip(id)
}

func (e *engine) endTrip(id int32) {
	if t := &e.traffic.trips[id]; t.arrived && t.taken {
		at := max(t.takeEnd, t.lastByte+t.tail)
		if !t.partial {
			e.complete(t.peer, t.receive, at)
		}
		if !t.partial && e.observer != nil && at > t.takeEnd {
			e.observer.heldBack(t, at)
		}
		e.traffic.remove(id)
	}
}
