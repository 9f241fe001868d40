package algos

import (
	"iter"

	"github.com/collsim/collsim/coll"
)

// tree is one rank's place in the k-nomial tree that is rooted at rank 0.
type tree struct {
	me, ranks, radix int
	// width is the largest power of the radix that divides me; at the root,
	// the first that covers the team.
	width int
}

// newTree returns the view in which root is rank 0, and this rank's place there.
func newTree(c coll.Comm, root, radix int) (coll.Comm, tree) {
	c = c.Shift(root)
	t := tree{me: c.Rank(), ranks: c.Size(), radix: min(radix, c.Size()), width: 1}
	for t.width < t.ranks && t.me%(t.width*t.radix) == 0 {
		t.width *= t.radix
	}
	return c, t
}

func (t tree) parent() int { return t.me - t.me%(t.width*t.radix) }

// size returns the number of ranks in the subtree, which are those from me on.
func (t tree) size() int { return min(t.width, t.ranks-t.me) }

// fanout returns how many children there are at distance d: me+d, me+2d, ...
func (t tree) fanout(d int) int { return min(t.radix-1, (t.size()-1)/d) }

// nearestFirst yields the distances at which there are children.
func (t tree) nearestFirst() iter.Seq[int] {
	return func(yield func(int) bool) {
		for d := 1; d < t.size() && yield(d); d *= t.radix {
		}
	}
}

// farthestFirst yields each child, and the size of its subtree.
func (t tree) farthestFirst() iter.Seq2[int, int] {
	return func(yield func(child, size int) bool) {
		for d := t.width / t.radix; d > 0; d /= t.radix {
			for j := t.fanout(d); j > 0; j-- {
				if child := t.me + j*d; !yield(child, min(d, t.ranks-child)) {
					return
				}
			}
		}
	}
}
