package calib

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// Facts say what logs do not state, and which of their rows to use. Zero values were not given.
type Facts struct {
	// Tables are the numbers, from 1, of those to use.
	Tables []int
	// Tiers has one distance for all tables in use, or one for each of them, or one for each file.
	Tiers []model.Distance
	// Benchmark is "latency", "bandwidth" or a collective, for tables that name none.
	Benchmark string
	// Ranks is the team of the tables that state none, and chooses among those that do.
	Ranks []int
	// Sizes has the least and the greatest size to use, at its ends.
	Sizes  []int
	Memory *coll.Memory
	// Algorithms are ALGO, or LABEL=ALGO for the rows, benchmark or file with that name.
	Algorithms []string
	// Resolve finds an ALGO.
	Resolve func(kind coll.Collective, text string) (*coll.Algorithm, coll.Settings, error)
}

// A missingError says what has to be known before a table can be used.
type missingError struct{ error }

func missing(format string, args ...any) error { return missingError{fmt.Errorf(format, args...)} }

// Curves returns the curves in benchmark logs. A table that cannot be used is
// left out with a note, unless it was chosen or is all there is.
func Curves(tables []benchlog.Table, f Facts) (curves []Curve, notes []string, err error) {
	numbers, labels := f.Tables, map[string]bool{}
	for i := 0; f.Tables == nil && i < len(tables); i++ {
		numbers = append(numbers, i+1)
	}
	var files []string
	for _, t := range tables {
		files = append(files, t.File)
	}
	if files = slices.Compact(files); len(f.Tiers) > 1 && len(f.Tiers) != len(numbers) && len(f.Tiers) != len(files) {
		return nil, nil, fmt.Errorf("--tier names %d tiers for %s in %s: give one for all, or one for each file or table; --parse-only lists the tables, and --table chooses",
			len(f.Tiers), units.Plural(len(numbers), "table"), units.Plural(len(files), "file"))
	}
	var unusable []error
	for i, number := range numbers {
		if number < 1 || number > len(tables) {
			return nil, nil, fmt.Errorf("there is no table %d: give 1 to %d, as --parse-only lists them", number, len(tables))
		}
		s := source{Table: tables[number-1], facts: &f, name: filepath.Base(tables[number-1].File), labels: labels}
		if slices.ContainsFunc(tables, func(t benchlog.Table) bool { return t.File == s.File && t.Line != s.Line }) {
			s.name += fmt.Sprintf(" table %d", number)
		}
		found, err := s.curves()
		if err != nil {
			err = fmt.Errorf("%s, %v: %w", s.name, &s.Table, err)
			if _, ok := errors.AsType[missingError](err); !ok || f.Tables != nil {
				return nil, nil, err
			}
			unusable, notes = append(unusable, err), append(notes, "left out "+err.Error())
			continue
		}
		for _, c := range found {
			if len(f.Tiers) == len(numbers) {
				c.Distance = f.Tiers[i]
			} else if len(f.Tiers) > 0 {
				c.Distance = f.Tiers[slices.Index(files, s.File)%len(f.Tiers)]
			}
			curves = append(curves, c)
		}
		for _, note := range s.Notes {
			notes = append(notes, s.name+": "+note)
		}
	}
	for _, text := range f.Algorithms {
		if label, _ := splitLabel(text); !labels[label] && (label != "" || len(unusable) == 0) {
			return nil, nil, fmt.Errorf("--algorithm %s applies to nothing in the logs: check its label against --parse-only, or name the collective with --benchmark", text)
		}
	}
	if len(curves) == 0 {
		return nil, nil, errors.Join(unusable[:min(len(unusable), 5)]...)
	}
	curves, more, err := joinPairs(curves)
	return curves, append(notes, more...), err
}

func splitLabel(text string) (label, algorithm string) {
	if label, algorithm, ok := strings.Cut(text, "="); ok && !strings.Contains(label, ":") {
		return strings.ToLower(label), algorithm
	}
	return "", text
}

