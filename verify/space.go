package verify

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
)

// A Space is the calls that a sweep covers. What it leaves at nil or zero is
// open, and the sweep varies it.
type Space struct {
	// Ranks are the team sizes. If nil they are 1 to DefaultRanks, random cases
	// go up to RandomRanks, and the search takes some larger ones.
	Ranks []int
	// MostRanks, if not 0, lowers all of those.
	MostRanks int
	// Counts are the element counts, and VCounts the one list for a v-collective.
	Counts, VCounts []int
	// Room, if not 0, holds open counts to so many bytes on all members together. Costly
	// cases are then cut down sooner.
	Room int
	// Displs place a v-collective's blocks. If they are open, a fault that only
	// they cause is the warning [Displacements].
	Displs  []int
	Root    *int
	InPlace *bool
	Op      *coll.Operator
	Set     *coll.ActiveSet
	// Nodes returns the placement of a team.
	Nodes func(ranks int) []int
	DType *coll.DType
	// Hardware is for the algorithms that have UsesHardware.
	Hardware *coll.Hardware
	// MemoryRanks says which ranks have their buffers in Memory.
	Memory      *coll.Memory
	MemoryRanks []int
	// Vector is the datatype's layout. Block and Stride 1 hold it to one without gaps.
	Vector coll.Vector
	// MPILayout is [coll.Call.MPILayout], and is never varied.
	MPILayout bool
	// Settings fix a parameter in the algorithms that have it.
	Settings coll.Settings
	// Random is the number of random cases for each algorithm: 24 if 0, none if negative.
	Random int
	// Search is the effort of each algorithm's search, in thousands of operations,
	// or none if negative. If it is 0, the algorithms share 3,000, and each has 100 at least.
	Search int
	Seed   int64
}

// The team sizes of a Space that names none.
const (
	DefaultRanks = 16
	RandomRanks  = 128
)

// hugeCount is past 32 bits, and leaves a remainder on every team of a sweep.
const hugeCount = 5_000_000_029

// teams returns the team sizes that are covered in full, in ascending order.
func (s *Space) teams() []int {
	teams := slices.Compact(slices.Sorted(slices.Values(s.Ranks)))
	for s.Ranks == nil && len(teams) < s.atMost(DefaultRanks) {
		teams = append(teams, len(teams)+1)
	}
	return teams
}

func (s *Space) randomCases() int { return cmp.Or(s.Random, 24) }

// atMost returns a team size, or the largest that the space allows.
func (s *Space) atMost(ranks int) int { return min(ranks, cmp.Or(s.MostRanks, ranks)) }

// effort returns the operations that the search of each of some algorithms may take.
func (s *Space) effort(algorithms int) int {
	if s.Search != 0 {
		return 1000 * min(s.Search, 1<<40)
	}
	return 1000 * max(3000/algorithms, 100)
}

func (s *Space) validate(algorithms []*coll.Algorithm) error {
	for _, alg := range algorithms {
		if err := alg.Validate(); err != nil {
			return err
		}
	}
	switch teams := s.teams(); {
	case len(algorithms) == 0:
		return errors.New("there is no algorithm to sweep: give one at least")
	case teams[0] < 1 || teams[len(teams)-1] > coll.MaxRanks:
		return fmt.Errorf("teams of %d to %d ranks are not possible: give 1 to %d", teams[0], teams[len(teams)-1],
			coll.MaxRanks)
	case s.Counts != nil && len(s.Counts) == 0, s.VCounts != nil && len(s.VCounts) == 0:
		return errors.New("the space has an empty list of counts: give some, or leave it nil")
	case s.Counts != nil && slices.Min(s.Counts) < 0:
		return fmt.Errorf("the count %d is negative: give 0 or more", slices.Min(s.Counts))
	case s.VCounts != nil && !anyOf(algorithms, coll.Collective.HasCounts):
		return errors.New("the space has a list of counts, which only the v-collectives take: give a count instead")
	case s.Displs != nil && !anyOf(algorithms, coll.Collective.HasDispls):
		return errors.New("the space has displacements, which only allgatherv, alltoallv, gatherv and scatterv take")
	}
	for name := range s.Settings {
		var err error
		for _, alg := range algorithms {
			if _, err = alg.Param(name); err == nil {
				break
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func anyOf(algorithms []*coll.Algorithm, holds func(coll.Collective) bool) bool {
	return slices.ContainsFunc(algorithms, func(alg *coll.Algorithm) bool { return holds(alg.Collective) })
}

// sweeper makes the cases of one algorithm.
type sweeper struct {
	Space
	alg *coll.Algorithm
	// repeats is set unless only first calls are wanted.
	repeats bool
	fixed   coll.Settings
	open    []openParam
	axes    []axis
}

func newSweeper(alg *coll.Algorithm, space Space, o *Options) *sweeper {
	s := &sweeper{Space: space, alg: alg, repeats: o.Repeat != RepeatNever, fixed: coll.Settings{}}
	if s.MemoryRanks != nil && s.Memory == nil {
		s.Memory = new(coll.CUDA)
	}
	for i := range alg.Params {
		p := &alg.Params[i]
		if v, ok := space.Settings[p.Name]; ok {
			s.fixed[p.Name] = v
		} else {
			s.open = append(s.open, newOpenParam(p))
		}
	}
	s.axes = s.openAxes()
	return s
}

// countIsOpen reports whether the sweep chooses the counts.
func (s *sweeper) countIsOpen() bool {
	kind := s.alg.Collective
	return kind.HasData() && s.Counts == nil && (s.VCounts == nil || !kind.HasCounts())
}

// checkPossible says why no valid call has what the space fixes, if none has.
func (s *sweeper) checkPossible() error {
	if _, err := s.alg.Resolve(s.fixed, 1, coll.EvenPlacement(1, 1)); err != nil {
		return err
	}
	var c testCase
	for _, p := range s.teams() {
		var ok bool
		if c, ok = s.build(draft{ranks: p, count: s.counts(p)[0]}); ok {
			return nil
		}
		if c.call.Ranks == 0 {
			c.call = coll.Call{Ranks: p, Set: *s.Set}
		}
	}
	return c.call.Validate()
}

// unique drops repeats, and keeps the order.
func unique[T comparable](values []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(values, func(v T) bool {
		again := seen[v]
		seen[v] = true
		return again
	})
}
