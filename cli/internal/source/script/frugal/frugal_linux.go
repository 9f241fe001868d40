package frugal

import (
	"io"
	"log"
	"syscall"
)

const (
	reservation = 4 << 30
	// ample is a limit under which the reservation takes nothing from the largest job.
	ample = 24 << 30
)

func init() {
	var given syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &given) != nil || given.Cur >= ample {
		return
	}
	lowered := syscall.Rlimit{Cur: min(given.Cur, reservation), Max: given.Max}
	if syscall.Setrlimit(syscall.RLIMIT_AS, &lowered) != nil {
		return
	}
	writer := log.Writer()
	log.SetOutput(io.Discard) // Starlark would report its failure
	Restore = func() {
		log.SetOutput(writer)
		_ = syscall.Setrlimit(syscall.RLIMIT_AS, &given) // a process may always return to its own hard limit
	}
}
