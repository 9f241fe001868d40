package nccl

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// A walk is the order in which a ring visits the GPUs of one node.
type walk struct{ gpus, entry, direction int }

// walkOn returns the channel's walk. A ring leaves a node from the GPU with the index at which
// it enters the next, and so stays on a rail. Each channel does so on another.
func (ch *channel) walkOn(node int) walk {
	gpus := ch.Nodes.Size(node)
	entry := ch.index % gpus
	switch {
	case ch.nodes == 1:
		return walk{gpus, 0, 1}
	case gpus%2 == 1: // the last GPU reaches the rail of the first through that one's NIC
		return walk{gpus, entry, -1}
	}
	entry ^= node % 2
	return walk{gpus, entry, entry%2*2 - 1}
}

// ringOrder returns a rank's position on the channel's ring, counted from rank 0, and the rank at any position.
func (ch *channel) ringOrder(me int) (position int, rankAt func(position int) int) {
	placeOf := func(rank int) int {
		node, local := ch.Nodes.Node(rank)
		w := ch.walkOn(node)
		return ch.Nodes.Position(rank) - local + pattern.Mod((local-w.entry)*w.direction, w.gpus)
	}
	first := placeOf(0)
	rankAt = func(position int) int {
		node, step := ch.Nodes.Node(ch.Nodes.RankAt(pattern.Mod(position+first, ch.ranks)))
		w := ch.walkOn(node)
		return ch.Nodes.Rank(node, pattern.Mod(w.entry+step*w.direction, w.gpus))
	}
	return pattern.Mod(placeOf(me)-first, ch.ranks), rankAt
}

// ringSymmetry returns the plan's symmetry, if it is for rings. Their walks repeat after a node or two.
func (p *plan) ringSymmetry() coll.Symmetry {
	if p.method != ring || p.kind.Rooted() || !p.Nodes.Grouped() || p.fewest*p.nodes != p.ranks {
		return coll.Symmetry{}
	}
	s := coll.Symmetry{Period: p.fewest * (2 - p.fewest%2), Steady: true}
	if p.nodes == 1 {
		s.Period = 1
	}
	if p.ranks%s.Period != 0 {
		return coll.Symmetry{}
	}
	for i := 0; i < p.shares() && p.kind == coll.Allreduce; i++ {
		if ch := p.channel(i); ch.paddedEnd() != ch.end {
			s.Uneven = true
			s.Sent = 2 * (p.ranks - 1) * p.Count
		}
	}
	return s
}

// paddedEnd returns where the channel's share of an allreduce would end if no chunk were cut short.
func (ch *channel) paddedEnd() int {
	lastLoop := ch.end - (ch.end-ch.start)%(ch.ranks*ch.chunk)
	return lastLoop + ch.ranks*ch.loopChunk(lastLoop, ch.ranks, ch.chunk)
}

// A ringLane is one rank's place on a channel's ring.
type ringLane struct {
	*channel
	c                        coll.Comm
	position, previous, next int
	rankAt                   func(position int) int
	// inbox holds the partial sums of two steps.
	inbox coll.Blocks
	// leastSlice is in elements, and 0 where a chunk is one message.
	leastSlice int
}

func ringCollective(c coll.Comm, ch *channel) {
	r := ringLane{channel: ch, c: c}
	r.position, r.rankAt = ch.ringOrder(c.Rank())
	r.previous, r.next = r.rankAt(r.position-1), r.rankAt(r.position+1)
	if ch.isSliced() {
		r.leastSlice = elements(&ch.Args, ch.Params.Int("buffsize")/128)
	}
	switch ch.kind {
	case coll.Allreduce:
		r.allreduce()
	case coll.Allgather:
		r.allgather()
	case coll.ReduceScatter:
		r.reduceScatter()
	case coll.Bcast:
		r.bcast()
	default:
		r.reduce()
	}
}

// A hop is what a rank does with the chunk of one step. With an operand it adds that to the
// chunk, and the sum goes to result if there is one. Without, the chunk itself does.
type hop struct{ operand, result coll.Span }

// relay sends a first chunk. Then it receives one in each of some steps, and passes all but the last on.
func (r *ringLane) relay(first coll.Span, steps int, hopAt func(step int) hop) {
	c, parts := r.c, 1
	if r.isSliced() {
		parts = 2
	}
	var before hop
	var arrived coll.Span
	var arriving, receives [2]coll.Request
	for step := 0; step <= steps; step = c.NextStep(step) {
		var now hop
		var into coll.Span
		if step < steps {
			now = hopAt(step)
			into = now.result
			if now.operand.Buf != 0 {
				into = r.inbox.At(step % 2).First(now.operand.Len)
			}
			for part := range parts {
				receives[part] = c.Recv(r.previous, r.slice(into, part))
			}
		}
		for part := range parts {
			out := r.slice(first, part)
			if step > 0 {
				c.Wait(arriving[part])
				out = r.add(before, arrived, part)
			}
			if step < steps {
				c.Wait(c.Send(r.next, out))
			}
		}
		before, arrived = now, into
		arriving = receives
	}
}

