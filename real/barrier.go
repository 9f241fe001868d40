package real

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/hugepage"
	"github.com/collsim/collsim/real/internal/job"
	"github.com/collsim/collsim/real/internal/plan"
	"github.com/collsim/collsim/real/internal/transport"
)

// firstProgramID leaves the message IDs below it to the barrier.
const firstProgramID = 1 << 8

// A ballot is what ranks bring to a barrier. All leave with the maximum of each field.
type ballot struct {
	// entered is when the rank came, and lag how long it expects to leave after the last has come.
	entered, lag int64
	// took is the time of the repeat before.
	took int64
	// stop is 1 to end a loop.
	stop int64
}

// A barrier separates the starts of a program. It runs over the transport, as a program of its own.
type barrier struct {
	plan   *plan.Plan
	ballot *ballot
	// lags are the latest times from the last rank's coming to this one's leaving.
	lags [3]int64
}

// maxByDissemination may count a rank twice, which does no harm to a maximum.
var maxByDissemination = coll.Algorithm{
	Collective: coll.Allreduce, Name: "ballot",
	Run: func(c coll.Comm, a coll.Args) {
		me := c.Rank()
		p := c.Size()
		room := c.Scratch(a.Count)
		for d := 1; d < p; d *= 2 {
			c.Wait(c.Recv((me+p-d)%p, room), c.Send((me+d)%p, a.Dst))
			c.Reduce(a.Dst, a.Dst, room)
		}
	},
}

// ownPlan compiles a program of the back end's own, in memory of its own.
func (r *rank) ownPlan(p *coll.Program, firstID uint32) (*plan.Plan, *plan.Memory, error) {
	survey, err := plan.Take(p, r.id)
	if err != nil {
		return nil, nil, err
	}
	memory := survey.Place(false)
	arena, err := hugepage.Map(memory.Need[coll.Host])
	if err != nil {
		return nil, nil, err
	}
	r.mapped, memory.Arenas[coll.Host] = append(r.mapped, arena), transport.OnHost(arena)
	stream, err := p.RankAfter(r.id, 0)
	if err != nil {
		return nil, nil, err
	}
	compiled, err := r.Compile(stream, memory, firstID)
	return compiled, memory, err
}

func (r *rank) newBarrier() (*barrier, error) {
	const fields = int(unsafe.Sizeof(ballot{}) / 8)
	p, err := coll.Bind(&maxByDissemination, coll.Call{Collective: coll.Allreduce, Ranks: r.team.config.Ranks,
		Count: fields, DType: coll.Int64, Op: coll.Max, InPlace: true}, nil)
	if err != nil {
		return nil, err
	}
	compiled, memory, err := r.ownPlan(p, 0)
	if err != nil {
		return nil, err
	}
	data := memory.Region(p.Parts()[0].Layout.Args(r.id).Dst).Host
	return &barrier{plan: compiled, ballot: (*ballot)(unsafe.Pointer(&data[0]))}, nil
}

// vote is a barrier.
func (r *rank) vote(mine ballot) (ballot, error) {
	b := r.barrier
	*b.ballot = mine
	err := b.plan.Run(nil)
	r.Progress.Add(1)
	if err == nil && r.Halt.Load() {
		r.wait.Text, err = "is between two starts of the call", plan.ErrHalted
	} else if err != nil {
		if _, op := b.plan.Stuck(); op != nil {
			r.wait = job.Wait{Rank: r.id, Peer: op.Peer,
				Text: fmt.Sprintf("waits for a %v with rank %d, in the barrier between two starts of the call", op.Kind, op.Peer)}
		}
	}
	return *b.ballot, err
}

// lineUp is a barrier after which the ranks start together, and returns when they do.
//
// Ranks leave a barrier up to a latency apart, which would double the time of a
// short call. So where they share a clock, they wait for an instant that all can make.
func (r *rank) lineUp(mine ballot) (all ballot, start int64, err error) {
	const longestLag, margin = 200_000, 300 // ns
	b := r.barrier
	mine.entered, mine.lag = r.Clock.Now(), min(b.lags[0], b.lags[1], b.lags[2], longestLag)
	all, err = r.vote(mine)
	start = r.Clock.Now()
	if !r.aligned || err != nil {
		return all, start, err
	}
	b.lags = [3]int64{start - all.entered, b.lags[0], b.lags[1]}
	for instant := min(all.entered, start) + 2*all.lag + margin; start < instant; {
		start = r.Clock.Now()
	}
	return all, start, nil
}

// clockOffset returns how far this rank's clock is ahead of rank 0's. Nobody
// leaves a barrier before all have come, which bounds it from both sides.
func (r *rank) clockOffset() (int64, error) {
	const rounds, nothing = 32, math.MinInt64
	var entered, left int64
	least, most := int64(math.MinInt64), int64(math.MaxInt64)
	for round := range rounds {
		mine, before := ballot{entered: nothing, took: nothing}, entered
		entered = r.Clock.Now()
		if r.id == 0 {
			mine.entered, mine.took = entered, left
		}
		all, err := r.vote(mine)
		if err != nil {
			return 0, err
		}
		left = r.Clock.Now()
		most = min(most, left-all.entered)
		if round > 0 {
			least = max(least, before-all.took)
		}
	}
	if r.team.info.Hosts[r.id] == 0 {
		return 0, nil
	}
	return least + (most-least)/2, nil
}
