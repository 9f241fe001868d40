package sim_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

func TestPointerStandsForItsModel(t *testing.T) {
	p := custom(t, 4, 1000, flatBcast)
	loggp, hockney := model.Default(), model.Hockney{Alpha: 1000, Beta: 2}
	loggopsim := parse(t, "loggopsim").(model.LogGOPSim)
	for pointer, value := range map[model.Model]model.Model{&loggp: loggp, &hockney: hockney, &loggopsim: loggopsim} {
		if got, want := run(t, p, pointer).Time, run(t, p, value).Time; got != want || got == 0 {
			t.Errorf("a %T gives %v, and its model %v", pointer, got, want)
		}
		got, want := testkit.Must(sim.Estimate(p, pointer))(t), testkit.Must(sim.Estimate(p, value))(t)
		if got != want {
			t.Errorf("a %T is estimated at %v, and its model at %v", pointer, got, want)
		}
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	type own struct{ model.LogGP }
	p := custom(t, 4, 1000, flatBcast)
	for _, c := range []struct {
		p    *coll.Program
		m    model.Model
		want string
	}{
		{p, nil, "no model"},
		{p, (*model.LogGP)(nil), "no model"},
		{p, (*model.Hockney)(nil), "no model"},
		{p, (*model.LogGOPSim)(nil), "no model"},
		{p, (*model.Machine)(nil), "no model"},
		{p, own{model.Default()}, "that it embeds"},
		{p, &own{}, "that it embeds"},
		{p, &model.LogGP{Latency: -1}, "negative"},
		{p, model.Hockney{Beta: model.PerByte(math.NaN())}, "beta"},
		{p, &model.Machine{}, "tier"},
		{p, &model.Machine{Tiers: model.Tiers{model.Network: {}}}, "tier"},
		{nil, model.Default(), "no program"},
		{&coll.Program{}, model.Default(), "no program"},
	} {
		_, err := sim.Run(t.Context(), c.p, c.m, sim.Options{})
		wantError(t, err, c.want)
		_, err = sim.Estimate(c.p, c.m)
		wantError(t, err, c.want)
	}
	_, err := sim.Cost(t.Context(), nil)
	wantError(t, err, "no program")
	_, err = sim.RunGOAL(t.Context(), nil, "none", model.LogGOPSim{}, sim.Options{})
	wantError(t, err, "no GOAL file")
	_, err = sim.Run(t.Context(), p, model.Default(), sim.Options{Threads: -1})
	wantError(t, err, "-1 threads")
}

func TestALongerReceiveCostsAsItsMessage(t *testing.T) {
	sizes := func(sent, expected int) *coll.Program {
		alg := &coll.Algorithm{Collective: coll.Bcast, Name: "custom", LongerReceives: true}
		alg.Run = func(c coll.Comm, a coll.Args) {
			if c.Rank() == 0 {
				c.Send(1, a.Dst.Slice(0, sent))
			} else {
				c.Recv(0, a.Dst.Slice(0, expected))
			}
		}
		return testkit.Must(coll.Bind(alg, coll.Call{Collective: coll.Bcast, Ranks: 2, Count: 1 << 20}, nil))(t)
	}
	m := model.Default()
	if got, want := run(t, sizes(5, 1<<20), m).Time, run(t, sizes(5, 5), m).Time; got != want {
		t.Errorf("it takes %v, want %v", got, want)
	}
	if _, err := sim.Run(t.Context(), sizes(6, 5), m, sim.Options{}); err == nil {
		t.Error("a receive that is too short passes")
	}
}

func TestTheEstimateCountsTheLinksOfAGraph(t *testing.T) {
	const cables = 5000
	m := machine(t)
	p := messages(t, 2, [3]int{0, 1, 100})
	without := testkit.Must(sim.Estimate(p, m))(t).Bytes
	m.Topology = model.Topology{Shape: model.Graph, Links: slices.Repeat([]model.Link{{A: "node0", B: "node1"}}, cables)}
	// The solver alone keeps 64 bytes for each direction of a cable.
	if with := testkit.Must(sim.Estimate(p, m))(t).Bytes; with < without+2*64*cables {
		t.Errorf("the estimate is %v bytes with the graph, and %v without", with, without)
	}
}
