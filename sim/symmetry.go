package sim

import (
	"context"
	"sync"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/orbit"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/model"
)

// Where all ranks do the same, shifted, and the machine treats them alike, the first few can stand for all.
// This file finds such a fold, quotient.go has the engine's part in it, and trials.go simulates it.

const (
	// A probe has so many ranks at least. Both it and the team hold so many copies of the fold.
	leastProbe, leastCopies = 8, 4
	// mostRoutes is how many routes may be followed to show that no link of the topology limits any.
	mostRoutes = 1 << 23
	// A call is folded from so many messages on. Where a fold only bounds its time, it
	// must be worth a second or so, on a machine and on a uniform model.
	leastMessages, leastOnMachine, leastUniform = 1e5, 1e6, 1e7
)

// An asymmetry says why a call that claims a symmetry must be simulated in full.
type asymmetry string

func (a asymmetry) Error() string { return string(a) }

// A folding is a program whose claim of symmetry is worth using.
type folding struct {
	coll.Symmetry
	program *coll.Program
	model   model.Model
	perRank estimate.Size
	team    orbit.Group
	// The result is that of fold. probe, which may be nil, has more ranks, and shows if those drift apart.
	fold, probe *fabric.Quotient
	// farthest is the distance of the farthest peer, the shorter way round the team.
	farthest int32
	eager    bool
	// mayBound is set if close bounds may stand in for the exact time.
	mayBound bool
}

// newFolding returns nil unless some of a program's ranks can stand for all. The error may then be an asymmetry.
func newFolding(ctx context.Context, p *coll.Program, m model.Model, o Options) (*folding, error) {
	machine, isMachine := m.(*model.Machine)
	if o.Full || !folds(m) || p.Ranks() < leastProbe*2 {
		return nil, nil
	}
	claim, err := p.Symmetry()
	team, valid := orbit.New(p.Ranks(), claim.Period, claim.Radix)
	if err != nil || !valid {
		return nil, err
	}
	f := &folding{Symmetry: claim, program: p, model: m, team: team, eager: o.eager}
	if err := f.perRank.Add(p, 0, 0, 1, nil); err != nil || f.perRank.Endless {
		return nil, err
	}
	messages := f.perRank.Messages * float64(p.Ranks())
	f.mayBound = o.eager || messages >= leastUniform || isMachine && messages >= leastOnMachine
	switch {
	case !f.mayBound && (messages < leastMessages || claim.Uneven && claim.Steady):
		return nil, nil
	case o.watches():
		return nil, asymmetry("a timeline or a critical path needs every rank")
	case isMachine && tellsRanksApart(&machine.WhatIf):
		return nil, asymmetry("a what-if tells the ranks apart")
	}
	if err := f.choose(ctx); err != nil || !f.affords(false) {
		return nil, err
	}
	return f, nil
}

// folds reports whether folds are made on a model.
func folds(m model.Model) bool {
	_, isMachine := m.(*model.Machine)
	_, isLogGP := m.(model.LogGP)
	return isMachine || isLogGP
}

// whyUntried says why newFolding has passed over a program, if its algorithm declares a symmetry at all.
func whyUntried(p *coll.Program, m model.Model) asymmetry {
	parts := p.Parts()
	if len(parts) != 1 || parts[0].Algorithm == nil || parts[0].Algorithm.Symmetry == nil || !folds(m) {
		return ""
	}
	claim, err := p.Symmetry()
	if _, valid := orbit.New(p.Ranks(), claim.Period, claim.Radix); err != nil || !valid {
		return "none is claimed for this call and placement"
	}
	return "it would save too little on a team of this size"
}

// affords reports whether the trials cost little beside the whole team, which has to run after all if they fail.
func (f *folding) affords(doubts bool) bool {
	const share = 0.25
	return f.eager || f.expected(doubts) <= share*f.perRank.Messages*float64(f.program.Ranks())
}

func tellsRanksApart(w *model.WhatIf) bool {
	return len(w.SlowLinks)+len(w.SlowRanks)+len(w.Late) > 0 || w.Skew > 0 || w.Noise > 0
}

// choose finds the smallest fold on which the machine treats the ranks as it does in the whole team, and its probe.
func (f *folding) choose(ctx context.Context) error {
	var groups []orbit.Group
	for period := f.team.Period; period <= f.team.Size/2; period += f.team.Period {
		if g := f.team.With(period); g.Valid() {
			groups = append(groups, g)
		}
	}
	if groups == nil || groups[0].Period*leastCopies > f.team.Size {
		return asymmetry("the team does not divide into equal parts")
	}
	if _, _, err := f.measure(groups[0].Period, f.fewSteps()); err != nil {
		return err
	}
	whole, err := fabric.For(f.program, f.model)
	if err != nil {
		return err
	}
	const apart = asymmetry("the placement or the topology tells the ranks apart")
	if !whole.InBlocks() {
		return apart
	}
	contacts, err := f.survey(ctx, whole)
	if err != nil {
		return err
	}
	roomy := sync.OnceValue(func() bool {
		return contacts.count()*int(f.team.Size/f.team.Period) <= mostRoutes && whole.Roomy(f.messages(whole, contacts))
	})
	quotient := func(g orbit.Group, mayBeLoose bool) *fabric.Quotient {
		if q := whole.Fold(g, false); q != nil && (mayBeLoose || !q.Loose) {
			return q
		}
		if q := whole.Fold(g, true); q != nil && roomy() {
			return q
		}
		return nil
	}
	for i, g := range groups {
		if whole.Reaches && g.Radix == 0 && g.Period < leastProbe { // most of its ways would be the long one
			continue
		}
		if g.Period*leastCopies > g.Size {
			break
		}
		if f.fold = quotient(g, false); f.fold == nil {
			continue
		}
		for _, larger := range groups[i+1:] {
			if f.probe == nil && larger.Period%g.Period == 0 && larger.Period >= max(leastProbe, leastCopies*g.Period) {
				f.probe = quotient(larger, true)
			}
		}
		if f.Uneven && f.probe == nil {
			return errLengths
		}
		return nil
	}
	return apart
}

// measure is for so many ranks and steps what the function of that name is for a program.
func (f *folding) measure(ranks int32, steps int) (size estimate.Size, memory float64, err error) {
	size = f.perRank
	size.Scale(float64(ranks))
	if steps > 0 {
		kept := float64(steps) / float64(f.lap())
		size.Ops *= kept
		size.Messages *= kept
	}
	memory, err = checkSize(f.program, f.model, size, int(ranks))
	return size, memory, err
}
