package verify

import (
	"math/rand"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/probe"
)

// A hunt is the search for the cases that a fixed list would miss. It follows
// what it sees: where the operations change their shape, and where a script's
// condition goes a new way. Its effort is counted in operations and not in time,
// so its result is the same on every machine.
type hunt struct {
	*trial
	random *rand.Rand
	// effort is the whole budget, and until the part of it that the present stage may use up.
	effort, spent, until int

	outcomes []outcome
	sights   map[fingerprint]*sight // by case
	// failed is the draft of the first fault, which ends the search.
	failed *draft
	// small are the team sizes on which most cases are tried, the most telling first.
	small []int
	// supported has some drafts that the algorithm takes.
	supported []draft
	// leads are the drafts that have shown something new, and followed how many have been varied.
	leads    []draft
	followed int

	// source is that of a script. known has the outcomes of its conditions in all
	// runs, and proved those in the cases that were checked to their end.
	source        *probe.Source
	known, proved []probe.Outcome
	// thresholds are the sizes in bytes from which the shape is another.
	thresholds []int
	crossed    map[[2]int]bool // by team size and threshold
	// exhausted is set once a case has been given all that the verifier allows.
	exhausted bool
}

// A sight is what one run has shown.
type sight struct {
	shape      fingerprint
	conditions []probe.Outcome
	cost       int
	// cheap is set if it has cost far less than it was allowed.
	checked, costly, cheap bool
}

// overhead is about what it costs to set a case up, beside a little for each rank.
const overhead = 70

// The shapes of runs that have none.
const (
	noCase fingerprint = iota
	refused
	tooCostly
)

// search runs the hunt of one algorithm, within an effort in operations.
func (t *trial) search(effort int) *hunt {
	h := &hunt{
		trial: t, random: rand.New(rand.NewSource(t.Seed)), effort: effort,
		sights: map[fingerprint]*sight{}, crossed: map[[2]int]bool{},
	}
	h.small = h.smallTeams()
	for _, stage := range []struct {
		run     func()
		percent int
	}{
		{h.pairAxes, 12}, {h.followLeads, 35}, {h.scanSizes, 55}, {h.followLeads, 75},
		{h.tryLargerTeams, 90}, {h.wander, 100},
	} {
		// A stage that had to overspend takes only half of the next one's share.
		h.until = max(effort*stage.percent/100, h.spent+effort/20)
		stage.run()
	}
	if first := h.failed; first != nil && !slices.ContainsFunc(h.outcomes, func(o outcome) bool {
		return o.timeout != nil
	}) {
		h.failed, h.until = nil, h.spent+effort/10
		h.varyAxes(*first) // to tell what the failures have in common
		h.failed = first
	}
	return h
}

// over reports whether the present stage has to end.
func (h *hunt) over() bool { return h.spent >= h.until || h.failed != nil || h.err != nil }

// smallTeams returns up to eight of the cheapest team sizes on which the algorithm takes some call.
func (h *hunt) smallTeams() (teams []int) {
	candidates := h.teams()
	if h.Ranks == nil && len(candidates) >= 8 {
		candidates = slices.Concat([]int{4, 3, 5, 6, 2, 8, 7}, candidates[8:], h.teamLadder())
	}
	for _, p := range candidates {
		if len(teams) == 8 || len(teams) > 0 && p > max(DefaultRanks, 2*teams[0]) {
			break
		}
		if d, ok := h.supportedOn(p); ok && (p > 1 || len(candidates) == 1) {
			teams = append(teams, p)
			h.supported = append(h.supported, d)
		}
	}
	return teams
}

// supportedOn returns a draft on a whole team that the algorithm takes, the plainest that it finds.
func (h *hunt) supportedOn(p int) (draft, bool) {
	drafts := []draft{h.usual(p)}
	for _, d := range h.supported[:min(2, len(h.supported))] {
		count := d.count
		d.ranks = p
		drafts = append(drafts, d)
		if h.countIsOpen() { // it may need a multiple of the team
			d.count = max(1, count/h.supported[0].ranks) * p
			drafts = append(drafts, d)
		}
	}
	if i := slices.IndexFunc(drafts, h.supports); i >= 0 {
		return drafts[i], true
	}
	tries := 1 + 2000/p/p
	if len(h.supported) == 0 {
		tries = 1 + 1000/p
		if p <= DefaultRanks || p&(p-1) == 0 && p <= RandomRanks {
			tries += h.effort / 1000
		}
	}
	for range tries {
		d := h.draw(h.random, p)
		d.set = 0
		if h.countIsOpen() && h.random.Intn(2) == 0 {
			d.count = p << h.random.Intn(24)
		}
		if ppn := 1 + h.random.Intn(p); h.Nodes == nil && p%ppn == 0 {
			d.ppn = ppn
		}
		if h.supports(d) {
			return d, true
		}
	}
	return draft{}, false
}

