package tune

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
)

// A search tunes one collective. Its sizes are those that the library compares
// with a rule, except where they are called bytes.
type search struct {
	*session
	kind   coll.Collective
	offers []offer
	// sizes are the bytes of the sampled counts.
	sizes []int
	teams []*team
	// radixSteps has the radix by size for each variable that takes one; 0 is the default.
	radixSteps map[string]steps
	// hierarchies is set once all variables are decided, on which hierarchical offers depend.
	hierarchies bool
	// trusts is set while the model's gains count whatever its error, and heeds once measurements overrule it.
	trusts, heeds bool
}

// A team is one team size.
type team struct {
	axis
	base coll.Call
	// element is the size of a count of 1.
	element int
	// choice has the offer by size, counted from 1; 0 is the library's own choice.
	choice steps
	// readings ascend by size, and lines has the rows that they come from.
	readings []*reading
	lines    []measuredLine
}

func (t *team) roundUp(size int) int { return max(1, (size+t.unit-1)/t.unit) * t.unit }

// A point is one team at one size.
type point struct {
	*team
	size int
}

// call returns the smallest call of at least the point's size.
func (at point) call() *coll.Call {
	call := at.base
	if call.Collective.HasData() {
		call.Count = at.roundUp(at.size) / at.element
	}
	return &call
}

// bytesOf returns the bytes of a call's count.
func bytesOf(call *coll.Call) int { return call.Count * call.DType.Size() }

// maxBytes is the largest size to sample.
const maxBytes = 1 << 34

func newSearch(all *session, kind coll.Collective) (*search, error) {
	s := &search{session: all, kind: kind, offers: all.Library.offers[kind], radixSteps: map[string]steps{}}
	if all.Own != nil {
		s.offers = s.offersOf(all.Own)
		if _, err := s.Registry.Find(kind, s.Library.Default); err != nil {
			return nil, fmt.Errorf("%s has no %v to hold an algorithm against: name another library, or use compare",
				s.Library.Title, kind)
		}
	}
	if s.offers == nil {
		return nil, fmt.Errorf("%v cannot be tuned for %s: choose among %s", kind, s.Library.Title,
			strings.Join(s.Library.Names(), ", "))
	}
	if err := s.chooseSizes(); err != nil {
		return nil, err
	}
	for _, ranks := range s.Ranks {
		t, err := s.newTeam(ranks)
		if err != nil {
			return nil, err
		}
		s.teams = append(s.teams, t)
	}
	for _, t := range slices.Backward(s.teams) { // refuse now, not after all that fits
		at := point{t, slices.Max(t.samples)}
		if err := s.refusal(s.Library.Default, at.call()); err != nil {
			return nil, err
		}
		if s.exceedsLimits(at) {
			return nil, cmp.Or(s.err(), tooLarge(at))
		}
	}
	return s, cmp.Or(s.admitOwn(), s.err())
}

// exceedsLimits reports whether the library's own choice is too large to time on a team, whose largest sample is given.
// Where only a fold keeps it within the limits, a run has to show whether that holds.
func (s *search) exceedsLimits(largest point) bool {
	demand, err := s.demand(s.baseline(largest))
	if isTooLarge(err) || demand.Messages <= maxMessages {
		return isTooLarge(err)
	}
	return slices.ContainsFunc(largest.samples, func(size int) bool {
		p := s.baseline(point{largest.team, size})
		demand, err := s.demand(p)
		return isTooLarge(err) || demand.Messages > maxMessages && s.time(p) == never
	})
}

func (s *search) chooseSizes() error {
	elem, largest := s.Call.DType.Size(), 64<<20
	if s.kind.HasBlocks() {
		largest = 1 << 20
	}
	s.sizes = slices.DeleteFunc(ascending(s.Sizes), func(size int) bool { return size <= 0 })
	for size := max(8, elem); len(s.Sizes) == 0 && size <= largest; size *= 2 {
		s.sizes = append(s.sizes, size)
	}
	if !s.kind.HasData() {
		s.sizes = []int{elem}
	}
	if len(s.sizes) == 0 || slices.Max(s.sizes) > maxBytes {
		return errors.New("these sizes cannot be tuned: give some above 0, and none above 16G")
	}
	return nil
}

