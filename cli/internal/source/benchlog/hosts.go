package benchlog

import (
	"maps"
	"slices"
)

// A seat is a rank, and the group that NCCL_TESTS_SPLIT put it in.
type seat struct{ group, rank int }

// A hostList has the host of each rank, as start-up lines list them.
type hostList map[seat]string

// add records where a rank runs. A rank that is listed again starts another job.
func (h *hostList) add(s seat, host string) {
	if _, again := (*h)[s]; again || *h == nil {
		*h = hostList{}
	}
	(*h)[s] = host
}

// place gives a table its team, if every rank was listed. Of several groups, the team is the first.
func (h hostList) place(t *Table) {
	seats := slices.SortedFunc(maps.Keys(h), func(a, b seat) int {
		return slices.Compare([]int{a.rank, a.group}, []int{b.rank, b.group})
	})
	if len(seats) == 0 || seats[len(seats)-1].rank >= len(seats) {
		return
	}
	var nodes []int
	numbers := map[string]int{}
	groups := map[int]bool{}
	for _, s := range seats {
		groups[s.group] = true
		if s.group != seats[0].group {
			continue
		}
		if _, seen := numbers[h[s]]; !seen {
			numbers[h[s]] = len(numbers)
		}
		nodes = append(nodes, numbers[h[s]])
	}
	if t.Ranks > len(nodes) {
		return
	}
	if t.Ranks == 0 {
		t.Ranks = len(nodes)
	}
	t.Nodes = nodes[:t.Ranks]
	if len(groups) > 1 {
		t.note("%d groups ran at once, and the team is the first; a link that they shared seems slower than it is",
			len(groups))
	}
}
