package sim_test

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// This file adds the rules of fused kernels to the reference engine.

type slowKernels struct {
	launched map[[2]int]model.Time // by rank and kernel: when it is ready
	blocks   map[[3]int]*slowBlock
	sends    []*slowOp    // in the order in which their blocks took them on
	times    []model.Time // at which something may happen
}

type slowBlock struct{ free, worked model.Time }

// A slowParcel is the state of a block's send.
type slowParcel struct {
	written, left, landed bool
	leaves, lands         model.Time
}

func (r *slowSim) startOnBlock(op *slowOp) {
	if op.Kind == coll.OpNop || op.Kind == coll.OpCopy && op.InMessage {
		op.done = r.now
		return
	}
	k := &r.kernels
	if k.blocks == nil {
		k.launched, k.blocks = map[[2]int]model.Time{}, map[[3]int]*slowBlock{}
	}
	key := [2]int{op.rank, int(op.Class.Kernel)}
	if _, launched := k.launched[key]; !launched {
		k.launched[key] = r.now + r.machine.kernel.Launch
	}
	switch {
	case op.Kind == coll.OpRecv:
		r.claim(op, r.now, op.rank, func() { r.takeParcel(op.mate) }) // what follows it starts in the next round
	case op.Kind == coll.OpSend:
		if op.Buffered {
			op.done = r.now
		}
		r.claim(op, r.now, op.rank, func() {
			k.sends = append(k.sends, op)
			r.writeParcel(op)
		})
	case op.bytes == 0, op.Kind == coll.OpReduce && op.Class.Protocol == coll.SwitchSum:
		op.done = r.now
	default:
		r.claim(op, r.now, op.rank, func() {
			b, length := r.blockOf(op), r.machine.kernel.Memory.For(op.bytes)
			b.worked += length
			b.free += length
			op.done = b.free
		})
	}
}

// blockOf returns an operation's block, whose time is now at the earliest.
func (r *slowSim) blockOf(op *slowOp) *slowBlock {
	key := [3]int{op.rank, int(op.Class.Kernel), int(op.Class.Worker)}
	b := r.kernels.blocks[key]
	if b == nil {
		b = &slowBlock{free: r.kernels.launched[[2]int(key[:2])]}
		r.kernels.blocks[key] = b
	}
	if b.free < r.now {
		*b = slowBlock{free: r.now}
	}
	return b
}

func (r *slowSim) crossesNetwork(op *slowOp) bool {
	return op.rank/r.machine.perNode != op.Peer/r.machine.perNode
}

func (r *slowSim) signalOf(send *slowOp) model.Signal {
	k := r.machine.kernel
	signal := *k.Of(send.Class.Protocol).Over(r.crossesNetwork(send))
	if send.Class.Protocol >= coll.SwitchSum {
		signal.Latency = k.Switch.Latency
	}
	return signal
}

func onWire(send *slowOp) int64 {
	switch send.Class.Protocol {
	case coll.LL:
		return 16 * ((send.bytes + 7) / 8)
	case coll.LL128:
		return 2048 * ((send.bytes + 1919) / 1920)
	default:
		return send.bytes
	}
}

// hasSlot reports whether a send is the next of its connection, and may have a slot.
func (r *slowSim) hasSlot(send *slowOp) bool {
	used := 0
	for _, other := range r.kernels.sends[:slices.Index(r.kernels.sends, send)] {
		switch {
		case other.rank != send.rank || other.Peer != send.Peer || other.Tag != send.Tag:
		case other.Class.Protocol >= coll.SwitchSum:
		case !other.inKernel.written:
			return false
		case other.mate.done+r.signalOf(other).Latency > r.now:
			used++
		}
	}
	return used < int(cmp.Or(send.Class.Slots, 8))
}

// writeParcel makes the pass of a send, if it can.
func (r *slowSim) writeParcel(send *slowOp) (written bool) {
	protocol := send.Class.Protocol
	if protocol < coll.SwitchSum && !r.hasSlot(send) {
		return false
	}
	b, rate := r.blockOf(send), r.machine.kernel.Link
	if r.crossesNetwork(send) {
		rate = r.machine.kernel.Memory
	}
	rate = max(rate, r.signalOf(send).ByteGap)
	if protocol >= coll.SwitchSum {
		rate /= model.PerByte(max(2, send.Class.Group) - 1)
	}
	end := b.free + max(0, rate.For(onWire(send))-b.worked)
	head := end
	if stride := map[coll.Protocol]int64{coll.LL: 8 << 10, coll.LL128: 40 << 10}[protocol]; stride > 0 &&
		!r.crossesNetwork(send) {
		head = min(end, b.free+rate.For(stride))
	}
	*b = slowBlock{free: end}
	overhead := r.signalOf(send).Overhead
	send.done = min(send.done, end+overhead)
	send.inKernel = slowParcel{written: true, leaves: head + overhead}
	r.kernels.times = append(r.kernels.times, head+overhead)
	r.postParcel(send)
	return true
}

func (r *slowSim) moveParcels(rank int) (changed bool) {
	for _, send := range r.kernels.sends {
		switch {
		case send.rank != rank || send.inKernel.left:
		case send.inKernel.written:
			changed = r.postParcel(send) || changed
		case r.writeParcel(send):
			changed = true
			for _, next := range r.kernels.sends { // those behind it follow at once
				if next.rank == rank && next.Peer == send.Peer && next.Tag == send.Tag && !next.inKernel.written {
					r.writeParcel(next)
				}
			}
		}
	}
	return changed
}

// postParcel takes a send through both ports, if it is due.
func (r *slowSim) postParcel(send *slowOp) (due bool) {
	if send.inKernel.leaves > r.now {
		return false
	}
	send.inKernel.left = true
	way := r.machine.way(send, true)
	out := way.net.ByteGap.For(onWire(send))
	in := out
	if send.Class.Protocol >= coll.SwitchSum {
		rate := max(way.net.ByteGap, r.machine.kernel.Switch.ByteGap)
		share := rate / model.PerByte(max(2, send.Class.Group)-1)
		out, in = (rate + share).For(send.bytes), share.For(send.bytes)
		if send.Class.Protocol == coll.SwitchCopy {
			out, in = in, out
		}
	}
	// One picosecond of the latency passes before the ports, so that all arrivals of an instant are known in it.
	port := &r.ports[send.rank][way.out]
	firstByte := max(r.now+1, port.tx)
	port.tx = firstByte + way.net.Gap + out
	enters := func(arrives model.Time) {
		port := &r.ports[send.Peer][way.in]
		start := max(arrives, port.rx)
		port.rx = start + way.net.Gap + in
		send.inKernel.landed = true
		send.inKernel.lands = max(start+in, arrives+out) + r.signalOf(send).Latency - 1
		r.takeParcel(send)
	}
	r.messages = append(r.messages,
		slowMessage{from: send.rank, to: send.Peer, arrives: firstByte + way.delay, control: true, then: enters})
	return true
}

func (r *slowSim) takeParcel(send *slowOp) {
	if send.inKernel.landed && send.mate.started <= r.now {
		send.mate.done = max(r.now, send.inKernel.lands)
		r.kernels.times = append(r.kernels.times, send.mate.done+r.signalOf(send).Latency)
	}
}
