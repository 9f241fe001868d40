// Package report compares, costs, verifies and tunes collectives on one machine,
// and writes the results as a single HTML file.
package report

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/verify"
)

// sweptRanks is the largest team that is verified with every root, count and parameter.
const sweptRanks = 6

// A Request says what to report on.
type Request struct {
	// Command is what the reader can run to get the same report.
	Command string
	Model   model.Model
	// Description names the model for people.
	Description string
	// Changes are the settings and what-ifs that were applied to it.
	Changes []string
	// Names are the caller's for the tuner's options.
	Names    remark.Names
	Subjects []Subject
	// Tuning gives the registry, the call and the placement for the tuner. Build fills in the rest.
	Tuning   tune.Request
	Progress func(done float64)
}

// A Subject is a collective, with its calls team size after team size.
type Subject struct {
	Entries []Entry
	Calls   []coll.Call
	// Baseline is the label of the entry that gains are measured against, or "".
	Baseline string
}

// An Entry is an algorithm or a file.
type Entry struct {
	compare.Contender
	// Algorithm is swept under Settings, in full if it has Candidates. A file has Check instead.
	Algorithm *coll.Algorithm
	Settings  coll.Settings
	Check     func(context.Context, *coll.Program) (*verify.Finding, error)
	// Candidates are its variants, if it is the user's own. It is then tuned instead of the libraries.
	Candidates []tune.Candidate
}

// A Report is the results for a request.
type Report struct {
	Request
	sections []section
	tunings  []tuning
}

// A section is the results for one collective.
type section struct {
	*Subject
	// proofs has one for each entry.
	proofs []verify.Coverage
	// times has the rows of each team size, and costs one row for each.
	times [][]compare.Row
	costs []compare.Row
}

type tuning struct {
	title   string
	request tune.Request
	result  *tune.Result
	// refusal says why there is no result.
	refusal string
}

// OK reports whether the verifier has found no fault.
func (r *Report) OK() bool {
	return !slices.ContainsFunc(r.sections, func(s section) bool {
		return slices.ContainsFunc(s.proofs, func(c verify.Coverage) bool { return len(c.Faults) > 0 })
	})
}

// Build does all the work of a report.
func Build(ctx context.Context, request Request) (*Report, error) {
	r := &Report{Request: request}
	if err := r.admit(); err != nil {
		return nil, err
	}
	for i := range r.Subjects {
		s, err := study(ctx, &r.Subjects[i], r.Model, r.progress(0, i, len(r.Subjects)))
		if err != nil {
			return nil, err
		}
		r.sections = append(r.sections, s)
	}
	r.planTunings()
	for i := range r.tunings {
		t := &r.tunings[i]
		t.request.Progress = r.progress(1, i, len(r.tunings))
		err := errors.New("none of these collectives can be tuned in it")
		if t.request.Collectives != nil {
			t.result, err = tune.Run(ctx, t.request)
		}
		if err != nil {
			t.refusal = r.Names.Text(remark.New("%v", err))
		}
	}
	return r, ctx.Err()
}

// progress returns that of step i of n, in the first or the second half of the work.
func (r *Request) progress(half, i, n int) func(float64) {
	return func(done float64) { r.Progress((float64(half) + (float64(i)+done)/float64(n)) / 2) }
}

// planTunings has the user's own algorithms tuned, or else the libraries.
func (r *Report) planTunings() {
	request := r.Tuning
	request.Model = r.Model
	request.Ranks = nil
	for _, call := range r.Subjects[0].Calls {
		request.Ranks = slices.Compact(append(request.Ranks, call.Ranks))
	}
	libraries := tune.Libraries()
	for _, s := range r.sections {
		own := request
		own.Collectives = []coll.Collective{s.Calls[0].Collective}
		own.Library = libraries[max(0, slices.IndexFunc(libraries, func(l *tune.Library) bool {
			return l.Default == s.Baseline
		}))]
		own.Sizes = nil
		for _, call := range s.Calls {
			own.Sizes = append(own.Sizes, compare.Size(&call))
		}
		for i, entry := range s.Entries {
			if own.Own = entry.Candidates; own.Own != nil && len(s.proofs[i].Faults) == 0 {
				r.tunings = append(r.tunings, tuning{title: entry.Label + " against " + own.Library.Title, request: own})
			}
		}
	}
	if slices.ContainsFunc(r.Subjects, Subject.hasOwn) {
		return
	}
	for _, library := range libraries {
		if library.Memory != coll.Host && request.Call.Memory != library.Memory {
			continue
		}
		t := tuning{title: library.Title, request: request}
		t.request.Library = library
		for _, subject := range r.Subjects {
			if kind := subject.Calls[0].Collective; slices.Contains(library.Collectives(), kind) {
				t.request.Collectives = append(t.request.Collectives, kind)
			}
		}
		r.tunings = append(r.tunings, t)
	}
}

