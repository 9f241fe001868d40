// Package target finds what a command line names: an algorithm of the registry,
// a script, compiled code, or a file of operations. Commands see each as a way from
// a call to a program, so a new kind of target needs an entry in readers, and no change to them.
package target

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/capture"
	"github.com/collsim/collsim/cli/internal/source/script"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
)

// A Target makes programs.
type Target interface {
	About() *Info
	// Bind returns the program for a call. The error is a [*coll.UnsupportedError] if it has none.
	Bind(call coll.Call) (*coll.Program, error)
}

// Freedom says how much of a call a target leaves to its user.
type Freedom int

// The degrees of freedom.
const (
	// AnyCall is an algorithm, which can be swept.
	AnyCall Freedom = iota
	// AnyCount is a file for one team, whose chunks scale.
	AnyCount
	// AnyMemory is a file of messages that names no memory space.
	AnyMemory
	// OneCall is a file that fixes everything.
	OneCall
)

// Info is what all targets tell about themselves.
type Info struct {
	// Name is the algorithm's name or the file's path. Label adds the parameters that make it a variant.
	Name, Label string
	Takes       Freedom
	// Collective is what it computes, if Computes says that this is exactly one collective.
	Collective coll.Collective
	Computes   bool
	Params     []coll.Param
	// Own has the calls that a file is written for, one for each of its modes.
	Own []coll.Call
	// RanksPerNode is the size of a full node that a file is written for, or 0.
	RanksPerNode int
	// Proved is set for collsim's own catalogue.
	Proved bool
	// Misrun, once a file is bound, says why its library would not run it as it is written.
	Misrun *coll.Flaw
	// Bounds are set for a target that is costly to run, takes no datatype with gaps, and ends its own endless loops.
	Bounds *Bounds
}

// About implements [Target].
func (i *Info) About() *Info { return i }

func (i *Info) refusal(reason error) error {
	return &coll.UnsupportedError{Algorithm: &coll.Algorithm{File: i.Name}, Reason: reason}
}

// A Loader finds targets.
type Loader struct {
	Registry *coll.Registry
	// Params are NAME=VALUE items for the targets that have such a parameter.
	Params []string
	// Log takes what scripts print, Note what users should know of a file, and
	// Flawed what its reader has found in it.
	Log    io.Writer
	Note   func(text string)
	Flawed func(flaw *coll.Flaw)
	// Context ends a compiler. C says how to build C files, and Compiled is set once one is a target.
	Context  context.Context
	C        capture.Options
	Compiled bool

	scripts map[string]*coll.Algorithm // by path
	sources map[string]*capture.Source // by name
}

// A reader opens one kind of file.
type reader struct {
	// most is its largest size in bytes; docs/limits.md lists them.
	most int64
	// hasParams is set if FILE:K=V,... gives it parameters.
	hasParams bool
	read      func(l *Loader, path, own string) (Target, error)
}

var readers map[string]reader

func init() { // since the readers look up their own limits
	readers = map[string]reader{
		".star": {1 << 20, true, (*Loader).script},
		".c":    {1 << 26, true, func(l *Loader, path, own string) (Target, error) { return l.cFile(path, own, nil) }},
		".xml":  {1 << 30, true, (*Loader).msccl},
		".json": {4 << 30, false, (*Loader).schedule},
		".goal": {4 << 30, false, (*Loader).goal},
		".yaml": {16 << 20, false, (*Loader).workload},
		".yml":  {16 << 20, false, (*Loader).workload},
	}
}

func ending(path string) string { return strings.ToLower(filepath.Ext(path)) }

