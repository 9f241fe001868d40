package tune_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

func only(r tune.Request, kinds ...coll.Collective) tune.Request {
	r.Collectives = kinds
	return r
}

func labelAt(table *tune.Table, bytes int) (label string) {
	for _, r := range table.Ranges {
		if r.Bytes <= bytes {
			label = r.Label
		}
	}
	return label
}

// Every figure is that of the label beside it, and on no sample does tuning lose what matters.
func TestPointsHold(t *testing.T) {
	cluster := request(t, slowCPU, 128<<10, 7, 8)
	cluster.Model = testkit.Must(testkit.Must(model.Preset("infiniband"))(t).With("ranks_per_node=4"))(t)
	for _, r := range []tune.Request{cluster, request(t, slowCPU, 256<<10, 3, 10), request(t, hockney, 64<<10, 2, 8)} {
		best := 0.0
		for _, table := range run(t, r).Tables {
			for _, p := range table.Points {
				tuned, untuned := timeOf(t, r, &table, p.Label, p.Bytes/4), timeOf(t, r, &table, "ucc_default", p.Bytes/4)
				if p.Label != labelAt(&table, p.Bytes) || p.Time != tuned || p.DefaultTime != untuned ||
					tuned > untuned*(1+tune.DefaultMinGain) {
					t.Errorf("%s on %d: %+v, but its range has %s, and the times are %v and %v", table.Collective, table.Ranks, p,
						labelAt(&table, p.Bytes), tuned, untuned)
				}
				best = max(best, p.Gain)
			}
		}
		if best < 1.3 {
			t.Errorf("on %v the best gain is %v", r.Model, best)
		}
	}
}

// Ranges hold between the samples and beyond them, on counts that divide nothing.
func TestRangesHoldOffTheSamples(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, largest := range []int{512, 1 << 20} {
		r := request(t, farAway, largest, 12)
		for _, table := range run(t, r).Tables {
			for range 40 {
				count := 1 + random.IntN(1<<random.IntN(26))
				label := labelAt(&table, 4*count)
				if tuned, untuned := timeOf(t, r, &table, label, count),
					timeOf(t, r, &table, "ucc_default", count); tuned > 1.1*untuned {
					t.Errorf("tuned to %d: %s %s takes %v for %d elements, and ucc_default %v", largest, table.Collective, label,
						tuned, count, untuned)
				}
			}
		}
	}
}

// On 16 ranks doubling takes 4α + 4nβ, and halving 8α + 15/8·nβ: they cross at 32α/17β.
func TestCrossoverIsBisected(t *testing.T) {
	r := only(request(t, "hockney:alpha=1us,beta=1ns,gamma=0", 1<<20, 16), coll.Allreduce)
	r.Library = tune.OpenMPI
	ranges, want := run(t, r).Tables[0].Ranges, 32000/17
	if len(ranges) != 2 || ranges[0].Label != "ompi_recursive_doubling" || ranges[1].Label != "ompi_rabenseifner" ||
		ranges[1].From < want || ranges[1].From > want+want/25 {
		t.Errorf("got %+v, want a change just above %d", ranges, want)
	}
}

func TestSmallGainsAreIgnored(t *testing.T) {
	r := request(t, slowCPU, 64<<10, 8)
	r.MinGain = 10
	for _, table := range run(t, r).Tables {
		for _, p := range table.Points {
			if p.Label != p.Default {
				t.Errorf("%s: %+v", table.Collective, p)
			}
		}
	}
}

func TestUCCRulesCoverEverySizeOnce(t *testing.T) {
	r := request(t, slowCPU, 64<<10, 4, 5, 6, 9)
	r.Sizes = r.Sizes[4:]
	result := run(t, r)
	rule := regexp.MustCompile(`^(\w+):\[([\d,-]+)\]:(\w+)-(\w+):host:@\w+$`)
	ends := map[string]map[string]string{}
	for text := range strings.SplitSeq(result.Variables[0].Value, "#") {
		m := rule.FindStringSubmatch(text)
		if m == nil {
			t.Fatalf("%q is no rule", text)
		}
		for _, ranks := range testkit.Must(units.ParseList(strings.ReplaceAll(m[2], "-", ":"), false))(t) {
			key := fmt.Sprint(m[1], ranks)
			if ends[key] == nil {
				ends[key] = map[string]string{}
			}
			if ends[key][m[3]] != "" || m[3] == m[4] {
				t.Errorf("%s is empty, or starts where another does", text)
			}
			ends[key][m[3]] = m[4]
		}
	}
	if len(ends) != 6*4 { // a rule for barrier or gather would void the string
		t.Errorf("rules for %d collectives and teams: %v", len(ends), ends)
	}
	for key, next := range ends {
		at := "0"
		for range next {
			at = next[at]
		}
		if at != "inf" {
			t.Errorf("the rules of %s do not lead from 0 to inf: %v", key, next)
		}
	}
}

