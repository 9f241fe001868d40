package verify

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	jobs "github.com/collsim/collsim/internal/sweep"
)

// A savedTask is a task in a results file. Of its cases it has only a digest,
// since the same arguments make them again.
type savedTask struct {
	Cases string `json:"cases"`
	// Notable has the outcomes other than a plain pass, by the index of their case.
	Notable map[int]savedOutcome `json:"notable,omitempty"`
}

type savedOutcome struct {
	Faults      []Kind   `json:"faults,omitempty"`
	Warnings    []Kind   `json:"warnings,omitempty"`
	Unsupported string   `json:"unsupported,omitempty"`
	Skipped     bool     `json:"skipped,omitempty"`
	Timeout     *Finding `json:"timeout,omitempty"`
	// Costly says why it was skipped. CutTo is the count that was checked in place of the case's own.
	Costly  bool `json:"costly,omitempty"`
	CutTo   int  `json:"cut_to,omitempty"`
	Dropped bool `json:"dropped,omitempty"`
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
	if err != nil || found && s.replay(task, teams, saved) {
		return err
	}
	t := s.newTrial(ctx, c)
	err = s.runTask(task, teams, func(tc testCase) (outcome, error) { return s.try(t, task, tc) })
	// the last: a timeout elsewhere cut it short
	if err != nil || len(s.outcomes[task]) == 0 || int64(task) > s.alive.Load() {
		return err
	}
	saved = savedTask{digest(s.outcomes[task]), map[int]savedOutcome{}}
	for i, o := range s.outcomes[task] {
		one := savedOutcome{Faults: o.faults, Warnings: o.warnings, Skipped: o.skipped, Costly: o.costly, Timeout: o.timeout}
		one.Dropped = o.dropped
		if o.drawn != nil {
			one.CutTo = o.largest()
		}
		if o.unsupported != nil {
			one.Unsupported = o.unsupported.Error()
		}
		if !o.checked() || o.faults != nil || o.warnings != nil || o.drawn != nil {
			saved.Notable[i] = one
		}
	}
	return job.Save(key, saved)
}

// replay gives a task its saved outcomes, unless this build makes other cases.
func (s *sweep) replay(task int, teams []int, saved savedTask) bool {
	err := s.runTask(task, teams, func(tc testCase) (outcome, error) {
		one := saved.Notable[len(s.outcomes[task])]
		out := outcome{testCase: tc, faults: one.Faults, warnings: one.Warnings, skipped: one.Skipped, timeout: one.Timeout}
		out.costly, out.dropped = one.Costly, one.Dropped
		if one.CutTo > 0 {
			out.drawn, out.testCase = &tc, tc.withCount(one.CutTo)
		}
		for _, k := range slices.Concat(one.Faults, one.Warnings) {
			if !slices.Contains(kinds, k) || k == Timeout && one.Timeout == nil {
				return out, errors.New("the saved outcome is damaged")
			}
		}
		if one.Unsupported != "" {
			out.unsupported = errors.New(one.Unsupported)
		}
		return out, nil
	})
	if err != nil || digest(s.outcomes[task]) != saved.Cases {
		s.outcomes[task] = nil
		return false
	}
	if slices.ContainsFunc(s.outcomes[task], func(o outcome) bool { return o.has(Timeout) }) {
		s.endFrom(task)
	}
	return true
}

func digest(outcomes []outcome) string {
	var text []byte
	for i := range outcomes {
		drawn := cmp.Or(outcomes[i].drawn, &outcomes[i].testCase)
		text = binary.LittleEndian.AppendUint64(text, uint64(drawn.key()))
	}
	return jobs.Digest(text)
}
