package coll

import "iter"

// Args is a call as one rank sees it. Ranks are those of the [Comm] that comes with it.
//
// Src is the rank's input and Dst its output, each empty where the rank has
// none. In place they overlap: both are ranges of the dst buffer, which holds
// all blocks. In a bcast they are the same.
type Args struct {
	Src, Dst Span
	// Count is that of the call. The lengths in a v-collective are those of
	// SrcBlocks and DstBlocks.
	Count  int
	Root   int
	DType  DType
	Op     Operator
	Memory Memory // of this rank's Src and Dst
	Vector Vector
	Params Params
	Nodes  *Placement
	// Hardware is that of the call. It is zero unless the algorithm has UsesHardware.
	Hardware Hardware
	// Set tells which ranks of the whole team these are; Subset is set if the
	// call has an active set. The Comm already has only its members.
	Set    ActiveSet
	Subset bool
	// Repeat counts the earlier starts of this same call, as of a persistent
	// request. Scratch keeps its contents from one start to the next.
	Repeat int
	// Displaced is set if the blocks of a v-collective do not lie one after
	// the other from the start of their buffer, on some rank.
	Displaced bool

	srcBlocks, dstBlocks *Blocks
	layout               *Layout // of an alltoallv with blocks, as it was called
}

// InPlace reports whether the rank's input and output share a buffer.
func (a Args) InPlace() bool { return a.Src.Buf == a.Dst.Buf && a.Src.Buf != 0 }

// Bytes returns the size of a span in bytes.
func (a Args) Bytes(s Span) int { return s.Len * a.DType.Size() }

// SrcBlocks returns Src cut into the blocks of c's ranks.
func (a Args) SrcBlocks(c Comm) Blocks { return cut(a.Src, c.Size(), a.srcBlocks) }

// DstBlocks returns Dst cut into the blocks of c's ranks.
func (a Args) DstBlocks(c Comm) Blocks { return cut(a.Dst, c.Size(), a.dstBlocks) }

// WithBlocks returns the arguments of a v-collective with the given blocks. A
// side that is not cut into blocks takes the zero value.
func (a Args) WithBlocks(src, dst Blocks) Args {
	a.srcBlocks, a.dstBlocks = &src, &dst
	a.layout = nil
	return a
}

func cut(s Span, n int, given *Blocks) Blocks {
	if given != nil {
		return *given
	}
	return s.Split(n)
}

// A Layout gives a valid call its meaning on each member: the buffers, where
// input and output lie in them, and what the output must hold.
type Layout struct {
	call    Call
	members ActiveSet
	root    int // as a member
	index   int // the call's number in its program
	// bounds places the blocks of a v-collective. In an alltoallv they are the
	// packed blocks of all inputs, one member after the other.
	bounds    *bounds
	displaced bool
	nodes     *Placement
}

func newLayout(call Call, index int) *Layout {
	l := &Layout{call: call, members: call.Members(), index: index, nodes: call.placement()}
	l.displaced = call.isDisplaced()
	if call.Collective.Rooted() {
		l.root = l.members.Member(call.Root)
	}
	switch {
	case call.Collective == Alltoallv && call.Counts != nil:
		l.bounds = packedBounds(call.Counts)
	case call.Collective != Alltoallv && (call.Counts != nil || call.Displs != nil):
		l.bounds = call.bounds(0, output)
	}
	return l
}

// block returns the offset and length of a member's block among all blocks.
func (l *Layout) block(member int) (off, n int) {
	if l.bounds == nil {
		return member * l.call.Count, l.call.Count
	}
	return l.bounds.starts[member], l.bounds.ends[member] - l.bounds.starts[member]
}

// sentFrom returns where in its input one member keeps what an alltoall sends to another.
func (l *Layout) sentFrom(from, to int) int {
	switch row := from * l.members.Size; {
	case l.call.Displs != nil:
		return l.call.blockStarts(from, input)[to]
	case l.bounds != nil:
		return l.bounds.starts[row+to] - l.bounds.starts[row]
	}
	return to * l.call.Count
}

func (l *Layout) length(e extent, member int) int {
	switch e {
	case vector:
		return l.call.Count
	case ownBlock:
		_, n := l.block(member)
		return n
	case allBlocks:
		if l.bounds != nil {
			return l.bounds.extent()
		}
		return l.members.Size * l.call.Count
	default:
		return 0
	}
}

