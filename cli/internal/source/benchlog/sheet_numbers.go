package benchlog

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
)

// A spelling is a way to write numbers.
type spelling struct {
	valid *regexp.Regexp
	plain *strings.Replacer
}

func spell(decimal, group string) spelling {
	groups := `[` + group + `' \x{a0}\x{202f}’]`
	return spelling{
		regexp.MustCompile(`^[-+]?(?:\d*|[1-9]\d{0,2}(?:` + groups + `\d\d\d?)*` + groups + `\d{3})` +
			`(?:[` + decimal + `]\d*)?(?:[eE][-+]?\d+)?$`),
		strings.NewReplacer(decimal, ".", group, "", "'", "", " ", "", "\u00a0", "", "\u202f", "", "’", ""),
	}
}

var spellings = map[string]spelling{"point": spell(".", ","), "comma": spell(",", ".")}

// read returns a cell's number as Go writes it, and its unit.
func (s spelling) read(cell string) (digits, unit string, err error) {
	m := numeric.FindStringSubmatch(cell)
	if m == nil || !s.valid.MatchString(m[1]) {
		return "", "", fmt.Errorf("%q is not a number like the others: "+
			"correct it, and use one decimal mark throughout", cell)
	}
	return s.plain.Replace(m[1]), m[2], nil
}

