package cli

import (
	"fmt"
	"slices"

	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/verify"
)

// This file holds the output that compare and cost share.

// cellName identifies a cell in JSON.
type cellName struct {
	Algorithm string `json:"algorithm"`
	// Label tells variants of one algorithm apart.
	Label  string         `json:"label"`
	Params map[string]any `json:"params"`
	Ranks  int            `json:"ranks"`
	Bytes  int            `json:"bytes"`
	Picked string         `json:"picked,omitempty"`
	// Reason is why it picked that, or why the call is unsupported.
	Reason string `json:"reason,omitempty"`
	// Fault is the kind that the quick check has found in the algorithm.
	Fault verify.Kind `json:"fault,omitempty"`
}

func nameCell(row *compare.Row, c *compare.Cell) cellName {
	name := cellName{Algorithm: c.Name, Label: c.Label, Params: map[string]any{}, Ranks: row.Call.Ranks,
		Bytes: compare.Size(&row.Call), Reason: c.Unsupported, Fault: c.Fault}
	if c.Program != nil {
		name.Params = paramValues(c.Program)
		name.Picked, name.Reason = c.Choice()
	}
	return name
}

func refusals(rows []compare.Row) []cellName {
	all := []cellName{}
	for _, row := range rows {
		for _, c := range row.Cells {
			if c.Program == nil && !c.Unfinished {
				all = append(all, nameCell(&row, &c))
			}
		}
	}
	return all
}

// unfinished returns the cells that an interrupt has left without a result.
func unfinished(rows []compare.Row) []cellName {
	var all []cellName
	for _, row := range rows {
		for _, c := range row.Cells {
			if c.Unfinished {
				all = append(all, nameCell(&row, &c))
			}
		}
	}
	return all
}

// refusalNotes gives the last reason of each contender that has one.
func refusalNotes(rows []compare.Row) string {
	text, seen := "", map[string]bool{}
	for _, cell := range slices.Backward(refusals(rows)) {
		if !seen[cell.Label] {
			seen[cell.Label] = true
			text = fmt.Sprintf("  %s\n", textfile.Printable(cell.Label+": "+cell.Reason)) + text
		}
	}
	if text == "" {
		return ""
	}
	return "\nUnsupported (-):\n" + text
}

// cellTable returns a line for each cell, with the given figures where it has a result.
func cellTable(rows []compare.Row, columns []string, figures func(*compare.Row, *compare.Cell) []float64) *table.Table {
	t := table.New(slices.Concat([]string{"algorithm", "params", "ranks", "bytes"}, columns, []string{"unsupported"})...)
	for _, row := range rows {
		for j := range row.Cells {
			c := &row.Cells[j]
			name, values := nameCell(&row, c), make([]any, len(columns))
			if c.Program != nil {
				for i, v := range figures(&row, c) {
					values[i] = number(v)
				}
			}
			t.Add(slices.Concat([]any{name.Algorithm, paramList(name.Params), name.Ranks, name.Bytes}, values,
				[]any{c.Unsupported})...)
		}
	}
	return t
}
