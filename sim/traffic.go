package sim

import (
	"math"

	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim/internal/flow"
)

// contention shares links among flows. The engine tells it of each flow, and
// lets it catch up at the end of each epoch. Its times are picoseconds.
type contention interface {
	// Add announces a flow of some bytes, which never runs faster than limit.
	Add(transit int32, start float64, route []int32, bytes, limit float64)
	// Next returns when a flow next starts or ends, or +Inf.
	Next() float64
	// Advance moves on to that time, and returns a measure of the work that this took.
	Advance(now float64, ended func(transit int32, at float64, slowed bool)) (work int)
}

// A transit is a message on a machine with shared links, from its CPU slot at one
// end to that at the other. Its flow can only hold it back: all else goes by
// the rules of loggp.
type transit struct {
	departure
	route []int32
	next  int32 // behind it at its port, or among the free
	// followers are the requests that leave with this eager message.
	followers []departure
	// lastByte is when that leaves if nothing slows it, and once arrived is set, when it left.
	lastByte model.Time
	// tail is the least time from then until its receive is complete.
	tail    model.Time
	arrived bool
	// Once the receiver's CPU has taken it: the receive, and the end of that slot.
	taken   bool
	receive opID
	takeEnd model.Time
}

// A line lists the transit that is leaving a port, and those that wait behind it.
type line struct {
	head, tail int32
	lastEager  int32 // among those that wait
}

// traffic is the messages on shared links. Transit 0 stands for none.
type traffic struct {
	engine   *engine
	links    contention
	landed   func(transit int32, at float64, slowed bool) // is land, bound once
	transits []transit
	free     int32
	lines    []line          // by portID
	strands  [][strands]line // by sender, for interleaved data; nil until there is some
	route    []int32         // of the latest request or reply
}

func newTraffic(capacities []float64, ranks, ports int) *traffic {
	tr := &traffic{links: flow.NewTimetable(capacities), lines: make([]line, ranks*ports)}
	tr.transits = make([]transit, 1, 2*ranks)
	tr.landed = tr.land
	return tr
}

func (tr *traffic) remove(id int32) { tr.transits[id].next, tr.free = tr.free, id }

// strands is how many transfers a rank interleaves at most. The ten distances of a binomial tree,
// and eleven in a row, all differ modulo this.
const strands = 11

// lineOf returns the line that a departure joins. That of interleaved data goes by the distance to its peer.
func (tr *traffic) lineOf(d *departure) *line {
	if !d.beside {
		return &tr.lines[d.port]
	}
	if tr.strands == nil {
		tr.strands = make([][strands]line, len(tr.engine.ranks))
	}
	if q := tr.engine.options.fold; q != nil && q.on.Radix != 0 {
		q.trials.meet(overStrands)
	}
	ranks := tr.engine.program.Ranks()
	ahead := (int(d.peer-d.source)+ranks+(ranks-1)/2)%ranks - (ranks-1)/2 // the shorter way round
	return &tr.strands[d.source][(ahead%strands+strands)%strands]
}

// add returns a new transit, whose departure is for the caller to fill in. It may move the others.
func (tr *traffic) add() (int32, *departure) {
	id := tr.free
	if id == 0 {
		checkRoom(tr.transits)
		id = int32(len(tr.transits))
		tr.transits = append(tr.transits, transit{})
	}
	t := &tr.transits[id]
	tr.free = t.next
	t.next, t.heldBy = 0, fabric.NoTerm
	t.arrived, t.taken = false, false
	return id, &t.departure
}

// enqueue gives a transit of the current rank to its port.
func (tr *traffic) enqueue(id int32) {
	d := &tr.transits[id].departure
	line := tr.lineOf(d)
	if d.kind == eagerData {
		line.lastEager = id
	}
	if line.head != 0 {
		tr.transits[line.tail].next, line.tail = id, id
		return
	}
	line.head, line.tail = id, id
	tr.launch(line)
}

