package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/present/figures"
	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/model"
)

func (f *fitFlags) run(cmd *cobra.Command, paths []string) error {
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
	idle := f.idleFlags(cmd)
	if !f.parseOnly {
		return f.fit(cmd.Context(), tables, idle)
	}
	f.warn(fitNames.Texts(idle))
	for i := 0; f.csv && i < len(tables); i++ {
		f.warn(fitNames.Texts(tables[i].Notes))
	}
	return f.print(cmd.Context(), tables)
}

// validate refuses before the work what could not be done after it, and loads the base machine.
func (f *fitFlags) validate(cmd *cobra.Command, paths []string) error {
	hasBase := cmd.Flags().Changed("machine")
	switch {
	case len(paths) == 0:
		return errors.New("name a file with a benchmark's output, such as that of osu_latency")
	case f.parseOnly && (f.check || f.plot != ""):
		return errors.New("--parse-only only reads: leave out --check and --plot")
	case f.check && !hasBase:
		return errors.New("--check needs a machine: add --machine with a preset or a file")
	case f.check && (f.options.Overhead != 0 || f.options.EagerLimit != nil):
		return errors.New("--check fits nothing, so --overhead and --eager-limit cannot apply: " +
			"change the machine with --set")
	}
	for _, path := range paths {
		if f.overwrites(path) {
			return fmt.Errorf("-o would overwrite the log %s: name another file", path)
		}
	}
	if err := checkPlot(f.plot, ""); err != nil || !hasBase {
		return err
	}
	err := f.base.resolve(cmd, &callFlags{})
	f.options.Base = f.base.machine
	return err
}

func (f *fitFlags) overwrites(input string) bool { return f.output != "" && sameFile(input, f.output) }

// fittingFlags say how to use what was read.
var fittingFlags = []string{
	"machine", "set", "tier", "algorithm", "ranks", "ppn", "sockets", "levels", "mem", "benchmark", "size-is", "table",
	"sizes", "eager-limit", "overhead", "seed",
}

// idleFlags notes the flags that can play no part, whatever the logs hold.
func (f *fitFlags) idleFlags(cmd *cobra.Command) (notes []remark.Remark) {
	if !f.parseOnly {
		if cmd.Flag("seed").Changed && f.options.Base == nil {
			notes = append(notes, remark.New("--seed is not used, since a fit draws nothing at random"))
		}
		return notes
	}
	given := slices.DeleteFunc(slices.Clone(fittingFlags), func(name string) bool { return !cmd.Flag(name).Changed })
	if len(given) > 0 {
		notes = append(notes, remark.New("--parse-only shows the tables as they were read, without --%s",
			strings.Join(given, ", --")))
	}
	return notes
}

func (f *fitFlags) warn(notes []string) {
	for _, note := range notes {
		fmt.Fprintln(f.stderr, "note:", note)
	}
}

// target finds the algorithm, the script or the file that --algorithm names.
func (f *fitFlags) target(s *selection, kind coll.Collective, text string) (*calib.Target, error) {
	if path := target.Path(text); path != "" && f.overwrites(path) {
		return nil, fmt.Errorf("-o would overwrite the algorithm %s: name another file", path)
	}
	t, err := s.load().Find(kind, text)
	if err != nil {
		return nil, err
	}
	if v, ok := t.(*target.Variant); ok {
		return calib.TargetOf(v.Algorithm, v.Settings), nil
	}
	return &calib.Target{Collective: kind, Name: text, Bind: s.contender(t).Bind, Stored: &t.About().Own[0]}, nil
}

func (f *fitFlags) fit(ctx context.Context, tables []benchlog.Table, idle []remark.Remark) error {
	s := &selection{app: f.app}
	f.facts.Resolve = func(kind coll.Collective, text string) (*calib.Target, error) { return f.target(s, kind, text) }
	f.facts.Named = func(kind coll.Collective, text string) (*calib.Target, error) {
		if !target.IsName(text) {
			return nil, fmt.Errorf("%[1]s is no name from the catalogue, and a table cannot run a file by itself: "+
				"if you trust it, add --algorithm %[1]s=%[1]s", text)
		}
		return f.target(s, kind, text)
	}
	f.facts.RanksPerNode = f.options.RanksPerNode
	curves, notes, err := calib.Curves(tables, f.facts)
	if err != nil {
		return err
	}
	hasPairs := slices.ContainsFunc(curves, func(c calib.Curve) bool { return c.Algorithm == nil })
	if f.facts.Tiers != nil && !hasPairs {
		idle = append(idle, remark.New("--tier is not used, since the log or the machine places a collective's ranks"))
	}
	f.options.Notes, f.options.Names = slices.Concat(notes, idle), fitNames
	if f.output != "" {
		f.options.Name = strings.TrimSuffix(filepath.Base(f.output), filepath.Ext(f.output))
	}
	work := calib.Fit
	if f.check {
		work = calib.Check
	}
	r := &fitReport{fitted: !f.check, path: f.output}
	err = f.withProgress("simulating", func(progress func(float64)) (err error) {
		f.options.Progress = progress
		r.Result, err = work(ctx, curves, f.options)
		return err
	})
	if err == nil && r.fitted {
		err = f.applyChanges(r)
	}
	if err != nil {
		return err
	}
	return f.deliver(ctx, r)
}

// applyChanges makes the changes of --set to a new machine. A base has had them
// before the fit, and there it notes those that the fit has replaced.
func (f *fitFlags) applyChanges(r *fitReport) error {
	if f.base.overrides == nil {
		return nil
	}
	if f.options.Base != nil {
		for _, change := range f.base.overrides {
			if changed, err := r.Machine.With(change); err == nil && machineText(changed) != machineText(r.Machine) {
				r.addNote("--set " + change + " changed the base machine, and the fit has replaced that value")
			}
		}
		return nil
	}
	changed, err := r.Machine.With(f.base.overrides...)
	if err != nil {
		return fmt.Errorf("cannot change the fitted machine: %w", err)
	}
	if err := refuseUnused(changed.Unused(nil), f.base.overrides); err != nil {
		return err
	}
	r.Machine = changed
	r.addNote(fmt.Sprintf("after the fit, --set changed %s; the report shows the machine before that",
		strings.Join(f.base.overrides, " ")))
	return nil
}

// addNote adds a note to the report and to the machine's source.
func (r *fitReport) addNote(note string) {
	r.Notes = append(r.Notes, note)
	r.Machine.Source += "\n" + note
}

// machineText returns a machine's file, or nothing for one that is not valid.
func machineText(m *model.Machine) string {
	var out strings.Builder
	if m.Write(&out) != nil {
		return ""
	}
	return out.String()
}

// deliver writes the plot, the machine and the report.
func (f *fitFlags) deliver(ctx context.Context, r *fitReport) error {
	if f.plot != "" {
		if err := writeDrawing(f.plot, figures.OfFit(r.Result)); err != nil {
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
	return f.print(ctx, r)
}
