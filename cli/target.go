package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/traces"
)

// selection is the flags with which a command chooses its programs.
type selection struct {
	*app
	callFlags
	concurrent
	model modelFlag
}

func (a *app) newSelection(cmd *cobra.Command, algorithms int) *selection {
	s := &selection{app: a}
	cmd.Flags().SortFlags = false
	s.callFlags.define(cmd.Flags())
	s.concurrent.define(cmd.Flags())
	s.model.defineMachine(cmd)
	s.addCompletion(cmd, algorithms)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if err := s.model.resolve(cmd, &s.callFlags); err != nil {
			return err
		}
		return errors.Join(s.callFlags.validate(), s.sizeTeam())
	}
	return s
}

// A variant is an algorithm with its parameters.
type variant struct {
	*coll.Algorithm
	settings coll.Settings
	label    string
}

// variant reads NAME or NAME:K=V,... and adds the -p flags; shared is as for parseSettings.
func (s *selection) variant(kind coll.Collective, text string, shared bool) (variant, error) {
	name, own, hasOwn := strings.Cut(text, ":")
	alg, err := s.registry.Find(kind, name)
	if err != nil {
		return variant{}, err
	}
	v := variant{label: alg.Name}
	v.Algorithm, v.settings = staging(alg, slices.Concat(s.params, strings.Split(own, ",")))
	given, err := parseSettings(v.Algorithm, s.params, shared)
	if maps.Copy(v.settings, given); err != nil || !hasOwn {
		return v, err
	}
	v.label += ":" + own
	more, err := parseSettings(v.Algorithm, strings.Split(own, ","), false)
	maps.Copy(v.settings, more)
	return v, err
}

func isFile(arg string) bool {
	return strings.ContainsAny(arg, `/\`) || !strings.Contains(arg, ":") && filepath.Ext(arg) != ""
}

func isGOAL(arg string) bool { return strings.EqualFold(filepath.Ext(arg), ".goal") }

// openSchedule opens a file that is given as a target.
func openSchedule(path string) (*os.File, error) {
	if !isGOAL(path) && !strings.EqualFold(filepath.Ext(path), ".json") {
		return nil, fmt.Errorf("cannot tell what %s holds: a schedule's name ends in .json or .goal", path)
	}
	return openFile(path)
}

func openFile(path string) (*os.File, error) {
	f, err := os.Open(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w; check the path", path, cause.Err)
	}
	return f, err
}

func readProgram(path string) (*coll.Program, error) {
	f, err := openSchedule(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	read := traces.ReadSchedule
	if isGOAL(path) {
		read = traces.ReadGOAL
	}
	schedule, err := read(f, path)
	if err != nil {
		return nil, err
	}
	return schedule.Program()
}

// noCallFlags refuses the flags that a file would silently override.
func (s *selection) noCallFlags(path string) error {
	for _, flag := range s.given {
		if s.machine == nil || flag != "ppn" && flag != "placement" {
			return fmt.Errorf("%s fixes its own call, so --%s cannot apply: leave it out", path, flag)
		}
	}
	if s.concurrent.used() {
		return fmt.Errorf("%s cannot run together with other calls: leave out --grid and --with", path)
	}
	return nil
}

// program returns the one program that a TARGET and the flags name. ranks and
// count stand in for flags that are not given.
func (s *selection) program(args []string, ranks int, count func(kind coll.Collective, members int) int) (*coll.Program, error) {
	if len(args) == 1 && isFile(args[0]) {
		if err := s.noCallFlags(args[0]); err != nil {
			return nil, err
		}
		return readProgram(args[0])
	}
	v, err := s.target(args)
	if err != nil {
		return nil, err
	}
	calls, err := s.calls(v.Collective, s.teams(v.Collective, ranks), func(members int) []int { return []int{count(v.Collective, members)} })
	if err != nil {
		return nil, err
	}
	if len(calls) > 1 {
		return nil, errors.New("this command takes one team size and one count: use compare for several")
	}
	return s.bind(v, calls[0])
}

// target reads COLL ALGO.
func (s *selection) target(args []string) (variant, error) {
	if len(args) == 0 || len(args) > 2 {
		return variant{}, errors.New(`give a collective and an algorithm, such as "allreduce ring", or one file; collsim list shows the names`)
	}
	kind, err := coll.ParseCollective(args[0])
	if err != nil {
		return variant{}, err
	}
	if len(args) == 1 {
		return variant{}, fmt.Errorf("name an algorithm after %v: one of %s", kind, strings.Join(names(s.registry.Of(kind)), ", "))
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
		return fmt.Sprintf("%s on %d ranks", args[0], p.Ranks())
	case len(parts) > 1:
		return fmt.Sprintf("%d calls at once, the first of them %v", len(parts), &parts[0])
	case p.Stored() != nil:
		return fmt.Sprintf("%s: %v", args[0], &parts[0])
	}
	return p.String()
}
