package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
)

// selection is the flags with which a command chooses its programs.
type selection struct {
	*app
	callFlags
	concurrent
	model modelFlag
	// verifies is set where a file's warnings and faults go into the result, not to standard error.
	verifies bool
	// runs is set where a real run checks a file's spans, and reports a fault in its result.
	runs    bool
	warned  sync.Map
	scripts map[string]*coll.Algorithm // by path
}

func (a *app) newSelection(cmd *cobra.Command, algorithms int) *selection {
	s := &selection{app: a}
	a.selections[cmd] = s
	cmd.Flags().SortFlags = false
	s.callFlags.define(cmd.Flags())
	s.concurrent.define(cmd.Flags())
	s.model.defineMachine(cmd)
	s.addCompletion(cmd, algorithms)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if err := s.model.resolve(cmd, &s.callFlags); err != nil {
			return err
		}
		return errors.Join(s.validate(), s.sizeTeam())
	}
	return s
}

// A variant is an algorithm with its parameters.
type variant struct {
	*coll.Algorithm
	settings coll.Settings
	label    string
}

// algorithm finds the algorithm or the script that text starts with; own is what follows its colon.
func (s *selection) algorithm(kind coll.Collective, text string) (alg *coll.Algorithm, name, own string, err error) {
	if !isScript(text) {
		name, own, _ = strings.Cut(text, ":")
		if alg, err = s.registry.Find(kind, name); err == nil {
			name = alg.Name
		}
		return alg, name, own, err
	}
	name, own = cutFile(text)
	if alg, err = s.loadScript(name); err == nil && alg.Collective != kind {
		err = fmt.Errorf("%s computes %v, not %v: name that collective", name, alg.Collective, kind)
	}
	return alg, name, own, err
}

// variant reads NAME or NAME:K=V,... and adds the -p flags; shared is as for parseSettings.
func (s *selection) variant(kind coll.Collective, text string, shared bool) (variant, error) {
	alg, name, own, err := s.algorithm(kind, text)
	if err != nil {
		return variant{}, err
	}
	v := variant{label: name}
	v.Algorithm, v.settings = staging(alg, slices.Concat(s.params, strings.Split(own, ",")))
	given, err := parseSettings(v.Algorithm, s.params, shared)
	if err != nil {
		return v, err
	}
	var more coll.Settings
	if own != "" {
		v.label += ":" + own
		s.warnOfRepeats(strings.Split(own, ","))
		more, err = parseSettings(v.Algorithm, strings.Split(own, ","), false)
	}
	maps.Copy(v.settings, given)
	maps.Copy(v.settings, more)
	s.usage.addVariant(alg, given, more)
	return v, err
}

// program returns the one program that a TARGET and the flags name. ranks and
// count stand in for flags that are not given.
func (s *selection) program(args []string, ranks int, count func(kind coll.Collective, members int) int) (*coll.Program,
	error) {
	if len(args) == 1 && isMSCCL(args[0]) {
		return s.mscclProgram(args[0], count)
	}
	if len(args) == 1 && isFile(args[0]) {
		if err := s.noCallFlags(args[0]); err != nil {
			return nil, err
		}
		p, err := s.readProgram(args[0])
		if err == nil && len(s.given) > 0 && len(p.Parts()) > 0 && p.Parts()[0].Call.Nodes != nil {
			return nil, fmt.Errorf("%s lists the node of each rank, so --%s cannot apply: leave it out, "+
				"or remove the file's \"nodes\"", args[0], s.given[0])
		}
		return p, err
	}
	v, err := s.target(args)
	if err != nil {
		return nil, err
	}
	calls, err := s.calls(v.Collective, s.teams(v.Collective, ranks), func(members int) []int {
		return []int{count(v.Collective, members)}
	})
	if err != nil {
		return nil, err
	}
	if len(calls) > 1 {
		return nil, errors.New("this command takes one team size and one count: use compare for several")
	}
	return s.bind(v, calls[0])
}

// target reads COLL ALGO, or a script.
func (s *selection) target(args []string) (variant, error) {
	args, err := s.withCollective(args)
	if err != nil {
		return variant{}, err
	}
	if len(args) == 0 || len(args) > 2 || len(args) == 2 && isFile(args[1]) {
		return variant{}, errors.New(
			`give a collective and an algorithm, such as "allreduce ring", or one file; collsim list shows the names`)
	}
	kind, err := coll.ParseCollective(args[0])
	if err != nil {
		return variant{}, err
	}
	if len(args) == 1 {
		return variant{}, fmt.Errorf("name an algorithm after %v: one of %s", kind,
			strings.Join(names(s.registry.Of(kind)), ", "))
	}
	return s.variant(kind, args[1], false)
}

func names(algorithms []*coll.Algorithm) []string {
	all := make([]string, len(algorithms))
	for i, alg := range algorithms {
		all[i] = alg.Name
	}
	return all
}

// title describes a program in a line.
func title(p *coll.Program, args []string) string {
	switch parts := p.Parts(); {
	case len(parts) == 0:
		return fmt.Sprintf("%s on %d ranks", shell.Word(args[0]), p.Ranks())
	case len(parts) > 1:
		return fmt.Sprintf("%d calls at once, the first of them %v", len(parts), &parts[0])
	case p.Stored() != nil:
		return fmt.Sprintf("%s: %v", shell.Word(args[0]), &parts[0])
	}
	return p.String()
}
