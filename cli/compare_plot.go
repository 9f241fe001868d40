package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/present/figures"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/sweep"
	"github.com/collsim/collsim/plots"
)

// checkPlot refuses before the work a --plot and a --figure that could not be written after it.
func checkPlot(path, figure string) error {
	if path == "" && figure != "" {
		return errors.New("--figure says what to draw, but not where: add --plot FILE")
	} else if path == "" {
		return nil
	}
	if _, err := plots.Format(path); err != nil {
		return err
	}
	return textfile.CheckWritable(path)
}

func writeDrawing(path string, d plots.Drawing) error {
	format, err := plots.Format(path)
	if err != nil {
		return err
	}
	return textfile.Write(path, func(w io.Writer) error { return d.Write(w, format) })
}

// comparePlot is the flags with which compare draws its result.
type comparePlot struct{ path, figure string }

func (p *comparePlot) define(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.path, "plot", "", "draw the result into a .png, .svg or .pdf `FILE`")
	cmd.Flags().StringVar(&p.figure, "figure", "",
		fmt.Sprintf("`WHAT` to draw: time and bandwidth against %s, the same against ranks (%s), or a map\n"+
			"of the %s (default: what suits -n and --sizes)", figures.BySize, figures.ByRanks, figures.Winners))
	completeWith(cmd, "figure", []string{figures.BySize, figures.ByRanks, figures.Winners}, 0)
}

func (p *comparePlot) check(ctx context.Context, calls []coll.Call) (err error) {
	if job := sweep.From(ctx); p.path != "" && job.Sharded() && !job.ForMerge() {
		return errors.New("a shard has only a part of the figure: add --results, and draw it with collsim merge")
	}
	if err = checkPlot(p.path, p.figure); err == nil && p.path != "" {
		p.figure, err = figures.Choose(p.figure, calls)
	}
	return err
}

func (p *comparePlot) draw(c *comparison) error {
	if p.path == "" {
		return nil
	}
	heading := figures.Heading{Title: c.heading(), Subtitle: "model: " + c.model.describe()}
	drawing, err := (&figures.Comparison{Heading: heading, Rows: c.rows, Baseline: c.baseline,
		Gain: c.gain}).Draw(p.figure)
	if err != nil {
		return err
	}
	return writeDrawing(p.path, drawing)
}
