package coll

import (
	"fmt"
	"slices"
	"strings"
)

// steps is what a parameter knows whose value is an algorithm.
type steps struct {
	// options has the algorithm of each choice.
	options []*Algorithm
	teams   func(whole *Placement) []*Placement
}

// StepParam returns a parameter that names the algorithm for one step of
// another, such as a level of a hierarchy. Its choices are the options, which
// must take every call that the step makes. teams returns the kinds of team
// that run the step, given the whole one.
func StepParam(name, doc string, options []*Algorithm, teams func(whole *Placement) []*Placement) Param {
	p := Param{Name: name, Doc: doc, steps: &steps{options, teams}}
	for _, option := range options {
		p.Choices = append(p.Choices, option.Name)
	}
	return p
}

// StepOf returns the collective of the step that the parameter names, if it is a [StepParam].
func (p *Param) StepOf() (_ Collective, ok bool) {
	if p.steps == nil {
		return 0, false
	}
	return p.steps.options[0].Collective, true
}

// Step returns the algorithm that a [StepParam] names, and its settings.
func (p Params) Step(name string) (*Algorithm, Settings) {
	var alg *Algorithm
	var settings Settings
	for i := range p.declared {
		param := &p.declared[i]
		own, nested := strings.CutPrefix(param.Name, name+".")
		switch {
		case param.Name == name:
			alg = param.steps.options[p.values[i]]
		case nested && (!param.derived || p.values[i] != param.Default):
			if settings == nil {
				settings = Settings{}
			}
			settings[own] = p.values[i]
		}
	}
	return alg, settings
}

// WithStep returns a copy of the algorithm in which the [StepParam] with the
// given name has one choice, inner, which is written as label. The copy also
// has inner's parameters, as NAME.PARAM.
func (alg *Algorithm) WithStep(name, label string, inner *Algorithm) (*Algorithm, error) {
	nested := *alg
	nested.Params = slices.Clone(alg.Params)
	step, err := nested.Param(name)
	if err != nil {
		return nil, err
	}
	if kind, ok := step.StepOf(); !ok {
		return nil, fmt.Errorf("the parameter %s of %v names no algorithm: give one of %s", name, alg, step.Range())
	} else if kind != inner.Collective {
		return nil, fmt.Errorf("%s computes %v, and the step %s of %v needs %v", label, inner.Collective, name, alg, kind)
	}
	teams := step.steps.teams
	step.Default = 0
	step.Choices = []string{label}
	step.steps = &steps{[]*Algorithm{inner}, teams}
	for _, p := range inner.Params {
		p.Name = name + "." + p.Name
		if p.Derive != nil { // it needs the step's own team, so a value below all others stands for it
			p.Derive = nil
			p.derived = true
			p.Min--
			p.Default = p.Min
		}
		nested.Params = append(nested.Params, p)
	}
	nested.RankOrder = alg.RankOrder && inner.RankOrder
	nested.Identical = alg.Identical && (inner.Identical || inner.Collective != Allreduce)
	nested.LongerReceives = alg.LongerReceives || inner.LongerReceives
	nested.Supports = func(ranks int, a Args) error {
		if alg.Supports != nil {
			if err := alg.Supports(ranks, a); err != nil {
				return err
			}
		}
		for _, team := range teams(a.Nodes) {
			if err := supportsStep(name, team, a); err != nil {
				return fmt.Errorf("its step %s runs %s on a team of %d: %w", name, label, team.ranks, err)
			}
		}
		return nil
	}
	return &nested, nil
}

// supportsStep asks a step's algorithm about its team, and the counts of the whole call.
func supportsStep(name string, team *Placement, a Args) (err error) {
	inner, settings := a.Params.Step(name)
	if inner.Supports == nil {
		return nil
	}
	a.Root = 0
	a.Nodes = team
	if a.Params, err = inner.Resolve(settings, team.ranks, team); err != nil {
		return err
	}
	return inner.Supports(team.ranks, a)
}