// Path returns the file that an argument names, or "" if it is a name.
func Path(arg string) string {
	if found := installed.FindStringSubmatch(arg); found != nil && found[1] == "" && !isFile(arg) {
		return ""
	}
	path, _ := split(arg)
	if name, own, ok := strings.Cut(arg, ":"); ok && strings.Contains(own, "=") && !strings.ContainsAny(name, `./\`) {
		return "" // a file is the value of a parameter
	}
	if !strings.ContainsAny(path, `/\`) && (strings.Contains(path, ":") || ending(path) == "") &&
		readers[ending(path)].read == nil {
		return ""
	}
	return path
}

// IsName reports whether an argument is a name from the catalogue, which reads no file and runs no code.
func IsName(arg string) bool { return !strings.ContainsAny(arg, "@/") && Inputs(arg) == nil }

// Inputs returns all files that an argument or a parameter has read: its own, the
// scripts that are steps of a hierarchy, and what those load.
func Inputs(arg string) (paths []string) {
	if path := Path(arg); path != "" {
		paths = append(paths, path)
	}
	for item := range strings.SplitSeq(arg, ",") {
		if _, value, _ := strings.Cut(item, "="); ending(value) == ".star" {
			paths = append(paths, value)
		}
	}
	for _, path := range paths {
		if ending(path) == ".star" {
			paths = append(paths, script.Helpers(path)...)
		}
	}
	return paths
}

// IsScript reports whether an argument names a file with an algorithm: a script, or C.
func IsScript(arg string) bool { return ending(Path(arg)) == ".star" || ending(Path(arg)) == ".c" }

// split takes FILE:K=V,... apart, for the files that have parameters.
func split(arg string) (path, own string) {
	i := strings.LastIndexByte(arg, ':')
	if i < 0 || strings.ContainsAny(arg[i:], `/\`) || !readers[ending(arg[:i])].hasParams {
		return arg, ""
	}
	return arg[:i], arg[i+1:]
}

// Open returns the target in a file.
func (l *Loader) Open(arg string) (Target, error) {
	if found := installed.FindStringSubmatch(arg); found != nil && found[1] != "" && !isFile(arg) {
		kind, err := coll.ParseCollective(found[1])
		if err != nil {
			return nil, err
		}
		return l.installedUCC(kind, found[2], found[3], found[4])
	}
	path, own := split(arg)
	r, known := readers[ending(path)]
	if !known {
		return nil, fmt.Errorf(
			"cannot tell what %s holds: a script's name ends in .star, and a schedule's in .json, .goal or .xml; "+
				"a workload's ends in .yaml, and a C file's in .c", path)
	}
	return r.read(l, path, own)
}

// Find returns the target for a collective that NAME, NAME:K=V,..., either with @PREFIX, or a file stands for.
func (l *Loader) Find(kind coll.Collective, arg string) (Target, error) {
	if found := installed.FindStringSubmatch(arg); found != nil && Path(arg) == "" {
		return l.installedUCC(kind, found[2], found[3], found[4])
	}
	if Path(arg) == "" {
		name, own, _ := strings.Cut(arg, ":")
		alg, err := l.Registry.Find(kind, name)
		if err != nil {
			return nil, err
		}
		return l.variant(alg, alg.Name, own)
	}
	open := l.Open
	if path, own := split(arg); ending(path) == ".c" { // its function may fit several collectives
		open = func(string) (Target, error) { return l.cFile(path, own, &kind) }
	}
	t, err := open(arg)
	if err != nil {
		return nil, err
	}
	switch info := t.About(); {
	case !info.Computes:
		return nil, fmt.Errorf("%s does not hold just one %v, so it cannot be compared here: use collsim sim on it",
			info.Name, kind)
	case info.Collective != kind:
		return nil, fmt.Errorf("%s computes %v, not %v: name that collective", info.Name, info.Collective, kind)
	}
	return t, nil
}

// read has a function read a file, unless that is too large for its kind.
func read[T any](path string, parse func(io.Reader, string) (T, error)) (result T, err error) {
	most := readers[ending(path)].most
	switch info, err := os.Stat(path); {
	case err != nil: // opening it will tell
	case info.IsDir():
		return result, fmt.Errorf("cannot read %s: it is a folder; name a file", path)
	case info.Size() > most:
		return result, fmt.Errorf("%s has %s, and the limit is %s: write it for fewer ranks",
			path, units.Volume(float64(info.Size())), units.Volume(float64(most)))
	}
	f, err := textfile.Open(path)
	if err != nil {
		return result, err
	}
	defer f.Close()
	return parse(f, path)
}
