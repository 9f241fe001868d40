package ucc

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var bcastKnomial = declareKnomial(coll.Bcast,
	"the whole vector goes down a k-nomial tree, farthest child first", knomialBcast)

// knomialBcast is the binomial tree at radix 2.
//
// Cost: (k-1)·log_k(p)·(α + nβ). No scratch.
func knomialBcast(c coll.Comm, a coll.Args) {
	c, t := pattern.NewTree(c, a.Root, a.Params.Int("radix"))
	if t.Me > 0 {
		c.Wait(c.Recv(t.Parent(), a.Dst))
	}
	sends := make([]coll.Request, 0, 4)
	for child := range t.FarthestFirst() {
		sends = append(sends, c.Send(child, a.Dst))
	}
	c.Wait(sends...)
}

var bcastSAG = coll.Algorithm{
	Collective: coll.Bcast, Name: "sag_knomial",
	Summary: "k-nomial scatter, then k-nomial allgather; unlike UCC's, on active sets too",
	Params:  []coll.Param{derivedRadixParam()},
	Run:     sagBcast,
}

// sagBcast is van de Geijn's broadcast in groups of k. As in UCC, a rank
// receives its part of the scatter at the head of the vector, and then copies it into place.
//
// Cost: 2(k-1)·log_k(p)·α + 2(p-1)/p·nβ. No scratch.
func sagBcast(c coll.Comm, a coll.Args) {
	c = c.Shift(a.Root)
	x := pattern.NewSafeKnomial(c.Size(), a.Params.Int("radix"), a.Dst.Len)
	if role, _ := x.Role(c.Rank()); role != pattern.Extra {
		loop := x.View(c)
		var own coll.Span // the part that comes down the tree
		atHead := func(s coll.Span) coll.Span { return a.Dst.Slice(s.Off-own.Off, s.End()-own.Off) }
		if loop.Rank() == 0 {
			own = a.Dst
		}
		for d := range x.Rising() {
			x.TreeStep(loop, a.Dst, d,
				func(child int, part coll.Span) coll.Request { return loop.Send(child, atHead(part)) },
				func(parent int, part coll.Span) coll.Request {
					own = part
					return loop.Recv(parent, atHead(part))
				})
		}
		c.Copy(own, atHead(own))
		for d := range x.Falling() {
			x.ShareMissing(loop, a.Dst, d)
		}
	}
	x.HandOut(c, a.Dst)
}

var bcastDBT = coll.Algorithm{
	Collective: coll.Bcast, Name: "dbt",
	Summary: "half the vector goes down each of two binary trees",
	Run:     func(c coll.Comm, a coll.Args) { dbtBcast(c, a.Dst, a.Root) },
}

// dbtBcast is the two-tree broadcast of Sanders, Speck and Träff, unsegmented
// as in UCC. The root feeds the top of each tree, and is never sent anything.
//
// Cost: about 3·lg p·(α + n/2·β), not 2·lg p, since a rank hands on its second
// half only once it has the first. No scratch.
func dbtBcast(c coll.Comm, vector coll.Span, root int) {
	me, halves := c.Rank(), vector.Split(2)
	trees := pattern.DoubleTree(me, c.Size())
	var arrivals [2]coll.Request
	sends := make([]coll.Request, 0, 6)
	for i, node := range trees {
		switch tree := c.Channel(i); {
		case me != root && me == node.Top:
			arrivals[i] = tree.Recv(root, halves.At(i))
		case me != root:
			arrivals[i] = tree.Recv(node.Parent, halves.At(i))
		case me != node.Top:
			sends = append(sends, tree.Send(node.Top, halves.At(i)))
		}
	}
	for i, node := range trees {
		c.Wait(arrivals[i])
		for _, child := range [2]int{node.Left, node.Right} {
			if child != pattern.None && child != root {
				sends = append(sends, c.Channel(i).Send(child, halves.At(i)))
			}
		}
	}
	c.Wait(sends...)
}
