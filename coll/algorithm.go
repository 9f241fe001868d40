package coll

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/suggest"
)

// An Algorithm is one way to compute a collective. Listings, help, sweeps and
// property tests all come from this declaration.
type Algorithm struct {
	Collective Collective
	Name       string
	Aliases    []string
	// Summary is one line that gives the idea.
	Summary string
	// Source names the library or paper whose messages it reproduces.
	Source string
	// File, if set, is the script that declares it, and names it on a command line.
	File   string
	Params []Param

	// Run issues the operations of one rank. It must depend on its arguments alone.
	Run func(c Comm, a Args)

	// Supports, if set, returns why the algorithm cannot do a call. It gets
	// the number of members, and the arguments of the root, or else of member 0.
	// Where ranks differ in their memory space, it is asked about each space.
	Supports func(ranks int, a Args) error
	// Limits says in words which calls Supports refuses.
	Limits string
	// Choose, if set, marks an algorithm that stands for another: it returns
	// that one's name and the reason for it. It is called like Supports.
	Choose func(ranks int, a Args) (name, reason string)
	// Symmetry, if set, returns in which way the ranks of a call do the same. It is called like
	// Supports. The verifier holds the algorithm to it, and the simulator relies on it.
	Symmetry func(ranks int, a Args) Symmetry

	// RankOrder claims that operands are reduced in rank order, as operators
	// that do not commute need. Identical claims that all ranks get the same
	// floating-point bits. The verifier holds the algorithm to its claims.
	RankOrder, Identical bool
	// UsesPlacement and UsesMemory have most cases of a sweep lie on several
	// nodes, and in device memory. Some cases do so for every algorithm.
	UsesPlacement, UsesMemory bool
	// UsesHardware marks an algorithm for GPUs. It gets [Args.Hardware], which sweeps
	// then vary. On host memory it takes part in a comparison only when it is named.
	UsesHardware bool
	// LongerReceives lets a receive be longer than its message, as MPI does.
	// The rest of its span stays as it was.
	LongerReceives bool
	// MPILayout sets [Call.MPILayout] in every call.
	MPILayout bool
	// Hidden algorithms take part in a command only when they are named.
	Hidden bool
}

// String returns the collective and the name, as in "allreduce ring", or else its File.
func (alg *Algorithm) String() string { return cmp.Or(alg.File, alg.Collective.String()+" "+alg.Name) }

// Param returns the parameter with the given name.
func (alg *Algorithm) Param(name string) (*Param, error) {
	for i := range alg.Params {
		if alg.Params[i].Name == name {
			return &alg.Params[i], nil
		}
	}
	names := make([]string, len(alg.Params))
	for i := range names {
		names[i] = alg.Params[i].Name
	}
	return nil, fmt.Errorf("%v: %w", alg, suggest.Unknown("parameter", name, names))
}

// Resolve returns all parameter values for a team: those given, and defaults for the rest.
func (alg *Algorithm) Resolve(given Settings, ranks int, nodes *Placement) (Params, error) {
	for name, v := range given {
		p, err := alg.Param(name)
		if err == nil {
			err = p.check(v)
		}
		if err != nil {
			return Params{}, err
		}
	}
	values := make([]int, len(alg.Params))
	for i := range alg.Params {
		p := &alg.Params[i]
		switch v, ok := given[p.Name]; {
		case ok:
			values[i] = v
		case p.Derive != nil && nodes.Known():
			values[i] = p.Derive(ranks, nodes)
		default:
			values[i] = p.Default
		}
	}
	return Params{alg.Params, values}, nil
}

// Validate reports what is wrong with the declaration.
func (alg *Algorithm) Validate() error {
	switch {
	case alg == nil || alg.Run == nil:
		return errors.New("an algorithm has no Run function: set it")
	case int(alg.Collective) >= len(meanings):
		return fmt.Errorf("algorithm %q has an unknown collective: use the constants of package coll", alg.Name)
	case alg.Name == "" || strings.ContainsAny(alg.Name, " :,=/."):
		return fmt.Errorf("%q cannot name an algorithm: use letters, digits and underscores", alg.Name)
	}
	for i := range alg.Params {
		p := &alg.Params[i]
		for _, v := range append([]int{p.Default}, p.Try...) {
			if err := p.check(v); err != nil {
				return fmt.Errorf("the declaration of %v is inconsistent: %w", alg, err)
			}
		}
	}
	return nil
}

// An UnsupportedError says that an algorithm declares a call beyond its limits.
type UnsupportedError struct {
	Algorithm *Algorithm
	Reason    error
}

func (e *UnsupportedError) Error() string {
	return fmt.Sprintf("%v does not support this call: %v", e.Algorithm, e.Reason)
}

func (e *UnsupportedError) Unwrap() error { return e.Reason }

// A Registry is a set of algorithms to look up by name. The zero value is empty.
type Registry struct {
	all []*Algorithm
}

// Add registers algorithms. It refuses a faulty declaration and a name in use.
func (r *Registry) Add(algorithms ...*Algorithm) error {
	for _, alg := range algorithms {
		if err := alg.Validate(); err != nil {
			return err
		}
		for _, name := range append([]string{alg.Name}, alg.Aliases...) {
			if r.lookup(alg.Collective, name) != nil {
				return fmt.Errorf("%v %s is registered twice: rename one", alg.Collective, name)
			}
		}
		r.all = append(r.all, alg)
	}
	return nil
}

// All returns every algorithm, hidden ones too, by collective and then as added.
func (r *Registry) All() []*Algorithm {
	return slices.SortedStableFunc(slices.Values(r.all), func(a, b *Algorithm) int {
		return int(a.Collective) - int(b.Collective)
	})
}

// Of returns the algorithms of a collective that are not hidden.
func (r *Registry) Of(c Collective) []*Algorithm {
	return slices.DeleteFunc(slices.Clone(r.all), func(alg *Algorithm) bool { return alg.Collective != c || alg.Hidden })
}

// Find returns the algorithm with the given name or alias.
func (r *Registry) Find(c Collective, name string) (*Algorithm, error) {
	if alg := r.lookup(c, name); alg != nil {
		return alg, nil
	}
	var names, hidden []string
	for _, alg := range r.all {
		switch {
		case alg.Collective != c:
		case alg.Hidden:
			hidden = append(hidden, alg.Name)
		default:
			names = append(names, alg.Name)
		}
	}
	if suggest.Nearest(name, names) == "" && suggest.Nearest(name, hidden) != "" {
		names = hidden
	}
	return nil, suggest.Unknown(c.String()+" algorithm", name, names)
}

func (r *Registry) lookup(c Collective, name string) *Algorithm {
	for _, alg := range r.all {
		if alg.Collective == c && (alg.Name == name || slices.Contains(alg.Aliases, name)) {
			return alg
		}
	}
	return nil
}