// add does a hop's work on one slice of the chunk that has arrived, and returns where that slice then is.
func (r *ringLane) add(h hop, arrived coll.Span, part int) coll.Span {
	in := r.slice(arrived, part)
	switch {
	case h.operand.Buf == 0:
		return in
	case h.result.Buf == 0:
		r.c.Reduce(in, in, r.slice(h.operand, part))
		return in
	}
	sum := r.slice(h.result, part)
	r.c.Reduce(sum, in, r.slice(h.operand, part))
	r.average(r.c, sum)
	return sum
}

// slice returns the first or the second message of a chunk. The second may be empty.
func (r *ringLane) slice(chunk coll.Span, part int) coll.Span {
	if r.leastSlice == 0 {
		return chunk
	}
	unit := 16
	if r.kind == coll.Allgather { // it moves bytes
		unit = elements(&r.Args, unit)
	}
	middle := min(chunk.Len, max(roundUp((chunk.Len+1)/2, unit), r.leastSlice))
	if part == 0 {
		return chunk.First(middle)
	}
	return chunk.Slice(middle, chunk.Len)
}

// loopChunk returns the length of the n chunks of the loop that starts at an element.
// Those of a last, shorter loop are smaller.
func (ch *channel) loopChunk(from, n, chunk int) int {
	left := (ch.end - from) * ch.DType.Size()
	return min(chunk, elements(&ch.Args, roundUp(pattern.CeilDiv(left, n), 16)))
}

// loopOf returns those chunks. The last ones of the last loop may be cut short, or empty.
func (ch *channel) loopOf(vector coll.Span, from, n, chunk int) coll.Blocks {
	chunk = ch.loopChunk(from, n, chunk)
	return coll.BlocksOf(n, func(i int) coll.Span {
		return vector.Slice(min(from+i*chunk, ch.end), min(from+(i+1)*chunk, ch.end))
	})
}

// allreduce sums chunk q from position q+1 round to q, and then takes it round again.
func (r *ringLane) allreduce() {
	n := r.ranks
	if r.c.Padded() {
		r.end = r.paddedEnd()
	}
	r.inbox = r.c.Scratch(2 * r.loopOf(r.Src, r.start, n, r.chunk).At(0).Len).Split(2)
	for from := r.start; from < r.end; from += n * r.chunk {
		src, dst := r.loopOf(r.Src, from, n, r.chunk), r.loopOf(r.Dst, from, n, r.chunk)
		r.relay(src.At(r.position-1), 2*(n-1), func(step int) (h hop) {
			q := r.position - 2 - step
			if step <= n-2 {
				h.operand = src.At(q)
			}
			if step >= n-2 {
				h.result = dst.At(q)
			}
			return h
		})
	}
}

func (r *ringLane) allgather() {
	blocks := r.DstBlocks(r.c)
	for from, to := range r.chunks {
		own := blocks.At(r.c.Rank()).Slice(from, to)
		r.c.Copy(own, r.Src.Slice(from, to))
		r.relay(own, r.ranks-1, func(step int) hop {
			return hop{result: blocks.At(r.rankAt(r.position-1-step)).Slice(from, to)}
		})
	}
}

func (r *ringLane) reduceScatter() {
	blocks := r.SrcBlocks(r.c)
	r.inbox = r.room(r.c, 2)
	for from, to := range r.chunks {
		r.relay(blocks.At(r.previous).Slice(from, to), r.ranks-1, func(step int) (h hop) {
			h.operand = blocks.At(r.rankAt(r.position-2-step)).Slice(from, to)
			if step == r.ranks-2 {
				h.result = r.Dst.Slice(from, to)
			}
			return h
		})
	}
}

func (r *ringLane) bcast() {
	c := r.c
	for from, to := range r.chunks {
		if c.Rank() != r.Root {
			c.Wait(c.Recv(r.previous, r.Dst.Slice(from, to)))
		}
		if r.next != r.Root {
			c.Wait(c.Send(r.next, r.Dst.Slice(from, to)))
		}
	}
}

func (r *ringLane) reduce() {
	c, inbox := r.c, r.room(r.c, 1).At(0)
	for from, to := range r.chunks {
		sum := r.Src.Slice(from, to)
		if r.previous != r.Root {
			h := hop{operand: sum}
			if c.Rank() == r.Root {
				h.result = r.Dst.Slice(from, to)
			}
			c.Wait(c.Recv(r.previous, inbox.First(to-from)))
			sum = r.add(h, inbox.First(to-from), 0)
		}
		if c.Rank() != r.Root {
			c.Wait(c.Send(r.next, sum))
		}
	}
}
