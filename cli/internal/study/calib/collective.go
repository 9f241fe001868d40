package calib

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/bits"
	"runtime"
	"slices"

	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// mostMessages is the most messages in all of a collective fit's calls, which are simulated some hundred times.
const mostMessages = 5e6

// fitCollectives fits what the point-to-point curves left open, the host's memory first.
func (f *fitter) fitCollectives(ctx context.Context, curves []Curve) error {
	for _, device := range []bool{false, true} {
		var all, lead []trial // lead is the longest curve, and among those that of the largest team
		for i := range curves {
			if c := &curves[i]; c.Algorithm != nil && c.Device == device {
				trials, _, err := c.trials(f.machine)
				if err != nil {
					return err
				}
				all = append(all, trials...)
				if lead == nil || cmp.Or(len(trials)-len(lead), c.Ranks-lead[0].curve.Ranks) > 0 {
					lead = trials
				}
			}
		}
		if all == nil {
			continue
		}
		if err := affordable(all); err != nil {
			return err
		}
		if err := f.fitTrials(ctx, all, lead); err != nil {
			return err
		}
	}
	return nil
}

func affordable(trials []trial) error {
	total := 0.0
	for _, t := range trials {
		demand, err := sim.Estimate(t.program, model.Default())
		if err != nil {
			return err
		}
		total += demand.Messages
	}
	switch {
	case total == 0:
		return fmt.Errorf("%s sends no message, so there is nothing to fit: give a log of 2 ranks or more",
			trials[0].curve.Name)
	case total > mostMessages:
		return remark.New("the calls to fit have %s messages, and the limit is %s: "+
			"choose fewer with %v, or measure a smaller team", units.Count(total), units.Count(mostMessages),
			SizesOption)
	}
	return nil
}

// distances returns which distances there are between the ranks of the trials.
// The node tier stands for the socket's too where a node has one socket.
func distances(trials []trial, m *model.Machine) (used [model.Network + 1]bool, err error) {
	seated := *m // its network may not be complete yet
	seated.Nodes = 0
	seated.Topology.Shape = model.Unshared
	seated.WhatIf = model.WhatIf{}
	for _, t := range trials {
		f, err := fabric.New(&seated, t.nodes)
		if err != nil {
			return used, err
		}
		found := f.Distances()
		for d := range used {
			used[d] = used[d] || found[model.Distance(d).String()]
		}
	}
	used[model.Node] = used[model.Node] || used[model.Socket] && m.Sockets <= 1
	return used, nil
}

// openTier returns the tier that the collectives are to determine: the one that
// was asked for, or the outermost that they use and that nothing else has given.
func (f *fitter) openTier(lead *Curve, used [model.Network + 1]bool) (s slot, ok bool, err error) {
	measured := func(d model.Distance) bool {
		return slices.ContainsFunc(f.tiers, func(t *tierFit) bool { return t.slot == slot{lead.Device, d} })
	}
	if d := lead.Distance; d != model.Self && !used[d] {
		return s, false, remark.New("no two ranks of %s are as far apart as the %v tier: check %v and %v",
			lead.Name, d, TiersOption, RanksPerNodeOption)
	} else if d != model.Self {
		return lead.slot(), !measured(d), nil
	}
	for d := model.Network; d >= model.Node; d-- {
		if d == model.Node && !used[d] && used[model.Socket] && !measured(d) {
			d = model.Socket
		}
		if used[d] && !measured(d) && (d != model.Node || f.machine.Sockets > 1 || !measured(model.Socket)) {
			s = slot{lead.Device, d}
			if d == model.Node && f.machine.Sockets <= 1 && s.tiers(f.machine)[model.Socket] != nil {
				s.distance = model.Socket // with one socket, that is the tier that counts
			}
			return s, true, nil
		}
		if used[d] && f.Base != nil {
			break
		}
	}
	return s, false, nil
}

