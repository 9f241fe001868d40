package verify

import (
	"maps"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/collsim/collsim/coll"
)

// A testCase is one call of an algorithm. It is checked as the first of a row,
// and as the one with the number later, unless that is 0.
type testCase struct {
	call     coll.Call
	settings coll.Settings
	later    int
	// plain is set for the cases of a team that have the default parameters.
	plain bool
}

// key tells cases apart.
func (c *testCase) key() (f fingerprint) {
	call := &c.call
	f.add(call.Ranks, call.Count)
	f.add(call.Root, number(call.InPlace)|int(call.Op)<<8|int(call.DType)<<16|int(call.Memory)<<24)
	f.add(call.Vector.Stride, c.later)
	if call.Hardware != (coll.Hardware{}) {
		f.add(slices.Index(sweptHardware, call.Hardware), 0)
	}
	f.add(call.Set.Start<<32|call.Set.Size, call.Set.Stride)
	for i, list := range [][]int{call.Counts, call.Nodes, call.MemoryRanks} {
		for _, n := range list {
			f.add(n, i)
		}
	}
	for name, v := range c.settings {
		var one fingerprint
		for _, letter := range name {
			one.add(int(letter), v)
		}
		f += one // in any order
	}
	return f
}

// largest returns the count, or the largest of a v-collective's.
func (c *testCase) largest() int {
	if c.call.Counts != nil {
		return slices.Max(c.call.Counts)
	}
	return c.call.Count
}

// withCount returns the case with another count. A v-collective's keep their proportions.
func (c testCase) withCount(count int) testCase {
	if c.call.Counts == nil {
		c.call.Count = count
		return c
	}
	if count == c.largest() {
		return c
	}
	scale := float64(count) / float64(max(1, c.largest()))
	c.call.Counts = slices.Clone(c.call.Counts)
	for i, n := range c.call.Counts {
		c.call.Counts[i] = int(float64(n)*scale + 0.5)
	}
	return c
}

// A draft is a case before the space's fixed values are put in.
type draft struct {
	ranks, count int
	// These are the values of the axes. The root is a member, and a later call
	// beyond sweptCalls is that much past the last index.
	root, inPlace, op, dtype, vector, memory, placement, set, spread, later, hardware int

	// ppn, if not 0, replaces the placement by nodes of that many ranks.
	ppn int

	settings coll.Settings
	// salt varies what the other fields leave open: v-counts and permutations.
	salt int
}

// build returns the case of a draft, or false if that contradicts what is fixed.
func (s *sweeper) build(d draft) (testCase, bool) {
	kind := s.alg.Collective
	call := coll.Call{
		Collective: kind, Ranks: d.ranks, InPlace: d.inPlace == 1, MPILayout: s.MPILayout,
		Op: coll.Operator(d.op), DType: coll.DType(d.dtype), Vector: vectors[d.vector], Set: d.activeSet(),
	}
	if s.alg.UsesHardware {
		call.Hardware = sweptHardware[d.hardware]
		override(&call.Hardware, s.Hardware)
	}
	override(&call.Set, s.Set)
	override(&call.InPlace, s.InPlace)
	call.InPlace = call.InPlace && kind.HasInPlace()
	if s.Vector.HasGaps(coll.MaxBytes) {
		call.Vector = s.Vector
	}
	members := call.Members()
	if members.Size < 1 || members.Size > d.ranks {
		return testCase{}, false
	}
	if kind.Rooted() {
		call.Root = members.Rank(d.root % members.Size)
		override(&call.Root, s.Root)
	}
	s.setTypes(&call)
	s.setMemory(&call, &d)
	s.setCounts(&call, &d)
	call.Nodes = d.nodes()
	if s.Nodes != nil {
		call.Nodes = s.Nodes(d.ranks)
	}
	c := testCase{call: call, settings: maps.Clone(s.fixed)}
	maps.Copy(c.settings, d.settings)
	if s.repeats {
		c.later = d.laterCall()
	}
	return c, call.Validate() == nil
}

func override[T any](value, fixed *T) {
	if fixed != nil {
		*value = *fixed
	}
}

func (d *draft) laterCall() int {
	if d.later < len(sweptCalls) {
		return sweptCalls[d.later]
	}
	return d.later - len(sweptCalls) + 1
}

// setTypes fixes the operator and the type, and changes an open one if the two do not go together.
func (s *sweeper) setTypes(call *coll.Call) {
	override(&call.Op, s.Op)
	override(&call.DType, s.DType)
	switch {
	case isDefined(call):
	case s.DType == nil:
		call.DType = coll.Int32
	case s.Op == nil:
		call.Op = coll.Sum
	}
}

// isDefined reports whether a call's operator exists for its type.
func isDefined(call *coll.Call) bool {
	switch call.Op {
	case coll.Sum, coll.Prod, coll.Avg:
		return true
	case coll.Max, coll.Min, coll.MaxLoc, coll.MinLoc:
		return call.DType < coll.Complex32
	default:
		return isInteger(call.DType)
	}
}

// memories is the number of ways in which a draft can place the buffers.
const memories = 5

