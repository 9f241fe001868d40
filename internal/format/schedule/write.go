package schedule

import (
	"bufio"
	"cmp"
	"fmt"
	"hash/maphash"
	"io"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/spans"
)

// Write writes a program as a schedule file, one operation on each line.
// ranksPerNode is for [coll.Schedule.RanksPerNode]; 0 keeps that of a stored schedule.
func Write(w io.Writer, p *coll.Program, ranksPerNode int) error {
	header := encodeHeader(p, ranksPerNode)
	newer := header.needsVersion2()
	hasLater := make([]bool, p.Ranks())
	for rank := range hasLater {
		first, firstErr := summarise(p, rank, 0)
		second, secondErr := summarise(p, rank, 1)
		if err := cmp.Or(firstErr, secondErr); err != nil {
			return err
		}
		hasLater[rank] = first != second
		newer = newer || hasLater[rank] || first.needsVersion2
	}
	if newer {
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
	needs := func(c fileCall) bool { return c.Displs != nil || c.MPILayout || c.Hardware != hardwareText{} }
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

var digestSeed = maphash.MakeSeed()

// A summary tells apart what a rank does in two starts.
type summary struct {
	digest        uint64
	needsVersion2 bool
}

// summarise goes through what a rank does in one start, without keeping it.
func summarise(p *coll.Program, rank, repeat int) (s summary, err error) {
	var h maphash.Hash
	h.SetSeed(digestSeed)
	r := coll.Recorder{Repeat: repeat, Visit: func(op *coll.Op) {
		if needsVersion2(op) {
			s.needsVersion2 = true
			maphash.WriteComparable(&h, op.Class)
			maphash.WriteComparable(&h, [...]uint8{op.CPU, op.NIC})
		}
		maphash.WriteComparable(&h, [...]coll.Span{op.Dst, op.A, op.B})
		maphash.WriteComparable(&h, [...]int64{int64(op.Kind), int64(op.Peer), op.Tag, op.N})
		maphash.WriteComparable(&h, [...]bool{op.Buffered, op.Gaps, op.InMessage})
		for _, list := range [...][]int{op.After, op.AfterStart} {
			maphash.WriteComparable(&h, len(list))
			for _, index := range list {
				maphash.WriteComparable(&h, index)
			}
		}
	}}
	err = r.Record(p, rank)
	for _, scratch := range r.Scratch {
		maphash.WriteComparable(&h, scratch)
	}
	s.digest = h.Sum64()
	return s, err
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
	merge := p.Stored() == nil && !hasLater
	if merge {
		_, outside := spans.FirstOutside(p, rank, program)
		merge = outside == nil
	}
	ops, several := fold(program.Ops)
	unused := map[coll.Buffer]bool{} // the file needs no buffer for a message of several spans
	for i := range several {
		unused[cmp.Or(ops[i].A.Buf, ops[i].Dst.Buf)] = true
	}
	memory := p.MemoryOf(rank, coll.DstBuffer.At(0), nil)
	homes := make([]coll.Span, len(program.Scratch))
	var more []fileScratch
	length := 0
	for i, s := range program.Scratch {
		if unused[coll.ScratchBuffer.At(i)] {
			continue
		}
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
	place := func(s coll.Span) fileSpan {
		switch kind, i := s.Buf.Kind(), s.Buf.Index(); {
		case kind == coll.ScratchBuffer && i < len(homes):
			s.Buf, s.Off = homes[i].Buf, s.Off+homes[i].Off
		case kind == coll.NoBuffer && s.Len == 0 && emptyInScratch:
			s = coll.Span{Buf: coll.ScratchBuffer.At(0)}
		}
		return fileSpan(s)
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
	for i := range ops {
		text, err := json.Marshal(new(encodeOp(&ops[i], several[i], place)))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n    %s", comma(i), text)
	}
	_, err = out.WriteString("]")
	return err
}
