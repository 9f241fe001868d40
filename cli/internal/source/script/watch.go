package script

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// Checkpoints lie between the interpreter's steps. One step, such as hashing or
// comparing a deeply nested value, can take years, and Go cannot stop it. So a
// watcher notices it from outside, and its caller gives up on the whole command.

const (
	// tick is the time between two looks. Counting them leaves out the time for which the process is suspended.
	tick = 100 * time.Millisecond
	// outside is the value of run.stalled while Go code runs, which may wait for other ranks.
	outside = -1
)

// running holds the runs that have begun and not ended.
var running = struct {
	sync.Mutex
	runs map[*run]struct{}
}{runs: map[*run]struct{}{}}

// watched shows the run to the watchers until the returned function is called.
func (r *run) watched() (end func()) {
	running.Lock()
	defer running.Unlock()
	running.runs[r] = struct{}{}
	return func() {
		running.Lock()
		defer running.Unlock()
		delete(running.runs, r)
	}
}

// Watch waits until a script that was loaded with registry passes a limit within one
// step, and returns that as a [*coll.PanicError]. The step goes on until the process ends.
// Watch returns nil once ctx is done. While timed reports false, the time of ranks is left to the caller.
func Watch(ctx context.Context, registry *coll.Registry, timed func() bool) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	heapBefore := heapBytes()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		r, stalled := slowest(registry)
		var reason string
		switch {
		case stalled <= tick:
			heapBefore = heapBytes()
			continue
		case heapBytes()-heapBefore > 2*maxGrowth:
			reason = "more than " + units.Volume(2*maxGrowth) + " of memory"
		case stalled > maxIdleTime && (r.rank < 0 || timed()):
			reason = "more than " + maxIdleTime.String()
		default:
			continue
		}
		cause := fmt.Errorf("one step of the script takes %s, perhaps on a huge or deeply nested value: %w",
			reason, coll.ErrEndless)
		return &coll.PanicError{Rank: r.rank, Site: r.script.path, Value: cause}
	}
}

// slowest counts a tick for each run that is within a step, and returns the one that has been there longest.
func slowest(registry *coll.Registry) (found *run, stalled time.Duration) {
	running.Lock()
	defer running.Unlock()
	for r := range running.runs {
		ticks := r.stalled.Load()
		if r.script.registry != registry || ticks == outside || !r.stalled.CompareAndSwap(ticks, ticks+1) {
			continue
		}
		if waited := time.Duration(ticks) * tick; waited > stalled {
			found, stalled = r, waited
		}
	}
	return found, stalled
}
