package verify

import (
	"maps"
	"math"
	"math/rand"
	"reflect"
	"slices"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/prop"

	"github.com/collsim/collsim/coll"
)

// generator draws cases of the space. They are shrunk later, together with the others.
func (s *sweeper) generator() gopter.Gen {
	return func(g *gopter.GenParameters) *gopter.GenResult {
		for range 100 {
			if c, ok := s.build(s.draw(g.Rng)); ok {
				return gopter.NewGenResult(c, gopter.NoShrinker)
			}
		}
		return gopter.NewEmptyResult(reflect.TypeFor[testCase]())
	}
}

func (s *sweeper) draw(random *rand.Rand) draft {
	// spread is as likely to fall in one octave as in another.
	spread := func(lo, hi int) int { return int(float64(lo) * math.Pow(float64(hi+1)/float64(lo), random.Float64())) }
	d := draft{ranks: spread(DefaultRanks+1, RandomRanks), salt: random.Intn(1 << 20), inPlace: random.Intn(2) == 1, settings: coll.Settings{}}
	if s.Ranks != nil {
		d.ranks = s.Ranks[random.Intn(len(s.Ranks))]
	}
	if d.count = spread(1, []int{4 * d.ranks, 1 << 20, 1 << 33}[random.Intn(3)]); s.Counts != nil {
		d.count = s.Counts[random.Intn(len(s.Counts))]
	} else {
		d.dtype = []coll.DType{coll.Float32, coll.Uint8, coll.Float64}[random.Intn(3)]
	}
	d.root, d.avg = random.Intn(d.ranks), s.alg.Collective.Reduces() && random.Intn(3) == 0
	if stride := 1 + random.Intn(4); s.VCounts == nil && random.Intn(3) == 0 {
		size := 1 + random.Intn((d.ranks+stride-1)/stride)
		d.set = coll.ActiveSet{Start: random.Intn(d.ranks - (size-1)*stride), Stride: stride, Size: size}
		if random.Intn(2) == 0 {
			d.set = coll.ActiveSet{Start: d.set.Rank(size - 1), Stride: -stride, Size: size}
		}
	}
	if s.variesPlacement() {
		d.placement = random.Intn(placements)
	}
	for _, p := range s.open {
		v := p.values[random.Intn(len(p.values))]
		if p.Max == 0 && p.Choices == nil && !p.Bytes && random.Intn(2) == 0 {
			v = p.Min + random.Intn(16)
		}
		if v != p.Default {
			d.settings[p.Name] = v
		}
	}
	return d
}

// shrinker offers the cases of the space that are simpler than one in some way, the simplest first.
func (s *sweeper) shrinker(value any) gopter.Shrink {
	simpler := s.simpler(value.(testCase))
	return func() (any, bool) {
		if len(simpler) == 0 {
			return nil, false
		}
		next := simpler[0]
		simpler = simpler[1:]
		return next, true
	}
}

