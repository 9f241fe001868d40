package pattern

import (
	"iter"

	"github.com/collsim/collsim/coll"
)

// Knomial is UCC's k-nomial exchange. The team is folded to the largest
// multiple of a power of the radix. At each distance d = 1, k, k², ... the loop
// ranks that differ only in the base-k digit of weight d form a group.
type Knomial struct {
	Folding
	Radix int
	top   int // the largest distance
}

// NewKnomial returns the exchange for a team of two or more.
func NewKnomial(ranks, radix int) Knomial {
	x := Knomial{Radix: min(radix, ranks)}
	power := PowerUpTo(ranks, x.Radix)
	x.Loop = ranks / power * power
	x.Extras = ranks - x.Loop
	x.top = PowerUpTo(x.Loop-1, x.Radix)
	return x
}

// NewSafeKnomial is NewKnomial for an algorithm that cuts n elements into
// segments. Like UCC, it takes radix 2 where they are too few for the radix.
func NewSafeKnomial(ranks, radix, n int) Knomial {
	k := min(radix, ranks)
	if k-1 > n || CeilDiv(n, k)*(k-1) > n {
		k = 2
	}
	return NewKnomial(ranks, k)
}

// PowerUpTo returns the largest power of k that is at most n, or 1.
func PowerUpTo(n, k int) int {
	power := 1
	for power*k <= n {
		power *= k
	}
	return power
}

// Rising yields the distances from 1.
func (x Knomial) Rising() iter.Seq[int] {
	return func(yield func(int) bool) {
		for d := 1; d <= x.top && yield(d); d *= x.Radix {
		}
	}
}

// Falling yields the distances from the largest.
func (x Knomial) Falling() iter.Seq[int] {
	return func(yield func(int) bool) {
		for d := x.top; d > 0 && yield(d); d /= x.Radix {
		}
	}
}

// level returns the distance at which loop rank l hangs on the root: the
// largest that is at most l, and 0 for the root.
func (x Knomial) level(l int) int { return min(l, PowerUpTo(l, x.Radix)) }

// Group returns the group of loop rank l at distance d.
func (x Knomial) Group(l, d int) Group {
	g := Group{distance: d, size: x.Radix, me: int(uint32(l) / uint32(d) % uint32(x.Radix))}
	if d == x.top {
		g.size = x.Loop / d
	}
	g.first = l - g.me*d
	return g
}

// blocks returns the blocks that loop rank l gathers below distance d: those of
// d loop ranks and of their extras.
func (x Knomial) blocks(all coll.Blocks, l, d int) coll.Span {
	return all.Range(x.First(l/d*d), x.First(l/d*d+d))
}

// Segments returns the parts that l's group at distance d cuts its piece of
// the vector into, after each smaller distance has kept l's part.
func (x Knomial) Segments(vector coll.Span, l, d int) coll.Blocks {
	for e := 1; e < d; e *= x.Radix {
		vector = vector.Split(x.Radix).At(l / e)
	}
	return vector.Split(x.Group(l, d).size)
}

// A Group is the loop ranks that exchange at one distance, numbered by digit.
type Group struct {
	first, distance, size, me int
}

// rank returns the loop rank with a digit.
func (g Group) rank(digit int) int { return g.first + digit*g.distance }

// Direction is the order in which a rank visits the digits of its peers, from its own.
type Direction int

// The directions.
const (
	Upward   Direction = 1
	Downward Direction = -1
)

// peers yields the digit and the loop rank of each other member.
func (g Group) peers(dir Direction) iter.Seq2[int, int] {
	return func(yield func(digit, rank int) bool) {
		digit := g.me
		for range g.size - 1 {
			digit += int(dir)
			if digit < 0 {
				digit = g.size - 1
			} else if digit == g.size {
				digit = 0
			}
			if !yield(digit, g.rank(digit)) {
				return
			}
		}
	}
}

// Reduce sends each peer give(digit), receives their shares of own into room,
// and leaves the sum in dst. All members add in the order of their digits, so
// they get the same bits, and operands stay in rank order.
func (g Group) Reduce(c coll.Comm, dir Direction, give func(digit int) coll.Span, dst, own, room coll.Span) {
	requests, shares := make([]coll.Request, 0, 6), make([]coll.Span, 0, 4)
	for digit := range g.size {
		if digit == g.me {
			shares = append(shares, own)
		} else {
			shares, room = append(shares, room.First(own.Len)), room.Slice(own.Len, room.Len)
		}
	}
	for digit, peer := range g.peers(dir) {
		requests = append(requests, c.Send(peer, give(digit)), c.Recv(peer, shares[digit]))
	}
	c.Wait(requests...)
	Fold(c, dst, shares, g.me)
}

// Share sends each peer, downward, this rank's part, and receives theirs.
func (g Group) Share(c coll.Comm, part func(digit int) coll.Span) {
	requests, own := make([]coll.Request, 0, 6), part(g.me)
	for digit, peer := range g.peers(Downward) {
		requests = append(requests, c.Send(peer, own), c.Recv(peer, part(digit)))
	}
	c.Wait(requests...)
}
