package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/sweep"
)

func (a *app) compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare COLL [ALGO...]",
		Short: "Find which algorithm wins, over sizes and team sizes",
		Long: `Simulate algorithms over sizes and team sizes, and show the winner of each with its
gain over the baseline, which is ucc_default if that is among them. Without names it
takes all of the collective's; without flags, 16 ranks and sizes from 8 B to 16 MiB.

An ALGO may be a variant NAME:K=V,..., a script or a schedule file. -p applies to
the algorithms that have that parameter. With --mem cuda on a machine that has GPUs,
it also says up to which size a named algorithm would gain from staging through the
host; --staged shows those times.`,
		Example: `  collsim compare allreduce -n 512 --sizes 8:64M --plot allreduce.png
  collsim compare bcast knomial:radix=2 knomial:radix=8 dbt -n 2:4096:x2 --size 1K
  collsim compare reduce srg knomial -n 13,64 --sizes 1K:4M --csv
  collsim compare bcast knomial --machine mi250x --mem cuda -n 16 --staged`,
	}
	s := a.newSelection(cmd, anyNumber)
	s.model.define(cmd)
	c := comparison{model: &s.model}
	var plot comparePlot
	plot.define(cmd)
	baseline := baselineFlag(cmd)
	cmd.Flags().BoolVar(&c.showsStaged, "staged", false,
		"with --mem cuda, also show each named algorithm staged through the host")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		race, err := s.contest(cmd.Context(), args, 16, func(coll.Collective, int) []int {
			var counts []int
			for elem, size := valueOr(s.dtype, coll.Float32).Size(), 8; size <= 16<<20; size *= 2 {
				counts = append(counts, max(1, size/elem))
			}
			return slices.Compact(counts)
		})
		if err == nil {
			err = plot.check(cmd.Context(), race.calls)
		}
		if err == nil {
			c.baseline, err = s.addBaseline(cmd.Context(), &race, *baseline)
		}
		if err != nil {
			return err
		}
		c.addStaged(s, &race, len(args) > 1 || target.Path(args[0]) != "")
		shown := len(race.contenders)
		// JSON gives every gain over UCC's choice, also where that is not among the results.
		if t, err := s.findBaseline(race.calls[0].Collective, compare.DefaultBaseline); err == nil && a.json &&
			!slices.ContainsFunc(race.contenders, func(c compare.Contender) bool { return c.Label == compare.DefaultBaseline }) {
			race.contenders = append(race.contenders, s.contender(t))
		}
		err = a.withProgress("simulating", func(progress func(float64)) (err error) {
			if c.rows, err = compare.Times(cmd.Context(), race.contenders, race.calls, c.model.Model, progress); err != nil {
				return err
			}
			return c.findCrossovers(cmd.Context())
		})
		for i := range c.rows {
			c.ucc = append(c.ucc, c.rows[i].Find(compare.DefaultBaseline))
			c.rows[i].Cells = c.rows[i].Cells[:shown]
		}
		c.hideStaged()
		c.concurrent = s.used()
		if err != nil {
			return errors.Join(err, a.printInterrupted(cmd.Context(), &c))
		}
		return errors.Join(plot.draw(&c), a.print(cmd.Context(), &c))
	}
	return s.asSweep(cmd)
}

// printInterrupted prints the cells that were finished before an interrupt. They go to standard
// output even with -o, so that a file never holds a part of a result.
func (a *app) printInterrupted(ctx context.Context, c *comparison) error {
	started := slices.ContainsFunc(c.rows, func(row compare.Row) bool {
		return slices.ContainsFunc(row.Cells, func(cell compare.Cell) bool { return cell.Program != nil })
	})
	if ctx.Err() == nil || !started || sweep.From(ctx).ForMerge() {
		return nil
	}
	c.interrupted = true
	return a.format(a.stdout, c)
}

type comparison struct {
	rows  []compare.Row
	model *modelFlag
	// ucc has the cell of UCC's own choice for each row, or nil.
	ucc []*compare.Cell
	// baseline is the label of the column that gains are measured against, or "".
	baseline    string
	concurrent  bool
	interrupted bool
	// twins are the columns of an algorithm staged and direct. The staged ones come last.
	twins       [][2]int
	showsStaged bool
	crossovers  []crossover
}

func baselineFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("baseline", "", "measure gains against this `ALGO`, such as ompi_default (default: "+
		compare.DefaultBaseline+")")
}

