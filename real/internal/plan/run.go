package plan

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/heap"
	"github.com/collsim/collsim/real/internal/cuda"
	"github.com/collsim/collsim/real/internal/host"
	"github.com/collsim/collsim/real/internal/kernel"
	"github.com/collsim/collsim/real/internal/transport"
)

// ErrHalted ends a start whose driver was told to halt.
var ErrHalted = errors.New("the job has ended")

// A Driver is what the plans of one rank share. It belongs to one goroutine,
// but for its atomic fields.
type Driver struct {
	Endpoint transport.Endpoint
	// Device is nil until the rank needs a GPU.
	Device *cuda.Device
	// Streams is set if the endpoint puts messages in device memory into the device's stream.
	Streams bool
	Clock   host.Clock
	// Spin is how long the rank polls before it sleeps.
	Spin time.Duration
	// Halt ends every wait.
	Halt atomic.Bool
	// Progress grows whenever the rank has got further. That is noted only
	// where it is slow anyway, such as in a wait.
	Progress atomic.Uint64

	done []*transport.Message
}

// long is the bytes from which local work is followed by a poll, so that peers are not kept waiting.
const long = 32 << 10

// Run starts the plan, and returns when all operations have completed, on the GPU too. Buffered
// sends may still be on their way: see Drain. If times is not nil, it gets an interval for
// each operation, and each then waits for the GPU. After an error the plan is of no further use.
func (p *Plan) Run(times []Interval) error {
	p.ready = append(p.ready[:0], p.roots...)
	p.left = len(p.steps)
	p.times = times
	for p.left > 0 {
		var err error
		if len(p.ready) == 0 {
			p.current = -1
			err = p.await()
		} else {
			p.ready, p.current = heap.Pop(p.ready, before)
			err = p.start(p.current)
		}
		if err != nil {
			return err
		}
	}
	p.current = -1
	return p.driver.Device.Wait()
}

func before(a, b *int32) bool { return *a < *b }

// Drain waits for the buffered sends of the last start.
func (p *Plan) Drain() error {
	for p.flying > 0 {
		if err := p.await(); err != nil {
			return err
		}
	}
	return nil
}

// Len returns the number of operations.
func (p *Plan) Len() int { return len(p.steps) }

// Stuck returns the operation at which a failed start stood, or else the first
// of those that it waited for, receives before sends. It returns -1 if there is none.
func (p *Plan) Stuck() (index int, op *coll.Op) {
	index = int(p.current)
	for _, kind := range []coll.OpKind{coll.OpRecv, coll.OpSend} {
		for i := 0; index < 0 && i < len(p.steps); i++ {
			if p.steps[i].flying && p.steps[i].kind == kind {
				index = i
			}
		}
	}
	if index < 0 {
		return -1, nil
	}
	return index, &p.ops[index]
}

func (p *Plan) release(followers []int32) {
	for _, i := range followers {
		s := &p.steps[i]
		s.waits--
		if s.waits == 0 {
			s.waits, p.ready = s.needs, heap.Push(p.ready, i, before)
		}
	}
}

func (p *Plan) complete(i int32) (err error) {
	if p.times != nil {
		err = p.driver.Device.Wait()
		p.times[i].End = p.driver.Clock.Now()
	}
	p.left--
	p.release(p.steps[i].onDone)
	return err
}

func (p *Plan) start(i int32) error {
	d, s := p.driver, &p.steps[i]
	if p.times != nil {
		p.times[i].Start = d.Clock.Now()
	}
	p.release(s.onStart)
	if s.message != nil {
		return p.post(i, s)
	}
	if err := p.work(s); err != nil {
		return err
	}
	if err := p.complete(i); err != nil {
		return err
	}
	if s.dst.Len < long && s.kind != coll.OpCalc {
		return nil
	}
	d.Progress.Add(1)
	if d.Halt.Load() {
		return ErrHalted
	}
	if p.flying == 0 {
		return nil
	}
	_, err := p.poll()
	return err
}

func (p *Plan) post(i int32, s *step) error {
	if s.staged && s.message.Send {
		if err := p.driver.Copy(s.message.Data, s.a); err != nil {
			return err
		}
	}
	if s.message.Data.Device != 0 && !p.driver.Streams { // the stream may still read or write the data
		if err := p.driver.Device.Wait(); err != nil {
			return err
		}
	}
	done, err := p.driver.Endpoint.Start(s.message)
	if err != nil {
		return err
	}
	s.flying = true
	p.flying++
	if s.buffered {
		err = p.complete(i)
	}
	if done && err == nil {
		return p.land(i)
	}
	return err
}

// land finishes a message that the transport has completed.
func (p *Plan) land(i int32) (err error) {
	s := &p.steps[i]
	s.flying = false
	p.flying--
	if s.staged && !s.message.Send { // no other message of the plan has this room
		err = p.driver.Device.StartCopy(s.dst, s.message.Data)
	}
	if s.buffered || err != nil {
		return err
	}
	return p.complete(i)
}

func (p *Plan) work(s *step) error {
	switch d := p.driver; {
	case s.kind == coll.OpCalc:
		if err := d.Device.Wait(); err != nil {
			return err
		}
		for end := d.Clock.Now() + s.n/1000; d.Clock.Now() < end; {
			if d.Halt.Load() {
				return ErrHalted
			}
		}
	case s.dst.Len == 0:
	case s.kind == coll.OpCopy:
		return d.Copy(s.dst, s.a)
	case s.gpu != nil && s.kind == coll.OpReduce:
		return s.gpu.Reduce(s.dst, s.a, s.b)
	case s.gpu != nil:
		return s.gpu.Divide(s.dst, s.n)
	case s.kind == coll.OpReduce:
		p.reduce(s.dst.Host, s.a.Host, s.b.Host)
	default:
		kernel.Divide(p.dtype, s.dst.Host, s.n)
	}
	return nil
}

// Copy copies between regions of one length, in any memory spaces.
func (d *Driver) Copy(dst, src transport.Region) error {
	if dst.Device|src.Device == 0 {
		copy(dst.Host, src.Host)
	} else if dst.Device != src.Device {
		return d.Device.Copy(dst, src)
	}
	return nil
}

func (p *Plan) poll() (progressed bool, err error) {
	d := p.driver
	if d.done, err = d.Endpoint.Poll(d.done[:0]); err != nil {
		return false, err
	}
	for _, m := range d.done {
		if err := p.land(m.Step); err != nil {
			return false, fmt.Errorf("op %d: %w", m.Step, err)
		}
	}
	return len(d.done) > 0, nil
}

// await returns once a message has completed.
func (p *Plan) await() error {
	const pollsPerLook = 64 // at the clock
	d, since := p.driver, int64(0)
	for polls, sleepy := 1, d.Spin == 0; ; polls++ {
		if progressed, err := p.poll(); progressed || err != nil {
			return err
		}
		if !sleepy && polls%pollsPerLook != 0 {
			continue
		}
		if d.Halt.Load() {
			return ErrHalted
		}
		now := d.Clock.Now()
		if since == 0 {
			since = now
			d.Progress.Add(1)
		}
		if sleepy = now-since >= int64(d.Spin); sleepy {
			if err := d.Endpoint.Sleep(); err != nil {
				return err
			}
		}
	}
}
