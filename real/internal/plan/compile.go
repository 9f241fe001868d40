package plan

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real/internal/cuda"
	"github.com/collsim/collsim/real/internal/kernel"
	"github.com/collsim/collsim/real/internal/transport"
)

// A Plan is one stream of a rank, ready to be started any number of times.
type Plan struct {
	driver *Driver
	ops    []coll.Op
	steps  []step
	dtype  coll.DType
	reduce kernel.Func
	roots  []int32

	// The rest is the state of a start.
	ready        []int32 // a heap
	left, flying int
	current      int32
	times        []Interval
}

// An Interval is when an operation started and completed.
type Interval struct{ Start, End int64 }

type step struct {
	kind             coll.OpKind
	buffered, flying bool
	// needs counts the starts and completions that the step follows, and waits those still to come.
	needs, waits    int32
	onStart, onDone []int32

	dst, a, b transport.Region
	n         int64
	message   *transport.Message
	// staged is set if the message's data is a copy of a, or is to be copied to dst.
	staged bool
	gpu    *cuda.Kernel
}

// Compile binds a surveyed stream to its memory. Its messages get IDs from firstID on.
func (d *Driver) Compile(stream coll.RankProgram, m *Memory, firstID uint32) (*Plan, error) {
	p := &Plan{driver: d, ops: stream.Ops, steps: make([]step, len(stream.Ops)), dtype: m.DType,
		ready: make([]int32, 0, len(stream.Ops))}
	p.link(stream)
	ids, staging := number(stream.Ops), m.staging
	if m.Computes {
		p.reduce = kernel.Reduce(m.DType, m.Op)
	}
	for i := range stream.Ops {
		op, s := &stream.Ops[i], &p.steps[i]
		s.kind = op.Kind
		s.n = op.N
		s.buffered = op.Buffered && op.Kind == coll.OpSend
		spans, n := op.Spans()
		if op.Kind == coll.OpSend {
			s.a = m.region(op.A, false)
		} else if n > 0 {
			s.dst = m.region(spans[0], true)
			s.a = m.region(spans[1], false)
			s.b = m.region(spans[2], false)
		}
		var err error
		switch onDevice := s.dst.Device|s.a.Device|s.b.Device != 0; {
		case op.IsMessage():
			s.message = &transport.Message{Send: op.Kind == coll.OpSend, Peer: op.Peer, ID: firstID + ids[i], Data: s.dst,
				Step: int32(i)}
			if s.message.Send {
				s.message.Data = s.a
			}
			if s.staged = s.buffered || onDevice && m.stages; s.staged {
				s.message.Data = m.Arenas[coll.Host].Slice(staging, s.message.Data.Len)
				staging += aligned(s.message.Data.Len)
			}
			err = d.Endpoint.Prepare(s.message)
		case onDevice && (op.Kind == coll.OpReduce || op.Kind == coll.OpDivide):
			s.gpu, err = d.Device.Kernel(m.DType, m.Op)
		}
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// link turns what each operation follows into what follows each.
func (p *Plan) link(stream coll.RankProgram) {
	for i, previous := range stream.Previous() {
		op, s := &stream.Ops[i], &p.steps[i]
		follow := func(list *[]int32) {
			*list = append(*list, int32(i))
			s.needs++
		}
		for _, j := range op.After {
			follow(&p.steps[j].onDone)
		}
		for _, j := range op.AfterStart {
			follow(&p.steps[j].onStart)
		}
		if previous >= 0 {
			follow(&p.steps[previous].onStart)
		}
		s.waits = s.needs
		if s.needs == 0 {
			p.roots = append(p.roots, int32(i))
		}
	}
}

// number counts off the messages to each peer, and those from each, by tag and
// then as listed. A send and its receive get the same number, however wide their tag.
func number(ops []coll.Op) []uint32 {
	var order []int
	for i := range ops {
		if ops[i].IsMessage() {
			order = append(order, i)
		}
	}
	byPeer := func(i, j int) int {
		return cmp.Or(cmp.Compare(ops[i].Kind, ops[j].Kind), cmp.Compare(ops[i].Peer, ops[j].Peer))
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(byPeer(i, j), cmp.Compare(ops[i].Tag, ops[j].Tag), i-j) })
	ids := make([]uint32, len(ops))
	for at := 1; at < len(order); at++ {
		if byPeer(order[at-1], order[at]) == 0 {
			ids[order[at]] = ids[order[at-1]] + 1
		}
	}
	return ids
}
