// Package script turns a Starlark file into an algorithm. A script has the
// vocabulary of package coll, and no way to reach the network, a clock, or any
// file but the helpers that it loads from its own folder.
// docs/scripts.md describes it for users.
package script

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/stream/probe"
	"github.com/collsim/collsim/internal/stream/site"
)

// maxSource is the most bytes of a script.
const maxSource = 1 << 20

// script is what all runs of one file share. It does not change once it is loaded.
type script struct {
	path     string
	registry *coll.Registry
	declared *coll.Algorithm
	loaded   bool
	// reporting returns the copy for sweeps, see conditions.go. That copy has the conditions instead.
	reporting  func() *script
	conditions *probe.Source

	printing sync.Mutex
	log      io.Writer
}

// Load reads a script, and returns the algorithm that it declares. path is for
// messages. The script can call the algorithms of registry, and prints to log.
func Load(r io.Reader, path string, registry *coll.Registry, log io.Writer) (*coll.Algorithm, error) {
	source, err := readSource(r, path)
	if err != nil {
		return nil, err
	}
	found, err := findHelpers(path, source)
	if err != nil {
		return nil, err
	}
	files := append(slices.Clone(found.all), helper{path, filepath.Base(path), source})
	s := &script{path: path, registry: registry, log: log}
	s.reporting = sync.OnceValue(func() *script {
		twin := &script{path: path, registry: registry, log: io.Discard, conditions: &probe.Source{}}
		must(twin, twin.load(files))
		twin.log = lockedWriter{s}
		return twin
	})
	if err := s.load(files); err != nil {
		return nil, err
	}
	return s.declared, nil
}

