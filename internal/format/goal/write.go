package goal

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/collsim/collsim/coll"
)

// FromProgram returns the GOAL form of a program.
func FromProgram(p *coll.Program) (*File, error) {
	f, c := &File{Blocks: make([]Block, p.Ranks())}, newConverter(p)
	for rank := range f.Blocks {
		var err error
		if f.Blocks[rank], err = c.block(rank); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Write writes a program as GOAL, one rank at a time.
func Write(w io.Writer, p *coll.Program) error {
	out, c := bufio.NewWriter(w), newConverter(p)
	fmt.Fprintf(out, "num_ranks %d\n", p.Ranks())
	for rank := range p.Ranks() {
		b, err := c.block(rank)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\nrank %d {\n", rank)
		for i, op := range b.Ops {
			switch op.Kind {
			case Send:
				fmt.Fprintf(out, "l%d: send %db to %d tag %d", i, op.Size, op.Peer, op.Tag)
			case Recv:
				fmt.Fprintf(out, "l%d: recv %db from %d tag %d", i, op.Size, op.Peer, op.Tag)
			case Calc:
				fmt.Fprintf(out, "l%d: calc %d", i, op.Size)
			}
			if op.CPU != 0 {
				fmt.Fprintf(out, " cpu %d", op.CPU)
			}
			if op.NIC != 0 {
				fmt.Fprintf(out, " nic %d", op.NIC)
			}
			fmt.Fprintln(out)
		}
		for _, d := range b.Deps {
			word := "requires"
			if d.Start {
				word = "irequires"
			}
			fmt.Fprintf(out, "l%d %s l%d\n", d.Op, word, d.On)
		}
		if _, err := out.WriteString("}\n"); err != nil {
			return err
		}
	}
	return out.Flush()
}

type converter struct {
	program *coll.Program
	tags    map[int64]int64 // renumbered from 0, since LogGOPSim's have 32 bits
}

func newConverter(p *coll.Program) *converter { return &converter{p, map[int64]int64{0: 0}} }

// fewDeps is the most dependencies that an operation which GOAL lacks hands on
// to those that wait for it. With more it stays, as a calc of no length.
const fewDeps = 4

// block converts one rank. GOAL has no data, so reductions and copies drop out.
func (c *converter) block(rank int) (Block, error) {
	program, err := c.program.Rank(rank)
	if err != nil {
		return Block{}, err
	}
	var b Block
	// done holds what stands for the completion of each operation.
	done, kept := make([][]Dep, len(program.Ops)), make([]bool, len(program.Ops))
	for i, previous := range program.Previous() {
		op, starts := &program.Ops[i], program.Ops[i].AfterStart
		if previous >= 0 && c.program.Stored() != nil { // an algorithm's lanes already imply it
			starts = append(starts, previous)
		}
		var deps []Dep
		for _, d := range op.After {
			deps = append(deps, done[d]...)
		}
		for _, d := range starts {
			if kept[d] {
				deps = append(deps, Dep{On: done[d][0].On, Start: true})
			} else {
				deps = append(deps, done[d]...)
			}
		}
		slices.SortStableFunc(deps, func(x, y Dep) int { return int(x.On - y.On) })
		deps = slices.Compact(deps)
		done[i], kept[i] = deps, op.IsMessage() || op.Kind == coll.OpCalc || len(deps) > fewDeps
		if !kept[i] {
			continue
		}
		if uint(op.Len()) > coll.MaxBytes {
			return Block{}, fmt.Errorf("rank %d cannot %v: the length is negative or impossibly large", rank, op)
		}
		me := int32(len(b.Ops))
		for _, d := range deps {
			b.Deps = append(b.Deps, Dep{me, d.On, d.Start})
		}
		b.Ops, done[i] = append(b.Ops, c.op(op)), []Dep{{On: me, Start: op.Buffered}}
	}
	return b, nil
}

func (c *converter) op(op *coll.Op) Op {
	switch {
	case op.Kind == coll.OpCalc:
		return Op{Kind: Calc, Size: op.N/1000 + op.N%1000/500, CPU: op.CPU}
	case !op.IsMessage():
		return Op{Kind: Calc}
	}
	if _, ok := c.tags[op.Tag]; !ok {
		c.tags[op.Tag] = int64(len(c.tags))
	}
	out := Op{Size: int64(op.Len() * c.program.DType().Size()), Peer: int32(op.Peer), Tag: c.tags[op.Tag]}
	out.CPU, out.NIC = op.CPU, op.NIC
	if op.Kind == coll.OpRecv {
		out.Kind = Recv
	}
	return out
}