// Args returns the arguments of a member, without parameters.
func (l *Layout) Args(member int) Args {
	c, m := &l.call, &meanings[l.call.Collective]
	a := Args{Count: c.Count, Root: l.root, DType: c.DType, Op: c.Op, Vector: c.Vector, Nodes: l.nodes, Set: l.members,
		Subset: c.Set != ActiveSet{}}
	a.Displaced = l.displaced
	a.Hardware = c.Hardware
	a.Memory = c.MemoryOf(l.members.Rank(member))
	a.Src.Buf, a.Dst.Buf = SrcBuffer.At(l.index), DstBuffer.At(l.index)
	isRoot := member == l.root
	if isRoot || !m.rootIn {
		a.Src.Len = l.length(m.in, member)
	}
	if isRoot || !m.rootOut {
		a.Dst.Len = l.length(m.out, member)
	}
	srcBounds, dstBounds := l.bounds, l.bounds
	if c.Collective == Alltoallv && (c.Counts != nil || c.Displs != nil) {
		srcBounds, dstBounds = c.bounds(member, input), c.bounds(member, output)
		a.Src.Len, a.Dst.Len = srcBounds.extent(), dstBounds.extent()
	}
	switch {
	case c.Collective == Bcast:
		a.Src = a.Dst
	case c.InPlace && m.in != nothing && (isRoot || !c.Collective.Rooted()):
		a.Src.Buf = a.Dst.Buf
		if m.in == ownBlock {
			a.Src.Off, _ = l.block(member)
		}
		if m.out == ownBlock && !c.resultAtFront() {
			a.Dst.Off, _ = l.block(member)
		}
	}
	if srcBounds != nil {
		a = a.WithBlocks(a.Src.splitAt(srcBounds), a.Dst.splitAt(dstBounds))
		if c.Collective == Alltoallv {
			a.layout = l
		}
	}
	return a
}

// A Piece says what one range of a member's buffers must hold when it returns:
// the inputs of members First to Last, reduced in that order, each taken from
// offset From of that member's input.
type Piece struct {
	At          Span
	First, Last int
	From        int
}

// Expected yields the pieces of a member's result, in the order of their blocks.
func (l *Layout) Expected(member int) iter.Seq[Piece] {
	a, last := l.Args(member), l.members.Size-1
	own := 0
	if meanings[l.call.Collective].out == ownBlock {
		own, _ = l.block(member)
	}
	return func(yield func(Piece) bool) {
		switch l.call.Collective {
		case Bcast, Scatter, Scatterv:
			if a.InPlace() { // the root must keep all of its input
				a.Dst, own = a.Src, 0
			}
			yield(Piece{a.Dst, l.root, l.root, own})
		case Reduce, Allreduce, ReduceScatter, ReduceScatterv:
			yield(Piece{a.Dst, 0, last, own})
		case Scan:
			yield(Piece{a.Dst, 0, member, 0})
		case Exscan:
			if member > 0 {
				yield(Piece{a.Dst, 0, member - 1, 0})
			} else if a.InPlace() { // MPI leaves the first member's buffer as it was
				yield(Piece{a.Dst, 0, 0, 0})
			}
		case Allgather, Allgatherv, Gather, Gatherv, Alltoall, Alltoallv:
			blocks := cut(a.Dst, last+1, a.dstBlocks)
			for from := 0; from <= last && a.Dst.Len > 0; from++ {
				piece := Piece{At: blocks.At(from), First: from, Last: from}
				if meanings[l.call.Collective].in == allBlocks {
					piece.From = l.sentFrom(from, member)
				}
				if !yield(piece) {
					return
				}
			}
		case Barrier, Fanin, Fanout:
		}
	}
}

// HasInput reports whether a member's Src holds data when the call starts.
func (l *Layout) HasInput(member int) bool {
	return member == l.root || !meanings[l.call.Collective].rootIn
}

// Awaited returns the members, first to last, that must have entered a
// barrier, fanin or fanout before the given one may return from it.
func (l *Layout) Awaited(member int) (first, last int) {
	switch c := l.call.Collective; {
	case c == Barrier, c == Fanin && member == l.root:
		return 0, l.members.Size - 1
	case c == Fanout:
		return l.root, l.root
	}
	return member, member
}
