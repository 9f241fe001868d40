package model

import (
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/schema"
)

// A Kernel holds the costs of operations that the blocks of a GPU kernel carry
// out, see [coll.Class]. docs/models.md has the rules.
type Kernel struct {
	// Generation and AMD cost nothing. They tell a library which GPUs and CPUs it has.
	Generation coll.Generation
	AMD        bool
	// Launch is paid once for each call.
	Launch Time
	// Memory is what a byte costs one block in its own GPU's memory, and Link in that of another.
	Memory, Link PerByte

	LL, LL128, Simple Signalling
	// Switch is the way through a switch that can sum and multicast. If it is zero, there is none.
	Switch Transfer
}

// Signalling is what a protocol takes to tell a receiver of a message, inside a node and between two.
type Signalling struct{ Node, Network Signal }

// A Signal holds its sender up for Overhead, and then travels for Latency.
type Signal struct {
	Overhead, Latency Time
	// ByteGap is the least that a byte on the wire costs the block that sends it.
	ByteGap PerByte
}

// Over returns the signal inside a node, or else over the network.
func (s *Signalling) Over(network bool) *Signal {
	if network {
		return &s.Network
	}
	return &s.Node
}

// Of returns the signalling of a protocol. All but LL and LL128 have that of Simple.
func (k *Kernel) Of(p coll.Protocol) *Signalling {
	switch p {
	case coll.LL:
		return &k.LL
	case coll.LL128:
		return &k.LL128
	default:
		return &k.Simple
	}
}

func (k *Kernel) schema() schema.Value {
	return schema.Section{
		schema.Key("generation", schema.Choice(&k.Generation, "other", "ampere", "hopper")),
		schema.Key("host", schema.Switch(&k.AMD, "other", "amd")),
		schema.Key("launch", duration(&k.Launch)),
		schema.Key("block", schema.Section{
			schema.Key("memory", perByte(&k.Memory)), schema.Key("link", perByte(&k.Link)),
		}),
		schema.Key("ll", k.LL.schema()), schema.Key("ll128", k.LL128.schema()), schema.Key("simple", k.Simple.schema()),
		schema.Key("switch", k.Switch.schema()),
	}
}

func (s *Signalling) schema() schema.Section {
	return schema.Section{schema.Key("node", s.Node.schema()), schema.Key("network", s.Network.schema())}
}

func (s *Signal) schema() schema.Section {
	return schema.Section{
		schema.Key("o", duration(&s.Overhead)), schema.Key("L", duration(&s.Latency)), schema.Key("G", perByte(&s.ByteGap)),
	}
}
