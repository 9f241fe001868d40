package cli_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/internal/testkit"
)

func fitRun(t *testing.T, line string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = cli.Run(t.Context(), algos.Registry(), strings.Fields(line), &out, &errs)
	return out.String(), errs.String(), status
}

func fitJSON[T any](t *testing.T, line string) (v T) {
	t.Helper()
	out, errs, status := fitRun(t, line+" --json")
	if err := json.Unmarshal([]byte(out), &v); err != nil || status != 0 {
		t.Fatalf("%s: status %d, %v\n%s", line, status, err, errs)
	}
	return v
}

type fitResult struct {
	Median float64 `json:"median_error"`
	Notes  []string
	Curves []struct {
		Name string
		Rows []struct {
			Predicted float64 `json:"predicted_ns"`
		}
	}
	Machine string `json:"machine_file"`
}

func fitLatency(base, perByte float64, bytes int) float64 {
	if bytes >= 8192 {
		base *= 4
	}
	return base + perByte*float64(bytes)
}

// fitFolder makes a folder with logs the current one.
func fitFolder(t *testing.T) {
	samples := filepath.Join(testkit.Root(), "cli", "internal", "source", "benchlog", "testdata")
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", os.DirFS(samples)); err != nil {
		t.Fatal(err)
	}
	files := map[string]string{"teams.csv": "algorithm,ranks,bytes,us\nA,4,8,3\nA,8,8,4\nB,4,8,5\n",
		"huge.csv": "bytes,s\n8,1e9\n",
		"code.csv": "collective,algorithm,ranks,ppn,bytes,time_us\nbcast,knomial,4,1,8,3\nbcast,mine.star,4,1,8,3\n"}
	for name, costs := range map[string][2]float64{"near.txt": {0.5, 5e-5}, "far.txt": {2, 1e-4}} {
		files[name] = "# OSU MPI Latency Test v5.8\n# Size          Latency (us)\n"
		for bytes := 4; bytes <= 1<<20; bytes *= 2 {
			files[name] += fmt.Sprintf("%-10d%18.2f\n", bytes, fitLatency(costs[0], costs[1], bytes))
		}
	}
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFitWritesAMachineThatSimReproduces(t *testing.T) {
	fitFolder(t)
	out, errs, status := fitRun(t, "fit near.txt far.txt --tier node,network --ppn 4 -o m.yaml --plot m.svg")
	if status != 0 || !strings.Contains(out, "rendezvous") || !strings.Contains(out, "do not determine") {
		t.Fatalf("status %d\n%s%s", status, out, errs)
	}
	if svg := testkit.Must(os.ReadFile("m.svg"))(t); !strings.Contains(string(svg), "error of the prediction") {
		t.Error("the figure has no residuals")
	}
	for flag, costs := range map[string][2]float64{"": {0.5, 5e-5}, "--ppn 1": {2, 1e-4}} {
		for _, bytes := range []int{8, 4096, 8192, 1 << 20} {
			got := fitJSON[map[string]any](t,
				fmt.Sprintf("sim bcast knomial -n 2 --size %d --machine m.yaml %s", bytes, flag))["time_ns"].(float64)
			want, reply := 1e3*fitLatency(costs[0], costs[1], bytes), 0.0
			if flag == "" && bytes >= 8192 { // the sender learns later that its data was pulled
				reply = 1e3 * costs[0]
			}
			if got < 0.98*want || got > 1.05*want+reply {
				t.Errorf("%d bytes %s take %g ns, want %g", bytes, flag, got, want)
			}
		}
	}
	fitJSON[any](t, "compare allreduce --sizes 8,1M --machine m.yaml")
	if same, other := fitJSON[fitResult](t, "fit far.txt --check --machine m.yaml"),
		fitJSON[fitResult](t, "fit near.txt --check --machine m.yaml"); same.Median > 0.01 || other.Median < 1 {
		t.Errorf("--check finds errors of %g and %g", same.Median, other.Median)
	}
}

