package pattern

import "github.com/collsim/collsim/coll"

// Folding brings a team down to a size that suits an exchange. The first
// 2·extras ranks form pairs, in which the proxy stands in for the extra. The
// ranks that stay form the loop.
type Folding struct {
	Loop, Extras int
	Stays        int // which of a pair is the proxy: 0 for the even rank, 1 for the odd
}

// Role is what a rank is in a folding.
type Role uint8

// A plain rank is in no pair.
const (
	Plain Role = iota
	Proxy
	Extra
)

// Role returns the part that a rank plays, and the other rank of its pair.
func (f Folding) Role(rank int) (r Role, partner int) {
	switch {
	case rank >= 2*f.Extras:
		return Plain, -1
	case rank%2 == f.Stays:
		return Proxy, rank ^ 1
	}
	return Extra, rank ^ 1
}

// First returns the lowest rank that loop rank l stands for. For l == loop, that is the team size.
func (f Folding) First(l int) int { return l + min(l, f.Extras) }

// View returns the loop, for a rank that is in it.
func (f Folding) View(c coll.Comm) coll.Comm {
	if f.Extras == 0 {
		return c
	}
	return c.View(f.Loop, f.Index(c.Rank()), f.Rank)
}

// Index returns the loop rank that stands for a rank.
func (f Folding) Index(rank int) int { return max(rank/2, rank-f.Extras) }

// Rank returns the rank that is loop rank l.
func (f Folding) Rank(l int) int {
	if l < f.Extras {
		return 2*l + f.Stays
	}
	return l + f.Extras
}

// ReduceIn has each extra hand its vector to its proxy, which receives it into
// room and leaves the sum, in rank order, in sum. It returns where the rank's
// share now is, and whether the rank is in the loop.
func (f Folding) ReduceIn(c coll.Comm, own, sum, room coll.Span) (coll.Span, bool) {
	switch r, partner := f.Role(c.Rank()); r {
	case Extra:
		c.Wait(c.Send(partner, own))
		return own, false
	case Proxy:
		room = room.First(own.Len)
		c.Wait(c.Recv(partner, room))
		ReduceOrdered(c, sum, own, room, partner)
		return sum, true
	default:
		return own, true
	}
}

// ReduceInHalves is [Folding.ReduceIn] with the work shared: the two ranks of a
// pair swap halves and reduce one each, and the extra then sends the proxy its
// sum. The extra needs a span for sum too.
func (f Folding) ReduceInHalves(c coll.Comm, own, sum, room coll.Span) (coll.Span, bool) {
	role, partner := f.Role(c.Rank())
	if role == Plain {
		return own, true
	}
	half, rest := Halves(sum, role == Proxy)
	keep, give := Halves(own, role == Proxy)
	room = room.First(keep.Len)
	Exchange(c, partner, give, partner, room)
	ReduceOrdered(c, half, keep, room, partner)
	if role == Proxy {
		c.Wait(c.Recv(partner, rest))
	} else {
		c.Wait(c.Send(partner, half))
	}
	return sum, role == Proxy
}

// HandOut has each proxy send a result to its extra. Either passes its own span.
func (f Folding) HandOut(c coll.Comm, result coll.Span) {
	switch r, partner := f.Role(c.Rank()); r {
	case Extra:
		c.Wait(c.Recv(partner, result))
	case Proxy:
		c.Wait(c.Send(partner, result))
	case Plain:
	}
}

// ReduceOrdered reduces this rank's data and a peer's, the lower rank's on the left.
func ReduceOrdered(c coll.Comm, dst, own, theirs coll.Span, peer int) {
	if peer < c.Rank() {
		own, theirs = theirs, own
	}
	c.Reduce(dst, own, theirs)
}
