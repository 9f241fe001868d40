package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/study/explain"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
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
	accounts      []*explain.Account
}

func (e *explanation) run(ctx context.Context, s *selection, args []string, progress func(float64)) error {
	programs, err := e.programs(s, args)
	if err != nil {
		return err
	}
	names := []string{args[len(args)-1], e.versus}
	e.title = title(programs[0], args)
	if len(programs) > 1 && len(programs[0].Parts()) > 0 {
		first := programs[0].Parts()[0] // the title is to name the call, and not one side's algorithm
		e.title = strings.Replace(e.title, first.String(), (&coll.Part{Call: first.Call}).String(), 1)
		e.title = strings.TrimPrefix(e.title, shell.Word(args[0])+": ")
	}
	e.title = s.byFile(e.title)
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
		e.accounts = append(e.accounts, account)
	}
	return nil
}

// programs returns that of the target, and that of --vs on the same call.
func (e *explanation) programs(s *selection, args []string) ([]*coll.Program, error) {
	count := func(coll.Collective, int) int { return 64 << 10 / valueOr(s.dtype, coll.Float32).Size() }
	switch {
	case e.versus == "" || len(args) == 0 || len(args) > 2 || len(args) == 1 && !isFile(args[0]) && !isScript(args[0]):
		p, err := s.program(args, 16, count) // or else it says what is wrong with the target
		return []*coll.Program{p}, err
	case e.trace != "":
		return nil, errors.New("a trace holds one run: leave out --vs, or draw both with --plot")
	case len(args) == 1 && isFile(args[0]):
		own, err := s.program(args, 16, count)
		if err != nil {
			return nil, err
		}
		switch {
		case len(own.Parts()) == 1:
			args = []string{own.Parts()[0].Call.Collective.String(), args[0]}
		case isFile(e.versus):
			other, err := s.program([]string{e.versus}, 16, count)
			return []*coll.Program{own, other}, err
		default:
			return nil, fmt.Errorf("%s does not hold just one call for %s to run: give another file to --vs", args[0], e.versus)
		}
	}
	contenders, calls, err := s.contest(append(slices.Clip(args), e.versus),
		func(kind coll.Collective, members int) []int { return []int{count(kind, members)} })
	if err != nil {
		return nil, err
	}
	if len(calls) > 1 {
		return nil, errors.New("this command takes one team size and one count: use compare for several")
	}
	programs := make([]*coll.Program, len(contenders))
	for i, c := range contenders {
		if programs[i], err = c.Bind(calls[0]); err != nil {
			return nil, fmt.Errorf("%s: %w", c.Label, err)
		}
	}
	return programs, nil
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
	if name, _ := e.picked(); name != "" {
		document["picked"] = name
	}
	if a := e.accounts; len(a) > 1 {
		document["vs"] = a[1].Document(e.withPath)
		document["verdict"] = explain.Verdict(a[0], a[1])
		document["winner"] = nil
		if fast, slow := explain.Winner(a[0], a[1]); fast.Time < slow.Time {
			document["winner"] = fast.Name
		}
	}
	return document
}

func (e *explanation) csv() *table.Table { return explain.Table(e.accounts...) }
