package ompi

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// A shape returns the parent and the children of a rank in a tree rooted at 0.
type shape func(me, ranks int, params coll.Params) (parent int, children []int)

// declareOMPIBcast declares Open MPI's one segmented broadcast on a given tree.
func declareOMPIBcast(name, summary string, tree shape, params ...coll.Param) coll.Algorithm {
	return coll.Algorithm{
		Collective: coll.Bcast, Name: name, Summary: summary,
		Params: append([]coll.Param{segsizeParam(0)}, params...),
		Run: func(c coll.Comm, a coll.Args) {
			c = c.Shift(a.Root)
			parent, children := tree(c.Rank(), c.Size(), a.Params)
			segmentedBcast(c, a.Dst, segmentLength(a), parent, children)
		},
	}
}

// segmentedBcast passes each segment to all children while the next arrives.
func segmentedBcast(c coll.Comm, vector coll.Span, length, parent int, children []int) {
	segment := func(at int) coll.Span { return vector.Slice(at, min(at+length, vector.Len)) }
	receive := func(at int) coll.Request {
		if c.Rank() == 0 || at >= vector.Len {
			return coll.Request{}
		}
		return c.Recv(parent, segment(at))
	}
	sends, arriving := make([]coll.Request, len(children)), receive(0)
	for at := 0; at < vector.Len; at += length {
		next := receive(at + length)
		c.Wait(arriving)
		for i, child := range children {
			sends[i] = c.Send(child, segment(at))
		}
		c.Wait(sends...)
		arriving = next
	}
}

var bcastBinomial = declareOMPIBcast("ompi_binomial", "segments go down a binomial tree, nearest child first",
	func(me, ranks int, _ coll.Params) (parent int, children []int) {
		for d := 1; me+d < ranks; d *= 2 {
			if d > me {
				children = append(children, me+d)
			}
		}
		return me - pattern.PowerUpTo(me, 2), children
	})

// In Open MPI's binary tree the ranks fill one level after the other, and a
// rank's children are one and two level widths further on.
var bcastBinary = declareOMPIBcast("ompi_binary_tree", "segments go down a binary tree",
	func(me, ranks int, _ coll.Params) (parent int, children []int) {
		width := pattern.PowerUpTo(me+1, 2)
		for child := me + width; child < ranks && len(children) < 2; child += width {
			children = append(children, child)
		}
		if parent = me - width/2; parent >= width-1 {
			parent -= width / 2
		}
		return parent, children
	})

var bcastChain = declareOMPIBcast("ompi_chain", "segments go down several chains that hang on the root",
	func(me, ranks int, params coll.Params) (int, []int) { return chains(me, ranks, params.Int("fanout")) },
	coll.Param{Name: "fanout", Default: 4, Try: []int{1, 2, 3}, Doc: "number of chains, held within 1 to 32"})

var bcastPipeline = declareOMPIBcast("ompi_pipeline", "segments go down one chain",
	func(me, ranks int, _ coll.Params) (int, []int) { return chains(me, ranks, 1) })

// chains splits the ranks after the root into n consecutive runs.
func chains(me, ranks, n int) (parent int, children []int) {
	runs := coll.Span{Off: 1, Len: ranks - 1}.Split(max(1, min(n, 32, ranks-1)))
	parent = me - 1
	for i := range runs.Len() {
		run := runs.At(i)
		if me == 0 {
			children = append(children, run.Off)
		}
		if me == run.Off {
			parent = 0
		}
		if me >= run.Off && me+1 < run.End() {
			children = append(children, me+1)
		}
	}
	return parent, children
}
