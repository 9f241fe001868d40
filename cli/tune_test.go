package cli_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
)

// tuneRun runs a command line, which must exit with the given status.
func tuneRun(t *testing.T, status int, command string) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	if got := cli.Run(t.Context(), algos.Registry(), strings.Fields(command), &out, &errs); got != status {
		t.Fatalf("%s exits with %d, want %d:\n%s%s", command, got, status, &out, &errs)
	}
	return out.String(), errs.String()
}

func tuneRefuses(t *testing.T, command, says string) {
	t.Helper()
	if out, errs := tuneRun(t, 2, command); out != "" || !strings.Contains(errs, says) {
		t.Errorf("%s does not say %q:\n%s%s", command, says, out, errs)
	}
}

func TestTuneForms(t *testing.T) {
	const command = "tune allreduce -n 7,8 --sizes 8:1M --model hockney:alpha=1us,beta=1ns "
	for flags, pattern := range map[string]string{
		"":                     `(?s)allreduce on 7 ranks\n *from size.*Cliffs:\n  allreduce at [^\n]*: 7 ranks take.*\nUCC_TL_UCP_TUNE=.*coll_ucc_enable 1.*-x UCC_TL_UCP_TUNE`,
		"--format ucc":         `^UCC_TL_UCP_TUNE=allreduce:\S+\n(UCC_TL_UCP_\w+=[\w:,=-]+\n)+$`,
		"--format ucc --json":  `"UCC_TL_UCP_TUNE": "allreduce:`,
		"--format ompi":        `\n1 # collectives\n2 4 # allreduce`,
		"--format ompi --json": `"rule_file_version": 3`,
		"--library ompi":       `(?s)^tuning for Open MPI 4.1.*ompi_rabenseifner +1.05x to 1.16x  ompi_recursive_doubling`,
		"--library ompi5 --format ompi --commutative --ppn 4": `(?s)^# Rules for Open MPI 5.*#han \d+ tuned`,
		"--json": `(?s)"ranges".*"default_ns".*"vs_ucc_default".*"variables".*"cliffs"`,
		"--csv":  `^collective,ranks,bytes,algorithm,time_ns,.*\nallreduce,7,8,`,
	} {
		out, _ := tuneRun(t, 0, command+flags)
		if !regexp.MustCompile(pattern).MatchString(out) || strings.Contains(flags, "json") && !json.Valid([]byte(out)) {
			t.Errorf("%s does not match %s:\n%s", flags, pattern, out)
		}
	}
}

