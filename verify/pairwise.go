package verify

import (
	"fmt"
	"slices"
	"sync"
)

// pairings has the rows that have been made, by the sizes of their axes.
var pairings sync.Map

// pairwise is pairUp, whose result the caller must not change.
func pairwise(sizes []int) [][]int {
	rows, _ := pairings.LoadOrStore(fmt.Sprint(sizes), sync.OnceValue(func() [][]int { return pairUp(sizes) }))
	return rows.(func() [][]int)()
}

// pairUp returns rows that give each axis a value below its size, such that
// every pair of values of any two axes is in some row. It is greedy: each row
// starts from a missing pair, and its other values cover as many more as they can.
func pairUp(sizes []int) [][]int {
	type choice struct{ axis, value int }
	starts, total := make([]int, len(sizes)), 0
	for axis, size := range sizes {
		starts[axis] = total
		total += size
	}
	table := make([]bool, total*total)
	covered := func(a, b choice) *bool { return &table[(starts[a.axis]+a.value)*total+starts[b.axis]+b.value] }
	var rows [][]int
	complete := func(chosen []choice) {
		row := make([]int, len(sizes))
		for axis, size := range sizes {
			if slices.ContainsFunc(chosen, func(c choice) bool { return c.axis == axis }) {
				continue
			}
			best, most := choice{}, -1
			for i := range size {
				// Ties go round, so that no value is favoured once its pairs are covered.
				c, gain := choice{axis, (i + len(rows)/(axis+1)) % size}, 0
				for _, other := range chosen {
					if !*covered(c, other) {
						gain++
					}
				}
				if gain > most {
					best, most = c, gain
				}
			}
			chosen = append(chosen, best)
		}
		for _, a := range chosen {
			row[a.axis] = a.value
			for _, b := range chosen {
				*covered(a, b) = true
			}
		}
		rows = append(rows, row)
	}
	// The longest axes first, since they decide how many rows there must be.
	order := make([]int, len(sizes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return sizes[b] - sizes[a] })
	for i, a := range order {
		for _, b := range order[i+1:] {
			for n := range sizes[a] * sizes[b] {
				if pair := [2]choice{{a, n / sizes[b]}, {b, n % sizes[b]}}; !*covered(pair[0], pair[1]) {
					complete(pair[:])
				}
			}
		}
	}
	return rows
}
