package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/cli/internal/study/explain"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/sim"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain TARGET",
		Short: "Show where the time goes",
		Long: `Split the critical path of a call by cause, name the busiest links and ranks, and
show how far the time is from the least that any algorithm needs on the machine.
Without flags the call has 16 ranks and 64 KiB.

With --vs, say what differs between two variants and why one wins. Either may be
NAME:K=V,... or a file, and -p applies to those that have that parameter.`,
		Example: `  collsim explain allreduce ring --machine infiniband -n 512 --size 1M
  collsim explain reduce srg:radix=2 --vs srg:radix=8 -n 64 --size 256K
  collsim explain bcast dbt -n 8 --size 64K --plot timeline.png --trace trace.json
  collsim explain alltoall pairwise --machine ethernet -n 64 --plot links.svg --figure links`,
	}
	s := a.newSelection(cmd, 1)
	s.model.define(cmd)
	var e explanation
	cmd.Flags().StringVar(&e.versus, "vs", "", "compare with another `ALGO` on the same call")
	cmd.Flags().BoolVar(&e.withPath, "path", false, "also list every step of the critical path")
	e.define(cmd, &s.model)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := e.check(); err != nil {
			return err
		}
		if cmd.Flags().Changed("vs") && e.versus == "" {
			return errors.New("--vs is empty: name an algorithm, a variant such as knomial:radix=8, or a file")
		}
		if e.withPath && a.csv {
			a.warnf("--path has no effect on CSV: use --json for the steps")
		}
		if err := a.withProgress("simulating", func(progress func(float64)) error {
			return e.run(cmd.Context(), s, args, progress)
		}); err != nil {
			return err
		}
		return errors.Join(a.print(cmd.Context(), &e), e.draw(cmd.Context(), e.title, e.accounts...))
	}
	return cmd
}

type explanation struct {
	watchFlags
	versus, title string
	withPath      bool
	sides         []timedProgram
	accounts      []*explain.Account
}

func (e *explanation) run(ctx context.Context, s *selection, args []string, progress func(float64)) (err error) {
	if e.sides, err = s.rivals(ctx, args, e); err != nil {
		return err
	}
	names := []string{args[len(args)-1], e.versus}
	first := e.sides[0]
	e.title = first.title
	if parts := first.program.Parts(); len(e.sides) > 1 && len(parts) == 1 && first.training == nil {
		e.title = s.byFile((&coll.Part{Call: parts[0].Call}).String()) // the call, and not one side's algorithm
	}
	for i, it := range e.sides {
		o := sim.Options{Progress: func(done float64) { progress((float64(i) + done) / float64(len(e.sides))) }}
		account, err := e.account(ctx, names[i], e.title, it.program, it.training.watch(o))
		if err == nil {
			err = it.training.study(ctx, e.model.Model)
		}
		if err != nil {
			return err
		}
		account.Fault = string(it.fault)
		if it.training != nil {
			account.Bound = nil // that of one call says nothing about many
		}
		e.accounts = append(e.accounts, account)
	}
	return nil
}

// rivals returns the target, and that of --vs on the same call.
func (s *selection) rivals(ctx context.Context, args []string, e *explanation) (all []timedProgram, err error) {
	first, err := s.targetBeside(args, e.versus)
	switch {
	case err != nil:
		return nil, err
	case e.versus != "" && e.trace != "":
		return nil, errors.New("a trace holds one run: leave out --vs, or draw both with --plot")
	case e.versus != "" && first.About().Computes:
		return s.timedContenders(ctx, append(slices.Clip(args), e.versus))
	}
	targets := []target.Target{first}
	if e.versus != "" {
		if target.Path(e.versus) == "" || target.IsScript(e.versus) {
			return nil, fmt.Errorf("%s does not hold just one call for %s to run: give another file to --vs",
				args[0], e.versus)
		}
		other, err := s.target([]string{e.versus})
		if err != nil {
			return nil, err
		}
		targets = append(targets, other)
	}
	for _, t := range targets {
		it, err := s.toTime(ctx, t, &e.watchFlags)
		if err != nil {
			return nil, err
		}
		all = append(all, it)
	}
	return all, nil
}

