// Package ompi has the algorithms of Open MPI's coll/tuned, message for message,
// and its choice among them.
package ompi

import (
	"errors"
	"iter"
	"slices"
	"strconv"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// Algorithms has the algorithms of coll/tuned, and then its own choices.
var Algorithms = slices.Concat(
	allgathers, allreduces, alltoalls, barriers, bcasts, gathers, reduces, reduceScatters, scatters,
	[]*coll.Algorithm{
		allgatherDefault, allreduceDefault, alltoallDefault, barrierDefault, bcastDefault, gatherDefault,
		reduceDefault, reduceScatterDefault, blockDefault, scatterDefault,
	},
)

func declare(algorithms ...coll.Algorithm) []*coll.Algorithm {
	return pattern.Declare("Open MPI 4.1", algorithms...)
}

// A fallback refuses a call on which Open MPI runs another algorithm than the one that was asked for.
type fallback struct{ needs, instead string }

func (f fallback) Error() string {
	return "it needs " + f.needs + "; use " + f.instead + ", as Open MPI does"
}

func needsCount(a coll.Args, least int, instead string) error {
	if a.Count < least {
		return fallback{"at least " + strconv.Itoa(least) + " elements on this team", instead}
	}
	return nil
}

// twoRanks is the limit of every two_proc, which has no fallback.
func twoRanks(ranks int, _ coll.Args) error {
	if ranks != 2 {
		return errors.New("it needs two ranks, and Open MPI fails on any other team; use ompi_default")
	}
	return nil
}

// send and receive block, as MPI_Send and MPI_Recv do.
func send(c coll.Comm, peer int, s coll.Span) { c.Wait(c.Send(peer, s)) }

func receive(c coll.Comm, peer int, s coll.Span) { c.Wait(c.Recv(peer, s)) }

// step runs another collective as a part of the call a.
func step(c coll.Comm, alg *coll.Algorithm, a coll.Args, dst, src coll.Span, count int) {
	pattern.Call(c, alg, coll.Args{Src: src, Dst: dst, Count: count, DType: a.DType, Op: a.Op, Nodes: a.Nodes}, nil)
}

// SegsizeParam returns the parameter that [SegmentLength] reads.
func SegsizeParam(preset int) coll.Param {
	return coll.Param{Name: "segsize", Default: preset, Bytes: true, Try: []int{16, 102},
		Doc: "bytes in a segment; 0 for the whole vector"}
}

// SegmentLength returns the elements in a segment, rounded as Open MPI does.
func SegmentLength(a coll.Args) int {
	size, elem := a.Params.Int("segsize"), a.DType.Size()
	if size < elem || size >= a.Count*elem {
		return a.Count
	}
	if size%elem > elem/2 {
		return size/elem + 1
	}
	return size / elem
}

// segment returns the part of a vector that starts at an element, and has the given length if so much is left.
func segment(vector coll.Span, at, length int) coll.Span {
	return vector.Slice(min(at, vector.Len), min(at+length, vector.Len))
}

// relay ends a step of recursive doubling at distance d on a team that is no
// power of two. Where the upper half of a group of 2d ranks is cut short, only
// some of the lower half had a partner, and they pass on what they got.
func relay(c coll.Comm, d int, got coll.Span) {
	me := c.Rank()
	partners := c.Size() - me/(2*d)*(2*d) - d
	if partners <= 0 || partners >= d || me&d != 0 {
		return
	}
	for e := d / 2; e > 0; e /= 2 {
		switch lower := me % e; {
		case lower >= partners || lower+e < partners:
		case me&e == 0:
			send(c, me+e, got)
		default:
			receive(c, me-e, got)
		}
	}
}

// others yields every other rank, in rank order.
func others(c coll.Comm) iter.Seq[int] {
	return func(yield func(int) bool) {
		for peer := range c.Size() {
			if peer != c.Rank() && !yield(peer) {
				return
			}
		}
	}
}

// onRoot returns s on rank 0, and nothing on the others.
func onRoot(c coll.Comm, s coll.Span) coll.Span {
	if c.Rank() > 0 {
		return coll.Span{}
	}
	return s
}
