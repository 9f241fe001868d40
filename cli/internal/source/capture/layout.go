package capture

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/coll"
)

// This file turns bytes of a recorder's buffers into elements of src, dst and scratch.

// layoutOf returns where the input and the output of each rank lie.
func layoutOf(call coll.Call) (*coll.Layout, error) {
	idle := &coll.Algorithm{Collective: call.Collective, Name: "idle", Run: func(coll.Comm, coll.Args) {}}
	p, err := coll.Bind(idle, call, nil)
	if err != nil {
		return nil, err
	}
	return p.Parts()[0].Layout, nil
}

// bufferBytes returns the sizes of a rank's src and dst buffer.
func bufferBytes(a coll.Args) (src, dst int) {
	if a.InPlace() {
		return 0, max(a.Src.End(), a.Dst.End()) * a.DType.Size()
	}
	return a.Bytes(a.Src), a.Bytes(a.Dst)
}

// layOut converts all spans of a trace. It fails if a step takes only a part of an element.
func (t *trace) layOut(layout *coll.Layout, lines func(position) string) {
	for rank := range t.ranks {
		r := &t.ranks[rank]
		r.args = layout.Args(rank)
		if s := r.layOut(); s != nil {
			t.failure = &failure{
				outcome: declined, rank: rank, site: lines(s.at),
				text: "cuts an element into parts, which can be followed only for a type of one byte",
			}
			return
		}
	}
}

// An area is a range of bytes that becomes one scratch buffer.
type area struct {
	coll.Span
	scratch int // its number from 1, once it has one
}

func compareStarts(a area, s coll.Span) int {
	return cmp.Or(cmp.Compare(a.Buf, s.Buf), cmp.Compare(a.Off, s.Off))
}

// areas returns one for each allocation, and one for each array on the stack or among the static variables.
func (r *rankTrace) areas() []area {
	var all []area
	for _, steps := range r.calls {
		for i := range steps {
			for _, s := range steps[i].spans {
				if s.Buf > dstBuffer {
					all = append(all, area{Span: s})
				}
			}
		}
	}
	slices.SortFunc(all, func(a, b area) int { return compareStarts(a, b.Span) })
	width, merged := r.args.DType.Size(), all[:0]
	for _, a := range all {
		isAllocation := a.Buf >= firstAllocation
		if n := len(merged); n > 0 && merged[n-1].Buf == a.Buf {
			last := &merged[n-1]
			joins := (a.Off-last.Off)%width == 0 && (isAllocation || a.Off == last.End())
			if joins || a.Off < last.End() {
				last.Len = max(last.Len, a.End()-last.Off)
				continue
			}
		} else if isAllocation { // offsets then read as in the code
			a.Span = coll.Span{Buf: a.Buf, Off: a.Off % width, Len: a.End() - a.Off%width}
		}
		merged = append(merged, a)
	}
	return merged
}

// layOut returns the first step that is not in whole elements, or nil.
func (r *rankTrace) layOut() *step {
	width, areas := r.args.DType.Size(), r.areas()
	for _, steps := range r.calls {
		blank := -1 // the scratch buffer that is never given data
		for i := range steps {
			for k := range steps[i].spans {
				s := &steps[i].spans[k]
				switch s.Buf {
				case srcBuffer:
					s.Buf = coll.SrcBuffer.At(0)
				case dstBuffer:
					s.Buf = coll.DstBuffer.At(0)
				case noData:
					if blank < 0 {
						blank = len(r.scratch)
						r.scratch = append(r.scratch, 0)
					}
					if steps[i].kind == sendStep || steps[i].kind == recvStep {
						widest := coll.Complex128.Size()
						s.Len = (s.Len + widest - 1) / widest * widest
					}
					*s = coll.Span{Buf: coll.ScratchBuffer.At(blank), Off: r.scratch[blank] * width, Len: s.Len}
					r.scratch[blank] += s.Len / width
				default:
					r.place(s, areas)
				}
				if s.Off%width != 0 || s.Len%width != 0 {
					return &steps[i]
				}
				s.Off /= width
				s.Len /= width
			}
		}
		r.used = append(r.used, len(r.scratch))
	}
	return nil
}

// place moves a span into the scratch buffer of its area.
func (r *rankTrace) place(s *coll.Span, areas []area) {
	i, exact := slices.BinarySearchFunc(areas, *s, compareStarts)
	if !exact {
		i--
	}
	a := &areas[i]
	if a.scratch == 0 {
		r.scratch = append(r.scratch, a.Len/r.args.DType.Size())
		a.scratch = len(r.scratch)
	}
	s.Buf = coll.ScratchBuffer.At(a.scratch - 1)
	s.Off -= a.Off
}
