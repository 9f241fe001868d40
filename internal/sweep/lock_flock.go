//go:build linux || darwin

package sweep

import (
	"errors"
	"os"
	"syscall"
)

// inUse locks a file until it is closed, or reports that another process has.
// Some cluster file systems have no locks, which is no reason to stop.
func inUse(f *os.File) bool {
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
