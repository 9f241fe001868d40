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
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/verify"
)

// baseline is the algorithm that the others are judged by.
const baseline = "ucc_default"

// sweptRanks is the largest team that is verified with every root, count and parameter.
const sweptRanks = 6

// A Request says what to report on.
type Request struct {
	// Command is what the reader can run to get the same report.
	Command string
	Model   model.Model
	// Description names the model for people.
	Description string
	Subjects    []Subject
	// Tuning gives the registry, the call and the placement for the tuner. Build fills in the rest.
	Tuning   tune.Request
	Progress func(done float64)
}

// A Subject is a collective, with its calls team size after team size.
type Subject struct {
	Algorithms []*coll.Algorithm
	Calls      []coll.Call
}

// A Report is the results for a request.
type Report struct {
	Request
	sections []section
	tunings  []tuning
}

// A section is the results for one collective.
type section struct {
	kind   coll.Collective
	proofs []verify.Coverage
	// times has the rows of each team size, and costs one row for each.
	times [][]compare.Row
	costs []compare.Row
}

type tuning struct {
	library *tune.Library
	result  *tune.Result
	// refusal says why there is no result.
	refusal string
}

// OK reports whether the verifier has found no fault.
func (r *Report) OK() bool {
	return !slices.ContainsFunc(r.sections, func(s section) bool {
		return slices.ContainsFunc(s.proofs, func(c verify.Coverage) bool { return !c.OK() })
	})
}

// Build does all the work of a report.
func Build(ctx context.Context, request Request) (*Report, error) {
	r, libraries := &Report{Request: request}, []*tune.Library{tune.UCC, tune.OpenMPI}
	progress := func(stage int) func(float64) {
		return func(done float64) { r.Progress((float64(stage) + done) / float64(len(r.Subjects)+len(libraries))) }
	}
	if err := r.admit(); err != nil {
		return nil, err
	}
	for i, subject := range r.Subjects {
		s, err := study(ctx, subject, r.Model, progress(i))
		if err != nil {
			return nil, err
		}
		r.sections = append(r.sections, s)
	}
	for i, library := range libraries {
		t := tuning{library: library}
		var err error
		if t.result, err = r.tune(ctx, library, progress(len(r.Subjects)+i)); err != nil {
			t.refusal = err.Error()
		}
		r.tunings = append(r.tunings, t)
	}
	return r, ctx.Err()
}

// admit refuses before any work a largest call that could not be verified.
// Algorithms that panic or never end are left for the verifier to name.
func (r *Request) admit() error {
	for _, subject := range r.Subjects {
		for _, alg := range subject.Algorithms {
			p, err := coll.Bind(alg, subject.Calls[len(subject.Calls)-1], nil)
			if err != nil {
				continue
			}
			if size, err := estimate.Of(p, nil); err == nil && !size.Endless && size.Ops > estimate.VerifyOps {
				return fmt.Errorf("%v on %d ranks is too large for a report, which verifies every algorithm: give a smaller -n, "+
					"or use compare and tune", alg, p.Ranks())
			}
		}
	}
	return nil
}

// study verifies first, so that a faulty algorithm cannot win.
func study(ctx context.Context, subject Subject, m model.Model, progress func(float64)) (s section, err error) {
	s.kind = subject.Calls[0].Collective
	var largest, even []coll.Call // for each team size
	for i, call := range subject.Calls {
		if i+1 == len(subject.Calls) || subject.Calls[i+1].Ranks != call.Ranks {
			largest = append(largest, call)
			if s.kind.HasData() {
				call.Count = compare.EvenCount(s.kind, call.Ranks)
			}
			even = append(even, call)
		}
	}
	if s.proofs, err = prove(ctx, subject.Algorithms, largest); err != nil {
		return s, err
	}
	var contenders []compare.Contender
	for _, proof := range s.proofs {
		if alg := proof.Algorithm; proof.OK() {
			contenders = append(contenders,
				compare.Contender{Name: alg.Name, Label: alg.Name, Bind: func(call coll.Call) (*coll.Program, error) {
					return coll.Bind(alg, call, nil)
				}})
		}
	}
	if contenders == nil {
		return s, nil
	}
	rows, err := compare.Times(ctx, contenders, subject.Calls, m, progress)
	if err != nil {
		return s, err
	}
	s.times = slices.Collect(slices.Chunk(rows, len(rows)/len(largest)))
	s.costs, err = compare.Costs(ctx, contenders, even, func(float64) {})
	return s, err
}

// prove sweeps small teams, and checks some of the report's own calls.
func prove(ctx context.Context, algorithms []*coll.Algorithm, calls []coll.Call) ([]verify.Coverage, error) {
	space := verify.Space{Random: -1, Search: -1}
	for ranks := range sweptRanks {
		space.Ranks = append(space.Ranks, ranks+1)
	}
	proofs, err := verify.Sweep(ctx, algorithms, space, verify.Options{})
	for i := 0; err == nil && i < len(proofs); i++ {
		for proof, j := &proofs[i], 0; j < len(calls) && proof.OK(); j++ {
			p, err := coll.Bind(proof.Algorithm, calls[j], nil)
			if _, unsupported := errors.AsType[*coll.UnsupportedError](err); unsupported {
				continue
			}
			var report verify.Report
			if err == nil {
				report, err = verify.Check(ctx, p, verify.Options{})
			}
			if err != nil {
				return nil, fmt.Errorf("%v on %d ranks: %w", proof.Algorithm, calls[j].Ranks, err)
			}
			proof.Cases, proof.Faults = proof.Cases+1, report.Faults
		}
	}
	return proofs, err
}

func (r *Report) tune(ctx context.Context, library *tune.Library, progress func(float64)) (*tune.Result, error) {
	request := r.Tuning
	request.Model = r.Model
	request.Library = library
	request.Progress = progress
	request.Ranks = nil
	for _, subject := range r.Subjects {
		if kind := subject.Calls[0].Collective; slices.Contains(library.Collectives(), kind) {
			request.Collectives = append(request.Collectives, kind)
		}
	}
	if request.Collectives == nil {
		return nil, errors.New("none of these collectives can be tuned in it")
	}
	for _, call := range r.Subjects[0].Calls {
		request.Ranks = slices.Compact(append(request.Ranks, call.Ranks))
	}
	return tune.Run(ctx, request)
}