func TestNoFallbackIsChosen(t *testing.T) {
	chosen := func(r tune.Request, name string) (from int) {
		r.Registry = favouring(t, name)
		ranges := run(t, only(r, coll.Allreduce)).Tables[0].Ranges
		if i := slices.IndexFunc(ranges, func(x tune.Range) bool { return x.Algorithm == name }); i >= 0 {
			return ranges[i].From
		}
		return -1
	}
	plain := request(t, hockney, 64<<10, 5)
	even := plain
	inPlace := plain
	ompi := request(t, "hockney:alpha=1ns,beta=1ns", 1024, 5)
	even.EvenCounts = true
	inPlace.Call.InPlace = true
	ompi.Library = tune.OpenMPI
	got := []int{chosen(plain, "ring"), chosen(even, "ring"), chosen(plain, "dbt"), chosen(inPlace, "dbt"),
		chosen(ompi, "ompi_ring"), chosen(ompi, "ompi_rabenseifner")}
	if want := []int{-1, 0, 0, -1, 5 * 8, 4 * 8}; !slices.Equal(got, want) {
		t.Errorf("they are chosen from %v, want %v", got, want)
	}
	if notes := fmt.Sprint(run(t, only(request(t, hockney, 16<<20, 37), coll.Allreduce)).Notes); !strings.Contains(notes,
		"--even-counts") {
		t.Errorf("ring would win, but the notes are %s", notes)
	}
}

// UCC's pipelines overrun on tiny fragments, which a network without latency would favour.
func TestNoTinyFragments(t *testing.T) {
	pipelined := 0
	for _, table := range run(t,
		only(request(t, "hockney:alpha=0,beta=1ns,gamma=1ns", 1<<20, 8), coll.Allreduce, coll.Reduce)).Tables {
		for _, x := range table.Ranges {
			if _, rest, ok := strings.Cut(x.Label, "nfrags="); ok {
				pipelined++
				if x.From/int(rest[0]-'0') < 32<<10 {
					t.Errorf("%s from %d", x.Label, x.From)
				}
			}
		}
	}
	if pipelined == 0 {
		t.Error("nothing is pipelined")
	}
}

func TestCliffs(t *testing.T) {
	r := only(request(t, hockney, 1<<20, 31, 32), coll.Allreduce)
	r.Sizes = []int{1 << 20}
	result := run(t, r)
	want := timeOf(t, r, &result.Tables[0], "ucc_default", 1<<18) / timeOf(t, r, &result.Tables[1], "ucc_default", 1<<18)
	if c := result.Cliffs; len(c) != 1 || c[0].Ranks != 31 || c[0].Against != 32 || c[0].Default != want ||
		c[0].Tuned >= want {
		t.Errorf("got %+v, want a factor of %v that tuning lowers", c, want)
	}
	r.Ranks = []int{4, 64}
	if run(t, r).Cliffs != nil {
		t.Error("a far larger team is slower, and that is taken for a cliff")
	}
}

func TestStagingThreshold(t *testing.T) {
	r := only(request(t, hockney, 1<<20, 16), coll.Allgather)
	r.Library = tune.OpenMPI
	r.Model = testkit.Must(model.Preset("mi250x"))(t)
	r.Call.Memory = coll.CUDA
	result := run(t, r)
	v, table := result.Variables[1], &result.Tables[0]
	threshold := testkit.Must(units.ParseSize(v.Value))(t)
	below, above := labelAt(table, threshold), labelAt(table, threshold+4)
	if v.Name != "OMPI_MCA_coll_accelerator_allgather_thresh" || !strings.Contains(below, "staged") ||
		strings.Contains(above, "staged") {
		t.Fatalf("%v, but the ranges are %+v", v, table.Ranges)
	}
	for count, stagedWins := range map[int]bool{threshold / 4 * 9 / 10: true, threshold / 4 * 11 / 10: false} {
		if staged, direct := timeOf(t, r, table, below, count),
			timeOf(t, r, table, above, count); (staged < direct) != stagedWins {
			t.Errorf("%v, but %d elements take %v staged and %v direct", v, count, staged, direct)
		}
	}
}

