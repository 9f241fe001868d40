package benchlog

import (
	"regexp"
	"strings"
)

// This file reads the rows of OSU, IMB, oneCCL and ucc_perftest, which are all numbers under fixed titles.

var (
	commaRow = regexp.MustCompile(`^(?:"[^"]*"|[\d.]+)\s*,(?:[\s"]|\S*$|\S*,)`)
	// groupedSize has marks between its thousands, or decimals that are 0.
	groupedSize = regexp.MustCompile(`^(?:([1-9]\d{0,2}(?:[,.]\d{3})+)|(\d+)\.00?)$`)
)

// cells splits a row at white space, or at the commas or semicolons that a script put there.
// Such a row must not have more than a number of cells, and must not join rows of the other form.
func (s *scanner) cells(line string, most int) []string {
	cells := strings.Fields(line)
	commas := strings.Contains(line, ";") || commaRow.MatchString(line) && most > 1
	if commas {
		separator := ','
		if strings.Contains(line, ";") {
			separator = ';'
		}
		records := split(strings.TrimRight(line, ",;"), separator)
		if len(records) == 0 || len(records[0].cells) > most {
			return nil
		}
		cells = records[0].cells
	}
	if s.open && commas != s.commas {
		return nil
	}
	s.commas = commas
	for i, cell := range cells {
		if strings.ContainsAny(cell, ", '") {
			cells[i] = respelt(cell)
		}
	}
	return cells
}

// respelt returns a number as Go writes it, if it can be read in one way only.
func respelt(cell string) string {
	point, unit, pointErr := spellings["point"].read(cell)
	comma, otherUnit, commaErr := spellings["comma"].read(cell)
	switch {
	case unit != "" || otherUnit != "":
	case pointErr == nil && (commaErr != nil || point == comma):
		return point
	case pointErr != nil && commaErr == nil:
		return comma
	}
	return cell
}

// A grid says where the rows of OSU, IMB and ucc_perftest have what; -1 for none.
type grid struct {
	columns                        int
	size, count, value, most, rate int
}

// gridRows returns the reader of such rows.
func (s *scanner) gridRows(g grid) func(line string) bool {
	var surplus bool
	return func(line string) bool {
		cells := s.cells(line, g.columns)
		if len(cells) <= max(g.value, g.size) {
			return false
		}
		if g.size >= 0 && (s.commas || strings.Contains(cells[g.size], ",")) {
			if m := groupedSize.FindStringSubmatch(cells[g.size]); m != nil {
				cells[g.size] = squeezed(m[1] + m[2])
			}
		}
		if !allNumbers(cells[:max(g.value, g.size)+1]) {
			return false
		}
		row := Row{Bytes: NoSize}
		if g.size >= 0 && cells[g.size] != "N/A" {
			var ok bool
			if row.Bytes, ok = whole(cells[g.size]); !ok {
				return false
			}
		}
		value, ok := number(cells[g.value])
		if !ok {
			s.omitted.add(s.line, "has "+cells[g.value]+" for a measurement")
			return true
		}
		_, decimals, _ := strings.Cut(cells[g.value], ".")
		short := len(decimals) < 2 && !s.commas // the tools print two or more
		if short && s.cut && g.value == len(cells)-1 && !s.shortened {
			s.omitted.add(s.line, "is cut off")
			return true
		}
		// A whole number is taken only from a line that is a row in every other way.
		if decimals == "" && (len(cells) != g.columns || !allNumbers(cells) || g.size < 0 && s.open) {
			return false
		}
		if g.size < 0 && !allNumbers(cells) {
			return false
		}
		s.shortened = s.shortened || short
		if g.value == g.rate {
			row = rateRow(row.Bytes, value)
		} else {
			row.Time = value
			row.MaxTime, row.MBPerSecond = numberAt(cells, g.most), numberAt(cells, g.rate)
		}
		row.Count = int(numberAt(cells, g.count))
		s.addAscending(row)
		if len(cells) > g.columns && allNumbers(cells) && !surplus {
			surplus = true
			s.last().note("line %d has more numbers than the header has titles, and the rest are not used", s.line)
		}
		return true
	}
}
