package sim

import (
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/order"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// This file runs what a workload has besides its calls.

// mark notes that the current rank starts or ends a task.
func (e *engine) mark(place int64) {
	if log := e.options.Marks; log != nil {
		log[e.me] = append(log[e.me], order.Mark{Place: int(place), At: int64(e.now)})
	}
	if e.pulls != nil {
		e.pulls.ranks[e.me].received = false
	}
	if e.options.Account != nil {
		own := &e.observer.ranks[e.me]
		own.marks = append(own.marks, e.observer.at(e.me, e.now))
	}
}

// endKernel has the next run of a call on the current rank launch its kernel again.
func (e *engine) endKernel(kernel uint16) {
	if e.kernels == nil {
		return
	}
	if l := e.kernels.launches[launchKey{e.me, kernel}]; l != nil {
		l.running = false
	}
}

// calc starts a lane's computation. One on a device takes only time, and holds up no message.
func (e *engine) calc(id int32, l *lane, flags packed.Flags, d model.Time) {
	if flags&packed.Device == 0 {
		e.compute(opID{id, l.issued}, coll.OpCalc, d, 0)
		return
	}
	if e.whatIf.slowness != nil {
		d = e.whatIf.stretch(e.me, e.now, d)
	}
	end := e.now + d
	checkTime(end)
	e.setTimer(end, wake, id)
	if o := e.observer; o != nil {
		var track int32
		if l.more != nil {
			track = l.more.track
		}
		s := subject{from: e.me, to: e.me}
		o.completes(e.me, o.then(o.at(e.me, e.now), Computation, s, e.me, end))
		o.show(coll.OpCalc, e.me, track, s, 0, e.now, end)
	}
}
