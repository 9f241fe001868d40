package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/script"
	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
)

func (a *app) newCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "new COLL",
		Short: "Write a script to start an algorithm of your own from",
		Long: `Write a short Starlark script that computes a collective. Every command takes
the script in place of an algorithm's name. -o does not overwrite a file.`,
		Example: `  collsim new allreduce -o my_ring.star
  collsim verify my_ring.star -n 1:64
  collsim compare allreduce my_ring.star ucc_default -n 64`,
		ValidArgsFunction: a.completeTarget(0),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || a.json || a.csv {
				return errors.New("new takes one collective and prints a script, as in collsim new allreduce -o my_ring.star")
			}
			kind, err := coll.ParseCollective(args[0])
			if err != nil {
				return err
			}
			if info, err := os.Stat(a.output); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
				return fmt.Errorf("%s exists, and may hold your work: remove it, or give another name", a.output)
			}
			err = a.write(cmd.Context(), func(w io.Writer) error {
				_, err := io.WriteString(w, script.Template(kind))
				return err
			})
			if err == nil && target.IsScript(a.output) {
				fmt.Fprintf(a.stderr, "Check it with: collsim verify %s\n", shell.Path(a.output))
			} else if info, missing := os.Lstat(a.output); err == nil && missing == nil && info.Mode().IsRegular() {
				fmt.Fprintf(a.stderr, "collsim: warning, commands take %s for a script only once its name ends in .star\n",
					a.output)
			}
			return err
		},
	}
}
