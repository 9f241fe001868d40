// Package dl calls C libraries that are loaded at run time, without cgo.
package dl

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"unsafe"
)

// ErrUnavailable is why Load fails in a build that cannot load libraries.
var ErrUnavailable = errors.New(
	"this build cannot load C libraries: use one for Linux on amd64 or arm64, made without the nopurego tag")

// A Func is a C function that takes and returns integers and pointers.
type Func struct {
	// Name is its symbol.
	Name    string
	address uintptr
}

// Address returns the function as a C pointer.
func (f *Func) Address() uintptr { return f.address }

// Load opens a library for good, and looks up functions in it by name.
func Load(file string, functions map[string]*Func) error {
	runtime.LockOSThread() // dlerror tells only the thread that failed
	defer runtime.UnlockOSThread()
	library, err := open(file)
	if err != nil {
		return err
	}
	for name, f := range functions {
		f.Name = name
		if f.address, err = lookup(library, name); err != nil {
			return fmt.Errorf("%s has no function %s", file, name)
		}
	}
	return nil
}

// A Caller makes calls without allocating. It is for one goroutine.
type Caller struct {
	function, result uintptr
	args             [11]uintptr
}

// Call calls f. The bits of the result beyond its C type are undefined.
func (c *Caller) Call(f *Func, args ...uintptr) uintptr {
	c.function = f.address
	return c.call(copy(c.args[:], args))
}

// A Block is room for a C struct or for results. It lies on the heap, where
// it does not move; its user keeps it alive for as long as C may use it.
type Block struct{ words [32]uint64 }

// NewBlock returns a block of zeros.
//
//go:noinline
func NewBlock() *Block { return new(Block) }

// Bytes returns the block's memory.
func (b *Block) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(b)), unsafe.Sizeof(*b)) }

// At returns the address of an offset.
func (b *Block) At(offset int) uintptr { return uintptr(unsafe.Pointer(b)) + uintptr(offset) }

// Set writes a 64-bit field.
func (b *Block) Set(offset int, v uintptr) {
	binary.NativeEndian.PutUint64(b.Bytes()[offset:], uint64(v))
}

// Set32 writes a 32-bit field.
func (b *Block) Set32(offset int, v uint32) { binary.NativeEndian.PutUint32(b.Bytes()[offset:], v) }

// Get reads a 64-bit field.
func (b *Block) Get(offset int) uintptr {
	return uintptr(binary.NativeEndian.Uint64(b.Bytes()[offset:]))
}

// Get32 reads a 32-bit field.
func (b *Block) Get32(offset int) int {
	return int(int32(binary.NativeEndian.Uint32(b.Bytes()[offset:])))
}

// Memory returns n bytes that C has allocated.
func Memory(address uintptr, n int) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), n)
}

// String returns a copy of a C string.
func String(address uintptr) string {
	n := 0
	for address != 0 && Memory(address, n+1)[n] != 0 {
		n++
	}
	return string(Memory(address, n))
}
