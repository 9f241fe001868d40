package calib

import (
	"cmp"
	"maps"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/model"
)

// A kind is the tiers that share one protocol and one set of curves.
type kind struct{ network, device bool }

var kinds = []kind{{false, false}, {true, false}, {false, true}, {true, true}}

func (k kind) protocols() []protocol {
	switch {
	case k.device:
		return deviceProtocols
	case k.network:
		return networkProtocols
	}
	return nodeProtocols
}

// A plan says which costs of a machine a fit may change.
type plan struct {
	*Options
	start *model.Machine
	// levels has the names of the tiers to fit, innermost first.
	levels    map[kind][]string
	protocols map[kind]protocol
	// What the trials have: collectives, of those some on the blocks of a kernel, and
	// some whose ranks share a NIC. pairs and streams have the kinds that two ranks measured.
	collectives, kernels, sharedNIC bool
	pairs, streams                  map[kind]bool
}

// newPlan finds the tiers that some trials use.
func newPlan(o *Options, start *model.Machine, trials []trial) (*plan, error) {
	p := &plan{
		Options: o, start: start, levels: map[kind][]string{}, protocols: map[kind]protocol{},
		pairs: map[kind]bool{}, streams: map[kind]bool{},
	}
	used := map[bool]map[string]bool{false: {}, true: {}}
	for i, t := range trials {
		if i > 0 && t.curve == trials[i-1].curve {
			continue
		}
		distances, err := p.survey(&t)
		if err != nil {
			return nil, err
		}
		maps.Copy(used[t.curve.Device], distances)
	}
	for _, k := range kinds {
		p.chooseLevels(k, used[k.device])
		p.protocols[k] = p.given(k.protocols()[0])
		if t := p.earlier(k); t != nil {
			p.protocols[k] = p.given(protocol{t.Rendezvous, t.EagerLimit})
		}
	}
	if len(p.levels) == 0 {
		return nil, remark.New("%s sends no message, so there is nothing to fit: give a log of 2 ranks or more",
			trials[0].curve.where())
	}
	return p, nil
}

// survey notes what a trial has, and returns the distances between its ranks.
func (p *plan) survey(t *trial) (map[string]bool, error) {
	c, seated := t.curve, t.curve.seated(p.start)
	seated.Nodes, seated.WhatIf = 0, model.WhatIf{}
	seated.Topology.Shape = model.Unshared // its network may have no tier yet
	f, err := fabric.New(seated, t.call.Nodes)
	if err != nil {
		return nil, err
	}
	distances := f.Distances()
	if c.Algorithm == nil {
		k := kind{t.nodes() > 1, c.Device}
		p.pairs[k] = true
		p.streams[k] = p.streams[k] || c.Stream
		return distances, nil
	}
	p.collectives = true
	p.sharedNIC = p.sharedNIC || !c.Device && t.nodes() > 1 && t.nodes() < c.Ranks
	if c.Device && p.start.GPU != nil && p.start.GPU.Kernel != nil {
		size, err := estimate.Of(t.program, nil)
		p.kernels = p.kernels || size.Blocks && t.call.Memory != coll.Host
		return distances, err
	}
	return distances, nil
}

// chooseLevels picks the tiers of a kind. A new machine gets all levels of a node if any was measured.
func (p *plan) chooseLevels(k kind, used map[string]bool) {
	all := p.start.AllLevels()
	inside, network := all[1:len(all)-1], model.Network.String()
	if k.network {
		if used[network] {
			p.levels[k] = []string{network}
		}
		return
	}
	whole := p.Base == nil && !k.device && slices.ContainsFunc(inside, func(l model.Level) bool { return used[l.Name] })
	for i, l := range inside {
		// The one socket of a node needs no tier of its own, nor does a level of GPUs without a ping-pong.
		tierless := i+1 < len(inside) && model.TierOf(inside[i:i+1], k.device) == nil
		if tierless && (l.Count == 1 || k.device && !p.pairs[k]) {
			used[inside[i+1].Name] = used[inside[i+1].Name] || used[l.Name]
		} else if used[l.Name] || whole {
			p.levels[k] = append(p.levels[k], l.Name)
		}
	}
}

// earlier returns a tier of a kind that an earlier fit has made, or nil.
func (p *plan) earlier(k kind) *model.Tier {
	for i := 0; i < len(p.levels[k]) && p.isRefit(); i++ {
		if t := *place(p.start, p.levels[k][i], k.device); t != nil && t.Receive != nil {
			return t
		}
	}
	return nil
}

// given returns a protocol with the eager limit that the user knows.
func (p *plan) given(choice protocol) protocol {
	choice.limit = *cmp.Or(p.EagerLimit, &choice.limit)
	return choice
}

// with returns the plan with another protocol.
func (p *plan) with(k kind, choice protocol) *plan {
	other := *p
	other.protocols = maps.Clone(p.protocols)
	other.protocols[k] = choice
	return &other
}

// place returns where a machine keeps a tier.
func place(m *model.Machine, level string, device bool) **model.Tier {
	for i := range m.Levels {
		if l := &m.Levels[i]; l.Name == level && device {
			return &l.GPUTier
		} else if l.Name == level {
			return &l.Tier
		}
	}
	tiers := &m.Tiers
	if device {
		tiers = &m.GPU.Tiers
	}
	d := model.Network
	for d.String() != level {
		d--
	}
	return &tiers[d]
}
