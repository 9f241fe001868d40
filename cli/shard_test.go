package cli_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

func tuneRead(t *testing.T, path string) string {
	t.Helper()
	return string(testkit.Must(os.ReadFile(path))(t))
}

func tuneWrite(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// tuneShards runs all shards of a command, and returns the names of their files.
func tuneShards(t *testing.T, command string, n int) (files string) {
	t.Helper()
	for i := n; i > 0; i-- {
		name := fmt.Sprintf("%d-of-%d.jsonl", i, n)
		tuneRun(t, 0, fmt.Sprintf("%s --shard %d/%d --results %s", command, i, n, name))
		files += " " + name
	}
	return files
}

func TestMergeIsTheWhole(t *testing.T) {
	for command, status := range map[string]int{
		"compare allreduce -n 3,8 --sizes 8:4K --json":                             0,
		"compare allgather neighbor ring -n 3 --size 8":                            0, // fewer cells than shards
		"compare bcast knomial --machine mi250x --mem cuda -n 8 --sizes 8:16M:x16": 0,
		"tune allreduce bcast -n 7,8 --sizes 8:256K":                               0,
		"tune allgather -n 6 --format ompi":                                        0,
		"verify allreduce broken_remainder -n 1:6":                                 1,
		"verify allgather neighbor -n 1:5 --seed 7 --json":                         0,
		"verify reduce -n 2,3 -p radix=3 --random 2 --csv":                         0,
	} {
		t.Chdir(t.TempDir())
		want, _ := tuneRun(t, status, command)
		files := tuneShards(t, command, 3)
		if got, _ := tuneRun(t, status, "merge"+files); got != want {
			t.Errorf("%s merges to\n%s\nwant\n%s", command, got, want)
		}
		seen := map[string]bool{}
		for _, name := range strings.Fields(files) {
			for _, line := range strings.Split(tuneRead(t, name), "\n") {
				if strings.HasPrefix(line, `{"key"`) && seen[line] {
					t.Errorf("%s: two shards did %s", command, line)
				}
				seen[line] = true
			}
		}
	}
}

func TestMergeChecksAndChooses(t *testing.T) {
	t.Chdir(t.TempDir())
	machine, _ := tuneRun(t, 0, "list --machine laptop")
	tuneWrite(t, "m.yaml", machine)
	const command = "compare bcast -n 4 --sizes 8:64 --machine m.yaml"
	files := tuneShards(t, command+" --json", 2)
	want, _ := tuneRun(t, 0, command+" --csv")
	tuneRun(t, 0, "merge --csv -o out.csv"+files+" -- --plot out.svg")
	if tuneRead(t, "out.csv") != want || tuneRead(t, "out.svg") == "" {
		t.Error("merge does not take another form of output")
	}
	tuneRefuses(t, "merge", "name the results files")
	tuneRefuses(t, "merge 1-of-2.jsonl", "shard 2/2 is missing")
	tuneRefuses(t, "merge m.yaml", "no results file")
	tuneRefuses(t, "merge -o 1-of-2.jsonl"+files, "would overwrite")
	tuneRefuses(t, "merge"+files+" -- --root 1", "add only flags for the output")
	tuneRefuses(t, command+" --root 1 --shard 1/2 --results 1-of-2.jsonl", "other arguments")
	tuneWrite(t, "m.yaml", machine+"what_if: {noise: 5%}\n")
	tuneRefuses(t, "merge"+files, "another machine")
	tuneRefuses(t, command+" --shard 1/2 --results 1-of-2.jsonl", "another machine")

	tuneRun(t, 0, "new allgather -o a.star")
	tuneRun(t, 0, "verify a.star -n 1:3 --results script.jsonl")
	tuneWrite(t, "a.star", tuneRead(t, "a.star")+"\n# changed\n")
	tuneRefuses(t, "verify a.star -n 1:3 --results script.jsonl", "other contents")
}

func TestResumeAfterInterruption(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0)) // --threads sets it
	for _, command := range []string{"compare bcast knomial dbt -n 2:9 --size 8", "verify bcast dbt -n 2:9",
		"tune bcast -n 2:9 --sizes 8:1K"} {
		t.Chdir(t.TempDir())
		want, _ := tuneRun(t, 0, command)
		// The interruption comes from inside, once the file has some results.
		ctx, cancel := context.WithCancel(t.Context())
		registry := algos.Registry()
		dbt := testkit.Must(registry.Find(coll.Bcast, "dbt"))(t)
		run := dbt.Run
		dbt.Run = func(c coll.Comm, a coll.Args) {
			if data, _ := os.ReadFile("r.jsonl"); bytes.Count(data, []byte("\n")) > 2 {
				cancel()
			}
			run(c, a)
		}
		var out bytes.Buffer
		status := cli.Run(ctx, registry, strings.Fields(command+" --results r.jsonl --threads 1"), &out, &out)
		cancel()
		if status != 1 || !strings.Contains(out.String(), "the same command resumes") {
			t.Fatalf("%s ended before the interruption: %s", command, &out)
		}
		before := tuneRead(t, "r.jsonl")
		tuneWrite(t, "r.jsonl", before+`{"key":"cut of`)
		got, _ := tuneRun(t, 0, command+" --results r.jsonl")
		after := tuneRead(t, "r.jsonl")
		lines := strings.Split(after, "\n")
		if got != want || !strings.HasPrefix(after, before) ||
			len(slices.Compact(slices.Sorted(slices.Values(lines)))) != len(lines) {
			t.Errorf("%s resumes with\n%s\nand saves\n%s", command, got, after)
		}
	}
}

