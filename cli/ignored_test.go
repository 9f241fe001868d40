package cli_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
)

func TestIdleFlagsDrawOneWarning(t *testing.T) {
	for line, want := range map[string]string{
		"sim bcast dbt -n 4 --inplace":                                      "--inplace has no effect",
		"sim bcast dbt -n 4 --op max":                                       "--op has no effect",
		"cost allreduce ring -n 4 --root 1":                                 "--root has no effect",
		"sim barrier knomial -n 4 --count 5":                                "--count has no effect",
		"schedule barrier knomial --dtype int8":                             "--dtype has no effect",
		"sim bcast dbt -n 4 --seed 3":                                       "--seed has no effect",
		"version --seed 3":                                                  "--seed has no effect",
		"sim bcast dbt -n 4 --mem cuda":                                     "the model has no GPUs",
		"sim bcast dbt -n 4 --ppn 2":                                        "--ppn has no effect",
		"cost bcast dbt -n 4 --machine h100":                                "--machine has no effect",
		"sim bcast dbt -n 4 --model hockney:alpha=1 --model hockney:beta=1": "--model",
		"sim bcast dbt -n 4 --vector 2:8":                                   "--vector does not change",
		"sim bcast dbt -n 4 --along both":                                   "--along has no effect",
		"sim reduce_scatter ring -n 4 --layout mpi":                         "without --inplace",
		"sim bcast dbt -n 4 -n 2":                                           "--ranks 4 is ignored",
		"sim bcast dbt -n 4 --sizes 8 --size 16":                            "--sizes 8 is ignored",
		"sim bcast knomial -n 4 -p radix=2 -p radix=3":                      "radix=2 is ignored",
		"sim bcast knomial:radix=2,radix=3 -n 4":                            "radix=2 is ignored",
		"sim bcast knomial:radix=2 -n 4 -p radix=3":                         "-p radix=3 has no effect",
		"sim bcast dbt -n 4 --skew 1us --skew 2us":                          "skew=1us",
		"explain bcast dbt -n 4 --path --csv":                               "--path has no effect",
		"sim bcast dbt -n 4 --seed 3 --skew 1us":                            "",
		"sim reduce knomial -n 4 --root 1 --op max":                         "",
		"sim bcast dbt -n 4 --machine h100 --mem cuda":                      "",
		"cost bcast knomial knomial:radix=2 -n 4 -p radix=3":                "",
	} {
		status, _, said := command(t, line)
		if status != 0 || !strings.Contains(said, want) || strings.Count(said, "\n") != min(1, len(want)) {
			t.Errorf("%s exits with %d and says %q, want %q", line, status, said, want)
		}
	}
	if _, _, said := command(t, "validate nothing --tolerance 10"); !strings.Contains(said, "did you mean 10%?") {
		t.Errorf("a tolerance of 10 draws %q", said)
	}
}

func TestCountsFromAFile(t *testing.T) {
	path := saved(t, "my counts.txt", "1.000000000000000000e+02 2.0e+00\n3 4\n")
	got := decoded[simulated](t, "sim alltoallv pairwise --counts", "@"+path)
	if want := decoded[simulated](t, "sim alltoallv pairwise --counts 100,2,3,4"); got.Time != want.Time ||
		got.Bytes != want.Bytes {
		t.Errorf("got %+v, want %+v", got, want)
	}
	with := decoded[simulated](t, "sim barrier knomial -n 2 --with", "alltoallv pairwise --counts '@"+path+"'")
	if with.Bytes != got.Bytes {
		t.Errorf("--with sends %d bytes, want %d", with.Bytes, got.Bytes)
	}
	if status, _, said := command(t, "sim allgatherv ring --counts", "@"+path); status != 2 ||
		!strings.Contains(said, "-n 4") {
		t.Errorf("a matrix for allgatherv exits with %d: %s", status, said)
	}
	if status, _, _ := command(t, "sim alltoallv pairwise --counts", "@"+path, "-o", path); status != 2 {
		t.Error("the counts are overwritten")
	}
	const flags = "--counts 1,2 --displs 5,0"
	if text := output(t, "sim allgatherv ring "+flags); !strings.Contains(text, flags) {
		t.Errorf("the displacements are not in\n%s", text)
	}
}

func TestControlCharactersAreSpeltOut(t *testing.T) {
	script := saved(t, "a\x1b[2J\nb.star", "print('\\x1b]0;x\\a\\r\\u009b')\nalgorithm('barrier', lambda c, a: None)")
	_, out, said := command(t, "compare barrier -n 1", script)
	if all := out + said; strings.ContainsAny(all, "\x1b\a\r\u009b") || !strings.Contains(out, `a\x1b[2J\nb.star`) {
		t.Errorf("it prints %q", all)
	}
}

func TestCompletionGoesToTheOutputFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "completion")
	printed := output(t, "completion bash -o", path)
	text := string(testkit.Must(os.ReadFile(path))(t))
	if printed != "" || text != output(t, "completion bash") || !strings.Contains(text, "collsim") {
		t.Errorf("it prints %.40q and writes %.40q", printed, text)
	}
}

func TestRunLeavesTheCoresAsTheyWere(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	output(t, "version --threads 1")
	if got := runtime.GOMAXPROCS(0); got != 3 {
		t.Errorf("GOMAXPROCS is %d", got)
	}
}

func TestJSONSaysWhatWasTimed(t *testing.T) {
	for _, line := range []string{"sim bcast dbt", "explain bcast dbt", "compare bcast dbt", "tune bcast"} {
		got := decoded[struct {
			Changes []string `json:"model_changes"`
		}](t, line+" -n 2 --size 8 --skew 1us")
		if strings.Join(got.Changes, " ") != "what_if.skew=1us" {
			t.Errorf("%s records %q", line, got.Changes)
		}
	}
	cost := decoded[struct{ Costs []map[string]any }](t, "cost allgather ring -n 16 --size 64K").Costs[0]
	if cost["bytes"] != float64(64<<10) || cost["vector_bytes"] != float64(1<<20) {
		t.Errorf("got %v", cost)
	}
}

func TestDamagedResultsNeverWin(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.jsonl")
	const line = "compare bcast ucc_default -n 2 --size 8 --results"
	whole := output(t, line, path)
	head, _, _ := strings.Cut(string(testkit.Must(os.ReadFile(path))(t)), `"value":`)
	for value, damaged := range map[string]bool{
		`null`: true, `{}`: true, `7`: true,
		`{"time_ps":-5,"messages":1,"bytes_sent":8}`:   true,
		`{"time_ps":null,"messages":1,"bytes_sent":8}`: true,
		`{"time_ps":0,"messages":1,"bytes_sent":8}`:    false,
	} {
		for _, line := range []string{"merge", line} {
			status, out, said := command(t, line, saved(t, "r.jsonl", head+`"value":`+value+"}\n{\"done\":true}\n"))
			if damaged && (status != 2 || !strings.Contains(said, "line 2 of")) || !damaged && out != whole {
				t.Errorf("%s with %s exits with %d: %s%s", line, value, status, out, said)
			}
		}
	}
}
