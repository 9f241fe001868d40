package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/collsim/collsim/cli/internal/present/report"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/textfile"
)

// The most team sizes and sizes that make a page that people can read.
const mostReportTeams, mostReportSizes = 8, 64

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [COLL...]",
		Short: "Write winners, curves, costs, proofs and tuning as one HTML file",
		Long: `Compare, cost, verify and tune collectives on a machine, and write one HTML page
that works offline. It goes to -o, or from a terminal to report.html.

Without names it takes allreduce, bcast, reduce, allgather, alltoall and
reduce_scatter. Without flags it takes two nodes, but at least 16 ranks if they fit,
and sizes from 8 B to 16 MiB, or to 1 MiB where a size is one rank's block.`,
		Example: `  collsim report --machine laptop -o laptop.html
  collsim report allreduce bcast --machine infiniband -n 64,128 -o cluster.html`,
	}
	s := a.newSelection(cmd, 0)
	s.model.define(cmd)
	cmd.ValidArgsFunction = cobra.FixedCompletions(coll.CollectiveNames(), cobra.ShellCompDirectiveNoFileComp)
	for _, name := range untunable {
		must(cmd.Flags().MarkHidden(name))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := s.reportRequest(cmd, args)
		if err != nil {
			return err
		}
		file, ok := a.stdout.Raw.(*os.File)
		if ok && term.IsTerminal(int(file.Fd())) && !cmd.Flags().Changed("output") && !a.json && !a.csv {
			a.output = "report.html"
			if err := textfile.CheckWritable(a.output); err != nil {
				return err
			}
			fmt.Fprintln(a.stderr, "collsim: writing", a.output)
		}
		var r *report.Report
		err = a.withProgress("reporting", func(progress func(float64)) (err error) {
			request.Progress = progress
			r, err = report.Build(cmd.Context(), request)
			return err
		})
		if err == nil && (a.json || a.csv) {
			err = a.print(cmd.Context(), reportData{r})
		} else if err == nil {
			err = a.write(cmd.Context(), r.WriteHTML)
		}
		if err == nil && !r.OK() {
			fmt.Fprintln(a.stderr, "collsim: the verifier has found faults; the report lists them")
			return errFaults
		}
		return err
	}
	return cmd
}

func (s *selection) reportRequest(cmd *cobra.Command, names []string) (r report.Request, err error) {
	if i := slices.IndexFunc(untunable, cmd.Flags().Changed); i >= 0 {
		return r, fmt.Errorf(
			"report takes no --%s, since it covers every algorithm and the tuning: leave it out, or use compare", untunable[i])
	}
	r = report.Request{Model: s.model.Model, Description: s.model.describe()}
	r.Command = "collsim " + shell.Join(s.args...)
	if len(names) == 0 {
		names = strings.Fields("allreduce bcast reduce allgather alltoall reduce_scatter")
	}
	ranks := 16
	if s.machine != nil {
		ranks = max(ranks, 2*s.machine.RanksPerNode)
	}
	teams := s.teams(coll.Allreduce, ranks)
	if len(teams) > mostReportTeams || len(s.size)+len(s.count) > mostReportSizes {
		return r, fmt.Errorf("a report has room for %d team sizes and %d sizes: give fewer, or use compare", mostReportTeams,
			mostReportSizes)
	}
	for i, name := range names {
		kind, err := coll.ParseCollective(name)
		if err != nil {
			return r, err
		}
		subject, largest := report.Subject{Algorithms: slices.DeleteFunc(s.registry.Of(kind), s.isOutOfPlace)}, 16<<20
		if kind.HasBlocks() {
			largest = 1 << 20
		}
		if subject.Calls, err = s.calls(kind, teams, func(int) []int { return s.countsOf(8, largest, 2) }); err != nil {
			return r, err
		}
		if len(subject.Algorithms) == 0 {
			return r, errors.New("there is no algorithm for " + name + ": register one")
		}
		if !slices.Contains(names[:i], name) {
			r.Subjects = append(r.Subjects, subject)
		}
	}
	err = s.fillRequest(cmd, nil, &r.Tuning)
	return r, err
}

// reportData is a report without its page.
type reportData struct{ *report.Report }

func (r reportData) text() string      { return r.Table().String() }
func (r reportData) json() any         { return r.Document() }
func (r reportData) csv() *table.Table { return r.Table() }
