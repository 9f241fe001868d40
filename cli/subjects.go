package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
)

// A subject is a collective, and the targets that a command line names for it.
type subject struct {
	kind    coll.Collective
	targets []target.Target
}

// subjects reads the arguments of tune and report: collectives, each followed by
// any of its algorithms. A file needs no collective before it.
func (s *selection) subjects(args []string) (all []subject, err error) {
	var named []target.Target
	current := -1
	for _, arg := range args {
		var t target.Target
		kind, err := coll.ParseCollective(arg)
		switch {
		case err == nil:
		case current >= 0 && target.Path(arg) != "" && all[current].targets == nil:
			t, err = s.load().Find(all[current].kind, arg)
		case target.Path(arg) != "":
			t, err = s.load().Open(arg)
		case current >= 0:
			notCollective := err
			if t, err = s.load().Find(all[current].kind, arg); err != nil && !strings.Contains(arg, ":") {
				err = fmt.Errorf("%w; nor is it an algorithm of %v", notCollective, all[current].kind)
			}
		}
		if err != nil {
			return nil, err
		}
		if t != nil && !t.About().Computes {
			return nil, fmt.Errorf("%s does not hold just one collective: use collsim sim on it", t.About().Name)
		} else if t != nil {
			kind = t.About().Collective
		}
		if current = slices.IndexFunc(all, func(x subject) bool { return x.kind == kind }); current < 0 {
			current = len(all)
			all = append(all, subject{kind: kind})
		}
		s.usage.addKind(kind)
		if t != nil {
			all[current].targets = append(all[current].targets, t)
			named = append(named, t)
		}
	}
	if named == nil && s.params != nil {
		return nil, errors.New("--param is for an algorithm or a script that is named: name one, or use compare")
	}
	for _, t := range named {
		if info := t.About(); info.Takes == target.OneCall {
			s.adopt(&info.Own[0])
		} else if info.Takes == target.AnyCount {
			s.adoptShape(&info.Own[0])
		}
	}
	return all, s.noteTargets(named)
}

// candidates returns a target with each combination of the parameters that were not given.
// failed is called for one that turns out to be wrong.
func (s *selection) candidates(ctx context.Context, t target.Target, failed func(error)) ([]tune.Candidate, error) {
	variants := []target.Target{t}
	if v, ok := t.(*target.Variant); ok {
		all, err := tune.Variants(v.Params, v.Settings)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", v.Name, err)
		}
		variants = nil
		for _, settings := range all {
			maps.Copy(settings, v.Settings)
			variants = append(variants, v.With(settings))
		}
	}
	var candidates []tune.Candidate
	for _, v := range variants {
		contender := s.contender(v)
		sound := func(programs []*coll.Program) bool {
			fault, err := s.vouch(ctx, v, true, programs...)
			if fault != "" && err == nil {
				err = errFaults
			}
			if err != nil {
				failed(err)
			}
			return err == nil
		}
		candidates = append(candidates, tune.Candidate{Label: contender.Label, Bind: contender.Bind, Sound: sound})
	}
	return candidates, nil
}
