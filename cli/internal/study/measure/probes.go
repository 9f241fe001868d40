// Package measure makes a machine file from real runs, and holds predictions to real runs.
//
// Every process of a team calls its functions with the same arguments, and only
// the leading one gets a result. docs/running.md gives the method.
package measure

import (
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real"
)

// A Team runs programs. It is a [*real.Team], but in tests.
type Team interface {
	Run(programs []*coll.Program, o real.Options) ([]real.Result, error)
	Agree(value int) (int, error)
	Leads() bool
	Info() real.Info
}

// A pair writes the programs that calibration runs, on rank 0 and one peer. None is a
// collective algorithm. Sizes are in bytes, and a multiple of element.
type pair struct {
	ranks, peer int
	memory      coll.Memory
	// alone leaves local work to rank 0. Two ranks on one GPU would measure how its driver makes them take turns.
	alone bool
}

const element = 4

// Each rank of a probe has three buffers in the pair's memory, and one on the host.
const (
	outgoing = iota
	incoming
	third
	onHost
)

func buffer(i, bytes int) coll.Span {
	return coll.Span{Buf: coll.ScratchBuffer.At(i), Len: bytes / element}
}

func send(peer, bytes int) coll.Op {
	return coll.Op{Kind: coll.OpSend, Peer: peer, A: buffer(outgoing, bytes)}
}

func recv(peer, bytes int) coll.Op {
	return coll.Op{Kind: coll.OpRecv, Peer: peer, Dst: buffer(incoming, bytes)}
}

// inTurn has each operation wait for the one before.
func inTurn(ops ...coll.Op) []coll.Op {
	for i := range ops[1:] {
		ops[i+1].After = []int{i}
	}
	return ops
}

// program works in scratch alone, beside a call of no elements that gives it a type and an operator.
func (p pair) program(bytes int, first, second []coll.Op) *coll.Program {
	s := coll.Schedule{Calls: []coll.Call{{Collective: coll.Allreduce, Ranks: p.ranks}},
		Programs: make([]coll.RankProgram, p.ranks)}
	scratch := append(slices.Repeat([]coll.Scratch{{Len: bytes / element, Memory: p.memory}}, onHost),
		coll.Scratch{Len: bytes / element})
	s.Programs[p.peer] = coll.RankProgram{Scratch: scratch, Ops: second}
	s.Programs[0] = coll.RankProgram{Scratch: scratch, Ops: first}
	program, err := s.Program()
	if err != nil {
		panic(err) // the probes are well formed at any size
	}
	return program
}

// window is the number of messages in a stream.
const window = 16

// exchange is n messages each way at once. In most steps of a collective a rank
// both sends and receives, so this is the time that a model has to get right.
func (p pair) exchange(n int) func(bytes int) *coll.Program {
	return func(bytes int) *coll.Program {
		var ops [2][]coll.Op
		for i := range n {
			for side, peer := range []int{p.peer, 0} {
				out, in := send(peer, bytes), recv(peer, bytes)
				out.A.Off, in.Dst.Off = i*out.A.Len, i*in.Dst.Len
				ops[side] = append(ops[side], out, in)
			}
		}
		return p.program(n*bytes, ops[0], ops[1])
	}
}

// pauses is a window of pauses on rank 0, each long enough for the network to rest. If
// sending is set, a small message starts before each, and what that adds is the CPU's time for it.
func (p pair) pauses(pause int64, sending bool) *coll.Program {
	var first, second []coll.Op
	for i := range window {
		op := coll.Op{Kind: coll.OpNop}
		if sending {
			op, second = send(p.peer, element), append(second, recv(0, element))
		}
		if i > 0 {
			op.After = []int{2*i - 1}
		}
		first = append(first, op, coll.Op{Kind: coll.OpCalc, N: pause, AfterStart: []int{2 * i}})
	}
	return p.program(element, first, second)
}

// early starts a send as op 0, and its receive only after many round trips, the
// last of which rank 0 starts as its last op but one. An eager send is complete by then.
func (p pair) early(bytes int) *coll.Program {
	const trips = 64
	first, second := []coll.Op{send(p.peer, bytes)}, []coll.Op(nil)
	for range trips {
		first = append(first, coll.Op{Kind: coll.OpSend, Peer: p.peer, Tag: 1},
			coll.Op{Kind: coll.OpRecv, Peer: p.peer, Tag: 1})
		second = append(second, coll.Op{Kind: coll.OpRecv, Tag: 1}, coll.Op{Kind: coll.OpSend, Tag: 1})
	}
	inTurn(first...)[1].After = nil
	return p.program(bytes, first, inTurn(append(second, recv(0, bytes))...))
}

// loopback is a message from each rank to itself.
func (p pair) loopback(bytes int) *coll.Program {
	return p.program(bytes, []coll.Op{recv(0, bytes), send(0, bytes)}, []coll.Op{recv(p.peer, bytes), send(p.peer, bytes)})
}

// local has both ranks reduce or copy at once, as they do in a collective, unless rank 0 is to work alone.
func (p pair) local(kind coll.OpKind, to, from int) func(bytes int) *coll.Program {
	return func(bytes int) *coll.Program {
		op := coll.Op{Kind: kind, Dst: buffer(to, bytes), A: buffer(from, bytes)}
		if kind == coll.OpReduce {
			op.B = buffer(incoming, bytes)
		}
		if p.alone {
			return p.program(bytes, []coll.Op{op}, nil)
		}
		return p.program(bytes, []coll.Op{op}, []coll.Op{op})
	}
}
