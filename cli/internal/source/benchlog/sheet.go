package benchlog

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/width"
)

// This file finds the tables in text that has no tool's header: CSV, and columns parted by spaces.

// A record is one line's cells.
type record struct {
	line  int
	cells []string
}

func (r record) at(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

// numeric matches a cell that holds a number in any spelling, with or without a unit.
var numeric = regexp.MustCompile(`^([-+]?[.,]?\d(?:[\d.,' \x{a0}\x{202f}’]*\d)?\.?(?:[eE][-+]?\d{1,3})?)\s*([a-zA-Zµμ\x{fffd}]{0,7}(?:/s)?)$`)

// isData reports whether a record has two numbers at least.
func (r record) isData() bool {
	n := 0
	for _, cell := range r.cells {
		if numeric.MatchString(cell) {
			n++
		}
	}
	return n >= 2
}

// spaces stands for any run of white space as a separator.
const spaces = ' '

// spacedUnit joins "Latency (us)" into one cell.
var spacedUnit = regexp.MustCompile(`\s+([(\[])`)

// split returns the records that are not blank.
func split(text string, separator rune) (records []record) {
	add := func(line int, cells []string) {
		for i := range cells {
			cells[i] = strings.Trim(strings.TrimSpace(cells[i]), `="'`)
		}
		if strings.Join(cells, "") != "" {
			records = append(records, record{line, cells})
		}
	}
	if separator == spaces {
		for i, line := range strings.Split(text, "\n") {
			add(i+1, strings.Fields(spacedUnit.ReplaceAllString(strings.TrimLeft(line, "# "), "$1")))
		}
		return records
	}
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	for {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return records
		}
		if err == nil {
			line, _ := r.FieldPos(0)
			add(line, cells)
		}
	}
}

// splitBest splits at the separator that gives most rows of numbers. Among equals
// the comma comes late, since it may be part of the numbers.
func splitBest(text string) (best []record, separator rune) {
	most := 0
	for _, candidate := range []rune{'\t', ';', '|', ',', spaces} {
		records, n := split(text, candidate), 0
		for _, r := range records {
			if r.isData() {
				n++
			}
		}
		// Titles and footers can pass for rows under a wrong separator, so a later one has to be well ahead.
		if n > 2*most {
			best, separator, most = records, candidate, n
		}
	}
	return best, separator
}

// A block is a run of rows, and the lines of text above it.
type block struct {
	above, rows []record
}

// readSheet returns no table and no error if nothing looks like one.
func readSheet(text string, o Options) ([]Table, error) {
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("it is not text: unpack it, or save the spreadsheet as CSV")
	}
	records, separator := splitBest(width.Fold.String(strings.ToValidUTF8(text, "\ufffd")))
	var cutOff []string
	if n := len(records); separator == spaces && n > 2 && !strings.HasSuffix(text, "\n") && records[n-2].isOSU() && records[n-1].isData() && !records[n-1].isOSU() {
		records, cutOff = records[:n-1], []string{fmt.Sprintf("line %d is cut off, and left out", records[n-1].line)}
	}
	var tables []Table
	var columns *layout
	var refusal error
	for _, b := range blocks(records, separator) {
		own, title, err := findLayout(b, o, separator)
		switch {
		case err != nil && columns == nil:
			refusal = cmp.Or(refusal, err)
			continue
		case own != nil && (own.titles != nil || columns == nil):
			columns = own
		}
		found, err := columns.read(b.rows, o, separator)
		if err != nil {
			return nil, err
		}
		for _, t := range found {
			t.Title = cmp.Or(t.Title, title)
			if t.Tool = "csv"; separator == spaces {
				t.Tool = plainTool(b.rows, columns)
			}
			if t.Kind == Unstated && t.Tool == "osu" && strings.Contains(strings.ToLower(title), "latency") {
				t.Benchmark, t.Kind = "latency", Latency
			}
			tables = append(tables, t)
		}
	}
	if len(tables) == 0 {
		return nil, refusal
	}
	last := &tables[len(tables)-1]
	last.Notes = slices.Concat(last.Notes, cutOff)
	return tables, nil
}

