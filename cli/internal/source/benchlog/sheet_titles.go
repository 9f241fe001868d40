package benchlog

import (
	"regexp"
	"slices"
	"strings"
)

// This file knows how people title the columns of a sheet. The patterns match a title's words.

var (
	camelCase = regexp.MustCompile(`(\p{Ll}{2})(\p{Lu})`)
	notLetter = regexp.MustCompile(`[^\pL\d/\x{fffd}]+`)

	sizeTitle = regexp.MustCompile(`\b(\w*size|n?bytes?|length|len|[kmg]i?b)( |$)`)
	// lesserSizeTitle is the message's size only if no other column is.
	lesserSizeTitle = regexp.MustCompile(`\b(seg|window|chunk|batch|total)`)
	elementsTitle   = regexp.MustCompile(
		`\b((n|num)?(elements|elems)|nelem|numel|(elem|element) count)\b|^(msg )?count$`)
	// elementTitle is the type of an element, or its bytes.
	elementTitle = regexp.MustCompile(`^(d|data ?)?type( ?size)?$|^elem(ent)?( ?(size|bytes))?$`)

	timeTitle = regexp.MustCompile(`(^| )(time|cputime|latency|lat|duration|elapsed|t?avg|average|mean|median|` +
		`t|[nuµμm\x{fffd}]s(ecs?)?|\w*seconds)( |$)`)
	rateTitle      = regexp.MustCompile(`\b(bandwidth|\w*bw|throughput|[mg]b(ytes)?/s(ec)?)\b`)
	averageTitle   = regexp.MustCompile(`\b(t?avg|average|t?mean)\b`)
	medianTitle    = regexp.MustCompile(`\b(t?median|med|[pq] ?50|50(th)?)\b`)
	maximumTitle   = regexp.MustCompile(`\bt?max`)
	statisticTitle = regexp.MustCompile(`\b(t?min|t?max|t?std|dev|var|err|p\d\d|\d\dth|tail|stamp|date|wait)`)
	sumTitle       = regexp.MustCompile(`\b(total|sum|wall)\b`)
	repeatTitle    = regexp.MustCompile(`\b(n?iter|rep|run|sample|trial|seed)`)
	inPlaceTitle   = regexp.MustCompile(`\b(in ?place|ip)\b`)
	placeFlagTitle = regexp.MustCompile(`^(is )?in ?place$`)

	// ncclTitle is one that only nccl-tests and its ports have.
	ncclTitle    = regexp.MustCompile(`\b((alg|bus) ?bw|redop)\b`)
	busRateTitle = regexp.MustCompile(`\bbus ?(bw|bandwidth)\b`)
	ranksTitle   = regexp.MustCompile(counted(`rank|process|proc|task`) +
		`|\bn ?p\b|^p$|\b(comm|team|world|group) ?size\b`)
	devicesTitle  = regexp.MustCompile(counted(`gpu|device|worker|pe`))
	coresTitle    = regexp.MustCompile(counted(`processor|core|cpu`))
	nodesTitle    = regexp.MustCompile(counted(`node|host|server`))
	perNodeTitle  = regexp.MustCompile(`\b[prt]pn\b|(per ?|/)(node|host)\b`)
	perRankTitle  = regexp.MustCompile(`\bgpus ?per ?(rank|process|task)\b`)
	perOtherTitle = regexp.MustCompile(`\bper\b|/`)

	algorithmTitle = regexp.MustCompile(`\balg(o|orithm)?\b`)
	benchmarkTitle = regexp.MustCompile(`\b(coll|collective|test|benchmark|name|op|operation|function)\b`)
)

// counted returns the pattern of a number of things, as in ranks, nranks, numRanks and rank_count.
func counted(things string) string {
	return `\b(n|num)?(` + things + `)(e?s| count)\b|\b(n|num) ?(` + things + `)\b`
}

// words turns "MaxLatency_us" into "max latency us".
func words(title string) string {
	spaced := strings.ToLower(camelCase.ReplaceAllString(title, "$1 $2"))
	return strings.TrimSpace(notLetter.ReplaceAllString(spaced, " "))
}

// matching returns the columns whose titles match one pattern and none of the others.
func matching(titles []string, pattern *regexp.Regexp, but ...*regexp.Regexp) (columns []int) {
	for i, title := range titles {
		w := words(title)
		matches := func(p *regexp.Regexp) bool { return p.MatchString(w) }
		if matches(pattern) && !numeric.MatchString(title) && !slices.ContainsFunc(but, matches) {
			columns = append(columns, i)
		}
	}
	return columns
}

// first returns the first column of the first list that has one, or -1.
func first(lists ...[]int) int {
	if all := slices.Concat(lists...); len(all) > 0 {
		return all[0]
	}
	return -1
}

// sizeColumn returns the column of the message's bytes, or -1.
func sizeColumn(titles []string) int {
	others := []*regexp.Regexp{ranksTitle, rateTitle, elementTitle, elementsTitle}
	columns := matching(titles, sizeTitle, append(others, lesserSizeTitle)...)
	if i := slices.IndexFunc(columns, func(c int) bool { return strings.Contains(words(titles[c]), "byte") }); i >= 0 {
		return columns[i]
	}
	return first(columns, matching(titles, sizeTitle, others...))
}

// timeColumns returns the columns that have the best claim to be the measurement:
// averages, or else plain times, medians, times of a whole run, and rates.
func timeColumns(titles []string) []int {
	for _, columns := range [][]int{
		matching(titles, averageTitle, statisticTitle, rateTitle),
		matching(titles, timeTitle, statisticTitle, rateTitle, sumTitle),
		matching(titles, medianTitle, rateTitle),
		matching(titles, timeTitle, statisticTitle, rateTitle),
		matching(titles, rateTitle, statisticTitle, busRateTitle),
	} {
		if columns != nil {
			return columns
		}
	}
	return matching(titles, rateTitle, statisticTitle)
}

// isHeader reports whether a record titles a column of sizes and another, or times and what they depend on.
func isHeader(r record) bool {
	filled := slices.DeleteFunc(slices.Clone(r.cells), func(c string) bool { return c == "" })
	if len(filled) < 2 || r.isData() {
		return false
	}
	if sizeColumn(r.cells) >= 0 {
		return true
	}
	if slices.ContainsFunc(r.cells, numeric.MatchString) || timeColumns(r.cells) == nil {
		return false
	}
	titled := func(p *regexp.Regexp) bool { return matching(r.cells, p) != nil }
	return titled(elementsTitle) || titled(ranksTitle) || titled(devicesTitle) || titled(coresTitle) ||
		titled(nodesTitle)
}
