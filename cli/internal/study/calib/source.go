package calib

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"path/filepath"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/model"
)

// A source is a table on its way to curves.
type source struct {
	benchlog.Table
	facts *Facts
	used  *usage
	name  string
}

// note adds a note, once.
func (s *source) note(format string, args ...any) {
	note := remark.New(format, args...)
	text := note.Error()
	if !slices.ContainsFunc(s.Notes, func(r remark.Remark) bool { return r.Error() == text }) {
		s.Notes = append(slices.Clip(s.Notes), note)
	}
}

// settle finds out what the table measured.
func (s *source) settle() error {
	given := s.facts.Benchmark
	kind, isCollective := benchlog.CollectiveOf(given)
	if s.facts.Memory != nil {
		s.Device = *s.facts.Memory != coll.Host
	}
	unnamed := s.Kind == benchlog.Unstated || s.Kind == benchlog.Collective && s.Benchmark == ""
	open := unnamed || s.facts.Tables != nil
	teams := slices.ContainsFunc(s.Rows, func(r benchlog.Row) bool { return r.Ranks > 2 || r.Algorithm != "" })
	hasSizes := slices.ContainsFunc(s.Rows, func(r benchlog.Row) bool { return r.Bytes > 0 })
	switch {
	case open && isCollective:
		s.Kind, s.Benchmark = benchlog.Collective, given
	case open && given == "latency":
		s.Kind = benchlog.Latency
	case open && given == "bandwidth":
		s.Kind = benchlog.Stream
	case s.Kind == benchlog.Other:
		return missing("collsim has no counterpart of this benchmark; "+
			"to use it all the same, choose it with %v and add %v",
			TablesOption, BenchmarkOption)
	case s.Kind == benchlog.Unstated && !teams && s.Ranks <= 2 && s.facts.Algorithms == nil && s.facts.Ranks == nil:
		s.Kind = benchlog.Latency
		s.note("the times are taken for one-way latencies; %v says otherwise", BenchmarkOption)
	case unnamed && s.Kind == benchlog.Collective && !hasSizes:
		s.Benchmark = coll.Barrier.String()
	case unnamed:
		return missing("it does not name its benchmark: add %v with a collective, such as allreduce, or with latency",
			BenchmarkOption)
	}
	own, _ := benchlog.CollectiveOf(s.Benchmark)
	s.used.benchmark = s.used.benchmark || s.Kind == benchlog.Collective && isCollective && own == kind ||
		s.Kind == benchlog.Latency && given == "latency" || s.Kind == benchlog.Stream && given == "bandwidth"
	return nil
}

// A run is the rows of one team, placement and algorithm.
type run struct {
	label          string
	ranks, perNode int
	method
}

func compareRuns(a, b run) int {
	return cmp.Or(cmp.Compare(a.label, b.label), a.ranks-b.ranks, a.perNode-b.perNode,
		cmp.Compare(fmt.Sprint(a.method), fmt.Sprint(b.method)))
}

func (s *source) runOf(row benchlog.Row) run {
	r := run{row.Algorithm, cmp.Or(row.Ranks, s.Ranks), row.PerNode, methodOf(row)}
	if s.CountsNodes && s.Kind == benchlog.Collective {
		r.perNode = max(s.facts.RanksPerNode, 1)
		r.ranks *= r.perNode
	}
	return r
}

