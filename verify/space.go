package verify

import (
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/collsim/collsim/coll"
)

// A Space is the calls that a sweep covers. What it leaves at nil is open, and
// the sweep varies it.
type Space struct {
	// Ranks are the team sizes. If nil they are 1 to DefaultRanks, and random
	// cases go up to RandomRanks.
	Ranks []int
	// Counts are the element counts, and VCounts the one list for a v-collective.
	Counts, VCounts []int
	Root            *int
	InPlace         *bool
	Op              *coll.Operator
	Set             *coll.ActiveSet
	// Nodes returns the placement of a team.
	Nodes func(ranks int) []int
	DType *coll.DType
	// Memory is open only for an algorithm that uses it. MemoryRanks and Vector are never varied.
	Memory      *coll.Memory
	MemoryRanks []int
	Vector      coll.Vector
	// Settings fix a parameter in the algorithms that have it.
	Settings coll.Settings
	// Random is the number of random cases for each algorithm: 24 if 0, none if negative.
	Random int
	Seed   int64
}

// The team sizes of a Space that names none.
const (
	DefaultRanks = 16
	RandomRanks  = 128
)

// hugeCount is past 32 bits, and leaves a remainder on every team of a sweep.
const hugeCount = 5_000_000_029

// A testCase is one call of an algorithm.
type testCase struct {
	call     coll.Call
	settings coll.Settings
}

// sweeper makes the cases of one algorithm.
type sweeper struct {
	Space
	alg   *coll.Algorithm
	fixed coll.Settings
	open  []openParam
	// pairs caches the rows of pairwise by the sizes of their axes.
	pairs pairCache
}

type openParam struct {
	*coll.Param
	values []int // the default first
}

func newSweeper(alg *coll.Algorithm, space Space) *sweeper {
	s := &sweeper{Space: space, alg: alg, fixed: coll.Settings{}}
	for i := range alg.Params {
		p := &alg.Params[i]
		if v, ok := space.Settings[p.Name]; ok {
			s.fixed[p.Name] = v
			continue
		}
		values := append([]int{p.Default}, p.Try...)
		for v := range p.Choices {
			values = append(values, v)
		}
		if p.Max == 1 {
			values = append(values, p.Min, 1)
		}
		if values = unique(values); len(values) > 1 {
			s.open = append(s.open, openParam{p, values})
		}
	}
	return s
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

// A draft is a case before the space's fixed values are put in. Its root is a member.
type draft struct {
	ranks, count, root int
	inPlace, avg       bool
	set                coll.ActiveSet
	placement          int // 0 for none
	dtype              coll.DType
	settings           coll.Settings
	// salt varies what the other fields leave open: v-counts and permutations.
	salt int
}

// Counts that depend on a parameter in bytes are drafted as these.
const (
	belowFragment = -1 - iota
	atFragment
	aboveFragment
	fragmentEach
	fragmentsEach
)

// build returns the case of a draft, or false if that contradicts what is fixed.
func (s *sweeper) build(d draft) (testCase, bool) {
	kind := s.alg.Collective
	call := coll.Call{Collective: kind, Ranks: d.ranks, InPlace: d.inPlace, Set: d.set, DType: d.dtype}
	s.placeMemory(&call, d.salt)
	if d.avg {
		call.Op = coll.Avg
	}
	override(&call.Set, s.Set)
	override(&call.InPlace, s.InPlace)
	override(&call.Op, s.Op)
	override(&call.DType, s.DType)
	members := call.Members()
	if members.Size < 1 || members.Size > d.ranks {
		return testCase{}, false
	}
	if kind.Rooted() {
		call.Root = members.Rank(d.root % members.Size)
		override(&call.Root, s.Root)
	}
	call.InPlace = call.InPlace && kind.HasInPlace()
	settings := maps.Clone(s.fixed)
	maps.Copy(settings, d.settings)
	if kind.HasData() {
		if call.Count = d.count; s.Counts == nil {
			call.Count = s.fitCount(d.count, members.Size, call.DType.Size(), settings)
		}
	}
	if s.VCounts != nil && kind.HasCounts() {
		call.Count, call.Counts = 0, s.VCounts
	} else if kind.HasCounts() && s.Counts == nil && d.salt%4 != 0 {
		call.Count, call.Counts = 0, unevenCounts(&call, d.salt)
	}
	if call.Nodes = placement(d); s.Nodes != nil {
		call.Nodes = s.Nodes(d.ranks)
	}
	return testCase{call, settings}, call.Validate() == nil
}

func override[T any](value, fixed *T) {
	if fixed != nil {
		*value = *fixed
	}
}

// fitCount resolves a count at a fragment border, and shrinks one that would make thousands of fragments.
func (s *sweeper) fitCount(count, members, elem int, settings coll.Settings) int {
	fragment := 0
	for _, p := range s.alg.Params {
		v, ok := settings[p.Name]
		if !ok {
			v = p.Default
		}
		if p.Bytes && v >= elem && v < 1<<36 {
			fragment = max(fragment, v/elem)
		}
	}
	switch {
	case count < 0 && fragment == 0:
		return 4*members - count
	case count == fragmentEach:
		return members*fragment + 1
	case count == fragmentsEach:
		return members*fragment*8/5 + members
	case count < 0:
		return fragment + atFragment - count
	case fragment > 0 && count/fragment > 3*members+8:
		return 5*fragment + count%7
	}
	return count
}

// unevenCounts returns v-counts of up to the call's count: random with some zeros, or all but one zero.
func unevenCounts(call *coll.Call, salt int) []int {
	p, random := call.Members().Size, rand.New(rand.NewPCG(uint64(salt), 1))
	counts := make([]int, p)
	if call.Collective == coll.Alltoallv {
		counts = make([]int, p*p)
	}
	for i := range counts {
		if salt%8 != 7 && random.IntN(4) > 0 {
			counts[i] = random.IntN(call.Count + 1)
		}
	}
	counts[random.IntN(len(counts))] = call.Count
	if call.Collective == coll.Alltoallv && call.InPlace {
		for i := range counts {
			counts[i] = counts[min(i, i%p*p+i/p)]
		}
	}
	return counts
}

// placements is the number of placements that a draft can name, none included.
const placements = 8

func placement(d draft) []int {
	n, random := d.ranks, rand.New(rand.NewPCG(uint64(d.salt), 2))
	even := 2 // ranks a node that divide the team, if any do
	for even < n && n%even != 0 {
		even++
	}
	switch d.placement {
	case 1:
		return coll.BlockNodes(n, even)
	case 2:
		return coll.CyclicNodes(n, max(1, n/even))
	case 3:
		return coll.BlockNodes(n, 1)
	case 4:
		return coll.BlockNodes(n, 3)
	case 5:
		return coll.CyclicNodes(n, 3)
	case 6: // even nodes, permuted
		nodes := coll.BlockNodes(n, even)
		random.Shuffle(n, func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		return nodes
	case 7: // uneven nodes, permuted
		nodes := make([]int, n)
		for i := range nodes {
			nodes[i] = random.IntN(1 + bits.Len(uint(n)))
		}
		return nodes
	}
	return nil
}
