package calib

import (
	"cmp"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/model"
)

// A method is what a row says of how it was measured, beside its team and algorithm.
type method struct {
	nodes, elem                        int
	mapping, statistic, loop, distance string
}

// inOrder is the mapping that fills the cores of one node after the other.
const inOrder = "core"

// usualBarrier stands between the calls where a log does not say which barrier did.
const usualBarrier = "ompi_default"

func methodOf(row benchlog.Row) method {
	m := method{elem: row.Elem, mapping: row.Mapping, statistic: row.Statistic, loop: row.Loop, distance: row.Distance}
	if m.mapping == model.Node.String() {
		m.nodes = row.Nodes
	}
	return m
}

// levelOf returns the innermost level that the ranks of a ping-pong share.
func levelOf(distance string) string {
	switch distance {
	case "other-node":
		return model.Network.String()
	case "other-socket":
		return model.Node.String()
	}
	return strings.TrimPrefix(distance, "same-")
}

// dealt returns the nodes of ranks that are dealt to them in turn.
func dealt(ranks, nodes int) []int {
	all := make([]int, ranks)
	for rank := range all {
		all[rank] = rank % nodes
	}
	return all
}

func firstLine(points []Point) int {
	return slices.MinFunc(points, func(a, b Point) int { return a.Line - b.Line }).Line
}

// mapsLabels reports whether the user has said what some of the table's algorithms stand
// for, so that the others are labels too, and no names from the catalogue.
func (s *source) mapsLabels() bool {
	return slices.ContainsFunc(s.facts.Algorithms, func(text string) bool {
		label, algorithm := splitLabel(text)
		return !strings.EqualFold(label, algorithm) &&
			slices.ContainsFunc(s.Rows, func(r benchlog.Row) bool { return strings.EqualFold(r.Algorithm, label) })
	})
}

// describeMethod gives the curve of a collective its elements, its loop and its seating.
func (s *source) describeMethod(c *Curve, m method) error {
	c.Elem = m.elem
	if m.mapping != inOrder && m.mapping != model.Node.String() {
		c.DealOver = m.mapping
	}
	c.Loop = Loop{Slowest: m.statistic == benchlog.Maximum, BackToBack: m.loop == benchlog.BackToBack}
	if loop, named, _ := strings.Cut(m.loop, ":"); loop == benchlog.Barrier {
		barrier, err := s.facts.Named(coll.Barrier, cmp.Or(named, usualBarrier))
		if err != nil && named != "" { // a program's own catalogue may lack the usual one
			return remark.New("line %d: its loop: %v", firstLine(c.Points), err)
		}
		c.Loop.Barrier = barrier
	}
	return nil
}
