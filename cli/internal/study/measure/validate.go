package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/real"
	"github.com/collsim/collsim/sim"
)

// A Trial is one algorithm on one call. Its times are in picoseconds.
type Trial struct {
	*compare.Contender
	Program             *coll.Program
	Predicted, Measured float64
	// Spread is the range of the runs' times, as a fraction of Measured, which is their median.
	Spread float64
	// Interval is that of Predicted.
	Interval compare.Interval
}

// Miss returns the prediction's error as a fraction of the measurement; above 0 is too slow.
func (t *Trial) Miss() float64 { return t.Predicted/t.Measured - 1 }

// A Race is the algorithms that support one call.
type Race struct {
	Bytes  int
	Trials []*Trial
}

// An Outcome says how the predicted winner of a race did.
type Outcome string

// The outcomes.
const (
	Won  Outcome = "won"
	Tied Outcome = "tied" // it is behind by less than the spread
	Lost Outcome = "lost"
)

// Winners returns the algorithm that the model picks, and the one that was fastest.
func (r *Race) Winners() (predicted, measured *Trial, o Outcome) {
	predicted = slices.MinFunc(r.Trials, func(a, b *Trial) int { return cmp.Compare(a.Predicted, b.Predicted) })
	measured = slices.MinFunc(r.Trials, func(a, b *Trial) int { return cmp.Compare(a.Measured, b.Measured) })
	switch {
	case measured.Predicted == predicted.Predicted: // the model picks both, as when they send the same messages
		return measured, measured, Won
	case predicted.Measured/measured.Measured-1 <= max(predicted.Spread, measured.Spread):
		return predicted, measured, Tied
	}
	return predicted, measured, Lost
}

// A Validation is a race for each call that any algorithm supports.
type Validation struct {
	Races []Race
	// Unsupported counts the trials that were left out.
	Unsupported int
	// HasSpread is set once the trials have been measured more than once.
	HasSpread bool
}

// NewValidation binds each algorithm to each call.
func NewValidation(contenders []compare.Contender, calls []coll.Call) (*Validation, error) {
	v := &Validation{}
	var refusal error
	for _, call := range calls {
		race := Race{Bytes: compare.Size(&call)}
		for i := range contenders {
			p, err := contenders[i].Bind(call)
			if _, unsupported := errors.AsType[*coll.UnsupportedError](err); unsupported {
				refusal, v.Unsupported = err, v.Unsupported+1
			} else if err != nil {
				return nil, err
			} else {
				race.Trials = append(race.Trials, &Trial{Contender: &contenders[i], Program: p})
			}
		}
		if race.Trials != nil {
			v.Races = append(v.Races, race)
		}
	}
	if v.Races == nil {
		return nil, fmt.Errorf("there is nothing to validate: %w", refusal)
	}
	return v, nil
}

// Trials returns those of all races.
func (v *Validation) Trials() (all []*Trial) {
	for _, race := range v.Races {
		all = append(all, race.Trials...)
	}
	return all
}

// Measure runs every trial several times.
func (v *Validation) Measure(team Team, runs int, o real.Options) error {
	return v.batch().run(team, runs, o)
}

func (v *Validation) batch() (b batch) {
	for _, race := range v.Races {
		for _, t := range race.Trials {
			b = append(b, entry{t.Program, race.Bytes, func(s sample) {
				t.Measured = s.median()
				t.Spread = s.spread()
				v.HasSpread = len(s) > 1
			}})
		}
	}
	return b
}

// Predict simulates every trial.
func (v *Validation) Predict(ctx context.Context, m model.Model) error {
	for _, t := range v.Trials() {
		result, err := sim.Run(ctx, t.Program, m, sim.Options{})
		if err != nil {
			return err
		}
		t.Predicted = float64(result.Time)
		t.Interval = compare.DoubtOfRun(m, t.Program, &result).Around(result.Time.Nanoseconds())
	}
	return nil
}

// Medians returns the median of the absolute misses, and that of the spreads.
func (v *Validation) Medians() (miss, spread float64) {
	var misses, spreads sample
	for _, t := range v.Trials() {
		misses, spreads = append(misses, math.Abs(t.Miss())), append(spreads, t.Spread)
	}
	slices.Sort(misses)
	slices.Sort(spreads)
	return misses.median(), spreads.median()
}
