package traces

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/coll"
)

// AddRun writes a whole run of a program, given the picoseconds at which each
// operation of [coll.Program.Rank] started and ended. Operations that are in
// flight together go on lanes of their own.
func (c *Chrome) AddRun(p *coll.Program, times func(rank, op int) (start, end int64)) error {
	type channel struct {
		from, to int
		tag      int64
	}
	// Whichever end of a message comes first numbers it, and the other takes that number.
	open, messages := map[coll.OpKind]map[channel][]int64{coll.OpSend: {}, coll.OpRecv: {}}, int64(0)
	number := func(kind coll.OpKind, ch channel) (n int64) {
		if others := open[coll.OpSend+coll.OpRecv-kind]; len(others[ch]) > 0 {
			n, others[ch] = others[ch][0], others[ch][1:]
			return n
		}
		messages++
		open[kind][ch] = append(open[kind][ch], messages)
		return messages
	}
	for rank := range p.Ranks() {
		program, err := p.Rank(rank)
		if err != nil {
			return err
		}
		var activities []coll.Activity
		for i, op := range program.Ops {
			a := coll.Activity{Kind: op.Kind, Rank: rank, Peer: op.Peer, Bytes: int64(op.Len()) * int64(p.DType().Size())}
			a.Start, a.End = times(rank, i)
			switch op.Kind {
			case coll.OpNop:
				continue
			case coll.OpSend:
				a.Message = number(op.Kind, channel{rank, op.Peer, op.Tag})
			case coll.OpRecv:
				a.Message = number(op.Kind, channel{op.Peer, rank, op.Tag})
			default:
			}
			a.End = max(a.End, a.Start+1000) // an arrow needs a slice with a length
			activities = append(activities, a)
		}
		c.addOnLanes(activities)
	}
	return nil
}

// addOnLanes gives each activity of a rank the lowest lane that is free when it starts.
func (c *Chrome) addOnLanes(activities []coll.Activity) {
	slices.SortStableFunc(activities, func(a, b coll.Activity) int { return cmp.Compare(a.Start, b.Start) })
	var busyUntil []int64
	for _, a := range activities {
		if a.Track = slices.IndexFunc(busyUntil, func(t int64) bool { return t <= a.Start }); a.Track < 0 {
			a.Track, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		busyUntil[a.Track] = a.End
		c.Add(&a)
	}
}
