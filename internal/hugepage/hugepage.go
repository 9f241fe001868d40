// Package hugepage allocates large slices on huge pages where the system has
// them. A simulation of a million ranks otherwise spends most of its time in
// page faults and TLB misses.
package hugepage

import "unsafe"

// least is the size from which huge pages pay.
const least = 4 << 20

// Make is make([]T, n, capacity).
func Make[T any](n, capacity int) []T {
	s := make([]T, n, capacity)
	if size := capacity * int(unsafe.Sizeof(*new(T))); size >= least {
		advise(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), size))
	}
	return s
}

// Extend adds n zero items to a slice that has never been shortened, doubling
// its capacity if need be.
func Extend[T any](s []T, n int) []T {
	if len(s)+n > cap(s) {
		s = append(Make[T](0, 2*(len(s)+n)), s...)
	}
	return s[:len(s)+n]
}
