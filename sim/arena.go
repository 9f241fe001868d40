package sim

import (
	"fmt"
	"unsafe"

	"github.com/collsim/collsim/internal/base/hugepage"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
)

// reserve returns an arena for items without pointers, which hugepage.Free releases.
func reserve[T any](n, capacity int) []T {
	arena, err := hugepage.Reserve[T](n, capacity)
	if err != nil {
		fail(fmt.Errorf("the system refuses memory for the messages in flight: %w; raise its limit, or use fewer ranks", err))
	}
	return arena
}

// extend adds n zero items to an arena from reserve. No pointer into it survives that.
func extend[T any](arena []T, n int) []T {
	if len(arena)+n <= cap(arena) {
		return arena[:len(arena)+n]
	}
	checkRoom(arena)
	larger := reserve[T](len(arena)+n, 2*(len(arena)+n))
	copy(larger, arena)
	hugepage.Free(arena)
	return larger
}

// checkRoom keeps an arena that is about to grow within the limit on memory.
func checkRoom[T any](arena []T) {
	if len(arena)*int(unsafe.Sizeof(arena[0])) > estimate.Memory/4 {
		fail(estimate.TooLarge("simulate", "more than "+units.Count(float64(len(arena)))+" messages to keep",
			units.Volume(estimate.Memory)+" of memory"))
	}
}
