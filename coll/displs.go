package coll

import (
	"cmp"
	"fmt"
	"slices"
)

// HasDispls reports whether the caller says where the blocks lie, see [Call.Displs].
func (c Collective) HasDispls() bool { return c.HasCounts() && !c.Reduces() }

// A side is one of the two buffers of a call.
type side int

const (
	input side = iota
	output
)

// blockLengths returns those in a member's buffer that has a block for every member.
func (c *Call) blockLengths(member int, s side) []int {
	p := c.Members().Size
	switch {
	case c.Counts == nil:
		return slices.Repeat([]int{c.Count}, p)
	case c.Collective != Alltoallv:
		return c.Counts
	case s == input:
		return c.Counts[member*p:][:p]
	}
	column := make([]int, p)
	for from := range p {
		column[from] = c.Counts[from*p+member]
	}
	return column
}

// blockStarts returns where those blocks start, or nil if they are packed.
func (c *Call) blockStarts(member int, s side) []int {
	p := c.Members().Size
	if len(c.Displs) <= p {
		return c.Displs
	}
	if len(c.Displs) == 2*p*p && (s == output || c.InPlace) {
		member += p
	}
	return c.Displs[member*p:][:p]
}

// bounds returns where the blocks lie in one of a member's buffers.
func (c *Call) bounds(member int, s side) *bounds {
	lengths, starts := c.blockLengths(member, s), c.blockStarts(member, s)
	if starts == nil {
		return packedBounds(lengths)
	}
	b := &bounds{ends: make([]int, len(lengths))}
	extent := 0
	for i, n := range lengths {
		b.ends[i] = starts[i] + n
		extent = max(extent, b.ends[i])
	}
	b.starts = append(slices.Clip(starts), extent)
	return b
}

// isDisplaced reports whether some block does not start where the one before it ends.
func (c *Call) isDisplaced() bool {
	members := 1
	if c.Collective == Alltoallv {
		members = c.Members().Size
	}
	for member := 0; member < members && c.Displs != nil; member++ {
		for _, s := range []side{input, output} {
			if !slices.Equal(c.bounds(member, s).starts, prefixSums(c.blockLengths(member, s))) {
				return true
			}
		}
	}
	return false
}

func (c *Call) validateDispls() error {
	p := c.Members().Size
	switch n := len(c.Displs); {
	case c.Displs == nil:
		return nil
	case !c.Collective.HasDispls():
		return fmt.Errorf("the blocks of %v lie one after the other: "+
			"only allgatherv, alltoallv, gatherv and scatterv take displacements", c.Collective)
	case n != p && c.Collective != Alltoallv:
		return fmt.Errorf("%v on %d ranks needs one displacement for each, but got %d", c.Collective, p, n)
	case n != p && n != p*p && n != 2*p*p:
		return fmt.Errorf("alltoallv on %d ranks got %d displacements: give %d for all ranks alike, "+
			"%d with a row for each rank, or %d with the rows for sending and then those for receiving",
			p, n, p, p*p, 2*p*p)
	}
	most := MaxBytes / c.DType.Size() / c.Vector.spread() / 2
	for _, start := range c.Displs {
		if start < 0 || start > most {
			return fmt.Errorf("the displacement %d is not possible: give 0 to %d", start, most)
		}
	}
	if c.Collective != Alltoallv {
		return c.bounds(0, output).checkApart()
	}
	for member := range p {
		if err := c.bounds(member, output).checkApart(); err != nil {
			return fmt.Errorf("in the output of rank %d, %w", c.Members().Rank(member), err)
		}
	}
	return nil
}

// checkApart refuses blocks that share an element.
func (b *bounds) checkApart() error {
	var order []int
	for i, end := range b.ends {
		if end > b.starts[i] {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(b.starts[i], b.starts[j]) })
	for k := 1; k < len(order); k++ {
		if i, j := order[k-1], order[k]; b.ends[i] > b.starts[j] {
			return fmt.Errorf("blocks %d and %d overlap at element %d: give displacements that keep them apart",
				i, j, b.starts[j])
		}
	}
	return nil
}
