package calib

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// A tierFit is a tier as measurements see it: whole times, not yet parted into L, o and handshakes.
type tierFit struct {
	slot
	lines []line
	// guess has the costs of the tier that is replaced.
	// share and gapShare are its 2o and g, as parts of a small message's time.
	guess           line
	share, gapShare float64
	shareFitted     bool
	// overhead, unless 0, is o as the user gave it.
	overhead   float64
	eagerLimit int64
	// smallest is the least size measured. If it is above the limit, even the first line includes a handshake.
	smallest int
	// hostEmpty is the time of an empty host message, of which a device's rendezvous has two.
	hostEmpty float64
	// hops is what the topology adds to each message between two neighbouring nodes.
	hops    float64
	streams bool
	shared  model.PerByte
	notes   []remark.Remark
}

// newTierFit starts from the tier that a machine has in a slot, or else from the default model.
func newTierFit(m *model.Machine, s slot, o *Options) *tierFit {
	old := cmp.Or(s.tiers(m).At(s.distance), model.Default().Machine().Tiers[model.Network])
	small, large := old.Pieces[0], old.Pieces[len(old.Pieces)-1]
	lone := max(float64(small.Lone(0)), 1)
	t := &tierFit{
		slot: s, share: 2 * float64(small.Overhead) / lone, gapShare: float64(small.Gap) / lone,
		overhead: float64(o.Overhead), eagerLimit: model.Unlimited,
		guess: line{lone: lone, gap: max(float64(small.Gap), 1),
			perByte: max(float64(large.ByteGap), float64(large.ByteOverhead), 1e-3)},
	}
	if own := s.tiers(m)[s.distance]; own != nil {
		t.shared = own.Shared
	}
	if host := m.Tiers.At(s.distance); s.device && host != nil {
		t.hostEmpty = float64(host.Pieces[0].Lone(0))
	}
	return t
}

func (t *tierFit) note(format string, args ...any) {
	t.notes = append(t.notes, remark.New("%v: %v", t.slot, remark.New(format, args...)))
}

// o returns the CPU time of a message. A stream shows only that it is no longer than the gap.
func (t *tierFit) o() float64 {
	o := t.share * (t.lines[0].lone - t.hops) / 2
	if t.streams {
		o = min(o, t.lines[0].gap)
	}
	return max(cmp.Or(t.overhead, o), 0)
}

// handshake returns what a rendezvous adds to a lone message.
func (t *tierFit) handshake() float64 {
	switch {
	case t.device:
		return 2 * (t.hostEmpty + t.hops)
	case t.eagerLimit < int64(t.smallest):
		return 2 * t.lines[0].lone / 3
	}
	return 2 * t.lines[0].lone
}

// fitPairs fits the tier to its point-to-point curves.
func (t *tierFit) fitPairs(curves []*Curve, eagerLimit *int64) {
	var latencies, streams []Point
	for _, c := range curves {
		if !c.Stream {
			latencies = append(latencies, c.Points...)
		}
	}
	t.lines = []line{t.guess}
	if latencies != nil {
		t.segment(latencies, nil, eagerLimit)
	}
	for _, c := range curves {
		for _, p := range c.Points {
			if w := float64(c.Window); c.Stream && w > 1 {
				// A window also pays once for its last message's way there and the acknowledgement's way back.
				l := lineAt(t.lines, p.Bytes)
				p.Time = max(p.Time-(l.lone+t.lines[0].lone)/w, p.Time/2)
				p.Time += max(p.Time-l.perByte*float64(p.Bytes), 0) / (w - 1)
			}
			if c.Stream {
				streams = append(streams, p)
			}
		}
	}
	if t.streams = streams != nil; t.streams {
		t.segment(latencies, streams, eagerLimit)
	}
	t.describe(pooled(latencies), pooled(streams), eagerLimit != nil)
}

// segment finds the lines in two passes. The first shows the highest rate and the
// rendezvous, and the second keeps to them: no piece is faster, and each has room for its handshake.
func (t *tierFit) segment(latencies, streams []Point, eagerLimit *int64) {
	r, before := newRegression(latencies, streams), t.lines
	r.guess = func(from int) line {
		return line{lone: max(lineAt(before, from).lone, 1), gap: t.guess.gap, perByte: t.guess.perByte}
	}
	if eagerLimit != nil && *eagerLimit != model.Unlimited {
		r.cut = int(*eagerLimit) + 1
	}
	t.lines, t.smallest = r.run(), r.samples[0].Bytes

	fastest, slowest := math.Inf(1), t.guess.perByte
	for i := range r.samples {
		s := &r.samples[i]
		if l := lineAt(t.lines, s.Bytes); l.perByte*float64(s.Bytes) > l.predict(s)/2 {
			fastest = min(fastest, l.perByte)
		}
		slowest = min(slowest, s.smooth/float64(max(s.Bytes, 1))/4)
	}
	if last := t.lines[len(t.lines)-1]; math.IsInf(fastest, 1) { // no size is large enough to show a rate
		fastest = min(slowest, cmp.Or(last.perByte, slowest))
	}
	// Sizes so large that they hide the latency leave it as it was.
	least := min(t.guess.lone, r.samples[0].smooth/100)
	t.lines[0].lone = max(t.lines[0].lone, least)
	t.eagerLimit = t.findRendezvous()
	if eagerLimit != nil {
		t.eagerLimit = *eagerLimit
	} else if t.eagerLimit != model.Unlimited {
		r.cut = int(t.eagerLimit) + 1
	}
	o, handshake := t.o(), t.handshake()
	r.floor = func(from int) line {
		floor := line{lone: max(2*o+t.hops, least), perByte: fastest}
		if int64(from) > t.eagerLimit {
			floor.lone, floor.gap = floor.lone+handshake, 2*o
		}
		return floor
	}
	t.lines = r.run()
}

