package tune

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"weak"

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
	ctx     context.Context
	stop    context.CancelCauseFunc
	model   model.Model
	job     *sweep.Job
	cores   chan struct{}
	known   sync.Map // of *knowledge, by key
	fabrics sync.Map // of func() *fabric.Fabric, by team size
	// files has the label of each stored schedule, by a weak pointer to its program.
	files sync.Map
	// tooLarge has the algorithms that were left out of a call for their size.
	tooLarge sync.Map
	// folded has the keys of the programs in which a few ranks stood for all.
	folded sync.Map
}

// knowledge is what has been found out about the time of one program.
type knowledge struct {
	sync.Mutex
	// least is a lower bound, or the time itself if exact is set.
	least float64
	exact bool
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

// variant tells a program from others on the same call. p may be nil.
func (t *timer) variant(p *coll.Program) string {
	if p == nil {
		return ""
	}
	name, params := t.names(p)
	return name + params
}

// key names a program in a results file. Those of earlier versions have the same keys.
func (t *timer) key(p *coll.Program) string {
	name, params := t.names(p)
	call := &p.Parts()[0].Call
	return fmt.Sprintf("%s -n %d --count %d%s", name, call.Ranks, call.Count, params)
}

// names returns a program's algorithm or file, and all its parameters, each after a space.
func (t *timer) names(p *coll.Program) (name, params string) {
	part := &p.Parts()[0]
	if part.Algorithm == nil {
		file, _ := t.files.Load(weak.Make(p))
		return fmt.Sprint(file), ""
	}
	for _, param := range part.Algorithm.Params {
		params += " " + param.Name + "=" + part.Params.Text(param.Name)
	}
	return part.Algorithm.String(), params
}

// time returns the picoseconds of a program, which may be nil.
func (t *timer) time(p *coll.Program) float64 { return t.within(p, never) }

// within is like time, but returns never for a program that takes longer than
// limit. It simulates none whose lower bound shows that.
func (t *timer) within(p *coll.Program, limit float64) float64 {
	if p == nil || t.ctx.Err() != nil {
		return never
	}
	key := t.key(p)
	entry, _ := t.known.LoadOrStore(key, &knowledge{})
	k := entry.(*knowledge)
	k.Lock()
	defer k.Unlock()
	if !k.exact && k.least <= limit {
		t.learn(k, key, p, limit)
	}
	if k.least > limit {
		return never
	}
	return k.least
}

// learn finds the time of a program, or a lower bound above limit.
func (t *timer) learn(k *knowledge, key string, p *coll.Program, limit float64) {
	t.cores <- struct{}{}
	defer func() { <-t.cores }()
	var time model.Time
	saved, err := t.job.Load(key, &time)
	if !saved && err == nil && limit != never {
		k.least = lowerBound(p, t.fabric(p), t.model, limit)
		if k.least > limit {
			return
		}
	}
	if !saved && err == nil {
		time, err = t.simulate(key, p)
	}
	k.exact = true
	k.least = max(1, float64(time)) // times are divided by each other
	if err != nil {
		k.least = never
	}
	name, _, _ := strings.Cut(label(p), ":")
	if call := &p.Parts()[0].Call; isTooLarge(err) {
		t.tooLarge.Store(call.Collective.String()+" "+name, true)
	} else if err != nil {
		t.stop(fmt.Errorf("%v %s on %d ranks: %w", call.Collective, label(p), call.Ranks, err))
	}
}

func (t *timer) demand(p *coll.Program) (sim.Demand, error) {
	demand, err := sim.Estimate(p, t.model)
	if err == nil && demand.Simulated > maxMessages {
		err = &estimate.TooLargeError{}
	}
	return demand, err
}

// isLight reports whether a program takes so little to simulate that a mere remark may ask for it.
func (t *timer) isLight(p *coll.Program) bool {
	if p == nil {
		return false
	}
	demand, err := t.demand(p)
	return err == nil && demand.Simulated <= 6e5
}

func isTooLarge(err error) bool {
	_, is := errors.AsType[*estimate.TooLargeError](err)
	return is
}

func (t *timer) simulate(key string, p *coll.Program) (time model.Time, err error) {
	demand, err := t.demand(p)
	if err != nil {
		return 0, err
	}
	o := sim.Options{Threads: 1, OnlyFolded: true}
	if demand.Messages <= maxMessages {
		demand.Bytes, o.OnlyFolded = t.job.Allow(demand.Bytes, demand.FullBytes)
	}
	err = t.job.Within(t.ctx, demand.Bytes, func() error {
		result, err := sim.Run(t.ctx, p, t.model, o)
		time = result.Time
		if err == nil && result.Folded > 0 {
			t.folded.Store(key, true)
			err = t.job.Save(key+foldedSuffix, true)
		}
		if err != nil {
			return err
		}
		return t.job.Save(key, time)
	})
	return time, err
}

// foldedSuffix makes the key under which a results file says that a program's time is a fold's.
const foldedSuffix = " folded"

// wasFolded reports whether a few ranks stood for all when a program, which may be nil, was timed.
func (t *timer) wasFolded(p *coll.Program) bool {
	if p == nil {
		return false
	}
	_, folded := t.folded.Load(t.key(p))
	if _, err := t.job.Load(t.key(p)+foldedSuffix, &folded); err != nil {
		t.stop(err)
	}
	return folded
}
