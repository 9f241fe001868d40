package target

import (
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli/internal/source/script"
	"github.com/collsim/collsim/coll"
)

// A Variant is an algorithm in Go or in a script, with its parameters.
type Variant struct {
	Info
	Algorithm *coll.Algorithm
	// Settings are all that are given. Own has those that follow its own name.
	Settings, OwnSettings coll.Settings
}

// Bind implements [Target].
func (v *Variant) Bind(call coll.Call) (*coll.Program, error) {
	return coll.Bind(v.Algorithm, call, v.Settings)
}

// With returns the variant that has other settings, all of which its label names.
func (v *Variant) With(settings coll.Settings) *Variant {
	var own []string
	for _, p := range v.Params {
		if value, given := settings[p.Name]; given {
			own = append(own, p.Name+"="+p.Format(value))
		}
	}
	other := *v
	other.Label = label(v.Name, strings.Join(own, ","))
	other.Settings, other.OwnSettings = settings, settings
	return &other
}

// Staged returns a twin that always runs on host copies of its buffers, or nil if it cannot.
func (v *Variant) Staged() *Variant {
	twin := *v
	if twin.Algorithm = algos.Staged(v.Algorithm); twin.Algorithm == nil {
		return nil
	}
	twin.Label += " staged"
	twin.Settings = coll.Settings{"staged": 1, "stage_thresh": coll.Inf}
	maps.Copy(twin.Settings, v.Settings)
	return &twin
}

func (l *Loader) script(path, own string) (Target, error) {
	if l.scripts[path] == nil {
		alg, err := read(path, func(r io.Reader, path string) (*coll.Algorithm, error) {
			return script.Load(r, path, l.Registry, l.Log)
		})
		if err != nil {
			return nil, err
		}
		if l.scripts == nil {
			l.scripts = map[string]*coll.Algorithm{}
		}
		l.scripts[path] = alg
	}
	return l.variant(l.scripts[path], path, own)
}

// variant gives an algorithm its parameters. Naming one of host staging switches that on.
func (l *Loader) variant(alg *coll.Algorithm, name, own string) (Target, error) {
	v := &Variant{Settings: coll.Settings{}}
	v.Info = Info{Name: name, Label: label(name, own), Collective: alg.Collective, Computes: true, Proved: isProved(alg)}
	alg, err := l.nest(alg, slices.Concat(l.Params, items(own)), &v.Info)
	if err != nil {
		return nil, err
	}
	v.Algorithm = alg
	if staged := algos.Staged(alg); staged != nil {
		for _, item := range slices.Concat(l.Params, items(own)) {
			key, _, _ := strings.Cut(item, "=")
			if slices.IndexFunc(staged.Params, func(p coll.Param) bool { return p.Name == key }) >= len(alg.Params) {
				v.Algorithm = staged
				v.Settings["staged"] = 1
			}
		}
	}
	v.Params = v.Algorithm.Params
	shared, err := parseSettings(v.Algorithm, l.Params, true)
	if err != nil {
		return nil, err
	}
	v.OwnSettings, err = parseSettings(v.Algorithm, items(own), false)
	maps.Copy(v.Settings, shared)
	maps.Copy(v.Settings, v.OwnSettings)
	return v, err
}

// nest gives the steps of a hierarchy the algorithms and scripts that some items
// name, where those are not among its choices or get parameters, as STEP.PARAM.
func (l *Loader) nest(alg *coll.Algorithm, items []string, info *Info) (*coll.Algorithm, error) {
	for _, step := range alg.Params {
		kind, isStep := step.StepOf()
		if !isStep {
			continue
		}
		choice, hasParams := step.Format(step.Default), false
		for _, item := range items {
			if value, ok := strings.CutPrefix(item, step.Name+"="); ok {
				choice = value
			}
			hasParams = hasParams || strings.HasPrefix(item, step.Name+".")
		}
		listed, err := step.Parse(choice)
		if err == nil && !hasParams {
			continue
		} else if err == nil {
			choice = step.Format(listed)
		}
		plain := *l
		plain.Params = nil
		t, err := plain.Find(kind, choice)
		if err != nil {
			return nil, fmt.Errorf("the step %s: %w", step.Name, err)
		}
		inner, ok := t.(*Variant)
		if !ok || len(inner.Settings) > 0 {
			return nil, fmt.Errorf("the step %[1]s takes an algorithm or a script, with parameters as %[1]s.NAME=VALUE: "+
				"replace %[2]s", step.Name, choice)
		}
		info.Proved = info.Proved && inner.Proved && slices.Contains(step.Choices, choice)
		if alg, err = alg.WithStep(step.Name, choice, inner.Algorithm); err != nil {
			return nil, err
		}
	}
	return alg, nil
}

func label(name, own string) string {
	if own == "" {
		return name
	}
	return name + ":" + own
}

func items(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}

// parseSettings reads NAME=VALUE items for an algorithm. It skips those that
// the algorithm lacks if shared is set, since they may be meant for another.
func parseSettings(alg *coll.Algorithm, items []string, shared bool) (coll.Settings, error) {
	settings := coll.Settings{}
	for _, item := range items {
		name, value, ok := strings.Cut(item, "=")
		if !ok {
			return nil, fmt.Errorf("the parameter %q has no value: write NAME=VALUE, such as radix=4", item)
		}
		param, err := alg.Param(name)
		if err != nil && shared {
			continue
		}
		if err == nil {
			settings[name], err = param.Parse(value)
		}
		if err != nil {
			return nil, err
		}
	}
	return settings, nil
}

var catalogue = sync.OnceValue(algos.Registry)

// isProved tells the catalogue's algorithms from a user's own, even under the same name.
func isProved(alg *coll.Algorithm) bool {
	ours, err := catalogue().Find(alg.Collective, alg.Name)
	return err == nil && ours.Summary == alg.Summary &&
		reflect.ValueOf(ours.Run).Pointer() == reflect.ValueOf(alg.Run).Pointer()
}
