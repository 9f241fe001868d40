// Package workload reads the file of a training step, and composes a program of its
// calls and computations. docs/workloads.md describes the format.
package workload

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/schema"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
)

// The limits of a file; docs/limits.md lists them for users.
const (
	mostSteps = 10_000
	mostAxes  = 16
	mostRanks = 1 << 20
	mostRuns  = 1_000_000
	// mostRankRuns bounds the runs times the ranks, for each of which two times are kept.
	mostRankRuns = 30_000_000
	// mostCalls bounds the calls of all groups, and mostRankCalls those times the ranks.
	mostCalls     = 1 << 18
	mostRankCalls = 1 << 30
	longestTime   = 3600e12
)

// A Workload is a file that has been read.
type Workload struct {
	Path  string
	Mesh  Mesh
	DType coll.DType
	// Steps has the computations, collectives and sends, in the order of the file.
	Steps []*Step
	// Sites has each step once for each part of the mesh that it runs on, and Runs
	// has those in the order in which they run.
	Sites, Runs []*Site
}

// A Kind is what a step does.
type Kind string

// The kinds, by the key that makes a step one of them.
const (
	Compute    Kind = "compute"
	Collective Kind = "collective"
	Send       Kind = "send"
	block      Kind = "steps"
)

// A Step is one entry of a list of steps.
type Step struct {
	Name       string
	Line       int
	Kind       Kind
	Background bool
	// Duration is that of a computation, in picoseconds.
	Duration int64
	// Call has the collective and its counts. A send is a bcast between two ranks.
	Call coll.Call
	// Algorithm and CountsFile are as written, and may be empty.
	Algorithm, CountsFile string

	index   int // among the workload's Steps
	repeat  int
	where   scope
	after   []string
	awaited []*Step
	// axes are those of a collective, or the one of a send or of for_each.
	axes          []int
	reverse, wrap bool
	steps         []*Step
}

// keys lists what each kind of step takes, besides its own key, repeat and where.
var keys = map[Kind][]string{
	Compute:    {"name", "after"},
	Collective: {"name", "after", "background", "over", "size", "counts", "root", "inplace", "algorithm"},
	Send:       {"name", "after", "background", "to", "wrap", "size", "algorithm"},
	block:      {"for_each", "reverse"},
}

// Errorf returns an error that names the step's line.
func (w *Workload) Errorf(s *Step, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", w.Path, s.Line, fmt.Errorf(format, args...))
}

// Read reads a workload. The files that it names are relative to path.
func Read(r io.Reader, path string) (*Workload, error) {
	w := &Workload{Path: path, DType: coll.Float32}
	in := reader{Workload: w, known: map[*yaml.Node]*Step{}}
	top := &Step{Kind: block, Line: 1, repeat: 1}
	_, err := schema.Format{Name: "collsim-workload", Version: 1}.Read(r, path, schema.Section{
		schema.Early("mesh", w.Mesh.value()),
		schema.Early("dtype", parsed(&w.DType, coll.ParseDType)),
		schema.Key("steps", in.list(&top.steps)),
	})
	switch {
	case err != nil:
		return nil, err
	case len(w.Mesh) == 0:
		return nil, fmt.Errorf("%s: %w", path, errNoMesh)
	case len(w.Steps) == 0:
		return nil, fmt.Errorf("%s has no steps: list some under the key steps, such as \"- compute: 1ms\"", path)
	}
	if err := w.link(); err != nil {
		return nil, err
	}
	return w, w.unroll(top)
}

// A reading is a value that is never written.
type reading func(n *yaml.Node) error

func (r reading) Read(n *yaml.Node) error { return r(cmp.Or(n.Alias, n)) }
func (reading) Write() (*yaml.Node, bool) { return nil, false }

func parsed[T comparable](v *T, parse func(string) (T, error)) schema.Value {
	return schema.Scalar(v, *v, parse, nil)
}

