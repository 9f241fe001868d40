package fabric

import (
	"fmt"
	"strings"
)

// gpuLink is the name of a rank's way to the other GPUs of its node. Its rate is in the
// tier's costs already, so it is a link of its own only where a what-if slows it.
const gpuLink = "nvlink"

// namesPart reports whether a pattern spells out a part of a node, as node3/nic* does.
func namesPart(pattern, part string) bool {
	_, inNode, _ := strings.Cut(pattern, "/")
	return strings.HasPrefix(inNode, part)
}

func (f *Fabric) isGPULink(link int) bool {
	return f.gpuRate > 0 && link >= f.firstGPULink && link < f.firstGPULink+2*f.nodes*f.fullest
}

// addGPULinks gives each rank a link out and a link in, if a what-if asks for any.
func (f *Fabric) addGPULinks() {
	asked := false
	for pattern := range f.Machine.WhatIf.SlowLinks {
		asked = asked || namesPart(pattern, gpuLink)
	}
	if !asked || f.Machine.GPU == nil || f.fullest == 1 {
		return
	}
	var paths []*Path
	for d := 1; d < f.outermost; d++ {
		if p := &f.Paths[d][Device]; p.Pieces != nil && f.MayOccur(d) {
			p.Shared = true
			paths = append(paths, p)
		}
	}
	f.gpuRate = min(1/float64(Cheapest(paths...).ByteGap), unbounded)
	f.firstGPULink = f.addLinks(2*f.nodes*f.fullest, constant(f.gpuRate), func(i int) (name, class string) {
		way := [...]string{"out", "in"}[i%2]
		return fmt.Sprintf("node%d/%s%d/%s", i/2/f.fullest, gpuLink, i/2%f.fullest, way), gpuLink + "-" + way
	})
}

// throughGPUs appends the slow ones among the links from one GPU of a node to another.
func (f *Fabric) throughGPUs(links []int32, node, from, to int) []int32 {
	if f.gpuRate == 0 {
		return links
	}
	first := f.firstGPULink + 2*node*f.fullest
	for _, link := range [...]int{first + 2*from, first + 2*to + 1} {
		if f.Capacities[link] < f.gpuRate {
			links = append(links, int32(link))
		}
	}
	return links
}

// besideNIC returns the place on a node of the first GPU that a rail's NIC belongs to.
func (f *Fabric) besideNIC(rail int) int {
	for seat := range f.fullest {
		if f.seating.Group(seat, f.rails) >= rail {
			return seat
		}
	}
	return f.fullest - 1
}

// nicName returns a second name for a link of a NIC, as in node3/nic2/up, or else "".
func (f *Fabric) nicName(link int) string {
	if link >= f.rails*f.perRail || link%f.perRail >= f.nicLinks {
		return ""
	}
	i := link % f.perRail
	return fmt.Sprintf("node%d/nic%d/%s", i/2, link/f.perRail, [...]string{"up", "down"}[i%2])
}
