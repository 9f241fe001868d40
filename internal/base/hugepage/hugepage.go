// Package hugepage allocates large slices on huge pages where the system has
// them. A simulation of a million ranks otherwise spends most of its time in
// page faults and TLB misses.
package hugepage

import "unsafe"

// least is the size from which huge pages pay.
const least = 4 << 20

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), cap(s)*int(unsafe.Sizeof(*new(T))))
}

// Make is make([]T, n).
func Make[T any](n int) []T {
	s := make([]T, n)
	if b := bytesOf(s); len(b) >= least {
		advise(b)
	}
	return s
}

// Reserve is make([]T, n, capacity) for a T without pointers, and must be undone
// with Free. A large one lies outside Go's heap: what is never touched then
// costs nothing, and gives the collector no room to let garbage grow.
func Reserve[T any](n, capacity int) ([]T, error) {
	size := capacity * int(unsafe.Sizeof(*new(T)))
	if size < least || !canMap {
		return make([]T, n, capacity), nil
	}
	b, err := mapMemory(size)
	if err != nil {
		return nil, err
	}
	advise(b)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), capacity)[:n], nil
}

// Free ends the use of a slice from Reserve, and of every pointer into it.
func Free[T any](s []T) {
	if b := bytesOf(s); len(b) >= least && canMap {
		unmapMemory(b)
	}
}
