package calib

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// pieceOfKey is the part of a parameter's key that names a tier's piece.
var pieceOfKey = regexp.MustCompile(`\.from\.[^.]+`)

// wholeTiers returns the keys of first pieces as those of their tiers, and drops those of later ones.
func wholeTiers(keys []string) (whole []string) {
	for _, key := range keys {
		if piece := pieceOfKey.FindString(key); piece == "" || piece == ".from.0B" {
			whole = append(whole, pieceOfKey.ReplaceAllString(key, ""))
		}
	}
	return whole
}

// briefly lists keys, with those of one tier behind its name.
func briefly(keys []string) string {
	var groups []string
	last := ""
	for _, key := range keys {
		parts := strings.SplitN(key, ".", 3+strings.Count(key[:min(len(key), 4)], "."))
		section, name := strings.Join(parts[:len(parts)-1], "."), parts[len(parts)-1]
		switch section {
		case "":
			groups = append(groups, key)
		case last:
			groups[len(groups)-1] += ", " + name
		default:
			groups = append(groups, section+" "+name)
		}
		last = section
	}
	return strings.Join(groups, "; ")
}

// advise returns the measurements that would determine the most of what a fit left open.
func (p *plan) advise(trials []trial, open []string) (advice []string) {
	isOpen := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(key string) bool { return slices.Contains(open, key) })
	}
	has := func(is func(t trial) bool) bool { return slices.ContainsFunc(trials, is) }
	algorithms := map[string]bool{}
	for _, t := range trials {
		if t.curve.Algorithm != nil {
			algorithms[t.curve.family()] = true
		}
	}
	if len(algorithms) < 3 {
		advice = append(advice, "collectives with three or more known algorithms, such as a tree, a ring and a linear one")
	}
	levels := p.start.AllLevels()
	for i, l := range levels[1:] {
		pinged := has(func(t trial) bool {
			across := t.curve.level() == l.Name || l.Count == 1 && p.start.Sockets <= 1 && t.nodes() == 1
			return across && t.curve.Algorithm == nil && !t.curve.Stream
		})
		exists := l.Count > 1 || l.Name == model.Node.String() && p.start.RanksPerNode > 1 || l.Count == 0
		if exists && !pinged && !p.kernels {
			advice = append(advice, "a ping-pong "+apart(l, levels[1:i+1]))
		}
	}
	const large = 1 << 20
	reduces := has(func(t trial) bool { return t.call.Collective.Reduces() && t.Bytes >= large })
	if !p.kernels && (!reduces || isOpen("reduce")) {
		advice = append(advice, "an allreduce and an allgather of 1 MiB and more, for the rate of reduce")
	}
	if p.start.Nodes != 1 && p.start.RanksPerNode > 1 && !p.kernels && (!p.sharedNIC || isOpen("nic.bandwidth")) {
		advice = append(advice, "a large alltoall on full nodes, for the rate of the NIC")
	}
	return advice
}

// apart says where two ranks are that share a level, and none of those inside it.
func apart(l model.Level, inside []model.Level) string {
	if l.Count == 0 {
		return "between nodes"
	}
	for _, part := range slices.Backward(inside) {
		if part.Count > l.Count {
			return fmt.Sprintf("from one %s to another in the same %s", part.Name, l.Name)
		}
	}
	return "inside one " + l.Name
}

// mostNamed is how many distrusted rows a note names.
const mostNamed = 5

// distrustedRows names the rows that the fit all but ignores, or returns nothing.
func distrustedRows(comparisons []Comparison) string {
	type row struct {
		Residual
		curve string
	}
	var rows []row
	total := 0
	for _, c := range comparisons {
		total += len(c.Residuals)
		for _, r := range c.Residuals {
			if r.IsDistrusted() {
				rows = append(rows, row{r, c.Name})
			}
		}
	}
	if rows == nil {
		return ""
	}
	off := func(r row) float64 { return math.Abs(math.Log(r.Predicted / r.Time)) }
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(off(b), off(a)) })
	var worst []string
	for _, r := range rows[:min(len(rows), mostNamed)] {
		name := fmt.Sprintf("%s at %s", r.curve, units.Size(r.Bytes))
		if r.Line > 0 {
			name += fmt.Sprintf(", line %d", r.Line)
		}
		worst = append(worst, fmt.Sprintf("%s (%+.0f%%)", name, 100*r.Miss()))
	}
	return fmt.Sprintf("the fit distrusts %d of %d rows, which the model cannot explain; above all %s",
		len(rows), total, strings.Join(worst, "; "))
}
