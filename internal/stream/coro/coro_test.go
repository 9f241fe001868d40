package coro

import "testing"

func TestTaskRunsFromYieldToYield(t *testing.T) {
	var pool Pool
	defer pool.Close()
	steps := 0
	task := pool.Go(func(task *Task) {
		steps++
		task.Yield()
		steps++
	})
	if steps != 0 || task.Resume() || steps != 1 || !task.Resume() || steps != 2 {
		t.Fatalf("the task is out of step after %d steps", steps)
	}
	if next := pool.Go(func(*Task) { steps++ }); next != task || !next.Resume() || steps != 3 {
		t.Error("the next job does not run on the finished task's coroutine")
	}
}

func TestCloseUnwindsTasks(t *testing.T) {
	var pool Pool
	unwound := false
	pool.Go(func(task *Task) {
		defer func() { unwound = true }()
		task.Yield()
		t.Error("the task goes on after Close")
	}).Resume()
	pool.Close()
	if !unwound {
		t.Error("its deferred call has not run")
	}
}

func TestTry(t *testing.T) {
	if !Try(func(*Task) {}) || Try((*Task).Yield) {
		t.Error("Try must report exactly the jobs that do not yield")
	}
}

func TestPanicsReachTheCaller(t *testing.T) {
	var pool Pool
	defer pool.Close()
	job := func(*Task) { panic("own") }
	for _, run := range []func(){func() { Try(job) }, func() { pool.Go(job).Resume() }} {
		func() {
			defer func() {
				if got := recover(); got != "own" {
					t.Errorf("recovered %v", got)
				}
			}()
			run()
		}()
	}
}