// timedContenders returns some algorithms on the one call of the flags.
func (s *selection) timedContenders(ctx context.Context, args []string) (all []timedProgram, err error) {
	race, err := s.contest(ctx, args, 16, s.usualSize)
	if err != nil {
		return nil, err
	}
	if len(race.calls) > 1 {
		return nil, errOneCall
	}
	for _, c := range race.contenders {
		p, err := c.Bind(race.calls[0])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Label, err)
		}
		if err := checkRoom(p, s.model.Model); err != nil {
			return nil, err
		}
		all = append(all, timedProgram{title: s.title(race.targets[0], p), program: p, fault: c.Fault})
	}
	return all, nil
}

// targetBeside is target, where -p may be meant for a rival.
func (s *selection) targetBeside(args []string, rival string) (target.Target, error) {
	if rival == "" {
		return s.target(args)
	}
	return (&selection{app: s.app}).target(args)
}

// picked returns the algorithm that the target stands for, if it does.
func (e *explanation) picked() (name, reason string) {
	if parts := e.accounts[0].Program.Parts(); len(parts) == 1 && e.sides[0].training == nil {
		return parts[0].Choice()
	}
	return "", ""
}

func (e *explanation) likely(side int) compare.Interval {
	return e.sides[side].interval(e.model.Model, &e.accounts[side].Result)
}

// tie reports whether the two sides are too close for a fitted machine to tell which is faster.
func (e *explanation) tie() bool {
	var times [2]float64
	for i, it := range e.sides {
		times[i] = float64(e.accounts[i].Time)
		if it.training != nil { // as for its interval
			times[i] = float64(it.training.report.Communication)
		}
	}
	a, b := e.accounts[0], e.accounts[1]
	doubt := compare.DoubtOfRun(e.model.Model, a.Program, &a.Result)
	least := min(times[0], times[1])
	return a.Fault == "" && b.Fault == "" && doubt.Close(least, least+math.Abs(float64(a.Time-b.Time)))
}

func (e *explanation) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "call    %s\nmodel   %s\n", e.title, e.model.describe())
	if first := e.accounts[0]; len(e.accounts) > 1 {
		for i, a := range e.accounts {
			if likely := e.likely(i); likely.Known() {
				fmt.Fprintf(&out, "time    %s for %s\n", withInterval(a.Time.String(), likely), a.Name)
			}
		}
		fmt.Fprintf(&out, "\n%s", explain.Versus(first, e.accounts[1], e.tie()))
		for i, it := range e.sides {
			if it.training != nil {
				fmt.Fprintf(&out, "\n%s:\n%s", e.accounts[i].Name, it.training.text())
			}
		}
	} else {
		if name, reason := e.picked(); name != "" {
			fmt.Fprintf(&out, "picked  %s, because %s\n", name, reason)
		}
		fmt.Fprintf(&out, "time    %s\n\n", withInterval(first.Time.String(), e.likely(0)))
		if t := e.sides[0].training; t != nil {
			fmt.Fprintf(&out, "%s%s\n", t.text(), t.reasons())
		}
		out.WriteString(first.Text())
	}
	for i := 0; e.withPath && i < len(e.accounts); i++ {
		out.WriteString(e.accounts[i].PathText())
	}
	return out.String()
}

// document returns one side's account for JSON.
func (e *explanation) document(i int) map[string]any {
	document := e.accounts[i].Document(e.withPath)
	if likely := e.likely(i); likely.Known() {
		document["low_ns"], document["high_ns"] = likely.Low, likely.High
	}
	if t := e.sides[i].training; t != nil {
		document["workload"] = t.json()
	}
	return document
}

func (e *explanation) json() any {
	document := e.document(0)
	document["call"], document["model"] = e.title, e.model.String()
	document["model_changes"] = e.model.changes()
	if fault := e.accounts[0].Fault; fault != "" {
		document["fault"] = fault
	}
	if name, _ := e.picked(); name != "" {
		document["picked"] = name
	}
	if a := e.accounts; len(a) > 1 {
		document["vs"] = e.document(1)
		document["verdict"] = explain.Verdict(a[0], a[1], e.tie())
		document["winner"] = nil
		if fast, slow := explain.Winner(a[0], a[1]); fast.Time < slow.Time && fast.Fault == "" {
			document["winner"] = fast.Name
		}
		if e.tie() {
			document["tie"] = true
		}
	}
	return document
}

func (e *explanation) csv() *table.Table { return explain.Table(e.accounts...) }
