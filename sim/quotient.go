package sim

import "github.com/collsim/collsim/model"

// In a fold only the first ranks run, with the peers that they have in the whole team. A message for any
// other rank goes to the one that stands for it, and seems to come from its sender, shifted likewise.
// That is exactly what the whole team does, unless the run meets something that differs between the shifts.

// A quotient is a trial under way.
type quotient struct {
	trial
	trials *trials
}

// doubts says what trials have met that differs between the shifts.
type doubts uint8

const (
	overTies    doubts = 1 << iota // which go by the numbers of ranks
	overReaches                    // the latency that grows with the distance between two nodes
	overStrands                    // which go by the distance between two ranks
)

func (d doubts) reason() asymmetry {
	if d == overTies {
		return "ties between ranks, which go by their numbers, may change its time"
	}
	return "its time depends on how far apart the peers are, which differs from rank to rank"
}

// ties says how the ranks of a fold order what happens in one instant.
type ties uint8

const (
	asFirst  ties = iota // as the first ranks of the team do
	asMiddle             // as those in its middle
	asLast               // as the last
	asBoth               // the first half of the fold as the first ranks, and the rest as the last
)

// ends returns the ranks between which a message seems to travel.
func (e *engine) ends(from, to int32) (source, receiver int32) {
	if e.options.fold == nil {
		return from, to
	}
	return e.options.fold.deliver(from, to)
}

//go:noinline
func (q *quotient) deliver(from, to int32) (source, receiver int32) { return q.on.Deliver(from, to) }

// home returns the rank that runs in the place of one.
func (e *engine) home(rank int32) int32 {
	if e.options.fold == nil {
		return rank
	}
	return e.options.fold.on.Home(rank)
}

// compareSources breaks a tie between two ranks that the current one hears from.
func (e *engine) compareSources(a, b int32) int {
	if e.options.fold == nil {
		return int(a - b)
	}
	return e.options.fold.compare(e.me, a, b)
}

func (q *quotient) compare(me, a, b int32) int {
	if a/q.on.Period == b/q.on.Period {
		return int(a - b)
	}
	q.trials.meet(overTies)
	shift := int32(0)
	if q.ties == asMiddle {
		shift = q.on.Size / q.on.Period / 2 * q.on.Period
	} else if q.ties == asLast || q.ties == asBoth && me >= q.on.Period/2 {
		shift = q.on.Size - q.on.Period
	}
	return int(q.on.Add(a, shift) - q.on.Add(b, shift))
}

func (q *quotient) reach(d *departure) model.Time {
	least, most := q.on.Reach(d.cost.path, d.source, d.peer)
	if least != most {
		q.trials.meet(overReaches)
	}
	if q.nearest {
		return least
	}
	return most
}
