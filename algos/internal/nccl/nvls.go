package nccl

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// A switchPort is a GPU's use of its node's switch, within one lane. What the switch does in one
// operation is spelt out as a message from or to each other GPU, and the class tells a simulator so.
type switchPort struct {
	c        coll.Comm // of the node
	requests []coll.Request
	inbox    coll.Blocks
}

func (ch *channel) switchPort(c coll.Comm, use coll.Protocol) *switchPort {
	class := c.CurrentClass()
	class.Protocol = use
	class.Group = uint8(ch.fewest)
	return &switchPort{c: c.Node(ch.Nodes).Channel(int(use - coll.SwitchSum)).Class(class)}
}

// exchange sends out(g) to each other GPU g, and receives in(g) from it.
func (s *switchPort) exchange(out, in func(gpu int) coll.Span) {
	c, gpus := s.c, s.c.Size()
	s.requests = s.requests[:0]
	for i := 1; i < gpus; i++ {
		to, from := (c.Rank()+i)%gpus, (c.Rank()-i+gpus)%gpus
		s.requests = append(s.requests,
			pattern.RecvAny(c, from, in(from)), pattern.SendAny(c, to, out(to)))
	}
	c.Wait(s.requests...)
}

// sum sets dst to the sum over the node of this GPU's part. The order of a real switch is not published.
func (s *switchPort) sum(dst coll.Span, part func(gpu int) coll.Span) {
	c := s.c
	if s.inbox.Len() == 0 { // no later part is longer than the first
		s.inbox = c.Scratch((c.Size() - 1) * dst.Len).Split(c.Size() - 1)
	}
	operand := func(gpu int) coll.Span { return s.inbox.At(pattern.Mod(gpu-c.Rank(), c.Size()) - 1).First(dst.Len) }
	s.exchange(part, operand)
	sum := part(c.Rank())
	for i := 1; i < c.Size(); i++ {
		c.Reduce(dst, sum, operand(c.Rank()+i))
		sum = dst
	}
}

// multicast gives this GPU's part to all others, and takes theirs.
func (s *switchPort) multicast(part func(gpu int) coll.Span) {
	own := part(s.c.Rank())
	s.exchange(func(int) coll.Span { return own }, part)
}

// batch returns how many chunks of each GPU one step through the switch takes. A long call takes up
// to a connection's slots at once, since each step is many messages to prove and to simulate.
func (ch *channel) batch(chunks int) int { return min(max(1, chunks/16), slots) }

func nvlsCollective(c coll.Comm, ch *channel) {
	if ch.kind == coll.Allreduce {
		nvlsAllreduce(c, ch)
		return
	}
	ch.chunk *= ch.batch((ch.end - ch.start) / ch.chunk)
	sums, copies := ch.switchPort(c, coll.SwitchSum), ch.switchPort(c, coll.SwitchCopy)
	for from, to := range ch.chunks {
		if ch.kind == coll.Allgather {
			part := func(gpu int) coll.Span { return ch.DstBlocks(c).At(gpu).Slice(from, to) }
			c.Copy(part(c.Rank()), ch.Src.Slice(from, to))
			copies.multicast(part)
		} else {
			sums.sum(ch.Dst.Slice(from, to), func(gpu int) coll.Span { return ch.SrcBlocks(c).At(gpu).Slice(from, to) })
			ch.average(c, ch.Dst.Slice(from, to))
		}
	}
}

// nvlsAllreduce has each GPU read one part of a step, summed over its node, and write the result
// to all. On several nodes, the part goes up and down a tree over the GPU's rail in between.
func nvlsAllreduce(c coll.Comm, ch *channel) {
	gpus := ch.fewest
	node, local := ch.Nodes.Node(c.Rank())
	part := ch.chunk * ch.batch((ch.end-ch.start)/(gpus*ch.chunk))
	steps := pattern.CeilDiv(ch.end-ch.start, gpus*part)
	partsOf := func(vector coll.Span, step int) coll.Blocks {
		return ch.loopOf(vector, ch.start+step*gpus*part, gpus, part)
	}
	// A lane takes each step once the lane before it has.
	var done [3]coll.Events
	var lanes []func(coll.Comm)
	addLane := func(start func(c coll.Comm) (work func(step int))) {
		i := len(lanes)
		lanes = append(lanes, func(c coll.Comm) {
			work := start(c)
			for step := range steps {
				if i > 0 {
					c.Await(&done[i-1], step)
				}
				work(step)
				if i < len(lanes)-1 {
					c.Signal(&done[i], step)
				}
			}
		})
	}
	addLane(func(c coll.Comm) func(int) {
		port := ch.switchPort(c, coll.SwitchSum)
		return func(step int) {
			sum := partsOf(ch.Dst, step).At(local)
			port.sum(sum, partsOf(ch.Src, step).At)
			if ch.nodes == 1 {
				ch.average(port.c, sum)
			}
		}
	})
	if ch.nodes > 1 {
		f := familyOf(node, ch.nodes, ch.index%2 == 1, func(node int) int { return ch.Nodes.Rank(node, local) })
		inChunks := func(work func(chunk coll.Span)) func(int) {
			return func(step int) {
				own := partsOf(ch.Dst, step).At(local)
				for from := 0; from < own.Len; from += ch.chunk {
					work(own.Slice(from, min(from+ch.chunk, own.Len)))
				}
			}
		}
		addLane(func(c coll.Comm) func(int) {
			inbox := ch.room(c, len(f.children)+1)
			return inChunks(func(chunk coll.Span) { f.sendUp(c, ch.plan, chunk, chunk, inbox) })
		})
		addLane(func(c coll.Comm) func(int) {
			return inChunks(func(chunk coll.Span) { f.passDown(c, chunk) })
		})
	}
	addLane(func(c coll.Comm) func(int) {
		port := ch.switchPort(c, coll.SwitchCopy)
		return func(step int) { port.multicast(partsOf(ch.Dst, step).At) }
	})
	c.Lanes(lanes...)
}
