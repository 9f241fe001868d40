package sim

import (
	"cmp"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// This file has the blocks of fused kernels, which take the CPU's place for the
// operations whose class names one. parcels.go has the way of their messages.

// kernels is the state of all kernels. It couples the ranks, and so allows only one engine.
type kernels struct {
	*model.Kernel
	engine *engine
	// paths are by distance and protocol. Their latency lacks the lookahead, which is spent before the port.
	paths [][fabric.Protocols]fabric.Path

	launches    map[launchKey]*launch
	latest      []*launch // by rank, a cache of launches
	connections map[connectionKey]*connection
	parcels     []parcel // 0 stands for none
	free        []int32
	issued      uint64  // numbers the parcels in the order in which their blocks took them on
	due         []int32 // the current rank's parcels whose timer has run out
}

type launchKey struct {
	rank   int32
	kernel uint16
}

// A launch is one call's kernel on one rank.
type launch struct {
	kernel  uint16
	running bool
	ready   model.Time
	why     mark
	blocks  []block
}

// A block makes one pass over data at a time.
type block struct {
	free model.Time
	// worked is the length of the reductions and copies that ended at free, one right after the other.
	worked model.Time
	why    mark
	track  int32
}

// newKernels also shortens the lookahead to what kernels allow.
func newKernels(c *common, costs *model.Kernel) *kernels {
	k := &kernels{Kernel: costs, launches: map[launchKey]*launch{}, connections: map[connectionKey]*connection{}}
	k.latest = make([]*launch, len(c.ranks))
	k.parcels = make([]parcel, 1)
	k.paths = make([][fabric.Protocols]fabric.Path, len(c.fabric.Levels))
	var pieces []*model.Piece
	for distance := range k.paths {
		for protocol := range fabric.Protocols {
			path := c.fabric.KernelPath(distance, protocol)
			k.paths[distance][protocol] = path
			for i := 0; i < len(path.Pieces) && c.fabric.MayOccur(distance); i++ {
				pieces = append(pieces, &path.Pieces[i])
				c.lookahead = min(c.lookahead, path.Pieces[i].Latency)
			}
		}
	}
	for _, p := range pieces {
		p.Latency -= c.lookahead
	}
	return k
}

// takes reports whether a block carries an operation out: one on device memory alone, whose class names a block.
func (k *kernels) takes(kind coll.OpKind, flags packed.Flags, class coll.Class) bool {
	if k == nil || class.Worker == coll.OnCPU {
		return false
	}
	return flags&packed.Device != 0 && (kind != coll.OpCopy || flags&packed.FromDevice != 0)
}

// launched returns the current rank's kernel of a class. Its first operation launches it.
func (k *kernels) launched(class coll.Class) *launch {
	e := k.engine
	if l := k.latest[e.me]; l != nil && l.kernel == class.Kernel && l.running {
		return l
	}
	key := launchKey{e.me, class.Kernel}
	l := k.launches[key]
	if l == nil {
		l = &launch{kernel: class.Kernel}
		k.launches[key] = l
	}
	if !l.running {
		l.running = true
		l.ready = e.now + k.stretched(e.now, k.Launch)
		if o := e.observer; o != nil {
			l.why = o.then(o.at(e.me, e.now), Overhead, subject{from: e.me, to: e.me}, e.me, l.ready)
		}
		for i, b := range l.blocks { // of an earlier run
			l.blocks[i] = block{free: l.ready, why: l.why, track: b.track}
		}
	}
	k.latest[e.me] = l
	return l
}

// block returns the current rank's block of a class, valid until the next call.
func (k *kernels) block(class coll.Class) *block {
	l := k.launched(class)
	for len(l.blocks) <= class.Worker.Index() {
		l.blocks = append(l.blocks, block{free: l.ready, why: l.why})
	}
	return &l.blocks[class.Worker.Index()]
}

// stretched returns how long the current rank takes for work of the nominal length d.
func (k *kernels) stretched(start, d model.Time) model.Time {
	if e := k.engine; e.whatIf.slowness != nil {
		return e.whatIf.stretch(e.me, start, d)
	}
	return d
}

// offer reports whether a block takes an operation other than a send, and whether that then completes later.
// A receive only launches the kernel: taking its data is part of the pass that follows.
func (k *kernels) offer(t opID, kind coll.OpKind, at packed.Flags, bytes int64, class coll.Class) (took, later bool) {
	if !k.takes(kind, at, class) {
		return false, false
	}
	k.launched(class)
	switch {
	case kind == coll.OpRecv:
		return false, false
	case bytes == 0, class.Protocol == coll.SwitchSum && kind == coll.OpReduce:
		return true, false
	}
	id, p := k.newParcel(t, bytes, class)
	p.work = kind
	k.engine.claim(t, onBlock, bytes).request = id
	return true, true
}

// serve gives an operation that has just started to its block.
func (k *kernels) serve(id int32) {
	p := &k.parcels[id]
	if p.work != coll.OpSend {
		k.compute(p)
		k.free = append(k.free, id)
		return
	}
	k.issued++
	p.order = k.issued
	c := p.connection
	if c == nil {
		k.pass(id)
		return
	}
	c.waiting = append(c.waiting, id)
	if len(c.waiting) == 1 {
		k.fillSlots(c)
	}
}

func (k *kernels) compute(p *parcel) {
	e, b := k.engine, k.block(p.class)
	start := max(e.now, b.free)
	if start > b.free {
		b.worked = 0
	}
	d := k.stretched(start, k.Memory.For(p.bytes))
	if o := e.observer; o != nil {
		o.completes(e.me, k.watchPass(b, p, start, start+d))
	}
	b.worked += d
	b.free = start + d
	checkTime(b.free)
	if e.graph != nil {
		e.completeOp(e.me, p.owner, b.free)
	} else {
		e.setTimer(b.free, wake, p.owner)
	}
}

// strides has the bytes that the threads of a block write at once, for the protocols whose flags
// travel with the data. Inside a node a receiver can start on those before the rest is written.
var strides = [fabric.Protocols]int64{coll.LL: 512 * 16, coll.LL128: 20 * 2048}

// pass has a block write a message that has its slot. The block has done so all along
// if it has just been working, since it receives, reduces and sends in one pass.
func (k *kernels) pass(id int32) {
	e, p := k.engine, &k.parcels[id]
	b, protocol := k.block(p.class), p.class.Protocol
	start := max(e.now, b.free)
	inNode := !e.fabric.LeavesNode(p.path)
	rate := k.Memory // a NIC fetches it from there
	if inNode {
		rate = k.Link
	}
	signal := k.Of(protocol).Over(!inNode)
	rate = max(rate, signal.ByteGap)
	if fabric.BySwitch(protocol) {
		rate /= p.others()
	}
	d := k.stretched(start, rate.For(p.wireBytes()))
	if start == b.free {
		d = max(0, d-b.worked)
	}
	end, overhead := start+d, signal.Overhead
	checkTime(end + overhead)
	head := end
	if stride := strides[protocol]; inNode && stride > 0 {
		head = min(end, start+rate.For(stride))
	}
	leaves := head + overhead
	if e.observer != nil {
		k.watchSend(b, p, start, head, end, overhead)
	}
	b.free, b.worked = end, 0
	e.complete(e.me, p.opID, end+overhead)
	p.step = leaving
	if leaves == e.now {
		k.leave(id)
	} else {
		e.setTimer(leaves, resourceFree, id)
	}
}

// serveDue takes the current rank's parcels a step further, in the order of their start.
func (k *kernels) serveDue() {
	if len(k.due) > 1 {
		slices.SortFunc(k.due, func(a, b int32) int { return cmp.Compare(k.turn(a), k.turn(b)) })
	}
	for _, id := range k.due {
		switch p := &k.parcels[id]; p.step {
		case alarming:
			k.fillSlots(p.connection)
			k.free = append(k.free, id)
		case leaving:
			k.leave(id)
		case taken:
			k.watchReceive(p)
			k.free = append(k.free, id)
		}
	}
	k.due = k.due[:0]
}

// turn returns a parcel's order. An alarm has that of the first parcel that waits.
func (k *kernels) turn(id int32) uint64 {
	p := &k.parcels[id]
	if p.step == alarming && len(p.connection.waiting) > 0 {
		return k.parcels[p.connection.waiting[0]].order
	}
	return p.order
}

// watchPass sees a block occupied, and returns the mark of the end.
func (k *kernels) watchPass(b *block, p *parcel, start, end model.Time) mark {
	e, o := k.engine, k.engine.observer
	if b.track == 0 {
		tracks := &o.ranks[e.me].tracks
		*tracks = append(*tracks, true)
		b.track = int32(len(*tracks))
	}
	cause, s := Bandwidth, p.subject()
	switch p.work {
	case coll.OpReduce:
		cause, s = Reduction, subject{from: e.me, to: e.me}
	case coll.OpCopy:
		cause, s = Copying, subject{from: e.me, to: e.me}
	default:
	}
	b.why = o.then(k.whyStarts(b, start), cause, s, e.me, end)
	o.show(p.work, e.me, b.track, s, p.seen.message, start, end)
	return b.why
}

func (k *kernels) whyStarts(b *block, start model.Time) mark {
	if e := k.engine; start == e.now {
		return e.observer.at(e.me, e.now)
	}
	return b.why
}

func (k *kernels) watchSend(b *block, p *parcel, start, head, end, overhead model.Time) {
	e, o := k.engine, k.engine.observer
	o.messages++
	p.seen.message = o.messages
	started := k.whyStarts(b, start)
	p.seen.mark = o.then(k.watchPass(b, p, start, end), Overhead, p.subject(), e.me, end+overhead)
	o.completes(e.me, p.seen.mark)
	if head < end {
		written := o.then(started, Bandwidth, p.subject(), e.me, head)
		p.seen.mark = o.then(written, Overhead, p.subject(), e.me, head+overhead)
	}
}

func (k *kernels) watchReceive(p *parcel) {
	e := k.engine
	e.observer.show(coll.OpRecv, e.me, coll.InTrack, p.subject(), p.seen.message, e.now, e.now)
}
