// Package host is what a real run needs of the operating system.
package host

import (
	"math"
	"sync"
	"time"
)

// A Clock counts nanoseconds since 1970, but never steps. All processes of a
// host agree on it to a few tens of nanoseconds.
type Clock struct {
	base   time.Time
	offset int64
}

// NewClock returns the host's clock.
var NewClock = sync.OnceValue(func() Clock {
	// time.Now reads the wall clock first, so an interruption can only lower the offset.
	c := Clock{time.Now(), math.MinInt64}
	for range 16 {
		now := time.Now()
		c.offset = max(c.offset, now.UnixNano()-int64(now.Sub(c.base)))
	}
	return c
})

// Now returns the time.
func (c *Clock) Now() int64 { return c.offset + int64(time.Since(c.base)) }

// Shifted returns a clock that is ahead by some nanoseconds.
func (c Clock) Shifted(by int64) Clock { return Clock{c.base, c.offset + by} }
