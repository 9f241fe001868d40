package calib

import (
	"cmp"
	"context"
	"slices"

	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/units"
)

// The limits of a fit's effort. They count simulated messages, so that its result is the same on every computer.
const (
	// mostInARound is for the trials that steer the fit, which are simulated dozens of times.
	mostInARound = 7e5
	// mostInAll is for one simulation of all trials.
	mostInAll = 1e8
)

// The most simulations for finding the way, for comparing another protocol, and for settling at the end.
const (
	toExplore = 7
	toCompare = 3
	toSettle  = 10
)

// So many other protocols of a kind are compared, unless they promise a loss that is hopeless times too high.
// The best has to be clearly better, since it is less usual and gets more steps.
const (
	finalists           = 2
	hopeless            = 1.1
	clearly, usualBonus = 0.97, 2
)

// affordable returns the trials that steer the fit: all but the most costly.
func affordable(trials []trial) ([]trial, error) {
	byCost := slices.SortedStableFunc(slices.Values(trials),
		func(a, b trial) int { return cmp.Compare(a.messages, b.messages) })
	sum, n := 0.0, 0
	for ; n < len(byCost) && sum+cost(byCost[n:n+1]) <= mostInARound; n++ {
		sum += cost(byCost[n : n+1])
	}
	if total := cost(trials); total > mostInAll || n == 0 {
		limit := map[bool]float64{true: mostInAll, false: mostInARound}[total > mostInAll]
		return nil, remark.New("the calls to fit have %s messages, most of all in %s, and the limit is %s: "+
			"choose fewer with %v or %v, or measure a smaller team",
			units.Count(total), byCost[len(byCost)-1].curve.where(), units.Count(limit), SizesOption, RanksOption)
	}
	return byCost[:n], nil
}

// isMisleading reports whether a ping-pong may have used another protocol than a collective would.
// Its sends block, and UCX keeps those eager up to 256 KiB, while the model has one limit for all.
func (t *trial) isMisleading() bool {
	return t.curve.Algorithm == nil && !t.curve.Stream && !t.curve.Device && t.Bytes > 8<<10 && t.Bytes < 256<<10
}

// isSpike reports whether a row between two ranks is far slower than both of its neighbours allow.
// A curve of costs could follow it, since nothing else has that size.
func (t *trial) isSpike() bool {
	const far = 1.3
	if t.curve.Algorithm != nil {
		return false
	}
	all := pooled(t.curve.Points)
	i := slices.IndexFunc(all, func(p Point) bool { return p.Bytes == t.Bytes })
	return i > 0 && i+1 < len(all) && t.Time > far*all[i+1].Time &&
		t.Time*float64(all[i-1].Bytes) > far*all[i-1].Time*float64(t.Bytes)
}

// search returns the solver of the best protocols that it can afford to try, at its minimum.
func search(ctx context.Context, p *plan, trials []trial, progress func(float64)) (*solver, error) {
	planned, spent := 1.0+toExplore+toSettle, 0.0
	for _, k := range kinds {
		if n := len(p.alternatives(k)); n > 0 {
			planned += float64(n + finalists*toCompare)
		}
	}
	start := &solver{trust: p.trust(), spend: func() {
		spent++
		progress(spent / planned)
	}}
	best, err := start.on(ctx, p, trials)
	if err == nil {
		err = best.descend(ctx, softL1, toExplore)
	}
	for _, k := range slices.Backward(kinds) {
		if err == nil {
			best, err = best.choose(ctx, k)
		}
	}
	if err != nil {
		return nil, err
	}
	return best, best.descend(ctx, cauchy, toSettle)
}

// choose returns the solver with the best protocol for a kind. Each is simulated once, and those
// whose sketches promise most are followed further.
func (s *solver) choose(ctx context.Context, k kind) (*solver, error) {
	promise := map[*solver]float64{}
	var others []*solver
	for _, choice := range s.plan.alternatives(k) {
		other, err := s.on(ctx, s.plan.with(k, choice), s.trials)
		if err != nil {
			return nil, err
		}
		x := other.propose(softL1, firstDamping)
		others, promise[other] = append(others, other), other.total(softL1, x, other.logTimes(x))
	}
	slices.SortStableFunc(others, func(a, b *solver) int { return cmp.Compare(promise[a], promise[b]) })
	best, toBeat := s, s.loss(softL1)*clearly-usualBonus
	for _, other := range others[:min(len(others), finalists)] {
		if promise[other] > toBeat*hopeless {
			break
		}
		if err := other.descend(ctx, softL1, toCompare); err != nil {
			return nil, err
		}
		if loss := other.loss(softL1); loss < toBeat {
			best, toBeat = other, loss
		}
	}
	return best, nil
}

// alternatives returns the protocols of a kind that are worth trying beside the plan's own.
func (p *plan) alternatives(k kind) (others []protocol) {
	if p.levels[k] == nil || k.device && !p.pairs[k] && p.kernels {
		return nil
	}
	choices := slices.Clone(k.protocols())
	for limit := int64(1 << 10); limit < 256<<10 && !p.collectives; limit *= 2 { // two ranks are quick to simulate
		choices = append(choices, protocol{choices[0].mover, limit - 1})
	}
	for _, choice := range choices {
		if choice = p.given(choice); choice != p.protocols[k] && !slices.Contains(others, choice) {
			others = append(others, choice)
		}
	}
	return others
}

// trust returns how closely the model can be expected to follow a row. Two ranks are far simpler than a collective.
func (p *plan) trust() trust {
	if p.collectives {
		return trust{scale: 0.15, worth: 1}
	}
	return trust{scale: 0.03, worth: 5}
}
