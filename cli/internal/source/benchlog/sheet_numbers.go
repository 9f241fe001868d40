package benchlog

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
)

// Units returns the values that Options.Unit takes.
func Units() []string { return []string{"ns", "us", "ms", "s", "MB/s", "GB/s"} }

func (o Options) validate() error {
	if o.Unit != "" && !slices.Contains(Units(), o.Unit) {
		return suggest.Unknown("unit", o.Unit, Units())
	}
	if _, ok := spellings[o.Decimal]; !ok && o.Decimal != "" {
		return suggest.Unknown("decimal mark", o.Decimal, []string{"point", "comma"})
	}
	return nil
}

// A spelling is a way to write numbers.
type spelling struct {
	valid *regexp.Regexp
	plain *strings.Replacer
}

func spell(decimal, group string) spelling {
	groups := `[` + group + `' \x{a0}\x{202f}’]`
	return spelling{
		regexp.MustCompile(`^[-+]?(?:\d*|[1-9]\d{0,2}(?:` + groups + `\d\d\d?)*` + groups + `\d{3})(?:[` + decimal + `]\d*)?(?:[eE][-+]?\d+)?$`),
		strings.NewReplacer(decimal, ".", group, "", "'", "", " ", "", "\u00a0", "", "\u202f", "", "’", ""),
	}
}

var spellings = map[string]spelling{"point": spell(".", ","), "comma": spell(",", ".")}

// read returns a cell's number as Go writes it, and its unit.
func (s spelling) read(cell string) (digits, unit string, err error) {
	m := numeric.FindStringSubmatch(cell)
	if m == nil || !s.valid.MatchString(m[1]) {
		return "", "", fmt.Errorf("%q is not a number like the others: correct it, and use one decimal mark throughout", cell)
	}
	return s.plain.Replace(m[1]), m[2], nil
}

var (
	sizeUnit  = regexp.MustCompile(`\b([kmg])i?b(?:ytes)?\b`)
	valueUnit = regexp.MustCompile(`(?:^| )(?:(n|nano|[uµμ\x{fffd}]|micro|m|milli|)s(?:ecs?|econds?)?|([mg])b(?:ytes)?/s(?:ec)?)(?: |$)`)
	// otherUnit is a rate that is not in decimal bytes.
	otherUnit = regexp.MustCompile(`[kKMG](?:b|bit|iB)(?:/s|ps)`)
)

// unitIn returns the one of Units that a title or a cell names, if any.
func unitIn(text string) string {
	m := valueUnit.FindStringSubmatch(words(text))
	switch {
	case m == nil || otherUnit.MatchString(text):
		return ""
	case m[2] != "":
		return strings.ToUpper(m[2]) + "B/s"
	}
	return cmp.Or(map[string]string{"n": "ns", "nano": "ns", "m": "ms", "milli": "ms", "": "s"}[m[1]], "us")
}

// convert fills in the table's rows. The file must make sense under one spelling
// only, or mean the same under both.
func (l *layout) convert(t *Table, records []record, o Options, separator rune) error {
	title := record{cells: l.titles}.at(l.value)
	unit := cmp.Or(unitIn(title), o.Unit)
	if unit == "" && (rateTitle.MatchString(words(title)) || otherUnit.MatchString(title)) {
		return fmt.Errorf("the column %q is a bandwidth, but not in MB/s or GB/s: convert it, or say which with --unit", title)
	}
	rows, err := l.rows(records, spellings[cmp.Or(o.Decimal, "point")], cmp.Or(unit, "us"))
	if o.Decimal == "" {
		others, otherErr := l.rows(records, spellings["comma"], cmp.Or(unit, "us"))
		if err != nil && otherErr == nil || err != nil && len(others) > len(rows) {
			rows, err = others, otherErr
		}
		for i := 0; err == nil && otherErr == nil && i < len(rows); i++ {
			cells := records[i].at(l.size) + " and " + records[i].at(l.value)
			if rows[i] != others[i] && (separator == ';' || strings.Contains(cells, ",") && separator != ',') {
				return fmt.Errorf("line %d: in %s a mark could part decimals or thousands: add --decimal point or --decimal comma", records[i].line, cells)
			}
			if rows[i] != others[i] && separator != ',' && separator != spaces {
				t.Notes = append(t.Notes, fmt.Sprintf("the point in line %d is taken for a decimal mark; --decimal comma says otherwise", records[i].line))
				break
			}
			if rows[i] != others[i] && strings.Contains(records[i].at(l.value), ",") {
				t.Notes = append(t.Notes, fmt.Sprintf("the comma in line %d is taken to part thousands; --decimal comma says otherwise", records[i].line))
				break
			}
		}
	}
	if t.Rows = rows; err != nil {
		return err
	}
	if strings.HasSuffix(unit, "/s") {
		t.Kind, t.Window = Stream, osuWindowSize
	}
	if unit != "" || numeric.FindStringSubmatch(records[0].at(l.value))[2] != "" {
		return nil
	}
	if looksLikeRate(rows) {
		return fmt.Errorf("the numbers from line %d rise and level off like a bandwidth, and have no unit: add --unit MB/s, or --unit us if they are times", t.Line)
	}
	t.Notes = append(t.Notes, "the times have no unit, and are taken for microseconds; --unit says otherwise")
	return nil
}

