package coll

import "fmt"

// view maps the ranks of a Comm to those of the Comm it was derived from.
type view struct {
	parent *view
	rank   func(int) int // if nil, start + i·stride, wrapped at size
	start  int32
	stride int32
	size   int32 // of the parent
	settings
}

// settings are what a view passes on to those that are derived from it.
type settings struct {
	scratch *Memory // if set, where scratch lies
	class   Class
	// These two are those of a Fold.
	padded bool
	steps  int32
}

// derive returns v as a view of c's ranks.
func (c Comm) derive(v view) *view {
	v.parent, v.size = c.view, c.size
	if c.view != nil {
		v.settings = c.view.settings
	}
	return &v
}

// ownView returns a copy of c's view, whose settings may be changed.
func (c Comm) ownView() *view {
	if c.view == nil {
		return c.derive(view{stride: 1})
	}
	return new(*c.view)
}

func (v *view) classOf() Class {
	if v == nil {
		return Class{}
	}
	return v.class
}

func (v *view) teamRank(i int, size int32) int {
	if uint(i) >= uint(size) {
		panic(fmt.Sprintf("peer %d is not a rank of this team of %d", i, size))
	}
	for ; v != nil; v = v.parent {
		if v.rank != nil {
			i = v.rank(i)
		} else if i = int(v.start) + i*int(v.stride); i >= int(v.size) {
			i -= int(v.size)
		}
		if uint(i) >= uint(v.size) {
			panic(fmt.Sprintf("a view maps a peer to rank %d of a team of %d", i, v.size))
		}
	}
	return i
}

// Shift returns the view in which root is rank 0, and the others follow in
// cyclic order.
func (c Comm) Shift(root int) Comm {
	if uint(root) >= uint(c.size) {
		panic(fmt.Sprintf("root %d is not a rank of this team of %d", root, c.size))
	}
	if root != 0 {
		c.view = c.derive(view{start: int32(root), stride: 1})
		c.rank = (c.rank - int32(root) + c.size) % c.size
	}
	return c
}

// Subset returns the view that has only the members of set, which must include this rank.
func (c Comm) Subset(set ActiveSet) Comm {
	me, last := set.Member(c.Rank()), set.Rank(set.Size-1)
	if me < 0 || uint(set.Start) >= uint(c.size) || uint(last) >= uint(c.size) {
		panic(fmt.Sprintf("the subset %v lacks rank %d, or leaves the team of %d", set, c.rank, c.size))
	}
	if set.Start != 0 || set.Stride != 1 {
		c.view = c.derive(view{start: int32(set.Start), stride: int32(set.Stride)})
	}
	c.rank, c.size = int32(me), int32(set.Size)
	return c
}

// View returns the view of size ranks in which rank i is rank(i) of c. This
// rank is number me there.
func (c Comm) View(size, me int, rank func(i int) int) Comm {
	if me < 0 || me >= size || rank(me) != c.Rank() {
		panic(fmt.Sprintf("rank %d is not number %d of a view of %d ranks", c.rank, me, size))
	}
	c.view = c.derive(view{rank: rank})
	c.rank, c.size = int32(me), int32(size)
	return c
}

// ByNode returns the view that lists all ranks node after node.
func (c Comm) ByNode(nodes *Placement) Comm {
	return c.View(c.Size(), nodes.Position(c.Rank()), nodes.RankAt)
}

// Node returns the view of the ranks on this rank's node; its leader is rank 0.
func (c Comm) Node(nodes *Placement) Comm {
	node, local := nodes.Node(c.Rank())
	return c.View(nodes.Size(node), local, func(i int) int { return nodes.Rank(node, i) })
}

// Rail returns the view of the ranks that have this rank's index on their
// node, which every node must have. For a leader, those are the leaders.
func (c Comm) Rail(nodes *Placement) Comm {
	node, local := nodes.Node(c.Rank())
	return c.View(nodes.Nodes(), node, func(i int) int { return nodes.Rank(i, local) })
}
