package sim

import (
	"context"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// Coefficients give a program's time as Alpha·α + Beta·nβ + Gamma·nγ, where n
// is the bytes of the whole vector.
type Coefficients struct {
	Alpha, Beta, Gamma float64
}

// Cost derives the coefficients from the schedule itself: each is the time on
// the Hockney model with the other two parameters at zero. Where the three
// critical paths differ, their sum only approximates the time with all three.
// For a program without a call, n is 1.
func Cost(ctx context.Context, p *coll.Program) (Coefficients, error) {
	if err := checkProgram(p); err != nil {
		return Coefficients{}, err
	}
	n := 1.0
	if parts := p.Parts(); len(parts) > 0 {
		n = max(1, float64(parts[0].Call.Bytes()))
	}
	p, err := withoutCalc(p)
	if err != nil {
		return Coefficients{}, err
	}
	var times [3]float64
	for i, m := range []model.Hockney{{Alpha: 1}, {Beta: 1}, {Gamma: 1}} {
		result, err := Run(ctx, p, m, Options{})
		if err != nil {
			return Coefficients{}, err
		}
		times[i] = float64(result.Time)
	}
	return Coefficients{times[0], times[1] / n, times[2] / n}, nil
}

// withoutCalc leaves out fixed durations, which belong to no coefficient.
func withoutCalc(p *coll.Program) (*coll.Program, error) {
	if p.Stored() == nil {
		return p, nil
	}
	s, err := p.Schedule()
	if err != nil {
		return nil, err
	}
	for _, rank := range s.Programs {
		for i := range rank.Ops {
			if rank.Ops[i].Kind == coll.OpCalc {
				rank.Ops[i].N = 0
			}
		}
	}
	return s.Program()
}
