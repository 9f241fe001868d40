package algos

import "github.com/collsim/collsim/coll"

var bcastKnomial = declare(coll.Algorithm{
	Collective: coll.Bcast, Name: "knomial", Source: fromUCC,
	Summary: "the whole vector goes down a k-nomial tree, farthest child first",
	Params:  []coll.Param{radixParam(4)},
	Run:     knomialBcast,
})

// knomialBcast is the binomial tree at radix 2.
//
// Cost: (k-1)·log_k(p)·(α + nβ). No scratch.
func knomialBcast(c coll.Comm, a coll.Args) {
	c, t := newTree(c, a.Root, a.Params.Int("radix"))
	if t.me > 0 {
		c.Wait(c.Recv(t.parent(), a.Dst))
	}
	sends := make([]coll.Request, 0, 4)
	for child := range t.farthestFirst() {
		sends = append(sends, c.Send(child, a.Dst))
	}
	c.Wait(sends...)
}

var bcastSAG = declare(coll.Algorithm{
	Collective: coll.Bcast, Name: "sag_knomial", Source: fromUCC,
	Summary: "k-nomial scatter, then k-nomial allgather; unlike UCC's, on active sets too",
	Params:  []coll.Param{derivedRadixParam()},
	Run:     sagBcast,
})

// sagBcast is van de Geijn's broadcast in groups of k.
//
// Cost: 2(k-1)·log_k(p)·α + 2(p-1)/p·nβ. No scratch.
func sagBcast(c coll.Comm, a coll.Args) {
	c = c.Shift(a.Root)
	x := newSafeKnomial(c.Size(), a.Params.Int("radix"), a.Dst.Len)
	if role, _ := x.role(c.Rank()); role != extra {
		loop := x.view(c)
		for d := range x.rising() {
			x.treeStep(loop, a.Dst, d, loop.Send, loop.Recv)
		}
		for d := range x.falling() {
			x.shareMissing(loop, a.Dst, d)
		}
	}
	x.handOut(c, a.Dst)
}

// transfer is a Comm's Send or Recv.
type transfer func(peer int, s coll.Span) coll.Request

// treeStep moves the segments of distance d between each loop rank below d and
// its peers, which hang on it there. Their transfers decide which way.
func (x knomial) treeStep(loop coll.Comm, vector coll.Span, d int, parent, child transfer) {
	me := loop.Rank()
	g, segments := x.group(me, d), x.segments(vector, me, d)
	if x.level(me) == d {
		loop.Wait(child(g.rank(0), segments.At(g.me)))
	} else if me < d {
		var requests []coll.Request
		for digit, peer := range g.peers(upward) {
			requests = append(requests, parent(peer, segments.At(digit)))
		}
		loop.Wait(requests...)
	}
}

// shareMissing is an allgather step that sends nothing to a rank of a lower
// level, which still has the data from the scatter.
func (x knomial) shareMissing(loop coll.Comm, vector coll.Span, d int) {
	me := loop.Rank()
	g, segments := x.group(me, d), x.segments(vector, me, d)
	var requests []coll.Request
	for digit, peer := range g.peers(downward) {
		if x.level(peer) >= x.level(me) {
			requests = append(requests, loop.Send(peer, segments.At(g.me)))
		}
		if x.level(peer) <= x.level(me) {
			requests = append(requests, loop.Recv(peer, segments.At(digit)))
		}
	}
	loop.Wait(requests...)
}

var bcastDBT = declare(coll.Algorithm{
	Collective: coll.Bcast, Name: "dbt", Source: fromUCC,
	Summary: "half the vector goes down each of two binary trees",
	Run:     func(c coll.Comm, a coll.Args) { dbtBcast(c, a.Dst, a.Root) },
})

// dbtBcast is the two-tree broadcast of Sanders, Speck and Träff, unsegmented
// as in UCC. The root feeds the top of each tree, and is never sent anything.
//
// Cost: about 3·lg p·(α + n/2·β), not 2·lg p, since a rank hands on its second
// half only once it has the first. No scratch.
func dbtBcast(c coll.Comm, vector coll.Span, root int) {
	me, halves := c.Rank(), vector.Split(2)
	trees := doubleTree(me, c.Size())
	var arrivals [2]coll.Request
	sends := make([]coll.Request, 0, 6)
	for i, node := range trees {
		switch tree := c.Channel(i); {
		case me != root && me == node.top:
			arrivals[i] = tree.Recv(root, halves.At(i))
		case me != root:
			arrivals[i] = tree.Recv(node.parent, halves.At(i))
		case me != node.top:
			sends = append(sends, tree.Send(node.top, halves.At(i)))
		}
	}
	for i, node := range trees {
		c.Wait(arrivals[i])
		for _, child := range [2]int{node.left, node.right} {
			if child != none && child != root {
				sends = append(sends, c.Channel(i).Send(child, halves.At(i)))
			}
		}
	}
	c.Wait(sends...)
}
