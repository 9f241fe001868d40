package model

import (
	"errors"

	"github.com/collsim/collsim/internal/base/schema"
)

// Transport has what a library's way of sending adds to the LogGP parameters of a
// tier. Each term is off if it is zero. docs/models.md has the rules.
type Transport struct {
	// Receive, if set, is the receiver's o and O. The pieces then give only the sender's.
	Receive *Receiver
	// Fragment is how many bytes a CPU hands on at a time, so that only longer messages
	// overlap the work of both ends and the wire.
	Fragment int64
	// Rendezvous says who moves a long message, and Setup is what its receiver takes to prepare for it.
	Rendezvous Mover
	Setup      Time
	// Interleaved lets the data of a rank's rendezvous with different peers share its NIC, and not take turns.
	Interleaved bool
	// Pull has the costs of a rendezvous by [Pulled].
	Pull Pull
	// Growth is the fraction by which fixed costs grow. Inside a node L and o do, with each doubling of its
	// ranks beyond two. Between nodes L does, with each doubling of the difference between their numbers.
	Growth float64
	BySize SizeCurves
}

// A Receiver holds what a message costs the CPU that takes it.
type Receiver struct {
	Overhead     Time
	ByteOverhead PerByte
}

// A Mover is who moves the data of a rendezvous.
type Mover uint8

// The movers.
const (
	Pushed Mover = iota // both CPUs, as for an eager message
	RDMA                // the NICs, at no cost for each byte to a CPU
	Pulled              // the receiver's CPU, which copies from the sender's memory
)

var moverNames = []string{"push", "rdma", "pull"}

func (m Mover) String() string { return moverNames[m] }

// Pull has the costs of each byte that a receiver copies from its sender's memory.
type Pull struct {
	// Copy is for a lone copy. Fresh, unless 0, is for data that the sender has written during the call.
	Copy, Fresh PerByte
	// These are added for each other copy that reads the same buffer, that writes into the
	// same group of the tier's level, and that leaves the same group of that level.
	Readers, Group, Uplink PerByte
}

// PageFaults has what a byte of scratch costs when it is first written, if malloc gets it from the system in each call.
type PageFaults struct {
	// Mapped is for a buffer of 32 MiB or more. Heap is for shorter ones, if there are so many that the heap is trimmed.
	Mapped, Heap PerByte
}

// SizeCurves multiply a tier's costs.
type SizeCurves struct {
	// Latency is for the L of data. What it adds keeps neither a CPU nor a port busy.
	Latency Curve
	// Wire is for G, CPU for the O of both ends, and Copy and Fresh for those of [Pull].
	Wire, CPU, Copy, Fresh Curve
	// Opposed is for the G of a rendezvous whose receiver has just one under way itself, to the same rank.
	Opposed Curve
}

func (t *Transport) schema() schema.Section {
	receiver := func(r *Receiver) schema.Value {
		return schema.Section{schema.Required("o", duration(&r.Overhead)), schema.Key("O", perByte(&r.ByteOverhead))}
	}
	p, c := &t.Pull, &t.BySize
	return schema.Section{
		schema.Key("receive", schema.Optional(&t.Receive, receiver)),
		schema.Key("fragment", schema.Scalar(&t.Fragment, 0, parseLimit, formatSize)),
		schema.Key("rendezvous", schema.Choice(&t.Rendezvous, moverNames...)),
		schema.Key("setup", duration(&t.Setup)),
		schema.Key("transfers", schema.Switch(&t.Interleaved, "in_turn", "interleaved")),
		schema.Key("pull", schema.Section{
			schema.Key("copy", perByte(&p.Copy)), schema.Key("fresh", perByte(&p.Fresh)),
			schema.Key("readers", perByte(&p.Readers)), schema.Key("group", perByte(&p.Group)),
			schema.Key("uplink", perByte(&p.Uplink)),
		}),
		schema.Key("growth", schema.Scalar(&t.Growth, 0, parseFraction, formatFloat)),
		schema.Key("by_size", schema.Section{
			schema.Key("L", curveValue{&c.Latency}),
			schema.Key("G", curveValue{&c.Wire}), schema.Key("O", curveValue{&c.CPU}),
			schema.Key("copy", curveValue{&c.Copy}), schema.Key("fresh", curveValue{&c.Fresh}),
			schema.Key("opposed", curveValue{&c.Opposed}),
		}),
	}
}

// check refuses terms that contradict each other or the tier's place.
func (t *Transport) check(key string, canPull bool) error {
	refuse := func(name, reason string) error { return &schema.Error{Path: key + "." + name, Err: errors.New(reason)} }
	c := &t.BySize
	switch {
	case int(t.Rendezvous) >= len(moverNames):
		return errors.New("a tier's rendezvous is unknown: use the constants of package model")
	case t.Rendezvous == Pulled && !canPull:
		return refuse("rendezvous", "a CPU can pull only from the host memory of another rank on its node: write rdma")
	case t.Rendezvous == Pulled && t.Pull.Copy == 0:
		return refuse("rendezvous", "a pull needs its rate: add pull: {copy: 10GB/s}")
	case t.Rendezvous != Pulled && (t.Pull != Pull{} || c.Copy != nil || c.Fresh != nil):
		return refuse("pull", "this tier pulls nothing: add rendezvous: pull, or leave its costs out")
	case c.Latency.Least() < 1:
		return refuse("by_size.L", "no message has less latency than an empty one: give factors of 1 or more, and lower L")
	case c.Opposed.Least() < 1:
		return refuse("by_size.opposed", "an opposite message cannot speed one up: give factors of 1 or more")
	}
	return errors.Join(c.Latency.check(), c.Wire.check(), c.CPU.check(),
		c.Copy.check(), c.Fresh.check(), c.Opposed.check())
}
