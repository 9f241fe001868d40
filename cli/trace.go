package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/present/figures"
	"github.com/collsim/collsim/cli/internal/study/explain"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/traces"
)

// mostTraced is the most messages in a trace: about 2 GB.
const mostTraced = 3e6

// watchFlags are the flags with which sim and explain write a run to files.
type watchFlags struct {
	trace, plot, figure string
	model               *modelFlag
}

var runFigures = []string{figures.Timeline, figures.Links, figures.Traffic}

func (w *watchFlags) define(cmd *cobra.Command, m *modelFlag) {
	w.model = m
	defineTrace(cmd, &w.trace)
	cmd.Flags().StringVar(&w.plot, "plot", "", "draw the run into a .png, .svg or .pdf `FILE`")
	cmd.Flags().StringVar(&w.figure, "figure", "", "`WHAT` to draw: timeline (default), links or traffic")
	completeWith(cmd, "figure", runFigures, 0)
}

func defineTrace(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "trace", "", "write a timeline for ui.perfetto.dev into a .json `FILE`")
}

// check refuses before the work what could not be written after it.
func (w *watchFlags) check() error {
	switch _, silent := w.model.Model.(model.LogGOPSim); {
	case silent && w.trace+w.plot != "":
		return errors.New(
			"the loggopsim model gives only finish times: use loggp with the same parameters for --trace and --plot")
	case w.figure != "" && !slices.Contains(runFigures, w.figure):
		return suggest.Unknown("figure", w.figure, runFigures)
	}
	return checkPlot(w.plot, w.figure)
}

// writeTrace has run fill a trace, which appears only if that succeeds.
func writeTrace(path, title string, run func(*traces.Chrome) error) error {
	return textfile.Write(path, func(out io.Writer) error {
		trace := traces.NewChrome(out, title)
		if err := run(trace); err != nil {
			return err
		}
		return trace.Close()
	})
}

// traced calls simulate with options that write the trace, if one is wanted.
func (w *watchFlags) traced(title string, p *coll.Program, o sim.Options,
	simulate func(sim.Options) ([]sim.Step, error)) error {
	if w.trace == "" {
		_, err := simulate(o)
		return err
	}
	demand, err := sim.Estimate(p, w.model.Model)
	if err != nil {
		return err
	}
	if demand.Messages > mostTraced {
		return fmt.Errorf(
			"the trace would have about %s messages, and the limit is %s, or 2 GB: use fewer ranks, or --plot for an overview",
			units.Count(demand.Messages), units.Count(mostTraced))
	}
	return writeTrace(w.trace, title, func(trace *traces.Chrome) error {
		o.Observe = trace.Add
		path, err := simulate(o)
		for _, step := range path {
			trace.AddStep(step.Cause.String(), step.Rank, int64(step.Start), int64(step.End))
		}
		return err
	})
}

// account explains a program, and writes its trace.
func (w *watchFlags) account(ctx context.Context, name, title string, p *coll.Program,
	o sim.Options) (a *explain.Account, err error) {
	err = w.traced(title, p, o, func(o sim.Options) ([]sim.Step, error) {
		if a, err = explain.Run(ctx, name, p, w.model.Model, o); err != nil {
			return nil, err
		}
		return a.Path, nil
	})
	return a, err
}

// draw writes the figure, if one is wanted.
func (w *watchFlags) draw(ctx context.Context, title string, accounts ...*explain.Account) error {
	if w.plot == "" {
		return nil
	}
	drawing, err := figures.OfRuns(ctx, w.figure, figures.Heading{Title: title, Subtitle: "model: " + w.model.describe()},
		w.model.Model, accounts...)
	if err != nil {
		return err
	}
	return writeDrawing(w.plot, drawing)
}

// simulate is sim.Run, and writes the files that are wanted.
func (w *watchFlags) simulate(ctx context.Context, name, title string, p *coll.Program,
	o sim.Options) (result sim.Result, err error) {
	if w.plot != "" {
		a, err := w.account(ctx, name, title, p, o)
		if err != nil {
			return result, err
		}
		return a.Result, w.draw(ctx, title, a)
	}
	err = w.traced(title, p, o, func(o sim.Options) ([]sim.Step, error) {
		result, err = sim.Run(ctx, p, w.model.Model, o)
		return nil, err
	})
	return result, err
}
