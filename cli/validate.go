package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/present/figures"
	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/cli/internal/study/measure"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/real"
)

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate [COLL [ALGO...]]",
		Short: "Hold predictions to real runs",
		Long: `Run and simulate the same calls, and show predicted against measured. Without
--machine or --model it calibrates in the same runs. Without other arguments it takes every
allreduce on 2 ranks, or as many as a launcher has started, from 8 B to 16 MiB.`,
		Example: `  collsim validate --transport ucx
  collsim validate allreduce ring knomial --machine here.yaml --transport ucx --sizes 8:16M --plot validate.png
  collsim validate bcast --machine here.yaml --transport ucx --tolerance 15%`,
	}
	s, r := a.newSelection(cmd, anyNumber), &validation{tolerance: math.Inf(1)}
	s.model.define(cmd)
	f := a.newTeamFlags(cmd, measuredBudget)
	settings := measure.Settings{Largest: measuredLargest, Name: "calibrated in the same runs"}
	cmd.Flags().IntVar(&settings.Runs, "runs", measuredRuns, "measure everything `N` times, for the median and the spread")
	cmd.Flags().Func("tolerance", "exit with 1 if the median error exceeds this `FRACTION`, such as 0.1 or 10%",
		r.setTolerance)
	plot := cmd.Flags().String("plot", "", "draw the result to a .png, .svg or .pdf `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, calibrates := cmd.Context(), !cmd.Flags().Changed("machine") && !cmd.Flags().Changed("model")
		if calibrates && s.model.overrides != nil {
			return errors.New("--set and the what-ifs need a machine to change: add --machine")
		}
		if err := errors.Join(settings.Validate(), checkPlot(*plot, "")); err != nil {
			return err
		}
		if err := r.plan(ctx, s, args, f.teamSize(2)); err != nil {
			return err
		}
		if leads, err := r.run(ctx, f, &s.model, settings, calibrates); err != nil || !leads {
			return err
		}
		if *plot != "" {
			figure := figures.OfValidation(r.Validation, r.title, fmt.Sprintf("%v; model: %s", r.info, r.model))
			if err := writeDrawing(*plot, figure); err != nil {
				return err
			}
		}
		miss, spread := r.Medians()
		if spread > noisySpread && r.info.Crowded == 0 {
			fmt.Fprintf(a.stderr, "collsim: warning: the runs differ by %.0f%% in the median: measure on a quiet machine, "+
				"or raise --runs\n", 100*spread)
		}
		if err := a.print(ctx, r); err != nil || r.ok() {
			return err
		}
		fmt.Fprintf(a.stderr, "collsim: the median error of %.1f%% exceeds the tolerance of %g%%\n", 100*miss,
			100*r.tolerance)
		return errFaults
	}
	return cmd
}

// noisySpread is where an error says more about the machine than about the model.
const noisySpread = 0.2

type validation struct {
	*measure.Validation
	call         coll.Call // the largest
	title, model string
	changes      []string
	info         real.Info
	tolerance    float64
}

func (r *validation) setTolerance(text string) error {
	var ok bool
	if r.tolerance, ok = units.ParseFraction(text); !ok {
		return errors.New("give a fraction from 0, such as 0.1 or 10%")
	}
	return nil
}

func (r *validation) plan(ctx context.Context, s *selection, args []string, ranks int) error {
	if len(args) == 0 {
		args = []string{coll.Allreduce.String()}
	}
	if len(s.ranks) > 1 {
		return errOneTeam
	}
	race, err := s.contest(ctx, args, ranks, func(coll.Collective, int) []int { return s.countsOf(8, measuredLargest, 8) })
	if err != nil {
		return err
	}
	r.call = race.calls[len(race.calls)-1]
	r.title = fmt.Sprintf("%v on %s", r.call.Collective, units.Plural(r.call.Ranks, "rank"))
	r.Validation, err = measure.NewValidation(race.contenders, race.calls)
	return err
}

// run measures and predicts the trials. If it calibrates, that gives the model.
func (r *validation) run(ctx context.Context, f *teamFlags, m *modelFlag, s measure.Settings,
	calibrates bool) (leads bool, err error) {
	var fitted *calib.Result
	r.info, leads, err = f.withTeam(ctx, r.call.Ranks, "measuring", func(team *real.Team, o real.Options) (err error) {
		if !calibrates {
			return r.Measure(team, s.Runs, o)
		}
		s.Options = o
		s.Device = r.call.Memory == coll.CUDA
		s.Beside = r.Validation
		fitted, err = measure.Calibrate(ctx, team, s)
		return err
	})
	if err != nil || !leads {
		return leads, err
	}
	if calibrates {
		m.Model, m.machine = fitted.Machine, fitted.Machine
	}
	r.model, r.changes = m.describe(), m.changes()
	return true, r.Predict(ctx, m.Model)
}

