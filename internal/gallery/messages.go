package gallery

import (
	"errors"

	"github.com/collsim/collsim/coll"
)

// These slips send the wrong messages, or never finish.

var loopbackStep = coll.Algorithm{
	Collective: coll.Allgather, Name: "loopback_step",
	Summary: "a ring that takes its step from the sends posted, which the loopback send has shifted",
	Params:  []coll.Param{{Name: "loopback", Default: 1, Max: 1, Doc: "place the own block by a send to oneself"}},
	Run: func(c coll.Comm, a coll.Args) {
		me := c.Rank()
		p := c.Size()
		blocks := a.DstBlocks(c)
		posted := 0
		if a.Params.Bool("loopback") && !a.InPlace() {
			c.Wait(c.Send(me, a.Src), c.Recv(me, blocks.At(me)))
			posted++ // SLIP: this send is no step of the ring
		} else {
			c.Copy(blocks.At(me), a.Src)
		}
		for ; posted < p-1; posted++ {
			c.Wait(c.Send((me+1)%p, blocks.At(me-posted)), c.Recv((me+p-1)%p, blocks.At(me-posted-1)))
		}
	},
}

var subsetRoot = coll.Algorithm{
	Collective: coll.Bcast, Name: "subset_root",
	Summary: "takes the root, a rank of the whole team, for an index into the active set",
	Run: func(c coll.Comm, a coll.Args) {
		root := a.Set.Rank(a.Root) // SLIP: this is the root as the caller gave it, in terms of the team
		if c.Rank() != root {
			c.Wait(c.Recv(root%c.Size(), a.Dst))
			return
		}
		for peer := range c.Size() {
			if peer != root {
				c.Wait(c.Send(peer, a.Dst))
			}
		}
	},
}

var skippedEmpty = coll.Algorithm{
	Collective: coll.Alltoallv, Name: "skipped_empty",
	Summary: "skips empty sends, but still waits for empty receives",
	Run: func(c coll.Comm, a coll.Args) {
		me, p := c.Rank(), c.Size()
		out, in := unaliased(c, a), a.DstBlocks(c)
		c.Copy(in.At(me), out.At(me))
		for i := 1; i < p; i++ {
			var send coll.Request
			if block := out.At(me + i); block.Len > 0 { // SLIP: the receiver must skip it too
				send = c.Send((me+i)%p, block)
			}
			c.Wait(send, c.Recv((me+p-i)%p, in.At(me-i)))
		}
	},
}

var segments = coll.Algorithm{
	Collective: coll.Bcast, Name: "segments",
	Summary: "a pipeline whose root rounds its segments down to its own datatype, a block of 10 elements",
	Params:  []coll.Param{{Name: "segsize", Default: 64, Bytes: true, Doc: "bytes in a segment"}},
	Run: func(c coll.Comm, a coll.Args) {
		c = c.Shift(a.Root)
		length := max(1, a.Params.Int("segsize")/a.DType.Size())
		if c.Rank() == 0 && length > 10 {
			length -= length % 10 // SLIP: all ranks must cut alike
		}
		for at := 0; at < a.Count; at += length {
			binomialBcast(c, a.Dst.Slice(at, min(at+length, a.Count)))
		}
	},
}

var sendFirst = coll.Algorithm{
	Collective: coll.Allgather, Name: "send_first",
	Summary: "a ring that waits for its send before it receives, which works only while messages are eager",
	Run: func(c coll.Comm, a coll.Args) {
		me := c.Rank()
		p := c.Size()
		blocks := a.DstBlocks(c)
		c.Copy(blocks.At(me), a.Src)
		for step := range p - 1 {
			c.Wait(c.Send((me+1)%p, blocks.At(me-step))) // SLIP: post the receive before waiting
			c.Wait(c.Recv((me+p-1)%p, blocks.At(me-step-1)))
		}
	},
}

var oneTag = coll.Algorithm{
	Collective: coll.Allgather, Name: "one_tag",
	Summary: "half of each block goes each way round under one tag; on two ranks, left and right are the same",
	Run: func(c coll.Comm, a coll.Args) {
		me := c.Rank()
		p := c.Size()
		blocks := a.DstBlocks(c)
		left, right := (me+p-1)%p, (me+1)%p
		half := func(block, i int) coll.Span { return blocks.At(block).Split(2).At(i) }
		c.Copy(blocks.At(me), a.Src)
		for step := range p - 1 {
			c.Wait( // SLIP: each direction needs its own Channel
				c.Send(left, half(me+step, 0)), c.Send(right, half(me-step, 1)),
				c.Recv(left, half(me-step-1, 1)), c.Recv(right, half(me+step+1, 0)),
			)
		}
	},
}

var sharedChannel = coll.Algorithm{
	Collective: coll.Bcast, Name: "shared_channel",
	Summary: "two lanes that each carry half the vector, on the same channel",
	Run: func(c coll.Comm, a coll.Args) {
		c.Shift(a.Root).Window(2, 2, func(c coll.Comm, i int) {
			binomialBcast(c, a.Dst.Split(2).At(i)) // SLIP: c.Channel(i)
		})
	},
}

var radixOne = coll.Algorithm{
	Collective: coll.Fanout, Name: "radix_one",
	Summary: "a k-nomial tree that accepts radix 1, at which its distance never grows",
	Params:  []coll.Param{{Name: "radix", Default: 1, Min: 1, Doc: "ranks in a group"}}, // SLIP: Min must be 2
	Run: func(c coll.Comm, a coll.Args) {
		c = c.Shift(a.Root)
		me, k := c.Rank(), a.Params.Int("radix")
		for d := 1; d < c.Size(); d *= k {
			if me >= d && me < k*d {
				c.Wait(c.Recv(me%d, a.Dst))
			}
			for child := me + d; me < d && child < min(max(k, 2)*d, c.Size()); child += d {
				c.Wait(c.Send(child, a.Dst))
			}
		}
	},
}

var oddNeighbor = coll.Algorithm{
	Collective: coll.Barrier, Name: "odd_pairs",
	Summary: "pairs each rank with rank^1 first, which the last rank of an odd team does not have",
	Limits:  "two ranks or more",
	Supports: func(ranks int, _ coll.Args) error {
		if ranks < 2 { // SLIP: it also needs an even number
			return errors.New("it needs two ranks or more")
		}
		return nil
	},
	Run: func(c coll.Comm, _ coll.Args) {
		me, p := c.Rank(), c.Size()
		for step := range p / 2 {
			peer := me ^ 1
			if step%2 == 1 {
				peer = (me + p + 2*(me%2) - 1) % p
			}
			c.Wait(c.Send(peer, coll.Span{}), c.Recv(peer, coll.Span{}))
		}
	},
}
