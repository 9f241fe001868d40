package calib

import (
	"cmp"
	"math"

	"github.com/collsim/collsim/model"
)

// This file has what a fit believes before it has seen a measurement: the costs of common
// hardware and libraries, and by how much the logarithm of each may differ from that.

const (
	ns = model.Nanosecond
	us = model.Microsecond

	usualReduce, usualCopy model.PerByte = 150, 100
	usualFragment                        = 8 << 10
)

var usualPageFaults = model.PerByte(tune("faults", 250))

// The deviations.
var (
	loose = 1.0
	firm  = 0.7
	// A level's costs are those of the one inside it, times a factor.
	levelStep, levelDeviation = 0.2, 0.4
	// A curve's factor changes by this much with each doubling of the size.
	curveStep = tune("step", 0.2)
)

// A protocol is the part of a tier that a fit has to choose, and cannot approach in small steps.
type protocol struct {
	mover model.Mover
	limit int64
}

// The protocols that a fit tries, the most common first. Rendezvous starts at these sizes
// in UCX, in Open MPI's shared memory and TCP, and in MPICH.
var (
	networkProtocols = []protocol{
		{model.RDMA, 8 << 10}, {model.Pushed, 64<<10 - 1}, {model.RDMA, 64<<10 - 1}, {model.RDMA, 256<<10 - 1},
		{model.Pushed, model.Unlimited},
	}
	nodeProtocols = []protocol{
		{model.Pulled, 8 << 10}, {model.Pulled, 4<<10 - 1}, {model.Pulled, 64<<10 - 1}, {model.Pulled, 256<<10 - 1},
		{model.Pushed, model.Unlimited},
	}
	deviceProtocols = []protocol{{model.RDMA, 8 << 10}, {model.RDMA, 0}}
)

func usualTier(first model.Piece, t model.Transport) model.Tier {
	t.Fragment = usualFragment
	return model.Tier{Pieces: []model.Piece{first}, Transport: t}
}

// usual returns the typical tier of a kind with a protocol. A network that CPUs push data through is TCP.
func usual(k kind, p protocol) model.Tier {
	var t model.Tier
	switch {
	case !k.network && !k.device:
		t = usualTier(model.Piece{Latency: 80 * ns, Overhead: 50 * ns, ByteOverhead: 50}, model.Transport{
			Receive: &model.Receiver{Overhead: 50 * ns, ByteOverhead: 80}, Setup: us, Growth: tune("load", 0.05),
			Pull: model.Pull{Copy: 80, Fresh: model.PerByte(tune("fresh", 150)), Readers: model.PerByte(tune("readers", 20))},
		})
	case p.mover == model.Pushed:
		t = usualTier(model.Piece{Latency: 10 * us, Overhead: 5 * us, ByteGap: 800, ByteOverhead: 300},
			model.Transport{Receive: &model.Receiver{Overhead: 5 * us, ByteOverhead: 300}, Setup: 10 * us})
	default:
		t = usualTier(model.Piece{Latency: us, Overhead: 200 * ns, Gap: 20 * ns, ByteGap: 80, ByteOverhead: 120},
			model.Transport{Receive: &model.Receiver{Overhead: 100 * ns, ByteOverhead: 100}, Setup: 2 * us, Growth: tune("grow", 0.05)})
	}
	t.Interleaved = k.network && !k.device && tune("inter", 1) > 0
	t.Rendezvous, t.EagerLimit = p.mover, p.limit
	return t
}

// usualCrowding is what each other copy adds to a byte, in a group of so many ranks.
func usualCrowding(ranks int) model.PerByte {
	return model.PerByte(tune("crowd", 40)) / model.PerByte(max(ranks, 1))
}

// Opposite messages of m bytes take 1 + k·m/(m + B) times as long. These are the usual k and B.
var usualOpposed, usualOpposedBytes = tune("opp", 0.3), 2e6

// believed returns a usual tier with what a base machine says of it.
func believed(t model.Tier, base *model.Tier) model.Tier {
	if base == nil {
		return t
	}
	p, small, large := t.Pieces[0], base.Pieces[0], base.Pieces[len(base.Pieces)-1]
	p.Latency, p.Overhead = cmp.Or(small.Latency, p.Latency), cmp.Or(small.Overhead, p.Overhead)
	p.Gap, p.ByteOverhead = cmp.Or(small.Gap, p.Gap), cmp.Or(small.ByteOverhead, p.ByteOverhead)
	rate := max(large.ByteGap*model.PerByte(base.BySize.Wire.At(math.MaxInt64)), large.ByteOverhead/2)
	if p.ByteGap > 0 {
		p.ByteGap = cmp.Or(large.ByteGap*model.PerByte(base.BySize.Wire.At(math.MaxInt64)), p.ByteGap)
	}
	t.Pieces, t.Shared = []model.Piece{p}, base.Shared
	t.Receive = cmp.Or(base.Receive, &model.Receiver{Overhead: p.Overhead, ByteOverhead: t.Receive.ByteOverhead})
	t.Setup, t.Growth = cmp.Or(base.Setup, t.Setup), cmp.Or(base.Growth, t.Growth)
	if base.Rendezvous == model.Pulled {
		t.Pull = base.Pull
	} else if rate > 0 {
		t.Pull.Copy, t.Pull.Fresh = rate, rate*t.Pull.Fresh/t.Pull.Copy
	}
	return t
}
