package fabric

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// maxLinks keeps a network within about 2 GiB.
const maxLinks = 1 << 24

// unbounded stands for the rate of what costs nothing: a buffer of any size in under a picosecond.
const unbounded = 1e30

// A Link is one direction of a cable, or another rate that messages share.
type Link struct {
	// Name is what users give to slow a link. Links of one Class do the same job.
	//
	//	link          name                                  class
	//	a NIC         node3/up, node3/down                  nic-up, nic-down
	//	a fat tree    leaf0/up1, level2-0/down3             leaf-up, level2-down
	//	a dragonfly   router4/router5, router4/global0      local, global
	//	a torus       router5/dim0+                         dim0
	//	a graph       leaf0/spine1                          leaf-spine
	//	across rails  node0/cross-out/rail2                 cross-out, cross-in
	//	in a node     node0/socket1/out, node0/numa3/within socket-out, numa-within
	//
	// With several rails, a name in the network ends in /rail0 and so on.
	Name, Class string
	// Rate is in bytes a second.
	Rate float64
}

// A block is a run of links of one kind, whose names are made only when asked for.
type block struct {
	first, count int
	rate         func(i int) float64
	describe     func(i int) (name, class string)
}

func constant(rate float64) func(int) float64 { return func(int) float64 { return rate } }

func (f *Fabric) linkCount() int {
	if len(f.blocks) == 0 {
		return 0
	}
	last := f.blocks[len(f.blocks)-1]
	return last.first + last.count
}

// addLinks adds a block, and returns the number of its first link.
func (f *Fabric) addLinks(count int, rate func(int) float64, describe func(int) (name, class string)) int {
	first := f.linkCount()
	f.blocks = append(f.blocks, block{first, count, rate, describe})
	return first
}

// Link describes the link with a number.
func (f *Fabric) Link(number int) Link {
	b := f.blocks[slices.IndexFunc(f.blocks, func(b block) bool { return number < b.first+b.count })]
	name, class := b.describe(number - b.first)
	return Link{name, class, 1e12 * f.Capacities[number]}
}

// A groupLimit finds the link of the group that a message starts in.
type groupLimit struct {
	first, stride int // the link of the first group, and the step to that of the next
	groups        int // in a node
}

func (f *Fabric) limitOf(m Message) int32 {
	l := m.Path.limit
	group := f.Nodes[m.From]*l.groups + f.seating.Group(int(f.seats[m.From].index), l.groups)
	return int32(l.first + group*l.stride)
}

// addGroupLinks adds the links for the shared rates of the tiers inside a node.
func (f *Fabric) addGroupLinks() {
	node := f.outermost - 1
	for d := node - 1; d > 0; d-- {
		l := f.Levels[d]
		if l.Name == model.Socket.String() { // the node tier's limit is a socket's too
			f.addLimits(l, []int{d, node})
			continue
		}
		f.addLimits(l, []int{d})
	}
	for d := node - 1; d > 0; d-- { // a level without a tier of its own has the limit of the next
		l := f.Levels[d]
		for memory := range Memory(memories) {
			missing := model.TierOf(f.Levels[d:d+1], memory&Device != 0) == nil
			if p, outer := &f.Paths[d][memory], &f.Paths[d+1][memory]; missing && l.Name != model.Socket.String() {
				p.Shared, p.limit = outer.Shared, outer.limit
			}
		}
	}
}

// addLimits gives each group of a level a link for each of some distances, in both memories.
func (f *Fabric) addLimits(l model.Level, distances []int) {
	var rates []float64
	limit := groupLimit{f.linkCount(), 2 * len(distances), l.Count}
	needed := false
	for _, d := range distances {
		for memory := range Crossing {
			p, rate := &f.Paths[d][memory], unbounded
			if p.Tier.Shared > 0 && f.MayOccur(d) {
				crossing := &f.Paths[d][memory|Crossing]
				p.Shared, p.limit = true, limit
				crossing.Shared, crossing.limit = true, limit
				rate = 1 / float64(p.Tier.Shared)
				needed = true
			}
			rates = append(rates, rate)
			limit.first++
		}
	}
	if !needed {
		return
	}
	rate := func(i int) float64 { return rates[i%len(rates)] }
	f.addLinks(f.nodes*l.Count*len(rates), rate, func(i int) (name, class string) {
		group := i / len(rates)
		way := [...]string{"within", "gpu-within", "out", "gpu-out"}[i%len(rates)]
		return fmt.Sprintf("node%d/%s%d/%s", group/l.Count, l.Name, group%l.Count, way), l.Name + "-" + way
	})
}

// rateLinks sets the capacities.
func (f *Fabric) rateLinks() error {
	if total := f.linkCount(); total > maxLinks {
		return fmt.Errorf("the network has %s links, and the limit is %s: use fewer nodes, or set topology.kind to none",
			units.Count(float64(total)), units.Count(maxLinks))
	}
	for _, b := range f.blocks {
		for i := range b.count {
			f.Capacities = append(f.Capacities, min(b.rate(i), unbounded))
		}
	}
	slow := f.Machine.WhatIf.SlowLinks
	for _, pattern := range slices.Sorted(maps.Keys(slow)) {
		if err := f.slowDown(pattern, slow[pattern]); err != nil {
			return err
		}
	}
	return nil
}

// slowDown slows the links whose name a pattern matches, up to a slash.
func (f *Fabric) slowDown(pattern string, factor float64) error {
	if namesPart(pattern, gpuLink) && f.gpuRate == 0 && f.Machine.Topology.Shape != model.Graph {
		return errors.New("this job has no NVLink, so none can be slow: put several ranks on a node of a machine with GPUs")
	}
	if len(f.Capacities) == 0 {
		return errors.New("this job crosses no shared link, so none can be slow: " +
			"spread it over several nodes, on a topology other than none")
	}
	found, parts := false, strings.Count(pattern, "/")+1
	for link := range f.Capacities {
		name := f.Link(link).Name
		if nic := f.nicName(link); nic != "" && namesPart(pattern, "nic") {
			name = nic
		}
		cut := strings.Split(name, "/")
		matches, _ := path.Match(pattern, strings.Join(cut[:min(parts, len(cut))], "/"))
		if matches && (namesPart(pattern, gpuLink) || !f.isGPULink(link)) {
			f.Capacities[link] /= factor
			found = true
		}
	}
	if found {
		return nil
	}
	limiting := slices.IndexFunc(f.Capacities, func(rate float64) bool { return rate < unbounded })
	example := f.Link(max(0, limiting)).Name
	if f.perRail > 0 {
		example += " or " + f.Link(f.perRail-1).Name
	}
	if f.rails > 1 && f.nicLinks > 0 {
		example += fmt.Sprintf("; the last NIC is node%d/nic%d", f.nodes-1, f.rails-1)
	}
	if f.Machine.GPU != nil && f.fullest > 1 {
		example += fmt.Sprintf("; the last NVLink is node%d/%s%d", f.nodes-1, gpuLink, f.fullest-1)
	}
	return fmt.Errorf("no link of this job is named %q: give a name such as %s", pattern, example)
}

// GraphBytes returns about how much memory the links and routes of a machine's graph take, if it has one.
func GraphBytes(m *model.Machine, ranks int) float64 {
	if m.Topology.Shape != model.Graph {
		return 0
	}
	cables := float64(len(m.Topology.Links))
	// A cable is checked as part of a file's tree, and has two links on each rail. Each node may need a table.
	return cables*(1000+200*float64(max(1, m.NIC.Rails))) + min(maxTableBytes, float64(ranks)*cables/4)
}
