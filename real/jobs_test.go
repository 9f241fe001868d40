package real_test

import (
	"context"
	"errors"
	"os"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real"
)

// jobs are programs that use the library, each in processes of its own: UCX and
// CUDA read their settings when they are loaded.
var jobs = map[string]func() error{
	"catalogue": func() error {
		programs := catalogue(3, coll.Host, 0, 7, 20_011)
		return runAll(real.UCX, 3, append(programs, loopback(coll.Host, 300_000), padded(coll.Host, 4, 2)))
	},
	"graph": func() error {
		var programs []*coll.Program
		for _, name := range []string{"listed order", "tags that differ only in their top bits",
			"a buffered send copies, and completes"} {
			programs = append(programs, must(graphRules()[name].Program()))
		}
		team := must(real.Start(context.Background(), real.Config{Ranks: 2, Transport: real.UCX, Stderr: os.Stderr}))
		results := must(team.Run(append(programs, must(relay.Program())),
			real.Options{Repeats: 3, Warmup: 1, Timeline: true}))
		if err := team.Close(); err != nil || !team.Leads() {
			return err
		}
		return checkRelay(results[len(programs)])
	},
	"allocations": func() error { return real.CheckAllocations(real.UCX) },
	"cuda inproc": func() error {
		return runAll(real.InProc, 3, append(everyReduction(3, coll.CUDA), onDevice()...))
	},
	"cuda ucx": func() error { return runAll(real.UCX, 3, onDevice()) },
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func loopback(memory coll.Memory, count int) *coll.Program {
	return must(bind("allgather ring", coll.Call{Ranks: 3, Count: count, Memory: memory}, coll.Settings{"loopback": 1}))
}

// onDevice includes calls with host memory on some ranks, and algorithms that stage by themselves.
func onDevice() []*coll.Program {
	call := coll.Call{Collective: coll.Allreduce, Ranks: 3, Count: 1001, Memory: coll.CUDA}
	staged := must(coll.Bind(algos.Staged(must(algos.Registry().Find(coll.Allreduce, "ring"))), call,
		coll.Settings{"staged": 1}))
	call.MemoryRanks = []int{1}
	return append(catalogue(3, coll.CUDA, 0, 35), loopback(coll.CUDA, 5000), padded(coll.CUDA, 4, 2),
		staged, must(bind("allreduce sra_knomial", call, nil)))
}

// runAll runs a small program in host memory first, so that the team's memory has to grow and move.
func runAll(transport real.Transport, ranks int, programs []*coll.Program) error {
	team, err := real.Start(context.Background(), real.Config{Ranks: ranks, Transport: transport, Stderr: os.Stderr})
	if err != nil {
		return err
	}
	for _, programs := range [][]*coll.Program{{loopback(coll.Host, 1)}, programs[:1], programs} {
		if _, err = team.Run(programs, once); err != nil {
			break
		}
	}
	return errors.Join(err, team.Close())
}