func errorAt(n *yaml.Node, format string, args ...any) error {
	return &schema.Error{Line: n.Line, Err: fmt.Errorf(format, args...)}
}

func truth(v *bool) schema.Value {
	return parsed(v, func(s string) (truth bool, err error) {
		if yaml.Unmarshal([]byte(s), &truth) != nil {
			return false, fmt.Errorf("%q is neither true nor false: write one of those", s)
		}
		return truth, nil
	})
}

type reader struct {
	*Workload
	// known has the steps that were read, so that an alias is the same step. One is nil while it is being read.
	known map[*yaml.Node]*Step
}

func (in *reader) list(steps *[]*Step) schema.Value {
	return schema.List(steps, func(s **Step) schema.Value {
		return reading(func(n *yaml.Node) (err error) {
			*s, err = in.step(n)
			return err
		})
	})
}

func (in *reader) step(n *yaml.Node) (*Step, error) {
	switch s, again := in.known[n]; {
	case len(in.Mesh) == 0:
		return nil, errorAt(n, "%w", errNoMesh)
	case again && s == nil:
		return nil, errorAt(n, "this step contains itself: use repeat")
	case again:
		return s, nil
	case len(in.known) == mostSteps:
		return nil, errorAt(n, "there are more than %d steps, the limit: use repeat and for_each", mostSteps)
	}
	in.known[n] = nil
	s := &Step{Line: n.Line, repeat: 1}
	if err := in.section(s).Read(n); err != nil {
		return nil, err
	}
	if err := s.classify(n); err != nil {
		return nil, err
	}
	if err := in.complete(s, n); err != nil {
		return nil, errorAt(n, "%w", err)
	}
	in.known[n] = s
	if s.Kind != block {
		s.index = len(in.Steps)
		in.Steps = append(in.Steps, s)
	}
	return s, nil
}

func (in *reader) section(s *Step) schema.Section {
	axis := func(i *int) schema.Value { return parsed(i, in.Mesh.axis) }
	oneAxis := reading(func(n *yaml.Node) error {
		s.axes = []int{0}
		return axis(&s.axes[0]).Read(n)
	})
	return schema.Section{
		schema.Key("name", schema.Text(&s.Name)),
		schema.Key("compute", parsed(&s.Duration, parseDuration)),
		schema.Key("collective", parsed(&s.Call.Collective, coll.ParseCollective)),
		schema.Key("send", oneAxis),
		schema.Key("steps", in.list(&s.steps)),
		schema.Key("repeat", schema.Int(&s.repeat, 0, mostRuns)),
		schema.Key("where", in.Mesh.scopeValue(&s.where)),
		schema.Key("after", schema.List(&s.after, schema.Text)),
		schema.Key("background", truth(&s.Background)),
		schema.Key("over", schema.List(&s.axes, axis)),
		schema.Key("size", parsed(&s.Call.Count, in.parseCount)),
		schema.Key("counts", schema.Text(&s.CountsFile)),
		schema.Key("root", schema.Int(&s.Call.Root, 0, coll.MaxRanks)),
		schema.Key("inplace", truth(&s.Call.InPlace)),
		schema.Key("algorithm", schema.Text(&s.Algorithm)),
		schema.Key("to", schema.Switch(&s.reverse, "next", "previous")),
		schema.Key("wrap", truth(&s.wrap)),
		schema.Key("for_each", oneAxis),
		schema.Key("reverse", truth(&s.reverse)),
	}
}

func parseDuration(text string) (int64, error) {
	ps, err := units.ParseTime(text)
	switch {
	case err != nil:
		return 0, err
	case !units.HasUnit(text) || strings.Contains(text, "/"):
		return 0, fmt.Errorf("%q has no unit of time: write it as 250us or 1.5ms", text)
	case ps > longestTime:
		return 0, fmt.Errorf("%q is more than an hour, the limit: check its unit", text)
	}
	return int64(ps + 0.5), nil
}

