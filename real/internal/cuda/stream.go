package cuda

import (
	"runtime"

	"github.com/collsim/collsim/real/internal/dl"
	"github.com/collsim/collsim/real/internal/transport"
)

// enqueue makes a call that adds to the stream.
func (d *Device) enqueue(f *dl.Func, args ...uintptr) error {
	d.busy = true
	return d.call(f, args...)
}

// Wait returns when the stream has done all its work. A nil device has none.
func (d *Device) Wait() error {
	if d == nil || !d.busy {
		return nil
	}
	d.busy = false
	return d.call(&api.streamSynchronize, d.stream)
}

func (d *Device) waitIfOnHost(regions ...transport.Region) error {
	for _, r := range regions {
		if r.Device == 0 {
			return d.Wait()
		}
	}
	return nil
}

// StartCopy does not wait even for host memory, which must be pinned, and left alone until the next Wait.
func (d *Device) StartCopy(dst, src transport.Region) error {
	if dst.Address() == src.Address() {
		return nil
	}
	return d.enqueue(&api.copy, dst.Address(), src.Address(), uintptr(dst.Len), d.stream)
}

// Copy copies between regions of which at least one is on a GPU, which may be another rank's.
func (d *Device) Copy(dst, src transport.Region) error {
	err := d.StartCopy(dst, src)
	if err == nil {
		err = d.waitIfOnHost(dst, src)
	}
	runtime.KeepAlive(dst.Host)
	runtime.KeepAlive(src.Host)
	return err
}

// Reach lets copies from another rank's GPU take the link between the two.
func (d *Device) Reach(other *Device) {
	if other.context != d.context && !d.peers[other.context] {
		d.peers[other.context] = true
		// If this fails, another rank has done it already, or the driver takes the copies through the host.
		_ = d.call(&api.enablePeer, other.context, 0)
	}
}

// An Event is a point in the stream of the device that made it, for which other streams can wait.
type Event uintptr

// Record moves an event to the present end of the stream. If the event is zero, it makes one that lasts until Close.
func (d *Device) Record(e *Event) error {
	if *e == 0 {
		if err := d.call(&api.eventCreate, d.b.At(0), eventDisableTiming); err != nil {
			return err
		}
		*e = Event(d.b.Get(0))
		d.events = append(d.events, *e)
	}
	return d.call(&api.eventRecord, uintptr(*e), d.stream)
}

// Follow holds back the stream's later work until another stream has come to where the event is now.
func (d *Device) Follow(e Event) error { return d.enqueue(&api.streamWait, d.stream, uintptr(e), 0) }
