package cli_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"image/png"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/internal/testkit"
)

func Example() {
	args := strings.Fields("sim bcast knomial -p radix=2 -n 8 --size 1000 --model hockney:alpha=1us,beta=1ns --csv")
	cli.Run(context.Background(), algos.Registry(), args, os.Stdout, os.Stderr)
	// Output:
	// time_ns,messages,bytes_sent
	// 6000,7,7000
}

// command runs a line of arguments, and more that may hold spaces.
func command(t *testing.T, line string, more ...string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	status = cli.Run(t.Context(), algos.Registry(), append(strings.Fields(line), more...), &out, &errs)
	return status, out.String(), errs.String()
}

func output(t *testing.T, line string, more ...string) string {
	t.Helper()
	status, out, errs := command(t, line, more...)
	if status != 0 {
		t.Fatalf("%s exits with %d: %s", line, status, errs)
	}
	return out
}

func decoded[T any](t *testing.T, line string, more ...string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(output(t, line, append(more, "--json")...)), &v); err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return v
}

type simulated struct {
	Time     float64          `json:"time_ns"`
	Messages int              `json:"messages"`
	Bytes    int              `json:"bytes_sent"`
	Finish   []float64        `json:"finish_ns"`
	Scratch  map[string]int64 `json:"peak_scratch_bytes"`
	Picked   string
}

func TestSim(t *testing.T) {
	got := decoded[simulated](t,
		"sim allreduce ring -p bidir=0 -n 4 --size 4000 --per-rank --model hockney:alpha=1us,beta=1ns,gamma=0.5ns")
	if got.Time != 6000+6000+1500 || got.Messages != 24 || got.Bytes != 24000 || len(got.Finish) != 4 ||
		got.Scratch["host"] != 2000 {
		t.Errorf("got %+v", got)
	}
	if got := decoded[simulated](t, "sim allreduce ucc_default --size 4K"); got.Picked != "sra_knomial" {
		t.Errorf("ucc_default picks %q", got.Picked)
	}
	if text := output(t, "sim barrier knomial"); !strings.Contains(text, "100 Gb/s InfiniBand") {
		t.Errorf("the default model is not named in\n%s", text)
	}
}

func TestOutputSaysWhetherSymmetryWasUsed(t *testing.T) {
	const call = " allgather ring -n 320 --count 8 --machine infiniband --set ranks_per_node=1 --set nodes=320"
	for line, phrase := range map[string]string{
		"sim" + call:            "1 rank ran in the place of all 320",
		"sim --skew 1us" + call: "not used, because a what-if",
		"sim allgather ring -n 1500 --count 8 --active-set 0:1:1499": "not used, because none is claimed",
		"compare --json" + call:     `"folded_ranks": 1`,
		"compare" + call + " bruck": "a few ranks stood for all in ring, which",
	} {
		if out := output(t, line); !strings.Contains(out, phrase) {
			t.Errorf("%s does not say %q:\n%s", line, phrase, out)
		}
	}
	if out := output(t, "sim --full"+call); strings.Contains(out, "symmetry") {
		t.Errorf("--full uses the symmetry:\n%s", out)
	}
}

// Ties spoil the fold of the longer messages, and the whole team must then fit the budget.
func TestAFailedFoldKeepsToTheMemory(t *testing.T) {
	const line = "compare alltoall pairwise -n 4096 --machine h100 --memory 32M --size "
	if out := output(t, line+"64K"); !strings.Contains(out, "a few ranks stood for all") {
		t.Errorf("the call is not folded:\n%s", out)
	}
	tuneRefuses(t, line+"1M", "allow it more memory")
}

func TestTuneAndFitSayWhenSymmetryWasUsed(t *testing.T) {
	t.Chdir(t.TempDir())
	table := "collective,algorithm,ranks,ppn,bytes,time_us\nallgather,ring,512,16,65536,29000\n"
	if err := os.WriteFile("table.csv", []byte(table), 0o600); err != nil {
		t.Fatal(err)
	}
	const tune = "tune allgather ring -n 320 --sizes 64K --results saved.jsonl"
	for _, line := range []string{"fit table.csv --check --machine ethernet", tune, tune} { // the second resumes
		if out := output(t, line); !strings.Contains(out, "a few ranks stood for all") {
			t.Errorf("%s does not say that it folded:\n%s", line, out)
		}
	}
}

