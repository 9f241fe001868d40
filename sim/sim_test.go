package sim_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// custom binds a function as a bcast of count bytes.
func custom(t *testing.T, ranks, count int, run func(c coll.Comm, a coll.Args)) *coll.Program {
	t.Helper()
	alg := &coll.Algorithm{Collective: coll.Bcast, Name: "custom", Run: run}
	return testkit.Must(coll.Bind(alg, coll.Call{Collective: coll.Bcast, Ranks: ranks, Count: count, DType: coll.Uint8},
		nil))(t)
}

// flatBcast has the root post a send to every other rank at once.
func flatBcast(c coll.Comm, a coll.Args) {
	if c.Rank() > 0 {
		c.Wait(c.Recv(0, a.Dst))
		return
	}
	var sends []coll.Request
	for peer := 1; peer < c.Size(); peer++ {
		sends = append(sends, c.Send(peer, a.Dst))
	}
	c.Wait(sends...)
}

func TestTimesWorkedByHand(t *testing.T) {
	for _, c := range []struct {
		name, model string
		bytes       int
		want        []model.Time // ns
	}{
		{"eager", "loggp:L=2500,o=1500,g=1000,G=6", 1001, []model.Time{1500, 3000 + 2500 + 6000}},
		{"empty costs as one byte", "loggp:L=2500,o=1500,g=1000,G=6", 0, []model.Time{1500, 5500}},
		{"O above G", "loggp:L=100,o=10,G=1,O=3", 101, []model.Time{310, 20 + 100 + 300}},
		{"G above O", "loggp:L=100,o=10,G=3,O=1", 101, []model.Time{110, 20 + 100 + 300}},
		{"at the eager limit", "loggp:L=100,o=10,G=1,S=101", 101, []model.Time{10, 220}},
		{"rendezvous", "loggp:L=100,o=10,G=1,S=100", 101, []model.Time{240 + 10 + 100, 240 + 220}},
		{"the NIC spaces sends", "loggp:L=100,o=10,g=30,G=1", 11, []model.Time{20, 130, 170}},
		{"the CPU spaces sends", "loggp:L=100,o=50,g=30", 11, []model.Time{100, 200, 250}},
		{"one port out", "hockney:alpha=100,beta=2", 10, []model.Time{240, 120, 240}},
	} {
		for i := range c.want {
			c.want[i] *= model.Nanosecond
		}
		if got := finish(t, custom(t, len(c.want), c.bytes, flatBcast), parse(t, c.model)); !slices.Equal(got, c.want) {
			t.Errorf("%s: ranks finish at %v, want %v", c.name, got, c.want)
		}
	}
}

func TestCountsMessagesAndBytes(t *testing.T) {
	got := testkit.Must(sim.Run(t.Context(), custom(t, 4, 1<<20, flatBcast), model.Default(), sim.Options{}))(t)
	if got.Messages != 3 || got.Bytes != 3<<20 || got.Finish != nil {
		t.Errorf("got %+v, want 3 messages of 1 MiB, without those of the rendezvous", got)
	}
}

func TestFaultsSayWhoWaitsForWhom(t *testing.T) {
	sendFirst := func(c coll.Comm, a coll.Args) {
		c.Wait(c.Send(1-c.Rank(), a.Dst))
		c.Wait(c.Recv(1-c.Rank(), a.Dst))
	}
	for _, c := range []struct {
		name, model string
		run         func(c coll.Comm, a coll.Args)
		want        []string
	}{
		{"rendezvous cycle", "loggp:L=1,S=4", sendFirst, []string{"rank 0 waits", "rank 1 waits"}},
		{"hockney cycle", "hockney:alpha=1", sendFirst, []string{"rank 0 waits", "rank 1 waits"}},
		{"receive cycle", "loggopsim", func(c coll.Comm, a coll.Args) {
			c.Wait(c.Recv(1-c.Rank(), a.Dst))
		}, []string{"rank 0 waits", "rank 1 waits"}},
		{"never received", "loggp", func(c coll.Comm, a coll.Args) {
			c.Wait(c.Send(1, a.Dst))
		}, []string{"rank 0", "rank 1", "never"}},
		{"lengths differ", "loggp", func(c coll.Comm, a coll.Args) {
			a.Dst.Len -= c.Rank()
			flatBcast(c, a)
		}, []string{"rank 0 sends 8 bytes to rank 1, which receives 7"}},
	} {
		_, err := sim.Run(t.Context(), custom(t, 2, 8, c.run), parse(t, c.model), sim.Options{})
		fault, ok := errors.AsType[*sim.FaultError](err)
		if !ok || slices.ContainsFunc(c.want, func(s string) bool { return !strings.Contains(fault.Reason, s) }) {
			t.Errorf("%s: got %v, want a fault with %q", c.name, err, c.want)
		}
	}
	if got := finish(t, custom(t, 2, 8, sendFirst), parse(t, "loggp:L=1")); got[0] != model.Nanosecond {
		t.Errorf("eager sends do not hide the cycle: %v", got)
	}
}

