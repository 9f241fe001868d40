package calib

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/model"
)

// A Level is a part of a node, with the number of ranks that share one.
type Level struct {
	Name  string
	Ranks int
}

// shaped returns a copy of the base, or an empty machine, with the shape that the options give.
func (o *Options) shaped(curves []Curve) (*model.Machine, error) {
	m := *cmp.Or(o.Base, &model.Machine{})
	if o.RanksPerNode > 0 {
		m.RanksPerNode, m.Map = o.RanksPerNode, nil
	}
	for i := 0; i < len(curves) && o.RanksPerNode == 0 && o.Base == nil; i++ {
		m.RanksPerNode = max(m.RanksPerNode, curves[i].PerNode, mostOnANode(curves[i].Nodes))
	}
	m.Sockets = cmp.Or(o.Sockets, m.Sockets)
	m.Levels = slices.Clone(m.Levels)
	cores := max(m.RanksPerNode, m.Cores)
	for _, l := range o.Levels {
		if cores < l.Ranks || cores%l.Ranks != 0 {
			return nil, remark.New("%v has %d ranks share each %s, and a node has %d: "+
				"correct that, or give the cores of a node with %v", LevelsOption, l.Ranks, l.Name, cores, RanksPerNodeOption)
		}
		own := slices.IndexFunc(m.Levels, func(old model.Level) bool { return old.Name == l.Name })
		switch count := cores / l.Ranks; {
		case l.Name == model.Socket.String():
			m.Sockets = count
		case count == 1:
			return nil, remark.New("%v has all %d ranks of a node share each %s: leave that level out",
				LevelsOption, cores, l.Name)
		case own >= 0:
			m.Levels[own].Count = count
		default:
			m.Levels = append(m.Levels, model.Level{Name: l.Name, Count: count})
		}
	}
	if o.Levels == nil {
		return &m, nil
	}
	priced := m
	priced.Tiers[model.Network] = model.Default().Machine().Tiers[model.Network]
	if err := priced.Validate(); err != nil {
		return nil, remark.New("%v: %v", LevelsOption, err)
	}
	return &m, nil
}

func mostOnANode(nodes []int) (most int) {
	counts := map[int]int{}
	for _, node := range nodes {
		counts[node]++
		most = max(most, counts[node])
	}
	return most
}

// spansNodes reports whether a curve is known to have ranks on several nodes.
func spansNodes(c Curve) bool {
	return c.Algorithm == nil && c.level() == model.Network.String() || mostOnANode(c.Nodes) < len(c.Nodes)
}

// idleShape notes what of the shape a check has no use for.
func (o *Options) idleShape(curves []Curve) (notes []remark.Remark) {
	some := func(is func(c Curve) bool) bool { return slices.ContainsFunc(curves, is) }
	placed := func(c Curve) bool { return c.Nodes == nil || mostOnANode(c.Nodes) == min(o.RanksPerNode, c.Ranks) }
	if o.RanksPerNode > 0 && !some(func(c Curve) bool { return c.Algorithm != nil && placed(c) }) {
		notes = append(notes, remark.New("%v does not place the ranks: the logs do, or %v for two ranks",
			RanksPerNodeOption, TiersOption))
	}
	if o.Sockets > 0 && !some(func(c Curve) bool { return c.Algorithm != nil || c.level() == model.Node.String() }) {
		notes = append(notes, remark.New("%v changes no time of these logs", SocketsOption))
	}
	return notes
}

// roomyNode is the ranks on a machine of one node whose size no one gave.
const roomyNode = 1024

// startMachine completes the shape of a machine without a base, and gives it estimates for local work.
func (f *fitter) startMachine(curves []Curve) error {
	m := f.start
	pairs, network := map[string]bool{}, false
	for i := range curves {
		switch c := &curves[i]; {
		case c.Algorithm == nil:
			pairs[c.level()] = true
		case c.Nodes == nil && m.RanksPerNode == 0:
			return remark.New("%s does not say how its ranks lay on nodes: add %v, or %v",
				c.where(), RanksPerNodeOption, BaseOption)
		case c.Nodes == nil && c.Ranks > m.RanksPerNode, spansNodes(*c):
			network = true
		}
	}
	network = network || pairs[model.Network.String()]
	bySocket := slices.ContainsFunc(curves, func(c Curve) bool { return c.DealOver == model.Socket.String() })
	twoSockets := bySocket || pairs[model.Socket.String()] && pairs[model.Node.String()]
	if twoSockets && m.RanksPerNode == 0 && !network {
		return remark.New("with a socket and a node tier, a message's cost depends on where a socket ends: "+
			"add %v with the cores of a node", RanksPerNodeOption)
	}
	if twoSockets && m.Sockets == 0 {
		m.Sockets = 2
		f.note("a node is taken to have 2 sockets; %v says otherwise", SocketsOption)
	}
	switch {
	case !network:
		m.Nodes, m.RanksPerNode = 1, cmp.Or(m.RanksPerNode, roomyNode)
		f.note("nothing was measured between nodes, so the machine is one node, of up to %d ranks", m.RanksPerNode)
	case m.RanksPerNode == 0:
		f.note("each rank has a node to itself, and the nodes share one switch; %v says otherwise", RanksPerNodeOption)
	}
	m.Reduce, m.Copy = usualReduce, usualCopy
	m.Tiers[model.Self] = &model.Tier{EagerLimit: model.Unlimited, Pieces: []model.Piece{
		{Overhead: 20 * model.Nanosecond, ByteOverhead: usualCopy / 2},
	}}
	if slices.ContainsFunc(curves, func(c Curve) bool { return c.Device }) {
		return f.addGPUs()
	}
	return nil
}

// usualGPUs is the preset that a fit of device memory starts from.
const usualGPUs = "h100"

// addGPUs gives each rank a GPU and a NIC, with estimates for all that the curves leave open.
func (f *fitter) addGPUs() error {
	usual, err := model.Preset(usualGPUs)
	if err != nil {
		return err
	}
	m := f.start
	m.GPU, m.Ports = usual.GPU, usual.Ports
	m.Tiers[model.Node], m.Tiers[model.Network] = usual.Tiers[model.Node], usual.Tiers[model.Network]
	if m.Nodes != 1 && m.RanksPerNode > 1 {
		m.NIC.Rails, m.NIC.Crossing = min(m.RanksPerNode, usual.NIC.Rails), usual.NIC.Crossing
	}
	f.note("each GPU is taken to have a NIC, and what was not measured to be as on the %s preset; %v says otherwise",
		usualGPUs, BaseOption)
	return nil
}
