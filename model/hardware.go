package model

import (
	"cmp"

	"github.com/collsim/collsim/coll"
)

// Hardware returns what a library would find out about a node, for [coll.Call.Hardware].
func (m *Machine) Hardware() coll.Hardware {
	tiers := &m.Tiers
	if m.GPU != nil {
		tiers = &m.GPU.Tiers
	}
	h := coll.Hardware{
		Link: gigabytes(fastestOf(tiers.At(Node))),
		NICs: max(1, m.NIC.Rails),
		NIC:  gigabytes(cmp.Or(m.NIC.ByteGap, fastestOf(tiers[Network]))),
	}
	if m.GPU != nil && m.GPU.Kernel != nil {
		h.GPU, h.AMD = m.GPU.Kernel.Generation, m.GPU.Kernel.AMD
		h.SwitchSums = m.GPU.Kernel.Switch != Transfer{}
	}
	return h
}

func fastestOf(t *Tier) PerByte {
	if t == nil || len(t.Pieces) == 0 {
		return 0
	}
	return t.fastest()
}

// gigabytes returns a rate in whole GB/s, rounded down.
func gigabytes(cost PerByte) int {
	const rounding = 1e-6
	return int(min(max(1, 1000/float64(cost)+rounding), coll.MaxHardware))
}
