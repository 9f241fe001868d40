//go:build !race

package sim_test

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/sim"
)

// exchange has each rank post so many messages at once, both ways, in each of several rounds.
func exchange(rounds, messages int) func(c coll.Comm, a coll.Args) {
	return func(c coll.Comm, a coll.Args) {
		for range rounds {
			var requests []coll.Request
			for range messages {
				requests = append(requests, c.Recv(c.Rank()^1, a.Dst), c.Send(c.Rank()^1, a.Dst))
			}
			c.Wait(requests...)
		}
	}
}

// peakMemory returns the most bytes that this process has held.
func peakMemory(t *testing.T) float64 {
	status := testkit.Must(os.ReadFile("/proc/self/status"))(t)
	found := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)
	if found == nil {
		t.Skip("the system does not tell the peak of memory")
	}
	return 1024 * testkit.Must(strconv.ParseFloat(string(found[1]), 64))(t)
}

// Each job is made mostly of one thing that the estimate counts, and runs in a process of its own.
func TestEstimateIsNearTheMemoryUsed(t *testing.T) {
	const inChild = "COLLSIM_TEST_MEASURES_MEMORY"
	idle := func(coll.Comm, coll.Args) {}
	lanes := func(c coll.Comm, a coll.Args) {
		c.Window(32, 32, func(c coll.Comm, i int) { exchange(1, 1)(c.Channel(i), a) })
	}
	for _, c := range []struct {
		name, model string
		ranks       int
		run         func(c coll.Comm, a coll.Args)
	}{
		{"ranks", "loggp", 300000, idle},
		{"requests", "loggp", 6400, exchange(1, 50)},
		{"operations", "loggp", 10000, exchange(80, 1)},
		{"lanes", "loggp", 3000, lanes},
		{"coroutines", "loggp", 2000, exchange(200, 1)},
		{"machine_ranks", "ethernet", 100000, exchange(1, 1)},
		{"machine_requests", "ethernet", 3200, exchange(1, 40)},
		{"hockney_ranks", "hockney:alpha=1us", 100000, exchange(1, 1)},
		{"hockney_requests", "hockney:alpha=1us", 6400, exchange(1, 40)},
		{"loggopsim_ranks", "loggopsim", 200000, idle},
		{"loggopsim_operations", "loggopsim", 2000, exchange(100, 1)},
	} {
		t.Run(c.name, func(t *testing.T) {
			if os.Getenv(inChild) == "" {
				only := "-test.run=^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
				child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", only)
				child.Env = append(os.Environ(), inChild+"=1", "GOGC=25", "GOMEMLIMIT=off")
				out, err := child.CombinedOutput()
				t.Logf("%s", out)
				if err != nil {
					t.Error(err)
				}
				return
			}
			p, m := custom(t, c.ranks, 8, c.run), parse(t, c.model)
			expected, before := testkit.Must(sim.Estimate(p, m))(t).Bytes, peakMemory(t)
			testkit.Must(sim.Run(t.Context(), p, m, sim.Options{Threads: 1}))(t)
			used := peakMemory(t) - before
			t.Logf("the estimate is %.2f times the %.0f MB used", expected/used, used/1e6)
			if expected < 0.65*used || expected > 3.5*used {
				t.Fail()
			}
		})
	}
}
