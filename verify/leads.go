package verify

import (
	"slices"

	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/stream/probe"
)

// This file has the ways in which a hunt chooses its next cases.

// pairAxes takes every pair of values of any two axes, with parameters and classes of size.
func (h *hunt) pairAxes() {
	if len(h.small) == 0 {
		return
	}
	for _, d := range h.supported {
		h.visit(d)
	}
	counts := []int{0}
	if h.countIsOpen() {
		counts = []int{0, 1, 11, 1031, 1<<16 + 5, 1 << 20, 1<<24 + 1031, hugeCount}
	} else if h.Counts != nil {
		counts = h.Counts[max(0, len(h.Counts)-16):]
	}
	sizes := []int{len(h.small), len(counts)}
	for _, a := range h.axes {
		sizes = append(sizes, a.size(min(slices.Max(h.small), DefaultRanks)))
	}
	for _, p := range h.open {
		sizes = append(sizes, len(p.values))
	}
	rows := pairwise(sizes)
	for _, i := range h.random.Perm(len(rows)) {
		if h.over() {
			return
		}
		row := rows[i]
		d := draft{ranks: h.small[row[0]], count: counts[row[1]], salt: i}
		for j, a := range h.axes {
			*a.of(&d) = row[2+j]
		}
		for j, p := range h.open {
			if at := row[2+len(h.axes)+j]; at > 0 {
				d.settings = with(d.settings, p.Param, p.values[at])
			}
		}
		h.visit(d)
		if d.set != 0 { // most subsets are too small to show much
			d.set = 0
			h.visit(d)
		}
	}
}

// followLeads varies each lead along every axis in turn.
func (h *hunt) followLeads() {
	if len(h.leads) == 0 && len(h.supported) > 0 {
		h.leads = append(h.leads, h.supported[0])
	}
	for ; h.followed < len(h.leads) && !h.over(); h.followed++ {
		// The newest is the deepest, and the most likely to lead on.
		rest := h.leads[h.followed:]
		rest[0], rest[len(rest)-1] = rest[len(rest)-1], rest[0]
		d := rest[0]
		if h.source != nil && d.ranks > max(DefaultRanks, slices.Max(h.small)) {
			h.followLarge(d)
			continue
		}
		h.varyAxes(d)
		if !h.look(d).costly {
			h.varyTeam(d)
			h.varyNodes(d)
			h.scanParams(d)
		}
		h.scanCalls(d)
		h.scanCount(d, 1)
	}
}

// varyAxes tries each other value of each axis. One that should not matter, but
// changes the shape, is a lead the first time.
func (h *hunt) varyAxes(d draft) {
	usual := h.look(d).shape
	for i, a := range h.axes {
		quiet := slices.Contains([]*int{&d.op, &d.dtype, &d.vector, &d.memory, &d.later}, a.of(&d))
		for value := range min(a.size(d.ranks), 2*DefaultRanks) {
			if h.spent >= h.until || h.err != nil {
				return
			}
			next := d
			*a.of(&next) = value
			if a.of(&next) == &next.placement {
				next.ppn = 0
			}
			s, key := h.visit(next), [2]int{-1 - i, value}
			if quiet && h.source == nil && s.checked && s.shape != usual && !h.crossed[key] {
				h.crossed[key] = true
				h.leads = append(h.leads, next)
			}
		}
	}
}

// wander changes leads in several ways at once, and follows what that shows.
func (h *hunt) wander() {
	for idle := 0; !h.over() && len(h.leads) > 0 && idle < 200; idle++ {
		d, before := h.leads[h.random.Intn(len(h.leads))], len(h.outcomes)
		other := h.draw(h.random, h.small[h.random.Intn(len(h.small))])
		if h.random.Intn(2) == 0 || d.ranks > RandomRanks {
			d.ranks = other.ranks
		}
		if h.random.Intn(3) == 0 {
			d.settings = other.settings
		}
		if h.countIsOpen() {
			d.count = []int{d.count, d.count + h.random.Intn(2*d.ranks), other.count}[h.random.Intn(3)]
		}
		for _, a := range h.axes {
			if h.random.Intn(3) == 0 {
				*a.of(&d) = *a.of(&other)
			}
		}
		d.salt = other.salt
		h.visit(d)
		h.followLeads()
		if len(h.outcomes) > before {
			idle = 0
		}
	}
}

// unreached returns the lines at which a branch starts that no checked case has taken, as FILE:LINES.
func (h *hunt) unreached() (places []string) {
	lines := map[string][]int{}
	for i, outcome := range h.proved[:len(h.source.Conditions)] {
		switch branches := h.source.Conditions[i]; {
		case outcome == probe.False && branches.Then > 0:
			lines[branches.File] = append(lines[branches.File], branches.Then)
		case outcome == probe.True && branches.Else > 0:
			lines[branches.File] = append(lines[branches.File], branches.Else)
		}
	}
	for file, own := range lines {
		slices.Sort(own)
		places = append(places, file+":"+units.Ints(slices.Compact(own)))
	}
	slices.Sort(places)
	return places
}
