package cli_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/collsim/collsim/internal/testkit"
)

var (
	emitAll  = flag.Bool("emit-all", false, "run more emitted algorithms on more counts; it takes minutes")
	emitHuge = flag.Bool("emit-huge", false, "run emitted C on calls above 2 GiB; it takes 10 GiB")
)

// An mpiLibrary builds and starts programs on this machine alone.
type mpiLibrary struct {
	name, install string
	cc, launcher  string
	env           []string
}

var (
	openMPI = mpiLibrary{
		name: "openmpi", install: "install Debian's openmpi-bin and libopenmpi-dev", cc: "mpicc", launcher: "mpiexec",
		env: strings.Fields(`OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
			OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1
			OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1`),
	}
	mpichPrefix = os.Getenv("COLLSIM_MPICH_PREFIX")
	mpich       = mpiLibrary{
		name: "mpich", install: "install conda-forge's mpich, and name its folder in COLLSIM_MPICH_PREFIX",
		cc: mpichPrefix + "/bin/mpicc", launcher: mpichPrefix + "/bin/mpiexec.gforker",
		env: []string{
			"MPICH_CC=cc", "LD_RUN_PATH=" + mpichPrefix + "/lib",
			"UCX_TLS=sm,self", "UCX_NET_DEVICES=lo", "UCX_MEM_EVENTS=n", "UCX_LOG_LEVEL=error",
			"MPIR_CVAR_CH4_PROGRESS_THROTTLE=1", "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=16",
		},
	}
)

func (m mpiLibrary) need(t *testing.T) mpiLibrary {
	t.Helper()
	testkit.NeedProgram(t, m.launcher, m.install)
	testkit.NeedProgram(t, m.cc, m.install)
	return m
}

func (m mpiLibrary) execute(t *testing.T, env []string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // the launcher then ends its ranks
	cmd.WaitDelay = 10 * time.Second
	cmd.Env = slices.Concat(os.Environ(), m.env, env,
		[]string{"ASAN_OPTIONS=detect_leaks=0:suppressions=testdata/emit/asan.supp"})
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%.4000s", cmd, err, out)
	}
	return string(out)
}

var strictC = strings.Fields("-std=c99 -pedantic -Wall -Wextra -Wshadow -Wconversion -Wmissing-prototypes -Werror")

// sanitizers returns the compiler's flags for those that can start. The one for addresses cannot under ulimit -d or -v.
func sanitizers(t *testing.T) []string {
	source, program := filepath.Join(t.TempDir(), "empty.c"), filepath.Join(t.TempDir(), "empty")
	ownWrite(t, source, "int main(void) { return 0; }")
	flags := strings.Fields("-g -fno-sanitize-recover=all -fsanitize=undefined")
	openMPI.execute(t, nil, "cc", "-fsanitize=address", source, "-o", program)
	empty := exec.CommandContext(t.Context(), program)
	empty.Env = []string{"ASAN_OPTIONS=detect_leaks=0"}
	out, err := empty.CombinedOutput()
	if err == nil {
		return append(flags, "-fsanitize=address")
	}
	report := t.Logf
	if os.Getenv("CI") != "" {
		report = t.Errorf
	}
	report("AddressSanitizer cannot start here, so only undefined behaviour is caught: %v\n%s", err, out)
	return flags
}

// A liveFile is an emitted file, and the teams that it is run on.
type liveFile struct {
	kind, target string
	// served are the team sizes on which it runs calls itself, and passed those on which it must hand them on.
	served, passed []int
	path           string
}

