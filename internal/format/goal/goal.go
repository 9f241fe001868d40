// Package goal reads and writes GOAL, the schedule language of LogGOPSim, and
// converts between it and programs.
package goal

// Kind is what an Op does. LogGOPSim releases operations in this order.
type Kind uint8

// The kinds of operation.
const (
	Send Kind = iota
	Recv
	Calc
)

// Any is the wildcard for a source or a tag.
const Any = -1

// An Op is one statement.
type Op struct {
	Size     int64 // bytes, or the nanoseconds of a calc
	Tag      int64
	Peer     int32
	Line     int32
	Kind     Kind
	CPU, NIC uint8
}

// A Dep says that operation Op waits until operation On is done, or has started.
type Dep struct {
	Op, On int32
	Start  bool
}

// A Block holds the operations and dependencies of a rank, both in file order.
type Block struct {
	Ops  []Op
	Deps []Dep
}

// A File has a block for each rank.
type File struct {
	Name   string
	Blocks []Block
}
