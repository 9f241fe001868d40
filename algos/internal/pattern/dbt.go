package pattern

// None stands for a missing parent or child.
const None = -1

// BinaryNode is one rank's place in one tree of the double binary tree.
type BinaryNode struct {
	Top, Parent, Left, Right int
}

// DoubleTree returns a rank's place in both trees. Tree 2 is tree 1 shifted by
// one rank in an odd team and mirrored in an even one, so that nearly every
// rank is a leaf in one of them. Neither depends on the collective's root.
func DoubleTree(me, ranks int) [2]BinaryNode {
	rename, twin := func(r int) int { return (r + 1) % ranks }, Mod(me-1, ranks)
	if ranks%2 == 0 {
		rename, twin = func(r int) int { return ranks - 1 - r }, ranks-1-me
	}
	second := inOrderTree(twin, ranks)
	for _, r := range []*int{&second.Top, &second.Parent, &second.Left, &second.Right} {
		if *r != None {
			*r = rename(*r)
		}
	}
	if ranks%2 == 0 {
		second.Left, second.Right = second.Right, second.Left
	}
	return [2]BinaryNode{inOrderTree(me, ranks), second}
}

// inOrderTree returns a rank's place in the binary tree whose every left
// subtree is full and holds the lower ranks.
func inOrderTree(me, ranks int) BinaryNode {
	root := func(lo, hi int) int {
		if lo == hi {
			return None
		}
		return lo + PowerUpTo(hi-lo, 2) - 1
	}
	node := BinaryNode{Top: root(0, ranks), Parent: None}
	lo, hi := 0, ranks
	for at := node.Top; at != me; at = root(lo, hi) {
		node.Parent = at
		if me < at {
			hi = at
		} else {
			lo = at + 1
		}
	}
	node.Left, node.Right = root(lo, me), root(me+1, hi)
	return node
}
