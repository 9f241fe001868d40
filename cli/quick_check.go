package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/proof"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/spans"
	"github.com/collsim/collsim/verify"
)

// unproved stands in for the fault of a contender that is too large to check.
const unproved verify.Kind = "unproved"

// checkCalls returns the first fault of the programs that a command is about to
// time, or nil. The catalogue's algorithms are proved already.
func (s *selection) checkCalls(ctx context.Context, t target.Target, contest bool,
	programs ...*coll.Program) (*verify.Finding, error) {
	info := t.About()
	if info.Proved && s.with == nil {
		return nil, nil
	}
	r, err := proof.Calls(ctx, programs, contest)
	switch {
	case r.Fault != nil && info.Takes != target.AnyCall:
		r.Fault.Reproduce = "collsim verify " + s.fileArguments(info.Label, info, r.Fault.Program())
	case r.Fault != nil:
		r.Fault.Reproduce = s.withCompilerFlags(s.byFile(r.Fault.Reproduce))
	case info.Misrun != nil:
		r.Fault = new(findingOf(info.Misrun, shell.Path(info.Label)))
	case r.Unproved && contest && !info.Proved:
		r.Fault = &verify.Finding{Kind: unproved}
	case r.Unchecked > 0 && !info.Proved:
		s.warnf("%s is not proved for %s of this command, too large for a quick check: collsim verify takes them",
			info.Label, units.Plural(r.Unchecked, "call"))
	}
	return r.Fault, err
}

// vouch gives a target the quick check that comes before a prediction. It
// warns of a fault, and returns its kind, or "" if there is none.
func (s *selection) vouch(ctx context.Context, t target.Target, contest bool,
	programs ...*coll.Program) (verify.Kind, error) {
	info := t.About()
	fault, err := s.checkCalls(ctx, t, contest, programs...)
	where := ""
	if fault == nil && err == nil && !info.Proved && info.Takes == target.AnyCall && len(programs) > 0 {
		where = " on another call"
		fault, err = proof.Around(ctx, programs)
	}
	if fault == nil {
		return "", err
	}
	if fault.Kind == unproved {
		s.warnf("%s cannot win, since its largest calls are too large to prove here: compare it on fewer ranks", info.Label)
		return unproved, err
	}
	s.warnOnce(fmt.Sprintf("%s is wrong%s, so do not trust its time\n%s: %s\nreproduce: %s",
		shell.Word(info.Label), where, fault.Kind, fault.Message, fault.Reproduce))
	return fault.Kind, err
}

// vouchAlone is vouch for a command with one result. A span out of bounds ends it, as it does for a file.
func (s *selection) vouchAlone(ctx context.Context, t target.Target, p *coll.Program) (verify.Kind, error) {
	kind, err := s.vouch(ctx, t, false, p)
	if kind != verify.OutOfBounds || err != nil {
		return kind, err
	}
	first, err := verify.Check(ctx, p, verify.Options{Repeat: verify.RepeatNever})
	if err == nil && !first.OK() && leavesBuffer(p, &first.Faults[0]) {
		return kind, errFaults
	}
	return kind, ctx.Err()
}

// leavesBuffer reports whether a fault is a span outside its buffer. A copy
// over a datatype's gaps is out of bounds too, but it has a time.
func leavesBuffer(p *coll.Program, fault *verify.Finding) bool {
	if fault.Kind != verify.OutOfBounds || fault.Rank == nil {
		return false
	}
	steps, err := p.Rank(*fault.Rank)
	if err != nil {
		return true
	}
	_, outside := spans.FirstOutside(p, *fault.Rank, steps)
	return outside != nil
}

// vouchOver is vouch for the calls that a target supports.
func (s *selection) vouchOver(ctx context.Context, t target.Target, calls []coll.Call) (verify.Kind, error) {
	if t.About().Proved && s.with == nil {
		return "", nil
	}
	const most = 256
	var programs []*coll.Program
	for i := 0; i < len(calls); i += 1 + len(calls)/most {
		p, err := s.bind(t, calls[i])
		if err == nil {
			programs = append(programs, p)
		} else if _, refused := errors.AsType[*coll.UnsupportedError](err); !refused {
			return "", err
		}
	}
	return s.vouch(ctx, t, true, programs...)
}

// findingOf returns a reader's flaw as a fault of the file that some arguments name.
func findingOf(flaw *coll.Flaw, arguments string) verify.Finding {
	return verify.Finding{
		Kind: verify.Kind(flaw.Kind), Message: flaw.Message, Reproduce: "collsim verify " + arguments,
		File: flaw.File, Line: flaw.Line, Rank: flaw.Rank, Step: flaw.Step,
	}
}
