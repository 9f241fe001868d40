package calib

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/units"
)

// The limits of a fit's effort. They count simulated messages, so that its result is the same on every computer.
const (
	// mostInARound is for the trials that steer the fit, which are simulated dozens of times.
	mostInARound = 1.2e6
	// mostInSearch is for all of those simulations, and mostInAll for one of all trials.
	mostInSearch = 2e7
	mostInAll    = 1e8
)

// The most simulations for finding the way with a protocol, and for settling at the end.
const (
	toExplore = 6
	toSettle  = 16
)

// affordable returns the indices of the trials that steer the fit: all but the most costly.
func affordable(trials []trial) (chosen []int, err error) {
	for i := range trials {
		chosen = append(chosen, i)
	}
	slices.SortStableFunc(chosen, func(a, b int) int { return cmp.Compare(trials[a].messages, trials[b].messages) })
	sum := 0.0
	for n, i := range chosen {
		sum += cost(trials[i : i+1])
		if sum > mostInARound {
			chosen = chosen[:n]
			break
		}
	}
	if total := cost(trials); total > mostInAll || len(chosen) == 0 {
		limit := map[bool]float64{true: mostInAll, false: mostInARound}[total > mostInAll]
		return nil, remark.New("the calls to fit have %s messages, and the limit is %s: "+
			"choose fewer with %v or %v, or measure a smaller team", units.Count(total), units.Count(limit),
			SizesOption, RanksOption)
	}
	slices.Sort(chosen)
	return chosen, nil
}

// search returns the solver of the best protocols that it can afford to try, at its minimum.
func search(ctx context.Context, p *plan, trials []trial, progress func(float64)) (*solver, error) {
	round, spent := cost(trials), 0.0
	var others []func(*plan) *plan
	for _, k := range slices.Backward(kinds) {
		for _, choice := range p.alternatives(k) {
			others = append(others, func(p *plan) *plan { return p.with(k, choice) })
		}
	}
	const exploring = 1 + toExplore
	others = others[:min(len(others), max(0, int(mostInSearch/round)-exploring-toSettle)/exploring)]
	planned := round * float64(exploring*(1+len(others))+toSettle)
	start := &solver{scale: p.scale(), spend: func(messages float64) {
		spent += messages
		progress(min(spent/planned, 1))
	}}
	best, err := start.explore(ctx, p, trials)
	if err != nil {
		return nil, err
	}
	for _, change := range others {
		other, err := best.explore(ctx, change(best.plan), trials)
		if err != nil {
			return nil, err
		}
		// An unusual protocol has to be clearly better, since it also had more steps.
		if other.loss(cauchy) < best.loss(cauchy)*tune("clear", 0.95)-2 {
			best = other
		}
	}
	err = best.descend(ctx, cauchy, toSettle)
	if tune("v", 0) > 0 {
		fmt.Fprintf(os.Stderr, "final %v %.1f round %.0f spent %.0f knobs %d\n", best.plan.protocols, best.loss(cauchy), round, spent, len(best.x))
	}
	return best, err
}

func (s *solver) explore(ctx context.Context, p *plan, trials []trial) (*solver, error) {
	other, err := s.on(ctx, p, trials)
	if err != nil {
		return nil, err
	}
	err = other.descend(ctx, softL1, toExplore)
	if tune("v", 0) > 0 && err == nil {
		fmt.Fprintf(os.Stderr, "explore %v %.1f\n", p.protocols, other.loss(cauchy))
	}
	return other, err
}

// alternatives returns the protocols of a kind that are worth trying beside the plan's own.
func (p *plan) alternatives(k kind) (others []protocol) {
	if p.levels[k] == nil || k.device && !p.pairs[k] && p.kernels || tune("scan", 1) == 0 {
		return nil
	}
	for _, choice := range k.protocols() {
		if choice = p.given(choice); choice != p.protocols[k] && !slices.Contains(others, choice) {
			others = append(others, choice)
		}
	}
	return others
}

// scale returns how closely the model can be expected to follow a row. Two ranks are far simpler than a collective.
func (p *plan) scale() float64 {
	if p.collectives {
		return tune("scale", 0.1)
	}
	return 0.02
}
