package verify_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/traces"
	"github.com/collsim/collsim/verify"
)

// provedInBursts reports whether bursts prove a program. The graph must then find just what they do.
func provedInBursts(t *testing.T, p *coll.Program) bool {
	t.Helper()
	graph, inBursts, proved := verify.Runs(p)
	slices.Sort(graph)
	slices.Sort(inBursts)
	if proved && !slices.Equal(graph, inBursts) {
		var text strings.Builder
		_ = traces.WriteSchedule(&text, p) // a Builder never fails
		t.Fatalf("bursts find %v, but the graph %v\n%s", inBursts, graph, &text)
	}
	return proved
}

func TestBurstsProveOnlyWhatTheGraphDoes(t *testing.T) {
	random, all := rand.New(rand.NewPCG(3, 3)), algos.Registry().All()
	proved, left := 0, 0
	for proved+left < 10000 {
		p := smallProgram(all[random.IntN(len(all))], random)
		if p == nil || !provedInBursts(t, p) {
			continue
		}
		for range 20 {
			s := testkit.Must(p.Schedule())(t)
			for n := 1 + random.IntN(2); n > 0; {
				if mutate(s, random) {
					n--
				}
			}
			if provedInBursts(t, testkit.Must(s.Program())(t)) {
				proved++
			} else {
				left++
			}
		}
	}
	if min(proved, left) < 1000 {
		t.Errorf("%d mutants were proved and %d left to the graph; want 1000 of each", proved, left)
	}
}

// Lanes and the code around them use a few cells at random, with requests that stay open across the fork.
func TestBurstsSeeRacesAmongLanes(t *testing.T) {
	proved := 0
	for seed := range uint64(8000) {
		alg := &coll.Algorithm{Collective: coll.Bcast, Name: "lanes", Run: func(c coll.Comm, _ coll.Args) {
			randomLane(c, c.Scratch(12), rand.New(rand.NewPCG(seed, 4)), 0, func(coll.Comm) {})
		}}
		if provedInBursts(t, bind(t, alg, coll.Call{Ranks: 2}, nil)) {
			proved++
		}
	}
	if proved < 1000 || proved > 7000 {
		t.Errorf("%d of 8000 programs were proved; want 1000 of each verdict", proved)
	}
}

// randomLane calls midway before its last wait.
func randomLane(c coll.Comm, room coll.Span, random *rand.Rand, depth int, midway func(coll.Comm)) {
	cell := func() coll.Span {
		at := random.IntN(room.Len)
		return room.Slice(at, at+1)
	}
	var open []coll.Request
	for range 1 + random.IntN(4-depth) {
		switch roll := random.IntN(7); {
		case roll < 2:
			c.Copy(cell(), cell())
		case roll < 4:
			open = append(open, c.Send(1-c.Rank(), cell()), c.Recv(1-c.Rank(), cell()))
		case roll < 5 && len(open) > 0:
			i := random.IntN(len(open))
			c.Wait(open[i])
			open = slices.Delete(open, i, i+1)
		case depth < 2:
			events, waits := &coll.Events{}, random.IntN(2) == 0
			c.Window(2+random.IntN(2), 1+random.IntN(3), func(c coll.Comm, i int) {
				if i == 1 && waits {
					c.Await(events, 0)
				}
				randomLane(c.Channel(i%(2+depth)), room, random, depth+1, func(c coll.Comm) { c.Signal(events, i) })
			})
		}
	}
	midway(c)
	c.Wait(open...)
}

// Bursts must prove the usual long programs, or they only cost time. Whatever they leave gets the graph's words.
func TestLongProgramsAreProvedInBursts(t *testing.T) {
	for _, c := range []struct {
		name     string
		settings coll.Settings
	}{
		{"allreduce ring", coll.Settings{"bidir": 0}}, {"allreduce ring", nil}, {"allreduce ompi_ring", nil},
		{"allgather ring", nil}, {"reduce_scatter ring", nil},
	} {
		if !provedInBursts(t, bind(t, find(t, c.name), coll.Call{Ranks: 300, Count: 1001}, c.settings)) {
			t.Errorf("%s %v is left to the graph", c.name, c.settings)
		}
	}
	for kind, slip := range map[verify.Kind]func(c coll.Comm, a coll.Args, next, previous int){
		verify.Deadlock: func(c coll.Comm, a coll.Args, next, previous int) {
			c.Wait(c.Send(next, a.Src))
			c.Wait(c.Recv(previous, c.Scratch(a.Count)))
		},
		verify.Race: func(c coll.Comm, a coll.Args, next, previous int) {
			room := c.Scratch(a.Count)
			c.Wait(c.Send(next, room), c.Recv(previous, room))
		},
		verify.WrongResult: func(c coll.Comm, a coll.Args, _, _ int) { c.Copy(a.Dst.First(1), a.Src.First(1)) },
		verify.Unmatched:   func(c coll.Comm, a coll.Args, next, _ int) { c.Wait(c.Send(next, a.Src)) },
	} {
		alg := find(t, "allreduce ring")
		run := alg.Run
		alg.Run = func(c coll.Comm, a coll.Args) {
			run(c, a)
			slip(c, a, (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size())
		}
		p := bind(t, alg, coll.Call{Ranks: 100, Count: 1001}, nil)
		expect(t, check(t, p, verify.Options{}).Faults, string(kind))
	}
}
