//go:build !nopurego

package dl

import "unsafe"

// cgocall is the runtime's way into C, which purego takes too.
//
//go:linkname cgocall runtime.cgocall
func cgocall(function uintptr, arg unsafe.Pointer) int32

// trampoline is the address of the assembly routine that makes a Caller's call.
var trampoline uintptr

// call passes up to six arguments in their registers. purego copies 32 of them
// three times, and a small message waits for three calls.
func (c *Caller) call(n int) uintptr {
	if n > 6 {
		return c.callPortably(n)
	}
	cgocall(trampoline, unsafe.Pointer(c))
	return c.result
}