func TestFitParseOnly(t *testing.T) {
	fitFolder(t)
	series := fitJSON[struct{ Series []map[string]any }](t, "fit --parse-only ucc.txt").Series
	got := fmt.Sprint(len(series), series[1]["tool"], series[1]["benchmark"], series[1]["ranks"], series[1]["rows"])
	if want := "2ucc_perftestbarrier<nil> [map[bytes:<nil> max_us:5 time_us:4.5]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFitChoosesCurves(t *testing.T) {
	fitFolder(t)
	for line, want := range map[string]string{
		"imb.txt": "imb.txt table 1|imb.txt table 3",
		"imb.txt --algorithm bcast=knomial:radix=2 --ppn 1 --table 4":   "imb.txt table 4, bcast knomial:radix=2 on 4 ranks",
		"imb.txt --table 2 --benchmark latency":                         "imb.txt table 2",
		"nccl.txt --table 1 --algorithm ring":                           "nccl.txt table 1, allgather ring on 3 ranks",
		"ucc.txt --table 2 --algorithm knomial -n 4 --ppn 4":            "ucc.txt table 2, barrier knomial on 4 ranks",
		"teams.csv --benchmark bcast --algorithm a=dbt -n 8 --ppn 2":    "teams.csv, bcast dbt on 8 ranks",
		"near.txt imb.txt --tier node,network":                          "near.txt|imb.txt table 2|imb.txt table 4",
		"near.txt nccl.txt --tier node,network":                         "near.txt|nccl.txt table 4",
		"near.txt far.txt --tier network":                               "near.txt and more",
		"sheet.csv --mem cuda --tier node --machine h100 --sizes 8:64K": "sheet.csv",
	} {
		var names []string
		for _, c := range fitJSON[fitResult](t, "fit "+line).Curves {
			names = append(names, c.Name)
		}
		if got := strings.Join(names, "|"); got != want {
			t.Errorf("%s fits %s, want %s", line, got, want)
		}
	}
}

func TestFitAsksForWhatIsMissing(t *testing.T) {
	fitFolder(t)
	for line, want := range map[string]string{
		"":           "name a file",
		"absent.txt": "cannot read absent.txt",
		".":          "cannot read .",
		"README.md":  "no table",
		"huge.csv":   "check its unit",
		"code.csv":   "line 3: mine.star is no name from the catalogue",
		"code.csv --algorithm mine.star=mine.star":           "cannot read mine.star",
		"near.txt far.txt":                                   "add --tier",
		"near.txt --tier rack":                               "socket",
		"near.txt --tier node,network":                       "2 tiers for 1 table",
		"near.txt far.txt --tier socket,node":                "add --ppn",
		"near.txt --table 2":                                 "no table 2",
		"near.txt --check":                                   "add --machine",
		"near.txt --sizes 1G:2G":                             "check --sizes",
		"near.txt --algorithm ring":                          "applies to nothing",
		"in_place.txt --algorithm all_gather_perf=ring":      "labels are in_place.txt, all_gather, allgather",
		"near.txt --set nodez=4":                             "nodes",
		"near.txt --benchmark allredce":                      "allreduce",
		"near.txt --plot m.gif":                              ".png",
		"near.txt -o near.txt":                               "overwrite",
		"ucc.txt":                                            "add --algorithm",
		"ucc.txt --table 1 --algorithm ring":                 "add -n",
		"ucc.txt --table 1 --algorithm ring -n 1":            "one rank sends no message",
		"imb.txt --table 4 --algorithm dbt":                  "add --ppn",
		"imb.txt --table 4 --algorithm dbtt":                 "dbt",
		"imb.txt --table 2":                                  "no counterpart",
		"nccl.txt --table 2 --algorithm ring":                "add --benchmark",
		"teams.csv --benchmark bcast --algorithm dbt":        "which algorithm is",
		"ucc.txt --table 1 --algorithm ring -n 8192 --ppn 1": "choose fewer",
	} {
		out, errs, status := fitRun(t, "fit -o m.yaml "+line)
		if _, err := os.Stat("m.yaml"); status != 2 || out != "" || !strings.Contains(errs, want) || err == nil {
			t.Errorf("fit %s: status %d, want 2 and %q, and no file\n%s%s", line, status, want, out, errs)
		}
	}
}