// looksLikeRate reports whether the values are in proportion to the smallest sizes, and not to the largest.
func looksLikeRate(rows []Row) bool {
	n := len(rows)
	return n >= 6 && rows[2].Bytes > 2*rows[0].Bytes && rows[2].Time > 2.5*rows[0].Time &&
		rows[n-1].Bytes > 2*rows[n-3].Bytes && rows[n-1].Time < 1.5*rows[n-3].Time
}

// rows returns the rows up to the first that is wrong.
func (l *layout) rows(records []record, s spelling, unit string) (rows []Row, err error) {
	prefix := ""
	if m := sizeUnit.FindStringSubmatch(words(record{cells: l.titles}.at(l.size))); m != nil {
		prefix = m[1]
	}
	for _, r := range records {
		row, err := l.row(r, s, prefix, unit)
		if err != nil {
			return rows, fmt.Errorf("line %d: %w", r.line, err)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (l *layout) row(r record, s spelling, prefix, unit string) (row Row, err error) {
	digits, own, err := s.read(r.at(l.size))
	if err != nil {
		return row, err
	}
	bytes, err := units.ParseSize(digits + strings.Replace(strings.TrimSuffix(strings.ToLower(cmp.Or(own, prefix)), "s"), "byte", "b", 1))
	if err != nil {
		return row, fmt.Errorf("the size %w", err)
	}
	v, isRate, err := measurement(r.at(l.value), s, unit)
	if err != nil {
		return row, err
	}
	if row = (Row{Bytes: bytes, Time: v}); isRate {
		row = rateRow(bytes, v)
	} else {
		row.MaxTime, _, _ = measurement(r.at(l.most), s, unit) // it is only shown
	}
	if l.ranks >= 0 {
		digits, _, _ = s.read(r.at(l.ranks))
		if row.Ranks, err = units.ParseSize(digits); err != nil {
			return row, fmt.Errorf("%q is not a number of ranks: correct it", r.at(l.ranks))
		}
	}
	row.Algorithm = r.at(l.algorithm)
	return row, nil
}

// measurement returns microseconds, or MB/s.
func measurement(cell string, s spelling, unit string) (v float64, isRate bool, err error) {
	digits, own, err := s.read(cell)
	if err != nil {
		return 0, false, err
	}
	if own != "" {
		if unit = unitIn(own); unit == "" {
			return 0, false, suggest.Unknown("unit", own, Units())
		}
	}
	v, ok := number(digits)
	if !ok {
		return 0, false, fmt.Errorf("%q is negative or far too large: correct it", cell)
	}
	// Going through the text keeps 0.00102 ms from becoming 1.0200000000000002 µs.
	v *= math.Pow10(map[string]int{"ns": -3, "ms": 3, "s": 6, "GB/s": 3}[unit])
	v, _ = number(strconv.FormatFloat(min(v, 1e18), 'g', 15, 64))
	return v, strings.HasSuffix(unit, "/s"), nil
}
