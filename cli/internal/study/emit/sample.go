package emit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/mix"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/format/mpi"
)

// The limits, in operations: of one call, of a count with all its roots and modes, and of all counts of a team.
const (
	mostInCall   = 500_000
	mostInSample = 3_000_000
	mostInAll    = 400_000_000
)

var errLong = errors.New("the call has too many operations")

// A sample is what an algorithm does for one count, with every root and in both modes.
type sample struct {
	// shape is a digest of all but the offsets and lengths, and values has those.
	shape  uint64
	values []int
	ops    int
	// calls counts those that are supported, and refusal is the reason for one that is not.
	calls   int
	refusal error
	// listings and rooms are as in [mpi.Family], with indices of values. They are kept only on request.
	listings [][2]*mpi.Listing
	rooms    []int
}

// A sampler runs an algorithm on one team.
type sampler struct {
	*Source
	ctx  context.Context
	call coll.Call
	// spent counts operations, and counts has those that were sampled.
	spent  int
	counts map[int]bool
	// size is that of the latest sample, as a hint for the next.
	size int
}

// calls yields the programs of a count by root and mode. A program is nil where the error is.
func (s *sampler) calls(count int, visit func(root, mode int, p *coll.Program, err error) error) error {
	kind, roots := s.call.Collective, 1
	if kind.Rooted() {
		roots = s.call.Ranks
	}
	for root := range roots {
		for mode, inPlace := range []bool{false, true} {
			if inPlace && !kind.HasInPlace() || s.InPlace != nil && kind.HasInPlace() && *s.InPlace != inPlace ||
				s.Root != nil && kind.Rooted() && *s.Root != root {
				continue
			}
			call := s.call
			call.Count = count
			call.Root, call.InPlace = root, inPlace
			p, err := s.Bind(call)
			if err := visit(root, mode, p, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*coll.UnsupportedError](err)
	return refused
}

// take samples a count.
func (s *sampler) take(count int, keep bool) (*sample, error) {
	out := &sample{values: make([]int, 0, s.size)}
	if keep && s.call.Collective.Rooted() {
		out.listings = make([][2]*mpi.Listing, s.call.Ranks)
	} else if keep {
		out.listings = make([][2]*mpi.Listing, 1)
	}
	err := s.calls(count, func(root, mode int, p *coll.Program, err error) error {
		if isRefusal(err) {
			out.refusal = err
			return nil
		} else if err != nil {
			return err
		}
		out.calls++
		out.note(root, mode)
		listing, err := out.add(p, keep)
		if keep {
			out.listings[root][mode] = listing
		}
		if err == nil && out.ops > mostInSample {
			return fmt.Errorf("its roots together take more than %s operations: give fewer ranks, or one root",
				units.Count(mostInSample))
		}
		return errors.Join(err, s.ctx.Err())
	})
	s.size = len(out.values)
	s.counts[count] = true
	s.spent += out.ops + 50
	if err == nil && s.spent > mostInAll {
		err = fmt.Errorf("its offsets are not known after %s operations: give fewer ranks", units.Count(mostInAll))
	}
	return out, err
}

func (s *sample) note(numbers ...int) {
	for _, n := range numbers {
		s.shape = (s.shape + uint64(n) + 1) * mix.Golden
		s.shape ^= s.shape >> 29
	}
}

// A rankSample takes in the operations of one rank.
type rankSample struct {
	*sample
	// used has how far each scratch buffer is used, and in lists the values that are offsets in one.
	used []int
	in   []scratchOffset
	// copies has the spans for the copies of buffered sends, one after the other.
	copies int
	kept   []coll.Op
}

type scratchOffset struct{ value, buffer int }

// add takes in all ranks of a program.
func (s *sample) add(p *coll.Program, keep bool) (*mpi.Listing, error) {
	listing := &mpi.Listing{AtFront: p.Parts()[0].Call.MPILayout, LongerReceives: p.LongerReceives()}
	r, limit := &rankSample{sample: s}, s.ops+mostInCall
	recorder := coll.Recorder{Visit: func(op *coll.Op) {
		s.ops++
		if s.ops > limit {
			panic(errLong)
		}
		r.visit(op, keep)
	}}
	for rank := range p.Ranks() {
		*r = rankSample{sample: s, used: r.used[:0], in: r.in[:0]}
		s.ops++
		if err := recorder.Record(p, rank); errors.Is(err, errLong) {
			return nil, errLong
		} else if err != nil {
			return nil, err
		}
		r.end()
		if keep {
			s.rooms = append(s.rooms, len(s.values)-1)
			listing.Programs = append(listing.Programs, coll.RankProgram{Ops: r.kept})
		}
	}
	return listing, nil
}

func (r *rankSample) visit(op *coll.Op, keep bool) {
	r.note(int(op.Kind), op.Peer, int(op.Tag), len(op.After), len(op.AfterStart))
	r.note(op.After...)
	r.note(op.AfterStart...)
	own := coll.Op{Kind: op.Kind, Buffered: op.Buffered, Peer: op.Peer, Tag: op.Tag}
	switch op.Kind {
	case coll.OpSend:
		own.A = r.span(op.A)
		if op.Buffered {
			own.Dst = r.span(coll.Span{Off: r.copies, Len: op.A.Len})
			r.copies += op.A.Len
		}
	case coll.OpRecv:
		own.Dst = r.span(op.Dst)
	case coll.OpCopy:
		own.Dst, own.A = r.span(op.Dst), r.span(op.A)
	case coll.OpReduce:
		own.Dst, own.A = r.span(op.Dst), r.span(op.A)
		own.B = r.span(op.B)
		for i, operand := range [...]coll.Span{op.A, op.B} {
			if operand == op.Dst { // the steps differ then
				r.note(i)
			}
		}
	case coll.OpNop, coll.OpCalc, coll.OpDivide:
	}
	if keep {
		own.After, own.AfterStart = slices.Clone(op.After), slices.Clone(op.AfterStart)
		r.kept = append(r.kept, own)
	}
}

// span adds the values of a span, and returns it with their indices. Spans of no buffer share a scratch buffer.
func (r *rankSample) span(s coll.Span) coll.Span {
	kind, at := s.Buf.Kind(), len(r.values)
	if kind == coll.NoBuffer || kind == coll.ScratchBuffer {
		buffer := 0
		if kind == coll.ScratchBuffer {
			buffer = 1 + s.Buf.Index()
		}
		kind = coll.ScratchBuffer
		for len(r.used) <= buffer {
			r.used = append(r.used, 0)
		}
		if s.Len > 0 {
			r.used[buffer] = max(r.used[buffer], s.End())
		}
		r.in = append(r.in, scratchOffset{at, buffer})
	}
	r.note(int(kind))
	r.values = append(r.values, s.Off, s.Len)
	return coll.Span{Buf: kind.At(0), Off: at, Len: at + 1}
}

// end puts the scratch buffers one after the other, and adds their total as a value.
func (r *rankSample) end() {
	total := 0
	for i, n := range r.used {
		r.used[i] = total
		total += n
	}
	for _, offset := range r.in {
		r.values[offset.value] += r.used[offset.buffer]
	}
	r.values = append(r.values, total)
	r.note(-1)
}
