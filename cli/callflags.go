package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// callFlags are the flags that describe a call. A nil or empty one was not given.
type callFlags struct {
	ranks, count, size, vcounts []int
	displs                      []int
	mpiLayout                   *bool
	dtype                       *coll.DType
	op                          *coll.Operator
	memory                      *coll.Memory
	root, ppn                   *int
	inPlace                     *bool
	set                         *coll.ActiveSet
	cyclic                      bool
	nodes, memoryRanks          []int
	placed                      string // the placement, as a machine takes it
	vector                      *coll.Vector
	hardware                    *coll.Hardware
	// machine, if set, places the ranks.
	machine *model.Machine
	params  []string
	// listFiles has the files of the flags that were given as @FILE, by the flag's name.
	listFiles map[string]listFile
	// given names the flags that were given, for those that a file rules out.
	given []string
	usage usage
}

// define adds the flags to a set. Parsing changes only those that are given.
func (f *callFlags) define(flags *pflag.FlagSet) {
	add := func(name, short, usage string, set func(string) error) *pflag.Flag {
		flags.FuncP(name, short, usage, func(s string) error {
			f.given = append(f.given, name)
			return set(s)
		})
		return flags.Lookup(name)
	}
	list := func(into *[]int, doubling bool) func(string) error {
		return func(s string) (err error) {
			*into, err = units.ParseList(s, doubling)
			return err
		}
	}
	add("ranks", "n", "the team size `N`; where many make sense also 3,7,13 or 1:64 or 2:4096:x2", list(&f.ranks, false))
	add("count", "", "`N` elements: the whole vector for bcast, reduce and allreduce, one rank's block otherwise",
		list(&f.count, false))
	add("size", "", "the same in `BYTES`, such as 64K or 1MiB", list(&f.size, true))
	add("sizes", "", "a `LIST` of sizes, or a range such as 8:64M, which doubles", list(&f.size, true))
	add("counts", "", "the `LIST` of a v-collective's counts, or @FILE with numbers in rows;\n"+
		"for alltoallv the matrix, row by row", f.listOrFile("counts", &f.vcounts))
	add("displs", "", "the `LIST` or @FILE of where a v-collective's blocks start, in elements (default packed)",
		f.listOrFile("displs", &f.displs))
	add("dtype", "", "the element `TYPE`, by UCC's name (default float32)", pointerTo(&f.dtype, coll.ParseDType))
	add("op", "", "the reduction's `OPERATOR`, by UCC's name (default sum)", pointerTo(&f.op, coll.ParseOperator))
	add("root", "", "the root, a `RANK` of the whole team (default 0)", pointerTo(&f.root, units.ParseSize))
	add("inplace", "", "input and output share a buffer", pointerTo(&f.inPlace, parseSwitch)).NoOptDefVal = "true"
	flags.Lookup("inplace").Value = switchValue{flags.Lookup("inplace").Value}
	add("layout", "", "`WHERE` an in-place reduce-scatter leaves its result: ucc, in the rank's block (default),\n"+
		"or mpi, at the front", pointerTo(&f.mpiLayout, parseLayout))
	add("mem", "", "the buffers' memory `SPACE`, host or cuda; only a --machine with GPUs prices them apart",
		pointerTo(&f.memory, coll.ParseMemory))
	add("mem-ranks", "", "only these `RANKS` have their buffers there, such as 0:3,8; the others use host memory",
		list(&f.memoryRanks, false))
	add("vector", "", "the datatype has gaps: `BLOCK:STRIDE`, such as 2:8 for 2 elements in every 8",
		pointerTo(&f.vector, coll.ParseVector))
	add("active-set", "", "only the ranks `START:STRIDE:SIZE` take part", pointerTo(&f.set, coll.ParseActiveSet))
	add("ppn", "", "`N` ranks on each node", pointerTo(&f.ppn, units.ParseSize))
	add("placement", "", "`HOW` ranks lie on nodes: block (default), cyclic, or each rank's node, such as 0,1,1,0",
		f.setPlacement)
	add("hardware", "", "what NCCL's algorithms know of a node, `K=V,...` with gpu, link, nics, nic, switch and amd\n"+
		"(default that of --machine, or else a DGX H100)", pointerTo(&f.hardware, coll.ParseHardware))
	add("param", "p", "an algorithm's parameter, `NAME=VALUE`; repeatable", func(s string) error {
		f.params = slices.Concat(f.params, strings.Split(s, ","))
		return nil
	})
}

func pointerTo[T any](into **T, parse func(string) (T, error)) func(string) error {
	return func(s string) error {
		v, err := parse(s)
		*into = &v
		return err
	}
}

// switchValue has help show a flag as one that takes no value.
type switchValue struct{ pflag.Value }

func (switchValue) Type() string { return "bool" }

func parseSwitch(s string) (bool, error) {
	if !slices.Contains([]string{"true", "1", "false", "0"}, s) {
		return false, errors.New("give true or false")
	}
	return s == "true" || s == "1", nil
}

var layouts = []string{"mpi", "ucc"}

// parseLayout reports whether a layout is MPI's.
func parseLayout(s string) (bool, error) {
	if !slices.Contains(layouts, strings.ToLower(s)) {
		return false, suggest.Unknown("layout", s, layouts)
	}
	return strings.EqualFold(s, "mpi"), nil
}

func (f *callFlags) setPlacement(s string) (err error) {
	defer func() { f.placed = placedAs(s, f.nodes) }()
	f.cyclic, f.nodes = s == "cyclic", nil
	if s == "block" || s == "cyclic" {
		return nil
	}
	if s == "" || s[0] > '9' {
		return suggest.Unknown("placement", s, []string{"block", "cyclic"})
	}
	f.nodes, err = units.ParseInts(s)
	return err
}

