package msccl

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/lockstep"
)

// An outline is a program as steps on chunks, before they have thread blocks. All ranks' actions are in one order,
// in which both ends of a message stand together. Thread blocks that keep to that order cannot wait for each other
// in a circle, however few slots the links have.
type outline struct {
	call    coll.Call
	actions []*action
	// chunk is in elements, and scratch has each rank's chunks.
	chunk   int
	scratch []int
	recut   bool
}

// An action is a local step, or a message: its send, and then its receive.
type action struct {
	time  int
	tag   int64
	parts []*part
}

// A part is what one rank does in an action. Its spans are in elements, and empty where they are not used.
type part struct {
	*action
	rank     int
	name     string // the step's type; empty once it is fused with another
	src, dst coll.Span
}

func (p *part) reads(s coll.Span) bool {
	return p.src.Overlaps(s) || p.name == "re" && p.dst.Overlaps(s)
}
func (p *part) writes(s coll.Span) bool { return p.dst.Overlaps(s) }

func newOutline(p *coll.Program) (*outline, error) {
	s, err := p.Schedule()
	if err != nil {
		return nil, err
	}
	times, err := lockstep.Times(s.Programs)
	if err != nil {
		return nil, err
	}
	o := &outline{call: s.Calls[0], scratch: make([]int, p.Ranks())}
	if o.call.Count == 0 {
		return nil, errors.New("a call without data has no chunks: give a count above 0")
	}
	for rank := range s.Programs {
		if err := o.addRank(s.Programs, rank, times[rank]); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(o.actions, func(a, b *action) int { return cmp.Compare(a.time, b.time) })
	byRank := make([][]*part, p.Ranks())
	for _, a := range o.actions {
		for _, p := range a.parts {
			byRank[p.rank] = append(byRank[p.rank], p)
		}
	}
	o.chunk = o.call.Count
	for _, parts := range byRank {
		o.fuse(parts)
		for _, p := range parts {
			o.chunk = gcd(o.chunk, p.src.Off, p.src.Len, p.dst.Off, p.dst.Len)
		}
	}
	for rank, parts := range byRank {
		o.scratch[rank] = packScratch(parts) / o.chunk
	}
	if most := max(o.chunks(), slices.Max(o.scratch)); most > math.MaxInt16+1 {
		return nil, overLimit("its cuts of the count %d make a buffer of %d chunks, and MSCCL takes %d",
			o.call.Count, most, math.MaxInt16+1)
	}
	return o, o.cut()
}

func gcd(a int, others ...int) int {
	for _, b := range others {
		for b != 0 {
			a, b = b, a%b
		}
	}
	return a
}

// chunks returns those of the whole vector.
func (o *outline) chunks() int { return o.call.Bytes() / o.call.DType.Size() / o.chunk }

// addRank adds a rank's local steps and the messages that it sends. Local steps have even times, and messages odd ones.
func (o *outline) addRank(programs []coll.RankProgram, rank int, times []lockstep.Time) error {
	add := func(time int, tag int64, parts ...*part) {
		a := &action{time, tag, parts}
		for _, p := range parts {
			p.action = a
		}
		o.actions = append(o.actions, a)
	}
	copyAt := func(time int, dst, src coll.Span) {
		if dst.Len > 0 && dst != src {
			add(time, 0, &part{rank: rank, name: "cpy", src: src, dst: dst})
		}
	}
	buffers := len(programs[rank].Scratch)
	for i := range programs[rank].Ops {
		op, now := &programs[rank].Ops[i], 2*times[i].Start
		switch op.Kind {
		case coll.OpSend:
			src, met := op.A, 2*times[i].Match+1
			dst := programs[op.Peer].Ops[times[i].Partner].Dst.First(src.Len)
			if op.Buffered {
				src = coll.Span{Buf: coll.ScratchBuffer.At(buffers), Len: src.Len}
				buffers++
				copyAt(now, src, op.A)
			}
			switch {
			case op.Peer == rank:
				copyAt(met, dst, src)
			case src.Len == 0:
				o.recut = true
			default:
				add(met, op.Tag, &part{rank: rank, name: "s", src: src}, &part{rank: op.Peer, name: "r", dst: dst})
			}
		case coll.OpCopy:
			copyAt(now, op.Dst, op.A)
		case coll.OpReduce:
			first, second := op.A, op.B
			if op.Dst == second {
				first, second = second, first
			}
			if op.Dst.Len > 0 { // fuse looks at the three spans, and splits what it leaves
				add(now, 0, &part{rank: rank, name: "cpy", src: first, dst: op.Dst},
					&part{rank: rank, name: "re", src: second, dst: op.Dst})
			}
		case coll.OpDivide:
			return errors.New("it divides, which MSCCL cannot: divide only if the operator is avg")
		case coll.OpRecv, coll.OpNop, coll.OpCalc:
		}
	}
	if c := &o.call; c.Collective == coll.ReduceScatter && c.InPlace && c.MPILayout {
		front := coll.Span{Buf: coll.DstBuffer.At(0), Len: c.Count}
		copyAt(math.MaxInt, front.Slice(rank*c.Count, (rank+1)*c.Count), front)
	}
	return nil
}

// fuse joins each reduction of one rank with the receive of its operand, where that changes nothing else.
func (o *outline) fuse(parts []*part) {
	for i, re := range parts {
		if re.name != "re" {
			continue
		}
		first := parts[i-1]
		for _, operands := range [][2]coll.Span{{re.src, first.src}, {first.src, re.src}} {
			if receive := fusible(parts, i, operands[0], operands[1]); receive != nil {
				*receive = part{receive.action, receive.rank, "rrc", operands[1], re.dst}
				*first, *re = part{action: re.action}, part{action: re.action}
				break
			}
		}
		if first.src == first.dst {
			*first = part{action: re.action}
		}
	}
}

// fusible returns the receive that can take over the reduction whose second part is parts[at], or nil.
func fusible(parts []*part, at int, arriving, own coll.Span) *part {
	sum, i := parts[at].dst, at-2
	for i >= 0 && !parts[i].writes(arriving) {
		i--
	}
	if i < 0 || parts[i].name != "r" || parts[i].dst != arriving || own.Overlaps(arriving) {
		return nil
	}
	receive := parts[i]
	for i > 0 && parts[i-1].time == receive.time { // or else the two directions of an exchange would take turns
		i--
	}
	for _, p := range parts[i : at-1] {
		if p != receive && (p.reads(arriving) || p.reads(sum) || p.writes(sum) || p.writes(own)) {
			return nil
		}
	}
	if sum == arriving {
		return receive
	}
	if arriving.Buf.Kind() != coll.ScratchBuffer {
		return nil
	}
	// What has arrived is not stored, so no later step may need it.
	stale := []coll.Span{arriving}
	for _, p := range parts[at+1:] {
		var left []coll.Span
		for _, s := range stale {
			switch {
			case p.reads(s):
				return nil
			case !p.writes(s):
				left = append(left, s)
			default:
				left = append(left, s.First(p.dst.Off-s.Off), s.Slice(p.dst.End()-s.Off, s.Len))
			}
		}
		if stale = slices.DeleteFunc(left, func(s coll.Span) bool { return s.Len <= 0 }); len(stale) == 0 {
			break
		}
	}
	return receive
}

// packScratch joins a rank's scratch buffers, as far as they are used, and returns their length.
func packScratch(parts []*part) (total int) {
	var spans []*coll.Span
	used, starts := map[coll.Buffer]int{}, map[coll.Buffer]int{}
	for _, p := range parts {
		for _, s := range []*coll.Span{&p.src, &p.dst} {
			if s.Len > 0 && s.Buf.Kind() != coll.SrcBuffer && s.Buf.Kind() != coll.DstBuffer {
				spans = append(spans, s)
				used[s.Buf] = max(used[s.Buf], s.End())
			}
		}
	}
	for _, s := range spans {
		if _, placed := starts[s.Buf]; !placed {
			starts[s.Buf] = total
			total += used[s.Buf]
		}
		*s = coll.Span{Buf: coll.ScratchBuffer.At(0), Off: starts[s.Buf] + s.Off, Len: s.Len}
	}
	return total
}

// cut drops the parts that are fused, and cuts the actions into pieces of as many chunks as a step takes.
func (o *outline) cut() error {
	var pieces []*action
	most := mostChunks * o.chunk
	for _, a := range o.actions {
		parts := slices.DeleteFunc(a.parts, func(p *part) bool { return p.name == "" })
		if len(parts) == 0 {
			continue
		}
		length := max(parts[0].src.Len, parts[0].dst.Len)
		o.recut = o.recut || length > most && parts[0].name == "s"
		for from := 0; from < length; from += most {
			piece := &action{time: a.time, tag: a.tag}
			for _, whole := range parts {
				p := *whole
				for _, s := range []*coll.Span{&p.src, &p.dst} {
					if s.Len > 0 {
						*s = s.Slice(from, min(length, from+most))
					}
				}
				piece.parts = append(piece.parts, &p)
			}
			pieces = append(pieces, piece)
		}
		if len(pieces) > mostElements*o.call.Ranks {
			return overLimit("its %d chunks take more than the %d steps that MSCCL's loader has for a GPU",
				o.chunks(), mostElements)
		}
	}
	o.actions = pieces
	return nil
}
