package calib

import (
	"cmp"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// A knob is one number of a fit: the logarithm of a factor on some costs. Its prior is normal around 0.
type knob struct {
	knobName
	deviation float64
}

type knobName struct {
	kind
	what  string
	index int // of a level, or of a doubling
}

// A builder makes a machine from the settings of a plan's knobs, which it
// takes in turn. Without settings it lists the knobs instead.
type builder struct {
	*plan
	x     []float64
	knobs []knob
	next  int
	kind  kind
	// rough leaves the numbers as they come; otherwise they get the few digits that a file should have.
	rough bool
}

// knobs lists those of the plan.
func (p *plan) knobs() []knob {
	b := builder{plan: p, rough: true}
	b.machine()
	return b.knobs
}

// build returns the machine for some settings.
func (p *plan) build(x []float64) *model.Machine {
	b := builder{plan: p, x: x, rough: true}
	return b.machine()
}

// turn returns the setting of the next knob.
func (b *builder) turn(what string, index int, deviation float64) float64 {
	if b.x == nil {
		b.knobs = append(b.knobs, knob{knobName{b.kind, what, index}, deviation})
		return 0
	}
	b.next++
	return b.x[b.next-1]
}

func (b *builder) factor(what string, deviation float64) float64 {
	return math.Exp(b.turn(what, 0, deviation))
}

func (b *builder) time(t model.Time, factor float64) model.Time {
	if t == 0 {
		return 0
	}
	return model.Time(b.round(min(max(float64(t)*factor, 100), 1e12)))
}

func (b *builder) rate(c model.PerByte, factor float64) model.PerByte {
	if c == 0 {
		return 0
	}
	cost := min(max(float64(c)*factor, 1e-3), 1e7)
	if b.rough {
		return model.PerByte(cost)
	}
	return roundRate(cost)
}

func (b *builder) machine() *model.Machine {
	m := *b.start
	m.Levels = slices.Clone(m.Levels)
	if m.GPU != nil {
		m.GPU = new(*m.GPU)
	}
	fastest := math.Inf(1)
	for _, b.kind = range kinds {
		for i, t := range b.tiers() {
			*place(&m, b.levels[b.kind][i], b.kind.device) = t
			if b.kind.network {
				fastest = min(fastest, float64(t.Pieces[0].ByteGap)*t.BySize.Wire.Least())
			}
		}
	}
	b.kind = kind{}
	// A NIC is no slower than a message was seen to be, unless ranks that share it show otherwise.
	if nic := float64(m.NIC.ByteGap); !math.IsInf(fastest, 1) && (nic > 0 || b.sharedNIC || m.GPU != nil) {
		m.NIC.ByteGap = model.PerByte(min(cmp.Or(nic, fastest), fastest))
		if t := b.earlier(kind{network: true}); t != nil && t.Pieces[0].ByteGap > 0 && nic > 0 && m.GPU == nil {
			// They may have shown that to an earlier fit, so the two rates keep their ratio.
			m.NIC.ByteGap = b.rate(model.PerByte(nic), fastest/(float64(t.Pieces[0].ByteGap)*t.BySize.Wire.Least()))
		}
		if b.sharedNIC {
			m.NIC.ByteGap = b.rate(m.NIC.ByteGap, b.factor("nic", firm))
		}
	}
	if b.collectives && b.levels[kind{}] != nil || b.collectives && b.levels[kind{network: true}] != nil {
		m.Reduce = b.rate(cmp.Or(m.Reduce, usualReduce), b.factor("reduce", firm))
		m.Copy = b.rate(cmp.Or(m.Copy, usualCopy), b.factor("copy", firm))
		m.PageFaults.Mapped = b.rate(cmp.Or(m.PageFaults.Mapped, usualPageFaults), b.factor("page faults", firm))
		// Some sites stop malloc from trimming its heap, and others do not.
		odds := b.factor("heap", 3*loose)
		if old := b.start.PageFaults; b.isRefit() && old.Heap > 0 && old.Mapped > 0 {
			odds *= float64(old.Heap / max(old.Mapped-old.Heap, old.Mapped/1000))
		}
		m.PageFaults.Heap = b.rate(m.PageFaults.Mapped, odds/(1+odds))
		m.WorkBySize = b.workCurve()
	}
	if b.collectives && (b.levels[kind{device: true}] != nil || b.levels[kind{true, true}] != nil) {
		b.gpu(m.GPU)
	}
	return &m
}

// A ladder is one cost over the levels of a kind. Each level has a factor on that of the one inside it.
type ladder []float64

func (b *builder) ladder(what string, deviation, common float64) ladder {
	factors, sum := make(ladder, len(b.levels[b.kind])), common
	for i := range factors {
		switch i {
		case 0:
		case 1:
			deviation = loose
		default:
			deviation = tight
		}
		if i > 0 && b.Base == nil && b.start.Sockets > 1 && b.levels[b.kind][i] == model.Node.String() {
			sum += socketStep - levelStep
		}
		sum += b.turn(what, i, deviation)
		factors[i] = math.Exp(sum)
		if b.Base == nil {
			sum += levelStep
		}
	}
	return factors
}

// tiers returns those of the current kind.
func (b *builder) tiers() (tiers []*model.Tier) {
	k, names := b.kind, b.levels[b.kind]
	if names == nil {
		return nil
	}
	all := b.start.AllLevels()
	var groups []int
	for _, name := range names {
		at := slices.IndexFunc(all, func(l model.Level) bool { return l.Name == name })
		t := usual(k, b.protocols[k])
		if base := model.TierOf(all[at:], k.device); base != nil && (k.network || all[len(all)-1].Tier != base) {
			t = believed(t, base)
			if own := *place(b.start, name, k.device); own == nil {
				t.Shared = 0
			}
		}
		tiers, groups = append(tiers, &t), append(groups, max(b.start.RanksPerNode, b.start.Cores)/max(1, all[at].Count))
	}
	deviation := loose
	if k.network {
		deviation = firm
	}
	times, rates := b.turn("times", 0, alike), b.turn("rates", 0, alike)
	b.fixedCosts(tiers, deviation, times)
	b.byteCosts(tiers, deviation, rates)
	if b.protocols[k].mover == model.Pulled {
		b.pullCosts(tiers, groups, rates)
	}
	return tiers
}

func (b *builder) fixedCosts(tiers []*model.Tier, deviation, common float64) {
	latency, sending := b.ladder("L", deviation, common), b.ladder("o", deviation, common)
	taking, setup := b.ladder("receive.o", deviation, common), b.ladder("setup", deviation, common)
	gap, growth := b.factor("g", 2*loose), b.factor("growth", tight)
	for i, t := range tiers {
		p := &t.Pieces[0]
		if b.streams[b.kind] {
			p.Gap = cmp.Or(p.Gap, p.Overhead)
		}
		p.Latency, p.Gap = b.time(p.Latency, latency[i]), b.time(p.Gap, gap)
		p.Overhead = cmp.Or(b.Overhead, b.time(p.Overhead, sending[i]))
		t.Receive = &model.Receiver{
			Overhead: cmp.Or(b.Overhead, b.time(t.Receive.Overhead, taking[i])), ByteOverhead: t.Receive.ByteOverhead,
		}
		t.Setup = b.time(t.Setup, setup[i])
		t.Growth = b.round(min(t.Growth*growth, 1))
		if !b.collectives || b.kind.device && !b.kind.network {
			t.Growth = 0
		}
	}
}

func (b *builder) byteCosts(tiers []*model.Tier, deviation, common float64) {
	sending, taking := b.ladder("O", deviation, common), b.ladder("receive.O", deviation, common)
	last := 18
	if b.protocols[b.kind].mover == model.Pushed {
		last = 24
	}
	var curves model.SizeCurves
	if !b.kind.device {
		curves.CPU = b.curve("O by size", b.earlierCurves().CPU, 4, 12, last, curveStep)
	}
	if !b.kind.device || b.pairs[b.kind] {
		curves.Latency = b.latencyCurve()
	}
	wire := make(ladder, len(tiers))
	if b.kind.network || b.kind.device {
		wire = b.ladder("G", loose, common)
		if !b.kind.device || b.pairs[b.kind] { // kernels do not go by curves
			curves.Wire = b.wireCurve()
		}
	}
	if b.kind.network && !b.kind.device && b.collectives && b.protocols[b.kind].limit != model.Unlimited {
		curves.Opposed = b.opposedCurve()
	}
	for i, t := range tiers {
		for k := range t.Pieces {
			p := &t.Pieces[k]
			p.ByteOverhead, p.ByteGap = b.rate(p.ByteOverhead, sending[i]), b.rate(p.ByteGap, wire[i])
		}
		t.Receive.ByteOverhead = b.rate(t.Receive.ByteOverhead, taking[i])
		t.BySize = curves
		if t.Rendezvous != model.Pulled {
			t.Pull = model.Pull{}
		}
	}
}

// pullCosts completes the tiers inside a node, whose groups have so many ranks.
func (b *builder) pullCosts(tiers []*model.Tier, groups []int, common float64) {
	copying, fresh := b.ladder("pull.copy", loose, common), b.ladder("pull.fresh", loose, common)
	readers := b.factor("pull.readers", loose)
	copies := b.curve("copy by size", b.earlierCurves().Copy, 14, 18, 24, curveStep)
	freshCopies := b.curve("fresh by size", b.earlierCurves().Fresh, 14, 18, 24, curveStep)
	for i, t := range tiers {
		p := &t.Pull
		p.Copy, p.Fresh = b.rate(p.Copy, copying[i]), b.rate(p.Fresh, fresh[i])
		p.Readers = b.rate(p.Readers, readers)
		t.BySize.Copy, t.BySize.Fresh = copies, freshCopies
		whole := b.levels[b.kind][i] == model.Node.String()
		if !whole || b.start.Sockets <= 1 {
			p.Group = b.rate(cmp.Or(p.Group, usualCrowding(groups[i])), math.Exp(b.turn("pull.group", i, loose)))
		}
		if !whole {
			p.Uplink = b.rate(cmp.Or(p.Uplink, usualCrowding(groups[i])), math.Exp(b.turn("pull.uplink", i, loose)))
		}
	}
}

// gpu sets the costs of a GPU's own work.
func (b *builder) gpu(g *model.GPU) {
	time := func(what string, t *model.Time) { *t = b.time(*t, b.factor(what, firm)) }
	rate := func(what string, c *model.PerByte) { *c = b.rate(*c, b.factor(what, firm)) }
	time("gpu.launch", &g.Launch)
	rate("gpu.reduce", &g.Reduce)
	if !b.kernels {
		return
	}
	k := new(*g.Kernel)
	g.Kernel = k
	time("kernel.launch", &k.Launch)
	rate("kernel.memory", &k.Memory)
	rate("kernel.link", &k.Link)
	for _, network := range []bool{false, true} {
		b.kind = kind{network, true}
		common := b.factor("signals", firm)
		for protocol := coll.LL; protocol <= coll.Simple; protocol++ {
			s, i := k.Of(protocol).Over(network), int(protocol)
			s.Overhead = b.time(s.Overhead, common*math.Exp(b.turn("signal.o", i, tight)))
			s.Latency = b.time(s.Latency, common*math.Exp(b.turn("signal.L", i, tight)))
			s.ByteGap = b.rate(s.ByteGap, math.Exp(b.turn("signal.G", i, firm)))
		}
	}
}
