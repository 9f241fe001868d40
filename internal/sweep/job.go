// Package sweep lets a long computation use all cores within a memory budget,
// be split into shards, and resume from its results file.
//
// A sweep is made of units whose results depend on their keys alone. A shard
// saves its share of them. To resume, or to merge shards, the whole command runs
// again and finds its units done, so its result cannot differ.
package sweep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/collsim/collsim/internal/base/addrspace"
	"github.com/collsim/collsim/internal/base/units"
)

// DefaultMemory is the budget of a job that names none.
const DefaultMemory = 8 << 30

// ErrShardSaved ends a command whose share is in its results file.
var ErrShardSaved = errors.New("the shard is saved")

// ErrOverBudget is within the error for a unit that alone needs more memory than the job may use.
var ErrOverBudget = errors.New("use fewer ranks")

// A Job is the circumstances of a sweep. They never change a unit's result.
type Job struct {
	Shard   Shard
	results *Results
	budget  int64
	memory  *semaphore.Weighted
}

// NewJob returns a job with a budget in bytes. results may be nil.
func NewJob(shard Shard, results *Results, budget int64) *Job {
	budget = min(budget, addrspace.Room())
	return &Job{shard, results, budget, semaphore.NewWeighted(budget)}
}

type jobKey struct{}

// With returns a context under which sweeps belong to the job.
func With(ctx context.Context, j *Job) context.Context { return context.WithValue(ctx, jobKey{}, j) }

// From returns the context's job, or one that does everything and saves nothing.
func From(ctx context.Context) *Job {
	if j, ok := ctx.Value(jobKey{}).(*Job); ok {
		return j
	}
	return NewJob(Shard{}, nil, DefaultMemory)
}

// Whole returns a context for follow-up work, which is not divided among shards.
func Whole(ctx context.Context) context.Context {
	j := *From(ctx)
	j.Shard = Shard{}
	return With(ctx, &j)
}

// Sharded reports whether the job is one of several.
func (j *Job) Sharded() bool { return j.Shard != Shard{} }

// ForMerge reports whether the job is a shard that only saves its units.
func (j *Job) ForMerge() bool { return j.Sharded() && j.results != nil }

// Mine reports whether unit i falls to this job.
func (j *Job) Mine(i int) bool { return !j.Sharded() || i%j.Shard.Count == j.Shard.Index-1 }

// Load reads the saved result of a unit into value, and reports whether there is one.
// If value has a method Valid, a result for which that returns false is an error.
func (j *Job) Load(key string, value any) (bool, error) {
	if j.results == nil {
		return false, nil
	}
	saved, ok := j.results.get(key)
	if !ok || string(saved.value) == "0" { // a time of 0 would win, and is more often damage than true
		return false, nil
	}
	if json.Unmarshal(saved.value, value) != nil {
		return false, saved.damaged()
	}
	if checked, ok := value.(interface{ Valid() bool }); ok && !checked.Valid() {
		return false, saved.damaged()
	}
	return true, nil
}

// Save records the result of a unit.
func (j *Job) Save(key string, value any) error {
	if j.results == nil {
		return nil
	}
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return j.results.put(key, text)
}

// margin allows for estimates of memory that fall short, as they do for ranks with several lanes.
const margin = 2

// AtOnce returns how many units of an estimated size in bytes may run side by side.
func (j *Job) AtOnce(bytes float64) (int, error) {
	bytes *= margin
	if err := addrspace.Check(bytes); err != nil {
		return 0, err
	}
	if bytes > float64(j.budget) {
		return 0, fmt.Errorf("it needs up to %s of memory, and the budget is %s: %w",
			units.Volume(bytes), units.Volume(float64(j.budget)), ErrOverBudget)
	}
	return int(min(float64(runtime.GOMAXPROCS(0)), float64(j.budget)/max(bytes, 1))), nil
}

// Allow returns the bytes to set aside for a unit that takes usual, and worst if its shortcut fails.
// If the budget has no room for the worst, the unit is cramped, and has to do with the usual.
func (j *Job) Allow(usual, worst float64) (bytes float64, cramped bool) {
	if _, err := j.AtOnce(worst); err != nil {
		return usual, true
	}
	return max(usual, worst), false
}

// Within runs work once the budget has room for it.
func (j *Job) Within(ctx context.Context, bytes float64, work func() error) error {
	if _, err := j.AtOnce(bytes); err != nil {
		return err
	}
	if err := j.memory.Acquire(ctx, int64(margin*bytes)); err != nil {
		return err
	}
	defer j.memory.Release(int64(margin * bytes))
	if bytes > float64(j.budget)/8 {
		defer debug.FreeOSMemory() // the next unit must not grow on top of this one's garbage
	}
	return work()
}

// Each runs n units on all cores, and stops at the first error.
func Each(ctx context.Context, n int, unit func(ctx context.Context, i int) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < n && inner.Err() == nil; i++ {
		group.Go(func() error { return unit(inner, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
