package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
)

// tableNames words the options of the table's reader, which tune lacks.
var tableNames = remark.Names{
	benchlog.ColumnOption: "a header time_us", benchlog.UnitOption: "a header time_us",
	benchlog.DecimalOption: "a copy whose numbers have only a decimal", benchlog.DTypeOption: "a column of bytes",
}

// readMeasured gives the request the collectives' rows of the table that --measured names.
func (f *tuneFlags) readMeasured(cmd *cobra.Command) error {
	switch {
	case f.measured == "":
		return nil
	case f.request.Own != nil:
		return errors.New("--measured decides among a library's own algorithms: name none of yours")
	}
	for _, flag := range []string{"dtype", "op", "root", "inplace"} {
		if cmd.Flags().Changed(flag) {
			f.warnf("the table's times are taken as they are, whatever --%s they were measured with", flag)
		}
	}
	tables, err := benchlog.ReadFile(f.measured, benchlog.Options{})
	if r, ok := errors.AsType[remark.Remark](err); ok {
		return errors.New(tableNames.Text(r))
	} else if err != nil {
		return err
	}
	for _, t := range tables {
		if !t.Measurements {
			return fmt.Errorf("%s is no measurement table: give one with the columns collective, algorithm, ranks, "+
				"bytes and time_us, as collsim probe --machine writes it", f.measured)
		}
		for _, note := range tableNames.Texts(t.Notes) {
			f.warnf("%s: %s", f.measured, note)
		}
		if kind, ok := benchlog.CollectiveOf(t.Benchmark); ok {
			if err := f.addMeasured(kind, t.Rows); err != nil {
				return err
			}
		}
	}
	if f.request.Measured == nil {
		return fmt.Errorf("%s has no row of a collective with its algorithm: time the finalists with "+
			"collsim probe --machine", f.measured)
	}
	return nil
}

func (f *tuneFlags) addMeasured(kind coll.Collective, rows []benchlog.Row) error {
	loader := target.Loader{Registry: &f.registry}
	for _, row := range rows {
		name := strings.ToLower(strings.ReplaceAll(row.Algorithm, " ", ""))
		m := tune.Measurement{
			Line: row.Line, Collective: kind, Label: name, Ranks: row.Ranks, Nodes: row.Nodes,
			Mapping: row.Mapping, Method: row.Statistic + " " + row.Loop,
			Bytes: row.Bytes, Nanoseconds: 1000 * row.Time,
		}
		switch {
		case name == "":
			f.warnf("%s: rows without an algorithm are not used", f.measured)
			continue
		case !target.IsName(name):
			return fmt.Errorf("%s: line %d: %q is no algorithm of a library: give its name in the catalogue",
				f.measured, row.Line, row.Algorithm)
		case name != "default":
			t, err := loader.Find(kind, name)
			if err != nil {
				return fmt.Errorf("%s: line %d: %w", f.measured, row.Line, err)
			}
			m.Bind = t.Bind
		}
		f.request.Measured = append(f.request.Measured, m)
	}
	return nil
}
