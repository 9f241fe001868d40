package sim

import (
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// A rendezvous that is pulled has no data in any port. The receiver's CPU takes the request,
// copies from the sender's memory, and then replies, which completes both ends. It copies in a
// few stretches, and each is as slow as the copies that are under way when it starts make it.

// stretches is how many a copy has.
const stretches = 4

// pulls is the state of all such copies. It couples the ranks, and so allows only one engine.
type pulls struct {
	ranks  []puller
	crowds map[fabric.Crowd]*crowd
	// readers has, by sender, the copies from any of its buffers.
	readers []crowd
}

// A puller is one rank, as a sender and as a receiver.
type puller struct {
	// received says that data has reached it during the call, so that what it sends on may be fresh.
	received bool
	// buffer numbers the runs of sends from one span.
	buffer uint32
	sent   coll.Span // last, in a stored schedule

	// queue has the receives that it has to copy, and the rest is about the first of them.
	queue  []int32
	done   int // stretches
	member []*crowd
	copy   *period
}

// A period is when others notice a copy. Both of its ends are set a whole slot of the
// CPU ahead, so that the order in which the ranks of an epoch are visited does not matter.
type period struct {
	since, until model.Time
	buffer       uint32
}

// A crowd has the copies that slow each other.
type crowd struct {
	fabric.Crowd
	copies []*period
}

func newPulls(ranks int) *pulls {
	return &pulls{ranks: make([]puller, ranks), crowds: map[fabric.Crowd]*crowd{}, readers: make([]crowd, ranks)}
}

// describe notes in the request of a send what its receiver has to know of the buffer.
func (p *pulls) describe(rank int32, q *request, origin packed.Flags) {
	own := &p.ranks[rank]
	if origin&packed.SentBefore == 0 {
		own.buffer++
	}
	q.turn, q.fresh = own.buffer, own.received && origin&packed.Input == 0
}

// others returns how many copies beside one are under way, and forgets those that no rank can notice any more.
func (c *crowd) others(own *period, now, past model.Time) (n int64) {
	c.copies = slices.DeleteFunc(c.copies, func(p *period) bool { return p.until <= past })
	for _, p := range c.copies {
		if p != own && p.since <= now && now < p.until && (c.Term != fabric.Readers || p.buffer == own.buffer) {
			n++
		}
	}
	return n
}

// takePull serves the request for a message that the current rank has to copy.
func (e *engine) takePull(j *job) {
	own := &e.pulls.ranks[e.me]
	if len(own.queue) == 0 || own.queue[0] != j.request {
		own.queue = append(own.queue, j.request)
		if len(own.queue) > 1 {
			return
		}
	}
	path, q := e.path(j.peer, 0), &e.requests.all[j.request]
	if e.observer != nil {
		e.observer.parts = append(e.observer.parts, part{Rendezvous, fabric.Setup, 0, path.Setup})
	}
	_, end := e.occupy(j, path.TakeControl()+path.Setup, 0)
	own.done, own.copy = 0, &period{end, never, e.requests.all[q.other].turn}
	q.stage, q.fresh = pullData, e.requests.all[q.other].fresh
	e.joinCrowds(own, j.peer, path)
	e.setTimer(end, cpuReady, j.request)
}

func (e *engine) joinCrowds(own *puller, sender int32, path *fabric.Path) {
	p := e.pulls
	own.member = own.member[:0]
	var room [8]fabric.Crowd
	for _, key := range e.fabric.CrowdsOf(room[:0], sender, e.me) {
		if p.crowds[key] == nil {
			p.crowds[key] = &crowd{Crowd: key}
		}
		own.member = append(own.member, p.crowds[key])
	}
	if path.Pull.Readers > 0 {
		p.readers[sender].Term = fabric.Readers
		own.member = append(own.member, &p.readers[sender])
	}
	for _, c := range own.member {
		c.copies = append(c.copies, own.copy)
	}
}

// stretch returns the bytes in the next stretch of a copy.
func (p *puller) stretch(whole int64) int64 {
	return whole*int64(p.done+1)/stretches - whole*int64(p.done)/stretches
}

// pull serves the next stretch of the current rank's copy.
func (e *engine) pull(j *job) {
	own := &e.pulls.ranks[e.me]
	path, q := e.path(j.peer, 0), &e.requests.all[j.request]
	bytes := own.stretch(j.amount)
	d := path.PullRate(j.amount, q.fresh).For(bytes)
	for _, c := range own.member {
		cost := c.Cost
		if c.Term == fabric.Readers {
			cost = path.Pull.Readers
		}
		delay := (cost * model.PerByte(c.others(own.copy, e.now, e.now-e.calendar.width))).For(bytes)
		d += delay
		checkTime(d)
		if e.observer != nil {
			e.observer.parts = append(e.observer.parts, part{Contention, c.Term, c.Level, delay})
		}
	}
	_, end := e.occupy(j, d, 0)
	own.done++
	if own.done == stretches {
		own.copy.until = end + path.Pieces[0].Overhead
		q.stage = sendGrant
	}
	e.setTimer(end, cpuReady, j.request)
}

// endPull completes a receive whose reply has been handed over, and turns to the next.
func (e *engine) endPull(j *job, at model.Time) {
	own := &e.pulls.ranks[e.me]
	own.received = true
	own.queue = own.queue[1:]
	e.requests.remove(j.request)
	e.complete(e.me, j.opID, at)
	if len(own.queue) > 0 {
		e.setTimer(at, cpuReady, own.queue[0])
	}
}

// isPulled reports whether the receiver copies a message between the current rank and a peer.
// flags are those of both buffers.
func (e *engine) isPulled(peer int32, bytes int64, flags packed.Flags) bool {
	return e.pulls != nil && flags == 0 && e.path(peer, 0).Pulls(bytes)
}
