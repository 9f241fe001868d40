package sim

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// graph runs a stored schedule, whose operations wait for each other in any
// pattern. They are numbered through all ranks.
type graph struct {
	pages    []*packed.Pages // by rank, if the machine prices them
	schedule *coll.Schedule
	elem     int64
	first    []int32 // by rank: its first operation
	left     []int32 // by rank: operations that have not completed
	nodes    []node
	edges    []edge
}

type node struct {
	unmet   int32
	started bool
	// The first edges to the operations that wait for its start, and for its completion.
	onStart, onDone int32
}

type edge struct{ to, next int32 }

func newGraph(p *coll.Program) *graph {
	g := &graph{schedule: p.Stored(), elem: int64(p.DType().Size()), edges: make([]edge, 1)}
	for _, program := range g.schedule.Programs {
		first := len(g.nodes)
		g.first, g.left = append(g.first, int32(first)), append(g.left, int32(len(program.Ops)))
		g.nodes = append(g.nodes, make([]node, len(program.Ops))...)
		nodes := g.nodes[first:]
		for i, previous := range program.Previous() {
			link := func(list *int32) {
				g.edges = append(g.edges, edge{int32(first + i), *list})
				*list = int32(len(g.edges) - 1)
				nodes[i].unmet++
			}
			for _, d := range program.Ops[i].After {
				link(&nodes[d].onDone)
			}
			for _, d := range program.Ops[i].AfterStart {
				link(&nodes[d].onStart)
			}
			if previous >= 0 {
				link(&nodes[previous].onStart)
			}
		}
	}
	return g
}

// storedScratch returns the most scratch that a rank of a stored schedule has.
func storedScratch(p *coll.Program) (most packed.Tally) {
	for _, program := range p.Stored().Programs {
		var own packed.Tally
		scratch := slices.Clone(program.Scratch)
		for i := range program.Ops { // a message of several spans is simulated without its buffer
			if op := &program.Ops[i]; op.InMessage && op.IsMessage() {
				if at := cmp.Or(op.A.Buf, op.Dst.Buf).Index(); uint(at) < uint(len(scratch)) {
					scratch[at].Len = 0
				}
			}
		}
		for _, s := range scratch {
			own.Add(int(s.Memory), int64(s.Len*p.DType().Size()))
		}
		most.Raise(&own)
	}
	return most
}

// startGraph readies the current rank's operations that wait for nothing.
func (e *engine) startGraph() {
	g := e.graph
	for i := range g.left[e.me] {
		if id := g.first[e.me] + i; g.nodes[id].unmet == 0 {
			e.ready = append(e.ready, id)
		}
	}
	if g.left[e.me] == 0 {
		e.rank.main.until = e.now
		e.finish(e.now)
	}
}

func (g *graph) op(r, id int32) *coll.Op { return &g.schedule.Programs[r].Ops[id-g.first[r]] }

// step starts an operation of the current rank, or if it has started, completes it.
func (e *engine) step(id int32) {
	g := e.graph
	if n := &g.nodes[id]; !n.started {
		n.started = true
		e.release(n.onStart)
		if e.begin(opID{owner: id}, g.op(e.me, id)) {
			return
		}
	}
	e.release(g.nodes[id].onDone)
	g.left[e.me]--
	if g.left[e.me] == 0 {
		e.rank.main.until = e.now
		e.finish(e.now)
	}
}

// begin hands an operation to the engine, and reports whether it completes later.
func (e *engine) begin(t opID, op *coll.Op) (later bool) {
	if uint(op.Len()) > coll.MaxBytes {
		fail(faultf("rank %d cannot %v: the length is negative or impossibly large", e.me, op))
	}
	bytes := int64(op.Len()) * e.graph.elem
	d := model.Time(0)
	flags := func(s coll.Span) packed.Flags {
		return packed.Flags(e.program.MemoryOf(int(e.me), s.Buf, e.graph.schedule.Programs[e.me].Scratch))
	}
	if e.source.Touches && op.Dst.Buf.Kind() == coll.ScratchBuffer && !op.InMessage {
		elem := e.graph.elem
		flags, touched := e.graph.pagesOf(e.me).Touch(op.Dst.Buf.Index(), int64(op.Dst.Off)*elem, int64(op.Dst.End())*elem)
		e.touch(t, flags, touched)
	}
	switch op.Kind {
	case coll.OpSend:
		e.send(t, int32(op.Peer), e.source.Channel(op.Tag), bytes, flags(op.A)|e.origin(op), op.Class)
		return !op.Buffered
	case coll.OpRecv:
		e.kernels.offer(t, op.Kind, flags(op.Dst), bytes, op.Class)
		e.receive(t, int32(op.Peer), e.source.Channel(op.Tag), bytes, flags(op.Dst))
		return true
	case coll.OpReduce, coll.OpDivide:
		return e.beginWork(t, coll.OpReduce, flags(op.Dst)|flags(op.A)|flags(op.B), bytes, op.Class)
	case coll.OpCopy:
		if op.InMessage {
			break
		}
		length, packs := op.Moved(e.program.Vector())
		bytes = int64(length) * e.graph.elem
		return e.beginWork(t, coll.OpCopy, packed.CopyFlags(flags(op.Dst), flags(op.A), packs), bytes, op.Class)
	case coll.OpCalc:
		d = min(model.Time(op.N), model.MaxTime+1)
	case coll.OpNop:
	}
	if d > 0 {
		e.compute(t, op.Kind, d, 0)
	}
	return d > 0
}

// pagesOf returns those of a rank's scratch.
func (g *graph) pagesOf(rank int32) *packed.Pages {
	if g.pages[rank] == nil {
		g.pages[rank] = &packed.Pages{}
		for i, s := range g.schedule.Programs[rank].Scratch {
			if s.Memory == coll.Host {
				g.pages[rank].Allocate(i, int64(s.Len)*g.elem)
			}
		}
	}
	return g.pages[rank]
}

// origin returns the flags that tell where the data of a send comes from.
func (e *engine) origin(op *coll.Op) (flags packed.Flags) {
	if e.pulls == nil {
		return 0
	}
	if op.A.Buf.Kind() == coll.SrcBuffer {
		flags = packed.Input
	}
	if own := &e.pulls.ranks[e.me]; own.sent == op.A {
		flags |= packed.SentBefore
	} else {
		own.sent = op.A
	}
	return flags
}

// beginWork is begin for a reduction or a copy.
func (e *engine) beginWork(t opID, kind coll.OpKind, flags packed.Flags, bytes int64, class coll.Class) (later bool) {
	if took, later := e.kernels.offer(t, kind, flags, bytes, class); took {
		return later
	}
	d := e.work(kind, flags, bytes)
	if d > 0 {
		e.compute(t, kind, d, bytes)
	}
	return d > 0
}

func (e *engine) release(at int32) {
	for g := e.graph; at != 0; at = g.edges[at].next {
		to := g.edges[at].to
		g.nodes[to].unmet--
		if g.nodes[to].unmet == 0 {
			e.ready = append(e.ready, to)
		}
	}
}

func (e *engine) completeOp(r, id int32, at model.Time) {
	if op := e.graph.op(r, id); op.Kind != coll.OpSend || !op.Buffered {
		e.schedule(r, at, wake, id)
	}
}