func (s *sweeper) simpler(c testCase) []testCase {
	var all []testCase
	offer := func(applies bool, change func(call *coll.Call)) {
		next := c
		if applies {
			if change(&next.call); next.call.Validate() == nil {
				all = append(all, next)
			}
		}
	}
	offer(s.Set == nil && c.call.Set != coll.ActiveSet{}, func(call *coll.Call) { resize(call, call.Ranks, coll.ActiveSet{}, s) })
	offer(s.Nodes == nil && c.call.Nodes != nil, func(call *coll.Call) { call.Nodes = nil })
	offer(s.MemoryRanks == nil && c.call.MemoryRanks != nil, func(call *coll.Call) { call.MemoryRanks = nil })
	offer(s.InPlace == nil && c.call.InPlace, func(call *coll.Call) { call.InPlace = false })
	offer(s.Op == nil && c.call.Op != coll.Sum, func(call *coll.Call) { call.Op = coll.Sum })
	offer(s.DType == nil && c.call.DType != coll.Float32, func(call *coll.Call) { call.DType = coll.Float32 })
	offer(s.VCounts == nil && c.call.Counts != nil, func(call *coll.Call) { call.Count, call.Counts = slices.Max(call.Counts), nil })
	for _, p := range s.open {
		v, given := c.settings[p.Name]
		for _, next := range p.values {
			if given && (next == p.Default || next < v && v != p.Default) {
				all = append(all, testCase{c.call, with(c.settings, p.Param, next)})
			}
		}
	}
	for _, ranks := range smaller(c.call.Ranks, 1, s.Ranks) {
		for _, set := range s.activeSets(ranks) {
			offer((set == coll.ActiveSet{}) == (c.call.Set == coll.ActiveSet{}) || s.Set != nil, func(call *coll.Call) { resize(call, ranks, set, s) })
		}
	}
	// One element makes a plainer report than none, so 0 stays only where it matters.
	empty := c.call.Collective.HasData() && c.call.Count == 0 && c.call.Counts == nil
	offer(empty && (s.Counts == nil || slices.Contains(s.Counts, 1)), func(call *coll.Call) { call.Count = 1 })
	for _, count := range smaller(c.call.Count, 1, s.Counts) {
		offer(count > 0, func(call *coll.Call) { call.Count = count })
	}
	members := c.call.Members()
	for _, member := range smaller(members.Member(c.call.Root), 0, nil) {
		offer(s.Root == nil && c.call.Collective.Rooted(), func(call *coll.Call) { call.Root = members.Rank(member) })
	}
	return all
}

func with(settings coll.Settings, p *coll.Param, v int) coll.Settings {
	settings = maps.Clone(settings)
	if settings[p.Name] = v; v == p.Default {
		delete(settings, p.Name)
	}
	return settings
}

// smaller returns ascending numbers from least to below n: those allowed, or
// else all the small ones and then ever closer to n.
func smaller(n, least int, allowed []int) []int {
	if allowed != nil {
		return slices.DeleteFunc(slices.Sorted(slices.Values(allowed)), func(v int) bool { return v >= n })
	}
	var values []int
	for v := least; v < min(n, 17); v++ {
		values = append(values, v)
	}
	for gap := n / 2; gap > 0; gap /= 2 {
		if n-gap >= 17 {
			values = append(values, n-gap)
		}
	}
	return values
}

// resize moves a call to another team, keeping as much of the rest as fits.
func resize(call *coll.Call, ranks int, set coll.ActiveSet, s *sweeper) {
	before := call.Members()
	root := before.Member(call.Root)
	call.Ranks, call.Set = ranks, set
	override(&call.Set, s.Set)
	after := call.Members()
	if call.Collective.Rooted() && s.Root == nil {
		call.Root = after.Rank(min(root, after.Size-1))
	}
	if s.Nodes != nil {
		call.Nodes = s.Nodes(ranks)
	} else if call.Nodes != nil {
		call.Nodes = call.Nodes[:ranks]
	}
	if call.Counts == nil || s.VCounts != nil || after.Size > before.Size {
		return
	}
	counts := call.Counts[:after.Size:after.Size]
	for row := 1; row < after.Size && call.Collective == coll.Alltoallv; row++ {
		counts = append(counts, call.Counts[row*before.Size:][:after.Size]...)
	}
	call.Counts = counts
}

// forAll has gopter test a property on n cases from gen. It returns the
// smallest failing case that it can shrink to, if it finds one.
func forAll(gen gopter.Gen, n int, seed int64, holds func(testCase) bool) (testCase, bool) {
	parameters := gopter.DefaultTestParametersWithSeed(seed)
	parameters.MinSuccessfulTests, parameters.MaxShrinkCount = n, 500
	var last testCase // gopter's last failure is its smallest
	result := prop.ForAll(func(c testCase) bool {
		ok := holds(c)
		if !ok {
			last = c
		}
		return ok
	}, gen).Check(parameters)
	return last, result.Status == gopter.TestFailed
}

// shrink returns the smallest case, starting from c, for which fails holds.
func (s *sweeper) shrink(c testCase, fails func(testCase) bool) testCase {
	only := func(*gopter.GenParameters) *gopter.GenResult { return gopter.NewGenResult(c, s.shrinker) }
	if smallest, ok := forAll(only, 1, 0, func(c testCase) bool { return !fails(c) }); ok {
		return smallest
	}
	return c
}
