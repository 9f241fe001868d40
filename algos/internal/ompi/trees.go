package ompi

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// A shape returns the parent and the children of a rank in a tree rooted at 0.
// The children are in the order in which Open MPI serves them.
type shape func(me, ranks int, params coll.Params) (parent int, children []int)

var fanoutParam = coll.Param{Name: "fanout", Default: 4, Try: []int{1, 2, 3},
	Doc: "number of chains, held within 1 to 32"}

// highBitTree is the binomial tree in which a rank's parent lacks its highest bit.
func highBitTree(me, ranks int, _ coll.Params) (parent int, children []int) {
	for d := 1; me+d < ranks; d *= 2 {
		if d > me {
			children = append(children, me+d)
		}
	}
	return me - pattern.PowerUpTo(me, 2), children
}

// lowBitTree is the binomial tree in which a rank's parent lacks its lowest
// bit. So a subtree is a run of ranks, as long as its head is far from the parent.
func lowBitTree(me, ranks int, _ coll.Params) (parent int, children []int) {
	for d := 1; me&d == 0 && me+d < ranks; d *= 2 {
		children = append(children, me+d)
	}
	return me & (me - 1), children
}

// knomialTree has the children at the largest distance first, but those of one distance in rising order.
func knomialTree(me, ranks int, params coll.Params) (parent int, children []int) {
	radix := min(params.Int("radix"), ranks)
	width := 1
	for width < ranks && me%(width*radix) == 0 {
		width *= radix
	}
	for d := width / radix; d > 0; d /= radix {
		for child := me + d; child < min(me+radix*d, ranks); child += d {
			children = append(children, child)
		}
	}
	return me - me%(width*radix), children
}

// binaryTree fills one level after the other. A rank's children are one and two level widths further on.
func binaryTree(me, ranks int, _ coll.Params) (parent int, children []int) {
	width := pattern.PowerUpTo(me+1, 2)
	for child := me + width; child < ranks && len(children) < 2; child += width {
		children = append(children, child)
	}
	parent = me - width/2
	if parent >= width-1 {
		parent -= width / 2
	}
	return parent, children
}

// inOrderTree is a binary tree whose subtrees are runs of ranks. The second
// child's run has the last half of its parent's, rounded down.
func inOrderTree(me, ranks int, _ coll.Params) (parent int, children []int) {
	head, end := 0, ranks
	second := func() int { return end - (end-head)/2 }
	for head != me {
		parent = head
		if me >= second() {
			head = second()
		} else {
			head, end = head+1, second()
		}
	}
	if me+1 < second() {
		children = append(children, me+1)
	}
	if second() < end {
		children = append(children, second())
	}
	return parent, children
}

func oneChain(me, ranks int, _ coll.Params) (int, []int) { return chains(me, ranks, 1) }

func severalChains(me, ranks int, params coll.Params) (int, []int) {
	return chains(me, ranks, params.Int("fanout"))
}

// chains splits the ranks after the root into n consecutive runs.
func chains(me, ranks, n int) (parent int, children []int) {
	runs := coll.Span{Off: 1, Len: ranks - 1}.Split(max(1, min(n, 32, ranks-1)))
	parent = me - 1
	for i := range runs.Len() {
		run := runs.At(i)
		if me == 0 {
			children = append(children, run.Off)
		}
		if me == run.Off {
			parent = 0
		}
		if me >= run.Off && me+1 < run.End() {
			children = append(children, me+1)
		}
	}
	return parent, children
}
