package cli_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/internal/testkit"
)

var ownWords = regexp.MustCompile(`'[^']*'|\S+`)

// ownRun runs a command line, and returns its exit status and both streams.
func ownRun(t *testing.T, line string) (int, string) {
	args := ownWords.FindAllString(strings.TrimPrefix(line, "collsim "), -1)
	for i := range args {
		args[i] = strings.Trim(args[i], "'")
	}
	var out, log bytes.Buffer
	status := cli.Run(t.Context(), algos.Registry(), args, &out, &log)
	return status, log.String() + out.String()
}

// ownExpect runs a command line, whose output must match a regular expression.
func ownExpect(t *testing.T, status int, line, pattern string) string {
	t.Helper()
	got, out := ownRun(t, line)
	if got != status || !regexp.MustCompile(`(?s)`+pattern).MatchString(out) {
		t.Errorf("%s: want status %d and %s, got %d:\n%s", line, status, pattern, got, out)
	}
	return out
}

func ownRead(t *testing.T, path ...string) string {
	return string(testkit.Must(os.ReadFile(filepath.Join(path...)))(t))
}

func ownWrite(t *testing.T, name, text string) {
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// ownFolder moves into a new folder with a file of each kind; all but the GOAL file are an allreduce.
func ownFolder(t *testing.T) {
	samples := filepath.Join(testkit.Root(), "traces", "testdata")
	t.Chdir(t.TempDir())
	for _, name := range []string{"allreduce.json", "allreduce.xml", "pingpong.goal"} {
		ownWrite(t, "a"+filepath.Ext(name), ownRead(t, samples, name))
	}
	ownExpect(t, 0, "new allreduce -o a.star", "collsim verify a.star")
}

// ownBlocks returns the language and the text of each block of code on a page.
func ownBlocks(t *testing.T, page string) [][]string {
	blocks := regexp.MustCompile(
		"(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(ownRead(t, testkit.Root(), "docs", page), -1)
	if len(blocks) == 0 {
		t.Fatalf("%s has no code", page)
	}
	return blocks
}

// ownShell runs a line that needs Open MPI. Its output must match a regular expression.
func ownShell(t *testing.T, line, pattern string) {
	if runtime.GOOS != "linux" {
		t.Skip("LD_PRELOAD is for Linux")
	}
	if out := openMPI.need(t).execute(t, nil, "sh", "-c", line); !regexp.MustCompile(`(?s)` + pattern).MatchString(out) {
		t.Errorf("%s: want %s, got:\n%s", line, pattern, out)
	}
}

func TestYourAlgorithmPage(t *testing.T) {
	const script = "my_ring.star"
	blocks := ownBlocks(t, "your-algorithm.md")
	t.Chdir(t.TempDir())
	for _, block := range blocks {
		switch language, text := block[1], block[2]; language {
		case "console":
			for _, session := range strings.Split("\n"+text, "\n$ ")[1:] {
				line, shown, _ := strings.Cut(session, "\n")
				pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), `\.\.\.`, ".*")
				if strings.HasPrefix(line, "collsim ") {
					ownExpect(t, strings.Count(shown, "FAILED"), line, `^`+pattern+`\s*$`)
				} else {
					t.Run(strings.Fields(line)[0], func(t *testing.T) { ownShell(t, line, `^`+pattern+`\s*$`) })
				}
			}
		case "c":
			ownWrite(t, "app.c", text)
		case "diff":
			side := func(other string) string {
				return regexp.MustCompile(
					`(?m)^.`).ReplaceAllString(regexp.MustCompile(`(?m)^\`+other+`.*\n`).ReplaceAllString(text, ""), "")
			}
			if !strings.Contains(ownRead(t, script), side("+")) {
				t.Fatalf("this change does not apply:\n%s", text)
			}
			ownWrite(t, script, strings.Replace(ownRead(t, script), side("+"), side("-"), 1))
		default:
			if !strings.Contains(ownRead(t, script), text) {
				t.Errorf("the script differs from the page:\n%s", ownRead(t, script))
			}
		}
	}
	if !strings.HasPrefix(ownRead(t, "my_ring.png"), "\x89PNG") {
		t.Error("there is no plot")
	}
}

func TestPagesShowTheExamples(t *testing.T) {
	for page, pattern := range map[string]string{"writing-algorithms.md": "go/*.go", "scripts.md": "*.star"} {
		var source string
		for _, path := range testkit.Must(filepath.Glob(filepath.Join(testkit.Root(), "examples", pattern)))(t) {
			source += ownRead(t, path)
		}
		for _, block := range ownBlocks(t, page) {
			if !strings.Contains(source, block[2]) {
				t.Errorf("this code of %s is not in examples/%s:\n%s", page, pattern, block[2])
			}
		}
	}
}

func TestEveryWayInReachesEveryCommand(t *testing.T) {
	ownFolder(t)
	for _, file := range []string{"a.star", "a.json", "a.xml"} {
		for line, pattern := range map[string]string{
			"verify FILE -n 2":                   "ok: FILE",
			"sim FILE":                           "call +FILE.*time",
			"schedule FILE":                      "rank 1.*recv",
			"cost allreduce FILE ring":           "FILE .*\nring ",
			"compare allreduce ring FILE --json": `"algorithm": "FILE"`,
			"explain FILE":                       `latency +[1-9].*total +[1-9].*; FILE takes [1-9]`,
			"explain FILE --vs knomial":          "cause +FILE +steps +knomial.*total +[1-9]",
			"explain allreduce ring --vs FILE":   "cause +ring +steps +FILE.*total +[1-9]",
			"run FILE --json":                    `"ok": true`,
		} {
			if file == "a.json" { // it fixes its own call
				line = strings.TrimSuffix(line, " -n 2")
			}
			ownExpect(t, 0, strings.ReplaceAll(line, "FILE", file), strings.ReplaceAll(pattern, "FILE", file))
		}
	}
	ownExpect(t, 0, "verify a.goal", "only matching and deadlock")
	ownExpect(t, 0, "explain a.goal --model hockney:alpha=7,beta=0", `2 × 7 ns.*1 × 500 ns.*total +514 `)
	ownExpect(t, 0, "run a.xml -p slots=1 --size 1K --json", `"ok": true`)
}

func TestExplainGivesAFileItsOwnTime(t *testing.T) {
	ownFolder(t)
	type side struct {
		Time float64 `json:"time_ns"`
	}
	type both struct {
		side
		Vs side `json:"vs"`
	}
	for file, call := range map[string]string{
		"a.star": " -n 3 --count 6", "a.json": "", "a.xml": " --count 6",
	} {
		want := decoded[side](t, "sim "+file+call).Time
		first := decoded[both](t, "explain "+file+call+" --vs dbt")
		second := decoded[both](t, "explain allreduce dbt --vs "+file+call)
		if first.Time != want || second.Vs.Time != want || first.Vs.Time != second.Time || second.Time == want {
			t.Errorf("%s takes %v ns, but against dbt explain gives %v, and the other way round %v",
				file, want, first, second)
		}
	}
}

func TestFlagsOnFiles(t *testing.T) {
	ownFolder(t)
	ownWrite(t, "order.goal", "num_ranks 1\nrank 0 {\nsend 1b to 0\nsend 2b to 0\nrecv 1b from 0\nrecv 2b from 0\n}")
	ownWrite(t, "cycle.goal", "num_ranks 1\nrank 0 {\na: calc 1\na requires a\n}")
	ownWrite(t, "spin.star", "def run(c, a):\n  while True: pass\nalgorithm('allreduce', run)")
	ownWrite(t, "huge.xml", "")
	if err := os.Truncate("huge.xml", 1<<30+1); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		status        int
		line, pattern string
	}{
		{0, "sim a.xml --size 1M", "--count 262144 .*with 2 MiB"},
		{0, "sim a.xml --count 5", "rounded up to a multiple of 2.*--count 6"},
		{0, "compare allreduce a.xml a.xml:slots=1 --sizes 8,1M --csv", `(a\.xml.*){4}`},
		{0, "compare allreduce a.xml ring -n 2,3 --size 8 -p slots=3", "a.xml is for allreduce on 2 ranks only"},
		{0, "compare a.star ring -n 3 --size 12", "a.star +ring"},
		{0, "sim order.goal", "warning, message-order: .*order.goal:3.*order.goal:4"},
		{0, "verify order.goal --json", `^{.*"kind": "message-order"`},
		{1, "verify order.goal --require message-order", "FAULT"},
		{1, "verify cycle.goal --json", `"kind": "deadlock"`},
		{1, "sim cycle.goal", "deadlock: cycle.goal:3"},
		{1, "sim spin.star", "stopped at spin.star:2"},
		{2, "sim a.xml -n 3", "on 2 ranks only"},
		{2, "sim a.xml --inplace=false", "works only in place"},
		{2, "sim a.xml --op avg", "no step that divides"},
		{2, "sim a.xml -p slot=1", `did you mean "slots"`},
		{2, "sim a.xml -p slots=0", "give 1 or more"},
		{2, "sim a.json --size 1M", "fixes its own call"},
		{2, "sim a.star -p radix=2", "a.star has no parameters"},
		{2, "sim a.json -p radix=2", "a.json has no parameters, so -p radix=2 cannot apply"},
		{2, "sim bcast a.star", "a.star computes allreduce, not bcast"},
		{2, "compare bcast a.xml", "computes allreduce, not bcast"},
		{2, "verify none.star", "cannot read none.star"},
		{2, "verify a.py", "ends in .star"},
		{2, "verify huge.xml", "the limit is 1 GiB"},
		{2, "new bcast -o a.star", "a.star exists"},
		{2, "new alreduce", `did you mean "allreduce"`},
	} {
		ownExpect(t, c.status, c.line, c.pattern)
	}
}

func TestReproduceNamesTheFile(t *testing.T) {
	ownFolder(t)
	ownWrite(t, "my ring.star", strings.NewReplacer("(p - 1)", "(p - a.params.less)", ", run)",
		", run, [param('less', 1, tries = [2])])").Replace(ownRead(t, "a.star")))
	ownWrite(t, "both.xml", strings.Replace(ownRead(t, "a.xml"), `inplace="1"`, `inplace="1" outofplace="1"`, 1))
	for _, line := range []string{"verify 'my ring.star' -n 1:3", "verify both.xml --inplace=false --count 6 -p slots=2"} {
		fault := regexp.MustCompile(`(FAULT.*)(?s:.*?)reproduce: (.*)`).FindStringSubmatch(ownExpect(t, 1, line, "reproduce"))
		if fault != nil {
			ownExpect(t, 1, fault[2], regexp.QuoteMeta(fault[1]))
		}
	}
}

func TestASpanOutOfBoundsIsAFaultInEveryCommand(t *testing.T) {
	ownFolder(t)
	right := ownRead(t, "a.json")
	for _, span := range []string{`"scratch", 1, 4`, `"scratch", -1, 4`, `"scratch", 0, -4`, `"dst", 4, 4`,
		`"dst", 9223372036854775807, 4`} {
		ownWrite(t, "b.json", strings.Replace(right, `"dst": ["scratch", 0, 4]`, `"dst": [`+span+`]`, 1))
		for _, line := range []string{"verify", "sim", "schedule", "cost allreduce", "compare allreduce ring", "explain",
			"run"} {
			ownExpect(t, 1, line+" b.json", "out-of-bounds.*rank 0|rank 0.*out of bounds")
		}
	}
	const head, none = `{"format": "collsim-schedule", "version": 1, "ranks": 1, "programs": [{"scratch": 4, "ops": [%s]}], %s}`, `"collective": "none"`
	message := func(span string) string {
		return `{"op": "send", "peer": 0, "src": [` + span + `]}, {"op": "recv", "peer": 0, "dst": [` + span + `]}`
	}
	for text, status := range map[string]int{
		fmt.Sprintf(head, message(`"data", 0, 400`), none):    0,
		fmt.Sprintf(head, message(`"data", 0, -4`), none):     1,
		fmt.Sprintf(head, message(`"scratch", 0, 400`), none): 1,
		fmt.Sprintf(head, `{"op": "copy", "dst": ["scratch", 0, 4], "src": ["src", 0, 4], "gaps": true}`,
			`"collective": "allreduce", "count": 4, "vector": {"block": 2, "stride": 4}`): 1,
	} {
		ownWrite(t, "b.json", text)
		for _, line := range []string{"verify", "sim", "schedule"} {
			ownExpect(t, status, line+" b.json", []string{"b.json|send", "out-of-bounds"}[status])
		}
	}
}

func TestSoundSchedulesStayInBounds(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, flags := range []string{"-n 4 --ppn 2", "-n 4 --inplace", "-n 9 --active-set 7:-2:4 --root 3", "--grid 2x2"} {
		written := 0
		for _, alg := range algos.Registry().All() {
			if status, _ := ownRun(t,
				fmt.Sprintf("schedule %v %s %s --format json -o a.json", alg.Collective, alg.Name, flags)); status == 0 {
				ownExpect(t, 0, "sim a.json", "time")
				written++
			}
		}
		if written < 10 {
			t.Errorf("only %d algorithms take %s", written, flags)
		}
	}
}

func TestAFileThatMSCCLMisrunsCanStillBeTimed(t *testing.T) {
	samples := filepath.Join(testkit.Root(), "traces", "testdata", "loader")
	t.Chdir(t.TempDir())
	order := ownRead(t, samples, "order.xml")
	ownWrite(t, "order.xml", order)
	ownWrite(t, "wrong.xml", strings.Replace(order, `type="re"`, `type="cpy"`, 1))
	wide := strings.NewReplacer(`cnt="1"`, `cnt="3"`, `chunks="1"`, `chunks="3"`, `loop="1"`, `loop="3"`)
	ownWrite(t, "slots.xml", wide.Replace(ownRead(t, samples, "gap.xml")))
	ownExpect(t, 1, "verify order.xml --json", `"kind": "loader-limit"`)
	ownExpect(t, 1, "verify wrong.xml --json", `"kind": "wrong-result"`)
	ownExpect(t, 1, "verify slots.xml --require link-slots --json", `"kind": "link-slots"`)
	for _, command := range []string{"sim", "schedule", "explain", "compare allreduce ring"} {
		ownExpect(t, 0, command+" order.xml", "warning, loader-limit: MSCCL runs steps in the order of the file")
		ownExpect(t, 0, command+" slots.xml", "warning, link-slots: links need 3 slots")
	}
}

func TestAFileHoldsAFaultOfTheSecondCall(t *testing.T) {
	t.Chdir(t.TempDir())
	ownExpect(t, 0, "schedule allreduce broken_inplace_second_call -n 2 --count 1 --inplace -o f.json", "")
	ownExpect(t, 1, "verify f.json", `second.*f\.json:1[0-9]`)
}
