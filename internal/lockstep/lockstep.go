// Package lockstep puts the operations of all ranks on one clock, on which a message takes one tick and all
// else none. Ranks that do their operations in that order never wait for each other in a circle, even if
// each does one thing at a time and no send is buffered. So code without lanes can run a program with lanes.
package lockstep

import (
	"errors"

	"github.com/collsim/collsim/coll"
)

// A Time says when an operation happens.
type Time struct {
	Start int
	// Match is when both ends of a message have started. Partner is the other end, among the peer's operations.
	Match, Partner int
}

// ErrStuck says that a program does not end.
var ErrStuck = errors.New("its ranks wait for a message that never comes: collsim verify shows where")

// The states of a start that is not known.
const (
	unknown = -1
	pending = -2
)

type clock struct {
	programs []coll.RankProgram
	previous [][]int
	times    [][]Time
	stuck    bool
}

// Times returns the time of each operation of each rank.
func Times(programs []coll.RankProgram) ([][]Time, error) {
	c := &clock{programs: programs}
	for _, p := range programs {
		times := make([]Time, len(p.Ops))
		for i := range times {
			times[i].Start = unknown
		}
		c.times = append(c.times, times)
		c.previous = append(c.previous, p.Previous())
	}
	if !c.pair() {
		return nil, ErrStuck
	}
	for rank, p := range programs {
		for i := range p.Ops {
			c.start(rank, i)
			if p.Ops[i].IsMessage() {
				c.times[rank][i].Match = c.match(rank, i)
			}
		}
	}
	if c.stuck {
		return nil, ErrStuck
	}
	return c.times, nil
}

// pair finds the partners, and reports whether every message has one.
func (c *clock) pair() bool {
	type link struct {
		from, to int
		tag      int64
	}
	receives, unpaired := map[link][]int{}, 0
	for rank, p := range c.programs {
		for i := range p.Ops {
			if op := &p.Ops[i]; op.Kind == coll.OpRecv {
				l := link{op.Peer, rank, op.Tag}
				receives[l] = append(receives[l], i)
				unpaired++
			}
		}
	}
	for rank, p := range c.programs {
		for i := range p.Ops {
			op := &p.Ops[i]
			if op.Kind != coll.OpSend {
				continue
			}
			l := link{rank, op.Peer, op.Tag}
			waiting := receives[l]
			if len(waiting) == 0 {
				return false
			}
			c.times[rank][i].Partner = waiting[0]
			c.times[op.Peer][waiting[0]].Partner = i
			receives[l] = waiting[1:]
			unpaired--
		}
	}
	return unpaired == 0
}

func (c *clock) start(rank, i int) int {
	known := &c.times[rank][i].Start
	if *known != unknown {
		c.stuck = c.stuck || *known == pending
		return max(*known, 0)
	}
	*known = pending
	op, at := &c.programs[rank].Ops[i], 0
	for _, before := range op.After {
		at = max(at, c.end(rank, before))
	}
	for _, before := range op.AfterStart {
		at = max(at, c.start(rank, before))
	}
	if before := c.previous[rank][i]; before >= 0 {
		at = max(at, c.start(rank, before))
	}
	*known = at
	return at
}

func (c *clock) match(rank, i int) int {
	return max(c.start(rank, i), c.start(c.programs[rank].Ops[i].Peer, c.times[rank][i].Partner))
}

func (c *clock) end(rank, i int) int {
	if op := &c.programs[rank].Ops[i]; op.IsMessage() && !op.Buffered {
		return c.match(rank, i) + 1
	}
	return c.start(rank, i)
}
