// Package nccl holds the algorithms of NCCL 2.28 and the choice of its tuner. They
// follow a reading of its source, and their messages have been held to no recording.
//
// A call is cut into shares, one for each channel. A channel is a block of the GPU's
// kernel with its own ring or tree, and takes its share through them in chunks.
package nccl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// A method is one of the algorithms that the tuner chooses among.
type method uint8

// They are in the order in which ties go.
const (
	tree method = iota
	ring
	nvls
	nvlsTree
	pat
	// tuned stands for whichever of them has the lowest estimate.
	tuned
)

var methods = [...]struct {
	name, summary, limits string
	collectives           []coll.Collective
	// run is the work of one channel on its share of the call.
	run func(c coll.Comm, ch *channel)
}{
	tree: {"nccl_tree", "two binary trees over the nodes, and a chain inside each", "",
		[]coll.Collective{coll.Allreduce}, treeAllreduce},
	ring: {"nccl_ring", "a ring on each channel, which leaves every node by another NIC", "",
		tunedCollectives, ringCollective},
	nvls: {"nccl_nvls", "the switch between the GPUs sums and multicasts", "one node, with a switch that sums",
		[]coll.Collective{coll.Allreduce, coll.Allgather, coll.ReduceScatter}, nvlsCollective},
	nvlsTree: {"nccl_nvls_tree", "sums in each node's switch, and two binary trees on every rail",
		"several nodes with the same number of ranks, more than one, and a switch that sums",
		[]coll.Collective{coll.Allreduce}, nvlsAllreduce},
	pat: {"nccl_pat", "a binomial tree for each block, with the messages of all packed", "one rank on each node",
		[]coll.Collective{coll.Allgather, coll.ReduceScatter}, patCollective},
	tuned: {"nccl_default", "the algorithm and the protocol that NCCL's tuner chooses", "", tunedCollectives, nil},
}

var tunedCollectives = []coll.Collective{coll.Allgather, coll.Allreduce, coll.Bcast, coll.Reduce, coll.ReduceScatter}

// Algorithms lists them for the registry.
var Algorithms = pattern.Declare("NCCL 2.28, as read", declareAll()...)

func declareAll() []coll.Algorithm {
	all := []coll.Algorithm{declareAlltoall("nccl_default", explainAlltoall), declareAlltoall("nccl_alltoall", nil)}
	for _, m := range []method{tuned, ring, tree, pat, nvls, nvlsTree} {
		for _, kind := range methods[m].collectives {
			all = append(all, declare(kind, m))
		}
	}
	return all
}

const (
	mostChannels    = 64
	mostOnSwitch    = 32
	defaultBuffsize = 4 << 20
)

// params returns the parameters of an algorithm that has the given protocols.
func params(protocols ...string) []coll.Param {
	return []coll.Param{
		{Name: "proto", Choices: append([]string{"auto"}, protocols...), Doc: "NCCL's protocol; auto for its own choice"},
		{Name: "channels", Max: mostChannels, Try: []int{1, 3},
			Doc: "how many channels share the call; 0 for NCCL's own choice"},
		{Name: "buffsize", Default: defaultBuffsize, Min: 4096, Max: 1 << 30, Try: []int{4096, 24 << 10},
			Doc: "bytes in the 8 slots of a connection under the protocol simple"},
	}
}

// askedProtocol returns the parameter proto, with DefaultProtocol for auto.
func askedProtocol(a coll.Args) coll.Protocol {
	protocol, err := coll.ParseProtocol(a.Params.Text("proto"))
	if err != nil {
		return coll.DefaultProtocol
	}
	return protocol
}

func declare(kind coll.Collective, m method) coll.Algorithm {
	alg := coll.Algorithm{
		Collective: kind, Name: methods[m].name, Summary: methods[m].summary, Limits: methods[m].limits,
		Params: params("ll", "ll128", "simple"), Identical: kind == coll.Allreduce,
		UsesPlacement: m != nvls, UsesHardware: true,
		Run: func(c coll.Comm, a coll.Args) {
			p := newPlan(kind, c.Size(), a, m)
			p.runChannels(c, methods[p.method].run)
		},
	}
	if m.hasOnlySimple() {
		alg.Params = params("simple")
		alg.Supports = func(ranks int, a coll.Args) error {
			if m == pat && !a.Nodes.Known() {
				return nil
			}
			return cmp.Or(m.refusal(newCluster(ranks, a)), m.operatorRefusal(kind, a.Op))
		}
	}
	if m == tuned || m == ring {
		alg.Symmetry = func(ranks int, a coll.Args) coll.Symmetry { return newPlan(kind, ranks, a, m).ringSymmetry() }
	}
	if m == tuned {
		alg.Choose = func(ranks int, a coll.Args) (name, reason string) { return explain(kind, ranks, a) }
	}
	return alg
}

func (m method) hasOnlySimple() bool { return m == nvls || m == nvlsTree || m == pat }

func (m method) serves(kind coll.Collective) bool {
	return slices.Contains(methods[m].collectives, kind)
}

// operatorRefusal returns why a method cannot reduce with an operator, or nil.
func (m method) operatorRefusal(kind coll.Collective, op coll.Operator) error {
	if m != nvls && m != nvlsTree || !kind.Reduces() || op == coll.Sum || op == coll.Max || op == coll.Min {
		return nil
	}
	return fmt.Errorf("the switch reduces only by sum, max and min, not by %v; use nccl_ring", op)
}

// refusal returns why a method cannot run on a cluster, or nil.
func (m method) refusal(on cluster) error {
	switch {
	case m == pat && on.nodes < on.ranks:
		return errors.New("PAT needs one rank on each node; place them so, or use nccl_ring")
	case m != nvls && m != nvlsTree:
		return nil
	case !on.SwitchSums:
		return errors.New("NVLS needs a switch between the GPUs that can sum, and this hardware has none; " +
			"use a machine such as h100, or nccl_ring")
	case m == nvls && on.nodes > 1:
		return errors.New("across nodes NVLS needs a network that can sum too; " +
			"use one node, nccl_ring, or for an allreduce nccl_nvls_tree")
	case m == nvlsTree && on.nodes == 1:
		return errors.New("NVLS tree needs several nodes; place the ranks on more, or use nccl_nvls")
	case on.nodes == on.ranks || on.fewest*on.nodes != on.ranks:
		return errors.New("NVLS tree needs the same number of ranks on each node, more than one; " +
			"fill the nodes evenly, or use nccl_tree")
	case on.fewest > mostOnSwitch:
		return fmt.Errorf("a switch joins %d GPUs at most, and a node has %d; place the ranks on more nodes",
			mostOnSwitch, on.fewest)
	}
	return nil
}
