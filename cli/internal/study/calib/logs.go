package calib

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// A missingError says what has to be known before a table can be used.
type missingError struct{ remark.Remark }

func missing(format string, args ...any) error { return missingError{remark.New(format, args...)} }

func isMissing(err error) bool {
	_, ok := errors.AsType[missingError](err)
	return ok
}

// A usage records which facts have played a part.
type usage struct {
	benchmark, whole bool
	// algorithms has the indices of Facts.Algorithms, and teams the sizes of the collectives' teams.
	algorithms, teams map[int]bool
	// labels are those that an algorithm could have had.
	labels []string
}

// Curves returns the curves in benchmark logs. A table that cannot be used is
// left out with a note, unless it was chosen or is all there is.
func Curves(tables []benchlog.Table, f Facts) (curves []Curve, notes []remark.Remark, err error) {
	numbers := f.Tables
	for i := 0; f.Tables == nil && i < len(tables); i++ {
		numbers = append(numbers, i+1)
	}
	var files []string
	inFile := map[string]int{}
	for _, t := range tables {
		files = append(files, t.File)
		inFile[t.File]++
	}
	files = slices.Compact(files)
	if len(f.Tiers) > 1 && len(f.Tiers) != len(numbers) && len(f.Tiers) != len(files) {
		return nil, nil, remark.New("%v names %d tiers for %s in %s: give one for all, or one for each file or table; "+
			"%v shows the tables, and %v chooses", TiersOption, len(f.Tiers), units.Plural(len(numbers), "table"),
			units.Plural(len(files), "file"), TableList, TablesOption)
	}
	used := &usage{algorithms: map[int]bool{}, teams: map[int]bool{}}
	var unusable []any
	for i, number := range numbers {
		if number < 1 || number > len(tables) {
			return nil, nil, remark.New("there is no table %d: give 1 to %d, as %v shows them", number, len(tables),
				TableList)
		}
		s := source{Table: tables[number-1], facts: &f, used: used}
		s.name = filepath.Base(s.File)
		if inFile[s.File] > 1 && !s.Measurements {
			s.name += fmt.Sprintf(" table %d", number)
		}
		found, err := s.curves()
		if err != nil {
			err = remark.New("%s, %s: %v", s.name, s.String(), err)
			if !isMissing(err) || f.Tables != nil {
				return nil, nil, err
			}
			unusable, notes = append(unusable, err), append(notes, remark.New("left out %v", err))
			continue
		}
		for _, c := range found {
			if c.Level != "" {
				curves = append(curves, c)
				continue
			}
			if len(f.Tiers) == len(numbers) {
				c.Distance = f.Tiers[i]
			} else if len(f.Tiers) > 0 {
				c.Distance = f.Tiers[slices.Index(files, s.File)%len(f.Tiers)]
			}
			curves = append(curves, c)
		}
		for _, note := range s.Notes {
			note = remark.New("%s: %v", s.name, note)
			if !slices.ContainsFunc(notes, func(r remark.Remark) bool { return r.Error() == note.Error() }) {
				notes = append(notes, note)
			}
		}
	}
	if err := used.checkLabels(f.Algorithms, unusable == nil); err != nil {
		return nil, nil, err
	}
	if len(curves) == 0 {
		shown := unusable[:min(len(unusable), 5)]
		return nil, nil, remark.New(strings.TrimSpace(strings.Repeat("%v\n", len(shown))), shown...)
	}
	curves, more, err := joinPairs(curves)
	return curves, slices.Concat(notes, used.idle(&f), more), err
}

func splitLabel(text string) (label, algorithm string) {
	if label, algorithm, ok := strings.Cut(text, "="); ok && !strings.Contains(label, ":") {
		return strings.ToLower(label), algorithm
	}
	return "", text
}

// checkLabels refuses an algorithm that no rows could have taken.
func (u *usage) checkLabels(algorithms []string, allUsable bool) error {
	for _, text := range algorithms {
		label, _ := splitLabel(text)
		switch {
		case u.labels == nil && (label != "" || allUsable):
			return remark.New("%v %s applies to nothing, since no table in use is of a collective: name one with %v",
				AlgorithmsOption, text, BenchmarkOption)
		case label != "" && !slices.ContainsFunc(u.labels, func(l string) bool { return strings.EqualFold(l, label) }):
			return remark.New("%v %s applies to nothing in the logs: their labels are %s",
				AlgorithmsOption, text, strings.Join(u.labels, ", "))
		}
	}
	return nil
}

// idle notes the facts that played no part.
func (u *usage) idle(f *Facts) (notes []remark.Remark) {
	if f.Benchmark != "" && !u.benchmark {
		notes = append(notes, remark.New("%v %s is not used: the tables name their own, unless %v chooses them",
			BenchmarkOption, f.Benchmark, TablesOption))
	}
	if f.Whole != nil && !u.whole {
		notes = append(notes, remark.New("%v is not used, since no collective in use has blocks", WholeOption))
	}
	if others := slices.DeleteFunc(slices.Clone(f.Ranks), func(n int) bool { return u.teams[n] }); len(others) > 0 {
		notes = append(notes, remark.New("%v %s is not used, since no table in use is of a collective on such a team",
			RanksOption, units.Ints(others)))
	}
	for i, text := range f.Algorithms {
		if !u.algorithms[i] {
			notes = append(notes, remark.New("%v %s is not used, since no rows are left for it", AlgorithmsOption,
				text))
		}
	}
	return notes
}

// joinPairs makes one curve of the tables that measure the same thing, such as
// runs of one size each. Tables with the same sizes and no tier may well not.
func joinPairs(curves []Curve) (joined []Curve, notes []remark.Remark, err error) {
	for _, c := range curves {
		i := slices.IndexFunc(joined, func(j Curve) bool {
			pairs := c.Algorithm == nil && j.Algorithm == nil
			return pairs && j.Device == c.Device && j.level() == c.level() && j.Stream == c.Stream && j.Window == c.Window
		})
		if c.Algorithm == nil && c.Distance == model.Self && c.Level == "" && notes == nil {
			notes = append(notes, remark.New("%s does not say where its two ranks ran: "+
				"they are taken to be on two nodes; %v says otherwise", c.Name, TiersOption))
		}
		if i < 0 {
			joined = append(joined, c)
			continue
		}
		j := &joined[i]
		points := slices.Concat(j.Points, c.Points)
		if len(pooled(points)) < len(points) && c.Level == "" && (j.Distance == model.Self || c.Distance == model.Self) {
			return nil, nil, remark.New("%s and %s measure the same sizes, and do not say where their ranks ran: "+
				"add %v with one for each table, such as node,network, or with one for all if they are repeats",
				j.Name, c.Name, TiersOption)
		}
		j.Points, j.Name = pooled(points), strings.TrimSuffix(j.Name, " and more")+" and more"
	}
	return joined, notes, nil
}
