package sim

import (
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// This file has the arithmetic of LogGP, for the normal path and the shortcuts
// alike. The methods of resources and port are small enough to be inlined.

// A cost is the times of one message.
type cost struct {
	*model.Piece
	path  *fabric.Path
	bytes int64
	fabric.Times
	// busy is the port's time at each end.
	busy model.Time
	// lead is Stream, and the latency that matching did not wait for.
	lead model.Time
}

// resources says when a rank's first CPU and its first port are next free.
type resources struct {
	cpu model.Time
	port
}

// work gives the CPU work of length d that is ready at a time, and returns when that starts.
func (r *resources) work(ready, d model.Time) model.Time {
	start := max(ready, r.cpu)
	r.cpu = start + d
	return start
}

// A port is a queue out of a rank and one into it.
type port struct {
	out, in model.Time // when each is next free
	// ordered is when the latest eager message or request left. They must match in order.
	ordered model.Time
}

// inOrder returns when an eager message or a request leaves that could leave at t.
func (p *port) inOrder(t model.Time) model.Time {
	p.ordered = max(t, p.ordered)
	return p.ordered
}

// send queues a message that is ready at a time, and returns when its first byte leaves.
func (p *port) send(ready model.Time, c *cost, eager bool) model.Time {
	firstByte := max(ready, p.out)
	if eager {
		firstByte = p.inOrder(firstByte)
	}
	p.out = firstByte + c.busy
	return firstByte
}

// receive queues a message that arrives at a time, and returns when its first byte enters.
func (p *port) receive(arrives model.Time, c *cost) model.Time {
	firstByte := max(arrives, p.in)
	p.in = firstByte + c.busy
	return firstByte
}

// checkTime ends the simulation if t is too late.
func checkTime(t model.Time) {
	if t > model.MaxTime {
		panic(overflow)
	}
}

var overflow any = failure{errOverflow}

// A portID numbers the ports of all ranks. A rank's first has the rank's number.
type portID int32

func (c *common) portID(rank int32, port int) portID { return portID(int(rank) + port*len(c.ranks)) }

func (c *common) port(id portID) *port {
	if int(id) < len(c.ranks) {
		return &c.ranks[id].port
	}
	return &c.furtherPorts[int(id)-len(c.ranks)]
}

// message describes a job's send to the fabric.
func (j *job) message(path *fabric.Path, bulk bool) fabric.Message {
	m := fabric.Message{From: j.source, To: j.peer, Path: path}
	if bulk {
		m.Port = j.named
	}
	return m
}

// ports returns the ports by which a job's send leaves and enters.
func (j *job) ports(f *fabric.Fabric, path *fabric.Path, bulk bool) (out, in int) {
	return f.PortsOf(j.message(path, bulk), bulk)
}

// path returns the path between the current rank and a peer. The flags are those of a fabric.Memory.
func (e *engine) path(peer int32, flags packed.Flags) *fabric.Path {
	if e.onlyPath != nil {
		return e.onlyPath
	}
	return e.findPath(peer, flags)
}

func (e *engine) findPath(peer int32, flags packed.Flags) *fabric.Path {
	if pair := [2]int32{e.me, peer}; pair != e.pair {
		e.pair, e.pairPaths = pair, &e.fabric.Paths[e.fabric.Distance(e.me, peer)]
	}
	path := &e.pairPaths[int(flags)%len(e.pairPaths)]
	if path.Pieces == nil {
		fail(e.fabric.Missing(e.me, peer, fabric.Memory(flags)))
	}
	return path
}

// cost returns the times of a message between the current rank and a peer, valid
// until the next call. It remembers the last on each path, since the next is often like it.
func (e *engine) cost(peer int32, bytes int64, flags packed.Flags) *cost {
	if bytes != e.pricedForAll {
		e.price(peer, bytes, flags)
	}
	return e.recent
}

func (e *engine) price(peer int32, bytes int64, flags packed.Flags) {
	path := e.path(peer, flags)
	c := &e.costs[path.Number%len(e.costs)]
	e.recent = c
	if e.onlyPath != nil {
		e.pricedForAll = bytes
	}
	if c.bytes == bytes && c.path == path {
		return
	}
	p := path.At(bytes)
	c.Piece = p
	c.path = path
	c.bytes = bytes
	path.Price(&c.Times, p, bytes)
	c.busy = p.Gap + c.Wire
	c.lead = c.Stream + p.Latency - path.MatchDelay
}

func (c *cost) isEager() bool { return c.bytes <= c.path.EagerLimit }

// bulk returns how much of a slot's time for the bytes handshakes may pass.
func (c *cost) bulk(forBytes model.Time) model.Time {
	if c.isEager() {
		return 0
	}
	return forBytes
}
