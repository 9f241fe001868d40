package schedule

import (
	"bufio"
	"cmp"
	"fmt"
	"hash/maphash"
	"io"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/collsim/collsim/coll"
)

// Write writes a program as a schedule file, one operation on each line.
// ranksPerNode is for [coll.Schedule.RanksPerNode]; 0 keeps that of a stored schedule.
func Write(w io.Writer, p *coll.Program, ranksPerNode int) error {
	hasLater := make([]bool, p.Ranks())
	for rank := range hasLater {
		var err error
		if hasLater[rank], err = startsDiffer(p, rank); err != nil {
			return err
		}
	}
	header := encodeHeader(p, ranksPerNode)
	if header.needsVersion2() || slices.Contains(hasLater, true) {
		header.Version = 2
	}
	top, err := json.Marshal(&header)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s,\n \"programs\": [", top[:len(top)-1])
	for rank, later := range hasLater {
		fmt.Fprintf(out, "%s\n  ", comma(rank))
		if err := writeRank(out, p, rank, later); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "]}")
	return out.Flush()
}

func encodeHeader(p *coll.Program, ranksPerNode int) fileHeader {
	h := fileHeader{Format: formatName, Version: 1, RanksPerNode: ranksPerNode, LongerReceives: p.LongerReceives()}
	if s := p.Stored(); s != nil {
		h.RanksPerNode = cmp.Or(ranksPerNode, s.RanksPerNode)
	}
	h.fileCall = fileCall{
		Collective: noCollective, Ranks: new(p.Ranks()), Count: new(0), DType: new(dtypeName(p.DType())),
	}
	for i, part := range p.Parts() {
		if i == 0 {
			h.fileCall = encodeCall(&part.Call)
		} else {
			h.With = append(h.With, encodeCall(&part.Call))
		}
	}
	return h
}

func (h *fileHeader) needsVersion2() bool {
	needs := func(c fileCall) bool { return c.Displs != nil || c.MPILayout }
	return h.RanksPerNode != 0 || h.LongerReceives || needs(h.fileCall) || slices.ContainsFunc(h.With, needs)
}

// start returns what a rank does in the start that follows so many others.
func start(p *coll.Program, rank, repeat int) (coll.RankProgram, error) {
	if s := p.Stored(); s != nil {
		programs, _ := s.Start(repeat)
		return programs[rank], nil
	}
	return p.RankAfter(rank, repeat)
}

// startsDiffer reports whether a rank does something else in its second start than in its first.
func startsDiffer(p *coll.Program, rank int) (bool, error) {
	if s := p.Stored(); s != nil {
		return s.Later != nil && !reflect.DeepEqual(s.Programs[rank], s.Later[rank]), nil
	}
	first, err := digest(p, rank, 0)
	if err != nil {
		return false, err
	}
	second, err := digest(p, rank, 1)
	return first != second, err
}

var digestSeed = maphash.MakeSeed()

// digest hashes what an algorithm's rank does in one start, without keeping it.
func digest(p *coll.Program, rank, repeat int) (uint64, error) {
	var h maphash.Hash
	h.SetSeed(digestSeed)
	r := coll.Recorder{Repeat: repeat, Visit: func(op *coll.Op) {
		maphash.WriteComparable(&h, [...]coll.Span{op.Dst, op.A, op.B})
		maphash.WriteComparable(&h, [...]int64{int64(op.Kind), int64(op.Peer), op.Tag, op.N})
		maphash.WriteComparable(&h, [...]bool{op.Buffered, op.Gaps})
		for _, list := range [...][]int{op.After, op.AfterStart} {
			maphash.WriteComparable(&h, len(list))
			for _, index := range list {
				maphash.WriteComparable(&h, index)
			}
		}
	}}
	err := r.Record(p, rank)
	for _, scratch := range r.Scratch {
		maphash.WriteComparable(&h, scratch)
	}
	return h.Sum64(), err
}

func comma(i int) string { return ","[:min(i, 1)] }

func writeRank(out *bufio.Writer, p *coll.Program, rank int, hasLater bool) error {
	fmt.Fprint(out, "{")
	if err := writeStart(out, p, rank, 0, hasLater); err != nil {
		return err
	}
	if hasLater {
		fmt.Fprint(out, ",\n   \"later\": {")
		if err := writeStart(out, p, rank, 1, hasLater); err != nil {
			return err
		}
		fmt.Fprint(out, "}")
	}
	_, err := out.WriteString("}")
	return err
}

// writeStart writes the fields of a [fileStart].
func writeStart(out *bufio.Writer, p *coll.Program, rank, repeat int, hasLater bool) error {
	program, err := start(p, rank, repeat)
	if err != nil {
		return err
	}
	// An algorithm's allocations in the call's memory space become one buffer, unless that
	// would hide a span that leaves its own, or move what one start leaves for the next.
	merge := p.Stored() == nil && !hasLater && !overrunsScratch(program)
	memory := p.MemoryOf(rank, coll.DstBuffer.At(0), nil)
	homes := make([]coll.Span, len(program.Scratch))
	var more []fileScratch
	length := 0
	for i, s := range program.Scratch {
		if s.Memory == memory && (merge || i == 0) {
			homes[i] = coll.Span{Buf: coll.ScratchBuffer.At(0), Off: length}
			length += s.Len
		} else {
			more = append(more, fileScratch{s.Len, memoryName(s.Memory)})
			homes[i].Buf = coll.ScratchBuffer.At(len(more))
		}
	}
	// A span of no buffer counts as host memory, so scratch can stand for it only there.
	emptyInScratch := len(p.Parts()) > 0 && memory == coll.Host
	place := func(s coll.Span) *fileSpan {
		switch kind, i := s.Buf.Kind(), s.Buf.Index(); {
		case kind == coll.ScratchBuffer && i < len(homes):
			s.Buf, s.Off = homes[i].Buf, s.Off+homes[i].Off
		case kind == coll.NoBuffer && s.Len == 0 && emptyInScratch:
			s = coll.Span{Buf: coll.ScratchBuffer.At(0)}
		}
		return (*fileSpan)(&s)
	}
	fmt.Fprintf(out, "\"scratch\": %d, ", length)
	if len(more) > 0 {
		text, err := json.Marshal(more)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\"more_scratch\": %s, ", text)
	}
	fmt.Fprint(out, "\"ops\": [")
	for i := range program.Ops {
		text, err := json.Marshal(new(encodeOp(&program.Ops[i], place)))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n    %s", comma(i), text)
	}
	_, err = out.WriteString("]")
	return err
}

func overrunsScratch(program coll.RankProgram) bool {
	for i := range program.Ops {
		spans, n := program.Ops[i].Spans()
		for _, s := range spans[:n] {
			if s.Buf.Kind() != coll.ScratchBuffer {
				continue
			}
			if at := s.Buf.Index(); at >= len(program.Scratch) || s.Off < 0 || s.End() > program.Scratch[at].Len {
				return true
			}
		}
	}
	return false
}
