package ucc

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var reduceKnomial = declareKnomial(coll.Reduce,
	"whole vectors go up a k-nomial tree, nearest children first", knomialReduce)

// knomialReduce is the binomial tree at radix 2.
//
// Cost: (k-1)·log_k(p)·(α + nβ + nγ). Scratch: up to k vectors.
func knomialReduce(c coll.Comm, a coll.Args) {
	c, t := pattern.NewTree(c, a.Root, a.Params.Int("radix"))
	share := a.Src
	sum := a.Dst
	n := a.Src.Len
	if t.Me > 0 && t.Size() > 1 {
		sum = c.Scratch(n)
	}
	room := c.Scratch(t.Fanout(1) * n)
	for d := range t.NearestFirst() {
		shares, arrivals := []coll.Span{share}, []coll.Request{}
		for j := 1; j <= t.Fanout(d); j++ {
			shares = append(shares, room.Slice((j-1)*n, j*n))
			arrivals = append(arrivals, c.Recv(t.Me+j*d, shares[j]))
		}
		c.Wait(arrivals...)
		pattern.Fold(c, sum, shares, 0)
		share = sum
	}
	if t.Me > 0 {
		c.Wait(c.Send(t.Parent(), share))
	} else {
		pattern.Average(c, a, a.Dst)
	}
}

var reduceSRG = coll.Algorithm{
	Collective: coll.Reduce, Name: "srg", Aliases: []string{"srg_knomial"},
	Summary:  "k-nomial scatter-reduce, then k-nomial gather, in pipelined fragments",
	Params:   pattern.WithPipeline(pattern.RadixParam(4), pattern.ReorderParam),
	Supports: pattern.PipelineFits,
	Run:      srgReduce,
}

// srgReduce generalises Rabenseifner's reduce to groups of k.
//
// Cost: 2(k-1)·log_k(p)·α + 2(p-1)/p·nβ + (p-1)/p·nγ. Scratch: one allocation,
// of two fragments for each in flight.
func srgReduce(c coll.Comm, a coll.Args) {
	root := a.Root
	if a.Params.Bool("reorder") {
		c, root = c.ByNode(a.Nodes), a.Nodes.Position(root)
	}
	c = c.Shift(root)
	pipe, x := pattern.NewPipeline(a), pattern.NewSafeKnomial(c.Size(), a.Params.Int("radix"), a.Count)
	role, _ := x.Role(c.Rank())

	// The root sums in its output, the others in scratch behind what arrives.
	arriving, room := x.ScatterRoom(pipe.Longest()), 0
	sum := func(f coll.Args, room coll.Span) coll.Span { return room.Slice(arriving, arriving+f.Count) }
	if c.Rank() == 0 {
		room, sum = arriving, func(f coll.Args, _ coll.Span) coll.Span { return f.Dst }
	} else if role != pattern.Extra {
		room = arriving + pipe.Longest()
	}

	pipe.Run(c, room,
		func(c coll.Comm, f coll.Args, room coll.Span) { x.ScatterReduce(c, f, sum(f, room), room) },
		func(c coll.Comm, f coll.Args, room coll.Span) {
			if role != pattern.Extra {
				loop := x.View(c)
				for d := range x.Falling() {
					x.TreeStep(loop, sum(f, room), d, loop.Recv, loop.Send)
				}
			}
		},
	)
}

var reduceDBT = coll.Algorithm{
	Collective: coll.Reduce, Name: "dbt",
	Summary: "half the vector goes up each of two binary trees",
	Run:     func(c coll.Comm, a coll.Args) { dbtReduce(c, a, a.Root) },
}

// dbtReduce sums one half in each tree. The tops then hand their halves to the root.
//
// Cost: about 2·lg p·(α + n/2·(β+γ)). Scratch: up to two vectors.
func dbtReduce(c coll.Comm, a coll.Args, root int) {
	me, trees := c.Rank(), pattern.DoubleTree(c.Rank(), c.Size())
	shares, results := a.Src.Split(2), a.Dst.Split(2)
	sums := [2]coll.Span{shares.At(0), shares.At(1)} // a leaf's sum is its share
	for i, node := range trees {
		if node.Left != pattern.None || node.Right != pattern.None {
			sums[i] = c.Scratch(sums[i].Len)
		}
	}
	c.Window(2, 2, func(c coll.Comm, i int) { reduceUp(c.Channel(i), trees[i], sums[i], shares.At(i)) })

	var requests []coll.Request
	for i, node := range trees {
		if me == node.Top && me != root {
			requests = append(requests, c.Channel(2+i).Send(root, sums[i]))
		} else if me == root && me != node.Top {
			requests = append(requests, c.Channel(2+i).Recv(node.Top, results.At(i)))
		}
	}
	c.Wait(requests...)
	if me != root {
		return
	}
	for i, node := range trees {
		if me == node.Top {
			c.Copy(results.At(i), sums[i])
		}
	}
	pattern.Average(c, a, a.Dst)
}

// reduceUp adds the children's sums to the own share, and sends that to the parent.
func reduceUp(c coll.Comm, node pattern.BinaryNode, sum, share coll.Span) {
	operands, arrivals := []coll.Span{share}, make([]coll.Request, 0, 2)
	for _, child := range [2]int{node.Left, node.Right} {
		if child != pattern.None {
			room := c.Scratch(share.Len)
			operands, arrivals = append(operands, room), append(arrivals, c.Recv(child, room))
		}
	}
	c.Wait(arrivals...)
	pattern.Fold(c, sum, operands, 0)
	if node.Parent != pattern.None {
		c.Wait(c.Send(node.Parent, sum))
	}
}