func (f *fitter) fitTrials(ctx context.Context, all, lead []trial) error {
	curve := lead[0].curve
	used, err := distances(all, f.machine)
	if err != nil {
		return err
	}
	s, open, err := f.openTier(curve, used)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(t trial) bool { return t.curve.Distance != curve.Distance }) {
		f.note("collectives determine one tier at a time, so of %v only that of %s counts for them", TiersOption,
			curve.Name)
	}
	var knobs []knob
	var fresh *tierFit
	if open {
		if fresh, err = f.startTier(ctx, f.machine, s); err != nil {
			return err
		}
		if knobs, err = f.seed(ctx, fresh, lead); err != nil {
			return err
		}
		if s.distance == model.Network && used[model.Socket] && s.tiers(f.machine)[model.Socket] == nil &&
			s.tiers(f.machine)[model.Node] == nil {
			fresh.note("it also stands for messages within a node, which have no log of their own")
		}
	}
	for _, t := range f.tiers {
		if t.device == curve.Device && used[t.distance] {
			knobs = append(knobs, t.knobs(t != fresh)...)
		}
	}
	reduce := float64(f.machine.Reduce)
	if curve.Device {
		reduce = float64(cmp.Or(f.machine.GPU, &model.GPU{}).Reduce)
	}
	if reduce > 0 && slices.ContainsFunc(all, func(t trial) bool { return t.curve.Algorithm.Collective.Reduces() }) {
		knobs = append(knobs, factor("the rate of reduce", &reduce, guessSpread))
	}
	base := *f.machine
	build := func() *model.Machine {
		m := base
		for _, t := range f.tiers {
			t.install(&m)
		}
		if reduce > 0 && curve.Device {
			m.GPU.Reduce = roundRate(reduce)
		} else if reduce > 0 {
			m.Reduce = roundRate(reduce)
		}
		return &m
	}
	evaluate := func() (Residuals, error) { return residuals(ctx, all, build(), runtime.GOMAXPROCS(0)) }
	notes, err := refine(knobs, f.Progress, evaluate)
	*f.machine = *build()
	for _, note := range notes {
		f.note("%s", note)
	}
	return err
}

// knobs returns what a collective can tell about a tier without changing a lone message's time.
func (t *tierFit) knobs(measured bool) (knobs []knob) {
	if t.overhead == 0 && t.share > 0 && t.share < 1 {
		odds := t.share / (1 - t.share)
		knobs = append(knobs, knob{t.String() + "'s o against L", guessSpread, func(x float64) {
			t.share, t.shareFitted = 1/(1+math.Exp(-x)/odds), x != 0
		}, nil})
	}
	if measured && t.distance != model.Network {
		// The search starts where two messages fill a socket, since a limit that is never reached shows no slope.
		fastest := slices.MinFunc(t.lines, func(a, b line) int { return cmp.Compare(a.perByte, b.perByte) }).perByte
		before := t.shared
		knobs = append(knobs, knob{
			t.String() + "'s shared rate", 2 * guessSpread,
			func(x float64) { t.shared = roundRate(fastest / (1 + math.Exp(x))) },
			func() { t.shared = before },
		})
	}
	return knobs
}

// seed gives a tier its pieces and first values from a collective's curve, read as
// a function of its mean message size, and returns them as knobs.
func (f *fitter) seed(ctx context.Context, t *tierFit, lead []trial) ([]knob, error) {
	const unit = 1e6
	var points []Point
	steps, volumes := map[int]float64{}, map[int]float64{}
	for _, trial := range lead {
		// With one cost alone, the time counts the steps, or the bytes, on the way to a rank's end.
		var counts [2]float64
		var size int
		for i, m := range []model.LogGP{
			{Latency: unit / 2, Overhead: unit / 4, EagerLimit: model.Unlimited},
			{Latency: 1, ByteGap: 1, EagerLimit: model.Unlimited},
		} {
			result, err := sim.Run(ctx, trial.program, m, sim.Options{})
			if err != nil {
				return nil, err
			}
			counts[i], size = float64(result.Time), int(result.Bytes/max(result.Messages, 1))
		}
		// A piece starts at such a size. Rounded down, it also takes the shorter blocks of an uneven split.
		size &^= 1<<max(bits.Len(uint(size))-4, 0) - 1
		points = append(points, Point{size, trial.Time})
		steps[size], volumes[size] = max(counts[0]/unit, 1), max(counts[1]/float64(max(size, 1)), 1)
	}
	points = pooled(points)
	last := points[len(points)-1]
	for i, p := range points { // scaled to be about the time of one message
		points[i].Time = p.Time / steps[last.Bytes]
	}
	t.lines = []line{t.guess}
	t.segment(points, nil, f.EagerLimit)
	var knobs []knob
	for i := range t.lines {
		l := &t.lines[i]
		l.perByte *= steps[last.Bytes] / volumes[last.Bytes]
		fixed := factor("", &l.lone, freeSpread)
		if rest := max(l.lone-t.handshake(), l.lone/100); i > 0 && int64(l.from) > t.eagerLimit {
			fixed.set = func(x float64) { l.lone = t.handshake() + rest*math.Exp(x) }
		}
		knobs = append(knobs, fixed, factor("", &l.perByte, freeSpread))
	}
	t.note("fitted through the simulator to the mean over ranks; its pieces span messages of %s to %s; g is assumed",
		units.Size(points[0].Bytes), units.Size(last.Bytes))
	if len(points) < 3 {
		t.note("so few sizes do not determine both L and G: add more, or a latency log")
	}
	t.describeLimit(f.EagerLimit != nil)
	return knobs, nil
}