func (w *Workload) parseCount(text string) (int, error) {
	size, err := units.ParseSize(text)
	if err == nil && size%w.DType.Size() != 0 {
		err = fmt.Errorf("%s is no whole number of %v elements: give a multiple of %d bytes, or another dtype",
			text, w.DType, w.DType.Size())
	}
	return size / w.DType.Size(), err
}

func has(n *yaml.Node, key string) bool { return schema.Get(n, []string{key}) != nil }

// classify finds the step's kind, and refuses the keys of other kinds.
func (s *Step) classify(n *yaml.Node) error {
	for _, kind := range []Kind{Compute, Collective, Send, block} {
		if has(n, string(kind)) && s.Kind != "" {
			return errorAt(n, "this step has both %s and %s: start a new step with \"- \" for each", s.Kind, kind)
		}
		if has(n, string(kind)) {
			s.Kind = kind
		}
	}
	if s.Kind == "" {
		return errorAt(n, "this step does nothing: give it one of the keys compute, collective, send and steps")
	}
	allowed := slices.Concat(keys[s.Kind], []string{"repeat", "where"})
	for i := 0; i < len(n.Content); i += 2 {
		if key := n.Content[i]; key.Value != string(s.Kind) && !slices.Contains(allowed, key.Value) {
			return errorAt(key, "%s does not go with %s: leave it out (the other keys are %s)",
				key.Value, s.Kind, strings.Join(allowed, ", "))
		}
	}
	return nil
}

// complete checks a step's keys against each other, and reads its counts.
func (in *reader) complete(s *Step, n *yaml.Node) (err error) {
	switch s.Kind {
	case Compute:
		return nil
	case block:
		if has(n, "reverse") && s.axes == nil {
			return errors.New("reverse needs an axis to go along: add for_each, or leave it out")
		}
		return nil
	case Send:
		s.Call.Collective = coll.Bcast
	case Collective:
		if s.axes, err = in.Mesh.span(s.axes); err != nil {
			return err
		}
	}
	kind, members := s.Call.Collective, in.Mesh.size(s.axes)
	for _, need := range []struct {
		key string
		met bool
	}{{"size", kind.HasData()}, {"counts", kind.HasCounts()}, {"root", kind.Rooted()}, {"inplace", kind.HasInPlace()}} {
		if has(n, need.key) && !need.met {
			return fmt.Errorf("%v has no use for %s: leave it out", kind, need.key)
		}
	}
	switch {
	case has(n, "size") && has(n, "counts"):
		return errors.New("size and counts say the same thing: give one")
	case has(n, "counts"):
		s.CountsFile = in.Beside(strings.TrimPrefix(s.CountsFile, "@"))
		s.Call.Counts, err = readCounts(s.CountsFile, kind, members)
	case kind.HasData() && !has(n, "size"):
		return errors.New("the size is missing: add one in bytes, such as \"size: 16MiB\"")
	}
	if s.Call.Root >= members {
		return fmt.Errorf("root %d is not in a group of %d: give 0 to %d", s.Call.Root, members, members-1)
	}
	return err
}

// link names the steps, and finds those that each comes after.
func (w *Workload) link() error {
	named := map[string]*Step{}
	var names []string
	for _, s := range w.Steps {
		if other := named[s.Name]; other != nil {
			return w.Errorf(s, "the step in line %d is named %q too: give each its own name", other.Line, s.Name)
		}
		if s.Name == "" {
			s.Name = fmt.Sprint("line ", s.Line)
			continue
		}
		named[s.Name] = s
		names = append(names, textfile.Printable(s.Name))
	}
	for _, s := range w.Steps {
		for _, name := range s.after {
			if named[name] == nil {
				return w.Errorf(s, "after: %w", suggest.Unknown("step", name, names))
			}
			s.awaited = append(s.awaited, named[name])
		}
	}
	return nil
}
