package benchlog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/suggest"
)

// This file reads measurement tables: sheets in which each row says all about one measurement.

var (
	collectiveTitle = regexp.MustCompile(`^coll(ective)?( name| op| operation| type)?$`)
	mappingTitle    = regexp.MustCompile(`^(rank )?(mapping|map ?by)$`)
	methodTitle     = regexp.MustCompile(`^stat(istic)?$`)
	loopTitle       = regexp.MustCompile(`^loop$`)
	distanceTitle   = regexp.MustCompile(`^distance$`)
	machineTitle    = regexp.MustCompile(`^(machine|cluster|system)( ?name)?$`)
	libraryTitle    = regexp.MustCompile(`\blib(rary)?\b`)
	// noValue is what people and programs put where a measurement failed.
	noValue = regexp.MustCompile(`(?i)^(|-+|#?n/?a|nan|null|none)$`)
)

// ownTitles counts the columns that only a measurement table has.
func ownTitles(titles []string) (n int) {
	for _, pattern := range []*regexp.Regexp{mappingTitle, methodTitle, loopTitle, distanceTitle} {
		n += len(matching(titles, pattern))
	}
	return n
}

// isMeasurementHeader is also true of one that has lost its column of collectives.
func isMeasurementHeader(r record) bool {
	if len(r.cells) < 3 || slices.ContainsFunc(r.cells, numeric.MatchString) {
		return false
	}
	named := matching(r.cells, collectiveTitle) != nil
	return named && (sizeColumn(r.cells) >= 0 || timeColumns(r.cells) != nil) || ownTitles(r.cells) >= 2
}

// A measurementLayout adds the columns of words to those that any sheet may have.
type measurementLayout struct {
	*layout
	mapping, elem, statistic, loop, distance, machine int
}

// readMeasurements returns a table for each collective, or nothing if the sheet is of another kind.
// A file may hold several sheets, each under its own header.
func readMeasurements(records []record, o Options, separator rune) ([]Table, error) {
	var starts []int
	for i, r := range records {
		// Between spaces, a sentence about collectives and times could pass for a header.
		fits := separator != spaces || i+1 < len(records) && len(records[i+1].cells) == len(r.cells)
		if fits && isMeasurementHeader(r) {
			starts = append(starts, i)
		}
	}
	if starts == nil || !isMeasurementTable(records[starts[0]].cells, o) {
		return nil, nil
	}
	m := measurementReader{options: o, separator: separator}
	for _, r := range records[:starts[0]] {
		if r.isData() && !r.isComment() {
			m.omitted.add(r.line, "stands above the header")
		}
	}
	for i, start := range starts {
		end := len(records)
		if i+1 < len(starts) {
			end = starts[i+1]
		}
		if err := m.read(records[start], records[start+1:end]); err != nil {
			return nil, err
		}
	}
	if m.tables == nil {
		return nil, fmt.Errorf("no row under the header in line %d has a measurement: "+
			"the job may have failed; read its messages, and run it again", records[starts[0]].line)
	}
	m.omitted.moveTo(&m.tables[0])
	return m.tables, nil
}

func (r record) isComment() bool { return strings.HasPrefix(r.cells[0], "#") }

// isMeasurementTable tells one from the CSV of nccl-tests or oneCCL, whose sizes mean something else,
// and from a sheet that leaves the team to the caller.
func isMeasurementTable(titles []string, o Options) bool {
	has := func(pattern *regexp.Regexp) bool { return matching(titles, pattern) != nil }
	switch {
	case ownTitles(titles) > 0:
		return true
	case has(ncclTitle), has(placeFlagTitle), has(elementsTitle) && sizeColumn(titles) < 0:
		return false
	}
	return has(ranksTitle) || !o.TeamKnown
}

type measurementReader struct {
	options   Options
	separator rune
	tables    []Table
	omitted   omissions
	// machine is the first that a row names, in machineLine.
	machine     string
	machineLine int
}

func (m *measurementReader) read(header record, records []record) error {
	l, err := newMeasurementLayout(header, records, m.options)
	if err != nil {
		return remark.New("line %d: %v", header.line, err)
	}
	if records, err = m.rowsAmong(records, l); err != nil || records == nil {
		return err
	}
	all := Table{Tool: "csv", Line: records[0].line, Measurements: true, InPlace: l.inPlace}
	if err := l.convert(&all, records, m.options, m.separator); err != nil {
		return err
	}
	if l.ranks < 0 {
		all.note("no column has the ranks, so every node is taken to be full")
	}
	for i, r := range records {
		name, kind := benchmarkIn(r.at(l.benchmark))
		if err := l.readWords(&all.Rows[i], r, kind); err != nil {
			return remark.New("line %d: %v", r.line, err)
		}
		m.add(all, name, kind, all.Rows[i])
		all.Notes = nil
	}
	return nil
}

// add puts a row, and the notes of its sheet, into the table of its collective.
func (m *measurementReader) add(sheet Table, name string, kind Kind, row Row) {
	if c, ok := CollectiveOf(name); ok {
		name = c.String()
	} else {
		name = "latency"
	}
	i := slices.IndexFunc(m.tables, func(t Table) bool { return t.Benchmark == name && t.column == sheet.column })
	if i < 0 {
		i = len(m.tables)
		m.tables = append(m.tables, Table{
			Tool: sheet.Tool, Line: row.Line, Benchmark: name, Kind: kind, Ranks: row.Ranks, Measurements: true,
			InPlace: sheet.InPlace, column: sheet.column,
		})
	}
	t := &m.tables[i]
	t.Rows = append(t.Rows, row)
	t.Notes = append(t.Notes, sheet.Notes...)
	if t.Ranks != row.Ranks {
		t.Ranks = 0
	}
}

