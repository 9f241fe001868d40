package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/real"
	"github.com/collsim/collsim/verify"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run TARGET",
		Short: "Run a call on real data, check it and time it",
		Long: `Run a call on real data. Every element on every rank is checked, and then the call
is timed. The last line says if the check was partial. The time of one repeat is that
of its slowest rank. Without flags it has 4 ranks, or as many as a launcher has started,
and sizes from 8 B to 2 MiB.`,
		Example: `  collsim run allreduce ring -n 8 --count 1001 --dtype bfloat16
  collsim run allreduce sra_knomial -n 2 --sizes 8:16M --transport ucx
  mpirun -n 4 collsim run bcast knomial --size 1M --transport ucx --mem cuda
  collsim run schedule.json`,
	}
	s := a.newSelection(cmd, 1)
	s.runs = true
	f := a.newTeamFlags(cmd, 200*time.Millisecond)
	cmd.Flags().IntVar(&f.options.Repeats, "repeats", 0, "time exactly `N` repeats, whatever the budget")
	cmd.Flags().BoolVar(&f.options.Fresh, "fresh", false,
		"write the buffers between repeats, as an application does and validate too")
	warmup := cmd.Flags().Uint("warmup", 0, "make exactly `N` untimed repeats first")
	var trace string
	defineTrace(cmd, &trace)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if cmd.Flags().Changed("warmup") {
			f.options.Warmup = cmp.Or(int(min(*warmup, 1<<40)), -1)
		}
		if cmd.Flags().Changed("repeats") && f.options.Repeats < 1 {
			return fmt.Errorf("--repeats is %d: give 1 or more", f.options.Repeats)
		}
		r := &realRun{}
		t, err := s.target(args)
		if err != nil {
			return err
		}
		if r.programs, r.skipped, err = s.sweep(t, f.teamSize(4)); err != nil {
			return err
		}
		if err := checkRunTrace(trace, r.programs); err != nil {
			return err
		}
		r.title, f.options.Timeline = s.title(t, r.programs[0]), trace != ""
		f.fixedSize = r.programs[0].Stored() != nil
		var leads bool
		r.info, leads, err = f.withTeam(cmd.Context(), r.programs[0].Ranks(), "running",
			func(team *real.Team, o real.Options) (err error) {
				r.results, err = team.Run(r.programs, o)
				return err
			})
		if _, failed := errors.AsType[*real.FaultError](err); failed {
			r.fault = err
		} else if leads && err == nil { // the data of one run can hide a fault
			var found *verify.Finding
			found, err = s.checkCalls(cmd.Context(), t, false, r.programs...)
			if found != nil {
				err = &coll.Flaw{Kind: string(found.Kind), Message: found.Message + "\nreproduce: " + found.Reproduce}
				r.fault = err
			}
		}
		if leads && (err == nil || r.fault != nil) {
			return errors.Join(err, a.print(cmd.Context(), r), r.trace(trace))
		}
		return err
	}
	return cmd
}

var errOneTeam = errors.New("a real run has one team: give -n one number")

// sweep returns the programs of a TARGET on one team, and notes on the sizes that its algorithm cannot do.
func (s *selection) sweep(t target.Target, ranks int) (programs []*coll.Program, skipped []string, err error) {
	if t.About().Takes != target.AnyCall {
		p, err := s.program(t, ranks, func(coll.Collective, int) []int { return []int{1024} })
		return []*coll.Program{p}, nil, err
	}
	if len(s.ranks) > 1 {
		return nil, nil, errOneTeam
	}
	calls, err := s.callsOf(t, ranks, func(coll.Collective, int) []int { return s.countsOf(8, 2<<20, 8) })
	if err != nil {
		return nil, nil, err
	}
	var refusal error
	for _, call := range calls {
		p, err := s.bind(t, call)
		if _, unsupported := errors.AsType[*coll.UnsupportedError](err); unsupported {
			refusal, skipped = err, append(skipped, fmt.Sprintf("%s: %v", units.Size(compare.Size(&call)), err))
		} else if err != nil {
			return nil, nil, err
		} else {
			programs = append(programs, p)
		}
	}
	if programs == nil {
		return nil, nil, refusal
	}
	return programs, skipped, nil
}

// countsOf returns the counts for sizes that grow by a factor, but for those below one element.
func (f *callFlags) countsOf(from, to, factor int) (counts []int) {
	for size := from; size <= to; size *= factor {
		if count := size / valueOr(f.dtype, coll.Float32).Size(); count > 0 {
			counts = append(counts, count)
		}
	}
	return counts
}

type realRun struct {
	title    string
	programs []*coll.Program
	skipped  []string
	info     real.Info
	results  []real.Result
	fault    error
}