func (s *source) curves() ([]Curve, error) {
	if err := s.settle(); err != nil {
		return nil, err
	}
	if s.Kind == benchlog.Collective {
		s.offerLabels()
		if s.CountsNodes && s.facts.RanksPerNode == 0 {
			s.note("the table counts nodes, and each is taken to have one rank; %v says otherwise", RanksPerNodeOption)
		}
	}
	runs, sizes := map[run][]Point{}, s.facts.Sizes
	for _, row := range s.Rows {
		r, p := s.runOf(row), Point{max(row.Bytes, 0), row.Time * 1e6, row.Line}
		chosen := r.ranks == 0 || s.facts.Ranks == nil || slices.Contains(s.facts.Ranks, r.ranks)
		switch {
		case sizes != nil && (p.Bytes < sizes[0] || p.Bytes > sizes[len(sizes)-1]):
		case s.Kind == benchlog.Collective && !chosen:
		case p.Time == 0:
			s.note("rows with a time or a rate of 0 are left out")
		default:
			runs[r] = append(runs[r], p)
		}
	}
	var curves []Curve
	lack := missing("no row with a time above 0 is among the chosen sizes and teams: check %v and %v",
		SizesOption, RanksOption)
	for _, r := range slices.SortedFunc(maps.Keys(runs), compareRuns) {
		c := Curve{Name: s.name, Points: pooled(runs[r]), Device: s.Device, PerNode: r.perNode}
		if len(c.Points) < len(runs[r]) {
			s.note("a size that was measured several times counts with its median")
		}
		if s.Measurements { // each of its rows gets an answer
			c.Points = runs[r]
			slices.SortStableFunc(c.Points, func(a, b Point) int { return a.Bytes - b.Bytes })
		}
		if s.Kind != benchlog.Collective {
			s.pair(&c, r)
		} else if err := s.collective(&c, r); isMissing(err) {
			lack = err
			s.note("rows are left out: %v", err)
			continue
		} else if err != nil {
			return nil, err
		}
		curves = append(curves, c)
	}
	if curves == nil {
		return nil, lack
	}
	return curves, nil
}

// nodes returns the node of each of a run's ranks, or nil if the log does not tell.
func (s *source) nodes(r run) []int {
	if r.perNode == 0 || r.ranks > coll.MaxRanks {
		return s.Nodes
	}
	if r.mapping == model.Node.String() {
		return dealt(r.ranks, cmp.Or(r.nodes, (r.ranks-1)/r.perNode+1))
	}
	nodes := make([]int, r.ranks)
	for rank := range nodes {
		nodes[rank] = rank / r.perNode
	}
	return nodes
}

// pair completes a point-to-point curve. Where the log has the nodes, they give the distance.
func (s *source) pair(c *Curve, r run) {
	c.Stream = s.Kind == benchlog.Stream
	if c.Stream {
		c.Window = s.Window
	}
	if r.distance != "" {
		c.Name, c.Level = c.Name+", "+r.distance, levelOf(r.distance)
	} else if nodes := s.nodes(r); len(nodes) > 1 {
		c.Nodes, c.Distance = nodes, model.Node
		if mostOnANode(nodes) < len(nodes) {
			c.Distance = model.Network
		}
	} else if s.CountsNodes && r.ranks == 1 {
		c.Distance = model.Node
	} else if s.CountsNodes && r.ranks > 1 {
		c.Distance = model.Network
	}
}

func (s *source) collective(c *Curve, r run) (err error) {
	kind, _ := benchlog.CollectiveOf(s.Benchmark)
	text, resolve := s.algorithm(r.label), s.facts.Resolve
	if text == "" && s.Measurements && !s.mapsLabels() {
		text, resolve = r.label, s.facts.Named
	}
	c.Ranks = r.ranks
	switch {
	case text == "" && r.label != "":
		return missing("which algorithm is %s? Add %v %s=ALGO, with a name from %v %v",
			r.label, AlgorithmsOption, r.label, Catalogue, kind)
	case text == "":
		return missing("a collective's time depends on its algorithm: add %v, with a name from %v %v",
			AlgorithmsOption, Catalogue, kind)
	case c.Ranks == 1, c.Ranks == 0 && slices.Equal(s.facts.Ranks, []int{1}):
		return missing("one rank sends no message: give a log of 2 or more")
	case c.Ranks == 0 && len(s.facts.Ranks) != 1:
		return remark.New("it does not state its ranks: add %v with their number", RanksOption)
	case c.Ranks == 0:
		c.Ranks = s.facts.Ranks[0]
	}
	if c.Algorithm, err = resolve(kind, text); err != nil && text == r.label {
		return remark.New("line %d: %v", firstLine(c.Points), err)
	} else if err != nil {
		return err
	}
	if err := s.describeMethod(c, r.method); err != nil {
		return err
	}
	s.used.teams[c.Ranks] = true
	if nodes := s.nodes(r); len(nodes) == c.Ranks {
		c.Nodes = nodes
	}
	c.InPlace = s.InPlace && kind.HasInPlace()
	c.Whole = kind.HasBlocks() && s.isWhole(kind, c.Ranks)
	c.Name = fmt.Sprintf("%s, %v %s on %d ranks", s.name, kind, text, c.Ranks)
	placedOtherwise := func(row benchlog.Row) bool { return row.Ranks == r.ranks && row.PerNode != r.perNode }
	if !s.CountsNodes && slices.ContainsFunc(s.Rows, placedOtherwise) {
		c.Name += fmt.Sprintf(", %d a node", r.perNode)
	}
	if r.mapping != "" && r.mapping != inOrder {
		c.Name += " by " + r.mapping
	}
	return nil
}

