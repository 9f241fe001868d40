package tune_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

// timeTrials returns the table of a job that has timed the finalists of a request, once for each time of a function.
func timeTrials(t *testing.T, r tune.Request, times func(trial *tune.Trial, ranks, bytes int) []float64) (
	rows []tune.Measurement,
) {
	t.Helper()
	r.WantsTrials = true
	loader := target.Loader{Registry: registry}
	for _, trial := range run(t, r).Trials {
		kind := testkit.Must(coll.ParseCollective(trial.Collective))(t)
		bind := testkit.Must(loader.Find(kind, trial.Label))(t).Bind
		for _, team := range trial.Teams {
			for _, bytes := range team.Sizes {
				for _, time := range times(&trial, team.Ranks, bytes) {
					rows = append(rows, tune.Measurement{
						Line: len(rows) + 2, Collective: kind, Label: trial.Label, Bind: bind, Ranks: team.Ranks,
						Bytes: bytes, Nanoseconds: time,
					})
				}
			}
		}
	}
	return rows
}

func measuredRequests(t *testing.T) []tune.Request {
	ompi := only(request(t, slowCPU, 4096, 6), coll.Allreduce, coll.Scatter, coll.Barrier)
	ompi.Library = tune.OpenMPI
	han := only(onNodes(t, "ethernet", 3, 1024, 6), coll.Allreduce)
	han.Library = tune.OpenMPI5
	return []tune.Request{
		ompi, han, only(request(t, slowCPU, 4096, 6), coll.Allreduce, coll.Bcast, coll.Barrier),
		only(onNodes(t, "ethernet", 4, 2048, 8), coll.Allreduce),
	}
}

func TestMeasurementsThatAgreeKeepTheGains(t *testing.T) {
	for _, r := range measuredRequests(t) {
		before := run(t, r)
		r.Measured = timeTrials(t, r, func(trial *tune.Trial, ranks, bytes int) []float64 {
			return []float64{timeOf(t, r, &tune.Table{Collective: trial.Collective, Ranks: ranks}, trial.Label, bytes/4)}
		})
		after := run(t, r)
		for i, table := range after.Tables {
			for j, p := range table.Points {
				if was := before.Tables[i].Points[j]; !p.Measured || p.Gain < was.Gain/1.051 {
					t.Errorf("%s: measured, %+v\nwas %+v", table.Collective, p, was)
				}
			}
		}
		if notes := fmt.Sprint(after.Notes); !before.Gains() || strings.Contains(notes, "not used") {
			t.Errorf("the tuning for %s gains nothing, or has the notes %s", before.Library.Name, notes)
		}
	}
}

func TestWhatMeasuresNoBetterIsDropped(t *testing.T) {
	// The same, too little gain, slower, failed, and one lucky run.
	others := [][]float64{{1000}, {970}, {2000}, nil, {500, 1000, 1000}}
	for _, r := range measuredRequests(t)[:3] {
		turn := 0
		r.Measured = timeTrials(t, r, func(trial *tune.Trial, _, _ int) []float64 {
			if trial.Forced == "default" {
				return []float64{1000}
			}
			turn++
			return others[turn%len(others)]
		})
		if result := run(t, r); result.Gains() || strings.Contains(result.Settings(), "UCC_") {
			t.Errorf("the settings are\n%s", result.Settings())
		}
	}
}

