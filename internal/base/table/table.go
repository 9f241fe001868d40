// Package table prints rows as aligned text or as CSV.
package table

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/collsim/collsim/internal/base/textfile"
)

// A Table is a header and rows of the same length.
type Table struct {
	header []string
	rows   [][]string
}

// New returns a table with the given columns. A title that starts with > is aligned right.
func New(header ...string) *Table { return &Table{header: header} }

// Add appends a row. A nil cell is empty.
func (t *Table) Add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if cell != nil {
			row[i] = fmt.Sprint(cell)
		}
	}
	t.rows = append(t.rows, row)
}

func (t *Table) all() [][]string {
	titles := make([]string, len(t.header))
	for i, title := range t.header {
		titles[i] = strings.TrimPrefix(title, ">")
	}
	return append([][]string{titles}, t.rows...)
}

// String returns the table as aligned text.
func (t *Table) String() string {
	rows, widths := t.all(), make([]int, len(t.header))
	for r, row := range rows {
		rows[r] = make([]string, len(row))
		for i, cell := range row {
			rows[r][i] = textfile.Printable(cell)
			widths[i] = max(widths[i], utf8.RuneCountInString(rows[r][i]))
		}
	}
	var out strings.Builder
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = fmt.Sprintf("%-*s", widths[i], cell)
			if strings.HasPrefix(t.header[i], ">") {
				cells[i] = fmt.Sprintf("%*s", widths[i], cell)
			}
		}
		out.WriteString(strings.TrimRight(strings.Join(cells, "  "), " ") + "\n")
	}
	return out.String()
}

// CSV writes the table so that no spreadsheet takes a cell for a formula.
func (t *Table) CSV(w io.Writer) error {
	out := csv.NewWriter(w)
	for _, row := range t.all() {
		safe := make([]string, len(row))
		for i, cell := range row {
			safe[i] = defuse(cell)
		}
		if err := out.Write(safe); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// defuse puts an apostrophe before whatever could start a formula: at the start of
// a cell, and after what a spreadsheet with other separators would take for one.
func defuse(cell string) string {
	if _, err := strconv.ParseFloat(cell, 64); err == nil && !strings.ContainsAny(cell, "xXiI") {
		return cell
	}
	var out strings.Builder
	starts := true
	for _, r := range cell {
		if starts && strings.ContainsRune("=+-@＝＋－＠", r) {
			out.WriteByte('\'')
		}
		out.WriteRune(r)
		starts = strings.ContainsRune(";\t\r\n", r) || starts && (unicode.IsSpace(r) || r == '"')
	}
	return out.String()
}
