package cli_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/testkit"
)

func needCompiler(t *testing.T, name string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("it needs Linux")
	}
	testkit.NeedProgram(t, name, "install it")
}

// inFull is set in CI. Each file costs a second to compile, so other runs take only some.
func inFull() bool { return os.Getenv("COLLSIM_TEST_COMPILED") != "" }

type proved struct {
	OK      bool
	Covered []string
	Faults  []struct {
		Kind, Reproduce, File string
		Line                  int
	}
}

func prove(t *testing.T, line string, more ...string) (p proved, stderr string) {
	t.Helper()
	status, out, stderr := command(t, "verify --json "+line, more...)
	if status != 2 {
		if err := json.Unmarshal([]byte(out), &p); err != nil {
			t.Fatalf("%s: %v: %s", line, err, stderr)
		}
	}
	return p, stderr
}

func TestCFilesGetTheirVerdicts(t *testing.T) {
	needCompiler(t, "cc")
	var cases []struct {
		File           string
		Kinds, Require []string
		Ranks          int `json:"smallest_ranks"`
	}
	listing, _ := os.ReadFile("testdata/c/cases.json")
	if err := json.Unmarshal(listing, &cases); err != nil {
		t.Fatal(err)
	}
	for i, c := range cases {
		if i%3 > 0 && !inFull() {
			continue
		}
		path := "testdata/c/" + c.File
		got, stderr := prove(t, path+" -n 1:3 --search 0 --random 0 --dtype int32", "--require="+strings.Join(c.Require, ","))
		if got.OK != (len(c.Kinds) == 0) || stderr != "" {
			t.Errorf("%s: got %+v %s", c.File, got, stderr)
		}
		for _, f := range got.Faults[:min(1, len(got.Faults))] {
			if !slices.Contains(c.Kinds, f.Kind) || !strings.Contains(f.Reproduce, fmt.Sprintf(" -n %d ", c.Ranks)) ||
				f.Kind != "rank-order" && (f.File != path || f.Line == 0) {
				t.Errorf("%s: got %+v", c.File, f)
			}
		}
	}
}

func TestWhatRealCodeUses(t *testing.T) {
	source, _ := os.ReadFile("testdata/c/features.c")
	lines := strings.Split(string(source), "\n")
	for _, c := range []struct{ compiler, function, kind, words string }{
		{"cc", "ok_by_node_allreduce", "", "kept state"},
		{"cc", "ok_strided_bcast", "", "team sizes 3"},
		{"cc", "ok_own_sum_allreduce", "", "operators other than sum"},
		{"clang", "ok_own_sum_allreduce", "", "operators other than sum"},
		{"cc", "ok_any_source_bcast", "", "only sampled"},
		{"cc", "ok_alltoallv", "", "uneven counts"},
		{"cc", "ok_scatterv", "", "uneven counts"},
		{"cc", "ok_reduce_scatter", "", "in place and not"},
		{"cc", "out_of_bounds_kept_bcast", "out-of-bounds", "memcpy(kept"},
		{"cc", "ok_groups_bcast", "", "kept state"},
		{"cc", "ok_narrow_bcast --root 0", "", "team sizes 3"},
		{"cc", "ok_narrow_bcast --root 0 --count 2", "refused", "(MPI_ERR_COUNT)"},
		{"cc", "ok_loops_allreduce", "", "team sizes 3"},
		{"cc", "out_of_bounds_static_bcast", "out-of-bounds", "memcpy(small"},
		{"cc", "timeout_blocked_bcast --timeout 200ms", "timeout", "pause()"},
		{"cc", "race_forgotten_bcast", "race", "MPI_Isend"},
		{"cc", "panic_assert_bcast", "panic", "assert("},
		{"cc", "timeout_loop_bcast --timeout 200ms", "timeout", "i "},
		{"clang", "refused_branch_allreduce", "refused", "branches on its data"},
		{"cc", "refused_call_bcast", "refused", "MPI_Win_fence, which collsim cannot record, at testdata"},
	} {
		t.Run(c.compiler+" "+c.function, func(t *testing.T) {
			needCompiler(t, c.compiler)
			temporary := t.TempDir()
			t.Setenv("CC", c.compiler)
			t.Setenv("TMPDIR", temporary)
			got, said := prove(t, "testdata/c/features.c -n 3 --search 0 --random 8 --function "+c.function)
			kind := "refused"
			if got.OK {
				kind, said = "", strings.Join(got.Covered, "\n")
			} else if len(got.Faults) > 0 {
				kind, said = got.Faults[0].Kind, lines[max(got.Faults[0].Line, 1)-1]
			}
			if kind != c.kind || !strings.Contains(said, c.words) {
				t.Errorf("got %+v: %s", got, said)
			}
			if left, _ := os.ReadDir(temporary); len(left) > 0 {
				t.Errorf("it leaves %v behind", left)
			}
		})
	}
}