// uccCountsAll has the collectives for which ucc_perftest prints all blocks together from version 1.5 on.
var uccCountsAll = []coll.Collective{
	coll.Alltoall, coll.Alltoallv, coll.ReduceScatter, coll.ReduceScatterv, coll.Scatter, coll.Scatterv,
}

// isWhole reports whether the sizes of a collective with blocks are those of all blocks together.
func (s *source) isWhole(kind coll.Collective, ranks int) bool {
	switch {
	case s.facts.Whole != nil:
		s.used.whole = true
		return *s.facts.Whole
	case s.Measurements:
		return false
	case s.Whole, s.Tool == "osu" && kind == coll.ReduceScatter:
		return true
	case s.Tool == benchlog.UCCTool && slices.Contains(uccCountsAll, kind):
		return s.isWholeInUCC(ranks)
	case kind == coll.ReduceScatter: // tools and their versions differ here
		s.note("a size is taken for one rank's block, not for the whole vector; %v whole says otherwise", WholeOption)
	}
	return false
}

// isWholeInUCC tells the version from the counts, since ucc_perftest does not print it.
// Users start at a count of 1, or at another power of two.
func (s *source) isWholeInUCC(ranks int) bool {
	if slices.ContainsFunc(s.Rows, func(r benchlog.Row) bool { return r.Count%ranks != 0 }) {
		return false
	}
	const versions = "ucc_perftest prints count × ranks here from version 1.5 on, and one rank's count before"
	if s.Rows[0].Count == ranks || bits.OnesCount(uint(ranks)) > 1 {
		s.note("%s; the first count, %d, suits a team of %d, so a size is taken for the whole buffer; "+
			"%v block says otherwise", versions, s.Rows[0].Count, ranks, WholeOption)
		return true
	}
	s.note("%s; a size is taken for one rank's block; for a later version add %v whole", versions, WholeOption)
	return false
}

// sharedLabels returns the labels of the whole table, the most particular first.
// It has none if it holds two algorithms.
func (s *source) sharedLabels() []string {
	if slices.ContainsFunc(s.Rows, func(r benchlog.Row) bool { return r.Algorithm != s.Rows[0].Algorithm }) {
		return nil
	}
	kind, _ := benchlog.CollectiveOf(s.Benchmark)
	return []string{s.File, filepath.Base(s.File), s.Benchmark, kind.String(), ""}
}

// offerLabels records the labels by which an algorithm can be given to this table's rows.
func (s *source) offerLabels() {
	labels := map[string]bool{}
	for _, row := range s.Rows {
		labels[row.Algorithm] = true
	}
	for _, label := range slices.Concat(slices.Sorted(maps.Keys(labels)), s.sharedLabels()) {
		if label != "" && !slices.Contains(s.used.labels, label) {
			s.used.labels = append(s.used.labels, label)
		}
	}
}

// algorithm returns the ALGO for the rows with a label, or nothing.
func (s *source) algorithm(own string) string {
	keys := s.sharedLabels()
	if own != "" {
		keys = slices.Insert(keys, 0, own)
	}
	for _, key := range keys {
		for i, text := range s.facts.Algorithms {
			if label, algorithm := splitLabel(text); label == strings.ToLower(key) {
				s.used.algorithms[i] = true
				return algorithm
			}
		}
	}
	return ""
}
