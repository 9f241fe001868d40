//go:build !linux

package addrspace

// Other systems do not enforce a limit.
func limit() int64 { return Unlimited }

func used() int64 { return 0 }
