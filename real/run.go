package real

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real/internal/job"
	"github.com/collsim/collsim/real/internal/plan"
)

// Run checks and times programs, one after the other. It refuses before the
// first what it can tell of any, such as that memory is short. With a
// [*FaultError] it returns the results of the programs before the faulty one.
func (t *Team) Run(programs []*coll.Program, o Options) (results []Result, err error) {
	if t.closed {
		return nil, errors.New("the team is closed: start another")
	}
	t.job.Busy.Store(true)
	defer t.job.Busy.Store(false)
	o.Budget = cmp.Or(o.Budget, 200*time.Millisecond)
	if _, err := job.Exchange[bool](t.job, job.Step{Label: describe(programs, &o)}, nil); err != nil {
		return nil, t.translate(err, "")
	}
	if err := o.validate(); err != nil {
		return nil, err
	}
	efforts, err := t.prepare(programs)
	if err != nil {
		return nil, t.translate(err, "")
	}
	for i, p := range programs {
		result, err := t.run(p, i, efforts[i], &o)
		if err != nil {
			return results, t.translate(err, name(p))
		}
		results = append(results, result)
		if o.Progress != nil {
			o.Progress(float64(i+1) / float64(len(programs)))
		}
	}
	return results, nil
}

// name describes a program in messages.
func name(p *coll.Program) string {
	if parts := p.Parts(); len(parts) > 2 {
		return fmt.Sprintf("%v and %d more calls", &parts[0], len(parts)-1)
	}
	return cmp.Or(p.String(), "the schedule")
}

// describe returns a text that is the same on two ranks only if their arguments are.
func describe(programs []*coll.Program, o *Options) string {
	digest, names := sha256.New(), []string{}
	for i, p := range programs {
		fmt.Fprintln(digest, p, p.Ranks())
		if i == 0 || i == len(programs)-1 {
			names = append(names, name(p))
		}
		if s := p.Stored(); s != nil {
			fmt.Fprintln(digest, s.Programs, s.Later, s.LongerReceives)
		}
	}
	return fmt.Sprintf("%s; repeats %d, warm-up %d, budget %v, fresh %t, seed %d, timeline %t (digest %.4x)",
		strings.Join(names, " up to "), o.Repeats, o.Warmup, o.Budget, o.Fresh, o.Seed, o.Timeline, digest.Sum(nil))
}

// An outcome is what one rank has seen of a program.
type outcome struct {
	Fault string `json:",omitzero"`
	// Result is from rank 0 alone: all ranks have the same.
	Result Result `json:",omitzero"`
}

func (t *Team) run(p *coll.Program, index int, e effort, o *Options) (Result, error) {
	timelines := make([][]plan.Interval, t.config.Ranks)
	outcomes, err := gather(t, job.Step{Label: "run"}, func(r *rank) (out outcome, err error) {
		survey := r.surveys[index]
		r.surveys[index] = nil
		own, found, err := r.check(p, survey, e, o.Seed, &out.Result)
		if found.faulty || err != nil {
			return outcome{Fault: found.fault}, err
		}
		err = r.measure(own.plans[1], own.memory, o, &out.Result)
		if err == nil && o.Timeline {
			timelines[r.id], err = r.trace(own.plans[0])
		}
		if err == nil {
			out.Fault, err = r.newChecker(own.memory).guards()
		}
		if r.id > 0 {
			out.Result = Result{}
		}
		return out, err
	})
	if err != nil {
		return Result{}, err
	}
	if faults := slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool {
		return o.Fault == ""
	}); len(faults) > 0 {
		if len(faults) > 1 {
			faults[0].Fault += fmt.Sprintf("\n  %d of %d ranks have found a fault", len(faults), len(outcomes))
		}
		return Result{}, &FaultError{name(p), faults[0].Fault}
	}
	result := outcomes[0].Result
	if o.Timeline {
		all, err := gather(t, job.Step{Label: "timeline", ToLeader: true}, func(r *rank) ([]plan.Interval, error) {
			return timelines[r.id], nil
		})
		if err != nil {
			return Result{}, err
		}
		result.Timeline = fromFirst(all)
	}
	return result, nil
}

// compile returns the plans of the first start and of the later ones, which are one unless the algorithm
// tells them apart.
func (r *rank) compile(p *coll.Program, memory *plan.Memory) (plans [plan.Starts]*plan.Plan, err error) {
	if err := r.takeTurn(); err != nil {
		return plans, err
	}
	defer r.endTurn()
	var streams [plan.Starts]coll.RankProgram
	for start := range plans {
		if streams[start], err = p.RankAfter(r.id, start); err != nil {
			return plans, err
		}
		streams[start] = memory.Trim(streams[start], start)
		if start > 0 && reflect.DeepEqual(streams[start], streams[0]) {
			plans[start] = plans[0]
		} else if plans[start], err = r.Compile(streams[start], memory, firstProgramID); err != nil {
			return plans, err
		}
		r.Progress.Add(1)
	}
	return plans, nil
}

// fromFirst counts times from the earliest of them.
func fromFirst(ranks [][]plan.Interval) (timeline [][]Interval) {
	first := int64(math.MaxInt64)
	for _, op := range slices.Concat(ranks...) {
		first = min(first, op.Start)
	}
	for _, ops := range ranks {
		intervals := make([]Interval, len(ops))
		for i, op := range ops {
			intervals[i] = Interval{time.Duration(op.Start - first), time.Duration(op.End - first)}
		}
		timeline = append(timeline, intervals)
	}
	return timeline
}
