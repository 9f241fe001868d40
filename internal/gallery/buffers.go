package gallery

import (
	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
)

// These slips touch memory that is not theirs, or not theirs yet.

var borrowedScratch = coll.Algorithm{
	Collective: coll.Allreduce, Name: "borrowed_scratch",
	Summary: "a reduce-scatter that receives into its output, one rounded-up segment for each rank",
	Run: func(c coll.Comm, a coll.Args) {
		me, p := c.Rank(), c.Size()
		input, blocks := c.Scratch(a.Count), a.DstBlocks(c)
		c.Copy(input, a.Src)
		in, segment := blocks.On(input), blocks.Longest()
		sum := in.At(me)
		for i := 1; i < p; i++ {
			room := a.Dst.Slice(i*segment, i*segment+sum.Len) // SLIP: p segments can exceed the count
			c.Wait(c.Send((me+i)%p, in.At(me+i)), c.Recv((me+p-i)%p, room))
			c.Reduce(sum, sum, room)
		}
		c.Copy(blocks.At(me), sum)
		average(c, a, blocks.At(me))
		algos.AllgatherRing(c, blocks)
	},
}

var sourceAsScratch = coll.Algorithm{
	Collective: coll.Reduce, Name: "input_modified",
	Summary: "a chain that adds into the caller's send buffer",
	Run: func(c coll.Comm, a coll.Args) {
		c = c.Shift(a.Root)
		me, room := c.Rank(), c.Scratch(a.Count)
		if me+1 < c.Size() {
			c.Wait(c.Recv(me+1, room))
			c.Reduce(a.Src, a.Src, room) // SLIP: Src is only to be read
		}
		if me > 0 {
			c.Wait(c.Send(me-1, a.Src))
		} else {
			c.Copy(a.Dst, a.Src)
			average(c, a, a.Dst)
		}
	},
}

var earlyReturn = coll.Algorithm{
	Collective: coll.Alltoall, Name: "early_return",
	Summary: "returns once it has received, while its peers may still be reading its send buffer",
	Run: func(c coll.Comm, a coll.Args) {
		me, p := c.Rank(), c.Size()
		out, in := unaliased(c, a), a.DstBlocks(c)
		c.Copy(in.At(me), out.At(me))
		for i := 1; i < p; i++ {
			c.Send((me+i)%p, out.At(me+i)) // SLIP: never waited for
			c.Wait(c.Recv((me+p-i)%p, in.At(me-i)))
		}
	},
}

// unaliased returns the blocks to send, in place from a copy.
func unaliased(c coll.Comm, a coll.Args) coll.Blocks {
	blocks := a.SrcBlocks(c)
	if a.InPlace() {
		saved := c.Scratch(a.Src.Len)
		c.Copy(saved, a.Src)
		return blocks.On(saved)
	}
	return blocks
}

var sharedFragments = coll.Algorithm{
	Collective: coll.Allreduce, Name: "fragment_scratch",
	Summary: "two fragments in flight that receive into the same scratch",
	Run: func(c coll.Comm, a coll.Args) {
		in, out := a.Src.Split(2), a.Dst.Split(2)
		room := c.Scratch(in.Longest()) // SLIP: each fragment in flight needs its own
		c.Window(2, 2, func(c coll.Comm, i int) {
			c = c.Channel(i)
			c.Copy(out.At(i), in.At(i))
			linearReduce(c, out.At(i), in.At(i), room.First(in.At(i).Len))
			binomialBcast(c, out.At(i))
		})
		average(c, a, a.Dst)
	},
}

var int32Gather = coll.Algorithm{
	Collective: coll.Gather, Name: "int32_count",
	Summary: "a binomial tree that passes a subtree's bytes as a signed 32-bit count",
	Run: func(c coll.Comm, a coll.Args) {
		c = c.Shift(a.Root)
		me, p := c.Rank(), c.Size()
		held := c.Scratch(p * a.Count).Split(p)
		subtree := func(rank, d int) coll.Span {
			s := held.Range(rank, min(rank+d, p))
			return s.First(int(int32(a.Bytes(s))) / a.DType.Size()) // SLIP: int32
		}
		c.Copy(held.At(me), a.Src)
		for d := 1; d < p && me%d == 0; d *= 2 {
			if me%(2*d) != 0 {
				c.Wait(c.Send(me-d, subtree(me, d)))
			} else if me+d < p {
				c.Wait(c.Recv(me+d, subtree(me+d, d)))
			}
		}
		for i := 0; me == 0 && i < p; i++ {
			c.Copy(a.DstBlocks(c).At(a.Root+i), held.At(i))
		}
	},
}
