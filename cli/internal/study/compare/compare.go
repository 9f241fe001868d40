// Package compare runs several algorithms over team sizes and message sizes.
package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/sweep"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/verify"
)

// maxMessages is the most that one comparison may simulate: about an hour.
const maxMessages = 2e10

// A Contender is an algorithm with its parameters, or a file.
type Contender struct {
	// Name is the algorithm's; Label adds the parameters that make it a variant.
	Name, Label string
	// Bind returns its program for a call.
	Bind func(coll.Call) (*coll.Program, error)
	// Fault is the kind of fault that it is known to have. It then has times, but no place in a ranking.
	Fault verify.Kind
}

// A Cell is one contender on one call.
type Cell struct {
	*Contender
	// Program is nil if the contender cannot do the call, and Unsupported says why.
	Program     *coll.Program
	Unsupported string
	Result      sim.Result
	Cost        sim.Coefficients
	// Unfinished is set if the comparison ended before this cell had its result. Program is then nil too.
	Unfinished bool

	call    *coll.Call
	demand  sim.Demand
	cramped bool // the budget has room for its fold alone
}

// A Row is all contenders on one call.
type Row struct {
	Call  coll.Call
	Cells []Cell
	Doubt Doubt
}

// savedCell is a cell in a results file.
type savedCell struct {
	Time     model.Time `json:"time_ps"`
	Messages int64      `json:"messages"`
	Bytes    int64      `json:"bytes_sent"`
	Scratch  [2]int64   `json:"scratch"`
	Folded   int        `json:"folded_ranks,omitzero"`
}

// Valid reports whether a simulation can have such a result.
func (s *savedCell) Valid() bool {
	return min(int64(s.Time), s.Messages, s.Bytes, s.Scratch[0], s.Scratch[1]) >= 0 && s.Time <= 1<<60
}

// Times simulates every contender on every call, on all cores, as a sweep of the
// context's job. A shard returns its share of the rows, or if it has a results
// file [sweep.ErrShardSaved]. Once ctx is done, it returns the cells so far with its error.
func Times(ctx context.Context, contenders []Contender, calls []coll.Call, m model.Model,
	progress func(float64)) ([]Row, error) {
	job := sweep.From(ctx)
	if all := calls; job.Sharded() && !job.ForMerge() {
		calls = nil
		for i, call := range all {
			if job.Mine(i) {
				calls = append(calls, call)
			}
		}
		if calls == nil {
			return nil, fmt.Errorf("shard %v has none of the %s: use fewer shards, or save their results and merge them",
				job.Shard, units.Plural(len(all), "call"))
		}
	}
	return run(ctx, contenders, calls, m, progress, func(ctx context.Context, c *Cell, progress func(float64)) error {
		key := fmt.Sprintf("%v %s -n %d --count %d", c.call.Collective, c.Label, c.call.Ranks, c.call.Count)
		saved := savedCell{Time: -1, Messages: -1, Bytes: -1} // so that a missing field is not valid
		found, err := job.Load(key, &saved)
		if found && saved.Time > 0 || err != nil { // a time of 0 would win, so it is not taken on trust
			c.Result = sim.Result{Time: saved.Time, Messages: saved.Messages, Bytes: saved.Bytes, Scratch: saved.Scratch}
			c.Result.Folded = saved.Folded
			return err
		}
		o := sim.Options{Progress: progress, Threads: 1, OnlyFolded: c.cramped}
		if c.Result, err = sim.Run(ctx, c.Program, m, o); err != nil {
			return err
		}
		r := &c.Result
		return job.Save(key, savedCell{r.Time, r.Messages, r.Bytes, r.Scratch, r.Folded})
	})
}

// Costs is like Times for the α, β and γ coefficients.
func Costs(ctx context.Context, contenders []Contender, calls []coll.Call, progress func(float64)) ([]Row, error) {
	return run(ctx, contenders, calls, model.Hockney{}, progress,
		func(ctx context.Context, c *Cell, _ func(float64)) (err error) {
			c.Cost, err = sim.Cost(ctx, c.Program)
			return err
		})
}

// plan binds and sizes every cell before any runs, so that a refusal comes at once.
func plan(ctx context.Context, contenders []Contender, calls []coll.Call, m model.Model) (_ []Row, err error) {
	rows, messages := make([]Row, len(calls)), 0.0
	for i, call := range slices.Backward(calls) { // the largest first
		rows[i] = Row{call, make([]Cell, len(contenders)), DoubtOf(m, &call)}
		for j := range contenders {
			c := &rows[i].Cells[j]
			c.Contender, c.call = &contenders[j], &rows[i].Call
			c.Program, err = c.Bind(call)
			if refusal, ok := errors.AsType[*coll.UnsupportedError](err); ok {
				c.Unsupported = refusal.Reason.Error()
				continue
			} else if err != nil {
				return nil, err
			}
			if c.demand, err = sim.Estimate(c.Program, m); err != nil {
				return nil, fmt.Errorf("%s on %d ranks: %w", c.Label, call.Ranks, err)
			}
			c.demand.Bytes, c.cramped = sweep.From(ctx).Allow(c.demand.Bytes, c.demand.FullBytes)
			messages += c.demand.Simulated + float64(call.Ranks)
			if messages > maxMessages {
				return nil, &estimate.TooLargeError{Reason: fmt.Sprintf(
					"the comparison is too large: it has more than %s messages, the limit; name fewer algorithms, sizes or team sizes",
					units.Count(maxMessages))}
			}
			if err := ctx.Err(); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}

func run(ctx context.Context, contenders []Contender, calls []coll.Call, m model.Model, progress func(float64),
	work func(context.Context, *Cell, func(float64)) error,
) ([]Row, error) {
	rows, err := plan(ctx, contenders, calls, m)
	if err != nil {
		return nil, err
	}
	job, total := sweep.From(ctx), 0.0
	var cells []*Cell
	for i, row := range slices.Backward(rows) {
		for j := range row.Cells {
			// Counting along diagonals spreads both slow algorithms and large calls over the shards.
			if c := &row.Cells[j]; c.Program != nil && (job.Mine(i+j) || !job.ForMerge()) {
				c.Unfinished = true
				cells = append(cells, c)
				total += c.weight()
			}
		}
	}
	var mutex sync.Mutex
	done := 0.0
	err = sweep.Each(ctx, len(cells), func(ctx context.Context, i int) error {
		c, before := cells[i], 0.0
		advance := func(fraction float64) {
			mutex.Lock()
			defer mutex.Unlock()
			done, before = done+(fraction-before)*c.weight(), fraction
			progress(done / total)
		}
		defer advance(1)
		if err := job.Within(ctx, c.demand.Bytes, func() error { return work(ctx, c, advance) }); err != nil {
			return fmt.Errorf("%s with %s: %w", c.Label, c.call.Flags(), err)
		}
		c.Unfinished = false
		return nil
	})
	for _, c := range cells {
		if c.Unfinished {
			c.Program, c.Unsupported = nil, "not finished"
		}
	}
	if err == nil && job.ForMerge() {
		err = sweep.ErrShardSaved
	}
	return rows, err
}

func (c *Cell) weight() float64 { return c.demand.Simulated + float64(c.call.Ranks) }
