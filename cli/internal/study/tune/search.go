package tune

import (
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
	*Request
	*timer
	kind   coll.Collective
	offers []offer
	// sizes are the bytes of the sampled counts.
	sizes []int
	teams []*team
	// decided has the knobs that are set, or with nil left alone, by all searches.
	decided map[*knob]coll.Settings
	// radixSteps has the radix by size for each variable that takes one; 0 is the default.
	radixSteps map[string]steps
}

// A team is one team size.
type team struct {
	axis
	base coll.Call
	// element is the size of a count of 1.
	element int
	// choice has the offer by size, counted from 1; 0 is the library's own choice.
	choice steps
}

// call returns the smallest call of at least a size.
func (t *team) call(size int) coll.Call {
	call := t.base
	if call.Collective.HasData() {
		call.Count = t.roundUp(size) / t.element
	}
	return call
}

func (t *team) roundUp(size int) int { return max(1, (size+t.unit-1)/t.unit) * t.unit }

// bytes turns a size into the bytes of its count.
func (t *team) bytes(size int) int { return t.call(size).Count * t.base.DType.Size() }

// maxBytes is the largest size to sample.
const maxBytes = 1 << 34

func newSearch(r *Request, kind coll.Collective, t *timer, decided map[*knob]coll.Settings) (*search, error) {
	s := &search{Request: r, timer: t, kind: kind, offers: r.Library.offers[kind], sizes: ascending(r.Sizes),
		decided: decided, radixSteps: map[string]steps{}}
	if s.offers == nil {
		return nil, fmt.Errorf("%v cannot be tuned for %s: choose among %s", kind, r.Library.Title,
			strings.Join(r.Library.Names(), ", "))
	}
	if kind == coll.Alltoall && r.Call.InPlace {
		return nil, fmt.Errorf("%s has no choice of algorithm for alltoall in place: leave out --inplace", r.Library.Title)
	}
	elem := r.Call.DType.Size()
	for size := max(8, elem); len(r.Sizes) == 0 && size <= 64<<20 && (size <= 1<<20 || !kind.HasBlocks()); size *= 2 {
		s.sizes = append(s.sizes, size)
	}
	s.sizes = slices.DeleteFunc(s.sizes, func(size int) bool { return size <= 0 })
	if !kind.HasData() {
		s.sizes = []int{elem}
	}
	if len(s.sizes) == 0 || slices.Max(s.sizes) > maxBytes {
		return nil, errors.New("these sizes cannot be tuned: give some above 0, and none above 16G")
	}
	for _, ranks := range r.Ranks {
		t, err := s.newTeam(ranks)
		if err != nil {
			return nil, err
		}
		s.teams = append(s.teams, t)
	}
	for _, team := range slices.Backward(s.teams) { // refuse now, not after all that fits
		at := point{team, team.far}
		if p := s.baseline(at); p != nil {
			if _, err := t.demand(p); isTooLarge(err) {
				return nil, tooLarge(at)
			}
		}
	}
	return s, t.err()
}

func (s *search) newTeam(ranks int) (_ *team, err error) {
	t := &team{base: coll.Call{
		Collective: s.kind, Ranks: ranks, DType: s.Call.DType, Op: s.Call.Op, Root: s.Call.Root, Memory: s.Call.Memory,
		InPlace: s.Call.InPlace && s.kind.HasInPlace(),
	}}
	if t.base.Nodes, err = s.Place(ranks); err == nil {
		err = t.base.Validate()
	}
	if err != nil {
		return nil, err
	}
	scale := s.Library.scale(&t.base)
	t.element = scale * t.base.DType.Size()
	t.unit = t.element
	if s.EvenCounts && s.kind == coll.Allreduce {
		t.unit *= ranks
	}
	for _, bytes := range s.sizes {
		t.samples = append(t.samples, t.roundUp(bytes*scale))
	}
	t.samples = slices.Compact(t.samples)
	t.far = t.roundUp(max(1<<30, 4*slices.Max(t.samples)))
	return t, nil
}

