package traces

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	"github.com/collsim/collsim/coll"
)

// WriteSchedule writes a program as a schedule file, one operation on each line.
func WriteSchedule(w io.Writer, p *coll.Program) error {
	header := fileHeader{Format: scheduleFormat, Version: scheduleVersion}
	header.fileCall = fileCall{Collective: noCollective, Ranks: p.Ranks(), Count: new(0), DType: p.DType().String(), Op: coll.Sum.String()}
	for i, part := range p.Parts() {
		if i == 0 {
			header.fileCall = encodeCall(&part.Call)
		} else {
			header.With = append(header.With, encodeCall(&part.Call))
		}
	}
	top, err := json.Marshal(header)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s,\n \"programs\": [", top[:len(top)-1])
	for rank := range p.Ranks() {
		if err := writeRank(out, p, rank, p.MemoryOf(rank, coll.DstBuffer.At(0), nil)); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "]}")
	return out.Flush()
}

func comma(i int) string { return ","[:min(i, 1)] }

func writeRank(out *bufio.Writer, p *coll.Program, rank int, memory coll.Memory) error {
	program, err := p.Rank(rank)
	if err != nil {
		return err
	}
	// An algorithm's allocations in the call's memory space become one buffer,
	// unless that would hide a span that leaves its own.
	merge := p.Stored() == nil && !overrunsScratch(program)
	length, homes, more := 0, make([]coll.Span, len(program.Scratch)), []fileScratch{}
	for i, s := range program.Scratch {
		if s.Memory == memory && (merge || i == 0) {
			homes[i], length = coll.Span{Buf: coll.ScratchBuffer.At(0), Off: length}, length+s.Len
		} else {
			more = append(more, fileScratch{s.Len, s.Memory.String()})
			homes[i].Buf = coll.ScratchBuffer.At(len(more))
		}
	}
	place := func(s coll.Span) *fileSpan {
		if s.Buf.Kind() == coll.ScratchBuffer && s.Buf.Index() < len(homes) {
			s.Buf, s.Off = homes[s.Buf.Index()].Buf, s.Off+homes[s.Buf.Index()].Off
		} else if s.Buf.Kind() == coll.NoBuffer && s.Len == 0 && len(p.Parts()) > 0 {
			s = coll.Span{Buf: coll.ScratchBuffer.At(0)}
		}
		return (*fileSpan)(&s)
	}
	fmt.Fprintf(out, "%s\n  {\"scratch\": %d, ", comma(rank), length)
	if len(more) > 0 {
		text, err := json.Marshal(more)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\"more_scratch\": %s, ", text)
	}
	fmt.Fprint(out, "\"ops\": [")
	for i := range program.Ops {
		text, err := json.Marshal(encodeOp(&program.Ops[i], place))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n    %s", comma(i), text)
	}
	_, err = out.WriteString("]}")
	return err
}

func overrunsScratch(program coll.RankProgram) bool {
	for i := range program.Ops {
		spans, n := program.Ops[i].Spans()
		for _, s := range spans[:n] {
			if at := s.Buf.Index(); s.Buf.Kind() == coll.ScratchBuffer && (at >= len(program.Scratch) || s.Off < 0 || s.End() > program.Scratch[at].Len) {
				return true
			}
		}
	}
	return false
}
