package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A node with more than anyRanks stands for one that holds as many as a job likes.
const anyRanks = 1 << 16

// occupied returns how many of a node's count groups hold ranks.
func (a *audit) occupied(count int) int {
	if a.fullest > anyRanks {
		return count
	}
	seating, groups := a.Seating(a.fullest), map[int]bool{}
	for i := range a.fullest {
		groups[seating.Group(i, count)] = true
	}
	return len(groups)
}

// apart says why no two ranks have level i as the innermost that they share, or is empty if some do.
func (a *audit) apart(i int) string {
	l := a.levels[i]
	switch {
	case i == len(a.levels)-1:
		return a.oneNode()
	case i == 0:
		return ""
	case a.fullest == 1:
		return fmt.Sprintf("the %s has one rank on each node: raise ranks_per_node", a.subject)
	case i == 1 && a.occupied(l.Count) == a.fullest:
		return fmt.Sprintf("each rank has a %s of its own: raise ranks_per_node", l.Name)
	case i == 1:
		return ""
	}
	inner := a.levels[i-1]
	switch {
	case inner.Count == 1:
		return "it is for ranks on different sockets, and a node has one: raise sockets, or use the socket tier"
	case a.occupied(inner.Count) == a.occupied(l.Count):
		return fmt.Sprintf("the %s's ranks that share a %s also share a %s: use more ranks, or the %[3]s tier",
			a.subject, l.Name, inner.Name)
	}
	return ""
}

// oneNode says why no message leaves its node, or is empty if some do.
func (a *audit) oneNode() string {
	switch {
	case a.nodes > 1:
		return ""
	case a.subject == "job":
		return "the job fits on one node: use more ranks, or fewer on each node"
	}
	return "the machine has only one node: raise nodes"
}

// matters reports whether it makes a difference to messages which group of level i a rank is in.
func (a *audit) matters(i int) bool {
	l := a.levels[i]
	if l.Name == Socket.String() {
		for _, device := range []bool{false, true} {
			if t := TierOf(a.levels[i+1:], device); t != nil && t.Shared > 0 {
				return true
			}
		}
	}
	return l.Tier != nil || l.GPUTier != nil
}

func (a *audit) checkNode() {
	var counts []int // of the groups that matter
	if a.NIC.Rails > 1 && !a.NIC.Striped {
		counts = append(counts, a.NIC.Rails)
	}
	for i, l := range a.levels {
		key := "levels." + l.Name
		if l.Name == Socket.String() {
			key = "sockets"
		}
		switch {
		case l.Count <= 1:
		case a.fullest == 1:
			a.add(a.apart(i), key)
		case a.matters(i):
			counts = append(counts, l.Count)
		case l.Name != a.DealOver:
			a.add(fmt.Sprintf("a message costs the same within a %s and between two: add tiers.%[1]s", l.Name), key)
		}
	}
	if a.Map != nil && a.RanksPerNode != a.fullest && max(a.Sockets, a.NIC.Rails) <= 1 && a.Levels == nil {
		a.add("placement lists the node of each rank: set it to block or cyclic", "ranks_per_node")
	}
	if a.fullest == 1 {
		a.add(a.apart(1), "cores", "deal_over", "ports.gpu")
	}
	if counts == nil {
		a.add("all cores of a node are alike: add sockets or levels, with their tiers", "cores", "deal_over")
	}
	without := *a.Machine
	without.DealOver = ""
	if a.seatsAlike(&without, counts) {
		a.add("the ranks sit in the same groups without it: name another level, or leave it out", "deal_over")
	}
	without.DealOver, without.Cores = a.DealOver, 0
	if a.Cores != a.RanksPerNode && a.seatsAlike(&without, counts) {
		a.add("the ranks sit in the same groups without it: give more cores or more ranks, or leave it out", "cores")
	}
	a.checkGPUPort()
}

// seatsAlike reports whether another machine puts each rank in the same group, for each count of groups.
func (a *audit) seatsAlike(other *Machine, counts []int) bool {
	if a.fullest > anyRanks {
		return false
	}
	ours, theirs := a.Seating(a.fullest), other.Seating(a.fullest)
	for i := range a.fullest {
		if slices.ContainsFunc(counts, func(count int) bool { return ours.Group(i, count) != theirs.Group(i, count) }) {
			return false
		}
	}
	return true
}

func (a *audit) checkGPUPort() {
	for i := range len(a.levels) - 1 {
		if t := TierOf(a.levels[i:], true); t != nil && t.EagerLimit != Unlimited && a.apart(i) == "" {
			return
		}
	}
	a.add("it carries rendezvous data from device memory within a node, and there is none: give gpu.tiers.node an S",
		"ports.gpu")
}

// checkTiers finds the tiers that price no message between two ranks, even in place of a missing one.
func (a *audit) checkTiers(device bool) {
	used := map[*Tier]bool{}
	for i := 1; i < len(a.levels); i++ {
		why := a.apart(i)
		if why == "" {
			used[TierOf(a.levels[i:], device)] = true
		}
		if !used[a.levels[i].tier(device)] {
			a.add(why, tierKey(a.levels[i], device))
		}
	}
}

// checkSlowGroups finds the slow links that name a limit which the groups of a level do not have.
func (a *audit) checkSlowGroups() {
	for _, name := range slices.Sorted(maps.Keys(a.WhatIf.SlowLinks)) {
		parts := strings.Split(name, "/")
		if len(parts) != 3 || !strings.HasPrefix(parts[1], "socket") && !strings.HasPrefix(parts[1], "*") {
			continue
		}
		limit, device := strings.CutPrefix(parts[2], "gpu-")
		level := map[string]string{"within": "socket", "out": "node"}[limit]
		i := slices.IndexFunc(a.levels, func(l Level) bool { return l.Name == level })
		if i < 0 {
			continue
		}
		if t := TierOf(a.levels[i:], device); t == nil || t.Shared == 0 || a.apart(i) != "" {
			a.add("no messages share that limit: name another link, or give the tier a shared rate",
				"what_if.slow_links."+name)
		}
	}
}
