package verify

import (
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/probe"
)

// This file chooses the team sizes beyond those that a sweep covers in full.

// largestTeam is how far a search looks for an algorithm's limit or threshold.
func (h *hunt) largestTeam() int {
	if h.effort < 1_000_000 || h.alg.Collective == coll.Alltoallv { // whose call has a count for each pair
		return h.atMost(1 << 9)
	}
	return h.atMost(1 << 14)
}

// teamLadder returns team sizes above DefaultRanks that algorithms tend to single out.
func (h *hunt) teamLadder() (teams []int) {
	for p := DefaultRanks + 1; p <= RandomRanks; p++ {
		teams = append(teams, p)
	}
	for base := 2; base <= 32; base++ {
		for p := base * base; p <= h.largestTeam(); p *= base {
			teams = append(teams, p)
		}
	}
	for p := RandomRanks; p < h.largestTeam(); p *= 2 {
		teams = append(teams, p+1, p+p/2, 2*p-1)
	}
	if h.source != nil {
		teams = append(teams, h.source.Numbers...)
	}
	slices.Sort(teams)
	return slices.DeleteFunc(slices.Compact(teams), func(p int) bool { return p <= DefaultRanks || p > h.largestTeam() })
}

// varyTeam tries a draft on the other small teams, and on the large ones where a script's conditions change.
func (h *hunt) varyTeam(d draft) {
	at := func(ranks int) draft {
		next := d
		next.ranks = ranks
		return next
	}
	teams := h.teams()
	for _, p := range teams[:min(len(teams), DefaultRanks)] {
		if !h.over() {
			h.visit(at(p))
		}
	}
	if h.source == nil || h.Ranks != nil {
		return
	}
	s := scan{hunt: h, at: at, see: h.peek}
	for _, b := range s.climb(h.ladder(DefaultRanks, h.largestTeam(), 0, func(n int) []int { return []int{n} })) {
		h.insist(at(b.above.value), false)
		h.insist(at(b.below.value), false)
	}
}

// varyNodes tries a script on several nodes of the sizes that are common, or that it names.
func (h *hunt) varyNodes(d draft) {
	if h.source == nil || h.Nodes != nil || h.Ranks != nil {
		return
	}
	d.set = 0
	for _, d.ppn = range h.nodeSizes() {
		for _, d.ranks = range []int{2 * d.ppn, 3 * d.ppn, 4 * d.ppn, 2*d.ppn + d.ppn/2 + 1} {
			if !h.over() {
				h.tryIfNew(d)
			}
		}
	}
}

func (h *hunt) nodeSizes() []int {
	sizes := []int{2, 4, 6, 8, 16}
	for i := 0; h.source != nil && i < len(h.source.Numbers) && len(sizes) < 12; i++ {
		if n := h.source.Numbers[i]; n > 4 && n <= RandomRanks {
			sizes = unique(append(sizes, n))
		}
	}
	return sizes
}

// tryIfNew checks a draft on a large team if a glance shows that it takes a script a new way.
func (h *hunt) tryIfNew(d draft) {
	if s := h.peek(d); h.isNew(s) {
		h.note(d, s)
		h.note(d, h.insist(d, false))
	}
}

// followLarge is followLeads for a script's lead on a large team, where only what looks different is checked.
func (h *hunt) followLarge(d draft) {
	for _, a := range h.axes {
		next, size := d, a.size(d.ranks)
		for value := 0; value < size && !h.over(); value++ {
			if value <= DefaultRanks+1 || value >= size-DefaultRanks { // of many roots, the first and the last
				*a.of(&next) = value
				h.tryIfNew(next)
			}
		}
	}
	tc, ok := h.build(d)
	if !ok || !h.countIsOpen() {
		return
	}
	at := func(count int) draft {
		next := d
		next.count = count
		return next
	}
	s := scan{hunt: h, at: at, see: h.peek, byShape: true}
	for _, b := range slices.Backward(s.climb(h.countLadder(&tc, 0))) {
		if b.above.value > 2 && h.spent < h.until+h.effort/4 {
			h.insist(at(b.above.value), false)
			h.insist(at(b.below.value), false)
		}
	}
}

