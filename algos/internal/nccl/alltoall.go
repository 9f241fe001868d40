package nccl

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

func declareAlltoall(name string, choose func(int, coll.Args) (name, reason string)) coll.Algorithm {
	return coll.Algorithm{
		Collective: coll.Alltoall, Name: name, Choose: choose, Run: alltoall,
		Summary: "NCCL's sends and receives, in rounds on several channels; PXN takes each to its receiver's rail",
		Params:  params("ll", "simple"), UsesPlacement: true, UsesHardware: true,
		Limits: "not in place",
		Symmetry: func(ranks int, a coll.Args) coll.Symmetry {
			x := newExchange(ranks, a)
			if !a.Nodes.Grouped() || x.fewest*x.nodes != ranks {
				return coll.Symmetry{}
			}
			return coll.Symmetry{Period: x.fewest}
		},
		Supports: func(ranks int, a coll.Args) error {
			if a.Nodes.Nodes() > 1 && askedProtocol(a) == coll.LL {
				return errors.New("between nodes it has only the protocol simple; leave proto out")
			}
			return pattern.NotInPlace(ranks, a)
		},
	}
}

// An exchange is how the blocks of an alltoall are cut. Its lengths are in elements.
type exchange struct {
	cluster
	// group is how many ranks take their rounds together.
	group int
	// A block has parts, each on a channel of its own, and a part travels in messages.
	parts, part, message int
	// inNode is the protocol inside a node. Between nodes it is Simple.
	inNode coll.Protocol
}

func newExchange(ranks int, a coll.Args) exchange {
	x := exchange{cluster: newCluster(ranks, a), group: 8}
	for node := range x.nodes {
		for a.Nodes.Size(node)%x.group != 0 {
			x.group /= 2
		}
	}
	x.channels = powerFrom(cmp.Or(a.Params.Int("channels"), x.channels))
	block, step := a.Count*a.DType.Size(), slotSize(&a, coll.Simple)
	most := x.channels // parts of a block
	shortest, longest := step/8, 32*step
	if x.nodes > 1 {
		step = min(step, 128<<10)
		most = 1
		if x.channels > 1 && ranks <= 2*x.channels {
			most = 2
		}
		shortest, longest = step/2, step
	}
	x.parts = most
	for x.parts > 1 && x.parts*ranks > x.channels {
		x.parts /= 2
	}
	x.parts = max(1, min(x.parts, pattern.CeilDiv(block, shortest)))
	for x.parts*longest < block && 2*x.parts <= most {
		x.parts *= 2
	}
	x.part = elements(&a, roundUp(pattern.CeilDiv(block, x.parts), 4096))
	x.inNode = askedProtocol(a)
	if x.inNode == coll.DefaultProtocol {
		x.inNode = coll.Simple
		if block <= x.parts*leastShare {
			x.inNode = coll.LL
		}
	}
	switch {
	case x.nodes > 1 && block < step:
		step /= 4
	case x.nodes > 1 && block < 8*step:
		step /= 2
	}
	x.message = elements(&a, step)
	return x
}

// A round sends one part of a block so many groups ahead, and so many places within the group.
type round struct{ groups, places, part int }

// rounds returns those of each channel.
func (x *exchange) rounds() [][]round {
	byChannel := make([][]round, x.channels)
	groups := x.ranks / x.group
	power, turn := powerFrom(groups), 0
	for j := range power {
		distance := j * (j + 1) / 2 % power
		if distance >= groups {
			continue
		}
		for places := range x.group {
			base := turn
			if x.nodes == 1 { // each round has its own channels
				base = turn*x.group + places
			}
			first := int(bits.Reverse32(uint32(base)) >> (32 - lg(x.channels)))
			for part := range x.parts {
				i := (first + part) % x.channels
				byChannel[i] = append(byChannel[i], round{distance, places, part})
			}
		}
		turn++
	}
	return byChannel
}

// peer returns the rank that a round reaches from me, forwards for direction 1 and backwards for -1.
func (x *exchange) peer(nodes *coll.Placement, me int, r round, direction int) int {
	position := nodes.Position(me)
	group := pattern.Mod(position/x.group+direction*r.groups, x.ranks/x.group)
	return nodes.RankAt(group*x.group + pattern.Mod(position+direction*r.places, x.group))
}

// alltoall names no port, so a machine that can cross rails takes each message to its receiver's, as PXN does.
func alltoall(c coll.Comm, a coll.Args) {
	const roundsAtOnce = 8
	x, me := newExchange(c.Size(), a), c.Rank()
	home, _ := a.Nodes.Node(me)
	src, dst := a.SrcBlocks(c), a.DstBlocks(c)
	// move sends or receives a part, one message after the other.
	move := func(c coll.Comm, peer int, part coll.Span, transfer func(coll.Comm, int, coll.Span) coll.Request) {
		class, length := c.CurrentClass(), x.message
		if node, _ := a.Nodes.Node(peer); node == home && x.inNode == coll.LL {
			class.Protocol = coll.LL
			c = c.Class(class)
			length = elements(&a, slotSize(&a, coll.LL))
		}
		for from := 0; from < part.Len; from += length {
			c.Wait(transfer(c, peer, part.Slice(from, min(from+length, part.Len))))
		}
	}
	byChannel := x.rounds()
	c.Window(x.channels, x.channels, func(c coll.Comm, i int) {
		c = c.Channel(i).Class(coll.Class{Protocol: coll.Simple, Worker: coll.OnBlock(i)})
		c.Window(len(byChannel[i]), roundsAtOnce, func(c coll.Comm, j int) {
			r := byChannel[i][j]
			to, from := x.peer(a.Nodes, me, r, 1), x.peer(a.Nodes, me, r, -1)
			start, end := min(r.part*x.part, a.Count), min((r.part+1)*x.part, a.Count)
			out, in := src.At(to).Slice(start, end), dst.At(from).Slice(start, end)
			if to == me {
				c.Copy(in, out)
				return
			}
			c.Lanes(
				func(c coll.Comm) { move(c, from, in, coll.Comm.Recv) },
				func(c coll.Comm) { move(c, to, out, coll.Comm.Send) })
		})
	})
}

func explainAlltoall(ranks int, a coll.Args) (name, reason string) {
	x := newExchange(ranks, a)
	reason = fmt.Sprintf("NCCL has one alltoall, outside its tuner: a block goes in %s, by %v inside a node",
		units.Plural(x.parts, "part"), x.inNode)
	if x.nodes > 1 {
		reason += " and by simple between nodes"
	}
	return "nccl_alltoall", reason
}
