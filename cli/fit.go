package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/plots"
)

// fitFlags are those of the fit command.
type fitFlags struct {
	*app
	parseOnly, check bool
	plot             string
	base             modelFlag
	reading          benchlog.Options
	facts            calib.Facts
	options          calib.Options
}

func (a *app) fitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fit FILE...",
		Short: "Make a machine file from benchmark output",
		Long: `Make a machine file from the saved output of OSU, Intel MPI Benchmarks, nccl-tests,
ucc_perftest or ucx_perftest, or from CSV of size and time. Latency and bandwidth tests
determine a tier each. A collective's log is fitted through the simulator, and needs its
algorithm. With --check, a machine is compared with the logs and nothing is fitted.`,
		Example: `  collsim fit osu_latency.txt osu_bw.txt -o cluster.yaml --plot fit.png
  collsim fit intra.txt inter.txt --tier node,network --ppn 32 -o cluster.yaml
  collsim fit osu_allreduce.txt --algorithm ompi_ring -n 8 --ppn 1 -o cluster.yaml
  collsim fit osu_bcast.txt --check --machine cluster.yaml --algorithm ompi_binomial -n 64
  collsim fit job.out --parse-only`,
	}
	f := &fitFlags{app: a}
	f.define(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := f.validate(cmd, paths); err != nil {
			return err
		}
		var tables fitTables
		for _, path := range paths {
			found, err := benchlog.ReadFile(path, f.reading)
			if err != nil {
				return err
			}
			tables = append(tables, found...)
		}
		if !f.parseOnly {
			return f.run(cmd.Context(), tables)
		}
		for i := 0; a.csv && i < len(tables); i++ {
			f.warn(tables[i].Notes)
		}
		return a.print(cmd.Context(), tables)
	}
	return cmd
}

var fitTiers = []string{model.Socket.String(), model.Node.String(), model.Network.String()}

func (f *fitFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	list := func(into *[]int, parse func(string) ([]int, error)) func(string) error {
		return func(s string) (err error) {
			*into, err = parse(s)
			return err
		}
	}
	count := func(into *int, most int) func(string) error {
		return func(s string) (err error) {
			if *into, err = units.ParseSize(s); err == nil && (*into < 1 || *into > most) {
				err = fmt.Errorf("give 1 to %d", most)
			}
			return err
		}
	}
	flags.BoolVar(&f.parseOnly, "parse-only", false, "show the tables that were read, and fit nothing")
	flags.BoolVar(&f.check, "check", false, "compare --machine with the logs, and fit nothing")
	f.base.defineMachine(cmd)
	flags.Lookup("machine").Usage += ", to refine or to check"
	flags.StringVar(&f.plot, "plot", "", "draw the curves and the residuals in a .png, .svg or .pdf `FILE`")
	flags.Func("tier", "where the ranks ran, a `LIST` of socket, node or network: one for all, or one for each file or table", func(s string) error {
		for name := range strings.SplitSeq(s, ",") {
			i := slices.Index(fitTiers, strings.TrimSpace(name))
			if i < 0 {
				return suggest.Unknown("tier", name, fitTiers)
			}
			f.facts.Tiers = append(f.facts.Tiers, model.Socket+model.Distance(i))
		}
		return nil
	})
	flags.StringArrayVar(&f.facts.Algorithms, "algorithm", nil, "a collective's algorithm, `[LABEL=]NAME[:K=V,...]`; a label is a file's name, a benchmark, or a\nvalue in a CSV's algorithm column; repeatable")
	flags.FuncP("ranks", "n", "the team size `N` where a log states none; otherwise which of its team sizes to use",
		list(&f.facts.Ranks, func(s string) ([]int, error) {
			teams, err := units.ParseList(s, false)
			if err == nil && teams[0] == 0 {
				err = errors.New("a team has 1 rank at least")
			}
			return teams, err
		}))
	flags.Func("ppn", "`N` ranks on each node", count(&f.options.RanksPerNode, coll.MaxRanks))
	flags.Func("sockets", "`N` sockets on each node", count(&f.options.Sockets, 1024))
	flags.Func("mem", "the buffers' memory `SPACE`, host or cuda, if not as the logs say", pointerTo(&f.facts.Memory, coll.ParseMemory))
	flags.StringVar(&f.facts.Benchmark, "benchmark", "", "`WHAT` a table without a name measures: latency, bandwidth or a collective")
	flags.Func("table", "use only the tables in a `LIST`, numbered as by --parse-only", list(&f.facts.Tables, units.ParseInts))
	flags.Func("sizes", "use only the sizes in a `RANGE`, such as 8:1M", f.setSizes)
	flags.Func("eager-limit", "S in `BYTES`, or inf, if you know it", f.setEagerLimit)
	flags.Func("overhead", "o as a `TIME`, if you know it", func(s string) error {
		ps, err := units.ParseTime(s)
		f.options.Overhead = max(model.PerByte(ps).For(1), 1)
		return err
	})
	flags.StringVar(&f.reading.Unit, "unit", "", "the `UNIT` of a column that has none: "+strings.Join(benchlog.Units(), ", "))
	flags.StringVar(&f.reading.Column, "column", "", "the `HEADER` of a CSV's measured column, where there are several")
	flags.StringVar(&f.reading.Decimal, "decimal", "", "a CSV's decimal `MARK`, point or comma, where its numbers do not show it")
	completeWith(cmd, "tier", fitTiers, 0)
	completeWith(cmd, "mem", []string{"host", "cuda"}, 0)
	completeWith(cmd, "benchmark", append([]string{"latency", "bandwidth"}, coll.CollectiveNames()...), 0)
	completeWith(cmd, "unit", benchlog.Units(), 0)
	completeWith(cmd, "decimal", []string{"point", "comma"}, 0)
}

