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
	active := map[int]flow.ID{}
	ends := make([]float64, len(flows))
	for len(order)+len(active) > 0 {
		now, rates := s.Next(), map[int]float64{}
		for i, id := range active {
			rates[i] = s.Rate(id)
		}
		check(rates)
		if len(order) > 0 {
			now = min(now, flows[order[0]].start)
		}
		s.Advance(now, func(number int32, _ bool) {
			ends[number] = now
			delete(active, int(number))
		})
		for ; len(order) > 0 && flows[order[0]].start == now; order = order[1:] {
			f := flows[order[0]]
			active[order[0]] = s.Start(int32(order[0]), f.route, f.bytes, f.limit)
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
	table := flow.NewTimetable([]float64{1})
	table.Add(7, 4, []int32{0}, 2, 1)
	table.Add(3, 0, []int32{0}, 10, 1)
	table.Add(5, 20, []int32{0}, 1, 0.5)
	got := endings(table)
	if want := map[int32]ending{7: {8, true}, 3: {12, true}, 5: {22, false}}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// A link of its own, with room to spare, keeps a flow out of any bundle and changes nothing else.
func TestFlowsEndInBundlesAsTheyDoApart(t *testing.T) {
	const links, flows = 5, 60
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 5))
		capacities := slices.Repeat([]float64{1e3}, links+flows)
		for i := range links {
			capacities[i] = 1 + 9*random.Float64()
		}
		together, apart := flow.NewTimetable(capacities), flow.NewTimetable(capacities)
		for i := range int32(flows) {
			route := pick(random, []int32{0}, []int32{0, 1}, []int32{1, 2}, []int32{0, 1, 2, 3, 4}, []int32{0, 1, 2, 3})
			at, bytes := pick(random, 0, 10, 80*random.Float64()), pick(random, 1, 0.1+9*random.Float64())
			limit := pick(random, 0.7, 0.7, 30)
			together.Add(i, at, route, bytes, limit)
			apart.Add(i, at, append(route, links+i), bytes, limit)
		}
		got, want := endings(together), endings(apart)
		if len(got) != flows || !maps.EqualFunc(got, want, func(a, b ending) bool {
			return a.slowed == b.slowed && math.Abs(a.at-b.at) < 1e-9
		}) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

type ending struct {
	at     float64
	slowed bool
}

func endings(table *flow.Timetable) map[int32]ending {
	all := map[int32]ending{}
	for now := table.Next(); !math.IsInf(now, 1); now = table.Next() {
		table.Advance(now, func(number int32, at float64, slowed bool) { all[number] = ending{at, slowed} })
	}
	return all
}
