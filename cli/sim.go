package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/verify"
)

func (a *app) simCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sim TARGET",
		Short: "Predict how long a call takes",
		Long: `Predict how long a call takes when all ranks start together. Without flags it has 16 ranks and 64 KiB.
For a workload file, predict its time, and each step's own and exposed time.`,
		Example: `  collsim sim allreduce ring -n 512 --size 1M
  collsim sim reduce srg -n 64 --size 4M -p radix=8 -p thresh=0 -p fragsize=512K
  collsim sim bcast knomial -n 8 --size 1K --model hockney:alpha=1us,beta=1ns --per-rank
  collsim sim alltoall pairwise --machine ethernet -n 512 --set topology.oversubscription=2
  collsim sim bcast dbt --grid 8x16 --size 256K
  collsim sim examples/transformer.yaml --machine h100
  collsim sim trace.goal --model loggopsim`,
	}
	s := a.newSelection(cmd, 1)
	s.model.define(cmd)
	r := simulation{model: &s.model}
	perRank := cmd.Flags().Bool("per-rank", false, "also show when each rank finishes")
	full := cmd.Flags().Bool("full", false, "simulate every rank, even where symmetry lets a few stand for all")
	r.watch.define(cmd, &s.model)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := r.watch.check(); err != nil {
			return err
		}
		err := a.withProgress("simulating", func(progress func(float64)) error {
			return r.run(cmd.Context(), s, args, sim.Options{PerRank: *perRank, Full: *full, Progress: progress})
		})
		if err != nil {
			return err
		}
		return a.print(cmd.Context(), &r)
	}
	return cmd
}

type simulation struct {
	sim.Result
	timedProgram // it has only a title for a GOAL file on the loggopsim model
	model        *modelFlag
	watch        watchFlags
}

// A timedProgram is what sim and explain time.
type timedProgram struct {
	title   string
	program *coll.Program
	// fault is that of its quick check.
	fault verify.Kind
	// training is nil unless it is a workload.
	training *training
}

func (s *selection) toTime(ctx context.Context, t target.Target, watch *watchFlags) (it timedProgram, err error) {
	if w, isWorkload := t.(*target.Workload); isWorkload {
		return s.timedWorkload(ctx, w, watch)
	}
	if it.program, err = s.program(t, 16, s.usualSize); err != nil {
		return it, err
	}
	if err := checkRoom(it.program, s.model.Model); err != nil {
		return it, err
	}
	it.title = s.title(t, it.program)
	it.fault, err = s.vouchAlone(ctx, t, it.program)
	return it, err
}

func (r *simulation) run(ctx context.Context, s *selection, args []string, o sim.Options) (err error) {
	t, err := s.target(args)
	if err != nil {
		return err
	}
	m, streams := r.model.Model.(model.LogGOPSim)
	if file, isGOAL := t.(*target.GOAL); streams && isGOAL {
		if _, err := s.oneCall(t, 0, nil); err != nil {
			return err
		}
		r.title = shell.Word(file.Name)
		return file.Read(func(text io.Reader) (err error) {
			r.Result, err = sim.RunGOAL(ctx, text, file.Name, m, o)
			return err
		})
	}
	if r.timedProgram, err = s.toTime(ctx, t, &r.watch); err != nil {
		return err
	}
	r.Result, err = r.watch.simulate(ctx, args[len(args)-1], r.title, r.program, r.training.watch(o))
	if err != nil {
		return err
	}
	return r.training.study(ctx, r.model.Model)
}

// only returns the program's call if it has exactly one.
func (r *simulation) only() *coll.Part {
	if r.program == nil || r.training != nil || len(r.program.Parts()) != 1 {
		return nil
	}
	return &r.program.Parts()[0]
}

func (r *simulation) likely() compare.Interval { return r.interval(r.model.Model, &r.Result) }

