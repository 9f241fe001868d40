package tune_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// Networks on which different algorithms win.
const (
	slowCPU = "loggp:L=200ns,o=600ns,g=100ns,G=0.2ns,S=4096,gamma=0.3ns,copy=0.05ns"
	hockney = "hockney:alpha=1us,beta=1ns,gamma=1ns"
	farAway = "loggp:L=3us,o=100ns,g=50ns,G=0.1ns,S=16384,gamma=0.1ns,copy=0.05ns"
)

var registry = algos.Registry()

func request(t *testing.T, network string, largest int, ranks ...int) tune.Request {
	t.Helper()
	r := tune.Request{Registry: registry, Model: testkit.Must(model.Parse(network))(t), Ranks: ranks, Stage: algos.Staged,
		Call: coll.Call{DType: coll.Float32}}
	for size := 8; size <= largest; size *= 2 {
		r.Sizes = append(r.Sizes, size)
	}
	return r
}

// favouring returns a registry in which all algorithms but the named take four times as long.
func favouring(t *testing.T, names ...string) *coll.Registry {
	t.Helper()
	r := algos.Registry()
	for _, alg := range r.All() {
		if run := alg.Run; !slices.Contains(names, alg.Name) {
			alg.Run = func(c coll.Comm, a coll.Args) {
				for range 4 {
					run(c, a)
				}
			}
		}
	}
	return r
}

func run(t *testing.T, r tune.Request) *tune.Result {
	t.Helper()
	return testkit.Must(tune.Run(t.Context(), r))(t)
}

// program binds a label as the compare command would.
func program(t *testing.T, r tune.Request, table *tune.Table, label string, count int) *coll.Program {
	t.Helper()
	call := r.Call
	call.Collective, call.Ranks = testkit.Must(coll.ParseCollective(table.Collective))(t), table.Ranks
	call.InPlace = call.InPlace && call.Collective.HasInPlace()
	if call.Collective.HasData() {
		call.Count = count
	}
	if machine, ok := r.Model.(*model.Machine); ok {
		call.Nodes = testkit.Must(machine.Place(call.Ranks))(t)
	}
	loader := target.Loader{Registry: registry}
	p, err := testkit.Must(loader.Find(call.Collective, label))(t).Bind(call)
	if _, refused := errors.AsType[*coll.UnsupportedError](err); refused && label == "ompi_han" {
		return program(t, r, table, "ompi_default", count)
	}
	return testkit.Must(p, err)(t)
}

// untuned returns the algorithm that stands for a library without settings.
func untuned(r tune.Request, table *tune.Table) string {
	if r.Library == tune.OpenMPI5 && table.Collective != "alltoall" && table.Collective != "reduce_scatter" {
		return "ompi_han"
	}
	return cmp.Or(r.Library, tune.UCC).Default
}

// onNodes returns a request for a preset with some changes.
func onNodes(t *testing.T, preset string, ppn, largest int, ranks ...int) tune.Request {
	t.Helper()
	r := request(t, hockney, largest, ranks...)
	r.Model = testkit.Must(testkit.Must(model.Preset(preset))(t).With(fmt.Sprint("ranks_per_node=", ppn)))(t)
	return r
}

var allPromises = []tune.Promise{tune.Commutative, tune.SameTypes}

func timeOf(t *testing.T, r tune.Request, table *tune.Table, label string, count int) float64 {
	t.Helper()
	return testkit.Must(sim.Run(t.Context(), program(t, r, table, label, count), r.Model,
		sim.Options{}))(t).Time.Nanoseconds()
}

// An edge is a count at one end of a range.
type edge struct {
	table *tune.Table
	label string
	count int
}

// runs returns the name of what runs at the edge.
func (e edge) runs(r tune.Request) string { return cmp.Or(e.label, untuned(r, e.table)) }

// edges returns the first and the last count of every range of a team; the last
// range ends at largest. Counts are multiples of what step returns.
func edges(result *tune.Result, ranks, largest int, step func(*tune.Table) int) (all []edge) {
	for i := range result.Tables {
		table := &result.Tables[i]
		for j := 0; j < len(table.Ranges) && table.Ranks == ranks; j++ {
			first, last := max(table.Ranges[j].Bytes/4, step(table)), largest/4/step(table)*step(table)
			if j+1 < len(table.Ranges) {
				last = table.Ranges[j+1].Bytes/4 - step(table)
			}
			x := table.Ranges[j]
			all = append(all, edge{table, x.Label, first}, edge{table, x.Label, max(first, last)})
		}
	}
	return all
}

func anyCount(*tune.Table) int { return 1 }

// traffic has the messages and the bytes between two different ranks.
type traffic map[[2]int][2]int

func (all traffic) add(from, to, messages, bytes int) {
	if sum := all[[2]int{from, to}]; from != to {
		all[[2]int{from, to}] = [2]int{sum[0] + messages, sum[1] + bytes}
	}
}

func trafficOf(t *testing.T, p *coll.Program) traffic {
	t.Helper()
	all := traffic{}
	for rank := range p.Ranks() {
		recorder := coll.Recorder{Visit: func(op *coll.Op) {
			if op.Kind == coll.OpSend {
				all.add(rank, op.Peer, 1, 4*op.A.Len)
			}
		}}
		if err := recorder.Record(p, rank); err != nil {
			t.Fatal(err)
		}
	}
	return all
}
