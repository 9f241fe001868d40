package coll

import (
	"fmt"
	"math"

	"github.com/collsim/collsim/internal/stream/packed"
)

// Lanes runs functions side by side within this rank, and returns when all
// have ended. Each must use only the Comm that it receives, and they must not
// share Go variables that one of them changes.
func (c Comm) Lanes(lanes ...func(Comm)) {
	c.Window(len(lanes), len(lanes), func(c Comm, i int) { lanes[i](c) })
}

// Window runs n lanes like [Comm.Lanes], at most depth at a time: lane i
// starts when lane i-depth has ended.
func (c Comm) Window(n, depth int, body func(c Comm, i int)) {
	if n < 0 || n > 0 && depth < 1 {
		panic(fmt.Sprintf("Window of %d lanes at depth %d: both must be positive", n, depth))
	}
	if n == 0 {
		return
	}
	depth = min(depth, n)
	inherited := c.lane.buffers
	c.lane.fork(n, depth, func(l *lane, i int) {
		child := c
		child.lane, l.buffers = l, inherited
		body(child, i)
	})
}

// Events let lanes of one rank wait for points that earlier lanes reach. Declare
// the variable before the lanes start; it holds any number of events, from 0.
type Events struct {
	packed packed.Events
	marks  map[int]int
}

// Signal fires event i, once. It stands for all that this lane has waited for so far.
func (c Comm) Signal(e *Events, i int) {
	if _, again := e.marks[i]; again || uint(i) > math.MaxInt32 {
		panic(fmt.Sprintf("event %d is signalled twice, or is not between 0 and 2^31-1", i))
	}
	c.lane.event(packed.Signal, e, i)
}

// Await blocks until event i has fired, which a lane with a lower index must
// see to. A negative i returns at once, so the first of a chain needs no case of its own.
func (c Comm) Await(e *Events, i int) {
	if i >= 0 {
		c.lane.event(packed.Await, e, i)
	}
}
