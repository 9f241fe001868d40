package real_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/real"
	"github.com/collsim/collsim/real/internal/kernel"
)

// throughRankZero is an allreduce with the named slip, in the given start and all later ones.
func throughRankZero(t *testing.T, slip string, from int, call coll.Call) *coll.Program {
	run := func(c coll.Comm, a coll.Args) {
		slips := func(name string) bool { return slip == name && a.Repeat >= from }
		c.Copy(a.Dst, a.Src)
		if slips("early division") {
			c.Divide(a.Dst, c.Size())
		}
		if c.Rank() > 0 {
			c.Wait(c.Send(0, a.Dst))
			c.Wait(c.Recv(0, a.Dst))
			return
		}
		room, unwritten := c.Scratch(a.Count), c.Scratch(2*a.Count)
		for peer := 1; peer < c.Size(); peer++ {
			c.Wait(c.Recv(peer, room))
			if peer < c.Size()-1 || !slips("lost rank") {
				c.Reduce(a.Dst, a.Dst, room)
			}
		}
		switch {
		case slips("doubled rank"):
			c.Reduce(a.Dst, a.Dst, room)
		case slips("unwritten scratch"): // twice, so that equal contents would cancel in an exclusive or
			c.Reduce(a.Dst, a.Dst, unwritten.Slice(0, a.Count))
			c.Reduce(a.Dst, a.Dst, unwritten.Slice(a.Count, 2*a.Count))
		}
		switch {
		case slips("small divisor"):
			c.Divide(a.Dst, c.Size()-1)
		case slips("large divisor"):
			c.Divide(a.Dst, c.Size()+1)
		case a.Op == coll.Avg && !slips("early division"):
			c.Divide(a.Dst, c.Size())
		}
		for peer := 1; peer < c.Size(); peer++ {
			c.Wait(c.Send(peer, a.Dst))
		}
	}
	call.Collective = coll.Allreduce
	return testkit.Must(coll.Bind(&coll.Algorithm{Collective: coll.Allreduce, Name: "star", Run: run}, call, nil))(t)
}

// judge holds a run to the verdict that it should have. A wrong result leaves the team usable.
func judge(t *testing.T, team *real.Team, slip string, p *coll.Program, wrong bool) {
	t.Helper()
	results, err := team.Run([]*coll.Program{p}, once)
	_, isFault := errors.AsType[*real.FaultError](err)
	switch {
	case wrong && (!isFault || !strings.Contains(err.Error(), "wrong result")):
		t.Errorf("%v with %q: got %v, want a wrong result", p, slip, err)
	case !wrong && (err != nil || results[0].Partial != ""):
		t.Errorf("%v with %q: got %v and %v, want a complete pass", p, slip, results, err)
	}
}

func TestSlipsShowInEveryTypeAndOperator(t *testing.T) {
	const ranks = 12
	team := start(t, ranks)
	for d := range coll.Complex32 {
		for op := range coll.Avg + 1 {
			if kernel.Supports(d, op) != nil {
				continue
			}
			counts := op == coll.Sum || op == coll.Prod || op == coll.LXor || op == coll.BXor || op == coll.Avg
			slips := map[string]bool{"none": false, "lost rank": true, "unwritten scratch": true}
			slips["doubled rank"] = counts
			if op == coll.Avg {
				slips["small divisor"], slips["large divisor"] = true, true
				slips["early division"] = kernel.ClassOf(d) != kernel.Float
			}
			for slip, wrong := range slips {
				call := coll.Call{Ranks: ranks, Count: 1, DType: d, Op: op}
				judge(t, team, slip, throughRankZero(t, slip, int(d)%2, call), wrong)
			}
		}
	}
}

func TestSlipsShowOnTheSmallestTeamAndOnALargeOne(t *testing.T) {
	for _, ranks := range []int{2, 300} {
		team := start(t, ranks)
		for _, c := range []struct {
			slip  string
			dtype coll.DType
			op    coll.Operator
			wrong bool
		}{
			{"lost rank", coll.BFloat16, coll.Sum, true},
			{"lost rank", coll.Float32, coll.Max, true},
			{"doubled rank", coll.Uint8, coll.LAnd, false},
			{"large divisor", coll.BFloat16, coll.Avg, true},
			{"early division", coll.Int8, coll.Avg, true},
			{"none", coll.Int8, coll.Avg, false},
		} {
			call := coll.Call{Ranks: ranks, Count: 1, DType: c.dtype, Op: c.op}
			judge(t, team, c.slip, throughRankZero(t, c.slip, 0, call), c.wrong)
		}
	}
}

func TestOtherCallsDoNotMakeUpForAMissingBarrier(t *testing.T) {
	nothing := &coll.Algorithm{Collective: coll.Barrier, Name: "nothing", Run: func(coll.Comm, coll.Args) {}}
	missing := testkit.Must(coll.Bind(nothing, coll.Call{Collective: coll.Barrier, Ranks: 4}, nil))(t)
	odd := coll.Call{Ranks: 4, Set: coll.ActiveSet{Start: 1, Stride: 2, Size: 2}}
	right := []*coll.Program{
		testkit.Must(bind("allreduce ring", coll.Call{Ranks: 4, Count: 8}, nil))(t),
		testkit.Must(bind("barrier knomial", coll.Call{Ranks: 4}, nil))(t),
		testkit.Must(bind("barrier knomial", odd, nil))(t),
	}
	for _, other := range right {
		wantFault(t, testkit.Must(coll.Together(other, missing))(t), "leaves the barrier without having heard")
	}
	judge(t, start(t, 4), "none", testkit.Must(coll.Together(right...))(t), false)
}

func TestTheCataloguePassesOnCoarseData(t *testing.T) {
	const ranks = 6
	team := start(t, ranks)
	for _, call := range []coll.Call{
		{DType: coll.Int8, Op: coll.Avg}, {DType: coll.BFloat16, Op: coll.Avg, InPlace: true},
		{DType: coll.Int32, Op: coll.Avg, InPlace: true, MPILayout: true}, {DType: coll.Uint16, Op: coll.Min},
	} {
		call.Ranks, call.Count = ranks, 13
		call.Nodes = coll.BlockNodes(ranks, 2)
		for _, alg := range algos.Registry().All() {
			call.Collective = alg.Collective
			if p, err := coll.Bind(alg, call, nil); err == nil && alg.Collective.HasInPlace() {
				judge(t, team, "none", p, false)
			}
		}
	}
}
