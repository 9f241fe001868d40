package sim

import (
	"context"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// Where all ranks do the same, shifted, and the machine treats them alike, a short ring of them takes as
// long as the whole team. This file finds such a fold, and trials.go simulates it.

const (
	// A fold has so many ranks at least, and stands for so many copies of itself.
	leastFold, leastCopies = 4, 4
	// A call is folded from so many messages on. Where a fold only bounds its time, it
	// must be worth a second or so, on a machine and on a uniform model.
	leastMessages, leastOnMachine, leastUniform = 1e5, 2e6, 1e7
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
	ranks   int // of the fold
	eager   bool
	// mayBound is set if close bounds may stand in for the exact time.
	mayBound bool
}

// newFolding returns nil unless some of a program's ranks can stand for all. The error may then be an asymmetry.
func newFolding(ctx context.Context, p *coll.Program, m model.Model, o Options) (*folding, error) {
	machine, isMachine := m.(*model.Machine)
	if o.Full || !folds(m) || p.Ranks() < leastFold*leastCopies {
		return nil, nil
	}
	claim, err := p.Symmetry()
	if err != nil || claim.Period < 1 || p.Ranks()%claim.Period != 0 {
		return nil, err
	}
	f := &folding{Symmetry: claim, program: p, model: m, eager: o.eager}
	if err := f.perRank.Add(p, 0, 0, 1, nil); err != nil || f.perRank.Endless {
		return nil, err
	}
	messages := f.perRank.Messages * float64(p.Ranks())
	f.mayBound = o.eager || messages >= leastUniform || isMachine && messages >= leastOnMachine
	switch {
	case !f.mayBound && (messages < leastMessages || claim.Uneven):
		return nil, nil
	case o.watches():
		return nil, asymmetry("a timeline or a critical path needs every rank")
	case isMachine && tellsRanksApart(&machine.WhatIf):
		return nil, asymmetry("a what-if tells the ranks apart")
	}
	if err := f.choose(ctx); err != nil || !f.pays() {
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
	if claim, err := p.Symmetry(); err != nil || claim.Period < 1 || p.Ranks()%claim.Period != 0 {
		return "none is claimed for this call and placement"
	}
	return "it would save too little on a team of this size"
}

// pays reports whether the trials cost little beside the whole team, which has to run after all if they fail.
func (f *folding) pays() bool {
	const share = 0.25
	return f.eager || f.expected() <= share*f.perRank.Messages*float64(f.program.Ranks())
}

func tellsRanksApart(w *model.WhatIf) bool {
	return len(w.SlowLinks)+len(w.SlowRanks)+len(w.Late) > 0 || w.Skew > 0 || w.Noise > 0
}

// choose finds the smallest fold on which the machine treats the ranks as it does in the whole team.
func (f *folding) choose(ctx context.Context) error {
	n := f.program.Ranks()
	var candidates []int
	for ranks := f.Period; ranks <= n/leastCopies; ranks += f.Period {
		if ranks >= leastFold && n%ranks == 0 {
			candidates = append(candidates, ranks)
		}
	}
	if candidates == nil {
		return asymmetry("the team does not divide into equal parts")
	}
	f.ranks = candidates[0]
	if _, _, err := f.measure(f.doubled()); err != nil {
		return err
	}
	whole, err := fabric.For(f.program, f.model)
	if err != nil {
		return err
	}
	contacts, err := f.survey(ctx, whole)
	if err != nil {
		return err
	}
	usage := whole.Use(contacts.pairs(n))
	usageOf := func(ranks int) *fabric.Usage {
		small, err := fabric.For(f.program.Fold(coll.Fold{Ranks: ranks}), f.model)
		if err != nil || !contacts.stayApart(ranks) {
			return nil
		}
		return small.Use(contacts.pairs(ranks))
	}
	for _, f.ranks = range candidates {
		if small := usageOf(f.ranks); usage.Repeats(small) && usageOf(2*f.ranks).Repeats(small) {
			return nil
		}
	}
	return asymmetry("the placement or the topology tells the ranks apart")
}

// measure is for a fold what the function of that name is for a program.
func (f *folding) measure(fold coll.Fold) (size estimate.Size, memory float64, err error) {
	size = f.perRank
	size.Scale(float64(fold.Ranks))
	if fold.Steps > 0 {
		kept := float64(fold.Steps) / float64(f.lap())
		size.Ops *= kept
		size.Messages *= kept
	}
	memory, err = checkSize(f.program.Fold(fold), f.model, size)
	return size, memory, err
}

// contacts has those of each rank of a period. Their peers are counted from the rank.
type contacts [][]packed.Contact

// survey runs the ranks of one period, and holds a few others to the claim. Nobody may have verified that,
// and it says nothing of what only some machines charge for: new pages, and where pulled data comes from.
func (f *folding) survey(ctx context.Context, whole *fabric.Fabric) (all contacts, err error) {
	source := packed.Source{Channels: &packed.Channels{}, Touches: whole.Machine.PageFaults != model.PageFaults{}}
	for _, path := range whole.Priced {
		source.Origins = source.Origins || path.Rendezvous == model.Pulled
	}
	defer source.Close()
	defer func() {
		if r := recover(); r != nil {
			crash, ok := r.(*coll.PanicError)
			if !ok {
				panic(r)
			}
			err = crash
		}
	}()
	n := f.program.Ranks()
	outline := func(rank, steps int, found map[packed.Contact]bool) packed.Outline {
		return source.Outline(f.program.Fold(coll.Fold{Ranks: n, Steps: steps, Padded: f.Uneven}).Pack, rank, n, found)
	}
	few := 0
	if f.Steady {
		few = 3
	}
	var period []packed.Outline
	for rank := 0; rank < f.Period && ctx.Err() == nil; rank++ {
		found := map[packed.Contact]bool{}
		period = append(period, outline(rank, few, found))
		all = append(all, nil)
		for c := range found {
			c.Peer = (c.Peer-int32(rank)+int32(n+n/2))%int32(n) - int32(n/2)
			all[rank] = append(all[rank], c)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	const broken = asymmetry("the ranks do not all have the same work, though the algorithm claims so")
	for _, rank := range []int{f.Period, n / 3, n / 2, n - 2, n - 1} {
		if outline(rank, few, nil) != period[rank%f.Period] {
			return nil, broken
		}
	}
	if f.Steady && !outline(n-1, 0, nil).Continues(period[f.Period-1], outline(n-1, few+1, nil), f.lap()-few) {
		return nil, broken
	}
	return all, nil
}

func wrap(rank int32, ranks int) int32 { return (rank%int32(ranks) + int32(ranks)) % int32(ranks) }

// stayApart reports whether a fold keeps a rank and its peers different, so that messages match and meet as before.
func (all contacts) stayApart(ranks int) bool {
	for _, own := range all {
		peers := map[int32]int32{0: 0}
		for _, c := range own {
			key := wrap(c.Peer, ranks)
			if peer, seen := peers[key]; seen && peer != c.Peer {
				return false
			}
			peers[key] = c.Peer
		}
	}
	return true
}

// pairs lists those of all ranks of a fold, or of the whole team, rank after rank.
func (all contacts) pairs(ranks int) (pairs []fabric.Pair) {
	kinds := make([][]fabric.Pair, len(all))
	for i, own := range all {
		for _, c := range own {
			// Only bulk data goes by the port that its class names.
			for _, port := range []coll.Port{coll.AnyPort, coll.UnpackClass(c.Class).Port} {
				s := fabric.Pair{To: c.Peer, Memory: fabric.Memory(c.Flags & packed.Device), Port: port}
				if c.Kind == packed.Send && !slices.Contains(kinds[i], s) {
					kinds[i] = append(kinds[i], s)
				}
			}
		}
	}
	for rank := range int32(ranks) {
		for _, s := range kinds[int(rank)%len(all)] {
			s.From, s.To = rank, wrap(rank+s.To, ranks)
			pairs = append(pairs, s)
		}
	}
	return pairs
}