var (
	sizeUnit  = regexp.MustCompile(`\b([kmg])i?b(?:ytes)?\b`)
	valueUnit = regexp.MustCompile(
		`(?:^| )(?:(n|nano|[uµμ\x{fffd}]|micro|m|milli|)s(?:ecs?|econds?)?|([mg])b(?:ytes)?/s(?:ec)?)(?: |$)`)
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

// convert fills in the table's rows, and says whether they are of a bandwidth.
func (l *layout) convert(t *Table, records []record, o Options, separator rune) (err error) {
	title := record{cells: l.titles}.at(l.value)
	t.column = title
	isRate := rateTitle.MatchString(words(title))
	unit := cmp.Or(unitIn(title), o.Unit)
	switch {
	case unit != "":
	case l.nccl && isRate:
		unit = "GB/s"
	case l.nccl:
		unit = "us"
	case isRate || otherUnit.MatchString(title):
		return remark.New("the column %q is a bandwidth, but not in MB/s or GB/s: convert it, or say which with %v",
			title, UnitOption)
	}
	reader := rowReader{layout: l, unit: cmp.Or(unit, "us"), dtype: o.DType}
	if m := sizeUnit.FindStringSubmatch(words(record{cells: l.titles}.at(l.size))); m != nil {
		reader.prefix = m[1]
	}
	if o.Decimal != "" {
		t.Rows, err = reader.rows(records, spellings[o.Decimal])
	} else {
		t.Rows, err = reader.eitherSpelling(t, records, separator)
	}
	if err != nil {
		return err
	}
	if reader.rounded {
		t.note("sizes are rounded to whole bytes, with K, M and G as powers of two")
	}
	if strings.HasSuffix(unit, "/s") {
		t.Kind, t.Window = Stream, osuWindowSize
	}
	stated := cmp.Or(numeric.FindStringSubmatch(records[0].at(l.value))[2], unitIn(title))
	switch {
	case o.Unit != "" && stated != "" && stated != o.Unit:
		t.note("%v does not apply, since the table has its own unit, %s", UnitOption, stated)
	case unit != "" || stated != "":
	case looksLikeRate(t.Rows):
		return remark.New("the numbers from line %d rise and level off like a bandwidth, and have no unit: "+
			"add %v MB/s, or %v us if they are times", t.Line, UnitOption, UnitOption)
	default:
		t.note("the times have no unit, and are taken for microseconds; %v says otherwise", UnitOption)
	}
	return nil
}

// A rowReader turns records into rows.
type rowReader struct {
	*layout
	// prefix and unit are those of the sizes and the measurements that have none of their own.
	prefix, unit string
	dtype        *coll.DType
	// rounded is set once a size was no whole number of bytes.
	rounded bool
}

// eitherSpelling returns the rows of a file that makes sense under one spelling only, or means the same under both.
func (r *rowReader) eitherSpelling(t *Table, records []record, separator rune) ([]Row, error) {
	withComma := *r
	rows, err := r.rows(records, spellings["point"])
	others, otherErr := withComma.rows(records, spellings["comma"])
	if err != nil && (otherErr == nil || len(others) > len(rows)) {
		r.rounded = withComma.rounded
		return others, otherErr
	}
	if err != nil || otherErr != nil {
		return rows, err
	}
	for i, record := range records {
		cells := record.at(r.size) + " and " + record.at(r.value)
		switch {
		case rows[i] == others[i]:
		case separator == ';' || strings.Contains(cells, ",") && separator != ',':
			return nil, remark.New("line %d: in %s a mark could part decimals or thousands: add %v point or %v comma",
				record.line, cells, DecimalOption, DecimalOption)
		case separator != ',' && separator != spaces:
			t.note("the point in line %d is taken for a decimal mark; %v comma says otherwise", record.line,
				DecimalOption)
			return rows, nil
		case strings.Contains(cells, ","):
			t.note("the comma in line %d is taken to part thousands; %v comma says otherwise", record.line,
				DecimalOption)
			return rows, nil
		}
	}
	return rows, nil
}

// looksLikeRate reports whether the values are in proportion to the smallest sizes, and not to the largest.
func looksLikeRate(rows []Row) bool {
	n := len(rows)
	return n >= 6 && rows[2].Bytes > 2*rows[0].Bytes && rows[2].Time > 2.5*rows[0].Time &&
		rows[n-1].Bytes > 2*rows[n-3].Bytes && rows[n-1].Time < 1.5*rows[n-3].Time
}

// rows returns the rows up to the first that is wrong.
func (r *rowReader) rows(records []record, s spelling) (rows []Row, err error) {
	for _, record := range records {
		row, err := r.row(record, s)
		if err != nil {
			return rows, remark.New("line %d: %v", record.line, err)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (r *rowReader) row(cells record, s spelling) (Row, error) {
	bytes, err := r.bytes(cells, s)
	if err != nil {
		return Row{}, err
	}
	v, isRate, err := measurement(cells.at(r.value), s, r.unit)
	if err != nil {
		return Row{}, err
	}
	row := Row{Bytes: bytes, Time: v}
	if isRate {
		row = rateRow(bytes, v)
	} else {
		row.MaxTime, _, _ = measurement(cells.at(r.most), s, r.unit) // it is only shown
	}
	row.Line = cells.line
	row.Algorithm = cells.at(r.algorithm)
	err = r.team(&row, cells, s)
	return row, err
}

// largestSize is far above any buffer, and leaves room to count in.
const largestSize = 1 << 56

func (r *rowReader) bytes(cells record, s spelling) (int, error) {
	if !numeric.MatchString(cells.at(r.size)) && r.isBarrier(cells) {
		return 0, nil
	}
	digits, own, err := s.read(cells.at(r.size))
	if err != nil {
		return 0, err
	}
	unit := strings.Replace(strings.TrimSuffix(strings.ToLower(cmp.Or(own, r.prefix)), "s"), "byte", "b", 1)
	size, err := units.ParseSize(digits + unit)
	if err != nil {
		factor, _ := units.ParseSize("1" + unit)
		v, ok := number(digits)
		if !ok || factor <= 1 || v*float64(factor) > largestSize {
			return 0, fmt.Errorf("the size %w", err)
		}
		size, r.rounded = int(math.Round(v*float64(factor))), true
	}
	if !r.elements {
		return size, nil
	}
	each := elementBytes(cells.at(r.element))
	if r.dtype != nil {
		each = r.dtype.Size()
	}
	if each == 0 {
		return 0, remark.New("%q is no known type of element: add %v", cells.at(r.element), DTypeOption)
	}
	if size > largestSize/each {
		return 0, fmt.Errorf("%s elements are far too many: correct it", cells.at(r.size))
	}
	return size * each, nil
}

// otherTypes has the bytes of the types that C, MPI and the frameworks call otherwise than collsim.
var otherTypes = map[string]int{
	"char": 1, "byte": 1, "half": 2, "fp16": 2, "bf16": 2, "int": 4, "float": 4, "fp32": 4, "double": 8, "fp64": 8,
}

// elementBytes reads a type's name or its bytes, and returns 0 for anything else.
func elementBytes(cell string) int {
	name := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(cell), "mpi_"), "torch.")
	if dtype, err := coll.ParseDType(name); err == nil {
		return dtype.Size()
	}
	bytes, _ := whole(name)
	return cmp.Or(bytes, otherTypes[name])
}

// team fills in a row's ranks, and how many shared a node; 0 for what it does not state.
func (r *rowReader) team(row *Row, cells record, s spelling) (err error) {
	count := func(column int) int {
		if cells.at(column) == "" {
			return 0
		}
		digits, _, _ := s.read(cells.at(column))
		n, wrong := units.ParseSize(digits)
		if wrong != nil || n > coll.MaxRanks || n == 0 && r.measurements {
			err = fmt.Errorf("%q under %s is no number of ranks or nodes: correct it", cells.at(column),
				r.titles[column])
		}
		return n
	}
	perRank, nodes := max(count(r.perRank), 1), count(r.nodes)
	ranks, perNode := count(r.ranks)*perRank, count(r.perNode)*perRank
	switch {
	case ranks == 0:
		ranks = nodes * max(perNode, 1)
	case r.measurements && perNode > 0: // the slots of a node, which the team need not fill
	case nodes > 0 && (perNode == 0 || (ranks-1)/perNode+1 != nodes): // then they were spread evenly
		perNode = (ranks-1)/nodes + 1
	}
	row.Ranks, row.PerNode = ranks, perNode
	if r.measurements {
		row.Nodes = nodes
	}
	return err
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