// leastEagerLimit keeps the switch from inline to buffered sends from passing for a rendezvous.
const leastEagerLimit = 1 << 10

// findRendezvous returns the limit below the first switch after which a message's fixed cost has room for a handshake.
func (t *tierFit) findRendezvous() int64 {
	t.eagerLimit = model.Unlimited
	for _, l := range t.lines[1:] {
		if l.from >= leastEagerLimit && l.lone >= max(t.handshake()+2*t.o(), t.lines[0].lone+t.handshake()/2) {
			return int64(l.from - 1)
		}
	}
	return model.Unlimited
}

// describe notes what the curves do not determine.
func (t *tierFit) describe(latencies, streams []Point, limitGiven bool) {
	all := pooled(slices.Concat(latencies, streams))
	first, last := all[0], all[len(all)-1]
	switch {
	case len(latencies) == 0:
		t.note("a bandwidth test does not determine L: it is assumed; add a latency log")
	case latencies[0].Bytes > leastEagerLimit:
		t.note("the smallest size, %s, is too large to determine L: do not rely on the fit below it",
			units.Size(latencies[0].Bytes))
	}
	if l := lineAt(t.lines, last.Bytes); l.perByte*float64(last.Bytes) < last.Time/2 {
		t.note("the largest size, %s, is too small to determine G: do not rely on the fit above it",
			units.Size(last.Bytes))
	} else if first == last {
		t.note("one size cannot tell a fixed cost from one for each byte: add more sizes")
	}
	if len(streams) == 0 {
		t.note("g is assumed, since there is no bandwidth log")
	} else if t.lines[0].perByte*float64(streams[0].Bytes) > streams[0].Time/2 {
		t.note("the bandwidth log has no size small enough to determine g")
	}
	t.describeLimit(limitGiven)
}

// describeOverhead comes last, since a collective may have determined o.
func (t *tierFit) describeOverhead() {
	if t.overhead == 0 && !t.shareFitted {
		t.note("the times determine 2o + L, not o against L: 2o is taken as %.0f%% of a small message's time, "+
			"and O as 0; %v sets o", 200*t.o()/t.lines[0].lone, OverheadOption)
	}
}

func (t *tierFit) describeLimit(given bool) {
	switch {
	case given:
	case t.eagerLimit == model.Unlimited:
		t.note("no switch looks like a rendezvous, so all messages are eager; %v sets S", EagerLimitOption)
	default:
		t.note("the switch at %s has room for a handshake, and is taken for the rendezvous; %v sets S",
			units.Size(int(t.eagerLimit+1)), EagerLimitOption)
	}
}

// install puts the tier into a machine, whose GPU it replaces and does not change.
func (t *tierFit) install(m *model.Machine) {
	tier := &model.Tier{EagerLimit: t.eagerLimit}
	o, fastest := t.o(), model.PerByte(math.Inf(1))
	for _, l := range t.lines {
		fixed, gap := l.lone-t.hops, l.gap
		if int64(max(l.from, t.smallest)) > t.eagerLimit {
			// In a window the sender's CPU deals with all requests and replies before any data leaves.
			fixed, gap = fixed-t.handshake(), gap-2*o
		}
		if !t.streams {
			gap = t.gapShare * t.lines[0].lone
		}
		own := roundTime(min(o, fixed/2))
		piece := model.Piece{From: int64(l.from), Overhead: own, Gap: roundTime(gap), ByteGap: roundRate(l.perByte)}
		if rest := fixed - 2*float64(own); rest > fixed/1000 { // less is only what rounding left
			piece.Latency = roundTime(rest)
		}
		tier.Pieces, fastest = append(tier.Pieces, piece), min(fastest, piece.ByteGap)
	}
	tier.Shared = min(t.shared, fastest) // what is shared must not hold up a lone message
	if t.device {
		gpu := *cmp.Or(m.GPU, &model.GPU{})
		m.GPU = &gpu
	}
	t.tiers(m)[t.distance] = tier
	if t.distance == model.Network && m.NIC.ByteGap > fastest {
		m.NIC.ByteGap = fastest
	}
}

// roundTime and roundRate keep four digits, for a file that people read.
func roundTime(ps float64) model.Time {
	step := math.Pow10(max(int(math.Log10(max(ps, 1)))-3, 0))
	return model.Time(min(math.Round(max(ps, 0)/step)*step, float64(model.MaxTime)))
}

func roundRate(ps float64) model.PerByte {
	rounded, _ := units.ParsePerByte(fmt.Sprintf("%.4gGB/s", 1e3/min(max(ps, 1e-6), 1e15))) // it is a rate above 0
	return model.PerByte(rounded)
}
