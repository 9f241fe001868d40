package gallery

import (
	"errors"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
)

// These slips finish, and compute the wrong thing.

var remainder = coll.Algorithm{
	Collective: coll.Allreduce, Name: "remainder",
	Summary: "a ring that cuts count/ranks elements for each rank, and drops the rest",
	Run: func(c coll.Comm, a coll.Args) {
		n := a.Count / c.Size() * c.Size() // SLIP: the remainder is in no block
		blocks := a.Dst.First(n).Split(c.Size())
		algos.ReduceScatterRing(c, blocks.At(c.Rank()), blocks.On(a.Src.First(n)))
		average(c, a, blocks.At(c.Rank()))
		algos.AllgatherRing(c, blocks)
	},
}

var totalCount = coll.Algorithm{
	Collective: coll.Allreduce, Name: "total_count",
	Summary: "a ring that hands its total count to a reduce-scatter, which takes it for one rank's",
	Run: func(c coll.Comm, a coll.Args) {
		reduceScatter := func(perRank int) coll.Blocks {
			blocks := a.Dst.First(perRank * c.Size()).Split(c.Size())
			algos.ReduceScatterRing(c, blocks.At(c.Rank()), blocks.On(a.Src))
			return blocks
		}
		blocks := reduceScatter(a.Count) // SLIP: it wants the count of one block
		average(c, a, blocks.At(c.Rank()))
		algos.AllgatherRing(c, blocks)
	},
}

var inPlaceAlias = coll.Algorithm{
	Collective: coll.Allreduce, Name: "inplace_alias",
	Summary: "a ring that receives into its output, which in place still holds its input",
	Run: func(c coll.Comm, a coll.Args) {
		me, p := c.Rank(), c.Size()
		in, out := a.SrcBlocks(c), a.DstBlocks(c)
		sum := in.At(me - 1)
		for step := range p - 1 {
			block := me - step - 2
			// SLIP: in place, out.At(block) is in.At(block)
			c.Wait(c.Send((me+1)%p, sum), c.Recv((me+p-1)%p, out.At(block)))
			sum = out.At(block)
			c.Reduce(sum, sum, in.At(block))
		}
		c.Copy(out.At(me), sum)
		average(c, a, out.At(me))
		algos.AllgatherRing(c, out)
	},
}

var inPlaceSecondCall = coll.Algorithm{
	Collective: coll.Allreduce, Name: "inplace_second_call",
	Summary: "a persistent ring that, in place, saves its input only when it is first started",
	Run: func(c coll.Comm, a coll.Args) {
		input := a.Src
		if a.InPlace() {
			input = c.Scratch(a.Count)
			if a.Repeat == 0 { // SLIP: every start has new input
				c.Copy(input, a.Src)
			}
		}
		blocks := a.DstBlocks(c)
		algos.ReduceScatterRing(c, blocks.At(c.Rank()), blocks.On(input))
		average(c, a, blocks.At(c.Rank()))
		algos.AllgatherRing(c, blocks)
	},
}

var staleSetup = coll.Algorithm{
	Collective: coll.Bcast, Name: "stale_state",
	Summary: "a persistent tree whose distance is set when it is created, and used up by its first start",
	Run: func(c coll.Comm, a coll.Args) {
		c = c.Shift(a.Root)
		distance := 1
		if a.Repeat > 0 {
			distance = c.Size() // SLIP: where the first start's loop left it
		}
		if distance < c.Size() {
			binomialBcast(c, a.Dst)
		}
	},
}

var radix = coll.Param{Name: "radix", Default: 2, Min: 2, Try: []int{3, 4, 5}, Doc: "ranks in a group"}

// exchangeInGroup adds to a.Dst that of the other ranks in a group of n, d apart.
// Each rank adds them in the order that they arrive.
func exchangeInGroup(c coll.Comm, a coll.Args, d, n int) {
	digit := c.Rank() / d % n
	group := c.Subset(coll.ActiveSet{Start: c.Rank() - digit*d, Stride: d, Size: n})
	own, room := c.Scratch(a.Count), c.Scratch(a.Count)
	c.Copy(own, a.Dst)
	for i := 1; i < n; i++ {
		c.Wait(group.Send((digit+i)%n, own), group.Recv((digit+n-i)%n, room))
		c.Reduce(a.Dst, a.Dst, room)
	}
}

