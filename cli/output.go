package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/textfile"
)

// A result can be printed in each of the forms that the flags choose between.
type result interface {
	text() string
	json() any
	csv() *table.Table
}

func (a *app) print(ctx context.Context, r result) error {
	return a.write(ctx, func(w io.Writer) error { return a.format(w, r) })
}

// format writes a result in the form that the flags ask for.
func (a *app) format(w io.Writer, r result) error {
	switch {
	case a.json:
		e := json.NewEncoder(w)
		e.SetEscapeHTML(false)
		e.SetIndent("", "  ")
		return e.Encode(r.json())
	case a.csv:
		return r.csv().CSV(w)
	}
	_, err := io.WriteString(w, r.text())
	return err
}

// write has fill write to standard output, or to the file of -o.
func (a *app) write(ctx context.Context, fill func(io.Writer) error) error {
	stoppable := func(w io.Writer) error { return fill(contextWriter{ctx, w}) }
	if a.output == "" {
		return textfile.Explain("standard output", stoppable(a.stdout))
	}
	return textfile.Write(a.output, stoppable)
}

// contextWriter fails once its context is done, which ends a long listing.
type contextWriter struct {
	ctx context.Context
	io.Writer
}

func (w contextWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(p)
}

// withProgress runs work, and on a terminal shows a bar once it has taken half a second.
func (a *app) withProgress(title string, work func(progress func(float64)) error) error {
	file, ok := a.stderr.Raw.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return work(func(float64) {})
	}
	const steps = 1000
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(file), progressbar.OptionSetDescription(title),
		progressbar.OptionSetWidth(30))
	var reached atomic.Int64
	over, cleared := make(chan struct{}), make(chan error)
	go func() { cleared <- drawUntil(over, bar, &reached) }()
	err := work(func(done float64) { reached.Store(min(int64(done*steps), steps-1)) })
	close(over)
	return errors.Join(err, <-cleared)
}

// drawUntil keeps a bar up to date, also while the work has nothing to report, and then clears it.
func drawUntil(over <-chan struct{}, bar *progressbar.ProgressBar, reached *atomic.Int64) error {
	select {
	case <-over:
		return nil
	case <-time.After(time.Second / 2):
	}
	for {
		_, _ = bar.Set64(reached.Load()), bar.RenderBlank() // a bar that cannot be drawn harms nothing
		select {
		case <-over:
			return bar.Clear()
		case <-time.After(time.Second / 5):
		}
	}
}

// paramValue returns a value for JSON: a number, or the text of a choice or of inf.
func paramValue(p *coll.Param, v int) any {
	if p.Choices != nil || v == coll.Inf {
		return p.Format(v)
	}
	return v
}

// paramValues returns the parameters that a program runs with.
func paramValues(p *coll.Program) map[string]any {
	values := map[string]any{}
	if p.Stored() == nil {
		part := &p.Parts()[0]
		for i := range part.Algorithm.Params {
			param := &part.Algorithm.Params[i]
			values[param.Name] = paramValue(param, part.Params.Int(param.Name))
		}
	}
	return values
}

// number prints a float in full and without an exponent, for CSV.
func number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }
