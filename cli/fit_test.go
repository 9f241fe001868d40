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
	Curves []struct{ Name string }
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
	files := map[string]string{"teams.csv": "algorithm,ranks,bytes,us\nA,4,8,3\nA,8,8,4\nB,4,8,5\n", "huge.csv": "bytes,s\n8,1e9\n"}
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
	if status != 0 || !strings.Contains(out, "rendezvous") || !strings.Contains(out, "not o against L") {
		t.Fatalf("status %d\n%s%s", status, out, errs)
	}
	if svg := testkit.Must(os.ReadFile("m.svg"))(t); !strings.Contains(string(svg), "error of the prediction") {
		t.Error("the figure has no residuals")
	}
	for flag, costs := range map[string][2]float64{"": {0.5, 5e-5}, "--ppn 1": {2, 1e-4}} {
		for _, bytes := range []int{8, 4096, 8192, 1 << 20} {
			got := fitJSON[map[string]any](t, fmt.Sprintf("sim bcast knomial -n 2 --size %d --machine m.yaml %s", bytes, flag))["time_ns"].(float64)
			if want := 1e3 * fitLatency(costs[0], costs[1], bytes); math.Abs(got/want-1) > 0.02 {
				t.Errorf("%d bytes %s take %g ns, want %g", bytes, flag, got, want)
			}
		}
	}
	fitJSON[any](t, "compare allreduce --sizes 8,1M --machine m.yaml")
	if same, other := fitJSON[fitResult](t, "fit far.txt --check --machine m.yaml"), fitJSON[fitResult](t, "fit near.txt --check --machine m.yaml"); same.Median > 0.01 || other.Median < 1 {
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
		"":                                    "name a file",
		"absent.txt":                          "cannot read absent.txt",
		".":                                   "cannot read .",
		"README.md":                           "no table",
		"huge.csv":                            "check its unit",
		"near.txt far.txt":                    "add --tier",
		"near.txt --tier rack":                "socket",
		"near.txt --tier node,network":        "2 tiers for 1 table",
		"near.txt far.txt --tier socket,node": "add --ppn",
		"near.txt --table 2":                  "no table 2",
		"near.txt --check":                    "add --machine",
		"near.txt --sizes 1G:2G":              "check --sizes",
		"near.txt --algorithm ring":           "applies to nothing",
		"near.txt --plot m.gif":               ".png",
		"near.txt -o near.txt":                "overwrite",
		"ucc.txt":                             "add --algorithm",
		"ucc.txt --table 1 --algorithm ring":  "add -n",
		"ucc.txt --table 1 --algorithm ring -n 1":               "one rank sends no message",
		"imb.txt --table 4 --algorithm dbt":                     "add --ppn",
		"imb.txt --table 4 --algorithm dbtt":                    "dbt",
		"imb.txt --table 2":                                     "no counterpart",
		"nccl.txt --table 2 --algorithm ring":                   "add --benchmark",
		"teams.csv --benchmark bcast --algorithm dbt":           "which algorithm is",
		"ucc.txt --table 1 --algorithm ring -n 8192 --ppn 1":    "choose fewer",
		"imb.txt --table 4 --algorithm dbt --ppn 1 --tier node": "check --tier",
	} {
		out, errs, status := fitRun(t, "fit -o m.yaml "+line)
		if _, err := os.Stat("m.yaml"); status != 2 || out != "" || !strings.Contains(errs, want) || err == nil {
			t.Errorf("fit %s: status %d, want 2 and %q, and no file\n%s%s", line, status, want, out, errs)
		}
	}
}

// The commands of docs/accuracy.md give the figures that stand after them there.
func TestFitAccuracyIsAsDocumented(t *testing.T) {
	logs, page := testkit.Shared(t, "oracles", "benchmarks"), testkit.Must(os.ReadFile(filepath.Join(testkit.Root(), "docs", "accuracy.md")))(t)
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", os.DirFS(logs)); err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile(`(?m)^collsim (fit [^#]*)# ([\d.]+)%`).FindAllStringSubmatch(strings.ReplaceAll(string(page), "\\\n", " "), -1)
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
