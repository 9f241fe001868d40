package packed

// Requests numbers a lane's sends and receives, and knows which of them have
// been waited for.
type Requests struct {
	next   int64
	base   int64  // every request below base has been waited for
	open   int    // requests not waited for
	waited []bool // by request, from base; shorter where the rest are open
}

// Add returns the number of a new request.
func (r *Requests) Add() int64 {
	r.open++
	r.next++
	return r.next - 1
}

// Open returns how many requests have not been waited for.
func (r *Requests) Open() int { return r.open }

// Oldest returns the lowest number that an open or a future request has.
func (r *Requests) Oldest() int64 { return r.base }

// Are reports whether the open requests are exactly the n from first on.
func (r *Requests) Are(first int64, n int) bool {
	return first == r.base && n == r.open && first+int64(n) == r.next
}

// CloseAll notes a wait for every open request.
func (r *Requests) CloseAll() {
	r.base = r.next
	r.open = 0
	r.waited = r.waited[:0]
}

// Close notes a wait for request n, and reports whether it was the first.
func (r *Requests) Close(n int64) bool {
	i := int(n - r.base)
	if i < 0 {
		return false
	}
	if i == 0 && len(r.waited) == 0 {
		r.base++
		r.open--
		return true
	}
	for len(r.waited) <= i {
		r.waited = append(r.waited, false)
	}
	if r.waited[i] {
		return false
	}
	r.waited[i] = true
	r.open--
	if r.open == 0 {
		r.CloseAll()
	}
	for len(r.waited) > 0 && r.waited[0] {
		r.waited = r.waited[1:]
		r.base++
	}
	return true
}