// look checks a draft if that is cheap, and otherwise only sees how it starts.
func (h *hunt) look(d draft) *sight {
	limit := h.modest(d.ranks)
	if _, known := h.baseline[d.ranks]; !known {
		limit = min(generous(d.ranks), h.effort)
	}
	return h.lookWithin(d, limit)
}

func (h *hunt) lookWithin(d draft, limit int) *sight {
	tc, ok := h.build(d)
	if !ok {
		return &sight{shape: noCase}
	}
	if s := h.sights[tc.key()]; s != nil && (!s.costly || s.cost >= limit) {
		h.spent++
		return s
	}
	// What matters may overspend the effort by half, and a large team must be able to start at all.
	if limit = min(limit, h.effort*3/2-h.spent); limit < 20*d.ranks {
		return &sight{shape: tooCostly, costly: true}
	}
	out, log := h.within(tc, limit)
	h.spent += out.cost + overhead + 20*d.ranks
	s := &sight{conditions: log.Outcomes, cost: out.cost, checked: out.checked(), costly: out.costly}
	s.cheap = s.checked && s.cost < limit/4
	switch {
	case out.costly:
		s.shape = tooCostly
	case out.checked() && out.timeout == nil:
		s.shape = h.checker.machine.shape.sum
	default:
		s.shape = refused
	}
	if s.checked && tc.largest() <= h.smallCount(d.ranks) && tc.call.Set == (coll.ActiveSet{}) {
		h.baseline[d.ranks] = max(h.baseline[d.ranks], min(out.cost, generous(d.ranks)))
	}
	h.sights[tc.key()] = s
	h.learn(log.Source, s)
	if !out.costly { // a glance at a costly case is no part of the verdict
		h.record(d, out)
	}
	return s
}

func (h *hunt) record(d draft, out outcome) {
	out.source = bySearch
	h.outcomes = append(h.outcomes, out)
	if len(out.faults) > 0 && h.failed == nil && h.until > 0 {
		h.failed = &d
	}
}

func (h *hunt) learn(source *probe.Source, s *sight) {
	if h.source == nil && source != nil {
		h.source = source
		h.known = make([]probe.Outcome, len(s.conditions))
		h.proved = make([]probe.Outcome, len(s.conditions))
	}
	for i := 0; s.checked && i < len(s.conditions); i++ {
		h.proved[i] |= s.conditions[i]
	}
}

// isNew reports whether a run has had a condition go a way that no earlier lead has.
func (h *hunt) isNew(s *sight) bool {
	for i, outcome := range s.conditions {
		if outcome&^h.known[i] != 0 {
			return true
		}
	}
	return false
}

// note makes a lead of a draft if its run has shown something new.
func (h *hunt) note(d draft, s *sight) {
	if !h.isNew(s) {
		return
	}
	for i, outcome := range s.conditions {
		h.known[i] |= outcome
	}
	h.leads = append(h.leads, d)
}

// visit looks at a draft, and if it is new, sees to it that it is checked.
func (h *hunt) visit(d draft) *sight {
	s := h.look(d)
	if s.costly && h.isNew(s) {
		d = h.cheapest(d, s)
		s = h.insist(d, false)
	}
	h.note(d, s)
	return s
}

// cheapest lowers a draft's count for as long as its conditions still go the new way.
func (h *hunt) cheapest(d draft, s *sight) draft {
	for h.countIsOpen() && s.costly && d.count > 1 {
		less := d
		less.count /= 2
		if s = h.look(less); !h.isNew(s) {
			break
		}
		d = less
	}
	return d
}

// insist checks a draft that matters, though it is costly, or else names it as
// not covered. After a cliff, where the case beside it was cheap, an endless loop is likely.
func (h *hunt) insist(d draft, cliff bool) *sight {
	if h.failed != nil {
		return &sight{shape: noCase}
	}
	s := h.lookWithin(d, max(h.effort/4, generous(min(d.ranks, DefaultRanks))))
	if !s.costly {
		return s
	}
	tc, _ := h.build(d)
	out := outcome{testCase: tc, skipped: true, costly: true}
	if cliff && !h.exhausted && s.cost > 0 {
		h.exhausted = true
		out = h.fully(tc)
	}
	h.record(d, out)
	return s
}
