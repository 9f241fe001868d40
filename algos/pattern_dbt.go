package algos

// none stands for a missing parent or child.
const none = -1

// binaryNode is one rank's place in one tree of the double binary tree.
type binaryNode struct {
	top, parent, left, right int
}

// doubleTree returns a rank's place in both trees. Tree 2 is tree 1 shifted by
// one rank in an odd team and mirrored in an even one, so that nearly every
// rank is a leaf in one of them. Neither depends on the collective's root.
func doubleTree(me, ranks int) [2]binaryNode {
	rename, twin := func(r int) int { return (r + 1) % ranks }, mod(me-1, ranks)
	if ranks%2 == 0 {
		rename, twin = func(r int) int { return ranks - 1 - r }, ranks-1-me
	}
	second := inOrderTree(twin, ranks)
	for _, r := range []*int{&second.top, &second.parent, &second.left, &second.right} {
		if *r != none {
			*r = rename(*r)
		}
	}
	if ranks%2 == 0 {
		second.left, second.right = second.right, second.left
	}
	return [2]binaryNode{inOrderTree(me, ranks), second}
}

// inOrderTree returns a rank's place in the binary tree whose every left
// subtree is full and holds the lower ranks.
func inOrderTree(me, ranks int) binaryNode {
	root := func(lo, hi int) int {
		if lo == hi {
			return none
		}
		return lo + powerUpTo(hi-lo, 2) - 1
	}
	node := binaryNode{top: root(0, ranks), parent: none}
	lo, hi := 0, ranks
	for at := node.top; at != me; at = root(lo, hi) {
		node.parent = at
		if me < at {
			hi = at
		} else {
			lo = at + 1
		}
	}
	node.left, node.right = root(lo, me), root(me+1, hi)
	return node
}
