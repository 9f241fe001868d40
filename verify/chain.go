package verify

import (
	"slices"

	"github.com/collsim/collsim/coll"
)

// mostOpen is the most requests that a lane of a burst may have in flight.
const mostOpen = 16

// A chain follows a rank's operations in the order of their listing, while each waits for the one before it, as in a
// lane. The operations before floor and those from from on are complete when the next starts, unless they are open.
type chain struct {
	floor, from int32
	open        []request
	// loose has the last operations of the earlier chains that nothing has waited for.
	loose []int32
	// calm has a bit for each operation that starts after all earlier ones are complete.
	calm []uint64
}

// A request is a send or a receive that its rank has not waited for.
type request struct {
	actor
	side   side
	closed bool // it has just been waited for
	span   coll.Span
}

// hold sets the request's span field by field, as it was written a moment ago.
func (q *request) hold(s *coll.Span) {
	q.span.Buf = s.Buf
	q.span.Off, q.span.Len = s.Off, s.Len
}

// sweep drops the closed requests.
func (c *chain) sweep() {
	n := 0
	for i := range c.open {
		if !c.open[i].closed {
			c.open[n] = c.open[i]
			n++
		}
	}
	c.open = c.open[:n]
}

// link adds an operation to the chain, or starts a new one with it.
func (c *chain) link(op *coll.Op, index int32) {
	last := int(index) - 1
	follows := index == 0 || slices.Contains(op.After, last) ||
		slices.Contains(op.AfterStart, last) && len(c.open) > 0 && int(c.open[len(c.open)-1].index) == last
	if !follows {
		c.loose = append(c.loose, int32(last))
		c.floor, c.from = 0, index
		for _, d := range op.After {
			if c.calm[d/64]>>(d%64)&1 != 0 {
				c.floor = max(c.floor, int32(d)+1)
			}
		}
	}
	if len(c.loose) > 0 {
		c.tie(op.After)
	}
}

// tie notes a wait for some operations.
func (c *chain) tie(after []int) {
	for _, d := range after {
		if i, found := slices.BinarySearch(c.loose, int32(d)); found {
			c.loose = slices.Delete(c.loose, i, i+1)
		}
	}
	if len(c.loose) == 0 {
		c.from = 0
	}
}

// admits reports whether an operation keeps clear of the open requests, once it has closed those that it waits for.
func (c *chain) admits(op *coll.Op, index int32) bool {
	if index%64 == 0 {
		c.calm = append(c.calm, 0)
	}
	if len(c.open)|len(c.loose) == 0 {
		c.calm[uint32(index)/64] |= 1 << (uint32(index) % 64)
	}
	for i := range c.open {
		q := &c.open[i]
		if q.span.Overlaps(op.Dst) || q.side.receives() && (q.span.Overlaps(op.A) || q.span.Overlaps(op.B)) {
			return false
		}
	}
	return true
}
