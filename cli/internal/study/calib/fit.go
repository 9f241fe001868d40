package calib

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// Options say what measurements cannot. The zero value is fine.
type Options struct {
	// Base is the machine to refine. The costs that the curves depend on start from its own, and the rest is kept.
	Base *model.Machine
	// Name is that of the new machine, and Notes are what the caller assumed on the way to the curves.
	Name  string
	Notes []remark.Remark
	// Names are the caller's names for the options, for the notes of the result and of the machine's source.
	Names remark.Names
	// RanksPerNode, Sockets and Levels, unless zero, give the machine's shape.
	RanksPerNode, Sockets int
	Levels                []Level
	// Overhead, unless 0, is o in each fitted tier, and EagerLimit, unless nil, is S.
	Overhead   model.Time
	EagerLimit *int64
	// Progress, if set, is called now and then with the estimated fraction done.
	Progress func(done float64)
}

// isRefit reports whether the base is the result of a fit, whose protocols and curves are then to start from.
func (o *Options) isRefit() bool { return o.Base != nil && o.Base.Uncertainty != nil }

// progress returns a function that reports on a part of the work.
func (o *Options) progress(from, to float64) func(float64) {
	return func(done float64) {
		if o.Progress != nil {
			o.Progress(from + done*(to-from))
		}
	}
}

// poorFit is the median error from which a machine does not even explain the curves that it was made from.
// One that misses most of them by the factor failedFit has nothing to do with them.
const poorFit, failedFit = 0.15, 10

const poorFitRemedy = "check the unit of the times, the algorithms, the ranks and their placement, " +
	"and that all rows are of one machine"

// A fitter makes a machine from the one that it starts with.
type fitter struct {
	Options
	start *model.Machine
	notes []remark.Remark
}

func (f *fitter) note(format string, args ...any) {
	f.notes = append(f.notes, remark.New(format, args...))
}

// Fit returns the machine that best explains the curves, by the simulator.
func Fit(ctx context.Context, curves []Curve, o Options) (*Result, error) {
	f := &fitter{Options: o}
	p, trials, err := f.prepare(curves)
	if err != nil {
		return nil, err
	}
	steering, err := f.steering(p, trials)
	if err != nil {
		return nil, err
	}
	const searching = 0.9
	s, err := search(ctx, p, steering, o.progress(0, searching))
	if err != nil {
		return nil, err
	}
	belief, m := newPosterior(s), s.plan.finish(s.x)
	misses := belief.heldOut()
	if m.Uncertainty, err = belief.uncertainty(ctx, misses); err != nil {
		return nil, err
	}
	trials, notes, err := allTrials(curves, m)
	if err != nil {
		return nil, err
	}
	times, err := predictAll(ctx, trials, m, o.progress(searching, 1))
	if err != nil {
		return nil, err
	}
	heldOut := make([]float64, len(trials))
	for i, t := range trials {
		trials[i].aside = p.collectives && t.isMisleading()
		at := slices.IndexFunc(steering, func(s trial) bool { return s.curve == t.curve && s.Bytes == t.Bytes })
		if at >= 0 && !math.IsNaN(misses[at]) {
			heldOut[i] = t.Time * math.Exp(misses[at])
		}
	}
	result := &Result{
		Machine: m, Comparisons: compare(trials, times, heldOut, m), Tiers: s.plan.tiersOf(m),
		Notes:        slices.Concat(o.Names.Texts(o.Notes), notes, foldNote(trials)),
		Undetermined: wholeTiers(belief.undetermined()),
	}
	if factor := result.Residuals().median(Residual.factor); factor > failedFit {
		return nil, remark.New("no machine explains these times, since the best misses half of them by a factor of %.0f "+
			"or more: %s", factor, poorFitRemedy)
	}
	result.Advice = s.plan.advise(trials, result.Undetermined)
	f.comment(result)
	f.sign(result)
	return result, m.Validate()
}

// prepare shapes the machine, and finds out what there is to fit.
func (f *fitter) prepare(curves []Curve) (p *plan, trials []trial, err error) {
	if err := validate(curves); err != nil {
		return nil, nil, err
	}
	if f.start, err = f.shaped(curves); err != nil {
		return nil, nil, err
	}
	fuller := func(c Curve) bool { return c.Algorithm != nil && mostOnANode(c.Nodes) > f.RanksPerNode }
	if i := slices.IndexFunc(curves, fuller); i >= 0 && f.RanksPerNode > 0 {
		f.note("%s has more ranks on a node than %v gives the machine", curves[i].where(), RanksPerNodeOption)
	}
	if f.isRefit() && f.start.Nodes == 1 && slices.ContainsFunc(curves, spansNodes) {
		f.start.Nodes = 0 // it was one only for want of such curves
	}
	f.start.WhatIf, f.start.Uncertainty = model.WhatIf{}, nil
	switch device := slices.ContainsFunc(curves, func(c Curve) bool { return c.Device }); {
	case f.Base == nil:
		err = f.startMachine(curves)
	case device && f.start.GPU == nil:
		err = f.addGPUs()
	}
	if err != nil {
		return nil, nil, err
	}
	if trials, _, err = allTrials(curves, f.start); err != nil {
		return nil, nil, err
	}
	p, err = newPlan(&f.Options, f.start, trials)
	return p, trials, err
}

