package sim

import (
	"cmp"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// blocked is why a lane is not running, as far as completions must know.
type blocked uint8

const (
	notOnRequests blocked = iota
	onAll
	onOne
	ended
)

// A lane runs the packed operations of an algorithm. A rank's main lane has the
// rank's number, and other lanes the numbers after all of those.
type lane struct {
	ops    []packed.Op
	more   *laneMore  // nil for a short main lane that only waits for all
	until  model.Time // the latest completion known; of an ended main lane, its end
	open   int32      // requests whose completion is not known
	issued uint32
	state  blocked
	// thenWait is set while the lane has yet to wait for all, as its last operation asked.
	thenWait bool
	tracked  bool // as its stream is
}

// laneMore is what only some lanes need.
type laneMore struct {
	stream *packed.Stream
	// Where the stream is tracked: the completions of requests from number
	// oldest on, and which of them the lane is blocked on.
	done            []model.Time
	oldest, awaited uint32

	// Its place among its parent's children; depth is 0 in a main lane.
	parent, index, depth int32
	track                int32 // for an observer
	// The fork that it is in the midst of.
	fork     *packed.Fork
	children int
}

const unknown model.Time = -1

// lanes holds the lanes that are not main lanes.
type lanes struct {
	all  []*childLane
	free []int32
}

type childLane struct {
	lane
	own laneMore
}

func (e *engine) lane(id int32) *lane {
	if int(id) < len(e.ranks) {
		return &e.ranks[id].main
	}
	return &e.lanes.all[int(id)-len(e.ranks)].lane
}

// startMain runs the current rank's main lane until it first blocks, and keeps
// only the operations that are left then.
func (e *engine) startMain() {
	tape, l := e.source.Open(e.body, int(e.me)), &e.rank.main
	e.untilPoll -= len(tape.Ops)
	l.ops = tape.Ops
	if tape.Stream == nil {
		e.resume(e.me, l)
		l.ops = e.source.Keep(l.ops)
		return
	}
	l.more, l.tracked = (&laneMore{stream: tape.Stream}), tape.Stream.Tracked
	if !tape.Stream.Live() {
		l.ops = e.source.Keep(l.ops)
	}
	e.resume(e.me, l)
}

// resume runs a lane until it blocks or ends.
func (e *engine) resume(id int32, l *lane) {
	for {
		if l.thenWait && !e.waitAll(id, l) {
			return
		}
		if len(l.ops) == 0 {
			if !e.refill(l) {
				l.thenWait = true
				if e.waitAll(id, l) {
					e.end(id, l)
				}
				return
			}
			continue
		}
		ops := l.ops
		op, size, rest := packed.Next(ops)
		l.ops, l.thenWait = rest, op.ThenWait()
		if e.kernels != nil && op.HasClass() && op.Kind() != packed.Send {
			switch done, later := e.offerToBlock(opID{id, l.issued}, op, size, coll.PackedClass(ops)); {
			case later:
				return
			case done:
				continue
			}
		}
		switch rk := e.rank; op.Kind() {
		case packed.Send:
			done := model.Time(0)
			if op.Flags() == 0 && e.uncontested() {
				done = e.sendAtOnce(op.Peer(), op.Channel(), size)
			}
			if done == 0 {
				var class coll.Class
				if op.HasClass() {
					class = coll.PackedClass(ops)
				}
				e.send(l.issue(id), op.Peer(), op.Channel(), size, op.Flags(), class)
			} else {
				l.issued++
				l.until = max(l.until, done)
				if l.tracked {
					l.more.done = append(l.more.done, done)
				}
			}
		case packed.Recv:
			t := l.issue(id)
			if e.plain && id == e.me && size <= e.surelyEager &&
				int32(op.Flags())|rk.sole.peer|rk.posted.head|rk.unexpected.head == 0 {
				rk.sole.bytes, rk.sole.peer = int32(size), op.Peer()+1
				rk.sole.channel, rk.sole.number = op.Channel(), t.number
			} else {
				e.receive(t, op.Peer(), op.Channel(), size, op.Flags())
			}
		default:
			if !e.perform(id, l, op, size) {
				return
			}
		}
	}
}

// offerToBlock reports whether a block takes a reduction or a copy, and whether that completes later.
func (e *engine) offerToBlock(t opID, op packed.Op, size int64, class coll.Class) (done, later bool) {
	kind := [...]coll.OpKind{packed.Recv: coll.OpRecv, packed.Reduce: coll.OpReduce, packed.Copy: coll.OpCopy}[op.Kind()]
	return e.kernels.offer(t, kind, op.Flags(), size, class)
}

func (l *lane) issue(id int32) opID {
	l.open++
	l.issued++
	if l.tracked {
		l.more.done = append(l.more.done, unknown)
	}
	return opID{id, l.issued - 1}
}

// waitAll reports whether all of a lane's requests are complete, and otherwise blocks it.
func (e *engine) waitAll(id int32, l *lane) bool {
	switch {
	case l.open > 0:
		l.state = onAll
	case l.until > e.now:
		e.setTimer(l.until, wake, id)
	default:
		l.thenWait = false
		return true
	}
	return false
}

// refill fetches a lane's next chunk, and reports whether there is one.
func (e *engine) refill(l *lane) bool {
	m := l.more
	if m == nil || !m.stream.Live() {
		return false
	}
	l.ops = m.stream.Next()
	l.tracked = m.stream.Tracked
	// A lane that was not tracked has no request open here, and none to remember.
	oldest := uint32(m.stream.Oldest)
	m.done = append(m.done[:0], m.done[min(len(m.done), int(oldest-m.oldest)):]...)
	m.oldest = oldest
	e.spend(len(l.ops))
	return true
}

// perform runs an operation other than a send or receive, and reports whether the lane can go on.
func (e *engine) perform(id int32, l *lane, op packed.Op, size int64) bool {
	switch op.Kind() {
	case packed.Reduce, packed.Copy:
		work := coll.OpReduce
		if op.Kind() == packed.Copy {
			work = coll.OpCopy
		}
		if d := e.work(work, op.Flags(), size); d > 0 {
			e.compute(opID{id, l.issued}, work, d, size)
			return false
		}
	case packed.WaitOne:
		switch at := l.more.done[uint32(size)-l.more.oldest]; {
		case at == unknown:
			l.state, l.more.awaited = onOne, uint32(size)
			return false
		case at > e.now:
			e.setTimer(at, wake, id)
			return false
		}
	case packed.Split:
		fork := l.more.stream.Refs[size>>32].(*packed.Fork)
		l.more.fork, l.more.children = fork, fork.N
		for i := range fork.Depth {
			e.startChild(id, l.more, i)
		}
		return false
	case packed.Calc:
		e.calc(id, l, op.Flags(), model.Time(size))
		return false
	case packed.Touch:
		e.touch(opID{id, l.issued}, op.Flags(), size)
	case packed.Mark:
		e.mark(size)
	case packed.Return:
		e.endKernel(uint16(size))
	case packed.Signal:
		e.ready = l.more.stream.Refs[size>>32].(*packed.Events).Fire(int32(size), e.ready)
	case packed.Await:
		return l.more.stream.Refs[size>>32].(*packed.Events).Await(int32(size), id)
	default:
	}
	return true
}

func (e *engine) completeRequest(r int32, t opID, at model.Time) {
	l := e.lane(t.owner)
	l.open--
	l.until = max(l.until, at)
	if m := l.more; l.tracked {
		m.done[t.number-m.oldest] = at
		if l.state == onOne && m.awaited == t.number {
			l.state = notOnRequests
			e.schedule(r, at, wake, t.owner)
		}
	}
	if l.state != onAll || l.open > 0 {
		return
	}
	if l.more == nil && len(l.ops) == 0 { // nothing is left to wake it for
		l.state, l.ops = ended, nil
		e.finish(l.until)
		return
	}
	l.state = notOnRequests
	e.schedule(r, l.until, wake, t.owner)
}

func (e *engine) startChild(parent int32, m *laneMore, i int) {
	ls := &e.lanes
	if len(ls.free) == 0 {
		ls.free, ls.all = append(ls.free, int32(len(e.ranks)+len(ls.all))), append(ls.all, &childLane{})
	}
	id := ls.free[len(ls.free)-1]
	ls.free = ls.free[:len(ls.free)-1]
	child, tape := ls.all[int(id)-len(e.ranks)], m.fork.Lane(&e.source, i)
	child.own = laneMore{stream: tape.Stream, done: child.own.done[:0], parent: parent, index: int32(i),
		depth: m.depth + 1}
	child.lane = lane{ops: tape.Ops, more: &child.own, tracked: tape.Stream != nil && tape.Stream.Tracked}
	e.ready = append(e.ready, id)
	if e.observer != nil {
		child.own.track = e.observer.openTrack(e.me)
	}
}

func (e *engine) end(id int32, l *lane) {
	l.state, l.ops = ended, nil
	if int(id) < len(e.ranks) {
		l.until, l.more = e.now, nil
		e.finish(e.now)
		return
	}
	if e.observer != nil {
		e.observer.closeTrack(e.me, l.more.track)
	}
	parent, index := l.more.parent, int(l.more.index)
	l.more.stream, e.lanes.free = nil, append(e.lanes.free, id)
	m := e.lane(parent).more
	if next := index + m.fork.Depth; next < m.fork.N {
		e.startChild(parent, m, next)
	}
	m.children--
	if m.children == 0 {
		m.fork, e.ready = nil, append(e.ready, parent)
	}
}

// compareLanes orders operations of two lanes of one rank. Lanes are listed by
// their index, and after what their parent issued before it forked.
func (e *engine) compareLanes(a, b opID) int {
	x, y := e.lane(a.owner).more, e.lane(b.owner).more
	depths := cmp.Compare(x.depth, y.depth)
	for x.depth > y.depth {
		x = e.lane(x.parent).more
	}
	for y.depth > x.depth {
		y = e.lane(y.parent).more
	}
	if x == y {
		return depths
	}
	for x.parent != y.parent {
		x, y = e.lane(x.parent).more, e.lane(y.parent).more
	}
	return cmp.Compare(x.index, y.index)
}
