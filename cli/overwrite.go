package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/model"
)

// targetArguments returns all words of a command that may name targets, given the items of -p.
func targetArguments(cmd *cobra.Command, params []string) []string {
	words := slices.Clone(cmd.Flags().Args())
	for _, name := range []string{"vs", "baseline"} {
		if flag := cmd.Flag(name); flag != nil {
			words = append(words, flag.Value.String())
		}
	}
	for _, item := range params {
		words = append(words, "p:"+item)
	}
	return words
}

// keepFilesApart has a finished command refuse to write a file twice, or over one that it reads.
func (a *app) keepFilesApart(cmd *cobra.Command) *cobra.Command {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		value := func(name string) string {
			if flag := cmd.Flag(name); flag != nil {
				return flag.Value.String()
			}
			return ""
		}
		var taken [][2]string // paths, and what each is
		var params []string
		if s := a.selections[cmd]; s != nil {
			params = s.params
		}
		for _, arg := range targetArguments(cmd, params) {
			for _, path := range target.Inputs(arg) {
				taken = append(taken, [2]string{path, "the input"})
			}
		}
		if s := a.selections[cmd]; s != nil {
			inputs := s.listPaths()
			if machine := value("machine"); machine != "" && !slices.Contains(model.PresetNames(), machine) {
				inputs = append(inputs, machine)
			}
			if table := value("measured"); table != "" {
				inputs = append(inputs, table)
			}
			for _, path := range inputs {
				taken = append(taken, [2]string{path, "the input"})
			}
		}
		for _, name := range []string{"results", "trace", "plot", "output"} {
			path := value(name)
			if info, err := os.Stat(path); path == "" || err == nil && !info.Mode().IsRegular() {
				continue
			}
			if i := slices.IndexFunc(taken, func(file [2]string) bool { return sameFile(file[0], path) }); i >= 0 {
				return fmt.Errorf("--%s would overwrite %s, %s: give another name", name, taken[i][1], taken[i][0])
			}
			taken = append(taken, [2]string{path, "the " + name + " file"})
		}
		return run(cmd, args)
	}
	return cmd
}
