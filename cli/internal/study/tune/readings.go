package tune

import (
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/units"
)

// This file sorts the rows of a measurement table by team and size.

// A Measurement is one time of the real library.
type Measurement struct {
	// Line is that in the user's table.
	Line       int
	Collective coll.Collective
	// Label names the algorithm, and Bind returns its program for a call. Bind is nil for the library's default.
	Label string
	Bind  func(coll.Call) (*coll.Program, error)
	// Nodes is 0 if it is not known. Mapping is as in the table: "core", "node", a level's name or nothing.
	Ranks, Nodes int
	Mapping      string
	// Method is the statistic and the loop. Only times of one method are compared.
	Method      string
	Bytes       int
	Nanoseconds float64
}

// The reasons for which a row is not used.
const (
	otherCall    = "being of another collective, team, placement or size than is tuned"
	noDefault    = "lack of a time of the library's default at that size, by the same statistic and loop"
	cannotSelect = "being of a variant that no rule can select without a promise or other variables"
)

// readMeasurements gives each team its readings, and notes the rows that play no part.
func (all *session) readMeasurements(r *Result) error {
	if err := all.checkLibrary(); err != nil {
		return err
	}
	unused := map[string][]int{}
	groups := map[point][]*Measurement{}
	for i := range all.Measured {
		m := &all.Measured[i]
		if at, ok := all.pointOf(m); ok {
			groups[at] = append(groups[at], m)
		} else {
			unused[otherCall] = append(unused[otherCall], m.Line)
		}
	}
	for at, rows := range groups {
		left := all.searchOf(rows[0].Collective).read(at, rows)
		unused[noDefault] = append(unused[noDefault], left...)
	}
	var reasons []string
	for _, reason := range []string{noDefault, otherCall} {
		if lines := ascending(unused[reason]); lines != nil {
			reasons = append(reasons, unusedRows(lines, reason))
			r.note("%s", unusedRows(lines, reason))
		}
	}
	for _, s := range all.searches {
		for _, t := range s.teams {
			slices.SortFunc(t.readings, func(a, b *reading) int { return a.size - b.size })
		}
	}
	if len(all.Measured) == 0 || slices.ContainsFunc(all.searches, (*search).hasReadings) {
		return nil
	}
	return remark.New("the table has nothing to go by: %s; time the finalists with collsim probe %v, "+
		"and give tune the same flags", strings.Join(reasons, "; "), OptionMachine)
}

func unusedRows(lines []int, reason string) string {
	if len(lines) == 1 {
		return fmt.Sprintf("line %d is not used, for %s", lines[0], reason)
	}
	return fmt.Sprintf("lines %s are not used, for %s", units.Runs(lines, 4), reason)
}

// checkLibrary refuses the table of another library, which shows in the name of its default.
func (r *Request) checkLibrary() error {
	for _, m := range r.Measured {
		for _, l := range Libraries() {
			if m.Label == l.Default && m.Label != r.Library.Default {
				return remark.New("line %d of the table is of %s, but the tuning is for %s: give the %v that was measured",
					m.Line, m.Label, r.Library.Title, OptionLibrary)
			}
		}
	}
	return nil
}

// pointOf returns the point at which a measurement was made, if that is being tuned.
func (all *session) pointOf(m *Measurement) (point, bool) {
	s, i := all.searchOf(m.Collective), slices.Index(all.Ranks, m.Ranks)
	if s == nil || i < 0 {
		return point{}, false
	}
	t := s.teams[i]
	nodes, _ := levels(&t.base)
	cyclic := m.Mapping == "node"
	switch {
	case !cyclic && m.Mapping != "" && m.Mapping != "core", // no call deals its ranks over a level
		t.base.Nodes != nil && m.Nodes != 0 && m.Nodes != nodes,
		hasTwoLevels(&t.base) && m.Nodes != 0 && cyclic == slices.IsSorted(t.base.Nodes):
		return point{}, false
	}
	if !s.kind.HasData() {
		return point{t, t.samples[0]}, true
	}
	size := min(m.Bytes, 2*maxBytes) * s.Library.scale(&t.base)
	inRange := size <= slices.Max(t.samples) && (size >= t.samples[0] || s.sizes[0] <= 8)
	return point{t, size}, inRange && size > 0 && size%t.unit == 0
}

// read makes a reading of the rows at one point, and returns the lines of those that it cannot use.
func (s *search) read(at point, rows []*Measurement) (unused []int) {
	r := &reading{size: at.size, base: s.variant(s.baseline(at)), others: map[string]repeats{}}
	variants := make([]string, len(rows))
	for i, m := range rows {
		if m.Bind != nil && m.Label != s.defaultName(at) {
			p, _ := m.Bind(*at.call()) // what refuses the call is no variant that a rule can select
			variants[i] = s.variant(p) + " "
		}
	}
	// If the default was not timed, the algorithm that it resolves to stands for it.
	own := ""
	if !slices.Contains(variants, own) {
		own = r.base + " "
	}
	first := slices.Index(variants, own)
	for i, m := range rows {
		switch {
		case first < 0 || m.Method != rows[first].Method:
			unused = append(unused, m.Line)
		case variants[i] == own:
			r.own = append(r.own, 1000*m.Nanoseconds)
		default:
			variant := variants[i][:len(variants[i])-1]
			r.others[variant] = append(r.others[variant], 1000*m.Nanoseconds)
			at.lines = append(at.lines, measuredLine{m.Line, at.size, variant})
		}
	}
	if first < 0 {
		return unused
	}
	slices.Sort(r.own)
	for _, times := range r.others {
		slices.Sort(times)
	}
	at.readings = append(at.readings, r)
	return unused
}

// A measuredLine is a row of the table that is not of the default.
type measuredLine struct {
	line, size int
	variant    string
}

// noteUnselectable names the rows that gain on the default, and that no rule can select.
func (s *search) noteUnselectable(r *Result) {
	var lines []int
	for _, t := range s.teams {
		for _, row := range t.lines {
			at := point{t, row.size}
			near, _ := t.neighbours(row.size)
			m, _ := near[0].timing(row.variant)
			_, p, _ := s.chosen(at)
			chosen, _ := s.measured(p, at)
			offered := func(o offer) bool { return s.variant(s.offered(&o, at, nil)) == row.variant }
			if m.cost*(1+s.MinGain) < chosen.cost && !slices.ContainsFunc(s.offers, offered) {
				lines = append(lines, row.line)
			}
		}
	}
	if lines != nil {
		r.note("%v: %s", s.kind, unusedRows(ascending(lines), cannotSelect))
	}
}
