package verify

import "github.com/collsim/collsim/internal/base/hugepage"

// A slab hands out slices. Once those add up to much, it cuts them from huge pages, which spares most page faults.
type slab[T any] struct {
	rest  []T
	given int
}

func (s *slab[T]) take(n int) []T {
	const much = 1 << 19
	s.given += n
	if len(s.rest) < n {
		if s.given < much || n > much/8 {
			return make([]T, n)
		}
		s.rest = hugepage.Make[T](much)
	}
	part := s.rest[:n:n]
	s.rest = s.rest[n:]
	return part
}

// arena holds items by number, from 1, in pages that never move.
type arena[T any] struct {
	pages []*[pageSize]T
	used  int32
	free  []int32
	slab  slab[T]
}

const pageSize = 1 << 10

func (a *arena[T]) reset()    { a.used, a.free = 0, a.free[:0] }
func (a *arena[T]) size() int { return int(a.used) }

func (a *arena[T]) at(id int32) *T { return &a.pages[uint32(id)/pageSize][uint32(id)%pageSize] }

// add returns an item whose contents are arbitrary.
func (a *arena[T]) add() (int32, *T) {
	if n := len(a.free); n > 0 {
		id := a.free[n-1]
		a.free = a.free[:n-1]
		return id, a.at(id)
	}
	a.used++
	if int(a.used/pageSize) == len(a.pages) {
		a.pages = append(a.pages, (*[pageSize]T)(a.slab.take(pageSize)))
	}
	return a.used, a.at(a.used)
}

func (a *arena[T]) remove(id int32) { a.free = append(a.free, id) }
