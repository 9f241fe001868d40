package diff

import (
	"errors"

	"github.com/collsim/collsim/coll"
)

// A message is one that a rank sends to another.
type message struct {
	step, to int
	content  content
}

// A rank is followed through its operations, with every send buffered.
type rank struct {
	coll.RankProgram
	buffers map[coll.Buffer]buffer
	// missing counts what each operation still waits for. Event 2i is the start of operation i, and 2i+1 its end.
	missing []int
	waiting [][]int
	// sent has the message of each send, and partner the receive that takes it.
	sent    []*message
	partner map[int]int
	arrived map[int]content
	ended   int
	result  content
}

type place struct{ rank, op int }

type follower struct {
	ranks []rank
	ready []place
}

// errStuck says that a program has no result to compare.
var errStuck = errors.New("it never ends")

// follow returns what each rank of a program sends, and is left with.
func follow(p *coll.Program) ([]rank, error) {
	s, err := p.Schedule()
	if err != nil {
		return nil, err
	}
	f := &follower{ranks: make([]rank, len(s.Programs))}
	part := &p.Parts()[0]
	members := part.Call.Members()
	for i, program := range s.Programs {
		f.prepare(i, program)
		if member := members.Member(i); member >= 0 && part.Layout.HasInput(member) {
			src := part.Layout.Args(member).Src
			f.ranks[i].write(src, content{}.with(inputRun(member, src.Len)))
		}
	}
	f.match()
	for len(f.ready) > 0 {
		next := f.ready[len(f.ready)-1]
		f.ready = f.ready[:len(f.ready)-1]
		f.start(next)
	}
	for i := range f.ranks {
		r := &f.ranks[i]
		if r.ended < len(r.Ops) {
			return nil, errStuck
		}
		if member := members.Member(i); member >= 0 {
			for piece := range part.Layout.Expected(member) {
				for _, run := range r.read(piece.At) {
					r.result = r.result.with(run)
				}
			}
		}
	}
	return f.ranks, nil
}

func (f *follower) prepare(i int, program coll.RankProgram) {
	n := len(program.Ops)
	r := &f.ranks[i]
	*r = rank{
		RankProgram: program, buffers: map[coll.Buffer]buffer{}, missing: make([]int, n), waiting: make([][]int, 2*n),
		sent: make([]*message, n), partner: map[int]int{}, arrived: map[int]content{},
	}
	for k := range program.Ops {
		op := &program.Ops[k]
		for _, before := range op.AfterStart {
			r.waiting[2*before] = append(r.waiting[2*before], k)
		}
		for _, before := range op.After {
			r.waiting[2*before+1] = append(r.waiting[2*before+1], k)
		}
		r.missing[k] = len(op.After) + len(op.AfterStart)
		if r.missing[k] == 0 {
			f.ready = append(f.ready, place{i, k})
		}
	}
}

// match pairs the sends and the receives of each channel in the order of their listing.
func (f *follower) match() {
	type channel struct {
		from, to int
		tag      int64
	}
	receives := map[channel][]int{}
	for i := range f.ranks {
		for k, op := range f.ranks[i].Ops {
			if c := (channel{op.Peer, i, op.Tag}); op.Kind == coll.OpRecv {
				receives[c] = append(receives[c], k)
			}
		}
	}
	for i := range f.ranks {
		for k, op := range f.ranks[i].Ops {
			if c := (channel{i, op.Peer, op.Tag}); op.Kind == coll.OpSend && len(receives[c]) > 0 {
				f.ranks[i].partner[k] = receives[c][0]
				receives[c] = receives[c][1:]
			}
		}
	}
}

func (r *rank) read(s coll.Span) content     { return r.buffers[s.Buf].read(s.Off, s.End()) }
func (r *rank) write(s coll.Span, c content) { r.buffers[s.Buf] = r.buffers[s.Buf].written(s.Off, c) }

// started stands in missing for a receive that waits only for its message.
const started = -1

func (f *follower) start(at place) {
	r := &f.ranks[at.rank]
	f.signal(at.rank, 2*at.op)
	switch op := &r.Ops[at.op]; op.Kind {
	case coll.OpRecv:
		r.missing[at.op] = started
		f.deliver(at)
		return
	case coll.OpSend:
		r.sent[at.op] = &message{at.op, op.Peer, r.read(op.A)}
		if receive, ok := r.partner[at.op]; ok {
			f.ranks[op.Peer].arrived[receive] = r.sent[at.op].content
			f.deliver(place{op.Peer, receive})
		}
	case coll.OpCopy:
		r.write(op.Dst, r.read(op.A))
	case coll.OpReduce:
		r.write(op.Dst, combine(r.read(op.A), r.read(op.B)))
	case coll.OpDivide:
		c := r.read(op.Dst)
		for i := range c {
			c[i] = c[i].divided(int(op.N))
		}
		r.write(op.Dst, c)
	case coll.OpNop, coll.OpCalc:
	}
	f.end(at)
}

// deliver ends a receive if it has started and its message is there.
func (f *follower) deliver(at place) {
	r := &f.ranks[at.rank]
	if c, ok := r.arrived[at.op]; ok && r.missing[at.op] == started {
		r.write(r.Ops[at.op].Dst, c)
		f.end(at)
	}
}

func (f *follower) end(at place) {
	f.ranks[at.rank].ended++
	f.signal(at.rank, 2*at.op+1)
}

func (f *follower) signal(i, event int) {
	r := &f.ranks[i]
	for _, k := range r.waiting[event] {
		r.missing[k]--
		if r.missing[k] == 0 {
			f.ready = append(f.ready, place{i, k})
		}
	}
}
