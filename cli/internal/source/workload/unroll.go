package workload

import (
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// A Site is a step on one part of the mesh, such as one stage of a pipeline.
type Site struct {
	*Step
	// Groups has the ranks of each of its calls. The first of a send's two is the sender.
	Groups []coll.ActiveSet
	// scope has its ranks, and reach those too or else the receivers of a send.
	scope, reach scope
}

// An unroller writes out repeats.
type unroller struct {
	*Workload
	sites map[siteKey]*Site
	// seen has for each step its sites so far.
	seen [][]*Site
	// met has the pairs of a step and one that it comes after, once a rank has had both in that order.
	met           map[[2]*Step]bool
	visits, calls int
}

type siteKey struct {
	step  *Step
	scope scope
}

func (w *Workload) unroll(top *Step) error {
	u := unroller{Workload: w, sites: map[siteKey]*Site{}, seen: make([][]*Site, len(w.Steps)), met: map[[2]*Step]bool{}}
	if err := u.visit(top, scope{}); err != nil {
		return err
	}
	if len(w.Runs) == 0 {
		return w.Errorf(w.Steps[0], "no step runs on any rank: check repeat, where and the sizes of the axes")
	}
	for _, s := range w.Steps {
		for _, other := range s.awaited {
			if u.seen[s.index] != nil && u.seen[other.index] != nil && !u.met[[2]*Step{s, other}] {
				return w.Errorf(s, "no rank of this step has run %q before it: "+
					"list that earlier, and between different ranks wait for a send", other.Name)
			}
		}
	}
	return nil
}

func (u *unroller) visit(s *Step, outer scope) error {
	here, some := outer.meet(s.where)
	if err := u.count(s); err != nil || !some {
		return err
	}
	rounds := 1
	if s.Kind == block && s.axes != nil {
		rounds = u.Mesh[s.axes[0]].Size
	}
	for i := range s.repeat * rounds {
		if err := u.once(s, here, i%rounds); err != nil {
			return err
		}
	}
	return nil
}

// count keeps the work of unrolling within bounds, even where it yields nothing.
func (u *unroller) count(s *Step) error {
	u.visits++
	if u.visits > 10*mostRuns || len(u.Runs) > min(mostRuns, mostRankRuns/u.Mesh.Ranks()) {
		return u.Errorf(s, "the steps run too often: on %s the limit is %s runs; repeat them less often",
			units.Plural(u.Mesh.Ranks(), "rank"), units.Count(float64(min(mostRuns, mostRankRuns/u.Mesh.Ranks()))))
	}
	return nil
}

// once adds one run of a step, or one round of a block.
func (u *unroller) once(s *Step, here scope, round int) error {
	if s.Kind != block {
		if err := u.run(s, here); err != nil {
			return err
		}
		return u.count(s)
	}
	some := true
	if s.axes != nil {
		if s.reverse {
			round = u.Mesh[s.axes[0]].Size - 1 - round
		}
		here, some = here.meet(at(s.axes[0], round))
	}
	for i := 0; some && i < len(s.steps); i++ {
		if err := u.visit(s.steps[i], here); err != nil {
			return err
		}
	}
	return u.count(s)
}

func (u *unroller) run(s *Step, here scope) (err error) {
	site, known := u.sites[siteKey{s, here}]
	if !known {
		if site, err = u.newSite(s, here); err != nil {
			return err
		}
		u.sites[siteKey{s, here}] = site
	}
	if site == nil {
		return nil
	}
	for _, other := range s.awaited {
		if pair := [2]*Step{s, other}; !u.met[pair] {
			u.met[pair] = slices.ContainsFunc(u.seen[other.index], site.overlaps)
		}
	}
	if !known {
		u.Sites = append(u.Sites, site)
		u.seen[s.index] = append(u.seen[s.index], site)
	}
	u.Runs = append(u.Runs, site)
	return nil
}

func (s *Site) overlaps(other *Site) bool {
	for _, mine := range []scope{s.scope, s.reach} {
		for _, theirs := range []scope{other.scope, other.reach} {
			if _, some := mine.meet(theirs); some {
				return true
			}
		}
	}
	return false
}

// newSite returns nil for a send that has no receiver.
func (u *unroller) newSite(s *Step, here scope) (*Site, error) {
	site := &Site{Step: s, scope: here, reach: here}
	switch s.Kind {
	case Send:
		u.addPairs(site)
		if site.Groups == nil {
			return nil, nil
		}
	case Collective:
		firsts := here
		for _, axis := range s.axes {
			if here[axis] != 0 {
				return nil, u.Errorf(s, "this collective needs all ranks along %s, and where or for_each leaves it one: "+
					"move it out of that", u.Mesh[axis].Name)
			}
			firsts[axis] = 1
		}
		group := coll.ActiveSet{Stride: u.Mesh[s.axes[0]].stride, Size: u.Mesh.size(s.axes)}
		for _, group.Start = range u.Mesh.ranksOf(firsts) {
			site.Groups = append(site.Groups, group)
		}
	default:
	}
	u.calls += max(1, len(site.Groups))
	if most := min(mostCalls, mostRankCalls/u.Mesh.Ranks()); u.calls > most {
		return nil, u.Errorf(s, "the groups of all steps make more than %d different calls, the limit on %s: "+
			"use repeat for steps that are alike, or a smaller mesh", most, units.Plural(u.Mesh.Ranks(), "rank"))
	}
	return site, nil
}

// addPairs gives a send its senders and their receivers.
func (u *unroller) addPairs(site *Site) {
	axis := site.axes[0]
	size := u.Mesh[axis].Size
	for _, rank := range u.Mesh.ranksOf(site.scope) {
		from := u.Mesh.index(rank, axis)
		to := from + 1
		if site.reverse {
			to = from - 1
		}
		if site.wrap {
			to = (to + size) % size
		}
		if to < 0 || to == size || to == from {
			continue
		}
		site.Groups = append(site.Groups, coll.ActiveSet{Start: rank, Stride: (to - from) * u.Mesh[axis].stride, Size: 2})
		if site.scope[axis] != 0 {
			site.reach[axis] = int32(to + 1)
		}
	}
}