// writeFiles makes a new folder the current one, with files that have the given texts.
func writeFiles(t *testing.T, texts map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range texts {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

// chain is a bcast down one chain in K pieces, whose loop is in a file of its own.
var chain = map[string]string{
	"lib/pass.star": `
def pass_on(c, piece, root):
    me = (c.rank - root) % c.size
    if me > 0:
        c.wait(c.recv((c.rank - 1) % c.size, piece))
    if me < c.size - 1 and not (c.size == 7 and piece.len == BREAKS_AT):
        c.wait(c.send((c.rank + 1) % c.size, piece))
BREAKS_AT = -1
`,
	"chain.star": `
load("lib/pass.star", "pass_on")
def run(c, a):
    for i in range(a.params.K):
        pass_on(c, a.dst.split(a.params.K)[i], a.root)
algorithm("bcast", run, params = [param("K", 1, min = 1, max = 8)])
`,
}

func TestTuneNCCLTakesDeviceBuffers(t *testing.T) {
	out, errs := tuneRun(t, 0, "tune allreduce --machine h100 -n 2 --sizes 1K --library nccl --json")
	if !strings.Contains(out, `"default": "nccl_`) || errs != "" {
		t.Errorf("got\n%s%s", out, errs)
	}
}

func TestTuneAScript(t *testing.T) {
	writeFiles(t, chain)
	const flags = " -n 3 --sizes 8,1M --model loggp:L=1us,o=100ns,G=1ns --library ompi"
	out, _ := tuneRun(t, 0, "tune bcast chain.star --json"+flags)
	var result struct {
		Tables []struct {
			Points []struct {
				Label string
				Best  string  `json:"best_own"`
				Time  float64 `json:"time_ns"`
			}
		}
	}
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		t.Fatal(err)
	}
	// Two hops of 8 pieces take 9 steps.
	small, large := result.Tables[0].Points[0], result.Tables[0].Points[1]
	if small.Best != "chain.star:K=1" || !strings.HasPrefix(small.Label, "ompi_") || large.Label != "chain.star:K=8" {
		t.Errorf("got %+v and %+v", small, large)
	}
	if out, _ = tuneRun(t, 0, "tune chain.star -p K=2"+flags); strings.Contains(out, "K=8") {
		t.Errorf("-p does not fix the parameter:\n%s", out)
	}
}

func TestScriptAsALevel(t *testing.T) {
	writeFiles(t, chain)
	messages := func(target string) int {
		out, _ := tuneRun(t, 0, "sim bcast "+target+" -n 12 --ppn 4 --size 1K --json")
		var result struct{ Messages int }
		if err := json.Unmarshal([]byte(out), &result); err != nil {
			t.Fatal(err)
		}
		return result.Messages
	}
	if got := messages("2step:leaders=./chain.star,leaders.K=5"); got != 2*5+9 {
		t.Errorf("got %d messages", got)
	}
	if got := messages("2step -p node_bcast=ompi_pipeline -p node_bcast.segsize=256"); got != 2+9*4 {
		t.Errorf("got %d messages", got)
	}
	tuneRun(t, 0, "verify bcast 2step:leaders=chain.star,node_bcast=chain.star -n 1:5 --search 50")
	tuneRefuses(t, "sim allreduce rab:leaders=chain.star", "computes bcast, not allreduce")
	tuneRefuses(t, "sim bcast 2step:leaders=chain.star,leaders.k=2", "leaders.K")
	tuneRefuses(t, "sim allreduce rab:leaders=ompi_ring -n 6 --ppn 2 --count 1", "its step leaders")
	tuneRefuses(t, "sim bcast 2step:leaders=chain.star -o lib/pass.star", "would overwrite")
}

func TestLoadedFiles(t *testing.T) {
	files := maps.Clone(chain)
	files["lib/pass.star"] = strings.Replace(chain["lib/pass.star"], "= -1", "= 1237", 1)
	files["in/out.star"] = `load("../chain.star", "run")`
	files["in/link.star"] = `load("other.star", "run")`
	files["self.star"] = `load("self.star", "run")`
	files["two.star"] = `load("chain.star", "run")`
	writeFiles(t, files)
	if err := os.Symlink("../chain.star", "in/other.star"); err != nil {
		t.Skip(err)
	}
	if out, _ := tuneRun(t, 1, "verify chain.star -n 7 -p K=1 --search 300"); !strings.Contains(out, "1237") {
		t.Errorf("the search misses a condition of the loaded file:\n%s", out)
	}
	for name, says := range map[string]string{
		"in/out.star": "only from its own folder", "in/link.star": "no plain file in the script's folder",
		"self.star": "in a circle", "two.star": "declares no algorithm: move",
	} {
		tuneRefuses(t, "sim "+name, says)
	}
	const sweep = "compare chain.star -n 2 --size 8 --results r.jsonl"
	tuneRun(t, 0, sweep)
	tuneWrite(t, "lib/pass.star", chain["lib/pass.star"])
	tuneRefuses(t, sweep, "other contents")
}

func TestCompareShowsOnlyWhatWasAskedFor(t *testing.T) {
	const command = "compare bcast knomial -n 4 --sizes 8,1M --machine mi250x --mem cuda"
	if out, _ := tuneRun(t, 0, command); strings.Contains(out, "ucc_default") || strings.Contains(out, "knomial staged") {
		t.Errorf("got\n%s", out)
	}
	out, _ := tuneRun(t, 0, command+" --staged --baseline ompi_default")
	if !regexp.MustCompile(`(?s)knomial +ompi_default +knomial staged.*vs ompi_default`).MatchString(out) {
		t.Errorf("got\n%s", out)
	}
	tuneRefuses(t, command+" --baseline ompi_defaul", "ompi_default")
}

func TestReportOnAScript(t *testing.T) {
	writeFiles(t, chain)
	out, _ := tuneRun(t, 0, "report bcast chain.star:K=8 dbt --baseline ompi_default -n 3 --sizes 8,1M --json "+
		"--machine ethernet --set ranks_per_node=1")
	for _, part := range []string{`"ranks_per_node=1"`, `"baseline": "ompi_default"`, `"algorithm": "chain.star:K=8"`,
		"chain.star:K=8 against Open MPI", `"best_own": "chain.star:K=8"`} {
		if !strings.Contains(out, part) {
			t.Errorf("there is no %s in\n%s", part, out)
		}
	}
}

func TestTuneMeasures(t *testing.T) {
	out, _ := tuneRun(t, 0, "tune allreduce -n 2 --sizes 8:16K --measure --budget 1ms --json")
	var result struct {
		Measured []struct {
			Finalists []struct {
				Time float64 `json:"measured_ns"`
			}
		}
	}
	if err := json.Unmarshal([]byte(out), &result); err != nil || len(result.Measured) == 0 {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, check := range result.Measured {
		if len(check.Finalists) < 2 || check.Finalists[1].Time <= 0 {
			t.Errorf("%+v", check)
		}
	}
}

func TestTuneBadInput(t *testing.T) {
	for flags, says := range map[string]string{
		"alreduce":            "allreduce",
		"scan":                "cannot be tuned for UCC: choose among allgather",
		"fanin --format ompi": "cannot be tuned for Open MPI",
		"--format nccl":       "machine with GPUs",
		"--format nccl --machine h100 --mem host":   "only device buffers",
		"--format nccl --json":                      "reads no JSON",
		"--format mpich":                            "ucc",
		"--library ompi3":                           "is not modelled: give one of",
		"--format ompi5 --json":                     "ignores a rules file in JSON",
		"--format ompi5 --library ompi":             "leave out --library",
		"allreduce ring --format ucc":               "give --library instead",
		"allreduce ring bcast":                      "one collective at a time",
		"allreduce bcats":                           "bcast",
		"--format ucc --library ompi":               "leave out --library",
		"--format ucc --csv":                        "--csv",
		"-n 1":                                      "2 or more ranks",
		"-n 2:60000":                                "give fewer",
		"alltoall -n 8192 --size 1M --machine h100": "too large to tune",
		"allgather -n 100000 --skew 1us":            "too large to tune",
		"--size 0":                                  "some above 0",
		"--count 4000000000000000000":               "none above 16G",
		"--size 6":                                  "whole number",
		"--min-gain 5":                              "such as 5%",
		"--min-gain inf%":                           "such as 5%",
		"--min-gain 5000%":                          "at most 1000%",
		"-p radix=2":                                "--param is for an algorithm",
		"bcast --root 16":                           "root 16",
		"alltoall --inplace":                        "leave out --inplace",
		"--mem cuda":                                "--library ompi",
		"--mem cuda --library ompi":                 "machine with GPUs",
		"--machine laptop -n 9":                     "do not fit",
		"--transport ucx":                           "add --measure",
		"--measure --transport ucx -n 2,3":          "one number",
		"bcast -n 200000 --size 8 --memory 16M":     "raise --memory",
	} {
		tuneRefuses(t, "tune "+flags, says)
	}
}
