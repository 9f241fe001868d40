package tune_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

// These tests hand the settings to the real libraries, and compare what those
// send at both ends of every range with what the chosen algorithm sends.

// execute returns the standard output of a program that inherits no tuning.
func execute(t *testing.T, input string, env []string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	// mpirun then ends its ranks
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	cmd.Env = append(slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(UCC|UCX|OMPI)_`).MatchString), env...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func save(t *testing.T, settings string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "settings.conf")
	if err := os.WriteFile(path, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func ranksPerNode(r tune.Request) int {
	if machine, ok := r.Model.(*model.Machine); ok {
		return machine.RanksPerNode
	}
	return coll.MaxRanks
}

func TestLiveUCC(t *testing.T) {
	prefix := os.Getenv("COLLSIM_UCC_PREFIX")
	testkit.NeedProgram(t, filepath.Join(prefix, "bin", "ucc_info"),
		"install conda-forge's ucc, and name its folder in COLLSIM_UCC_PREFIX")
	testkit.NeedProgram(t, "cc", "install gcc")
	wire := filepath.Join(t.TempDir(), "wire")
	execute(t, "", nil, "cc", "-O2", "-rdynamic", "-I"+prefix+"/include",
		filepath.Join(testkit.Root(), "testdata/ucc-wire/wire.c"), "testdata/fake_nodes.c", "-o", wire,
		"-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib", "-lucc", "-ldl", "-lpthread")

	const largest = 256 << 10
	inPlace, even := request(t, farAway, largest, 6), request(t, hockney, largest, 7)
	inPlace.Call.InPlace = true
	even.Promises = []tune.Promise{tune.EvenCounts}
	fragments := request(t, "loggp:L=200ns,o=600ns,g=100ns,G=0.2ns,S=8192,gamma=0.3ns", largest, 9)
	fragments.Collectives = []coll.Collective{coll.Allreduce, coll.Reduce}
	requests := []tune.Request{request(t, slowCPU, largest, 6, 9), inPlace, even, fragments}
	// Further algorithms win only if the others are slowed.
	for name, kinds := range map[string][]coll.Collective{
		"dbt": {coll.Allreduce, coll.Bcast, coll.Reduce}, "ring": {coll.ReduceScatter, coll.Allreduce},
		"sparbit": {coll.Allgather}, "linear": {coll.Allgather}, "batched": {coll.Allgather}, "bruck": {coll.Allgather},
	} {
		r := request(t, "hockney:alpha=1us,beta=1ns,gamma=0", 1024, 5)
		r.Registry = favouring(t, name)
		r.Collectives = kinds
		r.Promises = even.Promises
		requests = append(requests, r)
	}
	for _, name := range []string{"rab", "split_rail", "2step"} {
		r := only(onNodes(t, "ethernet", 4, 64<<10, 8), coll.Allreduce, coll.Bcast, coll.Reduce, coll.Barrier)
		r.Registry = favouring(t, name)
		r.Sizes = r.Sizes[5:]
		requests = append(requests, r)
	}
	seen := ""
	for i, r := range requests {
		result := run(t, r)
		if i == 3 || *everyTrial { // that has radices and fragments
			checkTrials(t, r, func(variables []string, probes []edge) []traffic {
				return uccSends(t, wire, "", variables, r, probes)
			})
		}
		seen += result.Settings()
		for _, ranks := range r.Ranks {
			probes := edges(result, ranks, 2*slices.Max(r.Sizes), func(table *tune.Table) int {
				if r.Promises != nil && table.Collective == "allreduce" {
					return ranks
				}
				return 1
			})
			for i, got := range uccTraffic(t, wire, result, r, probes) {
				e := probes[i]
				want := trafficOf(t, program(t, r, e.table, e.label, e.count))
				if !maps.Equal(got, want) {
					t.Errorf("%s of %d on %d ranks is not %s: UCC sent\n%v, want\n%v, under\n%s", e.table.Collective, e.count, ranks,
						e.label, got, want, result.Settings())
				}
			}
		}
	}
	for _, part := range []string{
		`allreduce:[^#]*@ring`, `ALLGATHER_KN_RADIX=\S*host`, `SAG_KN_RADIX=\S*host`, `ALLREDUCE_KN_RADIX=\S*host`,
		`SRA_KN_RADIX=\S*host\S*\n\S*SRA_KN_PIPELINE`, `SRG_KN_RADIX=\S*host\S*\n\S*SRG_KN_PIPELINE`,
		`BARRIER_KN_RADIX`, `BIDIRECTIONAL`, `allreduce:[^#]*@dbt`, `bcast:[^#]*@dbt`, `#reduce:[^#]*@dbt`, `@sparbit`,
		`@linear`, `@batched`, `allgather:[^#]*@bruck`, `@rab`, `@split_rail`, `@2step`,
	} {
		if !regexp.MustCompile(part).MatchString(seen) {
			t.Errorf("no settings matched %s, so that went untested", part)
		}
	}
}

// uccTraffic makes the calls in one process, with the variables that the commands of a result pass on.
func uccTraffic(t *testing.T, wire string, result *tune.Result, r tune.Request, probes []edge) []traffic {
	t.Helper()
	prelude, launch, _ := strings.Cut(result.Usage(shell.Word(save(t, result.Settings()))), "mpirun")
	for _, v := range result.Variables {
		if !strings.Contains(launch, "-x "+v.Name+" ") {
			t.Errorf("%s would not reach other nodes by mpirun%s", v.Name, launch)
		}
	}
	return uccSends(t, wire, prelude, nil, r, probes)
}

// uccSends makes the calls under some variables, and those that a shell's prelude sets.
func uccSends(t *testing.T, wire, prelude string, variables []string, r tune.Request, probes []edge) (all []traffic) {
	t.Helper()
	var input strings.Builder
	for _, e := range probes {
		kind := testkit.Must(coll.ParseCollective(e.table.Collective))(t)
		fmt.Fprintf(&input, "%v %d float32 0 %d 0 0 0 0\n", kind, e.count,
			map[bool]int{true: 1}[r.Call.InPlace && kind.HasInPlace()])
	}
	env := []string{
		"UCX_TLS=self,sm", "UCX_MODULES=cma", "UCX_HANDLE_ERRORS=none", "UCX_MEM_EVENTS=n", "UCX_MM_RX_BUFS_GROW=80",
		"UCC_CONFIG_FILE=", "UCC_TLS=ucp,self", "UCC_MC_CPU_MPOOL_MAX_ELEMS=1024",
		fmt.Sprint("RANKS_PER_NODE=", ranksPerNode(r)),
	}
	env = append(env, variables...)
	settings := fmt.Sprintln(prelude, variables)
	out := execute(t, input.String(), env, "sh", "-c", prelude+`exec "$0" "$1"`, wire, strconv.Itoa(probes[0].table.Ranks))
	for line := range strings.Lines(out) {
		var answer struct {
			Result string
			Sends  [][][2]int
		}
		if !strings.HasPrefix(line, "{") {
			if strings.Contains(line, "ERROR") || strings.Contains(line, "unused") {
				t.Fatalf("UCC complains of\n%s%s", settings, line)
			}
			continue
		}
		if err := json.Unmarshal([]byte(line), &answer); err != nil || answer.Result != "ok" {
			t.Fatalf("call %+v under\n%sends with %q, %v", probes[len(all)], settings, answer.Result, err)
		}
		sent := traffic{}
		for from, sends := range answer.Sends {
			for _, send := range sends {
				sent.add(from, send[0], 1, send[1])
			}
		}
		all = append(all, sent)
	}
	if len(all) != len(probes) {
		t.Fatalf("UCC made %d of %d calls:\n%s", len(all), len(probes), out)
	}
	return all
}

// An openMPI is an installed version, with the program that counts its sends.
type openMPI struct {
	library *tune.Library
	// launch is what stands for mpirun on one machine.
	launch, binary string
}

const sharedMemory = " --oversubscribe --bind-to none --allow-run-as-root --mca pml ob1 --mca mpi_yield_when_idle 1"

func TestLiveOpenMPI(t *testing.T) {
	const install = "install Debian's openmpi-bin and libopenmpi-dev"
	testkit.NeedProgram(t, "mpicc", install)
	testkit.NeedProgram(t, "mpirun", install)
	m := openMPI{tune.OpenMPI, "mpirun" + sharedMemory + " --mca plm isolated --mca oob_tcp_if_include lo " +
		"--mca btl self,vader --mca btl_vader_single_copy_mechanism none", filepath.Join(t.TempDir(), "count_sends")}
	execute(t, "", nil, "mpicc", "-o", m.binary, "testdata/count_sends.c")
	m.test(t)
}

func TestLiveOpenMPI5(t *testing.T) {
	prefix := os.Getenv("COLLSIM_OMPI5_PREFIX")
	testkit.NeedProgram(t, filepath.Join(cmp.Or(prefix, "missing"), "bin", "mpirun"),
		"install conda-forge's openmpi 5.0, and name its folder in COLLSIM_OMPI5_PREFIX")
	testkit.NeedProgram(t, "cc", "install gcc")
	m := openMPI{tune.OpenMPI5, shell.Word(prefix+"/bin/mpirun") + sharedMemory + " --mca btl self,sm --mca smsc ^cma",
		filepath.Join(t.TempDir(), "count_sends")}
	execute(t, "", nil, "cc", "-I"+prefix+"/include", "-o", m.binary, "testdata/count_sends.c",
		"-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib", "-Wl,--allow-shlib-undefined", "-lmpi")
	m.test(t)
}

func (m openMPI) test(t *testing.T) {
	t.Helper()
	promised := request(t, slowCPU, 64<<10, 6)
	promised.Promises = allPromises
	segments := only(onNodes(t, "infiniband", 3, 1<<20, 6), coll.Bcast)
	segments.Promises = allPromises
	segments.Sizes = segments.Sizes[14:]
	han := only(onNodes(t, "ethernet", 3, 4096, 6), coll.Allreduce, coll.Bcast, coll.Reduce)
	han.Registry = favouring(t, "ompi_han")
	han.Sizes = han.Sizes[4:]
	seen := ""
	for i, r := range []tune.Request{promised, onNodes(t, "infiniband", 3, 32<<10, 6), segments, han} {
		r.Library = m.library
		result := run(t, r)
		seen += result.Settings()
		if i == 2 || *everyTrial { // that has segments
			checkTrials(t, r, func(variables []string, probes []edge) []traffic {
				return m.sends(t, r, "export "+shell.Join(append(variables, "PATH")...)+"; mpirun ./app", 6, probes)
			})
		}
		probes := edges(result, 6, 2*slices.Max(r.Sizes), anyCount)
		own := m.traffic(t, r, nil, 6, probes)
		for j, got := range m.traffic(t, r, result, 6, probes) {
			e, want := probes[j], own[j]
			// It calls the communicator's reduce and bcast, which have rules of their own.
			chains := strings.Contains(e.label, "overlapping")
			if e.label != "" {
				want = trafficOf(t, program(t, r, e.table, e.label, e.count))
			}
			if !maps.Equal(got, want) && !chains {
				t.Errorf("%s of %d is not %s: Open MPI sent\n%v, want\n%v", e.table.Collective, e.count, e.runs(r), got, want)
			}
		}
		if i == 1 && !slices.EqualFunc(m.traffic(t, r, result, 4, probes), m.traffic(t, r, nil, 4, probes), maps.Equal) {
			t.Errorf("4 ranks were not tuned, but these rules change them:\n%s", result.Settings())
		}
	}
	parts := []string{`# rabenseifner`, `# ring`, `# recursive_doubling`, `(?m)^\d+ \d+ \d+ [1-9]`}
	if m.library == tune.OpenMPI5 {
		parts = append(parts, `#han [1-9]\d* han @simple`, `#han [1-9]\d* tuned`)
	}
	for _, part := range parts {
		if !regexp.MustCompile(part).MatchString(seen) {
			t.Errorf("no rules matched %s, so that went untested", part)
		}
	}
}

// traffic makes the calls over shared memory. If there is a result, it does so by the commands that come with it.
func (m openMPI) traffic(t *testing.T, r tune.Request, result *tune.Result, ranks int, probes []edge) []traffic {
	t.Helper()
	commands := "mpirun ./app"
	if result != nil {
		commands = result.Usage(shell.Word(save(t, result.Settings())))
	}
	return m.sends(t, r, commands, ranks, probes)
}

func (m openMPI) sends(t *testing.T, r tune.Request, commands string, ranks int, probes []edge) []traffic {
	t.Helper()
	app, all := fmt.Sprint(shell.Word(m.binary), " ", ranksPerNode(r)), make([]traffic, len(probes))
	for i, e := range probes {
		app += fmt.Sprint(" ", e.table.Collective, " ", e.count)
		all[i] = traffic{}
	}
	commands = strings.NewReplacer("mpirun", fmt.Sprint("exec ", m.launch, " -n ", ranks), "./app", app).Replace(commands)
	out := strings.ReplaceAll(execute(t, "", nil, "sh", "-ec", commands), "\x00", "") // 5.0 prints one after a warning
	for line := range strings.Lines(out) {
		var i, from, to, messages, bytes int
		if _, err := fmt.Sscan(line, &i, &from, &to, &messages, &bytes); err != nil {
			t.Fatalf("%s\nprints %q", commands, line)
		}
		all[i].add(from, to, messages, bytes)
	}
	return all
}

var everyTrial = flag.Bool("trials", false, "hand the libraries every finalist, and not only a few")

// checkTrials holds what a library sends under the variables of each finalist to what the finalist's label says.
func checkTrials(t *testing.T, r tune.Request, sends func(variables []string, probes []edge) []traffic) {
	t.Helper()
	r.WantsTrials = true
	trials := run(t, r).Trials
	if !*everyTrial {
		trials = trials[len(trials)-1:]
	}
	for _, trial := range trials {
		var variables []string
		for _, v := range trial.Variables {
			variables = append(variables, v.String())
		}
		for _, team := range trial.Teams {
			table := &tune.Table{Collective: trial.Collective, Ranks: team.Ranks}
			probes := []edge{{table, trial.Label, team.Sizes[0] / 4}, {table, trial.Label, slices.Max(team.Sizes) / 4}}
			for i, got := range sends(variables, probes) {
				if want := trafficOf(t, program(t, r, table, trial.Label, probes[i].count)); !maps.Equal(got, want) {
					t.Errorf("%s of %d is not %s under %v: the library sent\n%v, want\n%v", trial.Collective,
						probes[i].count, trial.Label, variables, got, want)
				}
			}
		}
	}
	t.Log(len(trials), "trials")
}