func newMeasurementLayout(header record, records []record, o Options) (*measurementLayout, error) {
	titles := header.cells
	column := func(pattern *regexp.Regexp) int { return first(matching(titles, pattern)) }
	l := &measurementLayout{layout: newLayout()}
	l.titles, l.measurements = titles, true
	l.readTeam(records)
	if l.ranks < 0 { // no row has a number there, which is the rows' fault
		l.ranks = first(matching(titles, ranksTitle, perNodeTitle, perOtherTitle, timeTitle))
	}
	l.benchmark = first(matching(titles, collectiveTitle), matching(titles, benchmarkTitle))
	l.algorithm = first(matching(titles, algorithmTitle, rateTitle, libraryTitle))
	l.size, l.most = sizeColumn(titles), first(matching(titles, maximumTitle, rateTitle))
	l.mapping, l.elem = column(mappingTitle), column(elementTitle)
	l.statistic, l.loop = column(methodTitle), column(loopTitle)
	l.distance, l.machine = column(distanceTitle), column(machineTitle)
	times, err := l.candidates(o)
	if err != nil {
		return nil, err
	}
	needsSize := func(r record) bool {
		name, kind := benchmarkIn(r.at(l.benchmark))
		return kind != Unstated && name != "barrier"
	}
	fullNodes := l.nodes >= 0 && l.perNode >= 0 && ownTitles(titles) == 0
	var lacking string
	switch {
	case l.benchmark < 0:
		lacking = "collective"
	case l.ranks < 0 && !fullNodes:
		lacking = "ranks"
	case l.size < 0 && slices.ContainsFunc(records, needsSize):
		lacking = "bytes"
	case len(times) == 0:
		lacking = "time_us"
	case len(times) > 1:
		return nil, remark.New("cannot tell which of the columns (%s) is the time: choose with %v",
			strings.Join(titles, ", "), ColumnOption)
	default:
		l.value = times[0]
		return l, nil
	}
	return nil, fmt.Errorf("the header has no column %s: a measurement table needs collective, ranks, bytes and time_us",
		lacking)
}

// rowsAmong returns the records that are measurements, and refuses one that is incomplete or of another machine.
func (m *measurementReader) rowsAmong(records []record, l *measurementLayout) (rows []record, err error) {
	for i, r := range records {
		name, kind := benchmarkIn(r.at(l.benchmark))
		switch {
		case r.isComment(), kind == Unstated && squeezed(strings.Join(r.cells, "")) == "":
		case slices.ContainsFunc(r.cells, totalLabel.MatchString):
			m.omitted.add(r.line, "is a total")
		case kind == Unstated && (!r.isData() || len(r.cells) <= max(l.value, l.size, l.ranks)):
			m.omitted.add(r.line, "is no row of the table")
		case kind == Unstated, name == "sendrecv":
			known := append(coll.CollectiveNames(), "latency")
			return nil, remark.New("line %d: %v", r.line, suggest.Unknown("collective", r.at(l.benchmark), known))
		case i > 0 && i == len(records)-1 && len(r.cells) < len(l.titles) && len(records[i-1].cells) == len(l.titles):
			m.omitted.add(r.line, "is cut off")
		case m.separator == spaces && len(r.cells) != len(l.titles):
			return nil, fmt.Errorf("line %d has %d cells under %d titles, and spaces cannot show an empty one: "+
				"save the table with commas", r.line, len(r.cells), len(l.titles))
		case noValue.MatchString(r.at(l.value)):
			m.omitted.add(r.line, "lacks a measurement")
		case l.ranks >= 0 && r.at(l.ranks) == "" && kind != Latency:
			return nil, fmt.Errorf("line %d has nothing under %s: fill it in", r.line, l.titles[l.ranks])
		default:
			if err := m.checkMachine(r.at(l.machine), r.line); err != nil {
				return nil, err
			}
			rows = append(rows, r)
		}
	}
	return rows, l.checkWidth(rows, m.separator)
}

func (m *measurementReader) checkMachine(name string, line int) error {
	if m.machine == "" {
		m.machine, m.machineLine = name, line
	}
	if name == "" || strings.EqualFold(name, m.machine) {
		return nil
	}
	return fmt.Errorf("line %d is of the machine %q, and line %d of %q: give each machine a table of its own",
		line, name, m.machineLine, m.machine)
}

// readWords fills in what a row says beside its size, team and time.
func (l *measurementLayout) readWords(row *Row, r record, kind Kind) error {
	cell := func(column int) string {
		if noValue.MatchString(r.at(column)) {
			return ""
		}
		return r.at(column)
	}
	row.Algorithm = cell(l.algorithm)
	row.Mapping = strings.ToLower(cell(l.mapping))
	if text := cell(l.elem); text != "" {
		if row.Elem = elementBytes(wholeDecimals.ReplaceAllString(text, "")); row.Elem == 0 {
			return fmt.Errorf("%q under %s is neither an element's bytes nor its type: correct it", text,
				l.titles[l.elem])
		}
	}
	var statisticErr, loopErr, distanceErr error
	row.Statistic, statisticErr = statisticIn(cell(l.statistic))
	row.Loop, loopErr = loopIn(cell(l.loop))
	row.Distance, distanceErr = distanceIn(cell(l.distance))
	if kind == Latency && r.at(l.ranks) == "" {
		row.Ranks = 2
	}
	if err := cmp.Or(statisticErr, loopErr, distanceErr, contradiction(row, kind)); err != nil {
		return err
	}
	if kind == Latency {
		row.Statistic = HalfRoundTrip
	}
	return nil
}
