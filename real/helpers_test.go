package real_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/gallery"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/real"
)

// roleVariable has the test binary be collsim, or one rank of a job that uses the library.
const roleVariable = "COLLSIM_TEST_ROLE"

func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	switch job := jobs[role]; {
	case role == "collsim":
		os.Exit(cli.Main(algos.Registry()))
	case job != nil:
		if err := job(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	default:
		m.Run()
	}
}

var once = real.Options{Repeats: 1, Warmup: -1}

func start(t *testing.T, ranks int) *real.Team {
	t.Helper()
	team := testkit.Must(real.Start(context.Background(), real.Config{Ranks: ranks}))(t)
	t.Cleanup(func() { _ = team.Close() }) // a test that ends the job has seen why
	return team
}

// bind takes "COLL ALGO", also from the gallery.
func bind(text string, call coll.Call, settings coll.Settings) (*coll.Program, error) {
	registry := algos.Registry()
	name, algorithm, _ := strings.Cut(text, " ")
	var err error
	if call.Collective, err = coll.ParseCollective(name); err != nil {
		return nil, err
	}
	if err := registry.Add(gallery.All()...); err != nil {
		return nil, err
	}
	alg, err := registry.Find(call.Collective, algorithm)
	if err != nil {
		return nil, err
	}
	return coll.Bind(alg, call, settings)
}

// catalogue returns every algorithm on several calls.
func catalogue(ranks int, memory coll.Memory, counts ...int) (programs []*coll.Program) {
	for _, alg := range algos.Registry().All() {
		for i, count := range counts {
			call := coll.Call{Collective: alg.Collective, Ranks: ranks, Memory: memory,
				InPlace: i%2 == 1 && alg.Collective.HasInPlace(), Nodes: coll.BlockNodes(ranks, 2)}
			call.Root = i % ranks
			if alg.Collective.HasData() {
				call.Count = count
			}
			if i%2 == 1 {
				call.Op = coll.Avg
			}
			if alg.Collective.HasCounts() && alg.Collective != coll.Alltoallv {
				for member := range ranks {
					call.Counts = append(call.Counts, count*(member%3))
				}
			}
			if p, err := coll.Bind(alg, call, nil); err == nil {
				programs = append(programs, p)
			}
		}
	}
	return programs
}

// everyReduction returns an allreduce and a scan for each type and operator that UCC has.
func everyReduction(ranks int, memory coll.Memory) (programs []*coll.Program) {
	for d := range coll.Complex32 {
		for op := range coll.Avg + 1 {
			onBits := op >= coll.LAnd && op <= coll.BXor
			if op == coll.MaxLoc || op == coll.MinLoc || d <= coll.Float128 && onBits || memory == coll.CUDA && d.Size() > 8 {
				continue
			}
			for _, text := range []string{"allreduce ring", "scan linear"} {
				p, err := bind(text, coll.Call{Ranks: ranks, Count: 67 * ranks, DType: d, Op: op, Memory: memory}, nil)
				if err != nil {
					panic(err)
				}
				programs = append(programs, p)
			}
		}
	}
	return programs
}

// wantFault runs a program on a team of its own.
func wantFault(t *testing.T, p *coll.Program, want string) {
	t.Helper()
	_, err := start(t, p.Ranks()).Run([]*coll.Program{p}, once)
	if _, isFault := errors.AsType[*real.FaultError](err); !isFault || !strings.Contains(err.Error(), want) {
		t.Errorf("%v: got %v, want a fault with %q", p, err, want)
	}
}
