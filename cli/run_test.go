package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/internal/testkit"
)

// runWant checks a command's status and that its two streams hold some texts, and returns its output.
func runWant(t *testing.T, status int, command string, texts ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	got := cli.Run(t.Context(), algos.Registry(), strings.Fields(command), &stdout, &stderr)
	failed := got != status
	for _, text := range texts {
		failed = failed || !strings.Contains(stdout.String()+stderr.String(), text)
	}
	if failed {
		t.Errorf("%s: status %d, want %d and %q\n%s%s", command, got, status, texts, &stdout, &stderr)
	}
	return stdout.String()
}

func runDecode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return v
}

type runReport struct {
	OK      bool
	Fault   string
	Results []struct {
		Bytes, Repeats int
		Min            int `json:"min_ns"`
		Median         int `json:"median_ns"`
		Max            int `json:"max_ns"`
	}
}

func TestRunReports(t *testing.T) {
	const call = "run allreduce ompi_ring -n 3 --sizes 8,1K,4K --repeats 4 --warmup 0 --fresh"
	r := runDecode[runReport](t, runWant(t, 0, call+" --json"))
	if !r.OK || len(r.Results) != 2 {
		t.Fatalf("%+v", r)
	}
	if row := r.Results[1]; row.Bytes != 4096 || row.Repeats != 4 || row.Min <= 0 || row.Median < row.Min ||
		row.Max < row.Median {
		t.Errorf("%+v", row)
	}
	runWant(t, 0, call, "bus bandwidth", "skipped 8 B", "ok: every result")
	runWant(t, 0, call+" --csv", "bytes,min_ns,median_ns,max_ns")
	runWant(t, 0, "run barrier knomial --repeats 1 -n "+strconv.Itoa(runtime.NumCPU()+1), "ranks outnumber cores")

	r = runDecode[runReport](t,
		runWant(t, 1, "run allreduce broken_remainder -n 3 --count 3,4,6 --repeats 1 --json", "wrong result"))
	if r.OK || len(r.Results) != 1 || !strings.Contains(r.Fault, "--count 4") {
		t.Errorf("%+v", r)
	}
}

func TestRunFiles(t *testing.T) {
	folder := filepath.Join(testkit.Root(), "traces", "testdata")
	runWant(t, 0, "run --repeats 1 "+filepath.Join(folder, "pingpong.goal"), "no result to check")
	runWant(t, 0, "run --repeats 1 "+filepath.Join(folder, "allreduce.json"), "ok: every result")
	right := string(testkit.Must(os.ReadFile(filepath.Join(folder, "allreduce.json")))(t))
	for want, slip := range map[string][2]string{
		"wrong result on rank 0": {`"b": ["scratch", 0, 4]`, `"b": ["src", 0, 4]`},
		"out of bounds":          {`"dst": ["scratch", 0, 4]`, `"dst": ["scratch", -1, 4]`},
		"do not match":           {`"src": ["src", 0, 4]`, `"src": ["src", 0, 3]`},
	} {
		file := filepath.Join(t.TempDir(), "wrong.json")
		if err := os.WriteFile(file, []byte(strings.Replace(right, slip[0], slip[1], 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		runWant(t, 1, "run "+file, want)
		runWant(t, 1, "run --json "+file, `"ok": false`)
	}
}

func TestRunRefuses(t *testing.T) {
	for command, want := range map[string]string{
		"run allreduce ring -n 2,3":                  "one team",
		"run allreduce ring -n 100000 --count 1":     "simulate it",
		"run allreduce ring --size 100000G":          "are free",
		"run allreduce ring --transport uxc":         "ucx",
		"run allreduce ring --timeout 5":             "with its unit",
		"run allreduce ring --repeats 0":             "1 or more",
		"run allreduce ring --op band":               "integer --dtype",
		"run allreduce ring --rendezvous somewhere":  "--transport ucx",
		"run allreduce ompi_ring -n 4 --count 1":     "does not support",
		"run allreduce ring --count 8 --vector 2:4":  "gaps",
		"calibrate -n 1":                             "-n 2",
		"calibrate --size 8":                         "largest message",
		"validate --runs 0":                          "1 to 1000",
		"validate --tolerance much":                  "fraction",
		"validate --plot figure.gif":                 ".png",
		"validate --set reduce=1GB/s":                "--machine",
		"validate allreduce ompi_ring -n 3 --size 4": "nothing to validate",
	} {
		runWant(t, 2, command, want)
	}
}

func TestRunCalibrateThenValidate(t *testing.T) {
	const quick = " --runs 2 --budget 100us"
	machine, figure := filepath.Join(t.TempDir(), "here.yaml"), filepath.Join(t.TempDir(), "errors.svg")
	runWant(t, 0, "calibrate --size 4K"+quick, "format: collsim-machine")
	runWant(t, 0, "calibrate --size 4K -o "+machine+quick, "rendezvous", "reduce", "Wrote", "--transport inproc tells")
	runWant(t, 0, "sim allreduce ring -n 8 --machine "+machine)
	const validate = "validate allreduce ring knomial --sizes 8,1K" + quick
	runWant(t, 0, validate+" --machine "+machine+" --plot "+figure, "predicted winner", "median error", "spread")
	if !bytes.Contains(testkit.Must(os.ReadFile(figure))(t), []byte("knomial")) {
		t.Error("the figure lacks an algorithm")
	}
	r := runDecode[struct {
		Error   float64 `json:"median_error"`
		Results []struct {
			Algorithm string
			Bytes     int
			Predicted float64 `json:"predicted_ns"`
			Measured  float64 `json:"measured_ns"`
		}
	}](t, runWant(t, 1, validate+" --json --model hockney:alpha=100s --tolerance 50%", "exceeds the tolerance of 50%"))
	if len(r.Results) != 4 || r.Error < 0.5 {
		t.Fatalf("%+v", r)
	}
	if last := r.Results[3]; last.Algorithm != "knomial" || last.Bytes != 1024 || last.Predicted < 1e11 ||
		last.Measured <= 0 {
		t.Errorf("%+v", last)
	}
}

func TestOneRunHasNoSpread(t *testing.T) {
	const validate = "validate allreduce ring --size 8 --budget 100us --machine laptop --runs "
	runWant(t, 0, validate+"1", "spread unknown")
	runWant(t, 0, validate+"1 --tolerance 1e9 --stage", "did you mean 1e9%", "--stage does nothing")
	runWant(t, 0, validate+"1 --csv", ",\n")
	for runs, known := range map[string]bool{"1": false, "2": true} {
		r := runDecode[struct {
			Spread  *float64 `json:"median_spread"`
			Results []struct{ Spread *float64 }
		}](t, runWant(t, 0, validate+runs+" --json"))
		if (r.Spread != nil) != known || (r.Results[0].Spread != nil) != known {
			t.Errorf("after %s runs the spreads are %+v", runs, r)
		}
	}
}

// The errors of a real run name fields, and the command line must have a flag for each.
func TestRunSpeaksInFlags(t *testing.T) {
	for _, command := range []string{
		"run allreduce ring --op band", "run allreduce ring --count 8 --vector 2:4", "calibrate -n 1",
		"run allreduce ring --rendezvous somewhere", "run allreduce ring --mem cuda --dtype int128",
	} {
		var stdout, stderr bytes.Buffer
		cli.Run(t.Context(), algos.Registry(), strings.Fields(command), &stdout, &stderr)
		text := stderr.String()
		if !strings.Contains(text, " -") || regexp.MustCompile(`(Config|Call)\.`).MatchString(text) {
			t.Errorf("%s: %s", command, text)
		}
	}
}

func TestRunSaysWhatItChecked(t *testing.T) {
	runWant(t, 0, "run allreduce ring --size 8 --repeats 1 --json", `"check_complete": true`,
		`"checked": "every result`)
	goal := filepath.Join(testkit.Root(), "traces", "testdata", "pingpong.goal")
	runWant(t, 0, "run --repeats 1 --json "+goal, `"check_complete": false`, "no result to check")
}
