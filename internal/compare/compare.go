// Package compare runs several algorithms over team sizes and message sizes.
package compare

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/units"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// maxMessages is the most that one comparison may simulate: about an hour.
const maxMessages = 2e10

// ErrOtherCall is the reason why a contender from a file has no result for a call.
var ErrOtherCall = errors.New("the file holds another call")

// A Contender is an algorithm with its parameters, or a file.
type Contender struct {
	// Name is the algorithm's; Label adds the parameters that make it a variant.
	Name, Label string
	// Bind returns its program for a call.
	Bind func(coll.Call) (*coll.Program, error)
}

// A Cell is one contender on one call.
type Cell struct {
	*Contender
	// Program is nil if the contender cannot do the call, and Unsupported says why.
	Program     *coll.Program
	Unsupported string
	Result      sim.Result
	Cost        sim.Coefficients

	demand sim.Demand
}

// A Row is all contenders on one call.
type Row struct {
	Call  coll.Call
	Cells []Cell
}

// Times simulates every contender on every call, on all cores.
func Times(ctx context.Context, contenders []Contender, calls []coll.Call, m model.Model, progress func(float64)) ([]Row, error) {
	return run(ctx, contenders, calls, m, progress, func(ctx context.Context, c *Cell, progress func(float64)) (err error) {
		c.Result, err = sim.Run(ctx, c.Program, m, sim.Options{Progress: progress, Threads: 1})
		return err
	})
}

// Costs is like Times for the α, β and γ coefficients.
func Costs(ctx context.Context, contenders []Contender, calls []coll.Call, progress func(float64)) ([]Row, error) {
	return run(ctx, contenders, calls, model.Hockney{}, progress, func(ctx context.Context, c *Cell, _ func(float64)) (err error) {
		c.Cost, err = sim.Cost(ctx, c.Program)
		return err
	})
}

// plan binds and sizes every cell before any runs, so that a refusal comes at once.
func plan(ctx context.Context, contenders []Contender, calls []coll.Call, m model.Model) (rows []Row, messages float64, err error) {
	rows = make([]Row, len(calls))
	for i, call := range slices.Backward(calls) { // the largest first
		rows[i] = Row{call, make([]Cell, len(contenders))}
		for j := range contenders {
			c := &rows[i].Cells[j]
			c.Contender = &contenders[j]
			c.Program, err = c.Bind(call)
			if refusal, ok := errors.AsType[*coll.UnsupportedError](err); ok {
				c.Unsupported = refusal.Reason.Error()
				continue
			} else if errors.Is(err, ErrOtherCall) {
				c.Unsupported = err.Error()
				continue
			} else if err != nil {
				return nil, 0, err
			}
			if c.demand, err = sim.Estimate(c.Program, m); err != nil {
				return nil, 0, fmt.Errorf("%s on %d ranks: %w", c.Label, call.Ranks, err)
			}
			if messages += c.demand.Messages + float64(call.Ranks); messages > maxMessages {
				return nil, 0, &estimate.TooLargeError{Reason: fmt.Sprintf(
					"the comparison is too large: it has more than %s messages, the limit; name fewer algorithms, sizes or team sizes", units.Count(maxMessages))}
			}
			if err := ctx.Err(); err != nil {
				return nil, 0, err
			}
		}
	}
	return rows, messages, nil
}

func run(ctx context.Context, contenders []Contender, calls []coll.Call, m model.Model, progress func(float64),
	work func(context.Context, *Cell, func(float64)) error,
) ([]Row, error) {
	rows, total, err := plan(ctx, contenders, calls, m)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	done, memory := 0.0, semaphore.NewWeighted(estimate.Memory)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, row := range slices.Backward(rows) {
		for j := range row.Cells {
			c, before := &row.Cells[j], 0.0
			advance := func(fraction float64) {
				mutex.Lock()
				defer mutex.Unlock()
				done, before = done+(fraction-before)*(c.demand.Messages+float64(row.Call.Ranks)), fraction
				progress(done / total)
			}
			group.Go(func() error {
				if c.Program == nil {
					return nil
				}
				if err := memory.Acquire(ctx, int64(c.demand.Bytes)); err != nil {
					return err
				}
				defer memory.Release(int64(c.demand.Bytes))
				defer advance(1)
				if err := work(ctx, c, advance); err != nil {
					return fmt.Errorf("%s with %s: %w", c.Label, row.Call.Flags(), err)
				}
				return nil
			})
		}
	}
	return rows, group.Wait()
}
