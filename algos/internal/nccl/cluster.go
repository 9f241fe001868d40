package nccl

import (
	"math/bits"

	"github.com/collsim/collsim/coll"
)

// A cluster is what NCCL's search of the topology finds for a team. The search itself is
// not repeated here: a few rules give its results for nodes like a DGX. Rates are in GB/s.
type cluster struct {
	coll.Hardware
	ranks, nodes int
	fewest       int // ranks on a node
	// paths is how many rings fit side by side. A ring has rate, and a tree treeRate.
	paths          int
	rate, treeRate float64
	// switchRate is what each GPU gets of the switch for its sums.
	switchRate float64
	channels   int
}

const (
	pathsInNode = 12
	// The search tries no faster path than these, inside a node and between nodes.
	fastestInNode, fastestBetween = 60, 48
)

func newCluster(ranks int, a coll.Args) cluster {
	on := cluster{Hardware: a.Hardware.OrDefault(), ranks: ranks, nodes: a.Nodes.Nodes(), fewest: a.Nodes.Fewest()}
	link, gpus := float64(on.Link), float64(on.fewest)
	on.switchRate = min(link/(gpus+1), fastestInNode)
	if on.nodes == 1 {
		on.paths = pathsInNode
		on.rate = link / pathsInNode
		on.treeRate = on.rate
		if ranks == 2 {
			on.treeRate = min(2*on.rate, fastestInNode)
		}
		on.channels = 2 * on.paths
		return on
	}
	on.paths = min(on.fewest, on.NICs, 16)
	on.rate = float64(min(on.NIC, fastestBetween))
	on.switchRate = min(on.switchRate, on.rate)
	if on.paths < 8 && on.rate >= 40 { // two slower paths share each NIC
		on.paths *= 2
		on.rate /= 2
	}
	inNode := float64(fastestBetween)
	if on.fewest > 1 { // all GPUs of a node but one pass a path's data on over their links
		inNode = min(inNode, link*gpus/(gpus-1)/float64(on.paths))
	}
	on.rate = min(on.rate, inNode)
	on.treeRate = on.rate
	if on.nodes == 2 {
		on.treeRate = min(2*on.rate, inNode)
	}
	on.channels = 2 * on.paths
	return on
}

// lg returns the logarithm to the base 2, rounded down.
func lg(n int) int { return bits.Len(uint(n)) - 1 }

// roundUp returns the least multiple of unit that is no less than n.
func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// powerFrom returns the least power of two that is no less than n.
func powerFrom(n int) int { return 1 << bits.Len(uint(n-1)) }
