package sim_test

import (
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/plots"
	"github.com/collsim/collsim/sim"
)

var updateNCCL = flag.Bool("update-nccl", false, "simulate every row of the nccl-tests tables, and redraw their plot")

// predictionsFile keeps the predicted microseconds of all rows, since the largest take minutes to simulate.
const predictionsFile = "testdata/nccl_predictions.json"

// An ncclRow is one measurement of nccl-tests, out of place.
type ncclRow struct {
	machine             string
	kind                coll.Collective
	nodes, ranks, bytes int
	measured            float64 // µs
}

func (r ncclRow) curve() string {
	return fmt.Sprintf("%s %d × %d", r.machine, r.nodes, r.ranks/r.nodes)
}
func (r ncclRow) key() string { return fmt.Sprintf("%v %s %d", r.kind, r.curve(), r.bytes) }

func ncclRows(t *testing.T) (rows []ncclRow) {
	for _, name := range []string{"h100_1node_all_sizes", "h100_1and2nodes", "h100_10nodes", "a100_sophia_2nodes"} {
		text := testkit.Must(os.ReadFile(testkit.Shared(t, "oracles", "nccl-tests", name+".csv")))(t)
		for _, cells := range testkit.Must(csv.NewReader(strings.NewReader(string(text))).ReadAll())(t)[1:] {
			if cells[0] == "sendrecv" {
				continue
			}
			number := func(i int) int { return testkit.Must(strconv.Atoi(cells[i]))(t) }
			rows = append(rows, ncclRow{
				machine: name[:4], kind: testkit.Must(coll.ParseCollective(strings.Replace(cells[0], "all_", "all", 1)))(t),
				nodes: number(1), ranks: number(2), bytes: number(3),
				measured: testkit.Must(strconv.ParseFloat(cells[5], 64))(t),
			})
		}
	}
	return rows
}

func (r ncclRow) predict(t *testing.T) float64 {
	m := testkit.Must(testkit.Must(model.Preset(r.machine))(t).With(fmt.Sprint("ranks_per_node=", r.ranks/r.nodes)))(t)
	call := coll.Call{Collective: r.kind, Ranks: r.ranks, Count: r.bytes / 4, Memory: coll.CUDA, Hardware: m.Hardware()}
	call.Nodes = testkit.Must(m.Place(r.ranks))(t)
	if r.kind.HasBlocks() {
		call.Count /= r.ranks
	}
	result := testkit.Must(sim.Run(t.Context(), bind(t, "nccl_default", call, nil), m, sim.Options{}))(t)
	return math.Round(float64(result.Time)/1e4) / 100
}

// The quick rows are simulated anew, and must still have the times from which the figures come.
func TestNCCLAccuracy(t *testing.T) {
	rows, predicted := ncclRows(t), map[string]float64{}
	if *updateNCCL {
		for _, r := range rows {
			if _, done := predicted[r.key()]; !done {
				predicted[r.key()] = r.predict(t)
			}
		}
		saveNCCL(t, rows, predicted)
	}
	if err := json.Unmarshal(testkit.Must(os.ReadFile(predictionsFile))(t), &predicted); err != nil {
		t.Fatal(err)
	}
	misses := map[string][]float64{}
	for _, r := range rows {
		if quick := r.bytes*r.ranks <= 1<<28 || r.ranks != 16 && r.bytes <= 32<<20; quick &&
			r.predict(t) != predicted[r.key()] {
			t.Fatalf("%s has changed: run go test ./sim -run TestNCCLAccuracy -update-nccl, and correct docs/accuracy.md",
				r.key())
		}
		for _, group := range []string{r.machine + " " + r.kind.String(), r.machine + " all"} {
			misses[group] = append(misses[group], math.Abs(predicted[r.key()]/r.measured-1))
		}
	}
	page := string(testkit.Must(os.ReadFile(filepath.Join(testkit.Root(), "docs", "accuracy.md")))(t))
	for group, all := range misses {
		slices.Sort(all)
		median := (all[(len(all)-1)/2] + all[len(all)/2]) / 2
		within, _ := slices.BinarySearch(all, 0.25)
		machine, kind, _ := strings.Cut(group, " ")
		if machine == "h100" && (median > 0.1 || 10*within < 9*len(all)) {
			t.Errorf("%s: the median error is %.3f, and %d of %d rows are within 25%%", group, median, within, len(all))
		}
		line := fmt.Sprintf("| `%s` | %s | %d | %.1f%% | %d |", machine, kind, len(all), 100*median, within)
		if !strings.Contains(page, line) {
			t.Errorf("docs/accuracy.md lacks the line %s", line)
		}
	}
}

func saveNCCL(t *testing.T, rows []ncclRow, predicted map[string]float64) {
	f := &plots.Figure{Title: "Error of the predictions for nccl_default", Subtitle: "by preset, nodes × GPUs on each"}
	for _, r := range rows {
		if !slices.Contains(f.Series, r.curve()) {
			f.Series = append(f.Series, r.curve())
		}
	}
	var panels []plots.Panel
	for _, kind := range []coll.Collective{coll.Allreduce, coll.Allgather, coll.ReduceScatter, coll.Alltoall} {
		curves := make([][]plots.Point, len(f.Series))
		for _, r := range slices.SortedStableFunc(slices.Values(rows), func(a, b ncclRow) int { return a.bytes - b.bytes }) {
			if i := slices.Index(f.Series, r.curve()); r.kind == kind {
				curves[i] = append(curves[i], plots.Point{X: float64(r.bytes), Y: predicted[r.key()]/r.measured - 1})
			}
		}
		panels = append(panels, plots.Panel{Title: kind.String(), X: plots.Bytes, Y: plots.Miss, Curves: curves})
	}
	f.Rows = [][]plots.Panel{panels[:2], panels[2:]}
	picture := testkit.Must(os.Create(filepath.Join(testkit.Root(), "docs", "img", "nccl.png")))(t)
	defer picture.Close()
	if err := f.Write(picture, "png"); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(predictionsFile, testkit.Must(json.MarshalIndent(predicted, "", " "))(t), 0o644); err != nil {
		t.Fatal(err)
	}
}
