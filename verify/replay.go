package verify

import "github.com/collsim/collsim/coll"

// A side is the sends or the receives of a link. That of the other end differs in the lowest bit.
type side uint32

func sideOf(link int32, kind coll.OpKind) side {
	if kind == coll.OpRecv {
		return side(2*link + 1)
	}
	return side(2 * link)
}

func (s side) link() int32    { return int32(s / 2) }
func (s side) receives() bool { return s%2 == 1 }

// A replay takes ranks through the starts of their messages and the waits for them, with no send buffered.
type replay struct {
	ranks []script
	sides []tally
	ready []int32
	spare [][]uint32 // the room of ranks that have caught up
}

// A script is what a rank has yet to replay, from at on: twice a side, plus 1 for a wait.
type script struct {
	steps []uint32
	at    int
}

// A tally counts the messages of a side.
type tally struct {
	started, complete int32
	sleeper           int32 // the rank that waits for the other side, plus 1
}

func newReplay(ranks int) replay { return replay{ranks: make([]script, ranks)} }

func (p *replay) addLink() { p.sides = append(p.sides, tally{}, tally{}) }

// prepare gives a rank room for its next steps.
func (p *replay) prepare(rank int32) {
	s := &p.ranks[rank]
	if n := len(p.spare); s.steps == nil && n > 0 {
		s.steps, p.spare = p.spare[n-1], p.spare[:n-1]
	}
	s.steps = s.steps[:copy(s.steps, s.steps[s.at:])]
	s.at = 0
}

// add has a rank start the next message of a side, or wait for its oldest.
func (p *replay) add(rank int32, s side, waits bool) {
	step := 2 * uint32(s)
	if waits {
		step++
	}
	p.ranks[rank].steps = append(p.ranks[rank].steps, step)
}

func (p *replay) backlog(rank int32) int { return len(p.ranks[rank].steps) - p.ranks[rank].at }

// run takes a rank as far as it gets, and all that it lets go on. caughtUp is told of each that has no step left.
func (p *replay) run(rank int32, caughtUp func(rank int32)) {
	for p.ready = append(p.ready, rank); len(p.ready) > 0; {
		rank, p.ready = p.ready[len(p.ready)-1], p.ready[:len(p.ready)-1]
		s := &p.ranks[rank]
		s.at += p.advance(rank, s.steps[s.at:])
		if s.at == len(s.steps) {
			if s.steps != nil {
				p.spare = append(p.spare, s.steps[:0])
			}
			*s = script{}
			caughtUp(rank)
		}
	}
}

// advance returns how many of its steps a rank can take.
func (p *replay) advance(rank int32, steps []uint32) int {
	sides := p.sides
	for i, step := range steps {
		own, other := &sides[step/2], &sides[step/2^1]
		switch {
		case step%2 == 0:
			own.started++
			if other.sleeper > 0 {
				p.ready = append(p.ready, other.sleeper-1)
				other.sleeper = 0
			}
		case own.complete < other.started:
			own.complete++
		default:
			own.sleeper = rank + 1
			return i
		}
	}
	return len(steps)
}

func (p *replay) isOver() bool {
	for rank := range p.ranks {
		if p.backlog(int32(rank)) > 0 {
			return false
		}
	}
	return true
}
