package sim

import (
	"errors"
	"fmt"
	"math"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim/internal/network"
)

// machine says what things cost where that depends on who does them.
type machine struct {
	*model.Machine
	network *network.Network
	tiers   [4][model.Network + 1]*model.Tier // by the flags Device and crossing, and by distance
	// envelope is the least latency at each distance. Every message is matched
	// after that long, so that none overtakes a slower one before it.
	envelope  [model.Network + 1]model.Time
	lookahead model.Time
	overhead  model.Time // the least
	// slowness is by rank, and nil if all CPUs run at their nominal speed.
	slowness []float64
}

// place returns the node of each rank: as the program says, or else as the machine does.
func place(p *coll.Program, m *model.Machine) ([]int, error) {
	for _, part := range p.Parts() {
		if part.Call.Nodes != nil {
			return part.Call.Nodes, nil
		}
	}
	return m.Place(p.Ranks())
}

func newMachine(p *coll.Program, spec *model.Machine) (*machine, error) {
	nodes, err := place(p, spec)
	if err != nil {
		return nil, err
	}
	m := &machine{Machine: spec, lookahead: model.MaxTime, overhead: model.MaxTime}
	if m.network, err = network.New(spec, nodes); err != nil {
		return nil, err
	}
	for d := range model.Network + 1 {
		overhead, shared := model.MaxTime, false
		m.envelope[d] = model.MaxTime
		for memory := range 2 {
			t := m.network.Tier(memory, d)
			m.tiers[memory][d], shared = t, shared || m.network.Shares(memory, d)
			for i := 0; t != nil && i < len(t.Pieces); i++ {
				m.envelope[d], overhead = min(m.envelope[d], t.Pieces[i].Latency), min(overhead, t.Pieces[i].Overhead)
			}
		}
		m.overhead = min(m.overhead, overhead)
		m.tiers[crossing][d] = m.crossingTier(0, d)
		m.tiers[crossing|packed.Device][d] = m.crossingTier(packed.Device, d)
		// A flow slows others from its first byte on, wherever they go.
		if !shared {
			overhead += m.envelope[d]
		}
		if m.network.Occurs(d) {
			m.lookahead = min(m.lookahead, overhead)
		}
	}
	return m, m.disturb(len(nodes))
}

func (m *machine) disturb(ranks int) error {
	highest := 0
	for rank := range m.WhatIf.SlowRanks {
		highest = max(highest, rank)
	}
	for rank := range m.WhatIf.Late {
		highest = max(highest, rank)
	}
	if highest >= ranks {
		return fmt.Errorf("rank %d cannot be slow or late in a team of %d: give 0 to %d", highest, ranks, ranks-1)
	}
	if len(m.WhatIf.SlowRanks) > 0 || m.WhatIf.Noise > 0 {
		m.slowness = make([]float64, ranks)
		for rank := range m.slowness {
			m.slowness[rank] = max(1, m.WhatIf.SlowRanks[rank])
		}
	}
	return nil
}

var errNoGPU = errors.New(
	"the machine has no gpu section, so it cannot price device memory: add one, or use a machine such as h100")

// tier returns the costs between two ranks, for a buffer with the given flags.
func (m *machine) tier(a, b int32, flags packed.Flags) *model.Tier {
	d := m.network.Distance(a, b)
	t := m.tiers[flags&(packed.Device|crossing)][d]
	if t == nil {
		fail(m.noTier(a, b, d, flags != 0))
	}
	return t
}

// eager is engine.costs on a machine.
func (m *machine) eager(a, b int32, bytes int64) (*model.Piece, model.Time) {
	d := m.network.Distance(a, b)
	if t := m.tiers[0][d]; t != nil && bytes <= t.EagerLimit {
		return t.At(bytes), m.envelope[d]
	}
	return nil, 0
}

func (m *machine) noTier(a, b int32, d model.Distance, device bool) error {
	section := "tiers"
	if device {
		section = "gpu.tiers"
		if m.GPU == nil {
			return errNoGPU
		}
	}
	return fmt.Errorf("a message between ranks %d and %d needs %s.%v, which the machine lacks: add that tier, "+
		"or place the ranks closer together", a, b, section, d)
}

// isOwnQueue reports whether the last link of a route is only the receiver's
// queue over again: it leads to a single rank, and is no slower than the message.
// Sharing it as well would slow both senders whenever two messages overlap there,
// and in a ring that delay doubles with every step.
func (m *machine) isOwnQueue(last int32, p *model.Piece) bool {
	const rounding = 1e-9
	return !m.network.Occurs(model.Socket) && m.network.Capacities[last]*float64(p.ByteGap) > 1-rounding
}

// work returns the duration of a reduction or a copy.
func (m *machine) work(kind coll.OpKind, flags packed.Flags, bytes int64) model.Time {
	spaces := flags &^ packed.Packs
	switch {
	case spaces == 0 && kind == coll.OpReduce:
		return m.Reduce.For(bytes)
	case spaces == 0:
		return m.Copy.For(bytes)
	case m.GPU == nil:
		fail(errNoGPU)
	case kind == coll.OpReduce:
		return m.GPU.Launch + m.GPU.Reduce.For(bytes)
	}
	transfer := [...]*model.Transfer{
		packed.Device: &m.GPU.HostToDevice, packed.FromDevice: &m.GPU.DeviceToHost,
		packed.Device | packed.FromDevice: &m.GPU.DeviceToDevice,
	}[spaces]
	if flags&packed.Packs != 0 {
		return m.GPU.Launch + transfer.Latency + transfer.ByteGap.For(bytes)
	}
	return transfer.Latency + transfer.ByteGap.For(bytes)
}

// uniform returns a number between 0 and 1 that depends on the seed and the arguments alone.
func (m *machine) uniform(rank int32, t model.Time) float64 {
	return (float64(network.Hash(m.WhatIf.Seed, int64(rank), int64(t))>>12) + 0.5) / (1 << 52)
}

// arrival returns when a rank enters the call.
func (m *machine) arrival(rank int32) model.Time {
	if m.WhatIf.Skew == 0 {
		return m.WhatIf.Late[int(rank)]
	}
	return m.WhatIf.Late[int(rank)] + model.PerByte(m.uniform(rank, -1)).For(int64(m.WhatIf.Skew))
}

// stretch returns how long a rank's CPU takes for work of nominal length d that starts at t.
func (m *machine) stretch(rank int32, t, d model.Time) model.Time {
	factor := m.slowness[rank]
	if m.WhatIf.Noise > 0 {
		factor *= 1 - float64(m.WhatIf.Noise*math.Log(m.uniform(rank, t)))
	}
	return model.PerByte(factor).For(int64(d))
}
