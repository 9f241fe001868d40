package verify

import (
	"fmt"
	"iter"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/site"
)

// A step names an operation as users see it: by its index in the rank's
// listing, which `collsim schedule` prints.
type step struct {
	rank, call, index int
}

func (r *rankState) step(index int32) step {
	if r.secondFrom > 0 && index >= r.secondFrom {
		return step{int(r.id), 1, int(index - r.secondFrom)}
	}
	return step{int(r.id), 0, int(index)}
}

// describe returns a step with its source line. It runs the rank again up to
// there, so that a check which finds nothing never pays for source lines.
func describe(p *coll.Program, s step) string {
	text, n, stop := "return", 0, &site.Stop{}
	r := coll.Recorder{Repeat: s.call, Visit: func(op *coll.Op) {
		if n++; n <= s.index {
			return
		}
		if text = op.String(); p.Stored() == nil {
			stop.Lines = site.Here()
		} else if source := p.Stored().Source; source != nil {
			stop.Lines = source.Where(s.rank, s.index)
		}
		panic(stop)
	}}
	_ = r.Record(p, s.rank) // it ends by that panic
	if stop.Lines != "" {
		text += ", at " + stop.Lines
	}
	return fmt.Sprintf(stepPrefix, s.rank, s.index) + " " + text
}

const stepPrefix = "rank %d step %d:"

// Steps yields the rank and the index of each operation that the message describes.
func (f Finding) Steps() iter.Seq2[int, int] {
	return func(yield func(rank, index int) bool) {
		for rest := range strings.SplitSeq(f.Message, "rank ") {
			var rank, index int
			if _, err := fmt.Sscanf("rank "+rest, stepPrefix, &rank, &index); err == nil && !yield(rank, index) {
				return
			}
		}
	}
}
