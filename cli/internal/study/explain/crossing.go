package explain

import "github.com/collsim/collsim/coll"

// groups divides the members of a call.
type groups struct {
	of    []int // by member
	sizes []int
}

// alone makes a group of each member.
func alone(call *coll.Call) groups { return homesOf(call, nil) }

// homesOf groups the members by their nodes. Without any, each has its own.
func homesOf(call *coll.Call, nodes []int) groups {
	set, number := call.Members(), map[int]int{}
	g := groups{of: make([]int, set.Size)}
	for member := range g.of {
		n, known := len(g.sizes), false
		if nodes != nil {
			node := nodes[set.Rank(member)]
			_, known = number[node]
			if !known {
				number[node] = n
			}
			n = number[node]
		}
		if !known {
			g.sizes = append(g.sizes, 0)
		}
		g.of[member] = n
		g.sizes[n]++
	}
	return g
}

// crossing returns the bytes that must enter, or leave, at least one of two or more groups.
func crossing(call *coll.Call, g groups) float64 {
	n, elem := float64(call.Bytes()), float64(call.DType.Size())
	switch kind, k := call.Collective, float64(len(g.sizes)); {
	case kind == coll.Allreduce:
		// For all to learn of all takes 2(k-1) one-way transfers of each element.
		return 2 * (k - 1) / k * n
	case !kind.HasBlocks():
		return n
	case kind == coll.Alltoall || kind == coll.Alltoallv:
		return exchanged(call, g) * elem
	}
	own := make([]float64, len(g.sizes))
	for member, group := range g.of {
		if call.Counts != nil {
			own[group] += float64(call.Counts[member]) * elem
		} else {
			own[group] += float64(call.Count) * elem
		}
	}
	if call.Collective.Rooted() {
		return n - own[g.of[call.Members().Member(call.Root)]]
	}
	most := 0.0
	for _, bytes := range own {
		most = max(most, bytes, n-bytes)
	}
	return most
}

// exchanged is crossing for an alltoall, in elements.
func exchanged(call *coll.Call, g groups) (most float64) {
	p := len(g.of)
	if call.Counts == nil {
		for _, size := range g.sizes {
			most = max(most, float64(size)*float64(p-size)*float64(call.Count))
		}
		return most
	}
	in, out := make([]float64, len(g.sizes)), make([]float64, len(g.sizes))
	for i, count := range call.Counts {
		if from, to := g.of[i/p], g.of[i%p]; from != to {
			out[from] += float64(count)
			in[to] += float64(count)
			most = max(most, out[from], in[to])
		}
	}
	return most
}