// Two samples hold a time that no run would give, so only they can be its source.
func TestResultsOfVersion1(t *testing.T) {
	folder := filepath.Join(testkit.Root(), "testdata", "v1", "results")
	for _, c := range []struct {
		files, says string
	}{{"compare.*", `"time_ns": 1234.567`}, {"tune.*", "BARRIER_KN_RADIX=3\n"}, {"verify.*", "ok: allgather neighbor"}} {
		files := testkit.Must(filepath.Glob(filepath.Join(folder, c.files)))(t)
		var out, errs bytes.Buffer
		status := cli.Run(t.Context(), algos.Registry(), append([]string{"merge"}, files...), &out, &errs)
		if status != 0 || !strings.Contains(out.String(), c.says) || !strings.Contains(errs.String(), "another build") {
			t.Errorf("%s: status %d, want %q in\n%s%s", c.files, status, c.says, &out, &errs)
		}
	}
}

func TestShardWithoutAFilePrintsItsShare(t *testing.T) {
	const command = "compare bcast knomial dbt -n 4,5 --sizes 8:32 --csv"
	whole, _ := tuneRun(t, 0, command)
	first, _ := tuneRun(t, 0, command+" --shard 1/2")
	second, _ := tuneRun(t, 0, command+" --shard 2/2")
	_, second, _ = strings.Cut(second, "\n")
	if got, want := slices.Sorted(strings.Lines(first+second)), slices.Sorted(strings.Lines(whole)); second == "" ||
		!slices.Equal(got, want) {
		t.Errorf("the shards print\n%s%s", first, second)
	}
	if out, _ := tuneRun(t, 0, "verify bcast dbt -n 2:5 --shard 2/2"); !strings.Contains(out,
		"only the share of shard 2/2") {
		t.Errorf("a part is passed off as the whole:\n%s", out)
	}
}

func TestShardsAreNeverSilent(t *testing.T) {
	t.Chdir(t.TempDir())
	const command = "compare bcast dbt -n 4 --sizes 8:64"
	want, _ := tuneRun(t, 0, command)
	tuneRefuses(t, command+" --shard auto --results r", "found no mpirun")
	for name, value := range map[string]string{"ID": "2", "MIN": "1", "MAX": "4", "COUNT": "4"} {
		t.Setenv("SLURM_ARRAY_TASK_"+name, value)
	}
	if got, _ := tuneRun(t, 0, command); got != want {
		t.Errorf("an inherited variable changes the result:\n%s", got)
	}
	for line, says := range map[string]string{
		command + " --shard auto":                            "add --results",
		"tune --shard 1/2":                                   "add --results",
		command + " --shard 0/2":                             "from 1 to N",
		command + " --shard 3/2":                             "from 1 to N",
		command + " --shard 5/5":                             "use fewer shards",
		"verify bcast dbt -n 2 --shard 5/5":                  "use fewer shards",
		"verify bcast dbt -n 2 --count 1 --shard 1/2":        "cannot be divided",
		command + " --results no/r":                          "folder that exists",
		command + " --results .":                             "no plain file",
		command + " --results r -o ./r":                      "would overwrite",
		"compare bcast nosuch --results r":                   "nosuch",
		command + " --memory 1K":                             "16M or more",
		"compare bcast dbt -n 1000000 --size 8 --memory 16M": "raise --memory",
		"verify allgather ring -n 1000 --memory 16M":         "raise --memory",
	} {
		tuneRefuses(t, line, says)
	}
	if left := testkit.Must(os.ReadDir("."))(t); len(left) > 0 {
		t.Errorf("refused commands leave %v", left)
	}
}

