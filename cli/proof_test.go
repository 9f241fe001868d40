package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/verify"
)

func inProofs(t *testing.T) { t.Chdir(filepath.Join(testkit.Root(), "cli", "testdata", "verify")) }

// runLine runs a line as a shell would split it.
func runLine(t *testing.T, line string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	words := testkit.Must(shell.Split(strings.TrimPrefix(line, "collsim ")))(t)
	return cli.Run(t.Context(), algos.Registry(), words, &out, &errs), out.String(), errs.String()
}

type proofVerdict struct{ Faults, Warnings []verify.Finding }

func verdictOf(t *testing.T, line string) (status int, v proofVerdict) {
	t.Helper()
	status, out, errs := runLine(t, line+" --json")
	if err := json.Unmarshal([]byte(out), &v); err != nil {
		t.Fatalf("%s: %v\n%s", line, err, errs)
	}
	return status, v
}

// Each case once had a false verdict.
func TestNoFalseProof(t *testing.T) {
	inProofs(t)
	var cases []struct {
		Args  []string
		Exit  int
		Fault verify.Kind
	}
	if err := json.Unmarshal(testkit.Must(os.ReadFile("cases.json"))(t), &cases); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		line := shell.Join(c.Args...)
		if c.Exit == 0 {
			line += " --search 300" // the whole search takes seconds where it finds nothing
		}
		status, v := verdictOf(t, line)
		if status != c.Exit || c.Fault != "" && v.Faults[0].Kind != c.Fault {
			t.Errorf("%s exits with %d and %v, want %d and %q", line, status, v.Faults, c.Exit, c.Fault)
		}
		for _, f := range v.Faults {
			_, again := verdictOf(t, f.Reproduce)
			if !slices.ContainsFunc(again.Faults, func(g verify.Finding) bool { return g.Message == f.Message }) {
				t.Errorf("%s gives %v, not %v", f.Reproduce, again.Faults, f)
			}
		}
	}
}

func writeScript(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// Whatever a script can read from its call, in any conjunction and however narrow.
func TestAScriptsConditionsLeadToItsFault(t *testing.T) {
	t.Chdir(t.TempDir())
	for condition, want := range map[string]string{
		`a.count * a.elem_size == 123456`: "--count 30864",
		`a.op == "lxor" and a.dtype == "uint16" and a.memory == "cuda"`: "--dtype uint16 --op " +
			"lxor --mem cuda",
		`c.size == 300 and a.root == 1`:                                                     "-n 300",
		`c.size >= 512 and a.count >= 16384 and a.count < 32768`:                            "-n 512",
		`a.nodes > 2 and len(a.node_ranks(0)) == 6 and c.size == 6 * a.nodes`:               "-n 18 --count 1 --ppn 6",
		`[k for p, k in [(32, 0), (64, 1), (9999, 0)] if c.size < p][0] and a.count > 4096`: "-n 32 --count 4097",
		`a.repeat == 1000`: "--call 1000",
		`a.params.depth * 3 == 111 and a.nodes == 3 and a.count > 1000 * 1000`: "-p depth=37",
	} {
		writeScript(t, "s.star", fmt.Sprintf(`
step = builtin("reduce", "knomial")
def run(c, a):
    if not (%s):
        step(c, a)
algorithm("reduce", run, params = [param("depth", 2)])`, condition))
		if _, v := verdictOf(t, "verify s.star"); len(v.Faults) == 0 || !strings.Contains(v.Faults[0].Reproduce, want) {
			t.Errorf("%s: got %v, want %s", condition, v.Faults, want)
		}
	}
}

func TestASweepVariesEveryAttributeOfAScriptsCall(t *testing.T) {
	t.Chdir(t.TempDir())
	writeScript(t, "names.star", `algorithm("barrier", lambda c, a: print(" ".join(dir(a))))`)
	_, _, names := runLine(t, "schedule names.star -n 1")
	reads := map[string]string{
		"src_blocks": "a.src_blocks(c)[1]", "dst_blocks": "a.dst_blocks(c)[1]", "extent": "a.extent(9)",
		"node_ranks": "a.node_ranks(0)", "params": "a.params.k",
	}
	for _, name := range strings.Fields(strings.SplitN(strings.TrimPrefix(names, "rank 0: "), "\n", 2)[0]) {
		read, seen := "a."+name, map[string]bool{}
		if reads[name] != "" {
			read = reads[name]
		}
		for _, step := range []string{`"reduce", "knomial"`, `"allgatherv", "ring"`} {
			writeScript(t, "s.star", fmt.Sprintf(`
def run(c, a):
    if c.rank == 0 and c.size == 3:
        print(%s)
    builtin(%s)(c, a)
algorithm(%s, run, params = [param("k", 1)])`, read, step, strings.Split(step, ",")[0]))
			_, _, printed := runLine(t, "verify s.star -n 3 --search 10")
			for line := range strings.Lines(printed) {
				seen[line] = true
			}
		}
		if len(seen) < 2 {
			t.Errorf("no sweep varies %s: give it an axis", read)
		}
	}
}

func TestTheVerdictComesFirstAndIsTrue(t *testing.T) {
	inProofs(t)
	for line, phrases := range map[string][]string{
		"verify fixed_segments.star -n 2:3 --search 100": {"^ok: ", "too costly and were cut down"},
		"verify own_segments.star -n 2:3 --search 100":   {"^ok: ", "warning, mixed-types"},
		"verify displs_summed.star -n 2:3 --search 100":  {"^ok: ", "warning, displacements"},
		"verify few_teams.star":                          {"team sizes 1, 9, and a few cases on 81"},
		"verify result_at_front.star --inplace -n 2:3":   {"--layout mpi"},
		"verify longer_receive.star -n 3 --count 3":      {"size-mismatch", "longer-receive"},
		"verify choice_shell.star -n 2":                  {`-p 'o=\$\(touch pwn\)'`},
		"verify allreduce ring -n 2:3 --search 100":      {"^ok: ", "operators that do not commute"},
		"verify bruck_offset.star -n 4 --count 1": {
			"which does not belong here:(\n.*)*star:11", "ends elsewhere",
		},
		"verify allreduce knomial -n 65536 --count 9 --memory 99M":               {"raise --memory"},
		"verify allreduce broken_inplace_second_call -n 257 --count 1 --inplace": {"^FAULT.*second of two"},
	} {
		_, out, errs := runLine(t, line)
		for _, phrase := range phrases {
			if !regexp.MustCompile(phrase).MatchString(out + errs) {
				t.Errorf("%s lacks %s:\n%s%s", line, phrase, out, errs)
			}
		}
		if strings.Contains(out, "int32") {
			t.Errorf("%s has a warning that nobody can act on:\n%s", line, out)
		}
	}
}

func TestABranchThatNoCaseTakesIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	writeScript(t, "s.star", `def run(c, a):
    if hash(str(a.count)) == 77:
        return
    builtin("bcast", "knomial")(c, a)
algorithm("bcast", run)`)
	if _, out, _ := runLine(t, "verify s.star -n 2 --search 50"); !strings.Contains(out,
		"not covered: the branch at s.star:3") {
		t.Error(out)
	}
}

