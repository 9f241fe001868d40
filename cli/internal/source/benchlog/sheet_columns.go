package benchlog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/suggest"
)

// A layout says which column of a sheet holds what; -1 for none.
type layout struct {
	titles            []string
	size, value, most int
	// The team has ranks times perRank members, or else nodes times perNode.
	ranks, perRank, nodes, perNode int
	algorithm, benchmark           int
	// placeFlag says of each row whether it was in place. inPlace says so of the whole value column.
	placeFlag int
	inPlace   bool
	// elements says that size counts those. element has their type or their bytes.
	elements bool
	element  int
	// nccl says that the columns are those of nccl-tests.
	nccl bool
	// measurements says that they are those of a measurement table.
	measurements bool
}

func newLayout() *layout {
	return &layout{
		most: -1, ranks: -1, perRank: -1, nodes: -1, perNode: -1, algorithm: -1, benchmark: -1, placeFlag: -1,
		element: -1,
	}
}

// findLayout reads a block's header. Without one, the block must have just two
// columns, or those of OSU's full output. The title is the nearest other line above.
// With an error, the layout is nil unless the block has a header.
func findLayout(b block, o Options, separator rune) (l *layout, title string, err error) {
	start := slices.IndexFunc(b.rows, record.isData) // the first may lack its measurement
	if start < 0 {
		return newLayout(), "", fmt.Errorf("line %d has no size and time: give a benchmark's output", b.rows[0].line)
	}
	rows := b.rows[start:]
	var used []int
	for i, cell := range rows[0].cells {
		if cell != "" {
			used = append(used, i)
		}
	}
	l = newLayout()
	for i, r := range slices.Backward(b.above) {
		if separator == spaces && len(r.cells) != len(rows[0].cells) && len(r.phrases) == len(rows[0].cells) {
			r.cells = r.phrases
		}
		fits := separator != spaces || len(r.cells) == len(rows[0].cells)
		unfamiliar := separator != spaces && i == len(b.above)-1 && r.at(used[0]) != "" && r.at(used[1]) != "" &&
			!slices.ContainsFunc(b.above, isHeader) && !slices.ContainsFunc(r.cells, numeric.MatchString)
		if l.titles == nil && (fits && isHeader(r) || unfamiliar) {
			l.titles = r.cells
		} else if title == "" && !strings.HasPrefix(r.cells[0], "sep=") {
			title = strings.TrimRight(strings.Join(r.cells, " "), ". ")
		}
	}
	l.size, l.value = used[0], used[1]
	switch {
	case l.titles != nil:
		l.readTeam(rows)
		return l, title, l.readTitles(rows, used, o)
	case len(used) == 5 && separator == spaces && plainTool(rows, l) == "osu":
		l.most = used[3]
	case len(used) != 2:
		return nil, "", fmt.Errorf("line %d has %d columns and no header: "+
			"add one that names the size and the time, such as bytes,time_us", rows[0].line, len(used))
	case len(rows) < 2 && len(b.above) > 0: // two numbers somewhere in a text
		return nil, "", fmt.Errorf("line %d is the only row, and has no header: "+
			"give a benchmark's output, or CSV with the header bytes,time_us", rows[0].line)
	}
	return l, title, nil
}

// readTeam finds the columns that say who took part. One with names, such as a list of nodes, is none of them.
func (l *layout) readTeam(rows []record) {
	counts := func(pattern *regexp.Regexp, but ...*regexp.Regexp) []int {
		return slices.DeleteFunc(matching(l.titles, pattern, but...), func(column int) bool {
			return !slices.ContainsFunc(rows, func(r record) bool { return numeric.MatchString(r.at(column)) })
		})
	}
	shares := []*regexp.Regexp{perNodeTitle, perOtherTitle, timeTitle, rateTitle}
	l.ranks = first(counts(ranksTitle, shares...), counts(devicesTitle, shares...), counts(coresTitle, shares...))
	l.nodes = first(counts(nodesTitle, shares...))
	l.perNode = first(counts(perNodeTitle, timeTitle, rateTitle, sizeTitle))
	if l.ranks < 0 && l.nodes < 0 {
		l.perNode = -1
	}
	if first(counts(ranksTitle, shares...)) >= 0 {
		l.perRank = first(counts(perRankTitle))
	}
}

