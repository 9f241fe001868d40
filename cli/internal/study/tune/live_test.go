package tune_test

import (
	"bytes"
	"context"
	"encoding/json"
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
	"github.com/collsim/collsim/internal/testkit"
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

func TestLiveUCC(t *testing.T) {
	prefix := os.Getenv("COLLSIM_UCC_PREFIX")
	testkit.NeedProgram(t, filepath.Join(prefix, "bin", "ucc_info"),
		"install conda-forge's ucc, and name its folder in COLLSIM_UCC_PREFIX")
	testkit.NeedProgram(t, "cc", "install gcc")
	wire := filepath.Join(t.TempDir(), "wire")
	execute(t, "", nil, "cc", "-O2", "-rdynamic", "-I"+prefix+"/include",
		filepath.Join(testkit.Root(), "testdata/ucc-wire/wire.c"), "-o", wire,
		"-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib", "-lucc", "-ldl", "-lpthread")

	const largest = 256 << 10
	inPlace, even := request(t, farAway, largest, 6), request(t, hockney, largest, 7)
	inPlace.Call.InPlace, even.EvenCounts = true, true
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
		r.EvenCounts = true
		requests = append(requests, r)
	}
	seen := ""
	for _, r := range requests {
		result := run(t, r)
		seen += result.Settings()
		for _, ranks := range r.Ranks {
			probes := edges(result, ranks, slices.Max(r.Sizes), func(table *tune.Table) int {
				if r.EvenCounts && table.Collective == "allreduce" {
					return ranks
				}
				return 1
			})
			for i, got := range uccTraffic(t, wire, result.Settings(), r.Call.InPlace, probes) {
				e := probes[i]
				if want := trafficOf(t, program(t, r, e.table, e.label, e.count)); !maps.Equal(got, want) {
					t.Errorf("%s of %d on %d ranks is not %s: UCC sent\n%v, want\n%v, under\n%s", e.table.Collective, e.count, ranks,
						e.label, got, want, result.Settings())
				}
			}
		}
	}
	for _, part := range []string{
		`allreduce:[^#]*@ring`, `reduce_scatter:\[6\]:[1-9]`, `\[6,9\]`, `ALLGATHER_KN_RADIX=\S*host`, `SAG_KN_RADIX=\S*host`,
		`ALLREDUCE_KN_RADIX=\S*host`,
		`SRA_KN_RADIX=\S*host\S*\n\S*SRA_KN_PIPELINE`, `SRG_KN_RADIX=\S*host\S*\n\S*SRG_KN_PIPELINE`, `BCAST_KN_RADIX`,
		`BARRIER_KN_RADIX`, `BIDIRECTIONAL`,
		`allreduce:[^#]*@dbt`, `bcast:[^#]*@dbt`, `#reduce:[^#]*@dbt`, `@sparbit`, `@linear`, `@batched`,
		`allgather:[^#]*@bruck`, `@neighbor`,
	} {
		if !regexp.MustCompile(part).MatchString(seen) {
			t.Errorf("no settings matched %s, so that went untested", part)
		}
	}
}

