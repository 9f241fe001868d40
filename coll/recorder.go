package coll

import (
	"fmt"
	"slices"

	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/internal/stream/probe"
)

// A Recorder produces the operations of one rank, in an order that puts each
// after those it depends on. Lanes are listed one after the other. A message
// of several spans is listed as copies and one message, see [Op.InMessage].
type Recorder struct {
	// Visit receives each operation, which is valid only until it returns.
	Visit func(op *Op)
	// Repeat is passed on as [Args.Repeat].
	Repeat int
	// Probe is private to the verifier's sweeps, and otherwise nil.
	Probe *probe.Log

	// Scratch lists the rank's scratch buffers. It grows as they are allocated.
	Scratch []Scratch
	// Unwaited lists the sends and receives that a lane left in flight when it
	// ended. The stream goes on as if it had waited for them.
	Unwaited []int
	// Lanes is the most lanes that the rank may have at once, besides its main one.
	Lanes int

	op      Op
	count   int
	started [1]int
	root    lane
}

// Record runs a rank of the program to its end. The error is a [*PanicError].
func (r *Recorder) Record(p *Program, rank int) (err error) {
	r.Scratch = r.Scratch[:0]
	r.Unwaited = r.Unwaited[:0]
	r.Lanes = 0
	r.count = 0
	defer catch(rank, &err)
	if p.stored != nil {
		programs, _ := p.stored.Start(r.Repeat)
		stored := &programs[rank]
		r.Scratch = append(r.Scratch, stored.Scratch...)
		for i := range stored.Ops {
			r.Visit(&stored.Ops[i])
		}
		return nil
	}
	g := &r.root.graph
	*g = graphLane{recorder: r, started: -1, after: g.after[:0], ops: g.ops[:0]}
	p.run(&r.root, rank, r.Repeat)
	g.end()
	r.Lanes = g.lanes
	return nil
}

func (r *Recorder) allocate(s Scratch) Span {
	if len(r.Scratch) == 1<<24 {
		panic("Scratch was called 2^24 times: allocate before the loop, and reuse it")
	}
	r.Scratch = append(r.Scratch, s)
	return Span{Buf: ScratchBuffer.At(len(r.Scratch) - 1), Len: s.Len}
}

// graphLane turns the straight-line code of a lane into dependencies.
type graphLane struct {
	recorder *Recorder
	after    []int // what the next operation needs complete
	started  int   // what it needs started, or -1
	requests packed.Requests
	ops      []int // the operations of the requests from number first on
	first    int64
	forked   bool
	lanes    int // the most below it at once
}

// emit issues the recorder's op at the lane's current point, and returns its index.
func (g *graphLane) emit() int {
	if g.forked {
		panic(packed.ForkedMessage)
	}
	r := g.recorder
	if n := len(g.after); n > 2 || n == 2 && g.after[0] >= g.after[1] {
		slices.Sort(g.after)
		g.after = slices.Compact(g.after)
	}
	r.op.After, r.op.AfterStart = g.after, nil
	if g.started >= 0 && !slices.Contains(g.after, g.started) {
		r.started[0] = g.started
		r.op.AfterStart = r.started[:]
	}
	r.Visit(&r.op)
	g.after, g.started = g.after[:0], -1
	r.count++
	return r.count - 1
}

func (g *graphLane) post(v *view, kind packed.Kind, peer int, tag int64, s Span) int64 {
	// Field by field: a literal is built on the stack, and copying it stalls the processor.
	op := &g.recorder.op
	*op = Op{}
	if v != nil {
		op.Class = v.class
	}
	op.Peer, op.Tag = peer, tag
	if kind == packed.Send {
		op.Kind, op.A = OpSend, s
	} else {
		op.Kind, op.Dst = OpRecv, s
	}
	g.started = g.emit()
	return g.request(g.started)
}

// request returns a new request, which is complete when an operation is.
func (g *graphLane) request(op int) int64 {
	if g.requests.Open() == 0 {
		g.ops, g.first = g.ops[:0], g.requests.Oldest()
	}
	g.ops = append(g.ops, op)
	return g.requests.Add()
}

func (g *graphLane) wait(request int64) {
	if g.forked {
		panic(packed.ForkedMessage)
	}
	if g.requests.Close(request) {
		g.follow(g.ops[request-g.first])
	}
}

func (g *graphLane) work(op *Op) {
	g.recorder.op = *op
	g.follow(g.emit())
}

func (g *graphLane) signal(e *Events, i int) {
	if e.marks == nil {
		e.marks = map[int]int{}
	}
	e.marks[i] = g.mark()
}

func (g *graphLane) await(e *Events, i int) {
	mark, signalled := e.marks[i]
	if !signalled {
		panic(fmt.Sprintf(
			"no earlier lane signals event %d: list the lane that signals it before the one that awaits it", i))
	}
	g.follow(mark)
}

// follow makes the lane wait for an operation, unless that is -1.
func (g *graphLane) follow(op int) {
	if op >= 0 {
		g.after = append(g.after, op)
	}
}

// mark returns one operation whose completion is the lane's current point, or
// -1 at the very start.
func (g *graphLane) mark() int {
	switch {
	case len(g.after) == 0 && g.started < 0:
		return -1
	case len(g.after) > 1 || g.started >= 0 && !slices.Contains(g.after, g.started):
		g.work(&Op{Kind: OpNop})
	}
	return g.after[0]
}

// end waits for what the lane left in flight.
func (g *graphLane) end() {
	for i := 0; g.requests.Open() > 0; i++ {
		if g.requests.Close(g.first + int64(i)) {
			g.recorder.Unwaited = append(g.recorder.Unwaited, g.ops[i])
			g.follow(g.ops[i])
		}
	}
}

func (g *graphLane) fork(n, depth int, run func(l *lane, i int)) {
	start := g.mark()
	g.forked = true
	var ends []int // of the latest lane in each slot of the window
	for i := range n {
		if i < depth {
			ends = append(ends, start)
		}
		child := &lane{graph: graphLane{recorder: g.recorder, started: -1}}
		child.graph.follow(ends[i%depth])
		run(child, i)
		child.graph.end()
		ends[i%depth], g.lanes = child.graph.mark(), max(g.lanes, depth*(1+child.graph.lanes))
	}
	g.forked = false
	g.after = g.after[:0]
	g.started = -1
	for _, end := range ends {
		g.follow(end)
	}
}