// blocks groups the rows. A line of text ends a block only if it is a header,
// or if the sizes start over after it.
func blocks(records []record, separator rune) (all []block) {
	var above []record
	for _, r := range records {
		if !r.isData() || separator == spaces && !numeric.MatchString(r.cells[0]) || isHeader(r) {
			above = append(above, r)
			continue
		}
		if n := len(all); n == 0 || slices.ContainsFunc(above, isHeader) || (above != nil || separator == spaces) && startsOver(all[n-1].rows, r) {
			text := len(above) // rows that lack their measurement may come first
			for text > 0 && slices.ContainsFunc(above[:text-1], isHeader) && gaps(above[text-1:text], r, separator) != nil {
				text--
			}
			all, above = append(all, block{above: above[:text]}), above[text:]
		}
		b := &all[len(all)-1]
		b.rows, above = append(append(b.rows, gaps(above, r, separator)...), r), nil
	}
	if len(all) > 0 {
		b := &all[len(all)-1]
		b.rows = append(b.rows, gaps(above, b.rows[0], separator)...)
	}
	return all
}

// gaps returns the records that are like a row but lack its measurement, so that they can be reported.
func gaps(records []record, row record, separator rune) (found []record) {
	for _, r := range records {
		if separator != spaces && len(r.cells) <= len(row.cells) && slices.ContainsFunc(r.cells, numeric.MatchString) {
			found = append(found, r)
		}
	}
	return found
}

func startsOver(rows []record, r record) bool {
	before, _ := number(rows[len(rows)-1].cells[0])
	now, ok := number(r.cells[0])
	return ok && now < before
}

var osuRow = regexp.MustCompile(`^\d+ \d+\.\d\d(?: |$)`)

func (r record) isOSU() bool { return osuRow.MatchString(strings.Join(r.cells, " ")) }

// plainTool recognises OSU's rows where its header was stripped.
func plainTool(rows []record, columns *layout) string {
	if columns.titles != nil || slices.ContainsFunc(rows, func(r record) bool { return !r.isOSU() }) {
		return "text"
	}
	return "osu"
}

var totalLabel = regexp.MustCompile(`(?i)^(grand |sub)?total:?$`)

// read turns rows into a table, or into several if a column of labels tells runs apart.
func (l *layout) read(rows []record, o Options, separator rune) ([]Table, error) {
	t := Table{Line: rows[0].line}
	rows = slices.DeleteFunc(slices.Clone(rows), func(r record) bool {
		missing := !strings.ContainsAny(r.at(l.size), "0123456789") || !strings.ContainsAny(r.at(l.value), "0123456789")
		reason := "lacks a size or a measurement"
		if slices.ContainsFunc(r.cells, totalLabel.MatchString) {
			missing, reason = true, "is a total"
		}
		if missing && len(t.Notes) < 5 {
			t.Notes = append(t.Notes, fmt.Sprintf("line %d %s, and is left out", r.line, reason))
		}
		return missing
	})
	if len(rows) == 0 {
		return nil, nil
	}
	for _, r := range rows {
		if separator == ',' && l.titles != nil && strings.Join(r.cells[min(len(l.titles), len(r.cells)):], "") != "" {
			return nil, fmt.Errorf("line %d has more cells than the header: put numbers that have commas in quotes, or save with semicolons", r.line)
		}
	}
	if err := l.convert(&t, rows, o, separator); err != nil {
		return nil, err
	}
	return l.byLabel(t, rows), nil
}

// byLabel parts rows that measure the same thing under different labels, such as two placements.
func (l *layout) byLabel(t Table, rows []record) []Table {
	var tables []Table
	index, seen := map[string]int{}, map[Row]bool{}
	for i, row := range t.Rows {
		var words []string
		for column, cell := range rows[i].cells {
			if column != l.algorithm && cell != "" && !numeric.MatchString(cell) {
				words = append(words, cell)
			}
		}
		label := strings.Join(words, " ")
		if _, ok := index[label]; !ok {
			index[label], tables = len(tables), append(tables, Table{Line: rows[i].line, Title: label, Kind: t.Kind, Window: t.Window, Notes: t.Notes})
		}
		tables[index[label]].Rows = append(tables[index[label]].Rows, row)
		seen[Row{Bytes: row.Bytes, Ranks: row.Ranks, Algorithm: row.Algorithm}] = true
	}
	if repeats := len(t.Rows) - len(seen); len(tables) == 1 || 4*repeats < len(t.Rows) || 2*len(tables) > len(t.Rows) {
		return []Table{t}
	}
	return tables
}
