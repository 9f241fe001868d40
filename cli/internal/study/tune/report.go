package tune

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
)

// This file reads a finished search into a Result.

func tooLarge(at point) error {
	return &estimate.TooLargeError{Reason: fmt.Sprintf(
		"%v on %d ranks is too large to tune: a call has more than %s messages, or needs more than %s; use fewer ranks",
		at.base.Collective, at.base.Ranks, units.Count(maxMessages), units.Volume(estimate.Memory))}
}

// chosen returns what runs at a point. The program is nil where Open MPI decides.
func (s *search) chosen(at point) (*offer, *coll.Program) {
	o := s.offerOf(at.choice.at(at.roundUp(at.size)), at)
	if o == builtIn {
		return o, nil
	}
	return o, s.program(o, at, nil)
}

// label names a program as compare takes it, always with the radix.
func label(p *coll.Program) string {
	if p == nil {
		return ""
	}
	part := &p.Parts()[0]
	var items []string
	for _, param := range part.Algorithm.Params {
		if _, given := part.Settings[param.Name]; param.Name == "radix" {
			items = append(items, "radix="+strconv.Itoa(min(part.Params.Int("radix"), part.Call.Ranks)))
		} else if given {
			items = append(items, param.Name+"="+part.Params.Text(param.Name))
		}
	}
	return strings.TrimSuffix(part.Algorithm.Name+":"+strings.Join(items, ","), ":")
}

func (s *search) report(r *Result) {
	first, used := len(r.Tables), map[*offer]bool{}
	for _, t := range s.teams {
		table := Table{Collective: s.kind.String(), Ranks: t.base.Ranks, Ranges: s.ranges(t), kind: s.kind,
			ruled: len(s.offers) > 1}
		for _, size := range t.samples {
			table.Points = append(table.Points, s.sample(point{t, size}))
		}
		for _, x := range table.Ranges {
			used[x.offer] = true
		}
		r.Tables = append(r.Tables, table)
	}
	for i := range s.offers {
		o := &s.offers[i]
		if _, ok := s.tooLarge.Load(s.kind.String() + " " + o.name); ok {
			r.note("%v: %s was left out where it is too large to simulate", s.kind, o.name)
		}
		if used[o] {
			s.variables(o, r)
		}
		if used[o] && o.caveat != "" {
			r.note("%v: %s", s.kind, o.caveat)
		}
	}
	s.noteRing(r)
	for i := first + 1; i < len(r.Tables); i++ {
		r.addCliff(&r.Tables[i-1], &r.Tables[i])
		r.addCliff(&r.Tables[i], &r.Tables[i-1])
	}
}

func (r *Result) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

func (s *search) sample(at point) Point {
	_, p := s.chosen(at)
	time, base := s.time(p), s.baseline(at)
	if time == never {
		s.stop(tooLarge(at))
	}
	sample := Point{Bytes: at.bytes(at.size), Label: label(p), Time: time / 1000}
	if untuned := s.time(base); untuned != never {
		sample.Default = label(base)
		sample.DefaultTime = untuned / 1000
		sample.Gain = untuned / time
	}
	return sample
}

// ranges finds, to the element, every size at which what runs changes. It simulates nothing.
func (s *search) ranges(t *team) (all []Range) {
	probes := []int{0, t.far}
	for _, step := range t.choice {
		probes = append(probes, step.from)
	}
	for _, o := range s.offers {
		for _, k := range o.knobs {
			if threshold, ok := s.decided[k][k.threshold]; ok {
				probes = append(probes, (threshold/t.base.DType.Size()+1)*t.element)
			}
			for _, step := range s.radixSteps[o.radix] {
				probes = append(probes, step.from*s.decided[k]["nfrags"])
			}
		}
		for _, step := range s.radixSteps[o.radix] {
			probes = append(probes, step.from)
		}
	}
	for i, size := range probes {
		probes[i] = t.roundUp(size)
	}
	describe := func(size int) Range {
		o, p := s.chosen(point{t, size})
		return Range{From: size, Bytes: t.bytes(size), Algorithm: o.name, Label: label(p), offer: o}
	}
	same := func(a, b Range) bool { return a.offer == b.offer && a.Label == b.Label }
	var split func(lo, hi Range)
	split = func(lo, hi Range) {
		if !same(lo, hi) && hi.From-lo.From == t.unit {
			all = append(all, hi)
		} else if !same(lo, hi) {
			middle := describe(t.roundUp((lo.From + hi.From) / 2))
			split(lo, middle)
			split(middle, hi)
		}
	}
	all = append(all, describe(0))
	all[0].From = 0
	all[0].Bytes = 0
	probes = ascending(probes)
	for i := 1; i < len(probes) && s.kind.HasData(); i++ {
		split(describe(probes[i-1]), describe(probes[i]))
	}
	return all
}

func (s *search) variables(o *offer, r *Result) {
	set := func(name, value string) {
		if v := (Variable{name, value}); !slices.Contains(r.Variables, v) {
			r.Variables = append(r.Variables, v)
		}
	}
	// The radix is written even if it is the model's default, since UCC derives
	// its own from how ranks are bound to sockets.
	if preset := s.presetRadix(o); uccRadices(s.radixSteps[o.radix], preset) != "" {
		set(o.radix, uccRadices(s.radixSteps[o.radix], preset))
	} else if preset != 0 {
		set(o.radix, strconv.Itoa(preset))
	}
	for _, k := range o.knobs {
		if value := s.decided[k]; value != nil {
			set(k.variable, k.format(value))
		} else if k.threshold == stageThreshold && s.Call.Memory != coll.Host {
			set(k.variable, strconv.Itoa(s.presetStaging()))
		}
	}
}

// noteRing says what UCC's ring would gain, which no rule can select safely.
func (s *search) noteRing(r *Result) {
	if !s.Library.isUCC() || s.kind != coll.Allreduce || s.EvenCounts {
		return
	}
	t := s.teams[len(s.teams)-1]
	whole := t.element * t.base.Ranks
	at := point{t, (slices.Max(t.samples) + whole - 1) / whole * whole}
	_, p := s.chosen(at)
	if gain := ratio(s.time(p), s.time(s.bind("ring", t.call(at.size), nil))); gain != never && gain >= 1+s.MinGain {
		r.note("allreduce: ring would be %.2fx faster still at %s on %d ranks, "+
			"but UCC runs it only if the team size divides the count; "+
			"give --even-counts if it always does", gain, units.Volume(float64(at.size)), t.base.Ranks)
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
		if i < 0 || p.Gain == 0 || fast.Points[i].Gain == 0 {
			continue
		}
		if before, after := p.DefaultTime/fast.Points[i].DefaultTime,
			p.Time/fast.Points[i].Time; max(before, after) > max(worst.Default, worst.Tuned) {
			worst.Bytes = p.Bytes
			worst.Default = before
			worst.Tuned = after
		}
	}
	if max(worst.Default, worst.Tuned) >= contending*growth {
		r.Cliffs = append(r.Cliffs, worst)
	}
}
