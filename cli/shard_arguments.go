package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// The flags that change no unit of a sweep. merge repeats those of the second kind.
var (
	circumstanceFlags = []string{"shard", "results", "memory", "threads", "output", "plot"}
	outputFlags       = []string{"json", "csv", "format", "measure"}
)

func choosesOutput(command, flag string) bool {
	return slices.Contains(outputFlags, flag) || command == "tune" && slices.Contains(realRunFlags, flag)
}

// splitArguments returns the arguments that decide a sweep, in one spelling and
// order, and those that choose its output.
func splitArguments(cmd *cobra.Command, args []string) (deciding, output []string) {
	library := ""
	for _, flag := range givenFlags(cmd.Flags(), args) {
		if flag.Name == "format" || flag.Name == "library" {
			library = flag.text
		}
		if word := "--" + flag.Name + "=" + flag.text; choosesOutput(cmd.Name(), flag.Name) {
			output = append(output, word)
		} else if !slices.Contains(circumstanceFlags, flag.Name) && flag.Name != "library" {
			deciding = append(deciding, word)
		}
	}
	if library != "" && library != "ucc" {
		deciding = append(deciding, "--library="+library)
	}
	slices.SortStableFunc(deciding, func(a, b string) int { return cmp.Compare(flagName(a), flagName(b)) })
	return slices.Concat([]string{cmd.Name()}, cmd.Flags().Args(), deciding), output
}

func flagName(word string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(word, "--"), "=")
	return name
}

func sameFile(a, b string) bool {
	x, _ := os.Stat(a) // one that does not exist yet goes by its name
	y, _ := os.Stat(b)
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return a == b || os.SameFile(x, y)
}
