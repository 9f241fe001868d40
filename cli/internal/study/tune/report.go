package tune

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
)

// This file reads a finished search into a Result.

func tooLarge(at point) error {
	return &estimate.TooLargeError{Reason: fmt.Sprintf(
		"%v on %d ranks is too large to tune: a call has more than %s messages, or needs more than %s; "+
			"use fewer ranks or smaller sizes",
		at.base.Collective, at.base.Ranks, units.Count(maxMessages), units.Volume(estimate.Memory))}
}

// chosen returns what runs at a point, and its name. The offer is nil where no rule applies.
func (s *search) chosen(at point) (_ *offer, _ *coll.Program, name string) {
	option := at.choice.at(at.roundUp(at.size))
	p := s.option(option, at)
	if option == 0 {
		return nil, p, label(p)
	}
	o := &s.offers[option-1]
	return o, p, o.label(p)
}

func (o *offer) label(p *coll.Program) string {
	if o.user != nil {
		return o.user.Label
	}
	return label(p)
}

// label names a program as compare takes it, always with the radix.
func label(p *coll.Program) string {
	if p == nil {
		return ""
	}
	part := &p.Parts()[0]
	if part.Algorithm == nil {
		return "the schedule"
	}
	var items []string
	for _, param := range part.Algorithm.Params {
		if _, given := part.Settings[param.Name]; param.Name == "radix" && param.Choices == nil {
			items = append(items, "radix="+strconv.Itoa(min(part.Params.Int("radix"), part.Call.Ranks)))
		} else if given {
			items = append(items, param.Name+"="+part.Params.Text(param.Name))
		}
	}
	return strings.TrimSuffix(part.Algorithm.Name+":"+strings.Join(items, ","), ":")
}

func (s *search) report(r *Result) {
	if s.err() != nil {
		return
	}
	first := len(r.Tables)
	for _, t := range s.teams {
		table := Table{Collective: s.kind.String(), Ranks: t.base.Ranks, Ranges: s.ranges(t), call: t.base}
		table.Points = make([]Point, len(t.samples))
		s.each(len(t.samples), func(i int) { table.Points[i] = s.sample(point{t, t.samples[i]}) })
		for i, x := range table.Ranges {
			if x.Tuned && (x.From > 0 || len(table.PointsIn(i)) == 0) && x.From <= slices.Max(t.samples) {
				table.Ranges[i].First = new(s.sample(point{t, x.From}))
			}
			if x.offer != nil && x.offer.caveat != nil {
				r.note("%v: %v", s.kind, *x.offer.caveat)
			}
			if x.offer != nil && x.offer.needs != "" {
				r.note("%v: these rules are safe only if %s, as %s says", s.kind, promised[x.offer.needs], x.offer.needs)
			}
		}
		if last := slices.Max(t.samples); s.kind.HasData() && t.choice.at(last) != 0 && len(t.choice) > 1 && s.Own == nil {
			r.note("no rule goes beyond the sizes that were tried; for larger calls give larger %s", OptionSizes)
		}
		if reason := s.oneRule(t); reason != "" {
			r.note("%v: %s, so a rule has to win at every size", s.kind, reason)
		}
		if slices.ContainsFunc(table.Points, func(p Point) bool { return p.folded }) {
			r.note("%v: by symmetry, a few ranks stood for all in some times, which is right within 1%%", s.kind)
		}
		r.Tables = append(r.Tables, table)
	}
	for _, o := range s.offers {
		if _, ok := s.tooLarge.Load(s.kind.String() + " " + o.name); ok {
			r.note("%v: %s was left out where it is too large to simulate", s.kind, o.name)
		}
	}
	for _, p := range slices.Sorted(maps.Keys(promised)) {
		s.notePromise(r, p)
	}
	for i := first + 1; i < len(r.Tables); i++ {
		r.addCliff(&r.Tables[i-1], &r.Tables[i])
		r.addCliff(&r.Tables[i], &r.Tables[i-1])
	}
}

