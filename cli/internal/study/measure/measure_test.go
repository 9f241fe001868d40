package measure_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/cli/internal/study/measure"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/real"
	"github.com/collsim/collsim/sim"
)

// simulated is a team on which every run takes what a model says, times the next of some factors.
type simulated struct {
	model.LogGP
	hosts   []int
	factors []float64
}

func (s *simulated) Leads() bool              { return true }
func (s *simulated) Agree(v int) (int, error) { return v, nil }
func (s *simulated) Info() real.Info          { return real.Info{Hosts: s.hosts} }

func (s *simulated) Run(programs []*coll.Program, o real.Options) (results []real.Result, err error) {
	factor := 1.0
	if o.Timeline { // the search for the eager limit asks when the first send ends
		ops := programs[0].Stored().Programs[0].Ops
		times := make([]real.Interval, len(ops))
		times[0].End = time.Duration(max(int64(4*ops[0].Len())-s.EagerLimit, 0))
		return []real.Result{{Timeline: [][]real.Interval{times}}}, nil
	} else if len(s.factors) > 0 {
		factor, s.factors = s.factors[0], s.factors[1:]
	}
	for _, p := range programs {
		r, err := sim.Run(context.Background(), p, s.LogGP, sim.Options{})
		if err != nil {
			return nil, err
		}
		results = append(results, real.Result{Median: time.Duration(factor * r.Time.Nanoseconds())})
	}
	return results, nil
}

func validation(t *testing.T, ranks int, nodes []int, names ...string) *measure.Validation {
	var contenders []compare.Contender
	for _, name := range names {
		alg := testkit.Must(algos.Registry().Find(coll.Allreduce, name))(t)
		contenders = append(contenders, compare.Contender{Label: name, Bind: func(c coll.Call) (*coll.Program, error) {
			return coll.Bind(alg, c, nil)
		}})
	}
	var calls []coll.Call
	for count := 1; count <= 1<<18; count *= 8 {
		calls = append(calls, coll.Call{Collective: coll.Allreduce, Ranks: ranks, Count: count, Nodes: nodes})
	}
	return testkit.Must(measure.NewValidation(contenders, calls))(t)
}

func near(got, want float64) bool { return math.Abs(got/want-1) < 0.05 }

func TestCalibrationRecoversAKnownMachine(t *testing.T) {
	truth := model.LogGP{Latency: 2 * model.Microsecond, Overhead: 300 * model.Nanosecond, Gap: 900 * model.Nanosecond,
		ByteGap: 100, EagerLimit: 5000, Gamma: 70, Copy: 40}
	v := validation(t, 2, []int{0, 1}, "ring", "knomial", "dbt", "ompi_basic_linear", "ompi_ring")
	// One run in three is disturbed.
	team := &simulated{LogGP: truth, hosts: []int{0, 1}, factors: []float64{1, 3, 1}}
	m := testkit.Must(measure.Calibrate(t.Context(), team,
		measure.Settings{Runs: 3, Largest: 16 << 20, Name: "found", Beside: v}))(t).Machine
	tier := m.Tiers[model.Network]
	small, large := tier.At(8), tier.At(1<<20)
	if tier.EagerLimit != truth.EagerLimit || m.Tiers[model.Node] != nil || m.RanksPerNode != 1 {
		t.Errorf("S is %d, on a machine with %d ranks a node", tier.EagerLimit, m.RanksPerNode)
	}
	for name, c := range map[string][2]float64{
		"o":      {float64(small.Overhead), float64(truth.Overhead)},
		"g":      {float64(small.Gap), float64(truth.Gap)},
		"G":      {float64(large.ByteGap) * tier.BySize.Wire.At(1<<20), float64(truth.ByteGap)},
		"reduce": {float64(m.Reduce), float64(truth.Gamma)}, "copy": {float64(m.Copy), float64(truth.Copy)},
	} {
		if !near(c[0], c[1]) {
			t.Errorf("%s is %v ps, and was %v", name, c[0], c[1])
		}
	}
	if err := v.Predict(t.Context(), m); err != nil {
		t.Fatal(err)
	}
	if miss, spread := v.Medians(); miss > 0.02 || !near(spread, 2) || v.Unsupported != 1 {
		t.Errorf("the median error is %v and the spread %v, with %d calls left out", miss, spread, v.Unsupported)
	}
}

