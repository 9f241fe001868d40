package packed

// Pages tells which bytes of a call's scratch in host memory are new to the process each time, and so
// have to be faulted in. It follows glibc's malloc, which keeps freed memory for the next call unless
// a block is very long, or the free memory has grown to twice the longest block.
type Pages struct {
	total, longest int64
	buffers        map[int]*extent
}

// An extent is a buffer's length, and the range that has been written.
type extent struct{ length, from, to int64 }

// Up to alwaysKept bytes a block stays with the process, and from neverKept on it goes back to the system.
const (
	alwaysKept = 128 << 10
	neverKept  = 32 << 20
)

// Allocate notes a buffer.
func (p *Pages) Allocate(buffer int, bytes int64) {
	if bytes <= alwaysKept {
		return
	}
	if p.buffers == nil {
		p.buffers = map[int]*extent{}
	}
	p.buffers[buffer] = &extent{length: bytes}
	p.total, p.longest = min(p.total+bytes, 1<<62-1), max(p.longest, bytes)
}

// Touch notes that a range of a buffer is written, and returns the flags and the size of that operation, or 0.
func (p *Pages) Touch(buffer int, from, to int64) (flags Flags, bytes int64) {
	e := p.buffers[buffer]
	if e == nil || from >= to || e.length < neverKept && p.total/2 < p.longest {
		return 0, 0
	}
	if e.length < neverKept {
		flags = OnHeap
	}
	if e.from == e.to {
		e.from, e.to = from, from
	}
	before := e.to - e.from
	e.from, e.to = min(e.from, from), max(e.to, to)
	return flags, e.to - e.from - before
}
