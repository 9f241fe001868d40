package coll

// A Collective is what a call computes, by UCC's name.
type Collective uint8

// The collectives.
const (
	Allgather Collective = iota
	Allgatherv
	Allreduce
	Alltoall
	Alltoallv
	Barrier
	Bcast
	Exscan
	Fanin
	Fanout
	Gather
	Gatherv
	Reduce
	ReduceScatter
	ReduceScatterv
	Scan
	Scatter
	Scatterv
)

// extent is how much of the data a rank's input or output holds.
type extent uint8

const (
	nothing   extent = iota
	vector           // Count elements
	ownBlock         // the rank's block
	allBlocks        // a block for every rank
)

// meaning defines a collective. Buffer shapes, in-place layout and the
// expected result all follow from it (see meaning.go).
type meaning struct {
	name            string
	in, out         extent
	rootIn, rootOut bool // only the root has an input, an output
	reduces, varies bool
}

var meanings = [...]meaning{
	Allgather:      {name: "allgather", in: ownBlock, out: allBlocks},
	Allgatherv:     {name: "allgatherv", in: ownBlock, out: allBlocks, varies: true},
	Allreduce:      {name: "allreduce", in: vector, out: vector, reduces: true},
	Alltoall:       {name: "alltoall", in: allBlocks, out: allBlocks},
	Alltoallv:      {name: "alltoallv", in: allBlocks, out: allBlocks, varies: true},
	Barrier:        {name: "barrier"},
	Bcast:          {name: "bcast", in: vector, out: vector, rootIn: true},
	Exscan:         {name: "exscan", in: vector, out: vector, reduces: true},
	Fanin:          {name: "fanin", rootOut: true},
	Fanout:         {name: "fanout", rootIn: true},
	Gather:         {name: "gather", in: ownBlock, out: allBlocks, rootOut: true},
	Gatherv:        {name: "gatherv", in: ownBlock, out: allBlocks, rootOut: true, varies: true},
	Reduce:         {name: "reduce", in: vector, out: vector, rootOut: true, reduces: true},
	ReduceScatter:  {name: "reduce_scatter", in: allBlocks, out: ownBlock, reduces: true},
	ReduceScatterv: {name: "reduce_scatterv", in: allBlocks, out: ownBlock, reduces: true, varies: true},
	Scan:           {name: "scan", in: vector, out: vector, reduces: true},
	Scatter:        {name: "scatter", in: allBlocks, out: ownBlock, rootIn: true},
	Scatterv:       {name: "scatterv", in: allBlocks, out: ownBlock, rootIn: true, varies: true},
}

// CollectiveNames returns the names that ParseCollective takes.
func CollectiveNames() []string {
	names := make([]string, len(meanings))
	for i := range meanings {
		names[i] = meanings[i].name
	}
	return names
}

// ParseCollective returns the collective with the given name.
func ParseCollective(name string) (Collective, error) {
	return parseName[Collective]("collective", name, CollectiveNames())
}

func (c Collective) String() string { return meanings[c].name }

// Rooted reports whether the collective has a root.
func (c Collective) Rooted() bool { return meanings[c].rootIn || meanings[c].rootOut }

// Reduces reports whether the collective applies an operator.
func (c Collective) Reduces() bool { return meanings[c].reduces }

// HasData is false for the collectives that only synchronise.
func (c Collective) HasData() bool { return meanings[c].in != nothing }

// HasCounts reports whether ranks may have blocks of different lengths.
func (c Collective) HasCounts() bool { return meanings[c].varies }

// HasBlocks reports whether a count is one rank's block, not the whole vector.
func (c Collective) HasBlocks() bool { return c.HasData() && meanings[c].in != vector }

// HasInPlace reports whether in place is a choice. Bcast always has one buffer.
func (c Collective) HasInPlace() bool { return c.HasData() && c != Bcast }
