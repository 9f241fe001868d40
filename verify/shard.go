package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	jobs "github.com/collsim/collsim/internal/sweep"
)

// A savedTask is a task in a results file. Its cases are not there, since the
// same arguments make them again.
type savedTask struct {
	Cases int `json:"cases"`
	// Notable has the outcomes other than a plain pass, by the index of their case.
	Notable map[int]savedOutcome `json:"notable,omitempty"`
}

type savedOutcome struct {
	Faults      []Kind  `json:"faults,omitempty"`
	Warnings    []Kind  `json:"warnings,omitempty"`
	Unsupported string  `json:"unsupported,omitempty"`
	Skipped     bool    `json:"skipped,omitempty"`
	Timeout     Finding `json:"timeout,omitzero"`
}

// resumeTask runs a task and saves it, unless it is saved already.
func (s *sweep) resumeTask(ctx context.Context, c *checker, task int, teams []int) error {
	job, key := jobs.From(ctx), fmt.Sprint(s.alg, " random")
	if task < len(teams) {
		key = fmt.Sprint(s.alg, " -n ", teams[task])
	}
	for _, name := range slices.Sorted(maps.Keys(s.fixed)) {
		key += fmt.Sprintf(" %s=%d", name, s.fixed[name])
	}
	var saved savedTask
	found, err := job.Load(key, &saved)
	if err != nil {
		return err
	}
	if found {
		return s.replay(task, teams, key, saved)
	}
	err = s.runTask(task, teams, func(tc testCase) (outcome, error) { return s.try(ctx, c, task, tc) })
	if err != nil || int64(task) > s.alive.Load() { // cut short by a timeout elsewhere
		return err
	}
	saved = savedTask{len(s.outcomes[task]), map[int]savedOutcome{}}
	for i, o := range s.outcomes[task] {
		one := savedOutcome{Faults: o.faults, Warnings: o.warnings, Skipped: o.skipped, Timeout: o.timeout}
		if o.unsupported != nil {
			one.Unsupported = o.unsupported.Error()
		}
		if !o.checked() || o.faults != nil || o.warnings != nil {
			saved.Notable[i] = one
		}
	}
	return job.Save(key, saved)
}

func (s *sweep) replay(task int, teams []int, key string, saved savedTask) error {
	err := s.runTask(task, teams, func(tc testCase) (outcome, error) {
		one := saved.Notable[len(s.outcomes[task])]
		out := outcome{testCase: tc, faults: one.Faults, warnings: one.Warnings, skipped: one.Skipped, timeout: one.Timeout}
		if one.Unsupported != "" {
			out.unsupported = errors.New(one.Unsupported)
		}
		if out.has(Timeout) {
			s.endFrom(task)
		}
		return out, nil
	})
	if n := len(s.outcomes[task]); err == nil && n != saved.Cases {
		return fmt.Errorf("the results file has %d cases for %q, and this build makes %d: delete it, and start afresh", saved.Cases, key, n)
	}
	return err
}
