// Package crew runs a few tasks side by side, over and over, at a cost of well
// under a microsecond a round. Channels or a WaitGroup would put a thread to
// sleep in each, which takes longer than many a round.
package crew

import (
	"runtime"
	"sync/atomic"
)

// spins is how often an idle worker looks for work before it sleeps: some 100 µs.
const spins = 1 << 17

// A Crew has a worker for each task but the first. The caller of Run takes that
// one, and any whose worker is asleep or has no core, so it never waits for a
// task that has not begun.
type Crew struct {
	task    func(i int)
	workers []worker
}

type worker struct {
	state  atomic.Int32
	asleep atomic.Bool
	wake   chan struct{}
	_      [112]byte // keeps workers off each other's cache lines
}

const (
	idle int32 = iota
	offered
	taken
	stopped
)

// Start returns a crew for tasks 0 to n-1. It must be stopped.
func Start(n int, task func(i int)) *Crew {
	c := &Crew{task: task, workers: make([]worker, n-1)}
	for i := range c.workers {
		c.workers[i].wake = make(chan struct{}, 1)
		go c.serve(i)
	}
	return c
}

func (c *Crew) serve(i int) {
	w := &c.workers[i]
	for idled := 0; ; idled++ {
		switch state := w.state.Load(); {
		case state == stopped:
			return
		case state == offered:
			c.try(i)
			idled = 0
		case idled > spins:
			w.asleep.Store(true)
			if state := w.state.Load(); state != offered && state != stopped {
				<-w.wake
			}
			idled = 0
		}
	}
}

func (c *Crew) try(i int) {
	if w := &c.workers[i]; w.state.CompareAndSwap(offered, taken) {
		c.task(i + 1)
		w.state.Store(idle)
	}
}

func (w *worker) tell(state int32) {
	w.state.Store(state)
	if w.asleep.Load() && w.asleep.Swap(false) {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// Run runs every task once. Unless together is set, the caller does them all.
func (c *Crew) Run(together bool) {
	if !together {
		for i := range len(c.workers) + 1 {
			c.task(i)
		}
		return
	}
	for i := range c.workers {
		c.workers[i].tell(offered)
	}
	c.task(0)
	for i := range c.workers {
		c.try(i)
	}
	for i := range c.workers {
		for waited := 0; c.workers[i].state.Load() != idle; waited++ {
			if waited > spins {
				runtime.Gosched()
			}
		}
	}
}

// Stop ends the workers.
func (c *Crew) Stop() {
	for i := range c.workers {
		c.workers[i].tell(stopped)
	}
}