func valueOr[T any](p *T, preset T) T {
	if p == nil {
		return preset
	}
	return *p
}

// validate refuses flags that contradict each other.
func (f *callFlags) validate() error {
	switch {
	case f.count != nil && f.size != nil, f.vcounts != nil && (f.count != nil || f.size != nil):
		return errors.New("--count, --size and --counts say the same thing: give one")
	case len(f.ranks) > 0 && (f.ranks[0] < 1 || f.ranks[len(f.ranks)-1] > coll.MaxRanks):
		return fmt.Errorf("-n %s is not possible: a team has 1 to %d ranks", units.Runs(f.ranks, 4), coll.MaxRanks)
	case valueOr(f.ppn, 1) < 1:
		return errors.New("--ppn is 0: give 1 or more ranks for each node")
	case f.memoryRanks != nil && valueOr(f.memory, coll.Host) == coll.Host:
		return errors.New("--mem-ranks says which ranks have device buffers: add --mem cuda")
	case f.cyclic && f.ppn == nil && f.machine == nil:
		return errors.New("--placement cyclic needs to know how full the nodes are: add --ppn")
	case f.nodes != nil && f.ppn != nil:
		return errors.New("--placement with a list leaves nothing for --ppn to say: give one")
	}
	return nil
}

// teams returns the team sizes: those given, or the one that other flags imply, or else preset.
func (f *callFlags) teams(kind coll.Collective, preset ...int) []int {
	switch {
	case f.ranks != nil:
		return f.ranks
	case f.nodes != nil:
		return []int{len(f.nodes)}
	case f.vcounts == nil && f.displs != nil && f.set == nil && kind != coll.Alltoallv:
		return []int{len(f.displs)}
	case f.vcounts == nil && len(preset) == 1 && f.machine != nil && f.machine.Capacity() > 0:
		return []int{min(preset[0], f.machine.Capacity())}
	case f.vcounts == nil || f.set != nil:
		return preset
	case kind != coll.Alltoallv:
		return []int{len(f.vcounts)}
	}
	p := 1
	for p*p < len(f.vcounts) {
		p++
	}
	return []int{p}
}

// counts returns the element counts that were given, as counts or as sizes.
func (f *callFlags) counts() ([]int, error) {
	counts, dtype := f.count, valueOr(f.dtype, coll.Float32)
	for _, size := range f.size {
		if size%dtype.Size() != 0 {
			return nil, fmt.Errorf("a size of %s is no whole number of %v elements: give a multiple of %d, or --dtype uint8",
				units.Plural(size, "byte"), dtype, dtype.Size())
		}
		counts = append(counts, size/dtype.Size())
	}
	return counts, nil
}

// placement returns the node of each rank, or nil if no flag says.
func (f *callFlags) placement(ranks int) ([]int, error) {
	switch {
	case f.machine != nil:
		return f.machine.Place(ranks)
	case f.ppn == nil:
		return f.nodes, nil
	case f.cyclic:
		return coll.CyclicNodes(ranks, *f.ppn), nil
	}
	return coll.BlockNodes(ranks, *f.ppn), nil
}

// knownHardware returns that of the flag or else of the machine, or nil.
func (f *callFlags) knownHardware() *coll.Hardware {
	if f.hardware == nil && f.machine != nil {
		return new(f.machine.Hardware())
	}
	return f.hardware
}

// call returns the valid call with a given team size and count.
func (f *callFlags) call(kind coll.Collective, ranks, count int) (coll.Call, error) {
	nodes, err := f.placement(ranks)
	if err = cmp.Or(f.checkCountsShape(kind), err); err != nil {
		return coll.Call{}, err
	}
	call := coll.Call{
		Collective: kind, Ranks: ranks, Counts: f.vcounts, Nodes: nodes, MemoryRanks: f.memoryRanks,
		Vector: valueOr(f.vector, coll.Vector{}),
		DType:  valueOr(f.dtype, coll.Float32), Op: valueOr(f.op, coll.Sum), Memory: valueOr(f.memory, coll.Host),
		InPlace: valueOr(f.inPlace, false) && kind.HasInPlace(), Set: valueOr(f.set, coll.ActiveSet{}),
		Displs: f.displs, MPILayout: valueOr(f.mpiLayout, false),
		Hardware: valueOr(f.knownHardware(), coll.Hardware{}),
	}
	if kind.HasData() && f.vcounts == nil {
		call.Count = count
	}
	if members := call.Members(); kind.Rooted() && members.Member(0) < 0 {
		call.Root = members.Start
	}
	if call.Root = valueOr(f.root, call.Root); call.Root >= ranks && !kind.Rooted() {
		return call, fmt.Errorf("root %d is not in a team of %d, and %v has none: leave out --root", call.Root, ranks, kind)
	}
	return call, call.Validate()
}

// calls returns the calls for every team size and count. preset gives the counts if no flag does.
func (f *callFlags) calls(kind coll.Collective, teams []int, preset func(members int) []int) ([]coll.Call, error) {
	f.usage.addKind(kind)
	given, err := f.counts()
	if err != nil {
		return nil, err
	}
	var calls []coll.Call
	for _, ranks := range teams {
		counts := given
		if f.vcounts != nil || !kind.HasData() {
			counts = []int{0}
		} else if given == nil {
			counts = preset(valueOr(f.set, coll.ActiveSet{Size: ranks}).Size)
		}
		if len(calls)+len(counts) > units.MaxValues {
			return nil, fmt.Errorf("the team sizes and counts make more than %d calls: give fewer", units.MaxValues)
		}
		for _, count := range counts {
			call, err := f.call(kind, ranks, count)
			if err != nil {
				return nil, err
			}
			calls = append(calls, call)
		}
	}
	return calls, nil
}