type realRow struct {
	Bytes     int     `json:"bytes"`
	Min       int64   `json:"min_ns"`
	Median    int64   `json:"median_ns"`
	Max       int64   `json:"max_ns"`
	Algorithm float64 `json:"algorithm_bytes_per_s"`
	Bus       float64 `json:"bus_bytes_per_s"`
	Repeats   int     `json:"repeats"`
	Checks    int     `json:"checks"`
	Partial   string  `json:"partial_check,omitempty"`
}

func (r *realRun) rows() []realRow {
	rows := make([]realRow, len(r.results))
	for i, result := range r.results {
		row := &rows[i]
		*row = realRow{Min: int64(result.Min), Median: int64(result.Median), Max: int64(result.Max), Repeats: result.Repeats,
			Checks: result.Checks}
		row.Partial = result.Partial
		if parts := r.programs[i].Parts(); len(parts) > 0 {
			row.Bytes = compare.Size(&parts[0].Call)
			row.Algorithm, row.Bus = compare.Bandwidths(&parts[0].Call, model.Time(row.Median)*model.Nanosecond)
		}
	}
	return rows
}

func (r *realRun) text() string {
	if len(r.results) == 0 {
		return ""
	}
	var out strings.Builder
	heading, parts := r.title, r.programs[0].Parts()
	if len(r.programs) > 1 {
		heading = strings.Replace(heading, fmt.Sprint(" --count ", parts[0].Call.Count), "", 1)
	}
	fmt.Fprintf(&out, "call       %s\ntransport  %v\n\n", heading, r.info)
	t := table.New(">size", ">min", ">median", ">max", ">bus bandwidth", ">repeats")
	for _, row := range r.rows() {
		var size, bus any
		if len(parts) > 0 {
			size = units.Size(row.Bytes)
		}
		if row.Bus > 0 {
			bus = units.Rate(row.Bus)
		}
		t.Add(size, units.Time(1e3*float64(row.Min)), units.Time(1e3*float64(row.Median)), units.Time(1e3*float64(row.Max)),
			bus, row.Repeats)
	}
	fmt.Fprintln(&out, t)
	for _, note := range r.skipped {
		fmt.Fprintln(&out, "skipped", note)
	}
	if r.fault != nil {
		return out.String()
	}
	for _, row := range r.rows() {
		if row.Partial != "" {
			fmt.Fprintf(&out, "checked in part at %s: %s\n", units.Size(row.Bytes), row.Partial)
		}
	}
	verdict, _ := r.verdict()
	fmt.Fprintln(&out, "ok:", verdict)
	return out.String()
}

// verdict says what a run without a fault has shown, and whether its checks were complete.
func (r *realRun) verdict() (text string, complete bool) {
	switch {
	case len(r.programs[0].Parts()) == 0:
		return "all operations completed; the schedule has no result to check", false
	case slices.ContainsFunc(r.results, func(result real.Result) bool { return result.Partial != "" }):
		return "no fault showed in the data that was tried, but the check is partial; verify gives a proof", false
	}
	return "every result on every rank is right", true
}

func (r *realRun) json() any {
	out := struct {
		OK        bool      `json:"ok"`
		Fault     string    `json:"fault,omitempty"`
		Checked   string    `json:"checked,omitempty"`
		Complete  bool      `json:"check_complete"`
		Call      string    `json:"call"`
		Transport string    `json:"transport"`
		Ranks     int       `json:"ranks"`
		Crowded   bool      `json:"ranks_outnumber_cores"`
		GPU       string    `json:"gpu,omitempty"`
		SharesGPU bool      `json:"ranks_share_gpu,omitempty"`
		Staged    bool      `json:"staged,omitempty"`
		Results   []realRow `json:"results"`
		Skipped   []string  `json:"skipped,omitempty"`
	}{
		OK: r.fault == nil, Call: r.title, Transport: r.info.Transport, Ranks: r.programs[0].Ranks(),
		Crowded: r.info.Crowded > 0,
		GPU:     r.info.GPU, SharesGPU: r.info.SharesGPU(), Staged: r.info.Staged, Results: r.rows(), Skipped: r.skipped,
	}
	if r.fault != nil {
		out.Fault = r.fault.Error()
	} else {
		out.Checked, out.Complete = r.verdict()
	}
	return out
}

func (r *realRun) csv() *table.Table {
	t := table.New("bytes", "min_ns", "median_ns", "max_ns", "bus_bytes_per_s", "repeats")
	for _, row := range r.rows() {
		t.Add(row.Bytes, row.Min, row.Median, row.Max, number(row.Bus), row.Repeats)
	}
	return t
}