// A point is one team at one size.
type point struct {
	*team
	size int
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

// jointSizes returns the samples for what all teams share.
func (s *search) jointSizes() (sizes []int) {
	first, last := s.teams[0], s.teams[len(s.teams)-1]
	if slices.Equal(first.samples, last.samples) {
		return first.samples
	}
	for size := first.samples[0]; size/2 < slices.Max(last.samples); size *= 2 {
		sizes = append(sizes, size)
	}
	return sizes
}

// radices returns those worth trying, up to most unless that is 0.
func (s *search) radices(most int) []int {
	all := []int{2, 3, 4, 5, 6, 8, 16, largestRadix}
	for _, t := range s.teams {
		if nodes := t.base.Nodes; nodes != nil { // groups that are exactly the nodes
			all = append(all, len(slices.DeleteFunc(slices.Clone(nodes), func(n int) bool { return n != nodes[0] })))
		}
	}
	if most == 0 {
		most = largestRadix
	}
	for i := range all {
		all[i] = max(2, min(all[i], most, slices.Max(s.Ranks)))
	}
	return ascending(all)
}

// presetRadix returns the default radix if all teams have the same, and else 0.
func (s *search) presetRadix(o *offer) int {
	var all []int
	for _, t := range s.teams {
		if p := s.bind(o.name, t.call(0), nil); p != nil && o.radix != "" {
			all = append(all, p.Parts()[0].Params.Int("radix"))
		}
	}
	if all = ascending(all); len(all) != 1 {
		return 0
	}
	return all[0]
}

func merged(all ...coll.Settings) coll.Settings {
	sum := coll.Settings{}
	for _, settings := range all {
		maps.Copy(sum, settings)
	}
	return sum
}

// maxSegments is the most that a rank's data is cut into. More take long to
// simulate, and a larger segment does as well.
const maxSegments = 256

// program returns what the library runs if a rule selects an offer, under the
// variables decided so far and those of trial. It is nil if that is another algorithm.
func (s *search) program(o *offer, at point, trial coll.Settings) *coll.Program {
	call, bytes := at.call(at.size), at.bytes(at.size)
	if o.runs != nil && !o.runs(s.Request, &call) {
		return nil
	}
	settings := merged(o.fixed)
	for _, k := range o.knobs {
		maps.Copy(settings, s.decided[k])
	}
	maps.Copy(settings, trial)
	// Thresholds are resolved, so that equal programs are simulated once.
	size := at.roundUp(at.size)
	if threshold, ok := settings["thresh"]; ok && bytes <= threshold {
		maps.DeleteFunc(settings, func(name string, _ int) bool { return name != "radix" })
	} else if ok {
		settings["thresh"] = 0
		if o.byFragment {
			size = ((call.Count-1)/settings["nfrags"] + 1) * at.element
		}
	}
	if radix := s.radixSteps[o.radix].at(size); radix != 0 && settings["radix"] == 0 {
		settings["radix"] = radix
	}
	if radix, ok := settings["radix"]; ok {
		settings["radix"] = min(radix, call.Ranks)
	}
	if settings["posts"] >= call.Ranks {
		settings["posts"] = call.Ranks
	}
	if call.Memory != coll.Host {
		threshold, ok := settings[stageThreshold]
		delete(settings, stageThreshold)
		if !ok {
			threshold = s.presetStaging()
		}
		if bytes <= threshold {
			settings["staged"], settings[stageThreshold] = 1, coll.Inf
		}
	}
	return s.bind(o.name, call, settings)
}

// tooFine reports whether an offer cuts a call into more segments than are worth simulating.
func (s *search) tooFine(o *offer, at point) bool {
	segment, bytes := o.fixed["segsize"], at.bytes(at.size)
	if s.kind == coll.Allreduce { // a segment of each block goes all around the ring
		return segment > 0 && bytes/segment/at.base.Ranks > maxSegments/32
	}
	return segment > 0 && bytes/segment > maxSegments && (at.size != at.far || bytes/segment > 8*maxSegments)
}

// presetStaging returns the bytes up to which Open MPI stages by default.
func (s *search) presetStaging() int {
	alg, err := s.Registry.Find(s.kind, s.offers[0].name)
	if err != nil {
		s.stop(err)
		return 0
	}
	param, _ := s.Stage(alg).Param(stageThreshold) // every staged algorithm has it
	return param.Default
}

// bind returns a program, or nil if the algorithm does not support the call.
func (s *search) bind(name string, call coll.Call, settings coll.Settings) *coll.Program {
	alg, err := s.Registry.Find(s.kind, name)
	if err != nil {
		s.stop(err)
		return nil
	}
	if settings["staged"] == 1 {
		alg = s.Stage(alg)
	}
	// UCC groups ranks by node unless told not to.
	if _, err := alg.Param("reorder"); err == nil && s.Library.isUCC() && !slices.IsSorted(call.Nodes) {
		settings = merged(settings, coll.Settings{"reorder": 1})
	}
	p, err := coll.Bind(alg, call, settings)
	if _, refused := errors.AsType[*coll.UnsupportedError](err); err != nil && !refused {
		s.stop(err)
	}
	return p
}

// timeOf is the time of program.
func (s *search) timeOf(o *offer, at point, trial coll.Settings) float64 {
	if s.tooFine(o, at) {
		return never
	}
	return s.time(s.program(o, at, trial))
}

// uccChoice returns the algorithm that UCC takes by itself.
func (s *search) uccChoice(at point) (name string) {
	if p := s.bind("ucc_default", at.call(at.size), nil); p != nil {
		name, _ = p.Parts()[0].Choice()
	}
	return name
}

// baseline returns the program of an untuned UCC.
func (s *search) baseline(at point) *coll.Program {
	return s.bind(s.uccChoice(at), at.call(at.size), nil)
}

// builtIn stands for Open MPI's own decision, which is not modelled.
var builtIn = &offer{called: "ignore"}

// offerOf returns the offer that an option of a team's choice stands for.
func (s *search) offerOf(option int, at point) *offer {
	if option == 0 && s.Library.isUCC() {
		name := s.uccChoice(at)
		option = 1 + slices.IndexFunc(s.offers, func(o offer) bool { return o.name == name })
	}
	if option == 0 {
		return builtIn
	}
	return &s.offers[option-1]
}
