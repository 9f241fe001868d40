package sim

import (
	"context"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// SkipsSteps reports whether an eager fold of a program leaves steps out.
func SkipsSteps(p *coll.Program, m model.Model) (bool, error) {
	f, err := newFolding(context.Background(), p, m, Options{eager: true})
	return f != nil && f.stepsOf(0) > 0, err
}

// Eagerly returns options with which even a small call uses its symmetry.
func Eagerly(o Options) Options {
	o.eager = true
	return o
}
