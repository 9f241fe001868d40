package benchlog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/suggest"
)

// A layout says which column of a sheet holds what; -1 for none.
type layout struct {
	titles                              []string
	size, value, most, ranks, algorithm int
}

var (
	camelCase = regexp.MustCompile(`(\p{Ll}{2})(\p{Lu})`)
	notLetter = regexp.MustCompile(`[^\pL\d/\x{fffd}]+`)

	sizeTitle      = regexp.MustCompile(`\b(\w*size|n?bytes?|length|len|[kmg]i?b)( |$)`)
	timeTitle      = regexp.MustCompile(`(^| )(time|latency|lat|duration|elapsed|avg|average|mean|t|[nuµμm\x{fffd}]s(ecs?)?|\w*seconds)( |$)`)
	rateTitle      = regexp.MustCompile(`\b(bandwidth|\w*bw|throughput|[mg]b(ytes)?/s(ec)?)\b`)
	averageTitle   = regexp.MustCompile(`\b(avg|average|mean)\b`)
	maximumTitle   = regexp.MustCompile(`\bmax`)
	statisticTitle = regexp.MustCompile(`\b(min|max|std|dev|err|p\d\d|tail|stamp|date)`)
	ranksTitle     = regexp.MustCompile(`\b(n?ranks|processes|n?procs|np|n?tasks|(comm|team|world) size)\b`)
	algorithmTitle = regexp.MustCompile(`\balg(o|orithm)?\b`)
)

// words turns "MaxLatency_us" into "max latency us".
func words(title string) string {
	return strings.TrimSpace(notLetter.ReplaceAllString(strings.ToLower(camelCase.ReplaceAllString(title, "$1 $2")), " "))
}

// matching returns the columns whose titles match one pattern and none of the others.
func matching(titles []string, pattern *regexp.Regexp, but ...*regexp.Regexp) (columns []int) {
	for i, title := range titles {
		w := words(title)
		if pattern.MatchString(w) && !numeric.MatchString(title) && !slices.ContainsFunc(but, func(p *regexp.Regexp) bool { return p.MatchString(w) }) {
			columns = append(columns, i)
		}
	}
	return columns
}

func first(columns []int) int {
	if len(columns) == 0 {
		return -1
	}
	return columns[0]
}

func sizeColumn(titles []string) int {
	columns := matching(titles, sizeTitle, ranksTitle, rateTitle)
	if i := slices.IndexFunc(columns, func(c int) bool { return strings.Contains(words(titles[c]), "byte") }); i >= 0 {
		return columns[i]
	}
	return first(columns)
}

// isHeader reports whether a record titles a column of sizes and another.
func isHeader(r record) bool {
	filled := slices.DeleteFunc(slices.Clone(r.cells), func(c string) bool { return c == "" })
	return len(filled) >= 2 && !r.isData() && sizeColumn(r.cells) >= 0
}

// findLayout reads a block's header. Without one, the block must have just two
// columns, or those of OSU's full output. The title is the nearest other line above.
func findLayout(b block, o Options, separator rune) (l *layout, title string, err error) {
	l = &layout{most: -1, ranks: -1, algorithm: -1}
	b.rows = b.rows[slices.IndexFunc(b.rows, record.isData):] // the first may lack its measurement
	var used []int
	for i, cell := range b.rows[0].cells {
		if cell != "" {
			used = append(used, i)
		}
	}
	for i, r := range slices.Backward(b.above) {
		fits := separator != spaces || len(r.cells) == len(b.rows[0].cells)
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
		return l, title, l.readTitles(used, o)
	case len(used) == 5 && separator == spaces && plainTool(b.rows, l) == "osu":
		l.most = used[3]
	case len(used) != 2:
		return nil, "", fmt.Errorf("line %d has %d columns and no header: add one that names the size and the time, such as bytes,time_us", b.rows[0].line, len(used))
	case len(b.rows) < 2 && len(b.above) > 0: // two numbers somewhere in a text
		return nil, "", fmt.Errorf("line %d is the only row, and has no header: give a benchmark's output, or CSV with the header bytes,time_us", b.rows[0].line)
	}
	return l, title, nil
}

func (l *layout) readTitles(used []int, o Options) error {
	l.ranks, l.algorithm = first(matching(l.titles, ranksTitle)), first(matching(l.titles, algorithmTitle, rateTitle))
	l.most = first(matching(l.titles, maximumTitle, rateTitle))
	times := matching(l.titles, timeTitle, statisticTitle, rateTitle)
	if averages := matching(l.titles, averageTitle, statisticTitle, rateTitle); len(averages) > 0 {
		times = averages
	}
	if len(times) == 0 {
		times = matching(l.titles, rateTitle, statisticTitle)
	}
	if o.Column != "" {
		named := slices.IndexFunc(l.titles, func(t string) bool { return strings.EqualFold(t, o.Column) })
		if named < 0 {
			return suggest.Unknown("column", o.Column, l.titles)
		}
		times = []int{named}
	}
	l.size = sizeColumn(l.titles)
	times = slices.DeleteFunc(times, func(c int) bool { return c == l.size })
	other := func(column int) int { return used[0] + used[1] - column }
	switch pair := len(used) == 2 && l.ranks < 0; {
	case pair && l.size < 0 && len(times) == 1:
		l.size = other(times[0])
	case pair && l.size < 0 && len(times) == 0:
		l.size, times = used[0], used[1:]
	case pair && len(times) == 0:
		times = []int{other(l.size)}
	}
	switch header := strings.Join(l.titles, ", "); {
	case l.size < 0:
		return fmt.Errorf("none of the columns (%s) is a size: name one bytes or size", header)
	case len(times) != 1:
		return fmt.Errorf("cannot tell which of the columns (%s) is the time: choose with --column", header)
	}
	l.value = times[0]
	return nil
}