// peekAt returns the outcomes of a script's conditions as some of its ranks start.
func peekAt(p *coll.Program, ranks ...int) []probe.Outcome {
	log := &probe.Log{}
	r := coll.Recorder{Probe: log, Visit: func(*coll.Op) {
		if !log.Spend(1) {
			panic(probe.ErrCostly)
		}
	}}
	for _, rank := range ranks {
		log.Limit = log.Spent + 100
		_ = r.Record(p, rank) // a check will report what is wrong
	}
	return log.Outcomes
}

// tryTeam checks a draft on a team that matters, and some others like it if
// they are cheap. It reports whether the team could be checked.
func (h *hunt) tryTeam(d draft) bool {
	if h.failed != nil {
		return false
	}
	s := h.lookWithin(d, max(h.effort/2, min(h.effort, 500_000)))
	if s.costly {
		tc, _ := h.build(d)
		h.record(d, outcome{testCase: tc, skipped: true, costly: true})
		return false
	}
	for left := min(16, h.effort/20/(s.cost+8*d.ranks)); left > 0 && h.failed == nil; left-- {
		other := h.draw(h.random, d.ranks)
		other.set = 0
		if left%2 == 0 {
			other.count, other.settings = d.count, d.settings
		}
		h.lookWithin(other, 2*s.cost+400*d.ranks)
	}
	return true
}

// tryLargerTeams goes to the largest team that the algorithm supports, to the
// next ones if it supports few, and then to some round numbers.
func (h *hunt) tryLargerTeams() {
	if h.Ranks != nil || h.failed != nil {
		return
	}
	// An algorithm's own limits are tried whatever has been spent.
	h.spent = min(h.spent, h.effort*3/4)
	for _, p := range h.singledOut() {
		if d, ok := h.supportedOn(p); ok && !h.tryTeam(d) {
			break
		}
	}
	h.until = max(h.until, h.spent+h.effort/20)
	for _, ppn := range h.nodeSizes() {
		if d, ok := h.supportedOn(3 * ppn); ok && h.Nodes == nil && !h.over() {
			d.ppn, d.root = ppn, 2*ppn+1
			h.look(d)
		}
	}
	h.until = max(h.until, h.spent+h.effort/10)
	for p := 2 * DefaultRanks; p <= h.largestTeam(); p *= 2 {
		for _, ranks := range []int{p + 1, p, p - 1} {
			d, ok := h.supportedOn(ranks)
			if other := h.draw(h.random, ranks); ranks != p+1 && h.supports(other) {
				d.root, d.inPlace = other.root, other.inPlace
			}
			if h.over() || ok && h.lookWithin(d, h.until-h.spent).costly {
				return
			}
		}
	}
}

// singledOut returns the team sizes above DefaultRanks that the algorithm's limits point to, in ascending order.
func (h *hunt) singledOut() []int {
	if h.alg.Supports == nil {
		return nil
	}
	takes := func(p int) bool {
		_, ok := h.supportedOn(p)
		return ok
	}
	lacks := func(p int) bool { return !takes(p) }
	const few, next = DefaultRanks / 2, 4
	var teams []int
	ladder := h.teamLadder()
	if len(slices.DeleteFunc(h.teams(), lacks)) <= few {
		for i := 0; i < len(ladder) && len(teams) < next; i++ {
			if takes(ladder[i]) {
				teams = append(teams, ladder[i])
			}
		}
	}
	last := len(ladder) - 1
	for last >= 0 && lacks(ladder[last]) {
		last--
	}
	if last < 0 || 2*ladder[last] > h.largestTeam() || last == len(ladder)-1 {
		return teams
	}
	limit := ladder[last]
	for beyond := ladder[last+1]; beyond-limit > 1; {
		if middle := (limit + beyond) / 2; takes(middle) {
			limit = middle
		} else {
			beyond = middle
		}
	}
	teams = append(teams, limit, limit-1)
	slices.Sort(teams)
	return slices.Compact(teams)
}
