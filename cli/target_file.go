package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/script"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/traces"
)

// largest is the most bytes of a file, by its ending; docs/limits.md lists them.
var largest = map[string]int64{".json": 4 << 30, ".goal": 4 << 30, ".xml": 1 << 30, ".star": 1 << 20}

// cutFile splits FILE:K=V,... for the files that have parameters.
func cutFile(arg string) (path, own string) {
	i := strings.LastIndexByte(arg, ':')
	if i < 0 || strings.ContainsAny(arg[i:], `/\`) {
		return arg, ""
	}
	if kind := strings.ToLower(filepath.Ext(arg[:i])); kind == ".star" || kind == ".xml" {
		return arg[:i], arg[i+1:]
	}
	return arg, ""
}

func ending(arg string) string {
	path, _ := cutFile(arg)
	return strings.ToLower(filepath.Ext(path))
}

func isScript(arg string) bool { return ending(arg) == ".star" }
func isMSCCL(arg string) bool  { return ending(arg) == ".xml" }
func isGOAL(arg string) bool   { return ending(arg) == ".goal" }

// isFile reports whether an argument names a stored schedule. A script is an algorithm instead.
func isFile(arg string) bool {
	path, _ := cutFile(arg)
	return !isScript(arg) && (strings.ContainsAny(path, `/\`) || !strings.Contains(path, ":") && ending(arg) != "")
}

// openSchedule opens a file that is given as a target.
func openSchedule(path string) (*os.File, error) {
	most := largest[ending(path)]
	if most == 0 {
		return nil, fmt.Errorf(
			"cannot tell what %s holds: a script's name ends in .star, and a schedule's in .json, .goal or .xml", path)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("cannot read %s: it is a folder; name a file", path)
	} else if err == nil && info.Size() > most {
		return nil, fmt.Errorf("%s has %s, and the limit is %s: write it for fewer ranks",
			path, units.Volume(float64(info.Size())), units.Volume(float64(most)))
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

// loadScript returns the algorithm of a script, which it reads only once.
func (s *selection) loadScript(arg string) (*coll.Algorithm, error) {
	path, _ := cutFile(arg)
	if alg := s.scripts[path]; alg != nil {
		return alg, nil
	}
	f, err := openSchedule(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	alg, err := script.Load(f, path, &s.registry, s.stderr)
	if err != nil {
		return nil, err
	}
	if s.scripts == nil {
		s.scripts = map[string]*coll.Algorithm{}
	}
	s.scripts[path] = alg
	return alg, nil
}

// withCollective puts a script's collective before it, where the arguments start with one.
func (s *selection) withCollective(args []string) ([]string, error) {
	if len(args) == 0 || !isScript(args[0]) {
		return args, nil
	}
	alg, err := s.loadScript(args[0])
	if err != nil {
		return nil, err
	}
	return append([]string{alg.Collective.String()}, args...), nil
}

// readProgram reads a JSON or GOAL file.
func (s *selection) readProgram(path string) (*coll.Program, error) {
	f, err := openSchedule(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if isGOAL(path) { // which has sizes, and no spans to check
		return s.readGOAL(f, path)
	}
	p, err := s.replay(traces.ReadSchedule(f, path))
	if err != nil {
		return nil, err
	}
	if !s.verifies && !s.runs {
		err = checkBounds(p, path)
	}
	return p, cmp.Or(err, s.fillNodes(path, p.Stored().RanksPerNode))
}

// readGOAL puts the messages of a GOAL file, which names no memory space, where the flags say.
func (s *selection) readGOAL(r io.Reader, path string) (*coll.Program, error) {
	schedule, err := traces.ReadGOAL(r, path)
	if err != nil {
		return nil, err
	}
	if s.memory == nil && s.machine != nil && s.machine.GPU != nil {
		s.warnOnce(path + " names no memory space, so its messages are in host memory: add --mem cuda for GPUs")
	}
	call := coll.Call{
		Collective: coll.Barrier, Ranks: len(schedule.Programs),
		Memory: valueOr(s.memory, coll.Host), MemoryRanks: s.memoryRanks,
	}
	if call.MemoryRanks != nil {
		if err := call.Validate(); err != nil {
			return nil, err
		}
	}
	schedule.PlaceData(call.MemoryOf)
	return s.replay(schedule, nil)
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

// replay returns the program of a schedule that was read, and passes on its reader's warnings.
func (s *selection) replay(schedule *coll.Schedule, err error) (*coll.Program, error) {
	if err != nil {
		return nil, err
	}
	for _, note := range schedule.Notes {
		s.warnOnce(note)
	}
	for i := 0; i < len(schedule.Warnings) && !s.verifies; i++ {
		s.warnOnce(schedule.Warnings[i].Error())
	}
	return schedule.Program()
}

func (s *selection) warnOnce(text string) {
	if _, again := s.warned.LoadOrStore(text, true); !again {
		fmt.Fprintln(s.stderr, "collsim: warning,", strings.ReplaceAll(text, "\n", "\n  "))
	}
}

// noCallFlags refuses the flags that a file would silently override.
func (s *selection) noCallFlags(path string) error {
	for _, flag := range s.given {
		places := s.machine != nil && (flag == "ppn" || flag == "placement")
		if !places && (!isGOAL(path) || flag != "mem" && flag != "mem-ranks") {
			return fmt.Errorf("%s fixes its own call, so --%s cannot apply: leave it out", path, flag)
		}
	}
	return s.alone(path)
}

func (s *selection) alone(path string) error {
	if s.used() {
		return fmt.Errorf("%s cannot run together with other calls: leave out --grid and --with", path)
	}
	return nil
}
