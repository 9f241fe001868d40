// Package heap is a binary heap that, unlike container/heap, does not box its items.
package heap

// Push adds x to the heap h, whose least item by less is h[0].
func Push[T any](h []T, x T, less func(a, b *T) bool) []T {
	h = append(h, x)
	for i := len(h) - 1; i > 0 && less(&h[i], &h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
	return h
}

// Pop removes the least item of a heap that is not empty.
func Pop[T any](h []T, less func(a, b *T) bool) ([]T, T) {
	least, n := h[0], len(h)-1
	h[0], h = h[n], h[:n]
	for i, child := 0, 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && less(&h[child+1], &h[child]) {
			child++
		}
		if !less(&h[child], &h[i]) {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	return h, least
}