// uccTraffic makes the calls in one process, after a shell has read the settings.
func uccTraffic(t *testing.T, wire, settings string, inPlace bool, probes []edge) (all []traffic) {
	t.Helper()
	var input strings.Builder
	for _, e := range probes {
		kind := testkit.Must(coll.ParseCollective(e.table.Collective))(t)
		fmt.Fprintf(&input, "%v %d float32 0 %d 0 0 0 0\n", kind, e.count,
			map[bool]int{true: 1}[inPlace && kind.HasInPlace()])
	}
	env := []string{
		"UCX_TLS=self,sm", "UCX_MODULES=cma", "UCX_HANDLE_ERRORS=none", "UCX_MEM_EVENTS=n", "UCX_MM_RX_BUFS_GROW=80",
		"UCC_CONFIG_FILE=", "UCC_CLS=basic", "UCC_TLS=ucp,self", "UCC_MC_CPU_MPOOL_MAX_ELEMS=1024",
	}
	out := execute(t, input.String(), env, "sh", "-c", "set -a\n"+settings+`exec "$0" "$1"`, wire,
		strconv.Itoa(probes[0].table.Ranks))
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

func TestLiveOpenMPI(t *testing.T) {
	const install = "install Debian's openmpi-bin and libopenmpi-dev"
	testkit.NeedProgram(t, "mpicc", install)
	testkit.NeedProgram(t, "mpirun", install)
	binary := filepath.Join(t.TempDir(), "count_sends")
	execute(t, "", nil, "mpicc", "-o", binary, "testdata/count_sends.c")

	const largest = 256 << 10
	segments := request(t, farAway, 2<<20, 3)
	segments.Registry, segments.Collectives = favouring(t, "ompi_segmented_ring"), []coll.Collective{coll.Allreduce}
	seen := ""
	for _, r := range []tune.Request{request(t, slowCPU, largest, 6, 8), request(t, farAway, largest, 7), segments} {
		r.Library = tune.OpenMPI
		result := run(t, r)
		seen += result.Settings()
		for _, ranks := range r.Ranks {
			probes := edges(result, ranks, slices.Max(r.Sizes), anyCount)
			for i, got := range ompiTraffic(t, binary, result, ranks, probes) {
				e := probes[i]
				if want := trafficOf(t, program(t, r, e.table, e.label, e.count)); !maps.Equal(got, want) {
					t.Errorf("%s of %d on %d ranks is not %s: Open MPI sent\n%v, want\n%v", e.table.Collective, e.count, ranks,
						e.label, got, want)
				}
			}
		}
		if r.Ranks[0] == 6 { // a team between two tuned ones runs as without rules
			probes := edges(result, 6, largest, anyCount)
			if !slices.EqualFunc(ompiTraffic(t, binary, result, 7, probes), ompiTraffic(t, binary, nil, 7, probes), maps.Equal) {
				t.Errorf("7 ranks were not tuned, but these rules change them:\n%s", result.Settings())
			}
		}
	}
	for _, name := range strings.Fields("bruck recursive_doubling ring neighbor basic_linear rabenseifner " +
		"segmented_ring linear modified_bruck binomial binary_tree pipeline chain recursive_halving") {
		if !strings.Contains(seen, "# "+name+"\n") {
			t.Errorf("no rule chose %s, so that went untested", name)
		}
	}
}

// ompiTraffic makes the calls over shared memory, under the result's rules if there is one.
func ompiTraffic(t *testing.T, binary string, result *tune.Result, ranks int, probes []edge) []traffic {
	t.Helper()
	args := []string{"mpirun", "-n", strconv.Itoa(ranks), "--oversubscribe", "--bind-to", "none"}
	if os.Geteuid() == 0 {
		args = append(args, "--allow-run-as-root")
	}
	for _, setting := range []string{
		"plm isolated", "oob_tcp_if_include lo", "btl self,vader", "btl_vader_single_copy_mechanism none",
		"mpi_yield_when_idle 1",
		"pml ob1",
	} {
		args = append(args, strings.Fields("--mca "+setting)...)
	}
	var env []string
	if result != nil {
		rules := filepath.Join(t.TempDir(), "rules.conf")
		if err := os.WriteFile(rules, []byte(result.Settings()), 0o600); err != nil {
			t.Fatal(err)
		}
		env = append(env, "OMPI_MCA_coll_tuned_dynamic_rules_filename="+rules)
		for _, v := range result.Variables {
			env = append(env, v.String())
		}
	}
	args, all := append(args, binary), make([]traffic, len(probes))
	for i, e := range probes {
		args, all[i] = append(args, e.table.Collective, strconv.Itoa(e.count)), traffic{}
	}
	for line := range strings.Lines(execute(t, "", env, args...)) {
		var i, from, to, messages, bytes int
		testkit.Must(fmt.Sscan(line, &i, &from, &to, &messages, &bytes))(t)
		all[i].add(from, to, messages, bytes)
	}
	return all
}
