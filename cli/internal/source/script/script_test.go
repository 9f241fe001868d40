package script

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/verify"
	"github.com/collsim/collsim/verify/verifytest"
)

var registry = algos.Registry()

func load(source string) (*coll.Algorithm, error) {
	return Load(strings.NewReader(source), "s.star", registry, io.Discard)
}

// body returns a script whose function run has the given lines, from line 2 on.
func body(kind coll.Collective, lines ...string) string {
	return fmt.Sprintf("def run(c, a):\n  %s\nalgorithm(%q, run)\n", strings.Join(lines, "\n  "), kind)
}

func bind(t *testing.T, source string, ranks, count int) *coll.Program {
	t.Helper()
	alg := testkit.Must(load(source))(t)
	return testkit.Must(coll.Bind(alg, coll.Call{Collective: alg.Collective, Ranks: ranks, Count: count}, nil))(t)
}

func sweep(t *testing.T, source string) {
	t.Helper()
	verifytest.CheckSpace(t, testkit.Must(load(source))(t),
		verify.Space{Ranks: []int{1, 2, 3, 4, 7}, Random: 4, Search: 50},
		verify.Options{})
}

func collectives() (all []coll.Collective) {
	for _, name := range coll.CollectiveNames() {
		all = append(all, must(coll.ParseCollective(name)))
	}
	return all
}

func example(tb testing.TB, name string) string {
	return string(testkit.Must(os.ReadFile(filepath.Join(testkit.Root(), "examples", name)))(tb))
}

func TestTemplatesVerify(t *testing.T) {
	for _, kind := range collectives() {
		if alg := testkit.Must(load(Template(kind)))(t); alg.Collective != kind {
			t.Errorf("the template of %v declares %v", kind, alg.Collective)
		}
		sweep(t, Template(kind))
	}
}

func TestExamplesVerify(t *testing.T) {
	sweep(t, example(t, "two_chains.star"))
	sweep(t, example(t, "by_node.star"))
}

// Each collective's script hands its buffers to a built-in step, on a view that makes the root rank 0.
func TestStepsOnBuffers(t *testing.T) {
	for _, kind := range collectives() {
		dst := "a.dst"
		src := "a.src"
		view := "c, root = a.root"
		if form := forms[kind]; kind.HasCounts() {
			if form.manyOut {
				dst = "a.dst_blocks(c)"
			}
			if form.manyIn {
				src = "a.src_blocks(c)"
			}
		} else if kind.Rooted() && !kind.HasBlocks() {
			view = "c.shift(a.root)"
		}
		all := registry.Of(kind)
		sweep(t, fmt.Sprintf(`step = builtin(%[1]q, %[2]q)
def run(c, a):
  step(%[3]s, dst = %[4]s, src = %[5]s)
algorithm(%[1]q, run, supports = lambda ranks, a: step.supports(ranks, a) or a.op != "avg")`, kind, all[0].Name, view, dst, src))
	}
}

