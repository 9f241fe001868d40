package cli_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/collsim/collsim/internal/testkit"
)

// These tests run the jobs of probe on real libraries. They hold no time to any figure.

const onThisMachine = " --oversubscribe --bind-to none --allow-run-as-root --mca mpi_yield_when_idle 1 --mca pml ob1"

const mpirun4 = "mpirun" + onThisMachine + " --mca plm isolated --mca oob_tcp_if_include lo --mca btl self,vader " +
	"--mca btl_vader_single_copy_mechanism none"

func needOpenMPI(t *testing.T) {
	t.Helper()
	testkit.NeedProgram(t, "mpicc", "install Debian's openmpi-bin and libopenmpi-dev")
	testkit.NeedProgram(t, "mpirun", "install Debian's openmpi-bin and libopenmpi-dev")
}

// submit runs a job as sbatch does, from a copy elsewhere. srun is the body of a script that stands in for Slurm's.
func submit(t *testing.T, folder, srun string, env ...string) (rows [][]string, log string) {
	t.Helper()
	script := saved(t, "slurm_script", string(testkit.Must(os.ReadFile(filepath.Join(folder, "job.sh")))(t)))
	bin := filepath.Dir(saved(t, "srun", "#!/bin/sh\n"+srun+"\n"))
	if err := os.Chmod(filepath.Join(bin, "srun"), 0o700); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", script)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, time.Minute
	cmd.Env = slices.Concat(slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(UCC_|UCX_|OMPI_|CC=)`).MatchString),
		[]string{"PATH=" + bin + ":" + os.Getenv("PATH"), "LAUNCH=srun", "ROUNDS=1"}, env)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if table, _ := os.ReadFile(filepath.Join(folder, "table.csv")); err != nil || !bytes.Equal(out, table) {
		t.Fatalf("the job ends with %v, and prints\n%s%s", err, out, &stderr)
	}
	return testkit.Must(csv.NewReader(bytes.NewReader(out)).ReadAll())(t)[1:], stderr.String()
}

// next returns the arguments of the command that a job's last line gives.
func next(t *testing.T, log string) []string {
	t.Helper()
	_, line, _ := strings.Cut(log, "trials that failed: 0 of ")
	if _, line, _ = strings.Cut(line, "#   collsim "); line == "" {
		t.Fatalf("the job says\n%s", log)
	}
	return testkit.Must(shell.Fields(line, nil))(t)
}

// closeTheLoop goes from nothing to a library's settings, on two ranks. Its survey is to have so many rows.
func closeTheLoop(t *testing.T, library string, surveyed int, srun string, env ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	const survey = "it's a $survey"
	output(t, "probe --sizes 64,4K,64K --library "+library+" -o", survey)
	rows, log := submit(t, survey, srun, env...)
	if len(rows) != surveyed {
		t.Errorf("the survey has the rows %q", rows)
	}
	output(t, "", next(t, log)...)
	output(t, "probe allreduce --machine cluster.yaml --sizes 4K,8K -o finals --library "+library)
	rows, log = submit(t, "finals", srun, env...)
	words := next(t, log)
	output(t, "", words...)
	words = words[:slices.Index(words, "--format")]
	tuned := decoded[struct {
		Tables []struct{ Points []predicted }
	}](t, "", append(words, "--library", library)...)
	for _, p := range tuned.Tables[0].Points {
		isIt := func(row []string) bool {
			return row[7] == strconv.Itoa(p.Bytes) && row[9] == fmt.Sprintf("%.4f", p.Time/1000)
		}
		if !slices.ContainsFunc(rows, isIt) {
			t.Errorf("tune gives %+v, which is none of %q", p, rows)
		}
	}
}

// passingOver starts an srun that saves time by running no trial of some collectives.
func passingOver(collectives string) string { return "case $2 in " + collectives + ") exit;; esac; " }

func TestLiveProbeOfOpenMPI(t *testing.T) {
	needOpenMPI(t)
	closeTheLoop(t, "ompi", 9*3+1, "exec "+mpirun4+` -n 2 "$@"`)
}

func TestLiveProbeOfOpenMPI5(t *testing.T) {
	bin := filepath.Join(cmp.Or(os.Getenv("COLLSIM_OMPI5_PREFIX"), "missing"), "bin")
	testkit.NeedProgram(t, bin+"/mpirun", "install conda-forge's openmpi 5.0, and name its folder in COLLSIM_OMPI5_PREFIX")
	closeTheLoop(t, "ompi5", 3*3, passingOver("allgather|alltoall|bcast|reduce|barrier")+`exec "$BIN"/mpirun`+
		onThisMachine+` --mca btl self,sm --mca smsc ^cma -n 2 "$@"`, "BIN="+bin, "CC="+bin+"/mpicc", "OMPI_CC=cc")
}

func TestLiveProbeOfUCC(t *testing.T) {
	needOpenMPI(t)
	prefix := os.Getenv("COLLSIM_UCC_PREFIX")
	testkit.NeedProgram(t, filepath.Join(prefix, "bin", "ucc_info"),
		"install conda-forge's ucc, and name its folder in COLLSIM_UCC_PREFIX")
	closeTheLoop(t, "ucc", 5*3+1, passingOver("allgather|bcast")+"exec "+mpirun4+` -n 2 "$@"`,
		"UCC_HOME="+prefix, "UCX_TLS=posix,self")
}

func TestLiveProbeFindsNodesAndOutlivesFailures(t *testing.T) {
	needOpenMPI(t)
	t.Chdir(t.TempDir())
	twoNodes := saved(t, "nodes.c", `#include <mpi.h>
int MPI_Comm_split_type(MPI_Comm all, int type, int rank, MPI_Info info, MPI_Comm *node) {
    return MPI_Comm_split(all, rank % 2, rank, node);
}`)
	output(t, "probe --library ompi --size 64 -o job")
	rows, log := submit(t, "job", `case $2 in describe | latency | alltoall) exec `+mpirun4+` -n 4 "$@";; esac; exit 1`,
		"LDFLAGS="+twoNodes)
	var teams []string
	for _, row := range rows {
		teams = append(teams, strings.Join(append(row[3:7:7], row[0]), " "))
	}
	// Ranks, nodes, ranks on a full node, and mapping.
	want := []string{
		"2 1 2  latency", "2 2 2  latency", "2 1 2 core alltoall", "4 2 2 core alltoall", "2 2 2 node alltoall",
	}
	if !slices.Equal(teams, want) || rows[1][12] != "other-node" || !strings.Contains(log, "failed: 8 of 10") {
		t.Errorf("the job prints %q, and says\n%s", rows, log)
	}
}