func (f *fitFlags) setSizes(s string) error {
	from, to, ok := strings.Cut(s, ":")
	least, err := units.ParseSize(from)
	most, other := units.ParseSize(to)
	if f.facts.Sizes = []int{least, most}; !ok || err != nil || other != nil || least > most {
		return errors.New("write the least and the greatest size, such as 8:1M")
	}
	return nil
}

func (f *fitFlags) setEagerLimit(s string) error {
	if f.options.EagerLimit = new(int64(model.Unlimited)); s == "inf" {
		return nil
	}
	bytes, err := units.ParseSize(s)
	*f.options.EagerLimit = int64(bytes)
	return err
}

// validate refuses before the work what could not be done after it, and loads the base machine.
func (f *fitFlags) validate(cmd *cobra.Command, paths []string) error {
	hasBase := cmd.Flags().Changed("machine")
	switch {
	case len(paths) == 0:
		return errors.New("name a file with a benchmark's output, such as that of osu_latency")
	case f.parseOnly && (f.check || f.plot != ""):
		return errors.New("--parse-only only reads: leave out --check and --plot")
	case !hasBase && (f.check || f.base.overrides != nil):
		return errors.New("--check and --set need a machine: add --machine with a preset or a file")
	case f.check && (f.options.Overhead != 0 || f.options.EagerLimit != nil):
		return errors.New("--check fits nothing, so --overhead and --eager-limit cannot apply: change the machine with --set")
	}
	for _, path := range paths {
		in, _ := os.Stat(path) // reading it will tell what is wrong
		if out, err := os.Stat(f.output); err == nil && os.SameFile(in, out) {
			return fmt.Errorf("-o would overwrite the log %s: name another file", path)
		}
	}
	if f.plot != "" {
		_, err := plots.Format(f.plot)
		if err = errors.Join(err, textfile.CheckWritable(f.plot)); err != nil {
			return err
		}
	}
	if !hasBase {
		return nil
	}
	err := f.base.resolve(cmd, &callFlags{})
	f.options.Base = f.base.machine
	return err
}

func (f *fitFlags) warn(notes []string) {
	for _, note := range notes {
		fmt.Fprintln(f.stderr, "note:", note)
	}
}

func (f *fitFlags) run(ctx context.Context, tables []benchlog.Table) error {
	f.facts.Resolve = func(kind coll.Collective, text string) (*coll.Algorithm, coll.Settings, error) {
		v, err := (&selection{app: f.app}).variant(kind, text, false)
		return v.Algorithm, v.settings, err
	}
	curves, notes, err := calib.Curves(tables, f.facts)
	if err != nil {
		return err
	}
	r := fitReport{fitted: !f.check, path: f.output}
	if f.options.Notes = notes; f.output != "" {
		f.options.Name = strings.TrimSuffix(filepath.Base(f.output), filepath.Ext(f.output))
	}
	work := calib.Fit
	if f.check {
		work = calib.Check
	}
	err = f.withProgress("simulating", func(progress func(float64)) (err error) {
		f.options.Progress = progress
		r.Result, err = work(ctx, curves, f.options)
		return err
	})
	if err != nil {
		return err
	}
	if f.plot != "" {
		format, _ := plots.Format(f.plot) // validate has seen to it
		if err := textfile.Write(f.plot, func(w io.Writer) error { return r.Figure().Write(w, format) }); err != nil {
			return err
		}
	}
	if r.fitted && f.output != "" { // the machine goes to the file, and the report to standard output
		if err := f.write(ctx, r.Machine.Write); err != nil {
			return err
		}
		f.output = ""
	}
	if f.csv {
		f.warn(r.Notes)
	}
	return f.print(ctx, &r)
}