func TestMachineFlags(t *testing.T) {
	time := func(flags string) float64 {
		return decoded[simulated](t, "sim allgather ring -n 32 --size 64K "+flags).Time
	}
	base, file := time("--machine infiniband --ppn 8"), filepath.Join(t.TempDir(), "my machine.yaml")
	for _, slower := range []string{"--placement cyclic", "--set nic.bandwidth=1GB/s", "--slow-link node1=20",
		"--slow-rank 3=100", "--skew 1ms", "--noise 100%"} {
		if got := time("--machine infiniband --ppn 8 " + slower); got <= base {
			t.Errorf("%s gives %v ns, and %v without", slower, got, base)
		}
	}
	if plain, reordered := time("--machine infiniband --ppn 8 --placement cyclic"),
		time("--machine infiniband --ppn 8 --placement cyclic -p reorder=1"); reordered > 1.1*base || plain < 2*base {
		t.Errorf("reordering gives %v ns, block placement %v and cyclic %v", reordered, base, plain)
	}
	if time("--slow-rank 3=100") <= time("") || time("--set nodes=32") != time("") {
		t.Error("overrides do not start from the uniform model")
	}
	output(t, "list --machine infiniband --set ranks_per_node=8 -o", file)
	if got := decoded[simulated](t, "sim allgather ring -n 32 --size 64K --machine", file).Time; got != base {
		t.Errorf("the saved machine gives %v ns, want %v", got, base)
	}
}

type compared struct {
	Results []struct {
		Algorithm    string
		Params       map[string]any
		Ranks, Bytes int
		Time         float64 `json:"time_ns"`
		Winner       bool
	}
	Unsupported []struct{ Algorithm, Reason string }
	Crossovers  []struct {
		Bytes int `json:"staged_wins_up_to_bytes"`
	}
}

func TestCompare(t *testing.T) {
	picture := filepath.Join(t.TempDir(), "a.png")
	const line = "compare allreduce knomial:radix=2 ring ompi_ring -p bidir=0 -n 13,16 --sizes 8,16M"
	got := decoded[compared](t, line, "--plot", picture)
	if len(got.Results) != 10 || len(got.Unsupported) != 2 {
		t.Fatalf("got %+v", got)
	}
	for _, r := range got.Results {
		if r.Winner && (r.Algorithm == "knomial") != (r.Bytes == 8) || r.Algorithm == "knomial" && r.Params["radix"] != 2.0 {
			t.Errorf("unexpected: %+v", r)
		}
	}
	if last, alone := got.Results[9],
		decoded[simulated](t, "sim allreduce ompi_ring -n 16 --size 16M"); last.Time != alone.Time {
		t.Errorf("compare gives %+v, and sim %v", last, alone.Time)
	}
	testkit.Must(png.Decode(bytes.NewReader(testkit.Must(os.ReadFile(picture))(t))))(t)
	if rows := testkit.Must(csv.NewReader(strings.NewReader(output(t, line+" --csv"))).ReadAll())(t); len(rows) != 13 {
		t.Errorf("the CSV has %d rows", len(rows))
	}
}

func TestCompareFindsWhereStagingStopsPaying(t *testing.T) {
	const call = " allgather ring --machine mi250x --mem cuda -n 16 --dtype uint8 "
	got := decoded[compared](t, "compare"+call+"--sizes 64:1M")
	if len(got.Crossovers) != 1 || got.Crossovers[0].Bytes < 64 {
		t.Fatalf("got %+v", got.Crossovers)
	}
	for size, want := range map[int]bool{got.Crossovers[0].Bytes: true, got.Crossovers[0].Bytes * 102 / 100: false} {
		text := strconv.Itoa(size)
		staged, direct := decoded[simulated](t, "sim"+call+"-p stage_thresh=inf --size", text),
			decoded[simulated](t, "sim"+call+"--size", text)
		if staged.Time < direct.Time != want {
			t.Errorf("at %d bytes staged takes %v ns and direct %v", size, staged.Time, direct.Time)
		}
	}
}

func TestCostAndList(t *testing.T) {
	type cost struct{ Alpha, Beta, Gamma float64 }
	if got := decoded[struct{ Costs []cost }](t, "cost reduce srg:radix=2 -n 16").Costs; len(got) != 1 ||
		got[0] != (cost{8, 1.875, 0.9375}) {
		t.Errorf("got %+v", got)
	}
	listed := decoded[struct {
		Algorithms, Machines []struct{ Name, Description string }
	}](t, "list")
	for _, item := range append(listed.Algorithms, listed.Machines...) {
		if item.Description == "" || strings.HasPrefix(item.Name, "broken_") {
			t.Errorf("listed: %+v", item)
		}
	}
	if len(listed.Algorithms) != len(algos.Registry().All()) || len(listed.Machines) != 6 {
		t.Errorf("%d algorithms and %d machines are listed", len(listed.Algorithms), len(listed.Machines))
	}
	if text := output(t, "__complete sim reduce s"); !strings.Contains(text, "srg\t") {
		t.Errorf("completion offers\n%s", text)
	}
}