// A source is a table on its way to curves.
type source struct {
	benchlog.Table
	facts *Facts
	name  string
	// labels collects those of Facts.Algorithms that were used.
	labels map[string]bool
}

func (s *source) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, note) {
		s.Notes = append(slices.Clip(s.Notes), note)
	}
}

// settle finds out what the table measured.
func (s *source) settle() error {
	given := s.facts.Benchmark
	_, isCollective := benchlog.CollectiveOf(given)
	if given != "" && given != "latency" && given != "bandwidth" && !isCollective {
		return suggest.Unknown("benchmark", given, append([]string{"latency", "bandwidth"}, coll.CollectiveNames()...))
	}
	if s.facts.Memory != nil {
		s.Device = *s.facts.Memory != coll.Host
	}
	open := s.Kind == benchlog.Unstated || s.Kind == benchlog.Collective && s.Benchmark == "" || s.facts.Tables != nil
	teams := slices.ContainsFunc(s.Rows, func(r benchlog.Row) bool { return r.Ranks > 2 || r.Algorithm != "" })
	switch {
	case open && isCollective:
		s.Kind, s.Benchmark = benchlog.Collective, given
	case open && given != "":
		s.Kind = map[string]benchlog.Kind{"latency": benchlog.Latency, "bandwidth": benchlog.Stream}[given]
	case s.Kind == benchlog.Other:
		return missing("collsim has no counterpart of this benchmark; to use it all the same, choose it with --table and add --benchmark")
	case s.Kind == benchlog.Unstated && !teams && s.facts.Algorithms == nil && s.facts.Ranks == nil:
		s.Kind = benchlog.Latency
		s.note("the times are taken for one-way latencies; --benchmark says otherwise")
	case s.Kind == benchlog.Unstated, s.Kind == benchlog.Collective && s.Benchmark == "":
		return missing("it does not name its benchmark: add --benchmark with a collective, such as allreduce, or with latency")
	}
	return nil
}

// A run is the rows of one team and algorithm.
type run struct {
	label string
	ranks int
}

func (s *source) curves() ([]Curve, error) {
	if err := s.settle(); err != nil {
		return nil, err
	}
	runs, sizes := map[run][]Point{}, s.facts.Sizes
	for _, row := range s.Rows {
		r, p := run{row.Algorithm, cmp.Or(row.Ranks, s.Ranks)}, Point{max(row.Bytes, 0), row.Time * 1e6}
		switch {
		case sizes != nil && (p.Bytes < sizes[0] || p.Bytes > sizes[len(sizes)-1]):
		case s.Kind == benchlog.Collective && r.ranks > 0 && s.facts.Ranks != nil && !slices.Contains(s.facts.Ranks, r.ranks):
		case p.Time == 0 && p.Bytes > 0:
			s.note("rows with a time or a rate of 0 are left out")
		case p.Time > 0:
			runs[r] = append(runs[r], p)
		}
	}
	var curves []Curve
	var lack error
	for _, r := range slices.SortedFunc(maps.Keys(runs), func(a, b run) int { return cmp.Or(cmp.Compare(a.label, b.label), a.ranks-b.ranks) }) {
		c := Curve{Name: s.name, Points: pooled(runs[r]), Device: s.Device}
		if len(c.Points) < len(runs[r]) {
			s.note("a size that was measured several times counts with its median")
		}
		if s.Kind != benchlog.Collective {
			s.pair(&c)
		} else if err := s.collective(&c, r); err != nil {
			if _, ok := errors.AsType[missingError](err); !ok {
				return nil, err
			}
			lack = err
			s.note("rows are left out: %v", err)
			continue
		}
		curves = append(curves, c)
	}
	if curves == nil {
		return nil, cmp.Or(lack, missing("no row with a time above 0 is among the chosen sizes and teams: check --sizes and -n"))
	}
	return curves, nil
}

