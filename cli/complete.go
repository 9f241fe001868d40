package cli

import (
	"github.com/spf13/cobra"

	"github.com/collsim/collsim/coll"
)

// anyNumber stands for no limit on the algorithms that a command takes.
const anyNumber = 1 << 30

// completeWith completes a flag that exists from a list of values.
func completeWith(cmd *cobra.Command, flag string, values []string, directive cobra.ShellCompDirective) {
	must(cmd.RegisterFlagCompletionFunc(flag,
		cobra.FixedCompletions(values, directive|cobra.ShellCompDirectiveNoFileComp)))
}

// must is for errors that only a mistake in this package can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// completeTarget completes a collective, and after it up to n of its algorithms.
func (a *app) completeTarget(n int) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return coll.CollectiveNames(), cobra.ShellCompDirectiveDefault
		}
		var choices []string
		if kind, err := coll.ParseCollective(args[0]); err == nil && len(args) <= n {
			for _, alg := range a.registry.Of(kind) {
				choices = append(choices, cobra.CompletionWithDesc(alg.Name, alg.Summary))
			}
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	}
}

func (s *selection) addCompletion(cmd *cobra.Command, algorithms int) {
	cmd.ValidArgsFunction = s.completeTarget(algorithms)
	completeWith(cmd, "dtype", coll.DTypeNames(), 0)
	completeWith(cmd, "op", coll.OperatorNames(), 0)
	completeWith(cmd, "mem", []string{"host", "cuda"}, 0)
	completeWith(cmd, "layout", layouts, 0)
	completeWith(cmd, "placement", []string{"block", "cyclic"}, 0)
	completeWith(cmd, "along", []string{"rows", "columns", "both"}, 0)
	must(cmd.RegisterFlagCompletionFunc("param",
		func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			var choices []string
			targets, _ := s.targets(args) // nothing to offer after a misspelling
			for _, t := range targets {
				for _, p := range t.About().Params {
					choices = append(choices, cobra.CompletionWithDesc(p.Name+"=", p.Doc))
				}
			}
			return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}))
}
