package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/collsim/collsim/internal/sweep"
)

// mergedKey carries the shards' results to the command that made them.
type mergedKey struct{}

func (a *app) mergeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "merge FILE... [-- FLAG...]",
		Short: "Join the shards of a compare, tune or verify",
		Long: `Print what the sharded command would have printed as a whole, from the results
files of all its shards. Run it where that command ran, so that it finds the same
machine file and scripts. Flags after -- go to that command, for its output.`,
		Example: `  mpirun -n 8 collsim compare allreduce -n 2:512:x2 --shard auto --results sweep.jsonl
  collsim merge sweep.*.jsonl --csv -o sweep.csv
  collsim merge sweep.*.jsonl -- --plot winners.png`,
		RunE: func(cmd *cobra.Command, args []string) error {
			files, more := args, []string(nil)
			if at := cmd.ArgsLenAtDash(); at >= 0 {
				files, more = args[:at], args[at:]
			}
			if len(files) == 0 {
				return errors.New("name the results files of all shards, such as sweep.*.jsonl")
			}
			results, err := sweep.Merge(files)
			if err != nil {
				return err
			}
			if !slices.Contains([]string{"compare", "tune", "verify"}, results.Command[0]) {
				return fmt.Errorf("%s is of the command %q, which has no shards: use the collsim that wrote it", files[0],
					results.Command[0])
			}
			var own []string
			cmd.Flags().Visit(func(f *pflag.Flag) { own = append(own, "--"+f.Name+"="+f.Value.String()) })
			// Another form of output replaces the one that the shards were asked for.
			asked := slices.DeleteFunc(results.Output, func(word string) bool {
				name := flagName(word)
				return !choosesOutput(results.Command[0], name) || name == "csv" && cmd.Flags().Changed("json") ||
					(name == "json" || name == "format") && a.csv
			})
			whole := newApp(slices.Concat(results.Command, asked, own, more), a.stdout.Raw, a.stderr.Raw)
			whole.registry = a.registry
			root := whole.command()
			root.SetArgs(whole.args)
			prepare := root.PersistentPreRunE
			root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error { // -o may also come after --
				if whole.output != "" && slices.ContainsFunc(files, func(path string) bool {
					return sameFile(path, whole.output)
				}) {
					return errors.New("-o would overwrite a results file: give another name")
				}
				return prepare(cmd, args)
			}
			return root.ExecuteContext(context.WithValue(cmd.Context(), mergedKey{}, results))
		},
	}
}
