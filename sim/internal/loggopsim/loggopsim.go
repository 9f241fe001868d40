// Package loggopsim computes the finish times that the LogGOPSim simulator
// gives for a GOAL file, to the nanosecond. It follows that simulator's rules,
// with their quirks and their one global order of ties; docs/models.md lists them.
package loggopsim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/internal/base/heap"
	"github.com/collsim/collsim/internal/format/goal"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim/internal/stuck"
)

// ErrOverflow says that time passed model.MaxTime.
var ErrOverflow = errors.New("simulated time overflows")

// A Result has the times, or in Stuck the reason why there are none.
type Result struct {
	Finish          []model.Time
	Messages, Bytes int64
	Stuck           string
}

// An event is the turn of an operation, or the arrival of a send's message.
type event struct {
	time     model.Time
	seq      int64
	rank, op int32
	arrival  bool
	// deferred is set once it has found its clocks busy, and leads if it stands for a line.
	deferred, leads bool
}

type host struct {
	goal.Block
	cpu, tx, rx []model.Time
	unmet       []int32
	firstDep    []int32 // by operation, into Deps, which are sorted by what they wait for
	ready       []int32
	posted      mailbox
	unexpected  mailbox
}

type simulation struct {
	model.LogGOPSim
	hosts  []host
	queue  []event
	lines  map[gate]*line
	seq    int64
	result Result
}

// Run simulates a file.
func Run(ctx context.Context, f *goal.File, m model.LogGOPSim) (Result, error) {
	s := simulation{LogGOPSim: m, hosts: newHosts(f), lines: map[gate]*line{}}
	for r := range s.hosts {
		s.release(int32(r))
	}
	for n := 0; len(s.queue) > 0; n++ {
		if n%(1<<16) == 0 && ctx.Err() != nil {
			return Result{}, ctx.Err()
		}
		var ev event
		s.queue, ev = heap.Pop(s.queue, sooner)
		if ev.time > model.MaxTime || s.result.Bytes < 0 {
			return Result{}, ErrOverflow
		}
		if !s.admit(ev) {
			continue
		}
		other := s.handle(ev)
		s.release(min(ev.rank, other))
		s.release(max(ev.rank, other))
	}
	for r := range s.hosts {
		s.result.Finish = append(s.result.Finish, slices.Max(s.hosts[r].cpu))
	}
	if slices.Max(s.result.Finish) > model.MaxTime {
		return Result{}, ErrOverflow
	}
	s.result.Stuck = s.leftovers(f.Name)
	return s.result, nil
}

func newHosts(f *goal.File) []host {
	cpus, nics := 1, 1
	for _, b := range f.Blocks {
		for _, op := range b.Ops {
			cpus, nics = max(cpus, int(op.CPU)+1), max(nics, int(op.NIC)+1)
		}
	}
	hosts := make([]host, len(f.Blocks))
	for r, b := range f.Blocks {
		clocks := make([]model.Time, cpus+2*nics)
		h := host{
			Block: goal.Block{Ops: b.Ops, Deps: slices.Clone(b.Deps)},
			cpu:   clocks[:cpus], tx: clocks[cpus:][:nics], rx: clocks[cpus+nics:],
			unmet: make([]int32, len(b.Ops)), firstDep: make([]int32, len(b.Ops)+1),
		}
		slices.SortStableFunc(h.Deps, func(x, y goal.Dep) int { return int(x.On - y.On) })
		for _, d := range h.Deps {
			h.unmet[d.Op]++
			h.firstDep[d.On+1]++
		}
		for i := range h.Ops {
			h.firstDep[i+1] += h.firstDep[i]
			if h.unmet[i] == 0 {
				h.ready = append(h.ready, int32(i))
			}
		}
		hosts[r] = h
	}
	return hosts
}

func sooner(a, b *event) bool { return a.time < b.time || a.time == b.time && a.seq < b.seq }

func (s *simulation) enqueue(ev event) {
	ev.seq, s.seq = s.seq, s.seq+1
	s.queue = heap.Push(s.queue, ev, sooner)
}

// release queues a rank's ready operations by kind, at the times of its clocks.
func (s *simulation) release(r int32) {
	h := &s.hosts[r]
	slices.SortStableFunc(h.ready, func(a, b int32) int { return int(h.Ops[a].Kind) - int(h.Ops[b].Kind) })
	for _, i := range h.ready {
		op := &h.Ops[i]
		t := h.cpu[op.CPU]
		if op.Kind == goal.Send {
			t = max(t, h.tx[op.NIC])
		}
		s.enqueue(event{time: t, rank: r, op: i})
	}
	h.ready = h.ready[:0]
}

