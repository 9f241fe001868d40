package hugepage

// Map returns n bytes, which must be given back with Unmap. Where the system
// allows it they lie outside Go's heap, however few they are.
func Map(n int) ([]byte, error) {
	if !canMap {
		return make([]byte, n), nil
	}
	b, err := mapMemory(n)
	if err == nil {
		advise(b)
	}
	return b, err
}

// Unmap gives back what Map returned.
func Unmap(b []byte) { unmapMemory(b) }
