package benchlog

import (
	"slices"
	"strings"
	"unicode"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/suggest"
)

// Options settle what a table leaves open. A table that has no use for one gets a note.
type Options struct {
	// Unit is that of the measured column, if its header has none: one of Units.
	Unit string
	// Decimal is "point" or "comma".
	Decimal string
	// Column is the header of the measured column, or a part that only one header has.
	// Where calls were timed both ways, it may also be "in-place" or "out-of-place".
	Column string
	// DType is the type of the elements, where a table counts those and not bytes.
	DType *coll.DType
	// TeamKnown says that the caller knows the ranks, so that a sheet of collectives needs no column of them.
	TeamKnown bool
}

// The options, as errors and notes call them.
const (
	UnitOption    remark.Option = "the unit option"
	DecimalOption remark.Option = "the decimal option"
	ColumnOption  remark.Option = "the column option"
	DTypeOption   remark.Option = "the dtype option"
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

// noteFixedForm notes the options that a tool's own output has no use for.
func (o Options) noteFixedForm(t *Table) {
	if o.Unit != "" {
		t.note("%v does not apply, since %s has its own units", UnitOption, t.Tool)
	}
	if o.Decimal != "" {
		t.note("%v does not apply to the output of %s", DecimalOption, t.Tool)
	}
	if o.DType != nil {
		t.note("%v does not apply, since %s prints bytes", DTypeOption, t.Tool)
	}
}

// squeezed keeps the letters and digits of a name, in lower case.
func squeezed(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// The names of the two ways in which nccl-tests times a call.
const (
	outOfPlace = "out-of-place"
	inPlace    = "in-place"
)

// wants reports whether Column is a name, in any spelling.
func (o Options) wants(name string) bool { return squeezed(o.Column) == squeezed(name) }

// named returns the index of the title that Column names, or -1.
func (o Options) named(titles []string) int {
	if i := slices.IndexFunc(titles, func(t string) bool { return strings.EqualFold(t, o.Column) }); i >= 0 {
		return i
	}
	if i := slices.IndexFunc(titles, o.wants); i >= 0 {
		return i
	}
	hasPart := func(title string) bool { return strings.Contains(squeezed(title), squeezed(o.Column)) }
	i := slices.IndexFunc(titles, hasPart)
	if i < 0 || slices.ContainsFunc(titles[i+1:], hasPart) {
		return -1
	}
	return i
}

// choose returns the column to take of a tool's table, and notes which others
// there are. The titles of columns that are no measurements are empty.
func (o Options) choose(t *Table, titles []string, usual int) int {
	measured := slices.DeleteFunc(slices.Clone(titles), func(title string) bool { return title == "" })
	list := strings.Join(measured, ", ")
	switch {
	case o.Column != "" && o.named(titles) >= 0:
		usual = o.named(titles)
	case o.Column != "":
		t.note("%v %q names no single one of its measurements (%s), so %s is taken",
			ColumnOption, o.Column, list, titles[usual])
	case len(measured) > 1:
		t.note("of its measurements (%s), %s is taken; %v takes another", list, titles[usual], ColumnOption)
	}
	t.column = titles[usual]
	return usual
}

// only returns the titles with all but those that pass a test made empty.
func only(titles []string, keep func(title string) bool) []string {
	kept := make([]string, len(titles))
	for i, title := range titles {
		if keep(title) {
			kept[i] = title
		}
	}
	return kept
}
