package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// fitNames has the flag for each option that the readers and the fit speak of.
var fitNames = remark.Names{
	benchlog.UnitOption:      "--unit",
	benchlog.DecimalOption:   "--decimal",
	benchlog.ColumnOption:    "--column",
	benchlog.DTypeOption:     "--dtype",
	calib.TablesOption:       "--table",
	calib.TiersOption:        "--tier",
	calib.BenchmarkOption:    "--benchmark",
	calib.RanksOption:        "-n",
	calib.SizesOption:        "--sizes",
	calib.WholeOption:        "--size-is",
	calib.AlgorithmsOption:   "--algorithm",
	calib.BaseOption:         "--machine",
	calib.RanksPerNodeOption: "--ppn",
	calib.SocketsOption:      "--sockets",
	calib.LevelsOption:       "--levels",
	calib.OverheadOption:     "--overhead",
	calib.EagerLimitOption:   "--eager-limit",
	calib.TableList:          "--parse-only",
	calib.Catalogue:          "collsim list",
}

// A fitError words a library's error with the flags' names.
type fitError struct{ remark.Remark }

func (e fitError) Error() string { return fitNames.Text(e.Remark) }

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
		Short: "Make a machine file from measurements",
		Long: `Make a machine file from a measurement table, such as that of collsim probe, or from the
saved output of OSU, Intel MPI Benchmarks, oneCCL, nccl-tests, rccl-tests, ucc_perftest or
ucx_perftest. All costs are fitted at once to any mix of ping-pongs and collectives. A collective
needs its algorithm. With --check, a machine is compared with the rows and nothing is fitted.`,
		Example: `  collsim fit table.csv --levels numa=16,socket=64 -o cluster.yaml --plot fit.png
  collsim fit osu_latency.txt osu_bw.txt -o cluster.yaml
  collsim fit intra.txt inter.txt --tier node,network --ppn 32 -o cluster.yaml
  collsim fit osu_allreduce.txt --algorithm ompi_ring -n 8 --ppn 1 -o cluster.yaml
  collsim fit osu_bcast.txt --check --machine cluster.yaml --algorithm ompi_binomial -n 64
  collsim fit job.out --parse-only`,
	}
	f := &fitFlags{app: a}
	f.define(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := f.run(cmd, paths); err != nil {
			return fitError{remark.New("%v", err)}
		}
		return nil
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
	flags.Func("tier", "where the ranks ran, a `LIST` of socket, node or network: "+
		"one for all, or one for each file or table", f.addTiers)
	flags.StringArrayVar(&f.facts.Algorithms, "algorithm", nil,
		"a collective's algorithm, script or file, `[LABEL=]NAME[:K=V,...]`; a label is a log's name, a\n"+
			"benchmark, or a value in a CSV's algorithm column; repeatable")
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
	flags.Func("levels", "the ranks that share each level of a node, a `LIST` such as numa=16,socket=64", f.addLevels)
	flags.Func("mem", "the buffers' memory `SPACE`, host or cuda, if not as the logs say",
		pointerTo(&f.facts.Memory, coll.ParseMemory))
	flags.Func("benchmark", "`WHAT` a table without a name measures: latency, bandwidth or a collective",
		func(s string) error {
			f.facts.Benchmark = strings.ToLower(s)
			return calib.CheckBenchmark(f.facts.Benchmark)
		})
	flags.Func("size-is", "`WHAT` a size is where a collective has blocks: one rank's block, or the whole buffer",
		pointerTo(&f.facts.Whole, parseWhole))
	flags.Func("table", "use only the tables in a `LIST`, numbered as by --parse-only",
		list(&f.facts.Tables, units.ParseInts))
	flags.Func("sizes", "use only the sizes in a `RANGE`, such as 8:1M", f.setSizes)
	flags.Func("eager-limit", "S in `BYTES`, or inf, if you know it", f.setEagerLimit)
	flags.Func("overhead", "o as a `TIME`, if you know it", func(s string) error {
		ps, err := units.ParseTime(s)
		f.options.Overhead = max(model.PerByte(ps).For(1), 1)
		return err
	})
	flags.StringVar(&f.reading.Unit, "unit", "",
		"the `UNIT` of a column that has none: "+strings.Join(benchlog.Units(), ", "))
	flags.StringVar(&f.reading.Column, "column", "",
		"the `HEADER` of the measured column, where there are several, or in-place")
	flags.Func("dtype", "the `TYPE` of the elements, where a table counts those and not bytes",
		pointerTo(&f.reading.DType, coll.ParseDType))
	flags.StringVar(&f.reading.Decimal, "decimal", "",
		"a CSV's decimal `MARK`, point or comma, where its numbers do not show it")
	completeWith(cmd, "tier", fitTiers, 0)
	completeWith(cmd, "mem", []string{"host", "cuda"}, 0)
	completeWith(cmd, "benchmark", append([]string{"latency", "bandwidth"}, coll.CollectiveNames()...), 0)
	completeWith(cmd, "size-is", sizeMeanings, 0)
	completeWith(cmd, "dtype", coll.DTypeNames(), 0)
	completeWith(cmd, "unit", benchlog.Units(), 0)
	completeWith(cmd, "decimal", []string{"point", "comma"}, 0)
}

var sizeMeanings = []string{"block", "whole"}

func parseWhole(s string) (bool, error) {
	if !slices.Contains(sizeMeanings, s) {
		return false, suggest.Unknown("meaning", s, sizeMeanings)
	}
	return s == "whole", nil
}

func (f *fitFlags) addTiers(s string) error {
	for name := range strings.SplitSeq(s, ",") {
		i := slices.Index(fitTiers, strings.TrimSpace(name))
		if i < 0 {
			return suggest.Unknown("tier", name, fitTiers)
		}
		f.facts.Tiers = append(f.facts.Tiers, model.Socket+model.Distance(i))
	}
	return nil
}

func (f *fitFlags) addLevels(s string) error {
	for item := range strings.SplitSeq(strings.ToLower(s), ",") {
		name, number, _ := strings.Cut(item, "=")
		level := calib.Level{Name: strings.TrimSpace(name)}
		var err error
		if level.Ranks, err = units.ParseSize(number); err != nil || level.Ranks < 1 {
			return fmt.Errorf("%q does not say how many ranks share a level: write it as numa=16", item)
		}
		if slices.ContainsFunc(f.options.Levels, func(l calib.Level) bool { return l.Name == level.Name }) {
			return fmt.Errorf("the level %s is given twice: keep one", level.Name)
		}
		f.options.Levels = append(f.options.Levels, level)
	}
	return nil
}

func (f *fitFlags) setSizes(s string) error {
	from, to, ok := strings.Cut(s, ":")
	least, err := units.ParseSize(from)
	most, other := units.ParseSize(to)
	f.facts.Sizes = []int{least, most}
	if !ok || err != nil || other != nil || least > most {
		return errors.New("write the least and the greatest size, such as 8:1M")
	}
	return nil
}

func (f *fitFlags) setEagerLimit(s string) error {
	f.options.EagerLimit = new(int64(model.Unlimited))
	if s == "inf" {
		return nil
	}
	bytes, err := units.ParseSize(s)
	*f.options.EagerLimit = int64(bytes)
	return err
}
