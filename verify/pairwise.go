package verify

import (
	"fmt"
	"slices"
	"sync"
)

type pairCache struct {
	mutex sync.Mutex
	known map[string][][]int
}

func (c *pairCache) rows(axes []int) [][]int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := fmt.Sprint(axes)
	if c.known == nil {
		c.known = map[string][][]int{}
	}
	if c.known[key] == nil {
		c.known[key] = pairwise(axes)
	}
	return c.known[key]
}

// pairwise returns rows that give each axis a value below its size, such that
// every pair of values of any two axes is in some row. It is greedy: each row
// starts from a missing pair, and its other values cover as many more as they can.
func pairwise(sizes []int) [][]int {
	type choice struct{ axis, value int }
	covered := map[[2]choice]bool{}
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
					if !covered[[2]choice{c, other}] {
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
				covered[[2]choice{a, b}] = true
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
				if pair := [2]choice{{a, n / sizes[b]}, {b, n % sizes[b]}}; !covered[pair] {
					complete(pair[:])
				}
			}
		}
	}
	return rows
}
