package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/internal/base/table"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show the commit that this binary was built from", ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("version takes no arguments: leave out %q", args[0])
			}
			return a.print(cmd.Context(), readVersion())
		},
	}
}

// A version is what the Go tool stamped into the binary.
type version struct {
	// Commit is empty after go run, or outside a clone.
	Commit   string `json:"commit"`
	Modified bool   `json:"modified"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func readVersion() version {
	settings := map[string]string{}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			settings[s.Key] = s.Value
		}
	}
	return version{settings["vcs.revision"], settings["vcs.modified"] == "true", runtime.Version(),
		runtime.GOOS + "/" + runtime.GOARCH}
}

func (v version) text() string {
	commit := cmp.Or(v.Commit, "of an unknown commit (go install -buildvcs=true in a clone records it)")
	if v.Modified {
		commit += " with local changes"
	}
	return fmt.Sprintf("collsim %s, %s, %s\n", commit, v.Go, v.Platform)
}

func (v version) json() any { return v }

func (v version) csv() *table.Table {
	t := table.New("commit", "modified", "go", "platform")
	t.Add(v.Commit, v.Modified, v.Go, v.Platform)
	return t
}
