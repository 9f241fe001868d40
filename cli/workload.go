package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/source/workload"
	"github.com/collsim/collsim/cli/internal/study/exposure"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/stream/order"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/verify"
)

// A training is a workload on the team that the flags describe.
type training struct {
	*workload.Job
	variants map[*workload.Step]*target.Variant
	// choices has what each step's algorithm stands for in its first call, if it is a library's default.
	choices  map[*workload.Step]choice
	marks    order.Log
	report   *exposure.Report
	progress func(done float64) // of its simulation, or nil
}

type choice struct{ name, reason string }

// train puts a workload on the machine. On one with GPUs, its buffers are theirs unless a flag says otherwise.
// outputs are the files that the command is to write besides that of -o.
func (s *selection) train(w *target.Workload, outputs ...string) (*training, error) {
	for _, flag := range s.given {
		if !slices.Contains([]string{"ppn", "placement", "mem", "hardware"}, flag) {
			return nil, fmt.Errorf("%s fixes its own calls, so --%s cannot apply: change the file", w.Name, flag)
		}
	}
	if s.machine != nil && s.machine.GPU != nil {
		s.memory = cmp.Or(s.memory, new(coll.CUDA))
	}
	team, err := s.call(coll.Barrier, w.Mesh.Ranks(), 0)
	if err != nil {
		return nil, fmt.Errorf("the mesh of %s has %s: %w", w.Name, units.Plural(w.Mesh.Ranks(), "rank"), err)
	}
	t := &training{choices: map[*workload.Step]choice{}}
	if t.Job, t.variants, err = w.On(team); err != nil {
		return nil, err
	}
	for _, step := range t.Steps {
		v := t.variants[step]
		if v == nil {
			continue
		}
		s.usage.addVariant(v, nil)
		for _, input := range []string{step.CountsFile, v.Algorithm.File} {
			overwrites := func(path string) bool { return path != "" && input != "" && sameFile(input, path) }
			if overwrites(s.output) || slices.ContainsFunc(outputs, overwrites) {
				return nil, fmt.Errorf("the output would overwrite %s, which %s reads: give another name", input, w.Name)
			}
		}
	}
	return t, nil
}

// eachStep visits the steps that make calls, with one program for each call that differs from the others.
func (s *selection) eachStep(t *training, visit func(*workload.Step, []*coll.Program) error) error {
	programs, seen := map[*workload.Step][]*coll.Program{}, map[string]bool{}
	for _, site := range t.Sites {
		for _, group := range t.Distinct(site, seen) {
			p, err := t.Call(site, group)
			if err != nil {
				return err
			}
			programs[site.Step] = append(programs[site.Step], p)
		}
	}
	defer func() { s.listFiles = nil }()
	for _, step := range t.Steps {
		s.listFiles = map[string]listFile{} // so that a command to reproduce a fault names the file, not its numbers
		if step.CountsFile != "" {
			s.listFiles["counts"] = listFile{step.CountsFile, [][]int{step.Call.Counts}}
		}
		if programs[step] == nil {
			continue
		}
		if err := visit(step, programs[step]); err != nil {
			return err
		}
	}
	return nil
}

// timedWorkload returns a workload as sim and explain time it.
func (s *selection) timedWorkload(ctx context.Context, w *target.Workload, watch *watchFlags) (timedProgram, error) {
	if _, silent := s.model.Model.(model.LogGOPSim); silent {
		return timedProgram{}, errors.New(
			"the loggopsim model gives only finish times: use loggp with the same parameters for a workload")
	}
	t, err := s.train(w, watch.trace, watch.plot)
	if err != nil {
		return timedProgram{}, err
	}
	p, err := t.Program()
	if err == nil {
		err = checkRoom(p, s.model.Model)
	}
	if err != nil {
		return timedProgram{}, err
	}
	t.marks = make(order.Log, p.Ranks())
	fault, err := s.vouchForSteps(ctx, t)
	return timedProgram{t.title(), p, fault, t}, err
}

// vouchForSteps gives each step's algorithm its quick check, and notes what it picks.
func (s *selection) vouchForSteps(ctx context.Context, t *training) (first verify.Kind, err error) {
	err = s.eachStep(t, func(step *workload.Step, programs []*coll.Program) error {
		name, reason := programs[0].Parts()[0].Choice()
		t.choices[step] = choice{name, reason}
		fault, err := s.vouch(ctx, t.variants[step], false, programs...)
		first = cmp.Or(first, fault)
		if fault == verify.OutOfBounds {
			_, err = s.vouchAlone(ctx, t.variants[step], programs[0])
		}
		return err
	})
	return first, err
}

// wholeShare is about the part of the time that the whole workload takes, beside its calls alone.
const wholeShare = 0.8

// watch has a simulation keep the times of the steps. Like study, it does nothing without a training.
func (t *training) watch(o sim.Options) sim.Options {
	if t != nil {
		o.Marks = t.marks
		t.progress = o.Progress
		if t.progress != nil {
			o.Progress = func(done float64) { t.progress(done * wholeShare) }
		}
	}
	return o
}

// study splits the time of the simulation that was watched.
func (t *training) study(ctx context.Context, m model.Model) (err error) {
	if t != nil {
		t.report, err = exposure.Of(ctx, t.Job, m, t.marks, func(done float64) {
			if t.progress != nil {
				t.progress(wholeShare + done*(1-wholeShare))
			}
		})
	}
	return err
}

func (t *training) title() string {
	return fmt.Sprintf("%s on %s (%v), in %v memory", shell.Word(t.Path), units.Plural(t.Mesh.Ranks(), "rank"), t.Mesh,
		t.Team.Memory)
}

// checkWorkload proves each call that differs from the others. Their order needs no proof, since all ranks share it.
func (v *verifier) checkWorkload(ctx context.Context, w *target.Workload) error {
	if err := wholeOnly(ctx); err != nil {
		return err
	}
	t, err := v.train(w, v.plot)
	if err != nil {
		return err
	}
	err = v.eachStep(t, func(step *workload.Step, programs []*coll.Program) error {
		var all verify.Coverage
		for _, p := range programs {
			report, err := verify.Check(ctx, p, v.options)
			if err != nil {
				return t.Errorf(step, "%w", err)
			}
			all.Cases++
			all.Failed += min(1, len(report.Faults))
			all.Faults = appendKinds(all.Faults, report.Faults)
			all.Warnings = appendKinds(all.Warnings, report.Warnings)
		}
		for _, findings := range [][]verify.Finding{all.Faults, all.Warnings} {
			for i := range findings {
				findings[i].Reproduce = v.byFile(findings[i].Reproduce)
			}
		}
		v.add(t.label(step), all)
		return nil
	})
	if err == nil && v.entries == nil {
		return fmt.Errorf("%s makes no call, so there is nothing to prove: collsim sim takes it", w.Name)
	}
	v.covered = append(v.covered, "each call of "+t.title(), "their order, which is one for all ranks and cannot deadlock")
	v.missed = append(v.missed, "data that steps pass on or share, since each call has buffers of its own")
	return err
}
