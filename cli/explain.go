package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/explain"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/verify"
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
	accounts      []*explain.Account
}

func (e *explanation) run(ctx context.Context, s *selection, args []string, progress func(float64)) error {
	targets, programs, faults, err := e.programs(ctx, s, args)
	if err != nil {
		return err
	}
	names := []string{args[len(args)-1], e.versus}
	e.title = s.title(targets[0], programs[0])
	if len(programs) > 1 && len(programs[0].Parts()) == 1 { // the title is to name the call, and not one side's algorithm
		e.title = s.byFile((&coll.Part{Call: programs[0].Parts()[0].Call}).String())
	}
	for i, p := range programs {
		if err := checkRoom(p, e.model.Model); err != nil {
			return err
		}
		account, err := e.account(ctx, names[i], e.title, p, sim.Options{Progress: func(done float64) {
			progress((float64(i) + done) / float64(len(programs)))
		}})
		if err != nil {
			return err
		}
		account.Fault = string(faults[i])
		e.accounts = append(e.accounts, account)
	}
	return nil
}

// programs returns that of the target and that of --vs on the same call, each with the fault of its quick check.
func (e *explanation) programs(ctx context.Context, s *selection, args []string) (
	targets []target.Target, programs []*coll.Program, faults []verify.Kind, err error,
) {
	first, err := s.targetBeside(args, e.versus)
	switch {
	case err != nil:
		return nil, nil, nil, err
	case e.versus != "" && e.trace != "":
		return nil, nil, nil, errors.New("a trace holds one run: leave out --vs, or draw both with --plot")
	case e.versus != "" && first.About().Computes:
		race, err := s.contest(ctx, append(slices.Clip(args), e.versus), 16, s.usualSize)
		if err == nil && len(race.calls) > 1 {
			err = errOneCall
		}
		for i := 0; err == nil && i < len(race.contenders); i++ {
			var p *coll.Program
			if p, err = race.contenders[i].Bind(race.calls[0]); err != nil {
				err = fmt.Errorf("%s: %w", race.contenders[i].Label, err)
			}
			programs, faults = append(programs, p), append(faults, race.contenders[i].Fault)
		}
		return race.targets, programs, faults, err
	}
	targets = []target.Target{first}
	if e.versus != "" {
		if target.Path(e.versus) == "" || target.IsScript(e.versus) {
			return nil, nil, nil, fmt.Errorf("%s does not hold just one call for %s to run: give another file to --vs",
				args[0], e.versus)
		}
		other, err := s.target([]string{e.versus})
		if err != nil {
			return nil, nil, nil, err
		}
		targets = append(targets, other)
	}
	for _, t := range targets {
		p, err := s.program(t, 16, s.usualSize)
		if err != nil {
			return nil, nil, nil, err
		}
		fault, err := s.vouchAlone(ctx, t, p)
		if err != nil {
			return nil, nil, nil, err
		}
		programs, faults = append(programs, p), append(faults, fault)
	}
	return targets, programs, faults, nil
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
	if parts := e.accounts[0].Program.Parts(); len(parts) == 1 {
		return parts[0].Choice()
	}
	return "", ""
}

func (e *explanation) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "call    %s\nmodel   %s\n", e.title, e.model.describe())
	if first := e.accounts[0]; len(e.accounts) > 1 {
		fmt.Fprintf(&out, "\n%s", explain.Versus(first, e.accounts[1]))
	} else {
		if name, reason := e.picked(); name != "" {
			fmt.Fprintf(&out, "picked  %s, because %s\n", name, reason)
		}
		fmt.Fprintf(&out, "time    %v\n\n%s", first.Time, first.Text())
	}
	for i := 0; e.withPath && i < len(e.accounts); i++ {
		out.WriteString(e.accounts[i].PathText())
	}
	return out.String()
}

func (e *explanation) json() any {
	document := e.accounts[0].Document(e.withPath)
	document["call"], document["model"] = e.title, e.model.String()
	document["model_changes"] = e.model.changes()
	if fault := e.accounts[0].Fault; fault != "" {
		document["fault"] = fault
	}
	if name, _ := e.picked(); name != "" {
		document["picked"] = name
	}
	if a := e.accounts; len(a) > 1 {
		document["vs"] = a[1].Document(e.withPath)
		document["verdict"] = explain.Verdict(a[0], a[1])
		document["winner"] = nil
		if fast, slow := explain.Winner(a[0], a[1]); fast.Time < slow.Time && fast.Fault == "" {
			document["winner"] = fast.Name
		}
	}
	return document
}

func (e *explanation) csv() *table.Table { return explain.Table(e.accounts...) }
