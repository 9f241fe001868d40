// Package coro runs functions as coroutines drawn from a pool, so that a
// function which finishes without yielding costs no new stack.
package coro

import "iter"

// A Pool owns coroutines. The zero value is ready; it is not safe for
// concurrent use, and must be closed.
type Pool struct {
	idle, all []*Task
}

// A Task is one function running on a pooled coroutine.
type Task struct {
	pool  *Pool
	job   func(*Task)
	next  func() (bool, bool)
	stop  func()
	yield func(bool) bool
}

type stopped struct{}

// Stopped reports whether a recovered value is the panic with which Close
// unwinds an unfinished task. Code that recovers it must panic with it again.
func Stopped(recovered any) bool {
	_, ok := recovered.(stopped)
	return ok
}

// Go prepares job to run. It starts at the first Resume.
func (p *Pool) Go(job func(*Task)) *Task {
	var t *Task
	if n := len(p.idle); n > 0 {
		t, p.idle = p.idle[n-1], p.idle[:n-1]
	} else {
		t = &Task{pool: p}
		t.next, t.stop = iter.Pull(t.serve)
		p.all = append(p.all, t)
	}
	t.job = job
	return t
}

// cramped is the task of Try, which has nothing to yield to.
var cramped = &Task{yield: func(bool) bool { return false }}

// Try runs job on the caller's stack, and reports whether it returned. If it
// yields instead, it is unwound.
func Try(job func(*Task)) (done bool) {
	defer func() {
		if !done {
			absorb(recover())
		}
	}()
	job(cramped)
	return true
}

func absorb(recovered any) {
	if recovered != nil && !Stopped(recovered) {
		panic(recovered)
	}
}

// Close unwinds every unfinished task and frees all coroutines.
func (p *Pool) Close() {
	for _, t := range p.all {
		t.stop()
	}
	*p = Pool{}
}

// Resume runs the task until it yields or returns, and reports whether it
// returned. A task that has returned is back in the pool.
func (t *Task) Resume() (done bool) {
	done, _ = t.next()
	if done {
		t.job = nil
		t.pool.idle = append(t.pool.idle, t)
	}
	return done
}

// Yield is for the task itself to call. It suspends it until the next Resume.
func (t *Task) Yield() {
	if !t.yield(false) {
		panic(stopped{})
	}
}

func (t *Task) serve(yield func(bool) bool) {
	defer func() { absorb(recover()) }()
	t.yield = yield
	for {
		t.job(t)
		if !yield(true) {
			return
		}
	}
}