func (r *simulation) text() string {
	var out strings.Builder
	line := func(name, format string, args ...any) {
		fmt.Fprintf(&out, "%-11s%s\n", name, fmt.Sprintf(format, args...))
	}
	line("call", "%s", r.title)
	part := r.only()
	if part != nil {
		if name, reason := part.Choice(); name != "" {
			line("picked", "%s, because %s", name, reason)
		} else if params := paramList(paramValues(r.program)); params != "" {
			line("params", "%s", params)
		}
	}
	line("model", "%s", r.model.describe())
	line("time", "%s", withInterval(r.Time.String(), r.likely()))
	line("messages", "%d, with %s", r.Messages, units.Volume(float64(r.Bytes)))
	if r.Folded > 0 {
		line("symmetry", "%s ran in the place of all %d; --full takes every one", units.Plural(r.Folded, "rank"),
			r.program.Ranks())
	} else if r.Asymmetry != "" {
		line("symmetry", "not used, because %s", r.Asymmetry)
	}
	if host, device := r.Scratch[coll.Host], r.Scratch[coll.CUDA]; r.training == nil && (host > 0 || device > 0) {
		line("scratch", "at most %s of host and %s of cuda memory on a rank", units.Volume(float64(host)),
			units.Volume(float64(device)))
	}
	if part != nil && r.Time > 0 && part.Call.Bytes() > 0 {
		algorithm, bus := compare.Bandwidths(&part.Call, r.Time)
		line("bandwidth", "%s for the algorithm, %s on the bus", units.Rate(algorithm), units.Rate(bus))
	}
	if r.training != nil {
		fmt.Fprintf(&out, "\n%s", r.training.text())
	}
	if r.Finish != nil {
		t := table.New(">rank", ">finish")
		for rank, at := range r.Finish {
			t.Add(rank, at)
		}
		fmt.Fprintf(&out, "\n%v", t)
	}
	return out.String()
}

func paramList(values map[string]any) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		items = append(items, fmt.Sprintf("%s=%v", name, values[name]))
	}
	return strings.Join(items, " ")
}

func (r *simulation) json() any {
	out := struct {
		Call     string           `json:"call"`
		Params   map[string]any   `json:"params,omitempty"`
		Picked   string           `json:"picked,omitempty"`
		Reason   string           `json:"reason,omitempty"`
		Model    string           `json:"model"`
		Changes  []string         `json:"model_changes"`
		Time     float64          `json:"time_ns"`
		Messages int64            `json:"messages"`
		Bytes    int64            `json:"bytes_sent"`
		Scratch  map[string]int64 `json:"peak_scratch_bytes,omitempty"`
		Folded   int              `json:"folded_ranks,omitempty"`
		Unfolded string           `json:"asymmetry,omitempty"`
		Finish   []float64        `json:"finish_ns,omitempty"`
		Fault    verify.Kind      `json:"fault,omitempty"`
		Workload any              `json:"workload,omitempty"`
		compare.Interval
	}{
		Call: r.title, Model: r.model.String(), Changes: r.model.changes(),
		Time: r.Time.Nanoseconds(), Messages: r.Messages, Bytes: r.Bytes, Fault: r.fault,
		Folded: r.Folded, Unfolded: r.Asymmetry, Workload: r.training.json(), Interval: r.likely(),
	}
	if part := r.only(); part != nil {
		out.Params = paramValues(r.program)
		out.Picked, out.Reason = part.Choice()
	}
	if _, silent := r.model.Model.(model.LogGOPSim); !silent && r.training == nil { // runs would add up
		out.Scratch = map[string]int64{coll.Host.String(): r.Scratch[coll.Host], coll.CUDA.String(): r.Scratch[coll.CUDA]}
	}
	for _, at := range r.Finish {
		out.Finish = append(out.Finish, at.Nanoseconds())
	}
	return out
}

func (r *simulation) csv() *table.Table {
	if r.Finish == nil && r.training != nil {
		return r.training.csv()
	}
	if r.Finish == nil {
		header := []string{"time_ns", "messages", "bytes_sent"}
		line := []any{number(r.Time.Nanoseconds()), r.Messages, r.Bytes}
		if likely := r.likely(); likely.Known() {
			header = append(header, "low_ns", "high_ns")
			line = append(line, number(likely.Low), number(likely.High))
		}
		t := table.New(header...)
		t.Add(line...)
		return t
	}
	t := table.New("rank", "finish_ns")
	for rank, at := range r.Finish {
		t.Add(rank, number(at.Nanoseconds()))
	}
	return t
}
