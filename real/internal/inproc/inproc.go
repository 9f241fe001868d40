// Package inproc passes messages between the goroutines of one process. The
// receiver copies straight from the sender's buffer, so no send is ever eager.
//
// A message in device memory is complete once both ranks' streams know of it: the
// receiver's copies after the sender's has written the data, and the sender's goes on after that copy.
package inproc

import (
	"sync"
	"sync/atomic"

	"github.com/collsim/collsim/real/internal/cuda"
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
	data transport.Region
	// written is the sender's event, and taken the receiver's.
	written, taken cuda.Event
	_              [64]byte // keeps slots out of each other's cache lines
}

type endpoint struct {
	fabric  *Fabric
	rank    int
	gpu     *cuda.Device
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

// Attach gives a rank's endpoint a GPU. Both ends of a message in device memory need one.
func (f *Fabric) Attach(rank int, gpu *cuda.Device) { f.endpoints[rank].gpu = gpu }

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
		if m.Data.Device != 0 {
			if err := e.gpu.Record(&s.written); err != nil {
				return false, err
			}
		}
		s.data = m.Data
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
		s := m.State.(*slot)
		if m.Data.Device|s.data.Device != 0 {
			if err := e.enqueue(m, s); err != nil {
				return done, err
			}
		} else if !m.Send {
			copy(m.Data.Host, s.data.Host)
		}
		if !m.Send {
			s.full.Store(false)
			e.rouse(m.Peer)
		}
		done = append(done, m)
	}
	e.pending = kept
	return done, nil
}

// enqueue adds the rank's part in a message to its stream.
func (e *endpoint) enqueue(m *transport.Message, s *slot) error {
	switch {
	case m.Send && s.data.Device == 0:
		return nil
	case m.Send:
		return e.gpu.Follow(s.taken)
	case s.data.Device == 0:
		return e.gpu.Copy(m.Data, s.data)
	}
	if err := e.gpu.Follow(s.written); err != nil {
		return err
	}
	e.gpu.Reach(e.fabric.endpoints[m.Peer].gpu)
	if err := e.gpu.Copy(m.Data, s.data); err != nil {
		return err
	}
	return e.gpu.Record(&s.taken)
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
