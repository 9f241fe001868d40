package cli

import (
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/verify"
)

// checkBounds returns the first span of a stored schedule that leaves its
// buffer. The simulator sees only lengths, and would time such a schedule.
func checkBounds(p *coll.Program, path string) error {
	for repeat := range p.Stored().Starts() {
		if err := checkStart(p, path, repeat); err != nil {
			return err
		}
	}
	return nil
}

func checkStart(p *coll.Program, path string, repeat int) error {
	programs, source := p.Stored().Start(repeat)
	for rank, program := range programs {
		lengths := bufferLengths(p, rank, program.Scratch)
		for i := range program.Ops {
			op := &program.Ops[i]
			spans, n := op.Spans()
			for _, s := range spans[:n] {
				inScratch := s.Buf.Kind() == coll.ScratchBuffer
				if inScratch && op.Gaps && s.Len > 0 { // the gaps take room there
					s.Len, _ = op.Moved(p.Vector())
				}
				var fault string
				switch {
				case s.Off < 0 || s.Len < 0:
					fault = "which has a negative offset or length"
				case !inScratch && len(p.Parts()) == 0: // it stands for a length alone
					continue
				case s.Len > 0 && s.Len > lengths[s.Buf]-s.Off:
					fault = fmt.Sprintf("but %v has %s there", s.Buf, units.Plural(lengths[s.Buf], "element"))
				default:
					continue
				}
				return &coll.Flaw{
					Kind: string(verify.OutOfBounds), File: path, Rank: new(rank), Step: new(i),
					Message: fmt.Sprintf("%s: rank %d, op %d touches %v, %s; keep each span within its buffer",
						source.Where(rank, i), rank, i, s, fault),
				}
			}
		}
	}
	return nil
}

// bufferLengths returns the elements in each buffer of a stored schedule's rank.
func bufferLengths(p *coll.Program, rank int, scratch []coll.Scratch) map[coll.Buffer]int {
	lengths := map[coll.Buffer]int{}
	for i, s := range scratch {
		lengths[coll.ScratchBuffer.At(i)] = s.Len
	}
	for i := range p.Parts() {
		part := &p.Parts()[i]
		if member := part.Call.Members().Member(rank); member >= 0 {
			a := part.Layout.Args(member)
			for _, s := range []coll.Span{a.Src, a.Dst} {
				lengths[s.Buf] = max(lengths[s.Buf], s.End())
			}
		}
	}
	return lengths
}
