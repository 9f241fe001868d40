package calib

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/model"
)

// A sketch is what one simulation of each trial says about all machines nearby. If the
// chains of events stay as they were, a time is a sum of costs, which is cheap to work out anew.
type sketch struct {
	plan *plan
	// x has the settings that were simulated, and times the result for each trial.
	x, times []float64
	spent    [][]expense // by trial
	charges  []jobCharge
	prices   []float64 // of the charges, at x
}

type jobCharge struct {
	fabric.Job
	fabric.Charge
}

// An expense is the picoseconds that went to one of a sketch's charges.
type expense struct {
	charge int
	time   float64
}

func compareCharges(a, b fabric.Charge) int {
	return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Distance, b.Distance), cmp.Compare(a.Memory, b.Memory),
		cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Bytes, b.Bytes))
}

// simulate returns the sketch of some trials on the machine that a plan builds.
func simulate(ctx context.Context, p *plan, trials []trial, x []float64) (*sketch, error) {
	s := &sketch{plan: p, x: x, times: make([]float64, len(trials)), spent: make([][]expense, len(trials))}
	m, accounts := p.build(x), make([]fabric.Account, len(trials))
	err := inParallel(ctx, len(trials), func(ctx context.Context, i int) error {
		t, err := trials[i].boundFor(m)
		if err == nil {
			s.times[i], err = t.predict(ctx, m, &accounts[i])
		}
		accounts[i].Weigh = nil
		return err
	})
	if err != nil {
		return nil, err
	}
	numbers := map[jobCharge]int{}
	for i, account := range accounts {
		for _, charge := range slices.SortedFunc(maps.Keys(account.Spent), compareCharges) {
			key := jobCharge{account.Job, charge}
			if _, known := numbers[key]; !known {
				numbers[key] = len(s.charges)
				s.charges = append(s.charges, key)
			}
			s.spent[i] = append(s.spent[i], expense{numbers[key], account.Spent[charge]})
		}
	}
	s.prices = s.pricesOn(m)
	return s, nil
}

// boundFor returns the trial as its algorithm would run on a machine, if that looks at the hardware.
func (t *trial) boundFor(m *model.Machine) (*trial, error) {
	parts := t.program.Parts()
	if t.curve.Algorithm == nil || len(parts) == 0 {
		return t, nil
	}
	alg := parts[len(parts)-1].Algorithm
	if alg == nil || !alg.UsesHardware || m.Hardware() == t.call.Hardware {
		return t, nil
	}
	own := *t
	own.call.Hardware = m.Hardware()
	program, err := t.curve.Algorithm.bind(own.call)
	if err == nil {
		own.rounds, err = t.curve.Loop.around(program, own.call)
	}
	return &own, err
}

func (s *sketch) pricesOn(m *model.Machine) []float64 {
	all, lists := make([]float64, len(s.charges)), map[fabric.Job]*fabric.Prices{}
	var list *fabric.Prices
	for i, c := range s.charges {
		if i == 0 || c.Job != s.charges[i-1].Job {
			if lists[c.Job] == nil {
				lists[c.Job] = fabric.NewPrices(m, c.Job)
			}
			list = lists[c.Job]
		}
		all[i] = list.Of(c.Charge)
	}
	return all
}

// logTimes returns the logarithms of the trials' times at some settings.
func (s *sketch) logTimes(x []float64) []float64 {
	changes := s.pricesOn(s.plan.build(x))
	for i, price := range s.prices {
		if price > 0 {
			changes[i] = changes[i]/price - 1
		} else {
			changes[i] = 0
		}
	}
	logs := make([]float64, len(s.times))
	for i, time := range s.times {
		for _, e := range s.spent[i] {
			time += e.time * changes[e.charge]
		}
		// A rank's time is a difference, which a large change could take below 0.
		logs[i] = math.Log(max(time, s.times[i]/20))
	}
	return logs
}

// nudge is the change of a knob that derivatives are taken over.
const nudge = 0.01

// slopes returns the derivatives of some values by each setting, a row for each value.
func slopes(x, values []float64, of func(x []float64) []float64) *mat.Dense {
	const steepest = 3 // beyond that, the time is the small difference of two chains that will not last
	all := mat.NewDense(len(values), len(x), nil)
	for j := range x {
		nudged := slices.Clone(x)
		nudged[j] += nudge
		for i, v := range of(nudged) {
			all.Set(i, j, min(max((v-values[i])/nudge, -steepest), steepest))
		}
	}
	return all
}
