package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
)

// A contest is some targets, and the calls on which they are compared.
type contest struct {
	targets    []target.Target
	contenders []compare.Contender
	calls      []coll.Call
}

func (s *selection) contender(t target.Target) compare.Contender {
	info := t.About()
	return compare.Contender{Name: info.Name, Label: info.Label, Bind: func(call coll.Call) (*coll.Program, error) {
		p, err := s.bind(t, call)
		if err == nil && info.Takes == target.OneCall {
			s.warnOfOwnCall(info.Name, &info.Own[0], &call)
		}
		return p, err
	}}
}

// contest reads COLL [ALGO...], and gives each target its quick check. The calls are
// those of the flags. What they leave open is that of the first file, or else ranks and preset.
func (s *selection) contest(ctx context.Context, args []string, ranks int, preset presetCounts) (c contest, err error) {
	if len(args) == 0 {
		return c, errors.New("name a collective, such as allreduce; collsim list shows them")
	}
	if c.targets, err = s.targets(args); err != nil {
		return c, err
	}
	if len(args) == 1 && target.Path(args[0]) == "" {
		c.targets = slices.DeleteFunc(c.targets, func(t target.Target) bool {
			v, ok := t.(*target.Variant)
			return ok && s.isOutOfPlace(v.Algorithm)
		})
		s.usage.algorithms = slices.DeleteFunc(s.usage.algorithms, s.isOutOfPlace)
	}
	if len(c.targets) == 0 {
		return c, fmt.Errorf("there is no algorithm for %v: register one", args[0])
	}
	if first := c.targets[0].About(); !first.Computes {
		return c, fmt.Errorf("%s does not hold just one collective, so it cannot be compared: use collsim sim on it",
			first.Name)
	}
	for _, takes := range []target.Freedom{target.OneCall, target.AnyCount} {
		i := slices.IndexFunc(c.targets, func(t target.Target) bool { return t.About().Takes == takes })
		if i >= 0 && takes == target.OneCall {
			s.adopt(&c.targets[i].About().Own[0])
		} else if i >= 0 {
			s.adoptShape(&c.targets[i].About().Own[0])
		}
	}
	kind := c.targets[0].About().Collective
	c.calls, err = s.calls(kind, s.teams(kind, ranks), func(members int) []int { return preset(kind, members) })
	for i := 0; err == nil && i < len(c.targets); i++ {
		contender := s.contender(c.targets[i])
		contender.Fault, err = s.vouchOver(ctx, c.targets[i], c.calls)
		c.contenders = append(c.contenders, contender)
	}
	return c, err
}

// isOutOfPlace reports whether an algorithm is for GPUs, and the buffers are not.
func (f *callFlags) isOutOfPlace(alg *coll.Algorithm) bool {
	return alg.UsesHardware && valueOr(f.memory, coll.Host) == coll.Host
}

// adopt takes from a file's call all that no flag gave.
func (f *callFlags) adopt(call *coll.Call) {
	f.adoptShape(call)
	if f.count == nil && f.size == nil && f.vcounts == nil {
		f.count, f.vcounts = []int{call.Count}, call.Counts
	}
	if f.displs == nil {
		f.displs = call.Displs
	}
}

// adoptShape is adopt without the counts.
func (f *callFlags) adoptShape(call *coll.Call) {
	if f.ranks == nil {
		f.ranks = []int{call.Ranks}
	}
	if f.ppn == nil && f.nodes == nil {
		f.nodes = call.Nodes
	}
	if f.set == nil && call.Set != (coll.ActiveSet{}) {
		f.set = &call.Set
	}
	if f.hardware == nil && call.Hardware != (coll.Hardware{}) {
		f.hardware = &call.Hardware
	}
	f.dtype = cmp.Or(f.dtype, &call.DType)
	f.op = cmp.Or(f.op, &call.Op)
	f.memory = cmp.Or(f.memory, &call.Memory)
	f.vector = cmp.Or(f.vector, &call.Vector)
	if f.memoryRanks == nil {
		f.memoryRanks = call.MemoryRanks
	}
	f.mpiLayout = cmp.Or(f.mpiLayout, &call.MPILayout)
	f.root, f.inPlace = cmp.Or(f.root, &call.Root), cmp.Or(f.inPlace, &call.InPlace)
}
