// Package fabric compiles a machine and a placement into one table, which tells
// what a message between any two ranks costs and what it uses on its way. The
// simulator, the lower bounds, the link figures and fitting all read it.
//
// A [Path] has the costs. A port is a pair of queues that belongs to one rank, and
// a [Link] is a rate that messages share. docs/machines.md has the rules.
package fabric

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// A Fabric is a machine with a job on it. Only its routes are not safe for concurrent use.
type Fabric struct {
	Machine *model.Machine
	// Uniform is set for a uniform model, which knows neither placement nor device memory.
	Uniform bool
	// Nodes has the node of each rank. If it is nil, each has its own.
	Nodes []int
	// Levels are all of the machine's, innermost first. A distance is an index into them.
	Levels []model.Level
	// Paths are by distance and memory.
	Paths [][memories]Path
	// Ports is how many each rank has. Port 0 is its memory.
	Ports int
	// Capacities has the rate of each link in bytes a picosecond. It is nil if nothing is shared.
	Capacities []float64
	// Reaches tells whether L depends on how far apart two nodes are.
	Reaches bool

	nodes, fullest int // how many are in use, and the most ranks on one
	seating        model.Seating
	seats          []seat // by rank
	// An address has a rank's node, and below that its group at each level, outermost
	// first. So the highest bit in which two differ tells their distance. There are
	// none if each rank has its own node.
	addresses []uint64
	byBit     [65]uint8
	outermost int // the distance between nodes

	network
	blocks []block
	// gpuRate is that of a rank's link to the other GPUs. It is 0 unless those are links, from firstGPULink on.
	gpuRate      float64
	firstGPULink int
}

// A seat is a rank's place among those of its node, and the rail of its own NIC.
type seat struct{ index, rail int32 }

// For returns the fabric of a program on a model other than loggopsim. The ranks
// are where the program says, or else where the machine puts them. Of the Hockney
// model, whose network has other rules, the fabric has only the cost of reductions.
func For(p *coll.Program, m model.Model) (*Fabric, error) {
	switch m := m.(type) {
	case model.Hockney:
		return For(p, model.LogGP{Gamma: m.Gamma, EagerLimit: model.Unlimited})
	case model.LogGP:
		f := &Fabric{Machine: m.Machine(), Uniform: true, nodes: p.Ranks(), fullest: 1}
		return f, f.compile()
	case *model.Machine:
		nodes, err := nodesOf(p, m)
		if err != nil {
			return nil, err
		}
		return New(m, nodes)
	}
	return nil, fmt.Errorf("the model %v has no fabric: use loggp or a machine", m)
}

func nodesOf(p *coll.Program, m *model.Machine) ([]int, error) {
	for _, part := range p.Parts() {
		if part.Call.Nodes != nil {
			return part.Call.Nodes, nil
		}
	}
	return m.Place(p.Ranks())
}

// New returns the fabric of a machine with each rank on the given node.
func New(m *model.Machine, nodes []int) (*Fabric, error) {
	f := &Fabric{Machine: m, Nodes: nodes, nodes: slices.Max(nodes) + 1}
	if most := cmp.Or(m.Nodes, coll.MaxRanks); slices.Min(nodes) < 0 || f.nodes > most {
		return nil, fmt.Errorf("the placement uses nodes %d to %d, and the machine has %s: "+
			"put more ranks on each, or raise the machine's nodes", slices.Min(nodes), f.nodes-1, units.Plural(most, "node"))
	}
	held := make([]int32, f.nodes)
	f.seats = make([]seat, len(nodes))
	for rank, node := range nodes {
		f.seats[rank].index = held[node]
		held[node]++
	}
	f.fullest = int(slices.Max(held))
	return f, f.compile()
}

func (f *Fabric) compile() error {
	f.Levels = f.Machine.AllLevels()
	f.outermost = len(f.Levels) - 1
	f.seating = f.Machine.Seating(f.fullest)
	f.addPaths()
	if err := f.addNetwork(); err != nil {
		return err
	}
	f.addGroupLinks()
	f.addGPULinks()
	f.addPorts()
	if f.fullest > 1 {
		f.seatRanks()
	}
	return f.rateLinks()
}

// seatRanks gives each rank its address and its rail.
func (f *Fabric) seatRanks() {
	inNode := make([]uint64, f.fullest)
	width := 0
	f.byBit[0] = 1
	for d := 1; d < f.outermost-1; d++ {
		count := f.Levels[d].Count
		siblings := count / f.Levels[d+1].Count
		for i := range inNode {
			inNode[i] |= uint64(f.seating.Group(i, count)%siblings) << width
		}
		for range bits.Len(uint(siblings - 1)) {
			width++
			f.byBit[width] = uint8(d + 1)
		}
	}
	for bit := width + 1; bit < len(f.byBit); bit++ {
		f.byBit[bit] = uint8(f.outermost)
	}
	f.addresses = make([]uint64, len(f.Nodes))
	for rank, node := range f.Nodes {
		s := &f.seats[rank]
		s.rail = int32(f.seating.Group(int(s.index), f.rails))
		f.addresses[rank] = uint64(node)<<width | inNode[s.index]
	}
}

// Distance returns the innermost level that two ranks share.
func (f *Fabric) Distance(a, b int32) int {
	switch {
	case a == b:
		return 0
	case f.addresses == nil:
		return f.outermost
	}
	return int(f.byBit[bits.Len64(f.addresses[a]^f.addresses[b])])
}

// Path returns the costs of a message between two ranks.
func (f *Fabric) Path(a, b int32, memory Memory) *Path {
	return &f.Paths[f.Distance(a, b)][memory%memories]
}

// MayOccur reports whether the job's nodes are many or full enough for a distance.
func (f *Fabric) MayOccur(distance int) bool {
	switch distance {
	case 0:
		return true
	case f.outermost:
		return f.nodes > 1
	}
	return f.fullest > 1 && f.Levels[distance].Count != f.Levels[distance-1].Count
}

// Distances returns the names of the levels that are the distance of two different ranks.
func (f *Fabric) Distances() map[string]bool {
	found := map[string]bool{}
	if f.addresses == nil && len(f.Nodes) != 1 && f.nodes > 1 {
		found[f.Levels[f.outermost].Name] = true
	}
	// Wherever two ranks are some distance apart, two neighbours in this order are too.
	sorted := slices.Sorted(slices.Values(f.addresses))
	for i := 1; i < len(sorted); i++ {
		found[f.Levels[f.byBit[bits.Len64(sorted[i-1]^sorted[i])]].Name] = true
	}
	return found
}

// Hash mixes three numbers into 64 bits that look random.
func Hash(seed, a, b int64) uint64 {
	h := uint64(0)
	for _, v := range [...]int64{seed, a, b} {
		h += uint64(v) + 0x9e3779b97f4a7c15
		h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
		h = (h ^ h>>27) * 0x94d049bb133111eb
		h ^= h >> 31
	}
	return h
}
