package flow_test

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/sim/internal/flow"
)

type testFlow struct {
	route               []int32
	start, bytes, limit float64
}

// solve returns when each flow ends. It calls check whenever rates have changed.
func solve(capacities []float64, flows []testFlow, check func(rates map[int]float64)) []float64 {
	order := make([]int, len(flows))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(flows[a].start, flows[b].start) })
	s := flow.New(capacities)
	active := map[flow.ID]int{}
	ends := make([]float64, len(flows))
	for len(order)+len(active) > 0 {
		now, rates := s.Next(), map[int]float64{}
		for id, i := range active {
			rates[i] = s.Rate(id)
		}
		check(rates)
		if len(order) > 0 {
			now = min(now, flows[order[0]].start)
		}
		s.Advance(now, func(id flow.ID, _ bool) {
			ends[active[id]] = now
			delete(active, id)
		})
		for ; len(order) > 0 && flows[order[0]].start == now; order = order[1:] {
			f := flows[order[0]]
			active[s.Start(f.route, f.bytes, f.limit)] = order[0]
		}
	}
	return ends
}

func TestSimGridFlows(t *testing.T) {
	type recording struct {
		Name  string
		Links []struct {
			Name      string
			Bandwidth float64
		}
		Flows []struct {
			Bytes, Start, Finish float64
			Route                []string
		}
	}
	all := testkit.Recordings[recording](t, "simgrid-flows.jsonl.gz")
	if path := os.Getenv("COLLSIM_SIMGRID_FLOWS"); path != "" {
		all = testkit.Lines[recording](t, path)
	}
	if len(all) == 0 {
		t.Fatal("there are no recordings")
	}
	for _, r := range all {
		capacities := []float64{}
		links := map[string]int32{}
		flows := make([]testFlow, len(r.Flows))
		for i, l := range r.Links {
			capacities, links[l.Name] = append(capacities, l.Bandwidth), int32(i)
		}
		for i, f := range r.Flows {
			flows[i] = testFlow{start: f.Start, bytes: f.Bytes, limit: math.Inf(1)}
			for _, name := range f.Route {
				flows[i].route = append(flows[i].route, links[name])
			}
		}
		for i, got := range solve(capacities, flows, func(map[int]float64) {}) {
			if want := r.Flows[i].Finish; math.Abs(got-want) > 1e-9*want || math.IsNaN(got) {
				t.Errorf("%s: flow %d ends at %v s, want %v", r.Name, i, got, want)
			}
		}
	}
	t.Logf("%d recordings", len(all))
}

// An allocation is max-min fair exactly if no link is overfull, and every flow
// is at its limit or has the highest rate on a full link.
func TestRatesAreMaxMinFairAtEveryInstant(t *testing.T) {
	const slack = 1e-9
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 3))
		capacities, flows := make([]float64, 1+random.IntN(30)), make([]testFlow, 1+random.IntN(80))
		for i := range capacities {
			capacities[i] = pick(random, 1, 1, 2, 0.1+3*random.Float64())
		}
		for i := range flows {
			flows[i] = testFlow{start: float64(random.IntN(20)), bytes: float64(1 + random.IntN(9)),
				limit: pick(random, 0.2, 1, 1, math.Inf(1))}
			for _, link := range random.Perm(len(capacities))[:1+random.IntN(min(5, len(capacities)))] {
				flows[i].route = append(flows[i].route, int32(link))
			}
		}
		solve(capacities, flows, func(rates map[int]float64) {
			load, highest := make([]float64, len(capacities)), make([]float64, len(capacities))
			for i, rate := range rates {
				for _, link := range flows[i].route {
					load[link], highest[link] = load[link]+rate, max(highest[link], rate)
				}
			}
			for link, c := range capacities {
				if load[link] > c+slack {
					t.Fatalf("seed %d: link %d carries %v of %v", seed, link, load[link], c)
				}
			}
			for i, rate := range rates {
				held := slices.ContainsFunc(flows[i].route, func(l int32) bool {
					return load[l] > capacities[l]-slack && rate > highest[l]-slack
				})
				if rate > flows[i].limit || !held && rate < flows[i].limit {
					t.Fatalf("seed %d: nothing explains the rate %v of flow %d", seed, rate, i)
				}
			}
		})
	}
}

func pick[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func TestATimetableStartsFlowsWhenTheyAreDue(t *testing.T) {
	type ending struct {
		at     float64
		slowed bool
	}
	table := flow.NewTimetable([]float64{1})
	table.Add(7, 4, []int32{0}, 2, 1)
	table.Add(3, 0, []int32{0}, 10, 1)
	table.Add(5, 20, []int32{0}, 1, 0.5)
	got := map[int32]ending{}
	for now := table.Next(); !math.IsInf(now, 1); now = table.Next() {
		table.Advance(now, func(number int32, at float64, slowed bool) { got[number] = ending{at, slowed} })
	}
	if want := map[int32]ending{7: {8, true}, 3: {12, true}, 5: {22, false}}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