func TestScriptIssuesWhatGoDoes(t *testing.T) {
	inGo := &coll.Algorithm{Collective: coll.Allreduce, Name: "go", Run: func(c coll.Comm, a coll.Args) {
		var done coll.Events
		parts, room := a.Dst.SplitBy([]int{1, 2, 3}), c.ScratchIn(coll.CUDA, 6)
		c.Window(3, 2, func(c coll.Comm, i int) {
			c.Await(&done, i-1)
			pair := c.Channel(i).Subset(coll.ActiveSet{Start: c.Rank() % 2, Stride: 2, Size: 2})
			c.Wait(pair.Send(1-pair.Rank(), parts.At(i)), pair.Recv(1-pair.Rank(), parts.On(room).At(i)))
			c.Signal(&done, i)
		})
		c.CopyWithGaps(parts.Range(1, 3), room.Slice(0, 5))
		c.Divide(a.Dst, 4)
	}}
	script := bind(t, body(coll.Allreduce,
		`done, parts, room = events(), a.dst.split_by([1, 2, 3]), c.scratch(6, "cuda")`,
		`def lane(c, i):`,
		`  c.wait_for(done, i - 1)`,
		`  pair = c.channel(i).subset(c.rank % 2, 2, size = 2)`,
		`  c.wait(pair.send(1 - pair.rank, parts[i]), [pair.recv(1 - pair.rank, parts.on(room)[i])])`,
		`  c.signal(done, i)`,
		`c.window(3, 2, lane)`,
		`c.copy_with_gaps(parts.range(1, len(parts)), room.slice(0, 5))`,
		`c.divide(a.dst, a.elem_size)`), 4, 6)
	want := testkit.Must(coll.Bind(inGo, script.Parts()[0].Call, nil))(t)
	if got, want := testkit.Must(script.Schedule())(t), testkit.Must(want.Schedule())(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

// The simulator suspends long lanes, each with an interpreter of its own.
func TestLanesTakeTurnsInTheSimulator(t *testing.T) {
	alg := testkit.Must(load(example(t, "two_chains.star")))(t)
	p := testkit.Must(coll.Bind(alg, coll.Call{Collective: coll.Bcast, Ranks: 5, Count: 9999, Root: 2},
		coll.Settings{"segments": 700}))(t)
	stored := testkit.Must(testkit.Must(p.Schedule())(t).Program())(t)
	got, want := testkit.Must(sim.Run(t.Context(), p, model.Default(), sim.Options{}))(t),
		testkit.Must(sim.Run(t.Context(), stored, model.Default(), sim.Options{}))(t)
	if got.Time != want.Time || got.Messages != 2*4*700 {
		t.Errorf("got %+v, and from its schedule %+v", got, want)
	}
}

func TestDeclaration(t *testing.T) {
	var log strings.Builder
	alg := testkit.Must(Load(strings.NewReader(`
def run(c, a):
  print(a.params.size, a.params.way, a.params.on, a.nodes, a.node_ranks(1), c.by_node().rank, a.inplace, a.dtype)
algorithm("reduce", run, supports = lambda ranks, a: ranks % 2 == 0, limits="even teams", rank_order = True, params = [
  param("size", "4K", bytes = True), param("way", "up", choices = ["down", "up"]), param("on", True)])`), "s.star", registry, &log))(t)
	call := coll.Call{Collective: coll.Reduce, Ranks: 4, Nodes: coll.CyclicNodes(4, 2)}
	testkit.Must(testkit.Must(coll.Bind(alg, call, coll.Settings{"on": 0}))(t).Rank(1))(t)
	if want := "rank 1: 4096 up 0 2 [1, 3] 2 False float32\n"; log.String() != want || !alg.RankOrder ||
		!alg.Params[0].Bytes {
		t.Errorf("it prints %q, want %q; it declares %+v", &log, want, alg)
	}
	_, err := coll.Bind(alg, coll.Call{Collective: coll.Reduce, Ranks: 3}, nil)
	if refusal, ok := errors.AsType[*coll.UnsupportedError](err); !ok || refusal.Reason.Error() != "even teams" {
		t.Errorf("3 ranks give %v", err)
	}
}

func TestErrorsAtLoading(t *testing.T) {
	const run = "def run(c, a): pass\n"
	for source, want := range map[string]string{
		"":                                       "s.star declares no algorithm",
		"\nimport os":                            "s.star:2:",
		"x = 1\n\x00":                            "s.star:2: there is a NUL byte",
		"x = 2 ** 3":                             "without import, class, try, **",
		"\nopen('f')":                            "s.star:2: undefined: open",
		"load('other.star', 'x')":                "s.star:1: cannot load \"other.star\": there is no",
		"x = 1\ny = x // 0":                      "s.star:2: floored division by zero",
		run + "algorithm('alreduce', run)":       `s.star:2: unknown collective "alreduce": did you mean "allreduce"?`,
		run + "algorithm('bcast')":               "s.star:2: algorithm lacks the argument run",
		run + "algorithm('bcast', run, prams=1)": `s.star:2: unknown argument of algorithm "prams": did you mean "params"?`,
		"algorithm('bcast', lambda c: 1)":        "s.star:1: the function lambda takes other arguments",
		run + "algorithm('bcast', run)\nalgorithm('bcast', run)":        "s.star:3: a script declares one algorithm",
		run + "algorithm('bcast', run, [param('k', 1), param('k', 2)])": "s.star:2: the parameter k is declared twice",
		"param('k', 1, min = 2)":                                        "s.star:1: parameter k is 1: give 2 or more",
		"builtin('bcast', 'knomal')":                                    `did you mean "knomial"?`,
		"builtin('bcast', 'knomial', {'radix': 1})":                     "s.star:1: parameter radix is 1",
		"e = events()": "s.star:1: events belong to one rank",
		"def f():\n def g(): g()\n return g\nx = [f()]": "s.star: the inner function g calls itself",
		"x = " + strings.Repeat("(", 5000):              "s.star:1:",
		"#" + strings.Repeat(" ", maxSource):            "s.star: a script may have 1 MiB",
	} {
		if _, err := load(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", source, err, want)
		}
	}
}

func fault(t *testing.T, source string) string {
	t.Helper()
	report := testkit.Must(verify.Check(t.Context(), bind(t, source, 2, 4), verify.Options{Timeout: 1 << 40}))(t)
	if report.OK() {
		return "ok"
	}
	return report.Faults[0].String()
}

func TestFaultsNameTheLine(t *testing.T) {
	for _, c := range [][]string{
		{`^deadlock: .*send.* at s.star:2\n.*recv.* at s.star:3\n`, "c.wait(c.send(1 - c.rank, a.src))",
			"c.wait(c.recv(1 - c.rank, a.dst))"},
		{`^out-of-bounds: .* at s.star:2, from s.star:4\n`, "def f(c): c.copy(a.dst.slice(1, 5), a.src)", "", "c.lanes(f)"},
		{`^input-modified: .* at ucc/.*, from s.star:2\n`, "builtin('bcast', 'knomial')(c, dst = a.src)"},
		{`^panic: rank 0 panics at s.star:2: peer 2 is not a rank`, "c.send(2, a.src)"},
		{`^panic: rank 1 panics at s.star:2, from s.star:3: .*index 1 out of range`, "def f(c): [0][c.rank]", "c.lanes(f)"},
		{`at s.star:2: peer is 1.0, of type float: .*divide with //`, "c.send(2 / 2, a.src)"},
		{`at s.star:2: \w+ is 5, of type int`, "c.send(1, 5)"},
		{`at s.star:2: .*did you mean "recv"`, "c.rcv(0)"},
		{`at s.star:2: .*write s.slice\(lo, hi\)`, "a.dst[1:2]"},
		{`at s.star:2: an argument of wait is None`, "c.wait(None)"},
		{`at s.star:2: s.star: unknown parameter "k"`, "a.params.k"},
		{`at s.star:2: this view does not know its nodes`, "c.shift(1).node()"},
		{`at s.star:2: the view lacks this rank`, "c.view([1])"},
		{`at s.star:3: .*frozen.*side by side`, "seen = []", "c.lanes(lambda c: seen.append(1))"},
		{`^ok$`, "def down(n): return n and down(n - 1)", "c.lanes(lambda c: down(3))", "builtin('allreduce', 'ring')(c, a)"},
		{`at s.star:2: bcast dbt cannot take over this allreduce`, "builtin('bcast', 'dbt')(c, a)"},
		{`at s.star:2: a describes the whole call`, "builtin('allreduce', 'ring')(c.shift(1), a)"},
		{`at s.star:2: .*their lengths do not fit`, "builtin('allgather', 'ring')(c, dst = a.dst, src = a.src)"},
		{`at s.star:2: .*use allgatherv`, "builtin('allgather', 'ring')(c, dst = a.dst.first(3), src = a.src)"},
		{`at s.star:2: .*share a buffer but are not in place`,
			"builtin('allreduce', 'ring')(c, dst = a.dst.first(2), src = a.dst.slice(2, 4))"},
		{`at s.star:2: alltoall pairwise does not support this call`,
			"builtin('alltoall', 'pairwise')(c, dst = a.dst, src = a.dst)"},
	} {
		if got := fault(t, body(coll.Allreduce, c[1:]...)); !regexp.MustCompile(`(?s)` + c[0]).MatchString(got) {
			t.Errorf("%q:\n got %s\nwant %s", c[1:], got, c[0])
		}
	}
}

func TestGlobalsAreFrozen(t *testing.T) {
	for _, source := range []string{
		"seen = {'k': []}\n" + body(coll.Barrier, "seen['k'].append(1)"),
		"def make():\n  seen = []\n  return lambda c, a: seen.append(1)\nalgorithm('barrier', make())",
		"def run(c, a, seen = []):\n  pass\n  seen.append(1)\nalgorithm('barrier', run)",
		"add = [].append\n" + body(coll.Barrier, "add(1)"),
	} {
		if got := fault(t, source); !strings.Contains(got, "s.star:3: append: cannot append to frozen list") {
			t.Errorf("%q: got %s", source, got)
		}
	}
}

func TestRunawaysAreStopped(t *testing.T) {
	for _, c := range [][]string{
		{`^timeout: rank 0 is stopped at s.star:2: .*without an operation`, "while True: pass"},
		{`^timeout: .*s.star:2: .*without an operation`, "while True: c.copy(a.dst, a.src)"},
		{`^timeout: rank 1 .*s.star:2: .*issues more than`, "while c.rank: c.wait(c.send(0))"},
		{`^timeout: .*s.star:3: .*(of memory|without an operation)`, "s = 'x'", "while True: s += s"},
		{`^timeout: .*s.star:2: `, "c.window(1 << 40, 1, lambda c, i: None)"},
		{`^timeout: .*s.star:2: .*numbers of range`, "all(range(1, 1 << 60))"},
		{`^panic: .*s.star:2: 1000000000 copies of a list`, "[0] * 1000000000"},
		{`^panic: .*s.star:3: a factor has more than`, "n = 3", "while True: n *= n"},
		{`^panic: .*s.star:2: functions call each other`, "run(c, a)"},
		{`^panic: .*s.star:2: lanes are nested`, "c.lanes(lambda c: run(c, a))"},
	} {
		if got := fault(t, body(coll.Barrier, c[1:]...)); !regexp.MustCompile(c[0]).MatchString(got) {
			t.Errorf("%q:\n got %s\nwant %s", c[1:], got, c[0])
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, kind := range collectives() {
		f.Add(Template(kind))
	}
	f.Add(example(f, "two_chains.star"))
	f.Add(example(f, "by_node.star"))
	f.Fuzz(func(t *testing.T, source string) {
		alg, err := load(source)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "s.star") {
				t.Fatalf("the error does not start with the file: %v", err)
			}
			return
		}
		p, err := coll.Bind(alg, coll.Call{Collective: alg.Collective, Ranks: 3, Count: 5}, nil)
		if err == nil {
			ops := 0
			r := coll.Recorder{Visit: func(*coll.Op) {
				ops++
				if ops > 1000 {
					panic("enough")
				}
			}}
			err = r.Record(p, 1)
		}
		if crash, ok := errors.AsType[*coll.PanicError](err); ok &&
			(!strings.Contains(crash.Site, "s.star") || strings.Contains(err.Error(), "runtime error")) {
			t.Fatalf("the error is not in the script's terms: %v", err)
		}
	})
}
