package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/collsim/collsim/coll"
)

// The loops of the assembly routines. S, U and F are signed, unsigned and
// floating-point. The loop for 64-bit elements follows that for 32-bit ones.
const (
	sumF32 = iota
	sumF64
	sum32
	sum64
	prodF32
	prodF64
	prod32
	prod64
	minF32
	minF64
	minS32
	minS64
	minU32
	minU64
	maxF32
	maxF64
	maxS32
	maxS64
	maxU32
	maxU64
	divideF32
	divideF64
	land32
	land64
	lor32
	lor64
	lxor32
	lxor64
	band
	bor
	bxor
)

// block is the bytes that one turn of a loop takes.
const block = 128

// The routines take a positive multiple of block. A loop that divides reads one element of b.
//
//go:noescape
func loop256(loop int, dst, a, b *byte, n int)

//go:noescape
func loop512(loop int, dst, a, b *byte, n int)

// widest returns the bits of the widest vectors that the processor has, or 0.
func widest() int {
	switch {
	case cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ:
		return 512
	case cpu.X86.HasAVX2:
		return 256
	}
	return 0
}

func loopFor(d coll.DType, op coll.Operator) (loop int, ok bool) {
	if loop, ok := map[coll.Operator]int{coll.BAnd: band, coll.BOr: bor, coll.BXor: bxor}[op]; ok {
		return loop, true
	}
	byClass := map[coll.Operator][3]int{
		coll.Sum:  {Signed: sum32, Unsigned: sum32, Float: sumF32},
		coll.Prod: {Signed: prod32, Unsigned: prod32, Float: prodF32},
		coll.Min:  {Signed: minS32, Unsigned: minU32, Float: minF32},
		coll.Max:  {Signed: maxS32, Unsigned: maxU32, Float: maxF32},
		coll.LAnd: {land32, land32}, coll.LOr: {lor32, lor32}, coll.LXor: {lxor32, lxor32},
	}[op]
	return byClass[ClassOf(d)] + d.Size()/8, d.Size() == 4 || d.Size() == 8
}

func runLoop(width, loop int, dst, a, b *byte, n int) {
	if width == 512 {
		loop512(loop, dst, a, b, n)
	} else {
		loop256(loop, dst, a, b, n)
	}
}

// vectorised returns a kernel that leaves to the portable one only what does not fill a block.
func vectorised(width int, d coll.DType, op coll.Operator, portable Func) Func {
	loop, ok := loopFor(d, op)
	if !ok || width == 0 {
		return portable
	}
	return func(dst, a, b []byte) {
		n := len(dst) &^ (block - 1)
		if n > 0 {
			runLoop(width, loop, &dst[0], &a[:n][0], &b[:n][0], n)
		}
		if n < len(dst) {
			portable(dst[n:], a[n:], b[n:])
		}
	}
}

// divideVectors divides whole blocks, and returns how many bytes it has done.
func divideVectors(width int, d coll.DType, s []byte, by int64) int {
	n := len(s) &^ (block - 1)
	single := float32(by)
	double := float64(by)
	switch {
	case n == 0 || width == 0:
		return 0
	case d == coll.Float32:
		runLoop(width, divideF32, &s[0], &s[0], (*byte)(unsafe.Pointer(&single)), n)
	case d == coll.Float64:
		runLoop(width, divideF64, &s[0], &s[0], (*byte)(unsafe.Pointer(&double)), n)
	default:
		return 0
	}
	return n
}