func (s *search) sample(at point) Point {
	_, p, name := s.chosen(at)
	base := s.baseline(at)
	time, untuned := s.time(p), s.time(base)
	if time == never || untuned == never {
		s.stop(tooLarge(at))
	}
	m, isMeasured := s.measured(p, at)
	if isMeasured {
		time, untuned = m.time, m.own
	}
	sample := Point{Bytes: bytesOf(at.call()), Label: name, Time: time / 1000,
		Default: label(base), DefaultTime: untuned / 1000, Gain: untuned / time, Measured: isMeasured}
	if !isMeasured {
		sample.folded = s.wasFolded(p) || s.wasFolded(base)
		sample.Doubt = compare.DoubtOf(s.Model, at.call())
		sample.Interval = sample.Doubt.Around(sample.Time)
	}
	if margin := s.margin(at); margin > 1 {
		sample.Margin = margin
	}
	if s.Own != nil {
		if best, own, least := s.bestOwn(at); best != "" {
			sample.Best, sample.BestTime = best, least/1000
			sample.folded = sample.folded || s.wasFolded(own)
		}
	}
	switch ucc := s.uccDefault(at); {
	case s.variant(ucc) == s.variant(base):
		sample.UCC, sample.UCCTime = sample.Default, sample.DefaultTime
		sample.UCCGain = sample.Gain
	case !isMeasured && s.isLight(ucc):
		sample.UCC = label(ucc)
		sample.UCCTime = s.time(ucc) / 1000
		sample.UCCGain = s.time(ucc) / time
	}
	return sample
}

// ranges finds, to the element, every size at which what runs changes. It simulates nothing.
func (s *search) ranges(t *team) (all []Range) {
	describe := func(at point) Range {
		o, p, name := s.chosen(at)
		r := Range{From: at.size, Bytes: bytesOf(at.call()), offer: o, Tuned: s.variant(p) != s.variant(s.baseline(at))}
		if r.Tuned || s.Library.namesOwn && s.Own == nil {
			r.Label = name
			r.Algorithm, _, _ = strings.Cut(name, ":")
		}
		return r
	}
	all = append(all, describe(point{t, 0}))
	all[0].Bytes = 0
	for _, size := range s.borders(t, func(at point) string {
		r := describe(at)
		return fmt.Sprint(t.choice.at(at.size), r.Label, r.Tuned)
	}) {
		all = append(all, describe(point{t, size}))
	}
	return all
}

// notePromise says what a promise that was not given would gain on the largest call.
func (s *search) notePromise(r *Result, promise Promise) {
	if s.promises(promise) {
		return
	}
	t := s.teams[len(s.teams)-1]
	whole := t.element
	if promise == EvenCounts {
		whole *= t.base.Ranks
	}
	at := point{t, (slices.Max(t.samples) + whole - 1) / whole * whole}
	var best *coll.Program
	now, least := never, never
	for i := range s.offers {
		o := &s.offers[i]
		if o.needs != promise || o.runs != nil && !o.runs(s, at.call()) || s.oneRule(t) != "" {
			continue
		}
		if now == never {
			_, p, _ := s.chosen(point{t, slices.Max(t.samples)})
			now = s.time(p) * float64(at.size) / float64(slices.Max(t.samples))
			least = now / s.need(at)
		}
		if p := s.under(o, at.call(), nil); s.isLight(p) && s.within(p, least) != never {
			best, least = p, s.time(p)
		}
	}
	if best != nil {
		r.note("%v: %s would be %.2fx faster still at %s on %d ranks, but is safe only if %s; give %s if that holds",
			s.kind, label(best), now/least, units.Volume(float64(bytesOf(at.call()))), t.base.Ranks,
			promised[promise], promise)
	}
}

// addCliff compares two teams that are neighbours in the result.
func (r *Result) addCliff(slow, fast *Table) {
	// More ranks may take longer in proportion, and only a small step up is a cliff.
	growth := max(1, float64(slow.Ranks)/float64(fast.Ranks))
	if growth > 1.125 && slow.Ranks > fast.Ranks+1 {
		return
	}
	worst := Cliff{Collective: slow.Collective, Ranks: slow.Ranks, Against: fast.Ranks}
	for _, p := range slow.Points {
		i := slices.IndexFunc(fast.Points, func(q Point) bool { return max(q.Bytes-p.Bytes, p.Bytes-q.Bytes) <= p.Bytes/50 })
		if i < 0 || fast.Points[i].Measured != p.Measured {
			continue
		}
		other := &fast.Points[i]
		before, after := p.DefaultTime/other.DefaultTime, p.Time/other.Time
		if max(before, after) > max(worst.Default, worst.Tuned) {
			worst.Bytes = p.Bytes
			worst.Default = before
			worst.Tuned = after
			worst.UCC = 0
			if other.UCCTime > 0 {
				worst.UCC = p.UCCTime / other.UCCTime
			}
		}
	}
	if max(worst.Default, worst.Tuned) >= contending*growth {
		r.Cliffs = append(r.Cliffs, worst)
	}
}
