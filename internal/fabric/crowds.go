package fabric

import "github.com/collsim/collsim/model"

// A Crowd is the copies that slow each other, since they pull into one group of cores or out of one.
type Crowd struct {
	Node, Group int32
	// Term is Group or Uplink, and Level the distance whose tier has that cost.
	Term  Term
	Level uint8
	// Cost is what each other copy adds to each byte.
	Cost model.PerByte
}

// CrowdsOf appends the crowds that a copy between two ranks of a node is part of.
func (f *Fabric) CrowdsOf(crowds []Crowd, from, to int32) []Crowd {
	distance, node := f.Distance(from, to), int32(f.Nodes[to])
	for d := 1; d < f.outermost; d++ {
		l := &f.Levels[d]
		if l.Tier == nil {
			continue
		}
		group := func(rank int32) int32 { return int32(f.seating.Group(int(f.seats[rank].index), l.Count)) }
		if cost := l.Tier.Pull.Group; cost > 0 {
			crowds = append(crowds, Crowd{node, group(to), Group, uint8(d), cost})
		}
		if cost := l.Tier.Pull.Uplink; cost > 0 && d < distance {
			crowds = append(crowds, Crowd{node, group(from), Uplink, uint8(d), cost})
		}
	}
	return crowds
}
