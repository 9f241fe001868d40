package verify

import (
	"errors"
	"fmt"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/site"
)

// A step names an operation as users see it: by its index in the rank's
// listing, which `collsim schedule` prints. call is the number of the call.
type step struct {
	rank, call, index int
}

func (r *rankState) step(index int32) step {
	if r.laterFrom > 0 && index >= r.laterFrom {
		return step{int(r.id), r.later, int(index - r.laterFrom)}
	}
	return step{int(r.id), 0, int(index)}
}

// A teller puts a finding into words, and keeps as data what those words name.
type teller struct {
	program *coll.Program
	steps   []step
	// rank is that of the first step, or else the one that the finding is about.
	rank *int
	// site has the source lines of the first step that has any.
	site string
}

// step returns a step with its source line. It runs the rank again up to
// there, so that a check which finds nothing never pays for source lines.
func (t *teller) step(s step) string {
	text, stop := "return", &site.Stop{}
	before := s.index
	r := coll.Recorder{Repeat: s.call, Visit: func(op *coll.Op) {
		before--
		if before >= 0 {
			return
		}
		text = op.String()
		if stored := t.program.Stored(); stored == nil {
			stop.Lines = site.Here()
		} else if _, source := stored.Start(s.call); source != nil {
			stop.Lines = source.Where(s.rank, s.index)
		}
		panic(stop)
	}}
	_ = r.Record(t.program, s.rank) // it ends by that panic
	if stop.Lines != "" {
		text += ", at " + stop.Lines
	}
	if t.steps == nil {
		t.rank = &s.rank
	}
	if t.site == "" {
		t.site = stop.Lines
	}
	t.steps = append(t.steps, s)
	return fmt.Sprintf("rank %d step %d: %s", s.rank, s.index, text)
}

// about returns the name of the rank that a finding is about.
func (t *teller) about(rank int) string {
	if t.rank == nil {
		t.rank = &rank
	}
	return fmt.Sprint("rank ", rank)
}

// crash returns the words for an algorithm that has panicked.
func (t *teller) crash(e *coll.PanicError) string {
	t.site = e.Site
	if e.Rank >= 0 {
		t.about(e.Rank)
	}
	if flaw, ok := errors.AsType[*coll.Flaw](e); ok {
		return strings.TrimSuffix(fmt.Sprintf("rank %d %s\nat %s", e.Rank, flaw.Message, e.Site), "\nat ")
	}
	return e.Error()
}

// finding returns the finding that has been told. Its line is the innermost
// one of the script, if the algorithm is one, since that is where its user can act.
func (t *teller) finding(k Kind, message, script string) Finding {
	f := Finding{Kind: k, Message: message, Rank: t.rank, program: t.program}
	if t.steps != nil {
		f.steps = &t.steps
		f.Step = &t.steps[0].index
	}
	from := 0
	if script != "" {
		from = max(0, strings.Index(t.site, script+":"))
	}
	f.File, f.Line = site.First(t.site[from:])
	return f
}
