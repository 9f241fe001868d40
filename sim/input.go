package sim

import (
	"context"
	"errors"
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

var errNoModel = errors.New("there is no model: pass model.Default()")

// checkInput refuses a program or a model that cannot be simulated. It returns
// the model as one of the four types that the engine tells apart.
func checkInput(p *coll.Program, m model.Model) (model.Model, error) {
	switch v := m.(type) {
	case nil:
		return nil, errNoModel
	case model.LogGP, model.Hockney, model.LogGOPSim:
	case *model.LogGP:
		return checkPointer(p, v)
	case *model.Hockney:
		return checkPointer(p, v)
	case *model.LogGOPSim:
		return checkPointer(p, v)
	case *model.Machine:
		if v == nil {
			return nil, errNoModel
		}
	default:
		return nil, fmt.Errorf("a %T cannot be simulated: pass the model of package model that it embeds", m)
	}
	if err := m.Validate(); err != nil {
		return nil, err
	}
	return m, checkProgram(p)
}

func checkPointer[M model.Model](p *coll.Program, m *M) (model.Model, error) {
	if m == nil {
		return nil, errNoModel
	}
	return checkInput(p, *m)
}

func checkProgram(p *coll.Program) error {
	if p == nil || p.Ranks() == 0 {
		return errors.New("there is no program: make one with coll.Bind, or from a coll.Schedule")
	}
	return nil
}

// check refuses options that have no meaning, and a context that is missing or done.
func (o *Options) check(ctx context.Context) error {
	switch {
	case ctx == nil:
		return errors.New("there is no context: pass context.Background()")
	case o.Threads < 0:
		return fmt.Errorf("the options ask for %d threads: give 1 or more, or 0 for as many as pay", o.Threads)
	}
	return ctx.Err()
}
