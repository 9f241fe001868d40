package nccl

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// This file has the tuner's own estimates. They decide the choice, and price nothing.

// A candidate is a method with a protocol. Latencies are in µs, and rates in GB/s.
type candidate struct {
	method        method
	protocol      coll.Protocol
	latency, rate float64
	estimate      float64
}

// byProtocol has a figure for LL, LL128 and Simple.
type byProtocol [3]float64

func (b byProtocol) of(p coll.Protocol) float64 { return b[p-coll.LL] }

// latencies are those of a call, of a hop inside a node, and of one between nodes.
type latencies struct{ base, inNode, between byProtocol }

var (
	treeLatencies = latencies{byProtocol{6.8, 14, 8.4}, byProtocol{0.6, 1.25, 4}, byProtocol{5, 8.5, 14}}
	ringLatencies = latencies{byProtocol{6.6, 14, 8.4}, byProtocol{0.6, 1.9, 3.4}, byProtocol{2.7, 4, 14}}
)

// treeTenths scales a tree's rate, for calls from 64 bytes to 256 MiB.
var treeTenths = [3][23]float64{
	{10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 6, 5, 4, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10},
	{10, 10, 10, 10, 10, 9, 8, 8, 8, 7, 6, 6, 6, 6, 6, 6, 8, 9, 9, 9, 9, 10, 10},
	{9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 6, 5, 5, 5, 5, 6, 7, 8, 7, 7, 8, 9, 9},
}

// limits are the highest rates that the tuner expects: of LL in all, and of the others on each path.
type limits struct{ ll, ringLL128, treeLL128, tree float64 }

func (on *cluster) limits() limits {
	scale := min(on.nodes, 3) - 1
	l := [...]limits{{87.7, 20, 20, 24}, {39, 20, 20, 23.6}, {20.4, 20, 20, 17.8}}[scale]
	if on.GPU == coll.Hopper {
		l = [...]limits{{141, 36.7, 36.7, 38.7}, {39, 36.7, 36.7, 41.4}, {20.4, 36.7, 29, 36}}[scale]
	}
	if on.AMD {
		l.ll = [...]float64{l.ll, 22.5, 19}[scale]
	}
	return l
}

// candidates returns those that the call allows, the lowest estimate first.
func (p *plan) candidates(only method) []candidate {
	var all []candidate
	asked := askedProtocol(p.Args)
	for m := range tuned {
		if only != m && (only != tuned || !p.mayChoose(m)) {
			continue
		}
		for protocol := coll.LL; protocol <= coll.Simple; protocol++ {
			switch {
			case m.hasOnlySimple() && protocol != coll.Simple:
			case asked == protocol, asked == coll.DefaultProtocol && (protocol != coll.LL128 || p.GPU != coll.OtherGPU):
				all = append(all, p.estimate(m, protocol))
			}
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(a.estimate, b.estimate) })
	return all
}

func (p *plan) mayChoose(m method) bool {
	return m.serves(p.kind) && m.refusal(p.cluster) == nil && m.operatorRefusal(p.kind, p.Op) == nil
}

func (p *plan) estimate(m method, protocol coll.Protocol) candidate {
	c := candidate{method: m, protocol: protocol}
	ranks, gpus := float64(p.ranks), float64(p.fewest)
	levels := float64(lg(p.nodes))
	throughSwitch := 0.85 * p.switchRate * (gpus - 1) / gpus
	switch {
	case m == ring:
		c.latency, c.rate = p.ringLatency(protocol), p.ringRate(protocol)
	case m == tree:
		l := &treeLatencies
		hops := float64(p.ranks/p.nodes-1)*l.inNode.of(protocol) + levels*l.between.of(protocol)
		c.latency, c.rate = l.base.of(protocol)+2*hops, p.rateOfTree(protocol)
	case m == pat:
		c.latency, c.rate = 8+4*levels+2.8*ranks, 0.75*float64(p.paths)*p.treeRate
	case p.kind != coll.Allreduce:
		c.latency, c.rate = 25, (gpus-1)*throughSwitch
	default:
		most := [...]float64{60, 57.7, 45.5}[min(p.nodes, 3)-1]
		c.latency, c.rate = 25+41.8*levels, gpus*min(2*throughSwitch, most)*ranks/float64(p.ringSteps())
	}
	c.estimate = c.latency + float64(p.total)/(1000*c.rate)
	return c
}