func TestFindingsHaveTheirPlaceAsData(t *testing.T) {
	inProofs(t)
	_, v := verdictOf(t, "verify third_call.star -n 2 --count 1")
	if f := v.Faults[0]; f.File != "third_call.star" || f.Line != 6 || *f.Rank != 1 || *f.Step != 0 {
		t.Errorf("got %s:%d for %v", f.File, f.Line, f)
	}
	t.Chdir(t.TempDir())
	writeScript(t, "-x.star", "\nimport os\n")
	status, v := verdictOf(t, "verify ./-x.star")
	if f := v.Faults[0]; status != 2 || f.File != "./-x.star" || f.Line != 2 {
		t.Errorf("exit %d with %s:%d", status, f.File, f.Line)
	}
}

func TestNoTimeWithoutAProof(t *testing.T) {
	inProofs(t)
	for _, command := range []string{"sim", "compare", "cost", "explain"} {
		status, _, errs := runLine(t, command+" allreduce broken_remainder -n 8 --count 7")
		if status != 0 || !strings.Contains(errs, "warning, broken_remainder is wrong") {
			t.Errorf("%s exits with %d and says %q", command, status, errs)
		}
		if _, _, errs := runLine(t, command+" lone_root_fixed.star -n 8 --count 7"); errs != "" {
			t.Errorf("%s warns of a sound script: %s", command, errs)
		}
	}
	_, out, _ := runLine(t, "compare allreduce node_only.star ring -n 8 --size 8 --json")
	var race struct {
		Results []struct {
			Label, Fault string
			Winner       bool
		}
	}
	if err := json.Unmarshal([]byte(out), &race); err != nil ||
		fmt.Sprint(race.Results) != "[{node_only.star wrong-result false} {ring  true}]" {
		t.Errorf("got %v, %v", race.Results, err)
	}
	if _, out, _ := runLine(t, "explain node_only.star --vs ring -n 8 --size 8"); !strings.Contains(out, "Neither wins") {
		t.Error(out)
	}
	for _, line := range []string{"run third_call.star -n 2 --count 4",
		"sim allreduce broken_total_count -n 4 --count 8"} {
		if status, out, errs := runLine(t, line); status != 1 || strings.Contains(out, "right") {
			t.Errorf("%s exits with %d:\n%s%s", line, status, out, errs)
		}
	}
}

func TestASweepFindsTheFewCallsThatAreSupported(t *testing.T) {
	t.Chdir(t.TempDir())
	writeScript(t, "s.star", `def run(c, a):
    if not a.inplace:
        builtin("allreduce", "ring")(c, a)
algorithm("allreduce", run, supports = lambda p, a:
    p % 8 == 0 and a.memory == "cuda" and a.elem_size == 2 and a.op == "sum" and a.count % p == 0)`)
	if status, v := verdictOf(t, "verify s.star"); status != 1 || !strings.Contains(v.Faults[0].Reproduce, "--inplace") {
		t.Errorf("exit %d with %v", status, v.Faults)
	}
}

func TestTheQuickCheckTriesTheNextCount(t *testing.T) {
	t.Chdir(t.TempDir())
	writeScript(t, "s.star", `def run(c, a):
    builtin("bcast", "knomial")(c, dst = a.dst.first(a.count // 2 * 2), root = a.root)
algorithm("bcast", run, supports = lambda p, a: p == 16)`)
	if _, _, errs := runLine(t, "sim s.star -n 16 --count 256"); !strings.Contains(errs, "--count 257") {
		t.Errorf("got %q", errs)
	}
}

func TestJSONKeepsTheGainOverAnUnnamedUCCDefault(t *testing.T) {
	_, out, _ := runLine(t, "compare allreduce knomial -n 4 --size 8 --json")
	if !strings.Contains(out, `"vs_ucc_default": 1,`) || strings.Contains(out, `"label": "ucc_default"`) {
		t.Error(out)
	}
}