func (l *layout) readTitles(rows []record, used []int, o Options) error {
	row := rows[0]
	hasTeam := l.ranks >= 0 || l.nodes >= 0
	l.algorithm = first(matching(l.titles, algorithmTitle, rateTitle))
	l.benchmark = first(slices.DeleteFunc(matching(l.titles, benchmarkTitle), func(column int) bool {
		_, kind := benchmarkIn(row.at(column))
		return kind == Unstated
	}))
	l.most = first(matching(l.titles, maximumTitle, rateTitle))
	l.placeFlag = first(slices.DeleteFunc(matching(l.titles, placeFlagTitle), func(column int) bool {
		_, ok := truths[strings.ToLower(row.at(column))]
		return !ok
	}))
	l.nccl = matching(l.titles, ncclTitle) != nil
	l.size = sizeColumn(l.titles)
	hasSize := func(r record) bool { return strings.ContainsAny(r.at(l.size), "0123456789") }
	if hasTeam && !slices.ContainsFunc(rows, hasSize) { // a barrier's rows leave the column empty
		l.size = -1
	}
	if l.size < 0 {
		l.size = first(matching(l.titles, elementsTitle))
		l.elements = l.size >= 0
	}
	if l.elements && o.DType == nil {
		l.element = first(matching(l.titles, elementTitle))
	}
	times, err := l.candidates(o)
	if err != nil {
		return err
	}
	other := func(column int) int { return used[0] + used[1] - column }
	switch pair := len(used) == 2 && !hasTeam; {
	case pair && l.size < 0 && len(times) == 1:
		l.size = other(times[0])
	case pair && l.size < 0 && len(times) == 0:
		l.size, times = used[0], used[1:]
	case pair && len(times) == 0:
		times = []int{other(l.size)}
	}
	l.value = first(times)
	switch header := strings.Join(l.titles, ", "); {
	case l.size < 0 && (!hasTeam || l.mayHideSize(row)):
		return fmt.Errorf("none of the columns (%s) is a size: name one bytes or size", header)
	case len(times) != 1:
		return remark.New("cannot tell which of the columns (%s) is the time: choose with %v", header, ColumnOption)
	case l.elements && l.element < 0 && o.DType == nil:
		return remark.New("the column %q counts elements, not bytes: add %v with their type, such as float32",
			l.titles[l.size], DTypeOption)
	}
	return nil
}

// candidates returns the columns that may be the measurement, of which there should be one.
func (l *layout) candidates(o Options) ([]int, error) {
	var apart []int
	var inPlaces []int
	for _, column := range timeColumns(l.titles) {
		// A copy of the header of nccl-tests has the same title twice.
		again := l.nccl && len(apart) == 1 && strings.HasPrefix(l.titles[column], l.titles[apart[0]])
		switch {
		case column == l.size:
		case again || inPlaceTitle.MatchString(words(l.titles[column])):
			inPlaces = append(inPlaces, column)
		default:
			apart = append(apart, column)
		}
	}
	byPlace := o.wants(inPlace) || o.wants(outOfPlace)
	switch {
	case o.wants(inPlace) && inPlaces != nil, o.Column == "" && apart == nil:
		l.inPlace = inPlaces != nil
		return inPlaces, nil
	case o.Column == "", byPlace && l.placeFlag >= 0, o.wants(outOfPlace) && apart != nil &&
		(l.nccl || inPlaces != nil):
		return apart, nil
	}
	named := o.named(l.titles)
	if named < 0 {
		return nil, suggest.Unknown("column", o.Column, l.titles)
	}
	l.inPlace = slices.Contains(inPlaces, named) || inPlaceTitle.MatchString(words(l.titles[named]))
	if named == l.size {
		return nil, nil
	}
	return []int{named}, nil
}

// unused returns the columns in which a row has a number that is not read.
func (l *layout) unused(row record) (columns []int) {
	read := []int{l.size, l.value, l.ranks, l.perRank, l.nodes, l.perNode, l.algorithm, l.placeFlag, l.element}
	for column, cell := range row.cells {
		if !slices.Contains(read, column) && numeric.MatchString(cell) {
			columns = append(columns, column)
		}
	}
	return columns
}

// mayHideSize reports whether a column of unknown meaning could be the size. If none can, the table is a barrier's.
func (l *layout) mayHideSize(row record) bool {
	return slices.ContainsFunc(l.unused(row), func(column int) bool {
		title := []string{record{cells: l.titles}.at(column)}
		known := func(p *regexp.Regexp) bool { return matching(title, p) != nil }
		return !slices.ContainsFunc([]*regexp.Regexp{timeTitle, medianTitle, statisticTitle, repeatTitle}, known)
	})
}

// noteUnused notes the columns of numbers and the options that play no part.
func (l *layout) noteUnused(t *Table, rows []record, o Options) {
	var names []string
	seen := map[int]bool{}
	for _, r := range rows {
		for _, column := range l.unused(r) {
			if seen[column] {
				continue
			}
			seen[column] = true
			name := record{cells: l.titles}.at(column)
			if name == "" {
				name = fmt.Sprint("column ", column+1)
			}
			names = append(names, name)
		}
	}
	if names != nil && l.titles != nil {
		t.note("the measurement is %s, and the numbers under %s are not used; %v chooses another",
			record{cells: l.titles}.at(l.value), strings.Join(names, ", "), ColumnOption)
	} else if names != nil {
		t.note("the numbers in %s are not used", strings.Join(names, ", "))
	}
	if o.Column != "" && l.titles == nil {
		t.note("%v does not apply, since the table has no header", ColumnOption)
	}
	if o.DType != nil && !l.elements {
		t.note("%v does not apply, since no column counts elements in the place of bytes", DTypeOption)
	}
}