// addBaseline returns the label of the baseline, and adds one that is given to the contest.
// The usual one counts only if it takes part.
func (s *selection) addBaseline(ctx context.Context, race *contest, given string) (string, error) {
	label := cmp.Or(given, compare.DefaultBaseline)
	if slices.ContainsFunc(race.contenders, func(c compare.Contender) bool { return c.Label == label }) {
		return label, nil
	} else if given == "" {
		return "", nil
	}
	t, err := s.findBaseline(race.calls[0].Collective, given)
	if err != nil {
		return "", err
	}
	contender := s.contender(t)
	if slices.ContainsFunc(race.contenders, func(c compare.Contender) bool { return c.Label == contender.Label }) {
		return contender.Label, nil // under an alias
	}
	contender.Fault, err = s.vouchOver(ctx, t, race.calls)
	race.contenders = append(race.contenders, contender)
	return contender.Label, err
}

func (s *selection) findBaseline(kind coll.Collective, arg string) (target.Target, error) {
	plain := *s.load()
	plain.Params = nil // -p is not meant for it
	t, err := plain.Find(kind, arg)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	return t, nil
}

// gain returns how many times faster than the baseline a cell of row i is, or 0 if there is none.
func (c *comparison) gain(i int, cell *compare.Cell) float64 {
	return cell.Gain(c.rows[i].Find(c.baseline))
}

// heading describes what all rows have in common.
func (c *comparison) heading() string {
	first, last := &c.rows[0].Call, &c.rows[len(c.rows)-1].Call
	text := first.Collective.String()
	if first.Ranks == last.Ranks {
		text += " on " + units.Plural(first.Ranks, "rank")
	}
	if first.Collective.HasData() {
		text += ", " + first.DType.String()
	}
	if first.Collective.Reduces() {
		text += " " + first.Op.String()
	}
	if first.InPlace {
		text += ", in place"
	}
	if c.concurrent {
		text += ", with the calls that run at once"
	}
	return text
}

func (c *comparison) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\nmodel: %s\n", c.heading(), c.model.describe())
	const width = 110
	cells := c.rows[0].Cells
	for lo, hi := 0, 0; lo < len(cells); lo = hi {
		for used := 16; hi < len(cells) && (hi == lo || used+len(cells[hi].Label) < width); hi++ {
			used += max(len(cells[hi].Label), 9) + 3
		}
		fmt.Fprintf(&out, "\n%v", c.times(lo, hi))
	}
	for _, cell := range cells {
		if cell.Fault != "" {
			fmt.Fprintf(&out, "\nWrong (!): %s has the fault %s, so it cannot win.\n", shell.Word(cell.Label), cell.Fault)
		}
	}
	if folded := c.folded(); folded != nil {
		fmt.Fprintf(&out, "\nSymmetry: a few ranks stood for all in %s, which is right within 1%%.\n",
			strings.Join(folded, ", "))
	}
	if c.interrupted {
		out.WriteString("\nInterrupted: a row with an unfinished cell (?) has no winner.\n")
	}
	if compare.Fitted(c.rows) {
		fmt.Fprintf(&out, "\n%s\n", compare.Trust(c.rows))
	}
	if slices.ContainsFunc(c.rows, func(row compare.Row) bool { return row.Rivals() != nil }) {
		out.WriteString("Ties (~): these are too close to the best for the fitted machine to tell which is faster.\n")
	}
	fmt.Fprintf(&out, "%s\nWinners (*):\n%v%s", refusalNotes(c.rows), c.winners(), c.crossoverText())
	return out.String()
}

// folded lists the contenders of which some time comes from a few of the ranks.
func (c *comparison) folded() (labels []string) {
	for i, cell := range c.rows[0].Cells {
		if slices.ContainsFunc(c.rows, func(row compare.Row) bool { return row.Cells[i].Result.Folded > 0 }) {
			labels = append(labels, cell.Label)
		}
	}
	return labels
}

// times returns the table of some of the contenders.
func (c *comparison) times(lo, hi int) *table.Table {
	header := []string{">ranks", ">size"}
	for _, cell := range c.rows[0].Cells[lo:hi] {
		header = append(header, ">"+cell.Label+" ")
	}
	t := table.New(header...)
	for _, row := range c.rows {
		line, ranking := []any{row.Call.Ranks, units.Size(compare.Size(&row.Call))}, compare.Ranking(row.Cells)
		tied := row.Tied()
		for i := lo; i < hi; i++ {
			switch cell := &row.Cells[i]; {
			case cell.Unfinished:
				line = append(line, "? ")
			case cell.Program == nil:
				line = append(line, "- ")
			case cell.Fault != "":
				line = append(line, cell.Result.Time.String()+"!")
			case len(ranking) > 0 && cell.Result.Time == ranking[0].Result.Time:
				line = append(line, cell.Result.Time.String()+"*")
			case tied[cell]:
				line = append(line, cell.Result.Time.String()+"~")
			default:
				line = append(line, cell.Result.Time.String()+" ")
			}
		}
		t.Add(line...)
	}
	return t
}

