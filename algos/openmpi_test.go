package algos_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

// Two algorithms are also compared with the installed Open MPI.
func TestLiveOpenMPI(t *testing.T) {
	const install = "install Debian's openmpi-bin and libopenmpi-dev"
	testkit.NeedProgram(t, "mpicc", install)
	testkit.NeedProgram(t, "mpirun", install)
	binary := filepath.Join(t.TempDir(), "one_call")
	if out, err := exec.CommandContext(t.Context(), "mpicc", "-o", binary,
		"testdata/one_call.c").CombinedOutput(); err != nil {
		t.Fatalf("mpicc: %v\n%s", err, out)
	}
	for _, c := range []struct {
		kind                        coll.Collective
		ranks, count, root, segsize int
	}{
		{coll.Bcast, 2, 1, 1, 0},
		{coll.Bcast, 3, 0, 0, 0},
		{coll.Bcast, 5, 1001, 3, 103}, // rounds up to 26 elements
		{coll.Bcast, 7, 26, 6, 102},   // rounds down to 25
		{coll.Bcast, 8, 100000, 0, 65536},
		{coll.Bcast, 12, 40, 5, 0},
		{coll.Bcast, 17, 9, 0, 16},
		{coll.Allreduce, 2, 1, 0, 0},
		{coll.Allreduce, 3, 0, 0, 0},
		{coll.Allreduce, 5, 3, 0, 0},
		{coll.Allreduce, 8, 100000, 0, 0},
	} {
		call := coll.Call{Collective: c.kind, Ranks: c.ranks, Count: c.count, Root: c.root, DType: coll.Int32}
		text := "allreduce ompi_basic_linear"
		if c.kind == coll.Bcast {
			text = fmt.Sprint("bcast ompi_binary_tree segsize=", c.segsize)
		}
		p := bind(t, text, call)
		if got, want := pairs(t, p), monitor(t, binary, call, c.segsize); !slices.Equal(got, want) {
			t.Errorf("%v: sends %v, Open MPI sent %v", p, got, want)
		}
	}
}

// monitor makes the call on this machine, over shared memory, and returns the traffic as pairs does.
func monitor(t *testing.T, binary string, call coll.Call, segsize int) [][4]int {
	t.Helper()
	prefix := filepath.Join(t.TempDir(), "rank")
	args := []string{"-n", strconv.Itoa(call.Ranks), "--oversubscribe", "--bind-to", "none", "--mca",
		"pml_monitoring_filename", prefix}
	if os.Geteuid() == 0 {
		args = append(args, "--allow-run-as-root")
	}
	for _, setting := range []string{
		"plm isolated", "oob_tcp_if_include lo", "btl self,vader", "btl_vader_single_copy_mechanism none",
		"mpi_yield_when_idle 1",
		"pml ^ucx,cm", // 4.1.4 crashes if monitoring is asked for by name
		"pml_monitoring_enable 2", "pml_monitoring_enable_output 3",
		"coll_tuned_use_dynamic_rules 1", "coll_tuned_allreduce_algorithm basic_linear",
		"coll_tuned_bcast_algorithm binary_tree", "coll_tuned_bcast_algorithm_segmentsize " + strconv.Itoa(segsize),
	} {
		args = append(args, strings.Fields("--mca "+setting)...)
	}
	args = append(args, binary, call.Collective.String(), strconv.Itoa(call.Count), strconv.Itoa(call.Root))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "mpirun", args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // mpirun then ends its ranks
	cmd.WaitDelay = 10 * time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	var traffic [][4]int
	for rank := range call.Ranks {
		for line := range strings.Lines(string(testkit.Must(os.ReadFile(fmt.Sprintf("%s.%d.prof", prefix, rank)))(t))) {
			// I marks the point-to-point messages that collectives send.
			var p [4]int
			if _, err := fmt.Sscanf(line, "I %d %d %d bytes %d msgs", &p[0], &p[1], &p[3], &p[2]); err == nil {
				traffic = append(traffic, p)
			}
		}
	}
	return traffic
}
