package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/suggest"
)

// selection is the flags with which a command chooses its programs.
type selection struct {
	*app
	callFlags
	concurrent
	model  modelFlag
	loader *target.Loader
	// verifies is set where a file's warnings and faults go into the result, not to standard error.
	verifies bool
	// runs is set where a real run checks a file's spans, and reports a fault in its result.
	runs bool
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

// load returns the loader, once the flags are known.
func (s *selection) load() *target.Loader {
	if s.loader == nil {
		s.loader = &target.Loader{Registry: &s.registry, Params: s.params, Log: s.stderr, Note: s.warnOnce}
		s.loader.Flawed = func(flaw *coll.Flaw) {
			if !s.verifies {
				s.warnOnce(flaw.Error())
			}
		}
	}
	return s.loader
}

// warnOnce is like warnf for a text of several lines.
func (a *app) warnOnce(text string) {
	if _, again := a.warnings.LoadOrStore(text, true); !again {
		fmt.Fprintln(a.stderr, "collsim: warning,", strings.ReplaceAll(text, "\n", "\n  "))
	}
}

// targets reads [COLL [ALGO...]], where a file can stand for both of the first
// two. Where no algorithm is named it takes all that are not hidden.
func (s *selection) targets(args []string) (all []target.Target, err error) {
	kinds := coll.CollectiveNames()
	if len(args) > 0 {
		kinds, args = args[:1], args[1:]
	}
	if target.Path(kinds[0]) != "" {
		first, err := s.load().Open(kinds[0])
		if err != nil {
			return nil, err
		}
		all, kinds = append(all, first), []string{first.About().Collective.String()}
	}
	for _, name := range kinds {
		kind, err := coll.ParseCollective(name)
		if err != nil {
			return nil, err
		}
		texts := args
		if len(args) == 0 && (all == nil || len(kinds) > 1) {
			texts = names(s.registry.Of(kind))
		}
		for _, text := range texts {
			t, err := s.load().Find(kind, text)
			if err != nil {
				return nil, err
			}
			all = append(all, t)
		}
	}
	return all, s.noteTargets(all)
}

// noteTargets keeps what the flags apply to, and refuses those that can apply to none.
func (s *selection) noteTargets(all []target.Target) error {
	var known []string
	for _, t := range all {
		info := t.About()
		for _, p := range info.Params {
			known = append(known, p.Name)
		}
		if v, ok := t.(*target.Variant); ok {
			s.warnOfRepeats(strings.Split(strings.TrimPrefix(v.Label, v.Name+":"), ","))
			s.usage.addVariant(v, s.params)
		} else if s.used() {
			return fmt.Errorf("%s cannot run together with other calls: leave out --grid and --with", info.Name)
		}
		if err := s.fillNodes(info.Name, info.RanksPerNode); err != nil {
			return err
		}
	}
	slices.Sort(known)
	for _, item := range s.params {
		if len(known) == 0 && len(all) == 1 {
			return fmt.Errorf("%s has no parameters, so -p %s cannot apply: leave it out", all[0].About().Name,
				shell.Word(item))
		}
		if name, _, _ := strings.Cut(item, "="); !slices.Contains(known, name) {
			return suggest.Unknown("parameter", name, slices.Compact(known))
		}
	}
	return nil
}

// target reads COLL ALGO, or a file.
func (s *selection) target(args []string) (target.Target, error) {
	if len(args) == 0 || len(args) > 2 || len(args) == 2 && target.Path(args[0]) != "" {
		return nil, errors.New(
			`give a collective and an algorithm, such as "allreduce ring", or one file; collsim list shows the names`)
	}
	if kind, err := coll.ParseCollective(args[0]); err == nil && len(args) == 1 {
		return nil, fmt.Errorf("name an algorithm after %v: one of %s", kind,
			strings.Join(names(s.registry.Of(kind)), ", "))
	}
	all, err := s.targets(args)
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// presetCounts gives the counts of a command where no flag does.
type presetCounts func(kind coll.Collective, members int) []int

// callsOf returns the calls that the flags make of one target. ranks and preset stand in for those that are not given.
func (s *selection) callsOf(t target.Target, ranks int, preset presetCounts) ([]coll.Call, error) {
	info := t.About()
	counts := func(members int) []int { return preset(info.Collective, members) }
	if w, isWorkload := t.(*target.Workload); isWorkload {
		return nil, w.NoCall()
	}
	switch info.Takes {
	case target.AnyCall:
		return s.calls(info.Collective, s.teams(info.Collective, ranks), counts)
	case target.AnyCount:
		own := info.Own[0]
		s.adoptShape(&own)
		return s.calls(info.Collective, s.ranks, func(members int) []int {
			return []int{max(1, slices.Max(counts(members))/own.Count) * own.Count}
		})
	}
	call := info.Own[0]
	for _, flag := range s.given {
		switch places := flag == "ppn" || flag == "placement"; {
		case places && s.machine != nil && call.Nodes != nil:
			return nil, fmt.Errorf("%s lists the node of each rank, so --%s cannot apply: leave it out, "+
				"or remove the file's \"nodes\"", info.Name, flag)
		case places && s.machine != nil:
		case info.Takes != target.AnyMemory || flag != "mem" && flag != "mem-ranks":
			return nil, fmt.Errorf("%s fixes its own call, so --%s cannot apply: leave it out", info.Name, flag)
		}
	}
	if info.Takes == target.AnyMemory {
		call.Memory, call.MemoryRanks = valueOr(s.memory, coll.Host), s.memoryRanks
		if s.memory == nil && s.machine != nil && s.machine.GPU != nil {
			s.warnOnce(info.Name + " names no memory space, so its messages are in host memory: add --mem cuda for GPUs")
		}
	}
	return []coll.Call{call}, nil
}

// oneCall is callsOf for the commands that take a single call.
func (s *selection) oneCall(t target.Target, ranks int, preset presetCounts) (coll.Call, error) {
	calls, err := s.callsOf(t, ranks, preset)
	if err != nil {
		return coll.Call{}, err
	}
	if len(calls) > 1 {
		return coll.Call{}, errOneCall
	}
	return calls[0], nil
}

var errOneCall = errors.New("this command takes one team size and one count: use compare for several")

// program returns the program of a target for the one call of the flags.
func (s *selection) program(t target.Target, ranks int, preset presetCounts) (*coll.Program, error) {
	call, err := s.oneCall(t, ranks, preset)
	if err != nil {
		return nil, err
	}
	p, err := s.bind(t, call)
	if refusal, ok := errors.AsType[*coll.UnsupportedError](err); ok && t.About().Takes != target.AnyCall {
		return nil, fmt.Errorf("%w: leave out the flag that asks otherwise", refusal.Reason)
	}
	return p, err
}

// usualSize is the preset of sim and explain.
func (s *selection) usualSize(coll.Collective, int) []int {
	return []int{64 << 10 / valueOr(s.dtype, coll.Float32).Size()}
}

// fillNodes changes the machine as the --ppn that a file was written with would.
func (s *selection) fillNodes(path string, ppn int) error {
	if ppn == 0 || s.model.machine == nil {
		return nil
	}
	const key = "ranks_per_node="
	setting := fmt.Sprint(key, ppn)
	if slices.ContainsFunc(s.model.overrides, func(other string) bool { return strings.HasPrefix(other, key) }) {
		if given := s.model.machine.RanksPerNode; given != ppn {
			return fmt.Errorf("%s was written with --ppn %d, and this command has %d ranks on a node: "+
				"write it again with --ppn %[3]d", path, ppn, given)
		}
		return nil
	}
	changed, err := s.model.machine.With(setting)
	if err != nil {
		return fmt.Errorf("%s was written with --ppn %d, which the machine cannot take: %w", path, ppn, err)
	}
	*s.model.machine = *changed
	s.model.overrides = append(s.model.overrides, setting)
	return nil
}

func names(algorithms []*coll.Algorithm) []string {
	all := make([]string, len(algorithms))
	for i, alg := range algorithms {
		all[i] = alg.Name
	}
	return all
}

// title describes a target's program in a line.
func (s *selection) title(t target.Target, p *coll.Program) string {
	text, label := "", shell.Word(t.About().Label)
	switch parts := p.Parts(); {
	case len(parts) == 0:
		text = fmt.Sprintf("%s on %d ranks", label, p.Ranks())
	case len(parts) > 1:
		text = fmt.Sprintf("%d calls at once, the first of them %v", len(parts), &parts[0])
	case p.Stored() != nil:
		text = fmt.Sprintf("%s: %v", label, &parts[0])
	}
	return s.byFile(cmp.Or(text, p.String()))
}

// fileArguments returns the arguments that name a file's program again; p is nil if it has none.
func (s *selection) fileArguments(arg string, info *target.Info, p *coll.Program) string {
	words := []string{shell.Path(arg)}
	if p != nil && info.Takes == target.AnyCount && info.Computes {
		call := &p.Parts()[0].Call
		if slices.ContainsFunc(s.given, func(flag string) bool { return flag != "param" }) {
			words = append(words, call.Flags())
		}
		if len(info.Own) > 1 && !call.InPlace {
			words = append(words, "--inplace=false")
		}
	}
	for _, item := range s.params {
		words = append(words, "-p", shell.Word(item))
	}
	return strings.Join(words, " ")
}