func (s Subject) hasOwn() bool {
	return slices.ContainsFunc(s.Entries, func(e Entry) bool { return e.Candidates != nil })
}

// admit refuses before any work a largest call that could not be verified.
// Algorithms that panic or never end are left for the verifier to name.
func (r *Request) admit() error {
	for _, subject := range r.Subjects {
		for _, entry := range subject.Entries {
			p, err := entry.Bind(subject.Calls[len(subject.Calls)-1])
			if err != nil {
				continue
			}
			if size, err := estimate.Of(p, nil); err == nil && !size.Endless && size.Ops > estimate.VerifyOps {
				return fmt.Errorf("%v %s on %d ranks is too large for a report, which verifies every algorithm: "+
					"give a smaller team, or use compare and tune", subject.Calls[0].Collective, entry.Label, p.Ranks())
			}
		}
	}
	return nil
}

// study verifies first, so that a faulty algorithm cannot win.
func study(ctx context.Context, subject *Subject, m model.Model, progress func(float64)) (s section, err error) {
	s.Subject = subject
	var largest, even []coll.Call // for each team size
	for i, call := range subject.Calls {
		if i+1 == len(subject.Calls) || subject.Calls[i+1].Ranks != call.Ranks {
			largest = append(largest, call)
			if call.Collective.HasData() {
				call.Count = compare.EvenCount(call.Collective, call.Ranks)
			}
			even = append(even, call)
		}
	}
	var contenders []compare.Contender
	for _, entry := range subject.Entries {
		proof, err := prove(ctx, &entry, largest)
		if err != nil {
			return s, fmt.Errorf("%s: %w", entry.Label, err)
		}
		s.proofs = append(s.proofs, proof)
		if len(proof.Faults) == 0 {
			contenders = append(contenders, entry.Contender)
		}
	}
	if contenders == nil {
		return s, nil
	}
	rows, err := compare.Times(ctx, contenders, subject.Calls, m, progress)
	if err != nil {
		return s, err
	}
	s.times = compare.ByTeam(rows)
	s.costs, err = compare.Costs(ctx, contenders, even, func(float64) {})
	return s, err
}

// prove sweeps an algorithm, and checks some of the report's own calls.
func prove(ctx context.Context, entry *Entry, calls []coll.Call) (proof verify.Coverage, err error) {
	if entry.Algorithm != nil {
		space := verify.Space{Settings: entry.Settings}
		if entry.Candidates == nil {
			space.Random, space.Search = -1, -1
			for ranks := range sweptRanks {
				space.Ranks = append(space.Ranks, ranks+1)
			}
		}
		proofs, err := verify.Sweep(ctx, []*coll.Algorithm{entry.Algorithm}, space, verify.Options{})
		if err != nil {
			return proof, err
		}
		proof = proofs[0]
	}
	for i := 0; i < len(calls) && len(proof.Faults) == 0; i++ {
		p, err := entry.Bind(calls[i])
		if _, unsupported := errors.AsType[*coll.UnsupportedError](err); unsupported {
			continue
		}
		if err == nil {
			proof.Faults, err = entry.faults(ctx, p)
		}
		if err != nil {
			return proof, fmt.Errorf("on %d ranks: %w", calls[i].Ranks, err)
		}
		proof.Cases++
	}
	return proof, nil
}

func (e *Entry) faults(ctx context.Context, p *coll.Program) ([]verify.Finding, error) {
	if e.Check == nil {
		report, err := verify.Check(ctx, p, verify.Options{})
		return report.Faults, err
	}
	fault, err := e.Check(ctx, p)
	if fault == nil {
		return nil, err
	}
	return []verify.Finding{*fault}, err
}
