package verify

import (
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// A barrier, fanin or fanout has no data to check. Its result is that a rank
// returns only after a chain of messages from each rank that it must await.

// runs is a set of ranks, as sorted ranges that do not touch. It is never changed.
type runs [][2]int32

func (a runs) union(b runs) runs {
	if len(a) == 0 || len(b) > 0 && &a[0] == &b[0] {
		return b
	}
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y [2]int32) int { return int(x[0] - y[0]) })
	merged := all[:1]
	for _, run := range all[1:] {
		if last := &merged[len(merged)-1]; run[0] <= last[1] {
			last[1] = max(last[1], run[1])
		} else {
			merged = append(merged, run)
		}
	}
	return merged
}

// covers reports whether the set has all of first to last.
func (a runs) covers(first, last int) bool {
	return slices.ContainsFunc(a, func(run [2]int32) bool { return int(run[0]) <= first && last < int(run[1]) })
}

func synchronises(p *coll.Program) bool {
	return slices.ContainsFunc(p.Parts(), func(part coll.Part) bool { return !part.Call.Collective.HasData() })
}

// voice returns the number under which a rank is heard: with one call, as a
// member, so that a strided active set still makes few runs.
func (m *machine) voice(rank int) int {
	if parts := m.program.Parts(); len(parts) == 1 {
		return parts[0].Call.Members().Member(rank)
	}
	return rank
}

func (m *machine) hearAtStart(r *rankState, n *node) {
	r.heard = append(r.heard, make([][2]runs, r.ops.len()-len(r.heard))...)
	var heard runs
	for _, d := range r.depsOf(n.index) {
		if d.index() >= r.runningFrom {
			heard = heard.union(r.heard[d.index()][d&1])
		}
	}
	if me := int32(m.voice(int(r.id))); heard == nil {
		heard = runs{{me, me + 1}}
	}
	r.heard[n.index][0] = heard
}

func (m *machine) hearAtCompletion(r *rankState, n *node) {
	heard := r.heard[n.index][0]
	if mate := r.past[n.index].mate; n.kind == coll.OpRecv {
		heard = heard.union(m.ranks[mate.rank].heard[mate.dep.index()][0])
	}
	r.heard[n.index][1] = heard
}

func (m *machine) checkHeard(r *rankState, ro *role, returning *node) {
	part, heard := &m.program.Parts()[ro.part], r.heard[returning.index][0]
	first, last := part.Layout.Awaited(ro.member)
	if m.found.has(WrongResult) || len(m.program.Parts()) == 1 && heard.covers(first, last) {
		return
	}
	var missing []int
	for member := first; member <= last; member++ {
		if rank := part.Call.Members().Rank(member); !heard.covers(m.voice(rank), m.voice(rank)) {
			missing = append(missing, rank)
		}
	}
	if rank := r.id; len(missing) > 0 {
		slices.Sort(missing)
		m.found.add(WrongResult, func(t *teller) string {
			return fmt.Sprintf("%s can return from the %v before %s entered it: no chain of messages leads from there",
				t.about(int(rank)), part.Call.Collective, ranksThat(missing, " has", " have"))
		})
	}
}

// ranksThat names ranks, followed by the form of a word that fits their number.
func ranksThat(ranks []int, one, many string) string {
	if len(ranks) == 1 {
		return fmt.Sprintf("rank %d%s", ranks[0], one)
	}
	return "ranks " + units.Runs(ranks, 8) + many
}