func TestMeasurementsOverruleTheModel(t *testing.T) {
	r := only(request(t, "hockney:alpha=1us,beta=1ns", 256<<10, 32), coll.Allreduce)
	r.Library = tune.OpenMPI
	r.Ranks, r.Collectives = nil, nil
	loader := target.Loader{Registry: registry}
	add := func(label string, bytes int, times ...float64) {
		for _, time := range times {
			r.Measured = append(r.Measured, tune.Measurement{
				Line: len(r.Measured) + 2, Collective: coll.Allreduce, Label: label, Ranks: 32, Bytes: bytes,
				Bind: testkit.Must(loader.Find(coll.Allreduce, label))(t).Bind, Nanoseconds: time,
			})
		}
	}
	// The model gives recursive doubling 128 to 1416 bytes, and has no use for the linear one.
	add("ompi_default", 256, 100)
	add("ompi_recursive_doubling", 256, 100)
	for bytes, time := range map[int]float64{16 << 10: 200, 32 << 10: 50, 64 << 10: 50, 128 << 10: 200} {
		add("ompi_default", bytes, 100)
		add("ompi_basic_linear", bytes, time)
	}
	add("ompi_ring", 64<<10, 10)
	add("ompi_default", 256<<10, 100, 300, 300) // two disturbed runs
	add("ompi_basic_linear", 256<<10, 90, 100, 100)
	result := run(t, r)
	ranges := result.Tables[0].Ranges
	if len(ranges) != 3 || ranges[1].Label != "ompi_basic_linear" || ranges[1].Bytes != 32<<10 ||
		ranges[2].Bytes/1024/4 != 88/4 {
		t.Errorf("the ranges are %+v", ranges)
	}
	points := result.Tables[0].PointsIn(1)
	if !slices.ContainsFunc(points, func(p tune.Point) bool { return p.Time == 50 && p.Gain == 2 && p.Measured }) {
		t.Errorf("the points are %+v", points)
	}
	if notes := fmt.Sprint(result.Notes); !strings.Contains(notes, "line 12 is not used, for being of a variant") {
		t.Errorf("the notes are %s", notes)
	}
	r.Ranks = []int{8}
	if _, err := tune.Run(t.Context(), r); err == nil || !strings.Contains(err.Error(), "another collective, team") {
		t.Errorf("a table of another team gives %v", err)
	}
}

func TestTunedsOwnChoiceIsLabelledBySize(t *testing.T) {
	r := only(onNodes(t, "infiniband", 3, 32<<10, 6), coll.Allreduce)
	r.Library, r.WantsTrials = tune.OpenMPI5, true
	own := testkit.Must(registry.Find(coll.Allreduce, "ompi_default"))(t)
	seen := 0
	for _, trial := range run(t, r).Trials {
		for _, size := range trial.Teams[0].Sizes {
			if trial.Forced != "tuned" {
				continue
			}
			seen++
			call := coll.Call{Collective: coll.Allreduce, Ranks: 6, Count: size / 4, DType: coll.Float32}
			p := testkit.Must(coll.Bind(own, call, nil))(t)
			if picked, _ := p.Parts()[0].Choice(); picked != trial.Label {
				t.Errorf("at %d bytes tuned runs %s, not %s", size, picked, trial.Label)
			}
		}
	}
	if seen == 0 {
		t.Error("tuned's own choice is no finalist")
	}
}

func TestAGainWithinTheMarginGetsNoRule(t *testing.T) {
	r := only(onNodes(t, "ethernet", 4, 32<<10, 8), coll.Allreduce)
	sure := run(t, r).Tables[0].Points
	r.Model.(*model.Machine).Uncertainty = &model.Uncertainty{Error: 1.5, Ranks: 16, Nodes: 4, Bytes: 1 << 20}
	margin := math.Pow(1.5, 0.84/1.28)
	kept, dropped := 0, 0
	for i, p := range run(t, r).Tables[0].Points {
		switch was := sure[i].Gain; {
		case math.Abs(p.High/p.Time-1.5) > 1e-3 || math.Abs(p.Margin-margin) > 1e-9:
			t.Errorf("the doubt is wrong in %+v", p)
		case was > margin && p.Gain >= margin:
			kept++
		case was < margin && p.Gain == 1:
			if was > 1 {
				dropped++
			}
		default:
			t.Errorf("a gain of %g becomes %+v", was, p)
		}
	}
	if kept == 0 || dropped == 0 {
		t.Errorf("%d gains are kept and %d dropped, want some of each", kept, dropped)
	}
}
