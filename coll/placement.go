package coll

import (
	"fmt"
	"slices"

	"github.com/collsim/collsim/internal/base/units"
)

// BlockNodes fills one node after the other with ppn ranks, for [Call.Nodes].
func BlockNodes(ranks, ppn int) []int {
	nodes := make([]int, ranks)
	for r := range nodes {
		nodes[r] = r / ppn
	}
	return nodes
}

// CyclicNodes deals ranks in turn to as many nodes as BlockNodes would use.
func CyclicNodes(ranks, ppn int) []int {
	nodes, n := make([]int, ranks), (ranks-1)/ppn+1
	for r := range nodes {
		nodes[r] = r % n
	}
	return nodes
}

// blockSize returns the ppn with which BlockNodes gives nodes, or 0.
func blockSize(nodes []int) int {
	ppn := slices.IndexFunc(nodes, func(n int) bool { return n != 0 })
	if ppn < 0 {
		return len(nodes)
	}
	for rank, n := range nodes {
		if ppn == 0 || n != rank/ppn {
			return 0
		}
	}
	return ppn
}

func placementFlags(nodes []int) string {
	if ppn := blockSize(nodes); ppn > 0 {
		return fmt.Sprintf(" --ppn %d", ppn)
	}
	ppn := 0
	for _, n := range nodes {
		if n == nodes[0] {
			ppn++
		}
	}
	if slices.Equal(nodes, CyclicNodes(len(nodes), ppn)) {
		return fmt.Sprintf(" --ppn %d --placement cyclic", ppn)
	}
	return " --placement " + units.Ints(nodes)
}

// A Placement says which ranks of a [Comm] share a node. Nodes are numbered in
// the order of their first ranks, and a node's ranks in ascending order.
type Placement struct {
	ranks, ppn int // all there is to a regular placement
	known      bool
	// For any other placement:
	node, position []int // by rank; position is in the list below
	byNode         []int // the ranks, node after node
	start          []int // by node: where it begins in byNode
}

// EvenPlacement returns ranks that fill one node after the other, ppn on each.
func EvenPlacement(ranks, ppn int) *Placement {
	return &Placement{ranks: ranks, ppn: min(ppn, ranks), known: true}
}

// placement returns the placement of the call's members.
func (c *Call) placement() *Placement {
	set := c.Members()
	if c.Nodes == nil {
		return &Placement{ranks: set.Size, ppn: set.Size}
	}
	if ppn := blockSize(c.Nodes); ppn > 0 && c.Set == (ActiveSet{}) {
		return EvenPlacement(c.Ranks, ppn)
	}
	p := &Placement{ranks: set.Size, known: true, node: make([]int, set.Size), position: make([]int, set.Size),
		byNode: make([]int, set.Size)}
	number, sizes := map[int]int{}, []int{}
	for i := range set.Size {
		n, ok := number[c.Nodes[set.Rank(i)]]
		if !ok {
			n, sizes = len(sizes), append(sizes, 0)
			number[c.Nodes[set.Rank(i)]] = n
		}
		p.node[i], p.position[i] = n, sizes[n]
		sizes[n]++
	}
	p.start = prefixSums(sizes)
	for i, n := range p.node {
		p.position[i] += p.start[n]
		p.byNode[p.position[i]] = i
	}
	return p
}

// Known is false when no placement was given, and all ranks count as one node.
func (p *Placement) Known() bool { return p.known }

// Nodes returns the number of nodes.
func (p *Placement) Nodes() int {
	if p.node == nil {
		return (p.ranks-1)/p.ppn + 1
	}
	return len(p.start) - 1
}

// Node returns the node of a rank, and the rank's index on that node.
func (p *Placement) Node(rank int) (node, local int) {
	if p.node == nil {
		return rank / p.ppn, rank % p.ppn
	}
	return p.node[rank], p.position[rank] - p.start[p.node[rank]]
}

// Rank is the inverse of Node. A node's leader is its rank with index 0.
func (p *Placement) Rank(node, local int) int { return p.RankAt(p.first(node) + local) }

// Size returns the number of ranks on a node.
func (p *Placement) Size(node int) int { return p.first(node+1) - p.first(node) }

// Fewest returns the number of ranks on the emptiest node.
func (p *Placement) Fewest() int {
	fewest := p.Size(p.Nodes() - 1)
	for node := 0; p.node != nil && node < p.Nodes(); node++ {
		fewest = min(fewest, p.Size(node))
	}
	return fewest
}

// Position returns where a rank stands when all are listed node after node.
func (p *Placement) Position(rank int) int {
	if p.node == nil {
		return rank
	}
	return p.position[rank]
}

// RankAt is the inverse of Position.
func (p *Placement) RankAt(position int) int {
	if p.node == nil {
		return position
	}
	return p.byNode[position]
}

// Grouped reports whether every node holds consecutive ranks.
func (p *Placement) Grouped() bool { return slices.IsSorted(p.node) }

func (p *Placement) first(node int) int {
	if p.node == nil {
		return min(node*p.ppn, p.ranks)
	}
	return p.start[node]
}
