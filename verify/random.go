package verify

import (
	"reflect"
	"slices"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/prop"

	"github.com/collsim/collsim/coll"
)

// generator draws cases of the space. They are shrunk later, together with the others.
func (s *sweeper) generator() gopter.Gen {
	most := RandomRanks
	if s.alg.UsesHardware { // each of its many channels is a whole collective
		most /= 4
	}
	return func(g *gopter.GenParameters) *gopter.GenResult {
		for range 100 {
			ranks := spread(g.Rng, s.atMost(DefaultRanks+1), s.atMost(most))
			if s.Ranks != nil {
				ranks = s.Ranks[g.Rng.Intn(len(s.Ranks))]
			}
			d := s.draw(g.Rng, ranks)
			if g.Rng.Intn(2) == 0 {
				d.set = 0
			}
			if c, ok := s.fitted(d); ok {
				return gopter.NewGenResult(c, gopter.NoShrinker)
			}
		}
		return gopter.NewEmptyResult(reflect.TypeFor[testCase]())
	}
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

// numberedInOrder returns the same placement, with the nodes numbered as their first ranks come.
func numberedInOrder(nodes []int) (renumbered []int) {
	numbers := map[int]int{}
	for _, node := range nodes {
		if _, seen := numbers[node]; !seen {
			numbers[node] = len(numbers)
		}
		renumbered = append(renumbered, numbers[node])
	}
	return renumbered
}

func (s *sweeper) simpler(c testCase) []testCase {
	var all []testCase
	offer := func(applies bool, change func(call *coll.Call)) {
		next := c
		if applies {
			change(&next.call)
			if next.call.Validate() == nil && (isDefined(&next.call) || !isDefined(&c.call)) {
				all = append(all, next)
			}
		}
	}
	offer(s.Set == nil && c.call.Set != coll.ActiveSet{}, func(call *coll.Call) {
		resize(call, call.Ranks, coll.ActiveSet{}, s)
	})
	offer(s.Nodes == nil && c.call.Nodes != nil, func(call *coll.Call) { call.Nodes = nil })
	renumbered := numberedInOrder(c.call.Nodes)
	offer(s.Nodes == nil && !slices.Equal(renumbered, c.call.Nodes), func(call *coll.Call) { call.Nodes = renumbered })
	offer(s.Hardware == nil && c.call.Hardware != coll.Hardware{}, func(call *coll.Call) {
		call.Hardware = coll.Hardware{}
	})
	offer(s.MemoryRanks == nil && c.call.MemoryRanks != nil, func(call *coll.Call) { call.MemoryRanks = nil })
	offer(s.Memory == nil && c.call.Memory != coll.Host, func(call *coll.Call) {
		call.Memory, call.MemoryRanks = coll.Host, nil
	})
	offer(s.Vector == coll.Vector{} && c.call.Vector != s.Vector, func(call *coll.Call) { call.Vector = s.Vector })
	offer(s.InPlace == nil && c.call.InPlace, func(call *coll.Call) { call.InPlace = false })
	for op := range c.call.Op {
		offer(s.Op == nil, func(call *coll.Call) { call.Op = op })
	}
	offer(s.DType == nil && c.call.DType != coll.Float32, func(call *coll.Call) { call.DType = coll.Float32 })
	offer(s.DType == nil && c.call.DType != coll.Float32 && c.call.DType != coll.Int32, func(call *coll.Call) {
		call.DType = coll.Int32
	})
	offer(s.VCounts == nil && c.call.Counts != nil, func(call *coll.Call) {
		call.Count, call.Counts = slices.Max(call.Counts), nil
	})
	if scaled, ok := retyped(c.call, coll.Float32); ok && s.DType == nil && s.countIsOpen() {
		offer(c.call.DType != coll.Float32, func(call *coll.Call) { *call = scaled }) // a threshold is often in bytes
	}
	for _, later := range smaller(c.later, 1, nil) {
		all = append(all, testCase{call: c.call, settings: c.settings, later: later})
	}
	for _, p := range s.open {
		v, given := c.settings[p.Name]
		for _, next := range p.values {
			if given && (next == p.Default || next < v && v != p.Default) {
				all = append(all, testCase{call: c.call, settings: without(c.settings, p.Param, next), later: c.later})
			}
		}
	}
	if set := c.call.Members(); s.Ranks == nil && s.Set == nil && s.Root == nil && s.Nodes == nil && s.MemoryRanks == nil {
		offer(set != (&coll.Call{Ranks: c.call.Ranks}).Members(), func(call *coll.Call) { keepOnly(call, -1) })
		for member := range min(set.Size, RandomRanks) {
			offer(c.call.Nodes != nil && c.call.Counts == nil && set.Size > 1, func(call *coll.Call) { keepOnly(call, member) })
		}
	}
	for _, ranks := range smaller(c.call.Ranks, 1, s.Ranks) {
		for kind := range activeSets - 1 {
			set := (&draft{ranks: ranks, set: kind}).activeSet()
			offer((set == coll.ActiveSet{}) == (c.call.Set == coll.ActiveSet{}) || s.Set != nil, func(call *coll.Call) {
				resize(call, ranks, set, s)
			})
		}
	}
	// One element makes a plainer report than none, so 0 stays only where it matters.
	empty := c.call.Collective.HasData() && c.call.Count == 0 && c.call.Counts == nil
	offer(empty && (s.Counts == nil || slices.Contains(s.Counts, 1)), func(call *coll.Call) { call.Count = 1 })
	for _, count := range smaller(c.call.Count, 1, s.Counts) {
		offer(count > 0, func(call *coll.Call) { call.Count = count })
	}
	if c.call.Counts != nil && s.countIsOpen() {
		for _, count := range smaller(c.largest(), 1, nil) {
			all = append(all, c.withCount(count))
		}
	}
	members := c.call.Members()
	for _, member := range smaller(members.Member(c.call.Root), 0, nil) {
		offer(s.Root == nil && c.call.Collective.Rooted(), func(call *coll.Call) { call.Root = members.Rank(member) })
	}
	return all
}

// without is like with, and leaves a parameter out if it has its default.
func without(settings coll.Settings, p *coll.Param, v int) coll.Settings {
	settings = with(settings, p, v)
	if v == p.Default {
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

// keepOnly makes a whole team of a call's members, except for one of them unless that is -1.
func keepOnly(call *coll.Call, except int) {
	old, set := *call, call.Members()
	call.Ranks, call.Set = 0, coll.ActiveSet{}
	call.Nodes, call.MemoryRanks = nil, nil
	for member := range set.Size {
		rank := set.Rank(member)
		if rank == old.Root {
			call.Root = call.Ranks
		}
		if member == except {
			continue
		}
		if old.Nodes != nil {
			call.Nodes = append(call.Nodes, old.Nodes[rank])
		}
		if slices.Contains(old.MemoryRanks, rank) {
			call.MemoryRanks = append(call.MemoryRanks, call.Ranks)
		}
		call.Ranks++
	}
	call.Nodes = numberedInOrder(call.Nodes)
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
	if s.MemoryRanks == nil && call.MemoryRanks != nil {
		kept, _ := slices.BinarySearch(call.MemoryRanks, ranks)
		call.MemoryRanks = call.MemoryRanks[:max(kept, 1)]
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
