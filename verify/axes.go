package verify

import (
	"maps"
	"math"
	"math/rand"
	"slices"

	"github.com/collsim/collsim/coll"
)

// An axis is one thing that an algorithm can see of its call. A sweep varies
// every axis that its space leaves open, whatever the algorithm declares.
type axis struct {
	// name is what a verdict calls its values.
	name string
	// size is the number of its values on a team. A draft holds one from 0, which is the plainest.
	size func(ranks int) int
	of   func(d *draft) *int
	// seen tells the values apart in a finished case.
	seen func(c *testCase) int
}

// openAxes returns those that apply to the collective. The team size, the count
// and the parameters are not among them: they have too many values to try all.
func (s *sweeper) openAxes() []axis {
	kind := s.alg.Collective
	fixed := func(n int) func(int) int { return func(int) int { return n } }
	var all []axis
	add := func(open bool, a axis) {
		if open {
			all = append(all, a)
		}
	}
	add(kind.Rooted() && s.Root == nil, axis{
		"roots", func(ranks int) int { return ranks },
		func(d *draft) *int { return &d.root },
		func(c *testCase) int { return c.call.Members().Member(c.call.Root) },
	})
	add(kind.HasInPlace() && s.InPlace == nil, axis{
		"in place and not", fixed(2),
		func(d *draft) *int { return &d.inPlace },
		func(c *testCase) int { return number(c.call.InPlace) },
	})
	add(s.Nodes == nil, axis{
		"placements", fixed(placements),
		func(d *draft) *int { return &d.placement },
		func(c *testCase) int { return int(placementMark(c.call.Nodes)) },
	})
	add(s.Set == nil && s.VCounts == nil && s.Displs == nil, axis{
		"active sets", fixed(activeSets),
		func(d *draft) *int { return &d.set },
		func(c *testCase) int { return c.call.Set.Stride },
	})
	add(kind.Reduces() && s.Op == nil, axis{
		"operators", fixed(len(coll.OperatorNames())),
		func(d *draft) *int { return &d.op },
		func(c *testCase) int { return int(c.call.Op) },
	})
	add(kind.HasData() && s.DType == nil, axis{
		"element types", fixed(len(coll.DTypeNames())),
		func(d *draft) *int { return &d.dtype },
		func(c *testCase) int { return int(c.call.DType) },
	})
	add(kind.HasData() && s.Vector == coll.Vector{}, axis{
		"datatypes with gaps", fixed(len(vectors)),
		func(d *draft) *int { return &d.vector },
		func(c *testCase) int { return c.call.Vector.Stride },
	})
	add(s.Memory == nil, axis{
		"memory spaces", fixed(memories),
		func(d *draft) *int { return &d.memory },
		func(c *testCase) int { return int(c.call.Memory) + len(c.call.MemoryRanks) },
	})
	add(s.alg.UsesHardware && s.Hardware == nil, axis{
		"kinds of hardware", fixed(len(sweptHardware)),
		func(d *draft) *int { return &d.hardware },
		func(c *testCase) int { return slices.Index(sweptHardware, c.call.Hardware) },
	})
	add(kind.HasCounts() && s.VCounts == nil, axis{
		"uneven counts", fixed(spreads),
		func(d *draft) *int { return &d.spread },
		func(c *testCase) int { return number(c.call.Counts != nil) },
	})
	add(s.repeats, axis{
		"later calls", fixed(len(sweptCalls)),
		func(d *draft) *int { return &d.later },
		func(c *testCase) int { return c.later },
	})
	return all
}

// sweptCalls are the numbers that a case's later call takes.
var sweptCalls = []int{1, 2, 3, 4, 7, 8, 16, 127, 128, 255, 256, 257, 1<<15 - 1, 1 << 15, 1<<16 - 1, 1 << 16, 1<<16 + 1}

// sweptHardware has none, then nodes with and without a switch that sums, and with many and few NICs.
var sweptHardware = []coll.Hardware{
	{},
	{GPU: coll.Ampere, Link: 240, NICs: 8, NIC: 24, AMD: true},
	{GPU: coll.Hopper, Link: 360, SwitchSums: true, NICs: 2, NIC: 48, AMD: true},
	{GPU: coll.Hopper, Link: 120, NICs: 4, NIC: 12},
	{GPU: coll.OtherGPU, Link: 12, NICs: 1, NIC: 3},
}

var vectors = []coll.Vector{{}, {Block: 1, Stride: 2}, {Block: 3, Stride: 8}}

func number(b bool) int {
	if b {
		return 1
	}
	return 0
}

func placementMark(nodes []int) (f fingerprint) {
	for _, node := range nodes[:min(len(nodes), DefaultRanks)] {
		f.add(node, 0)
	}
	return f
}

// An openParam is a parameter that the space does not fix.
type openParam struct {
	*coll.Param
	// values are those that every team size takes, the default first. The search takes more.
	values []int
}

func newOpenParam(p *coll.Param) openParam {
	values := append([]int{p.Default}, p.Try...)
	for v := range p.Choices {
		values = append(values, v)
	}
	// The ends of a wide range may multiply the operations, so they are left to the search.
	if p.Choices == nil && (p.Try == nil || p.Max == 1) && p.Max != 0 && p.Max-p.Min <= DefaultRanks {
		values = append(values, p.Min, p.Max)
	}
	return openParam{p, unique(values)}
}

// bounds returns the range that the search covers.
func (p openParam) bounds() (lo, hi int) {
	switch {
	case p.Choices != nil:
		return 0, len(p.Choices) - 1
	case p.Max != 0:
		return p.Min, p.Max
	case p.Bytes:
		return p.Min, max(p.Min, 1<<36)
	}
	return p.Min, min(p.Min, math.MaxInt/2) + 1<<16
}

// with returns settings in which a parameter has a value.
func with(settings coll.Settings, p *coll.Param, v int) coll.Settings {
	own := coll.Settings{p.Name: v}
	maps.Copy(own, settings)
	own[p.Name] = v
	if v == p.Default && p.Derive == nil {
		delete(own, p.Name)
	}
	return own
}

// scatter gives a random value to about the given share of the axes that are still at their plainest.
func (s *sweeper) scatter(d *draft, random *rand.Rand, share float64, except ...*int) {
	for _, a := range s.axes {
		if value := a.of(d); *value == 0 && !slices.Contains(except, value) && random.Float64() < share {
			*value = random.Intn(a.size(d.ranks))
		}
	}
}

// spread returns a number from lo to hi that is as likely to fall in one octave as in another.
func spread(random *rand.Rand, lo, hi int) int {
	return min(hi, int(float64(lo)*math.Pow(float64(hi+1)/float64(lo), random.Float64())))
}

// draw returns a random draft on a team.
func (s *sweeper) draw(random *rand.Rand, ranks int) draft {
	d := draft{ranks: ranks, salt: random.Intn(1 << 20)}
	d.count = spread(random, 1, []int{4 * ranks, 1 << 20, 1 << 33}[random.Intn(3)])
	if s.Counts != nil {
		d.count = s.Counts[random.Intn(len(s.Counts))]
	}
	s.scatter(&d, random, []float64{0.4, 0.85}[random.Intn(2)])
	for _, p := range s.open {
		v := p.values[random.Intn(len(p.values))]
		if lo, hi := p.bounds(); !p.Bytes && random.Intn(2) == 0 {
			v = min(lo+random.Intn(16), hi)
		}
		if v != p.Default {
			d.settings = with(d.settings, p.Param, v)
		}
	}
	return d
}
