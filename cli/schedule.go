package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/format/schedule"
	"github.com/collsim/collsim/traces"
)

// smallCount is a count that shows how an algorithm cuts its data.
func smallCount(kind coll.Collective, members int) []int {
	if kind.HasBlocks() {
		return []int{2}
	}
	return []int{2 * members}
}

func (a *app) scheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule TARGET",
		Short: "Show what each rank does",
		Long: `Show what each rank does. In the text, "after" lists the steps that must be
complete first, and "with" those that must have started. Without flags the call
has 4 ranks and 2 elements for each.`,
		Example: `  collsim schedule allreduce ring -n 3 --count 7 -p bidir=0
  collsim schedule bcast dbt -n 13 --size 1M --format json -o bcast.json
  collsim schedule allreduce knomial -n 64 --size 8 --format goal -o allreduce.goal`,
	}
	s, formats := a.newSelection(cmd, 1), []string{"text", "json", "goal"}
	format := cmd.Flags().String("format", "",
		"the `FORMAT`: text, json or goal (default by the name of -o, else text)")
	completeWith(cmd, "format", formats, 0)
	plot := cmd.Flags().String("plot", "", "also draw a step diagram into a .png, .svg or .pdf `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.csv || a.json && *format != "" && *format != "json" {
			return errors.New("a schedule has one of the formats text, json and goal: give only --format")
		}
		writers := map[string]func(io.Writer, *coll.Program) error{
			"text": traces.WriteText,
			"json": func(w io.Writer, p *coll.Program) error { return schedule.Write(w, p, valueOr(s.ppn, 0)) },
			"goal": traces.WriteGOAL,
		}
		switch ending := strings.TrimPrefix(strings.ToLower(filepath.Ext(a.output)), "."); {
		case a.json:
			*format = "json"
		case *format == "" && writers[ending] != nil:
			*format = ending
		case *format == "":
			*format = "text"
		case writers[*format] == nil:
			return suggest.Unknown("format", *format, formats)
		}
		t, err := s.target(args)
		if err != nil {
			return err
		}
		p, err := s.program(t, 4, smallCount)
		if err != nil {
			return err
		}
		size, err := estimate.Of(p, nil)
		if err := errors.Join(err, size.Check("write out", estimate.StoredOps, 0)); err != nil {
			return err
		}
		if err := drawSteps(*plot, s.title(t, p), p); err != nil {
			return err
		}
		return a.write(cmd.Context(), func(w io.Writer) error {
			if *format == "text" {
				fmt.Fprintf(w, "%s\n\n", s.title(t, p))
			}
			return writers[*format](w, p)
		})
	}
	return cmd
}