func TestJSONRulesAreTheClassicOnes(t *testing.T) {
	r := request(t, slowCPU, 256<<10, 6, 8)
	r.Library = tune.OpenMPI
	result := run(t, r)
	var file struct {
		Version     int `json:"rule_file_version"`
		Collectives map[string][]struct {
			Least int `json:"comm_size_min"`
			Most  int `json:"comm_size_max"`
			Rules []struct {
				From          int `json:"msg_size_min"`
				Last          any `json:"msg_size_max"`
				Alg, Faninout int
				Segment       int `json:"seg_size"`
			}
		}
	}
	if err := json.Unmarshal(testkit.Must(json.Marshal(result.JSONRules()))(t), &file); err != nil || file.Version != 3 ||
		len(file.Collectives) != 5 {
		t.Fatalf("%+v, %v", file, err)
	}
	classic := regexp.MustCompile(` ?#.*`).ReplaceAllString(result.Settings(), "")
	for name, blocks := range file.Collectives {
		for _, b := range blocks {
			text := fmt.Sprintln(b.Least, len(b.Rules))
			for i, x := range b.Rules {
				var last any = "inf"
				if i+1 < len(b.Rules) {
					last = float64(b.Rules[i+1].From - 1)
				}
				text += fmt.Sprintln(x.From, x.Alg, x.Faninout, x.Segment)
				if x.Last != last {
					t.Errorf("%s: %+v does not end at %v", name, x, last)
				}
			}
			if b.Most != b.Least || !strings.Contains(classic, text) {
				t.Errorf("%s: %+v is not in\n%s", name, b, classic)
			}
		}
	}
}

func TestMeasure(t *testing.T) {
	r := only(request(t, slowCPU, 64<<10, 6, 8), coll.Allreduce, coll.Bcast)
	settings := run(t, r).Settings()
	r.Measure = func(_ context.Context, programs []*coll.Program) (times []model.Time, _ error) {
		for _, p := range programs { // in this world only knomial is fast
			times = append(times, map[bool]model.Time{true: 1000, false: 2000}[p.Parts()[0].Algorithm.Name == "knomial"])
		}
		return times, nil
	}
	result, verdicts := run(t, r), map[bool]int{}
	for _, c := range result.Checks {
		rival := slices.ContainsFunc(c.Finalists, func(f tune.Finalist) bool { return strings.HasPrefix(f.Label, "knomial") })
		verdicts[c.Confirmed]++
		if len(c.Finalists) < 2 || c.Confirmed != (!rival || strings.HasPrefix(c.Finalists[0].Label, "knomial")) {
			t.Errorf("%+v", c)
		}
	}
	if len(verdicts) != 2 || result.Settings() != settings ||
		!strings.Contains(fmt.Sprint(result.Notes), "do not confirm") {
		t.Errorf("verdicts %v, notes %v", verdicts, result.Notes)
	}
}

func TestCoresDoNotMatter(t *testing.T) {
	r := request(t, slowCPU, 128<<10, 5, 8)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone := run(t, r)
	runtime.GOMAXPROCS(8)
	if !reflect.DeepEqual(alone, run(t, r)) {
		t.Error("1 and 8 threads differ")
	}
}

func TestStopsAnywhere(t *testing.T) {
	for _, at := range []float64{0, 0.1, 0.45, 0.6, 0.8} {
		ctx, cancel := context.WithCancel(t.Context())
		r := only(request(t, slowCPU, 128<<10, 5, 8), coll.Allreduce)
		r.Progress = func(done float64) {
			if done >= at {
				cancel()
			}
		}
		if _, err := tune.Run(ctx, r); !errors.Is(err, context.Canceled) {
			t.Errorf("stopped at %v: %v", at, err)
		}
		cancel()
	}
}