func TestPanicNamesRankAndLine(t *testing.T) {
	_, err := sim.Run(t.Context(), custom(t, 5000, 8, func(c coll.Comm, a coll.Args) {
		if c.Rank() == 4321 { // one that the estimate does not sample
			c.Send(-1, a.Dst)
		}
	}), model.Default(), sim.Options{})
	if crash, ok := errors.AsType[*coll.PanicError](err); !ok || crash.Rank != 4321 ||
		!strings.Contains(crash.Site, "sim_test.go") {
		t.Errorf("got %v, want a panic of rank 4321 in this file", err)
	}
}

func TestRefusals(t *testing.T) {
	ring := func(ranks int) *coll.Program {
		return bind(t, "ring", coll.Call{Collective: coll.Allreduce, Ranks: ranks, Count: 1 << 20}, nil)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx  context.Context
		p    *coll.Program
		m    model.Model
		want string
	}{
		{t.Context(), ring(100000), model.Default(), "billion messages"},
		{t.Context(), ring(8), parse(t, "loggp:G=100s"), "check the model's units"},
		{t.Context(), ring(8), parse(t, "hockney:beta=100s"), "check the model's units"},
		{t.Context(), ring(8), model.LogGP{Latency: -1}, "negative"},
		{t.Context(), ring(8), nil, "no model"},
		{cancelled, ring(8), model.Default(), "canceled"},
	} {
		if _, err := sim.Run(c.ctx, c.p, c.m, sim.Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

func TestLogGOPSimRecordings(t *testing.T) {
	type recording struct {
		Name, Goal string
		Finish     []model.Time
		L          int
		Overhead   int `json:"o"`
		Gap        int `json:"g"`
		G, O, S    int
	}
	all := testkit.Recordings[recording](t, "loggopsim.jsonl.gz")
	if len(all) != 158 {
		t.Fatalf("there are %d recordings, want 158", len(all))
	}
	for _, r := range all {
		m := parse(t, fmt.Sprintf("loggopsim:L=%d,o=%d,g=%d,G=%d,O=%d,S=%d", r.L, r.Overhead, r.Gap, r.G, r.O,
			r.S)).(model.LogGOPSim)
		got := testkit.Must(sim.RunGOAL(t.Context(), strings.NewReader(r.Goal), r.Name, m, sim.Options{PerRank: true}))(t)
		if !slices.EqualFunc(got.Finish, r.Finish, func(ps, ns model.Time) bool { return ps == ns*model.Nanosecond }) {
			t.Errorf("%s: got %d ps, want %d ns", r.Name, got.Finish, r.Finish)
		}
	}
}

// The sample of ranks misses the one that posts everything, so the engine's arenas must grow.
func TestMoreMessagesInFlightThanEstimated(t *testing.T) {
	const busy, n = 4321, 300000
	p := custom(t, 5000, 1, func(c coll.Comm, a coll.Args) {
		var requests []coll.Request
		for i := 0; c.Rank() == busy && i < n; i++ {
			requests = append(requests, c.Recv(busy, a.Dst), c.Send(busy, a.Dst))
		}
		c.Wait(requests...)
	})
	if got := finish(t, p, parse(t, "loggp:L=5,o=1"))[busy]; got != 2*n*model.Nanosecond {
		t.Errorf("got %v, want the CPU's time for both ends of every message", got)
	}
}