func TestShardsUnderLaunchers(t *testing.T) {
	testkit.NeedProgram(t, "mpirun", "install Debian's openmpi-bin")
	folder := t.TempDir()
	start := func(env []string, args ...string) string {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		// mpirun then ends its ranks
		cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
		cmd.Dir, cmd.Env = folder, slices.Concat(os.Environ(), env, []string{"PATH=" + folder + ":" + os.Getenv("PATH")})
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	start(nil, "go", "build", "-C", testkit.Root(), "-pgo=off", "-o", filepath.Join(folder, "collsim"), "./cmd/collsim")
	t.Chdir(folder)
	mpirun := "mpirun -n 3 --oversubscribe --bind-to none --mca plm isolated --mca oob_tcp_if_include lo "
	if os.Geteuid() == 0 {
		mpirun += "--allow-run-as-root "
	}
	for _, command := range []string{"compare bcast -n 2:9 --size 1K", "verify bcast dbt -n 1:6",
		"tune bcast -n 6 --format ucc"} {
		name := strings.Fields(command)[0]
		start(nil, strings.Fields(mpirun+"./collsim "+command+" --shard auto --results "+name+".jsonl")...)
		want, _ := tuneRun(t, 0, command)
		if got, _ := tuneRun(t, 0,
			fmt.Sprintf("merge %s.1-of-3.jsonl %[1]s.2-of-3.jsonl %[1]s.3-of-3.jsonl", name)); got != want {
			t.Errorf("%s under mpirun merges to\n%s", command, got)
		}
	}
	if out := start(nil, strings.Fields(mpirun+"./collsim compare barrier")...); !strings.Contains(out,
		"does all the work") {
		t.Errorf("no warning under mpirun without --shard:\n%s", out)
	}

	// The Slurm example, with the variables that Slurm gives the tasks of an array.
	const command = "tune allreduce -n 5 --sizes 8:4K --format ucc"
	example := filepath.Join(testkit.Root(), "examples", "slurm")
	for _, id := range []string{"1", "2"} {
		env := []string{"SLURM_ARRAY_TASK_ID=" + id, "SLURM_ARRAY_TASK_MIN=1", "SLURM_ARRAY_TASK_MAX=2",
			"SLURM_ARRAY_TASK_COUNT=2"}
		start(env, append([]string{"bash", filepath.Join(example, "shard.sbatch"), "work"}, strings.Fields(command)...)...)
	}
	start(nil, "bash", filepath.Join(example, "merge.sbatch"), "work")
	if want, _ := tuneRun(t, 0, command); tuneRead(t, "work/result") != want {
		t.Errorf("the example gives\n%s", tuneRead(t, "work/result"))
	}
}

func TestOutputsOverwriteNothingElse(t *testing.T) {
	t.Chdir(t.TempDir())
	runWant(t, 0, "schedule allreduce ring -n 2 --format json -o ring.json")
	runWant(t, 0, "compare bcast dbt -n 4 --size 8 --shard 1/1 --results shard.jsonl")
	before := tuneRead(t, "ring.json") + tuneRead(t, "shard.jsonl")
	for _, command := range []string{
		"run ring.json --trace ring.json",
		"run ring.json --json -o ./ring.json",
		"explain allreduce ring --vs ring.json -o ring.json",
		"explain allreduce ring --trace both.json -o both.json",
		"compare allreduce ring.json -o ring.json",
		"sim ring.json --trace ring.json",
		"verify ring.json -o ring.json",
		"compare bcast dbt --results both.png --plot both.png",
		"calibrate --plot both.png -o both.png",
		"validate --plot both.png -o both.png",
		"merge shard.jsonl -- -o shard.jsonl",
	} {
		runWant(t, 2, command, "would overwrite")
	}
	if tuneRead(t, "ring.json")+tuneRead(t, "shard.jsonl") != before {
		t.Error("an input has changed")
	}
	runWant(t, 0, "explain ring.json --trace "+os.DevNull+" -o "+os.DevNull)
}
