package algos

import (
	"iter"

	"github.com/collsim/collsim/coll"
)

// knomial is UCC's k-nomial exchange. The team is folded to the largest
// multiple of a power of the radix. At each distance d = 1, k, k², ... the loop
// ranks that differ only in the base-k digit of weight d form a group.
type knomial struct {
	folding
	radix int
	top   int // the largest distance
}

// newKnomial returns the exchange for a team of two or more.
func newKnomial(ranks, radix int) knomial {
	x := knomial{radix: min(radix, ranks)}
	power := powerUpTo(ranks, x.radix)
	x.loop = ranks / power * power
	x.extras = ranks - x.loop
	x.top = powerUpTo(x.loop-1, x.radix)
	return x
}

// newSafeKnomial is newKnomial for an algorithm that cuts n elements into
// segments. Like UCC, it takes radix 2 where they are too few for the radix.
func newSafeKnomial(ranks, radix, n int) knomial {
	k := min(radix, ranks)
	if k-1 > n || ceilDiv(n, k)*(k-1) > n {
		k = 2
	}
	return newKnomial(ranks, k)
}

// powerUpTo returns the largest power of k that is at most n, or 1.
func powerUpTo(n, k int) int {
	power := 1
	for power*k <= n {
		power *= k
	}
	return power
}

// rising and falling yield the distances.
func (x knomial) rising() iter.Seq[int] {
	return func(yield func(int) bool) {
		for d := 1; d <= x.top && yield(d); d *= x.radix {
		}
	}
}

func (x knomial) falling() iter.Seq[int] {
	return func(yield func(int) bool) {
		for d := x.top; d > 0 && yield(d); d /= x.radix {
		}
	}
}

// level returns the distance at which loop rank l hangs on the root: the
// largest that is at most l, and 0 for the root.
func (x knomial) level(l int) int { return min(l, powerUpTo(l, x.radix)) }

// group returns the group of loop rank l at distance d.
func (x knomial) group(l, d int) group {
	g := group{distance: d, size: x.radix, me: int(uint32(l) / uint32(d) % uint32(x.radix))}
	if d == x.top {
		g.size = x.loop / d
	}
	g.first = l - g.me*d
	return g
}

// blocks returns the blocks that loop rank l gathers below distance d: those of
// d loop ranks and of their extras.
func (x knomial) blocks(all coll.Blocks, l, d int) coll.Span {
	return all.Range(x.first(l/d*d), x.first(l/d*d+d))
}

// segments returns the parts that l's group at distance d cuts its piece of
// the vector into, after each smaller distance has kept l's part.
func (x knomial) segments(vector coll.Span, l, d int) coll.Blocks {
	for e := 1; e < d; e *= x.radix {
		vector = vector.Split(x.radix).At(l / e)
	}
	return vector.Split(x.group(l, d).size)
}

// A group is the loop ranks that exchange at one distance, numbered by digit.
type group struct {
	first, distance, size, me int
}

// rank returns the loop rank with a digit.
func (g group) rank(digit int) int { return g.first + digit*g.distance }

// direction is the order in which a rank visits the digits of its peers, from its own.
type direction int

const (
	upward   direction = 1
	downward direction = -1
)

// peers yields the digit and the loop rank of each other member.
func (g group) peers(dir direction) iter.Seq2[int, int] {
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

// reduce sends each peer give(digit), receives their shares of own into room,
// and leaves the sum in dst. All members add in the order of their digits, so
// they get the same bits, and operands stay in rank order.
func (g group) reduce(c coll.Comm, dir direction, give func(digit int) coll.Span, dst, own, room coll.Span) {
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
	fold(c, dst, shares, g.me)
}

// share sends each peer, downward, this rank's part, and receives theirs.
func (g group) share(c coll.Comm, part func(digit int) coll.Span) {
	requests, own := make([]coll.Request, 0, 6), part(g.me)
	for digit, peer := range g.peers(downward) {
		requests = append(requests, c.Send(peer, own), c.Recv(peer, part(digit)))
	}
	c.Wait(requests...)
}

// scatterRoom returns the scratch that scatterReduce needs for n elements.
func (x knomial) scatterRoom(n int) int { return max(n, (x.radix-1)*ceilDiv(n, x.radix)) }

// scatterReduce is the first phase of sra_knomial and srg. Each loop rank ends
// with its segment of the result in its place in sum.
func (x knomial) scatterReduce(c coll.Comm, a coll.Args, sum, room coll.Span) {
	share, inLoop := x.reduceIn(c, a.Src, sum, room)
	if !inLoop {
		return
	}
	loop := x.view(c)
	for d := range x.rising() {
		g := x.group(loop.Rank(), d)
		parts := share.Split(g.size)
		sum = sum.Split(g.size).At(g.me)
		g.reduce(loop, downward, parts.At, sum, parts.At(g.me), room)
		share = sum
	}
	average(c, a, sum)
}
