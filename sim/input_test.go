package sim_test

import (
	"math"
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
