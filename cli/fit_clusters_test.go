package cli_test

import (
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/plots"
)

var allClusters = flag.Bool("clusters", false, "score all measured clusters, and draw docs/img/clusters.png")

// A measuredRow is one of a set, by column.
type measuredRow map[string]string

func (r measuredRow) number(column string) float64 {
	v, _ := strconv.ParseFloat(r[column], 64)
	return v
}

func (r measuredRow) call() string {
	return fmt.Sprintln(r["collective"], r["ranks"], r["ppn"], r["mapping"], r["bytes"], r["elem"])
}

// A measuredCell is the repeats of one row, with what was predicted for them.
type measuredCell struct {
	measuredRow
	times                []float64
	predicted, low, high float64
}

func quantile(share float64, values []float64) float64 {
	return stat.Quantile(share, stat.Empirical, slices.Sorted(slices.Values(values)), nil)
}

func (c *measuredCell) time() float64 { // their median
	sorted := slices.Sorted(slices.Values(c.times))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func readMeasured(t *testing.T, path string) (rows []measuredRow) {
	records := testkit.Must(csv.NewReader(strings.NewReader(string(testkit.Must(os.ReadFile(path))(t)))).ReadAll())(t)
	for _, record := range records[1:] {
		row := measuredRow{}
		for i, cell := range record {
			row[records[0][i]] = cell
		}
		rows = append(rows, row)
	}
	return rows
}

func writeMeasured(t *testing.T, path string, rows []measuredRow) {
	columns := strings.Fields("collective ranks ppn mapping bytes elem algorithm nodes time_us statistic loop distance")
	records := [][]string{columns}
	for _, row := range rows {
		var record []string
		for _, column := range columns {
			record = append(record, row[column])
		}
		records = append(records, record)
	}
	file := testkit.Must(os.Create(path))(t)
	defer file.Close()
	if err := csv.NewWriter(file).WriteAll(records); err != nil {
		t.Fatal(err)
	}
}

// predictSet fits a set's rows of that role, and predicts all cells of the teams that are judged.
func predictSet(t *testing.T, rows []measuredRow, flags string) (cells []*measuredCell) {
	t.Chdir(t.TempDir())
	unseen := func(r measuredRow) bool { return r["role"] != "fit" }
	writeMeasured(t, "fit.csv", slices.DeleteFunc(slices.Clone(rows), unseen))
	if _, errs, status := fitRun(t, "fit fit.csv -o m.yaml "+flags); status != 0 {
		t.Fatal(errs)
	}
	judged, byKey := map[string]bool{}, map[string]*measuredCell{}
	for _, r := range rows {
		team := r["collective"] + r["ranks"]
		judged[team] = judged[team] || r["role"] == "judge"
	}
	var blind []measuredRow
	for _, r := range rows {
		if !judged[r["collective"]+r["ranks"]] {
			continue
		}
		key := r.call() + r["library_algorithm"]
		if byKey[key] == nil {
			byKey[key] = &measuredCell{measuredRow: r}
			cells, blind = append(cells, byKey[key]), append(blind, maps.Clone(r))
			blind[len(blind)-1]["time_us"] = "1"
		}
		byKey[key].times = append(byKey[key].times, r.number("time_us"))
	}
	writeMeasured(t, "ask.csv", blind)
	type row struct {
		Line      int
		Predicted float64 `json:"predicted_ns"`
		Low       float64 `json:"low_ns"`
		High      float64 `json:"high_ns"`
	}
	type answer struct{ Curves []struct{ Rows []row } }
	for _, curve := range fitJSON[answer](t, "fit ask.csv --check --machine m.yaml "+flags).Curves {
		for _, r := range curve.Rows {
			c := cells[r.Line-2]
			c.predicted = r.Predicted / 1e3
			c.low, c.high = r.Low/1e3, r.High/1e3
		}
	}
	return cells
}

// choices returns what following the predictions costs over the best algorithm, and over the default.
func choices(cells []*measuredCell) (regret, overDefault float64) {
	calls := map[string][]*measuredCell{}
	for _, c := range cells {
		if c.predicted > 0 {
			calls[c.call()] = append(calls[c.call()], c)
		}
	}
	var regrets, ratios []float64
	for _, all := range calls {
		if len(all) < 2 || !slices.ContainsFunc(all, func(c *measuredCell) bool { return c.measuredRow["role"] == "judge" }) {
			continue
		}
		chosen, best := all[0], math.Inf(1)
		for _, c := range all {
			best = min(best, c.time())
			if c.predicted < chosen.predicted || c.predicted == chosen.predicted && c.measuredRow["role"] == "default" {
				chosen = c
			}
		}
		regrets = append(regrets, chosen.time()/best)
		for _, c := range all {
			if c.measuredRow["role"] == "default" {
				ratios = append(ratios, chosen.time()/c.time())
			}
		}
	}
	return stat.GeometricMean(regrets, nil), stat.GeometricMean(ratios, nil)
}

// missesPanel has three percentiles of the misses at each size, or for a barrier at each team.
func missesPanel(title string, judged []*measuredCell) plots.Panel {
	panel := plots.Panel{Title: title, X: plots.Bytes, Y: plots.Miss, Curves: make([][]plots.Point, 3)}
	misses := map[float64][]float64{}
	for _, c := range judged {
		x := float64(int(1) << (bits.Len(uint(c.number("bytes"))) / 3 * 3))
		if c.measuredRow["collective"] == "barrier" {
			panel.X, x = plots.Ranks, c.number("ranks")
		}
		misses[x] = append(misses[x], c.predicted/c.time()-1)
	}
	for _, x := range slices.Sorted(maps.Keys(misses)) {
		for i, share := range []float64{0.5, 0.9, 0.1} {
			panel.Curves[i] = append(panel.Curves[i], plots.Point{X: x, Y: quantile(share, misses[x])})
		}
	}
	return panel
}

func TestClusterAccuracyIsAsDocumented(t *testing.T) {
	folder := testkit.Shared(t, "oracles", "clusters")
	page := testkit.Must(os.ReadFile(filepath.Join(testkit.Root(), "docs", "accuracy.md")))(t)
	var flags map[string][]string
	if err := json.Unmarshal(testkit.Must(os.ReadFile(filepath.Join(folder, "flags.json")))(t), &flags); err != nil {
		t.Fatal(err)
	}
	sets := []string{"cloudlab_tcp", "thin_barrier"}
	if *allClusters {
		sets = slices.Sorted(maps.Keys(flags))
	}
	var panels []plots.Panel
	for _, set := range sets {
		cells := predictSet(t, readMeasured(t, filepath.Join(folder, set+".csv")), strings.Join(flags[set], " "))
		regret, overDefault := choices(cells)
		cells = slices.DeleteFunc(cells, func(c *measuredCell) bool { return c.measuredRow["role"] != "judge" })
		var misses, widths []float64
		inside := 0.0
		for _, c := range cells {
			misses, widths = append(misses, 100*math.Abs(c.predicted/c.time()-1)), append(widths, c.high/c.low)
			if c.low <= c.time() && c.time() <= c.high {
				inside += 100 / float64(len(cells))
			}
		}
		median := quantile(0.5, misses)
		got := fmt.Sprintf("| `%s` | %.1f%% | %.0f%% | %.3f | %.2f | %.0f%% | %.2f |",
			set, median, quantile(0.9, misses), regret, overDefault, inside, quantile(0.5, widths))
		t.Log(got)
		var wantMedian, wantRegret, wantInside float64
		stated := regexp.MustCompile("(?m)^\\| `" + set + "` \\| \\d.*$").Find(page)
		_, err := fmt.Sscanf(strings.NewReplacer("|", "", "%", "").Replace(string(stated)), "%s %f %s %f %s %f",
			new(string), &wantMedian, new(string), &wantRegret, new(string), &wantInside)
		if err != nil || math.Abs(median-wantMedian) > 1.5 || math.Abs(regret-wantRegret) > 0.02 ||
			math.Abs(inside-wantInside) > 5 {
			t.Errorf("the figures are\n%s\nand the page says\n%s", got, stated)
		}
		panels = append(panels, missesPanel(set, cells))
	}
	if !*allClusters {
		return
	}
	f := &plots.Figure{
		Title: "Predicted over measured, less 1", Subtitle: "rows that were not fitted",
		Series: []string{"median", "90th percentile", "10th percentile"}, Rows: slices.Collect(slices.Chunk(panels, 2)),
	}
	picture := testkit.Must(os.Create(filepath.Join(testkit.Root(), "docs", "img", "clusters.png")))(t)
	defer picture.Close()
	if err := f.Write(picture, "png"); err != nil {
		t.Fatal(err)
	}
}
