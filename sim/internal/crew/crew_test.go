package crew

import (
	"runtime"
	"testing"
)

func TestEachRoundRunsEveryTaskOnce(t *testing.T) {
	for _, tasks := range []int{1, 2, 5} {
		runs := make([]int, tasks)
		c := Start(tasks, func(i int) { runs[i]++ })
		for round := 1; round <= 300; round++ {
			c.Run(round%3 > 0)
			for i, n := range runs {
				if n != round {
					t.Fatalf("after round %d, task %d of %d has run %d times", round, i, tasks, n)
				}
			}
		}
		c.Stop()
	}
}

// The first task cannot end before the second has begun, so only a worker that wakes lets the round end.
func TestASleepingWorkerWakes(t *testing.T) {
	met := make(chan int)
	got := 0
	c := Start(2, func(i int) {
		if i == 0 {
			got = <-met
		} else {
			met <- i
		}
	})
	defer c.Stop()
	for !c.workers[0].asleep.Load() {
		runtime.Gosched()
	}
	c.Run(true)
	if got != 1 {
		t.Errorf("the first task heard from task %d", got)
	}
}
