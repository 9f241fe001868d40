package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/collsim/collsim/cli/internal/present/report"
	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/verify"
)

// The most team sizes and sizes that make a page that people can read.
const mostReportTeams, mostReportSizes = 8, 64

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [COLL...] [ALGO...]",
		Short: "Write winners, curves, costs, proofs and tuning as one HTML file",
		Long: `Compare, cost, verify and tune collectives on a machine, and write one HTML page
that works offline. It goes to -o, or from a terminal to report.html.

Without names it takes allreduce, bcast, reduce, allgather, alltoall and
reduce_scatter. Without flags it takes two nodes, but at least 16 ranks if they fit,
and sizes from 8 B to 16 MiB, or to 1 MiB where a size is one rank's block.

A script or a schedule file is held against the catalogue, or against the algorithms
that are named with it. The page then has its best parameters, and where it wins.`,
		Example: `  collsim report --machine laptop -o laptop.html
  collsim report allreduce bcast --machine infiniband -n 64,128 -o cluster.html
  collsim report my.star --machine infiniband --baseline ompi_default -o my.html`,
	}
	s := a.newSelection(cmd, 0)
	s.model.define(cmd)
	cmd.ValidArgsFunction = cobra.FixedCompletions(coll.CollectiveNames(), cobra.ShellCompDirectiveDefault)
	for _, name := range untunable {
		must(cmd.Flags().MarkHidden(name))
	}
	baseline := baselineFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := s.reportRequest(cmd, args, *baseline)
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

func (s *selection) reportRequest(cmd *cobra.Command, args []string, baseline string) (r report.Request, err error) {
	if err := refuseUntunable(cmd); err != nil {
		return r, err
	}
	if len(args) == 0 {
		args = strings.Fields("allreduce bcast reduce allgather alltoall reduce_scatter")
	}
	subjects, err := s.subjects(args)
	if err != nil {
		return r, err
	}
	r = report.Request{
		Command: "collsim " + shell.Join(s.args...), Names: tuneNames,
		Model: s.model.Model, Description: s.model.describe(), Changes: s.model.changes(),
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
	for _, named := range subjects {
		subject, err := s.reportSubject(cmd.Context(), named, baseline)
		if err != nil {
			return r, err
		}
		largest := 16 << 20
		if named.kind.HasBlocks() {
			largest = 1 << 20
		}
		if subject.Calls, err = s.calls(named.kind, teams, func(int) []int { return s.countsOf(8, largest, 2) }); err != nil {
			return r, err
		}
		r.Subjects = append(r.Subjects, subject)
	}
	return r, s.fillRequest(&r.Tuning)
}

// reportSubject takes the catalogue too, unless some of it is named.
func (s *selection) reportSubject(ctx context.Context, named subject, baseline string) (r report.Subject, err error) {
	add := func(t target.Target, isOwn bool) error {
		label := t.About().Label
		if slices.ContainsFunc(r.Entries, func(e report.Entry) bool { return e.Label == label }) {
			return nil
		}
		entry := report.Entry{Contender: s.contender(t)}
		if v, ok := t.(*target.Variant); ok {
			entry.Algorithm, entry.Settings = v.Algorithm, v.Settings
		} else {
			entry.Check = func(ctx context.Context, p *coll.Program) (*verify.Finding, error) {
				return s.checkCalls(ctx, t, false, p)
			}
		}
		var err error
		if isOwn {
			entry.Candidates, err = s.candidates(ctx, t, func(error) {}) // the page has the faults
		}
		r.Entries = append(r.Entries, entry)
		return err
	}
	for _, t := range named.targets {
		if err := add(t, !t.About().Proved); err != nil {
			return r, err
		}
	}
	var others []string
	if !slices.ContainsFunc(named.targets, func(t target.Target) bool { return t.About().Proved }) {
		others = names(slices.DeleteFunc(s.registry.Of(named.kind), s.isOutOfPlace))
	}
	if _, err := s.registry.Find(named.kind, compare.DefaultBaseline); err == nil && baseline == "" {
		baseline = compare.DefaultBaseline
	}
	if baseline != "" {
		others = append(others, baseline)
	}
	for _, name := range others {
		t, err := s.findBaseline(named.kind, name)
		if err == nil {
			err = add(t, false)
		}
		if err != nil {
			return r, err
		}
		if name == baseline {
			r.Baseline = t.About().Label
		}
	}
	if len(r.Entries) == 0 {
		return r, fmt.Errorf("there is no algorithm for %v: register one", named.kind)
	}
	return r, nil
}

// reportData is a report without its page.
type reportData struct{ *report.Report }

func (r reportData) text() string      { return r.Table().String() }
func (r reportData) json() any         { return r.Document() }
func (r reportData) csv() *table.Table { return r.Table() }
