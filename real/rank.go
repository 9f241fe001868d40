package real

import (
	"errors"
	"fmt"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/hugepage"
	"github.com/collsim/collsim/real/internal/host"
	"github.com/collsim/collsim/real/internal/job"
	"github.com/collsim/collsim/real/internal/plan"
	"github.com/collsim/collsim/real/internal/transport"
	"github.com/collsim/collsim/real/internal/ucx"
)

// A rank is a goroutine, and all that belongs to it.
type rank struct {
	plan.Driver
	id, onHost int
	team       *Team
	// aligned is set if all ranks share a clock, and have the cores to watch it.
	aligned bool

	work chan func() error
	// gone is closed when the goroutine has ended, and wait says where.
	gone chan struct{}
	wait job.Wait

	worker  *ucx.Worker // nil on another transport
	direct  bool        // the transport takes device memory
	barrier *barrier
	surveys []*plan.Survey

	arenas plan.Arenas
	// mapped and allocated are all memory from the system and from the CUDA driver.
	mapped    [][]byte
	allocated []transport.Region
	pinned    bool
}

func newRank(t *Team, id int) *rank {
	r := &rank{id: id, team: t, work: make(chan func() error, 1), gone: make(chan struct{})}
	r.Clock = host.NewClock()
	r.wait = job.Wait{Rank: id, Peer: -1, Text: "waits for the other ranks to finish a step"}
	go r.serve()
	return r
}

func (r *rank) serve() {
	defer close(r.gone)
	var err error
	for err == nil {
		var tick <-chan time.Time
		if r.worker != nil { // UCX serves its peers only while it is polled
			tick = time.After(time.Millisecond)
		}
		select {
		case work := <-r.work:
			err = work()
		case <-tick:
			_, err = r.worker.Poll(nil)
		case <-r.team.halted:
			err = plan.ErrHalted
		}
	}
	switch {
	case errors.Is(err, transport.ErrDeadlock):
		r.team.job.Fail(err.Error())
	case !errors.Is(err, plan.ErrHalted):
		if !r.wait.InOperation {
			r.wait.Text = "has stopped"
		}
		r.team.job.Fail(fmt.Sprintf("rank %d has failed: %v", r.id, err))
	}
}

func (r *rank) isGone() bool {
	select {
	case <-r.gone:
		return true
	default:
		return false
	}
}

// start runs a plan of the program once, and returns when its operations had completed.
func (r *rank) start(p *plan.Plan, times []plan.Interval) (end int64, err error) {
	if err = p.Run(times); err == nil {
		end, err = r.Clock.Now(), p.Drain()
	}
	if err == nil {
		return end, nil
	}
	switch index, op := p.Stuck(); {
	case op == nil:
	case op.IsMessage():
		r.wait = job.Wait{Rank: r.id, Peer: op.Peer, InOperation: true, Text: fmt.Sprintf("waits for op %d: %v", index, op)}
	default:
		r.wait = job.Wait{Rank: r.id, Peer: -1, InOperation: true, Text: fmt.Sprintf("is in op %d: %v", index, op)}
	}
	return 0, err
}

// advance notes that the rank is getting on with work that is no operation.
func (r *rank) advance(what string) error {
	r.Progress.Add(1)
	if r.Halt.Load() {
		r.wait.Text = "is " + what
		return plan.ErrHalted
	}
	return nil
}

// takeTurn waits until few enough ranks of this process are busy on their own. endTurn must follow.
func (r *rank) takeTurn() error {
	select {
	case r.team.turns <- struct{}{}:
		return nil
	case <-r.team.halted:
		return plan.ErrHalted
	}
}

func (r *rank) endTurn() { <-r.team.turns }

// reserve makes the arenas large enough. Host memory is pinned once the rank has a GPU.
func (r *rank) reserve(need plan.Sizes) (err error) {
	for space, n := range need {
		old := r.arenas[space]
		if n <= old.Len && (r.Device == nil || r.pinned || coll.Memory(space) == coll.CUDA) {
			continue
		}
		if r.arenas[space], err = r.replace(old, coll.Memory(space), max(n, 1)); err != nil {
			return err
		}
	}
	return nil
}

// replace keeps the addresses of old host memory taken: UCX may have registered them, and does not see Go unmap.
func (r *rank) replace(old transport.Region, space coll.Memory, n int) (transport.Region, error) {
	for i, region := range r.allocated {
		if region.Address() == old.Address() {
			r.allocated = append(r.allocated[:i], r.allocated[i+1:]...)
			if err := r.Device.Free(old); err != nil {
				return transport.Region{}, err
			}
			old = transport.Region{}
			break
		}
	}
	if old.Host != nil {
		host.Discard(old.Host)
	}
	if r.Device == nil {
		b, err := hugepage.Map(n)
		if err == nil {
			r.mapped = append(r.mapped, b)
		}
		return transport.OnHost(b), err
	}
	region, err := r.Device.Alloc(space, n)
	if err == nil {
		r.allocated, r.pinned = append(r.allocated, region), r.pinned || space == coll.Host
	}
	return region, err
}

func (r *rank) flush() error {
	if r.worker == nil {
		return nil
	}
	return r.worker.Flush(r.Halt.Load)
}

func (r *rank) disconnect() error {
	if r.worker == nil {
		return nil
	}
	return r.worker.Disconnect(r.Halt.Load)
}

// close ends UCX first, since that uses the memory and the GPU's context.
func (r *rank) close() error {
	if r.worker != nil {
		r.worker.Close()
		r.worker = nil
	}
	err := r.closeDevice()
	for _, b := range r.mapped {
		hugepage.Unmap(b)
	}
	r.mapped = nil
	return err
}

func (r *rank) closeDevice() error {
	if r.Device == nil {
		return nil
	}
	err := r.Device.Adopt()
	for _, region := range r.allocated {
		err = errors.Join(err, r.Device.Free(region))
	}
	err, r.Device = errors.Join(err, r.Device.Close()), nil
	return err
}