func liveFiles(t *testing.T) []liveFile {
	all, few := []int{2, 3, 4, 5, 6, 7}, []int{3}
	if *emitAll {
		few = all
	}
	files := []liveFile{
		{kind: "allreduce", target: "allreduce ring -n 2:7", served: all},
		{kind: "allreduce", target: "allreduce ompi_rabenseifner -n 2:7", served: all},
		{kind: "allreduce", target: "allreduce swing -n 2:7", served: all},
		{kind: "allreduce", target: "allreduce testdata/emit/lanes.star -n 2:7", served: all},
		{kind: "allreduce", target: "allreduce rab -n 2,4 --ppn 2", served: []int{2}, passed: []int{3, 4}},
	}
	others := []string{"bcast sag_knomial", "reduce srg", "allgather bruck", "reduce_scatter ring", "alltoall bruck"}
	if *emitAll {
		others = append(others, "bcast ../examples/two_chains.star", "bcast ompi_split_binary_tree", "reduce dbt",
			"reduce ompi_binomial", "reduce ompi_rabenseifner", "reduce_scatter circulant", "alltoall pairwise",
			"reduce_scatter ompi_block_butterfly", "allgather ompi_ring", "allreduce ompi_recursive_doubling")
	}
	for _, target := range others {
		kind, _, _ := strings.Cut(target, " ")
		files = append(files,
			liveFile{kind: kind, target: fmt.Sprintf("%s -n %d:%d", target, few[0], slices.Max(few)), served: few})
	}
	for i, f := range files {
		files[i].path = filepath.Join(t.TempDir(), filepath.Base(strings.Fields(f.target)[1])+".c")
		output(t, "emit "+f.target+" -o", files[i].path)
	}
	return files
}

// library builds a C file for check.c, and returns the argument that names it.
func (m mpiLibrary) library(t *testing.T, f liveFile, flags ...string) string {
	path := filepath.Join(t.TempDir(), filepath.Base(f.path)+".so")
	m.execute(t, nil, slices.Concat([]string{m.cc, f.path, "-o", path, "-shared", "-fPIC"}, strictC, flags,
		[]string{"-Dmalloc=test_malloc", "-Dcalloc=test_calloc"})...)
	return f.kind + "=" + path
}

func (m mpiLibrary) check(t *testing.T, program string, ranks int, libraries []string, env ...string) {
	t.Helper()
	out := m.execute(t, env, slices.Concat([]string{m.launcher, "-n", strconv.Itoa(ranks), program}, libraries)...)
	if !strings.Contains(out, fmt.Sprintln("checked", len(libraries))) {
		t.Errorf("on %d ranks it prints\n%s", ranks, out)
	}
}

func TestEmittedCUnderMPI(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the libraries are set up for Linux")
	}
	libraries := []mpiLibrary{openMPI.need(t), mpich.need(t)}
	files, flags := liveFiles(t), sanitizers(t)
	rounds := "CHECK_ROUNDS=22"
	if *emitAll {
		rounds = "CHECK_ROUNDS=220"
	}
	for _, m := range libraries {
		t.Run(m.name, func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "check")
			m.execute(t, nil, slices.Concat([]string{m.cc, "testdata/emit/check.c", "-o", program},
				strings.Fields("-O1 -rdynamic -pthread -ldl"), flags)...)
			byTeam := map[int][]string{}
			for _, f := range files { // short pieces take the path of calls above 2 GiB
				library := m.library(t, f, append(flags, "-DCOLLSIM_PIECE=10000")...)
				for _, ranks := range f.served {
					byTeam[ranks] = append(byTeam[ranks], library)
				}
				for _, ranks := range f.passed {
					byTeam[ranks] = append(byTeam[ranks], "!"+library)
				}
			}
			for ranks := 2; ranks <= 7; ranks++ {
				env := []string{rounds}
				if ranks <= 3 {
					env = append(env, "CHECK_THREADS=1")
				}
				m.check(t, program, ranks, byTeam[ranks], env...)
			}
			if m.name == mpich.name { // it can take one machine for two nodes, which suits rab only in blocks
				rab := byTeam[4][slices.IndexFunc(byTeam[4], func(l string) bool { return l[0] == '!' })]
				m.check(t, program, 4, []string{rab[1:]}, rounds, "MPIR_CVAR_NUM_CLIQUES=2", "MPIR_CVAR_CLIQUES_BY_BLOCK=1")
				m.check(t, program, 4, []string{rab}, "MPIR_CVAR_NUM_CLIQUES=2")
			}
			if *emitHuge {
				bcast := liveFile{kind: "bcast", path: filepath.Join(t.TempDir(), "bcast.c")}
				output(t, "emit bcast sag_knomial -n 2 -o", bcast.path)
				m.check(t, program, 2, []string{m.library(t, files[0], append(flags, "-O2")...),
					m.library(t, bcast, append(flags, "-O2")...)}, "CHECK_HUGE=1")
			}
		})
	}
}
