package algos

import (
	"errors"

	"github.com/collsim/collsim/algos/internal/ompi"
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// han holds Open MPI's coll/han, which from version 5 takes over from
// coll/tuned on several nodes. The ranks that talk across nodes are those with
// the root's index on their node. Tuned decides each step by the size of its
// own team, except where a segmented call needs a step that does not block.
var han = pattern.Declare("Open MPI 5.0",
	declareHan(coll.Allgather, "gather in each node, allgather among the leaders, bcast in each node", hanAllgather),
	declareHan(coll.Allreduce, "overlapping segments: reduce in each node and among the leaders, then bcast back",
		hanAllreduce, hanParams...),
	declareHan(coll.Barrier, "a barrier in each node, one among the leaders, and one in each node again", hanBarrier),
	declareHan(coll.Bcast, "overlapping segments: bcast among the leaders, then in each node", hanBcast, hanParams...),
	declareHan(coll.Gather, "gather in each node, then among the leaders", hanGather),
	declareHan(coll.Reduce, "overlapping segments: reduce in each node, then among the leaders",
		hanReduce, hanParams...),
	declareHan(coll.Scatter, "scatter among the leaders, then in each node", hanScatter),
)

var hanParams = []coll.Param{
	ompi.SegsizeParam(64 << 10),
	pattern.SwitchParam("simple", 0, "run each step once on the whole vector, as coll/tuned chooses"),
}

// levels is one rank's view of a call under han.
type levels struct {
	coll.Args
	// leads is set if this rank talks across nodes.
	leads bool
	// rootNode and rootLocal are the root's ranks among the leaders and in its node.
	rootNode, rootLocal int
}

func declareHan(kind coll.Collective, summary string, run func(coll.Comm, *levels), p ...coll.Param) coll.Algorithm {
	takesUneven := kind == coll.Allreduce || kind == coll.Barrier
	limits := evenNodes
	if takesUneven {
		limits = "several nodes, one of them with several ranks"
	}
	return coll.Algorithm{
		Collective: kind, Name: "ompi_han", Summary: summary, Params: p, UsesPlacement: true,
		Limits: limits,
		Supports: func(ranks int, a coll.Args) error {
			if hasEvenNodes(ranks, a) || takesUneven && hasTwoLevels(ranks, a) {
				return nil
			}
			return errors.New("it needs " + limits + "; use ompi_default, as Open MPI does")
		},
		Run: func(c coll.Comm, a coll.Args) {
			l := &levels{Args: a}
			l.rootNode, l.rootLocal = a.Nodes.Node(a.Root)
			_, local := a.Nodes.Node(c.Rank())
			l.leads = local == l.rootLocal
			run(c, l)
		},
	}
}

// call runs one of Open MPI's algorithms on the view c.
func (l *levels) call(c coll.Comm, kind coll.Collective, name string, inner coll.Args, settings coll.Settings) {
	if kind == coll.Scatter {
		inner.Count = inner.Dst.Len
	}
	pattern.Call(c, pattern.Named(ompi.Algorithms, kind, name), within(l.Args, inner, c.Size(), 1), settings)
}

// inNode and amongLeaders run tuned's choice. Only the root's output counts in
// a gather or a reduce, and only its input in a scatter.
func (l *levels) inNode(c coll.Comm, kind coll.Collective, dst, src coll.Span) {
	l.tuned(c.Node(l.Nodes), kind, dst, src, l.rootLocal)
}

func (l *levels) amongLeaders(c coll.Comm, kind coll.Collective, dst, src coll.Span) {
	if l.leads {
		l.tuned(c.Rail(l.Nodes), kind, dst, src, l.rootNode)
	}
}

func (l *levels) tuned(c coll.Comm, kind coll.Collective, dst, src coll.Span, root int) {
	switch kind {
	case coll.Gather, coll.Reduce:
		dst = rootOnly(c, root, dst)
	case coll.Scatter:
		src = rootOnly(c, root, src)
	}
	l.call(c, kind, "ompi_default", vectorArgs(dst, src, root), nil)
}

// scratch returns room for n elements on a leader, and nothing on other ranks.
func (l *levels) scratch(c coll.Comm, n int) coll.Span {
	if !l.leads {
		return coll.Span{}
	}
	return c.Scratch(n)
}

// rootFirst returns the leaders as coll/libnbc numbers them: the root changes places with the first.
func (l *levels) rootFirst(c coll.Comm) coll.Comm {
	c = c.Rail(l.Nodes)
	swap := func(i int) int {
		if i == 0 || i == l.rootNode {
			return l.rootNode - i
		}
		return i
	}
	return c.View(c.Size(), swap(c.Rank()), swap)
}

// nonblockingBcast is coll/libnbc's choice of bcast among the leaders.
func (l *levels) nonblockingBcast(c coll.Comm, vector, _ coll.Span) {
	name := "ompi_binomial"
	if l.Nodes.Nodes() <= 4 {
		name = "ompi_basic_linear"
	}
	l.call(l.rootFirst(c), coll.Bcast, name, vectorArgs(vector, vector, 0), nil)
}

// nonblockingReduce is coll/libnbc's choice of reduce among the leaders.
func (l *levels) nonblockingReduce(c coll.Comm, sum, _ coll.Span) {
	nodes := l.Nodes.Nodes()
	if nodes > 2 && sum.Len >= pattern.PowerUpTo(nodes, 2) {
		c = c.Rail(l.Nodes)
		l.call(c, coll.Reduce, "ompi_rabenseifner", vectorArgs(rootOnly(c, l.rootNode, sum), sum, l.rootNode), nil)
		return
	}
	c = l.rootFirst(c)
	inner := vectorArgs(rootOnly(c, 0, sum), sum, 0)
	if nodes == 2 && l.Bytes(sum) >= 64<<10 {
		l.call(c, coll.Reduce, "ompi_pipeline", inner, coll.Settings{"segsize": 8 << 10})
	} else {
		l.call(c, coll.Reduce, "ompi_binomial", inner, nil)
	}
}

// A hanStep works on one segment of the input, and of the vector that the steps hand on.
type hanStep struct {
	acrossNodes bool
	run         func(c coll.Comm, sum, src coll.Span)
}

// overlap takes the segments through the steps in rounds: in round t, step s
// works on segment t-s. A leader's steps across nodes run beside those in its
// node, and a round ends when all have.
func (l *levels) overlap(c coll.Comm, sum coll.Span, steps ...hanStep) {
	length := ompi.SegmentLength(l.Args)
	segments := pattern.CeilDiv(l.Count, length)
	round := 0
	due := func(s int) bool { return s <= round && round-s < segments }
	run := func(c coll.Comm, s int) {
		at := (round - s) * length
		end := min(at+length, l.Count)
		steps[s].run(c, sum.Slice(at, end), l.Src.Slice(at, end))
	}
	inNode := func(c coll.Comm) {
		for s, step := range steps {
			if !step.acrossNodes && due(s) {
				run(c, s)
			}
		}
	}
	for ; round < segments+len(steps)-1; round++ {
		var lanes []func(coll.Comm)
		for s, step := range steps {
			if l.leads && step.acrossNodes && due(s) {
				lanes = append(lanes, func(c coll.Comm) { run(c.Channel(s), s) })
			}
		}
		if len(lanes) == 0 {
			inNode(c)
		} else {
			c.Lanes(append(lanes, inNode)...)
		}
	}
}

func (l *levels) reduceInNode(c coll.Comm, sum, src coll.Span) { l.inNode(c, coll.Reduce, sum, src) }

func (l *levels) bcastInNode(c coll.Comm, vector, _ coll.Span) {
	l.inNode(c, coll.Bcast, vector, vector)
}

func hanAllreduce(c coll.Comm, l *levels) {
	if l.Params.Bool("simple") {
		l.inNode(c, coll.Reduce, l.Dst, l.Src)
		l.amongLeaders(c, coll.Allreduce, l.Dst, l.Dst)
		l.inNode(c, coll.Bcast, l.Dst, l.Dst)
	} else {
		l.overlap(c, l.Dst, hanStep{false, l.reduceInNode}, hanStep{true, l.nonblockingReduce},
			hanStep{true, l.nonblockingBcast}, hanStep{false, l.bcastInNode})
	}
	pattern.Average(c, l.Args, l.Dst)
}

func hanBcast(c coll.Comm, l *levels) {
	if l.Params.Bool("simple") {
		l.amongLeaders(c, coll.Bcast, l.Dst, l.Dst)
		l.inNode(c, coll.Bcast, l.Dst, l.Dst)
		return
	}
	l.overlap(c, l.Dst, hanStep{true, l.nonblockingBcast}, hanStep{false, l.bcastInNode})
}

func hanReduce(c coll.Comm, l *levels) {
	sum := l.Dst
	if c.Rank() != l.Root {
		sum = l.scratch(c, l.Count)
	}
	if l.Params.Bool("simple") {
		l.inNode(c, coll.Reduce, sum, l.Src)
		l.amongLeaders(c, coll.Reduce, sum, sum)
	} else {
		l.overlap(c, sum, hanStep{false, l.reduceInNode}, hanStep{true, l.nonblockingReduce})
	}
	pattern.Average(c, l.Args, l.Dst)
}

func hanBarrier(c coll.Comm, l *levels) {
	var none coll.Span
	l.inNode(c, coll.Barrier, none, none)
	l.amongLeaders(c, coll.Barrier, none, none)
	l.inNode(c, coll.Barrier, none, none)
}

func hanAllgather(c coll.Comm, l *levels) {
	ours := l.scratch(c, l.Nodes.Size(0)*l.Count)
	l.inNode(c, coll.Gather, ours, l.Src)
	if l.leads {
		all := byNode(c, l.Args, l.Dst)
		l.amongLeaders(c, coll.Allgather, all, ours)
		sortBlocks(c, l.Args, l.Dst, all, l.Nodes.RankAt)
	}
	l.inNode(c, coll.Bcast, l.Dst, l.Dst)
}

func hanGather(c coll.Comm, l *levels) {
	ours, all := l.scratch(c, l.Nodes.Size(0)*l.Count), byNode(c, l.Args, l.Dst)
	l.inNode(c, coll.Gather, ours, l.Src)
	l.amongLeaders(c, coll.Gather, all, ours)
	sortBlocks(c, l.Args, l.Dst, all, l.Nodes.RankAt)
}

func hanScatter(c coll.Comm, l *levels) {
	ours, all := l.scratch(c, l.Nodes.Size(0)*l.Count), byNode(c, l.Args, l.Src)
	sortBlocks(c, l.Args, all, l.Src, l.Nodes.Position)
	l.amongLeaders(c, coll.Scatter, ours, all)
	own := l.Dst
	if l.InPlace() { // the root has its block, and must not write to its input
		own = ours.Split(l.Nodes.Size(0)).At(l.rootLocal)
	}
	l.inNode(c, coll.Scatter, own, ours)
}
