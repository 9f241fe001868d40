package pattern

import (
	"iter"

	"github.com/collsim/collsim/coll"
)

// Tree is one rank's place in the k-nomial tree that is rooted at rank 0.
type Tree struct {
	Me, Ranks, radix int
	// width is the largest power of the radix that divides me; at the root,
	// the first that covers the team.
	width int
}

// NewTree returns the view in which root is rank 0, and this rank's place there.
func NewTree(c coll.Comm, root, radix int) (coll.Comm, Tree) {
	c = c.Shift(root)
	t := Tree{Me: c.Rank(), Ranks: c.Size(), radix: min(radix, c.Size()), width: 1}
	for t.width < t.Ranks && t.Me%(t.width*t.radix) == 0 {
		t.width *= t.radix
	}
	return c, t
}

// Parent returns the rank above this one.
func (t Tree) Parent() int { return t.Me - t.Me%(t.width*t.radix) }

// Size returns the number of ranks in the subtree, which are those from me on.
func (t Tree) Size() int { return min(t.width, t.Ranks-t.Me) }

// Fanout returns how many children there are at distance d: me+d, me+2d, ...
func (t Tree) Fanout(d int) int { return min(t.radix-1, (t.Size()-1)/d) }

// NearestFirst yields the distances at which there are children.
func (t Tree) NearestFirst() iter.Seq[int] {
	return func(yield func(int) bool) {
		for d := 1; d < t.Size() && yield(d); d *= t.radix {
		}
	}
}

// FarthestFirst yields each child, and the size of its subtree.
func (t Tree) FarthestFirst() iter.Seq2[int, int] {
	return func(yield func(child, size int) bool) {
		for d := t.width / t.radix; d > 0; d /= t.radix {
			for j := t.Fanout(d); j > 0; j-- {
				if child := t.Me + j*d; !yield(child, min(d, t.Ranks-child)) {
					return
				}
			}
		}
	}
}
