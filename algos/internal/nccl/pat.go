package nccl

import (
	"slices"

	"github.com/collsim/collsim/coll"
)

// A packing says which chunks of PAT's binomial trees share a message. A chunk is named by its
// offset, the distance from a rank to the block's owner. A distance d carries the odd multiples of d.
type packing struct {
	ranks, power int
	// fit is how many chunks a message holds. Offsets that are equal modulo stride form a batch.
	fit, stride int
}

func (ch *channel) packing() packing {
	together := 1
	for 2*together*(ch.end-ch.start) <= ch.chunk && together < ch.ranks/2 {
		together *= 2
	}
	p := packing{ranks: ch.ranks, power: powerFrom(ch.ranks), fit: together}
	for together < slots*p.fit && together < ch.ranks/2 {
		together *= 2
	}
	p.stride = p.power / together
	return p
}

// batches returns the offsets that a distance carries, holes included, by descending remainder.
func (p packing) batches(d int) (all [][]int) {
	step := max(2*d, p.stride)
	for first := step - d; first > 0; first -= 2 * d {
		var batch []int
		for offset := first; offset < p.power; offset += step {
			batch = append(batch, offset)
		}
		all = append(all, batch)
	}
	return all
}

// gathering returns the offsets in each message of an allgather.
func (p packing) gathering(d int) (messages [][]int) {
	for _, batch := range p.batches(d) {
		batch = slices.DeleteFunc(batch, func(offset int) bool { return offset >= p.ranks })
		messages = slices.AppendSeq(messages, slices.Chunk(batch, p.fit))
	}
	return messages
}

// scattering does so for a reduce-scatter, whose messages keep their holes.
func (p packing) scattering(d int) (messages [][]int) {
	for _, batch := range p.batches(d) {
		dealt := make([][]int, max(1, len(batch)/p.fit))
		for i, offset := range batch {
			dealt[i%len(dealt)] = append(dealt[i%len(dealt)], offset)
		}
		messages = append(messages, slices.DeleteFunc(dealt, func(m []int) bool { return m[0] >= p.ranks })...)
	}
	return messages
}

// summands returns the distances whose chunks the partial sum for an offset takes, in the order of summation.
func (p packing) summands(offset int) (distances []int) {
	add := func(d int) {
		if (offset == 0 || d < offset&-offset) && offset+d < p.ranks {
			distances = append(distances, d)
		}
	}
	for d := p.stride / 2; d > 1; d /= 2 {
		add(d)
	}
	for d := max(2, p.stride); d < p.power; d *= 2 {
		add(d)
	}
	add(1)
	return distances
}

// exchangePacked sends and receives messages of the chunks that out and in return, a connection's slots at a time.
func exchangePacked(c coll.Comm, distance int, messages [][]int, out, in func(offset int) coll.Span) {
	to, from := (c.Rank()+distance+c.Size())%c.Size(), (c.Rank()-distance+c.Size())%c.Size()
	spans := func(offsets []int, at func(int) coll.Span) []coll.Span {
		all := make([]coll.Span, len(offsets))
		for i, offset := range offsets {
			all[i] = at(offset)
		}
		return all
	}
	for group := range slices.Chunk(messages, slots) {
		var requests []coll.Request
		for _, offsets := range group {
			requests = append(requests, c.RecvSpans(from, spans(offsets, in)...), c.SendSpans(to, spans(offsets, out)...))
		}
		c.Wait(requests...)
	}
}

func patCollective(c coll.Comm, ch *channel) {
	if ch.kind == coll.Allgather {
		patAllgather(c, ch)
	} else {
		patReduceScatter(c, ch)
	}
}

func patAllgather(c coll.Comm, ch *channel) {
	p, blocks := ch.packing(), ch.DstBlocks(c)
	for from, to := range ch.chunks {
		chunk := func(offset int) coll.Span { return blocks.At(c.Rank()+offset).Slice(from, to) }
		c.Copy(chunk(0), ch.Src.Slice(from, to))
		for d := p.power / 2; d > 0; d /= 2 {
			exchangePacked(c, -d, p.gathering(d), func(offset int) coll.Span { return chunk(offset - d) }, chunk)
		}
	}
}

func patReduceScatter(c coll.Comm, ch *channel) {
	p, blocks := ch.packing(), ch.SrcBlocks(c)
	inbox := ch.room(c, p.power) // by the sender's offset
	for from, to := range ch.chunks {
		received := func(offset int) coll.Span { return inbox.At(offset).First(to - from) }
		// partial returns the sum for an offset. For a hole that is any chunk of the input.
		partial := func(offset int) coll.Span {
			sum := blocks.At(c.Rank()+offset).Slice(from, to)
			for _, d := range p.summands(offset) {
				c.Reduce(received(offset+d), sum, received(offset+d))
				sum = received(offset + d)
			}
			return sum
		}
		for d := 1; d < ch.ranks; d *= 2 {
			exchangePacked(c, d, p.scattering(d), partial, received)
		}
		c.Copy(ch.Dst.Slice(from, to), partial(0))
		ch.average(c, ch.Dst.Slice(from, to))
	}
}
