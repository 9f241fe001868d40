// Package inproc passes messages between the goroutines of one process. The
// receiver copies straight from the sender's buffer, so no send is ever eager.
package inproc

import (
	"sync"
	"sync/atomic"

	"github.com/collsim/collsim/real/internal/transport"
)

// A Fabric joins the endpoints of a team.
type Fabric struct {
	endpoints []*endpoint
	halt      <-chan struct{}
	sleepers  atomic.Int64

	mutex sync.Mutex
	slots map[address]*slot
}

type address struct {
	from, to int
	id       uint32
}

// A slot is where a send meets its receive. The sender fills it, and the receiver empties it.
type slot struct {
	full atomic.Bool
	data []byte
	_    [96]byte // keeps slots out of each other's cache lines
}

type endpoint struct {
	fabric  *Fabric
	rank    int
	wake    chan struct{}
	_       [64]byte
	asleep  atomic.Bool // peers read this all the time, so it has a cache line to itself
	_       [64]byte
	pending []*transport.Message
	_       [64]byte
}

// New returns a fabric on which nobody sleeps once halt is closed.
func New(ranks int, halt <-chan struct{}) *Fabric {
	f := &Fabric{halt: halt, slots: map[address]*slot{}}
	for rank := range ranks {
		f.endpoints = append(f.endpoints,
			&endpoint{fabric: f, rank: rank, wake: make(chan struct{}, 1), pending: make([]*transport.Message, 0, 16)})
	}
	return f
}

// Endpoint returns the endpoint of a rank.
func (f *Fabric) Endpoint(rank int) transport.Endpoint { return f.endpoints[rank] }

func (e *endpoint) Prepare(m *transport.Message) error {
	f, at := e.fabric, address{m.Peer, e.rank, m.ID}
	if m.Send {
		at.from, at.to = at.to, at.from
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.slots[at] == nil {
		f.slots[at] = new(slot)
	}
	m.State = f.slots[at]
	return nil
}

// Start leaves a receive's copy to Poll, so that sends which are ready go first.
func (e *endpoint) Start(m *transport.Message) (bool, error) {
	if s := m.State.(*slot); m.Send {
		s.data = m.Data.Host
		s.full.Store(true)
		e.rouse(m.Peer)
	}
	e.pending = append(e.pending, m)
	return false, nil
}

func ready(m *transport.Message) bool { return m.State.(*slot).full.Load() != m.Send }

func (e *endpoint) Poll(done []*transport.Message) ([]*transport.Message, error) {
	kept := e.pending[:0]
	for _, m := range e.pending {
		if !ready(m) {
			kept = append(kept, m)
			continue
		}
		if s := m.State.(*slot); !m.Send {
			copy(m.Data.Host, s.data)
			s.full.Store(false)
			e.rouse(m.Peer)
		}
		done = append(done, m)
	}
	e.pending = kept
	return done, nil
}

// rouse takes a sleeper off the count before it wakes, so that the count reaches
// the size of the team only if nobody is left to wake anybody.
func (e *endpoint) rouse(rank int) {
	if peer := e.fabric.endpoints[rank]; peer.asleep.Load() && peer.asleep.CompareAndSwap(true, false) {
		e.fabric.sleepers.Add(-1)
		peer.wake <- struct{}{}
	}
}

func (e *endpoint) Sleep() error {
	e.asleep.Store(true)
	for _, m := range e.pending {
		if ready(m) && e.asleep.CompareAndSwap(true, false) {
			return nil
		}
	}
	if e.fabric.sleepers.Add(1) == int64(len(e.fabric.endpoints)) {
		return transport.ErrDeadlock
	}
	select {
	case <-e.wake:
	case <-e.fabric.halt:
	}
	return nil
}
