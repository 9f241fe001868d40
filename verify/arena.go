package verify

// arena holds items by number, from 1, in pages that never move.
type arena[T any] struct {
	pages []*[pageSize]T
	used  int32
	free  []int32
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
		a.pages = append(a.pages, new([pageSize]T))
	}
	return a.used, a.at(a.used)
}

func (a *arena[T]) remove(id int32) { a.free = append(a.free, id) }