func (s *sweeper) setMemory(call *coll.Call, d *draft) {
	if d.memory > 0 {
		call.Memory = coll.CUDA
	}
	for rank := 0; d.memory > 1 && d.ranks > 1 && rank < d.ranks; rank++ {
		// On the device are rank 0 alone, all others, or the odd ranks.
		if [...]bool{rank == 0, rank > 0, rank%2 == 1}[d.memory-2] {
			call.MemoryRanks = append(call.MemoryRanks, rank)
		}
	}
	override(&call.Memory, s.Memory)
	if s.MemoryRanks != nil {
		call.MemoryRanks = s.MemoryRanks
	}
}

// spreads is the number of ways in which a draft can deal a v-collective's
// counts: equal, random with zeros, of all magnitudes, and all but one zero.
const spreads = 4

func (s *sweeper) setCounts(call *coll.Call, d *draft) {
	kind := call.Collective
	if call.Members().Size == 1 && s.countIsOpen() && s.hasSizeParam() {
		// A rank that is alone issues nothing, so no limit would end its loop over tiny fragments.
		d.count = min(d.count, 1<<22)
	}
	if s.Room > 0 && s.countIsOpen() {
		d.count = min(d.count, s.Room/call.DType.Size()/call.Members().Size)
	}
	if kind.HasDispls() {
		call.Displs = s.Displs
	}
	switch {
	case !kind.HasData():
	case kind.HasCounts() && s.VCounts != nil:
		call.Counts = s.VCounts
	case kind.HasCounts() && d.spread > 0:
		call.Counts = d.unevenCounts(call)
	default:
		call.Count = d.count
	}
}

// unevenCounts returns v-counts of up to the draft's count.
func (d *draft) unevenCounts(call *coll.Call) []int {
	p, random := call.Members().Size, rand.New(rand.NewPCG(uint64(d.salt), 1))
	counts := make([]int, p)
	if call.Collective == coll.Alltoallv {
		counts = make([]int, p*p)
	}
	for i := range counts {
		if d.spread == 1 && random.IntN(4) > 0 {
			counts[i] = min(d.count, 1+int(random.Float64()*float64(d.count)))
		} else if d.spread == 2 {
			counts[i] = int(math.Pow(float64(d.count), random.Float64()*random.Float64()*1.5))
			counts[i] = min(counts[i], d.count)
		}
	}
	counts[random.IntN(len(counts))] = d.count
	if call.Collective == coll.Alltoallv && call.InPlace {
		for i := range counts {
			counts[i] = max(counts[i], counts[i%p*p+i/p])
		}
	}
	return counts
}

// activeSets is the number of sets that a draft can name: the whole team, five
// subsets with a positive, a negative and no stride, and a random one.
const activeSets = 7

func (d *draft) activeSet() coll.ActiveSet {
	p := d.ranks
	if d.set == 0 || p == 1 {
		return coll.ActiveSet{}
	}
	random := rand.New(rand.NewPCG(uint64(d.salt), 3))
	stride := 1 + random.IntN(4)
	size := 1 + random.IntN((p+stride-1)/stride)
	drawn := coll.ActiveSet{Start: random.IntN(p - (size-1)*stride), Stride: stride, Size: size}
	if random.IntN(2) == 0 {
		drawn = coll.ActiveSet{Start: drawn.Rank(size - 1), Stride: -stride, Size: size}
	}
	return [...]coll.ActiveSet{
		{Start: 1, Stride: 1, Size: p - 1},
		{Start: 1, Stride: 2, Size: p / 2},
		{Start: p - 1, Stride: -1, Size: p},
		{Start: p - 1, Stride: -3, Size: (p + 2) / 3},
		{Start: p / 2, Stride: 1, Size: 1},
		drawn,
	}[d.set-1]
}

// placements is the number of kinds of placement that a draft can name, none
// included. The values beyond number all ways to put a small team on nodes.
const placements = 13

func (d *draft) nodes() []int {
	n, random := d.ranks, rand.New(rand.NewPCG(uint64(d.salt), 2))
	even := 2 // ranks a node that divide the team, if any do
	for even < n && n%even != 0 {
		even++
	}
	if d.ppn > 0 {
		return coll.BlockNodes(n, d.ppn)
	}
	var nodes []int
	switch d.placement {
	case 0:
	case 1:
		nodes = coll.BlockNodes(n, even)
	case 2:
		nodes = coll.CyclicNodes(n, max(1, n/even))
	case 3:
		nodes = coll.BlockNodes(n, 1)
	case 4:
		nodes = coll.BlockNodes(n, 3)
	case 5:
		nodes = coll.CyclicNodes(n, 3)
	case 6: // even nodes, permuted
		nodes = coll.BlockNodes(n, even)
		random.Shuffle(n, func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	case 7: // uneven nodes, permuted
		for range n {
			nodes = append(nodes, random.IntN(1+bits.Len(uint(n))))
		}
	case 8:
		nodes = coll.BlockNodes(n, 4)
	case 9:
		nodes = coll.BlockNodes(n, 8)
	case 10: // two nodes
		nodes = coll.BlockNodes(n, (n+1)/2)
	case 11: // the last rank alone
		nodes = coll.BlockNodes(n, max(1, n-1))
	case 12: // the first rank alone
		nodes = slices.Repeat([]int{1}, n)
		nodes[0] = 0
	default: // each rank joins one of the nodes so far, or opens the next
		nodes = make([]int, n)
		for rank, digits := 1, d.placement-placements; rank < n && digits > 0; rank++ {
			nodes[rank] = min(digits%(rank+1), slices.Max(nodes)+1)
			digits /= rank + 1
		}
	}
	return nodes
}
