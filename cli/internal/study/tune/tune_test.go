package tune_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

// Every figure is that of the label beside it.
func TestPointsHold(t *testing.T) {
	for _, library := range []*tune.Library{tune.UCC, tune.OpenMPI, tune.OpenMPI5} {
		r := onNodes(t, "infiniband", 3, 32<<10, 6)
		r.Sizes = []int{8, 256, 4096, 32 << 10}
		r.Library = library
		best := 0.0
		for _, table := range run(t, r).Tables {
			for _, p := range table.Points {
				ranged := cmp.Or(labelAt(&table, p.Bytes), p.Default)
				tuned, own := timeOf(t, r, &table, p.Label, p.Bytes/4), timeOf(t, r, &table, untuned(r, &table), p.Bytes/4)
				if p.Label != ranged || p.Time != tuned || p.DefaultTime != own || p.Gain < 1 {
					t.Errorf("%s %s on %d: %+v, but its range has %s, and the times are %v and %v", library.Name,
						table.Collective, table.Ranks, p, ranged, tuned, own)
				}
				best = max(best, p.Gain)
			}
		}
		if best < 1.3 {
			t.Errorf("for %s the best gain is %v", library.Name, best)
		}
	}
}

// On 16 ranks doubling takes 4α + 4nβ, and halving 8α + 15/8·nβ. Open MPI changes at 4 KiB.
func TestRuleStartsWhereItGains(t *testing.T) {
	r := only(request(t, "hockney:alpha=1us,beta=1ns,gamma=0", 1<<20, 16), coll.Allreduce)
	r.Library = tune.OpenMPI
	gain := 1 + tune.DefaultMinGain
	ranges, want := run(t, r).Tables[0].Ranges, int((8000*gain-4000)/(4-gain*15/8))
	if last := len(ranges) - 2; ranges[last].Label != "ompi_rabenseifner" || ranges[last].From < want ||
		ranges[last].From > want+want/25 || ranges[last+1].From != 4096 || ranges[last+1].Tuned {
		t.Errorf("got %+v, want a rule from just above %d to 4096", ranges, want)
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

func TestUCCRulesDoNotOverlap(t *testing.T) {
	result := run(t, request(t, slowCPU, 64<<10, 5, 6))
	rule := regexp.MustCompile(`^(\w+):\[([\d,-]+)\]:(\w+)-(\w+):host:@\w+$`)
	spans := map[string][][2]int{}
	for text := range strings.SplitSeq(result.Variables[0].Value, "#") {
		m := rule.FindStringSubmatch(text)
		if m == nil || m[1] == "barrier" || m[1] == "gather" { // those would void the string
			t.Fatalf("%q is no rule", text)
		}
		from, to := testkit.Must(units.ParseSize(m[3]))(t), testkit.Must(units.ParseSize(m[4]))(t)
		for _, ranks := range testkit.Must(units.ParseList(strings.ReplaceAll(m[2], "-", ":"), false))(t) {
			key := fmt.Sprint(m[1], ranks)
			if from >= to || slices.ContainsFunc(spans[key], func(s [2]int) bool { return s[0] < to && from < s[1] }) {
				t.Errorf("%s is empty, or overlaps one of %v", text, spans[key])
			}
			spans[key] = append(spans[key], [2]int{from, to})
		}
	}
	if len(spans) < 4 {
		t.Errorf("there are rules only for %v", spans)
	}
}

// firstRule returns the size from which a rule selects an algorithm that the model favours, or -1.
func firstRule(t *testing.T, r tune.Request, kind coll.Collective, name string) int {
	t.Helper()
	r.Registry = favouring(t, name)
	ranges := run(t, only(r, kind)).Tables[0].Ranges
	if i := slices.IndexFunc(ranges, func(x tune.Range) bool { return x.Algorithm == name && x.Tuned }); i >= 0 {
		return ranges[i].From
	}
	return -1
}

func TestNoFallbackIsChosen(t *testing.T) {
	plain := request(t, hockney, 16<<10, 5)
	even := plain
	even.Promises = []tune.Promise{tune.EvenCounts}
	inPlace := plain
	inPlace.Call.InPlace = true
	ompi := request(t, "hockney:alpha=1ns,beta=1ns", 1024, 5)
	ompi.Library, ompi.Promises = tune.OpenMPI, allPromises
	for _, c := range []struct {
		r    tune.Request
		name string
		from int
	}{
		{plain, "ring", -1}, {even, "ring", 0}, {plain, "dbt", 0}, {inPlace, "dbt", -1},
		{ompi, "ompi_ring", 5 * 8}, {ompi, "ompi_rabenseifner", 4 * 8},
	} {
		if got := firstRule(t, c.r, coll.Allreduce, c.name); got != c.from {
			t.Errorf("%s is chosen from %d, want %d", c.name, got, c.from)
		}
	}
	r := only(request(t, hockney, 0, 37), coll.Allreduce)
	r.Sizes = []int{16 << 20}
	if notes := fmt.Sprint(run(t, r).Notes); !strings.Contains(notes, "ring") ||
		!strings.Contains(notes, string(tune.EvenCounts)) {
		t.Errorf("ring would win, even with UCC's copy, but the notes are %s", notes)
	}
}

func TestRulesThatCanCorruptNeedAPromise(t *testing.T) {
	for _, c := range []struct {
		kind  coll.Collective
		name  string
		needs tune.Promise
	}{
		{coll.Allreduce, "ompi_ring", tune.Commutative}, {coll.Reduce, "ompi_chain", tune.Commutative},
		{coll.ReduceScatter, "ompi_ring", tune.Commutative}, {coll.Bcast, "ompi_split_binary_tree", tune.SameTypes},
		{coll.Bcast, "ompi_scatter_allgather_ring", tune.SameTypes},
	} {
		r := request(t, hockney, 2048, 6)
		r.Library = tune.OpenMPI
		without := firstRule(t, r, c.kind, c.name)
		r.Promises = []tune.Promise{c.needs}
		if with := firstRule(t, r, c.kind, c.name); without >= 0 || with < 0 {
			t.Errorf("%v %s is chosen from %d without %s, and from %d with it", c.kind, c.name, without, c.needs, with)
		}
	}
	r := only(onNodes(t, "infiniband", 4, 1<<20, 8), coll.Bcast)
	r.Library = tune.OpenMPI
	segmented := regexp.MustCompile(`(?m)^\d+ \d+ \d+ [1-9]`)
	without := run(t, r).Settings()
	r.Promises = allPromises
	if with := run(t, r).Settings(); segmented.MatchString(without) || !segmented.MatchString(with) {
		t.Errorf("without the promise:\n%s\nand with it:\n%s", without, with)
	}
}

// In place Open MPI finds the rule for size 0 at every size.
func TestAllgatherRules(t *testing.T) {
	r := only(request(t, hockney, 1024, 8), coll.Allgather)
	r.Library, r.Registry = tune.OpenMPI, favouring(t, "ompi_bruck")
	if rules := run(t, r).Settings(); !regexp.MustCompile(`rules\n0 0 0 0 #.*\n1 2 2 0 # bruck\n`).MatchString(rules) {
		t.Errorf("calls in place are not left alone, or bruck lacks its radix:\n%s", rules)
	}
	r.Call.InPlace = true
	result := run(t, r)
	if rules := result.Settings(); len(result.Tables[0].Ranges) != 1 ||
		!regexp.MustCompile(`rules\n0 2 2 0 # bruck\n1 0 0 0 #`).MatchString(rules) {
		t.Errorf("in place the ranges are %+v:\n%s", result.Tables[0].Ranges, rules)
	}
}

// A candidate that a bound has dropped must not have been the best.
func TestPruningLosesNothing(t *testing.T) {
	names := strings.Fields("ompi_rabenseifner ompi_recursive_doubling ompi_basic_linear ompi_ring")
	for _, r := range []tune.Request{onNodes(t, "infiniband", 8, 0, 32), request(t, hockney, 0, 27),
		request(t, slowCPU, 0, 27)} {
		r.Library, r.Promises = tune.OpenMPI, allPromises
		for _, size := range []int{512, 32 << 10, 4 << 20} {
			r.Sizes = []int{size}
			table := &run(t, only(r, coll.Allreduce)).Tables[0]
			for _, name := range names {
				if time := timeOf(t, r, table, name, size/4); time*(1+tune.DefaultMinGain) < table.Points[0].Time {
					t.Errorf("on %v, %s takes %v, but the choice is %+v", r.Model, name, time, table.Points[0])
				}
			}
		}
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
		c[0].Tuned > want {
		t.Errorf("got %+v, want a factor of %v", c, want)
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
	if above := labelAt(table, threshold+4); v.Name != "OMPI_MCA_coll_accelerator_allgather_thresh" || above == "" ||
		strings.Contains(above, "staged") {
		t.Fatalf("%v, but the ranges are %+v", v, table.Ranges)
	}
	for count, stagedWins := range map[int]bool{64: true, threshold / 4 * 11 / 10: false} {
		name, _, _ := strings.Cut(cmp.Or(labelAt(table, 4*count), "ompi_default"), ":")
		staged, direct := timeOf(t, r, table, name+":stage_thresh=inf", count), timeOf(t, r, table, name, count)
		if (staged < direct) != stagedWins {
			t.Errorf("%v, but %d elements take %v staged and %v direct", v, count, staged, direct)
		}
	}
}

func TestJSONRulesAreTheClassicOnes(t *testing.T) {
	r := request(t, slowCPU, 32<<10, 6, 8)
	r.Library = tune.OpenMPI
	result := run(t, r)
	document, _ := result.JSONSettings()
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
	if err := json.Unmarshal(testkit.Must(json.Marshal(document))(t), &file); err != nil || file.Version != 3 ||
		len(file.Collectives) != 9 {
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
	r := only(onNodes(t, "infiniband", 2, 16<<10, 5, 6), coll.Allreduce, coll.Bcast)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone := run(t, r)
	runtime.GOMAXPROCS(8)
	if shared := run(t, r); alone.Settings() != shared.Settings() ||
		!bytes.Equal(testkit.Must(json.Marshal(alone))(t), testkit.Must(json.Marshal(shared))(t)) {
		t.Error("1 and 8 threads differ")
	}
}

func TestStopsAnywhere(t *testing.T) {
	for _, at := range []float64{0, 0.1, 0.45, 0.6, 0.7} {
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
