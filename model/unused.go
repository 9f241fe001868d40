package model

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/schema"
)

// An Unused is a setting that does not do what it seems to.
type Unused struct {
	// Key is the path of a key or a section, such as "topology.bandwidth".
	Key string
	// Reason gives the cause and the remedy.
	Reason string
	// Line is that of the key in its file, or 0.
	Line int
}

// Unused lists the settings that no job on the machine would notice. Given a call, it
// lists those that the call would not, from its Nodes, Memory and MemoryRanks.
func (m *Machine) Unused(call *coll.Call) []Unused {
	a := audit{Machine: m, nodes: cmp.Or(m.Nodes, anyNumber), fullest: max(1, m.RanksPerNode), subject: "machine"}
	a.levels = m.AllLevels()
	a.tree, _ = m.schema().Write()
	switch {
	case call != nil && call.Nodes != nil:
		a.subject = "job"
		a.place(call.Nodes)
	case m.Map != nil:
		a.place(m.Map)
	}
	a.checkNode()
	a.checkTiers(false)
	a.checkTiers(true)
	a.checkNetwork()
	a.checkSlowGroups()
	if m.WhatIf.Skew == 0 && m.WhatIf.Noise == 0 && !m.Topology.Hashed {
		a.add("nothing on this machine is random: add skew, noise or hashed routing", "what_if.seed")
	}
	if call != nil {
		a.checkMemory(call)
		a.checkCosts()
		a.add("it prices only a rank's messages to itself, which few algorithms send: the rate of copies is another key",
			"tiers.self", "gpu.tiers.self")
	}
	return a.found
}

// anyNumber stands for the nodes of a machine that has as many as a job needs.
const anyNumber = math.MaxInt32

// An audit holds a machine's settings against the ranks that run on it.
type audit struct {
	*Machine
	tree           *yaml.Node // has the keys that are set
	nodes, fullest int        // how many nodes are in use, and the most ranks on one
	subject        string     // whose those are, for messages
	levels         []Level
	found          []Unused
}

func (a *audit) place(nodes []int) {
	held := map[int]int{}
	a.nodes = 0
	a.fullest = 0
	for _, node := range nodes {
		held[node]++
		a.nodes = max(a.nodes, node+1)
		a.fullest = max(a.fullest, held[node])
	}
}

// add reports those of the keys that are set and have not been reported.
func (a *audit) add(reason string, keys ...string) {
	for _, key := range keys {
		reported := slices.ContainsFunc(a.found, func(u Unused) bool { return u.Key == key })
		if !reported && schema.Get(a.tree, strings.Split(key, ".")) != nil {
			a.found = append(a.found, Unused{Key: key, Reason: reason})
		}
	}
}

func (a *audit) checkMemory(call *coll.Call) {
	switch {
	case call.Memory == coll.Host:
		a.add("it prices device memory, and the buffers are in host memory: put them on the device",
			"gpu", "ports.gpu")
	case a.GPU != nil && call.MemoryRanks == nil:
		a.add("it prices only what happens in host memory, such as staging: device buffers go by the keys under gpu",
			"tiers", "reduce", "copy", "work_by_size")
	}
}

// checkCosts finds the settings that other values hide.
func (a *audit) checkCosts() {
	free := a.Reduce == 0 && a.Copy == 0 && a.GPU == nil
	for _, t := range a.tiers {
		free = free && !slices.ContainsFunc(t.Pieces, usesCPU)
	}
	if free {
		a.add("it lengthens the work of a CPU, and messages and reductions take none: give o, O or a rate for reduce",
			"what_if.noise", "what_if.slow_ranks")
	}
	if a.Topology.Shape == Unshared || a.NIC.ByteGap == 0 || a.bypassesNIC() {
		return
	}
	nic := a.NIC.ByteGap
	if a.NIC.Striped {
		nic /= PerByte(max(1, a.NIC.Rails))
	}
	for section, t := range a.networkTiers {
		if t.fastest() < nic {
			a.add("no message is faster than nic.bandwidth: raise that too", section+".G")
		}
	}
	if a.Topology.Shape == Switch && a.fullest == 1 && nic < a.fastest() && len(a.WhatIf.SlowLinks) == 0 {
		a.add("a node's one rank sends no faster than its tier's G: raise that too", "nic.bandwidth")
	}
}

func usesCPU(p Piece) bool { return p.Overhead > 0 || p.ByteOverhead > 0 }

// networkTiers visits the network tier of each memory, with its path.
func (a *audit) networkTiers(visit func(string, *Tier) bool) {
	if t := a.Tiers[Network]; t != nil && !visit("tiers.network", t) {
		return
	}
	if a.GPU != nil && a.GPU.Tiers[Network] != nil {
		visit("gpu.tiers.network", a.GPU.Tiers[Network])
	}
}

// fastest returns the least cost of a byte between two nodes.
func (a *audit) fastest() PerByte {
	least := PerByte(math.Inf(1))
	for _, t := range a.networkTiers {
		least = min(least, t.fastest())
	}
	return least
}

func (t *Tier) fastest() PerByte {
	return slices.MinFunc(t.Pieces, func(x, y Piece) int { return cmp.Compare(x.ByteGap, y.ByteGap) }).ByteGap
}
