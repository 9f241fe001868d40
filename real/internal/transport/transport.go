// Package transport is what a rank needs of the layer that moves its messages.
package transport

import (
	"errors"
	"unsafe"
)

// A Region is a range of host or device memory.
type Region struct {
	// Host is the memory itself, unless Device gives its address on a GPU.
	Host   []byte
	Device uintptr
	Len    int
}

// OnHost returns the region of a slice.
func OnHost(b []byte) Region { return Region{Host: b, Len: len(b)} }

// Slice returns n bytes from an offset on.
func (r Region) Slice(off, n int) Region {
	if r.Device != 0 {
		return Region{Device: r.Device + uintptr(off), Len: n}
	}
	return OnHost(r.Host[off : off+n : off+n])
}

// Address returns where the region starts. It does not keep Go memory alive.
func (r Region) Address() uintptr {
	if r.Device != 0 {
		return r.Device
	}
	return uintptr(unsafe.Pointer(unsafe.SliceData(r.Host)))
}

// A Message is a persistent send or receive.
type Message struct {
	Send bool
	Peer int
	// ID pairs a send with its receive, which has the same length. At most one
	// message with an ID is in flight from one rank to another.
	ID   uint32
	Data Region
	// Step is for the caller, and State for the endpoint.
	Step  int32
	State any
}

// An Endpoint is one rank's access to all ranks, itself included. It belongs
// to one goroutine. Once warm, only Prepare allocates.
type Endpoint interface {
	// Prepare readies a message for any number of starts.
	Prepare(m *Message) error
	// Start reports whether the message is complete already. If not, Poll will return it.
	Start(m *Message) (done bool, err error)
	// Poll moves data, and appends the messages that have completed.
	Poll(done []*Message) ([]*Message, error)
	// Sleep returns when Poll may have something to do, or sooner.
	Sleep() error
}

// ErrDeadlock is from Sleep, in a transport that can tell.
var ErrDeadlock = errors.New("deadlock: every rank waits for another")
