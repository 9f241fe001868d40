package hugepage

import "syscall"

// advise only gives a hint, so a refusal is of no concern.
func advise(b []byte) { _ = syscall.Madvise(b, syscall.MADV_HUGEPAGE) }
