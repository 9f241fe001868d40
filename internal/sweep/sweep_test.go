package sweep_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/collsim/collsim/internal/sweep"
	"github.com/collsim/collsim/internal/testkit"
)

var header = sweep.Header{Command: []string{"compare", "bcast"}, Machine: "m"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want an error with %q", err, says)
	}
}

// fill makes sure that a file has three units, and returns how many it had.
func fill(t *testing.T, path string, h sweep.Header, done bool) (had int) {
	t.Helper()
	results := testkit.Must(sweep.Open(path, h))(t)
	job := sweep.NewJob(h.Shard, results, sweep.DefaultMemory)
	for i := range 3 {
		key, value := fmt.Sprint("unit ", h.Shard.Index, i), 0
		if !testkit.Must(job.Load(key, &value))(t) {
			check(t, job.Save(key, 1000+i))
			continue
		}
		had++
		if value != 1000+i {
			t.Fatalf("%s is %d", key, value)
		}
	}
	check(t, results.Close(done))
	return had
}

func TestResumesFromACutAtAnyByte(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.jsonl")
	fill(t, path, header, true)
	whole := string(testkit.Must(os.ReadFile(path))(t))
	for n := range len(whole) + 1 {
		check(t, os.WriteFile(path, []byte(whole[:n]), 0o600))
		had, want := fill(t, path, header, true), min(3, max(0, strings.Count(whole[:n], "\n")-1))
		if got := string(testkit.Must(os.ReadFile(path))(t)); had != want || got != whole {
			t.Fatalf("cut at %d, it had %d units, want %d, and became\n%s", n, had, want, got)
		}
	}
}

func TestOtherFilesAreRefusedAndKept(t *testing.T) {
	const start = `{"format":"collsim-results","version":1,"command":["compare","bcast"],"machine":"m"`
	for text, says := range map[string]string{
		"notes":   "no results file",
		"notes\n": "no results file",
		`{"format":"collsim-schedule","version":1}` + "\n":            "no results file",
		`{"format":"collsim-results","version":2,"command":7}` + "\n": "version 2",
		`{"format":"collsim-results","version":1}` + "\n":             "line 1",
		strings.Replace(start, "bcast", "reduce", 1) + "}\n":          "other arguments (compare reduce)",
		strings.Replace(start, `"m"`, `"n"`, 1) + "}\n":               "another machine",
		start + `,"inputs":"x"}` + "\n":                               "other contents",
		start + `,"shard":{"index":1,"count":2}}` + "\n":              "holds shard 1/2, not a whole sweep",
		start + `,"shard":{"index":3,"count":2}}` + "\n":              "line 1",
		start + "}\n{\"key\n{\"done\":true}\n":                        "line 2",
	} {
		path := filepath.Join(t.TempDir(), "r")
		check(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := sweep.Open(path, header)
		wantError(t, err, says)
		if string(testkit.Must(os.ReadFile(path))(t)) != text {
			t.Errorf("%q was changed", text)
		}
	}
}

func TestOneWriterAtATime(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("files are not locked here")
	}
	path := filepath.Join(t.TempDir(), "r")
	first := testkit.Must(sweep.Open(path, header))(t)
	_, err := sweep.Open(path, header)
	wantError(t, err, "another process")
	check(t, first.Close(false))
	if _, err := os.Stat(path); err == nil {
		t.Error("a file without results is left behind")
	}
}

func TestMergeNamesTheCulprit(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, c := range map[string]struct {
		index, count int
		machine      string
	}{"1": {1, 3, "m"}, "2": {2, 3, "m"}, "3": {3, 3, "m"}, "copy": {2, 3, "m"}, "cut": {3, 3, "m"}, "alien": {3, 3, "x"},
		"half": {1, 2, "m"}} {
		fill(t, name, sweep.Header{Command: header.Command, Machine: c.machine,
			Shard: sweep.Shard{Index: c.index, Count: c.count}}, name != "cut")
	}
	if all, err := sweep.Merge([]string{"3", "1", "2"}); err != nil || all.Len() != 9 {
		t.Fatal(err)
	}
	for files, says := range map[string]string{
		"1 3":        "shard 2/3 is missing",
		"2":          "shards 1, 3 of 3 are missing",
		"1 2 3 copy": "shard 2/3 is given twice, as 2 and copy",
		"1 2 cut":    "shard 3/3 in cut is unfinished",
		"alien 1 2":  "alien is not of the same sweep",
		"half 1 2 3": "half holds shard 1/2",
		"1 2 absent": "cannot read absent",
	} {
		_, err := sweep.Merge(strings.Fields(files))
		wantError(t, err, says)
	}
}