func (c *comparison) winners() *table.Table {
	header := []string{">ranks", ">size", "winner", ">time", ">algbw", ">busbw"}
	if c.baseline != "" {
		header = append(header, ">vs "+c.baseline, "which picks")
	}
	fitted, doubts := compare.Fitted(c.rows), len(header)
	if fitted {
		header = append(header, ">80% interval", "ties with")
	}
	t := table.New(header...)
	for i, row := range c.rows {
		line := make([]any, len(header))
		line[0] = row.Call.Ranks
		line[1] = units.Size(compare.Size(&row.Call))
		line[2] = "-"
		if ranking := compare.Ranking(row.Cells); len(ranking) > 0 {
			best := ranking[0]
			line[2], line[3] = best.Label, best.Result.Time
			if algorithm, bus := compare.Bandwidths(&row.Call, best.Result.Time); algorithm > 0 {
				line[4], line[5] = units.Rate(algorithm), units.Rate(bus)
			}
			if gain, base := c.gain(i, best), row.Find(c.baseline); gain > 0 {
				line[6] = fmt.Sprintf("%.2fx", gain)
				if gain != 1 && row.Doubt.Ties(best, base) {
					line[6] = fmt.Sprintf("a tie, %.2fx", gain)
				}
				line[7], _ = base.Choice()
			}
			if fitted {
				line[doubts], line[doubts+1] = row.Interval(best).Text(), rivalNames(&row)
			}
		}
		t.Add(line...)
	}
	return t
}

func rivalNames(row *compare.Row) string {
	rivals := row.Rivals()
	switch len(rivals) {
	case 0:
		return ""
	case 1:
		return rivals[0].Label
	}
	return fmt.Sprintf("%s and %d more", rivals[0].Label, len(rivals)-1)
}

func (c *comparison) json() any {
	type result struct {
		cellName
		Time     float64 `json:"time_ns"`
		Messages int64   `json:"messages"`
		AlgBW    float64 `json:"algbw_bytes_per_s"`
		BusBW    float64 `json:"busbw_bytes_per_s"`
		Gain     float64 `json:"vs_baseline,omitempty"`
		UCCGain  float64 `json:"vs_ucc_default,omitempty"`
		Winner   bool    `json:"winner"`
		Folded   int     `json:"folded_ranks,omitempty"`
		Tie      bool    `json:"tie,omitempty"`
		compare.Interval
	}
	results := []result{}
	for i, row := range c.rows {
		ranking, tied := compare.Ranking(row.Cells), row.Tied()
		for j := range row.Cells {
			if cell := &row.Cells[j]; cell.Program != nil {
				algorithm, bus := compare.Bandwidths(&row.Call, cell.Result.Time)
				results = append(results, result{
					nameCell(&row, cell), cell.Result.Time.Nanoseconds(), cell.Result.Messages, algorithm, bus,
					c.gain(i, cell), cell.Gain(c.ucc[i]), len(ranking) > 0 && cell == ranking[0], cell.Result.Folded,
					tied[cell], row.Interval(cell),
				})
			}
		}
	}
	document := map[string]any{
		"collective": c.rows[0].Call.Collective.String(), "model": c.model.String(), "model_changes": c.model.changes(),
		"results": results, "unsupported": refusals(c.rows), "crossovers": append([]crossover{}, c.crossovers...),
	}
	if c.baseline != "" {
		document["baseline"] = c.baseline
	}
	if c.interrupted {
		document["unfinished"] = append([]cellName{}, unfinished(c.rows)...)
	}
	return document
}

func (c *comparison) csv() *table.Table {
	columns := []string{"time_ns", "algbw_bytes_per_s", "busbw_bytes_per_s"}
	if compare.Fitted(c.rows) {
		columns = append(columns, "low_ns", "high_ns", "tie")
	}
	return cellTable(c.rows, columns, func(row *compare.Row, cell *compare.Cell) []float64 {
		algorithm, bus := compare.Bandwidths(&row.Call, cell.Result.Time)
		likely, tie := row.Interval(cell), 0.0
		if row.Tied()[cell] {
			tie = 1
		}
		return []float64{cell.Result.Time.Nanoseconds(), algorithm, bus, likely.Low, likely.High, tie}[:len(columns)]
	})
}