// launch sends what waits at a port, up to the first message that is a flow.
func (tr *traffic) launch(line *line) {
	for line.head != 0 {
		id, t := line.head, &tr.transits[line.head]
		var delay model.Time
		t.route, delay = tr.engine.fabric.Route(t.route[:0], t.message(t.cost.path, t.kind == bulkData))
		flowing := int32(0)
		if t.amount > 1 && len(t.route) > 0 {
			flowing = id
			for i := 0; tr.engine.observer != nil && i < len(t.route); i++ {
				tr.engine.observer.load[t.route[i]] += t.amount - 1
			}
		}
		firstByte := tr.engine.depart(&t.departure, delay, flowing)
		t.lastByte = firstByte + t.cost.Wire
		if line.lastEager == id {
			line.lastEager = 0
		}
		for i := range t.followers {
			tr.engine.departControl(&t.followers[i])
		}
		t.followers = t.followers[:0]
		if flowing != 0 {
			gap := t.cost.Rate
			t.tail = delay + tr.engine.farther(&t.departure) + t.cost.Latency + t.cost.Take - t.cost.TakeBytes
			f := tr.engine.fabric
			route := f.Contended(t.route, gap, t.stage == onBlock && f.EndsAtOwnNIC(t.message(t.cost.path, true)))
			if q := tr.engine.options.fold; q != nil {
				route = q.on.Links(route)
			}
			tr.links.Add(id, float64(firstByte), route, t.flowBytes()*tr.stretch(t), 1/float64(gap))
			return
		}
		tr.engine.sent(&t.departure, t.lastByte)
		line.head = t.next
		tr.remove(id)
	}
}

// moveFlows runs the flows to the end of the calendar's first epoch. No rank
// can start another before then.
func (tr *traffic) moveFlows() {
	for links, c := tr.links, &tr.engine.calendar; ; {
		now := links.Next()
		if math.IsInf(now, 1) || len(c.starts) > 0 && now+0.5 >= float64(c.starts[0].time+c.width)*(1+1e-15) {
			return
		}
		if now > float64(model.MaxTime) {
			fail(errOverflow)
		}
		tr.engine.spend(1 + links.Advance(now, tr.landed)/8)
	}
}

// flowBytes returns the length of a transit's flow. That of rendezvous data follows a
// time that was rounded down, or its sender would learn too late that its port is idle.
func (t *transit) flowBytes() float64 {
	if t.kind != bulkData || t.cost.Rate == 0 {
		return float64(t.amount - 1)
	}
	return min(float64(t.amount-1), float64(t.cost.Wire)/float64(t.cost.Rate))
}

// stretch returns the factor by which the opposite message, if there is one, lengthens a transit's flow.
func (tr *traffic) stretch(t *transit) float64 {
	if t.stage != sendBulk || t.cost.path.BySize.Opposed == nil || !tr.engine.requests.all[t.ref].opposed {
		return 1
	}
	t.heldBy = fabric.Opposed
	return t.cost.path.BySize.Opposed.At(tr.engine.requests.all[t.ref].bytes)
}

// land ends a transit's flow.
func (tr *traffic) land(id int32, at float64, slowed bool) {
	t := &tr.transits[id]
	t.arrived = true
	if slowed || t.heldBy == fabric.Opposed {
		t.lastByte = max(t.lastByte, model.Time(at+0.5))
	}
	if slowed && t.heldBy == fabric.Opposed {
		t.heldBy = fabric.OpposedLinks
	}
	tr.engine.sent(&t.departure, t.lastByte)
	line := tr.lineOf(&t.departure)
	line.head = t.next
	if !t.beside {
		tr.engine.port(t.port).out = t.lastByte + t.cost.Gap
	} else if t.next != 0 {
		tr.transits[t.next].follow(t)
	}
	tr.endTransit(id)
	tr.launch(line)
}

// follow keeps a transit from leaving before the one ahead of it has.
func (t *transit) follow(ahead *transit) {
	if ahead.lastByte > t.earliest {
		t.earliest, t.seen.mark = ahead.lastByte, ahead.seen.mark
	}
}

// take notes that the receiver's CPU is done with a transit at slotEnd.
func (tr *traffic) take(id int32, receive opID, slotEnd model.Time) {
	t := &tr.transits[id]
	t.taken = true
	t.receive, t.takeEnd = receive, slotEnd
	tr.endTransit(id)
}

func (tr *traffic) endTransit(id int32) {
	t := &tr.transits[id]
	if !t.arrived || !t.taken {
		return
	}
	if at := max(t.takeEnd, t.lastByte+t.tail); t.stage == onBlock {
		tr.engine.kernels.landFlow(t, at)
	} else if !t.partial {
		tr.engine.complete(tr.engine.home(t.peer), t.receive, at)
		if tr.engine.observer != nil && at > t.takeEnd {
			tr.engine.observer.heldBack(t, at)
		}
	}
	tr.remove(id)
}