func TestDetect(t *testing.T) {
	const array = "SLURM_ARRAY_TASK_ID=14 SLURM_ARRAY_TASK_MIN=10 SLURM_ARRAY_TASK_MAX=16 SLURM_ARRAY_TASK_STEP=2 " +
		"SLURM_ARRAY_TASK_COUNT=4 "
	for variables, want := range map[string]string{
		"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=4":                                       "1/4",
		"OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2": "4/4",
		"FLUX_TASK_RANK=2 FLUX_JOB_SIZE=3":                                                    "3/3",
		"PALS_RANKID=1 PMI_SIZE=4":                                                            "2/4",
		"PALS_RANKID=1":                                                                       "does not tell how many",
		"PMI_RANK=1 PMI_SIZE=2":                                                               "2/2",
		"SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=8":                                               "3/8",
		array + "SLURM_PROCID=0 SLURM_NTASKS=8":                                               "3/4",
		array + "PMI_RANK=1 PMI_SIZE=3":                                                       "8/12",
		"SLURM_PROCID=0 SLURM_NTASKS=8":                                                       "found no",
		array + "SLURM_ARRAY_TASK_MAX=20":                                                     "evenly spaced",
		"SLURM_ARRAY_TASK_ID=1":                                                               "evenly spaced",
		"OMPI_COMM_WORLD_RANK=4 OMPI_COMM_WORLD_SIZE=4":                                       "name no share",
	} {
		env := map[string]string{}
		for _, item := range strings.Fields(variables) {
			name, value, _ := strings.Cut(item, "=")
			env[name] = value
		}
		if shard, err := sweep.Detect(func(name string) string { return env[name] }); err != nil {
			wantError(t, err, want)
		} else if shard.String() != want {
			t.Errorf("%s gives %v, want %s", variables, shard, want)
		}
	}
}

func TestBudgetHolds(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	job := sweep.NewJob(sweep.Shard{}, nil, 200)
	var held, ran atomic.Int64
	check(t, sweep.Each(t.Context(), 40, func(ctx context.Context, i int) error {
		size := int64(20 + i%50)
		return job.Within(ctx, float64(size), func() error {
			defer held.Add(-size)
			ran.Add(1)
			if held.Add(size) > 100 { // half is the margin
				return fmt.Errorf("unit %d exceeds the budget", i)
			}
			for range 20 {
				runtime.Gosched()
			}
			return nil
		})
	}))
	if n, _ := job.AtOnce(30); n != 3 || ran.Load() != 40 {
		t.Errorf("%d of 30 fit, and %d units ran", n, ran.Load())
	}
	wantError(t, job.Within(t.Context(), 101, nil), "the budget is 200 B")
}

func TestMergeTakesJoinedFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	var texts []string
	for index := 1; index <= 2; index++ {
		name := fmt.Sprint(index)
		fill(t, name, sweep.Header{Command: header.Command, Shard: sweep.Shard{Index: index, Count: 2}}, true)
		texts = append(texts, string(testkit.Must(os.ReadFile(name))(t)))
	}
	check(t, os.WriteFile("both", []byte(texts[0]+"\n"+texts[1]), 0o600))
	if all, err := sweep.Merge([]string{"both"}); err != nil || all.Len() != 6 {
		t.Fatal(err)
	}
	_, err := sweep.Open("both", header)
	wantError(t, err, "2 results files joined")
	check(t, os.WriteFile("cut", []byte(texts[0][:len(texts[0])-20]+texts[1]), 0o600))
	_, err = sweep.Merge([]string{"cut"})
	wantError(t, err, "shard 1/2 in part 1 of cut is unfinished")
}
