package addrspace

import (
	"fmt"
	"os"
	"syscall"
)

func limit() int64 {
	var l syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &l) != nil {
		return Unlimited
	}
	return int64(min(l.Cur, Unlimited))
}

// used returns the size of the address space, or 0 if there is no /proc.
func used() int64 {
	text, _ := os.ReadFile("/proc/self/statm")
	var pages int64
	_, _ = fmt.Sscan(string(text), &pages)
	return pages * int64(os.Getpagesize())
}
