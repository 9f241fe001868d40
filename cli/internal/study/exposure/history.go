package exposure

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/cli/internal/source/workload"
	"github.com/collsim/collsim/internal/stream/order"
	"github.com/collsim/collsim/model"
)

// A stay is the time that a rank spends in one run of a step.
type stay struct {
	place      int
	start, end model.Time
}

// A diary has a rank's stays, in lists that are each in the order of time.
type diary struct {
	foreground []stay
	background map[*workload.Site][]stay
}

// A history is when each rank did what.
type history struct {
	runs    []*workload.Site
	ranks   []diary
	busiest model.Time
	// last is the rank that ends last, at end.
	last int
	end  model.Time
}

// newHistory empties the log.
func newHistory(runs []*workload.Site, log order.Log) *history {
	h := &history{runs: runs, ranks: make([]diary, len(log))}
	open := map[int]model.Time{}
	for rank, marks := range log {
		d := diary{background: map[*workload.Site][]stay{}}
		var computes model.Time
		for _, mark := range marks {
			start, started := open[mark.Place]
			if !started {
				open[mark.Place] = model.Time(mark.At)
				continue
			}
			delete(open, mark.Place)
			s, site := stay{mark.Place, start, model.Time(mark.At)}, runs[mark.Place]
			if site.Background {
				d.background[site] = append(d.background[site], s)
			} else {
				d.foreground = append(d.foreground, s)
			}
			if site.Kind == workload.Compute {
				computes += s.end - s.start
			}
			if s.end > h.end {
				h.last, h.end = rank, s.end
			}
		}
		h.ranks[rank], log[rank] = d, nil
		h.busiest = max(h.busiest, computes)
	}
	return h
}

// walkBack follows the chain of waits from the end of the workload to its start, and charges
// each stretch to a step. It returns what is left, which is before some rank has entered.
//
// A call is charged from when its last member has started it, and the walk goes on with
// that member. So the wait for a rank that is behind counts for what has held that rank up.
func (h *history) walkBack(charge func(*workload.Step, model.Time)) model.Time {
	rank, now := h.last, h.end
	for now > 0 {
		s, found := h.ranks[rank].before(now)
		if !found {
			break
		}
		from, next := s.start, rank
		for _, group := range h.runs[s.place].Groups {
			if group.Member(rank) < 0 {
				continue
			}
			for i := range group.Size {
				if start := h.start(group.Rank(i), s.place); start > from && start < now {
					from, next = start, group.Rank(i)
				}
			}
		}
		charge(h.runs[s.place].Step, now-from)
		rank, now = next, from
	}
	return now
}

// before returns what a rank does just before t: a step of the foreground, or else the wait
// for the background call that ends next. That stay is cut to the part that nothing hides.
func (d *diary) before(t model.Time) (next stay, found bool) {
	i, found := during(d.foreground, t)
	if found {
		return d.foreground[i], true
	}
	for _, stays := range d.background {
		k, active := during(stays, t)
		if active && (!found || cmp.Or(cmp.Compare(stays[k].end, next.end), stays[k].place-next.place) < 0) {
			next, found = stays[k], true
		}
	}
	if i > 0 {
		next.start = max(next.start, d.foreground[i-1].end)
	}
	return next, found
}

// during returns the first stay that does not end before t, and whether it has started by then.
func during(stays []stay, t model.Time) (int, bool) {
	i, _ := slices.BinarySearchFunc(stays, t, func(s stay, t model.Time) int { return cmp.Compare(s.end, t) })
	return i, i < len(stays) && stays[i].start < t
}

// start returns when a rank starts a run that it has a part in.
func (h *history) start(rank, place int) model.Time {
	stays := h.ranks[rank].foreground
	if site := h.runs[place]; site.Background {
		stays = h.ranks[rank].background[site]
	}
	i, _ := slices.BinarySearchFunc(stays, place, func(s stay, place int) int { return s.place - place })
	return stays[i].start
}