// pair completes a point-to-point curve. Where the log lists hosts, they give the distance.
func (s *source) pair(c *Curve) {
	if c.Stream = s.Kind == benchlog.Stream; c.Stream {
		c.Window = s.Window
	}
	if len(s.Nodes) > 1 {
		if c.Nodes, c.Distance = s.Nodes, model.Node; mostOnANode(s.Nodes) < len(s.Nodes) {
			c.Distance = model.Network
		}
	}
}

func (s *source) collective(c *Curve, r run) (err error) {
	kind, _ := benchlog.CollectiveOf(s.Benchmark)
	text := s.algorithm(r.label)
	switch c.Ranks = r.ranks; {
	case text == "" && r.label != "":
		return missing("which algorithm is %s? Add --algorithm %s=ALGO, with a name from collsim list %v", r.label, r.label, kind)
	case text == "":
		return missing("a collective's time depends on its algorithm: add --algorithm, with a name from collsim list %v", kind)
	case c.Ranks == 1, c.Ranks == 0 && slices.Equal(s.facts.Ranks, []int{1}):
		return missing("one rank sends no message: give a log of 2 or more")
	case c.Ranks == 0 && len(s.facts.Ranks) != 1:
		return errors.New("it does not state its ranks: add -n with their number")
	case c.Ranks == 0:
		c.Ranks = s.facts.Ranks[0]
	}
	if c.Algorithm, c.Settings, err = s.facts.Resolve(kind, text); err != nil {
		return err
	}
	if len(s.Nodes) == c.Ranks {
		c.Nodes = s.Nodes
	}
	c.Whole = s.Tool == "nccl-tests" || s.Tool == "osu" && kind == coll.ReduceScatter
	if kind == coll.ReduceScatter && !c.Whole { // tools and their versions differ here
		s.note("a size is taken for one rank's block, not for the whole vector")
	}
	c.Name = fmt.Sprintf("%s, %v %s on %d ranks", s.name, kind, text, c.Ranks)
	return nil
}

// algorithm returns the ALGO for the rows with a label, or nothing. One without a
// label serves a table only if that has no two algorithms of its own.
func (s *source) algorithm(own string) string {
	keys := []string{own}
	if !slices.ContainsFunc(s.Rows, func(r benchlog.Row) bool { return r.Algorithm != own }) {
		kind, _ := benchlog.CollectiveOf(s.Benchmark)
		keys = []string{cmp.Or(own, s.File), s.File, filepath.Base(s.File), s.Benchmark, kind.String(), ""}
	}
	for _, key := range keys {
		for _, text := range s.facts.Algorithms {
			if label, algorithm := splitLabel(text); label == strings.ToLower(key) {
				s.labels[label] = true
				return algorithm
			}
		}
	}
	return ""
}

// joinPairs makes one curve of the tables that measure the same thing, such as
// runs of one size each. Tables with the same sizes and no tier may well not.
func joinPairs(curves []Curve) (joined []Curve, notes []string, err error) {
	for _, c := range curves {
		i := slices.IndexFunc(joined, func(j Curve) bool {
			return c.Algorithm == nil && j.Algorithm == nil && j.slot() == c.slot() && j.Stream == c.Stream && j.Window == c.Window
		})
		if c.Algorithm == nil && c.Distance == model.Self && notes == nil {
			notes = []string{c.Name + " does not say where its two ranks ran: they are taken to be on two nodes; --tier says otherwise"}
		}
		if i < 0 {
			joined = append(joined, c)
			continue
		}
		j := &joined[i]
		points := slices.Concat(j.Points, c.Points)
		if len(pooled(points)) < len(points) && (j.Distance == model.Self || c.Distance == model.Self) {
			return nil, nil, fmt.Errorf("%s and %s measure the same sizes, and do not say where their ranks ran: add --tier with one for each table, such as --tier node,network, or with one for all if they are repeats", j.Name, c.Name)
		}
		j.Points, j.Name = points, strings.TrimSuffix(j.Name, " and more")+" and more"
	}
	for i := range joined {
		joined[i].Points = pooled(joined[i].Points)
	}
	return joined, notes, nil
}
