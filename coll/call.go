package coll

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/internal/base/units"
)

const (
	// MaxRanks is the largest team.
	MaxRanks = 1 << 26
	// MaxBytes is the largest buffer of a call.
	MaxBytes = 1 << 56
)

// An ActiveSet is the part of a team that takes part in a call: member i is
// rank Start + i·Stride, for i below Size. The zero value is the whole team.
type ActiveSet struct {
	Start, Stride, Size int
}

// ParseActiveSet reads START:STRIDE:SIZE.
func ParseActiveSet(s string) (ActiveSet, error) {
	var n [3]int
	parts := strings.Split(s, ":")
	ok := len(parts) == len(n)
	for i := 0; ok && i < len(n); i++ {
		v, err := strconv.ParseInt(strings.TrimSpace(parts[i]), 10, 32)
		n[i], ok = int(v), err == nil
	}
	if !ok || n[2] < 1 {
		return ActiveSet{}, fmt.Errorf(
			"%q is not an active set: write START:STRIDE:SIZE with a size of 1 or more, such as 1:2:4 for ranks 1, 3, 5, 7", s)
	}
	return ActiveSet{n[0], n[1], n[2]}, nil
}

func (a ActiveSet) String() string { return fmt.Sprintf("%d:%d:%d", a.Start, a.Stride, a.Size) }

// Rank returns the rank that is member i.
func (a ActiveSet) Rank(i int) int { return a.Start + i*a.Stride }

// Member returns which member a rank is, or -1 if it is none.
func (a ActiveSet) Member(rank int) int {
	i := rank - a.Start
	switch {
	case i == 0 || a.Stride == 1:
	case a.Stride == 0 || i%a.Stride != 0:
		return -1
	default:
		i /= a.Stride
	}
	if i < 0 || i >= a.Size {
		return -1
	}
	return i
}

// A Call is one collective call on a team, as all ranks together make it.
type Call struct {
	Collective Collective
	// Ranks is the size of the whole team.
	Ranks int
	// Count is in elements: the whole vector for bcast, reduce, allreduce and
	// the scans, one rank's block otherwise.
	Count int
	// Counts replaces Count in a v-collective: a length for each member, or
	// for alltoallv the matrix by sender, row by row. If nil, all are Count.
	Counts []int
	// Displs, if not nil, says where each block starts in a buffer that holds
	// all of them, so that they may have gaps and any order. The gaps belong to
	// the caller. An alltoallv also takes a row for each member, or all rows for
	// the inputs and then all for the outputs; in place, the latter hold.
	Displs []int
	DType  DType
	Op     Operator
	// Root is a rank of the whole team, also with an active set.
	Root int
	// InPlace applies to the root alone in a rooted collective.
	InPlace bool
	// MPILayout has an in-place reduce-scatter leave its result at the front
	// of the buffer, as MPI does. UCC leaves it at the rank's own block.
	MPILayout bool
	// Memory is where the buffers lie. If MemoryRanks is not nil, that holds only
	// for the ranks that it lists in ascending order, and the others use Host.
	Memory      Memory
	MemoryRanks []int
	// Vector, if set, says that the src and dst buffers have gaps.
	Vector Vector
	Set    ActiveSet
	// Nodes gives the node of each rank of the team. If nil, the placement is
	// not known, and algorithms take the team for one node.
	Nodes []int
	// Hardware describes a node. [Bind] keeps it only for an algorithm that has UsesHardware.
	Hardware Hardware
}

// Members returns the ranks that take part.
func (c *Call) Members() ActiveSet {
	if c.Set == (ActiveSet{}) {
		return ActiveSet{Stride: 1, Size: c.Ranks}
	}
	return c.Set
}

// resultAtFront reports whether MPILayout has an effect.
func (c *Call) resultAtFront() bool {
	return c.MPILayout && c.InPlace && c.Collective.Reduces() && c.Collective.HasBlocks()
}

// clone returns a call that shares no memory with the caller's.
func (c *Call) clone() Call {
	own := *c
	own.Counts = slices.Clone(c.Counts)
	own.Displs = slices.Clone(c.Displs)
	own.MemoryRanks = slices.Clone(c.MemoryRanks)
	own.Nodes = slices.Clone(c.Nodes)
	return own
}

// MemoryOf returns where the buffers of a rank of the whole team lie.
func (c *Call) MemoryOf(rank int) Memory {
	if c.MemoryRanks != nil {
		if _, listed := slices.BinarySearch(c.MemoryRanks, rank); !listed {
			return Host
		}
	}
	return c.Memory
}

// Bytes returns the size of the whole vector: all blocks together where there
// are blocks, and for alltoallv what a rank sends on average.
func (c *Call) Bytes() int {
	n, p := c.Count, c.Members().Size
	switch {
	case !c.Collective.HasData():
		n = 0
	case c.Counts != nil:
		n = prefixSums(c.Counts)[len(c.Counts)]
		if c.Collective == Alltoallv {
			n /= p
		}
	case c.Collective.HasBlocks():
		n *= p
	}
	return n * c.DType.Size()
}

