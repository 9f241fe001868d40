package sim

import (
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/heap"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/model"
)

// A Cause is what time on the critical path is spent on.
type Cause uint8

// The causes.
const (
	Latency     Cause = iota // L, or α
	Overhead                 // o, O and g
	Bandwidth                // G, or β: bytes passing a rank's own NIC
	Contention               // the delay of a flow by shared or slow links
	Rendezvous               // all that its request and its reply cost
	Reduction                // γ, and kernel launches
	Copying                  // local copies
	Computation              // calc operations
	Lateness                 // a rank has yet to enter the call
)

func (c Cause) String() string {
	names := [...]string{
		"latency", "overhead", "bandwidth", "contention", "rendezvous", "reduction", "copies", "computation", "lateness",
	}
	if int(c) >= len(names) {
		return fmt.Sprintf("cause %d", c)
	}
	return names[c]
}

// A Step is a stretch of the critical path.
type Step struct {
	Cause Cause
	// From and To are the ends of the message of so many Bytes; for local work, both are its rank.
	From, To int
	Bytes    int64
	// Rank is where the time passes: at the sender until a message is on the wire.
	Rank       int
	Start, End model.Time
}

// A mark is a time with the chain of steps that leads to it; 0 is the start of the call.
type mark int32

// subject is what a step is about.
type subject struct {
	bytes    int64
	from, to int32
	control  bool
	// The cost that the step pays. level, unless 0, is the distance of its tier. A kernel's steps have a protocol instead.
	term     fabric.Term
	level    uint8
	protocol coll.Protocol
}

func (s subject) as(term fabric.Term) subject {
	s.term = term
	return s
}

type link struct {
	subject
	end      model.Time
	previous mark
	cause    Cause
	atTo     bool
}

type completion struct {
	time model.Time
	mark mark
}

func completesFirst(a, b *completion) bool { return a.time < b.time }

// chains explains every time in a simulation by an earlier one. Where two things
// end on a rank at the same instant, either may stand as the reason for what follows.
type chains struct {
	off         bool
	links       []link
	completions [][]completion // by rank, a heap of those not yet passed
}

// then returns the mark that follows another, if end is later.
func (c *chains) then(previous mark, cause Cause, s subject, rank int32, end model.Time) mark {
	if c.off || end == c.links[previous].end {
		return previous
	}
	if s.control {
		cause = Rendezvous
	}
	if len(c.links) == cap(c.links) {
		checkRoom(c.links)
		c.links = slices.Grow(c.links, len(c.links))
	}
	c.links = append(c.links, link{s, end, previous, cause, rank == s.to})
	return mark(len(c.links) - 1)
}

// completes notes that something ends on a rank.
func (c *chains) completes(rank int32, m mark) {
	if !c.off {
		c.completions[rank] = heap.Push(c.completions[rank], completion{c.links[m].end, m}, completesFirst)
	}
}

// at returns what ends on a rank at t, or 0. It forgets what ended before.
func (c *chains) at(rank int32, t model.Time) mark {
	h := &c.completions[rank]
	for len(*h) > 0 && (*h)[0].time < t {
		*h, _ = heap.Pop(*h, completesFirst)
	}
	if len(*h) == 0 || (*h)[0].time > t {
		return 0
	}
	return (*h)[0].mark
}

func (c *chains) path(last mark) []Step {
	var steps []Step
	for at := last; at != 0; at = c.links[at].previous {
		l := &c.links[at]
		step := Step{l.cause, int(l.from), int(l.to), l.bytes, int(l.from), c.links[l.previous].end, l.end}
		if l.term == fabric.Reducing || l.term == fabric.Copying {
			step.Bytes = 0
		}
		if l.atTo {
			step.Rank = step.To
		}
		steps = append(steps, step)
	}
	slices.Reverse(steps)
	return steps
}