func readSource(r io.Reader, path string) ([]byte, error) {
	source, err := io.ReadAll(io.LimitReader(textfile.Decode(r), maxSource+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(source) > maxSource {
		return nil, fmt.Errorf("%s: a script may have 1 MiB: compute its tables, or write a schedule file", path)
	}
	if at := bytes.IndexByte(source, 0); at >= 0 { // Starlark would take it for the end
		return nil, fmt.Errorf("%s:%d: there is a NUL byte: remove it, or save the file as UTF-8", path,
			1+bytes.Count(source[:at], []byte("\n")))
	}
	return source, nil
}

// lockedWriter lets a copy of a script print to the same log.
type lockedWriter struct{ *script }

func (w lockedWriter) Write(p []byte) (int, error) {
	w.printing.Lock()
	defer w.printing.Unlock()
	return w.log.Write(p)
}

// load runs the top level of each file. The script itself is the last.
func (s *script) load(files []helper) error {
	predeclared := maps.Clone(reporters)
	for name, f := range globals {
		predeclared[name] = f.bind(name, nil)
	}
	modules := map[string]starlark.StringDict{}
	for i, file := range files {
		program, err := s.compile(file, predeclared)
		if err != nil {
			return err
		}
		if err := s.initialise(file, program, predeclared, modules); err != nil {
			return err
		}
		if s.declared != nil && i < len(files)-1 {
			return errorAt(file.path, 0, "a file that is loaded declares no algorithm: move that line to %s", s.path)
		}
	}
	s.loaded = true
	if s.declared == nil {
		return fmt.Errorf(`%s declares no algorithm: end it with a line such as algorithm("allreduce", run); `+
			`collsim new writes an example`, s.path)
	}
	return nil
}

func errorAt(path string, line int32, format string, args ...any) error {
	return &textfile.PositionError{File: path, Line: int(line), Err: fmt.Errorf(format, args...)}
}

func parse(path string, source []byte) (*syntax.File, error) {
	options := syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
	file, err := options.Parse(path, source, 0)
	if wrong, ok := errors.AsType[syntax.Error](err); ok {
		return nil, errorAt(path, wrong.Pos.Line, "column %d: %s; a script is Starlark, "+
			"which is Python without import, class, try, ** and f-strings", wrong.Pos.Col, wrong.Msg)
	} else if err != nil {
		return nil, errorAt(path, 0, "%w", err)
	}
	return file, nil
}

func (s *script) compile(h helper, predeclared starlark.StringDict) (*starlark.Program, error) {
	file, err := parse(h.path, h.source)
	if err != nil {
		return nil, err
	}
	if s.conditions != nil {
		instrument(file, s.conditions)
	}
	guardProducts(file)
	program, err := starlark.FileProgram(file, predeclared.Has)
	if list, ok := errors.AsType[resolve.ErrorList](err); ok {
		return nil, errorAt(h.path, list[0].Pos.Line, "%s", list[0].Msg)
	}
	return program, err
}

// initialise runs the top level of a file, and adds what it made to modules. That is frozen: ranks run concurrently.
func (s *script) initialise(file helper, program *starlark.Program, predeclared starlark.StringDict,
	modules map[string]starlark.StringDict) (err error) {
	defer func() {
		if r := recover(); r != nil {
			crash, ok := r.(*coll.PanicError)
			if !ok {
				panic(r)
			}
			path, line := site.First(crash.Site)
			if _, callers, ok := strings.Cut(crash.Site, ", "); ok {
				crash.Value = fmt.Sprintf("%v (called %s)", crash.Value, callers)
			}
			err = errorAt(cmp.Or(path, file.path), int32(line), "%v", crash.Value)
		}
	}()
	t := s.start(-1, 0, coll.Args{})
	defer t.run.watched()()
	t.Load = loader(file.inside, modules)
	made, err := program.Init(&t.Thread, predeclared)
	t.check(err)
	defer t.locate()
	modules[file.inside] = made
	for _, v := range made {
		freeze(v)
	}
	for _, v := range t.run.kept {
		freeze(v)
	}
	return nil
}

// globals are the functions that a script finds beside Starlark's own.
var globals = map[string]*function{
	"algorithm": define("collective run params? supports? limits? rank_order? identical? uses_placement? uses_memory? "+
		"allow? layout?", declare),
	"param":    define("name default min? max? choices? tries? bytes? doc?", newParam),
	"builtin":  define("collective name params?", newStep),
	"events":   define("", newEvents),
	"range":    define("*", guardedRange),
	factorName: define("factor", func(in arguments) starlark.Value { return factor{in.values[0]} }),
}

func declare(in arguments) starlark.Value {
	s := in.thread.run.script
	if s.loaded || s.declared != nil {
		failf("a script declares one algorithm, at its top level: remove this call")
	}
	run := in.callable(1, 2, "def run(c, a)")
	alg := &coll.Algorithm{
		Collective: must(coll.ParseCollective(in.text(0))), File: s.path,
		Name:   regexp.MustCompile(`\W`).ReplaceAllString(filepath.Base(s.path), "_"),
		Limits: in.text(4), RankOrder: in.flag(5), Identical: in.flag(6), UsesPlacement: in.flag(7), UsesMemory: in.flag(8),
	}
	declareConventions(alg, in)
	var ceilings []string // a Max of 0 stands for no bound, so Supports keeps to it
	for _, v := range in.list(2) {
		p := as[*param](v, "each of params", "made by param()")
		if _, err := alg.Param(p.Name); err == nil {
			failf("the parameter %s is declared twice: keep one", p.Name)
		}
		alg.Params = append(alg.Params, p.Param)
		if p.atMostZero {
			ceilings = append(ceilings, p.Name)
		}
	}
	alg.Run = func(c coll.Comm, a coll.Args) {
		log := c.Probe()
		if log != nil && s.conditions == nil {
			s.reporting().declared.Run(c, a)
			return
		}
		if log != nil && log.Source == nil {
			log.Source, log.Outcomes = s.conditions,
				make([]probe.Outcome, len(s.conditions.Conditions)+len(s.conditions.Numbers))
		}
		t := s.start(a.Set.Rank(c.Rank()), c.Size(), a)
		t.run.log = log
		t.call(run, &comm{Comm: c, nodes: a.Nodes}, &args{Args: a, of: alg, log: log})
	}
	in.thread.run.kept = append(in.thread.run.kept, run)
	if in.given(3) {
		supports := in.callable(3, 2, "def supports(ranks, a)")
		in.thread.run.kept = append(in.thread.run.kept, supports)
		alg.Supports = func(ranks int, a coll.Args) error {
			return refusal(supports, s.start(-1, ranks, a).call(supports, starlark.MakeInt(ranks), &args{Args: a, of: alg}),
				alg.Limits)
		}
	}
	for _, name := range ceilings {
		alg.Supports = atMostZero(name, alg.Supports)
	}
	s.declared = must(alg, alg.Validate())
	return starlark.None
}

// declareConventions reads the arguments allow and layout.
func declareConventions(alg *coll.Algorithm, in arguments) {
	for _, v := range in.list(9) {
		if word := string(as[starlark.String](v, "each of allow", "a string")); word != "longer-receive" {
			panic(suggest.Unknown("item of allow", word, []string{"longer-receive"}))
		}
		alg.LongerReceives = true
	}
	layouts := []string{"ucc", "mpi"}
	if in.given(10) && !slices.Contains(layouts, in.text(10)) {
		panic(suggest.Unknown("layout", in.text(10), layouts))
	}
	alg.MPILayout = in.text(10) == "mpi"
}

func atMostZero(name string, next func(int, coll.Args) error) func(int, coll.Args) error {
	return func(ranks int, a coll.Args) error {
		switch {
		case a.Params.Int(name) > 0:
			return fmt.Errorf("parameter %s is %d: give 0 or less", name, a.Params.Int(name))
		case next == nil:
			return nil
		}
		return next(ranks, a)
	}
}

// refusal reads what a script's supports function returned.
func refusal(supports starlark.Callable, answer starlark.Value, limits string) error {
	if reason, ok := answer.(starlark.String); ok && reason != "" {
		return errors.New(string(reason))
	}
	switch {
	case answer != starlark.False:
		return nil
	case limits != "":
		return errors.New(limits)
	}
	return fmt.Errorf("its function %s returns False", supports.Name())
}

// param is a declared parameter.
type param struct {
	opaque
	coll.Param
	atMostZero bool
}

func (*param) Type() string     { return "param" }
func (p *param) String() string { return "param(" + p.Name + ")" }

func newParam(in arguments) starlark.Value {
	p := coll.Param{Name: in.text(0), Min: in.int(2), Max: in.int(3), Try: in.ints(5), Bytes: in.flag(6), Doc: in.text(7)}
	if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(p.Name) {
		failf("%q cannot name a parameter: use letters, digits and underscores", p.Name)
	}
	for _, choice := range in.list(4) {
		p.Choices = append(p.Choices, string(as[starlark.String](choice, "each of choices", "a string")))
	}
	if _, isSwitch := in.values[1].(starlark.Bool); isSwitch {
		p.Min, p.Max = 0, 1
	}
	p.Default = paramValue(&p, in.values[1])
	return &param{Param: p, atMostZero: in.given(3) && p.Max == 0 && p.Choices == nil}
}

// paramValue reads a number, a switch, or a text as the command line gives it.
func paramValue(p *coll.Param, v starlark.Value) int {
	text, ok := starlark.AsString(v)
	if !ok {
		text = brief(v)
	}
	return must(p.Parse(text))
}
