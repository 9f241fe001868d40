package benchlog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file turns the rows of a sheet into tables.

var (
	totalLabel = regexp.MustCompile(`(?i)^(grand |sub)?total:?$`)
	// programWords are the parts of a program's name around that of its benchmark.
	programWords = regexp.MustCompile(`^(?:osu|mpi|nccl|rccl)[_ ]?|_perf$`)
	truths       = map[string]bool{"0": false, "1": true, "false": false, "true": true, "no": false, "yes": true}
)

// benchmarkIn returns the benchmark that a cell names. Its kind is Unstated if it is not known.
func benchmarkIn(cell string) (string, Kind) {
	name := programWords.ReplaceAllString(strings.ToLower(cell), "")
	if _, ok := CollectiveOf(name); ok {
		return name, Collective
	}
	if slices.Contains([]string{"latency", "pingpong", "sendrecv"}, squeezed(name)) {
		return squeezed(name), Latency
	}
	return name, Unstated
}

// read turns rows into a table, or into several if columns of labels tell runs apart.
func (l *layout) read(rows []record, o Options, separator rune, omitted *omissions) ([]Table, error) {
	t := Table{Line: rows[0].line, InPlace: l.inPlace}
	rows = l.inOnePlace(&t, l.complete(rows, separator, omitted), o)
	if len(rows) == 0 {
		return nil, nil
	}
	if err := l.checkWidth(rows, separator); err != nil {
		return nil, err
	}
	if err := l.convert(&t, rows, o, separator); err != nil {
		return nil, err
	}
	omitted.moveTo(&t)
	l.noteUnused(&t, rows, o)
	t.CountsNodes = l.nodes >= 0 && l.ranks < 0 && l.perNode < 0
	var tables []Table
	for _, p := range partition(t, rows, func(r record) string { return r.at(l.benchmark) }) {
		l.describe(&p.table, p.label)
		tables = append(tables, l.byLabel(p.table, p.records)...)
	}
	for i := range tables {
		t := &tables[i]
		if !t.CountsNodes && !slices.ContainsFunc(t.Rows, func(r Row) bool { return r.Ranks != t.Rows[0].Ranks }) {
			t.Ranks = t.Rows[0].Ranks
		}
	}
	return tables, nil
}

// checkWidth refuses a row in which a comma has split a cell.
func (l *layout) checkWidth(rows []record, separator rune) error {
	for _, r := range rows {
		if separator == ',' && l.titles != nil && strings.Join(r.cells[min(len(l.titles), len(r.cells)):], "") != "" {
			return fmt.Errorf("line %d has more cells than the header: "+
				"put cells that have commas in quotes, or save with semicolons", r.line)
		}
	}
	return nil
}

// complete returns the rows that have a size and a measurement.
func (l *layout) complete(rows []record, separator rune, omitted *omissions) (kept []record) {
	filled := func(cell string) bool { return strings.ContainsAny(cell, "0123456789") }
	if separator == spaces { // where any line of text may stand between the rows
		filled = numeric.MatchString
	}
	for _, r := range rows {
		switch {
		case slices.ContainsFunc(r.cells, totalLabel.MatchString):
			omitted.add(r.line, "is a total")
		case l.size >= 0 && !filled(r.at(l.size)) && !l.isBarrier(r), !filled(r.at(l.value)):
			omitted.add(r.line, "lacks a size or a measurement")
		default:
			kept = append(kept, r)
		}
	}
	return kept
}

// isBarrier reports whether a row needs no size.
func (l *layout) isBarrier(r record) bool {
	name, _ := benchmarkIn(r.at(l.benchmark))
	return l.size < 0 || name == "barrier"
}

// inOnePlace returns the rows of calls out of place, or in place if those are asked for or are all there is.
func (l *layout) inOnePlace(t *Table, rows []record, o Options) []record {
	if l.placeFlag < 0 {
		return rows
	}
	byPlace := map[bool][]record{}
	for _, r := range rows {
		flag := truths[strings.ToLower(r.at(l.placeFlag))]
		byPlace[flag] = append(byPlace[flag], r)
	}
	t.InPlace = byPlace[false] == nil || o.wants(inPlace) && byPlace[true] != nil
	switch {
	case len(byPlace) == 2 && !o.wants(inPlace) && !o.wants(outOfPlace):
		t.note("the rows in place are not used; %v %s takes them", ColumnOption, inPlace)
	case o.wants(inPlace) && !t.InPlace, o.wants(outOfPlace) && t.InPlace:
		t.note("%v does not apply, since no row is %s", ColumnOption, o.Column)
	}
	return byPlace[t.InPlace]
}

// describe says what a table measures, from its columns and the cell that names its benchmark.
func (l *layout) describe(t *Table, cell string) {
	name, kind := benchmarkIn(cell)
	t.Benchmark = name
	switch {
	case l.nccl && (t.Kind != Stream || !busRateTitle.MatchString(words(l.titles[l.value]))):
		t.Window = 0
		describeNCCL(t)
		t.note("the columns are those of nccl-tests, so a size is the whole buffer, in device memory")
	case l.nccl:
		t.note("a bus bandwidth gives the time only for messages between two ranks; " +
			"for a collective, give time or algbw")
	case kind == Collective:
		t.Kind, t.Window = Collective, 0
	case t.Kind == Stream:
	case kind == Latency && name != "sendrecv":
		t.Kind = Latency
	case l.size < 0 && name == "":
		t.Kind = Collective
		t.note("no column is a size, so the calls move no data, like a barrier")
	}
}

// A part is the rows of a table that have one label, with the records that they come from.
type part struct {
	label   string
	table   Table
	records []record
}

func partition(t Table, records []record, labelOf func(record) string) (parts []part) {
	index := map[string]int{}
	for i, r := range records {
		label := labelOf(r)
		if _, ok := index[label]; !ok {
			index[label] = len(parts)
			empty := t
			empty.Line, empty.Rows = r.line, nil
			parts = append(parts, part{label: label, table: empty})
		}
		p := &parts[index[label]]
		p.table.Rows = append(p.table.Rows, t.Rows[i])
		p.records = append(p.records, r)
	}
	return parts
}

// byLabel parts rows that measure the same thing under different labels, such as two placements.
func (l *layout) byLabel(t Table, records []record) (tables []Table) {
	parts := partition(t, records, func(r record) string {
		var words []string
		for column, cell := range r.cells {
			if column != l.algorithm && column != l.benchmark && cell != "" && !numeric.MatchString(cell) {
				words = append(words, cell)
			}
		}
		return strings.Join(words, " ")
	})
	seen := map[Row]bool{}
	for _, row := range t.Rows {
		seen[Row{Bytes: row.Bytes, Ranks: row.Ranks, PerNode: row.PerNode, Algorithm: row.Algorithm}] = true
	}
	if repeats := len(t.Rows) - len(seen); len(parts) == 1 || 4*repeats < len(t.Rows) || 2*len(parts) > len(t.Rows) {
		return []Table{t}
	}
	for _, p := range parts {
		p.table.Title = cmp.Or(p.label, t.Title)
		tables = append(tables, p.table)
	}
	return tables
}