func (r *validation) ok() bool {
	miss, _ := r.Medians()
	return miss <= r.tolerance
}

func (r *validation) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "call       %s\ntransport  %v\nmodel      %s\n\n", r.title, r.info, r.model)
	trials := table.New(">size", "algorithm", ">predicted", ">measured", ">error", ">spread")
	races, outcomes := table.New(">size", "predicted winner", "fastest", "outcome"), map[measure.Outcome]int{}
	for _, race := range r.Races {
		for _, t := range race.Trials {
			trials.Add(units.Size(race.Bytes), t.Label, withInterval(units.Time(t.Predicted), t.Interval),
				units.Time(t.Measured), fmt.Sprintf("%+.1f%%", 100*t.Miss()), r.spreadText(t.Spread))
		}
		if predicted, measured, outcome := race.Winners(); len(race.Trials) > 1 {
			text := string(outcome)
			outcomes[outcome]++
			if outcome != measure.Won {
				text += fmt.Sprintf(", %.1f%% behind", 100*(predicted.Measured/measured.Measured-1))
			}
			races.Add(units.Size(race.Bytes), predicted.Label, measured.Label, text)
		}
	}
	fmt.Fprintln(&out, trials)
	if len(outcomes) > 0 {
		fmt.Fprintf(&out, "%v\nthe predicted winner won %d, tied within the spread %d, and lost %d\n", races,
			outcomes[measure.Won], outcomes[measure.Tied], outcomes[measure.Lost])
	}
	if r.Unsupported > 0 {
		fmt.Fprintf(&out, "left out as unsupported: %s\n", units.Plural(r.Unsupported, "call"))
	}
	miss, spread := r.Medians()
	fmt.Fprintf(&out, "median error %.1f%%, median run-to-run spread %s\n", 100*miss, r.spreadText(spread))
	return out.String()
}

// known returns nil for the spread of a single run, which would read as perfect agreement.
func (r *validation) known(spread float64) *float64 {
	if !r.HasSpread {
		return nil
	}
	return &spread
}

func (r *validation) spreadText(spread float64) string {
	if !r.HasSpread {
		return "unknown"
	}
	return fmt.Sprintf("%.1f%%", 100*spread)
}

func (r *validation) json() any {
	type trial struct {
		Algorithm string   `json:"algorithm"`
		Bytes     int      `json:"bytes"`
		Predicted float64  `json:"predicted_ns"`
		Measured  float64  `json:"measured_ns"`
		Error     float64  `json:"error"`
		Spread    *float64 `json:"spread"`
		compare.Interval
	}
	type winner struct {
		Bytes     int             `json:"bytes"`
		Predicted string          `json:"predicted"`
		Measured  string          `json:"measured"`
		Outcome   measure.Outcome `json:"outcome"`
	}
	out := struct {
		OK        bool     `json:"ok"`
		Error     float64  `json:"median_error"`
		Spread    *float64 `json:"median_spread"`
		Call      string   `json:"call"`
		Transport string   `json:"transport"`
		Model     string   `json:"model"`
		Changes   []string `json:"model_changes"`
		Crowded   bool     `json:"ranks_outnumber_cores"`
		SharesGPU bool     `json:"ranks_share_gpu,omitempty"`
		Results   []trial  `json:"results"`
		Winners   []winner `json:"winners"`
	}{OK: r.ok(), Call: r.title, Transport: r.info.Transport, Model: r.model, Crowded: r.info.Crowded > 0}
	out.Changes = r.changes
	out.SharesGPU = r.info.SharesGPU()
	miss, spread := r.Medians()
	out.Error, out.Spread = miss, r.known(spread)
	for _, race := range r.Races {
		for _, t := range race.Trials {
			out.Results = append(out.Results,
				trial{t.Label, race.Bytes, t.Predicted / 1e3, t.Measured / 1e3, t.Miss(), r.known(t.Spread), t.Interval})
		}
		predicted, measured, outcome := race.Winners()
		out.Winners = append(out.Winners, winner{race.Bytes, predicted.Label, measured.Label, outcome})
	}
	return out
}

// csv has no error column, whose negative numbers would be escaped like formulas.
func (r *validation) csv() *table.Table {
	out := table.New("algorithm", "bytes", "predicted_ns", "measured_ns", "spread", "low_ns", "high_ns")
	for _, race := range r.Races {
		for _, t := range race.Trials {
			spread := ""
			if r.HasSpread {
				spread = number(t.Spread)
			}
			out.Add(t.Label, race.Bytes, number(t.Predicted/1e3), number(t.Measured/1e3), spread,
				known(t.Interval.Low), known(t.Interval.High))
		}
	}
	return out
}