func TestTwoHostsGiveTwoTiers(t *testing.T) {
	team := &simulated{LogGP: model.Default(), hosts: []int{0, 0, 1, 1}}
	team.EagerLimit = model.Unlimited
	m := testkit.Must(measure.Calibrate(t.Context(), team,
		measure.Settings{Runs: 1, Largest: 4 << 10, Name: "found"}))(t).Machine
	if m.Tiers[model.Node] == nil || m.Tiers[model.Network].EagerLimit != model.Unlimited || m.RanksPerNode != 2 ||
		m.Nodes != 0 {
		t.Errorf("the machine is %+v", m)
	}
}

func TestWinners(t *testing.T) {
	for want, other := range map[measure.Outcome]measure.Trial{
		measure.Won:  {Predicted: 11, Measured: 101},
		measure.Tied: {Predicted: 11, Measured: 96, Spread: 0.05},
		measure.Lost: {Predicted: 11, Measured: 96, Spread: 0.03},
	} {
		race := measure.Race{Trials: []*measure.Trial{&other, {Predicted: 10, Measured: 100}}}
		if predicted, _, got := race.Winners(); got != want || predicted != race.Trials[1] {
			t.Errorf("against %+v the predicted winner has %s, want %s", other, got, want)
		}
	}
}

// onGPUs is a team in which local work on a GPU takes 10 µs and 1 ps a byte,
// and 15 times that while another rank uses it.
type onGPUs struct {
	simulated
	devices []int
}

func (g *onGPUs) Info() real.Info { return real.Info{Hosts: g.hosts, Devices: g.devices} }

func (g *onGPUs) Run(programs []*coll.Program, o real.Options) ([]real.Result, error) {
	results, err := g.simulated.Run(programs, o)
	for i := range results {
		ranks := programs[i].Stored().Programs
		if op := ranks[0].Ops[0]; ranks[0].Scratch[0].Memory == coll.CUDA && len(ranks[0].Ops) == 1 {
			results[i].Median = 10*time.Microsecond + time.Duration(4*op.Len()/1000)
			if ranks[1].Ops != nil && g.devices[0] == g.devices[1] {
				results[i].Median *= 15
			}
		}
	}
	return results, err
}

func TestRanksOnOneGPUAreMeasuredOneAtATime(t *testing.T) {
	for _, c := range []struct {
		devices []int
		largest int
		note    string
	}{
		{[]int{0, 0}, 16 << 20, "two ranks shared one GPU"},
		{[]int{0, 1}, 16 << 20, ""},
		{[]int{0, 1}, 4 << 10, "its rates cannot be trusted"},
	} {
		team := &onGPUs{simulated{LogGP: model.Default(), hosts: []int{0, 0}}, c.devices}
		settings := measure.Settings{Runs: 1, Largest: c.largest, Device: true, Name: "found"}
		m := testkit.Must(measure.Calibrate(t.Context(), team, settings))(t).Machine
		if m.GPU.Launch != 10*model.Microsecond || c.largest > 1<<20 && !near(float64(m.GPU.Reduce), 1) {
			t.Errorf("on GPUs %v a launch takes %v, and a byte %v", c.devices, m.GPU.Launch, m.GPU.Reduce)
		}
		if !strings.Contains(m.Source, c.note) || strings.Contains(m.Source, "trusted") != (c.note != "") {
			t.Errorf("on GPUs %v the notes are %q, want %q", c.devices, m.Source, c.note)
		}
	}
}
