package tune

import (
	"errors"
	"slices"
	"sync"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/model"
)

// This file looks at the operations of a few ranks, which costs far less than a simulation of all.

// fabric returns that of a program's team, or nil if the model has none.
func (t *timer) fabric(p *coll.Program) *fabric.Fabric {
	once, _ := t.fabrics.LoadOrStore(p.Ranks(), sync.OnceValue(func() *fabric.Fabric {
		m := t.model
		if h, ok := m.(model.Hockney); ok { // a transfer holds its ports at least as long
			m = model.LogGP{Gap: h.Alpha, ByteGap: h.Beta, Gamma: h.Gamma, EagerLimit: model.Unlimited}
		}
		f, err := fabric.For(p, m)
		if err != nil {
			return nil
		}
		return f
	}))
	return once.(func() *fabric.Fabric)()
}

// witnesses returns a few ranks with different roles: the root, its neighbours, and the middle of the team.
func witnesses(call *coll.Call) []int {
	var ranks []int
	for _, offset := range []int{0, 1, call.Ranks - 1, call.Ranks / 2} {
		if rank := (call.Root + offset) % call.Ranks; !slices.Contains(ranks, rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// lowerBound returns a time that a program cannot beat. It stops looking once that is above limit.
func lowerBound(p *coll.Program, f *fabric.Fabric, m model.Model, limit float64) (least float64) {
	const fewestRanks = 24 // below which a simulation costs no more
	call := &p.Parts()[0].Call
	if f == nil || call.Ranks < fewestRanks || call.Memory != coll.Host {
		return 0
	}
	_, freeLoops := m.(model.Hockney)
	look := func(rank int) (leaving float64) {
		l := load{f: f, rank: int32(rank), element: int64(p.DType().Size()), limit: limit, freeLoops: freeLoops}
		recorder := coll.Recorder{Visit: l.add}
		_ = recorder.Record(p, rank) // a simulation reports what went wrong
		least = max(least, l.least())
		return l.leaving
	}
	for _, rank := range witnesses(call) {
		look(rank)
		if least > limit {
			return least
		}
	}
	if f.Uniform || slices.Max(f.Nodes) < 3 {
		return least
	}
	// The ranks of a node share its links.
	leaving := 0.0
	for rank := call.Ranks - 1; rank >= 0 && least <= limit; rank-- {
		if f.Nodes[rank] == f.Nodes[call.Root] {
			leaving += look(rank)
			least = max(least, slack*leaving*float64(f.NodeByteGap()))
		}
	}
	return least
}

// slack allows for rounding, and for the free first byte of each part of a message.
const slack = 0.98

// A load is what one rank's operations take if its peers never keep it waiting.
type load struct {
	f       *fabric.Fabric
	rank    int32
	element int64
	limit   float64
	// freeLoops is set if a message to oneself costs nothing.
	freeLoops bool

	// ends has the earliest end of each operation, and chain the latest of those.
	ends  []float64
	chain float64
	// cpu, out and in are how long the CPU and the two directions of all ports are busy.
	cpu, out, in float64
	longestGap   float64
	// leaving is the bytes that go over the node's links.
	leaving float64
}

var errLost = errors.New("the bound is above the limit")

func (l *load) least() float64 {
	return slack * max(l.chain, l.cpu, max(l.out, l.in)/float64(l.f.Ports)-l.longestGap)
}

func (l *load) add(op *coll.Op) {
	start, took := 0.0, 0.0
	for _, before := range op.After {
		start = max(start, l.ends[before])
	}
	bytes := int64(op.Len()) * l.element
	switch {
	case op.IsMessage() && (!l.freeLoops || op.Peer != int(l.rank)):
		took = l.addMessage(op, bytes)
	case op.Kind == coll.OpReduce:
		took = float64(l.f.Work(l.f.Machine.Reduce, bytes))
		l.cpu += took
	case op.Kind == coll.OpCopy && !op.InMessage:
		took = float64(l.f.Work(l.f.Machine.Copy, bytes))
		l.cpu += took
	}
	l.ends = append(l.ends, start+took)
	l.chain = max(l.chain, start+took)
	if l.least() > l.limit {
		panic(errLost)
	}
}

// addMessage returns the least time from the start of a send or a receive to its end.
func (l *load) addMessage(op *coll.Op, bytes int64) float64 {
	path := l.f.Path(l.rank, int32(op.Peer), fabric.Host)
	if path.Pieces == nil || op.Buffered || op.Class != (coll.Class{}) {
		return 0
	}
	handshake := float64(path.Handshake())
	if path.Pulls(bytes) {
		copying := float64(min(path.PullRate(bytes, false), path.PullRate(bytes, true)).For(bytes))
		if op.Kind == coll.OpRecv {
			l.cpu += copying
			return copying
		}
		return 2*handshake + copying
	}
	var times fabric.Times
	piece := path.At(bytes)
	path.Price(&times, piece, bytes)
	wire, slot := float64(times.Wire), float64(times.Send-times.SendBytes)
	if op.Kind == coll.OpRecv {
		slot = float64(times.Take - times.TakeBytes)
	}
	l.longestGap = max(l.longestGap, float64(piece.Gap))
	l.cpu += slot
	if op.Kind == coll.OpRecv {
		l.in += float64(piece.Gap) + wire
	} else {
		l.out += float64(piece.Gap) + wire
	}
	if nodes := l.f.Nodes; op.Kind == coll.OpSend && nodes != nil && nodes[op.Peer] != nodes[l.rank] {
		l.leaving += float64(max(0, bytes-1))
	}
	switch {
	case bytes <= path.EagerLimit:
		return slot
	case op.Kind == coll.OpRecv:
		return handshake + float64(piece.Latency) + wire
	}
	return 2*handshake + wire
}

// shape returns a number that changes where the time of a program may jump as its
// size grows: where a message changes its protocol or its costs, or a rank its peers.
func (t *timer) shape(p *coll.Program) (sum uint64) {
	if p == nil {
		return 0
	}
	f, call := t.fabric(p), &p.Parts()[0].Call
	for _, rank := range witnesses(call) {
		seen := map[uint64]bool{}
		var recorder coll.Recorder
		recorder.Visit = func(op *coll.Op) {
			if !op.IsMessage() {
				return
			}
			regime := int64(op.Class.Protocol)
			if f != nil {
				memory := fabric.Host
				if spans, _ := op.Spans(); !f.Uniform && p.MemoryOf(rank, spans[0].Buf, recorder.Scratch) != coll.Host {
					memory = fabric.Device
				}
				regime += 8 * regimeOf(f.Path(int32(rank), int32(op.Peer), memory), int64(op.Len()*p.DType().Size()))
			}
			if mark := fabric.Hash(int64(2*rank)+int64(op.Kind-coll.OpSend), int64(op.Peer), regime); !seen[mark] {
				seen[mark] = true
				sum += mark
			}
		}
		_ = recorder.Record(p, rank) // a simulation reports what went wrong
	}
	return sum
}

// regimeOf numbers the ranges of lengths in which messages on a path have the same costs.
func regimeOf(path *fabric.Path, bytes int64) int64 {
	switch {
	case path.Pieces == nil:
		return 0
	case bytes > path.EagerLimit:
		return 2*path.At(bytes).From + 1
	}
	return 2 * path.At(bytes).From
}