func TestBadInputNamesCauseAndRemedy(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"simm":                                             "sim",
		"sim":                                              "give a collective and an algorithm",
		"sim alreduce ring":                                `did you mean "allreduce"`,
		"sim allreduce rnig":                               `did you mean "ring"`,
		"sim allreduce ring --rank 3":                      "did you mean --ranks",
		"sim allreduce ring -p bidi=0":                     `did you mean "bidir"`,
		"sim bcast knomial -p radix=1":                     "give 2 or more",
		"sim allreduce ring -n 0":                          "a team has 1 to",
		"sim allreduce ring -n -4":                         "negative",
		"sim allreduce ring -n 1e30":                       "too large",
		"sim allreduce ring -n 2,3":                        "use compare",
		"sim bcast knomial --grid 4096x4096":               "too large to simulate",
		"sim allreduce ring -n 1M --full":                  "too large to simulate",
		"sim allreduce ring --size NaN":                    "not a number",
		"sim allreduce ring --size 3us":                    "unknown unit",
		"sim allreduce ring --size 7":                      "multiple of 4",
		"sim bcast dbt --root 16":                          "give 0 to 15",
		"sim bcast dbt --active-set 0:9:3":                 "keep it within",
		"sim bcast dbt --vector 3:2":                       "BLOCK:STRIDE",
		"sim bcast dbt --mem-ranks 1":                      "add --mem cuda",
		"sim allgather neighbor -n 5":                      "does not support",
		"sim bcast dbt --machine h10":                      `did you mean "h100"`,
		"sim bcast dbt --machine x.yaml":                   "check the path",
		"sim bcast dbt --set nodse=3":                      `did you mean "nodes"`,
		"sim bcast dbt --skew 3":                           "has no unit",
		"sim bcast dbt --machine laptop -n 9":              "set nodes=2",
		"sim bcast dbt --threads -1":                       "give 1 or more",
		"sim bcast dbt -o no/such/file":                    "choose a folder",
		"sim nothing.json":                                 "check the path",
		"compare bcast --sizes 1M:8":                       "write 8:1M",
		"compare bcast --plot a.gif":                       ".png",
		"compare bcast -p bidir=1":                         "unknown parameter",
		"schedule bcast dbt --format xml":                  "text, json, goal",
		"sim bcast dbt --json --csv":                       "give one",
		"sim bcast dbt --model loggp:G=1e9s":               "beyond 13 days",
		"sim bcast dbt --model loggp:G=100s":               "check the model's units",
		"sim bcast dbt -n 2 --model loggopsim:G=100s":      "check the model's units",
		"sim bcast dbt --threads NaN":                      "give a whole number",
		"sim bcast dbt --json=maybe":                       "give true or false",
		"verify bcast --timeout 5":                         "with its unit",
		"verify bcast --random -1":                         "--random is -1",
		"verify bcast dbt knomial":                         "one TARGET",
		"version 2":                                        "leave out",
		"help simm":                                        "Did you mean",
		"completion bsh":                                   `did you mean "bash"`,
		"sim bcast dbt --machine laptop --mem cuda":        "no gpu section",
		"sim bcast dbt --machine laptop --model loggp":     "exclude each other",
		"sim bcast dbt --model hockney:alpha=1 --noise 1%": "use loggp",
	} {
		if status, out, errs := command(t, line); status != 2 || out != "" || !strings.Contains(errs, want) {
			t.Errorf("%s exits with %d and says %q, want 2 and %q", line, status, out+errs, want)
		}
	}
	if left := testkit.Must(os.ReadDir("."))(t); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestNewWarnsOfANameThatNoCommandTakes(t *testing.T) {
	if status, _, errs := command(t, "new bcast -o", filepath.Join(t.TempDir(), "tree.py")); status != 0 ||
		!strings.Contains(errs, ".star") {
		t.Errorf("exits with %d and says %q", status, errs)
	}
}

func TestHelpAndCompletion(t *testing.T) {
	for _, line := range []string{"help", "help sim", "help completion bash", "completion", "completion bash"} {
		if !strings.Contains(output(t, line), "collsim") {
			t.Errorf("%s prints nothing of use", line)
		}
	}
}

func TestStuckAndInterruptedExitWithOne(t *testing.T) {
	if status, _, errs := command(t, "sim allgather broken_send_first -n 2 --size 1M"); status != 1 ||
		!strings.Contains(errs, "rank 0 waits") {
		t.Errorf("exits with %d and says %q", status, errs)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	file := filepath.Join(t.TempDir(), "out.json")
	for _, line := range []string{"sim bcast dbt", "compare bcast", "cost bcast", "schedule bcast dbt", "verify bcast"} {
		var errs bytes.Buffer
		status := cli.Run(ctx, algos.Registry(), append(strings.Fields(line), "-o", file), &errs, &errs)
		if _, err := os.Stat(file); status != 1 || err == nil {
			t.Errorf("%s exits with %d, says %q, and of its file: %v", line, status, &errs, err)
		}
	}
}