var avgLastRound = coll.Algorithm{
	Collective: coll.Allreduce, Name: "avg_last_round", Params: []coll.Param{radix},
	Summary: "a k-nomial exchange that divides for avg in its last round, which it misjudges when ranks are folded",
	Run: func(c coll.Comm, a coll.Args) {
		me := c.Rank()
		k := a.Params.Int("radix")
		loop := 1
		for loop*k <= c.Size() {
			loop *= k
		}
		// Each rank beyond the largest power of the radix is served by one within it.
		family := c.Subset(coll.ActiveSet{Start: me % loop, Stride: loop, Size: (c.Size()-1-me%loop)/loop + 1})
		c.Copy(a.Dst, a.Src)
		linearReduce(family, a.Dst, a.Src, c.Scratch(a.Count))
		if loop == 1 && me == 0 {
			average(c, a, a.Dst)
		}
		for d := 1; d < loop && me < loop; d *= k {
			exchangeInGroup(c, a, d, k)
			if d*k >= c.Size() { // SLIP: the last round is the one that reaches loop
				average(c, a, a.Dst)
			}
		}
		binomialBcast(family, a.Dst)
	},
}

var bcube = coll.Algorithm{
	Collective: coll.Allreduce, Name: "bcube", Params: []coll.Param{radix},
	Summary: "groups of radix ranks at each level, for teams of c·radix^x, though a factor c leaves them unconnected",
	Limits:  "multiples of the radix",
	Supports: func(ranks int, a coll.Args) error {
		if ranks%a.Params.Int("radix") != 0 { // SLIP: it needs a power of the radix
			return errors.New("the radix must divide the team size")
		}
		return nil
	},
	Run: func(c coll.Comm, a coll.Args) {
		c.Copy(a.Dst, a.Src)
		for d, k := 1, a.Params.Int("radix"); c.Size()%(d*k) == 0; d *= k {
			exchangeInGroup(c, a, d, k)
		}
		average(c, a, a.Dst)
	},
}

var foldOrder = coll.Algorithm{
	Collective: coll.Allreduce, Name: "fold_order",
	Summary:   "one group in which each rank adds the others' vectors from its own on, yet claims identical results",
	Identical: true, // SLIP: they add in different orders
	Run: func(c coll.Comm, a coll.Args) {
		c.Copy(a.Dst, a.Src)
		exchangeInGroup(c, a, 1, c.Size())
		average(c, a, a.Dst)
	},
}

var commutes = coll.Algorithm{
	Collective: coll.ReduceScatter, Name: "rank_order",
	Summary:   "a ring that is marked as safe for operators that do not commute",
	RankOrder: true, // SLIP: block r is summed from rank r+1 on
	Run: func(c coll.Comm, a coll.Args) {
		algos.ReduceScatterRing(c, a.Dst, a.SrcBlocks(c))
		average(c, a, a.Dst)
	},
}

var emptyExtra = coll.Algorithm{
	Collective: coll.Reduce, Name: "uninitialized",
	Summary: "a chain in which the last rank, which receives nothing, still adds in its receive buffer",
	Run: func(c coll.Comm, a coll.Args) {
		c = c.Shift(a.Root)
		me, sum := c.Rank(), c.Scratch(a.Count)
		if me+1 < c.Size() {
			c.Wait(c.Recv(me+1, sum))
		}
		if c.Size() > 1 { // SLIP: it should ask whether this rank has received
			c.Reduce(sum, a.Src, sum)
		} else {
			sum = a.Src
		}
		if me > 0 {
			c.Wait(c.Send(me-1, sum))
		} else {
			c.Copy(a.Dst, sum)
			average(c, a, a.Dst)
		}
	},
}

var placementIndex = coll.Algorithm{
	Collective: coll.Allgather, Name: "placement_index", UsesPlacement: true,
	Summary: "a ring in hardware order that stores blocks by their place on it, not by rank",
	Run: func(c coll.Comm, a coll.Args) {
		c = c.ByNode(a.Nodes)
		blocks := a.DstBlocks(c) // SLIP: block i belongs to rank i, not to the i-th on the ring
		c.Copy(blocks.At(c.Rank()), a.Src)
		algos.AllgatherRing(c, blocks)
	},
}

var shortBarrier = coll.Algorithm{
	Collective: coll.Barrier, Name: "short_barrier",
	Summary: "a dissemination barrier of ⌊lg p⌋ rounds, one too few unless p is a power of two",
	Run: func(c coll.Comm, _ coll.Args) {
		me, p := c.Rank(), c.Size()
		for d := 1; 2*d <= p; d *= 2 { // SLIP: d < p
			c.Wait(c.Send((me+d)%p, coll.Span{}), c.Recv((me+p-d)%p, coll.Span{}))
		}
	},
}