// mark notes that an operation has started, or is done.
func (h *host) mark(op int32, started bool) {
	for _, d := range h.Deps[h.firstDep[op]:h.firstDep[op+1]] {
		if d.Start != started {
			continue
		}
		h.unmet[d.Op]--
		if h.unmet[d.Op] == 0 {
			h.ready = append(h.ready, d.Op)
		}
	}
}

// perByte is the cost of all bytes but the first, which is negative for an empty message.
func perByte(c model.PerByte, size int64) model.Time {
	if size == 0 {
		return -model.Time(c)
	}
	return c.For(size - 1)
}

// handle runs an event, and returns the other rank that it may have affected.
func (s *simulation) handle(ev event) int32 {
	h, t := &s.hosts[ev.rank], ev.time
	switch op := &h.Ops[ev.op]; {
	case ev.arrival:
		s.arrive(ev, op)
		return op.Peer
	case op.Kind == goal.Recv:
		return s.receive(ev, op)
	case op.Kind == goal.Calc:
		h.cpu[op.CPU] = t + min(model.Time(op.Size), model.MaxTime/model.Nanosecond+1)*model.Nanosecond
		h.mark(ev.op, true)
		h.mark(ev.op, false)
	case op.Kind == goal.Send:
		h.mark(ev.op, true)
		h.cpu[op.CPU] = max(0, t+s.Overhead+perByte(s.ByteOverhead, op.Size))
		h.tx[op.NIC] = max(0, t+s.Gap+perByte(s.ByteGap, op.Size))
		s.enqueue(event{time: t + s.Overhead + s.Latency, rank: ev.rank, op: ev.op, arrival: true})
		s.result.Messages, s.result.Bytes = s.result.Messages+1, s.result.Bytes+op.Size
		if op.Size <= s.EagerLimit {
			h.mark(ev.op, false)
		}
	}
	return ev.rank
}

func (s *simulation) arrive(ev event, send *goal.Op) {
	h, t := &s.hosts[send.Peer], ev.time
	wire := perByte(s.ByteGap, send.Size)
	work := max(perByte(s.ByteOverhead, send.Size), wire)
	if send.Size == 0 && (s.ByteOverhead == 0 || s.ByteGap == 0) { // LogGOPSim compares without a sign
		work = wire + perByte(s.ByteOverhead, 0)
	}
	h.cpu[send.CPU], h.rx[send.NIC] = max(0, t+s.Overhead+work), max(0, t+s.Gap+wire)
	message := entry{address: address{int64(ev.rank), send.Tag}, op: ev.op}
	recv, found := h.posted.take(message.address)
	if !found {
		h.unexpected.put(message)
		return
	}
	if send.Size > s.EagerLimit {
		s.free(message, send, t)
	}
	h.mark(recv.op, false)
}

func (s *simulation) receive(ev event, recv *goal.Op) (sender int32) {
	h := &s.hosts[ev.rank]
	h.mark(ev.op, true)
	wanted := address{int64(recv.Peer), recv.Tag}
	message, found := h.unexpected.take(wanted)
	if !found {
		h.posted.put(entry{address: wanted, op: ev.op})
		return ev.rank
	}
	if recv.Size > s.EagerLimit {
		s.free(message, recv, ev.time)
	}
	h.mark(ev.op, false)
	return int32(message.source)
}

// free completes a rendezvous send at time t, on the clocks that op names.
func (s *simulation) free(message entry, op *goal.Op, t model.Time) {
	h := &s.hosts[message.source]
	h.mark(message.op, false)
	h.cpu[op.CPU], h.tx[op.NIC] = max(h.cpu[op.CPU], t), max(h.tx[op.NIC], t)
}

// leftovers says why some operations never finished, or is empty if all did.
func (s *simulation) leftovers(name string) string {
	var waits []stuck.Wait
	idle := ""
	for r := range s.hosts {
		h := &s.hosts[r]
		for _, recv := range h.posted.waiting() {
			op := &h.Ops[recv.op]
			waits = append(waits, stuck.Wait{Kind: stuck.ForSend, Rank: r, Peer: int(op.Peer), Tag: op.Tag, Bytes: op.Size})
		}
		for _, m := range h.unexpected.waiting() {
			op, kind := &s.hosts[m.source].Ops[m.op], stuck.Unreceived
			if op.Size > s.EagerLimit {
				kind = stuck.ForReceive
			}
			waits = append(waits, stuck.Wait{Kind: kind, Rank: int(m.source), Peer: r, Tag: op.Tag, Bytes: op.Size})
		}
		if i := slices.IndexFunc(h.unmet, func(n int32) bool { return n > 0 }); i >= 0 && idle == "" {
			idle = fmt.Sprintf("the schedule is stuck: rank %d never starts its operation at %s:%d, "+
				"whose dependencies form a cycle or are never done", r, name, h.Ops[i].Line)
		}
	}
	if len(waits) == 0 {
		return idle
	}
	return stuck.Explain(waits)
}
