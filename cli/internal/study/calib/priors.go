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
	usualPageFaults        model.PerByte = 250
	usualFragment                        = 8 << 10
)

// The deviations.
const (
	loose, firm, tight = 1.0, 0.7, 0.4
	// alike is for a factor on all times, or all rates: hardware that is slow in one respect is often slow in others.
	alike = 0.5
	// A level's costs are those of the one inside it, times a factor. Leaving a socket doubles them.
	levelStep, socketStep = 0.2, 0.7
	// A curve's factor changes by this much with each doubling of the size.
	curveStep = 0.2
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
		{model.RDMA, 8 << 10}, {model.RDMA, 32<<10 - 1}, {model.RDMA, 64<<10 - 1}, {model.RDMA, 256<<10 - 1},
		{model.Pushed, 64<<10 - 1}, {model.Pushed, model.Unlimited},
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
			Receive: &model.Receiver{Overhead: 50 * ns, ByteOverhead: 80}, Setup: us, Growth: 0.08,
			Pull: model.Pull{Copy: 80, Fresh: 150, Readers: 20},
		})
	case p.mover == model.Pushed:
		t = usualTier(model.Piece{Latency: 10 * us, Overhead: 5 * us, ByteGap: 800, ByteOverhead: 300},
			model.Transport{Receive: &model.Receiver{Overhead: 5 * us, ByteOverhead: 300}, Setup: 10 * us})
	default:
		t = usualTier(model.Piece{Latency: us, Overhead: 200 * ns, Gap: 20 * ns, ByteGap: 80, ByteOverhead: 50},
			model.Transport{Receive: &model.Receiver{Overhead: 100 * ns, ByteOverhead: 50}, Setup: 2 * us, Growth: 0.1})
	}
	if k.device { // no CPU copies its data
		t.Pieces[0].ByteOverhead, t.Receive.ByteOverhead = 0, 0
	}
	t.Interleaved = k.network && !k.device
	t.Rendezvous, t.EagerLimit = p.mover, p.limit
	return t
}

// usualDelay returns the share of L by which a message of some bytes is later than one of half as many.
// A network stores and forwards each packet several times, and TCP waits for its window to open.
func usualDelay(k kind, p protocol, bytes int64) float64 {
	const least = 0.02
	switch {
	case !k.network:
		return least
	case p.mover == model.Pushed:
		return least + 0.05*float64(min(bytes, usualFragment))/1000
	case bytes <= usualFragment:
		return least + 0.1*float64(bytes)/1000
	}
	return 0.1
}

// usualCrowding is what each other copy adds to a byte, in a group of so many ranks.
func usualCrowding(ranks int) model.PerByte {
	return 40 / model.PerByte(max(ranks, 1))
}

// Opposite messages of m bytes take 1 + k·m/(m + B) times as long. These are the usual k and B.
// On TCP the acknowledgements of one wait behind the data of the other, which matters from the first window on.
const usualOpposed, usualOpposedBytes, usualOpposedOnTCP = 0.6, 3e6, 6e4

// believed returns a usual tier with what a base machine says of it.
func believed(t model.Tier, base *model.Tier) model.Tier {
	if base == nil {
		return t
	}
	p := t.Pieces[0]
	small, large := base.Pieces[0], base.Pieces[len(base.Pieces)-1]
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