// steering returns the trials that the search goes by. The others are only compared.
func (f *fitter) steering(p *plan, trials []trial) ([]trial, error) {
	sound := slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return p.collectives && t.isMisleading() })
	if len(sound) < len(trials) {
		f.note("ping-pongs between 8 KiB and 256 KiB are only compared, since their blocking sends may use another protocol")
	}
	sound = slices.DeleteFunc(sound, func(t trial) bool { return t.isSpike() })
	chosen, err := affordable(sound)
	if left := len(sound) - len(chosen); left > 0 {
		f.note("the %s with the most messages would take too long to fit, and are only compared", units.Plural(left, "row"))
	}
	return chosen, err
}

func (p *plan) tiersOf(m *model.Machine) (tiers []NamedTier) {
	for _, k := range kinds {
		for _, name := range p.levels[k] {
			tier := NamedTier{name, *place(m, name, k.device)}
			if k.device {
				tier.Name = "gpu " + name
			}
			tiers = append(tiers, tier)
		}
	}
	return tiers
}

// lacksNodeTier reports whether messages inside a node have no costs of their own.
func lacksNodeTier(m *model.Machine) bool {
	levels := m.AllLevels()
	return m.RanksPerNode > 1 && model.TierOf(levels[1:len(levels)-1], false) == nil
}

func (t NamedTier) shortMessage() model.Time {
	return t.Pieces[0].Overhead + t.Pieces[0].Latency + t.Receive.Overhead
}

// isUnlikely reports whether a fitted tier is as fast or as slow as times in the wrong unit would make it.
func (t NamedTier) isUnlikely() bool {
	least, most := 10*ns, 100*us
	if strings.HasSuffix(t.Name, model.Network.String()) {
		least, most = 100*ns, 500*us
	}
	return t.shortMessage() < least || t.shortMessage() > most
}

// comment adds the notes on a fit's outcome.
func (f *fitter) comment(result *Result) {
	m := result.Machine
	if old := f.start.NIC.ByteGap; m.NIC.ByteGap < old {
		f.note("nic.bandwidth is raised to the fitted rate, %s", units.Rate(1e12/float64(m.NIC.ByteGap)))
	}
	if lacksNodeTier(m) {
		f.note("nothing was measured inside a node, so those messages cost what the network's do")
	}
	if miss := result.Residuals().MedianError(); miss > poorFit {
		f.note("the fit is poor, with a median error of %.0f%%: %s", 100*miss, poorFitRemedy)
	}
	if i := slices.IndexFunc(result.Tiers, NamedTier.isUnlikely); i >= 0 {
		f.note("a short message takes %v in the %s tier, which is unlike usual hardware: check the unit of the times",
			result.Tiers[i].shortMessage(), result.Tiers[i].Name)
	}
	if rows := distrustedRows(result.Comparisons); rows != "" {
		f.note("%s", rows)
	}
	if result.Undetermined != nil {
		prior := "usual values"
		if f.Base != nil {
			prior = "those of " + cmp.Or(f.Base.Name, "the base")
		}
		f.note("the measurements do not determine these costs, which rest on %s: %s", prior, briefly(result.Undetermined))
	}
	if result.Advice != nil {
		f.note("measure next: %s", strings.Join(result.Advice, "; "))
	}
	result.Notes = append(result.Notes, f.Names.Texts(f.notes)...)
}

// sign names the machine, and records in it where its numbers come from.
func (f *fitter) sign(result *Result) {
	var from []string
	for _, c := range result.Comparisons {
		from = append(from, fmt.Sprintf("%s (median error %.1f%%)", c.Name, 100*c.Residuals.MedianError()))
	}
	if len(from) > mostNamed {
		from = append(from[:mostNamed], fmt.Sprintf("%d more curves (all %.1f%%)", len(from)-mostNamed,
			100*result.Residuals().MedianError()))
	}
	m, lines := result.Machine, slices.Concat([]string{"fitted to " + strings.Join(from, "; ")}, result.Notes)
	if f.Base != nil {
		// What the base says of itself, such as the speed of its network, may no longer hold.
		m.WhatIf, m.Description = f.Base.WhatIf, "refitted from "+f.Base.Name
		lines = append(lines, fmt.Sprintf("the rest is from %s: %s", f.Base.Name,
			cmp.Or(f.Base.Source, "no source given")))
	}
	m.Name, m.Source = cmp.Or(f.Name, "fitted"), strings.Join(lines, "\n")
}
