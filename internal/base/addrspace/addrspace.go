// Package addrspace keeps the process within a limit on its address space, as ulimit -v
// and batch systems set it. The Go runtime cannot recover from passing that limit.
package addrspace

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"sync"
	"time"

	"github.com/collsim/collsim/internal/base/units"
)

// Unlimited is the room of a process without a limit.
const Unlimited = math.MaxInt64

// reserve is kept free for threads, and for the heap's next growth.
const reserve = 192 << 20

// Room returns the bytes that jobs may use, which is somewhat less than was free at the first call.
var Room = sync.OnceValue(func() int64 {
	if limit() == Unlimited {
		return Unlimited
	}
	free := limit() - used()
	return max(free-reserve, free/2) / 8 * 7 // the rest is lost to fragments
})

func refusal(need string) error {
	return fmt.Errorf("the job is too large: it needs %s, and ulimit -v of %s leaves %s; "+
		"raise that limit, or use fewer ranks", need, units.Volume(float64(limit())), units.Volume(float64(Room())))
}

// Check refuses a job that is expected to need more bytes than there is room for.
func Check(bytes float64) error {
	if bytes > float64(Room()) {
		return refusal("about " + units.Volume(bytes) + " of memory")
	}
	return nil
}

// Watch holds the collector to the room, and returns an error once the address
// space is about to run out all the same. It returns nil once ctx is done.
func Watch(ctx context.Context) error {
	if Room() == Unlimited {
		<-ctx.Done()
		return nil
	}
	debug.SetMemoryLimit(min(Room(), debug.SetMemoryLimit(-1)))
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for limit()-used() > min(reserve, Room()/2) {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
	return refusal("more memory")
}