func (s *search) newTeam(ranks int) (_ *team, err error) {
	t := &team{base: coll.Call{
		Collective: s.kind, Ranks: ranks, DType: s.Call.DType, Op: s.Call.Op, Root: s.Call.Root, Memory: s.Call.Memory,
		InPlace: s.Call.InPlace && s.kind.HasInPlace(), Hardware: s.Call.Hardware,
	}}
	if t.base.Nodes, err = s.Place(ranks); err != nil {
		return nil, err
	}
	if err := t.base.Validate(); err != nil {
		return nil, err
	}
	if err := s.Library.admit(s.Request, &t.base); err != nil {
		return nil, err
	}
	scale := s.Library.scale(&t.base)
	t.element = scale * t.base.DType.Size()
	t.unit = t.element
	if s.promises(EvenCounts) && s.kind == coll.Allreduce {
		t.unit *= ranks
	}
	for _, bytes := range s.sizes {
		t.samples = append(t.samples, t.roundUp(bytes*scale))
	}
	t.samples = slices.Compact(t.samples)
	t.far = t.roundUp(max(1<<30, 4*slices.Max(t.samples)))
	t.near = 1.0 / 32
	if ranks > 128 { // simulations are dear
		t.near = 1.0 / 8
	}
	return t, nil
}

// points returns the samples of all teams.
func (s *search) points() (all []point) {
	for _, t := range s.teams {
		for _, size := range t.samples {
			all = append(all, point{t, size})
		}
	}
	return all
}

func merged(all ...coll.Settings) coll.Settings {
	sum := coll.Settings{}
	for _, settings := range all {
		maps.Copy(sum, settings)
	}
	return sum
}

// under returns what runs if the library takes an offer, under the variables
// decided so far and those of trial. It is nil if the algorithm refuses the call.
func (s *search) under(o *offer, call *coll.Call, trial coll.Settings) *coll.Program {
	settings := merged(o.fixed)
	for _, k := range o.knobs {
		maps.Copy(settings, s.decided[k])
	}
	maps.Copy(settings, trial)
	return s.Library.program(s, o, call, settings, false)
}

// offered is like under for an offer that a rule selects. It is nil if no rule may.
func (s *search) offered(o *offer, at point, trial coll.Settings) *coll.Program {
	call := at.call()
	switch {
	case o.user != nil:
		return s.userProgram(o.user, call)
	case !s.promises(o.needs) || o.hierarchical && !s.hierarchies || o.runs != nil && !o.runs(s, call):
		return nil
	}
	return s.under(o, call, trial)
}

// baseline returns what the library runs without any tuning.
func (s *search) baseline(at point) *coll.Program { return s.untuned(at.call()) }

func (s *search) untuned(call *coll.Call) *coll.Program {
	o := s.Library.own(s, call)
	return s.Library.program(s, o, call, merged(o.fixed), true)
}

// unruled returns what runs where no rule applies, under the variables.
func (s *search) unruled(call *coll.Call) *coll.Program {
	return s.under(s.Library.own(s, call), call, nil)
}

// option returns the program that an option of a team's choice stands for.
func (s *search) option(option int, at point) *coll.Program {
	if option == 0 {
		return s.unruled(at.call())
	}
	return s.offered(&s.offers[option-1], at, nil)
}

func (s *search) find(name string) *coll.Algorithm {
	alg, err := s.Registry.Find(s.kind, name)
	if err != nil {
		s.stop(err)
	}
	return alg
}

// refusal returns why an algorithm cannot do a call, or nil.
func (s *search) refusal(name string, call *coll.Call) error {
	alg, err := s.Registry.Find(s.kind, name)
	if err == nil {
		_, err = coll.Bind(alg, *call, nil)
	}
	return err
}

// bind returns a program, or nil if there is no algorithm or it does not support the call.
func (s *search) bind(alg *coll.Algorithm, call *coll.Call, settings coll.Settings) *coll.Program {
	if alg == nil {
		return nil
	}
	return s.supported(coll.Bind(alg, *call, settings))
}

// supported ends the search at any error but a refusal.
func (s *search) supported(p *coll.Program, err error) *coll.Program {
	if _, refused := errors.AsType[*coll.UnsupportedError](err); err != nil && !refused {
		s.stop(err)
	}
	return p
}

// pick returns the algorithm that a program stands for, or "" if p is nil.
func pick(p *coll.Program) (name string) {
	if p != nil {
		name, _ = p.Parts()[0].Choice()
	}
	return name
}

// levels returns the sizes of the teams that a hierarchy makes of a call's: the
// number of nodes, and the ranks on each, without repeats.
func levels(call *coll.Call) (nodes int, onNode []int) {
	held := map[int]int{}
	for _, node := range call.Nodes {
		held[node]++
	}
	return len(held), ascending(slices.Collect(maps.Values(held)))
}

// hasTwoLevels reports whether a call spans nodes, and has several ranks on one.
func hasTwoLevels(call *coll.Call) bool {
	nodes, _ := levels(call)
	return nodes > 1 && nodes < call.Ranks
}

// tunesALevel reports whether a hierarchy would make a team of a size that is being tuned.
// The rules for that size would then change its steps.
func (s *search) tunesALevel(call *coll.Call) bool {
	nodes, onNode := levels(call)
	return slices.ContainsFunc(append(onNode, nodes), func(n int) bool { return slices.Contains(s.Ranks, n) })
}
