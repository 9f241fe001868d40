package sim_test

import (
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

var registry = algos.Registry()

func bind(tb testing.TB, name string, call coll.Call, settings coll.Settings) *coll.Program {
	tb.Helper()
	return testkit.Must(coll.Bind(testkit.Must(registry.Find(call.Collective, name))(tb), call, settings))(tb)
}

// parse returns a uniform model or a preset.
func parse(tb testing.TB, text string) model.Model {
	tb.Helper()
	if m, err := model.Preset(text); err == nil {
		return m
	}
	return testkit.Must(model.Parse(text))(tb)
}

// BenchmarkEngine is for profiling. The figures beside LogGOPSim come from the bench folder.
func BenchmarkEngine(b *testing.B) {
	const loggp = "loggp:L=2500,o=1500,g=1000,G=6,O=0,S=65535"
	for _, c := range []struct {
		title, name, model string
		call               coll.Call
		settings           coll.Settings
	}{
		{"ring", "ring", loggp, coll.Call{Collective: coll.Allreduce, Ranks: 1024, Count: 1 << 18},
			coll.Settings{"bidir": 0}},
		{"butterfly", "knomial", loggp, coll.Call{Collective: coll.Allreduce, Ranks: 1 << 16, Count: 2},
			coll.Settings{"radix": 2}},
		{"bcast", "knomial", loggp, coll.Call{Collective: coll.Bcast, Ranks: 1 << 20, Count: 2}, coll.Settings{"radix": 2}},
		{"rendezvous", "ring", "loggp", coll.Call{Collective: coll.Allreduce, Ranks: 512, Count: 1 << 24}, nil},
		{"hockney", "ring", "hockney:alpha=1us,beta=1",
			coll.Call{Collective: coll.Allreduce, Ranks: 512, Count: 1 << 18}, nil},
		{"infiniband", "ring", "infiniband", coll.Call{Collective: coll.Allreduce, Ranks: 512, Count: 1 << 18}, nil},
		{"ethernet", "pairwise", "ethernet", coll.Call{Collective: coll.Alltoall, Ranks: 512, Count: 1 << 14}, nil},
		{"sends=1", "pairwise", loggp, coll.Call{Collective: coll.Alltoall, Ranks: 1000, Count: 2},
			coll.Settings{"posts": 1}},
		{"sends=1000", "pairwise", loggp, coll.Call{Collective: coll.Alltoall, Ranks: 1000, Count: 2},
			coll.Settings{"posts": 1000}},
	} {
		b.Run(c.title, func(b *testing.B) {
			p := bind(b, c.name, c.call, c.settings)
			m := parse(b, c.model)
			messages := int64(0)
			for b.Loop() {
				messages += testkit.Must(sim.Run(b.Context(), p, m, sim.Options{Threads: 1}))(b).Messages
			}
			b.ReportMetric(float64(b.Elapsed())/float64(messages), "ns/message")
		})
	}
}
