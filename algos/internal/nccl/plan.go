package nccl

import (
	"cmp"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

const (
	// slots is how many a connection has.
	slots = 8
	// leastShare is the least traffic, in bytes, for which a call takes a further channel.
	leastShare = 16 << 10
	// nvlsChannels is how many channels the switch's algorithms have.
	nvlsChannels = 16
)

// A plan is how a call is cut. Sizes are in bytes.
type plan struct {
	coll.Args
	cluster
	kind     coll.Collective
	method   method
	protocol coll.Protocol
	// vector is the whole vector or one rank's block, and total all of the data.
	vector, total int
	// share is what a channel takes of vector, and most the number of channels that there are.
	share, most int
}

// newPlan settles what the parameters leave open.
func newPlan(kind coll.Collective, ranks int, a coll.Args, m method) *plan {
	p := &plan{Args: a, cluster: newCluster(ranks, a), kind: kind, vector: a.Count * a.DType.Size()}
	p.total = p.vector
	weight := 1
	switch {
	case kind.HasBlocks():
		p.total *= ranks
		weight = ranks
	case kind == coll.Allreduce:
		weight = 2
	}
	best := p.candidates(m)[0]
	p.method, p.protocol = best.method, best.protocol
	if p.protocol == coll.LL {
		weight *= 4
	}
	p.most = p.channels
	if p.method == nvls || p.method == nvlsTree {
		p.most = nvlsChannels
	}
	wanted := cmp.Or(a.Params.Int("channels"), p.channelsWanted())
	p.most = max(p.most, wanted)
	cell := roundUp(pattern.CeilDiv(leastShare, weight), 16)
	p.share = cell * pattern.CeilDiv(max(leastShare, p.vector*weight/wanted), cell*weight)
	return p
}

// channelsWanted gives a channel to as many bytes as its threads move at once.
func (p *plan) channelsWanted() int {
	if p.method.hasOnlySimple() {
		return p.most
	}
	threads := byProtocol{512, 640, 512}.of(p.protocol)
	each := byProtocol{8, 8, 64}.of(p.protocol)
	switch {
	case p.method == ring && p.protocol == coll.LL:
		each *= float64(p.ranks)
	case p.method == ring && p.protocol == coll.Simple && float64(p.paths)*p.rate <= 12:
		threads = 256
	}
	return min(max(1, p.total/int(threads*each)), p.most)
}

// shares returns how many channels have any work.
func (p *plan) shares() int { return min(pattern.CeilDiv(p.vector, p.share), p.most) }

// elements returns how many begin within the first so many bytes.
func elements(a *coll.Args, bytes int) int { return pattern.CeilDiv(bytes, a.DType.Size()) }

// A channel is one block of the kernel, and its part of the plan.
type channel struct {
	*plan
	index int
	// start and end bound its share of the vector or of each block, and chunk
	// is how much of that it moves at a time. All three are in elements.
	start, end, chunk int
}

func (p *plan) channel(i int) *channel {
	from, to := i*p.share, (i+1)*p.share
	if i == p.shares()-1 {
		to = p.vector
	}
	ch := &channel{plan: p, index: i, start: elements(&p.Args, from), end: elements(&p.Args, to)}
	ch.chunk = elements(&p.Args, p.chunkSize(to-from))
	return ch
}

// runChannels runs the channels side by side.
func (p *plan) runChannels(c coll.Comm, run func(coll.Comm, *channel)) {
	n := p.shares()
	c.Window(n, n, func(c coll.Comm, i int) {
		ch := p.channel(i)
		class := coll.Class{Protocol: p.protocol, Worker: coll.OnBlock(i)}
		if p.isSliced() {
			class.Slots = slots / 2
		}
		if ch.start < ch.end {
			run(c.Channel(i).Class(class), ch)
		}
	})
}

// isSliced reports whether a chunk takes four slots, and travels as two messages.
func (p *plan) isSliced() bool {
	return p.method == ring && p.protocol == coll.Simple && !p.kind.Rooted()
}

// slotSize returns the payload of a slot.
func slotSize(a *coll.Args, protocol coll.Protocol) int {
	return int(byProtocol{32768, 576000, float64(a.Params.Int("buffsize") / slots)}.of(protocol))
}

// chunkSize returns the bytes that a channel with the given share moves at a time.
func (p *plan) chunkSize(share int) int {
	chunk := slotSize(&p.Args, p.protocol)
	// shrink halves the chunk, down to least, until some bytes make enough chunks.
	shrink := func(bytes int, enough float64, least int) {
		for chunk > least && float64(bytes/chunk) < enough {
			chunk /= 2
		}
	}
	gpus := float64(p.ranks) / float64(p.nodes)
	switch {
	case p.isSliced():
		chunk *= 4
	case p.method == tree && p.protocol == coll.LL128:
		depth := 1 + float64(lg(p.nodes)) + 0.1*gpus
		shrink(share, 64*depth/gpus, 128<<10)
		shrink(share, 16*depth/gpus, 32<<10)
	case p.method == pat && p.kind == coll.Allgather:
		shrink(p.ranks*share, 32, 64<<10)
	case p.method == pat:
		shrink(p.ranks*share, 16, 64<<10)
	case p.method == nvls || p.method == nvlsTree:
		chunk = min(chunk, 128<<10)
		if p.nodes >= 4 {
			chunk = min(chunk, 64<<10)
		}
		if p.kind == coll.Allreduce {
			share /= p.fewest
		}
		shrink(share, 64, 64<<10)
		shrink(share, 8, 32<<10)
		shrink(share, 2, 16<<10)
	}
	grain := int(byProtocol{16, 1920, 512}.of(p.protocol))
	return chunk / grain * grain
}

// chunks yields where each chunk of the channel's share starts and ends.
func (ch *channel) chunks(yield func(from, to int) bool) {
	for from := ch.start; from < ch.end; from += ch.chunk {
		if !yield(from, min(from+ch.chunk, ch.end)) {
			return
		}
	}
}

// room returns scratch for n of the channel's chunks.
func (ch *channel) room(c coll.Comm, n int) coll.Blocks {
	return c.Scratch(n * min(ch.chunk, ch.end-ch.start)).Split(n)
}

// average turns a sum over the whole team into the result of the operator.
func (p *plan) average(c coll.Comm, sum coll.Span) {
	if p.Op == coll.Avg {
		c.Divide(sum, p.ranks)
	}
}
