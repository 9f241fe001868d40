package traces_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/traces"
)

// schema returns a function that checks a text against the published JSON Schema.
func schema(t *testing.T) func(text string) error {
	compiled := testkit.Must(jsonschema.NewCompiler().Compile(filepath.Join(testkit.Root(), "docs",
		"schedule.schema.json")))(t)
	return func(text string) error {
		return compiled.Validate(testkit.Must(jsonschema.UnmarshalJSON(strings.NewReader(text)))(t))
	}
}

func TestSchemaTakesWhatIsWritten(t *testing.T) {
	validate, registry := schema(t), algos.Registry()
	ring := testkit.Must(registry.Find(coll.Allreduce, "ring"))(t)
	gaps := testkit.Must(coll.Bind(algos.Staged(ring), coll.Call{
		Collective: coll.Allreduce, Ranks: 2, Count: 8, Memory: coll.CUDA, MemoryRanks: []int{1},
		Vector: coll.Vector{Block: 2, Stride: 3},
	}, coll.Settings{"staged": 1}))(t)
	all := []*coll.Program{
		gaps, testkit.Must(coll.Together(gaps, gaps))(t),
		readGOAL(t, sample(t, "pingpong.goal")), testkit.Must(lower(t, sample(t, "allreduce.xml"), 1, 1))(t),
	}
	all = append(all, version2Programs(t)...)
	for _, name := range coll.CollectiveNames() {
		all = append(all, programs(t, registry.Of(testkit.Must(coll.ParseCollective(name))(t))[0])...)
	}
	for _, p := range all {
		if err := validate(write(t, p)); err != nil {
			t.Errorf("%v: %v", p, err)
		}
	}
}

func TestSchemaAgreesWithTheReader(t *testing.T) {
	edits := [][2]string{
		{`"version": 1`, `"version": 2`}, {`"version": 1`, `"version": 3`}, {`"root": 0`, `"ppn": 2`},
		{`"root": 0`, `"ppn": -2`},
		{`"scratch": 4`, `"later": {"ops": []}`}, {`"scratch": 4`, `"later": {"later": {}}`},
		{`"allreduce"`, `"alreduce"`}, {`"count": 4,`, ``}, {`"inplace"`, `"in_place"`}, {`"root": 0,`, ``},
		{`"scratch": 4`, `"scrap": 4`}, {`"op": "recv"`, `"op": "send"`}, {`"peer": 0,`, ``}, {`"tag": 0,`, ``},
		{`"tag": 0`, `"tag": -1`},
		{`"after"`, `"afer"`}, {`"after"`, `"after_start"`}, {`["src", 0, 4]`, `["src", 0]`},
		{`["src", 0, 4]`, `["input", 0, 4]`},
		{`["src", 0, 4]`, `["src", -1, 4]`}, {`"tag": 0`, `"buffered": true`}, {`"after": [1]`, `"buffered": true`},
		{`"tag": 0`, `"comment": 1`},
		{`"tag": 0`, `"port": 254, "cpu": 1`}, {`"tag": 0`, `"block": 255`}, {`"tag": 0`, `"protocol": "ll128"`},
		{`["src", 0, 4]`, `[["src", 0, 1], ["src", 1, 3]]`}, {`["src", 0, 4]`, `[]`}, {`["dst", 0, 4]`, `[["dst", 0, 4]]`},
	}
	for _, name := range coll.DTypeNames() {
		edits = append(edits, [2]string{"float32", name})
	}
	for _, name := range coll.OperatorNames() {
		edits = append(edits, [2]string{"sum", name})
	}
	validate := schema(t)
	for _, edit := range edits {
		text := strings.Replace(sample(t, "allreduce.json"), edit[0], edit[1], 1)
		if _, err := traces.ReadSchedule(strings.NewReader(text), "s.json"); (err == nil) != (validate(text) == nil) {
			t.Errorf("with %s for %s the reader says %v, and the schema %v", edit[1], edit[0], err, validate(text))
		}
	}
}

func TestPythonExample(t *testing.T) {
	testkit.NeedProgram(t, "python3", "install Python 3.9 or later")
	text := string(testkit.Must(exec.Command("python3", filepath.Join(testkit.Root(), "examples", "ring_allgather.py"),
		"5", "3").Output())(t))
	if got, err := verdict(t, read(t, text)), schema(t)(text); got != "[] []" || err != nil {
		t.Errorf("the verdict is %s, and the schema says %v", got, err)
	}
}
