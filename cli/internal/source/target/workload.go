package target

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/workload"
	"github.com/collsim/collsim/coll"
)

// A Workload is a file of many calls and computations.
type Workload struct {
	Info
	*workload.Workload
	loader *Loader
}

func (l *Loader) workload(path, _ string) (Target, error) {
	w, err := read(path, workload.Read)
	if err != nil {
		return nil, err
	}
	own := coll.Call{Collective: coll.Barrier, Ranks: w.Mesh.Ranks()}
	return &Workload{Info{Name: path, Label: path, Takes: AnyMemory, Own: []coll.Call{own}}, w, l}, nil
}

// Bind refuses, since a workload is no single call. [Workload.On] takes its place.
func (w *Workload) Bind(coll.Call) (*coll.Program, error) { return nil, w.NoCall() }

// NoCall returns the error for a command that needs a single call.
func (w *Workload) NoCall() error {
	return fmt.Errorf("%s is a workload, which only sim, explain and verify take: "+
		"give this command one of its collectives, with an algorithm", w.Name)
}

// On returns the workload as a job for a team, and the algorithm of each step that has one.
func (w *Workload) On(team coll.Call) (*workload.Job, map[*workload.Step]*Variant, error) {
	variants := map[*workload.Step]*Variant{}
	for _, s := range w.Steps {
		if s.Kind == workload.Compute {
			continue
		}
		name := cmp.Or(s.Algorithm, w.usual(s, team.Memory))
		if path := Path(name); path != "" && !IsScript(name) {
			return nil, nil, w.Errorf(s, "%q cannot run together with other calls: name an algorithm, or a script", path)
		} else if path != "" {
			name = w.Beside(path) + strings.TrimPrefix(name, path)
		}
		t, err := w.loader.Find(s.Call.Collective, name)
		if err != nil {
			return nil, nil, w.Errorf(s, "%w", err)
		}
		variants[s] = t.(*Variant)
	}
	bind := func(s *workload.Step, call coll.Call) (*coll.Program, error) { return variants[s].Bind(call) }
	return &workload.Job{Workload: w.Workload, Team: team, Bind: bind}, variants, nil
}

// usual returns the algorithm of a step that names none.
func (w *Workload) usual(s *workload.Step, memory coll.Memory) string {
	names := []string{"ucc_default", "ompi_default"}
	switch {
	case s.Kind == workload.Send:
		names = []string{"knomial"} // between two ranks, one message
	case s.Call.Collective == coll.Alltoallv && memory != coll.Host:
		names = []string{"pairwise"} // UCC's first choice packs blocks in host memory
	}
	if memory != coll.Host {
		names = append([]string{"nccl_default"}, names...)
	}
	for _, alg := range w.loader.Registry.Of(s.Call.Collective) {
		names = append(names, alg.Name)
	}
	for _, name := range names {
		if _, err := w.loader.Registry.Find(s.Call.Collective, name); err == nil {
			return name
		}
	}
	return names[0]
}
