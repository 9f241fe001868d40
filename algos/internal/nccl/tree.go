package nccl

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// A family is the parent of a member of a tree, or [pattern.None], and its children.
type family struct {
	parent   int
	children []int
}

// firstTree returns a node's place in the binary tree whose root is node 0, and whose leaves are the odd nodes.
func firstTree(node, nodes int) family {
	f := family{parent: pattern.None}
	lowest := powerFrom(nodes)
	if node > 0 {
		lowest = node & -node
		f.parent = (node - lowest) | 2*lowest
		if f.parent >= nodes {
			f.parent = node - lowest
		}
	}
	if node > 0 && lowest > 1 {
		f.children = append(f.children, node-lowest/2)
	}
	for step := lowest / 2; step > 0; step /= 2 {
		if node+step < nodes {
			f.children = append(f.children, node+step)
			break
		}
	}
	return f
}

// familyOf returns a node's place in the first tree or the second, with each relative as rankOf its node. The
// second is the first mirrored, or for an odd number of nodes shifted, so that few nodes are a parent in both.
func familyOf(node, nodes int, second bool, rankOf func(node int) int) family {
	rename := func(node, by int) int {
		switch {
		case !second:
			return node
		case nodes%2 == 0:
			return nodes - 1 - node
		}
		return pattern.Mod(node+by, nodes)
	}
	f := firstTree(rename(node, -1), nodes)
	if f.parent != pattern.None {
		f.parent = rankOf(rename(f.parent, 1))
	}
	for i, child := range f.children {
		f.children[i] = rankOf(rename(child, 1))
	}
	return f
}

// treeAllreduce chains the GPUs of each node. The head of a chain has the node's place in the tree.
func treeAllreduce(c coll.Comm, ch *channel) {
	head := ch.index
	if ch.nodes == 1 {
		head = 0
	}
	inChain := func(node, i int) int { return ch.Nodes.Rank(node, (head+i)%ch.Nodes.Size(node)) }
	node, local := ch.Nodes.Node(c.Rank())
	place := pattern.Mod(local-head, ch.Nodes.Size(node))
	var f family
	if place == 0 {
		second := ch.index%(2*ch.paths) >= ch.paths
		f = familyOf(node, ch.nodes, second, func(node int) int { return inChain(node, 0) })
	} else {
		f.parent = inChain(node, place-1)
	}
	if place+1 < ch.Nodes.Size(node) {
		f.children = append([]int{inChain(node, place+1)}, f.children...)
	}
	var sent coll.Events
	up := func(c coll.Comm) {
		inbox := ch.room(c, len(f.children)+1)
		for from, to := range ch.chunks {
			f.sendUp(c, ch.plan, ch.Dst.Slice(from, to), ch.Src.Slice(from, to), inbox)
			c.Signal(&sent, (from-ch.start)/ch.chunk)
		}
	}
	down := func(c coll.Comm) {
		for from, to := range ch.chunks {
			c.Await(&sent, (from-ch.start)/ch.chunk)
			f.passDown(c, ch.Dst.Slice(from, to))
		}
	}
	c.Lanes(up, down)
}

// sendUp adds the children's sums of a chunk to the rank's own data, and sends that to the parent.
// The root leaves the result in dst, which elsewhere holds a partial sum.
func (f *family) sendUp(c coll.Comm, p *plan, dst, own coll.Span, inbox coll.Blocks) {
	var requests [3]coll.Request
	for i, child := range f.children {
		requests[i] = c.Recv(child, inbox.At(i).First(own.Len))
	}
	c.Wait(requests[:len(f.children)]...)
	sum := own
	for i := range f.children {
		c.Reduce(dst, sum, inbox.At(i).First(own.Len))
		sum = dst
	}
	if f.parent == pattern.None {
		p.average(c, dst)
	} else {
		c.Wait(c.Send(f.parent, sum))
	}
}

// passDown takes a finished chunk from the parent to all children.
func (f *family) passDown(c coll.Comm, chunk coll.Span) {
	if f.parent != pattern.None {
		c.Wait(c.Recv(f.parent, chunk))
	}
	var requests [3]coll.Request
	for i, child := range f.children {
		requests[i] = c.Send(child, chunk)
	}
	c.Wait(requests[:len(f.children)]...)
}
