package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/internal/testkit"
)

func TestHangupLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	child := process(t, "schedule allreduce ring -n 1000 --size 1M -o "+filepath.Join(dir, "big.txt"))
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	for begun, start := false, time.Now(); !begun; time.Sleep(time.Millisecond) {
		for _, entry := range testkit.Must(os.ReadDir(dir))(t) {
			info, err := entry.Info()
			begun = err == nil && info.Size() > 0
		}
		if time.Since(start) > time.Minute {
			t.Fatal("nothing is written")
		}
	}
	if err := child.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	err := child.Wait()
	if left := testkit.Must(os.ReadDir(dir))(t); child.ProcessState.ExitCode() != 1 || len(left) > 0 {
		t.Errorf("it ends with %v, and leaves %v", err, left)
	}
}

func TestLimitOnAddressSpace(t *testing.T) {
	limited := func(line string) (int, string) {
		child := process(t, line)
		child.Args = append([]string{"sh", "-c", `ulimit -v 6291456 && exec "$@"`, "sh"}, child.Args...)
		child.Path = testkit.Must(exec.LookPath("sh"))(t)
		said, _ := child.CombinedOutput()
		return child.ProcessState.ExitCode(), string(said)
	}
	if status, said := limited("version"); status != 0 {
		t.Skipf("this build, perhaps for the race detector, cannot start under the limit: %.200s", said)
	}
	status, said := limited("sim barrier knomial -n 3000000")
	if status != 2 || !strings.Contains(said, "ulimit -v of 6 GiB leaves") || strings.Contains(said, "MiB") {
		t.Errorf("it exits with %d and says %.300q, want a refusal with gigabytes left", status, said)
	}
}

func TestInterruptedCompareKeepsItsCells(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.jsonl")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(`"key"`)) {
				cancel()
			}
		}
	}()
	// The first cell takes no time, and the ring a minute.
	args := strings.Fields("compare allreduce knomial ring -n 10000 --size 1M --threads 1 --json --results " + path)
	var out, said bytes.Buffer
	status := cli.Run(ctx, algos.Registry(), args, &out, &said)
	var got struct{ Results, Unfinished []map[string]any }
	if err := json.Unmarshal(out.Bytes(), &got); err != nil || status != 1 {
		t.Fatalf("it exits with %d: %v\n%s", status, err, &said)
	}
	if len(got.Results) != 1 || got.Results[0]["winner"] != false || len(got.Unfinished) != 1 {
		t.Errorf("got %+v", got)
	}
}
