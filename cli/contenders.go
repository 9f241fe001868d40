package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
)

// variants reads [COLL [ALGO...]], and passes over files. Where no algorithm is
// named it takes all that are not hidden.
func (s *selection) variants(args []string) ([]variant, error) {
	args, err := s.withCollective(args)
	if err != nil {
		return nil, err
	}
	var kinds []string
	kinds = args[:min(1, len(args))]
	if len(args) == 0 {
		kinds = coll.CollectiveNames()
	}
	var variants []variant
	var algorithms []*coll.Algorithm
	for _, name := range kinds {
		kind, err := coll.ParseCollective(name)
		if err != nil {
			return nil, err
		}
		texts := names(s.registry.Of(kind))
		if len(args) > 1 {
			texts = slices.DeleteFunc(slices.Clone(args[1:]), isFile)
		}
		for _, text := range texts {
			v, err := s.variant(kind, text, true)
			if err != nil {
				return nil, err
			}
			variants, algorithms = append(variants, v), append(algorithms, v.Algorithm)
		}
	}
	if slices.ContainsFunc(args, isMSCCL) {
		algorithms = append(algorithms, mscclParams)
	}
	return variants, s.checkParams(algorithms)
}

func (s *selection) contender(v variant) compare.Contender {
	name := v.Name
	if v.File != "" {
		name, _ = cutFile(v.label)
	}
	return compare.Contender{Name: name, Label: v.label, Bind: func(call coll.Call) (*coll.Program, error) {
		return s.bind(v, call)
	}}
}

// contest reads COLL [ALGO...] for compare and cost. The calls are those of the
// flags. What they leave open is that of the first file, or else 16 ranks and preset.
func (s *selection) contest(args []string, preset func(kind coll.Collective, members int) []int) ([]compare.Contender,
	[]coll.Call, error) {
	if len(args) == 0 {
		return nil, nil, errors.New("name a collective, such as allreduce; collsim list shows them")
	}
	args, err := s.withCollective(args)
	if err != nil {
		return nil, nil, err
	}
	if isFile(args[0]) {
		return nil, nil, fmt.Errorf("name the collective before the files, as in allreduce %s", shell.Path(args[0]))
	}
	variants, err := s.variants(args)
	if err != nil {
		return nil, nil, err
	}
	kind, _ := coll.ParseCollective(args[0])
	var contenders []compare.Contender
	var first *coll.Call
	for _, arg := range args[1:] {
		if !isFile(arg) {
			contenders, variants = append(contenders, s.contender(variants[0])), variants[1:]
			continue
		}
		contender, call, err := s.fileContender(kind, arg)
		if err != nil {
			return nil, nil, err
		}
		contenders, first = append(contenders, contender), cmp.Or(first, call)
		if !isMSCCL(arg) {
			s.adopt(call)
		}
	}
	for _, v := range variants {
		contenders = append(contenders, s.contender(v))
	}
	if len(contenders) == 0 {
		return nil, nil, fmt.Errorf("there is no algorithm for %v: register one", kind)
	}
	if first != nil {
		s.adoptShape(first)
	}
	calls, err := s.calls(kind, s.teams(kind, 16), func(members int) []int { return preset(kind, members) })
	return contenders, calls, err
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

// mscclContender returns an MSCCL file as a contender for every size on its own team.
func (s *selection) mscclContender(kind coll.Collective, arg string) (compare.Contender, *coll.Call, error) {
	t, err := s.readMSCCL(arg, true)
	if err != nil {
		return compare.Contender{}, nil, err
	}
	own, named := t.Call()
	if !named || own.Collective != kind {
		return compare.Contender{}, nil,
			fmt.Errorf("%s does not compute %v, so it cannot be compared here: use collsim sim on it", t.path, kind)
	}
	return compare.Contender{Name: t.path, Label: arg, Bind: func(call coll.Call) (*coll.Program, error) {
		fitted, err := t.Fit(call)
		if err != nil {
			return nil, &coll.UnsupportedError{Algorithm: mscclParams, Reason: err}
		}
		return s.bindMSCCL(t, call, fitted)
	}}, &own, nil
}

// fileContender returns a file as a contender for the one call that it holds.
func (s *selection) fileContender(kind coll.Collective, path string) (compare.Contender, *coll.Call, error) {
	if isMSCCL(path) {
		return s.mscclContender(kind, path)
	}
	p, err := s.readProgram(path)
	if err != nil {
		return compare.Contender{}, nil, err
	}
	if len(p.Parts()) != 1 || p.Parts()[0].Call.Collective != kind || s.used() {
		return compare.Contender{}, nil,
			fmt.Errorf("%s does not hold just one %v, so it cannot be compared here: use collsim sim on it", path, kind)
	}
	own := &p.Parts()[0].Call
	return compare.Contender{Name: path, Label: path, Bind: func(call coll.Call) (*coll.Program, error) {
		if call.Ranks != own.Ranks || call.Members() != own.Members() || call.Bytes() != own.Bytes() {
			return nil, fmt.Errorf("%w, %s", compare.ErrOtherCall, own.Flags())
		}
		s.warnOfOwnCall(path, own, &call)
		return p, nil
	}}, own, nil
}
