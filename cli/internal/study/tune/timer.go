package tune

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/sweep"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// never is the time of what cannot be chosen.
var never = math.Inf(1)

// maxMessages is the most of one candidate on one call.
const maxMessages = 4e7

// A timer simulates each program once, however many ask for it. After its first
// error every time is never, so a search runs out quickly and need not check.
type timer struct {
	ctx   context.Context
	stop  context.CancelCauseFunc
	model model.Model
	job   *sweep.Job
	cores chan struct{}
	times sync.Map // of func() float64, by key
	// tooLarge has the algorithms that were left out of a call for their size.
	tooLarge sync.Map
}

func newTimer(ctx context.Context, m model.Model) *timer {
	t := &timer{model: m, job: sweep.From(ctx), cores: make(chan struct{}, runtime.GOMAXPROCS(0))}
	t.ctx, t.stop = context.WithCancelCause(ctx)
	return t
}

func (t *timer) err() error { return context.Cause(t.ctx) }

// each runs n steps of a search side by side.
func (t *timer) each(n int, step func(i int)) {
	_ = sweep.Each(t.ctx, n, func(_ context.Context, i int) error { // its only error is t.err
		step(i)
		return nil
	})
}

// time returns the picoseconds of a program, which may be nil.
func (t *timer) time(p *coll.Program) float64 {
	if p == nil || t.ctx.Err() != nil {
		return never
	}
	part := &p.Parts()[0]
	key := fmt.Sprintf("%v -n %d --count %d", part.Algorithm, part.Call.Ranks, part.Call.Count)
	for _, param := range part.Algorithm.Params {
		key += fmt.Sprintf(" %s=%s", param.Name, part.Params.Text(param.Name))
	}
	once, _ := t.times.LoadOrStore(key, sync.OnceValue(func() float64 {
		time, err := t.simulate(key, p)
		if isTooLarge(err) {
			t.tooLarge.Store(part.Algorithm.String(), true)
		} else if err != nil {
			t.stop(fmt.Errorf("%v on %d ranks: %w", part.Algorithm, part.Call.Ranks, err))
		}
		if err != nil {
			return never
		}
		return max(1, float64(time)) // times are divided by each other
	}))
	return once.(func() float64)()
}

func (t *timer) demand(p *coll.Program) (sim.Demand, error) {
	demand, err := sim.Estimate(p, t.model)
	if err == nil && demand.Messages > maxMessages {
		err = &estimate.TooLargeError{}
	}
	return demand, err
}

func isTooLarge(err error) bool {
	_, is := errors.AsType[*estimate.TooLargeError](err)
	return is
}

func (t *timer) simulate(key string, p *coll.Program) (time model.Time, err error) {
	if saved, err := t.job.Load(key, &time); saved || err != nil {
		return time, err
	}
	t.cores <- struct{}{}
	defer func() { <-t.cores }()
	demand, err := t.demand(p)
	if err != nil {
		return 0, err
	}
	err = t.job.Within(t.ctx, demand.Bytes, func() error {
		result, err := sim.Run(t.ctx, p, t.model, sim.Options{Threads: 1})
		time = result.Time
		if err != nil {
			return err
		}
		return t.job.Save(key, time)
	})
	return time, err
}
