package benchlog

import (
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

// This file finds the tables in text that has no tool's header: CSV, and columns parted by spaces.

// A record is one line's cells.
type record struct {
	line  int
	cells []string
	// phrases are the cells of a line of text if only wide gaps part them, as in a header.
	phrases []string
}

func (r record) at(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

// numeric matches a cell that holds a number in any spelling, with or without a unit.
var numeric = regexp.MustCompile(`^([-+]?[.,]?\d(?:[\d.,' \x{a0}\x{202f}’]*\d)?\.?(?:[eE][-+]?\d{1,3})?)` +
	`\s*([a-zA-Zµμ\x{fffd}]{0,7}(?:/s)?)$`)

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

// unitAfterNumber joins "12.3 ms" into one cell.
var unitAfterNumber = regexp.MustCompile(`(\d) ([nuµμm]?s|[KMG]i?B|B)(\s|$)`)

var wideGap = regexp.MustCompile(`\s{2,}`)

// split returns the records that are not blank.
func split(text string, separator rune) (records []record) {
	add := func(line int, cells []string) {
		for i := range cells {
			cells[i] = strings.Trim(strings.TrimSpace(cells[i]), `="'`)
		}
		if strings.Join(cells, "") != "" {
			records = append(records, record{line: line, cells: cells})
		}
	}
	if separator == spaces {
		for i, line := range strings.Split(text, "\n") {
			line = spacedUnit.ReplaceAllString(strings.TrimSpace(strings.TrimLeft(line, "# ")), "$1")
			add(i+1, strings.Fields(unitAfterNumber.ReplaceAllString(line, "$1$2$3")))
			if n := len(records); n > 0 && records[n-1].line == i+1 && (line[0] < '0' || line[0] > '9') {
				records[n-1].phrases = wideGap.Split(line, -1)
			}
		}
		return records
	}
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord = separator, -1
	r.LazyQuotes, r.TrimLeadingSpace = true, separator != '\t'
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
		if n > 2*most || best == nil && slices.ContainsFunc(records, isMeasurementHeader) {
			best, separator = records, candidate
			most = n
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
	records, separator := splitBest(text)
	if tables, err := readMeasurements(records, o, separator); tables != nil || err != nil {
		return tables, err
	}
	n := len(records)
	cutOff := separator == spaces && n > 2 && !strings.HasSuffix(text, "\n") &&
		records[n-2].isOSU() && records[n-1].isData() && !records[n-1].isOSU()
	if !cutOff {
		return readBlocks(blocks(records, separator), o, separator)
	}
	tables, err := readBlocks(blocks(records[:n-1], separator), o, separator)
	if len(tables) > 0 {
		tables[len(tables)-1].note("line %d is cut off, and is left out", records[n-1].line)
	}
	return tables, err
}

// readBlocks reads each block by its own header, or else by the one before. A
// block that cannot be read is an error only if there is no other.
func readBlocks(all []block, o Options, separator rune) (tables []Table, err error) {
	var columns *layout
	var refusal error
	var omitted omissions
	for _, b := range all {
		own, title, err := findLayout(b, o, separator)
		switch {
		case err != nil && (own != nil || columns == nil):
			if refusal == nil {
				refusal = err
			}
			columns = nil
			for _, r := range b.rows {
				omitted.add(r.line, "stands under no header that names a size and one time")
			}
			continue
		case own != nil && (own.titles != nil || columns == nil):
			columns = own
		}
		found, err := columns.read(b.rows, o, separator, &omitted)
		if err != nil {
			return nil, err
		}
		for _, t := range found {
			t.Title = cmp.Or(t.Title, title)
			t.Tool = "csv"
			if separator == spaces {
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
	omitted.moveTo(&tables[len(tables)-1])
	return tables, nil
}

// blocks groups the rows. A line of text ends a block only if it is a header,
// or if the sizes start over after it.
func blocks(records []record, separator rune) (all []block) {
	var above []record
	var header record
	var sizeFirst bool // in that header
	for _, r := range records {
		// Between spaces, a row starts with a word only if the header has a title for it.
		prose := separator == spaces && !numeric.MatchString(r.cells[0]) &&
			(len(r.cells) != len(header.cells) || sizeFirst)
		if !r.isData() || prose {
			above = append(above, r)
			if isHeader(r) {
				header, sizeFirst = r, sizeColumn(r.cells) == 0
			}
			continue
		}
		n := len(all)
		mayStartOver := above != nil || separator == spaces && (header.cells == nil || sizeFirst)
		if n == 0 || slices.ContainsFunc(above, isHeader) || mayStartOver && startsOver(all[n-1].rows, r) {
			text := len(above) // rows that lack their measurement may come first
			for text > 0 && gaps(above[text-1:text], r, separator) != nil {
				text--
			}
			if !slices.ContainsFunc(above[:text], isHeader) {
				text = len(above)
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
		like := len(r.cells) <= len(row.cells) && slices.ContainsFunc(r.cells, numeric.MatchString)
		if separator == spaces {
			like = numeric.MatchString(r.cells[0])
		}
		if like && !isHeader(r) {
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
	if columns.titles != nil || slices.ContainsFunc(rows, func(r record) bool { return r.isData() && !r.isOSU() }) {
		return "text"
	}
	return "osu"
}
