package ucc

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var alltoallvHybrid = coll.Algorithm{
	Collective: coll.Alltoallv, Name: "hybrid",
	Summary: "small blocks hop by the bits of their distance, behind a header of lengths; the others go straight",
	Params: []coll.Param{
		{Name: "buffsize", Default: hybridBuffer, Min: 512, Try: []int{1024},
			Doc: "bytes of scratch, a quarter of which bounds a message of small blocks"},
		{Name: "posts", Default: 3, Min: 1, Try: []int{1}, Doc: "most peers in a batch of the blocks that go straight"},
		{Name: "chunk", Default: 12 << 10, Try: []int{3000}, Doc: "bytes from which such a batch is full"},
	},
	Limits:   "host memory; not in place",
	Supports: func(ranks int, a coll.Args) error { return hybridFits(ranks, a, a.Params.Int("buffsize")) },
	Run:      hybridAlltoallv,
}

const (
	hybridBuffer = 256 << 10
	// hybridHops is the size in bytes from which a block that needs several hops goes straight.
	hybridHops = 1250
)

func hybridFits(ranks int, a coll.Args, buffer int) error {
	if a.Memory != coll.Host {
		return errors.New("hybrid packs blocks in host memory; use pairwise, as UCC does")
	}
	if newHybrid(ranks, a, buffer).allowance < 1 {
		return fmt.Errorf("a buffsize of %d bytes has no room for a block of every other rank; "+
			"use hybrid with a larger one, or pairwise", buffer)
	}
	if _, known := a.Sent(0, 0); !known {
		return errors.New("hybrid passes on the blocks of other ranks, whose lengths it is not given here; use pairwise")
	}
	return pattern.NotInPlace(ranks, a)
}

// hybrid decides which blocks hop. As in Bruck's alltoall, the block for rank
// r+i lies in slot i of rank r, and in the step of distance d the slots with
// bit d set move on. UCC's ranks learn the lengths from the headers; here each works them out.
type hybrid struct {
	ranks, elem int
	// allowance is the bytes that a message has for each of its slots.
	allowance int
	count     func(from, to int) int
}

func newHybrid(ranks int, a coll.Args, buffer int) hybrid {
	h := hybrid{ranks: ranks, elem: a.DType.Size()}
	h.count = func(from, to int) int {
		elements, _ := a.Sent(from, to)
		return elements
	}
	slots := pattern.CeilDiv(ranks, 2)
	h.allowance = ((buffer-256)/4 - h.header(slots)*h.elem) / slots / 4 * 4
	return h
}

// header returns the elements that n numbers and one more take, of 4 bytes each.
func (h hybrid) header(n int) int { return pattern.CeilDiv(4*(n+1), h.elem) }

// hopping returns the elements of a rank's block for slot i if it hops, and else
// 0. It is for a block that needs several hops. Such a block may also use what
// those that start with it leave of their allowance, if their slots are its own with a higher bit.
// spare is the bytes that are left after it.
func (h hybrid) hopping(from, i int) (length, spare int) {
	spare = h.allowance
	for bit := 1 << bits.Len(uint(i)); i+bit < h.ranks; bit *= 2 {
		_, left := h.hopping(from, i+bit)
		spare += left
	}
	length = h.count(from, (from+i)%h.ranks)
	if bytes := length * h.elem; bytes <= spare && bytes < hybridHops {
		return length, spare - bytes
	}
	return 0, spare
}

// A load is one block in a message.
type load struct{ slot, length int }

// message returns the blocks that a rank sends at distance d, in the order of
// their slots, and the elements in the header and in the whole message.
func (h hybrid) message(rank, d int) (loads []load, header, total int) {
	loads = []load{{slot: d}}
	slots := 1
	for i := (d + 1) | d; i < h.ranks; i = (i + 1) | d {
		slots++
		from := pattern.Mod(rank-i%d, h.ranks)
		length := h.count(from, (from+i)%h.ranks)
		if length*h.elem >= hybridHops {
			continue
		}
		if length*h.elem > h.allowance {
			length, _ = h.hopping(from, i)
		}
		if length > 0 {
			loads = append(loads, load{i, length})
			total += length
		}
	}
	// The block in slot d needs this hop only, and may take all the room that is left.
	if length := h.count(rank, (rank+d)%h.ranks); length > 0 && (total+length)*h.elem <= slots*h.allowance {
		loads[0].length = length
		total += length
	} else {
		loads = loads[1:]
	}
	// The header lists all lengths, or slot and length of each block if that is shorter.
	header = h.header(min(slots, 2*len(loads)))
	return loads, header, header + total
}

// hybridAlltoallv first makes all hops, and then sends the other blocks.
//
// Cost: ⌈lg p⌉·α for the hops, and α for each block that goes straight. Scratch: the messages of the hops.
func hybridAlltoallv(c coll.Comm, a coll.Args) {
	me, p := c.Rank(), c.Size()
	h := newHybrid(p, a, a.Params.Int("buffsize"))
	out, in := a.SrcBlocks(c), a.DstBlocks(c)
	held := make([]coll.Span, p) // by slot: the latest block to arrive there
	hopped := make([]bool, p)    // by slot: whether the rank's own block has left
	var sent coll.Request
	for d := 1; d < p; d *= 2 {
		c.Wait(sent)
		loads, at, total := h.message(me, d)
		message := c.Scratch(total)
		for _, l := range loads {
			block := held[l.slot]
			if l.slot%d == 0 {
				block = out.At(me + l.slot)
				hopped[l.slot] = true
			}
			c.Copy(message.Slice(at, at+l.length), block)
			held[l.slot] = coll.Span{}
			at += l.length
		}
		sent = c.Send((me+d)%p, message)

		from := pattern.Mod(me-d, p)
		loads, at, total = h.message(from, d)
		message = c.Scratch(total)
		c.Wait(c.Recv(from, message))
		for _, l := range loads {
			held[l.slot] = message.Slice(at, at+l.length)
			at += l.length
		}
	}

	b := batch{open: []coll.Request{sent}, posts: a.Params.Int("posts"), full: a.Params.Int("chunk") / h.elem}
	for i := 1; i < p; i++ {
		var leaving, arriving coll.Span
		if !hopped[i] {
			leaving = out.At(me + i)
		}
		if held[i].Len == 0 {
			arriving = in.At(me - i)
		}
		b.add(c, (me+i)%p, leaving, pattern.Mod(me-i, p), arriving)
	}
	c.Wait(b.open...)
	c.Copy(in.At(me), out.At(me))
	for i, block := range held {
		if block.Len > 0 {
			c.Copy(in.At(me-i), block)
		}
	}
}

// A batch is the transfers that UCC posts before it waits for all of them.
type batch struct {
	open           []coll.Request
	posts, full    int // the most peers, and the most elements each way
	peers, out, in int
}

// add posts a send and a receive, of which either may be empty.
func (b *batch) add(c coll.Comm, to int, out coll.Span, from int, in coll.Span) {
	if out.Len+in.Len == 0 {
		return
	}
	if b.peers == b.posts || b.peers > 0 && (b.in > b.full || b.out+out.Len > b.full) {
		c.Wait(b.open...)
		*b = batch{open: b.open[:0], posts: b.posts, full: b.full}
	}
	b.open = append(b.open, pattern.SendAny(c, to, out), pattern.RecvAny(c, from, in))
	b.peers++
	b.out += out.Len
	b.in += in.Len
}