func TestCFileThatCannotBeBuilt(t *testing.T) {
	needCompiler(t, "cc")
	broken := filepath.Join(t.TempDir(), "broken.c")
	if err := os.WriteFile(broken, []byte("#include <mpi.h>\nint f(void) { return oops; }\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, said := prove(t, "", broken); !strings.Contains(said, "broken.c:2:") {
		t.Errorf("the compiler's error is not in %q", said)
	}
	t.Setenv("CC", "")
	t.Setenv("PATH", t.TempDir())
	if _, said := prove(t, "", broken); !strings.Contains(said, "needs a C compiler") {
		t.Errorf("without a compiler it says %q", said)
	}
}

func TestCFileIsTimed(t *testing.T) {
	needCompiler(t, "cc")
	got := decoded[simulated](t, "sim ../examples/tree_bcast.c -n 3 --size 1000 --model hockney:alpha=1us,beta=1ns")
	if got.Time != 4000 || got.Messages != 2 {
		t.Errorf("got %+v", got)
	}
}

type diffed struct {
	Same        bool
	Cases       int
	Differences []struct{ Message, Reproduce string }
}

func TestDiff(t *testing.T) {
	for _, line := range []string{
		"allreduce ring ring:precopy=0", "allgather linear batched:posts=1", "allgather ring ring:loopback=1",
		"bcast knomial:radix=2 knomial:radix=3 -n 1:3",
	} {
		if got := decoded[diffed](t, "diff "+line); !got.Same || got.Cases < 20 {
			t.Errorf("%s: got %+v", line, got)
		}
	}
	for line, call := range map[string]string{
		"allreduce ring ring:bidir=0":           "-n 2 --count 3",
		"bcast knomial:radix=2 knomial:radix=4": "-n 4 --count 1",
		"allreduce ring broken_remainder":       "-n 2 --count 1",
	} {
		var got diffed
		status, out, _ := command(t, "diff --json "+line)
		if err := json.Unmarshal([]byte(out), &got); err != nil || status != 1 || len(got.Differences) != 1 {
			t.Fatalf("%s exits with %d: %s", line, status, out)
		}
		again, _ := shell.Split(got.Differences[0].Reproduce)
		_, text, _ := command(t, "", again[1:]...)
		first, _, _ := strings.Cut(got.Differences[0].Message, "\n")
		if !strings.HasSuffix(got.Differences[0].Reproduce, call) || !strings.Contains(text, first) {
			t.Errorf("%s: got %+v, and then %s", line, got, text)
		}
	}
}

func installedUCC(t *testing.T) string {
	t.Helper()
	needCompiler(t, "cc")
	prefix := os.Getenv("COLLSIM_UCC_PREFIX")
	if prefix == "" {
		t.Skip("COLLSIM_UCC_PREFIX names no UCC 1.8.0")
	}
	return "@" + prefix
}

func TestFaultsOfUCC(t *testing.T) {
	ucc := installedUCC(t)
	got, said := prove(t, "-n 4 --count 3 reduce", "srg:radix=2,thresh=0"+ucc)
	if len(got.Faults) == 0 || got.Faults[0].Kind != "out-of-bounds" {
		t.Errorf("the overrun of srg: got %+v %s", got, said)
	}
	got, said = prove(t, "-n 2 --count 4294967295,4294967296 --dtype int8 --search 0 allreduce", "sra_knomial"+ucc)
	if len(got.Faults) == 0 || !strings.Contains(got.Faults[0].Reproduce, "--count 4294967296") {
		t.Errorf("32-bit counts: got %+v %s", got, said)
	}
}

func TestUnknownUCCIsRefused(t *testing.T) {
	prefix := t.TempDir()
	header := filepath.Join(prefix, "include/ucc/api/ucc_version.h")
	_ = os.MkdirAll(filepath.Dir(header), 0o700) // writing will tell
	if err := os.WriteFile(header, []byte(`#define UCC_VERSION_STRING "1.80.2"`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, said := prove(t, "allreduce", "ring@"+prefix); !strings.Contains(said, `UCC "1.80.2"`) {
		t.Errorf("it says %q", said)
	}
}

// TestCatalogueIsUCC holds the catalogue to the library, in its messages and sums and within 5% in its times.
func TestCatalogueIsUCC(t *testing.T) {
	ucc := installedUCC(t)
	if !inFull() {
		t.Skip("it takes a minute, so it runs only if COLLSIM_TEST_COMPILED is set")
	}
	for _, line := range catalogueLines {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(line)
			name, _, _ := strings.Cut(words[1], ":")
			if status, out, said := command(t, "diff "+line, name+ucc); status != 0 {
				t.Error(out, said)
			}
			got := decoded[compared](t, "compare -n 3,8 --sizes 1440K "+words[0], words[1], name+ucc)
			times := map[int]float64{}
			for _, r := range got.Results {
				if other, seen := times[r.Ranks]; seen && math.Abs(r.Time/other-1) > 0.05 {
					t.Errorf("%d ranks take %v and %v ns", r.Ranks, other, r.Time)
				}
				times[r.Ranks] = r.Time
			}
			if times[8] == 0 {
				t.Errorf("no time is compared: %+v", got)
			}
		})
	}
}

// catalogueLines have flags where the catalogue takes calls that UCC hands to another algorithm.
var catalogueLines = []string{
	"allgather knomial", "allgather ring", "allgather neighbor", "allgather bruck", "allgather sparbit",
	"allgather linear", "allgather batched", "allgatherv ring", "allgatherv knomial",
	"allreduce knomial", "allreduce sra_knomial", "allreduce dbt --inplace=false",
	"allreduce ring --count 840,1680", "alltoall pairwise", "alltoall bruck --inplace=false",
	"alltoallv pairwise", "barrier knomial", "bcast knomial", "bcast sag_knomial", "bcast dbt", "fanin knomial",
	"fanout knomial", "gather knomial", "gatherv linear", "reduce knomial", "reduce dbt", "reduce srg",
	"reduce_scatter ring", "reduce_scatter knomial", "reduce_scatterv ring", "scatterv linear",
}