// Each log's last row is predicted as the call that it stands for, but for the mean over ranks.
func TestFitKnowsWhatASizeMeans(t *testing.T) {
	fitFolder(t)
	for name, text := range map[string]string{
		"nodes.csv":   "Nodes,bytes,us\n4,4096,9\n",
		"placed.csv":  "nodes,ppn,bytes,us\n8,1,4096,9\n",
		"barrier.csv": "Cores,Latency (us)\n8,2\n",
		"old.txt":     "Collective:  Alltoall\n Count Size Time, us\n 1 4 2.00 2.00 2.00\n 8 32 2.00 2.00 2.00\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const ucc = "ucc_perftest_1.5_alltoall.txt --algorithm pairwise -n 8 --ppn 1"
	const gather = " --benchmark allgather --algorithm ring"
	for line, call := range map[string]string{
		ucc:                      "alltoall pairwise -n 8 --ppn 1 --size 256K",
		ucc + " --size-is block": "alltoall pairwise -n 8 --ppn 1 --size 2M",
		"old.txt --algorithm pairwise -n 8 --ppn 1": "alltoall pairwise -n 8 --ppn 1 --size 32",
		"nccl_columns.csv -n 8" + gather:            "allgather ring -n 8 --size 8M --mem cuda",
		"nodes.csv" + gather:                        "allgather ring -n 4 --ppn 1 --size 4K",
		"placed.csv" + gather:                       "allgather ring -n 8 --ppn 1 --size 4K",
		"barrier.csv --algorithm dissemination":     "barrier dissemination -n 8",
		"in_place.txt --column in-place" + gather:   "allgather ring -n 2 --size 8M --mem cuda --inplace",
	} {
		rows := fitJSON[fitResult](t, "fit --check --machine h100 "+line).Curves[0].Rows
		want := fitJSON[map[string]any](t, "sim --machine h100 "+call)["time_ns"].(float64)
		if got := rows[len(rows)-1].Predicted; math.Abs(got/want-1) > 0.1 {
			t.Errorf("%s predicts %g ns, and %s takes %g", line, got, call, want)
		}
	}
}

// fitRing is an MSCCL allgather on two ranks, in place only.
const fitRing = `<algo name="a" nchannels="1" nchunksperloop="2" proto="Simple" coll="allgather" inplace="1" ngpus="2">
%s%s</algo>`

const fitRingGPU = `<gpu id="%[1]d" i_chunks="1" o_chunks="2" s_chunks="0">
<tb id="0" send="%[2]d" recv="%[2]d" chan="0">
<step s="0" type="s" srcbuf="o" srcoff="%[1]d" dstbuf="o" dstoff="%[1]d" cnt="1" depid="-1" deps="-1" hasdep="0"/>
<step s="1" type="r" srcbuf="o" srcoff="%[2]d" dstbuf="o" dstoff="%[2]d" cnt="1" depid="-1" deps="-1" hasdep="0"/>
</tb></gpu>`

func TestFitNotesWhatItDoesNotUse(t *testing.T) {
	fitFolder(t)
	ring := fmt.Sprintf(fitRing, fmt.Sprintf(fitRingGPU, 0, 1), fmt.Sprintf(fitRingGPU, 1, 0))
	if err := os.WriteFile("ring.xml", []byte(ring), 0o600); err != nil {
		t.Fatal(err)
	}
	fitRun(t, "schedule allgather ring -n 2 --size 512K --format json -o ring.json")
	const check = "in_place.txt --check --machine h100 --algorithm "
	for line, want := range map[string]string{
		"near.txt --benchmark bcast":                        "--benchmark bcast is not used",
		"nccl.txt --table 1 --algorithm ring --ppn 1":       "more ranks on a node than --ppn",
		"near.txt -n 4":                                     "-n 4 is not used",
		"near.txt --size-is whole":                          "--size-is is not used",
		"near.txt --seed 3":                                 "--seed is not used",
		"near.txt --unit ms":                                "--unit does not apply",
		"near.txt --check --machine h100 --ppn 2":           "--ppn does not place",
		"near.txt --check --machine h100 --sockets 2":       "--sockets changes no time",
		"near.txt --machine h100 --set tiers.network.o=9ns": "the fit has replaced that value",
		check + "ring --algorithm bruck":                    "--algorithm bruck is not used",
		check + "ring --tier node":                          "--tier is not used",
		check + "ring.xml":                                  "the file runs in place",
		check + "ring.json":                                 "2 sizes left out",
	} {
		if notes := strings.Join(fitJSON[fitResult](t, "fit "+line).Notes, "\n"); !strings.Contains(notes, want) {
			t.Errorf("fit %s lacks the note %q:\n%s", line, want, notes)
		}
	}
	if _, errs, _ := fitRun(t, "fit near.txt --parse-only --tier node -n 2"); !strings.Contains(errs, "--tier, --ranks") {
		t.Errorf("--parse-only notes %q", errs)
	}
}

func TestFitChangesTheFittedMachine(t *testing.T) {
	fitFolder(t)
	status, _, errs := command(t, "fit far.txt --set topology.bandwidth=1Gb/s")
	if status != 2 || !strings.Contains(errs, "topology.bandwidth would have no effect") {
		t.Errorf("a key without effect exits with %d and says %q", status, errs)
	}
	if file := fitJSON[fitResult](t, "fit far.txt --set nodes=32").Machine; !strings.Contains(file, "\nnodes: 32\n") {
		t.Errorf("the machine is\n%s", file)
	}
}

// The commands of docs/accuracy.md give the figures that stand after them there.
func TestFitAccuracyIsAsDocumented(t *testing.T) {
	logs, page := testkit.Shared(t, "oracles", "benchmarks"),
		testkit.Must(os.ReadFile(filepath.Join(testkit.Root(), "docs", "accuracy.md")))(t)
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", os.DirFS(logs)); err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile(
		`(?m)^collsim (fit [^#]*)# ([\d.]+)%`).FindAllStringSubmatch(strings.ReplaceAll(string(page), "\\\n", " "), -1)
	if len(commands) == 0 {
		t.Fatal("the page has no command with a figure")
	}
	for _, m := range commands {
		var want float64
		if err := json.Unmarshal([]byte(m[2]), &want); err != nil {
			t.Fatal(err)
		}
		if got := 100 * fitJSON[fitResult](t, m[1]).Median; math.Abs(got-want) > 0.1+want/50 {
			t.Errorf("%s: the median error is %.1f%%, and the page says %s%%", m[1], got, m[2])
		}
	}
}
