package algos

import "github.com/collsim/collsim/coll"

// folding brings a team down to a size that suits an exchange. The first
// 2·extras ranks form pairs, in which the proxy stands in for the extra. The
// ranks that stay form the loop.
type folding struct {
	loop, extras int
	stays        int // which of a pair is the proxy: 0 for the even rank, 1 for the odd
}

// role is what a rank is in a folding.
type role uint8

const (
	plain role = iota
	proxy
	extra
)

// role returns the part that a rank plays, and the other rank of its pair.
func (f folding) role(rank int) (r role, partner int) {
	switch {
	case rank >= 2*f.extras:
		return plain, -1
	case rank%2 == f.stays:
		return proxy, rank ^ 1
	}
	return extra, rank ^ 1
}

// first returns the lowest rank that loop rank l stands for. For l == loop, that is the team size.
func (f folding) first(l int) int { return l + min(l, f.extras) }

// view returns the loop, for a rank that is in it.
func (f folding) view(c coll.Comm) coll.Comm {
	if f.extras == 0 {
		return c
	}
	me := c.Rank()
	return c.View(f.loop, max(me/2, me-f.extras), func(l int) int {
		if l < f.extras {
			return 2*l + f.stays
		}
		return l + f.extras
	})
}

// reduceIn has each extra hand its vector to its proxy, which receives it into
// room and leaves the sum, in rank order, in sum. It returns where the rank's
// share now is, and whether the rank is in the loop.
func (f folding) reduceIn(c coll.Comm, own, sum, room coll.Span) (coll.Span, bool) {
	switch r, partner := f.role(c.Rank()); r {
	case extra:
		c.Wait(c.Send(partner, own))
		return own, false
	case proxy:
		room = room.First(own.Len)
		c.Wait(c.Recv(partner, room))
		reduceOrdered(c, sum, own, room, partner)
		return sum, true
	default:
		return own, true
	}
}

// handOut has each proxy send a result to its extra. Either passes its own span.
func (f folding) handOut(c coll.Comm, result coll.Span) {
	switch r, partner := f.role(c.Rank()); r {
	case extra:
		c.Wait(c.Recv(partner, result))
	case proxy:
		c.Wait(c.Send(partner, result))
	case plain:
	}
}

// reduceOrdered reduces this rank's data and a peer's, the lower rank's on the left.
func reduceOrdered(c coll.Comm, dst, own, theirs coll.Span, peer int) {
	if peer < c.Rank() {
		own, theirs = theirs, own
	}
	c.Reduce(dst, own, theirs)
}
