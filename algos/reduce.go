package algos

import "github.com/collsim/collsim/coll"

var reduceKnomial = declare(coll.Algorithm{
	Collective: coll.Reduce, Name: "knomial", Source: fromUCC,
	Summary: "whole vectors go up a k-nomial tree, nearest children first",
	Params:  []coll.Param{radixParam(4)},
	Run:     knomialReduce,
})

// knomialReduce is the binomial tree at radix 2.
//
// Cost: (k-1)·log_k(p)·(α + nβ + nγ). Scratch: up to k vectors.
func knomialReduce(c coll.Comm, a coll.Args) {
	c, t := newTree(c, a.Root, a.Params.Int("radix"))
	share := a.Src
	sum := a.Dst
	n := a.Src.Len
	if t.me > 0 && t.size() > 1 {
		sum = c.Scratch(n)
	}
	room := c.Scratch(t.fanout(1) * n)
	for d := range t.nearestFirst() {
		shares, arrivals := []coll.Span{share}, []coll.Request{}
		for j := 1; j <= t.fanout(d); j++ {
			shares = append(shares, room.Slice((j-1)*n, j*n))
			arrivals = append(arrivals, c.Recv(t.me+j*d, shares[j]))
		}
		c.Wait(arrivals...)
		fold(c, sum, shares, 0)
		share = sum
	}
	if t.me > 0 {
		c.Wait(c.Send(t.parent(), share))
	} else {
		average(c, a, a.Dst)
	}
}

var reduceSRG = declare(coll.Algorithm{
	Collective: coll.Reduce, Name: "srg", Aliases: []string{"srg_knomial"}, Source: fromUCC,
	Summary:  "k-nomial scatter-reduce, then k-nomial gather, in pipelined fragments",
	Params:   withPipeline(radixParam(4), reorderParam),
	Supports: pipelineFits,
	Run:      srgReduce,
})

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
	pipe, x := newPipeline(a), newSafeKnomial(c.Size(), a.Params.Int("radix"), a.Count)
	role, _ := x.role(c.Rank())

	// The root sums in its output, the others in scratch behind what arrives.
	arriving, room := x.scatterRoom(pipe.longest()), 0
	sum := func(f coll.Args, room coll.Span) coll.Span { return room.Slice(arriving, arriving+f.Count) }
	if c.Rank() == 0 {
		room, sum = arriving, func(f coll.Args, _ coll.Span) coll.Span { return f.Dst }
	} else if role != extra {
		room = arriving + pipe.longest()
	}

	pipe.run(c, room,
		func(c coll.Comm, f coll.Args, room coll.Span) { x.scatterReduce(c, f, sum(f, room), room) },
		func(c coll.Comm, f coll.Args, room coll.Span) {
			if role != extra {
				loop := x.view(c)
				for d := range x.falling() {
					x.treeStep(loop, sum(f, room), d, loop.Recv, loop.Send)
				}
			}
		},
	)
}

var reduceDBT = declare(coll.Algorithm{
	Collective: coll.Reduce, Name: "dbt", Source: fromUCC,
	Summary: "half the vector goes up each of two binary trees",
	Run:     func(c coll.Comm, a coll.Args) { dbtReduce(c, a, a.Root) },
})

// dbtReduce sums one half in each tree. The tops then hand their halves to the root.
//
// Cost: about 2·lg p·(α + n/2·(β+γ)). Scratch: up to two vectors.
func dbtReduce(c coll.Comm, a coll.Args, root int) {
	me, trees := c.Rank(), doubleTree(c.Rank(), c.Size())
	shares, results := a.Src.Split(2), a.Dst.Split(2)
	sums := [2]coll.Span{shares.At(0), shares.At(1)} // a leaf's sum is its share
	for i, node := range trees {
		if me == root && node.parent == none {
			sums[i] = results.At(i)
		} else if node.left != none || node.right != none {
			sums[i] = c.Scratch(sums[i].Len)
		}
	}
	c.Window(2, 2, func(c coll.Comm, i int) { reduceUp(c.Channel(i), trees[i], sums[i], shares.At(i)) })

	var requests []coll.Request
	for i, node := range trees {
		if me == node.top && me != root {
			requests = append(requests, c.Channel(2+i).Send(root, sums[i]))
		} else if me == root && me != node.top {
			requests = append(requests, c.Channel(2+i).Recv(node.top, results.At(i)))
		}
	}
	c.Wait(requests...)
	if me == root {
		average(c, a, a.Dst)
	}
}

// reduceUp adds the children's sums to the own share, and sends that to the parent.
func reduceUp(c coll.Comm, node binaryNode, sum, share coll.Span) {
	operands, arrivals := []coll.Span{share}, make([]coll.Request, 0, 2)
	for _, child := range [2]int{node.left, node.right} {
		if child != none {
			room := c.Scratch(share.Len)
			operands, arrivals = append(operands, room), append(arrivals, c.Recv(child, room))
		}
	}
	c.Wait(arrivals...)
	fold(c, sum, operands, 0)
	if node.parent != none {
		c.Wait(c.Send(node.parent, sum))
	}
}
