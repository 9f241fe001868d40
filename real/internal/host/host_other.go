//go:build !linux

package host

import (
	"math"
	"os"
	"syscall"
	"time"

	"github.com/pbnjay/memory"
)

// Identity is the same for all processes of a host.
func Identity() string {
	name, _ := os.Hostname()
	return name
}

// Ancestor returns the ID of the parent: these systems do not show another process's environment.
func Ancestor(func(environment, args []string) bool) int { return os.Getppid() }

// FreeMemory returns three quarters of all memory, since what these systems
// call free leaves out their caches.
func FreeMemory() int64 {
	if total := memory.TotalMemory(); total > 0 {
		return int64(total / 4 * 3)
	}
	return math.MaxInt64
}

// Discard leaves the memory to the collector.
func Discard([]byte) {}

// Cores returns nil: threads cannot be pinned here.
func Cores() []int { return nil }

// Pin does nothing.
func Pin(int) {}

// AwaitReadable sleeps.
func AwaitReadable(_ int, most time.Duration) { time.Sleep(most) }

// DieWithParent returns nil: a rank ends when it loses its connection.
func DieWithParent() *syscall.SysProcAttr { return nil }

// Private is true: each user has a temporary folder of their own here.
func Private(os.FileInfo) bool { return true }
