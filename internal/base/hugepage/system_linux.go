package hugepage

import "syscall"

const canMap = true

// advise only gives a hint, so a refusal is of no concern.
func advise(b []byte) { _ = syscall.Madvise(b, syscall.MADV_HUGEPAGE) }

func mapMemory(size int) ([]byte, error) {
	return syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
}

// unmapMemory fails only for memory that is not from mapMemory.
func unmapMemory(b []byte) { _ = syscall.Munmap(b) }