func (p *plan) ringSteps() int {
	switch {
	case p.kind == coll.Allreduce:
		return 2 * (p.ranks - 1)
	case p.kind.HasBlocks():
		return p.ranks - 1
	}
	return p.ranks
}

func (p *plan) ringRate(protocol coll.Protocol) float64 {
	paths, most := float64(p.paths), p.limits()
	all := paths * p.rate
	bus := byProtocol{min(all/2, most.ll), min(0.92*all, paths*most.ringLL128), all}.of(protocol)
	return bus * float64(p.ranks) / float64(p.ringSteps())
}

func (p *plan) ringLatency(protocol coll.Protocol) float64 {
	l := &ringLatencies
	base := l.base.of(protocol)
	inNode, between := l.inNode.of(protocol), l.between.of(protocol)
	if p.kind.Rooted() {
		switch p.nodes {
		case 1:
			return base + inNode
		case p.ranks:
			return base + between
		}
		return base + float64(p.ranks)*between
	}
	if p.nodes == p.ranks {
		between = treeLatencies.between.of(protocol)
	}
	if p.nodes > 1 { // the host's thread for the network bounds every step
		least := byProtocol{1, 1, 3}.of(protocol)
		if p.AMD {
			least *= 2
		}
		inNode = max(inNode, least)
	}
	crossings := p.nodes - 1
	if p.kind == coll.Allreduce {
		crossings *= 2
	}
	latency := base + float64(p.ringSteps()-crossings)*inNode + float64(crossings)*between
	if protocol == coll.Simple && p.kind == coll.Allreduce && p.nodes > 1 && p.total >= 64*p.channels*p.ranks {
		latency *= 1.4
	}
	return latency
}

func (p *plan) rateOfTree(protocol coll.Protocol) float64 {
	paths, most := float64(p.paths), p.limits()
	all := min(0.92*paths*p.treeRate, paths*most.tree)
	payload := 15.0 / 16
	if p.nodes == 1 {
		payload = 7.0 / 9
	}
	rate := byProtocol{min(all/3.8, most.ll), min(all*payload, paths*most.treeLL128), all}.of(protocol) / 2
	if p.nodes > 1 { // one GPU holds all of a node's network links
		rate *= 0.85
	}
	tenths := &treeTenths[protocol-coll.LL]
	if i := lg(p.total) - 6; i >= 0 && i < len(tenths) {
		rate *= tenths[i] / 10
	}
	return rate
}

func (c candidate) String() string {
	return fmt.Sprintf("%s:proto=%v", methods[c.method].name, c.protocol)
}

// explain returns the tuner's choice, and its estimates of that and of the closest rivals.
func explain(kind coll.Collective, ranks int, a coll.Args) (name, reason string) {
	if ranks == 1 || a.Count == 0 {
		return methods[ring].name, "there is nothing to send"
	}
	p := newPlan(kind, ranks, a, tuned)
	all := p.candidates(tuned)
	best := all[0]
	reason = fmt.Sprintf("NCCL's tuner estimates %.1f µs (%.1f µs + %s at %.0f GB/s)",
		best.estimate, best.latency, units.Volume(float64(p.total)), best.rate)
	for i, rival := range all[1:min(3, len(all))] {
		reason += fmt.Sprintf("%s %.1f µs for %v", []string{", against", " and"}[i], rival.estimate, rival)
	}
	reason += "; it runs on " + units.Plural(p.shares(), "channel")
	if a.Hardware == (coll.Hardware{}) {
		reason += "; the hardware is taken for a DGX H100"
	}
	return best.String(), reason
}