// Validate reports what makes the call meaningless, whatever the algorithm.
func (c *Call) Validate() error {
	if int(c.Collective) >= len(meanings) || int(c.DType) >= len(dtypeNames) ||
		int(c.Op) >= len(operatorNames) || int(c.Memory) >= len(memoryNames) {
		return errors.New(
			"the call has an unknown collective, dtype, operator or memory space: use the constants of package coll")
	}
	if c.Ranks < 1 || c.Ranks > MaxRanks {
		return fmt.Errorf("a team of %d ranks is not possible: give 1 to %d", c.Ranks, MaxRanks)
	}
	if err := c.validateMembers(); err != nil {
		return err
	}
	if c.Nodes != nil && len(c.Nodes) != c.Ranks {
		return fmt.Errorf("the placement names the nodes of %d ranks, but the team has %d: give one node for each rank",
			len(c.Nodes), c.Ranks)
	}
	for i, rank := range c.MemoryRanks {
		if rank < 0 || rank >= c.Ranks || i > 0 && rank <= c.MemoryRanks[i-1] {
			return fmt.Errorf("rank %d cannot have %v memory: list ranks from 0 to %d, in ascending order", rank, c.Memory,
				c.Ranks-1)
		}
	}
	if err := cmp.Or(c.Vector.validate(), c.Hardware.validate()); err != nil {
		return err
	}
	if err := c.validateCounts(); err != nil {
		return err
	}
	return c.validateDispls()
}

func (c *Call) validateMembers() error {
	set := c.Members()
	last := set.Rank(set.Size - 1)
	switch {
	case set.Size < 1 || set.Size > c.Ranks:
		return fmt.Errorf("the active set %v has %d members in a team of %d: give a size from 1 to %d", set, set.Size,
			c.Ranks, c.Ranks)
	case set.Stride == 0 && set.Size > 1:
		return fmt.Errorf("the active set %v names one rank %d times: give a stride other than 0", set, set.Size)
	case min(set.Start, last) < 0 || max(set.Start, last) >= c.Ranks ||
		set.Size > 1 && max(set.Stride, -set.Stride) > c.Ranks:
		return fmt.Errorf("the active set %v runs from rank %d to %d: keep it within the team's 0 to %d", set, set.Start,
			last, c.Ranks-1)
	case !c.Collective.Rooted():
		return nil
	case c.Root < 0 || c.Root >= c.Ranks:
		return fmt.Errorf("root %d is not in a team of %s: give 0 to %d", c.Root, units.Plural(c.Ranks, "rank"), c.Ranks-1)
	case set.Member(c.Root) < 0:
		return fmt.Errorf("root %d is not in the active set %v: give a member by its rank in the whole team, such as %d",
			c.Root, set, set.Start)
	}
	return nil
}

func (c *Call) validateCounts() error {
	p, most := c.Members().Size, MaxBytes/c.DType.Size()/c.Vector.spread()
	tooLarge := errors.New("the call's buffers exceed 2^56 bytes: give a smaller count")
	if c.Count < 0 {
		return fmt.Errorf("the count %d is negative: give 0 or more", c.Count)
	}
	if c.Count > most || c.Collective.HasBlocks() && c.Count > most/p {
		return tooLarge
	}
	if c.Counts == nil {
		return nil
	}
	if !c.Collective.HasCounts() {
		return fmt.Errorf("%v has one count for all ranks: only the v-collectives take a list of counts", c.Collective)
	}
	if c.Collective == Alltoallv && len(c.Counts) != p*p {
		return fmt.Errorf("alltoallv on %d ranks needs %d counts, the matrix row by row, but got %d", p, p*p, len(c.Counts))
	}
	if c.Collective != Alltoallv && len(c.Counts) != p {
		return fmt.Errorf("%v on %d ranks needs one count for each, but got %d", c.Collective, p, len(c.Counts))
	}
	for _, n := range c.Counts {
		if n < 0 {
			return fmt.Errorf("the count %d is negative: give 0 or more", n)
		}
		most -= n
		if most < 0 {
			return tooLarge
		}
	}
	return nil
}

// Flags returns the command-line flags that describe the call, leaving out defaults.
func (c *Call) Flags() string {
	var b strings.Builder
	add := func(when bool, flag string, value any) {
		if when {
			fmt.Fprintf(&b, " --%s %v", flag, value)
		}
	}
	fmt.Fprintf(&b, "-n %d", c.Ranks)
	add(c.Counts == nil, "count", c.Count)
	add(c.Counts != nil, "counts", units.Ints(c.Counts))
	add(c.Displs != nil, "displs", units.Ints(c.Displs))
	add(c.DType != Float32, "dtype", c.DType)
	add(c.Op != Sum, "op", c.Op)
	add(c.Collective.Rooted() && c.Root != 0, "root", c.Root)
	if c.InPlace {
		b.WriteString(" --inplace")
	}
	add(c.resultAtFront(), "layout", "mpi")
	add(c.Memory != Host, "mem", c.Memory)
	add(c.MemoryRanks != nil, "mem-ranks", units.Ints(c.MemoryRanks))
	add(c.Vector != Vector{}, "vector", c.Vector)
	add(c.Set != ActiveSet{}, "active-set", c.Set)
	if c.Nodes != nil {
		b.WriteString(placementFlags(c.Nodes))
	}
	add(c.Hardware != Hardware{}, "hardware", c.Hardware)
	return b.String()
}
